//! Which suites and cases run, and the hooks around them.

use serde_json::json;

use super::{each, project, run};
use crate::support::{Project, wait_until};

const PASSING: &str = "steps: {a: {type: noop}}\ntests: {cases: [{name: ok, event: manual, strict: false}]}";
const MIXED: &str = "
steps: {a: {type: noop}}
tests:
  defaults: {strict: false}
  cases:
    - name: Long Flow
      flow:
        - {name: opened, event: manual, expect: {no_calls: [{step: a}]}}
        - {event: manual}
    - {name: 'issue #7', event: manual}";

#[test]
fn a_search_finds_suites_by_name_or_content_outside_the_skipped_folders() {
    let project = Project::new();
    for path in
        ["b c/z.tests.yml", "a.yaml", ".hidden/x.tests.yaml", "node_modules/x.tests.yaml", "d/tmp/x.yaml"]
    {
        project.repo.write(path, PASSING);
    }
    project.repo.write("other.yaml", "tests: {cases: 3}");
    let files = |path: &[&str]| {
        each(&project.visor(&[&["test", "--json", "-"], path].concat()).run().exits(0).json(), "file")
    };
    assert_eq!(files(&[]), json!([".hidden/x.tests.yaml", "a.yaml", "b c/z.tests.yml"]));
    assert_eq!(files(&["--config", "b c"]), json!(["b c/z.tests.yml"]));
    assert_eq!(files(&["./*.y?ml"]), json!(["a.yaml"]));
    assert_eq!(files(&["**/z.*"]), json!(["b c/z.tests.yml"]));
    assert_eq!(files(&["d/tmp"]), json!(["d/tmp/x.yaml"]));
}

#[test]
fn finding_nothing_is_an_error_unless_a_folder_or_glob_was_named() {
    let project = Project::new();
    project.visor(&["test"]).run().exits(1).logs("no test suite was found");
    project.visor(&["test", "."]).run().exits(0).logs("no test suite was found in `.`");
    project.visor(&["test", "none/*.yaml"]).run().exits(0);
    project.visor(&["test", "none.yaml"]).run().exits(1).logs("cannot open `none.yaml`");
    let outside = project.scratch("trace");
    project.visor(&["test", outside.to_str().unwrap()]).run().exits(1).logs("outside the current directory");
}

#[test]
fn naming_a_configuration_runs_the_usual_suite_beside_it() {
    let project = Project::with_config("steps: {a: {type: noop}}");
    let suite = "\u{feff}extends: [../visor.yaml, none.yaml]\r\ntests:\r\n  cases:\r\n    - {name: ok, event: manual, strict: false}";
    project.repo.write("defaults/visor.tests.yaml", suite).write("other.tests.yaml", PASSING);
    project.visor(&["test", "visor.yaml"]).run().exits(0).prints("PASS ok").logs("this entry has no effect");
    let listed = project.visor(&["test", "--list"]).run().exits(0);
    assert_eq!(listed.stdout, "defaults/visor.tests.yaml\n  ok\n");
}

#[test]
fn a_filter_picks_cases_and_stages_and_says_when_there_are_none() {
    let project = project(MIXED);
    let stages = |filter, code| each(&run(&project, &["--only", filter]).exits(code).json(), "stages");
    assert_eq!(stages("long#2", 0), json!([[{"name": "Long Flow#stage-2"}]]));
    assert_eq!(stages("FLOW#open", 1)[0].as_array().unwrap().len(), 1);
    assert_eq!(each(&run(&project, &["--case", "#7"]).exits(0).json(), "name"), json!(["issue #7"]));
    run(&project, &["--only", "long#9"]).exits(0).logs("no case matches `long#9`");
    project
        .visor(&["test", "--list"])
        .run()
        .prints("  Long Flow\n  Long Flow#opened\n  Long Flow#stage-2\n  issue #7\n");
}

#[test]
fn a_stage_filter_leaves_out_cases_without_stages_and_narrows_the_list() {
    let project = project(MIXED);
    project.repo.write("z.tests.yaml", PASSING);
    assert_eq!(each(&run(&project, &["--only", "#stage"]).exits(0).json(), "name"), json!(["Long Flow"]));
    let list = |filter| project.visor(&["test", "--list", "--only", filter]).run().exits(0);
    assert_eq!(list("long#2").stdout, "it.tests.yaml\n  Long Flow\n  Long Flow#stage-2\n");
    assert_eq!(list("ok").stdout, "z.tests.yaml\n  ok\n");
    for filter in ["issue#1", "issue#opened"] {
        run(&project, &["--only", filter]).exits(0).logs("no case matches");
        assert_eq!(list(filter).logs("no case matches").stdout, "");
    }
}

#[test]
fn a_failure_stops_later_stages_cases_and_suites_only_with_bail() {
    let project = project(MIXED);
    project.repo.write("z.tests.yaml", PASSING);
    let ran = project.visor(&["test", "--max-parallel", "2"]).run().exits(1);
    ran.prints("PASS Long Flow#stage-2").prints("2 passed, 1 failed");
    let ran =
        project.visor(&["test", "--bail", "--max-suites", "1"]).run().exits(1).prints("0 passed, 1 failed");
    assert!(!ran.stdout.contains("PASS"), "{}", ran.stdout);
}

#[test]
fn cases_run_side_by_side_when_asked_to() {
    let suite = "
steps: {meet: {type: command, exec: 'touch $ME; until [ -e $YOU ]; do sleep 0.01; done; echo met', timeout: 30000}}
tests:
  defaults: {strict: false, max_parallel: 2}
  cases:
    - {name: a, event: manual, env: {ME: a, YOU: b}, expect: &met {outputs: [{step: meet, path: '', equals: met}]}}
    - {name: b, event: manual, env: {ME: b, YOU: a}, expect: *met}";
    run(&project(suite), &[]).exits(0).logs("`meet` has no mock, so its command really ran");
}

#[test]
fn hooks_run_in_order_in_the_suites_folder_and_only_those_before_can_fail_a_case() {
    let project = Project::new();
    let suite = "
steps: {work: {type: command, exec: echo work >> $TRACE}}
tests:
  defaults: {strict: false}
  hooks:
    before_all: {exec: basename $PWD >> $TRACE}
    before_each: {exec: echo each >> $TRACE}
    after_each: {exec: echo /each >> $TRACE}
    after_all: {exec: echo /all >> $TRACE; exit 1}
  cases:
    - {name: a, event: manual, env: {X: x}, hooks: {before: {exec: echo $X >> $TRACE}, after: {exec: exit 3}}}
    - {name: b, event: manual, hooks: {before: {exec: sleep 60, timeout: 20}, after: {exec: echo /b >> $TRACE}}}
    - {name: c, event: manual, skip: true}";
    project.repo.write("sub/it.tests.yaml", suite);
    let ran = project.visor(&["test"]).run().exits(1).prints("1 passed, 1 failed, 1 skipped");
    ran.traces(&["sub", "each", "x", "work", "/each", "each", "/b", "/each", "/all"])
        .prints("it.tests.yaml:12: the `before` hook failed: it timed out after 20 ms")
        .logs("the `after` hook failed: it exited with 3");
}

#[test]
fn a_failed_before_all_fails_every_case() {
    let hooks = "tests: {hooks: {before_all: {exec: 'echo no database >&2; exit 2'}}, ";
    let errors = each(&run(&project(&PASSING.replace("tests: {", hooks)), &[]).exits(1).json(), "errors");
    assert_eq!(errors, json!([["the `before_all` hook failed: it exited with 2: no database"]]));
}

#[test]
fn an_interruption_fails_the_case_and_still_cleans_up() {
    let project = project(
        "
steps: {wait: {type: command, exec: touch started; sleep 60}}
tests:
  hooks: {after_all: {exec: echo cleaned >> $TRACE}}
  cases: [{name: a, event: manual, strict: false}, {name: b, event: manual}]",
    );
    let running = project.visor(&["test"]).spawn();
    wait_until(|| project.repo.path().join("started").exists());
    running.terminate();
    running.wait().exits(143).traces(&["cleaned"]).prints("interrupted").prints("0 passed, 1 failed");
}
