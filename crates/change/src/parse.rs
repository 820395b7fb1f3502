//! Parses unified diffs, as written by git, `diff -u` and `git format-patch`.

mod names;
mod series;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use self::series::{BlobIds, Series};
use crate::error::Result;
use crate::{Change, ChangeError, ChangedFile, FileStatus, Hunk, LineKind, Patch};

/// The first digits of git's id for an empty file, with SHA-1 and with SHA-256.
const EMPTY_BLOBS: [&str; 2] = ["e69d", "473a"];
/// The prefixes of the header lines that name a file.
const HEADERS: [&str; 4] = ["diff ", "+++ ", "Binary files ", "Only in "];

impl Change {
    /// Reads a unified diff. Empty input is an empty change; a damaged diff is an error naming the line.
    pub fn parse_diff(bytes: &[u8]) -> Result<Self> {
        let text = visor_host::text(bytes);
        let text = without_colour(&text);
        let mut lines: Vec<&str> = text.split_terminator('\n').collect();
        // If a header ends in CRLF, the whole diff was saved that way, and the carriage returns are dropped.
        // If only hunks have them, they belong to the changed file.
        let header = lines.iter().find(|line| HEADERS.iter().any(|start| line.starts_with(start)));
        if header.is_some_and(|header| header.ends_with('\r')) {
            lines.iter_mut().for_each(|line| *line = line.strip_suffix('\r').unwrap_or(line));
        }
        DiffParser { lines, next: 0, blobs: None }.change()
    }
}

/// Removes colour codes, but only if some line starts with one, as the lines of a coloured diff do. Otherwise
/// they are part of the changed file.
fn without_colour(text: &str) -> Cow<'_, str> {
    if !text.lines().any(|line| line.starts_with("\x1b[")) {
        return Cow::Borrowed(text);
    }
    fn after_code(part: &str) -> &str {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        rest.strip_prefix(['m', 'K']).unwrap_or(part)
    }
    let mut parts = text.split("\x1b[");
    Cow::Owned(parts.next().into_iter().chain(parts.map(after_code)).collect())
}

struct DiffParser<'a> {
    lines: Vec<&'a str>,
    next: usize,
    /// Git's ids for the old and new content of the file that was just read, if its header has them.
    blobs: Option<BlobIds<'a>>,
}

/// What the lines after `diff --git` say about a file.
#[derive(Default)]
struct GitHeader {
    status: Option<FileStatus>,
    old_path: Option<String>,
    path: Option<String>,
    mode_changed: bool,
    content_changed: bool,
}

impl<'a> DiffParser<'a> {
    fn peek(&self, ahead: usize) -> Option<&'a str> {
        self.lines.get(self.next + ahead).copied()
    }

    fn starts(&self, ahead: usize, prefix: &str) -> bool {
        self.peek(ahead).is_some_and(|line| line.starts_with(prefix))
    }

    fn error(&self, problem: impl Into<String>) -> ChangeError {
        ChangeError::Diff { line: (self.next + 1).min(self.lines.len()), problem: problem.into() }
    }

    fn change(mut self) -> Result<Change> {
        let mut series = Series::default();
        let mut not_shown = Vec::new();
        while let Some(line) = self.peek(0) {
            let start = self.next + 1;
            if let Some(file) = self.file(line)? {
                let pushed = series.push(file, self.blobs.take());
                pushed.map_err(|error| ChangeError::Diff { line: start, problem: error.to_string() })?;
                continue;
            }
            not_shown.extend(line.strip_prefix("Only in ").map(|place| place.replacen(": ", "/", 1)));
            self.next += 1;
            if line.starts_with("From ") && line.ends_with("Mon Sep 17 00:00:00 2001") {
                // This line starts a mail. Its commit message is skipped, since that may quote a diff.
                while self.peek(0).is_some_and(|line| line != "---" && !line.starts_with("diff --git ")) {
                    self.next += 1;
                }
            }
        }
        if series.is_empty()
            && not_shown.is_empty()
            && let Some(first) = self.lines.iter().position(|line| !line.trim().is_empty())
        {
            self.next = first;
            return Err(self.error("this is not a unified diff; make one with `git diff` or `diff -u`"));
        }
        let omitted = (!not_shown.is_empty()).then(|| {
            format!("The diff names {} without the content; make it with `diff -ruN`.", not_shown.join(", "))
        });
        Ok(Change { files: series.into_files(), omitted })
    }

    fn file(&mut self, line: &str) -> Result<Option<ChangedFile>> {
        if let Some(names) = line.strip_prefix("diff --git ") {
            self.git_file(names).map(Some)
        } else if line.starts_with("diff --cc ") || line.starts_with("diff --combined ") {
            Err(self.error("this is the combined diff of a merge; use `git diff` against one parent"))
        } else if line.starts_with("--- ") && self.starts(1, "+++ ") {
            self.plain_file().map(Some)
        } else if line.starts_with("@@ -") {
            Err(self.error("this hunk follows no `---` and `+++` lines, so the diff is damaged"))
        } else if self.peek(1).is_none() && self.next > 0 && is_cut_header(line) {
            Err(self.error("the diff ends inside a file's header, so it was cut short"))
        } else if let Some((path, status)) = names::of_binary_notice(line) {
            self.next += 1;
            Ok(Some(ChangedFile::new(path, status, Patch::Binary)))
        } else {
            Ok(None)
        }
    }

    fn plain_file(&mut self) -> Result<ChangedFile> {
        let (path, status) = names::of_sides(&self.lines[self.next][4..], &self.lines[self.next + 1][4..]);
        self.next += 2;
        let patch = self.hunks(&path)?;
        Ok(ChangedFile::new(path, status, Patch::Text(patch)))
    }

    fn git_file(&mut self, names: &str) -> Result<ChangedFile> {
        self.next += 1;
        let header = self.git_header();
        let path = header.path.or_else(|| names::of_git_line(names));
        let mut file = if self.starts(0, "--- ") && self.starts(1, "+++ ") {
            self.plain_file()?
        } else if let Some((path, status)) = self.peek(0).and_then(names::of_binary_notice) {
            self.next += 1;
            ChangedFile::new(path, status, Patch::Binary)
        } else if self.peek(0) == Some("GIT binary patch") {
            self.next += 1;
            ChangedFile::new("", FileStatus::Modified, Patch::Binary)
        } else if !header.content_changed && (header.mode_changed || header.status.is_some()) {
            ChangedFile::new("", FileStatus::Modified, Patch::Text(String::new()))
        } else {
            let name = path.as_deref().unwrap_or(names);
            return Err(self.error(format!("the changes to {name} are missing, so the diff was cut short")));
        };
        file.path = path.unwrap_or(file.path);
        file.status = header.status.unwrap_or(file.status);
        file.old_path = header.old_path;
        Ok(file)
    }

    fn git_header(&mut self) -> GitHeader {
        let mut header = GitHeader::default();
        while let Some(line) = self.peek(0) {
            let after = |prefix: &str| line.strip_prefix(prefix);
            if let Some(name) = after("rename from ") {
                header.old_path = Some(names::unquoted(name));
            } else if let Some(name) = after("rename to ").or(after("copy to ")) {
                let is_copy = line.starts_with("copy");
                header.status = Some(if is_copy { FileStatus::Added } else { FileStatus::Renamed });
                header.path = Some(names::unquoted(name));
            } else if line.starts_with("new file mode ") || line.starts_with("deleted file mode ") {
                let is_new = line.starts_with("new");
                header.status = Some(if is_new { FileStatus::Added } else { FileStatus::Removed });
                header.content_changed = true;
            } else if line.starts_with("new mode ") {
                header.mode_changed = true;
            } else if let Some(ids) = after("index ") {
                let no_content = |id: &str| {
                    id.starts_with("0000") || EMPTY_BLOBS.iter().any(|empty| id.starts_with(empty))
                };
                self.blobs = ids.split(' ').next().and_then(|ids| ids.split_once(".."));
                header.content_changed = !ids.split("..").all(no_content);
            } else if let Some(score) = after("similarity index ") {
                header.content_changed = score != "100%";
            } else if !["old mode ", "copy from ", "dissimilarity "].iter().any(|key| line.starts_with(key)) {
                break;
            }
            self.next += 1;
        }
        header
    }

    /// Reads the hunks of one file, and checks each against the line counts in its `@@` line.
    fn hunks(&mut self, path: &str) -> Result<String> {
        let mut patch: Vec<&str> = Vec::new();
        let mut previous_end = 0;
        while patch.is_empty() || self.starts(0, "@@") {
            let Some(hunk) = self.peek(0).and_then(Hunk::from_header) else {
                return Err(self.error(format!("expected a hunk of {path}, starting like `@@ -1,4 +1,5 @@`")));
            };
            if hunk.old_lines_before() < previous_end {
                return Err(self.error(format!("this hunk of {path} starts before the one above it ends")));
            }
            previous_end = hunk.old_lines_before() + hunk.old_lines;
            patch.push(hunk.header);
            self.next += 1;
            let body = patch.len();
            self.hunk_body(&hunk, path, &mut patch)?;
            // A `--word-diff` passes the checks above, because its indented code looks like unchanged lines.
            if !patch[body..].iter().any(|line| line.starts_with(['+', '-'])) {
                let problem =
                    format!("a hunk of {path} changes no line; make the diff without `--word-diff`");
                return Err(self.error(problem));
            }
        }
        let next_file = self.starts(0, "--- ") && (self.starts(1, "+++ ") || self.peek(1).is_none());
        let mail_signature = matches!(self.peek(0), Some("-- " | "--"));
        let stray =
            self.peek(0).is_some_and(|line| line.starts_with(['+', '-', ' ']) && !line.trim().is_empty());
        if stray && !next_file && !mail_signature {
            return Err(self.error(format!("a hunk of {path} is longer than its `@@` line says")));
        }
        Ok(patch.join("\n"))
    }

    fn hunk_body(&mut self, hunk: &Hunk, path: &str, patch: &mut Vec<&'a str>) -> Result<()> {
        let (mut old_left, mut new_left) = (i64::from(hunk.old_lines), i64::from(hunk.new_lines));
        // A line that starts with a backslash says that the file lacks a final newline.
        while old_left > 0 || new_left > 0 || self.starts(0, "\\") {
            let Some(line) = self.peek(0) else {
                return Err(self.error(format!("the diff ends inside a hunk of {path}, so it was cut short")));
            };
            let kind = LineKind::of(line);
            old_left -= i64::from(matches!(kind, Some(LineKind::Context | LineKind::Removed)));
            new_left -= i64::from(matches!(kind, Some(LineKind::Context | LineKind::Added)));
            if old_left < 0 || new_left < 0 || (kind.is_none() && !line.starts_with('\\')) {
                let problem = format!("a hunk of {path} does not have the lines that its `@@` line counts");
                return Err(self.error(problem));
            }
            patch.push(if line.is_empty() { " " } else { line });
            self.next += 1;
        }
        Ok(())
    }
}

fn is_cut_header(line: &str) -> bool {
    line.starts_with("--- ")
        || line.starts_with("diff ")
        || (!line.is_empty() && "diff --git ".starts_with(line))
}
