//! What a probe hands to the code that it calls. That code is compiled with this file too.

/// Set in the site's number when a probe runs again, since it has faulted.
pub const CAREFUL: u32 = 1 << 30;

/// It lies just below the program's stack pointer. The program goes on with these registers.
#[repr(C)]
pub struct ProbeFrame {
    /// Its own address while the probe runs, by which it is found from deeper frames.
    pub mark: u64,
    pub site: u64,
    /// By DWARF number. The stack pointer's place is not used.
    pub registers: [u64; 16],
    pub alignment: u64,
}
