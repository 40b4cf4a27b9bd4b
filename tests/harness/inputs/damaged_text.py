"""Each case gives the damaged lines, what is printed, and whether the judge must accept that."""

from harness.damaged_text import Line, fault

TEXTS = """\
"t.module"() ({
  "t.f"() ({
    "t.a"() : () -> ()
    "t.b"() : () -> ()
    "t.c"() : () -> ()
    "t.d"() : () -> ()
    "t.e"() : () -> ()
  }) : () -> ()
  "t.g"() : () -> ()
  "t.h"() : () -> ()
}) : () -> ()""".splitlines()
LINES = [Line(text, {number}, set()) for number, text in enumerate(TEXTS)]
MARK = "    <<broken list>>"

for hits, printed, is_true in [
    (set(), TEXTS, True),
    ({3}, [*TEXTS[:3], MARK, *TEXTS[4:]], True),
    # What lies between two breaks of a list cannot be reached.
    ({3, 5}, [*TEXTS[:3], MARK, *TEXTS[6:]], True),
    # A mark stands neither for the whole, nor for what can be reached, nor for what is around it.
    (set(), ["<<x>>"], False),
    ({3}, ["<<x>>"], False),
    ({3, 9}, ["<<x>>"], False),
    (set(), [*TEXTS[:3], MARK, *TEXTS[4:]], False),
    ({3}, [*TEXTS[:2], MARK, *TEXTS[7:]], False),
    ({2}, [*TEXTS[:2], MARK, *TEXTS[7:]], False),
    ({3, 9}, [*TEXTS[:3], MARK, *TEXTS[10:]], False),
    # What is spared is neither lost nor changed.
    ({3}, [*TEXTS[:3], *TEXTS[5:]], False),
    ({3}, [text.replace("t.e", "t.x") for text in TEXTS], False),
]:
    complaint = fault(LINES, hits, printed)
    assert (complaint is None) == is_true, (hits, printed, complaint)
