//! What steps see in a workspace, and what the user never sees of them.

use tempfile::TempDir;
use visor_testkit::Repo;

use super::*;

fn options(base: &Path) -> WorkspaceOptions {
    WorkspaceOptions { base: base.to_owned(), name: "run".into(), project: None, keep: false }
}

fn busy_repo() -> (Repo, TempDir) {
    let repo = Repo::new();
    repo.write(".gitignore", "node_modules/\n.env\n")
        .write("src/a", "1\n")
        .write("gone", "g\n")
        .commit("Base");
    repo.branch("topic").write("src/b", "b\n").commit("Topic");
    repo.write("staged", "s\n").git(&["add", "staged"]);
    repo.write("src/a", "edited\n").write("untracked", "u\n").remove("gone");
    repo.write("node_modules/x/index.js", "js").write(".env", "A=1");
    (repo, tempfile::tempdir().unwrap())
}

#[test]
fn git_says_the_same_in_the_copy() {
    let (repo, base) = busy_repo();
    let workspace =
        Workspace::copy_of(repo.path().join("src"), &options(base.path()), &Environment::from_process())
            .unwrap();
    assert_eq!(workspace.working_dir(), workspace.root().join("project/src"));
    for args in [&["status", "--short", "--branch"][..], &["log", "--oneline", "--all"], &["diff", "main"]] {
        assert_eq!(Repo::git_in(workspace.project(), args), repo.git(args));
    }
    assert!(workspace.project().join("node_modules/x/index.js").exists());
    assert_eq!(workspace.edited_files(), [""; 0]);
}

#[test]
fn nothing_that_a_step_does_reaches_the_user() {
    let (repo, base) = busy_repo();
    std::os::unix::fs::symlink(repo.path().join("src/a"), repo.path().join("absolute")).unwrap();
    let state = || {
        let mut git_dir = stamps(&repo.path().join(".git"));
        // Git touches a borrowed object instead of storing it a second time.
        git_dir.iter_mut().filter(|(path, _)| path.starts_with("objects")).for_each(|(_, s)| s.2 = None);
        (stamps(repo.path()), git_dir)
    };
    let before = state();
    let workspace =
        Workspace::copy_of(repo.path(), &options(base.path()), &Environment::from_process()).unwrap();
    for file in ["absolute", ".env", "made"] {
        fs::write(workspace.project().join(file), "by a step").unwrap();
    }
    fs::remove_file(workspace.project().join("untracked")).unwrap();
    for args in
        [&["commit", "-qam", "Step"][..], &["branch", "-D", "main"], &["config", "a.b", "c"], &["gc", "-q"]]
    {
        Repo::git_in(workspace.project(), args);
    }
    assert_eq!(workspace.edited_files(), ["made", "src/a", "untracked"]);
    drop(workspace);
    assert_eq!(state(), before);
    assert_eq!(fs::read_dir(base.path()).unwrap().count(), 0);
}

#[test]
fn a_directory_that_has_the_name_already_is_left_alone() {
    let (repo, base) = busy_repo();
    fs::create_dir(base.path().join("run")).unwrap();
    fs::write(base.path().join("run/precious"), "").unwrap();
    for name in ["run", "..", "", "../run"] {
        let named =
            WorkspaceOptions { name: name.into(), project: Some(name.into()), ..options(base.path()) };
        let workspace = Workspace::copy_of(repo.path(), &named, &Environment::from_process()).unwrap();
        assert_eq!(workspace.project().ancestors().nth(2).unwrap(), base.path().canonicalize().unwrap());
    }
    assert_eq!(stamps(base.path()).into_keys().collect::<Vec<_>>(), [Path::new("run/precious")]);
}

#[test]
fn a_workspace_inside_the_repository_neither_copies_itself_nor_litters() {
    let (repo, _) = busy_repo();
    let workspace =
        Workspace::copy_of(repo.path(), &options(&repo.path().join("scratch")), &Environment::from_process())
            .unwrap();
    assert!(!workspace.project().join("scratch").exists());
    drop(workspace);
    assert!(!repo.path().join("scratch").exists());
}

#[test]
fn a_tracked_link_that_had_to_be_redirected_is_no_change_to_git() {
    let (repo, base) = busy_repo();
    std::os::unix::fs::symlink(repo.path().join("src"), repo.path().join("absolute")).unwrap();
    repo.commit("Add a link");
    let workspace =
        Workspace::copy_of(repo.path(), &options(base.path()), &Environment::from_process()).unwrap();
    assert_eq!(fs::read_link(workspace.project().join("absolute")).unwrap(), workspace.project().join("src"));
    assert_eq!(Repo::git_in(workspace.project(), &["status", "--short"]), "");
}

#[test]
fn only_folders_that_a_tool_can_fill_again_are_shared() {
    let (repo, base) = busy_repo();
    repo.write(".gitignore", "target/\nvendor/\nenv/\nnode_modules/\n");
    repo.write("target/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
    repo.write(".venv/pyvenv.cfg", "").write(".venv/.gitignore", "*\n").write("env/pyvenv.cfg", "");
    let shared = ["node_modules/x", "target/debug", ".venv/lib"];
    let copied = ["src/target/results", "vendor/patched", "env/notes"];
    shared.iter().chain(&copied).for_each(|dir| _ = repo.write(format!("{dir}/file"), ""));
    let workspace =
        Workspace::copy_of(repo.path(), &options(base.path()), &Environment::from_process()).unwrap();
    let is_shared =
        |dir| !workspace.project().join(dir).canonicalize().unwrap().starts_with(workspace.root());
    assert_eq!((shared.map(is_shared), copied.map(is_shared)), ([true; 3], [false; 3]));
}

#[test]
fn a_kept_workspace_holds_the_commit_that_was_asked_for() {
    let (repo, base) = busy_repo();
    let repository =
        Repository::containing(repo.path(), &visor_host::Environment::from_process()).unwrap().unwrap();
    let kept = WorkspaceOptions { keep: true, ..options(base.path()) };
    let project = Workspace::at_commit(&repository, "main", &kept).unwrap().project().to_owned();
    assert_eq!(Repo::git_in(&project, &["status", "--short"]), "");
    assert_eq!(Repo::git_in(&project, &["rev-parse", "HEAD"]), repo.git(&["rev-parse", "main"]));
    assert!(project.join("node_modules/x").exists() && !project.join("untracked").exists());
}

#[test]
fn unusual_checkouts_are_copied_too() {
    let (repo, base) = busy_repo();
    let linked = base.path().join("linked");
    repo.git(&["worktree", "add", "-q", linked.to_str().unwrap(), "main"]);
    let (shallow, sparse, parent, unborn) =
        (repo.clone_with(&["--depth=1"]), repo.clone_with(&[]), Repo::new(), Repo::new());
    sparse.git(&["sparse-checkout", "set", "--sparse-index", "other"]);
    parent.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        repo.path().to_str().unwrap(),
        "sub",
    ]);
    parent.commit("Add a submodule");
    unborn.write("first", "1");
    for dir in
        [&linked, shallow.path(), sparse.path(), parent.path(), &parent.path().join("sub"), unborn.path()]
    {
        let workspace = Workspace::copy_of(dir, &options(base.path()), &Environment::from_process()).unwrap();
        for args in [&["status", "--short", "--branch"][..], &["log", "--oneline", "--all"]] {
            assert_eq!(Repo::git_in(workspace.project(), args), Repo::git_in(dir, args), "{dir:?}");
        }
        let top = Repo::git_in(workspace.project(), &["rev-parse", "--show-toplevel"]);
        assert_eq!(Path::new(&top), workspace.project());
    }
}
