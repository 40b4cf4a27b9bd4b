"""Running a program to its death and keeping the core, whatever the kernel's settings."""

import functools
import os
import resource
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from . import Error
from .fixtures import fixture
from .toolchains import SYSTEM_PREFIX

MAX_GCORE = 12 << 30
MINIDUMP_STYLES = ("full", "modified-memory", "stack")


class NoCore(Error):
    """The program ended without dumping core."""


def make_core(
    core: Path,
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    at_op_stats: bool = False,
    gcore: bool = False,
    minidump: str | None = None,
    output: IO[bytes] | None = None,
) -> None:
    """Runs `command`, which must die of a signal, and leaves its core at `core`.

    The kernel writes cores to the working directory, so the command runs in one of
    its own, and arguments that name files are made absolute. `env` is added to its
    environment. `at_op_stats` aborts a stock `*-opt` after the passes in `command`.
    With `minidump`, lldb writes one of that style at the first signal.
    `output` takes both stdout and stderr.
    """
    words = [os.path.abspath(word) if os.path.isfile(word) else str(word) for word in command]
    # LLVM's crash handler would otherwise run llvm-symbolizer, for seconds.
    variables = {"LLVM_DISABLE_SYMBOLIZATION": "1", **(env or {})}
    if at_op_stats:
        words.append("--print-op-stats")
        variables["LD_PRELOAD"] = _preload()
    settings = [f"{name}={value}" for name, value in variables.items()]
    words = words if minidump else ["env", *settings, *words]

    if minidump:
        words, limits = _under_lldb(words, settings, minidump), "ulimit -c 0"
    elif gcore or os.environ.get("IRDUMP_GCORE") or not _kernel_writes_cores():
        if not shutil.which("gdb"):
            raise Error("this kernel does not write cores to the working directory: install gdb")
        script = str(Path(__file__).with_name("gcore.gdb"))
        words = ["gdb", "-nx", "-batch-silent", "-readnever", "-x", script, "--args", *words]
        # gdb writes memory that is only reserved too, which could fill the disk.
        limits = f"ulimit -c 0 && ulimit -f {MAX_GCORE // 512}"
    else:
        limits = "ulimit -c unlimited"

    core.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=core.parent.absolute()) as scratch:
        limited = ["sh", "-c", f'{limits} && exec "$@"', "sh", *words]
        subprocess.run(limited, cwd=scratch, stdout=output, stderr=output, check=False)
        dumped = next(filter(_is_core, Path(scratch).iterdir()), None)
        if dumped is None:
            raise NoCore(f"{command[0]} ended without dumping core")
        dumped.replace(core)


def _under_lldb(words: list[str], variables: list[str], style: str) -> list[str]:
    setup = ["target.disable-aslr false", "target.preload-symbols false"]
    setup += ["symbols.enable-external-lookup false", f"target.env-vars {shlex.join(variables)}"]
    lldb = [str(SYSTEM_PREFIX / "bin/lldb"), "--no-lldbinit", "--batch", "--source-quietly"]
    lldb += [word for setting in setup for word in ("-O", f"settings set {setting}")]
    save = f"process save-core --style {style} core"
    return [*lldb, "-o", "run", "-k", save, "-k", "process kill", "--", *words]


@functools.cache
def _preload() -> str:
    return str(fixture("abort-at-op-stats"))


def _kernel_writes_cores() -> bool:
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    in_working_directory = pattern[:1] not in ("", "|", "@") and "/" not in pattern
    _, hard_limit = resource.getrlimit(resource.RLIMIT_CORE)
    return in_working_directory and hard_limit == resource.RLIM_INFINITY


def _is_core(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(18)
    is_elf_core = header.startswith(b"\x7fELF") and header.endswith(b"\x04\x00")  # ET_CORE
    return is_elf_core or header.startswith(b"MDMP")
