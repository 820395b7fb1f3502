//! `visor completions`, and behaviour shared by the subcommands that only print.

use std::process::Command;

use crate::support::Project;

/// Returns the completions that bash offers for the last word of `line`.
fn offered(line: &str) -> Vec<String> {
    let script = Project::new().visor(&["completions", "bash"]).run().exits(0).stdout;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    let complete = r#"source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _visor visor "${@: -1}" "${@: -2:1}"; printf '%s\n' "${COMPREPLY[@]}""#;
    let output = Command::new("bash").args(["-c", complete]).arg(file.path()).args(line.split(' ')).output();
    visor_host::text(&output.unwrap().stdout).split_whitespace().map(String::from).collect()
}

#[test]
#[ignore = "needs bash"]
fn bash_completes_commands_flags_and_values() {
    for (line, expected) in [
        ("visor pl", &["plan"][..]),
        ("visor fi", &["fix"]),
        ("visor _", &[]),
        ("visor --event pr_", &["pr_opened", "pr_updated", "pr_closed"]),
        ("visor --output s", &["sarif"]),
        ("visor plan --output m", &["mermaid"]),
        ("visor fix --patch", &["--patch-only", "--patch"]),
        ("visor debug --patch", &[]),
        ("visor debug --agent c", &["codex", "claude"]),
        ("visor review --ba", &["--base"]),
        ("visor review --ag", &["--agent"]),
    ] {
        assert_eq!(offered(line), expected, "{line}");
    }
}

#[test]
fn every_shell_gets_the_repair_commands_and_no_hidden_one() {
    let project = Project::new();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let ran = project.visor(&["completions", shell]).run().exits(0).prints("upstream-branch");
        assert!(!ran.stdout.contains("node-sdk") && !ran.stdout.contains("node__sdk"), "{shell}");
    }
    project.visor(&["completions", "fix"]).run().exits(1).logs("bash, elvish, fish, powershell, zsh");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let project = Project::new();
    for args in [&["completions", "zsh"][..], &["schema"], &["config"], &["plan"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(env!("CARGO_BIN_EXE_visor"));
        let output = command.args(args).current_dir(project.repo.path()).env_clear().stdout(writer).output();
        let output = output.unwrap();
        assert_eq!((output.status.code(), &*visor_host::text(&output.stderr)), (Some(0), ""), "{args:?}");
    }
}
