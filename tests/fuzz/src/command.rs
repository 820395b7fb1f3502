//! Comment commands. The input is a comment.

// The Action does not export its parser, and would bring every step type into the fuzzer's build.
#[path = "../../../crates/action/src/decide/command.rs"]
mod parser;

use self::parser::CommentCommand;

pub fn check(input: &[u8]) {
    let comment = String::from_utf8_lossy(input);
    assert_eq!(CommentCommand::parse(&format!("> {comment}")), None, "a quotation is a command");
    let Some(command) = CommentCommand::parse(&comment) else { return };

    let line = comment[comment.find('/').unwrap()..].lines().next().unwrap();
    let followed_by = |more: &str| CommentCommand::parse(&format!("\r\n  {line}\r\n{more}"));
    assert_eq!(followed_by("/other --check other"), followed_by("Thanks"), "more than the first line counts");
    assert!(line.to_lowercase().starts_with(&format!("/{}", command.word().to_lowercase())));
    match command {
        CommentCommand::Review(arguments) => {
            for check in &arguments.checks {
                assert!(!check.is_empty() && !check.contains(',') && line.contains(check), "{check:?}");
            }
        }
        CommentCommand::Dismiss { id, reason } => {
            assert!(!id.contains(char::is_whitespace) && line.contains(&reason))
        }
        CommentCommand::Help | CommentCommand::Status | CommentCommand::Steps { .. } => {}
    }
}
