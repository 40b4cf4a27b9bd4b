//! How the decoder has fared beside the program's own printer, class by class.

use rustc_hash::FxHashMap;

use crate::target::Addr;

/// How many of a class are compared, and how many are looked at to find those.
const SAMPLES: u8 = 3;
const TRIES: u8 = 16;

/// What is known of one class.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub tries: u8,
    pub agreed: u8,
    pub differs: bool,
}

impl Tally {
    pub fn is_settled(self) -> bool {
        self.differs || self.agreed >= SAMPLES || self.tries >= TRIES
    }
}

/// By TypeID.
pub type Tallies = FxHashMap<Addr, Tally>;
