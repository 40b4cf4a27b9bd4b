//! Calls the program's own printer inside a confined copy of its memory.
