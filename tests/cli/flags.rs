//! Flags, the environment, logs and signals.

use std::fs;

use serde_json::json;

use crate::support::{Project, wait_until};

const TRACES_GREETING: &str = "steps: {a: {type: command, exec: 'echo \"$GREETING\" >> $TRACE'}}";

#[test]
fn bad_usage_exits_with_1_and_help_with_0() {
    let project = Project::new();
    project.visor(&["--nonesuch"]).run().exits(1).logs("--nonesuch");
    project.visor(&["--max-parallelism", "0"]).run().exits(1).logs("--max-parallelism");
    project.visor(&["--event", "push"]).run().exits(1).logs("pr_opened");
    project.visor(&["--check", "secruity"]).run().exits(1).logs("did you mean `security`?");
    project.visor(&["--config", "missing.yaml"]).run().exits(1).logs("missing.yaml");
    project.visor(&["--help"]).run().exits(0).prints("--output-file");
    project.visor(&["-V"]).run().exits(0).prints("visor 1.");
}

#[test]
fn dotenv_fills_in_but_never_overrides() {
    let project = Project::with_config(TRACES_GREETING);
    project.repo.write(".env", "\u{feff}GREETING='from file'\r\nbroken line hunter2\r\n");
    let ran = project.run(&[]).exits(0).traces(&["from file"]).logs(".env:2 is ignored");
    assert!(!ran.stderr.contains("hunter2"));
    project.visor(&[]).env("GREETING", "real").run().traces(&["from file", "real"]);
}

#[test]
fn a_configuration_that_another_one_hides_is_named() {
    let project = Project::with_config(TRACES_GREETING);
    project.repo.write(".visor.yaml", "version: '1.0'\nsteps: {mine: {type: noop}}");
    project.run(&[]).exits(0).logs("`.visor.yaml` is not read, since `visor.yaml` comes first");
    project.repo.write("visor.yaml", "version: '1.0'\nextends: .visor.yaml");
    assert!(!project.run(&[]).exits(0).stderr.contains("is not read"));
}

#[test]
fn steps_get_no_private_key_of_an_app() {
    let project = Project::with_config(
        "steps: {a: {type: command, exec: 'echo ${GITHUB_APP_PRIVATE_KEY:-none} >>$TRACE'}}",
    );
    project.visor(&[]).env("GITHUB_APP_PRIVATE_KEY", "a-private-key").run().exits(0).traces(&["none"]);
}

#[test]
fn the_action_in_cli_mode_says_that_it_ignores_its_inputs() {
    let project = Project::with_config(TRACES_GREETING);
    project.visor(&[]).env("INPUT_MODE", "cli").run().exits(0).logs("reads no other input");
}

#[test]
fn json_is_alone_on_standard_output() {
    let project = Project::with_config(
        "steps:
           a: {type: script, content: 'log(\"seen\", {n: 1}); 7'}
           b: {type: log, depends_on: a, message: 'a is {{ outputs.a }}'}",
    );
    let ran = project.run(&[]).exits(0).logs("a: seen {\"n\":1}").logs("b: a is 7");
    assert_eq!((&ran.step("a")["output"], &ran.step("b")["content"]), (&json!(7), &json!("a is 7")));
    assert!(!ran.stderr.contains("passed"), "progress is for people: {}", ran.stderr);
}

#[test]
fn check_all_and_a_lone_tagged_step_need_no_tags_flag() {
    let tagged = "heavy: {type: command, tags: [slow], exec: 'echo heavy >> $TRACE'}";
    Project::with_config(&format!("steps: {{{tagged}}}")).run(&[]).traces(&["heavy"]);
    let mixed = Project::with_config(&format!("steps: {{plain: {{type: noop}}, {tagged}}}"));
    mixed.run(&[]).traces(&[]).logs("Left out by their tags: heavy");
    mixed.run(&["--check", "all"]).traces(&["heavy"]);
    mixed.run(&["--check", "heavy"]).traces(&["heavy", "heavy"]);
}

#[test]
fn a_step_that_is_left_out_is_told_why() {
    let nightly = "nightly: {type: ai, schema: code-review, prompt: Audit, schedule: '0 2 * * *'}";
    let reason = "`nightly` does not run on pr_updated, only on schedule.";
    Project::with_config(&format!("steps: {{{nightly}}}")).run(&[]).exits(0).logs(reason);

    let others = "plain: {type: noop}, mail: {type: noop, depends_on: nightly}, off: {type: noop, on: []}";
    let mixed = Project::with_config(&format!("steps: {{{nightly}, {others}}}"));
    let ran = mixed.run(&[]).logs("`mail` is left out, as is its dependency `nightly`.");
    assert!(!ran.stderr.contains(reason), "{}", ran.stderr);
    mixed
        .run(&["--check", "nightly", "--check", "plain", "--check", "off"])
        .logs(reason)
        .logs("`off` is switched off by `on: []`.");
}

#[test]
fn check_hides_only_the_dependencies_with_nothing_to_say() {
    let project = Project::with_config(
        "steps:
           quiet: {type: noop}
           broken: {type: command, exec: exit 2}
           asked: {type: noop, depends_on: [quiet, broken]}",
    );
    let ran = project.run(&["--check", "asked"]).exits(1);
    assert_eq!(ran.json().as_object().unwrap().keys().collect::<Vec<_>>(), ["broken", "asked"]);
    assert_eq!(ran.step("asked")["skipReason"], "dependency_failed");
}

#[test]
fn the_timeout_flag_caps_every_step() {
    let project = Project::with_config(
        "steps:
           shell: {type: command, exec: sleep 600, timeout: 600000}
           loop: {type: script, content: 'while (true) {}'}",
    );
    let ran = project.run(&["--timeout", "300"]).exits(1);
    assert_eq!(ran.step("shell")["issues"][0]["ruleId"], "shell/command/timeout");
    assert_eq!(ran.step("shell")["output"]["timeout"], true);
    assert_eq!(ran.step("loop")["status"], "failed");
}

#[test]
fn an_unwritable_output_file_is_refused_before_anything_runs() {
    let project = Project::with_config(TRACES_GREETING);
    project.run(&["--output-file", "visor.yaml/report.json"]).exits(1).traces(&[]).logs("cannot write");
}

#[test]
fn secrets_pass_between_steps_and_reach_no_report_or_log() {
    let project = Project::with_config(
        "steps:
           get: {type: command, exec: 'echo $DEPLOY_TOKEN'}
           use: {type: command, depends_on: get, exec: 'echo {{ outputs.get }} | tee -a $TRACE >&2; exit 1'}",
    );
    for format in ["json", "table", "markdown", "sarif"] {
        let ran =
            project.visor(&["--debug", "-o", format]).env("DEPLOY_TOKEN", "swordfish-42").run().exits(1);
        assert_eq!(ran.trace.last().unwrap(), "swordfish-42");
        assert!(!ran.stdout.contains("swordfish") && !ran.stderr.contains("swordfish"), "{ran:#?}");
    }
}

#[test]
fn logged_text_cannot_command_the_runner_or_the_terminal() {
    let project = Project::with_config(r#"steps: {a: {type: log, message: "x\n  ::error::a ##[b] \e[2Jc"}}"#);
    let ran = project.visor(&["-o", "json"]).env("GITHUB_ACTIONS", "true").run().exits(0);
    assert_eq!(ran.stderr, "a: x\n  |   ::error::a ## [b] c\n");
}

#[test]
fn a_message_is_text_or_a_file() {
    let project = Project::with_config("steps: {a: {type: script, content: conversation.current.text}}");
    project.repo.write("ask.txt", "from a file");
    assert_eq!(project.run(&["--message", "either/or"]).step("a")["output"], "either/or");
    assert_eq!(project.run(&["--message", "./ask.txt"]).step("a")["output"], "from a file");
}

#[test]
fn sigterm_ends_the_children_removes_the_workspace_and_says_what_did_not_run() {
    let project = Project::with_config(
        "steps:
           slow:
             type: command
             exec: trap 'echo asked >> $TRACE; exit' TERM; sleep 600 & echo $! > $TRACE.new; mv $TRACE.new $TRACE.pid; wait
           later: {type: noop, depends_on: slow}",
    );
    let running = project.visor(&["--output", "json"]).spawn();
    wait_until(|| project.scratch("trace.pid").exists());
    running.terminate();
    let ran = running.wait().exits(143).traces(&["asked"]);

    assert_eq!([&ran.step("slow")["status"], &ran.step("later")["status"]], ["cancelled"; 2]);
    let stat = format!("/proc/{}/stat", fs::read_to_string(project.scratch("trace.pid")).unwrap().trim());
    wait_until(|| !fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z")));
    assert_eq!(fs::read_dir(project.scratch("workspaces")).map_or(0, Iterator::count), 0);
}

#[test]
fn a_finding_without_a_file_never_touches_a_file_named_system() {
    let project = Project::new();
    let text = "# visor-disable-file\n";
    project.repo.write("system", text);
    project
        .repo
        .write("f.json", r#"[{"message": "m", "line": 1, "severity": "critical", "replacement": "x"}]"#);
    project.repo.write("visor.yaml", "steps: {d: {type: command, exec: cat f.json}}");
    project.visor(&["--fix"]).run().exits(1);
    assert_eq!(std::fs::read_to_string(project.repo.path().join("system")).unwrap(), text);
}
