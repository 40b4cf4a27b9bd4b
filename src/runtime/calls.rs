//! Writes x86-64 code that makes a series of calls, and then ends its process.

use crate::target::Addr;

/// An integer argument.
#[derive(Clone, Copy)]
pub enum Argument {
    Value(u64),
    /// What is at this address when the call is made.
    Word(Addr),
}

impl From<Addr> for Argument {
    fn from(at: Addr) -> Self {
        Self::Value(at.0)
    }
}

pub struct Calls(Vec<u8>);

impl Calls {
    /// No call takes more bytes than this, with all that may follow it.
    pub const MOST_BYTES: u64 = 128;

    /// They run on the stack that ends at `top`.
    pub fn on_stack(top: Addr) -> Self {
        // mov rsp, top; xor ebp, ebp; cld
        Self([&[0x48, 0xbc], &top.0.to_le_bytes()[..], &[0x31, 0xed, 0xfc]].concat())
    }

    /// It takes at most six arguments.
    pub fn call(&mut self, function: Addr, arguments: &[Argument]) -> &mut Self {
        // mov rdi, rax; and the same for rsi, rdx, rcx, r8 and r9
        const MOVES: [(u8, u8); 6] =
            [(0x48, 0xc7), (0x48, 0xc6), (0x48, 0xc2), (0x48, 0xc1), (0x49, 0xc0), (0x49, 0xc1)];
        for (&argument, (prefix, register)) in arguments.iter().zip(MOVES) {
            self.load(argument);
            self.0.extend([prefix, 0x89, register]);
        }
        self.load(function.into());
        // call rax
        self.0.extend([0xff, 0xd0]);
        self
    }

    /// Makes the seventh and the eighth argument of every later call null.
    pub fn reserve_null_arguments(&mut self) {
        // push 0, twice
        self.0.extend([0x6a, 0, 0x6a, 0]);
    }

    pub fn copy_word(&mut self, from: Addr, to: Addr) {
        self.load(Argument::Word(from));
        self.store(to);
    }

    /// Keeps the result of the last call.
    pub fn store(&mut self, at: Addr) {
        self.0.extend([0x48, 0xa3].into_iter().chain(at.0.to_le_bytes()));
    }

    /// Ends the process with `status` if the last call has returned false.
    pub fn or_exit(&mut self, status: u8) {
        // test al, al; jnz
        self.0.extend([0x84, 0xc0, 0x75, exit(status).len() as u8]);
        self.0.extend(exit(status));
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.0.extend(exit(0));
        self.0
    }

    /// Into rax.
    fn load(&mut self, argument: Argument) {
        let (opcode, operand) = match argument {
            Argument::Value(value) => (0xb8, value),
            Argument::Word(at) => (0xa1, at.0),
        };
        self.0.extend([0x48, opcode].into_iter().chain(operand.to_le_bytes()));
    }
}

/// `exit_group(status)`.
fn exit(status: u8) -> [u8; 12] {
    [0xbf, status, 0, 0, 0, 0xb8, 231, 0, 0, 0, 0x0f, 0x05]
}

/// `xor eax, eax; ret`, to be written over the start of a function.
pub const RETURN_ZERO: [u8; 3] = [0x31, 0xc0, 0xc3];
