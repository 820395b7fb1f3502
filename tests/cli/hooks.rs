//! The hook that we ship and the recipes of the manual, with the real programs that run them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use visor_testkit::Repo;

use crate::support::{Project, fake_token};

const MANUAL: &str = include_str!("../../docs/before-push.md");
const CONFIG: &str = "extends: default
steps:
  lint:
    type: command
    exec: \"grep -Hn missing *.py | sed 's/:[^:]*$/: F821 undefined name/'\"
    findings: {format: gcc, filter: new}
";

/// Returns the first block of code under a heading of the manual.
fn recipe(heading: &str) -> &'static str {
    let block = MANUAL.split_once(&format!("### {heading}\n")).unwrap().1.split("```").nth(1).unwrap();
    block.split_once('\n').unwrap().1
}

fn project_with_old_debt() -> Project {
    let project = Project::with_config(CONFIG);
    project.repo.write("old.py", "x = missing\n").write("a.py", "x = 1\n").commit("Add");
    project
}

/// Runs a program with Visor on its `PATH`. Returns whether it succeeded, and all that it printed.
fn run(project: &Project, words: &[&str]) -> (bool, String) {
    let folder = Path::new(env!("CARGO_BIN_EXE_visor")).parent().unwrap();
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).current_dir(project.repo.path()).env_clear();
    command.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    let output = command.env("HOME", project.scratch("")).env("GIT_CONFIG_NOSYSTEM", "1").output().unwrap();
    (output.status.success(), visor_host::text(&[output.stdout, output.stderr].concat()))
}

#[track_caller]
fn assert_blocked(project: &Project, commit: &[&str], finding: &str) {
    let (is_committed, printed) = run(project, &[&["git", "commit", "-m", "Try"], commit].concat());
    assert!(!is_committed && printed.contains(finding), "{printed}");
}

fn assert_guards_commits(project: &Project) {
    for (mistake, rule) in
        [(format!("x = '{}'\n", fake_token(1)), "scan/github-token"), ("x = missing\n".into(), "lint/F821")]
    {
        project.repo.write("a.py", &mistake).git(&["add", "a.py"]);
        project.repo.write("a.py", "x = 2\n");
        assert_blocked(project, &[], rule);
        assert_eq!(project.repo.read("a.py"), "x = 2\n");
    }
    project.repo.git(&["add", "a.py"]);
    project.repo.write("a.py", "x = missing\n");
    let (is_committed, printed) = run(project, &["git", "commit", "-m", "Clean"]);
    assert!(is_committed, "{printed}");
    assert_eq!(project.repo.git(&["show", "HEAD:a.py"]), "x = 2");
    // These two commit from a temporary index, and leave the usual one clean.
    assert_blocked(project, &["--all"], "lint/F821");
    assert_blocked(project, &["a.py"], "lint/F821");
}

#[test]
fn the_recipe_for_plain_git_guards_commits() {
    let project = project_with_old_debt();
    project.repo.write(".git/hooks/pre-commit", recipe("Plain git"));
    fs::set_permissions(project.repo.path().join(".git/hooks/pre-commit"), PermissionsExt::from_mode(0o755))
        .unwrap();
    assert_guards_commits(&project);

    // In a linked worktree, git also tells the hook where the repository is.
    let linked = project.scratch("linked");
    project.repo.git(&["worktree", "add", "--quiet", linked.to_str().unwrap()]);
    fs::write(linked.join("a.py"), "y = missing\n").unwrap();
    let (is_committed, printed) =
        run(&project, &["git", "-C", linked.to_str().unwrap(), "commit", "-am", "Try"]);
    assert!(!is_committed && printed.contains("y = missing"), "{printed}");
}

#[test]
#[ignore = "needs pre-commit"]
fn the_hook_for_pre_commit_guards_commits() {
    let (project, visor) = (project_with_old_debt(), Repo::new());
    visor.write(".pre-commit-hooks.yaml", include_str!("../../.pre-commit-hooks.yaml")).commit("Release");
    visor.git(&["tag", "v1"]);
    let config =
        recipe("pre-commit").replace("https://github.com/probelabs/visor", visor.path().to_str().unwrap());
    project.repo.write(".pre-commit-config.yaml", config).commit("Add the hook");
    assert!(run(&project, &["pre-commit", "install"]).0);
    assert_guards_commits(&project);
}

#[test]
#[ignore = "needs lefthook"]
fn the_recipe_for_lefthook_guards_commits() {
    let project = project_with_old_debt();
    project.repo.write("lefthook.yml", recipe("lefthook")).commit("Add the hook");
    assert!(run(&project, &["lefthook", "install"]).0);
    assert_guards_commits(&project);
}
