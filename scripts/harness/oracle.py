"""For one `.mlir` file: a core that holds it, and what MLIR's own printer makes of it."""

import hashlib
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .cores import NoCore, make_core

_GENERIC = ["--mlir-print-op-generic", "--mlir-print-local-scope"]
_FORMS = {
    "generic": _GENERIC,
    "generic-locs": [*_GENERIC, "--mlir-print-debuginfo"],
    "custom": [],
    "custom-locs": ["--mlir-print-debuginfo"],
}


def mlir_files(paths: Iterable[Path]) -> list[Path]:
    """The files that are named, and the `.mlir` files in the folders that are."""
    found = (f for p in paths for f in (sorted(p.rglob("*.mlir")) if p.is_dir() else [p]))
    return [file.resolve(strict=True) for file in found]


def sample(files: list[Path], count: int | None) -> list[Path]:
    """That many of the files, evenly spread and the same on each run; all for None."""
    if count is None or count >= len(files):
        return files
    return [files[index * len(files) // count] for index in range(count)]


@dataclass(frozen=True)
class Specimen:
    """The core and texts of `source`, made on demand and kept in `directory`.

    `tool` is a stock `*-opt` or, if `is_driver`, the fixture that stands in for one.
    """

    source: Path
    tool: Path
    is_driver: bool
    directory: Path
    #: The style of the minidump that lldb writes in place of a core.
    minidump: str | None = None

    @property
    def core(self) -> Path:
        return self.directory / "core"

    def prepare(self) -> str | None:
        """Makes the core. Returns the tool's complaint if it rejects the file."""
        inputs = f"{self.source} {self.tool} {self.tool.stat().st_mtime} {self.minidump}".encode()
        stamp = self.directory / hashlib.sha256(inputs + self.source.read_bytes()).hexdigest()
        log = self.directory / "log"
        if not stamp.exists():
            shutil.rmtree(self.directory, ignore_errors=True)
            self.directory.mkdir(parents=True)
            self._dump(log)
            stamp.touch()
        return None if self.core.exists() else log.read_text(errors="replace").partition("\n")[0]

    def text(self, form: str) -> bytes | None:
        """MLIR's text in that form, or None if its printer crashes."""
        path = self.directory / f"{form}.txt"
        if not path.exists() and not self.is_driver:
            command = ["env", "LLVM_DISABLE_SYMBOLIZATION=1", *self._opt(), *_FORMS[form]]
            printed = subprocess.run(command, capture_output=True, cwd=self.directory)
            path.write_bytes(b"" if printed.returncode else printed.stdout)
        return (path.read_bytes() or None) if path.exists() else None

    def _opt(self) -> list[str]:
        return [str(self.tool), "--allow-unregistered-dialect", str(self.source)]

    def _dump(self, log: Path) -> None:
        driver = [str(self.tool), str(self.source), str(self.directory)]
        command = driver if self.is_driver else self._opt()
        with log.open("wb") as output:
            try:
                make_core(
                    self.core,
                    command,
                    at_op_stats=not self.is_driver,
                    minidump=self.minidump,
                    output=output,
                )
            except NoCore as error:
                output.write(str(error).encode())
                return
        if self.text("generic") is None:
            # The tool died by itself, while parsing or verifying.
            self.core.unlink()
