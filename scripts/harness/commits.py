"""Release builds of earlier commits, to compare with."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from . import BUILD, ROOT, locked


def build(commit: str) -> Path:
    """The irdump of a commit. A path to one is taken as it is."""
    if Path(commit).is_file():
        return Path(commit).absolute()
    git = ["git", "-C", str(ROOT)]
    name = subprocess.check_output(
        [*git, "rev-parse", "--verify", f"{commit}^0"], text=True
    ).strip()
    binary = BUILD / "commits" / name
    with locked(binary), tempfile.TemporaryDirectory(dir=binary.parent) as tree:
        if not binary.exists():
            print(f"Building {binary}", flush=True)
            archive = subprocess.check_output([*git, "archive", name])
            subprocess.run(["tar", "-xC", tree], input=archive, check=True)
            cargo = ["cargo", "build", "--quiet", "--locked", "--release", "--target-dir=target"]
            subprocess.run(cargo, cwd=tree, check=True)
            shutil.move(f"{tree}/target/release/irdump", binary)
    return binary
