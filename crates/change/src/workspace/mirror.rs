//! Fills a workspace, so that nothing in it leads to the user's files but for dependencies and build caches.
//!
//! The code comes first, then what git ignores, as far as the allowance goes, and the links last.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use git2::Repository;
use visor_host::{Environment, link, path_from_git, real_path};

use super::allowance::{Allowance, LIMITS, holds_workspaces};
use super::files::{LARGE_FILE, copy_file, entries, tolerate_unreadable};
use super::rebuildable::is_rebuildable;
use super::{editable, git_dir, links};
use crate::ChangeError;
use crate::error::failed_to;
use crate::repository::{program, usable};

/// The folder beside the project for copies of what links lead to outside it.
const LINKED: &str = ".linked";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Everything,
    /// The code is already there, from a commit.
    Ignored,
}

/// A path of the user's, and its place in the workspace.
#[derive(Clone)]
struct Pair {
    source: PathBuf,
    copy: PathBuf,
}

impl Pair {
    fn join(&self, path: &Path) -> Self {
        Self { source: self.source.join(path), copy: self.copy.join(path) }
    }
}

pub(super) struct Mirror<'a> {
    project: Pair,
    /// The workspace's root.
    workspace: &'a Path,
    env: &'a Environment,
    allowance: Allowance<'a>,
    /// The places outside the project that links lead to, and that were copied.
    outside: Vec<Pair>,
    ignored: Vec<Pair>,
    links: Vec<Pair>,
    /// The copies of tracked links, each with the top of its repository's copy.
    tracked_links: HashMap<PathBuf, PathBuf>,
    too_large: Vec<PathBuf>,
}

impl<'a> Mirror<'a> {
    pub(super) fn new(from: &Path, to: &Path, workspace: &'a Path, env: &'a Environment) -> Self {
        Self {
            project: Pair { source: from.to_owned(), copy: to.to_owned() },
            workspace,
            env,
            allowance: Allowance::new(workspace),
            outside: Vec::new(),
            ignored: Vec::new(),
            links: Vec::new(),
            tracked_links: HashMap::new(),
            too_large: Vec::new(),
        }
    }

    /// Copies a repository's code. `start_dir` counts as code even if it is ignored, since steps run in it.
    pub(super) fn working_tree(
        &mut self,
        git: &Repository,
        start_dir: &Path,
        scope: Scope,
    ) -> Result<(), ChangeError> {
        self.code(&self.project.clone(), git, start_dir, scope)
    }

    /// Copies a folder that is no repository. Nothing says which of its files are code, so none is left out.
    pub(super) fn plain_folder(&mut self) -> Result<(), ChangeError> {
        let project = self.project.clone();
        if !self.affords(&project.source) {
            let cause = format!(
                "it is no git repository, and is larger than {LIMITS}, or than half of the free room; \
                 start Visor in the project's own folder"
            );
            return Err(failed_to("copy", &project.source)(io::Error::other(cause)));
        }
        self.folder(&project)
    }

    /// Adds what is ignored, and the links. Returns what was too large, from the top of the project.
    pub(super) fn finish(mut self) -> Result<Vec<PathBuf>, ChangeError> {
        let ignored = std::mem::take(&mut self.ignored).into_iter();
        let mut ignored: Vec<_> = ignored.map(|pair| (self.allowance.measure(&pair.source), pair)).collect();
        // The smallest come first, so that a data set never crowds out a `.env`.
        ignored.sort_by(|a, b| (a.0, &a.1.source).cmp(&(b.0, &b.1.source)));
        for (cost, pair) in ignored {
            // A step could take half a folder for the whole, so each is copied whole or not at all.
            if cost.is_some_and(|cost| self.allowance.spend(cost)) {
                self.file_or_folder(&pair)?;
            } else {
                self.too_large.push(pair.source);
            }
        }
        while let Some(pair) = self.links.pop() {
            self.link(&pair)?;
        }
        let from_top = |path: &PathBuf| path.strip_prefix(&self.project.source).unwrap_or(path).to_owned();
        Ok(self.too_large.iter().map(from_top).collect())
    }

    fn code(
        &mut self,
        top: &Pair,
        git: &Repository,
        start_dir: &Path,
        scope: Scope,
    ) -> Result<(), ChangeError> {
        let tracked = tracked_paths(git, &top.source, self.env)?;
        let mut pending = vec![PathBuf::new()];
        while let Some(dir) = pending.pop() {
            for (name, file) in entries(&top.source.join(&dir))? {
                let path = dir.join(name);
                let (pair, is_tracked) = (top.join(&path), tracked.contains(&path));
                if !is_tracked && holds_workspaces(&pair.source, self.workspace) {
                    continue;
                }
                let may_be_ignored = !is_tracked && !start_dir.starts_with(&pair.source);
                let is_ignored = may_be_ignored && git.is_path_ignored(&path)?;
                // Some caches have a `.gitignore` of their own, which covers their content but not them.
                let is_cache = may_be_ignored
                    && file.is_dir()
                    && is_rebuildable(&pair.source)
                    && (is_ignored || git.is_path_ignored(path.join("anything"))?);
                if scope == Scope::Ignored {
                    let checked_out = fs::symlink_metadata(&pair.copy).ok();
                    if file.is_dir() && checked_out.as_ref().is_some_and(Metadata::is_dir) {
                        pending.push(path.clone());
                    }
                    if checked_out.is_some() || !(is_ignored || is_cache) {
                        continue;
                    }
                }
                if is_cache {
                    self.share(&pair)?;
                } else if is_ignored {
                    self.ignored.push(pair);
                } else if !file.is_dir() {
                    if is_tracked && file.is_symlink() {
                        self.tracked_links.insert(pair.copy.clone(), top.copy.clone());
                    }
                    self.file(pair, &file)?;
                } else if let Some(inner) = create_folder(&pair)? {
                    self.code(&pair, &inner, start_dir, scope)?;
                } else {
                    pending.push(path);
                }
            }
        }
        Ok(())
    }

    fn affords(&mut self, source: &Path) -> bool {
        self.allowance.measure(source).is_some_and(|cost| self.allowance.spend(cost))
    }

    fn file_or_folder(&mut self, pair: &Pair) -> Result<(), ChangeError> {
        match fs::symlink_metadata(&pair.source) {
            Ok(file) if file.is_dir() => self.folder(pair),
            Ok(file) => self.file(pair.clone(), &file),
            Err(error) => tolerate_unreadable(&pair.source, error),
        }
    }

    /// Copies everything in a folder, whatever git thinks of it.
    fn folder(&mut self, top: &Pair) -> Result<(), ChangeError> {
        let mut pending = vec![top.clone()];
        while let Some(dir) = pending.pop() {
            create_folder(&dir)?;
            for (name, file) in entries(&dir.source)? {
                let pair = dir.join(&name);
                if !file.is_dir() {
                    self.file(pair, &file)?;
                } else if pair.source == self.project.source {
                    link(&self.project.copy, &pair.copy).map_err(failed_to("create", &pair.copy))?;
                } else if is_rebuildable(&pair.source) {
                    self.share(&pair)?;
                } else if !holds_workspaces(&pair.source, self.workspace) {
                    pending.push(pair);
                }
            }
        }
        Ok(())
    }

    /// Sockets and pipes are left out.
    fn file(&mut self, pair: Pair, file: &Metadata) -> Result<(), ChangeError> {
        if file.is_symlink() {
            self.links.push(pair);
        } else if file.is_file() {
            copy_file(&pair.source, &pair.copy).or_else(|error| tolerate_unreadable(&pair.source, error))?;
        }
        Ok(())
    }

    fn share(&mut self, cache: &Pair) -> Result<(), ChangeError> {
        let adjusted = editable::folders_to_adjust(&cache.source, &self.project.source);
        self.share_part(cache, &cache.source, &adjusted)
    }

    /// Links to what is in `dir`, which is the rebuildable folder `cache` or a folder in it.
    ///
    /// One link to the whole would make `node_modules/..` the user's checkout, and would let the links that
    /// package managers make to the project's own packages lead there too.
    /// The files directly in the `adjusted` folders are made to name the copy instead of the project.
    fn share_part(&mut self, dir: &Pair, cache: &Path, adjusted: &[PathBuf]) -> Result<(), ChangeError> {
        fs::create_dir(&dir.copy).map_err(failed_to("create", &dir.copy))?;
        for (name, file) in entries(&dir.source)? {
            let pair = dir.join(&name);
            let holds_adjusted = adjusted.iter().any(|folder| folder.starts_with(&pair.source));
            if file.is_dir()
                && (holds_adjusted || (dir.source == cache && self.has_link_to_code(&pair.source, cache)))
            {
                self.share_part(&pair, cache, adjusted)?;
            } else if file.is_dir() || file.len() > LARGE_FILE {
                link(&pair.source, &pair.copy).map_err(failed_to("create", &pair.copy))?;
            } else if file.is_file()
                && adjusted.contains(&dir.source)
                && let Some(text) = editable::moved(&pair.source, &self.project.source, &self.project.copy)
            {
                fs::write(&pair.copy, text)
                    .and_then(|()| fs::set_permissions(&pair.copy, file.permissions()))
                    .map_err(failed_to("create", &pair.copy))?;
            } else {
                self.file(pair, &file)?;
            }
        }
        Ok(())
    }

    fn has_link_to_code(&self, dir: &Path, cache: &Path) -> bool {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        links
            .filter_map(|entry| real_path(entry.path()).ok())
            .any(|place| place.starts_with(&self.project.source) && !place.starts_with(cache))
    }

    fn link(&mut self, pair: &Pair) -> Result<(), ChangeError> {
        let written = match fs::read_link(&pair.source) {
            Ok(written) => written,
            Err(error) => return tolerate_unreadable(&pair.source, error),
        };
        let Some(target) = self.target_in_copy(&pair.source, &written)? else {
            self.too_large.push(pair.source.clone());
            return Ok(());
        };
        link(&target, &pair.copy).or_else(|error| tolerate_unreadable(&pair.source, error))?;
        if let Some(top) = self.tracked_links.get(&pair.copy).filter(|_| target != written) {
            git_dir::overlook(top, &pair.copy, self.env);
        }
        Ok(())
    }

    /// Where the copy of a link must lead. What lies outside the project is copied, or `None` if it is too large.
    fn target_in_copy(&mut self, link: &Path, written: &Path) -> Result<Option<PathBuf>, ChangeError> {
        if self.copied_around(link).is_some_and(|top| links::stays_inside(link, written, &top.source)) {
            return Ok(Some(written.to_owned()));
        }
        let place = links::destination(link, written);
        if let Some(top) = self.copied_around(&place) {
            let mut copy = top.copy.clone();
            copy.extend(place.strip_prefix(&top.source).unwrap_or(Path::new("")));
            return Ok(Some(copy));
        }
        // `/dev/stdout` is known by its name, since it leads elsewhere for each process.
        if links::is_system_path(written) || links::is_shared(&place) {
            return Ok(Some(if written.is_absolute() { written.to_owned() } else { place }));
        }
        if !self.affords(&place) {
            return Ok(None);
        }
        let dir = self.workspace.join(LINKED).join(self.outside.len().to_string());
        fs::create_dir_all(&dir).map_err(failed_to("create", &dir))?;
        let pair = Pair { copy: dir.join(place.file_name().unwrap_or("root".as_ref())), source: place };
        self.outside.push(pair.clone());
        self.file_or_folder(&pair)?;
        Ok(Some(pair.copy))
    }

    /// The project, or else the copied place outside it, that holds `path`.
    fn copied_around(&self, path: &Path) -> Option<&Pair> {
        [&self.project].into_iter().chain(&self.outside).find(|top| path.starts_with(&top.source))
    }
}

/// Makes the folder's copy. If it is a repository, the copy gets a `.git` of its own, and that is returned.
fn create_folder(dir: &Pair) -> Result<Option<Repository>, ChangeError> {
    fs::create_dir(&dir.copy).map_err(failed_to("create", &dir.copy))?;
    let git = dir.source.join(".git").exists().then(|| Repository::open(&dir.source).ok()).flatten();
    if let Some(git) = &git {
        git_dir::create(git, &dir.copy)?;
        git_dir::copy_index(git, &dir.copy)?;
    }
    Ok(git)
}

/// The tracked files and the directories above them.
fn tracked_paths(git: &Repository, top: &Path, env: &Environment) -> Result<HashSet<PathBuf>, ChangeError> {
    let files: Vec<Vec<u8>> = match usable(git, git.index())? {
        Some(index) => index.iter().map(|entry| entry.path).collect(),
        None => {
            let listing = program::at(top, env).output_blocking(&["ls-files", "-z"])?;
            listing.split(|byte| *byte == 0).map(Vec::from).collect()
        }
    };
    let mut tracked = HashSet::new();
    for file in &files {
        for path in path_from_git(file).ancestors() {
            if !tracked.insert(path.to_owned()) {
                break;
            }
        }
    }
    Ok(tracked)
}
