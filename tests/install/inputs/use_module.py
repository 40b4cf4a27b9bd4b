"""use_module.py DRIVER DIRECTORY: exercises the Python module on a core of module.mlir."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import irdump
import numpy

DIRECTORY = Path(sys.argv.pop())
DRIVER = sys.argv.pop()
CORE = DIRECTORY / "core"


class Core(unittest.TestCase):
    def setUp(self):
        self.process = irdump.open(CORE)
        self.addCleanup(self.process.close)
        (self.module,) = self.process.roots()
        (self.function,) = self.module.children

    def test_text_is_mlirs(self):
        for form in ("generic", "generic-locs", "custom", "custom-locs"):
            text = self.module.text(custom="custom" in form, locs="locs" in form)
            self.assertEqual(text, (DIRECTORY / f"{form}.txt").read_text().rstrip())
        self.assertEqual(str(self.module), self.module.text())
        self.assertIn("dense_resource<__elided__>", self.module.text(elide=2))

    def test_structure(self):
        names = "builtin.module func.func arith.constant arith.addi memref.alloc func.return"
        self.assertEqual([op.name for op in self.module.walk()], names.split())
        one, add, _, end = self.function.children
        self.assertEqual((add.parent, self.module.parent), (self.function, None))
        self.assertEqual([value.defining_op for value in add.operands], [None, one])
        self.assertEqual(add.results, end.operands)
        self.assertEqual(add.results[0].users, [end])
        self.assertEqual(add.results[0].type, "i32")
        self.assertEqual(one.location, 'loc("model.py":3:5)')
        self.assertEqual((one.location.file, one.location.line), ("model.py", 3))
        self.assertEqual(len({*self.module.walk(), *self.function.walk()}), 6)
        self.assertIn('%0 = "arith.constant"', repr(one))

    def test_attributes(self):
        attributes = self.function.attributes
        values = {name: attribute.value for name, attribute in attributes.items()}
        first, dictionary = values.pop("t.nested")
        self.assertEqual((first.value, dictionary.value["k"].value), (1, "v"))
        self.assertEqual(
            values,
            {
                "function_type": None,
                "sym_name": "main",
                "t.bool": True,
                "t.bytes": "a\udcffb",
                "t.float": 0.5,
                "t.negative": -5,
                "t.unit": True,
                "t.unsigned": 255,
                "t.weights": None,
                "t.wide": -(2**127) - 1,
            },
        )
        self.assertEqual(str(attributes["function_type"]), "(i32, i1) -> i32")
        _, add, alloc, _ = self.function.children
        self.assertEqual(str(add.attributes["overflowFlags"]), "#arith.overflow<nsw>")
        self.assertEqual(alloc.attributes["alignment"].value, 64)

    def test_blocks_and_regions(self):
        (region,) = self.function.regions
        (block,) = region.blocks
        self.assertEqual((block.parent, region.parent), (region, self.function))
        self.assertEqual(block.operations, self.function.children)
        self.assertEqual([value.type for value in block.arguments], ["i32", "i1"])
        add = block.operations[1]
        self.assertEqual((add.block, add.successors, self.module.block), (block, [], None))
        self.assertEqual([value.block for value in add.operands], [block, block])
        self.assertTrue(str(block).startswith("^bb0(%arg0: i32, %arg1: i1):\n"))

    def test_find(self):
        self.assertEqual(
            [self.process.find("main"), self.process.find("@main")], [self.function] * 2
        )
        self.assertRaisesRegex(irdump.Error, "no op defines.*walk", self.process.find, "mian")

    def test_reports_are_the_commands(self):
        process = self.process
        for command, report in [
            ("crash", process.crash()),
            ("check", process.check()),
            ("stats", process.stats()),
            ("repro", process.reproducer()),
        ]:
            with self.subTest(command):
                text = subprocess.check_output(["irdump", command, CORE], text=True)
                data = json.loads(subprocess.check_output(["irdump", command, "--json", CORE]))
                self.assertEqual((str(report), report.exact), (text, True))
                self.assertEqual({"schema": 1, **report.data}, data)
        self.assertEqual(process.crash()["signal"], "SIGABRT")
        self.assertEqual(process.stats(self.function)["total_ops"], 5)
        with irdump.open(CORE) as other:
            self.assertRaisesRegex(ValueError, "another process", other.check, self.function)

    def test_numpy_takes_a_dense_constant(self):
        weights = self.function.attributes["t.weights"]
        array = numpy.asarray(weights)
        self.assertEqual((array.dtype, array.tolist()), (numpy.int8, [1, 2, 3]))
        self.assertEqual(numpy.asarray(weights, dtype=float).dtype, numpy.float64)
        name = self.function.attributes["sym_name"]
        self.assertRaisesRegex(irdump.Error, "no dense constant", numpy.asarray, name)

    def test_threads_share_a_process(self):
        with ThreadPoolExecutor(4) as pool:
            texts = set(pool.map(lambda _: self.module.text(custom=True), range(16)))
        self.assertEqual(texts, {self.module.text(custom=True)})

    def test_forked_children_read_too(self):
        def read(results):
            texts = {self.module.text(custom=True) for _ in range(20)}
            with irdump.open(CORE) as process:
                results.put(texts | {process.roots()[0].text(custom=True)})

        expected, fork = self.module.text(custom=True), multiprocessing.get_context("fork")
        results = fork.Queue()
        for _ in range(2):
            fork.Process(target=read, args=[results], daemon=True).start()
        self.assertEqual([results.get(timeout=60) for _ in range(2)], [{expected}] * 2)
        self.assertEqual(self.module.text(custom=True), expected)

    def test_objects_outlive_their_process(self):
        self.process.close()
        self.assertRaisesRegex(irdump.Error, "closed", str, self.module)
        self.assertEqual(repr(self.module), f"<irdump.Operation {self.module.address:#x}>")


class Opening(unittest.TestCase):
    def test_errors_name_the_cause(self):
        self.assertRaisesRegex(irdump.Error, "not a core dump.*attach", irdump.open, __file__)
        self.assertRaisesRegex(irdump.Error, "layout file", irdump.open, CORE, layouts=[__file__])

    def test_no_exec(self):
        with irdump.open(str(CORE), no_exec=True) as process:
            (module,) = process.roots()
            self.assertIn("<<", module.text())
            self.assertRaises(ValueError, module.text, custom=True)

    def test_warnings(self):
        cut = DIRECTORY / "cut"
        cut.write_bytes(CORE.read_bytes()[:-12000])
        with self.assertWarnsRegex(RuntimeWarning, "truncated"):
            irdump.open(cut).close()

    def test_a_process_is_stopped_until_closed(self):
        def is_traced():
            return "TracerPid:\t0\n" not in Path(f"/proc/{child.pid}/status").read_text()

        # The driver has parsed when it opens the first pipe, and hangs on the second.
        pipes = DIRECTORY / "pipes"
        pipes.mkdir()
        for name in ("generic.txt", "generic-locs.txt"):
            os.mkfifo(pipes / name)
        command = [DRIVER, Path(__file__).with_name("module.mlir"), pipes]
        with subprocess.Popen(command, start_new_session=True) as child:
            try:
                expected = (pipes / "generic.txt").read_text()
                with irdump.attach(child.pid) as process:
                    (module,) = process.roots()
                    self.assertEqual(module.text(), expected.rstrip())
                    self.assertTrue(is_traced())
                    self.assertIsNone(child.poll())
                self.assertFalse(is_traced())
            finally:
                os.killpg(child.pid, signal.SIGKILL)


unittest.main()
