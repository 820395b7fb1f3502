//! The markers and the state in our comments. The input is a state as JSON, then a comment's text.

use visor_findings::markdown;
use visor_github::{MAX_COMMENT_BYTES, marker};
use visor_github_reporter::{State, Target, read_state, render_state};

const ID: &str = "visor-thread-review-acme/widgets#1";

pub fn check(input: &[u8]) {
    let [json, text] = crate::parts(input);
    assert!(marker::names(&marker::wrap(&json, &text), &json) || json.is_empty());
    for safe in [markdown::prose(&text), markdown::inline(&text), markdown::fenced(&text, "")] {
        assert!(!safe.contains("<!-- visor"), "{text:?} can pass for a marker");
    }

    // People can edit a comment, so any text may stand before the state.
    let stored = serde_json::from_str::<State>(&json).map(|state| state.line()).unwrap_or_default();
    let state = read_state(&format!("{text}\n{stored}"));
    let comment = marker::wrap(ID, &render_state(&state, "review", &target(), MAX_COMMENT_BYTES / 2));
    assert!(marker::names(&comment, ID) && comment.len() <= MAX_COMMENT_BYTES);
    assert_eq!(comment.matches("<!-- visor:state:").count(), 1, "{comment}");

    let expected = serde_json::to_value(&state).unwrap();
    let again = read_state(&comment);
    assert_eq!(serde_json::to_value(&again).unwrap(), expected, "{comment}");
    let saved_in_a_browser = read_state(&comment.replace('\n', "\r\n"));
    assert_eq!(saved_in_a_browser, again);
}

fn target() -> Target {
    Target {
        server_url: "https://github.example".into(),
        repository: "acme/widgets".parse().unwrap(),
        commit: "a1".into(),
        change: Default::default(),
        config: String::new(),
        settings: String::new(),
        merges_findings: true,
        conversation: None,
        checks: None,
        style: Default::default(),
        run_id: "1".into(),
        started: 1,
        job_url: None,
        caveats: Vec::new(),
        left_out: Vec::new(),
        standing: Default::default(),
        runs_programs: true,
        secrets_withheld: false,
    }
}
