//! The text of `/proc/PID/maps`, which a minidump holds a copy of.

use super::discover::MappedFile;
use super::locate::split_deleted;
use super::{Addr, FileOffset, Mapping};

/// The text of `maps`, as the address space and the files in it.
pub fn parse_maps(text: &[u8]) -> (Vec<Mapping>, Vec<MappedFile>) {
    let lines = text.split(|&byte| byte == b'\n').filter_map(parse_mapping);
    let (mappings, files): (_, Vec<_>) = lines.unzip();
    (mappings, files.into_iter().flatten().collect())
}

/// `start-end perms offset device inode   path`
pub fn parse_mapping(line: &[u8]) -> Option<(Mapping, Option<MappedFile>)> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut bounds = fields.next()?.split(|&byte| byte == b'-').map(hex);
    let range = Some(Addr(bounds.next()??)..Addr(bounds.next()??)).filter(|it| !it.is_empty())?;
    let permissions = fields.next()?;
    let offset = FileOffset(hex(fields.next()?)?);
    let name = fields.nth(2).unwrap_or_default().trim_ascii_start();
    let file = name.starts_with(b"/").then(|| {
        let (path, deleted) = split_deleted(name);
        MappedFile { range: range.clone(), offset, path, deleted }
    });
    let mapping = Mapping {
        range,
        readable: permissions.contains(&b'r'),
        writable: permissions.contains(&b'w'),
        executable: permissions.contains(&b'x'),
        file: file.as_ref().map(|file| (file.path.clone(), offset)),
    };
    Some((mapping, file))
}

pub fn hex(digits: &[u8]) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
