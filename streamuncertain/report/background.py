"""`--tiles`: a background for the map, from a tile server or an MBTiles file."""

import base64
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError

MOST_EMBEDDED_BYTES = 8_000_000
_DEEPEST_ZOOM = 19
_HOST = re.compile(r"[\w.-]+(:\d+)?", re.ASCII)  # tile.example.org:8080
_MEDIA_TYPES = {"png": "image/png", "jpg": "image/jpeg", "jpeg": "image/jpeg", "webp": "image/webp"}
_EXAMPLE = "For example: --tiles 'https://tile.example.org/{z}/{x}/{y}.png' or --tiles bay.mbtiles"


class Background:
    """No background, so nothing is fetched; and the base of those that have tiles."""

    origin = ""
    """The other site from which the page may load images."""

    def as_json(self, places: Floats | None = None) -> dict[str, Any] | None:
        """A report has no server, so it gives the latitudes and longitudes that it must cover."""
        return None

    def tile(self, zoom: int, x: int, y: int) -> tuple[bytes, str] | None:
        """An image and its media type, for the dashboard to serve."""
        return None


class TileServer(Background):
    """Tiles that the browser fetches, from an address with `{z}`, `{x}` and `{y}` in it."""

    def __init__(self, url: str) -> None:
        self._url, parts = url.replace("{s}", "a"), urlsplit(url.replace("{s}", "a"))
        if not all(f"{{{name}}}" in url for name in "zxy") or self._url.count("{") > 3:
            raise InputError("a tile address needs {z}, {x} and {y}, and no other field.", _EXAMPLE)
        if not _HOST.fullmatch(parts.netloc):
            raise InputError("a tile address needs a plain host name, and no password.", _EXAMPLE)
        self.origin, self._host = f"{parts.scheme}://{parts.netloc}", parts.hostname or ""

    def as_json(self, places: Floats | None = None) -> dict[str, Any]:
        is_osm = "openstreetmap" in self._host
        credit = "© OpenStreetMap contributors" if is_osm else f"Tiles from {self._host}"
        return {"url": self._url, "zooms": [0, _DEEPEST_ZOOM], "credit": credit}


class TileFile(Background):
    """The raster tiles of an MBTiles file, whose rows count from the south."""

    def __init__(self, path: Path) -> None:
        self._uri = f"{path.resolve().as_uri()}?mode=ro"
        try:
            metadata = dict(self._query("SELECT name, value FROM metadata"))
            [self._zooms] = self._query("SELECT min(zoom_level), max(zoom_level) FROM tiles")
        except sqlite3.Error as error:
            raise InputError(f"cannot be read as MBTiles: {error}.", _EXAMPLE, path) from None
        if metadata.get("format", "png") not in _MEDIA_TYPES or None in self._zooms:
            cause = "holds no raster tiles, and the map cannot draw vector ones."
            raise InputError(cause, "Export the area as PNG, JPEG or WebP tiles.", path)
        self._media_type = _MEDIA_TYPES[metadata.get("format", "png")]
        self._credit = str(metadata.get("attribution") or metadata.get("name") or path.name)

    def as_json(self, places: Floats | None = None) -> dict[str, Any]:
        if places is None:
            return {"url": "tiles/{z}/{x}/{y}", "zooms": self._zooms, "credit": self._credit}
        (widest, deepest), tiles, size = self._zooms, dict[str, str](), 0
        for zoom in range(widest, deepest + 1):
            level = self._level(zoom, places, MOST_EMBEDDED_BYTES - size)
            if level is None:
                deepest = max(widest, zoom - 1)
                break
            tiles, size = tiles | level, size + sum(map(len, level.values()))
        return {"tiles": tiles, "zooms": [widest, deepest], "credit": self._credit}

    def tile(self, zoom: int, x: int, y: int) -> tuple[bytes, str] | None:
        if not (0 <= zoom <= self._zooms[1] and max(x, y) < 2**zoom):
            return None
        found = self._query(
            "SELECT tile_data FROM tiles WHERE zoom_level = ? AND tile_column = ? AND tile_row = ?",
            (zoom, x, 2**zoom - 1 - y),
        )
        return (found[0][0], self._media_type) if found else None

    def _level(self, zoom: int, places: Floats, most_bytes: int) -> dict[str, str] | None:
        """The tiles under some places and next to those, as data URIs; None if they are too big."""
        lat, lon = places
        south = 0.5 - np.arcsinh(np.tan(np.radians(lat.clip(-85, 85)))) / (2 * np.pi)
        under = np.unique((np.array([lon / 360 + 0.5, south]).T * 2**zoom).astype(int), axis=0)
        around = [(east, down) for east in (-1, 0, 1) for down in (-1, 0, 1)]
        level = {}
        for x, y in np.unique((under[:, None] + around).reshape(-1, 2) % 2**zoom, axis=0).tolist():
            if found := self.tile(zoom, x, y):
                uri = f"data:{found[1]};base64,{base64.b64encode(found[0]).decode()}"
                level[f"{zoom}/{x}/{y}"] = uri
                if (most_bytes := most_bytes - len(uri)) < 0:
                    return None
        return level

    def _query(self, sql: str, parameters: tuple[int, ...] = ()) -> list[Any]:
        with closing(sqlite3.connect(self._uri, uri=True)) as db:
            return db.execute(sql, parameters).fetchall()


def open_background(tiles: str) -> Background:
    if tiles.startswith(("http://", "https://")):
        return TileServer(tiles)
    return TileFile(Path(tiles)) if tiles else Background()
