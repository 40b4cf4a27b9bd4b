//! The ways to print a candidate. The test is given the very text that the user gets.

use memchr::memmem;

use crate::reproduce::input::BYTECODE;

#[derive(Clone, Copy)]
pub struct Form {
    pub is_generic: bool,
    has_locations: bool,
    /// Whether it has what the file held besides IR: its comment lines and a reproducer's pipeline.
    has_extras: bool,
}

impl Form {
    /// The most readable first.
    pub const ALL: [Self; 5] = [
        Self { is_generic: false, has_locations: false, has_extras: false },
        Self { is_generic: false, has_locations: false, has_extras: true },
        Self { is_generic: true, has_locations: false, has_extras: false },
        Self { is_generic: false, has_locations: true, has_extras: true },
        Self { is_generic: true, has_locations: true, has_extras: true },
    ];

    pub fn flags(self) -> Vec<&'static str> {
        let all = [
            ("--mlir-print-op-generic", self.is_generic),
            ("--mlir-print-debuginfo", self.has_locations),
        ];
        all.into_iter().filter(|it| it.1).map(|it| it.0).collect()
    }

    /// What the tool has `printed`, with the extras of the `original` if it has them.
    pub fn finish(self, printed: &[u8], original: &[u8]) -> Vec<u8> {
        let ir = [printed.trim_ascii_end(), b"\n"].concat();
        if !self.has_extras || original.starts_with(BYTECODE) {
            return ir;
        }
        let lines = original.split(|&byte| byte == b'\n');
        let comments = lines.filter(|line| line.trim_ascii_start().starts_with(b"//"));
        let mut text: Vec<u8> = comments.flat_map(|line| [line, b"\n"].concat()).collect();
        text.extend(ir);
        if let Some(rest) =
            memmem::rfind(original, b"external_resources:").map(|at| &original[at..])
            && let Some(end) = memmem::find(rest, b"#-}")
        {
            text.extend([b"{-#\n  ", &rest[..end], b"#-}\n"].concat());
        }
        text
    }
}
