"""Holds the file that it is given in Triton 2.0's extension, and aborts."""

import os
import sys

import libtriton

context = libtriton.triton.ir.context()
module = libtriton.triton.ir.parse_mlir_module(sys.argv[1], context)
os.abort()
