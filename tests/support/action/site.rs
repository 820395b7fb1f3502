//! A repository on the fake GitHub with one pull request, a model, and linters that say what they are told.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;
use visor_testkit::{
    CheckRun, Comment, FakeGitHub, FakeModel, ModelReply, ModelRequest, Repo, WorkflowEvent,
};

use super::job::{FinishedJob, Job};

pub const OWNER: &str = FakeGitHub::OWNER;
pub const MEMBER: &str = FakeGitHub::MEMBER;
pub const OUTSIDER: &str = FakeGitHub::OUTSIDER;
/// The number of the pull request.
pub const PULL: u64 = 1;
/// The file that the pull request changes.
pub const SOURCE: &str = "src/cart.py";
/// Text that only the pull request's version of that file has.
pub const NEW_CODE: &str = "apply_discount";
/// What the model says when it is asked for an overview.
pub const OVERVIEW: &str = "Adds discounts to the cart";
/// A step that asks a model for findings.
pub const AI_STEP: &str = "  ask: { type: ai, schema: code-review, prompt: Find defects. }\n";

/// A step that notes in the trace that it ran, and prints what [`Site::report`] gave it.
pub fn linter(name: &str, keys: &str) -> String {
    linter_after("true", name, keys)
}

/// The same, after running `script`.
pub fn linter_after(script: &str, name: &str, keys: &str) -> String {
    let exec = json!(format!(
        r#"{script}; echo {name} >> "$TRACE"; cat "$SHARED/{name}" || echo '{{"issues": []}}'"#
    ));
    format!("  {name}: {{ type: command, exec: {exec}, {keys} }}\n")
}

/// A linter that creates the file `waiting`, and stays for as long as the file `gate` exists.
pub fn gated_linter(name: &str) -> String {
    let wait = r#"while [ -n "$GATED" -a -e "$SHARED/gate" ]; do touch "$SHARED/waiting"; sleep 0.05; done"#;
    linter_after(wait, name, "")
}

pub fn finding(severity: &str, line: usize, message: &str) -> Value {
    json!({ "file": SOURCE, "line": line, "ruleId": "logic/cart", "severity": severity, "message": message })
}

pub fn warning(line: usize, message: &str) -> Value {
    finding("warning", line, message)
}

/// The pull request's change: 200 new lines.
pub fn add_discounts(repo: &Repo) {
    repo.write(SOURCE, (1..=200).map(|n| format!("price_{n} = {NEW_CODE}({n})\n")).collect::<String>());
}

/// Answers the built-in review: one warning from the security reviewer, and an overview.
pub fn review_reply(request: &ModelRequest) -> ModelReply {
    match (request.shows("Write an overview"), request.shows("for security defects")) {
        (true, _) => json!({ "text": OVERVIEW, "tags": { "label": "feature", "review-effort": 2 } }),
        (_, true) => json!({ "issues": [warning(9, "The discount is not bounded")] }),
        _ => json!({ "issues": [] }),
    }
    .into()
}

pub struct Site {
    pub github: FakeGitHub,
    pub model: FakeModel,
    shared: TempDir,
}

impl Site {
    /// A member's pull request. `steps` may be followed by other top-level keys; empty means no config file.
    pub fn new(steps: &str) -> Self {
        Self::on(FakeGitHub::start(), steps).with_pull(MEMBER, add_discounts)
    }

    /// The same from an outsider's fork.
    pub fn forked(steps: &str) -> Self {
        Self::on(FakeGitHub::start(), steps).with_pull(OUTSIDER, add_discounts)
    }

    /// A repository with no pull request yet.
    pub fn on(github: FakeGitHub, steps: &str) -> Self {
        if !steps.is_empty() {
            github.repo().write(".visor.yaml", format!("version: '1.0'\nsteps:\n{steps}"));
        }
        github.repo().write(SOURCE, "def refund(order):\n    return order.total\n").commit("Start");
        let model = FakeModel::start();
        model.respond(review_reply);
        Self { github, model, shared: TempDir::new().unwrap() }
    }

    pub fn with_pull(self, author: &str, edit: impl FnOnce(&Repo)) -> Self {
        assert_eq!(self.github.open_pull(author, "Add discounts", edit), PULL);
        self
    }

    /// A path that steps know as `$SHARED/name`.
    pub fn shared(&self, name: &str) -> PathBuf {
        self.shared.path().join(name)
    }

    pub fn read_shared(&self, name: &str) -> String {
        fs::read_to_string(self.shared(name)).unwrap()
    }

    /// Sets what a linter finds from now on.
    pub fn report(&self, step: &str, findings: &[Value]) -> &Self {
        fs::write(self.shared(step), json!({ "issues": findings }).to_string()).unwrap();
        self
    }

    pub fn job(&self, event: WorkflowEvent) -> Job<'_> {
        Job::new(self, event)
    }

    /// The job for the opening of the pull request.
    pub fn opening(&self) -> Job<'_> {
        self.job(self.github.pull_request(PULL, "opened"))
    }

    /// The job for a new commit on it.
    pub fn pushing(&self) -> Job<'_> {
        let previous = self.github.head(PULL);
        self.github.push(PULL, |repo| _ = repo.write("NOTES", format!("After {previous}\n")));
        self.job(self.github.pull_request(PULL, "synchronize"))
    }

    /// The job for a new comment.
    pub fn saying(&self, thread: u64, author: &str, text: &str) -> Job<'_> {
        self.job(self.github.issue_comment(self.github.comment(thread, author, text), "created"))
    }

    /// Comments on the pull request, and expects the job to succeed.
    #[track_caller]
    pub fn says(&self, author: &str, text: &str) -> FinishedJob {
        self.saying(PULL, author, text).succeeds()
    }

    /// The comments that bots wrote in a thread.
    pub fn replies(&self, thread: u64) -> Vec<Comment> {
        self.github.comments(thread).into_iter().filter(|comment| comment.author.ends_with("[bot]")).collect()
    }

    /// The one comment by a bot on the pull request that shows `text`.
    #[track_caller]
    pub fn comment_with(&self, text: &str) -> Comment {
        let all = self.replies(PULL);
        let matching: Vec<_> = all.iter().filter(|comment| comment.body.contains(text)).collect();
        assert_eq!(matching.len(), 1, "comments with {text:?} among {all:#?}");
        matching[0].clone()
    }

    /// The newest check run of this name on the pull request's head.
    #[track_caller]
    pub fn check(&self, name: &str) -> CheckRun {
        let (head, runs) = (self.github.head(PULL), self.github.check_runs());
        let found = runs.iter().rfind(|run| run.name == name && run.commit == head);
        found.unwrap_or_else(|| panic!("no {name:?} on {head} among {runs:#?}")).clone()
    }

    /// The conclusion of a step's check run on the pull request's head.
    #[track_caller]
    pub fn conclusion(&self, step: &str) -> String {
        self.check(&format!("Visor: {step}")).conclusion.unwrap_or_else(|| "pending".to_owned())
    }

    /// The names of all check runs, sorted.
    pub fn check_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.github.check_runs().into_iter().map(|run| run.name).collect();
        names.sort();
        names
    }

    /// Expects a finding in one comment and in one annotation of its step, and returns the comment.
    #[track_caller]
    pub fn shows(&self, step: &str, message: &str) -> Comment {
        let run = self.check(&format!("Visor: {step}"));
        let count = run.annotations.iter().filter(|note| note.message.contains(message)).count();
        assert_eq!(count, 1, "annotations with {message:?} in {run:#?}");
        self.comment_with(message)
    }

    /// The number of requests that tried to change something.
    pub fn writes(&self) -> usize {
        self.github.requests().iter().filter(|request| request.is_write).count()
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is missing from:\n{text}"));
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(!text.contains(part), "{part:?} is in:\n{text}"));
}
