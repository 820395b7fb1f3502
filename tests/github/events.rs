//! What each event starts, and where its results go.

use serde_json::json;
use visor_testkit::{FakeGitHub, WorkflowEvent};

use crate::support::action::site::*;

const TRIGGERS: [&str; 6] = ["pr_opened", "pr_updated", "pr_closed", "issue_opened", "schedule", "manual"];

/// One linter for each trigger, named after it.
fn step_for_each_trigger() -> Site {
    Site::new(&TRIGGERS.map(|trigger| linter(trigger, &format!("on: [{trigger}]"))).concat())
}

#[test]
fn each_event_runs_the_steps_of_its_trigger() {
    let site = step_for_each_trigger();
    let github = &site.github;
    github.repo().git(&["tag", "v1.0.0"]);
    let cases = [
        (github.pull_request(PULL, "opened"), "pr_opened"),
        (github.pull_request(PULL, "synchronize"), "pr_updated"),
        (github.pull_request(PULL, "reopened"), "pr_updated"),
        (github.pull_request(PULL, "closed"), "pr_closed"),
        (github.pull_request_target(PULL, "opened"), "pr_opened"),
        (github.workflow_run(PULL), "pr_updated"),
        (github.merge_group(PULL), "pr_updated"),
        (github.issues(github.open_issue(MEMBER, "Refunds", ""), "opened"), "issue_opened"),
        (github.schedule(), "schedule"),
        (github.workflow_dispatch("main"), "manual"),
        (github.push_event("refs/tags/v1.0.0"), "manual"),
    ];
    for (event, trigger) in cases {
        site.job(event).succeeds().ran(&[trigger]);
    }
}

#[test]
fn labels_edits_branch_pushes_and_unknown_events_cost_nothing() {
    let site = step_for_each_trigger();
    let github = &site.github;
    let events = [
        github.pull_request(PULL, "labeled"),
        github.pull_request(PULL, "edited"),
        github.issues(github.open_issue(MEMBER, "Refunds", ""), "edited"),
        github.push_event("refs/heads/main"),
        WorkflowEvent { name: "watch", ..github.schedule() },
    ];
    for event in events {
        assert_has(&site.job(event).succeeds().ran(&[]).stdout, &["Nothing to do"]);
    }
    assert_eq!(github.requests().len(), 0);
}

#[test]
fn a_workflow_run_for_a_commit_that_is_no_longer_the_head_reviews_nothing() {
    let site = step_for_each_trigger();
    let stale = site.github.workflow_run(PULL);
    site.github.push(PULL, |_| {});
    site.job(stale).succeeds().ran(&[]);
    assert_eq!(site.writes(), 0);
}

#[test]
fn the_merge_queue_gets_check_runs_on_its_own_commit_and_no_comment() {
    let site = Site::new(AI_STEP);
    site.model.always(json!({ "issues": [warning(9, "The discount is not bounded")] }));
    let event = site.github.merge_group(PULL);
    site.job(event.clone()).succeeds();
    let run = &site.github.check_runs()[0];
    assert_eq!(
        (&run.commit, run.conclusion.as_deref(), run.annotations.len()),
        (&event.commit, Some("success"), 1)
    );
    assert!(site.model.was_shown(NEW_CODE));
    assert_eq!(site.replies(PULL), []);
}

#[test]
fn a_schedule_audits_the_whole_tree() {
    let site = Site::on(FakeGitHub::start(), "");
    let conflict =
        ["<".repeat(7) + " ours", "a".into(), "=".repeat(7), "b".into(), ">".repeat(7) + " theirs\n"];
    site.github.repo().write("src/old.py", conflict.join("\n")).commit("Merge badly");
    let commit = site.github.repo().write("NOTES", "Later\n").commit("Do something else");
    let job = site.job(site.github.schedule()).succeeds();
    let runs = site.github.check_runs();
    assert_eq!(site.check_names(), ["Visor: scan"]);
    assert_eq!((&runs[0].commit, runs[0].annotations[0].path.as_str()), (&commit, "src/old.py"));
    assert_has(&job.summary, &["src/old.py"]);
}

fn two_releases() -> Site {
    let site = Site::on(FakeGitHub::start(), "");
    let repo = site.github.repo();
    for (subject, tag) in [("Add the cart", "v1.0.0"), ("Round the totals", "v1.1.0")] {
        repo.commit(subject);
        repo.git(&["tag", tag]);
    }
    site.model.always("Totals are now rounded");
    site
}

#[test]
fn a_tag_gets_release_notes_from_the_commits_since_the_last_one() {
    let site = two_releases();
    let job = site.job(site.github.push_event("refs/tags/v1.1.0")).with_history().succeeds();
    let prompt = site.model.requests()[0].text();
    assert_has(&prompt, &["notes for v1.1.0", "since v1.0.0", "Round the totals"]);
    assert_lacks(&prompt, &["Add the cart"]);
    assert_has(&job.summary, &["Totals are now rounded"]);
}

#[test]
fn release_notes_prefer_the_workflows_variables() {
    let site = two_releases();
    let job = site.job(site.github.workflow_dispatch("main"));
    job.env("TAG_NAME", "v9").env("GIT_LOG", "abc1234 Support gift cards").succeeds();
    let prompt = site.model.requests()[0].text();
    assert_has(&prompt, &["notes for v9", "Support gift cards"]);
    assert_lacks(&prompt, &["Round the totals"]);
}

#[test]
fn release_notes_from_a_shallow_checkout_do_not_pass_one_commit_off_as_the_release() {
    let site = two_releases();
    let repo = site.github.repo();
    ["Support gift cards", "Bump the version"].iter().for_each(|subject| _ = repo.commit(subject));
    repo.git(&["tag", "v1.2.0"]);
    let job = site.job(site.github.push_event("refs/tags/v1.2.0")).succeeds();
    assert!(
        site.model.was_shown("Support gift cards") || job.summary.contains("fetch-depth"),
        "{}",
        job.summary
    );
}

#[test]
fn a_forks_run_that_did_not_go_ahead_costs_no_request() {
    let site = Site::forked(AI_STEP);
    let after = |conclusion: &str| {
        let mut event = site.github.workflow_run(PULL);
        event.payload["workflow_run"]["conclusion"] = conclusion.into();
        site.job(event).succeeds();
        site.model.requests().len()
    };
    assert_eq!(["action_required", "cancelled", "skipped", "startup_failure"].map(after), [0; 4]);
    assert_ne!(after("failure"), 0);
}

#[test]
fn a_new_files_generated_header_is_reported_for_a_branch_and_ignored_for_a_fork() {
    let with_header = |author| {
        let site = Site::on(visor_testkit::FakeGitHub::start(), AI_STEP).with_pull(author, |repo| {
            add_discounts(repo.write("pay.py", "# @generated\ncharge_twice()\n"));
        });
        site.job(site.github.pull_request_target(PULL, "opened")).succeeds();
        site
    };
    let branch = with_header(MEMBER);
    assert!(!branch.model.was_shown("charge_twice"));
    assert_has(&branch.check("Visor: ask").summary, &["marked as generated by this change"]);
    assert!(with_header(OUTSIDER).model.was_shown("charge_twice"));
}
