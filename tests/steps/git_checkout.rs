//! `git-checkout` steps, with remotes on disk and on loopback.

use std::fs;
use std::path::{Path, PathBuf};

use axum::response::IntoResponse;
use serde_json::Value;
use visor_testkit::Repo;

use crate::support::web_server::{WebServer, hang, status};
use crate::support::{Project, RunOutput, VisorCommand};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/steps/git-checkout.yaml");
const TOKEN: &str = "letmein-0123456789";
/// The `Authorization` header for the user `x-access-token` and the token.
const SIGNED_IN: &str = "Basic eC1hY2Nlc3MtdG9rZW46bGV0bWVpbi0wMTIzNDU2Nzg5";

/// Three commits on `main`, each with its number in `n`; the second is tagged `v2`.
fn remote() -> Repo {
    let repo = Repo::new();
    repo.write("docs/guide.md", "Guide\n").write("n", "1\n").commit("One");
    repo.write("n", "2\n").commit("Two");
    repo.git(&["tag", "-am", "Two", "v2"]);
    repo.write("n", "3\n").commit("Three");
    repo
}

/// Checks `$REMOTE` out at `$REF` with `keys`, and traces what `script` prints there.
fn checking_out(keys: &str, script: &str) -> Project {
    Project::with_config(&format!(
        "
workspace: {{enabled: false}}
steps:
  get: {{type: git-checkout, repository: '${{REMOTE}}', ref: '{{{{ env.REF }}}}', {keys}}}
  use:
    type: command
    depends_on: [get]
    exec: |
      cd {{{{ outputs.get.path }}}} && ({script}) >> \"$TRACE\"
"
    ))
}

fn from(project: &Project, remote: &Repo) -> VisorCommand {
    project.visor(&["--output", "json"]).env("REMOTE", format!("file://{}", remote.path().display()))
}

fn path_of(ran: &RunOutput) -> PathBuf {
    ran.step("get")["output"]["path"].as_str().unwrap().into()
}

#[test]
fn the_local_branch_is_built_in_the_users_cache_and_nothing_is_left_behind() {
    let project = Project::with_config(
        r#"
workspace: {enabled: true, cleanup_on_exit: true}
steps:
  get: {type: git-checkout, ref: "{{ pr.head }}"}
  build:
    type: command
    depends_on: [get]
    exec: "cd {{ outputs.get.path }} && cat new.txt {{ outputs.get.workspace_path }}/new.txt >> $TRACE"
"#,
    );
    let commit = project.repo.branch("feature").write("new.txt", "built\n").commit("Add");
    let ran = project.run(&[]).exits(0).traces(&["built", "built"]);
    let output = &ran.step("get")["output"];
    assert_eq!((&output["commit"], &output["ref"]), (&Value::from(commit), &Value::from("feature")));
    assert!(path_of(&ran).starts_with(project.scratch(".cache/visor")) && !path_of(&ran).exists());
    assert_eq!(project.repo.git(&["status", "--porcelain", "--ignored"]), "");
    assert_eq!(project.repo.git(&["worktree", "list"]).lines().count(), 1);
    project.run(&["--config", EXAMPLE]).exits(0).prints("adds:\\nnew.txt");
}

#[test]
fn every_way_of_naming_a_commit_works_and_a_moved_branch_is_fetched_again() {
    let (project, remote) = (checking_out("", "cat n"), remote());
    let first = remote.git(&["rev-parse", "main~2"]);
    remote.git(&["update-ref", "refs/pull/7/head", "main~1"]);
    for reference in
        ["", "main", "origin/main", "v2", "refs/pull/7/head", "main~1", first.trim(), &first[..8]]
    {
        from(&project, &remote).env("REF", reference).run().exits(0);
    }
    remote.git(&["reset", "--hard", "v2"]);
    let ran = from(&project, &remote).env("REF", "main").run();
    ran.exits(0).traces(&["3", "3", "3", "2", "2", "2", "1", "1", "2"]);
}

#[test]
fn depth_tags_and_sparse_paths_shape_the_checkout() {
    let remote = remote();
    let script = "echo $(git rev-list --count HEAD) $(git tag) $(ls) $(test -d .git && echo alone)";
    let cases = [
        ("", "3 docs n"),
        ("fetch_depth: 2", "2 docs n"),
        ("fetch_depth: 0, fetch_tags: true", "3 v2 docs n"),
        ("sparse_checkout: [docs/]", "3 docs"),
        ("use_worktree: false, fetch_depth: 1, sparse_checkout: [/n]", "1 n alone"),
    ];
    let cache = tempfile::tempdir().unwrap();
    for (keys, seen) in cases.iter().chain(&cases) {
        let project = checking_out(keys, script);
        from(&project, &remote).env("VISOR_WORKTREE_PATH", cache.path()).run().exits(0).traces(&[seen]);
        assert!(!project.scratch(".cache").exists());
    }
}

#[test]
fn submodules_are_checked_out_as_deep_as_asked() {
    let (inner, middle, outer) = (remote(), remote(), remote());
    for (parent, child) in [(&middle, &inner), (&outer, &middle)] {
        let child = format!("file://{}", child.path().display());
        parent.git(&["-c", "protocol.file.allow=always", "submodule", "add", &child, "sub"]);
        parent.commit("Add a submodule");
    }
    for (setting, seen) in [("false", "1"), ("true", "2"), ("recursive", "3")] {
        let project = checking_out(&format!("submodules: {setting}"), "find . -name n | grep -c .");
        fs::write(project.scratch(".gitconfig"), "[protocol.file]\nallow = always\n").unwrap();
        from(&project, &outer).run().exits(0).traces(&[seen]);
    }
}

#[test]
#[ignore = "needs git-lfs"]
fn large_files_stay_pointers_unless_lfs_is_set() {
    let remote = remote();
    remote.git(&["lfs", "install", "--local"]);
    remote.git(&["lfs", "track", "*.bin"]);
    remote.write("big.bin", "content\n").commit("Add a large file");
    from(&checking_out("", "head -c 7 big.bin"), &remote).run().exits(0).traces(&["version"]);
    from(&checking_out("lfs: true", "cat big.bin"), &remote).run().exits(0).traces(&["content"]);
}

#[test]
fn a_persistent_checkout_is_used_again_and_cleaned_unless_clean_is_off() {
    let remote = remote();
    let script = "echo $(cat n; ls); echo edited > n; touch built";
    for place in ["", "working_directory: out,", "working_directory: out, use_worktree: false,"] {
        for (clean, second) in [(true, "3 docs n"), (false, "edited built docs n")] {
            let project = checking_out(&format!("{place} persist_worktree: true, clean: {clean}"), script);
            let kept = path_of(&from(&project, &remote).run().exits(0));
            let again = from(&project, &remote).run().exits(0).traces(&["3 docs n", second]);
            assert_eq!(path_of(&again), kept);
            from(&project, &remote).env("REF", "missing").run().exits(1);
            assert!(kept.join("built").exists());
        }
    }
}

#[test]
fn a_directory_that_visor_did_not_make_is_never_touched() {
    let remote = remote();
    for directory in [".", "notes"] {
        let project = checking_out(&format!("working_directory: {directory}"), "true");
        project.repo.write("notes/draft.txt", "mine");
        from(&project, &remote).run().exits(1).prints("is left alone");
        assert_eq!(project.repo.read("notes/draft.txt"), "mine");
    }
    let project = checking_out("working_directory: empty", "cat n");
    fs::create_dir(project.repo.path().join("empty")).unwrap();
    let path = path_of(&from(&project, &remote).run().exits(0).traces(&["3"]));
    assert_eq!(fs::read_dir(path).unwrap().count(), 0);
}

#[test]
fn a_failed_checkout_says_why_and_is_kept_only_on_request() {
    let remote = remote();
    for cleans_up in [true, false] {
        let keys = format!("working_directory: out, use_worktree: false, cleanup_on_failure: {cleans_up}");
        let project = checking_out(&keys, "true");
        let ran = from(&project, &remote).env("REF", "missing").run().exits(1).prints("git-checkout/error");
        assert_eq!(ran.prints("cannot check out `missing`").step("get")["output"]["success"], false);
        assert_eq!(project.repo.path().join("out").exists(), !cleans_up);
    }
    let project = checking_out("", "true");
    from(&project, &remote).env("PATH", project.scratch("")).run().exits(1).prints("Install git");
    assert_eq!(from(&project, &remote).env("REMOTE", "").run().step("get")["output"]["skipped"], true);
}

#[test]
fn a_ref_or_repository_that_looks_like_an_option_stays_data() {
    let (project, remote) = (checking_out("", "true"), remote());
    let option = format!("--upload-pack=touch {}", project.scratch("obeyed").display());
    for reference in [&option, "--all", "main:refs/heads/other", "refs/heads/*"] {
        from(&project, &remote).env("REF", reference).run().exits(1).prints("cannot check out");
    }
    from(&project, &remote).env("REMOTE", &option).run().exits(1).prints("must be owner/name");
    assert!(!project.scratch("obeyed").exists());
}

#[test]
fn parallel_items_and_runs_share_one_clone() {
    let project = Project::with_config(
        "
steps:
  refs: {type: script, forEach: true, content: \"return ['main', 'v2', 'main~2']\"}
  get: {type: git-checkout, depends_on: [refs], max_parallelism: 3, repository: $REMOTE, ref: '{{ outputs.refs }}'}
  use: {type: command, depends_on: [get], exec: 'cat {{ outputs.get.path }}/n'}
",
    );
    let remote = remote();
    let runs: Vec<_> = (0..3).map(|_| from(&project, &remote).spawn()).collect();
    for run in runs {
        assert_eq!(run.wait().exits(0).step("use")["output"], serde_json::json!([3, 2, 1]));
    }
    let entries = |dir| fs::read_dir(project.scratch(".cache/visor/git/v1").join(dir)).unwrap().count();
    assert_eq!((entries("clones"), entries("worktrees")), (1, 0));
}

/// Serves `repo` as `acme/widgets`, to those who send the token.
fn private_server(repo: &Repo) -> WebServer {
    repo.git(&["update-server-info"]);
    let git_dir = repo.path().join(".git");
    WebServer::start(move |request| {
        if request.header("authorization") != SIGNED_IN {
            return status(401, &[("www-authenticate", "Basic")]);
        }
        let file = fs::read(git_dir.join(request.path.trim_start_matches("/acme/widgets.git/")));
        file.map_err(|_| status(404, &[])).into_response()
    })
}

fn holds_token(path: &Path) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| holds_token(&entry.path())),
        Err(_) => visor_host::text(&fs::read(path).unwrap()).contains(TOKEN),
    }
}

#[test]
fn a_token_signs_in_and_is_neither_stored_nor_shown_nor_an_argument() {
    let remote = remote();
    let server = private_server(&remote);
    let url = format!("{}/acme/widgets.git", server.url);
    let cases = [
        ("", "acme/widgets".to_owned(), "GITHUB_TOKEN"),
        ("token: '${{ env.DEPLOY }}',", url.clone(), "DEPLOY"),
        ("token: '{{ env.DEPLOY_TOKEN }}',", url.clone(), "DEPLOY_TOKEN"),
        ("", url.replace("://", &format!("://x-access-token:{TOKEN}@")), "UNUSED"),
    ];
    for (keys, repository, variable) in cases {
        let project = checking_out(&format!("{keys} persist_worktree: true"), "cat n");
        fs::write(project.scratch(".gitconfig"), "[credential]\nhelper = store\n").unwrap();
        let visor = project.visor(&["--output", "json", "--debug"]).env("GITHUB_SERVER_URL", &server.url);
        let visor = visor.env("GIT_TRACE", project.scratch("commands")).env("REMOTE", repository);
        let ran = visor.env(variable, TOKEN).run().exits(0).traces(&["3"]);
        assert!(!format!("{ran:?}").contains(TOKEN) && !holds_token(&project.scratch("")), "{variable}");
    }
}

#[test]
fn the_runs_token_is_not_offered_to_another_host() {
    let (project, remote) = (checking_out("", "true"), remote());
    let (github, other) = (private_server(&remote), private_server(&remote));
    let visor = from(&project, &remote).env("GITHUB_SERVER_URL", &github.url).env("GITHUB_TOKEN", TOKEN);
    visor.env("REMOTE", format!("{}/acme/widgets.git", other.url)).run().exits(1);
    assert!(!other.seen().is_empty());
    assert!(other.seen().iter().all(|request| !request.headers.contains_key("authorization")));
}

#[test]
fn a_server_that_hangs_meets_the_clone_timeout() {
    let (project, server) = (checking_out("clone_timeout_ms: 500", "true"), WebServer::start(|_| hang()));
    let visor = project.visor(&["--output", "json"]).env("REMOTE", format!("{}/a.git", server.url));
    visor.run().exits(1).prints("timed out after 500 ms; raise `clone_timeout_ms`");
}

#[test]
fn a_shallow_checkout_has_the_remotes_tags_even_when_there_are_none() {
    let remote = remote();
    let project = checking_out("fetch_depth: 1, fetch_tags: true", "echo $(cat n) $(git tag)");
    let last_line = || from(&project, &remote).env("REF", "main").run().exits(0).trace.pop().unwrap();
    assert_eq!(last_line(), "3 v2");
    remote.git(&["tag", "-d", "v2"]);
    assert_eq!(last_line(), "3");
}
