//! Malformed suites, and keys that do nothing.

use super::{project, run};

#[test]
fn every_mistake_is_shown_at_its_line_with_a_hint() {
    let project = project(
        "
steps: {a: {type: noop}}
extend: x
tests:
  cases:
    - name: one
      event: pr_open
      mock: {}
      expect:
        calls: [{step: a, exactly: 1, at_most: 2}, {step: a, exactyl: 1}]
        outputs: [{step: a, index: -1}]
    - event: manual
      mocks: [a]
    - name: three",
    );
    let mut ran = project.visor(&["test", "--validate"]).run().exits(1);
    for (line, text) in [
        (3, "did you mean `extends`?"),
        (7, "did you mean `pr_opened`?"),
        (8, "did you mean `mocks`?"),
        (10, "only one of `exactly`"),
        (10, "did you mean `exactly`?"),
        (11, "`path` is missing"),
        (11, "expected `first`, `last` or a number from 0"),
        (12, "`name` is missing"),
        (13, "expected a mapping, found a list"),
        (14, "needs `event`, `flow` or `conversation`"),
    ] {
        let is_it =
            |message: &str| message.contains(text) && message.contains(&format!("it.tests.yaml:{line}:"));
        assert!(ran.stderr.split("\n\n").any(is_it), "{text} is not at line {line}:\n{}", ran.stderr);
    }
    ran = run(&project, &[]).exits(1);
    assert_eq!((&ran.json()["failures"], ran.json()["errors"].as_array().unwrap().len()), (&1.into(), 10));
}

#[test]
fn a_suite_that_cannot_be_loaded_says_why() {
    let case = "tests: {cases: [{name: a, event: manual}]}";
    for (suite, text) in [
        ("tests: {cases: [", "invalid YAML"),
        ("tests: {cases: []}", "the suite has no cases"),
        ("tests: {cases: [7]}", "expected a mapping, found `7`"),
        ("tests: {cases: [{name: a, flow: []}]}", "the flow has nothing to run"),
        (case, "names no configuration"),
        (&format!("extends: gone.yaml\n{case}"), "`gone.yaml` was not found"),
        (&format!("steps: {{a: {{type: noop, depends_on: [b]}}}}\n{case}"), "`b`"),
    ] {
        run(&project(suite), &[])
            .exits(1)
            .logs(text)
            .logs("it.tests.yaml:")
            .logs("1 suite could not be loaded");
    }
}

#[test]
fn what_is_accepted_and_not_evaluated_draws_a_warning() {
    let suite = "
extends: default
memory: {namespace: x}
tests:
  fixtures: [x]
  defaults: {macros: {}, fail_on_unexpected_calls: true, strict: false}
  cases:
    - name: a
      event: pr_opened
      fixture: {builtin: gh.pr_open.minimul, overrides: {title: x, pr.colour: red}}
      mocks: {overveiw: {}}
      expect:
        fail: {message_contains: x}
        strict_violation: {}
        use: [x]
        calls: [{provider: jira, exactly: 1}]
        no_calls: [{provider: github, op: issues.addLabel}]";
    let mut ran = run(&project(suite), &[]).exits(0);
    for key in ["memory", "fixtures", "macros", "fail_on_unexpected_calls", "fail", "strict_violation", "use"]
    {
        ran = ran.logs(&format!("`{key}` has no effect"));
    }
    for hint in ["gh.pr_open.minimal", "overview", "issues.addLabels"] {
        ran = ran.logs(&format!("did you mean `{hint}`?"));
    }
    ran.logs("this override has no effect").logs("`pr.colour`").logs("`jira` are not checked");
}

#[test]
fn a_configuration_may_hold_its_tests() {
    let project = project("steps: {a: {type: noop}}\ntests: {cases: [{name: a, event: manual}]}");
    assert_eq!(project.visor(&["validate", "--config", "it.tests.yaml"]).run().exits(0).stderr, "");
    project.visor(&["test", "--validate"]).run().exits(0).prints("Valid: it.tests.yaml (1 case)");
}

#[test]
fn an_entry_that_checks_nothing_passes_with_a_warning() {
    for (expect, warns) in [
        ("outputs: [{step: a, path: no.such}]", true),
        ("outputs: [{step: a, path: x, contains: [], where: {path: x}}]", true),
        ("prompts: [{step: a}]", true),
        ("workflow_output: [{path: x}]", true),
        ("calls: [{provider: github, op: labels.add, args: {contains: [bug]}}]", true),
        ("calls: [{step: a}], no_calls: [{provider: github}]", false),
        ("outputs: [{step: a, path: x, equals: null}]", false),
        ("outputs: [{step: a, path: x, where: {path: n, equals: 1}}]", false),
        ("prompts: [{step: a, where: {contains: [Hi]}}]", false),
    ] {
        let suite = format!(
            "
steps: {{a: {{type: ai, prompt: Hi}}}}
tests: {{cases: [{{name: a, event: manual, strict: false, mocks: {{a: {{x: null, n: 1}}}}, expect: {{{expect}}}}}]}}"
        );
        let ran = run(&project(&suite), &[]).exits(0);
        assert_eq!(ran.stderr.contains("so it checks nothing"), warns, "{expect}\n{}", ran.stderr);
    }
}

#[test]
fn a_note_gives_the_remedy_for_a_count_that_the_selection_explains() {
    let suite = "
steps:
  a: {type: command, exec: 'false', on_fail: {run: [fix]}}
  fix: {type: noop}
  tagged: {type: noop, tags: [github]}
tests:
  defaults: {strict: false}
  cases:
    - {name: routed, event: manual, mocks: {a: {exit_code: 1}}, expect: {calls: [{step: a}, {step: fix, exactly: 1}]}}
    - {name: unasked, event: manual, expect: &once {calls: [{step: tagged, exactly: 1}]}}
    - {name: excluded, event: manual, exclude_tags: github, expect: *once}
    - {name: asked, event: manual, tags: github, expect: *once}";
    let ran = project(suite).visor(&["test"]).run().exits(1).prints("1 passed, 3 failed");
    ran.prints("`a` runs it again; expect 2, or give it an `on` without `manual`")
        .prints("add `tags: github` to the case")
        .prints("`exclude_tags` lists its tag `github`");
    let remedied = project(&suite.replace("fix: {type: noop}", "fix: {type: noop, on: [schedule]}"));
    run(&remedied, &["--only", "routed"]).exits(0);
}
