//! What it takes to propose a change: the issue, a fork and a pull request.

use http::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use crate::transport::ApiRequest;
use crate::{Client, Error, GithubRepository, Issue, PullRequest, RepoName, encode_segment};

/// A repository, as the token's account stands to it.
#[derive(Debug, Deserialize)]
pub struct RepositoryDetails {
    /// `owner/name`, as it is spelled today.
    pub full_name: String,
    /// The default branch.
    pub default_branch: String,
    /// What the account may do.
    #[serde(default)]
    pub permissions: Permissions,
}

/// What an account may do in a repository.
#[derive(Debug, Default, Deserialize)]
pub struct Permissions {
    /// Whether it may push.
    pub push: bool,
}

/// A pull request to open.
#[derive(Debug)]
pub struct NewPullRequest<'a> {
    /// Its title.
    pub title: &'a str,
    /// Its description.
    pub body: &'a str,
    /// The repository that holds `branch`.
    pub from: &'a RepoName,
    /// The branch with the change.
    pub branch: &'a str,
    /// The branch to merge into.
    pub base: &'a str,
}

impl Client {
    /// An issue, or the conversation of a pull request.
    pub async fn issue(&self, number: u64) -> Result<Issue, Error> {
        self.get(self.path(format!("issues/{number}"))).await
    }

    /// The repository, and what we may do in it.
    pub async fn repository_details(&self) -> Result<RepositoryDetails, Error> {
        self.get(format!("/repos/{}", self.repository())).await
    }

    /// The account's fork, made if there is none. A new one is not ready at once.
    pub async fn fork(&self) -> Result<GithubRepository, Error> {
        self.write(ApiRequest::with_body(Method::POST, self.path("forks"), json!({}))).await
    }

    /// Every open pull request.
    pub async fn open_pull_requests(&self) -> Result<Vec<PullRequest>, Error> {
        self.list(self.path("pulls?state=open")).await
    }

    /// Whether a pull request from `branch` of `from` has been merged or closed.
    pub async fn has_closed_pull_request(&self, from: &RepoName, branch: &str) -> Result<bool, Error> {
        let head = encode_segment(&format!("{}:{branch}", from.owner));
        let pulls: Vec<PullRequest> = self.list(self.path(format!("pulls?state=closed&head={head}"))).await?;
        Ok(pulls.iter().any(|pull| pull.head.name == branch))
    }

    /// Opens a pull request once, and returns its number.
    pub async fn open_pull_request(&self, pull: &NewPullRequest<'_>) -> Result<u64, Error> {
        #[derive(Default, Deserialize)]
        struct Numbered {
            number: u64,
        }

        let label = format!("{}:{}", pull.from.owner, pull.branch);
        let head = if pull.from == self.repository() { pull.branch } else { &label };
        let body = json!({ "title": pull.title, "body": pull.body, "head": head, "base": pull.base });
        let find = || async {
            let listing = self.path(format!("pulls?state=open&head={}", encode_segment(&label)));
            Ok(self.list::<Numbered>(listing).await?.pop())
        };
        Ok(self.write_once(ApiRequest::with_body(Method::POST, self.path("pulls"), body), find).await?.number)
    }

    /// Replaces those of a pull request's title and description that are given.
    pub async fn update_pull_request(
        &self,
        number: u64,
        title: Option<&str>,
        body: Option<&str>,
    ) -> Result<(), Error> {
        let given = [("title", title), ("body", body)].into_iter();
        let fields: Map<_, _> =
            given.filter_map(|(name, text)| Some((name.to_owned(), text?.into()))).collect();
        let request =
            ApiRequest::with_body(Method::PATCH, self.path(format!("pulls/{number}")), Value::Object(fields));
        self.write::<IgnoredAny>(request).await.map(drop)
    }
}
