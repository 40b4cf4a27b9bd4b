//! The compressed formats that a core may come in, read as their own tools read them.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;
use lz4_flex::frame::{Error::SkippableFrame, FrameDecoder};

use crate::target::linux::field;

/// The length of the frame that `start` begins with, if it is one that zstd and lz4 both skip.
pub fn skippable_frame(start: &[u8]) -> Option<u64> {
    let len = u64::from(u32::from_le_bytes(field(start, 4)?));
    matches!(start, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]).then_some(8 + len)
}

#[derive(Clone, Copy)]
pub enum Codec {
    Zstd,
    Lz4,
    Xz,
    Gzip,
}

impl Codec {
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => Some(Self::Lz4),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            _ => None,
        }
    }

    /// Reads all frames, and as much of a truncated one as there is.
    pub fn decoder(self, packed: impl BufRead + 'static) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(UntilCut(match self {
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(packed)?;
                // For `zstd --long=31`.
                decoder.window_log_max(31)?;
                Box::new(decoder)
            }
            Self::Lz4 => Box::new(Lz4Frames(FrameDecoder::new(packed))),
            Self::Xz => Box::new(lzma_rust2::XzReader::new(packed, true)),
            Self::Gzip => Box::new(GzipMembers(Some(GzDecoder::new(packed)))),
        })))
    }
}

/// Takes a cut in the stream for its end. Any other fault stays an error: a checksum that fails
/// puts every byte in doubt.
struct UntilCut(Box<dyn Read>);

impl Read for UntilCut {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                // Asked again, a decoder would go on from the middle of a block.
                self.0 = Box::new(io::empty());
                Ok(0)
            }
            result => result,
        }
    }
}

/// `FrameDecoder` reports the end of each frame as the end of the stream, and a skippable one as
/// an error.
struct Lz4Frames<R: Read>(FrameDecoder<R>);

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.0.read(buffer).or_else(|error| {
                let Some(&SkippableFrame(len)) = error.get_ref().and_then(|it| it.downcast_ref())
                else {
                    return Err(error);
                };
                io::copy(&mut self.0.get_mut().take(len.into()), &mut io::sink()).map(|_| 0)
            })?;
            if len > 0 || buffer.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(len);
            }
        }
    }
}

/// `MultiGzDecoder` takes the zeros that pad a file to a block for a damaged member.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let len = member.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            let has_more = skip_zeros(member.get_mut())?;
            self.0 = self.0.take().filter(|_| has_more).map(|it| GzDecoder::new(it.into_inner()));
        }
        Ok(0)
    }
}

/// Returns whether anything follows them.
fn skip_zeros(from: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let ahead = from.fill_buf()?;
        match ahead.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!ahead.is_empty()),
            zeros => from.consume(zeros),
        }
    }
}
