"""Holds a resource whose data MLIR may not change, as weights from a file are, and aborts."""

import os

from iree.compiler import ir

with ir.Context(), ir.Location.unknown():
    module = ir.Module.create()
    module.operation.attributes["t.weights"] = ir.DenseResourceElementsAttr.get_from_buffer(
        b"\x01\x02", "weights", ir.Type.parse("tensor<2xi8>"), alignment=1, is_mutable=False
    )
os.abort()
