//! Copies a project into a workspace. Only dependencies and build caches are shared with the original, so
//! nothing else that a step writes can reach the user's files.
//!
//! The code is copied first, then ignored files as far as the [`Allowance`] goes, and symbolic links last.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use git2::Repository;
use visor_host::{Environment, link, path_from_git, real_path};

use super::allowance::{Allowance, LIMITS, holds_workspaces};
use super::files::{LARGE_FILE, copy_file, entries, readable_entries, tolerate_unreadable};
use super::rebuildable::is_rebuildable;
use super::{Workspace, build_output, editable, git_dir, links};
use crate::error::{Result, failed_to};
use crate::repository::{if_supported, program};

/// The name of the workspace's folder for copies of link targets that are outside the project.
const LINKED: &str = ".linked";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MirrorScope {
    Everything,
    /// Everything is copied, and will then be turned into another version of the code.
    ForOtherVersion,
    /// Only ignored files are copied, because the code has been checked out from a commit.
    Ignored,
}

/// The path of one of the user's files or folders, and the path of its copy in the workspace.
#[derive(Clone)]
struct PathPair {
    source: PathBuf,
    copy: PathBuf,
}

impl PathPair {
    fn join(&self, path: &Path) -> Self {
        Self { source: self.source.join(path), copy: self.copy.join(path) }
    }
}

/// A copy of a project into a workspace, while it is being made.
pub(super) struct Mirror<'a> {
    project: PathPair,
    /// The workspace's own folder, which contains the copy of the project.
    workspace: &'a Path,
    env: &'a Environment,
    allowance: Allowance<'a>,
    /// The link targets outside the project that have been copied.
    outside: Vec<PathPair>,
    ignored: Vec<PathPair>,
    links: Vec<PathPair>,
    /// For each symbolic link that git tracks: its path in the copy, and that of its repository or submodule.
    tracked_links: HashMap<PathBuf, PathBuf>,
    too_large: Vec<PathBuf>,
    scope: MirrorScope,
}

impl<'a> Mirror<'a> {
    pub(super) fn new(source: &Path, workspace: &'a Workspace, env: &'a Environment) -> Self {
        Self {
            project: PathPair { source: source.to_owned(), copy: workspace.project.clone() },
            workspace: workspace.root(),
            env,
            allowance: Allowance::new(workspace.root()),
            outside: Vec::new(),
            ignored: Vec::new(),
            links: Vec::new(),
            tracked_links: HashMap::new(),
            too_large: Vec::new(),
            scope: MirrorScope::Everything,
        }
    }

    /// Copies a repository's code. `start_dir` counts as code even if it is ignored, since steps run in it.
    pub(super) fn working_tree(
        mut self,
        git: &Repository,
        start_dir: &Path,
        scope: MirrorScope,
    ) -> Result<Vec<PathBuf>> {
        self.scope = scope;
        self.copy_code(&self.project.clone(), git, start_dir)?;
        self.finish()
    }

    /// Copies a folder that is not a git repository. Nothing says which files are code, so all are copied.
    pub(super) fn plain_folder(mut self) -> Result<Vec<PathBuf>> {
        let project = self.project.clone();
        if !self.reserve_room(&project.source) {
            let cause = format!(
                "it is no git repository, and is larger than {LIMITS}, or than half of the free room; \
                 start Visor in the project's own folder"
            );
            return Err(failed_to("copy", &project.source)(io::Error::other(cause)));
        }
        self.copy_folder(&project)?;
        self.finish()
    }

    /// Copies the files that git ignores, and the symbolic links. Returns the paths left out for their size.
    fn finish(mut self) -> Result<Vec<PathBuf>> {
        let ignored = std::mem::take(&mut self.ignored).into_iter();
        let mut ignored: Vec<_> = ignored.map(|pair| (self.allowance.measure(&pair.source), pair)).collect();
        // The smallest are copied first, so that a large data set cannot use up the room for a `.env` file.
        ignored.sort_by(|a, b| (a.0, &a.1.source).cmp(&(b.0, &b.1.source)));
        for (cost, pair) in ignored {
            // A folder is copied whole or not at all, since a step could mistake a part for the whole.
            if cost.is_some_and(|cost| self.allowance.spend(cost)) {
                self.copy_any(&pair)?;
            } else {
                self.too_large.push(pair.source);
            }
        }
        while let Some(pair) = self.links.pop() {
            self.copy_link(&pair)?;
        }
        let from_top = |path: &PathBuf| path.strip_prefix(&self.project.source).unwrap_or(path).to_owned();
        Ok(self.too_large.iter().map(from_top).collect())
    }

    fn copy_code(&mut self, top: &PathPair, git: &Repository, start_dir: &Path) -> Result<()> {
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
                // Some caches have their own `.gitignore`, which covers their content but not the folder.
                let is_cache = may_be_ignored
                    && file.is_dir()
                    && is_rebuildable(&pair.source)
                    && (is_ignored || git.is_path_ignored(path.join("anything"))?);
                if self.scope == MirrorScope::Ignored {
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
                    self.copy_file(pair, &file)?;
                } else if let Some(inner) = create_folder(&pair)? {
                    self.copy_code(&pair, &inner, start_dir)?;
                } else {
                    pending.push(path);
                }
            }
        }
        Ok(())
    }

    fn reserve_room(&mut self, source: &Path) -> bool {
        self.allowance.measure(source).is_some_and(|cost| self.allowance.spend(cost))
    }

    fn copy_any(&mut self, pair: &PathPair) -> Result<()> {
        match fs::symlink_metadata(&pair.source) {
            Ok(file) if file.is_dir() => self.copy_folder(pair),
            Ok(file) => self.copy_file(pair.clone(), &file),
            Err(error) => tolerate_unreadable(&pair.source, error),
        }
    }

    /// Copies everything in a folder, whether or not git ignores it.
    fn copy_folder(&mut self, top: &PathPair) -> Result<()> {
        let mut pending = vec![top.clone()];
        while let Some(dir) = pending.pop() {
            create_folder(&dir)?;
            for (name, file) in entries(&dir.source)? {
                let pair = dir.join(&name);
                if !file.is_dir() {
                    self.copy_file(pair, &file)?;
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

    /// Copies a regular file, or queues a link for later. Sockets and pipes are left out.
    fn copy_file(&mut self, pair: PathPair, file: &Metadata) -> Result<()> {
        if file.is_symlink() {
            self.links.push(pair);
        } else if file.is_file() {
            copy_file(&pair.source, &pair.copy).or_else(|error| tolerate_unreadable(&pair.source, error))?;
        }
        Ok(())
    }

    fn share(&mut self, cache: &PathPair) -> Result<()> {
        if self.scope == MirrorScope::ForOtherVersion && build_output::is_build_output(&cache.source) {
            return build_output::copy(&cache.source, &cache.copy);
        }
        let adjusted = editable::folders_to_adjust(&cache.source, &self.project.source);
        self.share_part(cache, &cache.source, &adjusted)
    }

    /// Shares `dir` with the workspace, by linking to its subfolders and large files and copying the rest.
    /// `dir` is `cache`, a folder of dependencies or build output, or is inside it.
    ///
    /// One link to the whole folder would not do: `node_modules/..` would lead to the user's checkout, and so
    /// would the links that package managers make to the project's own packages. In files directly inside the
    /// `adjusted` folders, the project's path is replaced by the copy's.
    fn share_part(&mut self, dir: &PathPair, cache: &Path, adjusted: &[PathBuf]) -> Result<()> {
        fs::create_dir(&dir.copy).map_err(failed_to("create", &dir.copy))?;
        for (name, file) in entries(&dir.source)? {
            let pair = dir.join(&name);
            let holds_adjusted = adjusted.iter().any(|folder| folder.starts_with(&pair.source));
            let links_to_code = || dir.source == cache && self.has_link_to_code(&pair.source, cache);
            if self.scope == MirrorScope::ForOtherVersion
                && build_output::is_output_among_packages(&pair.source)
            {
                build_output::copy(&pair.source, &pair.copy)?;
            } else if file.is_dir() && (holds_adjusted || links_to_code()) {
                self.share_part(&pair, cache, adjusted)?;
            } else if file.is_dir() || file.len() > LARGE_FILE {
                link(&pair.source, &pair.copy).map_err(failed_to("create", &pair.copy))?;
            } else if file.is_file()
                && adjusted.contains(&dir.source)
                && let Some(text) =
                    editable::relocated(&pair.source, &self.project.source, &self.project.copy)
            {
                fs::write(&pair.copy, text)
                    .and_then(|()| fs::set_permissions(&pair.copy, file.permissions()))
                    .map_err(failed_to("create", &pair.copy))?;
            } else {
                self.copy_file(pair, &file)?;
            }
        }
        Ok(())
    }

    fn has_link_to_code(&self, dir: &Path, cache: &Path) -> bool {
        let links =
            readable_entries(dir).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        links
            .filter_map(|entry| real_path(entry.path()).ok())
            .any(|place| place.starts_with(&self.project.source) && !place.starts_with(cache))
    }

    fn copy_link(&mut self, pair: &PathPair) -> Result<()> {
        let written = match fs::read_link(&pair.source) {
            Ok(written) => written,
            Err(error) => return tolerate_unreadable(&pair.source, error),
        };
        let Some(target) = self.target_in_copy(&pair.source, &written)? else {
            self.too_large.push(pair.source.clone());
            return Ok(());
        };
        link(&target, &pair.copy).or_else(|error| tolerate_unreadable(&pair.source, error))?;
        if let Some(top) = self.tracked_links.get(&pair.copy)
            && target != written
        {
            git_dir::hide_link_change(top, &pair.copy, self.env);
        }
        Ok(())
    }

    /// Returns where the copy of a link should point. A target outside the project may have to be copied
    /// first, and the result is `None` if it is too large for that.
    fn target_in_copy(&mut self, link: &Path, written: &Path) -> Result<Option<PathBuf>> {
        if self.copied_ancestor(link).is_some_and(|top| links::stays_inside(link, written, &top.source)) {
            return Ok(Some(written.to_owned()));
        }
        let place = links::destination(link, written);
        if let Some(top) = self.copied_ancestor(&place) {
            let mut copy = top.copy.clone();
            copy.extend(place.strip_prefix(&top.source).unwrap_or(Path::new("")));
            return Ok(Some(copy));
        }
        // The target is also tested as written, since `/dev/stdout` resolves differently in each process.
        if links::is_system_path(written) || links::is_shared(&place) {
            return Ok(Some(if written.is_absolute() { written.to_owned() } else { place }));
        }
        if !self.reserve_room(&place) {
            return Ok(None);
        }
        let dir = self.workspace.join(LINKED).join(self.outside.len().to_string());
        fs::create_dir_all(&dir).map_err(failed_to("create", &dir))?;
        let pair = PathPair { copy: dir.join(place.file_name().unwrap_or("root".as_ref())), source: place };
        self.outside.push(pair.clone());
        self.copy_any(&pair)?;
        Ok(Some(pair.copy))
    }

    /// Returns the copied folder that contains `path`: the project, or a link target outside it.
    fn copied_ancestor(&self, path: &Path) -> Option<&PathPair> {
        [&self.project].into_iter().chain(&self.outside).find(|top| path.starts_with(&top.source))
    }
}

/// Creates the copy of a folder, still empty. If the folder is a git repository, the copy gets its own
/// `.git`, and the original repository is returned.
fn create_folder(dir: &PathPair) -> Result<Option<Repository>> {
    fs::create_dir(&dir.copy).map_err(failed_to("create", &dir.copy))?;
    if !dir.source.join(".git").exists() {
        return Ok(None);
    }
    let Ok(git) = Repository::open(&dir.source) else { return Ok(None) };
    git_dir::create(&git, &dir.copy)?;
    git_dir::copy_index(&git, &dir.copy)?;
    Ok(Some(git))
}

/// Returns the paths of the tracked files and of the folders that contain them.
fn tracked_paths(git: &Repository, top: &Path, env: &Environment) -> Result<HashSet<PathBuf>> {
    let files: Vec<Vec<u8>> = match if_supported(git, git.index())? {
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
