//! Sizes as people read them.

use std::fmt;

/// A number of bytes, shown as `512 B` or `1.50 MiB`.
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.max(1).ilog(1024) {
            0 => write!(f, "{} B", self.0),
            power => {
                let prefix = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"][power as usize - 1];
                write!(f, "{:.2} {prefix}B", self.0 as f64 / 1024u64.pow(power) as f64)
            }
        }
    }
}
