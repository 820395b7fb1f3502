//! `visor migrate`: the diff, the saved file, and a run before and after.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{Project, RunOutput};

const OLD: &str = r#"# Ours.
version: "1.0"
include: [team/base.yaml]   # shared

checks:
  count:
    type: command
    exec: |
      echo count >> "$TRACE"; echo "{\"errors\": $ERRORS}"
    output_schema: {type: object, required: [errors]}
    failure_conditions:
      too_many:   # agreed on Monday
        condition: "output.errors > 1"
        message: Too many errors
        severity: error
    on_fail: {run: [mend]}
  say: {type: 'logger', message: "checks: {{ 1 | plus: 1 }}"}
  ask:
    prompt: Hello
    ai:
      provider: mock
      "custom_prompt": Be brief.
  call:
    type: workflow
    config: team/flow.yaml
    workflow_inputs: {who: world}
    workflow_overrides:
      part: {exec: 'echo "part $((1 + 1))" >> "$TRACE"'}
    depends_on: say
"#;

const NEW: &str = r#"# Ours.
version: "1.0"
extends: [team/base.yaml]   # shared

steps:
  count:
    type: command
    exec: |
      echo count >> "$TRACE"; echo "{\"errors\": $ERRORS}"
    schema: {type: object, required: [errors]}
    # agreed on Monday
    fail_if: |
      // Too many errors
      output.errors > 1
    on_fail: {run: [mend]}
  say: {type: 'log', message: "checks: {{ 1 | plus: 1 }}"}
  ask:
    prompt: Hello
    ai:
      provider: mock
      "system_prompt": Be brief.
  call:
    type: workflow
    config: team/flow.yaml
    args: {who: world}
    overrides:
      part: {exec: 'echo "part $((1 + 1))" >> "$TRACE"'}
    depends_on: say
"#;

fn project(config: &str) -> Project {
    let project = Project::new();
    let base = "max_parallelism: 1\nsteps:\n  mend: {type: command, exec: 'echo mend >> $TRACE', on: [issue_opened]}\n";
    let flow = "id: flow\ninputs: [{name: who}]\nsteps:\n  part: {type: command, exec: 'false'}\n";
    project.repo.write("team/base.yaml", base).write("team/flow.yaml", flow);
    project.repo.write("visor.yaml", config).commit("Configure");
    project
}

fn migrate(project: &Project, args: &[&str]) -> RunOutput {
    project.visor(&[&["migrate"], args].concat()).run()
}

/// The exit code, the commands that ran, and each step's status and text.
fn behaviour(project: &Project, errors: &str) -> Value {
    fs::write(project.scratch("trace"), "").unwrap();
    let ran = project.visor(&["-o", "json", "--event", "manual"]).env("ERRORS", errors).run();
    let steps = ["count", "say", "ask", "call"].map(|name| ran.step(name));
    let says_why = steps[0]["error"].as_str().map(|error| error.contains("Too many errors"));
    let steps = steps.map(|step| json!([step["status"], step["content"]]));
    json!({"code": ran.code, "trace": ran.trace, "steps": steps, "says_why": says_why})
}

#[test]
fn the_result_runs_as_before_and_has_nothing_more_to_migrate() {
    let project = project(OLD);
    let before = ["0", "2"].map(|errors| behaviour(&project, errors));
    assert_eq!((&before[0]["code"], &before[0]["trace"]), (&json!(0), &json!(["count", "part 2"])));
    assert_eq!((&before[1]["code"], &before[1]["says_why"]), (&json!(1), &json!(true)));
    assert!(before[1]["trace"].as_array().unwrap().contains(&json!("mend")), "{}", before[1]);

    migrate(&project, &["--write"]).exits(0).logs("Rewrote 8 old spellings in visor.yaml.");
    assert_eq!(project.repo.read("visor.yaml"), NEW);
    assert_eq!(["0", "2"].map(|errors| behaviour(&project, errors)), before);

    assert!(!project.visor(&["validate"]).run().exits(0).stderr.contains("deprecated"));
    assert_eq!(migrate(&project, &["--write"]).exits(0).logs("has no old spellings").stdout, "");
}

#[test]
fn the_diff_changes_nothing_and_git_applies_it_however_the_file_is_saved() {
    let saves: [fn(&str) -> String; 3] = [
        str::to_owned,
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| text.trim_end().into(),
    ];
    for (save, name) in saves.into_iter().zip(["visor.yaml", "my \"é\" visor.yaml", "v.yml"]) {
        let project = project("steps: {}");
        project.repo.write(name, save(OLD));
        let ran = migrate(&project, &["--config", name]).exits(0).logs("add --write");
        assert_eq!(project.repo.read(name), save(OLD));

        fs::write(project.scratch("patch"), ran.stdout).unwrap();
        project.repo.git(&["apply", project.scratch("patch").to_str().unwrap()]);
        assert_eq!(fs::read(project.repo.path().join(name)).unwrap(), save(NEW).as_bytes());
    }
}

#[test]
fn writing_follows_a_link_and_keeps_the_mode() {
    let project = project(OLD);
    let (root, real) = (project.repo.path(), project.repo.path().join("real.yaml"));
    fs::rename(root.join("visor.yaml"), &real).unwrap();
    symlink("real.yaml", root.join(".visor.yml")).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();

    project.visor(&["migrate", "--write"]).dir(root.join("team")).run().exits(0).prints("--- a/real.yaml");
    assert!(root.join(".visor.yml").is_symlink());
    assert_eq!(project.repo.read("real.yaml"), NEW);
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_file_outside_the_repository_is_migrated_where_it_lies() {
    let (project, text) = (Project::new(), "checks: {a: {type: noop}}\n");
    fs::write(project.scratch("far.yaml"), text).unwrap();
    project
        .visor(&["migrate", "--write"])
        .env("VISOR_CONFIG_PATH", project.scratch("far.yaml"))
        .run()
        .exits(0);
    assert_eq!(fs::read_to_string(project.scratch("far.yaml")).unwrap(), text.replace("checks", "steps"));
}

#[test]
fn a_condition_with_a_dependent_is_left_because_fail_if_would_stop_that() {
    let config = |test: &str| {
        format!(
            "checks:\n  a:\n    type: noop\n    failure_conditions:\n      never: 'false'\n  b:\n    type: noop\n    \
             {test}\n  c: {{type: command, exec: 'echo c >> $TRACE', depends_on: b}}\n"
        )
    };
    Project::with_config(&config("fail_if: 'true'")).run(&[]).exits(1).traces(&[]);

    let project = Project::with_config(&config("failure_conditions: {always: 'true'}"));
    let reason =
        "`failure_conditions` of `b` is left as it is: `c` runs although a failure condition of `b` holds";
    migrate(&project, &[]).exits(0).logs(reason).logs("visor.yaml:9:5");
    migrate(&project, &["--write"]).exits(0).logs("Rewrote 2").logs(reason).logs("visor.yaml:8:5");
    project.run(&[]).exits(1).traces(&["c"]);
}

#[test]
fn other_files_with_old_spellings_are_named_and_not_touched() {
    let project = Project::with_config("extends: [default, team/my base.yaml]\nimports: [new.yaml]\n");
    project.repo.write("team/my base.yaml", "include: deep.yaml\n").write("team/deep.yaml", "checks: {}\n");
    project.repo.write("new.yaml", "id: new\nsteps: {a: {type: noop}}\n").commit("Share");

    let ran = migrate(&project, &["--write"]).exits(0).logs("visor migrate --config 'team/my base.yaml'");
    assert!(!ran.logs("visor migrate --config team/deep.yaml").stderr.contains("new.yaml"));
    assert_eq!(project.repo.git(&["status", "--short"]), "");

    migrate(&project, &["--config", "team/my base.yaml", "--write"]).exits(0);
    assert_eq!(project.repo.read("team/my base.yaml"), "extends: deep.yaml\n");
}

#[test]
fn a_secret_beside_an_old_spelling_is_masked_in_the_diff_and_kept_in_the_file() {
    let project = Project::with_config("env: {A: hunter2-hunter2}\nchecks: {a: {type: noop}}\n");
    let run = |args| project.visor(args).env("MY_TOKEN", "hunter2-hunter2").run().exits(0);
    assert!(!run(&["migrate"]).logs("A secret is masked").stdout.contains("hunter2"));
    run(&["migrate", "--write"]);
    assert!(project.repo.read("visor.yaml").contains("{A: hunter2-hunter2}\nsteps:"));
}

#[test]
fn validation_errors_are_listed_and_a_part_is_judged_with_the_whole() {
    let project = Project::with_config("checks:\n  a: {type: noop, depends_on: [gone], if: '1 +'}\n");
    for flags in [&[][..], &["--write"]] {
        let ran = migrate(&project, flags).exits(0);
        ran.logs("unknown step `gone`").logs("visor.yaml:3:32").logs("The configuration has 2 errors");
    }

    project.repo.write("visor.yaml", "extends: part.yaml\nsteps: {b: {type: noop}}\n");
    for name in ["part.yaml", "alone.yaml"] {
        project.repo.write(name, "checks: {a: {type: noop, depends_on: [b]}}\n");
        let ran = migrate(&project, &["--config", name, "--write"]).exits(0);
        assert_eq!(ran.stderr.contains("unknown step `b`"), name == "alone.yaml", "{ran:#?}");
    }
}

#[test]
fn a_file_that_cannot_be_migrated_is_refused_with_the_cause() {
    let project = Project::new();
    migrate(&project, &[]).exits(1).logs("there is no configuration to migrate");
    migrate(&project, &["--config", "no.yaml"]).exits(1).logs("`no.yaml` was not found");
    for (bytes, cause) in [
        (&b"checks:\n  a: 1\n  a: 2\n"[..], "visor.yaml:3:3"),
        (b"", "expected a mapping"),
        (b"include: gone.yaml\n", "`gone.yaml` was not found"),
        (b"# caf\xe9\nchecks: {}\n", "it is not UTF-8"),
    ] {
        project.repo.write("visor.yaml", bytes);
        migrate(&project, &["--write"]).exits(1).logs(cause);
        assert_eq!(fs::read(project.repo.path().join("visor.yaml")).unwrap(), bytes);
    }
}
