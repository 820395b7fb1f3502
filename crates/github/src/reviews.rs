//! Pull request reviews, which is how comments are put on lines of the diff.

use serde_json::{Value, json};

use crate::transport::ApiRequest;
use crate::{Client, Error, GithubComment};

/// A comment on lines of the new file, counted from 1. GitHub requires them to lie in one hunk of the diff.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LineComment {
    pub path: String,
    pub first_line: u32,
    pub last_line: u32,
    pub body: String,
}

impl LineComment {
    fn to_json(&self) -> Value {
        let mut json =
            json!({ "path": self.path, "body": self.body, "line": self.last_line, "side": "RIGHT" });
        if self.first_line < self.last_line {
            json["start_line"] = json!(self.first_line);
            json["start_side"] = json!("RIGHT");
        }
        json
    }
}

impl Client {
    /// Lists the comments on the lines of a pull request, the oldest first.
    pub async fn line_comments(&self, number: u64) -> Result<Vec<GithubComment>, Error> {
        self.list(self.path(format!("pulls/{number}/comments"))).await
    }

    /// Submits a review of `commit` that neither approves nor blocks. GitHub stores a review whole or not at
    /// all, so after a lost reply, finding any one of its comments shows that it arrived.
    pub async fn create_review(
        &self,
        number: u64,
        commit: &str,
        body: &str,
        comments: &[LineComment],
    ) -> Result<(), Error> {
        let drafts: Vec<_> = comments.iter().map(LineComment::to_json).collect();
        let review = json!({ "commit_id": commit, "event": "COMMENT", "body": body, "comments": drafts });
        let request = ApiRequest::post(self.path(format!("pulls/{number}/reviews")), review);
        let find = || async {
            let is_sent =
                |found: &GithubComment| comments.iter().any(|sent| sent.body.trim() == found.body.trim());
            Ok(self.line_comments(number).await?.iter().any(is_sent).then_some(Value::Null))
        };
        self.write_once(request, find).await.map(drop)
    }
}
