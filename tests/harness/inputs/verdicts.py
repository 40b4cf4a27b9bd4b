"""Each case edits a text of MLIR's, and gives the status and the grade that it must get."""

from harness.verdict import Grade, judge

GENERIC = """\
"builtin.module"() ({
  "func.func"() <{function_type = (memref<4xf32, affine_map<(d0) -> (d0 + 1)>>) -> (), sym_name = "f"}> ({
  }) : () -> ()
  "func.func"() <{function_type = () -> (), sym_name = "g"}> ({
    %0 = "t.a"() {a = 1, b = "<<x>>", c = #t.c<
      1>} : () -> tuple<!t.x>
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
"""  # noqa: E501
CUSTOM = """\
#map = affine_map<(d0) -> (d0 + 1)>
module {
  func.func @f(memref<4xf32, #map>)
  func.func @g() {
    return
  }
}
"""
lines = GENERIC.splitlines(keepends=True)
REMARK = "// irdump: this builtin.module is in generic form: its printer crashed with SIGSEGV\n"
FUNCTION = "  func.func @f(memref<4xf32, affine_map<(d0) -> (d0 + 1)>>)\n"
MIXED = "".join([REMARK, lines[0], FUNCTION, *lines[3:]])


def check(oracle, text, edits, status, grade, damaged=False):
    for old, new in edits.items():
        assert old in text, old
        text = text.replace(old, new)
    verdict = judge(oracle and oracle.encode(), text.encode(), status, GENERIC.encode(), damaged)
    assert verdict.grade is grade, (edits, status, verdict)


for edits, status, grade in [
    ({}, 0, Grade.EXACT),
    ({}, 1, Grade.WRONG),
    # What is in a string is no mark.
    ({}, 3, Grade.WRONG),
    ({"<<x>>": "<<y>>", "!t.x": "<<x>>"}, 3, Grade.WRONG),
    ({"!t.x": "<<x<y> >>"}, 3, Grade.MARKED),
    ({"!t.x": "<<x>>"}, 0, Grade.WRONG),
    ({"#t.c<\n      1>": "<<c>>"}, 3, Grade.MARKED),
    # A mark excuses neither the rest of its line, nor the order, nor brackets, nor other ops.
    ({"!t.x": "<<x>>", "%0": "%1"}, 3, Grade.WRONG),
    ({'a = 1, b = "<<x>>"': 'b = "<<x>>", <<a>>'}, 3, Grade.WRONG),
    ({'"func.return"()': '"func.return"() <{<<x>>}>'}, 3, Grade.WRONG),
    ({"() -> tuple<!t.x>": "(<<x>>"}, 3, Grade.WRONG),
    ({"tuple<!t.x>": "<<x>>", lines[6]: ""}, 3, Grade.WRONG),
    ({lines[6]: ""}, 0, Grade.WRONG),
]:
    check(GENERIC, GENERIC, edits, status, grade)

check(CUSTOM, MIXED, {}, 0, Grade.MARKED)
check(CUSTOM, REMARK + GENERIC, {}, 0, Grade.MARKED)
check(None, MIXED, {}, 0, Grade.UNJUDGED)
check(CUSTOM, MIXED, {REMARK: ""}, 0, Grade.WRONG)
check(CUSTOM, MIXED, {"d0 + 1": "d0 + 2"}, 0, Grade.WRONG)
check(CUSTOM, MIXED, {FUNCTION: ""}, 0, Grade.WRONG)
for oracle in (CUSTOM, None):
    check(oracle, MIXED, {"a = 1": "a = 2"}, 0, Grade.WRONG)

CRASHED = "its printer crashed with SIGSEGV"
check(CUSTOM, MIXED, {CRASHED: "its verifier aborted"}, 0, Grade.WRONG)
check(CUSTOM, MIXED, {CRASHED: "its verifier aborted"}, 0, Grade.MARKED, damaged=True)
for excuse in ["it does not verify", "its verifier timed out", "it is Tuesday", CRASHED + " again"]:
    for damaged in (False, True):
        check(CUSTOM, MIXED, {CRASHED: excuse}, 0, Grade.WRONG, damaged)
        # One true reason does not cover another, and neither does the right text.
        check(CUSTOM, MIXED + REMARK.replace(CRASHED, excuse), {}, 0, Grade.WRONG, damaged)
        check(CUSTOM, REMARK + CUSTOM, {CRASHED: excuse}, 0, Grade.WRONG, damaged)

RESOURCES = '{-#\n  dialect_resources: {builtin: {blob: "0x0100000007"}}\n#-}\n'
check(CUSTOM + RESOURCES, MIXED + RESOURCES, {}, 0, Grade.MARKED)
check(CUSTOM + RESOURCES, MIXED + RESOURCES, {"07": "08"}, 0, Grade.WRONG)
check(CUSTOM + RESOURCES, MIXED, {}, 0, Grade.WRONG)
