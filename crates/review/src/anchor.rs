//! The third stage: checks each finding against the code, without a model. The finding is moved to the code
//! that it quotes, or dropped if that code does not exist.

mod file;
mod quote;
mod replacement;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use visor_change::Change;
use visor_findings::Finding;
use visor_host::{FileError, FileSource, Redactor};

use self::file::QuotedFile;
use self::quote::{Quote, without_whitespace};
use crate::candidates::{Candidates, DropReason};
use crate::prompt::tags::unescape_code;

/// The code that quotes are looked for in, and what the model was shown of it.
#[derive(Clone)]
pub(crate) struct AnchorInput {
    pub change: Arc<Change>,
    pub code: Arc<dyn FileSource>,
    pub redactor: Redactor,
    /// The indices of the changed files that the request showed.
    pub files: Vec<usize>,
    /// The texts that the model saw: the request and the results of its tool calls.
    pub texts: Vec<String>,
}

impl AnchorInput {
    /// Corrects the file and lines of each candidate, and drops those that cannot be placed. It blocks.
    pub fn anchor(&self, candidates: Candidates) -> Candidates {
        let mut locator = QuoteLocator::new(self);
        candidates.check(|finding| locator.place(finding))
    }

    /// True if `evidence` quotes code that exists in `file`, in a file of the request, or in `texts`. It
    /// blocks.
    pub fn has_code(&self, evidence: &str, file: &str) -> bool {
        let mut variants = Quote::variants(evidence);
        // A single word such as `return` proves nothing, since most files have it.
        variants.retain(|quote| quote.is_distinctive() && quote.word_count() > 1);
        if variants.is_empty() {
            return false;
        }
        let mut locator = QuoteLocator::new(self);
        if variants.iter().any(|quote| quote.is_within(&locator.texts)) {
            return true;
        }
        let shown = self.files.iter().map(|&index| self.change.files[index].path.as_str());
        let mut files = [file].into_iter().chain(shown).filter_map(|path| locator.file(path));
        files.any(|file| variants.iter().any(|quote| file.still_has(quote)))
    }
}

struct QuoteLocator<'a> {
    input: &'a AnchorInput,
    texts: Vec<String>,
    /// The files that have been read so far. The value is `None` for a file that does not exist.
    files: HashMap<String, Option<Rc<QuotedFile>>>,
}

impl<'a> QuoteLocator<'a> {
    fn new(input: &'a AnchorInput) -> Self {
        let texts = input.texts.iter().map(|text| without_whitespace(&unescape_code(text))).collect();
        Self { input, texts, files: HashMap::new() }
    }

    fn place(&mut self, finding: &mut Finding) -> Result<(), DropReason> {
        let variants = Quote::variants(finding.evidence.as_deref().unwrap_or_default());
        if let Some(path) = self.corrected_path(&finding.file, &variants) {
            finding.file = path;
        }
        let file = self.file(&finding.file).ok_or(DropReason::NoSuchFile)?;
        if variants.iter().any(|quote| file.place(finding, quote)) {
            return Ok(());
        }
        // The model may have left lines out of the quote, so the finding goes to its longest line.
        if let Some(quote) = variants.iter().find(|quote| file.has_lines_of(quote)) {
            finding.replacement = None;
            file.place(finding, &quote.longest_line());
            return Ok(());
        }
        if !variants.is_empty() {
            let shown = variants.iter().find(|quote| quote.is_within(&self.texts));
            finding.replacement = None;
            let Some(quote) = shown else {
                // The model may have added a remark of its own after the code.
                let mut starts = variants.iter().flat_map(Quote::shortened);
                let code = starts.find(|start| file.ends_line_with(start));
                file.place(finding, &code.ok_or(DropReason::QuoteNotFound)?);
                return Ok(());
            };
            // The quote is real but not in this file. If just one changed file has it, the finding moves
            // there.
            if let [(path, other)] = &self.changed_files_with(quote)[..] {
                finding.file.clone_from(path);
                other.place(finding, quote);
                return Ok(());
            }
        }
        if file.lacks_line(finding.line) {
            return Err(DropReason::NoSuchLine);
        }
        file.check_extent(finding);
        Ok(())
    }

    /// Returns the file that the model meant, if it wrote the path too short, too long or in the wrong case.
    /// Of several such files, the one with the quote is chosen. Returns `None` to keep the path as written.
    fn corrected_path(&mut self, written: &str, variants: &[Quote]) -> Option<String> {
        let has_quote = |file: &QuotedFile| variants.iter().any(|quote| file.has_lines_of(quote));
        let exact = self.file(written);
        if exact.as_ref().is_some_and(|file| variants.is_empty() || has_quote(file)) {
            return None;
        }
        let changed = self.input.change.files.iter().map(|file| file.path.clone());
        let mut alike: Vec<_> = changed.filter(|path| is_spelling_of(written, path)).collect();
        if alike.is_empty() && exact.is_none() && !self.input.code.is_remote() {
            alike = self.input.code.list().unwrap_or_default();
            alike.retain(|path| is_spelling_of(written, path));
        }
        let with_quote = alike.iter().find(|path| self.file(path).is_some_and(|file| has_quote(&file)));
        match (with_quote, &alike[..]) {
            (Some(path), _) => Some(path.clone()),
            (None, [only]) if exact.is_none() => Some(only.clone()),
            (None, _) => None,
        }
    }

    fn changed_files_with(&self, quote: &Quote) -> Vec<(String, QuotedFile)> {
        let changed = self.input.files.iter().map(|&index| &self.input.change.files[index]);
        let files = changed.map(|changed| {
            (changed.path.clone(), QuotedFile::new(Some(changed), None, &self.input.redactor))
        });
        files.filter(|(_, file)| !file.matches(quote).is_empty()).take(2).collect()
    }

    fn file(&mut self, path: &str) -> Option<Rc<QuotedFile>> {
        let AnchorInput { change, code, redactor, .. } = self.input;
        let load = || {
            let changed = change.files.iter().find(|file| file.path == path);
            match code.read_text(path) {
                Err(FileError::NotFound { .. } | FileError::Outside { .. }) if changed.is_none() => None,
                text => Some(Rc::new(QuotedFile::new(changed, text.ok().as_deref(), redactor))),
            }
        };
        self.files.entry(path.to_owned()).or_insert_with(load).clone()
    }
}

/// True if one path is the end of the other. Case, a leading `...` and a trailing `:line` are ignored.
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
