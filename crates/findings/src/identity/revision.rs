//! Looks in a later commit for the code of earlier findings.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use visor_change::{Change, FileStatus};
use visor_host::{FileError, FileSource, Masker};

use super::anchor::{Anchor, Basis, Outline};
use super::quoted::Tokens;
use crate::{Finding, OpenFinding};

/// One commit of a pull request.
pub struct Revision<'a> {
    /// Its id.
    pub commit: &'a str,
    /// Its files.
    pub code: &'a dyn FileSource,
    /// What it changes against the base.
    pub change: &'a Change,
    /// Hides the secrets that were hidden when the findings were made.
    pub masker: &'a Masker,
}

struct File {
    outline: Outline,
    tokens: Tokens,
    /// See [`Outline::lines_by_code`]. An anchor's code depends on the name that the file had at the time.
    lines_by_name: RefCell<HashMap<String, HashMap<String, Vec<u32>>>>,
}

impl File {
    /// The lines that read as the first line of the finding did.
    fn lines_like(&self, finding: &Finding, anchor: &Anchor) -> Vec<u32> {
        let mut by_name = self.lines_by_name.borrow_mut();
        let by_code =
            by_name.entry(finding.file.clone()).or_insert_with(|| self.outline.lines_by_code(&finding.file));
        by_code.get(&anchor.code).cloned().unwrap_or_default()
    }
}

type Files = HashMap<String, Result<Rc<File>, FileError>>;

impl Revision<'_> {
    /// Marks the findings whose code is unchanged, and moves them to where that code is now. It blocks.
    pub fn locate<'a>(&self, findings: impl IntoIterator<Item = &'a mut OpenFinding>) {
        let mut files = Files::new();
        for open in findings {
            if !open.is_unchanged && open.commit != self.commit {
                let Some(moved) = self.find(&open.finding, &mut files) else { continue };
                open.finding = moved;
            }
            (open.commit, open.is_unchanged) = (self.commit.to_owned(), true);
        }
    }

    fn find(&self, finding: &Finding, files: &mut Files) -> Option<Finding> {
        let anchor = Anchor::of(finding).filter(|_| finding.has_file() && finding.found_in().is_none())?;
        // The lines may differ outside the quote, and a fix would write over that.
        let mut moved = Finding { replacement: None, ..finding.clone() };

        let quote = Tokens::quoted_by(finding, self.masker);
        if anchor.basis == Some(Basis::RemovedQuote) {
            quote.filter(|quote| quote.are_removed(&finding.file, self.change, self.masker))?;
            return Some(moved);
        }
        let search = Search { finding, anchor: &anchor, quote: quote.as_ref() };
        let (path, file, line) = match self.read(&finding.file, files) {
            Ok(file) => (finding.file.as_str(), file.clone(), search.line_in(&file)?),
            // Any other tool finds its problem again by itself, under whatever name.
            Err(FileError::NotFound { .. }) if !finding.needs_evidence_to_end() => return None,
            Err(FileError::NotFound { .. }) => self.under_new_name(&search, files)?,
            // Nothing shows that the code of an unreadable file has changed.
            Err(_) => return Some(moved),
        };
        moved.file = path.to_owned();
        moved.end_line = finding.end_line.map(|_| line.saturating_add(finding.last_line() - finding.line));
        moved.line = line;
        moved.anchor = Some(anchor.moved_to(file.outline.place(path, line)?).to_string());
        Some(moved)
    }

    /// A file that the change itself added is, once renamed, just another added file.
    fn under_new_name(&self, search: &Search, files: &mut Files) -> Option<(&str, Rc<File>, u32)> {
        let new = self
            .change
            .files
            .iter()
            .filter(|it| matches!(it.status, FileStatus::Added | FileStatus::Renamed));
        let found = new.filter_map(|changed| {
            let file = self.read(&changed.path, files).ok()?;
            let line = search.line_in(&file)?;
            let (shared, _) = search.closeness(&file, line);
            (shared >= 2).then_some((shared, (changed.path.as_str(), file, line)))
        });
        found.max_by_key(|(shared, _)| *shared).map(|(_, place)| place)
    }

    fn read(&self, path: &str, files: &mut Files) -> Result<Rc<File>, FileError> {
        let read = || {
            let text = self.code.read_text(path)?;
            Ok(Rc::new(File {
                outline: Outline::of(&text, self.masker),
                tokens: Tokens::of(&text, self.masker),
                lines_by_name: RefCell::default(),
            }))
        };
        files.entry(path.to_owned()).or_insert_with(read).clone()
    }
}

/// What is known of one finding's code.
struct Search<'a> {
    finding: &'a Finding,
    anchor: &'a Anchor,
    quote: Option<&'a Tokens>,
}

impl Search<'_> {
    /// Where the finding now starts in `file`, if its code is there.
    fn line_in(&self, file: &File) -> Option<u32> {
        let extent = self.finding.last_line() - self.finding.line;
        let first_lines = file.lines_like(self.finding, self.anchor);
        let quoted = self.quote.map(|quote| file.tokens.find(quote)).unwrap_or_default();
        let has_code = |&first: &u32| {
            let lines = first..=first.saturating_add(extent);
            match &self.anchor.basis {
                Some(Basis::Lines(digest)) => file.outline.digest_of(lines) == *digest,
                _ if self.quote.is_none() || (extent == 0 && self.anchor.basis.is_none()) => true,
                _ => quoted.iter().any(|at| lines.contains(at.start())),
            }
        };
        // If one of several identical lines has gone, only its neighbours tell whether it was this one.
        let is_copy_gone = first_lines.len() < self.anchor.copies() && extent == 0;
        let is_same_copy = |&line: &u32| !is_copy_gone || self.closeness(file, line).0 == 3;
        let intact = first_lines.iter().copied().filter(has_code).filter(is_same_copy);
        if let Some(line) = intact.max_by_key(|&line| self.closeness(file, line)) {
            return Some(line);
        }
        if matches!(self.anchor.basis, Some(Basis::Lines(_))) {
            return None;
        }
        // The first line was edited outside the quote, as by a comment at its end or by new line breaks.
        let live = quoted.iter().filter(|at| !file.tokens.is_comment(*at.start()));
        let starts = live.flat_map(|at| at.start().saturating_sub(extent).max(1)..=*at.start());
        let edited = starts.filter(|line| first_lines.binary_search(line).is_err());
        edited
            .filter(|&line| self.closeness(file, line).0 >= 2)
            .max_by_key(|&line| self.closeness(file, line))
    }

    fn closeness(&self, file: &File, line: u32) -> (usize, bool) {
        file.outline.place(&self.finding.file, line).map_or((0, false), |place| place.closeness(self.anchor))
    }
}
