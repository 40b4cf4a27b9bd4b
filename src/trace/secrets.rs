//! Keeps the secrets of a command and of its passes' options out of a trace, and out of what is read
//! from one that has them.

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::records::Record;
use crate::secrets::{MASK, mask_arguments, mask_text};

/// A shorter value, such as the `1` of `--sort-key=1`, is also much else.
const DISTINCTIVE: usize = 6;
/// No real command has more, and each costs a pass over the report.
const MOST_VALUES: usize = 256;

#[derive(Default)]
pub struct Secrets {
    /// What has been masked so far. The report may repeat it.
    values: FxHashSet<String>,
    /// Most steps have the options of an earlier one.
    options: FxHashMap<String, String>,
}

impl Secrets {
    pub fn hide_in_command(&mut self, command: &mut Vec<String>) {
        let masked = mask_arguments(command);
        command.iter().zip(&masked).for_each(|(word, masked)| self.learn(word, masked));
        *command = masked;
    }

    pub fn hide_in(&mut self, record: &mut Record) {
        match record {
            Record::Step(step) if !step.pass.options.is_empty() => {
                let options = &mut step.pass.options;
                if !self.options.contains_key(options) {
                    let masked = mask_text(options);
                    self.learn(options, &masked);
                    self.options.insert(options.clone(), masked);
                }
                *options = self.options[options].clone();
            }
            Record::End(ending) if !self.values.is_empty() => {
                ending.report.iter_mut().for_each(|report| self.hide_in_text(report));
                ending.report_json.iter_mut().for_each(|json| self.hide_in_json(json));
            }
            _ => {}
        }
    }

    /// Notes what each mask in `masked` stands for.
    fn learn(&mut self, text: &str, masked: &str) {
        if text == masked {
            return;
        }
        let mut kept = masked.split(MASK).peekable();
        let mut rest = text.get(kept.next().unwrap_or_default().len()..).unwrap_or_default();
        while let Some(next) = kept.next().filter(|_| self.values.len() < MOST_VALUES) {
            let end = if kept.peek().is_some() { rest.find(next) } else { rest.rfind(next) };
            let Some(end) = end else { return };
            let value = rest[..end].trim_matches(['"', '\'', '{', '}']);
            self.values.extend((!value.is_empty() && value != MASK).then(|| value.to_owned()));
            rest = &rest[end + next.len()..];
        }
    }

    /// Only the lines that quote a command or hold a secret are masked by name: in IR, the `%token:`
    /// of an argument names none.
    fn hide_in_text(&self, text: &mut String) {
        let hide = |line: &str| {
            let is_suspect = line.trim_start().starts_with("Command:")
                || self.values.iter().any(|value| line.contains(value));
            let line = if is_suspect { mask_text(line) } else { line.into() };
            let values = self
                .values
                .iter()
                .filter(|value| value.len() >= DISTINCTIVE && !MASK.contains(*value));
            values.fold(line, |line, value| line.replace(value, MASK))
        };
        *text = text.split_inclusive('\n').map(hide).collect();
    }

    fn hide_in_json(&self, json: &mut Value) {
        match json {
            Value::String(text) if self.values.contains(text) => *text = MASK.into(),
            Value::String(text) => self.hide_in_text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|item| self.hide_in_json(item)),
            _ => {}
        }
    }
}
