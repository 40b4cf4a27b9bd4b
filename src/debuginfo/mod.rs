//! ELF symbols, DWARF types and variables, unwinding and source lines.
