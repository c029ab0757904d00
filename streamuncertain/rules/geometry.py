"""What rules can ask of positions: whether they are in a zone, how far, and which way."""

import math
from collections.abc import Sequence

from streamuncertain import units
from streamuncertain.core import Uncertain
from streamuncertain.models.place import Place
from streamuncertain.models.zones import Zone
from streamuncertain.pipeline.values import Condition, Number
from streamuncertain.rules.terms import Batches, Term, Vicinity

_METRES, _DEGREES = Number(units.si_unit(units.LENGTH)), Number(units.si_unit(units.ANGLE))


def between(text: str, start: Term, end: Term, is_bearing: bool) -> Term:
    """The distance or bearing from one position to another."""

    def evaluate(batches: Batches) -> Uncertain:
        positions = (each.evaluate(batches) for each in (start, end))
        here, there = (Place(p.lat, p.lon, p.east_m, p.north_m) for p in positions)
        return here.bearing(there) if is_bearing else here.distance(there)

    return Term(text, _DEGREES if is_bearing else _METRES, evaluate, is_direction=is_bearing)


def in_zone(text: str, position: Term, name: str, configured: Zone) -> tuple[Term, Term]:
    """Whether the position is inside the zone, and its distance from it."""

    def zone(batches: Batches) -> Zone:
        return batches[position.stream].marks.get(name, configured)

    def contains(batches: Batches) -> Uncertain | float:
        truth = zone(batches).contains(position.evaluate(batches))
        return truth if isinstance(truth, Uncertain) else float(truth)

    def distance(limit_m: float) -> Term:
        def evaluate(batches: Batches) -> Uncertain:
            return zone(batches).distance(position.evaluate(batches), limit_m)

        return Term(text, _METRES, evaluate, vicinities=near, against=distance)

    near = (Vicinity(name, (position,)),) if configured.placed else ()
    return Term(text, Condition(), contains, vicinities=near), distance(math.inf)


def vicinities_of_logic(operator: str, operands: Sequence[Term]) -> tuple[Vicinity, ...]:
    first, last = operands[0].vicinities, operands[-1].vicinities
    if operator == "or":
        return tuple(a.union(b) for a in first for b in last if a.zone == b.zone)[:1]
    return first + last if operator == "and" else ()


def vicinities_of_comparison(operator: str, left: Term, right: Term) -> tuple[Vicinity, ...]:
    """A distance that is under a constant holds only within that margin."""
    less, more = (left, right) if operator in ("<", "<=") else (right, left)
    if more.constant is None or operator in ("==", "!="):
        return ()
    return tuple(each._replace(margin_m=max(more.constant, 0.0)) for each in less.vicinities)
