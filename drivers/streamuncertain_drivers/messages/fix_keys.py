"""Which of a message's keys hold the parts of its fix."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from streamuncertain_drivers.tracks.fixes import Part, find_parts, is_of_a_fix_alone, role_of
from streamuncertain_drivers.tracks.options import Role

_LONGEST_LABEL = 40
_QUALIFIERS = ("accuracy", "hdop", "satellites", "valid", "provider")
"""The parts that say how far to trust a fix, which are looked for beyond its latitude's object."""
_WRAPPERS = {"gps", "gnss", "location", "position", "coords", "fix", "quality", "accuracy"}
_WRAPPERS |= {"properties", "attributes", "extras", "meta", "metadata", "data"}
"""Objects whose keys are about the fix, as those of a `compass` are not."""


class FixKey(NamedTuple):
    path: str
    part: Part
    unit_path: str
    """The key that states its unit; blank if there is none."""


def find_fix_keys(keys: Mapping[Role, str | None], paths: Sequence[str]) -> list[FixKey]:
    """Those that `keys` names, then those beside the latitude, then qualifiers elsewhere."""
    given = {role: (path or "").lower() for role, path in keys.items()}
    home = _folder(given.get("lat", ""))
    beside = {
        path.removeprefix(home).removesuffix(".value"): path
        for path in paths
        if path.startswith(home)
    }
    found = find_parts(name for name in beside if "." not in name and len(name) < _LONGEST_LABEL)
    parts = {beside[name]: part for name, part in found.items() if part.role not in given}
    for role, path in given.items():
        if path and path in paths:
            parts[path] = Part(role, path.rpartition(".")[2])
    roles = {part.role for part in parts.values()}
    if "lat" not in roles:
        return []
    others = {_folder(path) for path in paths if role_of(_leaf(path)) == "lat"}
    for path in paths:
        is_anothers = not others.isdisjoint(_folders_from(path, home))
        part = None if is_anothers or path in parts else _qualifier(path, home)
        if part and part.role not in given and (part.role == "valid" or part.role not in roles):
            parts[path] = part
    return [FixKey(path, part, _unit_path(path, paths)) for path, part in parts.items()]


def _qualifier(path: str, home: str) -> Part | None:
    while not path.startswith(home):
        home = _folder(home[:-1])
    *folders, leaf = path.removeprefix(home).removesuffix(".value").split(".")
    if len(leaf) >= _LONGEST_LABEL or not (
        _WRAPPERS.issuperset(folders) or is_of_a_fix_alone(leaf)
    ):
        return None
    found = find_parts([leaf]) or find_parts([" ".join([*folders[-1:], leaf])])  # fix.type
    return next((part for part in found.values() if part.role in _QUALIFIERS), None)


def _unit_path(path: str, paths: Sequence[str]) -> str:
    folder = _folder(path)
    options = [f"{path}_unit", f"{path}unit"]
    if _leaf(path) in ("value", "horizontal"):
        options += [f"{folder}unit", f"{folder}units"]
    return next((option for option in options if option in paths), "")


def _folders_from(path: str, home: str) -> Iterator[str]:
    """The objects that hold a key, outwards, until that of the fix is met."""
    while path and (path := _folder(path[:-1])) != home:
        yield path


def _folder(path: str) -> str:
    return path[: path.rfind(".") + 1]


def _leaf(path: str) -> str:
    return path.rpartition(".")[2][:_LONGEST_LABEL]
