//! The file of findings that are not to be reported: a line `KIND:NAME` for each.

use super::FindingKind;
use crate::escape::printable;
use crate::near_miss::did_you_mean;

#[derive(Debug, Default)]
pub struct Suppressions(Vec<(Option<FindingKind>, String)>);

/// `*` in `pattern` stands for any text.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = text.strip_prefix(first).and_then(|it| it.strip_suffix(last));
    inside
        .and_then(|inside| {
            middle.split('*').try_fold(inside, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}

impl Suppressions {
    /// Adds the lines of a file. An error names the line.
    pub fn add(&mut self, text: &str) -> Result<(), String> {
        let lines = text.lines().map(str::trim).zip(1..);
        for (line, number) in lines.filter(|it| !it.0.is_empty() && !it.0.starts_with('#')) {
            let (kind, name) = line.split_once(':').filter(|it| !it.1.is_empty()).ok_or_else(|| {
                format!("line {number} is not KIND:NAME, as in unannounced-change:FoldConvertIntoProducer")
            })?;
            let known = FindingKind::ALL.into_iter().find(|it| it.name() == kind.trim());
            if known.is_none() && kind.trim() != "*" {
                let near = did_you_mean(kind, FindingKind::ALL.map(FindingKind::name));
                return Err(format!(
                    "line {number}: {} is no kind of finding{near}",
                    printable(kind)
                ));
            }
            self.0.push((known, name.trim().into()));
        }
        Ok(())
    }

    /// `names` are all that the finding goes by.
    pub(super) fn has(&self, kind: FindingKind, names: &[String]) -> bool {
        let mut own = self.0.iter().filter(|it| it.0.is_none_or(|it| it == kind));
        own.any(|(_, pattern)| names.iter().any(|name| *pattern == *name || fits(pattern, name)))
    }
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, text, is_fit) in [
            ("Fold", "Fold", true),
            ("Fold", "FoldConvert", false),
            ("Fold*", "FoldConvert", true),
            ("*Convert*", "FoldConvertInto", true),
            ("a*a", "a", false),
            ("a*b*c*d", "acbd", false),
            ("a*b*c*d", "a-b-c-d", true),
            ("*", "", true),
        ] {
            assert_eq!(fits(pattern, text), is_fit, "{pattern} {text}");
        }
    }
}
