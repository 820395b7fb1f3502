//! Check runs and their annotations, each written exactly once.

use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::identity::bot_login;
use crate::model::or_default;
use crate::transport::ApiRequest;
use crate::{Client, Error, encode_segment};

/// The most annotations that one request may carry.
pub const ANNOTATION_BATCH: usize = 50;
/// The limit on a check run's summary.
pub const MAX_SUMMARY_BYTES: usize = 65_535;

/// How a check run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    /// It passed.
    Success,
    /// It failed.
    Failure,
    /// It has no verdict, and does not block a merge.
    Neutral,
    /// It did not apply, and does not block a merge.
    Skipped,
    /// It was interrupted.
    Cancelled,
    /// Someone must set something up.
    ActionRequired,
}

/// How GitHub shows an annotation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnnotationLevel {
    /// Blue.
    Notice,
    /// Yellow.
    Warning,
    /// Red.
    Failure,
}

/// A note on a range of lines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Annotation {
    /// The file, from the repository's root.
    pub path: String,
    /// The first line, from 1.
    pub start_line: u32,
    /// The last line.
    pub end_line: u32,
    /// Its colour.
    pub annotation_level: AnnotationLevel,
    /// At most 255 characters.
    pub title: String,
    /// Plain text, at most 64 KB.
    pub message: String,
    /// Plain text behind a button, at most 64 KB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_details: Option<String>,
}

/// An annotation that a check run has.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct PlacedAnnotation {
    path: String,
    start_line: u32,
    annotation_level: Option<AnnotationLevel>,
    #[serde(deserialize_with = "or_default")]
    message: String,
}

impl From<&Annotation> for PlacedAnnotation {
    fn from(annotation: &Annotation) -> Self {
        let Annotation { path, start_line, annotation_level, message, .. } = annotation.clone();
        Self { path, start_line, annotation_level: Some(annotation_level), message }
    }
}

/// A finished check run's page.
#[derive(Debug, Clone, Copy)]
pub struct CheckResult<'a> {
    /// The verdict.
    pub conclusion: Conclusion,
    /// The line beside the check's name.
    pub title: &'a str,
    /// Markdown, at most [`MAX_SUMMARY_BYTES`].
    pub summary: &'a str,
    /// At most [`ANNOTATION_BATCH`], which are added to those already there.
    pub annotations: &'a [Annotation],
}

/// What identifies a check run before GitHub has given it an id.
#[derive(Debug, Clone)]
pub struct NewCheckRun {
    /// The name that branch protection refers to.
    pub name: String,
    /// The commit.
    pub head_sha: String,
    /// Unique to this run of this check.
    pub external_id: String,
}

/// A check run.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct CheckRun {
    /// Its id.
    pub id: u64,
    /// Its name.
    #[serde(default)]
    pub name: String,
    /// Its address on the web.
    #[serde(default, deserialize_with = "or_default")]
    pub html_url: String,
    #[serde(default)]
    conclusion: serde_json::Value,
    /// What its creator knows it by.
    #[serde(default, deserialize_with = "or_default")]
    pub external_id: String,
    app: Option<CheckRunApp>,
    #[serde(default, deserialize_with = "or_default")]
    output: CheckRunOutput,
}

#[derive(Debug, Clone, Deserialize)]
struct CheckRunApp {
    slug: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
struct CheckRunOutput {
    #[serde(default)]
    annotations_count: usize,
    #[serde(default, deserialize_with = "or_default")]
    title: String,
    #[serde(default, deserialize_with = "or_default")]
    summary: String,
}

impl CheckRun {
    /// How it ended, if it has and in a way that Visor could have reported.
    pub fn conclusion(&self) -> Option<Conclusion> {
        Conclusion::deserialize(&self.conclusion).ok()
    }

    /// Its verdict and its page, without the annotations, once it has a conclusion.
    pub fn result(&self) -> Option<CheckResult<'_>> {
        let CheckRunOutput { title, summary, .. } = &self.output;
        Some(CheckResult { conclusion: self.conclusion()?, title, summary, annotations: &[] })
    }

    /// The login of the App that wrote it.
    fn author(&self) -> Option<String> {
        Some(bot_login(self.app.as_ref()?.slug.as_deref()?))
    }

    /// How many annotations it has.
    pub fn annotation_count(&self) -> usize {
        self.output.annotations_count
    }
}

impl CheckResult<'_> {
    fn to_json(self) -> serde_json::Value {
        let mut output = json!({ "title": self.title, "summary": self.summary });
        if !self.annotations.is_empty() {
            output["annotations"] = json!(self.annotations);
        }
        json!({ "status": "completed", "conclusion": self.conclusion, "output": output })
    }
}

impl Client {
    /// Creates a check run: finished if there is a result, else in progress.
    pub async fn create_check_run(
        &self,
        new: &NewCheckRun,
        result: Option<CheckResult<'_>>,
    ) -> Result<CheckRun, Error> {
        let mut body = result.map_or_else(|| json!({ "status": "in_progress" }), CheckResult::to_json);
        body["name"] = json!(new.name);
        body["head_sha"] = json!(new.head_sha);
        body["external_id"] = json!(new.external_id);
        let request = ApiRequest::with_body(Method::POST, self.path("check-runs"), body);
        self.write_once(request, || self.find_check_run(new)).await.inspect(|run| self.learn_author_of(run))
    }

    /// The check run that was created from `new`, if any was.
    pub async fn find_check_run(&self, new: &NewCheckRun) -> Result<Option<CheckRun>, Error> {
        let runs = self.check_runs_named(new).await?;
        Ok(runs.into_iter().find(|run| run.external_id == new.external_id))
    }

    /// Every check run with the name and the commit of `new`.
    pub async fn check_runs_named(&self, new: &NewCheckRun) -> Result<Vec<CheckRun>, Error> {
        self.check_runs(&new.head_sha, &format!("filter=all&check_name={}", encode_segment(&new.name))).await
    }

    /// A commit's check runs, without those that a later one of their name and suite has replaced.
    pub async fn latest_check_runs(&self, commit: &str) -> Result<Vec<CheckRun>, Error> {
        self.check_runs(commit, "filter=latest").await
    }

    /// Every check run of a commit that we wrote ourselves, oldest first.
    pub async fn own_check_runs(&self, commit: &str) -> Result<Vec<CheckRun>, Error> {
        let mut runs = self.check_runs(commit, "filter=all").await?;
        if !runs.is_empty() {
            let login = self.login().await?;
            runs.retain(|run| run.author().is_some_and(|author| author.eq_ignore_ascii_case(&login)));
        }
        runs.sort_by_key(|run| run.id);
        Ok(runs)
    }

    async fn check_runs(&self, commit: &str, query: &str) -> Result<Vec<CheckRun>, Error> {
        #[derive(Deserialize)]
        struct CheckRunPage {
            check_runs: Vec<CheckRun>,
        }

        let path = self.path(format!("commits/{}/check-runs?{query}", encode_segment(commit)));
        Ok(self.pages::<CheckRunPage>(path).await?.into_iter().flat_map(|page| page.check_runs).collect())
    }

    /// The annotations of a check run.
    pub async fn annotations_of(&self, run: &CheckRun) -> Result<Vec<PlacedAnnotation>, Error> {
        self.list(self.path(format!("check-runs/{}/annotations", run.id))).await
    }

    /// Concludes a check run and adds annotations to the `already_sent` that it has.
    ///
    /// GitHub only ever appends annotations, so their count tells whether a lost request arrived.
    pub async fn update_check_run(
        &self,
        id: u64,
        result: CheckResult<'_>,
        already_sent: usize,
    ) -> Result<CheckRun, Error> {
        let path = self.path(format!("check-runs/{id}"));
        let request = ApiRequest::with_body(Method::PATCH, path.clone(), result.to_json());
        let find = || async {
            if result.annotations.is_empty() {
                return Ok(None);
            }
            let run: CheckRun = self.get(path.clone()).await?;
            Ok((run.output.annotations_count > already_sent).then_some(run))
        };
        self.write_once(request, find).await.inspect(|run| self.learn_author_of(run))
    }

    /// Concludes the check run `id` of an earlier run anew, as that of `new`. Annotations are not sent.
    pub async fn take_over_check_run(
        &self,
        id: u64,
        new: &NewCheckRun,
        result: CheckResult<'_>,
    ) -> Result<CheckRun, Error> {
        let mut body = CheckResult { annotations: &[], ..result }.to_json();
        body["external_id"] = json!(new.external_id);
        let request = ApiRequest::with_body(Method::PATCH, self.path(format!("check-runs/{id}")), body);
        self.write(request).await.inspect(|run| self.learn_author_of(run))
    }

    fn learn_author_of(&self, run: &CheckRun) {
        if let Some(author) = run.author() {
            self.learn_login(&author);
        }
    }
}
