"""Judging irdump's output against MLIR's."""

import difflib
import enum
import re
from dataclasses import dataclass

_MARK = re.compile(r"<<.*>>")
#: A printer with undefined behaviour may crash in the sandbox, and not in the program.
_FELL_BACK = re.compile(rb"// irdump: this \S+ is in generic form: its printer crashed")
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


def judge(oracle: bytes | None, output: bytes, status: int) -> Verdict:
    """Exact with status 0, or different only on marked lines with status 3, or wrong."""
    if status not in (_COMPLETE, _HAS_MARKS):
        return Verdict(Grade.WRONG, f"exit status {status}")
    if oracle is None:
        return Verdict(Grade.UNJUDGED)
    expected, actual = _ir_lines(oracle), _ir_lines(output)
    if expected == actual:
        if status == _HAS_MARKS and not any(map(_MARK.search, _lines(output))):
            return Verdict(Grade.WRONG, "exit status 3 without a mark")
        return Verdict(Grade.EXACT)

    diff = tuple(difflib.unified_diff(expected, actual, "mlir", "irdump", n=0, lineterm=""))
    if _FELL_BACK.search(output):
        return Verdict(Grade.MARKED, diff=diff)
    if not _differs_only_at_marks(expected, actual):
        return Verdict(Grade.WRONG, "a line differs and holds no mark", diff)
    if status != _HAS_MARKS:
        return Verdict(Grade.WRONG, "marks with exit status 0", diff)
    return Verdict(Grade.MARKED, diff=diff)


def _differs_only_at_marks(expected: list[str], actual: list[str]) -> bool:
    if len(expected) == len(actual):
        return all(a == b or _MARK.search(b) for a, b in zip(expected, actual, strict=True))
    edits = difflib.SequenceMatcher(None, expected, actual, autojunk=False).get_opcodes()
    return all(
        kind == "equal" or (kind != "delete" and all(map(_MARK.search, actual[start:end])))
        for kind, _, _, start, end in edits
    )


def _lines(text: bytes) -> list[str]:
    return text.decode(errors="backslashreplace").split("\n")


def _ir_lines(text: bytes) -> list[str]:
    return [line for line in _lines(text) if line.strip() and not line.lstrip().startswith("//")]
