"""The programs of `fixtures/`, named `PROGRAM[+VARIANT...][@RELEASE]`."""

import re
import subprocess
from pathlib import Path

from . import BUILD, ROOT, Error
from .toolchains import SYSTEM_PREFIX, toolchain


def fixture(name: str) -> Path:
    """Builds a fixture, such as `values+clang@19`, unless it is current."""
    parts = re.fullmatch(r"([\w-]+)((?:\+[\w-]+)*)(?:@(\d+|debug))?", name)
    if not parts:
        raise Error(f"`{name}` is not of the form PROGRAM[+VARIANT...][@RELEASE]")
    if " " in str(BUILD):
        raise Error(
            f"make cannot build in `{BUILD}`: set IRDUMP_BUILD_DIR to a path without spaces"
        )
    program, variants, release = parts.groups()
    settings = {
        "BUILD": BUILD,
        "PREFIX": toolchain(release).prefix,
        "CLANG": SYSTEM_PREFIX / "bin/clang++",
        # GNU ld takes minutes over the archives of a Debug build.
        "LINKER": f"-B{SYSTEM_PREFIX}/bin -fuse-ld=lld" if release == "debug" else "",
        "VARIANT": variants.replace("+", " "),
    }
    command = ["make", "-s", program, *(f"{key}={value}" for key, value in settings.items())]
    made = subprocess.run(command, cwd=ROOT / "fixtures", capture_output=True, text=True)
    if made.returncode:
        raise Error(f"cannot build {name}:\n{made.stderr}")
    return Path(made.stdout.strip())
