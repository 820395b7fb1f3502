//! Check runs, the comment, the job and its outputs give one verdict.

use super::*;

const WORKFLOW: &str = "  outer: {type: workflow, criticality: policy, config: child.yaml}\n";
const APPROVE: &str = "type: github, criticality: policy, op: labels.add, values: [approved]";

fn with_child(steps: &str, child: &str, author: &str) -> Site {
    let github = FakeGitHub::start();
    github.repo().write("child.yaml", format!("version: '1.0'\nsteps:\n{child}"));
    Site::on(github, steps).with_pull(author, add_discounts)
}

#[test]
fn a_critical_finding_fails_everywhere_without_a_condition() {
    let single = "output: {github_checks: {per_check: false}}";
    for (keys, settings, check) in
        [("", "", "lint"), ("continue_on_failure: true", "", "lint"), ("", single, "Code Review")]
    {
        let site = Site::new(&(linter("lint", keys) + settings));
        let job = site.report("lint", &[finding("critical", 4, "Data is lost")]).opening().succeeds();
        assert_eq!((site.conclusion(check).as_str(), &*job.outputs["verdict"]), ("failure", "failed"));
        assert_has(&review_comment(&site), &["❌ Review: failed"]);
        assert_has(&job.summary, &["❌ Visor: failed"]);
        assert_eq!(sarif(&job)["invocations"][0]["executionSuccessful"], true);
        site.opening().input("create-check", "false").fails("1 critical");
    }
}

#[test]
fn a_child_workflow_that_left_a_step_out_is_not_green_and_approves_nothing() {
    let gates = format!(
        "  counted: {{{APPROVE}, if: totalIssues === 0}}\n  dependent: {{{APPROVE}, depends_on: outer}}\n  routed: {{{APPROVE}}}\n"
    );
    let steps = WORKFLOW.replace('}', ", on_success: {run: [routed]}}") + &gates;
    let (scan, program) = ("  scan: {type: scan}\n", "  tests: {type: command, exec: exit 1}\n");
    for (child, conclusion) in [
        (AI_STEP.to_owned(), "action_required"),
        (format!("{scan}{AI_STEP}"), "action_required"),
        (program.to_owned(), "neutral"),
        (format!("{scan}{program}"), "neutral"),
    ] {
        let site = with_child(&steps, &child, OUTSIDER);
        let job = site.job(site.github.pull_request_target(PULL, "opened")).without_model_key().succeeds();
        assert_eq!(
            (site.conclusion("outer").as_str(), site.github.labels(PULL).len()),
            (conclusion, 0),
            "{child}"
        );
        assert_eq!([&job.outputs["verdict"], &job.outputs["review-completed"]], ["incomplete", "false"]);
    }
    let site = with_child(&steps, scan, OUTSIDER);
    site.job(site.github.pull_request_target(PULL, "opened")).succeeds();
    assert_eq!(
        (site.conclusion("outer"), site.github.labels(PULL)),
        ("success".into(), vec!["approved".into()])
    );
}

#[test]
fn the_outputs_count_a_problem_once_as_the_comment_does() {
    let site = Site::new(&(linter("lint", "") + &linter("types", "")));
    let same = [finding("critical", 4, "Data is lost")];
    let job = site.report("lint", &same).report("types", &same).opening().succeeds();
    assert_eq!([&job.outputs["total-issues"], &job.outputs["critical-issues"]], ["1", "1"]);
}

#[test]
fn a_reviewer_whose_condition_throws_fails_its_check() {
    let site = Site::new(&AI_STEP.replace('}', ", if: outputs.nothing.there }"));
    assert_eq!(site.opening().succeeds().outputs["verdict"], "incomplete");
    assert_eq!(site.conclusion("ask"), "failure");
    assert_has(&review_comment(&site), &["Review: incomplete", "threw"]);
}

#[test]
fn the_comment_and_the_check_say_what_a_pass_is_worth_and_what_was_dropped() {
    let site = Site::new(AI_STEP);
    site.opening().input("ai-provider", "mock").succeeds();
    for text in [review_comment(&site), site.check("Visor: ask").title] {
        assert_has(&text, &["but the mock answered"]);
    }
    reports(&site, &[objection("error")]);
    site.opening().succeeds();
    assert_has(&review_comment(&site), &["✅ Review: no findings\n", "Dropped 1 finding"]);
}

#[test]
fn another_model_starts_the_review_afresh() {
    let site = Site::new(AI_STEP);
    site.opening().env("MODEL_NAME", "small").succeeds();
    for (model, requests) in [("small", 1), ("large", 2), ("large", 2)] {
        let job = site.opening().env("MODEL_NAME", model).succeeds();
        assert_eq!(site.model.requests().len(), requests);
        assert_eq!(job.outputs["verdict"], "passed");
    }
    assert_eq!(site.opening().env("MODEL_NAME", "small").succeeds().outputs["incremental-analysis"], "false");
}

#[test]
fn a_review_without_a_key_fails_the_job_if_no_check_run_can_say_so() {
    let site = Site::new(AI_STEP);
    site.opening().without_model_key().input("create-check", "false").fails("no model key");
    site.opening().without_model_key().succeeds();
    assert_eq!(site.conclusion("ask"), "action_required");
}
