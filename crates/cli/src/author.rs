//! Decides who counts as the author of the change in a local run.

use std::fs;

use serde_json::Value;
use visor::{Author, Environment};

/// Returns the author that functions such as `hasMinPermission` describe. In a GitHub workflow that is the
/// author of the pull request or issue. Elsewhere it is the local user.
pub fn author(env: &Environment) -> Author {
    match env.non_empty("GITHUB_ACTIONS") {
        Some(_) => event_author(env).map_or(Author::Unknown, Author::Association),
        None => Author::Local,
    }
}

/// Returns the `author_association`, such as `MEMBER`, from the event that started the GitHub workflow.
fn event_author(env: &Environment) -> Option<String> {
    let payload: Value = serde_json::from_slice(&fs::read(env.non_empty("GITHUB_EVENT_PATH")?).ok()?).ok()?;
    ["pull_request", "issue"]
        .iter()
        .find_map(|key| payload[key]["author_association"].as_str())
        .map(str::to_owned)
}
