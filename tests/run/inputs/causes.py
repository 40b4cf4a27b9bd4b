"""What `irdump run` takes for the cause of a failure. $TOOL is a build of `failing-opt`."""

import json
import os
import subprocess
import sys
import unittest
from unittest import mock

from kinds import INPUT, TOOL, pipeline
from running import Case

SERIAL = ["--mlir-disable-threading"]
# The command, the replay that verifies its reproducer, and the one that looks for the cause.
RUNS = 3


class Sabotaged(Case):
    def sabotage(self, *hows, text=INPUT, flags=(), **more):
        return self.irdump(*TOOL, self.file("in.mlir", text), pipeline(*hows), *flags, **more)

    def examined(self, *command):
        """The run, and how many failures it examined."""
        with mock.patch.dict(os.environ, IRDUMP_LOG="info"):
            ran = self.irdump(*command)
        return ran, ran.stderr.count("examined Error")


class Exceptions(Sabotaged):
    def assert_thrown(self, ran, status):
        self.assertEqual(
            (ran.status, ran.verdict[:2], ran.verdict[-1]), (status, ("error", "sabotage"), True)
        )
        self.assertEqual(ran.report["message"], "std::runtime_error: no way to lower test.bad")
        self.assertEqual(ran.report["exception"]["type"], "std::runtime_error")
        self.assertIn("threw an exception in pass sabotage", ran.stderr)

    def test_caught_by_main(self):
        ran = self.sabotage("mark", "throw", flags=SERIAL)
        self.assert_thrown(ran, 4)
        self.assertEqual(ran.report["exception"]["thrown_in"], "giveUp")
        self.assertIn("giveUp", ran.culprit["frames"][0]["function"])
        self.assertIn("test.seen = 2", ran.report["diff"])

    def test_on_a_worker(self):
        ran = self.sabotage("throw")
        self.assert_thrown(ran, 0)
        self.assertEqual(ran.report["exception"]["thrown_in"], "giveUp")
        self.assertIn("thread pool swallowed it", ran.stderr)

    def test_text_of_its_own_class(self):
        ran = self.sabotage("throw-own", flags=SERIAL)
        self.assertEqual(ran.report["message"], "OwnError: its own words")

    def test_after_many_that_were_caught(self):
        ran = self.sabotage("catch-throw rounds=1000", flags=SERIAL)
        self.assert_thrown(ran, 4)
        self.assertIsNone(ran.report["exception"]["thrown_in"])


class Causes(Exceptions):
    """What depends neither on the release nor on how the tool is linked."""

    def test_uncaught(self):
        for how in "throw", "catch-throw rounds=1000":
            with mock.patch.dict(os.environ, UNCAUGHT="1"):
                ran = self.sabotage(how, flags=SERIAL)
            self.assert_thrown(ran, ran.status)
            self.assertIn(ran.status, (-6, 134))
            self.assertEqual(ran.report["exception"]["thrown_in"], "giveUp")

    def test_on_a_thread_that_the_pass_has_given_work(self):
        text = "module {" + INPUT[INPUT.index("module @bad") :] + "}"
        ran = self.sabotage("throw-helper", text=text)
        self.assertEqual(ran.verdict[:2], ("error", "sabotage"))
        self.assertIn("no way to lower", ran.report["message"])

    def test_caught_within_the_pass(self):
        self.assert_silent(self.sabotage("catch rounds=20000"))
        ran = self.sabotage("catch", "error", flags=SERIAL)
        self.assertIn("cannot lower", ran.report["message"])

    def test_pass_that_is_left_unseen(self):
        ran = self.sabotage("jump", flags=SERIAL)
        self.assertEqual(ran.status, 5)
        self.assertRegex(ran.stderr, "^irdump: .*status 5.*a pass did not return[^\n]*\n$")

    def test_process_that_cannot_be_followed(self):
        hide = "import ctypes, os; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); import ssl; os._exit(3)"
        unprivileged = ["setpriv", "--bounding-set=-sys_ptrace"] * (os.geteuid() == 0)
        line = [*unprivileged, "irdump", "run", "--", sys.executable, "-c", hide]
        said = subprocess.run(line, cwd=self.folder, capture_output=True, text=True).stderr
        self.assertRegex(said, "status 3, for a reason that was not seen; .*not dumpable")

    def test_slow_pattern_is_no_cycle(self):
        body = '"test.fine"() : () -> ()\n' * 1000 + '"test.bad"() : () -> ()'
        text = f"module {{ module {{ {body} }} }}"
        ran = self.sabotage("slow", text=text, options=["--timeout=1.5", "--reduce"])
        report = ran.report
        self.assertEqual((ran.status, report["hang"], report["cycle"]), (124, "slow", []))
        self.assertEqual([(it["pattern"], it["applied"]) for it in report["slow"]], [("Dawdle", 0)])
        self.assertRegex(ran.text("report.txt"), "\nSlow: +Dawdle has")
        self.assertNotIn("Innocent", ran.text("report.txt"))
        self.assertEqual((report["reproducer"]["verified"], report["reduced"]), (None, None))

    def test_chunks_after_the_first_failure_are_not_examined(self):
        text = "// -----\n".join(INPUT.replace("2xi8", f"{n}xi8") for n in range(1, 30))
        name = self.file("in.mlir", text)
        for last in "error", "invalid":
            ran, count = self.examined(*TOOL, name, "--split-input-file", pipeline(last))
            self.assertEqual(
                (ran.culprit["op"]["position"] or "")[-4:],
                {"error": ":6:8", "invalid": ":4:1"}[last],
            )
            self.assertEqual(count, RUNS)

    def test_first_chunk_though_a_later_one_fails_earlier_in_its_ir(self):
        good, bad = "func.func @f() { return }", "func.func @g() -> i8 { return }"
        text = f"{good}\n{bad}\n// -----\n{bad}\n{good}\n"
        ran = self.irdump("mlir-opt", "--split-input-file", self.file("in.mlir", text))
        self.assertRegex(ran.culprit["op"]["position"], r":2:\d+$")

    def test_thousands_of_handled_errors(self):
        name = self.file("in.mlir", INPUT)
        ran, count = self.examined(*TOOL, name, pipeline("probe-invalid rounds=2000"))
        self.assertEqual(ran.culprit["task"], "verifying-after-pass")
        self.assertEqual(count, 2 * RUNS)
        ran, count = self.examined(*TOOL, name, pipeline(*["probe"] * 100, "error"))
        self.assertIn("cannot lower", ran.report["message"])
        self.assertLess(count, 6 * RUNS)

    def test_last_of_many_calls(self):
        text = '%0 = "test.bad"() : () -> tensor<NUMBERxi8>'
        again = [TOOL[0], "again", "100", "sabotage{how=error}"]
        ran = self.irdump(*again, text)
        self.assertEqual(ran.verdict[:3], ("error", "sabotage", "test.bad"))
        self.assertEqual(ran.report["message"], "cannot lower 'tensor<100xi8>' by -2")
        self.assertIn("tensor<100xi8>", ran.text("before.mlir"))
        self.assertIn("how=error", ran.report["reproducer"]["pipeline"])

        ran = self.irdump(*again, '"test.use"(%nNUMBER) : (i1) -> () // NUMBER')
        self.assertIn("undeclared SSA value", ran.report["message"])
        self.assertIn("%n100", ran.text("repro.mlir"))

    def test_secrets_stay_out(self):
        ran = self.sabotage("error token=sk-DUMMY-1234", flags=SERIAL)
        self.assertIn("in this module<<masked>>", ran.report["notes"][0])
        self.assertNotIn("DUMMY", ran.text("report.txt") + json.dumps(ran.report))

    def test_crash_in_generated_code(self):
        text = """llvm.func @main() {
          %null = llvm.mlir.zero : !llvm.ptr
          llvm.store volatile %null, %null : !llvm.ptr, !llvm.ptr
          llvm.return
        }"""
        with mock.patch.dict(os.environ, JITDUMPDIR=str(self.folder)):
            ran = self.irdump(
                "mlir-runner", "--entry-point-result=void", self.file("in.mlir", text)
            )
        self.assertIn(
            "irdump: the program crashed in code that was generated at run time\n", ran.stderr
        )
        self.assertEqual(ran.verdict[:3], ("crash", None, None))


class Hangs(Sabotaged):
    def test_growth_without_end_is_a_cycle(self):
        ran = self.sabotage("grow", options=["--timeout=1.5"])
        self.assertEqual((ran.report["hang"], ran.report["cycle"]), ("cycle", ["Grow"]))
        self.assertLess(*ran.report["growth"])

    def test_time_that_runs_out_just_before_the_pass(self):
        """The input only comes once irdump has begun to look at the tool."""
        line = ["irdump", "run", "--timeout=1.5", "--", *TOOL, pipeline("cycle")]
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        env = {**os.environ, "IRDUMP_LOG": "info"}
        with subprocess.Popen(line, cwd=self.folder, env=env, **pipes) as irdump:
            next(said for said in irdump.stderr if "looking at what" in said)
            irdump.stdin.write(INPUT)
            irdump.stdin.close()
            self.assertRegex(irdump.stderr.read(), "\nRepeats: +(Raise|Lower), then")

    def test_cycle_is_not_traded_for_slowness(self):
        text = 'module { module { "test.fine"() : () -> ()\n "test.bad"() : () -> () } }'
        options = ["--timeout=1.5", "--reduce"]
        ran = self.sabotage("cycle-or-slow rounds=1000", text=text, options=options)
        self.assertEqual((ran.report["hang"], ran.verdict[-1]), ("cycle", True))
        self.assertIn("test.bad", ran.text("reduced.mlir"))
        self.assertNotIn("test.fine", ran.text("reduced.mlir"))


BAD = '%0 = "test.bad"() : () -> i8'
NOTE = "module { module { // expected-note {{module}}"
ERROR = "{{cannot lower 'i8' by -2}}"


class Expectations(Case):
    """MLIR's own verdict on each input is the oracle."""

    def check(self, lines, real, how="error", piped=False):
        """`real` is the line of the error that is not expected. A last chunk always fails."""
        text = "\n".join([*lines, "} }", "// -----", "?"]) + "\n"
        line = [*TOOL, pipeline(how), "--split-input-file", "--verify-diagnostics"]
        source = {"input": text} if piped else {}
        ran = self.irdump(*line, "-" if piped else self.file("in.mlir", text), **source)
        self.assertEqual(ran.status, 1)
        self.assertEqual(
            ran.stderr.count("error: unexpected error"), 1 + (real is not None), ran.stderr
        )
        self.assertEqual(ran.verdict[:2], ("error", real and "sabotage"), text)
        if real:
            self.assertIn(real, ran.report["message"])

    def test_expected_in_each_way(self):
        chunks = [
            [f"{BAD} // expected-error {ERROR}"],
            [f"// expected-error @+2 {ERROR}", "", BAD],
            [BAD, f"// expected-error@-1 {ERROR}"],
            [f"// expected-error @below {ERROR}", "// expected-error @below {{lower}}", BAD],
            [BAD, "// expected-error @above {{lower}}", f"// expected-error @above {ERROR}"],
            ["// expected-error-re @+1 {{lower '{{i[0-9]+}}' by}}", BAD],
            [
                "// expected-error @+1 {{lower}}",
                f"{BAD} }} module {{ {BAD} // expected-note {{{{module}}}}",
            ],
        ]
        lines = [it for chunk in chunks for it in [NOTE, *chunk, "} }", "// -----"]][:-2]
        self.check(lines, None)
        self.check(lines, None, piped=True)

    def test_for_another_line(self):
        lines = [NOTE, f"// expected-error @+1 {ERROR}", "", BAD]
        self.check(lines, "cannot lower")
        self.check(lines, "cannot lower", piped=True)

    def test_for_another_chunk(self):
        first = [NOTE, "// expected-error @+1 {{cannot lower}}", BAD, "} }", "// -----"]
        self.check([*first, NOTE, BAD.replace("i8", "i9")], "'i9'")

    def test_expression_that_does_not_match(self):
        self.check(
            [NOTE, "// expected-error-re @+1 {{lower '{{f[0-9]+}}' by}}", BAD], "cannot lower"
        )

    def test_of_a_pass_that_succeeds(self):
        self.check(["module { module {", BAD], "never mind", how="ignore")

    def test_what_is_no_error_to_the_verifier(self):
        for how in "silent", "handled":
            self.check(["module { module {", BAD], None, how=how)

    def test_expectation_that_is_not_met(self):
        name = self.file("in.mlir", "// expected-error {{never}}")
        ran = self.irdump(*TOOL, "--verify-diagnostics", name)
        self.assertRegex(ran.stderr, "irdump: .*--verify-diagnostics.*missed a diagnostic")


class LatestExpectations(Expectations):
    def test_without_a_position(self):
        text = f"// expected-error @unknown {ERROR}"
        self.check([NOTE, text, BAD + " loc(unknown)"], None)

    def test_only_expected(self):
        name = self.file(
            "in.mlir", f"module {{ module {{ {BAD} }} }}\n// expected-error {{{{never}}}}"
        )
        ran = self.irdump(*TOOL, pipeline("error"), "--verify-diagnostics=only-expected", name)
        self.assertRegex(ran.stderr, "irdump: .*missed a diagnostic")


if __name__ == "__main__":
    unittest.main()
