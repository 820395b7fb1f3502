//! The user's files stay unchanged, whatever a step does in the workspace and however the run ends.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::support::{Project, wait_until};

fn running(exec: &str) -> Project {
    Project::with_config(&format!("steps:\n  step: {{type: command, exec: {}}}\n", json!(exec)))
}

#[test]
fn a_workspace_that_cannot_be_made_fails_the_step() {
    let project = running("rm draft");
    project.repo.write("draft", "mine");
    fs::write(project.scratch("workspaces"), "").unwrap();
    let error = project.run(&[]).exits(1).step("step")["error"].to_string();
    assert!(error.contains("cannot create") && error.contains("VISOR_WORKSPACE_PATH"), "{error}");
    assert_eq!(project.repo.read("draft"), "mine");
}

#[test]
fn deleting_and_overwriting_reach_nothing_of_the_users() {
    let reached = "data/db src/out/deep/db build/notes large alias/a up/project/src/a away/db clone/draft \
                   node_modules/@us/own/a node_modules/../src/a";
    for harm in [
        format!("for file in {reached}; do echo ruined > $file; done"),
        format!("for file in {reached}; do rm -rf \"${{file%/*}}\"/*; done"),
        "git clean -ffdxq; git reset -q --hard; rm -f away/db".to_owned(),
        "find data/ src/out/ away/ clone/ -mindepth 1 -delete".to_owned(),
    ] {
        let project = running(&format!("cat {reached} node_modules/dep/index > /dev/null || exit; {harm}"));
        let (repo, top) = (&project.repo, project.repo.path());
        let large = "x".repeat(2 << 20);
        repo.write(".gitignore", "data/\nout/\nbuild/\nlarge\nclone/\nnode_modules/\n")
            .write("large", &large);
        let files =
            ["data/db", "src/out/deep/db", "build/notes", "src/a", "clone/draft", "node_modules/dep/index"];
        files.iter().for_each(|file| _ = repo.write(file, "mine"));
        repo.git(&["init", "-q", "clone"]);
        for dir in [project.scratch("away"), top.join("node_modules/@us")] {
            fs::create_dir(dir).unwrap();
        }
        fs::write(project.scratch("away/db"), "mine").unwrap();
        symlink(top, project.scratch("other name")).unwrap();
        symlink(project.scratch("other name/src"), top.join("alias")).unwrap();
        symlink(project.scratch("away"), top.join("away")).unwrap();
        symlink("..", top.join("up")).unwrap();
        symlink("../../src", top.join("node_modules/@us/own")).unwrap();
        repo.commit("Add the links");

        project.run(&[]).exits(0);
        for file in files.iter().chain(&["away/db"]) {
            assert_eq!(repo.read(file), "mine", "{file} after {harm}");
        }
        assert!(repo.read("large") == large, "{harm}");
    }
}

#[test]
fn a_folder_that_is_no_repository_is_copied_too() {
    let project = running("cat data/db >> \"$TRACE\"; rm -r data");
    project.repo.write("data/db", "mine");
    fs::remove_dir_all(project.repo.path().join(".git")).unwrap();
    project.visor(&[]).run().exits(0).traces(&["mine"]).prints("data/db were discarded");
    assert_eq!(project.repo.read("data/db"), "mine");
}

#[test]
fn what_is_too_large_is_left_out_and_named_but_holes_and_dependencies_cost_nothing() {
    let project = running(
        "ls -d .env corpus image node_modules/many/0 >> \"$TRACE\"; du -k image | cut -f1 >> \"$TRACE\"",
    );
    let top = project.repo.path();
    project.repo.write(".gitignore", "*\n").write(".env", "");
    File::create(top.join("image")).unwrap().set_len(8 << 30).unwrap();
    for dir in ["corpus", "node_modules/many"] {
        project.repo.write(format!("{dir}/0"), "");
        (1..=50_000)
            .for_each(|n| fs::hard_link(top.join(dir).join("0"), top.join(format!("{dir}/{n}"))).unwrap());
    }
    let ran = project.visor(&[]).run().exits(0).traces(&[".env", "image", "node_modules/many/0", "0"]);
    ran.prints("too large to copy: corpus.");
}

/// Starts a run whose step waits until the file `trace.go` exists. Returns the process and its workspace.
fn start(project: &Project, args: &[&str]) -> (Child, PathBuf) {
    let trace = || fs::read_to_string(project.scratch("trace")).unwrap();
    let before = trace().lines().count();
    let child =
        project.visor(args).into_command().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| trace().lines().count() > before);
    (child, trace().lines().next_back().unwrap().into())
}

#[test]
fn after_a_kill_programs_end_and_the_next_run_removes_only_what_was_left() {
    // `timeout` leaves the step's process group.
    let project = running(
        r#"timeout 120 sh -c 'echo "$VISOR_WORKSPACE_ROOT" >> "$TRACE"; until [ -e "$TRACE.go" ]; do sleep 0.02; done' > "$TRACE.pipe"; true"#,
    );
    let pipe = project.scratch("trace.pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let killed = |args| {
        // Reading the pipe ends only when every program that holds it open has exited.
        let pipe = pipe.clone();
        let reader = std::thread::spawn(move || fs::read(pipe).unwrap());
        let (mut child, workspace) = start(&project, args);
        child.kill().unwrap();
        child.wait().unwrap();
        wait_until(|| reader.is_finished());
        workspace
    };
    let (kept, rescued) = (killed(&["--keep-workspace"]), project.scratch("workspaces/rescued"));
    fs::rename(killed(&[]), &rescued).unwrap();
    // The next run takes over the name of the folder that was left, so a file in it shows that it was removed.
    let left = killed(&[]).join("file");
    fs::write(&left, "").unwrap();

    fs::remove_file(&pipe).unwrap();
    let runs = [(); 2].map(|()| start(&project, &[]));
    assert_eq!([&left, &kept, &rescued, &runs[0].1].map(|dir| dir.exists()), [false, true, true, true]);
    fs::write(project.scratch("trace.go"), "").unwrap();
    for (mut child, _) in runs {
        assert!(child.wait().unwrap().success());
    }
}
