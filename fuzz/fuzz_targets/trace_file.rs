#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| irdump::fuzzing::trace_file(input));
