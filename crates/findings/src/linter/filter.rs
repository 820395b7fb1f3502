//! Decides which of a linter's findings concern the change.

use std::collections::HashMap;
use std::path::Path;

use regex::regex;
use schemars::JsonSchema;
use serde::Deserialize;
use visor_change::{Change, ChangedFile, LineKind, Patch};

use super::{LintDiagnostic, Unchecked};

/// Which of a linter's findings are kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LinterFilter {
    /// Those on added lines.
    #[default]
    Added,
    /// Those on any line of a hunk.
    DiffContext,
    /// Those in changed files.
    File,
    /// Those that the base does not have, in any file.
    New,
    /// All.
    All,
}

pub(super) enum Visibility {
    Shown,
    Hidden,
    /// The diff of that file is not available, so it is not known whether the lines changed.
    Undecided,
}

pub(super) struct ChangeFilter<'a> {
    filter: LinterFilter,
    /// Each changed file by path, with the sorted numbers of the lines that the filter keeps, once computed.
    files: HashMap<&'a str, (&'a ChangedFile, Option<Vec<u32>>)>,
    lists_every_file: bool,
}

impl<'a> ChangeFilter<'a> {
    pub(super) fn new(filter: LinterFilter, change: Option<&'a Change>) -> Self {
        let files = change.iter().flat_map(|change| &change.files);
        Self {
            filter,
            files: files.map(|file| (file.path.as_str(), (file, None))).collect(),
            lists_every_file: change.is_some_and(|change| change.omitted.is_none()),
        }
    }

    pub(super) fn visibility_of(&mut self, diagnostic: &LintDiagnostic) -> Visibility {
        let finding = &diagnostic.finding;
        // An error that kept changed code from being checked is shown, however old it is.
        if self.hides_changed_code(diagnostic) {
            return Visibility::Shown;
        }
        if self.filter == LinterFilter::New {
            return if diagnostic.is_old { Visibility::Hidden } else { Visibility::Shown };
        }
        if self.filter == LinterFilter::All || finding.path().is_none() {
            return Visibility::Shown;
        }
        let Some((file, lines)) = self.files.get_mut(finding.file.as_str()) else {
            return if self.lists_every_file { Visibility::Hidden } else { Visibility::Undecided };
        };
        if self.filter == LinterFilter::File || finding.line == 0 {
            return Visibility::Shown;
        }
        if !matches!(file.patch, Patch::Text(_)) {
            return Visibility::Undecided;
        }
        let lines = lines.get_or_insert_with(|| {
            let all = file.hunks().into_iter().flat_map(|hunk| hunk.lines);
            let counted =
                all.filter(|line| line.kind == LineKind::Added || self.filter == LinterFilter::DiffContext);
            counted.filter_map(|line| line.new).collect()
        });
        let last = finding.last_line().saturating_add(diagnostic.borders_next.into());
        match lines.get(lines.partition_point(|&line| line < finding.line)) {
            Some(&line) if line <= last => Visibility::Shown,
            _ if missing_name(&finding.message).is_some_and(|name| removes(file, name)) => Visibility::Shown,
            _ => Visibility::Hidden,
        }
    }

    fn hides_changed_code(&self, diagnostic: &LintDiagnostic) -> bool {
        let path = diagnostic.finding.file.as_str();
        let is_beside = |file: &&str| Path::new(file).parent() == Path::new(path).parent();
        match diagnostic.unchecked {
            Unchecked::Nothing => false,
            Unchecked::File | Unchecked::Rest => self.files.contains_key(path),
            Unchecked::Folder => self.files.keys().any(is_beside),
        }
    }

    /// True if some changed file's path ends with `path`, which could not be resolved to one file.
    pub(super) fn may_be_changed(&self, path: &str) -> bool {
        let ends_with_path = |file: &&str| file.strip_suffix(path).is_some_and(|above| above.ends_with('/'));
        self.filter != LinterFilter::New && self.files.keys().any(ends_with_path)
    }
}

/// Returns the name that `message` calls undefined. Deleting a definition causes errors on unchanged lines.
fn missing_name(message: &str) -> Option<&str> {
    if !regex!(r"(?i-u)undefined|undeclared|not (?:defined|declared)|cannot find|unresolved")
        .is_match(message)
    {
        return None;
    }
    let name = regex!(r#"(?:[`'"‘]|undefined: )([A-Za-z_$][0-9A-Za-z_$]*)"#).captures(message)?.get(1)?;
    Some(name.as_str())
}

fn removes(file: &ChangedFile, name: &str) -> bool {
    let mut removed = file.patch.text().unwrap_or_default().lines().filter(|line| line.starts_with('-'));
    removed
        .any(|line| line.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).any(|word| word == name))
}
