//! Real repositories, with git itself as the judge.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use visor_host::FileError;
use visor_testkit::Repo;

use super::*;
use crate::Patch;

fn open(repo: &Repo) -> Repository {
    Repository::containing(repo.path(), &visor_host::Environment::from_process()).unwrap().unwrap()
}

fn numbered(prefix: &str, lines: usize) -> String {
    (0..lines).map(|n| format!("{prefix} line {n}\n")).collect()
}

fn paths(repo: &Repo) -> Vec<String> {
    open(repo).local_change(None).unwrap().change.files.into_iter().map(|file| file.path).collect()
}

/// The change as `git diff --numstat -z` prints it.
fn numstat(change: &Change) -> String {
    let row = |file: &crate::ChangedFile| {
        let counts = match file.patch {
            Patch::Binary => "-\t-".to_owned(),
            _ => format!("{}\t{}", file.additions, file.deletions),
        };
        let old = file.old_path.as_ref().map(|old| format!("\0{old}\0")).unwrap_or_default();
        format!("{counts}\t{old}{}\0", file.path)
    };
    change.files.iter().map(row).collect()
}

/// Checks the change of the working tree against what git counts once it is committed.
fn assert_agrees_with_git(repo: &Repo, base: &str) {
    let index = fs::read(repo.path().join(".git/index")).unwrap();
    let local = open(repo).local_change(Some(base)).unwrap().change;
    assert_eq!(fs::read(repo.path().join(".git/index")).unwrap(), index);
    repo.commit("Everything");
    let expected = repo.git(&["diff", "--numstat", "-z", &format!("{base}...HEAD")]);
    assert_eq!(numstat(&local), expected);
}

/// `topic` adds a file, and `main` moves on without it.
fn diverged() -> Repo {
    let repo = Repo::new();
    repo.write("in/a", numbered("a", 9)).write("out/b", "b\n").commit("First");
    repo.branch("topic").write("in/a", numbered("a", 10)).commit("Topic");
    repo.git(&["switch", "-q", "main"]);
    repo.write("upstream", "u\n").commit("Upstream");
    repo.git(&["switch", "-q", "topic"]);
    repo
}

#[test]
fn every_kind_of_change_is_counted_as_git_counts_it() {
    let repo = Repo::new();
    for name in
        ["edited", "moved", "moved-edited", "deleted", "chmod", "to-link", "reverted", "again", "to-dir"]
    {
        repo.write(name, numbered(name, 20));
    }
    repo.write(".gitignore", "*.log\n")
        .write("old.bin", b"\0old")
        .write("icon.bin", b"\0icon")
        .commit("Base");
    repo.branch("topic").remove("again").write("committed", "c\n").commit("Topic");
    repo.write("reverted", "staged\n").write("staged", "no final newline").write("forced.log", "f\n");
    repo.git(&["add", "--force", "reverted", "staged", "forced.log"]);
    repo.write("reverted", numbered("reverted", 20)).write("again", numbered("again", 21));
    repo.write("edited", numbered("edited", 18) + "new\r\n").remove("deleted").write("ignored.log", "x");
    repo.remove("moved").write("dir/moved", numbered("moved", 20));
    repo.remove("moved-edited").write("renamed", numbered("moved-edited", 15) + "more\n");
    repo.remove("to-dir").write("to-dir/inner", "i\n").write("empty", "");
    repo.write("old.bin", b"\0new").remove("icon.bin").write("dir/icon.bin", b"\0icon");
    repo.write("sp ace \"é\"\n.txt", "x\n").write(OsStr::from_bytes(b"latin\xe9"), b"caf\xe9\n");
    symlink("edited", repo.remove("to-link").path().join("to-link")).unwrap();
    fs::set_permissions(repo.path().join("chmod"), fs::Permissions::from_mode(0o755)).unwrap();
    assert_agrees_with_git(&repo, "main");
}

#[test]
fn renames_near_the_threshold_are_judged_as_git_judges_them() {
    let repo = Repo::new();
    (0..30).for_each(|n| _ = repo.write(format!("old{n}"), numbered(&format!("file {n}"), 30)));
    repo.commit("Base");
    repo.branch("topic");
    for n in 0..30 {
        let content = numbered(&format!("file {n}"), n) + &numbered(&format!("a longer new {n}"), 30 - n);
        repo.remove(format!("old{n}")).write(format!("new{n}"), content);
    }
    assert_agrees_with_git(&repo, "main");
}

#[test]
fn three_thousand_edited_files_are_all_found_renamed() {
    let repo = Repo::new();
    let content = |n: usize| numbered("licence", 5) + &numbered(&n.to_string(), 5);
    (0..3000).for_each(|n| _ = repo.write(format!("old/{n}.rs"), content(n)));
    repo.commit("Base");
    (0..3000).for_each(|n| {
        _ = repo.remove(format!("old/{n}.rs")).write(format!("new/m{n}.rs"), content(n) + "x\n")
    });
    let change = open(&repo).local_change(None).unwrap().change;
    assert_eq!((change.files.len(), change.additions(), change.deletions()), (3000, 3000, 0));
}

#[test]
fn a_file_past_the_limit_is_listed_without_its_lines() {
    let repo = Repo::new();
    for size in [65 << 20, 1 << 32] {
        for (start, expected) in [("text\n".repeat(2000), Patch::too_large()), (String::new(), Patch::Binary)]
        {
            repo.write("huge", start);
            fs::File::options().write(true).open(repo.path().join("huge")).unwrap().set_len(size).unwrap();
            assert_eq!(open(&repo).local_change(None).unwrap().change.files[0].patch, expected);
        }
    }
}

#[test]
fn line_endings_that_git_converts_are_no_change() {
    let repo = Repo::new();
    repo.write(".gitattributes", "* text=auto\n").write("a", "1\n2\n").write("b", "1\n").commit("Base");
    repo.branch("topic").write("a", "1\r\n2\r\n3\r\n").write("b", "1\r\n");
    assert_agrees_with_git(&repo, "main");
}

#[test]
fn a_submodule_is_one_line_and_a_stray_repository_is_nothing() {
    let (repo, library) = (Repo::new(), Repo::new());
    library.write("lib", "1\n").commit("One");
    repo.commit("Base");
    let url = library.path().to_str().unwrap();
    repo.branch("topic").git(&["-c", "protocol.file.allow=always", "submodule", "add", "-q", url, "sub"]);
    assert_agrees_with_git(&repo, "main");
    repo.git(&["clone", "-q", url, "stray"]);
    assert_eq!(paths(&repo), [".gitmodules", "sub"]);
}

#[test]
fn touched_files_leave_every_index_as_it_was() {
    let (repo, library) = (Repo::new(), Repo::new());
    library.write("lib", "1\n").commit("One");
    repo.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        library.path().to_str().unwrap(),
        "sub",
    ]);
    repo.write("own", "1\n").commit("Base");
    for path in ["own", "sub/lib"] {
        fs::File::open(repo.path().join(path)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    let indexes =
        || [".git/index", ".git/modules/sub/index"].map(|path| fs::read(repo.path().join(path)).unwrap());
    let before = indexes();
    assert_eq!(paths(&repo), [""; 0]);
    assert!(indexes() == before);
}

#[test]
fn upstream_commits_are_not_part_of_the_change() {
    let repo = diverged();
    let local = open(&repo).local_change(None).unwrap();
    assert_eq!(
        (&*local.base, &*local.head, numstat(&local.change)),
        ("main", "topic", "1\t0\tin/a\0".into())
    );
}

#[test]
fn on_the_default_branch_the_change_is_what_is_not_pushed() {
    let origin = Repo::new();
    origin.branch("release").write("pushed", "1").commit("Pushed");
    let clone = origin.clone_with(&[]);
    clone.write("unpushed", "2").commit("Unpushed");
    clone.write("untracked", "3");
    assert_eq!(paths(&clone), ["unpushed", "untracked"]);
    assert_eq!(open(&clone).local_change(None).unwrap().base, "origin/release");
}

#[test]
fn before_the_first_commit_every_file_is_new() {
    let repo = Repo::new();
    repo.write("staged", "1").git(&["add", "staged"]);
    repo.write("untracked", "2");
    assert_eq!(paths(&repo), ["staged", "untracked"]);
    assert_eq!((open(&repo).branch().as_deref(), open(&repo).head_commit()), (Some("main"), None));
}

#[test]
fn a_file_in_conflict_shows_its_markers() {
    let repo = Repo::new();
    repo.write("f", "base\n").commit("Base");
    repo.branch("topic").write("f", "ours\n").commit("Ours");
    repo.git(&["switch", "-q", "main"]);
    repo.write("f", "theirs\n").commit("Theirs");
    assert!(!Repo::command(repo.path()).args(["merge", "topic"]).output().unwrap().status.success());
    let change = open(&repo).local_change(None).unwrap().change;
    assert_eq!(change.files[0].added_lines().next(), Some((1, "<<<<<<< HEAD")));
}

#[test]
fn a_shallow_clone_never_gives_a_wrong_diff() {
    let origin = diverged();
    let clone = origin.clone_with(&["--depth=1"]);
    clone.git(&["fetch", "-q", "--depth=1", "origin", "main:refs/remotes/origin/main"]);
    assert!(matches!(open(&clone).local_change(Some("main")), Err(ChangeError::Shallow { .. })));
    let deep_enough = origin.clone_with(&["--depth=2", "--no-single-branch"]);
    assert_eq!(numstat(&open(&deep_enough).local_change(Some("main")).unwrap().change), "1\t0\tin/a\0");
}

#[test]
fn without_a_default_branch_the_user_is_told() {
    let origin = diverged();
    origin.git(&["switch", "-q", "main"]);
    let clone = origin.clone_with(&["--depth=1", "--branch=topic"]);
    assert!(open(&clone).local_change(None).unwrap().change.omitted.unwrap().contains("--base"));
    assert!(matches!(open(&clone).local_change(Some("nope")), Err(ChangeError::UnknownRevision(_))));
}

#[test]
fn partial_and_sparse_clones_are_read_through_git() {
    let origin = diverged();
    let partial = origin.clone_with(&["--filter=blob:none"]);
    assert_eq!(open(&partial).files_at("origin/main").unwrap().read_text("upstream").unwrap(), "u\n");
    let mut clones = vec![origin.clone_with(&["--filter=blob:none"])];
    for setup in [
        &["sparse-checkout", "set", "in"][..],
        &["sparse-checkout", "set", "--sparse-index", "in"],
        &["update-index", "--split-index"],
    ] {
        clones.push(origin.clone_with(&[]));
        clones[clones.len() - 1].git(setup);
    }
    for clone in clones {
        clone.write("in/untracked", "1\n2\n");
        assert_agrees_with_git(&clone, "origin/main");
    }
}

#[test]
fn a_commits_links_are_followed_but_never_out_of_it() {
    let repo = Repo::new();
    repo.write("docs/a.md", "old");
    for (link, target) in [("alias", "docs"), ("docs/up", "../.."), ("abs", "/elsewhere"), ("loop", "loop")] {
        symlink(target, repo.path().join(link)).unwrap();
    }
    let files = open(&repo).files_at(&repo.commit("Base")).unwrap();
    repo.write("docs/a.md", "new");
    assert_eq!(files.read_text("alias/a.md").unwrap(), "old");
    assert_eq!(files.list().unwrap(), ["abs", "alias", "docs/a.md", "docs/up", "loop"]);
    assert!(
        ["docs/up/x", "abs", "../x"].iter().all(|p| matches!(files.read(p), Err(FileError::Outside { .. })))
    );
    assert!(matches!(files.read("docs/a.md/x"), Err(FileError::NotFound { .. })));
    assert!(matches!(files.read("loop"), Err(FileError::Unreadable { .. })));
}

#[test]
fn a_tagged_head_is_compared_with_the_tag_before() {
    let repo = Repo::new();
    repo.commit("Old");
    repo.git(&["tag", "-m", "One", "v1.0"]);
    repo.commit("Fix");
    repo.commit("Add");
    repo.git(&["tag", "v1.1"]);
    let release = open(&repo).commits_since_last_tag().unwrap();
    assert_eq!((release.tag.as_deref(), release.previous_tag.as_deref()), (Some("v1.1"), Some("v1.0")));
    assert_eq!(release.commits.iter().map(|commit| &commit.subject).collect::<Vec<_>>(), ["Add", "Fix"]);
}
