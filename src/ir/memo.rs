//! An insert-only table that threads read without locking.

use std::sync::OnceLock;

use elsa::sync::FrozenMap;

use crate::target::Addr;

const SLOT_BITS: u32 = 11;
const PROBES: usize = 8;

type Entry<V> = Box<(Addr, V)>;

/// Remembers one value for each address. Sized for a context's op names or abstract types;
/// what does not fit goes to a locked map.
pub struct Memo<V> {
    slots: Box<[OnceLock<Entry<V>>]>,
    overflow: FrozenMap<Addr, Entry<V>>,
}

impl<V> Default for Memo<V> {
    fn default() -> Self {
        let slots = (0..1 << SLOT_BITS).map(|_| OnceLock::new()).collect();
        Self { slots, overflow: FrozenMap::new() }
    }
}

impl<V> Memo<V> {
    /// Failures are not remembered: garbage pointers would fill the table.
    #[inline]
    pub fn get_or_try<E>(&self, key: Addr, make: impl FnOnce() -> Result<V, E>) -> Result<&V, E> {
        match self.probe(key).map_while(OnceLock::get).find(|entry| entry.0 == key) {
            Some(entry) => Ok(&entry.1),
            None => self.insert(key, make),
        }
    }

    #[inline]
    fn probe(&self, key: Addr) -> impl Iterator<Item = &OnceLock<Entry<V>>> {
        let first = key.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS);
        self.slots[first as usize..].iter().take(PROBES)
    }

    #[cold]
    fn insert<E>(&self, key: Addr, make: impl FnOnce() -> Result<V, E>) -> Result<&V, E> {
        if let Some(entry) = self.overflow.get(&key) {
            return Ok(&entry.1);
        }
        let mut entry = Box::new((key, make()?));
        for slot in self.probe(key) {
            let refused = slot.set(entry).err();
            if let Some(held) = slot.get().filter(|held| held.0 == key) {
                return Ok(&held.1);
            }
            entry = refused.expect("a slot that took the entry holds its key");
        }
        Ok(&self.overflow.insert(key, entry).1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_first_value_even_when_full() {
        let memo = Memo::default();
        for round in [0, 1] {
            for key in 0..10_000 {
                assert_eq!(memo.get_or_try(Addr(key * 8), || Ok::<_, ()>(key + round)), Ok(&key));
            }
        }
    }
}
