"""What a replay may do, and what its verdict says. $TOOL is a build of `failing-opt`."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import unittest
import unittest.mock
from pathlib import Path

from running import Case

TOOL = [os.environ["TOOL"], "--armed", "--allow-unregistered-dialect"]
INPUT = '%0 = "test.bad"() : () -> i32\n'
ERROR = [*TOOL, "in.mlir", "--sabotage=how=error"]

#: Makes Landlock seem to be of version $LANDLOCK, or missing if that is 0.
OLD_KERNEL = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
static long (*real)(long, ...);
long syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_landlock_create_ruleset && !atoi(getenv("LANDLOCK")))
    return errno = ENOSYS, -1;
  if (number == SYS_landlock_create_ruleset && !a)
    return atoi(getenv("LANDLOCK"));
  real = real ? real : dlsym(RTLD_NEXT, "syscall");
  return real(number, a, b, c, d, e, f);
}
"""
#: What a careless pass might do to each of the files that it is given.
CARELESS = """
import contextlib, os, sys
for path in sys.argv[1:]:
    for act in (
        lambda: os.truncate(path, 0),
        lambda: os.open(path, os.O_RDONLY | os.O_TRUNC),
        lambda: open(path, "w"),
        lambda: os.remove(path),
    ):
        with contextlib.suppress(PermissionError):
            act()
open("/dev/null", "w").write("harmless")
open(os.environ["TMPDIR"] + "/own", "w").write("harmless")
"""


class Replays(Case):
    def setUp(self):
        super().setUp()
        self.file("in.mlir", INPUT)

    def shell(self, script, *command, **more):
        return self.irdump("sh", "-c", script, "sh", *command, **more)

    def rebuilt(self, how, before, **more):
        """Fails in a tool that is then replaced by one which first runs the script `before`."""
        script = f'#!/bin/bash\n{before}\nexec {shlex.quote(TOOL[0])} "$@"\n'
        (self.folder / self.file("new", script)).chmod(0o700)
        line = f'cp "$1" my-opt; shift; ./my-opt "$@" in.mlir --sabotage=how={how}'
        return self.shell(line + "; mv new my-opt; exit 1", *TOOL, **more)

    def with_landlock(self, version):
        library = self.folder / "old.so"
        build = ["cc", "-w", "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(build, input=OLD_KERNEL, text=True, check=True)
        # The loader splits LD_PRELOAD at spaces.
        variables = {"LANDLOCK": str(version), "LD_PRELOAD": "./old.so"}
        self.enterContext(unittest.mock.patch.dict(os.environ, variables))

    def assert_verified(self, ran):
        self.assertIs(ran.report["reproducer"]["verified"], True, ran.stderr)
        self.assertIn("cannot lower", self.paste(ran.report["reproducer"]["command"]))

    def paste(self, line):
        ran = subprocess.run(["sh", "-c", line], cwd=self.folder, capture_output=True)
        return ran.stderr.decode(errors="replace")

    def assert_untried(self, ran, cause):
        self.assertIsNone(ran.report["reproducer"]["verified"], ran.stderr)
        self.assertRegex(ran.text("report.txt"), f"(?s)could not be tried.*{cause}")

    def check_confinement(self):
        shared = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm")))
        files = [self.folder / "mine", shared / "mine"]
        for file in files:
            file.write_text("keep")
        act = shlex.join([sys.executable, self.file("careless.py", CARELESS), *map(str, files)])
        ran = self.rebuilt("error", f"{act} || exit")
        self.assertEqual([file.read_text() for file in files], ["keep", "keep"])
        self.assertIs(ran.report["reproducer"]["verified"], True, ran.stderr)

    def test_confinement(self):
        self.check_confinement()

    def test_confinement_where_landlock_cannot_stop_truncation(self):
        self.with_landlock(1)
        self.check_confinement()

    def test_no_unconfined_replay_unless_asked(self):
        self.with_landlock(0)
        line = [*TOOL, "in.mlir", "--sabotage=how=error log=log"]
        ran = self.irdump(*line, options=["--reduce", "--opt", TOOL[0]])
        self.assert_untried(ran, "no Landlock.*--unconfined")
        self.assertEqual((self.folder / "log").read_text(), "ran\n")
        self.assertIn("cannot lower", self.paste(ran.report["reproducer"]["command"]))
        ran = self.irdump(*line, options=["--unconfined"])
        self.assertRegex(ran.text("report.txt"), "(?s)Repro: +verified.*was not confined")

    def test_another_crash_in_the_pass_is_similar(self):
        other = '[ -f "${@: -1}" ] && sed s/how=crash/how=exit/ "${@: -1}" > "$TMPDIR/in" &&'
        ran = self.rebuilt("crash", other + ' set -- "${@:1:$#-1}" "$TMPDIR/in"')
        reproducer = ran.report["reproducer"]
        self.assertEqual((reproducer["verified"], reproducer["similar"]), (False, True))
        both = f"{ran.report['signature']}, and the replay's {reproducer['signature']}"
        self.assertRegex(ran.text("report.txt"), f"Repro: +similar.*\n.*{both}")

    def test_replay_that_succeeds_differs(self):
        ran = self.rebuilt("error", 'set -- "${@/--armed/--armed=0}"')
        reproducer = ran.report["reproducer"]
        self.assertEqual((reproducer["verified"], reproducer["similar"]), (False, False))

    def test_tool_that_refuses_is_no_denial(self):
        ran = self.rebuilt("error", '[ "$1" = --help-hidden ] || set -- --no-such-flag')
        self.assert_untried(ran, "no-such-flag")

    def test_secrets_are_masked_but_replayed(self):
        check = '[[ "$*" = --help-hidden || "$*" = *sk-DUMMY* ]] || exit'
        self.file("in.mlir", "?")
        script = f'#!/bin/bash\n{check}\nexec {shlex.quote(TOOL[0])} "$@"\n'
        (self.folder / self.file("new", script)).chmod(0o700)
        flag = "--log-mlir-actions-filter=https://me:sk-DUMMY@host"
        line = 'cp "$1" my-opt; shift; ./my-opt "$@"; mv new my-opt; exit 1'
        ran = self.shell(line, *TOOL, flag, "in.mlir")
        self.assertIs(ran.report["reproducer"]["verified"], True, ran.stderr)
        for name in "report.txt", "report.json", "repro.mlir":
            self.assertNotIn("DUMMY", ran.text(name))
            self.assertIn("me:<<masked>>@host", ran.text(name))

    def test_secret_in_the_options_of_a_pass(self):
        line = [*TOOL, "in.mlir", "--sabotage=how=error log=https://me:sk-DUMMY@host"]
        ran = self.rebuilt(
            shlex.quote("error log=https://me:sk-DUMMY@host"),
            '[ ! -f "${@: -1}" ] || grep -q sk-DUMMY "${@: -1}" || exit',
        )
        self.assertIs(ran.report["reproducer"]["verified"], True, ran.stderr)
        ran = self.irdump(*line, options=["--reduce"])
        self.assert_verified(ran)
        self.assertIn("put the secret back", ran.text("repro.mlir"))
        for name in "report.txt", "report.json", "repro.mlir", "reduced.mlir":
            self.assertNotIn("DUMMY", ran.text(name))

    def test_replay_line_works_for_any_folder(self):
        for name in b"lat\xe9 'a\nb'%s\\n", b"-out", b"@out":
            line = [b"irdump", b"run", b"--output=" + name, b"--", *ERROR]
            report = subprocess.run(line, cwd=self.folder, capture_output=True, text=True).stderr
            command = report.partition("  Replay:")[2].splitlines()[0]
            self.assertIn("cannot lower", self.paste(command), command)

    def test_flags_that_need_each_other(self):
        flags = "--mlir-disable-threading --mlir-print-ir-after-all --mlir-print-ir-module-scope"
        self.assert_verified(self.irdump(*ERROR, *flags.split()))

    def test_response_file(self):
        self.file("inner", "--armed -o 'out put'")
        self.file(
            "outer", "@inner --allow-unregistered-dialect in.mlir -p any(sabotage{how=error})"
        )
        script = '"$@"; rm inner outer; echo keep > "out put"; exit 1'
        self.assert_verified(self.shell(script, TOOL[0], "@outer"))
        self.assertEqual((self.folder / "out put").read_text(), "keep\n")

    def test_response_file_that_was_a_pipe(self):
        ran = self.irdump(TOOL[0], *ERROR[2:], "@/dev/stdin", input="--armed")
        self.assert_untried(ran, "response file /dev/stdin")

    def test_file_that_the_command_made(self):
        irdl = "irdl.dialect @test { irdl.operation @bad { %0 = irdl.any irdl.results(r: %0) } }"
        for after in "", "rm made.irdl;":
            script = f"echo '{irdl}' > made.irdl; \"$@\"; {after} exit 1"
            self.assert_verified(
                self.shell(script, *TOOL[:2], "--irdl-file", "made.irdl", *ERROR[3:])
            )

    def test_tool_started_through_the_loader(self):
        loader = ["/lib64/ld-linux-x86-64.so.2", "--library-path", "lib"]
        self.assert_verified(self.irdump(*loader, *ERROR))

    def test_error_before_a_crash_in_the_teardown(self):
        self.file("in.mlir", '"test.fine"() : () -> ()\n' + INPUT)
        self.irdump(*TOOL, "in.mlir", "--sabotage=how=error-abort", options=["--reduce"])
        report = json.loads((self.folder / "irdump-report/2/report.json").read_text())
        self.assertEqual(report["failure"], "error")
        self.assertIs(report["reproducer"]["verified"], True)
        self.assertEqual(report["reproducer"]["signature"], report["signature"])
        self.assertEqual(report["reduced"]["ops"], 2)

    def test_unusable_tmpdir(self):
        self.enterContext(unittest.mock.patch.dict(os.environ, TMPDIR="/dev/null"))
        self.assert_verified(self.irdump(*ERROR))


if __name__ == "__main__":
    unittest.main()
