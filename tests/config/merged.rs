//! `visor config`, which prints a configuration merged with the files that it extends.

use serde_json::{Value, json};
use visor_config::parse_yaml;

use crate::support::Project;
use crate::support::files_server::FilesServer;

/// Replaces `file` with what `visor config` prints for it, and returns that as data.
fn flatten(project: &Project, file: &str, flags: &[&str]) -> Value {
    let yaml = project.visor(&[&["config", "--config", file], flags].concat()).run().exits(0).stdout;
    project.repo.write(file, &yaml);
    parse_yaml(&yaml).unwrap()
}

#[test]
fn parents_are_merged_and_old_spellings_replaced() {
    let project = Project::with_config("include: base.yaml\nchecks: {hi: {message: new}}");
    project.repo.write("base.yaml", "fail_fast: true\nsteps: {hi: {type: logger, message: old}}");
    let expected =
        json!({"fail_fast": true, "steps": {"hi": {"type": "log", "message": "new"}}, "version": "1.0"});
    let ran = project.visor(&["config", "-o", "json"]).run().exits(0).logs("'checks:' is deprecated");
    assert_eq!(ran.json(), expected);
    assert_eq!(flatten(&project, "visor.yaml", &[]), expected);
    assert_eq!(project.visor(&["validate"]).run().exits(0).stderr, "");
}

#[test]
fn old_spellings_of_a_steps_keys_are_replaced() {
    let project = Project::with_config(
        "steps:
  call: {type: mcp, command: c, method: x, args: [a]}
  shaped: {type: noop, output_schema: {type: object}}",
    );
    let expected = json!({
        "call": {"type": "mcp", "command": "c", "method": "x", "command_args": ["a"]},
        "shaped": {"type": "noop", "schema": {"type": "object"}},
    });
    assert_eq!(flatten(&project, "visor.yaml", &[])["steps"], expected);
    let validated = project.visor(&["validate"]).run().exits(0);
    assert!(!validated.stderr.contains("deprecated"), "{}", validated.stderr);
}

#[test]
fn any_text_loads_again_unchanged() {
    let texts = [
        "010",
        "1e3",
        "0x1f",
        "no",
        "~",
        "null",
        "",
        " a ",
        "! b",
        "*c",
        "# d",
        "e: f",
        "{{ g }}",
        "h\n",
        "\n i\n\n",
        "j\r\nk",
        "\tl \n m",
        "\u{1b}\u{85}\u{2028}\u{feff}é",
        "---\n...",
        "'\"",
        ".inf",
        "<<",
        "!x\n!y",
        "[[[\n- - -",
    ];
    let env: Value = texts.iter().enumerate().map(|(at, text)| (format!("V{at}"), *text)).collect();
    let written =
        json!({"version": 1.0, "env": env, "steps": {"1": {"type": "noop"}, "null": {"type": "noop"}}});
    let project = Project::new();
    let escaped = written.to_string().replace('\u{85}', "\\u0085").replace('\u{2028}', "\\u2028");
    project.repo.write("visor.yaml", escaped.replace('\u{feff}', "\\ufeff"));
    assert_eq!(flatten(&project, "visor.yaml", &[]), written);
}

#[test]
fn the_files_of_a_parent_in_another_folder_are_still_found() {
    let project = Project::new();
    let parent = r#"
imports: [greet.yaml]
steps:
  ask: {type: ai, ai: {provider: mock}, prompt: ask.liquid, schema: any.json, template: {file: ./show.liquid}}
  call: {type: workflow, workflow: greet, criticality: policy}
  nest: {type: workflow, config: greet.yaml, criticality: policy, depends_on: call}
"#;
    let repo = &project.repo;
    repo.write("ci/visor.yaml", "version: 1\nextends: ../our base/base.yaml");
    repo.write("our base/base.yaml", parent).write("our base/any.json", "{}");
    repo.write("our base/ask.liquid", "Why?").write("our base/show.liquid", "Shown");
    repo.write(
        "our base/greet.yaml",
        "id: greet\nsteps: {hi: {type: command, exec: 'echo hi >> \"$TRACE\"'}}",
    );
    let tree = flatten(&project, "ci/visor.yaml", &[]);
    assert_eq!(tree["steps"]["ask"]["prompt"], "../our base/ask.liquid");
    repo.remove("our base/base.yaml");
    project.visor(&["validate", "--config", "ci/visor.yaml"]).run().exits(0);
    project.run(&["--config", "ci/visor.yaml"]).exits(0).traces(&["hi", "hi"]).prints("Shown");
}

#[test]
fn a_remote_prompt_is_written_out_and_what_cannot_be_is_named() {
    let server = FilesServer::start();
    server.serve("/base.yaml", "imports: w.yaml\nsteps: {ask: {prompt: p.liquid, template: {file: t.j2}}}");
    server.serve("/p.liquid", "Why is it?");
    server.serve("/t.j2", "Shown");
    server.serve("/w.yaml", "id: w\nsteps: {a: {type: noop}}");
    let project = Project::with_config(&format!("extends: {}/base.yaml", server.url()));
    let ran = project.visor(&["config", "-o", "json", "--allowed-remote-patterns", server.url()]).run();
    let tree = ran.exits(0).logs("/t.j2 is found only through the parent").json();
    assert_eq!(tree["steps"]["ask"]["prompt"], "Why is it?");
    assert_eq!(tree["imports"], format!("{}/w.yaml", server.url()));
}

#[test]
fn built_in_steps_are_written_out_and_still_skipped_without_a_key() {
    let project = Project::with_config("extends: default\nsteps: {security: {appendPrompt: Mind SQL.}}");
    project.repo.branch("feature").write("app.js", "let a;\n");
    let before = project.run(&[]).exits(0).step("security");
    let tree = flatten(&project, "visor.yaml", &[]);
    assert!(tree["steps"]["security"]["prompt"].is_string());
    assert_eq!(project.run(&[]).exits(0).step("security")["skipReason"], before["skipReason"]);
    assert_eq!(flatten(&project, "visor.yaml", &[]), tree);
}

#[test]
fn variables_stay_references_and_secrets_are_masked() {
    let project =
        Project::with_config("env: {A: '${MY_TOKEN}', B: hunter2hunter2}\nsteps: {a: {type: noop}}");
    let ran = project.visor(&["config"]).env("MY_TOKEN", "hunter2hunter2").run().exits(0);
    assert!(!ran.prints("A: ${MY_TOKEN}").logs("masked here").stdout.contains("hunter2"));
}
