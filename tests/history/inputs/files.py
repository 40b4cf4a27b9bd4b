"""Which file a trace goes to, what it holds of secrets, and what reading one may cost."""

import gzip
import json
import lzma
import os
import subprocess
import sys
import tempfile
import unittest
from base64 import b64decode
from pathlib import Path
from re import findall

OPT = sys.argv.pop()
TOY = str(Path(__file__).with_name("toy.mlir"))
COMPILE = [OPT, "--allow-unregistered-dialect", TOY, "-o", "/dev/null"]


def irdump(*words, status=0, before=()):
    ran = subprocess.run([*before, "irdump", *words], capture_output=True, text=True)
    assert status is None or ran.returncode == status, (words, ran.returncode, ran.stderr)
    return ran


def zstd(data, *flags):
    return subprocess.run(["zstd", "-qc", *flags], input=data, capture_output=True).stdout


def passes(trace):
    steps = json.loads(irdump("log", trace, "--json").stdout)["steps"]
    return [step["pass"]["argument"] for step in steps]


def records(trace):
    return [json.loads(line) for line in zstd(Path(trace).read_bytes(), "-d").splitlines()]


def write(trace, all_records):
    lines = (json.dumps(record, separators=(",", ":")).encode() + b"\n" for record in all_records)
    Path(trace).write_bytes(b"".join(map(zstd, lines)))


def page_text(page):
    parts = findall(r'class="(?:part|index)">([^<]*)<', Path(page).read_text())
    return b"".join(gzip.decompress(b64decode(part)) for part in parts).decode()


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        os.chdir(folder.name)
        os.umask(0o022)


class Files(Case):
    def test_the_earlier_trace_is_kept(self):
        irdump("trace", "-o", "t", "--", *COMPILE, "--swap")
        os.symlink("t", "link")
        irdump("trace", "-o", "link", "--", *COMPILE, "--duplicate")
        for name in ["t", "new"]:
            irdump("trace", "-o", name, "--", "./absent", status=127)
        self.assertEqual(sorted(os.listdir()), ["link", "t", "t.old"])
        self.assertEqual([passes("t.old"), passes("link")], [["swap"], ["duplicate"]])

        Path("t.old").write_text("precious")
        self.assertIn("t.old exists", irdump("trace", "-o", "t", "--", "true", status=125).stderr)
        self.assertEqual(Path("t.old").read_text(), "precious")

    def test_writers_never_share_a_file(self):
        script = '"$@" --swap && echo && read line && "$@" --recycle'
        command = ["irdump", "trace", "-o", "t", "--", "sh", "-c", script, "sh", *COMPILE]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
            first.stdout.readline()
            for name in ["t.2", "t.3"]:
                told = irdump("trace", "-o", "t", "--", *COMPILE, "--duplicate").stderr
                self.assertIn(f"this trace is {name}", told)
                self.assertEqual(passes(name), ["duplicate"])
            first.communicate(b"\n")
        self.assertEqual(passes("t"), ["swap", "recycle"])

    def test_only_the_owner_may_read_and_no_secret_is_there(self):
        Path("empty").touch()
        for name in ["t", "empty"]:
            command = ["env", "API_TOKEN=sk-DUMMY", *COMPILE, "--die=how=key=pw-DUMMY"]
            irdump("trace", "-o", name, "--", *command, status=-11)
        irdump("html", "t", "-o", "page")
        self.assertEqual({os.stat(name).st_mode & 0o777 for name in os.listdir()}, {0o600})
        text = json.dumps(records("t"))
        self.assertIn("API_TOKEN=<<masked>>", text)
        self.assertNotIn("DUMMY", text + page_text("page"))

        # As the first release wrote it.
        write("old", json.loads(text.replace("<<masked>>", "DUMMY-too")))
        irdump("html", "old", "-o", "page")
        shown = [irdump("log", "old", flag).stdout for flag in ["--options", "--json"]]
        self.assertIn("key=<<masked>>", shown[0])
        self.assertNotIn("DUMMY", page_text("page") + "".join(shown))


class Reading(Case):
    def setUp(self):
        super().setUp()
        irdump("trace", "-o", "t", "--patterns", "--", *COMPILE, "--swap")

    def test_a_compressed_trace_opens(self):
        data = Path("t").read_bytes()
        for pack in [gzip.compress, lzma.compress, zstd, lambda it: gzip.compress(zstd(it))]:
            Path("packed").write_bytes(pack(data))
            self.assertEqual(irdump("diff", "packed", "1").stdout, irdump("diff", "t", "1").stdout)
            irdump("html", "packed", "-o", "page")

    def test_a_small_trace_takes_little_memory(self):
        many = 5 << 20
        changes = [
            ("ir", {"text": ["\n" * many]}),
            ("ir", {"text": ["%a" * many]}),
            ("ir", {"origins": [{}] * (many // 2)}),
            ("end", {"end": {"status": 0, "report": None, "report_json": [0] * many}}),
        ]
        for kind, change in changes:
            write("bomb", [it | change if kind in it else it for it in records("t")])
            for words in [["diff", "1"], ["blame", "--json"], ["html", "-o", "page"]]:
                cap = ["prlimit", "--data=500000000"]
                told = irdump(words[0], "bomb", *words[1:], status=1, before=cap).stderr
                self.assertIn("the limit for a file of its size", told)

    def test_near_misses(self):
        for words, meant in [
            (["--pass", "swop"], "Swap or swap"),
            (["--op", "t.quotent"], "t.quotient"),
            (["--patterns", "--op", "t.dev"], "t.div"),
            (["--pattern", "SwapInPlase"], "SwapInPlace"),
        ]:
            self.assertIn(f"did you mean {meant}", irdump("log", "t", *words).stderr)
        self.assertEqual(irdump("log", "t", "--op", "t.seed").stderr, "")

        Path("f.mlir").write_text("module @kernel {}")
        named = [OPT, "f.mlir", "--swap"]
        told = irdump("trace", "-o", "t", "--only", "swop", "--symbol", "kernal", "--", *named)
        self.assertRegex(told.stderr, r"did you mean Swap or swap\?\n.*did you mean kernel\?")
        irdump("trace", "-o", "t", "--", *named)
        self.assertIn("did you mean kernel?", irdump("log", "t", "--symbol", "kernal").stderr)

    def test_what_was_not_seen_is_not_said_never_to_have_happened(self):
        ask = ["--pattern", "Idle", "--op", "t.div"]
        self.assertIn("never tried", irdump("log", "t", *ask).stdout)
        header, *rest = records("t")
        write("cut", [header, *rest[:-1]])
        # As the first release wrote it for a build with assertions.
        header.pop("lists_unseen", None)
        write("blind", [header, *(it for it in rest if "attempts" not in it)])
        for name in ["cut", "blind"]:
            told = irdump("log", name, *ask).stdout
            self.assertIn("The trace may lack tries of it", told)
            self.assertNotIn("never tried", told)


class Gaps(Case):
    def test_a_process_that_is_let_go_keeps_its_steps(self):
        hang = ["--duplicate", "--die=how=hang", "--mlir-print-ir-before=die"]
        # The command ends once the compiler is in its second pass.
        script = '"$@" >said 2>&1 & echo $!; until grep -qs Dump said; do sleep 0.05; done'
        ran = irdump("trace", "-o", "t", "--", "sh", "-c", script, "sh", *COMPILE, *hang)
        os.kill(int(ran.stdout), 9)
        self.assertIn("was let go", ran.stderr)
        self.assertNotIn("ended without warning", ran.stderr)
        log = json.loads(irdump("log", "t", "--json").stdout)
        endings = [(step["outcome"], step["failed"]) for step in log["steps"]]
        self.assertEqual(endings, [("succeeded", False), ("let-go", False)])
        self.assertEqual(irdump("show", "t", "1").stdout.count("t.seed"), 2)
        for words in [["show", "t", "2"], ["diff", "t", "2"], ["blame", "t"]]:
            self.assertEqual(
                json.loads(irdump(*words, "--json").stdout)["warnings"], log["warnings"]
            )
        irdump("html", "t", "-o", "page")
        self.assertIn("was let go", page_text("page"))


unittest.main()
