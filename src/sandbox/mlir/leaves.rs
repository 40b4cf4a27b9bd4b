//! Prints types and attributes one at a time, with `distinct` numbers that hold across them all.
//!
//! One `AsmState` keeps those numbers. A program may have no constructor for it that can be called,
//! and then each call counts from zero. There, a leaf that has such a number is printed again at the
//! end of an array of the earlier ones.

use std::time::Instant;

use super::OpForm;
use super::printer::{Printer, SAMPLES_SIZE};
use crate::layout::Family;
use crate::layout::functions::{self, Function};
use crate::sandbox::Failure;
use crate::sandbox::machine::Builtin;
use crate::target::Addr;

pub const MAX_AT_ONCE: usize = SAMPLES_SIZE / 8;

const DISTINCT: &[u8] = b"distinct[";
/// The most earlier leaves in an array, and the most text of theirs that is ever printed again.
const MAX_EARLIER: usize = 512;
const MAX_REPEATED: usize = 128 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leaf {
    Type(Addr),
    Attribute(Addr),
    /// An attribute as the only element of an array, with the brackets.
    InArray(Addr),
    /// Those of an op.
    Properties(Addr),
}

/// The numbers that have been given out.
#[derive(Default)]
pub struct Distinct {
    /// The leaves that got new ones, in order.
    leaves: Vec<Leaf>,
    count: u64,
    /// The length of their text as the start of an array, and its sum over all calls.
    len: usize,
    repeated: usize,
}

impl Distinct {
    fn note(&mut self, leaf: Leaf, text: &[u8]) {
        if let count = distinct_count(text)
            && count > self.count
        {
            self.len += text.len() + if self.count == 0 { "[, " } else { ", " }.len();
            self.count = count;
            self.leaves.push(leaf);
        }
    }
}

impl Printer {
    /// A leaf's text, or `None` for an op without properties.
    pub fn leaf(&mut self, leaf: Leaf) -> Result<Option<Vec<u8>>, Failure> {
        let keeps_state = self.recover_state()?;
        let Some(mut text) = self.spell(leaf, keeps_state)? else { return Ok(None) };
        if !keeps_state && distinct_count(&text) > 0 && !self.distinct.leaves.is_empty() {
            text = self.after_earlier(leaf)?;
        }
        self.distinct.note(leaf, &text);
        Ok(Some(text))
    }

    /// The texts of up to [`MAX_AT_ONCE`], by one call. Without a state, those that have `distinct`
    /// numbers are left out.
    pub fn leaves(
        &mut self,
        family: Family,
        storages: &[Addr],
    ) -> Result<Vec<Option<Vec<u8>>>, Failure> {
        let keeps_state = self.recover_state()?;
        let leaf = |&storage: &Addr| match family {
            Family::Type => Leaf::Type(storage),
            Family::Attribute => Leaf::Attribute(storage),
        };
        let Some(first) = storages.first() else { return Ok(Vec::new()) };
        let print = self.printer_of(leaf(first), keeps_state)?;
        let state = if keeps_state { self.shared_state(leaf(first), *first)?.0 } else { 0 };
        let handles = self.stage(storages.iter().map(|storage| storage.0));
        let arguments = [print.0, handles.0, storages.len() as u64, self.stream.0, state];
        let output = self.text(self.machine.builtin(Builtin::PrintEach)?, &arguments)?;

        let (mut rest, mut texts) = (&output[..], Vec::new());
        while let Some((before, &len)) = rest.split_last_chunk() {
            let start = before.len().checked_sub(usize::from_le_bytes(len));
            let text;
            (rest, text) = before.split_at(start.ok_or(Failure::Garbled)?);
            texts.push(text);
        }
        if texts.len() != storages.len() {
            return Err(Failure::Garbled);
        }
        let keep = |(leaf, text): (Leaf, &[u8])| {
            (!text.is_empty() && (keeps_state || distinct_count(text) == 0)).then(|| {
                self.distinct.note(leaf, text);
                text.to_vec()
            })
        };
        Ok(storages.iter().map(leaf).zip(texts.into_iter().rev()).map(keep).collect())
    }

    /// Returns whether the program lets one state be kept.
    fn recover_state(&mut self) -> Result<bool, Failure> {
        let has_state =
            [functions::NEW_ASM_STATE, functions::TYPE_PRINT, functions::ATTRIBUTE_PRINT];
        let keeps_state = has_state.into_iter().all(|function| self.address(function).is_ok());
        if keeps_state && !self.has_state && !self.distinct.leaves.is_empty() {
            // A new child must give out the same numbers.
            let (start, earlier) = (Instant::now(), self.distinct.leaves.clone());
            let replay = earlier.into_iter().try_for_each(|leaf| self.spell(leaf, true).map(drop));
            self.machine.charge(start.elapsed());
            replay?;
        }
        Ok(keeps_state)
    }

    fn printer_of(&mut self, leaf: Leaf, with_state: bool) -> Result<Addr, Failure> {
        self.address(match (leaf, with_state) {
            (Leaf::Type(_), true) => functions::TYPE_PRINT,
            (Leaf::Type(_), false) => functions::TYPE_PRINT_STATELESS,
            (_, true) => functions::ATTRIBUTE_PRINT,
            (_, false) => functions::ATTRIBUTE_PRINT_STATELESS,
        })
    }

    /// `storage` is that of `leaf`.
    fn shared_state(&mut self, leaf: Leaf, storage: Addr) -> Result<Addr, Failure> {
        if !self.has_state {
            let get_context = match leaf {
                Leaf::Type(_) => functions::TYPE_CONTEXT,
                _ => functions::ATTRIBUTE_CONTEXT,
            };
            self.machine.store(self.handle, storage);
            // The context only lends the state its dialects' aliases, so any one serves for all.
            let context = self.call(get_context, &[self.handle.0])?;
            let form = OpForm { generic: true, local_scope: true, skip_regions: false };
            self.build_flags(form, self.wanted)?;
            self.call(functions::NEW_ASM_STATE, &[self.state.0, context, self.flags.0, 0, 0])?;
            self.has_state = true;
        }
        Ok(self.state)
    }

    fn spell(&mut self, leaf: Leaf, with_state: bool) -> Result<Option<Vec<u8>>, Failure> {
        // A trial may end the child, and with it an attribute that only the child has.
        let print = self.printer_of(leaf, with_state)?;
        let storage = match leaf {
            Leaf::Type(storage) | Leaf::Attribute(storage) => storage,
            Leaf::InArray(element) => self.sample(|samples| samples.array(&[element]))?,
            Leaf::Properties(op) => match self.properties(op)? {
                Addr::NULL => return Ok(None),
                attribute => attribute,
            },
        };
        let state = if with_state { self.shared_state(leaf, storage)?.0 } else { 0 };
        self.machine.store(self.handle, storage);
        self.text(print, &[self.handle.0, self.stream.0, state, false.into()]).map(Some)
    }

    /// What `print`, which takes no state, makes of `storage`.
    pub(super) fn stateless(&mut self, print: Function, storage: Addr) -> Result<Vec<u8>, Failure> {
        let print = self.address(print)?;
        self.machine.store(self.handle, storage);
        self.text(print, &[self.handle.0, self.stream.0, false.into()])
    }

    fn properties(&mut self, op: Addr) -> Result<Addr, Failure> {
        match self.address(functions::OPERATION_PROPERTIES) {
            Ok(_) => self.call(functions::OPERATION_PROPERTIES, &[op.0]).map(Addr),
            Err(_) => self.properties_by_name(op),
        }
    }

    fn after_earlier(&mut self, leaf: Leaf) -> Result<Vec<u8>, Failure> {
        self.distinct.repeated += self.distinct.len;
        if self.distinct.leaves.len() > MAX_EARLIER || self.distinct.repeated > MAX_REPEATED {
            return Err(Failure::TooMuchOutput);
        }
        self.address(functions::ATTRIBUTE_PRINT_STATELESS)?;
        let mut leaves = [&self.distinct.leaves[..], &[leaf]].concat();
        for leaf in &mut leaves {
            if let Leaf::Properties(op) = *leaf {
                *leaf = Leaf::Attribute(self.properties(op)?);
            }
        }
        let array = self.sample(|samples| {
            let elements = leaves.iter().map(|&leaf| match leaf {
                Leaf::Type(ty) => samples.type_attribute(ty),
                Leaf::InArray(element) => samples.array(&[element]),
                Leaf::Attribute(attribute) | Leaf::Properties(attribute) => Some(attribute),
            });
            let elements = elements.collect::<Option<Vec<_>>>()?;
            samples.array(&elements)
        })?;
        let text = self.stateless(functions::ATTRIBUTE_PRINT_STATELESS, array)?;
        let (earlier, own) = text.split_at_checked(self.distinct.len).ok_or(Failure::Garbled)?;
        let own = own.strip_suffix(b"]").filter(|_| earlier.ends_with(b", "));
        own.map(Vec::from).ok_or(Failure::Garbled)
    }
}

/// One more than the highest number in `text`, outside its strings.
fn distinct_count(text: &[u8]) -> u64 {
    if !text.contains(&b'[') {
        return 0;
    }
    // MLIR writes a quote inside a string as `\22`.
    let syntax = text.split(|&byte| byte == b'"').step_by(2);
    let numbers = syntax.flat_map(|part| {
        memchr::memmem::find_iter(part, DISTINCT).filter_map(|at| {
            let digits = part[at + DISTINCT.len()..].split(|&byte| byte == b']').next()?;
            str::from_utf8(digits).ok()?.parse::<u64>().ok()?.checked_add(1)
        })
    });
    numbers.max().unwrap_or(0)
}
