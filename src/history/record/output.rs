//! The thread that encodes, compresses and writes, so that the compiler need not wait for it.

use std::fs::File;
use std::io;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use crate::history::trace::records::Record;
use crate::history::trace::{Attempt, Ir, Recording, Writer};

pub enum Item {
    /// The command is running.
    Start,
    Ir(u64, Ir),
    Attempts(u64, Vec<Attempt>),
    Record(Record),
}

/// What could not be written.
#[derive(Debug)]
pub struct Loss {
    pub error: io::Error,
    pub written: usize,
    pub lost: usize,
}

pub struct Output {
    sender: SyncSender<Item>,
    thread: JoinHandle<Result<usize, Loss>>,
}

impl Output {
    /// The file is left as it is until there is something to write.
    pub fn new(file: File, recording: Recording) -> io::Result<Self> {
        /// A state of a large module takes megabytes.
        const WAITING: usize = 16;
        let (sender, items) = sync_channel(WAITING);
        let write = move || {
            let mut items = items.into_iter().peekable();
            if items.peek().is_none() {
                return Ok(0);
            }
            // A pipe or a device cannot be emptied, and need not be.
            let _ = file.set_len(0);
            let (mut writer, mut written, mut lost) = (Writer::new(file, recording), 0, 0);
            for item in items {
                let is_step = matches!(item, Item::Record(Record::Step(_)));
                let result = writer.as_mut().map_or(Ok(()), |writer| match item {
                    Item::Start => Ok(()),
                    Item::Ir(id, ir) => writer.ir(id, &ir),
                    Item::Attempts(step, attempts) => writer.attempts(step, &attempts),
                    Item::Record(record) => writer.record(&record),
                });
                if let Err(error) = result {
                    writer = Err(error);
                }
                *(if writer.is_ok() { &mut written } else { &mut lost }) += usize::from(is_step);
            }
            writer.map(|_| written).map_err(|error| Loss { error, written, lost })
        };
        let thread = std::thread::Builder::new().name("irdump-trace".into()).spawn(move || {
            // A signal is the command's business, and one for a file that is too large would end irdump.
            let _ = nix::sys::signal::SigSet::all().thread_block();
            write()
        })?;
        Ok(Self { sender, thread })
    }

    pub fn send(&self, item: Item) {
        // The thread takes items until there are no more.
        let _ = self.sender.send(item);
    }

    /// How many steps were written.
    pub fn finish(self) -> Result<usize, Loss> {
        drop(self.sender);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
