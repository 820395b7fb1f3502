//! Expands a `conversation` into a stage for each of the user's turns.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use visor_config::{Key, YamlFile};

use super::{Stage, case, check_keys, expect, mapping, require, warn_ignored};
use crate::fixture;

/// Each turn holds a copy of all earlier messages, so memory grows with the square of the number of turns.
const MAX_TURNS: usize = 500;

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Speaker {
    #[default]
    User,
    Assistant,
}

pub(super) fn read(file: &mut YamlFile, at: &Key, case: &Stage) -> Vec<Stage> {
    let mut turns = file.items(at);
    if file.get(at).is_some_and(Value::is_object) {
        check_keys(file, at, &["turns", "transport", "thread_id", "fixture", "routing"]);
        turns = file.items(&at.key("turns"));
    }
    if turns.len() > MAX_TURNS {
        file.error(at, format!("the conversation is past the limit of {MAX_TURNS} turns"), None);
        turns.truncate(1);
    }
    let mut text_or =
        |key, usual: &str| file.read::<Option<String>>(&at.key(key)).unwrap_or(usual.to_owned());
    let (transport, thread) = (text_or("transport", "slack"), text_or("thread_id", "test-thread"));
    let (fixture, max_loops) = (fixture::read(file, at), case::max_loops(file, at).or(Some(0)));

    let (mut messages, mut stages) = (Vec::new(), Vec::new());
    for at in &turns {
        check_keys(file, at, &["role", "text", "user", "mocks", "expect", "background", "delay_ms"]);
        require(file, at, "text");
        warn_ignored(file, at, &["background", "delay_ms"], "turns run one after another");
        let text: String = file.read(&at.key("text"));
        if file.read::<Speaker>(&at.key("role")) == Speaker::Assistant {
            warn_ignored(file, at, &["mocks", "expect"], "only a user's turn runs");
            messages.push(json!({"role": "assistant", "text": text}));
            continue;
        }
        let mut current = json!({"role": "user", "text": text});
        if let Some(user) = file.read::<Option<String>>(&at.key("user")) {
            current["user"] = user.into();
        }
        messages.push(current.clone());
        let (mut fixture, turn) = (fixture.clone(), stages.len() + 1);
        let so_far = json!({"transport": transport, "thread": {"id": thread}, "messages": messages, "current": current});
        fixture.variables.insert("conversation".to_owned(), so_far);
        stages.push(Stage {
            name: Some(format!("turn-{turn}")),
            turn: Some(turn),
            fixture,
            max_loops,
            expect: expect::read(file, &at.key("expect")),
            ..case::inheriting(file, at, case)
        });
        let reply = reply_in(&mapping(file, &at.key("mocks"))).or_else(|| reply_in(&case.mocks));
        messages.extend(reply.map(|text| json!({"role": "assistant", "text": text})));
    }
    stages
}

/// Returns the `text` of the first mock that has one, which later turns see as the assistant's reply.
fn reply_in(mocks: &Map<String, Value>) -> Option<String> {
    mocks.values().find_map(|mock| mock.get(0).unwrap_or(mock)["text"].as_str()).map(String::from)
}
