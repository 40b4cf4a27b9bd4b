//! The look that all tables share.

use std::fmt::{self, Write};

use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Padding, Style};

use crate::print::Page;

/// Writes aligned columns under a heading row, with no rules, so that it pastes anywhere.
pub fn table<T, const N: usize>(
    f: &mut Page,
    headings: [&str; N],
    rows: impl IntoIterator<Item = T>,
    cells: impl Fn(&Page, T) -> [String; N],
) -> fmt::Result {
    let mut builder = Builder::from_iter(rows.into_iter().map(|row| cells(f, row)));
    builder.insert_record(0, headings);
    let mut table = builder.build();
    table.with(Style::empty()).modify(Columns::new(..), Padding::new(0, 2, 0, 0));
    table.to_string().lines().try_for_each(|line| writeln!(f, "{}", line.trim_end()))
}
