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

/// One commit of a pull request.
pub struct SourceAtCommit<'a> {
    /// Its id.
    pub commit: &'a str,
    /// Its files.
    pub code: &'a dyn FileSource,
    /// What it changes against the base.
    pub change: &'a Change,
    /// Hides the secrets that were hidden when the findings were made.
    pub masker: &'a Redactor,
}

struct IndexedFile {
    outline: Outline,
    tokens: Tokens,
    /// See [`Outline::lines_by_code`]. An anchor's code depends on the name that the file had at the time.
    lines_by_name: RefCell<HashMap<String, HashMap<String, Vec<u32>>>>,
}

impl IndexedFile {
    /// The lines that read as the first line of the finding did.
    fn lines_like(&self, finding: &Finding, anchor: &CodeAnchor) -> Vec<u32> {
        let mut by_name = self.lines_by_name.borrow_mut();
        let by_code =
            by_name.entry(finding.file.clone()).or_insert_with(|| self.outline.lines_by_code(&finding.file));
        by_code.get(&anchor.code).cloned().unwrap_or_default()
    }
}

type FileCache = HashMap<String, Result<Rc<IndexedFile>, FileError>>;

impl SourceAtCommit<'_> {
    /// Marks the findings whose code is unchanged, and moves them to where that code is now. It blocks.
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

    /// Moves the dismissed findings whose file has been renamed, so that they are known again. It blocks.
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
        // The lines may differ outside the quote, and a fix would write over that.
        let mut moved = Finding { replacement: None, ..finding.clone() };

        let quote = Tokens::quoted_by(finding, self.masker);
        if anchor.basis == Some(Basis::RemovedQuote) {
            moved.file.clone_from(&changed?.path);
            return quote?.are_removed(changed?, self.masker).then_some(moved);
        }
        let own = match self.read(&finding.file, files) {
            // The pull request has taken back all that it did to the file.
            Ok(_) if anchor.is_in_change && changed.is_none() && self.change.omitted.is_none() => None,
            Ok(_) => Some(finding.file.as_str()),
            Err(FileError::NotFound { .. }) => None,
            // Nothing shows that the code of an unreadable file has changed.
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

    /// The other files to which the code may have moved. Any tool but a model finds it there by itself.
    fn other_candidate_files(&self, search: &CodeSearch, is_file_gone: bool) -> Vec<&str> {
        let own = &search.finding.file;
        let mut paths = Vec::new();
        if let Some(quote) = search.quote {
            paths.extend(
                quote.added_elsewhere(own, self.change, self.masker).into_iter().map(|(path, _)| path),
            );
        }
        if is_file_gone && search.finding.needs_evidence_to_end() {
            // A file that the change itself added is, once renamed, just another added file.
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
                outline: Outline::of(&text, self.masker),
                tokens: Tokens::of(&text, self.masker),
                lines_by_name: RefCell::default(),
            }))
        };
        files.entry(path.to_owned()).or_insert_with(read).clone()
    }
}

/// What is known of one finding's code.
struct CodeSearch<'a> {
    finding: &'a Finding,
    anchor: &'a CodeAnchor,
    quote: Option<&'a Tokens>,
}

impl CodeSearch<'_> {
    /// The path and the line at which the finding now starts, if its code is in one of the `files`.
    fn best<'a>(&self, files: &[(&'a str, Rc<IndexedFile>)]) -> Option<(&'a str, u32)> {
        let mut places = Vec::new();
        for (path, file) in files {
            let is_own_file = *path == self.finding.file;
            places.extend(
                self.lines_in(file)
                    .into_iter()
                    .map(|line| (self.closeness(file, line), is_own_file, *path, line)),
            );
        }
        let (copies, is_distinctive) = match (&self.anchor.basis, self.quote) {
            (Some(Basis::Quote { copies }), Some(quote)) => (*copies, quote.are_distinctive()),
            (None, Some(quote)) => (self.anchor.copies(), quote.are_distinctive()),
            _ => (self.anchor.copies(), false),
        };
        let is_single_line = self.finding.last_line() == self.finding.line;
        let is_copy_gone = places.len() < copies
            && (is_single_line || matches!(self.anchor.basis, Some(Basis::Quote { .. })));

        // How many of its three neighbours a place must share, for the code there to be this and no other.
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

    /// For each occurrence of the finding's code in `file`, the line at which the finding would start.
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
            let mut starts = at.start().saturating_sub(extent).max(1)..=*at.start();
            let unedited = starts.clone().rfind(|line| first_lines.binary_search(line).is_ok());
            // The first line may be edited outside the quote, but to comment the quote out is to remove it.
            let edited = || starts.by_ref().max_by_key(|&line| self.closeness(file, line));
            unedited.or_else(edited).filter(|_| unedited.is_some() || !file.tokens.is_comment(*at.start()))
        };
        let lines: Vec<_> = file.tokens.find(quote).into_iter().filter_map(start_for).collect();
        // Without a basis, the quote was stored as the model wrote it, and may never have been in the file.
        if lines.is_empty() && extent == 0 && self.anchor.basis.is_none() { first_lines } else { lines }
    }

    fn closeness(&self, file: &IndexedFile, line: u32) -> (usize, bool) {
        file.outline.place(&self.finding.file, line).map_or((0, false), |place| place.closeness(self.anchor))
    }
}
