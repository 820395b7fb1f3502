//! The requests with which `visor fix` reads an issue, forks the repository and opens a pull request.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use crate::transport::ApiRequest;
use crate::{Client, Error, GithubRepository, Issue, PullRequest, RepoName, encode_segment};

/// A repository, with the permissions that the token's account has in it.
#[derive(Debug, Deserialize)]
pub struct RepositoryDetails {
    /// The current `owner/name`, which differs from the requested one if the repository was renamed.
    pub full_name: String,
    pub default_branch: String,
    #[serde(default)]
    pub permissions: RepositoryPermissions,
}

#[derive(Debug, Default, Deserialize)]
pub struct RepositoryPermissions {
    pub push: bool,
}

#[derive(Debug)]
pub struct NewPullRequest<'a> {
    pub title: &'a str,
    pub body: &'a str,
    /// The repository that holds `branch`.
    pub from: &'a RepoName,
    pub branch: &'a str,
    /// The branch to merge into.
    pub base: &'a str,
}

impl Client {
    /// Returns an issue. For a pull request's number, it returns the fields that the two have in common.
    pub async fn issue(&self, number: u64) -> Result<Issue, Error> {
        self.get(self.path(format!("issues/{number}"))).await
    }

    pub async fn repository_details(&self) -> Result<RepositoryDetails, Error> {
        self.get(format!("/repos/{}", self.repository())).await
    }

    /// Returns the account's fork, and creates it if there is none. A new one is not usable at once.
    pub async fn fork(&self) -> Result<GithubRepository, Error> {
        self.write(ApiRequest::post(self.path("forks"), json!({}))).await
    }

    pub async fn open_pull_requests(&self) -> Result<Vec<PullRequest>, Error> {
        self.list(self.path("pulls?state=open")).await
    }

    /// True if a pull request from `branch` of the repository `from` has been merged or closed.
    pub async fn has_closed_pull_request(&self, from: &RepoName, branch: &str) -> Result<bool, Error> {
        let head = encode_segment(&format!("{}:{branch}", from.owner));
        let pulls: Vec<PullRequest> = self.list(self.path(format!("pulls?state=closed&head={head}"))).await?;
        Ok(pulls.iter().any(|pull| pull.head.name == branch))
    }

    /// Opens a pull request and returns its number. A lost reply does not open a second one.
    pub async fn open_pull_request(&self, pull: &NewPullRequest<'_>) -> Result<u64, Error> {
        #[derive(Default, Deserialize)]
        struct CreatedPull {
            number: u64,
        }

        let label = format!("{}:{}", pull.from.owner, pull.branch);
        let head = if pull.from == self.repository() { pull.branch } else { &label };
        let body = json!({ "title": pull.title, "body": pull.body, "head": head, "base": pull.base });
        let find = || async {
            let listing = self.path(format!("pulls?state=open&head={}", encode_segment(&label)));
            Ok(self.list::<CreatedPull>(listing).await?.pop())
        };
        Ok(self.write_once(ApiRequest::post(self.path("pulls"), body), find).await?.number)
    }

    pub async fn update_pull_request(
        &self,
        number: u64,
        title: Option<&str>,
        body: Option<&str>,
    ) -> Result<(), Error> {
        let given = [("title", title), ("body", body)].into_iter();
        let fields: Map<_, _> =
            given.filter_map(|(name, text)| Some((name.to_owned(), text?.into()))).collect();
        let request = ApiRequest::patch(self.path(format!("pulls/{number}")), Value::Object(fields));
        self.write::<IgnoredAny>(request).await.map(drop)
    }
}
