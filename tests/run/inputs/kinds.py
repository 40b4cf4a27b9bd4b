"""Each kind of failure in an out-of-tree tool. $TOOL is a build of `failing-opt`."""

import os
import re
import subprocess
import unittest

from running import Case

TOOL = [os.environ["TOOL"], "--armed", "--allow-unregistered-dialect"]
GENERIC = ["--mlir-print-op-generic", "--mlir-print-local-scope"]
RECOVER = ["--mlir-pass-pipeline-crash-reproducer=own.mlir"]
INPUT = """module @good {
  %0 = "test.fine"() : () -> i32
}
module @bad {
  %0 = "test.fine"() {text = "a\\0Ab"} : () -> i32
  %1 = "test.bad"(%0) ({
  ^bb0(%a: i1, %b: f32):
    "test.branch"(%a, %0)[^bb1] : (i1, i32) -> ()
  ^bb1:
    "test.end"(%b) : (f32) -> ()
  }) : (i32) -> tensor<2xi8>
  "test.use"(%1) : (tensor<2xi8>) -> ()
}
"""
#: Before 16, a pipeline does not name the op that it starts from.
IS_ANCHORED = "version 15" not in subprocess.check_output([TOOL[0], "--version"], text=True)


def pipeline(*hows):
    nested = "builtin.module(" + ",".join(f"sabotage{{how={how}}}" for how in hows) + ")"
    return "--pass-pipeline=" + (f"builtin.module({nested})" if IS_ANCHORED else nested)


class Kinds(Case):
    def sabotage(self, *hows, flags=(), **more):
        return self.irdump(*TOOL, self.file("in.mlir", INPUT), pipeline(*hows), *flags, **more)

    def hows(self, ran):
        return re.findall(r"how=(\w+)", ran.report["reproducer"]["pipeline"])

    def test_crash(self):
        ran = self.sabotage("mark", "crash")
        self.assertEqual((ran.status, ran.verdict), (139, ("crash", "sabotage", "test.bad", True)))
        self.assertEqual(self.hows(ran), ["crash"])
        self.assertIn(ran.text("report.txt"), ran.stderr)
        self.assertRegex(ran.text("report.txt"), r'\n  \+.*"test.use".*test.seen = 2')
        self.assertEqual(ran.text("after.mlir"), ran.text("before.mlir").replace("= 1 :", "= 2 :"))

        flags = [pipeline("mark", "mark"), "--mlir-print-ir-before-all", "--mlir-disable-threading"]
        line = [*TOOL, "in.mlir", *flags, *GENERIC]
        dumps = subprocess.run(line, cwd=self.folder, capture_output=True, text=True).stderr
        given = re.split(r"// -+//.*\n", dumps)[-1]
        self.assertEqual(ran.text("before.mlir").strip(), given.strip())

        command = ran.report["reproducer"]["command"]
        replay = subprocess.run(command, shell=True, cwd=self.folder, capture_output=True)
        self.assertIn(replay.returncode, (-11, 139), replay.stderr)

    def test_crash_that_is_recovered_from(self):
        ran = self.sabotage("crash", flags=[*RECOVER, "--mlir-disable-threading"])
        self.assertEqual((ran.status, ran.verdict), (1, ("crash", "sabotage", "test.bad", True)))

    def test_error(self):
        ran = self.sabotage("handled", "second")
        self.assertEqual((ran.status, ran.verdict), (1, ("error", "sabotage", "test.bad", True)))
        self.assertEqual(ran.report["message"], "cannot lower 'tensor<2xi8>' by -2")
        self.assertIn(f"error: {ran.report['message']}\n", ran.stderr)
        self.assertEqual(ran.report["notes"], ["in.mlir:4:1: in this module"])
        self.assertEqual(self.hows(ran), ["second"])

    def test_innermost_error(self):
        ran = self.sabotage("nested")
        self.assertEqual(ran.verdict, ("error", "sabotage", "test.bad", True))
        self.assertIn("cannot lower", ran.report["message"])
        self.assertIn("how=nested", ran.culprit["outer_passes"][0]["pipeline"])

    def test_failure_without_an_error(self):
        ran = self.sabotage("silent", "mark")
        self.assertEqual(ran.verdict, ("error", "sabotage", "builtin.module", True))
        self.assertIn("no error was seen", ran.report["message"])

    def test_invalid_result(self):
        ran = self.sabotage("invalid")
        self.assertEqual(ran.verdict, ("error", "sabotage", "builtin.module", True))
        self.assertEqual(ran.culprit["task"], "verifying-after-pass")

    def test_stale_analysis_goes_back(self):
        ran = self.sabotage("mark", "note", "hide", "recall", flags=["--verify-each=0"])
        self.assertEqual((ran.status, ran.verdict[-1]), (134, True))
        self.assertEqual(self.hows(ran), ["note", "hide", "recall"])
        self.assertIn("verify_each: false", ran.text("repro.mlir"))

    def test_parser_error(self):
        text = INPUT.replace("(%0) (", "(%7) (")
        ran = self.irdump(*TOOL, self.file("in.mlir", text), pipeline("mark"), "-o", "out.mlir")
        self.assertEqual((ran.verdict[:2], ran.verdict[-1]), (("error", None), True))
        self.assertIn("undeclared SSA value", ran.report["message"])
        self.assertTrue(ran.text("repro.mlir").startswith(text))
        self.assertNotIn("out.mlir", ran.report["reproducer"]["command"])

    def test_parser_error_in_a_pipe(self):
        text = INPUT.replace("(%0) (", "(%0) [")
        ran = self.irdump(*TOOL, input=text)
        self.assertEqual((ran.status, ran.verdict[-1]), (1, True))
        self.assertTrue(ran.text("repro.mlir").startswith(text))

    def test_cycle(self):
        ran = self.sabotage("cycle", options=["--timeout=1.5"])
        self.assertEqual(
            (ran.status, ran.verdict[:2], ran.verdict[-1]), (124, ("hang", "sabotage"), True)
        )
        self.assertEqual(sorted(ran.report["cycle"]), ["Lower", "Raise"])

    def test_what_is_handled_is_no_failure(self):
        ran = self.sabotage("handled", "guard", flags=["--mlir-disable-threading"])
        self.assert_silent(ran)
        self.assertEqual(ran.stdout.count("test.seen = 2"), 4)


class Replays(Kinds):
    """What does not depend on the release."""

    def test_crash_whose_handler_returns_to_raise_it_again(self):
        ran = self.sabotage("crash", flags=RECOVER)
        self.assertEqual((ran.report["cause"], ran.verdict[-1]), ("null pointer", True))

    def test_spin(self):
        ran = self.sabotage("spin", options=["--timeout=1.5"])
        self.assertEqual((ran.status, ran.verdict), (124, ("hang", "sabotage", "test.bad", True)))
        self.assertEqual((ran.report["cycle"], ran.report["stays_in"]), ([], "spin"))

    def test_replay_writes_nothing_of_the_users(self):
        log = self.file("log", "")
        ran = self.sabotage(
            f"error log={log}", flags=["--mlir-disable-threading"], options=["--reduce"]
        )
        self.assertEqual(ran.verdict[-1], True)
        self.assertEqual((self.folder / log).read_text(), "ran\nran\n")
        self.assertLessEqual(ran.report["reduced"]["ops"], 3)
        self.assertNotIn("test.fine", ran.text("reduced.mlir"))

    def test_first_error_of_one_call_and_last_of_several(self):
        text = INPUT.replace("2xi8", "1xi8") + "// -----\n" + INPUT
        files = self.file("one.mlir", text), self.file("two.mlir", INPUT)
        ran = self.irdump(*TOOL, files[0], "--split-input-file", pipeline("error"))
        self.assertIn("1xi8", ran.report["message"])
        each = '"$@" one.mlir || "$@" two.mlir'
        ran = self.irdump("sh", "-c", each, "sh", *TOOL, pipeline("error"))
        self.assertIn("2xi8", ran.report["message"])

    def test_error_that_the_command_goes_on_from(self):
        line = [
            "sh",
            "-c",
            '"$@"; exit 0',
            "sh",
            *TOOL,
            self.file("in.mlir", INPUT),
            pipeline("error"),
        ]
        self.assert_silent(self.irdump(*line))

    def test_exit_inside_a_pass(self):
        for flags in [], ["--mlir-disable-threading"]:
            ran = self.sabotage("exit", flags=flags)
            self.assertEqual(
                (ran.status, ran.verdict[:2], ran.verdict[-1]), (3, ("crash", "sabotage"), True)
            )
            self.assertEqual(ran.report["message"], "it called exit")

    def test_replay_lives_through_handled_faults(self):
        ran = self.irdump(
            *TOOL,
            self.file("in.mlir", INPUT + "// -----\n?"),
            "--split-input-file",
            pipeline("guard"),
        )
        self.assertEqual((ran.verdict[0], ran.verdict[-1]), ("error", True))

    def test_expected_errors_are_none(self):
        expecting = INPUT.replace(
            "  %1 =", "  // expected-error @+1 {{lower 'tensor<2xi8>'}}\n  %1 ="
        )
        expecting = expecting.replace("module @bad {", "module @bad { // expected-note {{module}}")
        name = self.file("in.mlir", expecting + "// -----\n" + INPUT.replace("2xi8", "3xi8"))
        ran = self.irdump(
            *TOOL, pipeline("error"), "--split-input-file", "--verify-diagnostics", name
        )
        self.assertEqual(ran.verdict, ("error", "sabotage", "test.bad", True))
        self.assertIn("3xi8", ran.report["message"])

    def test_input_is_read_at_the_failure_and_is_never_replaced(self):
        removing = ["sh", "-c", '"$@" || { rm gone.mlir; exit 1; }', "sh"]
        ran = self.irdump(*removing, *TOOL, self.file("gone.mlir", "// why\n?"))
        self.assertEqual((ran.verdict[-1], ran.text("repro.mlir")[:8]), (True, "// why\n?"))
        kept = ran.text("repro.mlir")
        self.irdump(*TOOL, "irdump-report/repro.mlir")
        self.assertEqual(ran.text("1/repro.mlir"), kept)
        self.assertIn("verified", ran.text("2/report.txt"))

    def test_core(self):
        ran = self.sabotage("crash", options=["--core"])
        core = ran.folder / "core"
        crash = subprocess.check_output(["irdump", "crash", core], text=True)
        self.assertIn(f"Signature: {ran.report['signature']}\n", crash)
        self.assertIn("test.seen = 1", subprocess.check_output(["irdump", core], text=True))
        gdb = subprocess.check_output(["gdb", "-nx", "-batch", "-ex", "bt", TOOL[0], core])
        self.assertIn(b"Sabotage::spoil", gdb)


if __name__ == "__main__":
    unittest.main()
