//! A suite reaches no model and no GitHub unless it asks, and leaves nothing behind.

use serde_json::json;
use visor_testkit::{FakeGitHub, FakeModel};

use super::{each, project};
use crate::support::{Project, RunOutput};

fn run_with(project: &Project, model: &FakeModel, flags: &[&str]) -> RunOutput {
    let visor = project.visor(&[&["test", "it.tests.yaml"], flags].concat());
    model.env().iter().fold(visor, |visor, (name, value)| visor.env(name, value)).run()
}

#[test]
fn keys_in_the_environment_reach_nothing_and_no_file_stays() {
    let project = project(
        "
imports: [inner.yaml]
memory: {storage: file, file: memory.json}
steps:
  review: {type: ai, schema: code-review, prompt: Review.}
  served: {type: ai, prompt: Ask., ai_mcp_servers: {s: {command: touch, args: [started]}}}
  claude: {type: claude-code, prompt: Fix.}
  imported: {type: workflow, workflow: inner}
  overridden: {type: workflow, workflow: inner, overrides: {ask: {prompt: Other.}}}
  remember: {type: memory, operation: set, key: k, value: v}
  label: {type: github, op: labels.add, values: [bug]}
  checkout: {type: git-checkout, ref: main}
  local: {type: git-checkout, ref: main, repository: .}
  keys: {type: command, exec: 'env | grep -c -e _API_KEY -e GITHUB_TOKEN || true'}
tests:
  defaults: {strict: false, frontends: [github], ai_include_code_context: true}
  cases:
    - name: everything
      event: pr_opened
      fixture: gh.pr_open.minimal
      expect:
        outputs:
          - {step: imported.ask, path: text, matches: No model was asked}
          - {step: overridden.ask, path: text, matches: No model was asked}
          - {step: claude, path: text, matches: No model was asked}
          - {step: checkout, path: 'issues[0].message', matches: give it a mock}
          - {step: local, path: success, equals: true}
          - {step: keys, path: '', equals: 0}",
    );
    let inner = "id: inner\nname: Inner\nmemory: {storage: file, file: inner.json}
steps: {ask: {type: ai, prompt: Ask.}, keep: {type: memory, operation: set, key: k, value: v}}";
    project.repo.write("inner.yaml", inner).commit("Add the suite");
    let (model, github, temporary) = (FakeModel::start(), FakeGitHub::start(), project.scratch("temporary"));
    std::fs::create_dir(&temporary).unwrap();
    let mut visor = project.visor(&["test"]).env("TMPDIR", &temporary).env("GITHUB_TOKEN", "ghs_of_the_job");
    visor = github.env().iter().fold(visor, |visor, (name, value)| visor.env(name, value));
    model.env().iter().fold(visor, |visor, (name, value)| visor.env(name, value)).run().exits(0);
    assert_eq!((model.requests().len(), github.requests().len()), (0, 0));
    assert_eq!(project.repo.git(&["status", "--porcelain", "--ignored"]).trim(), "");
    assert!(!project.scratch(".cache").exists() && temporary.read_dir().unwrap().next().is_none());
}

const ASKING: &str = "
steps:
  ask: {type: ai, prompt: Name a bird.}
  list: {type: command, exec: 'echo ''{\"real\": true}'''}
tests:
  defaults: {strict: false, ai_provider: mock}
  cases:
    - {name: birds, event: manual, mocks: {ask: {text: Mocked}, list: {real: false}}}";

#[test]
fn without_mocks_the_real_providers_run_and_their_outputs_are_suggested() {
    let (project, model) = (project(ASKING), FakeModel::start());
    model.always("Wren");
    run_with(&project, &model, &["--no-mocks-for", "command"]).exits(0).prints("list:\n          real: true");
    assert!(model.requests().is_empty());
    run_with(&project, &model, &["--no-mocks"]).exits(0).prints("ask:\n          text: Wren");
    assert!(model.was_shown("Name a bird."));
    run_with(&project, &model, &["--no-mocks-for", "comand"]).exits(1).logs("command");
}

#[test]
fn a_judge_asks_a_model_about_the_selected_output() {
    let judged = "{name: judged, event: manual, mocks: {ask: {text: Heron}, list: {}}, expect: {llm_judge: [
        {step: ask, path: text, prompt: It is a bird., schema: {properties: {kinds: {type: array}}}, assert: {kinds: [wader]}}]}}";
    let (project, model) = (project(&format!("{ASKING}\n    - {judged}")), FakeModel::start());
    model.reply(json!({"pass": true, "reason": "It is.", "kinds": ["tall", "wader"]}));
    model.reply(json!({"pass": false, "reason": "A fish.", "kinds": []}));
    run_with(&project, &model, &[]).exits(0);
    assert!(model.was_shown("Heron") && model.was_shown("It is a bird."));
    let errors = each(&run_with(&project, &model, &["--json", "-"]).exits(1).json(), "errors");
    let expected = [
        "the judge's verdict: expected It is a bird., got A fish.",
        "`kinds` in the judge's verdict: expected [\"wader\"], got []",
    ];
    assert_eq!(errors[1], json!(expected));
    project.visor(&["test"]).run().exits(1).prints("the judge could not be asked");
}

#[test]
fn the_next_run_removes_the_clones_of_one_that_was_killed() {
    let project = project(
        "
steps: {stop: {type: command, exec: 'test -z \"$STOP\" || kill -KILL $PPID'}}
tests: {cases: [{name: one, event: manual, strict: false}]}",
    );
    let folder = project.scratch("temporary");
    std::fs::create_dir(&folder).unwrap();
    let visor = || project.visor(&["test", "it.tests.yaml"]).env("TMPDIR", &folder);
    let leftovers = || std::fs::read_dir(&folder).unwrap().count();
    assert_eq!(visor().env("STOP", "yes").into_command().output().unwrap().status.code(), None);
    assert_eq!(leftovers(), 1);
    visor().run().exits(0);
    assert_eq!(leftovers(), 0);
}
