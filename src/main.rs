//! The `irdump` command.

fn main() {}
