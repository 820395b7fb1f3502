//! Rewrites the old spellings in a configuration's text, and leaves every other byte alone.
//!
//! `find` proposes edits from the `outline` of the text. One is made only if, in a `trial`, the configuration
//! loads to the same `meaning` with it as without.

mod conditions;
mod find;
mod meaning;
mod outline;
#[cfg(test)]
mod tests;
mod trial;

use std::{collections::HashSet, ops::Range, sync::Arc};

use self::{
    find::{Found, Survey},
    meaning::Meaning,
    outline::Node,
    trial::Trial,
};
use crate::{
    Diagnostic, LoadError, Loader, Strictness, limits, parse_yaml,
    report::{Notes, Site},
    source::{Document, Opener, Place},
};

/// A file with its old spellings rewritten. Nothing has been written to disk.
#[derive(Debug, Clone)]
pub struct Migration {
    /// The file, with links followed: a path from the repository's root, or an absolute one.
    pub file: String,
    /// Its text, with any byte order mark.
    pub before: String,
    /// The new text.
    pub after: String,
    /// How many old spellings were rewritten.
    pub rewritten: usize,
    /// Those that were not, each with the reason and its place in `before`.
    pub left: Vec<Diagnostic>,
    /// The local files that it extends, imports or runs, and that have old spellings too; named like `file`.
    pub others: Vec<String>,
    /// Whether the repository's configuration uses it. It then need not be valid alone.
    pub is_part: bool,
}

/// A change to the text.
#[derive(Clone)]
struct Edit {
    range: Range<usize>,
    text: String,
}

/// Migrates the file at `path`, or else the repository's configuration, if it has one. This blocks.
pub fn migrate(loader: &Loader, path: Option<&str>) -> Result<Option<Migration>, LoadError> {
    let mut opener = Opener::new(loader);
    let opened = path.map(|path| opener.named(path)).or_else(|| opener.discover().transpose()).transpose();
    let opened = opened.map_err(|cause| LoadError::new(format!("cannot load the configuration: {cause}")))?;
    let Some(file) = opened else { return Ok(None) };

    let before = exact_text(&file)?;
    let trial = Trial::new(loader, &file);
    let meanings = trial.meanings(&before)?;
    let Survey { found, references } = survey(&file.name, &before, &meanings)?;
    let (candidates, mut left): (Vec<_>, Vec<_>) = found.into_values().partition(|found| found.edits.is_ok());
    let mut rewriter = Rewriter { text: &before, trial, meanings: &meanings, accepted: Vec::new() };
    left.extend(rewriter.accept_most(candidates));

    Ok(Some(Migration {
        after: apply(&before, &rewriter.accepted),
        rewritten: rewriter.accepted.len(),
        left: explain(&file, &before, left),
        others: others(loader, &file, references, &meanings),
        is_part: rewriter.trial.is_part_of_top(),
        file: file.name.clone(),
        before,
    }))
}

/// The text as it is saved. A [`Document`] has dropped its byte order mark and changed its line endings.
fn exact_text(file: &Document) -> Result<String, LoadError> {
    let refuse = |cause: &str| LoadError::new(format!("cannot migrate `{}`: {cause}", file.name));
    let Place::Folder { files, prefix, .. } = &file.place else {
        return Err(refuse("it is not a local file"));
    };
    let bytes = files.read(&file.name[prefix.len()..]).map_err(|cause| refuse(&cause.to_string()))?;
    String::from_utf8(bytes).map_err(|_| refuse("it is not UTF-8; save it so, and try again"))
}

/// `text` must have been parsed within the limits.
fn survey(name: &str, text: &str, meanings: &[Meaning]) -> Result<Survey, LoadError> {
    let root = Node::parse(text).map_err(|error| {
        let (line, cause) = (error.marker().line(), error.info());
        LoadError::new(format!("cannot migrate `{name}`: line {line} is not strict YAML: {cause}"))
    })?;
    Ok(root.map(|root| find::survey(text, &root, meanings)).unwrap_or_default())
}

/// Gathers the edits that together change no behaviour.
struct Rewriter<'a> {
    text: &'a str,
    trial: Trial,
    meanings: &'a [Meaning],
    accepted: Vec<Found>,
}

impl Rewriter<'_> {
    /// Returns the candidates that it refuses, each with the reason.
    fn accept_most(&mut self, mut candidates: Vec<Found>) -> Vec<Found> {
        loop {
            let accepted = self.accepted.len();
            let refused = self.accept(candidates);
            if refused.is_empty() || self.accepted.len() == accepted {
                return refused.into_iter().map(|(found, why)| Found { edits: Err(why), ..found }).collect();
            }
            // An edit may be harmless only after another.
            candidates = refused.into_iter().map(|(found, _)| found).collect();
        }
    }

    /// Tries all at once, and if that fails, each half.
    fn accept(&mut self, mut candidates: Vec<Found>) -> Vec<(Found, String)> {
        if candidates.is_empty() {
            return Vec::new();
        }
        let text = apply(self.text, self.accepted.iter().chain(&candidates));
        let Some(objection) = self.trial.objection(self.meanings, &text) else {
            self.accepted.extend(candidates);
            return Vec::new();
        };
        if candidates.len() == 1 {
            return candidates.into_iter().zip([objection]).collect();
        }
        let second = candidates.split_off(candidates.len() / 2);
        let mut refused = self.accept(candidates);
        refused.extend(self.accept(second));
        refused
    }
}

fn apply<'a>(text: &str, found: impl IntoIterator<Item = &'a Found>) -> String {
    let mut edits: Vec<&Edit> = found.into_iter().flat_map(|found| found.edits.iter().flatten()).collect();
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let (mut result, mut from) = (String::with_capacity(text.len()), 0);
    for edit in edits {
        result.extend([text.get(from..edit.range.start).unwrap_or_default(), &edit.text]);
        from = edit.range.end;
    }
    result + &text[from..]
}

fn explain(file: &Arc<Document>, text: &str, mut left: Vec<Found>) -> Vec<Diagnostic> {
    left.sort_by_key(|found| found.at);
    let mut notes = Notes::default();
    let (mut point, mut from) = ((1, 1), text.len() - text.trim_start_matches('\u{feff}').len());
    for Found { at, label, edits } in left {
        for character in text[from..at].chars() {
            point = if character == '\n' { (point.0 + 1, 1) } else { (point.0, point.1 + 1) };
        }
        from = at;
        let message = format!("{label} is left as it is: {}", edits.err().unwrap_or_default());
        notes.warning(Site::point(file, point), message);
    }
    notes.finish(Strictness::Run)
}

/// Follows `references` through local files, and names those with old spellings.
fn others(
    loader: &Loader,
    file: &Arc<Document>,
    references: Vec<String>,
    meanings: &[Meaning],
) -> Vec<String> {
    let mut opener = Opener::new(loader);
    let (mut seen, mut names) = (HashSet::from([file.name.clone()]), Vec::new());
    let mut pending = vec![(file.clone(), references)];
    while let Some((from, references)) = pending.pop() {
        for reference in references.iter().filter(|it| *it != "default" && !it.contains("://")) {
            // Naming a file that cannot be read or parsed is the job of validation.
            let opened =
                opener.open(&from.place, reference).or_else(|_| opener.open_named(&file.place, reference));
            let Ok(other) = opened else { continue };
            if seen.len() > limits::FILES
                || !seen.insert(other.name.clone())
                || parse_yaml(&other.text).is_err()
            {
                continue;
            }
            let Survey { found, references } = survey(&other.name, &other.text, meanings).unwrap_or_default();
            if !found.is_empty() {
                names.push(other.name.clone());
            }
            pending.push((other, references));
        }
    }
    names
}
