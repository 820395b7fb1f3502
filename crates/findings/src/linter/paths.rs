//! Finds the repository's file behind a path that a tool printed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use visor_host::{FileSource, Folder, join_path};

use crate::Finding;

/// The most directories of one path to try, which bounds the work for an absurdly long path.
const MAX_DEPTH: usize = 100;

#[derive(Debug, Clone)]
pub struct LinterDirs {
    /// The paths under which the repository's root may appear. The first has the files that the tool saw.
    pub roots: Vec<PathBuf>,
    pub working_dir: PathBuf,
}

#[derive(Clone)]
pub(super) enum ResolvedPath {
    Known(String),
    /// A guess: the only file whose path fits, for a tool that ran in an unknown directory.
    Inferred(String),
    Unknown(String),
}

pub(super) struct PathResolver<'a> {
    dirs: &'a LinterDirs,
    root: &'a Path,
    found: HashMap<(String, Option<PathBuf>), ResolvedPath>,
    /// The repository's files by their base names. They are listed on first use.
    by_name: Option<HashMap<String, Vec<String>>>,
}

impl<'a> PathResolver<'a> {
    pub(super) fn new(dirs: &'a LinterDirs) -> Self {
        let root = dirs.roots.first().unwrap_or(&dirs.working_dir);
        Self { dirs, root, found: HashMap::new(), by_name: None }
    }

    pub(super) fn read(&self, path: &str) -> Option<String> {
        Folder::new(self.root).read_text(path).ok()
    }

    /// Replaces the path in `finding` with the repository's own, and returns how certain the match is.
    pub(super) fn resolve(&mut self, finding: &mut Finding, base: Option<&Path>) -> ResolvedPath {
        if finding.path().is_none() && finding.line == 0 {
            return ResolvedPath::Unknown(finding.file.clone());
        }
        let key = (finding.file.clone(), base.map(Path::to_owned));
        let place = self.found.get(&key).cloned().unwrap_or_else(|| self.search(&finding.file, base));
        let (ResolvedPath::Known(path) | ResolvedPath::Inferred(path) | ResolvedPath::Unknown(path)) = &place;
        finding.file.clone_from(path);
        finding.resolve_placeholder(&Folder::new(self.root));
        self.found.entry(key).or_insert(place).clone()
    }

    fn search(&mut self, printed: &str, base: Option<&Path>) -> ResolvedPath {
        let printed = if printed.starts_with("file:") { from_uri(printed) } else { printed.to_owned() };
        let slashed = printed.replace('\\', "/");
        let working_dir = self.dirs.working_dir.as_path();
        // Parent folders are tried too: Cargo's paths are relative to its workspace, and git's to the root.
        let above = base.unwrap_or(working_dir).ancestors().take(MAX_DEPTH);
        let mut starts = above.take_while(|dir| self.inside(dir).is_some());
        let existing = |path: PathBuf| self.inside(&path).filter(|path| self.root.join(path).is_file());
        let known =
            starts.find_map(|dir| existing(dir.join(&printed)).or_else(|| existing(dir.join(&slashed))));
        if let Some(path) = known {
            return ResolvedPath::Known(path);
        }
        let as_given = working_dir.join(&slashed);
        if !as_given.exists()
            && let Some(path) = self.infer(&slashed)
        {
            return ResolvedPath::Inferred(path);
        }
        ResolvedPath::Unknown(self.inside(&as_given).unwrap_or(slashed))
    }

    /// Returns `path` relative to the repository's root, or `None` if it lies outside.
    fn inside(&self, path: &Path) -> Option<String> {
        let top = path.ancestors().last()?;
        let path = top.join(join_path("", path.strip_prefix(top).ok()?.to_str()?).ok()?);
        let relative = self.dirs.roots.iter().find_map(|root| path.strip_prefix(root).ok())?;
        Some(visor_host::slashed(relative))
    }

    /// Guesses the file for a path from another machine or container, or for one that is relative to a `cd`.
    fn infer(&mut self, path: &str) -> Option<String> {
        if path.starts_with('/') || path.get(1..3) == Some(":/") {
            let slashes = path.match_indices('/').take(MAX_DEPTH);
            let mut tails = slashes.filter_map(|(at, _)| join_path("", &path[at + 1..]).ok());
            return tails.find(|tail| self.root.join(tail).is_file());
        }
        let name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        let by_name = self.by_name.get_or_insert_with(|| {
            let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
            for file in Folder::new(self.root).list().unwrap_or_default() {
                by_name.entry(name(&file)).or_default().push(file);
            }
            by_name
        });
        let tail = format!("/{}", join_path("", path).ok()?);
        let mut fitting = by_name.get(&name(path))?.iter().filter(|file| file.ends_with(&tail));
        let first = fitting.next().cloned();
        if fitting.next().is_none() { first } else { None }
    }
}

/// Returns the path in a `file:` URI or in a relative URI reference.
pub(super) fn from_uri(uri: &str) -> String {
    let path = match uri.strip_prefix("file://") {
        Some(rest) => rest.strip_prefix("localhost").filter(|path| path.starts_with('/')).unwrap_or(rest),
        None => uri.strip_prefix("file:").unwrap_or(uri),
    };
    percent_decode_str(path).decode_utf8_lossy().into_owned()
}
