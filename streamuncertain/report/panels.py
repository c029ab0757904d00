"""Parts of the live page that only some configs have, such as the anchor watch's."""

from collections.abc import Callable
from typing import Protocol

from streamuncertain.config.plan import Plan
from streamuncertain.engine.messages import Judgement
from streamuncertain.report.anchor_panel import AnchorPanel


class Panel(Protocol):
    """An observer. `view/NAME*.js` draw it, as `panels.NAME`, and `view/NAME.css` styles it."""

    def __call__(self, judgement: Judgement) -> None: ...

    def as_json(self) -> object:
        """What the page is to show, or None if this config has no use for the panel."""


PANELS: dict[str, Callable[[Plan], Panel]] = {"anchor": AnchorPanel}
