//! Reading pull requests, comparisons and people's access.

use serde::Deserialize;

use crate::{Client, DiffEntry, Error, ErrorKind, PullRequest, RepositoryAccess, encode_segment};

/// The most files that GitHub lists for a pull request.
pub const MAX_PULL_FILES: usize = 3000;
/// The most files that GitHub lists for a comparison.
pub const MAX_COMPARED_FILES: usize = 300;

/// Two commits, compared from their merge base.
#[derive(Debug)]
pub struct Comparison {
    /// The commit that the difference starts from.
    pub merge_base: String,
    /// How many commits the head has after that one.
    pub commits: Option<u64>,
    /// At most [`MAX_COMPARED_FILES`] files.
    pub files: Vec<DiffEntry>,
}

impl Client {
    /// A pull request as it is now.
    pub async fn pull_request(&self, number: u64) -> Result<PullRequest, Error> {
        self.get(self.path(format!("pulls/{number}"))).await
    }

    /// A pull request's files, up to [`MAX_PULL_FILES`].
    pub async fn pull_request_files(&self, number: u64) -> Result<Vec<DiffEntry>, Error> {
        self.list(self.path(format!("pulls/{number}/files"))).await
    }

    /// The open pull request whose head is this commit. `branch` is `owner:name`, when known.
    ///
    /// It searches the open pull requests, since a commit's own list omits those from forks.
    pub async fn pull_request_with_head(
        &self,
        sha: &str,
        branch: Option<&str>,
    ) -> Result<Option<PullRequest>, Error> {
        let filter = branch.map(|branch| format!("&head={}", encode_segment(branch))).unwrap_or_default();
        let open: Vec<PullRequest> = self.list(self.path(format!("pulls?state=open{filter}"))).await?;
        Ok(open.into_iter().find(|pull| pull.head.sha == sha))
    }

    /// Compares two commits.
    pub async fn compare(&self, base: &str, head: &str) -> Result<Comparison, Error> {
        #[derive(Deserialize)]
        struct Commit {
            sha: String,
        }
        #[derive(Deserialize)]
        struct Reply {
            merge_base_commit: Commit,
            total_commits: Option<u64>,
            #[serde(default)]
            files: Vec<DiffEntry>,
        }

        let range = format!("{}...{}", encode_segment(base), encode_segment(head));
        let reply: Reply = self.get(self.path(format!("compare/{range}?per_page=1"))).await?;
        Ok(Comparison {
            merge_base: reply.merge_base_commit.sha,
            commits: reply.total_commits,
            files: reply.files,
        })
    }

    /// What a person may do in the repository.
    pub async fn access_of(&self, login: &str) -> Result<RepositoryAccess, Error> {
        #[derive(Deserialize)]
        struct Reply {
            permission: String,
        }

        let path = self.path(format!("collaborators/{}/permission", encode_segment(login)));
        match self.get::<Reply>(path).await {
            Ok(reply) => Ok(match reply.permission.as_str() {
                "admin" => RepositoryAccess::Admin,
                "write" | "maintain" => RepositoryAccess::Write,
                "read" | "triage" => RepositoryAccess::Read,
                _ => RepositoryAccess::None,
            }),
            Err(error) if error.kind == ErrorKind::NotFound => Ok(RepositoryAccess::None),
            Err(error) => Err(error),
        }
    }
}
