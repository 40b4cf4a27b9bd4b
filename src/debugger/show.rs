//! The commands that show something.

use std::io::{self, Write};

use super::console::{Output, Style, print, styled};
use crate::api::debug::{self, Error, ExcerptLine, Session, Use, Used, Uses};
use crate::api::trace::Diff;
use crate::api::{PrintOptions, Roots};

/// How many lines are listed on each side of the op, and shown around a change.
const AROUND_OP: usize = 10;
const AROUND_CHANGE: usize = 3;

pub fn place(session: &mut Session, _: &str) -> Result<(), Error> {
    let (here, is_custom) = (session.here(), session.is_custom);
    print(session, |stop, out| {
        let place = here.summary(stop, is_custom)?;
        let op = place.op.map(|op| if place.is_op_known { op } else { op + " (inferred)" });
        for (label, value) in [("Pass:", place.pass), ("Pattern:", place.pattern), ("Op:", op)] {
            writeln!(out, "{label:<9}{}", value.as_deref().unwrap_or("none"))?;
        }
        Ok(())
    })
}

pub fn list(session: &mut Session, expression: &str) -> Result<(), Error> {
    let op = session.choose_op(expression)?;
    let excerpt = print(session, |stop, out| {
        let excerpt = op.excerpt(stop, AROUND_OP)?;
        if let Some(why) = &excerpt.why_generic {
            writeln!(out, "// irdump: in generic form, since {why}")?;
        }
        excerpt.definitions.iter().try_for_each(|line| writeln!(out, "   {line}"))?;
        excerpt.lines.iter().try_for_each(|line| write_line(line, out))?;
        Ok(excerpt)
    })?;
    session.note_listed(excerpt);
    Ok(())
}

fn write_line(line: &ExcerptLine, out: &mut Output) -> io::Result<()> {
    match line {
        ExcerptLine::Shown { text, has_op, tag } => {
            let (arrow, style) = if *has_op { ("=>", Some(Style::Bold)) } else { ("  ", None) };
            let tag = tag.map(|tag| format!("  // {tag}")).unwrap_or_default();
            styled(out, style, &format!("{arrow} {text}{tag}"))
        }
        ExcerptLine::LeftOut(count) => writeln!(out, "     // {count} more lines"),
    }
}

pub fn diff(session: &mut Session, expression: &str) -> Result<(), Error> {
    let op = session.choose_op(expression)?;
    let function = print(session, |stop, out| {
        let (function, diff) = op.changes(stop)?;
        match diff {
            None => writeln!(out, "{} was not listed before; it is noted now.", function.title),
            Some(diff) if diff.is_empty() => writeln!(out, "{} has not changed.", function.title),
            Some(diff) => write_diff(&diff, out),
        }?;
        Ok(function)
    })?;
    session.note_seen(function);
    Ok(())
}

fn write_diff(diff: &Diff, out: &mut Output) -> io::Result<()> {
    for hunk in diff.hunks(AROUND_CHANGE) {
        styled(out, Some(Style::Cyan), &hunk.heading())?;
        for line in hunk.lines {
            let style = match line.sign() {
                '-' => Some(Style::Red),
                '+' => Some(Style::Green),
                _ => None,
            };
            styled(out, style, &format!("{}{}", line.sign(), line.text))?;
        }
    }
    Ok(())
}

pub fn verify(session: &mut Session, expression: &str) -> Result<(), Error> {
    let op = session.choose_op(expression)?;
    print(session, |stop, out| {
        let (title, messages) = op.verify(stop)?;
        let Some(messages) = messages else { return Ok(writeln!(out, "{title} verifies.")?) };
        writeln!(out, "{title} does not verify.")?;
        Ok(messages.iter().try_for_each(|(location, text)| writeln!(out, "{location}: {text}"))?)
    })
}

pub fn dump(session: &mut Session, expression: &str, options: PrintOptions) -> Result<(), Error> {
    let node = session.evaluate_any(expression)?;
    print(session, |stop, out| match node {
        Some(node) => node.dump(stop, options, out),
        None => Ok(stop.print_all(stop.roots(Roots::Main)?, options, out).map(drop)?),
    })
}

/// As a backtrace lists frames.
pub fn parents(session: &mut Session, expression: &str) -> Result<(), Error> {
    let (node, is_custom) = (session.evaluate(expression)?, session.is_custom);
    print(session, |stop, out| {
        let (parents, mark) = node.parents(stop, is_custom).map_err(|why| why.about(expression))?;
        for (depth, op) in parents.iter().enumerate() {
            writeln!(out, "#{depth:<2} {op}")?;
        }
        Ok(mark.iter().try_for_each(|mark| writeln!(out, "{mark}"))?)
    })
}

pub fn uses(session: &mut Session, expression: &str) -> Result<(), Error> {
    let (node, is_custom) = (session.evaluate(expression)?, session.is_custom);
    print(session, |stop, out| {
        match node.uses(stop, is_custom).map_err(|why| why.about(expression))? {
            Used::Lists(lists) => lists.iter().try_for_each(|list| write_uses(list, out)),
            Used::NoResults(name) => writeln!(out, "{name} has no results"),
            Used::Damaged(mark) => writeln!(out, "{mark}"),
        }?;
        Ok(())
    })
}

fn write_uses(Uses { used, role, uses }: &Uses, out: &mut Output) -> io::Result<()> {
    match uses.iter().flatten().count() {
        0 if uses.is_empty() => writeln!(out, "{used} has no uses"),
        1 => writeln!(out, "{used} has 1 use:"),
        count => writeln!(out, "{used} has {count} uses:"),
    }?;
    uses.iter().try_for_each(|it| match it {
        Ok(Use { position, user }) => writeln!(out, "  {role} {position} of {user}"),
        Err(mark) => writeln!(out, "  {mark}"),
    })
}

pub fn roots(session: &mut Session, _: &str) -> Result<(), Error> {
    print(session, |stop, out| Ok(write!(out, "{}", stop.describe_roots()?)?))
}

pub fn crash(session: &mut Session, _: &str) -> Result<(), Error> {
    let (debugger, options) = (session.debugger.clone(), session.print_options());
    print(session, |stop, out| Ok(write!(out, "{}", debug::crash(stop, options, &*debugger)?)?))
}

pub fn check(session: &mut Session, expression: &str) -> Result<(), Error> {
    let node = session.evaluate_any(expression)?;
    print(session, |stop, out| {
        let roots = match node {
            Some(node) => vec![node.root(stop).map_err(|why| why.about(expression))?],
            None => stop.roots(Roots::Main)?,
        };
        Ok(write!(out, "{}", stop.check(&roots, PrintOptions::new())?)?)
    })
}
