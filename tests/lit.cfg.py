"""lit configuration. docs/testing.md lists the tools and substitutions."""

import os
import re
import shlex
import shutil
import site
import sys
from pathlib import Path

site.addsitedir(str(Path(__file__).resolve().parents[1] / "scripts"))

from harness import BUILD, ROOT, Error, irdump
from harness.lit_format import OnDemandShTest
from harness.toolchains import SYSTEM_PREFIX, toolchain

config.name = "irdump"
config.test_format = OnDemandShTest()
config.suffixes = [".test", ".mlir", ".f90"]
config.excludes = ["inputs", "tools"] + ([] if "matrix" in lit_config.params else ["matrix"])
config.test_source_root = str(ROOT / "tests")
# Not under BUILD, which other checkouts may share.
config.test_exec_root = str(ROOT / "build/lit")

try:
    binary = irdump()
except Error as error:
    lit_config.fatal(str(error))
link = Path(config.test_exec_root, "bin/irdump")
link.parent.mkdir(parents=True, exist_ok=True)
link.unlink(missing_ok=True)
link.symlink_to(binary)
# The Python package, laid out as the wheel has it.
package = Path(config.test_exec_root, "python/irdump")
shutil.rmtree(package, ignore_errors=True)
shutil.copytree(ROOT / "python/irdump", package)
(package / "_irdump.abi3.so").symlink_to(binary.with_name("libirdump.so"))

path = [link.parent, ROOT / "scripts", ROOT / "tests/tools"]
path += [toolchain().prefix / "bin", SYSTEM_PREFIX / "bin", Path(sys.executable).parent]
# pip and cargo need their settings to reach a registry.
inherited = r"HOME|MLIR_PREFIX|IRDUMP_GCORE|(PIP|CARGO|RUSTUP|SSL_CERT)_.*|(?i:.*_proxy)"
config.environment.update(
    {name: value for name, value in os.environ.items() if re.fullmatch(inherited, name)},
    PATH=os.pathsep.join([*map(str, path), os.environ["PATH"]]),
    IRDUMP=str(binary),
    IRDUMP_EXTENSION=str(binary.with_name("libirdump.so")),
    PYTHONDONTWRITEBYTECODE="1",
    IRDUMP_BUILD_DIR=str(BUILD),
    XDG_CACHE_HOME=str(ROOT / "build/lit/cache"),
)

source_gdb = shlex.quote(f"source {ROOT}/gdb-scripts/mlir-gdb.py")
import_lldb = shlex.quote(f'command script import "{ROOT}/lldb-scripts/mlir_lldb.py"')
config.substitutions += [
    ("%gdb", f"gdb -nx -batch -iex {source_gdb}"),
    ("%lldb", f"lldb --no-lldbinit --batch -O {import_lldb}"),
    ("%generic", "--mlir-print-op-generic --mlir-print-local-scope"),
    ("%{extension}", config.environment["IRDUMP_EXTENSION"]),
    ("%{package}", str(package.parent)),
    ("%{root}", str(ROOT)),
]
