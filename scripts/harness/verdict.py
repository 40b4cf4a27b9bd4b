"""Judging irdump's output against MLIR's."""

import difflib
import enum
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .marks import has_mark, stands_for

_FELL_BACK = re.compile(rb"// irdump: this \S+ is in generic form: (.*)")
#: A printer with undefined behaviour may crash in the sandbox, and not in the program.
_CRASHED = re.compile(rb"its printer crashed with SIG[A-Z]+")
#: What can befall code that runs on damaged memory. The IR itself is sound, and verifies.
_CAME_TO_GRIEF = re.compile(
    rb"its (printer|verifier) (crashed with SIG[A-Z]+|aborted|needs memory that is not in the core)"
)
_ALIAS = re.compile(r"([#!][\w$.-]+) = (.*)")
_STRING_OR_ALIAS = re.compile(r'"(?:\\.|[^"\\])*"|[#!][\w$.-]+')
_COMPLETE, _HAS_MARKS = 0, 3


class Grade(enum.Enum):
    EXACT = "exact"
    MARKED = "marked"
    WRONG = "WRONG"
    #: MLIR's own printer crashes on the file, and irdump survived it.
    UNJUDGED = "no oracle"


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    reason: str = ""
    diff: tuple[str, ...] = ()


def judge(
    oracle: bytes | None, output: bytes, status: int, generic: bytes | None, damaged: bool = False
) -> Verdict:
    """Exact with status 0, or MLIR's text in all but its marks with status 3, or wrong.

    `generic` is MLIR's generic form, which is what counts where irdump says that it fell back.
    Each reason that it gives must be one that can be true of sound IR, in a core that is whole or
    else `damaged`.
    """
    if status not in (_COMPLETE, _HAS_MARKS):
        return Verdict(Grade.WRONG, f"exit status {status}")
    if status == _HAS_MARKS and not has_mark(_decode(output)):
        return Verdict(Grade.WRONG, "exit status 3 without a mark")
    reasons = _FELL_BACK.findall(output)
    for reason in reasons:
        if not (_CAME_TO_GRIEF if damaged or oracle is None else _CRASHED).fullmatch(reason):
            return Verdict(Grade.WRONG, f"generic form, because {_decode(reason)}")
    actual = ir_lines(output)
    expected = None if oracle is None else ir_lines(oracle)
    if expected == actual:
        return Verdict(Grade.EXACT)
    if generic is not None and reasons:
        # The generic oracle is in local scope, which has no resources.
        resources = _resources(actual if expected is None else expected)
        expected = [*_mixed(ir_lines(generic), expected, actual), *resources]
    if expected is None:
        return Verdict(Grade.UNJUDGED)

    text = "\n".join(actual)
    if not stands_for(text, "\n".join(expected)):
        return Verdict(Grade.WRONG, "text outside the marks differs", _faults(expected, actual))
    if status != _HAS_MARKS and has_mark(text):
        return Verdict(Grade.WRONG, "marks with exit status 0", _diff(expected, actual))
    return Verdict(Grade.UNJUDGED if oracle is None else Grade.MARKED, diff=_diff(expected, actual))


def ir_lines(text: bytes) -> list[str]:
    lines = _decode(text).split("\n")
    return [line for line in lines if line.strip() and not line.lstrip().startswith("//")]


def end_of_op(lines: list[str], start: int) -> int:
    """The index after the last line of the op that starts at `start`."""
    level, end = indent(lines[start]), start + 1
    while end < len(lines) and (
        indent(lines[end]) > level or lines[end].startswith(("}", "^"), level)
    ):
        end += 1
    return end


def _mixed(generic: list[str], custom: list[str] | None, actual: list[str]) -> Iterator[str]:
    """MLIR's text, in custom form for just those ops that `actual` has in that form."""
    local = None if custom is None else [line.strip() for line in _without_aliases(custom)]
    at = printed = searched = 0
    while at < len(generic):
        line = actual[printed] if printed < len(actual) else ""
        if not (generic[at].lstrip().startswith('"') and line.lstrip()[:1].isalpha()):
            yield generic[at]
            at, printed = at + 1, printed + 1
            continue
        op = actual[printed : end_of_op(actual, printed)]
        if local is not None:
            wanted = [line.strip() for line in op]
            places = range(searched, len(local))
            found = next((n for n in places if local[n : n + len(op)] == wanted), None)
            if found is None:
                yield from generic[at:]
                return
            searched = found + len(op)
        yield from op
        at, printed = end_of_op(generic, at), printed + len(op)


def _resources(lines: list[str]) -> list[str]:
    return lines[lines.index("{-#") :] if "{-#" in lines else []


def _without_aliases(lines: list[str]) -> Iterator[str]:
    """The lines as they would be in local scope."""
    aliases = {found[1]: found[2] for line in lines if (found := _ALIAS.fullmatch(line))}

    def expand(found: re.Match[str]) -> str:
        if found[0] not in aliases:
            return found[0]
        text = _STRING_OR_ALIAS.sub(expand, aliases[found[0]])
        is_attribute = found.string.endswith("= ", 0, found.start())
        return text[len("loc(") : -1] if text.startswith("loc(") and not is_attribute else text

    return (_STRING_OR_ALIAS.sub(expand, line) for line in lines if not _ALIAS.fullmatch(line))


def _faults(expected: list[str], actual: list[str]) -> tuple[str, ...]:
    """The diff, less the lines that are rightly marked."""
    if len(expected) == len(actual):
        actual = [a if stands_for(b, a) else b for a, b in zip(expected, actual, strict=True)]
    return _diff(expected, actual)


def _diff(expected: list[str], actual: list[str]) -> tuple[str, ...]:
    return tuple(difflib.unified_diff(expected, actual, "mlir", "irdump", n=0, lineterm=""))


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _decode(text: bytes) -> str:
    return text.decode(errors="backslashreplace")
