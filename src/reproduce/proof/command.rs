//! The flags of a replay.
//!
//! They are those of the process that failed, since a plugin or an option may be what makes it fail,
//! but without its passes, its input and its outputs.

use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::folder::ReplayFolder;
use crate::escape::printable_path;
use crate::reproduce::Invocation;
use crate::triage::{CommandLine, OptionTable, Role};

/// A tool's command line, as it can be run now.
pub struct ReplayCommand {
    pub line: CommandLine,
    /// What it has lost since the failure, each with the reason.
    pub losses: Vec<String>,
}

impl ReplayCommand {
    /// An option whose file was written since `outputs_since` is dropped as an output. A file that is
    /// no longer in place is restored in `folder`.
    pub fn of(
        tool: &Invocation,
        table: &OptionTable,
        outputs_since: Option<SystemTime>,
        folder: &mut ReplayFolder,
    ) -> Self {
        let mut command = CommandLine::parse_with(&tool.arguments, table);
        let is_output = |role: Role, value: &Path| {
            outputs_since.is_some_and(|began| may_be_output(tool, role, value, began))
        };
        let outputs: Vec<_> = command.options().filter(|it| is_output(it.0, it.1)).collect();
        let outputs: Vec<_> = outputs.into_iter().map(|(_, value)| value.to_owned()).collect();
        command.remove(is_output);
        let unread =
            |name: &_| format!("the response file {} cannot be read again", printable_path(name));
        let mut losses: Vec<_> = tool.unread.iter().map(|name| unread(name.as_path())).collect();
        for file in &tool.named_files {
            if file.is_in_place() || outputs.contains(&file.name) {
                continue;
            }
            let restored = match command.options().any(|(_, value)| value == file.name) {
                true => folder.write_input(&file.name, |out| file.write_to(out)),
                false => Err(io::Error::other("it is not the whole value of an option")),
            };
            match restored {
                Ok(path) => command.replace_value(&file.name, &path),
                Err(error) => losses.push(format!(
                    "{} has changed or gone since the failure, and cannot be restored: {error}",
                    printable_path(&file.name)
                )),
            }
        }
        Self { line: command, losses }
    }
}

/// Whether the command wrote the option's file. It may have done so for the tool to read.
pub fn may_be_output(tool: &Invocation, role: Role, value: &Path, began: SystemTime) -> bool {
    let mut files = tool.named_files.iter();
    role != Role::Extension && files.any(|it| it.name == value && it.was_written_since(began))
}
