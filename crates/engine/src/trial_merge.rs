//! Translates between the head of a pull request and the trial merge that its job has checked out.
//!
//! Programs see the merge, which also has what the base has gained since the branch left it. The change,
//! and every finding that is published, count lines as the head does.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use similar::{DiffTag, TextDiff};
use visor_change::{Change, ChangedFile, FileStatus, Patch};
use visor_findings::Finding;
use visor_host::{FileError, FileSource};

use crate::Job;

/// After this long, the comparison of a file settles for a coarser answer.
const DIFF_TIMEOUT: Duration = Duration::from_secs(5);
/// The share of its lines that a file keeps when it counts as renamed, as in git.
const RENAME_SIMILARITY: f32 = 0.5;

/// The two sets of files, compared one by one as they are needed. Its calls block.
pub struct TrialMerge {
    head: Arc<dyn FileSource>,
    merged: Arc<dyn FileSource>,
    change: Arc<Change>,
    /// The head's and the merge's path of each changed file that the base has renamed.
    renames: OnceLock<Vec<(String, String)>>,
    /// By the head's path; `None` where the lines are the same.
    lines: Mutex<HashMap<String, Option<Arc<Lines>>>>,
    merged_change: OnceLock<Arc<Change>>,
}

/// For each line of one version of a file, counted from 1, the nearest line of the other.
struct Lines {
    in_merge: Vec<u32>,
    in_head: Vec<u32>,
}

impl TrialMerge {
    /// `merged` is `head` merged into the base, and `change` is what `head` changes.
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

    /// Gives a program's finding the path and the lines that it has in the head.
    pub(crate) fn move_to_head(&self, finding: &mut Finding) {
        if let Some((in_head, _)) = self.renames().iter().find(|(_, merged)| *merged == finding.file) {
            finding.file.clone_from(in_head);
        }
        if let Some(lines) = finding.is_located().then(|| self.lines_of(&finding.file)).flatten() {
            finding.line = translate(&lines.in_head, finding.line);
            finding.end_line = finding.end_line.map(|line| translate(&lines.in_head, line));
        }
    }

    /// The change with the paths and the line numbers of the merge.
    fn merged_change(&self) -> Arc<Change> {
        let in_merge = |file: &ChangedFile| {
            let mut file = file.clone();
            let has_lines = file.status != FileStatus::Removed && file.patch.text().is_some();
            if let Some(lines) = has_lines.then(|| self.lines_of(&file.path)).flatten() {
                file.patch = Patch::Text(renumbered(&file, &lines.in_merge));
            }
            file.path = self.path_in_merge(&file.path).to_owned();
            file
        };
        let translate = || {
            Arc::new(Change {
                files: self.change.files.iter().map(in_merge).collect(),
                ..Change::clone(&self.change)
            })
        };
        self.merged_change.get_or_init(translate).clone()
    }

    fn path_in_merge<'a>(&'a self, path: &'a str) -> &'a str {
        self.renames().iter().find(|(in_head, _)| in_head == path).map_or(path, |(_, merged)| merged)
    }

    fn lines_of(&self, path: &str) -> Option<Arc<Lines>> {
        let compare = || {
            let merged = self.merged.read_text(self.path_in_merge(path)).ok()?;
            let head = self.head.read_text(path).ok()?;
            (!head.lines().eq(merged.lines())).then(|| Arc::new(Lines::between(&head, &merged)))
        };
        let mut known = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(path.to_owned()).or_insert_with(compare).clone()
    }

    fn renames(&self) -> &[(String, String)] {
        self.renames.get_or_init(|| {
            let present = self.change.files.iter().filter(|file| file.status != FileStatus::Removed);
            let is_missing =
                |file: &&ChangedFile| matches!(self.merged.read(&file.path), Err(FileError::NotFound { .. }));
            let missing: Vec<_> = present.filter(is_missing).collect();
            if missing.is_empty() {
                return Vec::new();
            }
            let in_head: HashSet<_> = self.head.list().unwrap_or_default().into_iter().collect();
            let mut gained = self.merged.list().unwrap_or_default();
            gained.retain(|path| !in_head.contains(path));
            missing
                .iter()
                .filter_map(|file| Some((file.path.clone(), self.most_like(&file.path, &gained)?)))
                .collect()
        })
    }

    /// The one of the merge's `candidates` that the head's file at `path` has become.
    fn most_like(&self, path: &str, candidates: &[String]) -> Option<String> {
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

impl Lines {
    fn between(head: &str, merged: &str) -> Self {
        let (head, merged): (Vec<_>, Vec<_>) = (head.lines().collect(), merged.lines().collect());
        let mut lines = Self { in_merge: Vec::new(), in_head: Vec::new() };
        for op in TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&head, &merged).ops() {
            let (tag, old, new) = op.as_tag_tuple();
            // A line that only one version has goes to where the other would have it.
            let step = usize::from(tag == DiffTag::Equal);
            let number = |index: usize, length: usize| (index + 1).min(length).max(1) as u32;
            lines
                .in_merge
                .extend((0..old.len()).map(|offset| number(new.start + offset * step, merged.len())));
            lines.in_head.extend((0..new.len()).map(|offset| number(old.start + offset * step, head.len())));
        }
        lines
    }
}

fn translate(table: &[u32], line: u32) -> u32 {
    (line as usize).checked_sub(1).and_then(|index| table.get(index)).copied().unwrap_or(line)
}

/// The file's patch with a hunk for each line, since the base may have put lines between them.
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

impl Job {
    /// `change` with the paths and the line numbers of the files that programs see.
    pub async fn as_programs_see(&self, change: Arc<Change>) -> Arc<Change> {
        let Some(merge) = self.session.shared.run.trial_merge.clone() else { return change };
        tokio::task::spawn_blocking(move || merge.merged_change()).await.unwrap_or(change)
    }
}
