//! Credentials that are in a commit or in the index, but no longer in the working tree.

use serde_json::Value;

use super::{SCAN, findings};
use crate::support::{Project, fake_token};

fn on_branch() -> Project {
    let project = Project::with_config(SCAN);
    project.repo.branch("topic");
    project
}

#[track_caller]
fn only_finding(project: &Project) -> Value {
    let ran = project.run(&[]).exits(1);
    assert!(findings(&ran).len() == 1 && !ran.stdout.contains("q8Zr3"), "{ran:#?}");
    ran.step("scan")["issues"][0].clone()
}

#[test]
fn a_token_that_a_later_commit_removed_is_reported_once_with_the_commit_that_added_it() {
    let project = on_branch();
    let leak = project.repo.write("src/a.py", format!("\nT = '{}'\n", fake_token(1))).commit("Leak");
    project.repo.write("b.py", fake_token(1)).commit("Copy");
    project.repo.remove("b.py");
    let in_change = only_finding(&project);
    assert_eq!((&in_change["line"], &in_change["secret"]["foundIn"]), (&2.into(), &Value::Null));

    project.repo.write("src/a.py", "\nT = env()\n").commit("Mend");
    let found = only_finding(&project);
    assert_eq!((&found["file"], &found["line"]), (&"src/a.py".into(), &0.into()));
    assert_eq!(found["secret"]["foundIn"], leak);
    assert_eq!(found["secret"]["digest"], in_change["secret"]["digest"]);
    let message = found["message"].as_str().unwrap();
    assert!(message.contains(&leak[..7]) && message.contains("Revoke"), "{message}");

    project.repo.remove("src/a.py").commit("Leave no change at all");
    assert_eq!(only_finding(&project)["id"], found["id"]);
}

#[test]
fn ignoring_the_file_afterwards_does_not_take_the_token_back() {
    let project = on_branch();
    let leak = project.repo.write("keys.json", fake_token(1)).commit("Leak");
    project.repo.git(&["rm", "--quiet", "--cached", "keys.json"]);
    project.repo.write(".gitignore", "keys.json\n").commit("Ignore");
    assert_eq!(only_finding(&project)["secret"]["foundIn"], leak);
}

#[test]
fn a_token_that_is_only_staged_is_reported() {
    for index_kind in ["--no-split-index", "--split-index"] {
        let project = Project::with_config(SCAN);
        project.repo.write("a.py", fake_token(1)).git(&["add", "a.py"]);
        project.repo.remove("a.py").git(&["update-index", index_kind]);
        assert_eq!(only_finding(&project)["secret"]["foundIn"], "index");
    }
}

#[test]
fn the_bases_tokens_are_not_the_branchs_but_what_a_merge_itself_adds_is() {
    let project = Project::with_config(SCAN);
    let repo = &project.repo;
    repo.write("moved", fake_token(1)).write("restored", fake_token(2)).commit("Old leaks");
    repo.branch("topic").git(&["mv", "moved", "elsewhere"]);
    repo.remove("restored").commit("Tidy");
    repo.write("restored", fake_token(2)).commit("Restore");
    repo.git(&["switch", "--quiet", "main"]);
    repo.write("theirs", fake_token(3)).commit("Another leak");
    repo.git(&["switch", "--quiet", "topic"]);
    repo.git(&["merge", "--quiet", "--no-commit", "main"]);
    let merge = repo.write("resolved", fake_token(4)).commit("Merge");
    repo.remove("resolved").commit("Mend");
    assert_eq!(only_finding(&project)["secret"]["foundIn"], merge);
}

#[test]
fn a_partial_clone_fetches_what_the_commits_held() {
    let origin = on_branch();
    let leak = origin.repo.write("src/a.py", fake_token(1)).commit("Leak");
    origin.repo.write("src/a.py", "T = env()\n").commit("Mend");
    for filter in ["--filter=blob:none", "--filter=tree:0"] {
        let clone = Project::of(origin.repo.clone_with(&[filter]));
        clone.repo.git(&["remote", "set-head", "origin", "main"]);
        assert_eq!(only_finding(&clone)["secret"]["foundIn"], leak);
    }
}

#[test]
fn a_token_in_a_commit_message_is_reported() {
    let project = on_branch();
    let leak = project.repo.write("a.py", "x = 1\n").commit(&format!("Use {}", fake_token(1)));
    assert_eq!(only_finding(&project)["secret"]["foundIn"], leak);
}

#[test]
fn a_token_amid_binary_data_is_found_in_the_change_and_in_a_commit() {
    let project = on_branch();
    let data: Vec<u8> = (0..=255).cycle().take(64 * 256).collect();
    project.repo.write("clip.mp4", [&data, fake_token(1).as_bytes(), &data].concat());
    assert_eq!(only_finding(&project)["file"], "clip.mp4");
    let leak = project.repo.commit("Leak");
    project.repo.remove("clip.mp4");
    assert_eq!(only_finding(&project)["secret"]["foundIn"], leak);
}
