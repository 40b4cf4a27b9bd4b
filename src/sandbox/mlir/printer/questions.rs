//! What is wrong with an op, and what a value is called.

use super::super::{OpForm, Sandbox};
use super::Printer;
use crate::layout::events::diagnostic;
use crate::layout::{breakpoints, functions};
use crate::sandbox::Failure;
use crate::sandbox::machine::Builtin;
use crate::target::Addr;

/// The most that the verifier's messages may take. One may hold the text of a whole op.
const MAX_MESSAGES: usize = 1 << 20;

/// A `Location`, and the text.
type Message = (Addr, Vec<u8>);

impl Sandbox {
    /// `None` if `op`, alone or with all within it, passes MLIR's verifier. Otherwise its messages, where the
    /// program has the code to print them.
    pub fn verifier_messages(
        &self,
        op: Addr,
        is_recursive: bool,
    ) -> Result<Option<Vec<Message>>, Failure> {
        let Some(output) = self.with(|printer| printer.relayed_verify(op, is_recursive))? else {
            return Ok(None);
        };
        let (mut rest, mut messages) = (&output[..], Vec::new());
        while let Some((&location, after)) = rest.split_first_chunk() {
            let len = memchr::memchr(0, after).unwrap_or(after.len());
            messages.push((Addr(u64::from_le_bytes(location)), after[..len].to_vec()));
            rest = after.get(len + 1..).unwrap_or_default();
        }
        // One that is reported by hand is reported again when it is destroyed.
        messages.dedup();
        Ok(Some(messages))
    }

    /// The name that a value has in the custom form of its function, which must verify.
    pub fn value_name(&self, value: Addr) -> Result<Vec<u8>, Failure> {
        self.with(|printer| {
            let print = printer.address(breakpoints::PRINT_AS_OPERAND)?;
            printer
                .build_flags(OpForm { local_scope: true, ..OpForm::default() }, printer.wanted)?;
            printer.machine.store(printer.handle, value);
            printer.text(print, &[printer.handle.0, printer.stream.0, printer.flags.0])
        })
    }
}

impl Printer {
    fn relayed_verify(&mut self, op: Addr, is_recursive: bool) -> Result<Option<Vec<u8>>, Failure> {
        let verify = self.address_for(functions::VERIFY, op)?;
        let print = self.address(functions::DIAGNOSTIC_PRINT).unwrap_or(Addr::NULL);
        let relay_to = self.machine.builtin(Builtin::RelayTo)?;
        self.run(relay_to, &[print.0, self.stream.0, diagnostic::IN_FLIGHT], &mut |_| {})?;
        let mut output = Vec::new();
        let [is_valid, _] = self.run(verify, &[op.0, is_recursive.into()], &mut |bytes| {
            output.extend(bytes.iter().take(MAX_MESSAGES.saturating_sub(output.len())));
        })?;
        self.run(relay_to, &[0, 0, 0], &mut |_| {})?;
        Ok((is_valid as u8 == 0).then_some(output))
    }
}
