//! Which change a run reviews, and where its programs run.

use serde_json::{Value, json};

use crate::support::{Project, RunOutput};

const CONFIG: &str = "
steps:
  scan: {type: scan}
  files:
    type: script
    content: pr.files.map(f => `${f.status} ${f.filename} +${f.additions} -${f.deletions}`)
";

fn files(ran: RunOutput) -> Value {
    ran.exits(0).step("files")["output"].clone()
}

/// Creates a project on the branch `topic`, where `topic` and `main` each have a commit that the other lacks.
fn diverged() -> Project {
    let project = Project::with_config(CONFIG);
    let repo = &project.repo;
    repo.write("old name.txt", "1\n2\n3\n").commit("Base");
    repo.branch("topic").write("committed.txt", "c\n").commit("Topic");
    repo.git(&["switch", "-q", "main"]);
    repo.write("upstream.txt", "u\n").commit("Upstream");
    repo.git(&["switch", "-q", "topic"]);
    project
}

#[test]
fn the_change_is_the_branch_and_all_uncommitted_work() {
    let project = diverged();
    project.repo.git(&["mv", "old name.txt", "né.txt"]);
    project.repo.write("dist/untracked.js", "a\nb\n");
    let uncommitted = ["added dist/untracked.js +2 -0", "renamed né.txt +0 -0"];
    assert_eq!(files(project.run(&[])), json!([&["added committed.txt +1 -0"], &uncommitted[..]].concat()));
    assert_eq!(files(project.run(&["--base", "HEAD"])), json!(uncommitted));
}

#[test]
fn a_diff_on_standard_input_replaces_the_local_change() {
    let diff = "\u{feff}--- a/x.c\r\n+++ b/x.c\r\n@@ -1 +1,2 @@\r\n a\r\n+b\r\n";
    let project = diverged();
    let ran = project.visor(&["--diff", "-", "--output", "json"]).stdin(diff).run();
    assert_eq!(files(ran), json!(["modified x.c +1 -0"]));
}

#[test]
fn a_change_that_cannot_be_read_fails_with_its_cause() {
    let project = diverged();
    let shallow = Project::of(project.repo.clone_with(&["--depth=1", "--no-single-branch"]));
    for (ran, cause) in [
        (project.visor(&["--diff", "-"]).stdin("--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n a\n").run(), "line 4"),
        (project.visor(&["--diff", "visor.yaml"]).run(), "not a unified diff"),
        (project.visor(&["--base", "mian"]).run(), "`mian`"),
        (shallow.visor(&["--base", "main"]).run(), "--unshallow"),
    ] {
        let ran = ran.exits(1);
        assert!(ran.stdout.contains(cause) || ran.stderr.contains(cause), "{ran:#?}");
    }
}

#[test]
fn with_no_change_the_review_is_skipped_and_not_passed() {
    let ran = Project::with_config(CONFIG).run(&[]).exits(0);
    assert_eq!(
        (&ran.step("scan")["status"], &ran.step("files")["status"]),
        (&json!("skipped"), &json!("passed"))
    );
}

#[test]
fn a_step_sees_the_working_tree_but_cannot_harm_it() {
    let project = Project::with_config(
        r#"
steps:
  vandal:
    type: command
    exec: |
      cat draft.txt node_modules/dep >> "$TRACE"
      git branch --show-current >> "$TRACE"
      echo ruined > draft.txt && git add -A && git commit -qm Ruined && git branch -D main
"#,
    );
    let repo = &project.repo;
    repo.branch("topic").write(".gitignore", "node_modules/\n").write("node_modules/dep", "dep\n");
    repo.write("draft.txt", "draft\n");
    let state =
        || [&["status", "--short"][..], &["for-each-ref"], &["worktree", "list"]].map(|args| repo.git(args));
    let before = state();
    // Git sets this for hooks, from which Visor may be run.
    let ran = project.visor(&[]).env("GIT_DIR", repo.path().join(".git")).run();
    ran.exits(0).traces(&["draft", "dep", "topic"]).prints("draft.txt");
    assert_eq!((state(), repo.read("draft.txt")), (before, "draft\n".to_owned()));
    assert!(!project.scratch("workspaces").exists());
}
