"""Where reports go. No run loses another's report, or a file of the user's."""

import json
import os
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor

from running import Case

CRASH = ["mlir-opt", "--canonicalize", os.environ["CRASH"]]
#: What a report's files were before folders had numbers.
UNNUMBERED = {
    "report.txt": "old text",
    "repro.mlir": "old reproducer",
    "core": "old core",
    "report.json": json.dumps(
        {
            "failure": "crash",
            "files": dict.fromkeys(["core", "report.json", "report.txt", "repro.mlir"], "0badf00d"),
        }
    ),
}


class Reports(Case):
    def error(self, name="wrong", **more):
        return self.irdump("mlir-opt", self.file(f"{name}.mlir", f"{name}.op"), **more)

    def at_once(self, count):
        with ThreadPoolExecutor(count) as pool:
            runs = list(pool.map(lambda index: self.error(f"n{index}"), range(count)))
        folder = runs[0].folder
        for index, ran in enumerate(runs):
            number = ran.stderr.strip().rpartition("/")[2]
            report = json.loads(ran.text(f"{number}/report.json"))
            self.assertIn(f"n{index}", report["message"])
            self.assertIn(ran.text(f"{number}/report.txt"), ran.stderr)
            self.assertTrue(ran.text(f"{number}/repro.mlir").startswith(f"n{index}.op"))
            self.assertIs(report["reproducer"]["verified"], True)
            self.assertTrue(report["reproducer"]["command"].endswith(f"/{number}/repro.mlir"))
        links = [path for path in folder.iterdir() if not path.is_dir()]
        self.assertEqual(len(links), len(list((folder / str(count)).iterdir())))
        self.assertEqual({it.resolve(strict=True).parent.name for it in links}, {str(count)})


class Folders(Reports):
    def fill(self, files):
        (self.folder / "irdump-report").mkdir()
        for name, text in files.items():
            self.file(f"irdump-report/{name}", text)

    def test_each_failure_has_its_own_private_folder(self):
        first = self.irdump(*CRASH)
        kept = {path: path.read_bytes() for path in (first.folder / "1").iterdir()}
        ran = self.error()
        self.assertEqual({path: path.read_bytes() for path in kept}, kept)
        self.assertEqual(ran.report["files"]["repro.mlir"], "irdump-report/2/repro.mlir")
        self.assertFalse(os.path.lexists(ran.folder / "before.mlir"))
        for path in [ran.folder, *ran.folder.rglob("*")]:
            self.assertEqual(path.stat().st_mode & 0o777, 0o700 if path.is_dir() else 0o600, path)

        subprocess.check_call(["rm", "-r", "1", "2"], cwd=ran.folder)
        self.assertEqual(self.error().report["files"]["repro.mlir"], "irdump-report/3/repro.mlir")

    def test_runs_at_once(self):
        self.at_once(4)

    def test_files_of_the_users_stay(self):
        mine = {"repro.mlir": "mine", "1": "mine too"}
        self.fill(mine)
        ran = self.error()
        self.assertEqual({name: ran.text(name) for name in mine}, mine)
        self.assertEqual(ran.text("report.txt"), ran.text("2/report.txt"))
        self.assertIn("no part of this report: repro.mlir", ran.text("report.txt"))

        blocked = self.error(options=["-o", "wrong.mlir"])
        self.assertEqual((self.folder / "wrong.mlir").read_text(), "wrong.op")
        self.assertRegex(blocked.stderr, "(?s)Message: .*cannot write to wrong.mlir")

    def test_latest_of_the_users_stays(self):
        self.fill({"latest": "mine"})
        ran = self.error()
        self.assertEqual(ran.text("latest"), "mine")
        self.assertIn("no links to this report", ran.text("1/report.txt"))

    def test_unnumbered_report_gets_a_number(self):
        self.fill(UNNUMBERED)
        ran = self.error()
        self.assertEqual({name: ran.text(f"1/{name}") for name in UNNUMBERED}, UNNUMBERED)
        self.assertEqual(ran.report["failure"], "error")
        self.assertIn("is now in irdump-report/1", ran.stderr)

    def test_unnumbered_report_that_was_edited_stays(self):
        self.fill(UNNUMBERED)
        os.utime(self.folder / "irdump-report/report.json", (0, 0))
        ran = self.error()
        self.assertEqual({name: ran.text(name) for name in UNNUMBERED}, UNNUMBERED)
        self.assertEqual(sorted(os.listdir(ran.folder)), sorted(["1", *UNNUMBERED]))


class Fifty(Reports):
    def test_runs_at_once(self):
        self.at_once(50)


if __name__ == "__main__":
    unittest.main()
