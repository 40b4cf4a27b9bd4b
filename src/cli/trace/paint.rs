//! Colour.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use clap::builder::styling::{AnsiColor, Style};
use clap::{Args, ColorChoice};

pub const PLAIN: Style = Style::new();
pub const HEADING: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const HUNK: Style = AnsiColor::Cyan.on_default();
pub const STEP: Style = AnsiColor::Yellow.on_default();

#[derive(Args)]
pub struct Colour {
    /// When to use colour; auto means on a terminal, unless NO_COLOR is set
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

impl Colour {
    pub fn paint(&self) -> Paint {
        let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Paint(match self.color {
            ColorChoice::Auto => io::stdout().is_terminal() && !is_refused,
            choice => choice == ColorChoice::Always,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Paint(bool);

impl Paint {
    pub fn text(self, out: &mut impl Write, style: Style, text: impl Display) -> io::Result<()> {
        let style = if self.0 { style } else { PLAIN };
        write!(out, "{style}{text}{style:#}")
    }

    pub fn line(self, out: &mut impl Write, style: Style, text: impl Display) -> io::Result<()> {
        self.text(out, style, text)?;
        writeln!(out)
    }
}

/// The width of a column, but no more than `limit`: one long cell may stick out.
pub fn width(cells: impl IntoIterator<Item = impl AsRef<str>>, limit: usize) -> usize {
    cells.into_iter().map(|cell| cell.as_ref().chars().count()).max().unwrap_or(0).min(limit)
}
