//! The thread that encodes, compresses and writes, so that the compiler need not wait for it.

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use super::file::Claim;
use crate::traces::records::{CostRow, Record};
use crate::traces::{Attempt, DataId, Edit, Ir, Recording, Rewrite, Writer};

pub enum Item {
    /// What has come so far is to be in the file. The first of these begins it.
    Flush,
    /// The next bytes of a large constant.
    Data(DataId, Vec<u8>),
    /// With where in its text the digits of each large constant belong.
    Ir(u64, Ir, Vec<(usize, DataId)>),
    /// The next of the step with this id.
    Work(u64, Vec<Attempt>, Vec<Rewrite>, Vec<Edit>),
    Costs(u64, Vec<CostRow>),
    Record(Record),
}

/// What became of a trace.
#[derive(Default)]
pub struct Written {
    /// `None` if it was never begun.
    pub path: Option<PathBuf>,
    pub steps: usize,
    /// Why the later steps could not be written, and how many those are.
    pub error: Option<io::Error>,
    pub lost: usize,
}

pub struct Output {
    /// Both are there until it is finished.
    sender: Option<SyncSender<Vec<Item>>>,
    thread: Option<JoinHandle<Written>>,
    /// Items go together, since waking the thread costs more than writing a small one.
    unsent: Vec<Item>,
    unsent_size: usize,
}

impl Output {
    /// The file is left as it is until there is something to write.
    pub fn new(claim: Claim, recording: Recording) -> io::Result<Self> {
        /// A state of a large module takes megabytes.
        const WAITING: usize = 16;
        let (sender, items) = sync_channel(WAITING);
        let thread = std::thread::Builder::new().name("irdump-trace".into()).spawn(move || {
            // A signal is the command's business, and one for a file that is too large would end irdump.
            if let Err(error) = nix::sys::signal::SigSet::all().thread_block() {
                log::warn!("cannot block the signals of the trace's writer: {error}");
            }
            write(claim, recording, items)
        })?;
        Ok(Self { sender: Some(sender), thread: Some(thread), unsent: Vec::new(), unsent_size: 0 })
    }

    pub fn send(&mut self, item: Item) {
        const BUNDLE: usize = 64 << 10;
        const RECORD: usize = 256;
        self.unsent_size += match &item {
            Item::Flush => BUNDLE,
            Item::Data(_, bytes) => bytes.len(),
            Item::Ir(_, ir, _) => RECORD + ir.text.len(),
            Item::Work(_, attempts, rewrites, edits) => {
                RECORD * (attempts.len() + rewrites.len() + edits.len())
            }
            Item::Costs(..) | Item::Record(_) => RECORD,
        };
        self.unsent.push(item);
        if self.unsent_size >= BUNDLE {
            self.send_bundle();
        }
    }

    pub fn flush(&mut self) {
        self.send(Item::Flush);
    }

    fn send_bundle(&mut self) {
        self.unsent_size = 0;
        // The thread takes items until there are no more, and `finish` tells if it has panicked.
        if let Some(sender) = &self.sender {
            let _ = sender.send(std::mem::take(&mut self.unsent));
        }
    }

    pub fn finish(mut self) -> Written {
        self.join()
            .transpose()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            .unwrap_or_default()
    }

    fn join(&mut self) -> Option<std::thread::Result<Written>> {
        self.send_bundle();
        self.sender = None;
        self.thread.take().map(JoinHandle::join)
    }
}

/// What has been sent is written, and a file that was never begun is given up, before irdump ends.
impl Drop for Output {
    fn drop(&mut self) {
        self.join();
    }
}

fn write(claim: Claim, recording: Recording, items: Receiver<Vec<Item>>) -> Written {
    let (mut items, mut written) = (items.into_iter().flatten().peekable(), Written::default());
    if items.peek().is_none() {
        claim.give_up();
        return written;
    }
    let mut writer = claim.start().and_then(|(file, path)| {
        written.path = Some(path);
        Writer::new(file, recording)
    });
    for item in items {
        let is_step = matches!(item, Item::Record(Record::Step(_)));
        let result = writer.as_mut().map_or(Ok(()), |writer| match item {
            Item::Flush => writer.flush(),
            Item::Data(id, bytes) => writer.data(id, &bytes),
            Item::Ir(id, ir, data) => writer.ir(id, &ir, &data),
            Item::Work(step, attempts, rewrites, edits) => writer
                .attempts(step, &attempts)
                .and_then(|()| writer.rewrites(step, &rewrites, &edits)),
            Item::Costs(step, rows) => writer.costs(step, rows),
            Item::Record(record) => writer.record(record),
        });
        if let Err(error) = result {
            writer = Err(error);
        }
        let count = if writer.is_ok() { &mut written.steps } else { &mut written.lost };
        *count += usize::from(is_step);
    }
    Written { error: writer.err(), ..written }
}
