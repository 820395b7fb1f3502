//! Checks `prompts`, with the matchers `contains`, `not_contains` and `matches`.

use serde_json::json;
use visor_findings::count;

use super::value::is_match;
use super::{Checker, Mismatch};
use crate::mock::name_suffixes;

impl Checker<'_> {
    pub(super) fn prompts(&mut self) {
        let record = &self.recording.steps;
        for (at, entry) in &self.context.stage.expect.prompts {
            let step = &entry.step;
            let inner = || record.iter().find(|(name, _)| name_suffixes(name).any(|name| name == step));
            let prompts =
                record.get_key_value(step).or_else(inner).map_or(&[][..], |(_, trace)| &trace.prompts);
            let (selected, wanted) = match &entry.filter {
                Some(it) => (
                    prompts.iter().find(|text| {
                        mismatches(text, &it.contains, &it.not_contains, &it.matches).is_empty()
                    }),
                    "a prompt that fits `where`".to_owned(),
                ),
                None => (entry.index.pick(prompts), entry.index.describe("a prompt")),
            };
            let Some(prompt) = selected else {
                let summary = format!("the prompts of `{step}`");
                self.fail_with_values(at, &summary, &wanted, &count(prompts.len(), "prompt"), Some(step));
                continue;
            };
            let mismatches = mismatches(prompt, &entry.contains, &entry.not_contains, &entry.matches);
            if let Some(first) = mismatches.first() {
                let expected: Vec<_> = mismatches.iter().map(|mismatch| mismatch.expected.as_str()).collect();
                let summary = format!("the prompt of `{step}`");
                self.fail_with_values(&at.key(first.key), &summary, &expected.join(", and "), prompt, None);
            }
        }
    }
}

pub(super) fn mismatches(
    text: &str,
    contains: &[String],
    not_contains: &[String],
    matches: &Option<String>,
) -> Vec<Mismatch> {
    let mut found = Vec::new();
    for part in contains.iter().filter(|part| !text.contains(*part)) {
        found.push(Mismatch { key: "contains", expected: format!("text with {}", json!(part)) });
    }
    for part in not_contains.iter().filter(|part| text.contains(*part)) {
        found.push(Mismatch { key: "not_contains", expected: format!("text without {}", json!(part)) });
    }
    if let Some(pattern) = matches.as_ref().filter(|pattern| !is_match(pattern, text)) {
        found.push(Mismatch { key: "matches", expected: format!("a match of /{pattern}/") });
    }
    found
}
