//! Holds findings against the code, with no model: each goes where its quote is, or is dropped.

mod file;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use visor_ai::Redactor;
use visor_change::Change;
use visor_findings::{Dropped, Finding};
use visor_host::{FileError, FileSource};

use self::file::File;
use super::quote::{Quote, squeezed};
use crate::ai::tags::unescape_code;

/// The code, and what one request showed of it.
#[derive(Clone)]
pub(super) struct Seen {
    pub change: Arc<Change>,
    pub code: Arc<dyn FileSource>,
    pub redact: Redactor,
    /// The indices of the changed files in the request.
    pub files: Vec<usize>,
    /// The request, and the results of tools.
    pub texts: Vec<String>,
}

impl Seen {
    /// The findings that stay, and those that do not. Blocks while it reads files.
    pub fn anchor(&self, findings: Vec<Finding>) -> (Vec<Finding>, Vec<Dropped>) {
        let mut anchor = Anchor::new(self);
        let (mut kept, mut dropped) = (Vec::new(), Vec::new());
        for mut finding in findings {
            match anchor.place(&mut finding) {
                Ok(()) => kept.push(finding),
                Err(reason) => dropped.push(Dropped::rejected(finding, reason)),
            }
        }
        (kept, dropped)
    }

    /// Whether `evidence` quotes code that exists: in `file`, in a file of the request, or in `texts`. Blocks.
    pub fn has_code(&self, evidence: &str, file: &str) -> bool {
        let mut readings = Quote::readings(evidence);
        // A lone word such as `return` is in most files.
        readings.retain(|quote| quote.is_telling() && quote.word_count() > 1);
        let mut anchor = Anchor::new(self);
        if readings.is_empty() || readings.iter().any(|quote| quote.is_within(&anchor.texts)) {
            return !readings.is_empty();
        }
        let shown = self.files.iter().map(|&index| self.change.files[index].path.as_str());
        let mut files = [file].into_iter().chain(shown).filter_map(|path| anchor.file(path));
        files.any(|file| readings.iter().any(|quote| file.still_has(quote)))
    }
}

struct Anchor<'a> {
    seen: &'a Seen,
    texts: Vec<String>,
    /// `None` for a file that does not exist.
    files: HashMap<String, Option<Rc<File>>>,
}

impl<'a> Anchor<'a> {
    fn new(seen: &'a Seen) -> Self {
        let texts = seen.texts.iter().map(|text| squeezed(&unescape_code(text))).collect();
        Self { seen, texts, files: HashMap::new() }
    }

    fn place(&mut self, finding: &mut Finding) -> Result<(), &'static str> {
        let readings = Quote::readings(finding.evidence.as_deref().unwrap_or_default());
        if let Some(path) = self.path_meant(&finding.file, &readings) {
            finding.file = path;
        }
        let file = self.file(&finding.file).ok_or("The file does not exist.")?;
        if readings.iter().any(|quote| file.place(finding, quote)) {
            return Ok(());
        }
        // A quote may leave lines out.
        if let Some(quote) = readings.iter().find(|quote| file.has_lines_of(quote)) {
            finding.replacement = None;
            file.place(finding, &quote.longest_line());
            return Ok(());
        }
        if !readings.is_empty() {
            let shown = readings.iter().find(|quote| quote.is_within(&self.texts));
            finding.replacement = None;
            let Some(quote) = shown else {
                let mut starts = readings.iter().flat_map(Quote::shortened);
                let code = starts.find(|start| file.ends_line_with(start));
                file.place(finding, &code.ok_or("The quoted code is nowhere in what the model was shown.")?);
                return Ok(());
            };
            if let [(path, other)] = &self.changed_files_with(quote)[..] {
                finding.file.clone_from(path);
                other.place(finding, quote);
                return Ok(());
            }
        }
        if file.lacks_line(finding.line) {
            return Err("The file has no such line.");
        }
        file.check_extent(finding);
        Ok(())
    }

    /// The file that a model means by a path that it shortened, lengthened or misspelt in case or slashes.
    /// Of several such files, it is the one with the quote. `None` if the path stands as it is.
    fn path_meant(&mut self, written: &str, readings: &[Quote]) -> Option<String> {
        let has_quote = |file: &File| readings.iter().any(|quote| file.has_lines_of(quote));
        let exact = self.file(written);
        if exact.as_ref().is_some_and(|file| readings.is_empty() || has_quote(file)) {
            return None;
        }
        let changed = self.seen.change.files.iter().map(|file| file.path.clone());
        let mut alike: Vec<_> = changed.filter(|path| is_spelling_of(written, path)).collect();
        if alike.is_empty() && exact.is_none() && !self.seen.code.is_remote() {
            alike = self.seen.code.list().unwrap_or_default();
            alike.retain(|path| is_spelling_of(written, path));
        }
        let with_quote = alike.iter().find(|path| self.file(path).is_some_and(|file| has_quote(&file)));
        match (with_quote, &alike[..]) {
            (Some(path), _) => Some(path.clone()),
            (None, [only]) if exact.is_none() => Some(only.clone()),
            (None, _) => None,
        }
    }

    fn changed_files_with(&self, quote: &Quote) -> Vec<(String, File)> {
        let changed = self.seen.files.iter().map(|&index| &self.seen.change.files[index]);
        let files =
            changed.map(|changed| (changed.path.clone(), File::new(Some(changed), None, &self.seen.redact)));
        files.filter(|(_, file)| !file.matches(quote).is_empty()).take(2).collect()
    }

    fn file(&mut self, path: &str) -> Option<Rc<File>> {
        let Seen { change, code, redact, .. } = self.seen;
        let load = || {
            let changed = change.files.iter().find(|file| file.path == path);
            match code.read_text(path) {
                Err(FileError::NotFound { .. } | FileError::Outside { .. }) if changed.is_none() => None,
                text => Some(Rc::new(File::new(changed, text.ok().as_deref(), redact))),
            }
        };
        self.files.entry(path.to_owned()).or_insert_with(load).clone()
    }
}

/// Whether one of the two paths is the end of the other, leaving aside case, `...` and a `:line` after it.
fn is_spelling_of(written: &str, path: &str) -> bool {
    let written = written.replace('\\', "/").to_lowercase();
    let written = written
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '-')
        .strip_suffix(':')
        .unwrap_or(&written);
    let path = path.to_lowercase();
    let own = written.rsplit('/').take_while(|part| !matches!(*part, "" | "." | "..." | "…"));
    let mut pairs = own.zip(path.rsplit('/')).peekable();
    !written.starts_with("../") && pairs.peek().is_some() && pairs.all(|(a, b)| a == b)
}

#[cfg(test)]
mod tests;
