//! Reads MLIR out of core dumps and live processes.

mod debuginfo;

mod escape;

mod sandbox;

mod target;
