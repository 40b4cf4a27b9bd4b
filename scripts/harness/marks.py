"""irdump's `<<...>>` marks, and what of MLIR's text one may stand for."""

import re
from collections.abc import Iterator

_STRING = r'"(?:\\.|[^"\\\n])*"'
#: A mark ends at its first `>>`. Of all strings, only a constant's digits can hold one.
_STRING_OR_MARK = re.compile(rf'"0x[0-9A-F]*(?:(<<(?!<).*?>>))?"|{_STRING}|(<<(?!<).*?>>)')
#: What is no bracket though it holds one, and then any one character.
_TOKEN = re.compile(rf"{_STRING}|->| [<>]= |.", re.DOTALL)
_OPENING, _CLOSING = frozenset("<([{"), frozenset(">)]}")


def between_marks(text: str) -> list[str]:
    """The text before the first mark, between each two, and after the last."""
    parts, start = [], 0
    for found in _STRING_OR_MARK.finditer(text):
        if found.lastindex:
            parts.append(text[start : found.start(found.lastindex)])
            start = found.end(found.lastindex)
    return [*parts, text[start:]]


def has_mark(text: str) -> bool:
    return "<<" in text and len(between_marks(text)) > 1


def stands_for(marked: str, exact: str) -> bool:
    """Whether `marked` is `exact` with marks in the place of some of its parts.

    Such a part may be empty. It closes each bracket that it opens and no other, and it spans
    lines only inside `<...>`, as a dialect's attribute may. So it cannot swallow an op.
    """
    if marked == exact:
        return True
    first, *rest = between_marks(marked)
    ends = {len(first)} if exact.startswith(first) else set()
    for text in rest:
        starts = {at for end in ends for at in _ends_of_parts(exact, end)}
        ends = {at + len(text) for at in starts if exact.startswith(text, at)}
    return len(exact) in ends


def _ends_of_parts(text: str, start: int) -> Iterator[int]:
    yield start
    brackets: list[str] = []
    for found in _TOKEN.finditer(text, start):
        token = found[0]
        if token in _OPENING:
            brackets.append(token)
        elif token in _CLOSING:
            if not brackets:
                return
            brackets.pop()
        elif token == "\n" and "<" not in brackets:
            return
        if not brackets:
            yield found.end()
