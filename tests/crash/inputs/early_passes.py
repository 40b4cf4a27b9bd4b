"""early_passes.py PASS...: runs Triton's GPU passes on a kernel that has no layouts yet."""

import contextlib
import sys

import with_triton
from triton._C.libtriton import ir, passes

module = with_triton.lower("ttir")
for name in sys.argv[1:]:
    manager = ir.pass_manager(module.context)
    getattr(passes.ttgpuir, f"add_{name}")(manager)
    with contextlib.suppress(RuntimeError):
        manager.run(module, name)
