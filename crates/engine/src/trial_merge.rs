//! Translates positions between a pull request's head and its merge into the base, which CI checks out.
//!
//! Programs see the merge, which includes the base branch's newer commits, so its line numbers can differ.
//! The diff and all published findings use the paths and line numbers of the head.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use similar::{DiffTag, TextDiff};
use visor_change::{Change, ChangedFile, FileStatus, Patch};
use visor_findings::Finding;
use visor_host::{FileError, FileSource};

/// If comparing two versions of a file takes longer than this, a less exact diff is used.
const DIFF_TIMEOUT: Duration = Duration::from_secs(5);
/// The share of lines that two files must have in common to count as a rename. It is git's default.
const RENAME_SIMILARITY: f32 = 0.5;

/// The files of the head and of the merge. Each file is compared when it is first needed, which blocks.
pub struct TrialMerge {
    head: Arc<dyn FileSource>,
    merged: Arc<dyn FileSource>,
    change: Arc<Change>,
    /// For each changed file that the base branch has renamed, its paths in the head and in the merge.
    renames: OnceLock<Vec<(String, String)>>,
    /// The line map of each file, by its path in the head. It is `None` if the two versions are the same.
    lines: Mutex<HashMap<String, Option<Arc<LineMap>>>>,
    merged_change: OnceLock<Arc<Change>>,
}

/// Maps each line of a file in the head to the nearest line in the merge, and back. Line numbers start at 1.
struct LineMap {
    in_merge: Vec<u32>,
    in_head: Vec<u32>,
}

impl TrialMerge {
    pub fn new(head: Arc<dyn FileSource>, merged: Arc<dyn FileSource>, change: Arc<Change>) -> Self {
        Self {
            head,
            merged,
            change,
            renames: OnceLock::new(),
            lines: Mutex::default(),
            merged_change: OnceLock::new(),
        }
    }

    /// Changes a finding's path and lines from those of the merge to those of the head.
    pub(crate) fn move_to_head(&self, finding: &mut Finding) {
        if let Some((in_head, _)) = self.renames().iter().find(|(_, merged)| *merged == finding.file) {
            finding.file.clone_from(in_head);
        }
        if finding.is_located()
            && let Some(lines) = self.line_map(&finding.file)
        {
            finding.line = translate(&lines.in_head, finding.line);
            finding.end_line = finding.end_line.map(|line| translate(&lines.in_head, line));
        }
    }

    /// Returns the change with the paths and line numbers that its files have in the merge.
    pub(crate) fn merged_change(&self) -> Arc<Change> {
        let translate = || {
            let mut change = Change::clone(&self.change);
            for file in &mut change.files {
                let has_lines = file.status != FileStatus::Removed && file.patch.text().is_some();
                if has_lines && let Some(lines) = self.line_map(&file.path) {
                    file.patch = Patch::Text(renumbered(file, &lines.in_merge));
                }
                file.path = self.path_in_merge(&file.path).to_owned();
            }
            Arc::new(change)
        };
        self.merged_change.get_or_init(translate).clone()
    }

    fn path_in_merge<'a>(&'a self, path: &'a str) -> &'a str {
        self.renames().iter().find(|(in_head, _)| in_head == path).map_or(path, |(_, merged)| merged)
    }

    fn line_map(&self, path: &str) -> Option<Arc<LineMap>> {
        let compare = || {
            let merged = self.merged.read_text(self.path_in_merge(path)).ok()?;
            let head = self.head.read_text(path).ok()?;
            (!head.lines().eq(merged.lines())).then(|| Arc::new(LineMap::between(&head, &merged)))
        };
        self.lines.lock().entry(path.to_owned()).or_insert_with(compare).clone()
    }

    fn renames(&self) -> &[(String, String)] {
        self.renames.get_or_init(|| {
            let present = self.change.files.iter().filter(|file| file.status != FileStatus::Removed);
            let is_missing =
                |path: &&String| matches!(self.merged.read(path), Err(FileError::NotFound { .. }));
            let mut missing = present.map(|file| &file.path).filter(is_missing).peekable();
            if missing.peek().is_none() {
                return Vec::new();
            }
            let in_head: HashSet<_> = self.head.list().unwrap_or_default().into_iter().collect();
            let mut gained = self.merged.list().unwrap_or_default();
            gained.retain(|path| !in_head.contains(path));
            missing.filter_map(|path| Some((path.clone(), self.most_similar(path, &gained)?))).collect()
        })
    }

    /// Returns the merge's file among `candidates` that is similar enough to be the head's `path`, renamed.
    fn most_similar(&self, path: &str, candidates: &[String]) -> Option<String> {
        let head = self.head.read_text(path).ok()?;
        let own: HashSet<_> = head.lines().collect();
        let similarity = |candidate: &String| {
            let text = self.merged.read_text(candidate).unwrap_or_default();
            let theirs: HashSet<_> = text.lines().collect();
            own.intersection(&theirs).count() as f32 / own.len().max(theirs.len()).max(1) as f32
        };
        let scored = candidates.iter().map(|candidate| (similarity(candidate), candidate));
        let (best, candidate) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
        (best >= RENAME_SIMILARITY).then(|| candidate.clone())
    }
}

impl LineMap {
    fn between(head: &str, merged: &str) -> Self {
        let (head, merged): (Vec<_>, Vec<_>) = (head.lines().collect(), merged.lines().collect());
        let mut lines = Self { in_merge: Vec::new(), in_head: Vec::new() };
        for op in TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&head, &merged).ops() {
            let (tag, old, new) = op.as_tag_tuple();
            // Lines that exist in only one version all map to the place where the other version lacks them.
            let step = usize::from(tag == DiffTag::Equal);
            let number = |index: usize, length: usize| (index + 1).min(length).max(1) as u32;
            lines.in_merge.extend((0..old.len()).map(|i| number(new.start + i * step, merged.len())));
            lines.in_head.extend((0..new.len()).map(|i| number(old.start + i * step, head.len())));
        }
        lines
    }
}

fn translate(table: &[u32], line: u32) -> u32 {
    (line as usize).checked_sub(1).and_then(|index| table.get(index)).copied().unwrap_or(line)
}

/// Returns the file's patch with the merge's line numbers. Each line gets its own hunk, because the base
/// branch may have inserted lines between them.
fn renumbered(file: &ChangedFile, in_merge: &[u32]) -> String {
    let mut patch = String::new();
    for hunk in file.hunks() {
        let mut last = translate(in_merge, hunk.new_start).saturating_sub(1);
        for line in &hunk.lines {
            last = line.new.map_or(last, |number| translate(in_merge, number));
            let old = line.old.map_or("0,0".to_owned(), |number| format!("{number},1"));
            let length = u32::from(line.new.is_some());
            patch += &format!("@@ -{old} +{last},{length} @@\n{}{}\n", line.kind.sign(), line.text);
        }
    }
    patch
}
