//! Chooses the commit that a change is measured from.

use git2::{ErrorCode, Oid, Repository};

use super::resolve;
use crate::ChangeError;
use crate::error::Result;

/// The first of these refs that exists is taken to be the default branch.
const DEFAULT_BRANCHES: [&str; 8] = [
    "refs/remotes/origin/HEAD",
    "refs/remotes/origin/main",
    "refs/remotes/origin/master",
    "refs/remotes/origin/develop",
    "refs/heads/main",
    "refs/heads/master",
    "refs/heads/develop",
    "refs/heads/trunk",
];
const NO_DEFAULT_BRANCH: &str = "No default branch was found, so only uncommitted work is reviewed. To \
    include commits, fetch the base branch and name it with --base.";

pub(super) struct ChangeBase {
    pub name: String,
    /// `None` if the repository has no commit yet.
    pub commit: Option<Oid>,
    /// A warning for the user, if no default branch was found.
    pub caveat: Option<String>,
}

pub(super) fn current_branch(git: &Repository) -> Option<String> {
    let head = git.find_reference("HEAD").ok()?;
    Some(visor_host::text(head.symbolic_target_bytes()?.strip_prefix(b"refs/heads/")?))
}

pub(super) fn head_name(git: &Repository) -> String {
    current_branch(git).unwrap_or_else(|| "HEAD".to_owned())
}

pub(super) fn choose(git: &Repository, asked: Option<&str>) -> Result<ChangeBase> {
    let tip = match asked {
        Some(name) => Some(named(git, name)?),
        None => default_branch(git),
    };
    let head = match git.head() {
        Ok(head) => head.peel_to_commit()?.id(),
        Err(error) if error.code() == ErrorCode::UnbornBranch => {
            return Ok(ChangeBase { name: head_name(git), commit: None, caveat: None });
        }
        Err(error) => return Err(error.into()),
    };
    let Some((name, tip)) = tip else {
        // A repository's only branch is its default one, whatever its name, so there is nothing to warn of.
        let has_others = !git.remotes()?.is_empty() || git.branches(None)?.nth(1).is_some();
        let caveat = if has_others { Some(NO_DEFAULT_BRANCH.to_owned()) } else { None };
        return Ok(ChangeBase { name: "HEAD".to_owned(), commit: Some(head), caveat });
    };
    let commit = merge_base(git, (&name, tip), (&head_name(git), head))?;
    Ok(ChangeBase { name, commit: Some(commit), caveat: None })
}

/// Resolves `name`, or else `origin/name`, since a CI checkout often has `origin/main` but no `main`.
fn named(git: &Repository, name: &str) -> Result<(String, Oid)> {
    resolve(git, name).map(|tip| (name.to_owned(), tip)).or_else(|unknown| {
        let remote = format!("origin/{name}");
        resolve(git, &remote).map(|tip| (remote, tip)).map_err(|_| unknown)
    })
}

fn default_branch(git: &Repository) -> Option<(String, Oid)> {
    DEFAULT_BRANCHES.iter().find_map(|name| {
        let branch = git.find_reference(name).ok()?.resolve().ok()?;
        Some((visor_host::text(branch.shorthand_bytes()), branch.target()?))
    })
}

pub(super) fn merge_base(git: &Repository, base: (&str, Oid), head: (&str, Oid)) -> Result<Oid> {
    let found = match git.merge_base(base.1, head.1) {
        Ok(commit) => Some(commit),
        Err(error) if error.code() == ErrorCode::NotFound => None,
        Err(error) => return Err(error.into()),
    };
    let shallow = git.is_shallow();
    match found {
        Some(commit) if !shallow || !may_hide_merge_base(git, commit, [base.1, head.1])? => Ok(commit),
        _ if shallow => Err(ChangeError::Shallow { base: base.0.to_owned(), head: head.0.to_owned() }),
        _ => Err(ChangeError::Unrelated { base: base.0.to_owned(), head: head.0.to_owned() }),
    }
}

/// True if a shallow clone's history is cut off at a commit newer than `found`. The true merge base may then
/// be among the missing commits.
fn may_hide_merge_base(git: &Repository, found: Oid, tips: [Oid; 2]) -> Result<bool, git2::Error> {
    if tips.contains(&found) {
        return Ok(false);
    }
    let found_at = git.find_commit(found)?.time().seconds();
    let mut walk = git.revwalk()?;
    tips.into_iter().try_for_each(|tip| walk.push(tip))?;
    walk.hide(found)?;
    for id in walk {
        let commit = git.find_commit(id?)?;
        if commit.parent_count() == 0 && commit.time().seconds() >= found_at {
            return Ok(true);
        }
    }
    Ok(false)
}
