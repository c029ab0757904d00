"""numba's compiler, without the work that it would do twice.

Left alone, it optimises each helper and makes machine code of it, only to inline it into its
caller and do both again. Here that happens once, for the entry: the function that Python calls.
This uses numba's private names, which is why pyproject.toml bounds its version.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from numba import types
from numba.core import codegen, compiler, registry, typed_passes, untyped_passes

_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_NEEDLESS_PASSES = {
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.DeadBranchPrune,
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
    typed_passes.IRLegalization,
    typed_passes.DumpParforDiagnostics,
}
"""For closures, literals, array expressions and freeing, none of which a plain loop has."""


def entry(function: Callable[..., Any], allocates: bool) -> Any:
    """The function as Python calls it."""
    options = _OPTIONS | {"nogil": True, "_nrt": allocates}
    return registry.CPUDispatcher(function, targetoptions=options, pipeline_class=_EntryCompiler)


def helper(function: Callable[..., Any], allocates: bool) -> Any:
    """The function as other compiled code calls it."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True, "_nrt": allocates}
    return _Helper(function, targetoptions=options, pipeline_class=_HelperCompiler)


def load_compiler() -> None:
    """numba would import half of scipy too, only to learn that it is installed."""
    from numba.np import linalg

    with replacing(linalg, "ensure_blas", lambda: None):
        import numba.np.arraymath  # noqa: F401
    registry.cpu_target.target_context.refresh()


@contextmanager
def replacing(owner: object, name: str, stand_in: object) -> Iterator[None]:
    usual = vars(owner)[name]
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        setattr(owner, name, usual)


class _Code(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _HelperCode(_Code):
    """Stays as it was written, until an entry links it in."""

    def finalize(self) -> None:
        self._finalized = True


class _EntryCode(_Code):
    """Is optimised in one pass over the whole, and not function by function before that."""

    def finalize(self) -> None:
        needed = self._linking_libraries
        for library in needed:  # It grows, by what each helper needs in turn.
            if isinstance(library, _HelperCode):
                needed += [each for each in library._linking_libraries if each not in needed]
        super().finalize()

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager(opt=1)  # 2 and 3 run no faster.
        passes.run(self._final_module, builder)


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        if not self.state.flags.nrt:
            pipeline.passes = [each for each in pipeline.passes if each[0] not in _NEEDLESS_PASSES]
        return [pipeline]


class _EntryCompiler(_Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _EntryCode(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with _uncollected(), _remembering_types():
            return super().compile_extra(function)

    # CPython keeps frames in blocks of 16 kB, and maps and unmaps one whenever calls cross its
    # edge: 160,000 times in a first run. A huge frame gets a block with room for all below it.
    compile_extra.__code__ = compile_extra.__code__.replace(co_stacksize=1 << 16)


@contextmanager
def _uncollected() -> Iterator[None]:
    """The compiler makes a great many objects, and frees few."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


def _remembering_types() -> AbstractContextManager[None]:
    """numba would try every version of `+` that it has, for each sum in each pass over the code.

    It compiles one thing at a time, so no other program's code is typed meanwhile.
    """
    usual = types.BaseFunction.get_call_type
    remembered = cache(lambda function, context, given: usual(function, context, given, {}))

    def get_call_type(function: Any, context: Any, given: Any, keywords: Any) -> Any:
        if keywords:
            return usual(function, context, given, keywords)
        return remembered(function, context, tuple(given))

    return replacing(types.BaseFunction, "get_call_type", get_call_type)


class _HelperCompiler(_Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _HelperCode(self.state.targetctx.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        returned = result.target_context.data_model_manager[result.signature.return_type]
        if returned.contains_nrt_meminfo() and not self.state.flags.nrt:  # It might be freed twice.
            raise TypeError(f"{function.__name__} returns an array: use compiled_allocating.")
        key = object()  # Callers find a helper by its entry point, and this one has none.
        result.target_context.insert_user_function(key, result.fndesc, [result.library])
        return result._replace(entry_point=key)


class _Helper(registry.CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """One version for all integers, where numba would compile one for each constant."""
        return super().get_call_template(list(map(types.unliteral, arguments)), keywords)

    def add_overload(self, result: Any) -> None:
        self.overloads[tuple(result.signature.args)] = result
