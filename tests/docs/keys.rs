//! Every key and value that a configuration accepts is documented.

use std::collections::HashSet;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use visor_config::reference;

/// Returns the words that a page formats as code. Prose does not count, since many keys are ordinary words.
fn code_words(markdown: &str) -> HashSet<String> {
    let mut code = String::new();
    let mut is_in_block = false;
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
            Event::End(TagEnd::CodeBlock) => is_in_block = false,
            Event::Text(text) if is_in_block => code.extend([&text, " "]),
            Event::Code(text) => code.extend([&text, " "]),
            _ => {}
        }
    }
    code.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').map(String::from).collect()
}

fn documented() -> HashSet<String> {
    super::pages().iter().flat_map(|page| code_words(&page.text)).collect()
}

#[test]
fn every_step_type_and_key_is_in_the_manual() {
    let documented = documented();
    let mut missing = reference::keys();
    missing.extend(reference::step_types().map(String::from));
    missing.retain(|path| !documented.contains(path.rsplit('.').next().unwrap()));
    assert!(missing.is_empty(), "no page under docs/ sets these as code: {missing:#?}");
}

#[test]
fn a_key_counts_only_as_a_whole_word_of_code() {
    let words = code_words("A timeout, and `ai.max_tokens`.\n\n```yaml\nexec: make\n```");
    let found = ["timeout", "tokens", "max_tokens", "exec"].map(|key| words.contains(key));
    assert_eq!(found, [false, false, true, true]);
}
