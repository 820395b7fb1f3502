//! Finds the other steps' outputs, and the counts of findings, that a step reads. The scheduler can then make
//! the step wait for them even without `depends_on`.

use indexmap::IndexSet;

use crate::{Config, ISSUE_COUNTS, path::KeyPath, read, source::Draft};

pub(super) fn resolve(draft: &Draft, config: &mut Config) {
    for at in 0..config.steps.len() {
        let step = &config.steps[at];
        let mut names = IndexSet::new();
        let mut scan = |text: &str| {
            let is_other_step = |name: &&str| *name != step.name && config.steps.contains_key(*name);
            let named = outputs_named(text).filter_map(|mut candidates| candidates.find(is_other_step));
            names.extend(named.map(String::from));
        };
        read::each_string(&draft.tree["steps"][&step.name], &KeyPath::default(), &mut |_, text| scan(text));
        let prompt = step.kind.ai().map(|ai| &ai.prompt);
        let templates = prompt.into_iter().chain(step.result_template());
        templates.flat_map(|template| &template.text).for_each(|text| scan(text));

        let step = &mut config.steps[at];
        step.reads_outputs_of = names.into_iter().collect();
        let conditions = step.condition.iter().chain(&step.assume);
        let mut words = conditions.flat_map(|code| code.split(|c: char| !is_word(c) && c != '.'));
        step.counts_run_issues =
            words.any(|word| ISSUE_COUNTS.contains(&word.trim_start_matches("metadata.")));
    }
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// For each use of `outputs`, `outputs_raw` or `outputs_history` in `text`, lists the step names that it may
/// mean.
fn outputs_named(text: &str) -> impl Iterator<Item = impl Iterator<Item = &str>> {
    let mentions = text.match_indices("outputs").filter(|(at, _)| !text[..*at].ends_with(is_word));
    mentions.filter_map(|(at, word)| {
        let rest = &text[at + word.len()..];
        let suffixes = ["_raw", "_history_stage", "_history"];
        let rest = suffixes.iter().find_map(|suffix| rest.strip_prefix(suffix)).unwrap_or(rest);
        let (mut name, rest) = member(rest)?;
        if name == "history" {
            name = member(rest).map_or(name, |(step, _)| step);
        }
        // `outputs.a-b` is one name in Liquid, and a subtraction in JavaScript.
        Some([name].into_iter().chain(name.split('-').next()))
    })
}

/// Splits `.name`, `?.name` or `['name']` off the start of `text`.
fn member(text: &str) -> Option<(&str, &str)> {
    let dotted = text.strip_prefix("?.").or_else(|| text.strip_prefix('.'));
    if let Some(inner) = dotted.unwrap_or(text).strip_prefix('[') {
        let inner = inner.trim_start();
        let quote = inner.chars().next().filter(|quote| "'\"`".contains(*quote))?;
        let (name, rest) = inner[1..].split_once(quote)?;
        return Some((name, rest.trim_start().strip_prefix(']')?));
    }
    let text = dotted?;
    Some(text.split_at(text.find(|c| !is_word(c) && c != '-').unwrap_or(text.len())))
}
