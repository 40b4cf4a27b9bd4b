//! Reads MLIR out of core dumps and live processes.

mod debuginfo;

mod escape;

mod parallel;

mod sandbox;

mod target;
