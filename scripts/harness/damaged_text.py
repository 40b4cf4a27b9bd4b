"""Judging the text of IR in which some ops were overwritten."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .marks import has_mark, stands_for
from .verdict import indent

VALUE = re.compile(r"%(?:arg)?\d+")
#: An op's first result is `%1` or `%1#0` by how many it has.
NUMBERED = re.compile(r"(%)(?:arg)?\d+(?:#0\b)?|(\^bb)\d+")


@dataclass
class Line:
    text: str
    #: The offsets of the words that it is printed from.
    words: set[int]
    #: Those of the ops and blocks around it. A wrong count there hides it with no trace.
    around: set[int]


def _is_whole_mark(text: str) -> bool:
    return has_mark(text) and bool(re.fullmatch(r" *<<((?!>>).)*>>", text))


def _definitions(texts: Iterable[str]) -> list[object]:
    """The lines that define blocks or values: how they start, and how many arguments they have.

    Those of a region's first block are numbered apart, so being first is part of a definition.
    """
    heads = [(NUMBERED.sub(r"\1\2", text.partition("(")[0]), text) for text in texts]
    labels = [
        (head, text.count("%"), "^bb0(" in text)
        for head, text in heads
        if head.lstrip().startswith("^")
    ]
    return [*labels, *(head for head, _ in heads if ' = "' in head)]


def fault(lines: list[Line], hits: set[int], printed: list[str]) -> str | None:
    """Why the printed lines are not true, if they are not."""
    is_renumbered = _definitions(printed) != _definitions(line.text for line in lines)

    def plain(text: str) -> str:
        return NUMBERED.sub(r"\1\2", text) if is_renumbered else text

    wanted = [plain(line.text) for line in lines]
    damaged = [not hits.isdisjoint(line.words) for line in lines]
    hidden = [bad or not hits.isdisjoint(it.around) for bad, it in zip(damaged, lines, strict=True)]

    def and_after_hidden(places: set[int]) -> set[int]:
        for place in range(min(places), len(lines)):
            if place in places and hidden[place]:
                places.add(place + 1)
        return places

    def is_at_damage(place: int) -> bool:
        return any(hidden[max(place - 1, 0) : place + 1])

    def lost_from(start: int, mark: str) -> Iterator[int]:
        """The ends of what a mark may stand for: a piece of one list, broken at both ends."""
        if not is_at_damage(start):
            return
        for place in range(start, len(lines)):
            text = lines[place].text
            # A label stands to the left of its block's ops.
            depth = indent(text) + 2 * text.lstrip().startswith("^")
            if depth < indent(mark) and not hidden[place]:
                return
            if is_at_damage(place + 1):
                yield place + 1

    # Every place in MLIR's text that the lines so far may have led to.
    places = and_after_hidden({0})
    for text in printed:
        if _is_whole_mark(text):
            places = and_after_hidden(places.union(*(lost_from(at, text) for at in places)))
            continue
        inside = [place for place in places if place < len(lines)]
        after = {place + 1 for place in inside if stands_for(plain(text), wanted[place])}
        places = after | {place for place in inside if damaged[place]}
        if not places:
            return f"not MLIR's: {text}"
        places = and_after_hidden(places)
    if len(lines) not in places:
        return f"lost with no mark: {lines[max(places)].text}"

    spared = {text: line for text, line, bad in zip(wanted, lines, damaged, strict=True) if not bad}
    unique = {text for text, count in Counter(wanted).items() if count == 1 and text in spared}
    names = {
        pair
        for text in printed
        if plain(text) in unique
        for pair in zip(VALUE.findall(spared[plain(text)].text), VALUE.findall(text), strict=True)
    }
    if not len(names) == len({old for old, _ in names}) == len({new for _, new in names}):
        return "two values share a name, or one has two"
    return None
