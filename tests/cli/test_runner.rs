//! `visor test`, which runs suites of cases against a configuration.

mod command_line;
mod isolation;
mod mistakes;
mod reports;

use std::path::Path;

use serde_json::Value;

use crate::support::{Project, RunOutput};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A project with `suite` as `it.tests.yaml`.
fn project(suite: &str) -> Project {
    let project = Project::new();
    project.repo.write("it.tests.yaml", format!("version: '1.0'\n{}", suite.trim_start_matches('\n')));
    project
}

/// Runs the project's `it.tests.yaml`, and has the results printed as JSON.
fn run(project: &Project, flags: &[&str]) -> RunOutput {
    project.visor(&[&["test", "it.tests.yaml", "--json", "-"], flags].concat()).run()
}

/// Returns the value of `field` in each of the report's results.
fn each(report: &Value, field: &str) -> Value {
    report["results"].as_array().unwrap().iter().map(|result| result[field].clone()).collect()
}

/// Runs a suite of this repository. Exactly the cases whose names begin with "fails" must fail, and with the
/// text that follows the colon among their errors. Files with such cases end in `.suite`, so that a search skips them.
#[track_caller]
fn verify(path: &str) -> RunOutput {
    let (folder, file) = path.rsplit_once('/').unwrap();
    let ran = Project::new().visor(&["test", file, "--json", "-"]).dir(Path::new(ROOT).join(folder)).run();
    let results = ran.json()["results"].as_array().unwrap().clone();
    assert!(!results.is_empty(), "{}", ran.stderr);
    for case in results {
        let wanted = case["name"].as_str().unwrap().strip_prefix("fails: ");
        assert_eq!(case["passed"], wanted.is_none(), "{case:#}\n{}", ran.stderr);
        let stages = case["stages"].as_array().into_iter().flatten();
        let errors = stages.chain([&case]).filter_map(|it| it["errors"].as_array()).flatten();
        let errors: Vec<_> = errors.filter_map(Value::as_str).collect();
        assert!(wanted.is_none_or(|wanted| errors.len() == 1 && errors[0].contains(wanted)), "{case:#}");
    }
    ran
}

#[test]
fn the_default_configuration_and_the_example_pass_their_suites_without_a_warning() {
    for path in ["defaults/visor.tests.yaml", "examples/testing/triage.tests.yaml"] {
        let ran = verify(path).exits(0);
        assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    }
}

#[test]
fn mocks_stand_for_each_type_of_step() {
    verify("tests/cli/test_runner/mocks.suite").logs("a step of type `log` cannot be mocked");
}

#[test]
fn matchers_and_selectors_pass_and_fail_as_documented() {
    verify("tests/cli/test_runner/matchers.suite").logs("the pattern is invalid");
}

#[test]
fn fixtures_events_tags_and_calls_select_the_steps() {
    verify("tests/cli/test_runner/selection.suite").logs("so this runs on `manual` and not `pr_opened`");
}

#[test]
fn flows_and_conversations_keep_only_what_they_should() {
    verify("tests/cli/test_runner/flows.suite").logs("`report` ran 1 time, not exactly 2");
}

#[test]
fn a_flow_cannot_count_a_step_that_never_ran_or_overlook_one_that_did() {
    let project = project(
        "
steps:
  first: {type: script, content: '[]'}
  never: {type: log, message: hi, depends_on: [first], if: 'false'}
  once: {type: noop, depends_on: [first]}
  plain: {type: noop}
  skipped: {type: noop, depends_on: [plain], if: 'false'}
tests:
  defaults: {strict: false}
  cases:
    - {name: never ran, flow: [{event: manual, expect: {calls: [{step: skipped, exactly: 1}]}}]}
    - {name: did run, flow: [{event: manual, expect: {calls: [{step: once, exactly: 0}]}}]}
    - {name: the truth, flow: [{event: manual, expect: {calls: [{step: never, exactly: 0}, {step: once, exactly: 1}]}}]}",
    );
    assert_eq!(each(&run(&project, &[]).exits(1).json(), "passed"), serde_json::json!([false, false, true]));
}

#[test]
fn a_step_without_on_runs_only_on_the_events_that_could_start_it_in_production() {
    let project = project(
        "
steps:
  review: {type: ai, schema: code-review, prompt: Review.}
  nightly: {type: noop, schedule: '0 3 * * *'}
tests:
  defaults: {strict: false}
  cases:
    - {name: a, event: issue_opened, fixture: gh.issue_open.minimal, mocks: &mocks {review: {issues: []}},
       expect: &review {calls: [{step: review, exactly: 1}]}}
    - {name: b, event: pr_opened, fixture: gh.pr_open.minimal, mocks: *mocks, expect: *review}
    - {name: c, event: issue_comment, fixture: gh.issue_comment.visor_regenerate, mocks: *mocks, expect: *review}
    - {name: d, event: pr_opened, fixture: gh.pr_open.minimal, mocks: *mocks,
       expect: &nightly {calls: [{step: nightly, exactly: 1}]}}
    - {name: e, event: manual, expect: *nightly}
    - {name: f, event: schedule, expect: *nightly}",
    );
    let passed = each(&run(&project, &[]).exits(1).json(), "passed");
    assert_eq!(passed, serde_json::json!([false, true, true, false, true, true]));
}

#[test]
fn a_stage_that_names_only_an_inner_step_starts_its_workflow() {
    let project = project(
        "
steps:
  outer: {type: workflow, config: child.yaml, criticality: policy}
tests:
  defaults: {strict: false}
  cases:
    - {name: never, flow: [{event: manual, expect: {calls: [{step: outer.inner, exactly: 0}]}}]}
    - {name: once, flow: [{event: manual, expect: {calls: [{step: outer.inner, exactly: 1}]}}]}",
    );
    project.repo.write("child.yaml", "steps: {inner: {type: script, content: '1'}}");
    assert_eq!(each(&run(&project, &[]).exits(1).json(), "passed"), serde_json::json!([false, true]));
}
