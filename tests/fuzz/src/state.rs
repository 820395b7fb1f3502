//! The markers and the state in our comments. The input is a state as JSON, then a comment's text.

use visor_config::Config;
use visor_findings::markdown;
use visor_github::{MAX_COMMENT_BYTES, marker};
use visor_github_reporter::{ReportTarget, ReviewState, render_comment};

const ID: &str = "visor-thread-review-acme/widgets#1";

pub fn check(input: &[u8]) {
    let [json, text] = crate::parts(input);
    assert!(marker::names(&marker::wrap(&json, &text), &json) || json.is_empty());
    for safe in [markdown::prose(&text), markdown::inline(&text), markdown::fenced(&text, "")] {
        assert!(!safe.contains("<!-- visor"), "{text:?} can pass for a marker");
    }

    // People can edit a comment, so any text may stand before the state.
    let stored = serde_json::from_str::<ReviewState>(&json).map(|state| state.encode()).unwrap_or_default();
    let state = ReviewState::decode(&format!("{text}\n{stored}"));
    let comment = marker::wrap(ID, &render_comment(&state, "review", &target(), MAX_COMMENT_BYTES / 2));
    assert!(marker::names(&comment, ID) && comment.len() <= MAX_COMMENT_BYTES);
    assert_eq!(comment.matches("<!-- visor:state:").count(), 1, "{comment}");

    let expected = serde_json::to_value(&state).unwrap();
    let again = ReviewState::decode(&comment);
    assert_eq!(serde_json::to_value(&again).unwrap(), expected, "{comment}");
    let saved_in_a_browser = ReviewState::decode(&comment.replace('\n', "\r\n"));
    assert_eq!(saved_in_a_browser, again);
}

fn target() -> ReportTarget {
    ReportTarget {
        server_url: "https://github.example".into(),
        commit: "a1".into(),
        merges_findings: true,
        job_id: "1".into(),
        started: 1,
        runs_programs: true,
        ..ReportTarget::new("acme/widgets".parse().unwrap(), &Config::default())
    }
}
