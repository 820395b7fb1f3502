//! Hostile text goes in; a Markdown parser says what a reader would get.

use std::sync::LazyLock;

use pulldown_cmark::{Options, Tag, TagEnd};
use regex::Regex;

use super::*;

const PIECES: &[&str] = &[
    "<!-- visor:state -->",
    "<!--",
    "-->",
    "@octocat",
    "@org/team",
    "&#64;bob",
    "&commat;bob",
    "\\",
    "@",
    "!",
    "![x](http://h/i.png)",
    "![x][r]",
    "\n[r]: http://h/i.png\n",
    "[a](b)",
    "<img src=x>",
    "<",
    ">",
    "<details>",
    "</details>",
    "<summary>",
    "</summary>",
    "<b>",
    "</b>",
    "<div>",
    "</div>",
    "<pre>",
    "`",
    "``",
    "```",
    "~~~",
    "\n",
    "\n\n",
    "\r",
    "    ",
    "> ",
    "- ",
    "1. ",
    "# ",
    "|",
    "|-|-|",
    "*",
    "_",
    " ",
    "word",
    "http://h/",
    "é",
    "\u{202E}",
    "&amp;",
    "$",
];

static MENTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:^|[^A-Za-z0-9])@[A-Za-z0-9]").unwrap());

fn hostile_texts() -> impl Iterator<Item = String> {
    let mut rng = fastrand::Rng::with_seed(7);
    (0..4000).map(move |_| (0..rng.usize(1..12)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect())
}

fn events(document: &str) -> Vec<Event<'_>> {
    let parser = Parser::new_ext(document, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    pulldown_cmark::TextMergeStream::new(parser).collect()
}

/// Publishes `safe` inside a fold, and checks that it does no harm and that the page goes on after it.
fn assert_harmless(safe: &str, input: &str) {
    let page = format!("<details>\n\n{safe}\n\n</details>\n\nlast");
    let context = format!("{input:?} became {safe:?}");
    let (mut html, mut in_code) = (String::new(), false);
    let events = events(&page);
    for event in &events {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Start(Tag::Image { .. }) => panic!("an image: {context}"),
            Event::Html(raw) | Event::InlineHtml(raw) => html.push_str(raw),
            Event::Text(text) if !in_code => assert!(!MENTION.is_match(text), "a mention: {context}"),
            _ => {}
        }
    }
    assert!(!["<!--", "<img", "<pre", "&#64;"].iter().any(|bad| html.contains(bad)), "{context}");
    assert!(!MENTION.is_match(&html) && !page.contains("<!-- visor"), "{context}");
    assert_eq!(html.matches("<details>").count(), html.matches("</details>").count(), "{context}");
    assert_eq!(events[events.len() - 2], Event::Text("last".into()), "{context}");
}

#[test]
fn no_helper_lets_hostile_text_do_harm() {
    for input in hostile_texts() {
        for safe in [text(&input), inline(&input), code(&input), fenced(&input, &input), prose(&input)] {
            assert_harmless(&safe, &input);
        }
    }
}

#[test]
fn text_reads_as_it_was_written() {
    for input in hostile_texts().filter(|input| !input.trim().is_empty()) {
        let safe = text(&input);
        let [_, Event::Text(shown), _] = &events(&safe)[..] else { panic!("{input:?} became {safe:?}") };
        assert_eq!(shown.replace('\u{200B}', ""), one_line(&input).trim());
    }
    assert_eq!(text("user_id is 1.5 & more (a@b.c)"), "user_id is 1.5 & more (a@b.c)");
}

#[test]
fn a_cell_stays_in_its_column() {
    for input in hostile_texts() {
        let table = format!("| a | b | c |\n|-|-|-|\n| {} | {} | last |", cell(&input), cell_code(&input));
        let events = events(&table);
        assert_eq!(events[events.len() - 4], Event::Text("last".into()), "{table}");
    }
}

#[test]
fn a_message_keeps_its_code_spans() {
    assert_eq!(inline("Use `Vec<T>` not <T>, @ann"), "Use `Vec<T>` not &lt;T&gt;, @&#8203;ann");
}

#[test]
fn legitimate_markdown_is_left_alone() {
    let document = "## Overview\n\n- [x] **Done**, see [docs](https://example.com/a_b) or <https://example.com>\n\n\
        | File | Note |\n|---|---|\n| `a<b>.rs` | one<br>two |\n\n> quoted\n\n\
        <details open>\n<summary><b>More</b></summary>\n\n```mermaid\ngraph TD\n  A --> B[\"x<br/>@y\"]\n```\n\n\
        </details>\n\nMail ann@example.com about `@Override`.";
    assert_eq!(prose(document), document);
}

#[test]
fn prose_is_repaired_without_losing_words() {
    assert_eq!(prose("```rust\nlet a"), "```rust\nlet a\n```");
    assert_eq!(prose("a Vec<String> </details>"), "a Vec&lt;String> &lt;/details>");
    assert_eq!(prose("https://npmjs.com/@scope/x"), "https://npmjs.com/%40scope/x");
    assert_eq!(prose("```mermaid\nA[<img src=x>]\n```"), "```text mermaid\nA[<img src=x>]\n```");
}
