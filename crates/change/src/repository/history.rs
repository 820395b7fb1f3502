//! Reads each commit of a branch, and the changes that are staged for the next one.
//!
//! A [`Change`](crate::Change) compares only the first and last state. But a secret that one commit added and
//! the next removed is still pushed, so the scan for secrets needs every commit.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use git2::{Commit, FileMode, ObjectType, Oid, Revwalk, Sort};
use visor_host::{FileSource, Git, OUTPUT_LIMIT};

use super::{BaseCommit, Repository, if_supported, program};
use crate::error::Result;
use crate::{ChangeError, source_file};

/// The commits of a branch that its base lacks. Nothing is read until it is asked for.
#[derive(Debug, Clone)]
pub struct History {
    pub(super) repository: Repository,
    /// `None` if the repository has no commit yet.
    pub(super) head: Option<Oid>,
    pub(super) base: Option<Oid>,
    pub(super) includes_index: bool,
}

/// The files that one commit changed, or that are staged in the index.
pub struct Revision<'a> {
    /// The commit's id, or `None` for the index.
    pub commit: Option<String>,
    /// The commit's message. The index has none.
    pub message: Vec<u8>,
    written: Vec<(String, Oid)>,
    replaced: HashSet<Oid>,
    git: &'a git2::Repository,
    program: &'a Git,
}

struct Difference {
    path: String,
    old: Option<Oid>,
    new: Option<Oid>,
}

impl History {
    /// True if the clone has every commit of the branch. A shallow clone may not.
    pub fn is_complete(&self) -> bool {
        self.repository.open().and_then(|git| self.commits(&git)).is_ok()
    }

    /// Returns the commit before the branch's first one, unless the repository has no commit yet.
    pub fn base_commit(&self) -> Option<BaseCommit> {
        Some(BaseCommit { repository: self.repository.clone(), id: self.base?.to_string() })
    }

    /// Returns the files as they were before the branch's first commit.
    pub fn base_files(&self) -> Result<Arc<dyn FileSource>> {
        self.repository.files_at_or_none(self.base)
    }

    /// Returns the messages of the newest `limit` commits that are not merges, the oldest first. It reads no
    /// file, and a shallow clone gives the messages that it has.
    pub fn messages(&self, limit: usize) -> Result<Vec<String>> {
        let git = self.repository.open()?;
        let mut messages = Vec::new();
        for id in self.walk(&git, Sort::TOPOLOGICAL)? {
            if messages.len() == limit {
                break;
            }
            let commit = git.find_commit(id?)?;
            if parents_in_header(&commit) < 2 {
                messages.push(visor_host::text(commit.message_bytes()));
            }
        }
        messages.reverse();
        Ok(messages)
    }

    /// Calls `visit` for each commit, oldest first, and then for the index.
    pub fn for_each(&self, mut visit: impl FnMut(&Revision) -> Result<()>) -> Result<()> {
        let (git, program) = (&self.repository.open()?, &self.repository.program());
        let commits = self.commits(git)?;
        if let Some(head) = self.head
            && !commits.is_empty()
        {
            program::fetch_missing(program, git, head, self.base);
        }
        for id in commits {
            let commit = git.find_commit(id)?;
            let mut parents: Vec<_> = commit.parents().map(|parent| Some(parent.tree_id())).collect();
            if parents.is_empty() {
                parents.push(None);
            }
            let compare = |parent| match if_supported(git, between_trees(git, parent, commit.tree_id()))? {
                Some(differences) => Ok(differences),
                None => compare_with_program(program, "diff-tree", parent, &commit.tree_id().to_string()),
            };
            let by_parent = parents.into_iter().map(compare).collect::<Result<_>>()?;
            let message = commit.message_raw_bytes().to_vec();
            visit(&Revision { message, ..Revision::new(Some(id.to_string()), by_parent, git, program) })?;
        }
        if self.includes_index {
            let tree = self.head.map(|head| git.find_commit(head).map(|it| it.tree_id())).transpose()?;
            let staged = match if_supported(git, staged(git, tree))? {
                Some(differences) => differences,
                None => compare_with_program(program, "diff-index", tree, "--cached")?,
            };
            visit(&Revision::new(None, vec![staged], git, program))?;
        }
        Ok(())
    }

    fn walk<'a>(&self, git: &'a git2::Repository, order: Sort) -> Result<Revwalk<'a>> {
        let mut walk = git.revwalk()?;
        walk.set_sorting(order)?;
        self.head.into_iter().try_for_each(|head| walk.push(head))?;
        self.base.into_iter().try_for_each(|base| walk.hide(base))?;
        Ok(walk)
    }

    fn commits(&self, git: &git2::Repository) -> Result<Vec<Oid>> {
        let commits = self.walk(git, Sort::TOPOLOGICAL | Sort::REVERSE)?.collect::<Result<Vec<_>, _>>()?;
        for id in &commits {
            if is_cut_off(&git.find_commit(*id)?) {
                return Err(ChangeError::CutOff(id.to_string()));
            }
        }
        Ok(commits)
    }
}

/// True if a shallow clone ends at `commit`. Its parents then show only in its raw header.
fn is_cut_off(commit: &Commit) -> bool {
    commit.parent_count() == 0 && parents_in_header(commit) > 0
}

fn parents_in_header(commit: &Commit) -> usize {
    commit.raw_header_bytes().split(|byte| *byte == b'\n').filter(|line| line.starts_with(b"parent ")).count()
}

impl<'a> Revision<'a> {
    fn new(
        commit: Option<String>,
        by_parent: Vec<Vec<Difference>>,
        git: &'a git2::Repository,
        program: &'a Git,
    ) -> Self {
        let replaced: HashSet<Oid> = by_parent.iter().flatten().filter_map(|it| it.old).collect();
        // A merge commit counts as writing a file only if the file differs from every parent's.
        let parents = by_parent.len();
        let mut times_new: BTreeMap<(String, Oid), usize> = BTreeMap::new();
        for file in by_parent.into_iter().flatten().filter_map(|it| Some((it.path, it.new?))) {
            *times_new.entry(file).or_default() += 1;
        }
        let written = times_new.into_iter().filter(|(_, times)| *times == parents).map(|(file, _)| file);
        Self { commit, message: Vec::new(), written: written.collect(), replaced, git, program }
    }

    /// Returns the path and the new content of each file that was added or changed.
    pub fn written(&self) -> impl Iterator<Item = Result<(&str, Vec<u8>)>> {
        self.written.iter().map(|(path, id)| Ok((path.as_str(), self.content(*id)?)))
    }

    /// Returns the old content of each file that was changed or removed.
    pub fn replaced(&self) -> impl Iterator<Item = Result<Vec<u8>>> {
        self.replaced.iter().map(|id| self.content(*id))
    }

    /// Returns the content of a file object. A very large binary file is returned as empty.
    fn content(&self, id: Oid) -> Result<Vec<u8>> {
        let content = program::blob(self.program, self.git, id)?;
        let is_left_out = content.len() > OUTPUT_LIMIT && source_file::starts_as_binary(&content);
        Ok(if is_left_out { Vec::new() } else { content })
    }
}

/// Compares two trees, skipping folders that are equal. libgit2's comparison enters those too, so it would
/// read the whole tree for each commit.
fn between_trees(git: &git2::Repository, old: Option<Oid>, new: Oid) -> Result<Vec<Difference>, git2::Error> {
    let mut differences = Vec::new();
    let mut pending = vec![(String::new(), [old, Some(new)])];
    while let Some((dir, trees)) = pending.pop() {
        let mut entries: BTreeMap<(Vec<u8>, bool), [Option<Oid>; 2]> = BTreeMap::new();
        for (side, tree) in trees.into_iter().enumerate().filter_map(|(side, tree)| Some((side, tree?))) {
            for entry in git.find_tree(tree)?.iter().filter(|it| it.kind() != Some(ObjectType::Commit)) {
                let key = (entry.name_bytes().to_vec(), entry.kind() == Some(ObjectType::Tree));
                entries.entry(key).or_default()[side] = Some(entry.id());
            }
        }
        for ((name, is_folder), [old, new]) in entries.into_iter().filter(|(_, [old, new])| old != new) {
            let path = format!("{dir}{}", String::from_utf8_lossy(&name));
            if is_folder {
                pending.push((path + "/", [old, new]));
            } else {
                differences.push(Difference { path, old, new });
            }
        }
    }
    Ok(differences)
}

fn staged(git: &git2::Repository, tree: Option<Oid>) -> Result<Vec<Difference>, git2::Error> {
    let tree = tree.map(|id| git.find_tree(id)).transpose()?;
    let diff = git.diff_tree_to_index(tree.as_ref(), None, None)?;
    let blob =
        |side: git2::DiffFile| Some(side.id()).filter(|id| !id.is_zero() && side.mode() != FileMode::Commit);
    let difference = |delta: git2::DiffDelta| Difference {
        path: String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into_owned(),
        old: blob(delta.old_file()),
        new: blob(delta.new_file()),
    };
    Ok(diff.deltas().map(difference).collect())
}

/// Compares the tree `old` with `new` by running `git diff-tree` or `git diff-index`.
fn compare_with_program(
    program: &Git,
    command: &str,
    old: Option<Oid>,
    new: &str,
) -> Result<Vec<Difference>> {
    let old = program::tree_name(program, old)?;
    let printed = program.output_blocking(&[command, "-r", "--raw", "-z", "--no-renames", &old, new])?;
    let printed = String::from_utf8_lossy(&printed);
    let fields: Vec<&str> = printed.split('\0').collect();
    let blob =
        |mode: &str, id: &str| id.parse().ok().filter(|id: &Oid| !id.is_zero() && !mode.ends_with("160000"));
    let difference = |pair: &[&str]| match pair[0].split(' ').collect::<Vec<_>>()[..] {
        [old_mode, new_mode, old, new, _status] => {
            Some(Difference { path: pair[1].to_owned(), old: blob(old_mode, old), new: blob(new_mode, new) })
        }
        _ => None,
    };
    Ok(fields.chunks_exact(2).filter_map(difference).collect())
}
