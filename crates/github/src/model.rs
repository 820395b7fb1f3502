//! The few fields of GitHub's resources that Visor reads. Others may come and go without harm.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer};

/// GitHub sends `null` for an empty text and for a deleted account.
pub(crate) fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// A repository's `owner/name`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepoName {
    /// The user or organisation.
    pub owner: String,
    /// The repository.
    pub name: String,
}

/// Text that is no `owner/name`.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a repository name of the form owner/name")]
pub struct InvalidRepoName(String);

impl FromStr for RepoName {
    type Err = InvalidRepoName;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let valid = |part: &str| {
            !matches!(part, "" | "." | "..")
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        match text.split_once('/') {
            Some((owner, name)) if valid(owner) && valid(name) => {
                Ok(Self { owner: owner.to_owned(), name: name.to_owned() })
            }
            _ => Err(InvalidRepoName(text.to_owned())),
        }
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

/// An account.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct User {
    /// The name that it signs in with; empty for a deleted account.
    pub login: String,
}

impl User {
    /// Whether this is an App's account.
    pub fn is_bot(&self) -> bool {
        self.login.ends_with("[bot]")
    }
}

/// A repository.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct GithubRepository {
    /// Its name, without the owner.
    pub name: String,
    /// `owner/name`.
    pub full_name: String,
    /// Its description.
    pub description: Option<String>,
    /// How many have starred it.
    pub stargazers_count: u64,
    /// The default branch.
    pub default_branch: Option<String>,
}

/// A label.
#[derive(Debug, Clone, Deserialize)]
pub struct Label {
    /// Its text.
    pub name: String,
}

/// What an issue and a pull request have in common.
#[derive(Debug, Clone, Deserialize)]
pub struct Issue {
    /// Its number.
    pub number: u64,
    /// Its title.
    #[serde(default, deserialize_with = "or_default")]
    pub title: String,
    /// Its description.
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    /// Who opened it.
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    /// How the author relates to the repository: `MEMBER`, `NONE` and so on.
    pub author_association: Option<String>,
    /// `open` or `closed`.
    #[serde(default, deserialize_with = "or_default")]
    pub state: String,
    /// Its labels.
    #[serde(default, deserialize_with = "or_default")]
    pub labels: Vec<Label>,
    /// The number of comments, where the payload has it.
    pub comments: Option<u64>,
    /// When it was opened.
    #[serde(default, deserialize_with = "or_default")]
    pub created_at: String,
    /// When it last changed.
    #[serde(default, deserialize_with = "or_default")]
    pub updated_at: String,
    /// Present when the issue is a pull request's conversation.
    pub pull_request: Option<serde::de::IgnoredAny>,
}

/// One side of a pull request.
#[derive(Debug, Clone, Deserialize)]
pub struct Branch {
    /// The branch's name.
    #[serde(rename = "ref")]
    pub name: String,
    /// The commit at its tip.
    pub sha: String,
    /// Where it lives; absent when a fork has been deleted.
    pub repo: Option<GithubRepository>,
}

/// A pull request.
#[derive(Debug, Clone, Deserialize)]
pub struct PullRequest {
    /// Its number, title, author and the like.
    #[serde(flatten)]
    pub issue: Issue,
    /// The proposed code.
    pub head: Branch,
    /// What it would be merged into.
    pub base: Branch,
    /// Whether it is a draft.
    #[serde(default, deserialize_with = "or_default")]
    pub draft: bool,
    /// The count of changed files. Listings leave the counts out.
    pub changed_files: Option<usize>,
    /// The count of added lines.
    pub additions: Option<u64>,
    /// The count of removed lines.
    pub deletions: Option<u64>,
}

impl PullRequest {
    /// Whether the head lives in another repository, or in one that cannot be told.
    pub fn is_from_fork(&self) -> bool {
        match (&self.head.repo, &self.base.repo) {
            (Some(head), Some(base)) => head.full_name.is_empty() || head.full_name != base.full_name,
            _ => true,
        }
    }
}

/// A file in a pull request or a comparison.
#[derive(Debug, Clone, Deserialize)]
pub struct DiffEntry {
    /// Its path.
    pub filename: String,
    /// Its path before a rename.
    pub previous_filename: Option<String>,
    /// `added`, `removed`, `modified`, `renamed`, `copied`, `changed` or `unchanged`.
    pub status: String,
    /// The count of added lines.
    #[serde(default)]
    pub additions: u32,
    /// The count of removed lines.
    #[serde(default)]
    pub deletions: u32,
    /// The hunks, which GitHub leaves out for binary and very large files.
    pub patch: Option<String>,
}

/// A comment in the conversation of an issue or a pull request.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct GithubComment {
    /// Its id.
    pub id: u64,
    /// Its Markdown.
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    /// Who wrote it.
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    /// Its address on the web.
    #[serde(default)]
    pub html_url: String,
    /// When it was written.
    #[serde(default)]
    pub created_at: String,
}

/// A person's access to a repository. Maintainers count as `Write`, triagers as `Read`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RepositoryAccess {
    /// None at all.
    None,
    /// May read, as everyone may in a public repository.
    Read,
    /// May push.
    Write,
    /// May change the settings.
    Admin,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_repository_name_cannot_add_to_a_path() {
        assert_eq!("acme/wid.gets".parse::<RepoName>().unwrap().to_string(), "acme/wid.gets");
        for text in ["acme", "acme/", "acme/..", "acme/a/b", "acme/a?b"] {
            assert!(text.parse::<RepoName>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_deleted_fork_by_a_deleted_account_still_parses_and_is_a_fork() {
        let pull: PullRequest = serde_json::from_value(json!({
            "number": 7, "title": "Fix", "body": null, "user": null,
            "head": { "ref": "topic", "sha": "a", "repo": null },
            "base": { "ref": "main", "sha": "b", "repo": { "full_name": "acme/widgets" } },
        }))
        .unwrap();
        assert!(pull.is_from_fork());
        assert_eq!((pull.issue.number, pull.issue.body.as_str()), (7, ""));
    }
}
