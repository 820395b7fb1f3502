//! `filter: new`: only what the change caused, and the base linted only when it must be.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use super::{found, project};
use crate::support::Project;
use crate::support::action::site::*;

/// Reports each `use NAME` for which no file has `def NAME`, and notes each of its runs in `$TRACE`.
const LINT: &str = r#"echo lint >> "$TRACE"
grep -Hn '^ *use ' "$@" | while IFS=': ' read -r file line _ name; do
  grep -qx "def $name" *.txt || echo "$file:$line: error: $name is undefined in $PWD/$file"
done"#;
const NEW: &str = "{format: gcc, filter: new}";

fn with_old_debt(exec: &str) -> Project {
    let project = project(exec, NEW);
    project.repo.write("lint.sh", LINT).write("a.txt", "def one\ndef two\n");
    project.repo.write("b.txt", "# b\nuse one\nuse debt\n").commit("Add");
    project
}

#[test]
fn a_deletion_is_caught_in_another_file_and_old_debt_stays_quiet() {
    let project = with_old_debt("sh lint.sh *.txt");
    project.repo.write("a.txt", "def two\n");
    let ran = project.run(&[]).exits(0).logs("left out 1 finding that the base has too");
    assert_eq!(found(&ran), ["b.txt:2 lint/lint"]);
    assert_eq!(ran.step("lint")["filtered"], 1);

    project.repo.git(&["mv", "b.txt", "c.txt"]);
    project.repo.write("a.txt", "def one\n").write("c.txt", "# b\n# more\nuse one\n  use debt\n");
    assert!(found(&project.run(&[]).exits(0)).is_empty());
    assert!(!project.scratch("workspaces").exists());
}

#[test]
fn the_base_is_linted_only_when_it_must_be_and_once_for_each_commit() {
    let project = project("sh lint.sh *.txt", NEW);
    let runs = |args: &[&str]| {
        fs::write(project.scratch("trace"), "").unwrap();
        project.run(args).exits(0).trace.len()
    };
    project.repo.write("lint.sh", LINT).write("a.txt", "def one\nuse one\n").commit("Add");
    project.repo.write("a.txt", "def one\nuse one\n# Clean\n");
    assert_eq!(runs(&[]), 1);
    project.repo.write("a.txt", "def one\nuse one\nuse typo\n").write("new.txt", "use other\n");
    assert_eq!(runs(&[]), 1);
    project.repo.write("a.txt", "use one\n");
    assert_eq!([runs(&["--no-cache"]), runs(&[]), runs(&[]), runs(&["--no-cache"])], [2, 2, 1, 2]);
    project.repo.commit("Break it");
    project.repo.write("other.md", "x\n");
    assert_eq!([runs(&[]), runs(&[])], [2, 1]);
    // An audit of the whole tree has no base, and keeps everything.
    assert_eq!(found(&project.run(&["--event", "schedule", "-c", "lint"])).len(), 2);
}

#[test]
fn a_new_version_of_the_linter_makes_nothing_new() {
    let project = project("my-linter", NEW);
    project.repo.write("a.txt", "one\ntwo\n").commit("Add");
    project.repo.write("b.txt", "x\n");
    let path = format!("{}:{}", project.scratch("").display(), std::env::var("PATH").unwrap());
    for report in ["a.txt:1: odd", "a.txt:1: odd\na.txt:2: odder"] {
        fs::write(project.scratch("my-linter"), format!("#!/bin/sh\necho '{report}'\n")).unwrap();
        fs::set_permissions(project.scratch("my-linter"), PermissionsExt::from_mode(0o755)).unwrap();
        assert!(found(&project.visor(&["-o", "json"]).env("PATH", &path).run().exits(0)).is_empty());
    }
}

#[test]
fn in_the_base_files_lists_what_exists_there() {
    let project = with_old_debt(
        "set --{% for f in files %} {{ f.filename }}{% endfor %}; ls \"$@\" >/dev/null && sh lint.sh \"$@\"",
    );
    project.repo.git(&["mv", "b.txt", "c.txt"]);
    project.repo.write("d.txt", "use typo\n");
    assert_eq!(found(&project.run(&[]).exits(0)), ["d.txt:1 lint/lint"]);
}

#[test]
fn the_base_has_what_an_earlier_step_installed() {
    let project = Project::with_config(&format!(
        "steps:
  install: {{type: command, exec: 'mkdir -p node_modules/lint && cp lint.sh node_modules/lint/'}}
  lint: {{type: command, depends_on: install, exec: sh node_modules/lint/lint.sh *.txt, findings: {NEW}}}"
    ));
    project
        .repo
        .write(".gitignore", "node_modules/\n")
        .write("lint.sh", LINT)
        .write("a.txt", "use debt\n")
        .commit("Add");
    project.repo.write("b.txt", "x\n");
    assert!(found(&project.run(&[]).exits(0).traces(&["lint", "lint"])).is_empty());
}

#[test]
fn nothing_is_lost_or_cached_if_the_base_cannot_be_linted() {
    let project = with_old_debt("sh newer.sh *.txt");
    project.repo.write("newer.sh", LINT);
    for _ in 0..2 {
        let ran = project.run(&[]).exits(0).logs("`lint` could not lint the base").logs("newer.sh");
        assert_eq!(found(&ran), ["b.txt:3 lint/lint"]);
    }
}

#[test]
fn a_merge_is_blamed_only_for_what_neither_side_has() {
    let project = with_old_debt("sh lint.sh *.txt");
    project.repo.branch("theirs").write("c.txt", "use two\nuse their-debt\n").commit("Theirs");
    project.repo.git(&["switch", "main"]);
    project.repo.write("a.txt", "def one\n").commit("Ours");
    project.repo.git(&["merge", "--no-commit", "theirs"]);
    assert_eq!(found(&project.run(&["--staged"])), ["c.txt:1 lint/lint"]);
}

#[test]
fn the_base_is_not_given_what_was_generated_from_the_change() {
    let exec = "cat a.txt >> node_modules/.tmp/log; grep -q one dist/a.js && grep -q . dist/old.js || echo b.txt:2: $(ls dist)";
    let project = with_old_debt(exec);
    project.repo.write(".gitignore", "dist\nnode_modules\n").commit("Ignore");
    project.repo.write("dist/old.js", "x\n").write("node_modules/.tmp/log", "");
    let long_ago = std::time::UNIX_EPOCH;
    fs::File::open(project.repo.path().join("dist/old.js")).unwrap().set_modified(long_ago).unwrap();
    project.repo.write("a.txt", "def two\n").write("dist/a.js", "def two\n");
    let ran = project.run(&[]).logs("may be built from the change, such as dist/a.js");
    assert_eq!(found(&ran), ["b.txt:2 lint/lint"]);
    // Only the run on the user's own code has written among their packages.
    assert_eq!(project.repo.read("node_modules/.tmp/log"), "def two\n");
}

#[test]
fn the_base_keeps_generated_code_that_the_change_cannot_have_caused() {
    let project = with_old_debt("test -f models.py && sh lint.sh *.txt");
    project.repo.write(".gitignore", "models.py\n").commit("Ignore");
    project.repo.write("a.txt", "def one\n").write("models.py", "x = 1\n");
    assert!(found(&project.run(&[]).traces(&["lint", "lint"])).is_empty());
    project.repo.write("schema.proto", "x\n").write("models.py", "x = 2\n");
    project.run(&["--no-cache"]).logs("such as models.py");
}

#[test]
fn an_absolute_path_or_a_variable_leads_into_the_base() {
    let project = with_old_debt("true");
    let root = project.repo.path().display().to_string();
    for folder in [&root, "\"$PROJECT\"", "$VISOR_ORIGINAL_WORKDIR/."] {
        let step = format!(
            "{{type: command, exec: {}, findings: {NEW}}}",
            json!(format!("cd {folder} && sh lint.sh *.txt"))
        );
        project
            .repo
            .write("visor.yaml", format!("version: '1.0'\nsteps: {{lint: {step}}}"))
            .write("a.txt", "");
        assert_eq!(
            found(&project.visor(&["-o", "json"]).env("PROJECT", &root).run()),
            ["b.txt:2 lint/lint"],
            "{folder}"
        );
    }
}

#[test]
fn the_cache_follows_a_variable_and_an_ignored_file_of_the_command() {
    let project = project("grep -Hn -e $WORD -f words a.txt | sed 's/:/: /2'", NEW);
    project.repo.write(".gitignore", "words\n").write("a.txt", "one\ntwo\nthree\n").commit("Add");
    project.repo.write("b.txt", "x\n");
    for (word, words) in [("one", "one\n"), ("two", "one\n"), ("two", "one\nthree\n")] {
        if fs::read_to_string(project.repo.path().join("words")).ok().as_deref() != Some(words) {
            project.repo.write("words", words);
        }
        assert!(found(&project.visor(&["-o", "json"]).env("WORD", word).run()).is_empty(), "{word} {words}");
    }
}

#[test]
fn an_old_finding_does_not_excuse_more_than_itself() {
    for (format, before, after, code) in [
        // An old error that keeps the checker from the change.
        ("msvc", "old.ts(1,1): error TS1109: Expression expected.", None, 1),
        ("gcc", "vet: ./old.ts:1:1: undefined: nope", None, 1),
        ("gcc", "new.ts:1:1: E999 SyntaxError: bad", None, 1),
        ("gcc", "old.ts:1:1: E999 SyntaxError: bad", None, 0),
        ("gcc", "old.ts:1:1: warning: odd", Some("old.ts:1:1: error: odd"), 1),
        ("gcc", "old.ts:1:1: error: odd", Some("old.ts:1:1: warning: odd"), 0),
        (
            "msvc",
            "old.ts(1,1): error TS2322: No.\n  See 'a'.",
            Some("old.ts(1,1): error TS2322: No.\n  See 'b'."),
            1,
        ),
    ] {
        let project = project("cat report; exit 1", &format!("{{format: {format}, filter: new}}"));
        project.repo.write("old.ts", "x\n").write("new.ts", "x\n").write("report", before).commit("Add");
        project.repo.write("new.ts", "x\ny\n").write("report", after.unwrap_or(before));
        assert_eq!(project.run(&["--fail-on", "info"]).code, Some(code), "{before}");
    }
}

#[test]
fn a_formatters_old_finding_does_not_cover_the_new_lines_beside_it() {
    let project = project("sed 's/=/ = /' a.py | diff -u a.py -", "{format: diff, filter: new}");
    project.repo.write("a.py", "x=1\n").commit("Add");
    project.repo.write("a.py", "# Note\nx=1\n");
    assert!(found(&project.run(&[])).is_empty());
    project.repo.write("a.py", "x=1\ny=2\n");
    assert_eq!(found(&project.run(&[])), ["a.py:1 lint/format"]);
}

#[test]
fn old_debt_in_an_ignored_file_stays_quiet() {
    let project = with_old_debt("sh lint.sh *.txt");
    project.repo.write(".git/info/exclude", "generated.txt\n").write("b.txt", "").commit("Mend");
    project.repo.write("generated.txt", "use debt\n").write("c.txt", "x\n");
    assert!(found(&project.run(&[]).traces(&["lint", "lint"])).is_empty());
}

#[test]
fn a_diff_has_no_base_so_its_added_lines_count() {
    let project = with_old_debt("sh lint.sh *.txt");
    project.repo.write("a.txt", "def one\nuse typo\n").commit("Edit");
    let diff = project.repo.git(&["diff", "HEAD~"]) + "\n";
    let ran = project.visor(&["-o", "json", "--diff", "-"]).stdin(diff).run().logs("works as `added` does");
    assert_eq!(found(&ran), ["a.txt:2 lint/lint"]);
}

#[test]
fn cargo_never_replays_the_base_or_the_index_for_the_users_own_code() {
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let path = format!("{}/bin:{}", visor_host::text(&sysroot).trim(), std::env::var("PATH").unwrap());
    for is_moved in [false, true] {
        let project = project("cargo check --offline --message-format json", "{format: cargo, filter: new}");
        let target = if is_moved { project.scratch("target") } else { project.repo.path().join("target") };
        let env = [("PATH", path.clone())].into_iter();
        let env: Vec<_> =
            env.chain(is_moved.then(|| ("CARGO_TARGET_DIR", target.display().to_string()))).collect();
        let own_warnings = || {
            let mut cargo = Command::new("cargo");
            cargo.args(["check", "--offline"]).current_dir(project.repo.path()).env_clear().envs(env.clone());
            visor_host::text(&cargo.output().unwrap().stderr).matches("is never used").count()
        };
        let visor = |args: &[&str]| {
            env.iter().fold(project.visor(args), |it, (name, value)| it.env(name, value)).run()
        };
        project.repo.write("Cargo.toml", "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n");
        project.repo.write(".gitignore", "target\nCargo.lock\n");
        project.repo.write("src/lib.rs", "fn old() {}\nfn used() {}\npub fn f() { used() }\n").commit("Add");
        project.repo.write("src/lib.rs", "fn old() {}\nfn used() {}\n");
        assert_eq!(own_warnings(), 2);

        assert_eq!(found(&visor(&["-o", "json"]).exits(0)), ["src/lib.rs:2 lint/dead_code"]);
        assert_eq!(own_warnings(), 2);
        assert!(found(&visor(&["-o", "json", "--staged"]).exits(0)).is_empty());
        assert_eq!(own_warnings(), 2);
    }
}

#[test]
fn a_pull_request_is_not_blamed_for_what_its_base_branch_has_gained() {
    let step = format!("  lint: {{type: command, exec: {}, findings: {NEW}}}\n", json!("sh lint.sh *.txt"));
    let site = Site::on(visor_testkit::FakeGitHub::start(), &step);
    let repo = site.github.repo();
    repo.write("lint.sh", LINT)
        .write("a.txt", "def one\n")
        .write("b.txt", "use one\nuse debt\n")
        .commit("Add");
    let site = site.with_pull(MEMBER, |repo| _ = repo.write("a.txt", "def two\n"));
    site.github.repo().write("b.txt", "use later\nuse one\nuse debt\n").commit("Move on");
    for job in [site.opening(), site.saying(PULL, MEMBER, "/review")] {
        job.succeeds();
        let comment = site.comment_with("one is undefined").body;
        assert_has(&comment, &["b.txt:1"]);
        assert_lacks(&comment, &["debt is undefined", "later is undefined"]);
    }
}

#[test]
fn the_change_and_the_base_each_have_one_path_so_that_tools_find_their_caches() {
    let project = with_old_debt("pwd >> $TRACE; TRACE=/dev/null sh lint.sh *.txt");
    project.repo.write("c.txt", "x\n");
    project.run(&["--no-cache"]);
    let paths = project.run(&["--no-cache"]).trace;
    assert!(paths.len() == 4 && paths[0] != paths[1] && paths[..2] == paths[2..], "{paths:?}");
}
