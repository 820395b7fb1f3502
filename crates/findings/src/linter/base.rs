//! Tells the findings that a change caused from those that its base has too, for `filter: new`.

mod line_origins;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use regex::{Captures, regex};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use visor_change::{Change, FileStatus, LineKind};
use visor_host::FileSource;

use self::line_origins::{FileVersions, LineOrigin, LinePlace, WINDOWS, squeezed};
use super::{LintDiagnostic, LinterDirs, LinterReport, PathResolver};
use crate::{Finding, Severity};

/// As much of a finding as is needed to recognise it in another version of the code. The cache of the base's
/// findings stores these.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FindingOutline {
    file: String,
    line: u32,
    last_line: u32,
    severity: Severity,
    /// A digest of the rule and the message. The message itself is not kept, since it may quote a secret.
    kind: u64,
}

impl FindingOutline {
    /// `detail` is further text that must be the same for two findings to be one.
    fn of(finding: &Finding, detail: &str, dirs: &LinterDirs) -> Self {
        // The two versions are linted in different folders, and a file may have been renamed.
        let paths = dirs.roots.iter().filter_map(|root| root.to_str()).chain(finding.path());
        let message = paths.fold([&finding.message, detail].join("\0"), |text, path| text.replace(path, ""));
        // A message may quote code, whose quotes a formatter may have changed.
        let message = message.replace('\'', "\"");
        let digest = Sha256::digest(format!("{}\0{}", finding.rule_id, without_numbers(&message)));
        Self {
            file: finding.file.clone(),
            line: finding.line,
            last_line: finding.last_line(),
            severity: finding.severity,
            kind: digest.iter().take(8).fold(0, |kind, byte| kind << 8 | u64::from(*byte)),
        }
    }
}

/// Removes the plain numbers. They are lines or counts, as in `redefinition from line 3`, and shift with other edits.
fn without_numbers(text: &str) -> Cow<'_, str> {
    regex!(r"[0-9A-Za-z_]+(?:[.-][0-9A-Za-z_]+)*").replace_all(text, |word: &Captures| {
        if word[0].bytes().all(|byte| byte.is_ascii_digit()) { String::new() } else { word[0].to_owned() }
    })
}

impl LinterReport {
    /// Returns an outline of each finding, with the repository's own path. It blocks on I/O.
    pub fn outlines(&self, dirs: &LinterDirs) -> Vec<FindingOutline> {
        let mut paths = PathResolver::new(dirs);
        let outline = |diagnostic: &LintDiagnostic| {
            let mut finding = diagnostic.finding.clone();
            paths.resolve(&mut finding, diagnostic.base.as_deref());
            let detail = match &diagnostic.run {
                // All of a formatter's findings have one message.
                Some(run) => run.old.join("\n"),
                // `tsc` says which property is at fault only in the lines below its message.
                None if finding.rule_id.starts_with("TS") => finding.suggestion.clone().unwrap_or_default(),
                None => String::new(),
            };
            FindingOutline::of(&finding, &detail, dirs)
        };
        self.diagnostics.iter().map(outline).collect()
    }

    /// Says for each of the [`Self::outlines`] whether the base has it too. `filter: new` leaves those out.
    pub fn mark_old(&mut self, is_old: &[bool]) {
        self.diagnostics.iter_mut().zip(is_old).for_each(|(diagnostic, is_old)| diagnostic.is_old = *is_old);
    }
}

/// Compares the code before and after a change. It reads each file once, when a finding first names it.
pub struct BaseComparison<'a> {
    base: &'a dyn FileSource,
    head: &'a dyn FileSource,
    change: &'a Change,
    /// The old path of each renamed file by its new one, and the reverse.
    old_paths: HashMap<&'a str, &'a str>,
    new_paths: HashMap<&'a str, &'a str>,
    added: HashSet<&'a str>,
    /// The versions of each file, by its path after the change.
    files: HashMap<String, FileVersions>,
}

/// A finding, with its lines described in terms that are the same in both versions of the code.
struct PlacedFinding {
    kind: u64,
    severity: Severity,
    /// The file's path after the change.
    file: String,
    first: LinePlace,
    last: LinePlace,
    is_on_first_line: bool,
}

impl<'a> BaseComparison<'a> {
    pub fn new(base: &'a dyn FileSource, head: &'a dyn FileSource, change: &'a Change) -> Self {
        let renames =
            || change.files.iter().filter_map(|file| Some((&*file.path, file.old_path.as_deref()?)));
        let (old_paths, new_paths) = (renames().collect(), renames().map(|(new, old)| (old, new)).collect());
        let added = change
            .files
            .iter()
            .filter(|file| file.status == FileStatus::Added)
            .map(|file| &*file.path)
            .collect();
        Self { base, head, change, old_paths, new_paths, added, files: HashMap::new() }
    }

    /// True if the base cannot have any of `findings`, since all are in code that is newly written: neither
    /// moved, nor in place of other code. The base then need not be linted.
    pub fn are_all_in_new_code(&mut self, findings: &[FindingOutline]) -> bool {
        let lines = self.change.files.iter().flat_map(|file| file.hunks()).flat_map(|hunk| hunk.lines);
        let removed: HashSet<_> =
            lines.filter(|line| line.kind == LineKind::Removed).map(|line| squeezed(line.text)).collect();
        findings.iter().all(|finding| {
            let file = self.versions(&finding.file);
            // Linters put what they say about a whole file on its first line.
            let is_about_lines = finding.line > 1 || file.is_new;
            is_about_lines
                && (file.is_new || file.is_inserted(finding.line..=finding.last_line))
                && file.after(finding.line).text.is_none_or(|text| !removed.contains(&text))
        })
    }

    /// Returns for each of `findings` whether it is among `in_base`. A finding of the base excuses only one, so
    /// a second copy of an old mistake is new.
    pub fn find_old(&mut self, findings: &[FindingOutline], in_base: &[FindingOutline]) -> Vec<bool> {
        let after = findings.iter().map(|it| self.place(it, it.file.clone(), FileVersions::after)).collect();
        let place_before = |finding: &FindingOutline| {
            let path =
                self.new_paths.get(&*finding.file).map_or(finding.file.clone(), |new| (*new).to_owned());
            self.place(finding, path, FileVersions::before)
        };
        let mut pairing = FindingPairing::new(after, in_base.iter().map(place_before).collect());
        let is_kept = |it: &PlacedFinding| matches!(it.first.origin, LineOrigin::Kept(_));
        // The surest signs come first: the same line, then the same code elsewhere, then a line that was edited.
        pairing.pair_by(|it| is_kept(it).then(|| (it.file.clone(), it.first.origin)));
        pairing.pair_by(|it| Some((it.file.clone(), it.first.origin, it.first.text?)));
        // A short line such as `except:` is found all over, so it has moved only if its neighbours have too.
        let moved_within = |it: &PlacedFinding| is_kept(it).then(|| it.file.clone());
        for window in 0..WINDOWS {
            pairing.pair_by(|it| Some((moved_within(it), it.first.windows?[window])));
        }
        pairing.pair_by(|it| Some((moved_within(it), it.first.text.filter(|_| it.first.is_long)?)));
        pairing.pair_by(|it| {
            Some((it.file.clone(), it.first.text.filter(|_| it.first.is_long || !it.first.is_indented)?))
        });
        pairing.pair_by(|it| Some((it.file.clone(), it.first.origin)));
        pairing.pair_by(|it| Some((it.file.clone(), it.last.origin)));
        pairing.pair_by(|it| it.is_on_first_line.then(|| it.file.clone()));
        pairing.is_old
    }

    fn place(
        &mut self,
        finding: &FindingOutline,
        file: String,
        place_of: fn(&FileVersions, u32) -> LinePlace,
    ) -> PlacedFinding {
        let versions = self.versions(&file);
        let (first, last) = (place_of(versions, finding.line), place_of(versions, finding.last_line));
        let FindingOutline { kind, severity, .. } = *finding;
        PlacedFinding { kind, severity, file, first, last, is_on_first_line: finding.line == 1 }
    }

    fn versions(&mut self, path: &str) -> &FileVersions {
        let old_path = self.old_paths.get(path).copied().unwrap_or(path);
        let read = || match (self.base.read_text(old_path), self.head.read_text(path)) {
            // The base has it too, but not in its commit: it is ignored, or in a submodule.
            (Err(_), _) if !self.added.contains(path) => FileVersions::unknown(),
            (before, after) => FileVersions::new(before, after),
        };
        self.files.entry(path.to_owned()).or_insert_with(read)
    }
}

/// Pairs the findings after a change with those before it, in several rounds.
struct FindingPairing {
    after: Vec<PlacedFinding>,
    before: Vec<PlacedFinding>,
    /// True for each of `after` that has a partner which excuses it.
    is_old: Vec<bool>,
    /// True for each of `before` that has a partner.
    is_taken: Vec<bool>,
}

impl FindingPairing {
    fn new(after: Vec<PlacedFinding>, before: Vec<PlacedFinding>) -> Self {
        Self { is_old: vec![false; after.len()], is_taken: vec![false; before.len()], after, before }
    }

    /// Pairs the findings that have no partner yet, are of the same kind, and have the same `key`.
    fn pair_by<K: Hash + Eq>(&mut self, key: impl Fn(&PlacedFinding) -> Option<K>) {
        let whole_key = |finding: &PlacedFinding| Some((finding.kind, key(finding)?));
        let mut free: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, finding) in self.before.iter().enumerate().filter(|(index, _)| !self.is_taken[*index]) {
            if let Some(key) = whole_key(finding) {
                free.entry(key).or_default().push(index);
            }
        }
        for (finding, is_old) in self.after.iter().zip(&mut self.is_old).filter(|(_, is_old)| !**is_old) {
            if let Some(partner) = whole_key(finding).and_then(|key| free.get_mut(&key)?.pop()) {
                // A warning that the change turns into an error is new.
                *is_old = self.before[partner].severity >= finding.severity;
                self.is_taken[partner] = true;
            }
        }
    }
}
