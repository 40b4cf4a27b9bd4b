//! The zstd frames of a trace, and the lines in them.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, Mutex, PoisonError};

use zstd::stream::read::Decoder;

use super::error::Problem;
use super::limits::Limits;

/// Twice what the writer uses. A frame that asks for more is not a trace's.
const MAX_WINDOW_LOG: u32 = 25;
/// An IR, its constants and the IR before it may each lie in another frame.
const CACHED_FRAMES: usize = 3;
/// A larger frame is little but one line, and is kept only until another is read.
const LARGEST_CACHED: usize = 40 << 20;

/// Where a line lies.
#[derive(Clone, Copy)]
pub struct Place {
    /// In the file.
    pub frame: usize,
    /// In what the frame holds.
    start: usize,
    end: usize,
}

fn decoder(bytes: &[u8]) -> io::Result<Decoder<'static, &[u8]>> {
    let mut decoder = Decoder::with_buffer(bytes)?.single_frame();
    decoder.window_log_max(MAX_WINDOW_LOG)?;
    Ok(decoder)
}

/// Whether `file` starts with a frame whose content starts with `magic`.
pub fn starts_with(file: &[u8], magic: &[u8]) -> bool {
    let mut start = vec![0; magic.len()];
    decoder(file).and_then(|mut it| it.read_exact(&mut start)).is_ok() && start == magic
}

/// Takes the lines of a file as they go by.
pub trait Lines {
    /// Whether the line that starts so is wanted whole.
    fn wants(&self, start: &[u8]) -> bool;
    fn line(&mut self, line: &[u8], place: Place) -> Result<(), Problem>;
}

/// Goes through every whole line and checks every whole frame, holding only the lines that are
/// wanted. Returns whether the last frame is whole.
pub fn scan(file: &[u8], limits: Limits, lines: &mut impl Lines) -> Result<bool, Problem> {
    /// Enough for a record's kind and its id.
    const START: u64 = 64;
    let (mut frame, mut line) = (0, Vec::new());
    while frame < file.len() {
        let damaged = |error: io::Error| Problem::Damaged { at: frame, why: error.to_string() };
        let decoder = decoder(&file[frame..]).map_err(damaged)?;
        let mut content = BufReader::with_capacity(128 << 10, decoder.take(limits.item + 1));
        let mut start = 0;
        loop {
            line.clear();
            let mut read = || {
                let len = content.by_ref().take(START).read_until(b'\n', &mut line)?;
                Ok(len
                    + match len == 0 || line.ends_with(b"\n") {
                        true => 0,
                        false if lines.wants(&line) => {
                            content.by_ref().take(limits.index).read_until(b'\n', &mut line)?
                        }
                        false => content.skip_until(b'\n')?,
                    })
            };
            let end = match read() {
                Ok(0) => break,
                Ok(len) => start + len,
                Err::<_, io::Error>(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    return Ok(false);
                }
                Err(error) => return Err(damaged(error)),
            };
            if end as u64 > limits.item {
                return Err(Problem::TooLarge(limits.item));
            }
            if let Err(problem) = lines.line(&line, Place { frame, start, end }) {
                // A bad checksum is the better explanation.
                let rest = io::copy(&mut content, &mut io::sink());
                let is_damage = |it: &io::Error| it.kind() != io::ErrorKind::UnexpectedEof;
                return Err(rest.err().filter(is_damage).map_or(problem, damaged));
            }
            start = end;
        }
        frame = file.len() - content.into_inner().into_inner().finish().len();
    }
    Ok(true)
}

/// The frames that were read last, by where they start.
#[derive(Default)]
pub struct Cache(Mutex<Vec<(usize, Arc<Vec<u8>>)>>);

impl Cache {
    /// Calls `read` with a line that [`scan`] has given.
    pub fn with_line<T>(
        &self,
        file: &[u8],
        limits: Limits,
        place: Place,
        read: impl FnOnce(&[u8]) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let mut frames = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let content = match frames.iter().position(|it| it.0 == place.frame) {
            Some(index) => frames.remove(index).1,
            None => {
                let mut content = Vec::new();
                content.try_reserve_exact(place.end + 1).map_err(io::Error::from)?;
                match decoder(&file[place.frame..])?.take(limits.item).read_to_end(&mut content) {
                    // A frame that was cut off ends so, after all that `scan` saw in it.
                    Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
                    result => _ = result?,
                }
                content.shrink_to_fit();
                Arc::new(content)
            }
        };
        frames.retain(|(_, content)| content.len() <= LARGEST_CACHED);
        frames.insert(0, (place.frame, content.clone()));
        frames.truncate(CACHED_FRAMES);
        drop(frames);
        read(content.get(place.start..place.end).unwrap_or_default())
    }
}
