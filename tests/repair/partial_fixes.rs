//! If a commit cannot hold all of the agent's changes, the fix is neither pushed nor saved as a patch.

use std::fs;
use std::path::Path;

use visor_testkit::Repo;

use super::{BRANCH, FIX_SCRIPT, RepairSetup};

const CHECK_OUT: &str = "git -c protocol.file.allow=always submodule --quiet update --init";

/// A repository with the submodule `lib`, which is one commit behind the returned remote.
fn with_submodule() -> (RepairSetup, Repo) {
    let (setup, library) = (RepairSetup::new(), Repo::new());
    library.write("lib.py", "one\n").commit("One");
    let (repo, url) = (setup.github.repo(), library.path().to_str().unwrap());
    repo.git(&["-c", "protocol.file.allow=always", "submodule", "--quiet", "add", url, "lib"]);
    repo.commit("Add the library");
    library.write("lib.py", "two\n").commit("Two");
    (setup, library)
}

/// Has the agent run `script` and make an ordinary edit, and asserts that `file` is left in the clone.
#[track_caller]
fn assert_refused(setup: &RepairSetup, script: &str, cause: &str, file: &str) {
    for flags in [&["--verify", "true"][..], &["--patch-only"]] {
        let ran = setup.codex(&format!("{FIX_SCRIPT}; {script}"), "Done.").fix(flags).run();
        let summary = ran.exits(1).logs(cause).logs("The clone is kept").json();
        let kept = fs::read_to_string(Path::new(summary["tempPath"].as_str().unwrap()).join(file));
        assert_eq!(kept.unwrap(), "new\n");
        assert!(summary.get("patch").is_none() && setup.github.pulls().is_empty(), "{summary}");
        assert_eq!(setup.in_fork(&["branch", "--list", BRANCH]), "");
    }
}

#[test]
fn new_lfs_content_is_refused_and_a_moved_lfs_file_is_not() {
    let setup = RepairSetup::new();
    let repo = setup.github.repo();
    repo.write("old.png", "a pointer\n").write(".gitattributes", "*.png filter=lfs -text\n").commit("Draw");
    assert_refused(&setup, "echo new > 'a b.png'", "a b.png is stored in Git LFS", "a b.png");
    assert_refused(&setup, "echo new > old.png", "old.png is stored in Git LFS", "old.png");
    setup.codex("mv old.png logo.png", "Done.").fix(&[]).run().exits(0);
}

#[test]
fn work_inside_a_submodule_or_a_nested_repository_is_refused() {
    let (setup, _library) = with_submodule();
    let (edit, commit) = ("echo new > lib/lib.py", "git -C lib commit -qam Mine");
    let (edited, moved) = ("lib/lib.py is inside a submodule", "lib is a repository of its own");
    assert_refused(&setup, edit, edited, "lib/lib.py");
    assert_refused(&setup, &format!("{CHECK_OUT}; {edit}"), edited, "lib/lib.py");
    assert_refused(&setup, &format!("{CHECK_OUT}; {edit}; {commit}"), moved, "lib/lib.py");
    let nested = "git init -q in; echo new > in/a; git -C in add a; git -C in commit -qm Mine";
    assert_refused(&setup, nested, "in is a repository of its own", "in/a");
}

#[test]
fn a_submodule_may_move_to_a_published_commit_and_verify_may_build_in_it() {
    let (setup, library) = with_submodule();
    let script = format!("{CHECK_OUT}; git -C lib checkout -q origin/HEAD");
    setup.codex(&script, "Done.").fix(&["--verify", "touch lib/built.o"]).run().exits(0);
    assert_eq!(setup.in_fork(&["rev-parse", &format!("{BRANCH}:lib")]), library.git(&["rev-parse", "HEAD"]));
}
