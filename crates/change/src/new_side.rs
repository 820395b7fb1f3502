//! The files as they are after a diff, whether or not the diff has been applied to the disk.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use visor_host::{FileError, FileSource};

use crate::{Change, ChangedFile, FileStatus, Hunk, Line};

/// The highest line number at which a hunk may start. The unknown lines before a hunk are filled with empty
/// ones, so without a limit a tiny diff could use up memory.
const MAX_LINE: u32 = 2_000_000;

impl Change {
    /// Returns the project's files as they are after this change, which was read from a diff.
    ///
    /// A changed file is read from `disk` if it agrees with the diff, and patched in memory if it is the
    /// old version. Otherwise it has the lines that the hunks show, and the unknown lines are empty.
    pub fn new_side(&self, disk: Arc<dyn FileSource>) -> Arc<dyn FileSource> {
        let (removed, present): (Vec<_>, Vec<_>) =
            self.files.iter().partition(|file| file.status == FileStatus::Removed);
        let renamed = present.iter().filter_map(|file| file.old_path.clone());
        Arc::new(NewSide {
            gone: removed.iter().map(|file| file.path.clone()).chain(renamed).collect(),
            changed: present.into_iter().map(|file| (file.path.clone(), file.clone())).collect(),
            disk,
        })
    }
}

struct NewSide {
    changed: BTreeMap<String, ChangedFile>,
    gone: HashSet<String>,
    disk: Arc<dyn FileSource>,
}

impl FileSource for NewSide {
    fn read(&self, path: &str) -> Result<Vec<u8>, FileError> {
        let Some(file) = self.changed.get(path) else {
            return self.disk.read(&self.real_path(path)?);
        };
        let on_disk = self.disk.read(path).or_else(|error| match &file.old_path {
            Some(old_path) => self.disk.read(old_path),
            None => Err(error),
        });
        let hunks = file.hunks();
        if hunks.is_empty() {
            return on_disk;
        }
        if hunks.iter().any(|hunk| hunk.new_start > MAX_LINE) {
            let cause = format!("the diff changes it beyond line {MAX_LINE}");
            return Err(FileError::Unreadable { path: path.to_owned(), cause });
        }
        if let Ok(bytes) = on_disk
            && file.status != FileStatus::Added
        {
            let text = visor_host::text(&bytes);
            let lines: Vec<&str> = text.lines().collect();
            // If a hunk only extends or shortens the file, the file can match both sides. The side with more
            // matching lines is then the version on disk.
            let old = count_matches(&hunks, &lines, |line| line.old);
            let new = count_matches(&hunks, &lines, |line| line.new);
            if old > new {
                return Ok(patched(&hunks, &lines).into_bytes());
            } else if new.is_some() {
                return Ok(bytes);
            }
        }
        Ok(from_hunks(&hunks).into_bytes())
    }

    fn list(&self) -> Result<Vec<String>, FileError> {
        let mut paths = self.disk.list()?;
        paths.retain(|path| !self.gone.contains(path) && !self.changed.contains_key(path));
        paths.extend(self.changed.keys().cloned());
        paths.sort();
        Ok(paths)
    }

    fn real_path(&self, path: &str) -> Result<String, FileError> {
        if self.changed.contains_key(path) {
            Ok(path.to_owned())
        } else if self.gone.contains(path) {
            Err(FileError::NotFound { path: path.to_owned() })
        } else {
            self.disk.real_path(path)
        }
    }
}

/// Returns how many lines the hunks show of the old or the new `side`, or `None` if `file` differs in any.
fn count_matches(hunks: &[Hunk], file: &[&str], side: fn(&Line) -> Option<u32>) -> Option<usize> {
    let mut count = 0;
    for line in hunks.iter().flat_map(|hunk| &hunk.lines) {
        let Some(number) = side(line) else { continue };
        if file.get((number as usize).checked_sub(1)?) != Some(&line.text) {
            return None;
        }
        count += 1;
    }
    Some(count)
}

fn patched(hunks: &[Hunk], old: &[&str]) -> String {
    let mut new: Vec<&str> = Vec::new();
    let mut copied = 0;
    for hunk in hunks {
        let before = hunk.old_lines_before() as usize;
        new.extend(old.get(copied..before).unwrap_or_default());
        new.extend(hunk.lines.iter().filter(|line| line.new.is_some()).map(|line| line.text));
        copied = before + hunk.old_lines as usize;
    }
    new.extend(old.get(copied..).unwrap_or_default());
    new.into_iter().flat_map(|line| [line, "\n"]).collect()
}

fn from_hunks(hunks: &[Hunk]) -> String {
    let mut text = String::new();
    let mut written = 0;
    for line in hunks.iter().flat_map(|hunk| &hunk.lines) {
        if let Some(number) = line.new.filter(|number| *number > written) {
            text.extend(std::iter::repeat_n('\n', (number - written - 1) as usize));
            text.extend([line.text, "\n"]);
            written = number;
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use visor_host::MemoryFiles;

    use super::*;

    fn new_text(disk: (&str, &str)) -> String {
        let change = Change::parse_diff(b"--- a/f\n+++ b/f\n@@ -2,2 +2,3 @@\n b\n c\n+new\n").unwrap();
        change.new_side(Arc::new(MemoryFiles::from([disk]))).read_text("f").unwrap()
    }

    #[test]
    fn a_diff_gives_the_same_file_applied_or_not() {
        assert_eq!(new_text(("f", "a\nb\nc\n")), "a\nb\nc\nnew\n");
        assert_eq!(new_text(("f", "a\nb\nc\nnew\n")), "a\nb\nc\nnew\n");
    }

    #[test]
    fn an_absent_or_unrelated_file_has_only_the_lines_of_the_hunks() {
        assert_eq!(new_text(("other", "")), "\nb\nc\nnew\n");
        assert_eq!(new_text(("f", "x\ny\nz\n")), "\nb\nc\nnew\n");
    }
}
