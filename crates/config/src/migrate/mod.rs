//! Rewrites the old spellings in a configuration's text, and leaves every other byte alone.
//!
//! `outline` finds where each key is written, and `find` proposes edits from that. An edit is made only if
//! the configuration still behaves the same: `trial` loads the edited text, and `compare` checks the result.

mod compare;
mod conditions;
mod find;
mod outline;
mod reason;
#[cfg(test)]
mod tests;
mod trial;

use std::{collections::HashSet, fmt::Display, ops::Range, sync::Arc};

use self::{
    find::{OldSpelling, survey},
    reason::KeepReason,
    trial::Trial,
};
use crate::{
    Config, Diagnostic, LoadError, Loader, Strictness, limits, parse_yaml,
    report::{NoteSite, Notes},
    source::{Document, Opener, PathBase},
};

/// A file with its old spellings rewritten. Nothing has been written to disk.
#[derive(Debug, Clone)]
pub struct Migration {
    /// The file, with links followed: a path from the repository's root, or an absolute one.
    pub file: String,
    /// The file's text as it is saved, including any byte order mark.
    pub before: String,
    pub after: String,
    /// How many old spellings were rewritten.
    pub rewritten: usize,
    /// A warning for each old spelling that was not rewritten, with the reason and its position in `before`.
    pub left: Vec<Diagnostic>,
    /// The local files that this one extends, imports or runs, and that have old spellings too.
    pub others: Vec<String>,
    /// True if the repository's configuration uses the file, which then need not be valid on its own.
    pub is_part: bool,
}

#[derive(Clone)]
struct YamlEdit {
    range: Range<usize>,
    text: String,
}

/// Migrates the file at `path`, or else the repository's configuration. It returns `None` if there is
/// neither. It blocks while it reads files and URLs.
pub fn migrate(loader: &Loader, path: Option<&str>) -> Result<Option<Migration>, LoadError> {
    let mut opener = Opener::new(loader);
    let opened = match path {
        Some(path) => opener.named(path).map(Some),
        None => opener.discover(),
    };
    let Some(file) = opened.map_err(LoadError::cannot_load)? else { return Ok(None) };

    let before = exact_text(&file)?;
    let trial = Trial::new(opener.clone(), &file);
    let configs = trial.load(&before)?;
    let survey = survey(&before, &configs).map_err(|error| {
        let (line, cause) = (error.marker().line(), error.info());
        cannot_migrate(&file, format!("line {line} is not strict YAML: {cause}"))
    })?;
    let (candidates, mut left): (Vec<_>, Vec<_>) =
        survey.found.into_values().partition(|it| it.edits.is_ok());
    let (accepted, refused) = accept_most(candidates, &before, |edited| trial.check(&configs, edited));
    left.extend(refused.into_iter().map(|(found, reason)| OldSpelling { edits: Err(reason), ..found }));

    Ok(Some(Migration {
        after: apply(&before, &accepted),
        rewritten: accepted.len(),
        left: explain(&file, &before, left),
        others: others(opener, &file, survey.references, &configs),
        is_part: trial.is_part_of_top(),
        file: file.name.clone(),
        before,
    }))
}

fn cannot_migrate(file: &Document, cause: impl Display) -> LoadError {
    LoadError::new(format!("cannot migrate `{}`: {cause}", file.name))
}

/// Reads the file again as it is saved, because a [`Document`] has no byte order mark and no CRLF line
/// endings.
fn exact_text(file: &Document) -> Result<String, LoadError> {
    let PathBase::Folder { files, prefix, .. } = &file.base else {
        return Err(cannot_migrate(file, "it is not a local file"));
    };
    let bytes = files.read(&file.name[prefix.len()..]).map_err(|cause| cannot_migrate(file, cause))?;
    String::from_utf8(bytes).map_err(|_| cannot_migrate(file, "it is not UTF-8; save it so, and try again"))
}

/// Splits the proposed rewrites into those that `check` accepts together, and the rest with their reasons.
/// All are tried at once first. A group that `check` refuses is halved, and each half is tried in turn.
fn accept_most(
    mut candidates: Vec<OldSpelling>,
    text: &str,
    check: impl Fn(&str) -> Result<(), KeepReason>,
) -> (Vec<OldSpelling>, Vec<(OldSpelling, KeepReason)>) {
    let mut accepted = Vec::new();
    loop {
        let accepted_before = accepted.len();
        let (mut groups, mut refused) = (vec![candidates], Vec::new());
        while let Some(mut group) = groups.pop().filter(|group| !group.is_empty()) {
            match check(&apply(text, accepted.iter().chain(&group))) {
                Ok(()) => accepted.extend(group),
                Err(reason) if group.len() == 1 => refused.push((group.remove(0), reason)),
                Err(_) => {
                    let second_half = group.split_off(group.len() / 2);
                    groups.extend([second_half, group]);
                }
            }
        }
        if accepted.len() == accepted_before {
            return (accepted, refused);
        }
        // An edit may be harmless only once another is made, so the refused ones get another try.
        candidates = refused.into_iter().map(|(found, _)| found).collect();
    }
}

fn apply<'a>(text: &str, found: impl IntoIterator<Item = &'a OldSpelling>) -> String {
    let mut edits: Vec<&YamlEdit> =
        found.into_iter().flat_map(|found| found.edits.iter().flatten()).collect();
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let (mut result, mut from) = (String::with_capacity(text.len()), 0);
    for edit in edits {
        result.extend([text.get(from..edit.range.start).unwrap_or_default(), &edit.text]);
        from = edit.range.end;
    }
    result + &text[from..]
}

/// Makes a warning, with its line and column in `text`, for each old spelling that is left.
fn explain(file: &Arc<Document>, text: &str, mut left: Vec<OldSpelling>) -> Vec<Diagnostic> {
    left.sort_by_key(|found| found.at);
    let mut notes = Notes::default();
    let mut point = (1, 1);
    let mut from = text.len() - text.trim_start_matches('\u{feff}').len();
    for OldSpelling { at, label, edits } in left {
        for character in text[from..at].chars() {
            point = if character == '\n' { (point.0 + 1, 1) } else { (point.0, point.1 + 1) };
        }
        from = at;
        let Err(reason) = edits else { continue };
        notes.warning(NoteSite::point(file, point), format!("{label} is left as it is: {reason}"));
    }
    notes.finish(Strictness::Run)
}

/// Follows `references` from file to file, and returns the names of the local files that have old spellings.
fn others(
    mut opener: Opener,
    file: &Arc<Document>,
    references: Vec<String>,
    configs: &[Config],
) -> Vec<String> {
    let (mut seen, mut names) = (HashSet::from([file.name.clone()]), Vec::new());
    let mut pending = vec![(file.clone(), references)];
    while let Some((from, references)) = pending.pop() {
        for reference in references.iter().filter(|it| *it != "default" && !it.contains("://")) {
            // A file that cannot be read or parsed is skipped here, because validation reports it.
            let opened =
                opener.open(&from.base, reference).or_else(|_| opener.open_named(&file.base, reference));
            let Ok(other) = opened else { continue };
            let is_new = seen.len() <= limits::FILES && seen.insert(other.name.clone());
            if !is_new || parse_yaml(&other.text).is_err() {
                continue;
            }
            let survey = survey(&other.text, configs).unwrap_or_default();
            if !survey.found.is_empty() {
                names.push(other.name.clone());
            }
            pending.push((other, survey.references));
        }
    }
    names
}
