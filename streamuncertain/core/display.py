"""How a value shows itself: in a terminal, a notebook or a plot, and as a tree."""

import html
import math
from typing import Any

import numpy as np

from streamuncertain.core.graph import ALL_ROWS, Array, Node, PerRow
from streamuncertain.core.uncertain import Uncertain, shared_by_rows
from streamuncertain.errors import InputError, import_extra

_DRAWS = 20_000
_ROWS_SHOWN = 5
_MOST_LINES = 200
_SVG_WIDTH, _SVG_HEIGHT = 240, 48


def describe(value: Uncertain) -> str:
    """The graph as an indented tree. A node that is used twice is numbered and spelt out once."""
    lines: list[str] = []
    first_line: dict[Node, int] = {}
    marks: dict[Node, str] = {}
    stack: list[tuple[Any, int]] = [(value, 0)]
    while stack and len(lines) < _MOST_LINES:
        item, depth = stack.pop()
        indent = "  " * depth
        if item is ALL_ROWS:
            continue
        if not isinstance(item, Node):
            lines.append(indent + _constant(item))
        elif item._function is shared_by_rows:
            stack.append((item._arguments[0], depth))
        elif item in first_line:
            if item not in marks:
                marks[item] = f"#{len(marks) + 1}"
                lines[first_line[item]] += f"  {marks[item]}"
            lines.append(f"{indent}{marks[item]} again")
        else:
            first_line[item] = len(lines)
            lines.append(indent + title(item))
            if item._origin is None:
                stack += [(argument, depth + 1) for argument in reversed(item._arguments)]
            else:
                uncertain = [a for a in item._arguments[::-1] if isinstance(a, Node)]
                stack += [(part, depth + 1) for part in getattr(item._function, "parts", uncertain)]
    return "\n".join([*lines, "…"] if stack else lines)


def title(node: Node) -> str:
    if not isinstance(node._label, tuple):
        return str(node._label or getattr(node._function, "__name__", "function"))
    family, name = node._label
    shown = [a for a in node._arguments[1:] if not isinstance(a, PerRow) or a.array[0:1].size < 2]
    call = f"{family.name}({', '.join(map(_constant, shown))})" if shown else family.name
    return f"{name} ~ {call}" if name else call


def _constant(value: Any) -> str:
    if isinstance(value, PerRow):
        if value.array.size != 1:
            return "per row" if value.rows else f"{value.array.size:,} values"
        value = value.array.item()
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _number_style(spread: float) -> str:
    """The digits that draws so far apart can vouch for."""
    if not 1e-9 < spread < 1e9:
        return "g"
    return f"z.{max(0, 1 - math.floor(math.log10(spread / 2)))}f"


def _summary(draws: Array) -> str:
    if draws.dtype == bool:
        return f"true with probability {draws.mean():.2f}"
    if draws.dtype.kind not in "fiu":
        values, counts = np.unique(draws.astype(str), return_counts=True)
        likeliest = np.argsort(-counts)[:4]
        return ", ".join(f"{values[at]} {counts[at] / len(draws):.0%}" for at in likeliest)
    known = draws[~np.isnan(draws)]
    if not len(known):
        return "NaN"
    low, median, high = np.quantile(known, [0.025, 0.5, 0.975], method="inverted_cdf").tolist()
    style = _number_style(high - low) if draws.dtype.kind == "f" else ""
    text = f"median {median:{style}}, 95% from {low:{style}} to {high:{style}}"
    unknown = len(draws) - len(known)
    return f"{text}, NaN in {unknown:,} of {len(draws):,} draws" if unknown else text


def formatted(value: Uncertain, style: str) -> str:
    """The mean ± the standard deviation, or a condition's probability, in a number's format."""
    shown = value if value.rows is None else value[:_ROWS_SHOWN]
    if (kind := shown.sample(1, seed=0).dtype.kind) not in "fiub":
        return format(repr(value), style)
    parts = [shown.mean(seed=0)] if kind == "b" else [shown.mean(seed=0), shown.std(seed=0)]
    texts = [" ± ".join(format(n, style) for n in row) for row in np.column_stack(parts)]
    if value.rows is None:
        return texts[0]
    return f"[{', '.join(texts)}{', …' * (value.rows > _ROWS_SHOWN)}]"


def _first_rows(value: Uncertain) -> Array:
    shown = value if value.rows is None else value[:_ROWS_SHOWN]
    return np.atleast_2d(shown.sample(_DRAWS, seed=0))


def as_text(value: Uncertain) -> str:
    try:
        summaries = [_summary(draws) for draws in _first_rows(value)]
    except InputError as error:  # A debugger must be able to show any value.
        return f"Uncertain(cannot be drawn: {error.cause})"
    if value.rows is None:
        return f"Uncertain({summaries[0]})"
    lines = [f"  [{row}] {summary}" for row, summary in enumerate(summaries)]
    more = ["  …"] if value.rows > _ROWS_SHOWN else []
    return "\n".join([f"Uncertain({value.rows:,} rows)", *lines, *more])


def _histogram(draws: Array) -> tuple[Array, Array, list[str]]:
    """Heights, bin edges, and the name of each bin if the values are few.

    Otherwise the heights are densities, over the central 99%.
    """
    if draws.dtype == bool:
        return np.bincount(draws, minlength=2) / len(draws), np.arange(3) - 0.5, ["false", "true"]
    known = draws[np.isfinite(draws)] if draws.dtype.kind in "fiu" else draws.astype(str)
    values, counts = np.unique(known, return_counts=True)
    if known.dtype.kind != "U" and len(values) > 1:
        low, high = np.quantile(known, [0.005, 0.995], method="inverted_cdf").tolist()
        if not (values % 1 == 0).all() or not 0 < high - low < 100:
            edges = np.linspace(low, high, 49) if low < high else low + np.array([-0.5, 0.5])
            counts = np.histogram(known, edges)[0]
            return counts / len(draws) / np.diff(edges), edges, []
        values = low + np.arange(high - low + 1)
        counts = (known == values[:, None]).sum(axis=1)
    first = values[0] if known.dtype.kind != "U" and len(values) else 0
    names = [str(value).removesuffix(".0") for value in values.tolist()]
    return counts / len(draws), first - 0.5 + np.arange(len(values) + 1), names


def _svg(draws: Array) -> str:
    heights, edges, names = _histogram(draws)
    if len(heights) < 2:
        return ""
    step = _SVG_WIDTH / len(heights)
    gap = 0.2 * step if names else 0
    tops = _SVG_HEIGHT * (1 - heights / heights.max())
    outline = "".join(f"V{top:.1f}h{step - gap:.2f}V{_SVG_HEIGHT}h{gap:.2f}" for top in tops)
    style = _number_style(edges[-1] - edges[0])
    left, *_, right = map(html.escape, names or [f"{edge:{style}}" for edge in edges])
    baseline = _SVG_HEIGHT + 12
    return (
        f'<svg width="{_SVG_WIDTH}" height="{baseline + 2}" role="img" aria-label="histogram" '
        f'font-size="10" fill="currentColor">'
        f'<path d="M0 {_SVG_HEIGHT}{outline}z" fill="#4c78a8"/>'
        f'<text y="{baseline}">{left}</text>'
        f'<text x="{_SVG_WIDTH}" y="{baseline}" text-anchor="end">{right}</text></svg>'
    )


def as_html(value: Uncertain) -> str:
    try:
        shown = _first_rows(value)
    except InputError:
        return f"<pre>{html.escape(as_text(value))}</pre>"
    lines = [
        f"<tr><th>{'' if value.rows is None else row}</th><td>{_svg(draws)}</td>"
        f'<td style="text-align:left">{html.escape(_summary(draws))}</td></tr>'
        for row, draws in enumerate(shown)
    ]
    if value.rows is not None and value.rows > _ROWS_SHOWN:
        lines.append(f"<tr><th>…</th><td>{value.rows:,} rows</td></tr>")
    return f"<table>{''.join(lines)}</table>"


def plot(value: Uncertain, axes: Any, seed: int | None, style: dict[str, Any]) -> Any:
    if axes is None:
        axes = import_extra("matplotlib.pyplot", "plot").gca()
    if value.rows is None:
        draws = value.sample(5 * _DRAWS, seed)
        heights, edges, names = _histogram(draws)
        axes.stairs(heights, edges, **{"fill": True, "alpha": 0.6, **style})
        axes.set_ylabel("probability" if names else "density")
        if draws.dtype.kind not in "fiu":
            axes.set_xticks(range(len(names)), names)
    else:
        low, median, high = value.quantile([0.025, 0.5, 0.975], seed)
        (line,) = axes.plot(median, **style)
        axes.fill_between(range(value.rows), low, high, color=line.get_color(), alpha=0.25, lw=0)
        axes.set_xlabel("row")
    return axes
