//! The change under review: from the API, with git filling in what the API leaves out.

use std::collections::{HashMap, HashSet};

use visor_change::{Change, ChangedFile, FileStatus, History, Patch};
use visor_github::{Client, DiffEntry, ErrorKind, MAX_COMPARED_FILES, MAX_PULL_FILES, PullRequest};

use crate::checkout::Checkout;
use crate::error::Error;

/// A pull request's change.
pub(crate) async fn of_pull(
    client: &Client,
    checkout: &Checkout,
    pull: &PullRequest,
) -> Result<Change, Error> {
    let (base, head) = (&pull.base.sha, &pull.head.sha);
    let entries = match client.pull_request_files(pull.issue.number).await {
        Ok(entries) => entries,
        Err(error) => {
            return instead_of("list the changed files", error, from_git(client, checkout, base, head)).await;
        }
    };
    // The list is of the newest commit, which may have been pushed while this job waited for a runner.
    if client.pull_request(pull.issue.number).await.is_ok_and(|now| now.head.sha != *head) {
        return between(client, checkout, base, head).await;
    }
    let is_cut = entries.len() >= MAX_PULL_FILES && pull.changed_files.is_none_or(|all| all > entries.len());
    let listed = Listed::new(entries, is_cut);
    if listed.is_complete() {
        return Ok(listed.change);
    }
    Ok(listed.completed_by(from_git(client, checkout, base, head).await))
}

/// What `head` changed since it left `base`.
pub(crate) async fn between(
    client: &Client,
    checkout: &Checkout,
    base: &str,
    head: &str,
) -> Result<Change, Error> {
    let comparison = match client.compare(base, head).await {
        Ok(comparison) => comparison,
        Err(error) => {
            let from_git = async { checkout.diff(&checkout.merge_base(base, head).await?, head).await };
            return instead_of("compare the commits", error, from_git).await;
        }
    };
    let is_cut = comparison.files.len() >= MAX_COMPARED_FILES;
    let listed = Listed::new(comparison.files, is_cut);
    if listed.is_complete() {
        return Ok(listed.change);
    }
    Ok(listed.completed_by(checkout.diff(&comparison.merge_base, head).await))
}

/// The change as git sees it. Asking GitHub for the merge base saves fetching the history.
async fn from_git(client: &Client, checkout: &Checkout, base: &str, head: &str) -> Result<Change, String> {
    let merge_base = match client.compare(base, head).await {
        Ok(comparison) => comparison.merge_base,
        Err(_) => checkout.merge_base(base, head).await?,
    };
    checkout.diff(&merge_base, head).await
}

/// Turns to git after a request that GitHub could not answer, as happens for very large changes.
/// A refusal is different: it is a mistake in the setup, which the user must hear of.
async fn instead_of(
    doing: &'static str,
    source: visor_github::Error,
    from_git: impl Future<Output = Result<Change, String>>,
) -> Result<Change, Error> {
    if !matches!(source.kind, ErrorKind::Unavailable | ErrorKind::Invalid | ErrorKind::TooLarge) {
        return Err(Error::Github { doing, source });
    }
    tracing::info!("git works out the change, since GitHub could not {doing}: {source}");
    from_git
        .await
        .map_err(|cause| Error::Setup(format!("could not {doing}: {source}; nor could git: {cause}")))
}

/// The commits that `head` made since it left `base`. `None` if it is one, which the change shows whole.
pub(crate) async fn history(
    client: &Client,
    checkout: &Checkout,
    base: &str,
    head: &str,
) -> Result<Option<History>, String> {
    let merge_base = match client.compare(base, head).await {
        Ok(comparison) if matches!(comparison.commits, Some(0 | 1)) => return Ok(None),
        Ok(comparison) => comparison.merge_base,
        Err(_) => checkout.merge_base(base, head).await?,
    };
    checkout.history(&merge_base, head).await.map(Some)
}

/// The paths that differ between `earlier` and `head`, provided that `head` descends from it.
pub(crate) async fn paths_since(
    client: &Client,
    checkout: &Checkout,
    earlier: &str,
    head: &str,
) -> Result<HashSet<String>, String> {
    if earlier == head {
        return Ok(HashSet::new());
    }
    let comparison = client.compare(earlier, head).await.map_err(|error| error.to_string())?;
    let files = match comparison.files.len() {
        _ if comparison.merge_base != earlier => return Err("it is not in the branch any more".to_owned()),
        MAX_COMPARED_FILES.. => checkout.diff(earlier, head).await?.files,
        _ => comparison.files.into_iter().map(file).collect(),
    };
    Ok(files.into_iter().flat_map(|file| file.old_path.into_iter().chain([file.path])).collect())
}

/// A change as GitHub lists it.
struct Listed {
    change: Change,
    /// The list ends at GitHub's limit.
    is_cut: bool,
}

impl Listed {
    fn new(entries: Vec<DiffEntry>, is_cut: bool) -> Self {
        Self { change: Change { files: entries.into_iter().map(file).collect(), omitted: None }, is_cut }
    }

    fn is_complete(&self) -> bool {
        !self.is_cut && !self.change.files.iter().any(lacks_patch)
    }

    fn completed_by(self, from_git: Result<Change, String>) -> Change {
        let Self { mut change, is_cut } = self;
        let cause = match from_git {
            Ok(whole) if is_cut => return whole,
            Ok(whole) => {
                let mut by_path: HashMap<_, _> =
                    whole.files.into_iter().map(|it| (it.path.clone(), it)).collect();
                for file in change.files.iter_mut().filter(|file| lacks_patch(file)) {
                    if let Some(known) = by_path.remove(&file.path) {
                        *file = known;
                    }
                }
                "git does not have them".to_owned()
            }
            Err(cause) => cause,
        };
        let mut unseen = Vec::new();
        if is_cut {
            unseen
                .push(format!("the files after the first {}, where GitHub's list ends", change.files.len()));
        }
        let bare: Vec<_> =
            change.files.iter().filter(|it| lacks_patch(it)).map(|it| it.path.as_str()).collect();
        if !bare.is_empty() {
            let more = if bare.len() > 5 { format!(" and {} more", bare.len() - 5) } else { String::new() };
            unseen.push(format!(
                "`{}`{more}, for which GitHub has no patch",
                bare[..bare.len().min(5)].join("`, `")
            ));
        }
        change.omitted = (!unseen.is_empty()).then(|| format!("Not seen: {} ({cause}).", unseen.join("; ")));
        change
    }
}

fn lacks_patch(file: &ChangedFile) -> bool {
    matches!(file.patch, Patch::Unavailable(_))
}

fn file(entry: DiffEntry) -> ChangedFile {
    let status = match entry.status.as_str() {
        "added" | "copied" => FileStatus::Added,
        "removed" => FileStatus::Removed,
        "renamed" => FileStatus::Renamed,
        _ => FileStatus::Modified,
    };
    // No patch and no counts can mean binary, empty, renamed or very large. Only git can tell which.
    let patch = entry.patch.map(Patch::Text).filter(|patch| !patch.may_hide_text());
    let patch = patch.unwrap_or_else(|| Patch::Unavailable("GitHub has no patch for it".into()));
    ChangedFile {
        path: entry.filename,
        old_path: entry.previous_filename.filter(|_| status == FileStatus::Renamed),
        status,
        additions: entry.additions,
        deletions: entry.deletions,
        patch,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(is_cut: bool) -> Listed {
        let entries = serde_json::json!([
            { "filename": "a.rs", "status": "modified", "additions": 1, "patch": "@@ -0,0 +1 @@\n+a" },
            { "filename": "big.rs", "status": "added" },
        ]);
        Listed::new(serde_json::from_value(entries).unwrap(), is_cut)
    }

    fn from_git() -> Result<Change, String> {
        let files = ["a.rs", "big.rs", "z.rs"].map(|path| ChangedFile::added(path, b"one\ntwo\n"));
        Ok(Change { files: files.into(), omitted: None })
    }

    #[test]
    fn git_supplies_a_missing_patch_and_the_files_past_the_limit() {
        let change = listed(false).completed_by(from_git());
        assert_eq!((change.files.len(), change.additions(), change.omitted), (2, 3, None));
        assert_eq!(listed(true).completed_by(from_git()).files.len(), 3);
    }

    #[test]
    fn without_git_what_was_not_seen_is_said() {
        assert_eq!(
            listed(true).completed_by(Err("no git".into())).omitted.unwrap(),
            "Not seen: the files after the first 2, where GitHub's list ends; \
             `big.rs`, for which GitHub has no patch (no git)."
        );
    }
}
