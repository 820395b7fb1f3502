//! Wrong arguments, requests that GitHub refuses, and interrupted runs.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use visor_testkit::{FakeGitHub, Fault, Operation, Requests};

use super::{BRANCH, MEND, Scene};
use crate::support::{RunOutput, wait_until};

#[track_caller]
fn assert_fails(ran: RunOutput, code: i32, cause: &str) -> RunOutput {
    let summary = ran.json();
    assert_eq!(summary["exitCode"], code, "{ran:#?}");
    assert!(summary["error"].as_str().unwrap().contains(cause), "{ran:#?}");
    ran.exits(code).logs(cause)
}

#[test]
fn without_consent_fix_does_nothing_at_all() {
    let scene = Scene::new();
    let ran =
        scene.codex(MEND, "Done.").visor(&["fix", &scene.url("issues/1"), "--json", "--no-input"]).run();
    assert_fails(ran, 2, "--yes or --patch-only").traces(&[]);
    scene.visor(&["fix", "acme/widgets#1"]).stdin("yes\n").run().exits(2);
    assert!(scene.github.requests().is_empty() && scene.leftovers().is_empty());
}

#[test]
#[ignore = "needs script"]
fn at_a_terminal_fix_asks_first() {
    let scene = Scene::new();
    let answer = |typed: &str| {
        scene.codex(MEND, "Done.").visor(&["fix", "acme/widgets#1"]).stdin(typed).in_terminal().run()
    };
    answer("\n").exits(2).prints("[y/N]").prints("cancelled");
    assert!(scene.github.requests().is_empty());
    answer("YES\n").exits(0).prints("/pull/2");
}

#[test]
fn a_mistake_gives_one_summary_with_the_exit_code_and_starts_no_agent() {
    let scene = Scene::new();
    let (issue, pull) = (scene.url("issues/1"), scene.codex(MEND, "Done.").open_pull());
    let cases: [(&[&str], i32, &str); 16] = [
        (&["--modle", "x", "fix", &issue], 2, "--modle"),
        (&["fxi", &issue], 2, "fxi"),
        (&["fix", &issue, "--agent", "builtin"], 1, "no model key"),
        (&["fix"], 2, "required"),
        (&["review"], 2, "required"),
        (&["fix", &issue, "--frobnicate"], 2, "--frobnicate"),
        (&["debug", "why", "--sandbox", "open"], 2, "workspace-write"),
        (&["fix", &issue, "--attempts", "0"], 2, "--attempts"),
        (&["review", &issue], 2, "needs a pull request"),
        (&["fix", &pull], 2, "needs an issue"),
        (&["fix", "acme/widgets#2"], 2, "is a pull request"),
        (&["fix", &issue, "--branch", "a..b"], 2, "a..b"),
        (&["fix", "acme/widgets#9"], 1, "404"),
        (&["fix", &issue, "--tmp-dir", "missing"], 1, "cannot make a folder"),
        (&["fix", &issue, "--patch-only", "--patch", "missing/a.patch"], 1, "cannot write"),
        (&["fix", &issue, "--codex", "./missing"], 127, "cannot run `./missing`"),
    ];
    for (args, code, cause) in cases {
        assert_fails(scene.visor(&[&["--json", "-y"], args].concat()).run(), code, cause).traces(&[]);
    }
    scene.install("gh", "exit 1");
    assert_fails(scene.fix(&[]).env("GH_TOKEN", "").run(), 2, "needs a GitHub token");
    assert_fails(scene.fix(&[]).env("GH_TOKEN", "expired-token").run(), 2, "Bad credentials");
    scene.assert_github_is_untouched();
}

#[test]
fn an_agent_that_fails_or_changes_nothing_publishes_nothing() {
    let scene = Scene::new();
    assert_fails(
        scene.codex("echo 'no credit' >&2; exit 7", "").fix(&["--verify", "true"]).run(),
        7,
        "no credit",
    );
    assert_fails(scene.codex("", "All is well.").fix(&[]).run(), 1, "changed nothing");
    assert_fails(scene.fix(&["--patch-only"]).run(), 1, "changed nothing");
    assert!(scene.github.pulls().is_empty() && scene.leftovers().is_empty());
}

#[test]
fn a_refused_push_or_pull_request_leaves_a_patch_and_a_rerun_finishes_the_job() {
    let scene = Scene::new();
    scene.codex(MEND, "Done.").github.finish_fork(FakeGitHub::OUTSIDER);
    let hook = scene.github.fork_path(FakeGitHub::OUTSIDER).join("hooks/pre-receive");
    fs::create_dir_all(hook.parent().unwrap()).unwrap();
    fs::write(&hook, "#!/bin/sh\necho frozen; exit 1").unwrap();
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    let assert_saves = |cause| {
        let name = "work/revisor-acme-widgets-issue-1.patch";
        assert_fails(scene.fix(&[]).run(), 1, cause).logs(name);
        assert!(scene.read(name).contains("+charge(once)"));
        fs::remove_file(scene.home.scratch(name)).unwrap();
    };
    assert_saves("frozen");
    fs::remove_file(hook).unwrap();
    scene.github.fail(Requests::Next(Operation::CreatePull), Fault::Error(403));
    assert_saves("is pushed, but has no pull request");

    scene.github.fail(Requests::Next(Operation::CreatePull), Fault::LostReply);
    assert_eq!(scene.fix(&[]).run().exits(0).json()["prUrl"], scene.url("pull/2"));
    assert_eq!(scene.in_fork(&["rev-list", "--count", &format!("main..{BRANCH}")]), "1");
    assert!(scene.github.violations().is_empty());
}

#[test]
fn ctrl_c_stops_the_agent_and_removes_the_clone() {
    let scene = Scene::new();
    let ran = scene.codex("echo $$ > \"$HOME/agent\"; kill -INT $PPID; exec sleep 600", "").fix(&[]).run();
    assert_fails(ran, 130, "interrupted");
    let stat = format!("/proc/{}/stat", scene.read("agent").trim());
    wait_until(|| !fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z")));
    assert!(scene.leftovers().is_empty() && scene.github.pulls().is_empty());
}

#[test]
fn a_dry_run_prints_the_plan_and_the_prompt_and_changes_nothing() {
    let scene = Scene::new();
    scene.github.comment(1, FakeGitHub::OWNER, "Only on Tuesdays.");
    let ran = scene.codex(MEND, "Done.").fix(&["--dry-run", "--verify", "make test"]).run().exits(0);
    let prompt = ran.logs(&format!("[dry-run] push {BRANCH}")).traces(&[]).json()["prompt"].to_string();
    assert!(prompt.contains("`make test` must pass") && prompt.contains("See the statement."), "{prompt}");
    assert!(prompt.contains("Only on Tuesdays."), "{prompt}");
    scene
        .visor(&["fix", "acme/widgets#1", "--dry-run", "--patch-only"])
        .run()
        .exits(0)
        .prints("Fix the issue");
    scene.assert_github_is_untouched();
    assert!(scene.leftovers().is_empty() && fs::read_dir(scene.home.scratch("work")).unwrap().count() == 0);
}

#[test]
fn under_the_name_revisor_only_these_commands_exist() {
    let scene = Scene::new();
    let link = scene.home.scratch("revisor");
    symlink(env!("CARGO_BIN_EXE_visor"), &link).unwrap();
    let run = |args: &[&str]| {
        let output = Command::new(&link)
            .args(args)
            .env_clear()
            .current_dir(scene.home.scratch("work"))
            .output()
            .unwrap();
        (output.status.code().unwrap(), visor_host::text(&[output.stdout, output.stderr].concat()))
    };
    assert_eq!(run(&["--version"]), (0, format!("{}\n", env!("CARGO_PKG_VERSION"))));
    assert!(run(&["--help"]).1.contains("Usage: revisor"));
    for args in [&[][..], &["validate"], &["review"]] {
        let (code, said) = run(args);
        assert!(code == 2 && said.starts_with("revisor: ") && said.contains("--help"), "{said}");
    }
}

#[test]
fn the_next_run_removes_a_killed_runs_clone_and_no_clone_that_was_kept() {
    let scene = Scene::new();
    scene.codex(MEND, "Done.").fix(&["--patch-only", "--keep"]).run().exits(0);
    scene.codex("git init -q inner", "Done.").fix(&["--patch-only"]).run().exits(1).logs("clone is kept");
    let clones = || -> BTreeSet<_> {
        scene.leftovers().into_iter().filter(|folder| folder.join("widgets").is_dir()).collect()
    };
    let kept = clones();
    let mut killed = scene.codex("kill -KILL $PPID", "").fix(&[]).into_command();
    assert_eq!(killed.output().unwrap().status.code(), None);
    assert_eq!((kept.len(), clones().len()), (2, 3));

    scene.codex("", "A lock.").visor(&["debug", "acme/widgets#1"]).run().exits(0);
    assert_eq!(clones(), kept);
}
