"""Shell tests in which `%{KIND:NAME}` builds or fetches something and gives its path."""

import re
import signal
from collections.abc import Callable
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

import lit.formats
import lit.Test

from . import BUILD, Error
from .fixtures import fixture
from .toolchains import conda, sysroot, toolchain, wheel

_PROVIDERS: dict[str, Callable[[str], Path]] = {
    "fixture": fixture,
    "mlir": lambda release: toolchain(release).prefix,
    "wheel": wheel,
    "sysroot": sysroot,
    "conda": lambda package: conda(BUILD / "conda" / package.replace("=", "-"), package),
}
_REQUEST = re.compile(r"%\{(" + "|".join(_PROVIDERS) + r"):([^}]+)\}")


class OnDemandShTest(lit.formats.ShTest):  # type: ignore[misc]
    def execute(self, test: Any, lit_config: Any) -> Any:
        requests = _REQUEST.finditer(Path(test.getSourcePath()).read_text())
        try:
            paths = {
                re.escape(text): str(_PROVIDERS[kind](name))
                for text, kind, name in {found.group(0, 1, 2) for found in requests}
            }
        except (Error, CalledProcessError) as error:
            return lit.Test.Result(lit.Test.FAIL, str(error))
        # A background job ignores SIGINT, and so would every program that a test interrupts. A
        # handler is not inherited.
        signal.signal(signal.SIGINT, lambda *_: None)
        shell = lit.formats.ShTest(extra_substitutions=list(paths.items()))
        return shell.execute(test, lit_config)
