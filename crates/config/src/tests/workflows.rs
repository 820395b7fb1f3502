//! Imports, and the configurations that `workflow` steps run.

use super::*;

const GREET: &str = "id: greet\nimports: [more.json]\ninputs: [{name: who}, {name: how, default: warmly}]\n\
    steps:\n  say: {type: command, exec: hello}\n  again: {type: workflow, workflow: greet, criticality: policy}";
const MORE: &str =
    r#"[{"id": "one", "imports": "greet.yaml", "on": "manual", "steps": {"a": {"type": "noop"}}}]"#;

fn called<'a>(config: &'a Config, name: &str) -> &'a Config {
    let StepKind::Workflow(step) = &config.steps[name].kind else { panic!("`{name}` is no workflow step") };
    step.resolve(config).unwrap()
}

#[test]
fn imports_register_workflows_that_may_call_themselves() {
    let project = Project::with_files(
        "imports: w/greet.yaml\nai_model: m\nsteps: {call: {type: workflow, workflow: greet, criticality: policy}}",
        &[("w/greet.yaml", GREET), ("w/more.json", MORE)],
    );
    project.assert_validate_says(&[]);
    let config = project.config();
    assert_eq!(names(&config), ["call"]);
    assert_eq!(config.workflows["one"].steps["a"].on, Some(vec![Event::Manual]));
    let greet = called(&config, "call");
    assert_eq!(greet.inputs.iter().map(WorkflowInput::is_required).collect::<Vec<_>>(), [true, false]);
    assert_eq!(greet.ai_model.as_deref(), Some("m"));
}

#[test]
fn overrides_change_only_the_calling_steps_copy() {
    let config = Project::with_files(
        "imports: w/greet.yaml
steps:
  changed: {type: workflow, workflow: greet, overrides: {say: {exec: bye}}}
  plain: {type: workflow, workflow: greet}
  file: {type: workflow, config: w/greet.yaml, workflow_overrides: {say: {exec: ciao}}}",
        &[("w/greet.yaml", GREET), ("w/more.json", MORE)],
    )
    .config();
    assert_eq!(
        ["changed", "plain", "file"].map(|name| exec(called(&config, name), "say")),
        ["bye", "hello", "ciao"]
    );
}

#[test]
fn a_standalone_workflow_runs_its_own_steps_and_needs_no_version() {
    let project = Project::new(&[("visor.yaml", "id: solo\nenv: {A: b}\nsteps: {a: {type: noop}}")]);
    project.assert_validate_says(&[]);
    let config = project.config();
    assert_eq!(
        (names(&config), config.env.len(), config.workflows.contains_key("solo")),
        (vec!["a"], 1, true)
    );
}

#[test]
fn an_unknown_workflow_in_the_default_route_is_reported_once() {
    let yaml = "routing: {defaults: {on_fail: {run: [{workflow: gone}]}}}
steps: {a: {type: noop}, b: {type: noop}}";
    Project::with_files(yaml, &[]).assert_validate_says(&["Error visor.yaml:2:49: unknown workflow `gone`"]);
}

#[test]
fn mistakes_in_workflows_are_located() {
    Project::with_files(
        "imports: [w.yaml, absent.yaml]
steps:
  a: {type: workflow, criticality: policy, workflow: gret}
  b: {type: workflow, criticality: policy, workflow: greet, overrides: {say: {timeout: soon}, sai: {}}}
  c: {type: workflow, criticality: policy, config: loop.yaml}",
        &[
            ("w.yaml", "- id: greet\n  steps: {say: {type: noop}}\n- steps: {}"),
            ("loop.yaml", "steps: {back: {type: workflow, criticality: policy, config: visor.yaml}}"),
        ],
    )
    .assert_validate_says(&[
        "Error loop.yaml:1:61: workflows form a cycle: visor.yaml → loop.yaml → visor.yaml",
        "Error visor.yaml:2:19: the import failed: `absent.yaml` was not found",
        "Error visor.yaml:4:54: unknown workflow `gret`; did you mean `greet`?",
        "Error visor.yaml:5:88: `steps.say.timeout` is ignored",
        "Error w.yaml:3:3: an imported workflow needs an `id`",
        "Warning visor.yaml:5:95: `greet` has no step `sai` to override; did you mean `say`?",
    ]);
}

#[test]
fn old_spellings_work_inside_overrides() {
    let project = Project::with_files(
        "imports: w.yaml
steps:
  call:
    type: workflow
    criticality: policy
    workflow: w
    workflow_overrides:
      ask: {ai: {custom_prompt: Be brief.}}
      say: {type: logger, message: hi}",
        &[("w.yaml", "id: w\nsteps: {ask: {prompt: p}, say: {type: noop}}")],
    );
    project.assert_validate_says(&[
        "Warning visor.yaml:8:5: 'workflow_overrides' is deprecated",
        "Warning visor.yaml:9:18: 'custom_prompt' is deprecated",
        "Warning visor.yaml:10:19: 'type: logger' is deprecated",
    ]);
    let config = project.config();
    let StepKind::Workflow(call) = &config.steps["call"].kind else { panic!("not a workflow step") };
    let inner = call.resolve(&config).unwrap();
    assert_eq!(ai(inner, "ask").ai.system_prompt.as_deref(), Some("Be brief."));
    assert_eq!(inner.steps["say"].kind.type_name(), "log");
}
