//! Configurations written for the TypeScript Visor, with its defaults and its older key names.

use serde_json::json;
use visor_testkit::FakeModel;

use crate::support::{Project, RunOutput};

/// A project whose branch adds `deploy/key.txt`.
fn changed(config: &str) -> Project {
    let project = Project::with_config(config);
    project.repo.branch("rotate").write("deploy/key.txt", "rotated\n").commit("Rotate the key");
    project
}

fn ask(project: &Project, model: &FakeModel, args: &[&str]) -> RunOutput {
    let visor = project.visor(&[&["--output", "json"], args].concat());
    model.env().iter().fold(visor, |visor, (name, value)| visor.env(name, value)).run()
}

/// A step that writes its name to the trace, with further `keys`.
fn traced(name: &str, keys: &str) -> String {
    format!("  {name}: {{type: command, exec: echo {name} >> $TRACE, {keys}}}\n")
}

#[test]
fn tags_choose_a_lane() {
    let steps = [traced("spell", "tags: [laptop, quick]"), traced("fuzz", "tags: [nightly]")].concat();
    let project = || Project::with_config(&format!("checks:\n{steps}"));
    project().run(&["--tags", "laptop,quick"]).exits(0).traces(&["spell"]);
    project().run(&["--tags", "quick,nightly", "--exclude-tags", "laptop"]).exits(0).traces(&["fuzz"]);
}

#[test]
fn a_local_author_passes_every_permission_test() {
    let steps = [
        traced("vet", r#"if: "!hasMinPermission('COLLABORATOR')""#),
        traced("merge", r#"if: "hasMinPermission('MEMBER') && totalIssues === 0""#),
        traced("guard", r#"fail_if: "!isOwner() && files.some(it => it.filename.startsWith('deploy/'))""#),
    ];
    changed(&format!("checks:\n{}", steps.concat())).run(&[]).exits(0).traces(&["guard", "merge"]);
}

#[test]
fn steps_without_prompts_review_in_the_order_of_their_dependencies() {
    let project = changed(
        "checks:\n  second: {type: ai, depends_on: [first], ai: {custom_prompt: SecondVoice}}\n  first: {type: ai}",
    );
    let model = FakeModel::start();
    model.always(json!({"issues": []}));
    ask(&project, &model, &[]).exits(0).logs("step `first` has no `prompt`").logs("use 'system_prompt'");
    let seen: Vec<_> =
        model.requests().iter().map(|it| (it.shows("rotated"), it.shows("SecondVoice"))).collect();
    assert_eq!(seen, [(true, false), (true, true)]);
}

#[test]
fn a_missing_space_before_a_brace_is_pointed_out() {
    Project::with_config("checks:\n  one:   {type: noop}\n  another:{type: noop, depends_on: [one]}\n")
        .run(&[])
        .exits(1)
        .logs("visor.yaml:4:")
        .logs("put a space after the key's colon");
}

#[test]
fn a_chain_of_reused_sessions_runs_offline_with_the_mock_provider() {
    let ran = changed(
        "
ai_provider: mock
checks:
  find: {type: ai}
  mend: {type: ai, depends_on: [find], reuse_ai_session: true}
  confirm: {type: ai, depends_on: [mend], reuse_ai_session: true, session_mode: append}",
    )
    .run(&[])
    .exits(0);
    assert_eq!(["find", "mend", "confirm"].map(|name| ran.step(name)["status"].clone()), ["passed"; 3]);
}

#[test]
fn a_failure_goes_back_to_its_ancestor_and_tries_again() {
    let config = format!(
        "
routing: {{max_loops: 4}}
checks:
{}  compile:
    type: command
    depends_on: [install]
    exec: |
      echo compile >> $TRACE
      [ -e warm ] || {{ touch warm; exit 1; }}
    on_fail:
      goto: install
      retry: {{max: 1, backoff: {{mode: exponential, delay_ms: 10}}}}",
        traced("install", "")
    );
    Project::with_config(&config).run(&[]).exits(0).traces(&["install", "compile", "install", "compile"]);
}

#[test]
fn a_first_success_can_jump_back_once() {
    let hook =
        r#"depends_on: [seed], on_success: {run: [announce], goto_js: "return attempt > 1 ? null : 'seed'"}"#;
    let steps = [traced("seed", ""), traced("pack", hook), traced("announce", "")].concat();
    let mut trace = Project::with_config(&format!("checks:\n{steps}")).run(&[]).exits(0).trace;
    assert_eq!(trace.extract_if(.., |name| name == "announce").count(), 2);
    assert_eq!(trace, ["seed", "pack", "seed", "pack"]);
}

#[test]
fn a_steps_own_retry_replaces_the_default() {
    let config = "
routing: {defaults: {on_fail: {retry: {max: 1, backoff: {mode: exponential, delay_ms: 10}}}}}
steps:
  plain: {type: command, exec: 'echo plain >> $TRACE; false'}
  keen: {type: command, exec: 'echo keen >> $TRACE; false', on_fail: {retry: {max: 3}}}";
    let trace = Project::with_config(config).run(&[]).exits(1).trace;
    assert_eq!(["plain", "keen"].map(|step| trace.iter().filter(|name| *name == step).count()), [2, 4]);
}

#[test]
fn transitions_and_goto_js_route_a_models_grade_alike() {
    let hooks = [
        r#"goto_js: "const {marks} = outputs['grade']; return marks > 7 ? 'ship' : marks > 4 ? 'polish' : 'drop'""#,
        r#"transitions: [{when: "outputs['grade'].marks > 7", to: ship}, {when: output.marks > 4, to: polish}, {when: "true", to: drop}]"#,
    ];
    let targets = ["ship", "polish", "drop"].map(|name| traced(name, "on: []")).concat();
    for hook in hooks {
        for (marks, target) in [(9, "ship"), (5, "polish"), (1, "drop")] {
            let project = Project::with_config(&format!(
                "steps:\n  grade: {{schema: {{type: object}}, on_success: {{{hook}}}}}\n{targets}"
            ));
            let model = FakeModel::start();
            model.always(json!({"marks": marks}));
            ask(&project, &model, &[]).exits(0).traces(&[target]);
        }
    }
}

#[test]
fn on_init_puts_a_tools_answer_in_the_prompt() {
    let project = Project::with_config(
        r#"
tools:
  ticket:
    exec: printf '{"title":"About %s"}' {{ args.id }}
    parseJson: true
steps:
  plan:
    on_init:
      run:
        - {tool: ticket, with: {id: SHOP-7}, as: the-ticket}
    prompt: "Plan: {{ outputs['the-ticket'].title }} in {{ outputs['the-ticket'] }}"
"#,
    );
    let model = FakeModel::start();
    model.always("Done.");
    ask(&project, &model, &[]).exits(0);
    assert!(model.was_shown(r#"Plan: About SHOP-7 in {"title":"About SHOP-7"}"#));
}

#[test]
fn include_and_extends_merge_their_files_in_order() {
    for key in ["include", "extends"] {
        let project = Project::with_config(&format!("{key}: [./org.yaml, ./squad.yaml]"));
        let org = ["checks:\n".into(), traced("lint", ""), traced("test", "depends_on: lint")].concat();
        project.repo.write("org.yaml", org).write("squad.yaml", "steps: {test: {exec: echo ours >> $TRACE}}");
        let ran = project.run(&[]).exits(0).traces(&["lint", "ours"]);
        assert_eq!(ran.stderr.contains("'include:' is deprecated"), key == "include");
    }
}

#[test]
fn a_team_file_adjusts_the_built_in_steps() {
    let project = changed("extends: [default, ./squad.yaml]");
    project.repo.write("squad.yaml", "steps: {security: {appendPrompt: SquadRule}}");
    let model = FakeModel::start();
    model.reply(json!({"text": "The overview."})).always(json!({"issues": []}));
    ask(&project, &model, &["--check", "security"]).exits(0);
    assert!(model.was_shown("SquadRule"));
}

#[test]
fn failure_conditions_and_fail_if_judge_a_review_alike() {
    let test = r#""output.issues?.some(it => it.severity === 'error')""#;
    for keys in [format!("failure_conditions: {{grave: {{condition: {test}}}}}"), format!("fail_if: {test}")]
    {
        for (severity, code) in [("error", 1), ("warning", 0)] {
            let project = changed(&format!("steps:\n  audit: {{type: ai, {keys}}}"));
            let issue = json!({"file": "deploy/key.txt", "line": 1, "ruleId": "a/b", "message": "m", "severity": severity});
            let model = FakeModel::start();
            model.always(json!({"issues": [issue]}));
            let ran = ask(&project, &model, &[]).exits(code);
            assert_eq!(ran.step("audit")["status"], if code == 0 { "passed" } else { "failed" });
        }
    }
}

#[test]
fn code_belongs_in_a_script_and_a_memory_step_says_what_it_lacks() {
    Project::with_config("steps:\n  sum: {type: memory, key: total, value: return 4 + 5}")
        .run(&[])
        .exits(1)
        .logs("step `sum` has type `memory`, so it needs `operation`");
    let config = "
steps:
  sum: {type: script, content: \"const total = 4 + 5; memory.set('total', total); return total\"}
  recall: {type: memory, operation: get, key: total, depends_on: sum}";
    assert_eq!(Project::with_config(config).run(&[]).exits(0).step("recall")["output"], 9);
}

#[test]
fn log_and_logger_show_what_flows_between_steps() {
    let config = r#"
checks:
  probe: {type: command, exec: "echo '{\"state\": \"up\"}'"}
  follow:
    type: command
    depends_on: [probe]
    exec: echo '[3, 4]'
    if: |
      log("Probe says", outputs["probe"]?.state);
      outputs["probe"]?.state === "up"
    transform_js: |
      log("Last of", output.length);
      output[1]
  dump: {type: logger, depends_on: [follow], message: "Got {{ outputs.follow | json }} on {{ pr.head | json }}"}"#;
    let ran =
        changed(config).run(&[]).exits(0).logs("Probe says up").logs("Last of 2").logs("use 'type: log'");
    assert_eq!(ran.step("dump")["content"], r#"Got 4 on "rotate""#);
}

#[test]
fn a_scheduled_step_waits_for_the_schedule_event() {
    let config = format!(
        "http_server: {{enabled: true, port: 9000}}\nchecks:\n{}",
        traced("sweep", "schedule: 30 4 * * 1")
    );
    let project = Project::with_config(&config);
    project.run(&["--event", "pr_opened"]).exits(0).traces(&[]).logs("`visor serve` does");
    project.run(&["--event", "schedule"]).exits(0).traces(&["sweep"]);
}

#[test]
fn the_limits_of_expressions_can_be_set() {
    let project = |limit: &str, code: &str| {
        Project::with_config(&format!(
            "limits: {{{limit}}}\nsteps:\n  work: {{type: script, content: '{code}'}}"
        ))
    };
    project("max_expression_ms: 250", "for (;;) {}").run(&[]).exits(1).logs("0.25 s");
    project("max_expression_mb: 64", "new ArrayBuffer(2e8).byteLength").run(&[]).exits(1);
    project("max_expression_mb: 1024", "new ArrayBuffer(2e8).byteLength").run(&[]).exits(0);
}
