//! Why a pattern has declined. Nearly every reason is a `Twine` of strings, which is copied here.

use super::flat::twine;
use super::thread::Phase;
use super::wire::{Question, answer, kind, wants};
use super::x86_64::load_byte;
use super::{Hit, read};

const MAX_WORDS: usize = 64;
const MAX_NODES: u32 = 32;

struct Text {
    words: [u64; MAX_WORDS],
    len: usize,
    nodes: u32,
}

impl Text {
    /// These return false for what only the callback can spell.
    fn push(&mut self, byte: u8) -> bool {
        let Some(word) = self.words.get_mut(self.len / 8) else { return false };
        *word |= u64::from(byte) << (self.len % 8 * 8);
        self.len += 1;
        true
    }

    fn push_twine(&mut self, at: u64) -> bool {
        self.nodes += 1;
        self.nodes <= MAX_NODES
            && (0..2).all(|index| {
                let child = at + index * twine::CHILD_SIZE;
                let bytes = (read(child)..).map(load_byte);
                match load_byte(at + twine::KINDS + index) {
                    twine::EMPTY => true,
                    twine::TWINE => self.push_twine(read(child)),
                    twine::C_STRING => bytes.take_while(|&it| it != 0).all(|it| self.push(it)),
                    twine::SPAN | twine::LITERAL => {
                        bytes.take(read(child + 8) as usize).all(|it| self.push(it))
                    }
                    _ => false,
                }
            })
    }
}

impl Hit<'_> {
    pub fn match_failure(&mut self) {
        if !self.wants(wants::REASONS) || self.phase() != Some(Phase::Trying) {
            return;
        }
        let Some(&mut call) = self.thread.innermost() else { return };
        let [this, function, closure] = [0, 2, 3].map(|index| self.registers.argument(index));
        // In a release build the function may be empty, and so share its code with any other.
        if !(self.registers.sp()..call.sp).contains(&closure)
            || !self.is_careful && self.listener(call.helper) != Some(this)
        {
            return;
        }
        let how = self.ask(Question::Reason, function, call.op, 0);
        let mut text = Text { words: [0; MAX_WORDS], len: 0, nodes: 0 };
        if how == answer::TWINE && !self.is_careful && text.push_twine(read(closure)) {
            let words = &text.words[..text.len.div_ceil(8)];
            self.thread.send(kind::REASON, &[&[text.len as u64], words]);
        } else if how > answer::NO {
            let waits = how != answer::FIXED;
            self.thread.send_or_wait(waits, kind::REASON_CALLBACK, &[&[function, closure]]);
        }
    }
}
