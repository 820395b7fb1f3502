//! Looks in a later commit for the code of earlier findings.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use visor_change::{Change, ChangedFile, FileStatus};
use visor_host::{FileError, FileSource, Redactor};

use super::anchor::{Basis, CodeAnchor, Outline};
use super::quoted::Tokens;
use crate::{Dismissal, Finding, OpenFinding};

/// The code of a pull request at one commit, in which earlier findings are searched for.
pub struct SourceAtCommit<'a> {
    pub commit: &'a str,
    pub code: &'a dyn FileSource,
    /// The pull request's change against its base, at this commit.
    pub change: &'a Change,
    /// Must hide the same secrets as when the findings were made, or their digests will not match.
    pub redactor: &'a Redactor,
}

struct IndexedFile {
    outline: Outline,
    tokens: Tokens,
    /// Caches [`Outline::lines_by_code`] for each name that the file has had. Digests include the name.
    lines_by_name: RefCell<HashMap<String, HashMap<String, Vec<u32>>>>,
}

impl IndexedFile {
    /// Returns the numbers of the lines whose text equals what the finding's first line was.
    fn lines_like(&self, finding: &Finding, anchor: &CodeAnchor) -> Vec<u32> {
        let mut by_name = self.lines_by_name.borrow_mut();
        let by_code =
            by_name.entry(finding.file.clone()).or_insert_with(|| self.outline.lines_by_code(&finding.file));
        by_code.get(&anchor.code).cloned().unwrap_or_default()
    }
}

type FileCache = HashMap<String, Result<Rc<IndexedFile>, FileError>>;

impl SourceAtCommit<'_> {
    /// Marks the findings whose code is unchanged, and updates their file and lines. It blocks on I/O.
    pub fn locate<'a>(&self, findings: impl IntoIterator<Item = &'a mut OpenFinding>) {
        let mut files = FileCache::new();
        for open in findings {
            if !open.is_unchanged && open.commit != self.commit {
                let Some(moved) = self.find(&open.finding, &mut files) else { continue };
                open.finding = moved;
            }
            open.commit = self.commit.to_owned();
            open.is_unchanged = true;
        }
    }

    /// Updates dismissed findings whose file was renamed, so that they still apply. It blocks on I/O.
    pub fn follow_renames(&self, dismissed: &mut [Dismissal]) {
        let mut files = FileCache::new();
        for Dismissal { finding, .. } in dismissed {
            let is_present = self.change.files.iter().any(|file| file.path == finding.file);
            if !is_present && let Some(moved) = self.find(finding, &mut files) {
                *finding = moved;
            }
        }
    }

    fn find(&self, finding: &Finding, files: &mut FileCache) -> Option<Finding> {
        let anchor = CodeAnchor::of(finding)?;
        if finding.path().is_none() || finding.found_in().is_some() {
            return None;
        }
        let is_its_file =
            |file: &&ChangedFile| file.path == finding.file || file.old_path.as_ref() == Some(&finding.file);
        let changed = self.change.files.iter().find(is_its_file);
        // Drop the suggested fix: it could undo later edits to the parts of its lines that were not quoted.
        let mut moved = Finding { replacement: None, ..finding.clone() };

        let quote = Tokens::quoted_by(finding, self.redactor);
        if anchor.basis == Some(Basis::RemovedQuote) {
            moved.file.clone_from(&changed?.path);
            return quote?.are_removed(changed?, self.redactor).then_some(moved);
        }
        let own = match self.read(&finding.file, files) {
            // The pull request no longer changes this file, so the finding cannot be in it.
            Ok(_) if anchor.is_in_change && changed.is_none() && self.change.omitted.is_none() => None,
            Ok(_) => Some(finding.file.as_str()),
            Err(FileError::NotFound { .. }) => None,
            // An unreadable file is no evidence that the code has changed, so the finding stays open.
            Err(_) => return Some(moved),
        };
        let search = CodeSearch { finding, anchor: &anchor, quote: quote.as_ref() };
        let mut paths = Vec::from_iter(own);
        paths.extend(self.other_candidate_files(&search, own.is_none()));
        let sources: Vec<_> =
            paths.into_iter().filter_map(|path| Some((path, self.read(path, files).ok()?))).collect();

        let (path, line) = search.best(&sources)?;
        let place = self.read(path, files).ok()?.outline.place(path, line)?;
        moved.file = path.to_owned();
        moved.end_line = finding.end_line.map(|_| line.saturating_add(finding.last_line() - finding.line));
        moved.line = line;
        moved.anchor = Some(anchor.moved_to(place).to_string());
        Some(moved)
    }

    /// Returns the other files to which the finding's code may have moved.
    fn other_candidate_files(&self, search: &CodeSearch, is_file_gone: bool) -> Vec<&str> {
        let own = &search.finding.file;
        let mut paths = Vec::new();
        if let Some(quote) = search.quote {
            let with_quote = quote.added_elsewhere(own, self.change, self.redactor);
            paths.extend(with_quote.into_iter().map(|(path, _)| path));
        }
        if is_file_gone && search.finding.needs_evidence_to_end() {
            // If the pull request added the file and later renamed it, the diff shows only an added file.
            let may_be_it = |file: &&ChangedFile| {
                file.old_path.as_ref() == Some(own)
                    || (file.status == FileStatus::Added && search.quote.is_none())
            };
            let renamed = self.change.files.iter().filter(may_be_it).map(|file| file.path.as_str());
            paths.extend(renamed.filter(|path| !paths.contains(path)).collect::<Vec<_>>());
        }
        paths
    }

    fn read(&self, path: &str, files: &mut FileCache) -> Result<Rc<IndexedFile>, FileError> {
        let read = || {
            let text = self.code.read_text(path)?;
            Ok(Rc::new(IndexedFile {
                outline: Outline::of(&text, self.redactor),
                tokens: Tokens::of(&text, self.redactor),
                lines_by_name: RefCell::default(),
            }))
        };
        files.entry(path.to_owned()).or_insert_with(read).clone()
    }
}

struct CodeSearch<'a> {
    finding: &'a Finding,
    anchor: &'a CodeAnchor,
    quote: Option<&'a Tokens>,
}

impl CodeSearch<'_> {
    /// Returns the path and the line at which the finding starts, if its code is in one of the `files`.
    fn best<'a>(&self, files: &[(&'a str, Rc<IndexedFile>)]) -> Option<(&'a str, u32)> {
        let mut places = Vec::new();
        for (path, file) in files {
            for line in self.lines_in(file) {
                places.push((self.closeness(file, line), *path == self.finding.file, *path, line));
            }
        }
        let (copies, is_distinctive) = match (&self.anchor.basis, self.quote) {
            (Some(Basis::Quote { copies }), Some(quote)) => (*copies, quote.are_distinctive()),
            (None, Some(quote)) => (self.anchor.copies(), quote.are_distinctive()),
            _ => (self.anchor.copies(), false),
        };
        let is_single_line = self.finding.last_line() == self.finding.line;
        let is_copy_gone = places.len() < copies
            && (is_single_line || matches!(self.anchor.basis, Some(Basis::Quote { .. })));

        // Code that could occur elsewhere by chance counts only if enough of its surrounding lines match too.
        let ((shared, _), is_own_file, path, line) = places
            .into_iter()
            .max_by_key(|&((shared, rank), is_own_file, ..)| (shared, is_own_file, rank))?;
        let needed = match (is_copy_gone, is_distinctive, is_own_file) {
            (true, ..) | (false, false, false) => 2,
            (false, false, true) => 1,
            (false, true, _) => 0,
        };
        (shared >= needed).then_some((path, line))
    }

    /// Returns the line at which the finding would start, for each occurrence of its code in `file`.
    fn lines_in(&self, file: &IndexedFile) -> Vec<u32> {
        let extent = self.finding.last_line() - self.finding.line;
        let first_lines = file.lines_like(self.finding, self.anchor);
        if let Some(Basis::Lines(digest)) = &self.anchor.basis {
            let is_intact =
                |&first: &u32| file.outline.digest_of(first..=first.saturating_add(extent)) == *digest;
            return first_lines.into_iter().filter(is_intact).collect();
        }
        let Some(quote) = self.quote else { return first_lines };

        let start_for = |at: RangeInclusive<u32>| {
            let starts = at.start().saturating_sub(extent).max(1)..=*at.start();
            let unedited = starts.clone().rfind(|line| first_lines.binary_search(line).is_ok());
            // An edit outside the quote still matches, but code that is commented out counts as removed.
            if unedited.is_some() || file.tokens.is_comment(*at.start()) {
                return unedited;
            }
            starts.max_by_key(|&line| self.closeness(file, line))
        };
        let lines: Vec<_> = file.tokens.find(quote).into_iter().filter_map(start_for).collect();
        // Anchors in the old format do not say if the quote was ever in the file, so fall back on the line.
        if lines.is_empty() && extent == 0 && self.anchor.basis.is_none() { first_lines } else { lines }
    }

    fn closeness(&self, file: &IndexedFile, line: u32) -> (usize, bool) {
        file.outline.place(&self.finding.file, line).map_or((0, false), |place| place.closeness(self.anchor))
    }
}
