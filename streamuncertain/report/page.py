"""Puts the page together: one file that holds all that it needs, and may fetch nothing else."""

import base64
import gzip
import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path
from string import Template

from streamuncertain.errors import import_extra
from streamuncertain.report.background import Background
from streamuncertain.report.packing import gzipped_json
from streamuncertain.report.panels import PANELS

_VIEW = files(__package__) / "view"
_SCRIPTS = """
    dom clock text data focus plot marks charts cards layers map events fleet story quality live
    status
"""
"""They are joined into one module, in this order, before the panels' and `main`."""


class Page:
    """The HTML of a report or a dashboard. A missing library is an `InputError` naming `extra`."""

    def __init__(self, extra: str, background: Background) -> None:
        self.background = background
        self._plotly = _folder_of("plotly", extra) / "package_data" / "plotly.min.js"
        self._leaflet = _folder_of("xstatic.pkg.leaflet", extra) / "data"

    def html(self, content: object = None) -> bytes:
        """With no content, the page asks its server. Content is packed, so is never markup."""
        panels = [] if content else list(PANELS)
        scripts = sorted(each.name[:-3] for each in _VIEW.iterdir() if each.name.endswith(".js"))
        of_panels = [name for name in scripts if name.startswith(tuple(panels))]
        script = _joined([*_SCRIPTS.split(), *of_panels, "main"], "js")
        leaflet, plotly = _library(self._leaflet / "leaflet.js"), _library(self._plotly)
        own_server = "" if content else "'self'"
        page = Template((_VIEW / "page.html").read_text("utf-8")).substitute(
            scripts_allowed=f"{leaflet[1]} {plotly[1]} {_fingerprint(script.encode())}",
            images_allowed=f"data: {own_server} {self.background.origin}",
            servers_allowed=own_server or "'none'",
            map_style=(self._leaflet / "leaflet.css").read_text("utf-8"),
            style=_joined(["style", *panels], "css"),
            content=base64.b64encode(gzipped_json(content)).decode() if content else "",
            leaflet=leaflet[0],
            plotly=plotly[0],
            script=script,
        )
        return page.encode()


def _folder_of(package: str, extra: str) -> Path:
    return Path(import_extra(package, extra).__path__[0])


def _joined(names: list[str], suffix: str) -> str:
    return "\n".join((_VIEW / f"{name}.{suffix}").read_text("utf-8") for name in names)


@cache
def _library(file: Path) -> tuple[str, str]:
    """A script, packed, and its fingerprint. A browser would change its line endings itself."""
    script = file.read_text("utf-8").encode()
    return base64.b64encode(gzip.compress(script, 4, mtime=0)).decode(), _fingerprint(script)


def _fingerprint(script: bytes) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script).digest()).decode()}'"
