use super::*;

fn new_repository() -> (tempfile::TempDir, Git) {
    let dir = tempfile::tempdir().unwrap();
    let env = Environment::from_process().without(|name| name.starts_with("GIT_")).with([
        ("GIT_CONFIG_GLOBAL", "/dev/null"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        // A hook would have this variable. If it reached git, every command here would fail.
        ("GIT_DIR", "/dev/null/elsewhere"),
    ]);
    let git = Git::new(dir.path(), &env.without(|name| name == "SSH_ASKPASS"));
    git.output_blocking(&["init", "--quiet"]).unwrap();
    (dir, git)
}

#[test]
fn a_failure_names_the_command_and_quotes_git() {
    let (_dir, git) = new_repository();
    let error = git.output_blocking(&["rev-parse", "--verify", "missing"]).unwrap_err();
    assert!(matches!(error.cause, GitFailure::Exited { code: 128, .. }));
    assert!(error.to_string().starts_with("`git rev-parse` failed: fatal"), "{error}");
}

#[tokio::test]
async fn a_login_goes_to_its_own_server_only() {
    let (_dir, git) = new_repository();
    let git = git.login("https://git.example", "mia", &Secret::new("k7wq2z"));
    let filled = git.feed(&["credential", "fill"], "url=https://git.example/a\n").await.unwrap();
    assert!(text(&filled).contains("username=mia\npassword=k7wq2z\n"));
    assert!(git.feed(&["credential", "fill"], "url=https://other.example/a\n").await.is_err());
}

#[tokio::test]
async fn a_command_that_hangs_is_stopped() {
    let (_dir, git) = new_repository();
    let git = git.setting("alias.hang", "!sleep 600").timeout(Duration::from_millis(200));
    assert!(matches!(git.run(&["hang"]).await.unwrap_err().cause, GitFailure::TimedOut(_)));
    assert!(matches!(git.output_blocking(&["hang"]).unwrap_err().cause, GitFailure::TimedOut(_)));
}

#[cfg(unix)]
#[tokio::test]
async fn hooks_do_not_run() {
    let (dir, git) = new_repository();
    std::fs::create_dir_all(dir.path().join(".git/hooks")).unwrap();
    std::os::unix::fs::symlink("/usr/bin/false", dir.path().join(".git/hooks/pre-commit")).unwrap();
    let git = git.setting("user.name", "Mia").setting("user.email", "mia@example.com");
    git.run(&["commit", "--quiet", "--allow-empty", "--message", "First"]).await.unwrap();
}

#[tokio::test]
async fn settings_outrank_those_inherited_from_an_outer_git() {
    let (_dir, git) = new_repository();
    let git = git.with_env([("GIT_CONFIG_PARAMETERS", "'core.hookspath=hooks' 'user.name=Outer'")]);
    assert_eq!(git.run(&["config", "core.hooksPath"]).await.unwrap(), "/dev/null");
    assert_eq!(git.setting("user.name", "Mia").run(&["config", "user.name"]).await.unwrap(), "Mia");
}
