"""MLIR releases and Python wheels, fetched into the build directory on first use."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import BUILD, PROCESSORS, Error, locked

#: The release that is installed system-wide, with its clang, lldb and FileCheck.
SYSTEM_RELEASE = 22
SYSTEM_PREFIX = Path(f"/usr/lib/llvm-{SYSTEM_RELEASE}")
#: 13 is only there to be refused.
DEBIAN_RELEASES = (13, 15, 16, 19)
CONDA_RELEASES = (17, 20, 21)
#: The release that is built from Debian's source as Debug, which turns assertions on.
DEBUG_RELEASE = 19
DEBUG_TARGETS = "MLIROptLib MLIRArithDialect MLIRFuncDialect MLIRControlFlowDialect MLIRTransforms"
WHEELS = {"triton": "3.9.0", "iree-base-compiler": "3.14.0", "jax": "0.10.2"}
#: Their libraries lie in wheels that they depend on.
SPLIT_WHEELS = ("nvidia-cutlass-dsl",)


@dataclass(frozen=True)
class Toolchain:
    """An installed MLIR: `bin`, `include` and `lib` under one prefix."""

    prefix: Path

    @property
    def release(self) -> int:
        header = self.prefix / "include/llvm/Config/llvm-config.h"
        found = header.exists() and re.search(r"LLVM_VERSION_MAJOR (\d+)", header.read_text())
        if not found:
            raise Error(f"no LLVM headers in {self.prefix}: set MLIR_PREFIX to an install prefix")
        return int(found[1])

    def tool(self, name: str) -> Path:
        return self.prefix / "bin" / name


def toolchain(release: int | str | None = None) -> Toolchain:
    """That release, or the build named `debug`; by default $MLIR_PREFIX, or else the system's."""
    if release == "debug":
        home = BUILD / "mlir" / f"{DEBUG_RELEASE}-debug"
        _fetch_once(home, lambda: _build_debug(home))
        return Toolchain(home.resolve() / "prefix")
    release = int(release) if release else None
    if release is None and (prefix := os.environ.get("MLIR_PREFIX")):
        return Toolchain(Path(prefix).resolve())
    if release is None or release == SYSTEM_RELEASE:
        return Toolchain(SYSTEM_PREFIX)
    home = BUILD / "mlir" / str(release)
    if release in DEBIAN_RELEASES:
        _fetch_once(home, lambda: _unpack_debian(release, home))
        return Toolchain(home.resolve() / f"usr/lib/llvm-{release}")
    if release in CONDA_RELEASES:
        return Toolchain(conda(home, f"mlir={release}", f"llvmdev={release}"))
    known = sorted((*DEBIAN_RELEASES, *CONDA_RELEASES, SYSTEM_RELEASE))
    raise Error(f"no recipe for MLIR {release}; there are {known}")


def wheel(name: str) -> Path:
    """A directory for PYTHONPATH that holds a wheel.

    A pinned wheel's name gives it with its dependencies, and NAME==VERSION gives that one alone.
    """
    name, _, version = name.partition("==")
    if not version and name not in WHEELS:
        raise Error(f"no pinned wheel named {name}; there are {list(WHEELS)}")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if version and name not in SPLIT_WHEELS:
        pip += ["--no-deps", "--no-compile"]
    version = version or WHEELS[name]
    home = BUILD / "wheels" / f"{name}-{version}"
    _fetch_once(home, lambda: _run(*pip, "--target", home, f"{name}=={version}"))
    return home.resolve()


def conda(home: Path, *packages: str) -> Path:
    """An environment at `home` with these conda-forge packages."""

    def create() -> None:
        if not shutil.which("micromamba"):
            raise Error(f"{packages[0]} comes from conda-forge: put micromamba on PATH")
        _run("micromamba", "create", "--yes", "--quiet", "-p", home, "-c", "conda-forge", *packages)

    _fetch_once(home, create)
    return home.resolve()


def sysroot(architecture: str) -> Path:
    """Debian's mlir-opt for another architecture, unpacked with all that it depends on."""
    home = BUILD / "sysroots" / architecture

    def unpack() -> None:
        state = home / "apt"
        apt = _own_apt(
            state, f"APT::Architecture={architecture}", f"APT::Architectures={architecture}"
        )
        tools = f"mlir-{SYSTEM_RELEASE}-tools"
        _run(*apt, "install", "--download-only", "--no-install-recommends", tools)
        for archive in state.glob("archives/*.deb"):
            _run("dpkg", "-x", archive, home)
        shutil.rmtree(state)

    _fetch_once(home, unpack)
    return home.resolve()


def _own_apt(state: Path, *settings: str) -> list[str]:
    """An `apt-get` with fresh lists and a state of its own, in which nothing is installed."""
    for directory in ("lists/partial", "archives/partial"):
        (state / directory).mkdir(parents=True)
    (state / "status").touch()
    settings += (f"Dir::State={state}", f"Dir::State::status={state}/status", f"Dir::Cache={state}")
    apt = ["apt-get", "-qq", *(f"-o{each}" for each in settings)]
    _run(*apt, "update")
    return apt


def _fetch_debian_source(release: int, home: Path) -> Path:
    """The folders of llvm-project that MLIR needs, from wherever apt gets Debian's packages."""
    fields = "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
    fields += "$(REPO_URI) $(RELEASE) main"
    targets = ["apt-get", "indextargets", "--format", fields, "Origin: Debian"]
    lines = subprocess.check_output(targets, text=True).splitlines(keepends=True)
    state, source = home / "apt", home / "source"
    state.mkdir(parents=True)
    source.mkdir()
    (state / "sources.list").write_text("".join(sorted(set(lines))))
    apt = _own_apt(state, f"Dir::Etc::SourceList={state}/sources.list", "Dir::Etc::SourceParts=-")
    _run(*apt, "source", "--download-only", f"llvm-toolchain-{release}", cwd=state)
    (archive,) = state.glob("*.orig.tar.xz")
    folders = [f"*/{name}" for name in ("llvm", "mlir", "cmake", "third-party")]
    unpack = ["--strip-components=1", "--exclude=*/llvm/test", "--wildcards"]
    _run("tar", "-xf", archive, *unpack, "--no-wildcards-match-slash", *folders, cwd=source)
    shutil.rmtree(state)
    return source


def _build_debug(home: Path) -> None:
    """Builds the core of MLIR with three dialects, and lays it out as if it were installed."""
    source = _fetch_debian_source(DEBUG_RELEASE, home)
    build, prefix = home / "build", home / "prefix"
    options = {
        "CMAKE_BUILD_TYPE": "Debug",
        "CMAKE_C_COMPILER": SYSTEM_PREFIX / "bin/clang",
        "CMAKE_CXX_COMPILER": SYSTEM_PREFIX / "bin/clang++",
        "LLVM_USE_LINKER": "lld",
        "LLVM_ENABLE_PROJECTS": "mlir",
        "LLVM_TARGETS_TO_BUILD": "",
        "LLVM_ENABLE_WARNINGS": "OFF",
        "LLVM_ENABLE_ZSTD": "OFF",
        "LLVM_INCLUDE_TESTS": "OFF",
        "LLVM_INCLUDE_BENCHMARKS": "OFF",
    }
    defines = [f"-D{name}={value}" for name, value in options.items()]
    _run("cmake", "-GNinja", "--log-level=WARNING", "-S", source / "llvm", "-B", build, *defines)
    _run("ninja", "-C", build, "--quiet", f"-j{PROCESSORS}", *DEBUG_TARGETS.split())
    for headers in (source / "llvm", source / "mlir", build, build / "tools/mlir"):
        shutil.copytree(headers / "include", prefix / "include", dirs_exist_ok=True)
    for folder in ("bin", "lib"):
        (prefix / folder).symlink_to(f"../build/{folder}")


def _unpack_debian(release: int, home: Path) -> None:
    # Debian's MLIR packages conflict with each other, so they cannot be installed.
    packages = ["libmlir-{}", "libmlir-{}-dev", "mlir-{}-tools", "llvm-{}-dev", "libllvm{}"]
    home.mkdir()
    _run("apt-get", "download", "-qq", *(name.format(release) for name in packages), cwd=home)
    for archive in list(home.glob("*.deb")):
        _run("dpkg", "-x", archive, home)
        archive.unlink()


def _fetch_once(home: Path, fetch: Callable[[], None]) -> None:
    # Environments cannot be renamed into place, so a marker tells an unfinished one.
    unfinished = Path(f"{home}.unfinished")
    with locked(home):
        if home.exists() and not unfinished.exists():
            return
        print(f"Fetching {home}", file=sys.stderr)
        unfinished.touch()
        shutil.rmtree(home, ignore_errors=True)
        fetch()
        unfinished.unlink()


def _run(*command: str | Path, cwd: Path | None = None) -> None:
    subprocess.run(command, cwd=cwd, check=True, stdout=sys.stderr)
