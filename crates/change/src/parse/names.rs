//! Reads the file names in a diff's headers, which may have quotes, prefixes such as `a/`, and timestamps.

use crate::FileStatus;

const NO_FILE: &str = "/dev/null";

/// Returns the name in `diff --git a/name b/name`, if both sides have the same one.
pub(super) fn of_git_line(names: &str) -> Option<String> {
    /// Names may hold spaces, so any space could separate the two. Only those near the middle are tried.
    const MAX_PREFIX_DIFFERENCE: usize = 256;
    let splits =
        names.match_indices(' ').filter(|(at, _)| at.abs_diff(names.len() / 2) < MAX_PREFIX_DIFFERENCE);
    splits
        .map(|(at, _)| (unquoted(&names[..at]), unquoted(&names[at + 1..])))
        .find_map(|(old, new)| Some(common_name(&old, &new)?.trim_start_matches("./").to_owned()))
}

/// Returns a file's name and status, given the text after `---` and after `+++`.
pub(super) fn of_sides(old: &str, new: &str) -> (String, FileStatus) {
    let ((old, old_exists), (new, new_exists)) = (side(old), side(new));
    let status = match (old_exists, new_exists) {
        (false, _) => FileStatus::Added,
        (_, false) => FileStatus::Removed,
        _ => FileStatus::Modified,
    };
    let name = match (common_name(&old, &new), old.strip_prefix("a/"), new.strip_prefix("b/")) {
        (Some(name), ..) => name,
        (_, old_name, _) if new == NO_FILE => old_name.unwrap_or(&old),
        (_, old_name, Some(new_name)) if old_name.is_some() || old == NO_FILE => new_name,
        _ => &new,
    };
    (name.trim_start_matches("./").to_owned(), status)
}

/// Returns the file's name and status from the line `Binary files a/name and b/name differ`.
pub(super) fn of_binary_notice(line: &str) -> Option<(String, FileStatus)> {
    let names = line.strip_prefix("Binary files ")?.strip_suffix(" differ")?;
    let (at, and) = names.match_indices(" and ").min_by_key(|(at, _)| at.abs_diff(names.len() / 2))?;
    Some(of_sides(&names[..at], &names[at + and.len()..]))
}

/// Returns the name in a `---` or `+++` header, and whether the file exists on that side. `diff -N` marks a
/// missing file with the date 1970-01-01.
fn side(header: &str) -> (String, bool) {
    let (name, time) = header.split_once('\t').unwrap_or_else(|| without_tab(header));
    let at_epoch = ["1970-01-01 ", "1969-12-31 "].iter().any(|day| time.starts_with(day));
    // Git and GNU diff quote a name that has a backslash, so an unquoted backslash is a Windows separator.
    let path = if name.starts_with('"') { unquoted(name) } else { name.replace('\\', "/") };
    (path, name != NO_FILE && !(at_epoch && time.contains(":00.000000000")))
}

/// Splits a header into name and time when it was copied from a terminal, which turns its tab into spaces.
fn without_tab(header: &str) -> (&str, &str) {
    const TIME: &[u8] = b" 0000-00-00 00:00:00";
    let shape = |byte: &u8| if byte.is_ascii_digit() { b'0' } else { *byte };
    let at =
        header.as_bytes().windows(TIME.len()).rposition(|it| it.iter().map(shape).eq(TIME.iter().copied()));
    let (name, time) = header.split_at(at.unwrap_or(header.len()));
    (name.trim_end_matches(' '), time.trim_start())
}

/// Returns the name that both sides share, either whole or after prefixes such as `a/` and `b/`.
fn common_name<'a>(old: &str, new: &'a str) -> Option<&'a str> {
    if old == new {
        return Some(new);
    }
    let (old, new) = (old.split_once('/')?.1, new.split_once('/')?.1);
    (old == new).then_some(new)
}

/// Undoes the C-style quoting that git and diff give unusual names.
pub(super) fn unquoted(name: &str) -> String {
    let Some(inner) = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return name.to_owned();
    };
    let mut bytes = Vec::new();
    let mut rest = inner.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                (((a - b'0') << 6) | ((b - b'0') << 3) | (c - b'0'), 4)
            }
            // The escapes `\a` to `\r` stand for the control characters 7 to 13, in this order.
            [b'\\', letter, ..] => {
                let position = b"abtnvfr".iter().position(|escape| *escape == letter);
                (position.map_or(letter, |position| 7 + position as u8), 2)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
