//! The `command` step, and the workspace that it runs in.

use std::fs;

use serde_json::{Value, json};

use crate::support::Project;

/// The JSON result of a command step with the given keys.
fn result_of(keys: &Value) -> Value {
    let mut step = json!({"type": "command"});
    step.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    Project::with_config(&format!("workspace: {{enabled: false}}\nsteps: {{a: {step}}}")).run(&[]).step("a")
}

#[test]
fn output_is_parsed_transformed_or_left_as_text() {
    let cases = [
        (json!({"exec": "echo 'building [1] done'"}), json!("building [1] done")),
        (json!({"exec": "echo log; echo '[1, 2]'"}), json!([1, 2])),
        (json!({"exec": "echo 42", "output_format": "text"}), json!("42")),
        (json!({"exec": "cat", "stdin": "{{ 1 | plus: 1 }}"}), json!(2)),
        (json!({"exec": "cat"}), json!("")),
        (json!({"exec": "echo '[1, 2]'", "transform_js": "log('raw');\noutput"}), json!([1, 2])),
        (json!({"exec": "printf 'a\\nb'", "transform_js": "output.split('\\n')"}), json!(["a", "b"])),
        (json!({"exec": "echo '[1, 2]'", "transform": "{{ output | last }}"}), json!(2)),
    ];
    for (keys, expected) in cases {
        assert_eq!(result_of(&keys)["output"], expected, "{keys}");
    }
}

#[test]
fn each_way_of_failing_has_its_rule_and_names_its_cause() {
    let cut_short = "echo '{\"issues\": [{\"file\"'";
    let cases = [
        (json!({"exec": "echo nope >&2; exit 3"}), "execution_error", "code 3: nope"),
        (json!({"exec": "echo FAILED x; echo noise >&2; exit 1"}), "execution_error", "FAILED x\nnoise"),
        (json!({"exec": "yes"}), "execution_error", "64 MB"),
        (json!({"exec": cut_short, "schema": "code-review"}), "execution_error", "not valid JSON"),
        (json!({"exec": "echo text", "output_format": "json"}), "execution_error", "not valid JSON"),
        (json!({"exec": "true", "working_directory": "nowhere"}), "execution_error", "nowhere"),
        (json!({"exec": "echo {% if %}"}), "execution_error", "`exec`"),
        (json!({"exec": "echo 1", "transform_js": "output.no.such"}), "transform_js_error", "TypeError"),
    ];
    for (keys, rule, cause) in cases {
        let result = result_of(&keys);
        assert_eq!(result["issues"][0]["ruleId"], format!("a/command/{rule}"), "{result}");
        assert!(result["error"].as_str().unwrap().contains(cause), "{result}");
    }
}

#[test]
fn a_finding_about_timeouts_does_not_fail_its_step() {
    let finding = json!({"file": "a.rs", "line": 1, "message": "m", "ruleId": "missing-timeout/error"});
    let result = result_of(&json!({"exec": format!("echo '{finding}'")}));
    assert_eq!(
        (&result["status"], &result["issues"][0]["ruleId"]),
        (&json!("passed"), &json!("a/missing-timeout/error"))
    );
}

#[test]
fn paths_from_the_workspace_and_a_subfolder_are_mapped_to_the_repository() {
    let project = Project::with_config(
        r#"steps:
             lint:
               type: command
               exec: printf '[{"file":"%s","line":1,"message":"m"},{"file":"./b.rs","line":1,"message":"m"}]' "$PWD/a.rs""#,
    );
    project.repo.write("src/a.rs", "a\n").write("src/b.rs", "b\n");
    let issues =
        &project.visor(&["-o", "json"]).dir(project.repo.path().join("src")).run().step("lint")["issues"];
    assert_eq!([&issues[0]["file"], &issues[1]["file"]], ["src/a.rs", "src/b.rs"]);
}

#[test]
fn a_marker_suppresses_a_finding_before_fail_if_sees_it() {
    let project = Project::with_config(
        r#"steps:
             lint: {type: command, fail_if: totalIssues > 0, exec: 'echo ''{"file":"a.rs","line":1,"message":"m"}'''}"#,
    );
    project.repo.write("a.rs", "risky();\n");
    project.run(&[]).exits(1);
    project.repo.write("a.rs", "risky(); // visor-disable\n");
    project.run(&[]).exits(0).logs("1 finding was suppressed");
}

#[test]
fn edits_in_the_workspace_are_discarded_and_the_user_is_told() {
    let project = Project::with_config(
        "steps: {a: {type: command, exec: 'cat draft.txt >> $TRACE; echo x > draft.txt'}}",
    );
    project.repo.write("draft.txt", "uncommitted\n");
    project.run(&[]).traces(&["uncommitted"]).logs("edits to draft.txt were discarded");
    assert_eq!(project.repo.read("draft.txt"), "uncommitted\n");

    project.visor(&[]).env("VISOR_WORKSPACE_ENABLED", "false").run().exits(0);
    assert_eq!(project.repo.read("draft.txt"), "x\n");
}

#[test]
fn a_kept_workspace_is_where_its_flags_say() {
    let project = Project::with_config(
        "steps: {a: {type: command, exec: echo $VISOR_WORKSPACE_MAIN_PROJECT_NAME > made}}",
    );
    let base = project.scratch("elsewhere");
    let names = ["--workspace-name", "run", "--workspace-project-name", "app"];
    project
        .run(&[&["--keep-workspace", "--workspace-path", base.to_str().unwrap()], &names[..]].concat())
        .logs("is kept");
    assert_eq!(fs::read_to_string(base.join("run/app/made")).unwrap(), "app\n");
}

#[test]
fn a_run_without_programs_makes_no_workspace() {
    let project = Project::with_config("steps: {a: {type: script, content: '1'}}");
    project.run(&["--keep-workspace"]).exits(0);
    assert!(!project.scratch("workspaces").exists());
}

#[test]
fn a_code_review_that_cannot_be_read_does_not_pass() {
    let status = |printed: &str| {
        result_of(&json!({"exec": format!("echo '{printed}'"), "schema": "code-review"}))["status"].clone()
    };
    for printed in ["a.py:3: error: x", r#"{"error": "rate limited"}"#, r#"{"issues": [{"msg": "bad"}]}"#] {
        assert_eq!(status(printed), "failed", "{printed}");
    }
    for printed in ["", "[]", r#"{"issues": [], "scanned": 3}"#] {
        assert_eq!(status(printed), "passed", "{printed}");
    }
}

#[test]
fn contracts_judge_what_was_printed_before_findings_are_taken_out() {
    let report = r#"echo '{"issues": [], "n": 1}'"#;
    let cases = [
        (json!({"exec": report, "schema": {"required": ["issues"]}}), "passed"),
        (json!({"exec": report, "guarantee": "Array.isArray(output.issues)"}), "passed"),
        (json!({"exec": "echo []", "guarantee": "Array.isArray(output)"}), "passed"),
        (json!({"exec": "echo []", "schema": {"type": "object"}}), "failed"),
        (json!({"exec": "echo []", "fail_if": "output.length === 0"}), "failed"),
        (json!({"exec": "echo 1", "transform_js": "const r = {};", "schema": {"type": "object"}}), "failed"),
    ];
    for (keys, status) in cases {
        assert_eq!(result_of(&keys)["status"], status, "{keys}");
    }
}

#[test]
fn an_absolute_working_directory_in_the_repository_means_its_copy() {
    let project = Project::new();
    let dir = project.repo.path().join("src");
    let step = format!("{{type: command, exec: rm a.py, working_directory: '{}'}}", dir.display());
    project
        .repo
        .write("visor.yaml", format!("version: '1.0'\nsteps: {{a: {step}}}\n"))
        .write("src/a.py", "x\n");
    project.run(&[]).exits(0);
    assert_eq!(project.repo.read("src/a.py"), "x\n");
}

#[test]
fn an_editable_install_leads_to_the_copy() {
    let exec = "rm $(cat .venv/lib/python3/site-packages/app.pth)/a.py && sh .venv/bin/tool";
    let project = Project::with_config(&format!("steps: {{a: {{type: command, exec: '{exec}'}}}}"));
    let root = visor_host::real_path(project.repo.path()).unwrap();
    project.repo.write(".gitignore", ".venv\n").write(".venv/pyvenv.cfg", "");
    project.repo.write(".venv/lib/python3/site-packages/app.pth", format!("{}/src\n", root.display()));
    project.repo.write(".venv/bin/tool", format!("rm {}/src/b.py\n", root.display()));
    project.repo.write("src/a.py", "a").write("src/b.py", "b");
    project.run(&[]).exits(0);
    assert_eq!(project.repo.read("src/a.py") + &project.repo.read("src/b.py"), "ab");
}
