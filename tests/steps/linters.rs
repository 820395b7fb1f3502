//! Linters' reports as findings: real tools, and commands that misbehave.

mod failures;
mod new_findings;
mod patches;
mod text;
mod unsafe_fixes;

use std::fs::File;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Project, RunOutput};

/// A project whose one step, `lint`, has these keys.
fn project(exec: &str, findings: &str) -> Project {
    Project::with_config(&format!(
        "steps:\n  lint:\n    type: command\n    timeout: 300000\n    exec: {}\n    findings: {findings}\n",
        json!(exec)
    ))
}

/// Commits `before`, and leaves `after` as the change.
fn change(project: &Project, path: &str, before: &str, after: &str) {
    project.repo.write(path, before).commit("Add the code");
    project.repo.write(path, after);
}

fn found(ran: &RunOutput) -> Vec<String> {
    let describe = |it: &Value| format!("{}:{} {}", it["file"], it["line"], it["ruleId"]).replace('"', "");
    ran.step("lint")["issues"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_linter_that_exits_non_zero_with_findings_has_not_failed_even_if_none_is_kept() {
    let project = project("echo 'a.c:1:1: error: old' >&2; exit 1", "gcc");
    change(&project, "a.c", "old\n", "old\nnew\n");
    let lint = project.run(&[]).exits(0).logs("left out 1 finding outside the change").step("lint");
    assert_eq!(
        (&lint["status"], &lint["issues"], &lint["filtered"]),
        (&json!("passed"), &json!([]), &json!(1))
    );
}

#[test]
fn a_linter_that_exits_non_zero_with_no_finding_has_failed() {
    for (format, report) in [("gcc", "Crashed"), ("eslint", "[]"), ("sarif", ""), ("cargo", "")] {
        let project = project(&format!("echo '{report}'; echo bad settings >&2; exit 2"), format);
        let said = format!("{report}\nbad settings");
        assert_eq!(
            project.run(&[]).exits(1).step("lint")["error"],
            format!("exited with code 2: {}", said.trim())
        );
    }
}

#[test]
fn a_report_that_is_cut_short_fails_the_step_with_its_line() {
    let ran = project(r#"printf '{\n"runs": ['"#, "sarif").run(&[]).exits(1);
    let error = "cannot read the output as `findings.format: sarif`: line 2: the JSON is cut short";
    assert_eq!(ran.step("lint")["error"], error);
}

#[test]
fn nothing_is_hidden_when_the_change_cannot_be_read() {
    let project = project("echo 'visor.yaml:1:1: odd'", "gcc");
    project.repo.remove(".git/HEAD");
    let ran = project.run(&[]).exits(0).logs("kept 1 finding that `findings.filter` cannot judge");
    assert_eq!(found(&ran), ["visor.yaml:1 lint/lint"]);
}

#[test]
fn paths_start_where_the_linter_ran() {
    let exec = r#"echo "a.c:1: one"; echo "$(pwd)/../a.c:1: two"; echo "../../a.c:1: three""#;
    let project = project(exec, "gcc\n    working_directory: lib");
    project.repo.write("a.c", "x\n").write("app/a.c", "x\n").write("app/lib/a.c", "x\n");
    let ran = project.visor(&["-o", "json"]).dir(project.repo.path().join("app")).run().exits(0);
    assert_eq!(found(&ran), ["a.c:1 lint/lint", "app/a.c:1 lint/lint", "app/lib/a.c:1 lint/lint"]);
}

#[test]
fn a_finding_keeps_one_id_in_every_format_after_its_line_moves() {
    let project = project("grep -n eval a.js | sed 's/:.*/: Avoid this/; s/^/a.js:/'", "gcc");
    project.repo.write("a.js", "eval(x)\n");
    let id = project.run(&[]).step("lint")["issues"][0]["id"].as_str().unwrap().to_owned();
    project.repo.write("a.js", "// New\nif (x) {\n  eval(x)\n}\n");
    for format in ["json", "sarif", "markdown", "table"] {
        project.visor(&["-o", format]).run().prints(&id);
    }
}

#[test]
fn a_fail_if_leads_with_what_was_found_and_speaks_through_its_comment() {
    let fail_if = "gcc\n    fail_if: |\n      // no warning is allowed\n      output.issues.length > 0";
    let project = project("echo 'a.c:1:1: odd'", fail_if);
    project.repo.write("a.c", "x\n");
    let lint = project.run(&[]).exits(1).step("lint");
    assert_eq!(lint["error"], "1 finding (1 warning); no warning is allowed (`fail_if`)");
}

#[test]
fn clippy_reports_once_for_all_targets_of_a_workspace_and_its_fix_applies() {
    let project =
        project("cd rust/member && cargo clippy --offline --all-targets --message-format json", "cargo");
    let manifest = "[package]\nname = 'member'\nversion = '0.1.0'\nedition = '2021'\n";
    project.repo.write("rust/Cargo.toml", "[workspace]\nmembers = ['member']\n");
    project.repo.write("rust/member/Cargo.toml", manifest).write(".gitignore", "target\nCargo.lock\n");
    let old = "pub fn old() -> u8 {\n    return 1;\n}\n";
    let new = |body: &str| format!("{old}pub fn new() -> &'static str {{\n    /* é😀 */ {body}\n}}\n");
    change(&project, "rust/member/src/lib.rs", old, &new("return \"x\";"));

    // The run has another home, in which rustup would find no toolchain.
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let path = format!("{}/bin:{}", visor_host::text(&sysroot).trim(), std::env::var("PATH").unwrap());
    let ran = project.visor(&["-o", "json", "--fix"]).env("PATH", path).run().exits(0);
    assert_eq!(found(&ran), ["rust/member/src/lib.rs:5 lint/clippy::needless_return"]);
    assert_eq!(project.repo.read("rust/member/src/lib.rs"), new("\"x\""));
}

#[test]
#[ignore = "needs ruff"]
fn ruff_is_read_in_three_formats_and_its_fixes_apply() {
    for (flag, format) in [("sarif", "sarif"), ("rdjson", "rdjson"), ("concise", "gcc")] {
        let project = project(&format!("ruff check --no-cache --select F --output-format {flag}"), format);
        let after = "\u{feff}import os\r\nimport re\r\nprint('é😀', f'a')\r\n";
        change(&project, "src/é b.py", "\u{feff}import os\r\n", after);
        let ran = project.run(&["--fix"]).exits(0);
        assert_eq!(found(&ran), ["src/é b.py:2 lint/F401", "src/é b.py:3 lint/F541"], "{format}");
        let fixed = if format == "gcc" { after } else { "\u{feff}import os\r\nprint('é😀', 'a')\r\n" };
        assert_eq!(project.repo.read("src/é b.py"), fixed, "{format}");
    }
}

#[test]
#[ignore = "needs ruff"]
fn applying_every_suggestion_of_a_patch_gives_what_the_formatter_would_write() {
    let project = project("ruff format --no-cache --diff", "{format: diff, filter: all}");
    project.repo.write(
        "a.py",
        "\n\nimport os\ndef f( a ):\n\n\n\n  return [a,\n    1]\nx = 1\ndef g():\n    pass\ny = 2",
    );
    let mut format = Command::new("ruff");
    let formatted = format
        .args(["format", "--isolated", "--no-cache", "-"])
        .stdin(File::open(project.repo.path().join("a.py")).unwrap());
    let formatted = visor_host::text(&formatted.output().unwrap().stdout);
    project.run(&["--fix"]).exits(0);
    assert_eq!(project.repo.read("a.py"), formatted);
}

#[test]
#[ignore = "needs eslint"]
fn eslint_is_read_and_its_fixes_apply() {
    let project = project("eslint --format json .", "eslint");
    project.repo.write("eslint.config.mjs", "export default [{rules: {'prefer-const': 'error'}}];\n");
    let old = "\u{feff}let old = '😀';\r\n";
    change(&project, "a.js", old, &format!("{old}/* é😀 */ let b = 1;\r\n"));
    project.repo.write("broken.js", "f(;\n");
    assert_eq!(
        found(&project.run(&["--fix"]).exits(0)),
        ["a.js:2 lint/prefer-const", "broken.js:1 lint/eslint"]
    );
    assert_eq!(project.repo.read("a.js"), format!("{old}/* é😀 */ const b = 1;\r\n"));
}

#[test]
#[ignore = "needs shellcheck"]
fn shellcheck_is_read_in_three_formats() {
    for (format, rule) in [("gcc", "SC2086"), ("checkstyle", "ShellCheck.SC2086"), ("diff", "format")] {
        let project = project(&format!("shellcheck --format {format} ./*.sh"), format);
        let old = "#!/bin/sh\necho $1\n\n";
        change(&project, "a.sh", old, &format!("{old}echo $2\n"));
        assert_eq!(found(&project.run(&["--fix"]).exits(0)), [format!("a.sh:4 lint/{rule}")]);
        assert_eq!(project.repo.read("a.sh").ends_with("echo $1\n\necho \"$2\"\n"), format == "diff");
    }
}

#[test]
fn a_linter_that_is_killed_has_failed_and_its_findings_stay() {
    let project = project("echo 'a.c:2:1: warning: odd'; kill -9 $$", "gcc");
    change(&project, "a.c", "old\n", "old\nnew\n");
    let ran = project.run(&[]).exits(1).prints("the linter was killed");
    assert!(found(&ran).contains(&"a.c:2 lint/lint".to_owned()));
}
