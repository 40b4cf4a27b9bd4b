//! The look that all tables share.

use std::fmt;

use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Padding, Style};

/// Writes aligned columns under a heading row, with no rules, so that it pastes anywhere.
pub fn table<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> fmt::Result {
    let mut builder = Builder::from_iter(rows);
    builder.insert_record(0, headings);
    let mut table = builder.build();
    table.with(Style::empty()).modify(Columns::new(..), Padding::new(0, 2, 0, 0));
    table.to_string().lines().try_for_each(|line| writeln!(f, "{}", line.trim_end()))
}
