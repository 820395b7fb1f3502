//! Tests of which command lines a model may run.

use std::fs;

use tempfile::TempDir;

use super::*;

/// Makes a project that has a link to a private file outside it.
fn project() -> (TempDir, BashPolicy) {
    let temp = TempDir::new().unwrap();
    let dir = temp.path().canonicalize().unwrap().join("project");
    fs::create_dir_all(dir.join(".git")).unwrap();
    for (path, text) in [("../private", "word\n"), (".git/config", "word\n"), ("a.txt", "word\nit's\n")] {
        fs::write(dir.join(path), text).unwrap();
    }
    std::os::unix::fs::symlink("../private", dir.join("link")).unwrap();
    (temp, BashPolicy { folders: vec![dir.clone()], dir, ..BashPolicy::default() })
}

fn printed(command: &str, policy: &BashPolicy) -> String {
    let script = checked_script(command, policy).unwrap();
    let output =
        std::process::Command::new("/bin/sh").args(["-c", &script]).current_dir(&policy.dir).output();
    visor_host::text(&output.unwrap().stdout)
}

#[track_caller]
fn assert_refused(policy: &BashPolicy, cause: &str, commands: &[&str]) {
    for command in commands {
        let refusal = checked_script(command, policy).expect_err(command).to_string();
        assert!(refusal.contains(cause), "{command}: {refusal}");
    }
}

#[test]
fn allowed_commands_combine_and_keep_their_quoting() {
    let (_temp, policy) = project();
    assert_eq!(
        printed("cat a.txt | grep \"it's$\" 2>/dev/null&&echo 'a;b' c\\ d;", &policy),
        "it's\na;b c d\n"
    );
    assert_eq!(printed("echo '$(x)' * ~ {a,b} \\\n  \"<\"\n\necho ''x", &policy), "$(x) * ~ {a,b} <\nx\n");
    assert_eq!(printed("grep -r word", &policy), "a.txt:word\n");
}

#[test]
fn an_allowed_command_cannot_bring_another() {
    let (_temp, policy) = project();
    let joined =
        ["ls; touch x", "ls|touch x", "ls && touch x", "ls || touch x", "ls\ntouch x", "A=1 ls", "./ls"];
    assert_refused(&policy, "is not allowed", &joined);
    let syntax = [
        "ls & touch x",
        "ls&touch x",
        "echo $(touch x)",
        "echo \"$(touch x)\"",
        "echo `touch x`",
        "echo \"`touch x`\"",
        "echo ${A:-b} $HOME",
        "echo a > x",
        "echo a>>x",
        "echo a 2>/dev/null.txt",
        "cat <(touch x)",
        "cat <<E",
        "(touch x)",
        "ls # x",
    ];
    assert_refused(&policy, "is not available", &syntax);
    assert_refused(&policy, "not closed", &["echo 'a"]);
}

#[test]
fn the_default_commands_neither_run_others_nor_write() {
    let (_temp, policy) = project();
    let commands = [
        "env touch x",
        "xargs touch",
        "sed -n 1p a.txt",
        "awk 1 a.txt",
        "tee x",
        "uniq a.txt x",
        "git -c core.pager=x log",
        "git branch x",
        "git config a.b c",
        "find . -exec touch x ;",
        "find . -okdir touch x ;",
        "find . -delete",
        "find . -fprintf x y",
        "sort -ro x a.txt",
        "sort --out=x a.txt",
        "sort --compress-program touch",
        "git log --output=x",
        "git grep -nOtouch word",
    ];
    assert_refused(&policy, "is not allowed", &commands);
}

#[test]
fn the_default_commands_read_only_the_project() {
    let (_temp, policy) = project();
    let commands = [
        "cat ../private",
        "cat link",
        "head .git/config",
        "ls ..",
        "grep -flink a.txt",
        "grep --file=../private",
    ];
    assert_refused(&policy, "outside the project", &commands);
}

#[test]
fn own_denials_outrank_own_allowances_which_outrank_the_defaults() {
    let (_temp, policy) = project();
    let patterns = |patterns: &[&str]| patterns.iter().map(|pattern| pattern.to_string()).collect();
    let config = BashConfig {
        allow: patterns(&["git:*", "npm run test:*", "make:*:-n", "find:*"]),
        deny: patterns(&["git push", "cat"]),
        ..BashConfig::default()
    };
    let mut policy = BashPolicy { config, ..policy };
    for command in ["git", "git commit -m x", "npm run test -- -u", "make all -n", "find . -delete", "ls"] {
        assert!(checked_script(command, &policy).is_ok(), "{command}");
    }
    assert_refused(&policy, "is denied", &["git push", "git -C . push -f", "/bin/cat a.txt", "ls | cat"]);
    assert_refused(&policy, "is not allowed", &["npm run build", "make all", "gitk"]);
    policy.config.disable_default_allow = true;
    assert_refused(&policy, "is not allowed", &["ls"]);
}
