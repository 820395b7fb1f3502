//! The commits since the last tag, for release notes.

use std::collections::HashMap;

use git2::{Error, Oid, Repository, Sort};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Release {
    /// The tag on `HEAD`, if it has one.
    pub tag: Option<String>,
    /// The nearest tag before `HEAD`. Without one, `commits` is the whole history.
    pub previous_tag: Option<String>,
    /// The commits, newest first.
    pub commits: Vec<CommitSummary>,
    /// True if the clone is shallow and ends before any tag, so that commits may be missing.
    pub incomplete: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitSummary {
    pub id: String,
    pub subject: String,
    pub author: String,
}

pub(super) fn read(git: &Repository) -> Result<Release, Error> {
    let Ok(head) = git.refname_to_id("HEAD") else { return Ok(Release::default()) };
    let mut tags: HashMap<Oid, String> = HashMap::new();
    for tag in git.references_glob("refs/tags/*")? {
        let tag = tag?;
        // Tags that point to a tree or a file instead of a commit are skipped.
        if let Ok(commit) = tag.peel_to_commit() {
            // If one commit has the tags `v1` and `v1.2.0`, the one that sorts last names the release.
            let known = tags.entry(commit.id()).or_default();
            *known = visor_host::text(tag.shorthand_bytes()).max(std::mem::take(known));
        }
    }
    let history = |without: Option<Oid>| {
        let mut walk = git.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::TIME)?;
        walk.push(head)?;
        without.into_iter().try_for_each(|commit| walk.hide(commit))?;
        walk.collect::<Result<Vec<Oid>, Error>>()
    };
    let previous = history(None)?.into_iter().skip(1).find(|id| tags.contains_key(id));
    let summary = |id: Oid| {
        let commit = git.find_commit(id)?;
        let subject = visor_host::text(commit.summary_bytes().unwrap_or_default());
        let author = visor_host::text(commit.author().name_bytes());
        Ok(CommitSummary { id: id.to_string(), subject, author })
    };
    Ok(Release {
        tag: tags.remove(&head),
        previous_tag: previous.and_then(|id| tags.remove(&id)),
        commits: history(previous)?.into_iter().map(summary).collect::<Result<_, Error>>()?,
        incomplete: previous.is_none() && git.is_shallow(),
    })
}
