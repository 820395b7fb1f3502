//! Wrong arguments, requests that GitHub refuses, and interrupted runs.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use visor_testkit::{FakeGitHub, Fault, Operation, Requests};

use super::{BRANCH, FIX_SCRIPT, RepairSetup};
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
    let setup = RepairSetup::new();
    let ran = setup
        .codex(FIX_SCRIPT, "Done.")
        .visor(&["fix", &setup.url("issues/1"), "--json", "--no-input"])
        .run();
    assert_fails(ran, 2, "--yes or --patch-only").traces(&[]);
    setup.visor(&["fix", "acme/widgets#1"]).stdin("yes\n").run().exits(2);
    assert!(setup.github.requests().is_empty() && setup.leftovers().is_empty());
}

#[test]
#[ignore = "needs script"]
fn at_a_terminal_fix_asks_first() {
    let setup = RepairSetup::new();
    let answer = |typed: &str| {
        setup.codex(FIX_SCRIPT, "Done.").visor(&["fix", "acme/widgets#1"]).stdin(typed).in_terminal().run()
    };
    answer("\n").exits(2).prints("[y/N]").prints("cancelled");
    assert!(setup.github.requests().is_empty());
    answer("YES\n").exits(0).prints("/pull/2");
}

#[test]
fn a_mistake_gives_one_summary_with_the_exit_code_and_starts_no_agent() {
    let setup = RepairSetup::new();
    let (issue, pull) = (setup.url("issues/1"), setup.codex(FIX_SCRIPT, "Done.").open_pull());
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
        assert_fails(setup.visor(&[&["--json", "-y"], args].concat()).run(), code, cause).traces(&[]);
    }
    setup.install("gh", "exit 1");
    assert_fails(setup.fix(&[]).env("GH_TOKEN", "").run(), 2, "needs a GitHub token");
    assert_fails(setup.fix(&[]).env("GH_TOKEN", "expired-token").run(), 2, "Bad credentials");
    setup.assert_github_is_untouched();
}

#[test]
fn an_agent_that_fails_or_changes_nothing_publishes_nothing() {
    let setup = RepairSetup::new();
    assert_fails(
        setup.codex("echo 'no credit' >&2; exit 7", "").fix(&["--verify", "true"]).run(),
        7,
        "no credit",
    );
    assert_fails(setup.codex("", "All is well.").fix(&[]).run(), 1, "changed nothing");
    assert_fails(setup.fix(&["--patch-only"]).run(), 1, "changed nothing");
    assert!(setup.github.pulls().is_empty() && setup.leftovers().is_empty());
}

#[test]
fn a_refused_push_or_pull_request_leaves_a_patch_and_a_rerun_finishes_the_job() {
    let setup = RepairSetup::new();
    setup.codex(FIX_SCRIPT, "Done.").github.finish_fork(FakeGitHub::OUTSIDER);
    let hook = setup.github.fork_path(FakeGitHub::OUTSIDER).join("hooks/pre-receive");
    fs::create_dir_all(hook.parent().unwrap()).unwrap();
    fs::write(&hook, "#!/bin/sh\necho frozen; exit 1").unwrap();
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    let assert_saves = |cause| {
        let name = "work/revisor-acme-widgets-issue-1.patch";
        assert_fails(setup.fix(&[]).run(), 1, cause).logs(name);
        assert!(setup.read(name).contains("+charge(once)"));
        fs::remove_file(setup.home.scratch(name)).unwrap();
    };
    assert_saves("frozen");
    fs::remove_file(hook).unwrap();
    setup.github.fail(Requests::Next(Operation::CreatePull), Fault::Error(403));
    assert_saves("is pushed, but has no pull request");

    setup.github.fail(Requests::Next(Operation::CreatePull), Fault::LostReply);
    assert_eq!(setup.fix(&[]).run().exits(0).json()["prUrl"], setup.url("pull/2"));
    assert_eq!(setup.in_fork(&["rev-list", "--count", &format!("main..{BRANCH}")]), "1");
    assert!(setup.github.violations().is_empty());
}

#[test]
fn ctrl_c_stops_the_agent_and_removes_the_clone() {
    let setup = RepairSetup::new();
    let ran = setup.codex("echo $$ > \"$HOME/agent\"; kill -INT $PPID; exec sleep 600", "").fix(&[]).run();
    assert_fails(ran, 130, "interrupted");
    let stat = format!("/proc/{}/stat", setup.read("agent").trim());
    wait_until(|| !fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z")));
    assert!(setup.leftovers().is_empty() && setup.github.pulls().is_empty());
}

#[test]
fn a_dry_run_prints_the_plan_and_the_prompt_and_changes_nothing() {
    let setup = RepairSetup::new();
    setup.github.comment(1, FakeGitHub::OWNER, "Only on Tuesdays.");
    let ran = setup.codex(FIX_SCRIPT, "Done.").fix(&["--dry-run", "--verify", "make test"]).run().exits(0);
    let prompt = ran.logs(&format!("[dry-run] push {BRANCH}")).traces(&[]).json()["prompt"].to_string();
    assert!(prompt.contains("`make test` must pass") && prompt.contains("See the statement."), "{prompt}");
    assert!(prompt.contains("Only on Tuesdays."), "{prompt}");
    setup
        .visor(&["fix", "acme/widgets#1", "--dry-run", "--patch-only"])
        .run()
        .exits(0)
        .prints("Fix the issue");
    setup.assert_github_is_untouched();
    assert!(setup.leftovers().is_empty() && fs::read_dir(setup.home.scratch("work")).unwrap().count() == 0);
}

#[test]
fn under_the_name_revisor_only_these_commands_exist() {
    let setup = RepairSetup::new();
    let link = setup.home.scratch("revisor");
    symlink(env!("CARGO_BIN_EXE_visor"), &link).unwrap();
    let run = |args: &[&str]| {
        let output = Command::new(&link)
            .args(args)
            .env_clear()
            .current_dir(setup.home.scratch("work"))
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
    let setup = RepairSetup::new();
    setup.codex(FIX_SCRIPT, "Done.").fix(&["--patch-only", "--keep"]).run().exits(0);
    setup.codex("git init -q inner", "Done.").fix(&["--patch-only"]).run().exits(1).logs("clone is kept");
    let clones = || -> BTreeSet<_> {
        setup.leftovers().into_iter().filter(|folder| folder.join("widgets").is_dir()).collect()
    };
    let kept = clones();
    let mut killed = setup.codex("kill -KILL $PPID", "").fix(&[]).into_command();
    assert_eq!(killed.output().unwrap().status.code(), None);
    assert_eq!((kept.len(), clones().len()), (2, 3));

    setup.codex("", "A lock.").visor(&["debug", "acme/widgets#1"]).run().exits(0);
    assert_eq!(clones(), kept);
}
