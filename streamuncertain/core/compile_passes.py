"""numba's compiler, without the work that it would do twice.

Left alone, it optimises each helper and makes machine code of it, only to inline it into its
caller and do both again. Here that happens once, for the entry: the function that Python calls.
This uses numba's private names, which is why pyproject.toml bounds its version.
"""

import gc
from collections.abc import Callable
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
    typed_passes.DumpParforDiagnostics,
}
"""For closures, literals and array expressions, which a loop that makes no array does not have."""


def entry(function: Callable[..., Any], allocates: bool) -> Any:
    """The function as Python calls it."""
    options = _OPTIONS | {"nogil": True, "_nrt": allocates}
    return registry.CPUDispatcher(function, targetoptions=options, pipeline_class=_EntryCompiler)


def helper(function: Callable[..., Any], allocates: bool) -> Any:
    """The function as other compiled code calls it."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True, "_nrt": allocates}
    return _Helper(function, targetoptions=options, pipeline_class=_HelperCompiler)


class _EntryCode(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Is optimised in one pass over the whole, and not function by function before that."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager(opt=2)  # 3 runs no faster.
        passes.run(self._final_module, builder)


class _HelperCode(_EntryCode):
    """Stays as it was written, until an entry links it in."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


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
        was_collecting = gc.isenabled()
        gc.disable()  # The compiler makes a great many objects, and frees few.
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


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
