//! `visor fix` when its branch or its pull request already exists.

use visor_testkit::FakeGitHub;

use super::{BRANCH, FIX_SCRIPT, RepairSetup};

#[test]
fn a_persons_pull_request_keeps_its_title_and_gains_the_marker_once() {
    let setup = RepairSetup::new();
    setup.codex(FIX_SCRIPT, "Done.").fix(&["--branch", "mine"]).run().exits(0);
    let commit = ["-c", "user.name=Otto", "-c", "user.email=o@example.com", "commit-tree"];
    let theirs = setup.in_fork(&[&commit[..], &["-p", "main", "-m", "Rework", "mine^{tree}"]].concat());
    setup.in_fork(&["update-ref", "refs/heads/mine", &theirs]);
    setup.github.edit_thread(2, "Rework", "My words");
    for script in ["touch a", "touch b"] {
        setup.codex(script, "Done.").fix(&["--branch", "mine"]).run().exits(0);
    }
    let pull = &setup.github.pulls()[0];
    let body = pull["body"].as_str().unwrap();
    assert_eq!(pull["title"], "Rework");
    assert!(body.starts_with("My words"), "{body}");
    assert_eq!(body.matches(&format!("branch=mine -->\nFixes {}", setup.url("issues/1"))).count(), 1);
}

#[test]
fn our_title_follows_every_rename_without_a_commit() {
    let setup = RepairSetup::new();
    setup.codex(FIX_SCRIPT, "Done.").fix(&[]).run().exits(0);
    for title in ["B --> b", "C"] {
        setup.github.edit_thread(1, title, "");
        setup.fix(&[]).run().exits(0);
        assert_eq!(setup.github.pulls()[0]["title"], format!("fix: {title}"));
    }
}

#[test]
fn the_branch_of_a_closed_pull_request_is_not_revived() {
    let setup = RepairSetup::new();
    setup.codex(FIX_SCRIPT, "Done.").fix(&[]).run().exits(0);
    setup.github.repo().write("pay.py", "charge(once)\n").commit("Squashed");
    setup.github.close_thread(2);
    setup.fix(&[]).run().exits(1).logs("changed nothing");
    assert_eq!(setup.github.pulls().len(), 1);

    setup.codex("touch test_pay.py", "Done.").fix(&[]).run().exits(0);
    assert_eq!(setup.github.pulls()[1]["head"]["label"], format!("{}:{BRANCH}-2", FakeGitHub::OUTSIDER));
    assert_eq!(setup.in_fork(&["log", "-1", "--format=%s", &format!("{BRANCH}-2^")]), "Squashed");
}
