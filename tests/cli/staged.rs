//! `--staged`: steps see what would be committed, and nothing of the user's changes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use visor_testkit::{FakeModel, Repo};

use crate::support::ai::run_with_model;
use crate::support::{Project, RunOutput, fake_token};

/// Lists every file that programs see, with its content.
const SHOW: &str = "grep -r '' . --exclude-dir=.git --exclude=visor.yaml | sort";

fn project_running(exec: &str, top_level: &str) -> Project {
    Project::with_config(&format!("{top_level}\nsteps:\n  show: {{type: command, exec: {}}}\n", json!(exec)))
}

fn shown(ran: &RunOutput) -> Vec<String> {
    ran.step("show")["content"].as_str().unwrap().lines().map(str::to_owned).collect()
}

/// Returns the content of every file below `dir`, those of git included.
fn contents(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let of = |path: PathBuf| {
        if path.is_dir() { contents(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() }
    };
    entries.flat_map(of).collect()
}

#[test]
fn programs_see_the_index_and_the_ignored_files_and_nothing_is_written() {
    for top_level in ["", "workspace: {enabled: false}"] {
        let project = project_running(&format!("{SHOW}; echo spoiled > edited"), top_level);
        let repo = &project.repo;
        repo.write(".gitignore", "*.log\n").write("edited", "1\n").write("deleted", "1\n");
        repo.write("lost", "1\n").write("unstaged", "1\n").write("assumed", "1\n").commit("Add");
        repo.write("edited", "2\n")
            .write("new/file", "2\n")
            .write("planned", "2\n")
            .write("build.log", "2\n");
        repo.git(&["add", "edited", "new"]);
        repo.git(&["add", "--intent-to-add", "planned"]);
        repo.git(&["rm", "--cached", "deleted"]);
        repo.git(&["update-index", "--assume-unchanged", "assumed"]);
        repo.write("edited", "3\n")
            .write("unstaged", "3\n")
            .write("untracked", "3\n")
            .write("assumed", "3\n");
        repo.remove("lost").remove("new/file");

        let before = contents(repo.path());
        let ran = project.run(&["--staged"]).exits(0);
        let expected = ".gitignore:*.log assumed:1 build.log:2 edited:2 lost:1 new/file:2 unstaged:1";
        assert_eq!(shown(&ran).join(" ").replace("./", ""), expected);
        assert!(before == contents(repo.path()), "{top_level}");
    }
}

#[test]
fn the_change_is_the_index_against_the_last_commit_or_a_base() {
    let project = project_running("echo {{ files | map: 'filename' | join: ',' }} {% readfile 'b' %}", "");
    project.repo.branch("work").write("a", "committed").commit("Add");
    project.repo.write("b", "staged").git(&["add", "b"]);
    project.repo.write("b", "on disk").write("c", "untracked");
    assert_eq!(shown(&project.run(&["--staged"])), ["b staged"]);
    assert_eq!(shown(&project.run(&["--staged", "--base", "main"])), ["a,b staged"]);
    project.run(&["--staged", "--diff", "-"]).exits(1).logs("cannot be used with");
}

#[test]
fn only_a_staged_token_blocks_and_its_line_is_the_staged_one() {
    // The repository has no commit yet, and at first no index either.
    let project = Project::of(Repo::new());
    let leak = format!("token = '{}'\n", fake_token(1));
    project.repo.write("a.py", &leak);
    project.visor(&["--staged"]).run().exits(0).prints("Skipped");
    project.repo.write("b.py", "x = 1\n").git(&["add", "b.py"]);
    project.visor(&["--staged"]).run().exits(0).prints("Passed");
    project.repo.git(&["add", "a.py"]);
    project.repo.write("a.py", "# It is gone.\n");
    project.visor(&["--staged"]).run().exits(1).prints("a.py:1").prints("1 | token = ");
}

#[test]
fn a_model_is_sent_the_staged_lines_and_no_staged_env_file() {
    let project = Project::new();
    project.repo.write(".env", "MODE=old\n").commit("Add");
    project.repo.write("a.py", "staged_call()\n").write(".env", "MODE=my-own-setting\n").git(&["add", "."]);
    project.repo.write("a.py", "later_call()\n").write(".env", "MODE=old\n");
    let model = FakeModel::start();
    model.respond(crate::support::action::site::review_reply);
    run_with_model(&project, &model, &["--staged"]).exits(0);
    let sent: String = model.requests().iter().map(|request| request.body.to_string()).collect();
    assert!(sent.contains("staged_call") && !sent.contains("later_call") && !sent.contains("my-own-setting"));
}

#[test]
fn every_kind_of_checkout_is_read() {
    let source = project_running(SHOW, "");
    source.repo.write("src/a", "1\n").write("docs/b", "1\n").commit("Add");
    let sparse = ["sparse-checkout", "set", "--sparse-index", "src"];
    for (flags, setup, expected) in [
        (&[][..], &["update-index", "--split-index"][..], &["./docs/b:1", "./src/a:2"][..]),
        (&["--depth=1"], &["status"], &["./docs/b:1", "./src/a:2"]),
        (&["--filter=blob:none", "--sparse"], &sparse, &["./src/a:2"]),
    ] {
        let project = Project::of(source.repo.clone_with(flags));
        project.repo.git(setup);
        project.repo.write("src/a", "2\n").git(&["add", "src/a"]);
        project.repo.write("src/a", "3\n");
        assert_eq!(shown(&project.run(&["--staged"]).exits(0)), expected, "{setup:?}");
    }
}

#[test]
fn a_submodule_holds_the_staged_commit() {
    let (project, library) = (project_running("cat lib/a", ""), Repo::new());
    library.write("a", "pinned\n").commit("Start");
    project.repo.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        library.path().to_str().unwrap(),
        "lib",
    ]);
    project.repo.write("lib/a", "edited\n");
    assert_eq!(shown(&project.run(&["--staged"]).exits(0)), ["pinned"]);
    assert_eq!(project.repo.read("lib/a"), "edited\n");
}

#[test]
fn a_merge_is_judged_by_what_differs_from_both_sides() {
    let project = Project::new();
    project
        .repo
        .branch("theirs")
        .write("old.py", fake_token(1))
        .write("README.md", "theirs\n")
        .commit("Theirs");
    project.repo.git(&["switch", "main"]);
    project.repo.write("README.md", "ours\n").commit("Ours");
    Repo::command(project.repo.path()).args(["merge", "theirs"]).output().unwrap();
    project.run(&["--staged"]).exits(1).logs("README.md has a merge conflict");
    project.repo.git(&["add", "README.md"]);
    project.visor(&["--staged"]).run().exits(1).prints("scan/merge-conflict");
    project.repo.write("README.md", "both\n").git(&["add", "README.md"]);
    project.visor(&["--staged"]).run().exits(0).prints("left out 1 file of the merged branch");
}

#[test]
fn a_fix_leaves_a_file_that_has_edits_which_are_not_staged() {
    let exec = json!("for f in a b; do sed s/old/new/ $f | diff -u $f -; done");
    let project =
        Project::with_config(&format!("steps: {{lint: {{type: command, exec: {exec}, findings: diff}}}}"));
    project.repo.write("a", "old\n").write("b", "old\n").git(&["add", "."]);
    project.repo.write("b", "old\nmore\n");
    project.run(&["--staged", "--fix"]).logs("Did not fix b: it has edits that are not staged");
    assert_eq!([project.repo.read("a"), project.repo.read("b")], ["new\n", "old\nmore\n"]);
    assert_eq!(project.repo.git(&["show", ":a"]), "old");
}

#[test]
fn what_git_overlooks_on_disk_is_not_seen_either() {
    let project = project_running("cat local; ./run.sh; ls", "");
    let repo = &project.repo;
    repo.write("local", "shared\n").write(".gitattributes", "* text=auto eol=lf\n").commit("Add");
    repo.git(&["config", "core.fileMode", "false"]);
    repo.git(&["update-index", "--skip-worktree", "local"]);
    repo.write("local", "my own\n").write("run.sh", "#!/bin/sh\r\necho ran\r\n");
    repo.git(&["add", "--chmod=+x", "run.sh"]);
    repo.git(&["init", "--quiet", "nested"]);
    assert_eq!(
        shown(&project.run(&["--staged"]).exits(0)),
        ["shared", "ran", "local", "run.sh", "visor.yaml"]
    );
}

#[test]
fn python_neither_reads_the_users_compiled_files_nor_syncs_their_environment() {
    let project = project_running("echo $UV_NO_SYNC $(ls __pycache__)", "");
    project.repo.write(".gitignore", "__pycache__\n.venv\n").write("a.py", "x = 2\n").git(&["add", "."]);
    project.repo.write("a.py", "x = 1\n").write("__pycache__/a.pyc", "").write(".venv/pyvenv.cfg", "");
    assert_eq!(shown(&project.run(&["--staged"])), ["1"]);
    assert_eq!(shown(&project.run(&[])), ["a.pyc"]);
}
