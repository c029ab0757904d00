"""Loading a map, whose index is kept on disk under a hash of the file and of the code."""

import hashlib
import json
import logging
import os
import time
from pathlib import Path

import numpy as np
import platformdirs

from streamuncertain.models.roads.network import ARC, Network, RoadMap, build_map
from streamuncertain.models.roads.readers import parse_lines, read_content

SOURCE_FOLDER = Path(__file__).parents[2]
KEPT_UNUSED_S = 90 * 86400

log = logging.getLogger("streamuncertain")


def load_map(path: Path) -> RoadMap:
    """The map in a GeoJSON, OpenStreetMap XML or PBF file. Raises `InputError` for a bad one."""
    content = read_content(path)
    folder = platformdirs.user_cache_path("streamuncertain") / "maps"
    entry = folder / f"{hashlib.sha256(content).hexdigest()[:32]}-{_code_hash()}.npz"
    if cached := _read_entry(entry):
        return cached
    road_map = build_map(parse_lines(content, path), path)
    try:
        _write_entry(entry, road_map)
        _drop_unused(entry)
    except OSError as error:
        log.warning("%s will be indexed on every start: %s: %s.", path, folder, error.strerror)
    return road_map


def _code_hash() -> str:
    """Changes with any of our source, and so with every change in how a map is read or stored."""
    sources = (path.read_bytes() for path in sorted(SOURCE_FOLDER.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:16]


def _read_entry(entry: Path) -> RoadMap | None:
    """None if it is absent or damaged: the archive has a checksum for each array."""
    try:
        with entry.open("rb") as stream, np.load(stream) as arrays:
            network = Network(*(arrays[name] for name in Network._fields))
            # The file drops the mark of alignment, without which numba would compile again.
            network = network._replace(arcs=network.arcs.view(ARC))
            return RoadMap(network, *json.loads(arrays["labels"].tobytes()))
    except Exception:  # Damage to a header makes zipfile and numpy raise all kinds.
        return None


def _write_entry(entry: Path, road_map: RoadMap) -> None:
    """Renamed into place, so that a run beside this one never sees half an entry."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    labels = np.frombuffer(json.dumps([road_map.ids, road_map.names]).encode(), np.uint8)
    draft = entry.with_suffix(f".{os.getpid()}.npz")
    try:
        np.savez(draft, labels=labels, **road_map.network._asdict())
        draft.replace(entry)
    finally:
        draft.unlink(missing_ok=True)


def _drop_unused(newest: Path) -> None:
    """Remove what other code made of the same map, and the entries of maps no longer used."""
    for entry in newest.parent.glob("*.npz"):
        is_replaced = entry.name[:32] == newest.name[:32] and not entry.name.startswith(newest.stem)
        if is_replaced or entry.stat().st_atime < time.time() - KEPT_UNUSED_S:
            entry.unlink(missing_ok=True)
