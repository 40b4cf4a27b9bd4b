"""`pytest --irdump` adds irdump's report to each test that failed in a compiler.

One helper follows pytest for as long as tests pass. After a failure it is stopped, which gives its
reports, and the next test starts another.
"""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest

from ._irdump import Error
from ._record import Helper


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("irdump")
    group.addoption("--irdump", action="store_true", help="explain failures of MLIR compilers")
    group.addoption(
        "--irdump-dir",
        metavar="DIR",
        default="irdump-report",
        help="where the reports and reproducers go",
    )
    group.addoption("--irdump-reduce", action="store_true", help="also reduce the reproducers")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("irdump"):
        folder = os.path.abspath(config.getoption("irdump_dir"))
        config.pluginmanager.register(Explainer(folder, config.getoption("irdump_reduce")))


class Explainer:
    def __init__(self, folder: str, reduce: bool):
        self.folder, self.reduce = folder, reduce
        self.helper: Helper | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        try:
            self.helper = self.helper or Helper(None, False, self.folder, self.reduce)
        except Error as error:
            pytest.exit(f"irdump: {error}", pytest.ExitCode.USAGE_ERROR)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        result = (yield).get_result()
        if not result.failed or not self.helper:
            return
        helper, self.helper = self.helper, None
        failures, said = helper.stop()
        own = [str(it) for it in failures if item.nodeid in it["tests"] and not it["expected"]]
        if own or said:
            result.sections.append(("irdump", "\n".join(own + said)))

    def pytest_unconfigure(self) -> None:
        if self.helper:
            self.helper.stop()
