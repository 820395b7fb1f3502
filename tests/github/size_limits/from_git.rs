//! What the Action reads from git because GitHub's API omits it: commits, hidden patches and long file lists.
//! list itself.

use visor_testkit::{FakeGitHub, Fault, Operation, Repo, Requests};

use crate::support::action::site::*;
use crate::support::fake_token;

const SCAN: &str = "  scan: { type: scan, fail_if: 'output.issues.length > 0' }\n";

fn leaking() -> Site {
    Site::on(FakeGitHub::start(), SCAN).with_pull(MEMBER, |repo| _ = repo.write("keys.py", fake_token(1)))
}

fn commit_often(repo: &Repo, name: &str) {
    (0..20).for_each(|number| _ = repo.write(name, number.to_string()).commit("Go on"));
}

#[test]
fn a_token_far_back_in_the_branch_is_found_from_any_checkout() {
    for checkout in ["shallow", "none", "whole"] {
        let site = leaking();
        let leak = site.github.head(PULL);
        site.github.push(PULL, |repo| commit_often(repo.remove("keys.py"), "counter"));
        let job = match checkout {
            "shallow" => site.opening(),
            "none" => site.opening().without_checkout(),
            _ => site.job(site.github.pull_request_target(PULL, "opened")).with_history(),
        };
        job.succeeds();
        assert_eq!(site.conclusion("scan"), "failure");
        assert_has(&site.comment_with("GitHub token").body, &["keys.py", &format!("Commit {}", &leak[..7])]);
    }
}

#[test]
fn a_scan_that_cannot_get_the_earlier_commits_does_not_pass() {
    let site = Site::new(SCAN);
    site.opening().without_git_access().succeeds();
    assert_eq!(site.conclusion("scan"), "success");
    site.pushing().succeeds();
    assert_eq!(site.conclusion("scan"), "success");
    site.pushing().without_git_access().succeeds();
    assert_eq!(site.conclusion("scan"), "failure");
    site.comment_with("earlier commits were not read");
}

#[test]
fn git_lists_the_change_when_github_cannot() {
    let site = leaking();
    commit_often(site.github.repo(), "on-main");
    site.github.repo().write("theirs.py", fake_token(2)).commit("A leak on the base");
    site.github.push(PULL, |repo| commit_often(repo, "counter"));
    site.github.fail(Requests::Every(Operation::ListFiles), Fault::Error(422));
    site.github.fail(Requests::Every(Operation::Compare), Fault::Error(422));
    let head = site.github.head(PULL);
    site.opening().checking_out(&head).without_git_access().fails("nor could git");
    site.opening().checking_out(&head).succeeds();
    assert_lacks(&site.shows("scan", "GitHub token").body, &["theirs.py"]);

    let dispatch = site.github.workflow_dispatch(&site.github.repo().git(&[
        "name-rev",
        "--name-only",
        "--refs=refs/heads/*",
        &head,
    ]));
    let job = site.job(dispatch).input("checks", "scan").succeeds();
    assert_has(&job.summary, &["keys.py"]);
    assert_lacks(&job.summary, &["theirs.py"]);
}

#[test]
fn text_that_the_change_calls_binary_is_scanned() {
    let wide: Vec<u8> =
        format!("\u{feff}\n{}", fake_token(2)).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let hide = |repo: &Repo| {
        repo.write(".gitattributes", "* -diff\n").write(".npmrc", fake_token(1)).write("wide", wide);
        repo.write("logo.png", b"\x89PNG\0\x01");
    };
    let site = Site::on(FakeGitHub::start(), SCAN).with_pull(MEMBER, hide);
    site.opening().succeeds();
    assert_eq!(Vec::from_iter(site.check("Visor: scan").annotations.iter().map(|note| note.line)), [1, 2]);
}
