//! Keeps the formatting of Markdown that a model or a template wrote, and escapes what could do harm.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::regex;

use super::{MENTION_BREAK, break_markers, fenced, is_mention};
use crate::visible;

const VOID_TAGS: &[&str] = &["br", "hr"];
const PAIRED_TAGS: &str = "a b blockquote code del details div em h1 h2 h3 h4 h5 h6 i ins kbd li ol p s strong sub summary sup \
     table tbody td th thead tr ul";
/// The most rounds of escaping before the text is shown as a code block instead. Ordinary text needs two.
const MAX_ROUNDS: usize = 6;

/// Returns safe Markdown that keeps headings, lists, links, tables, fences and well-paired plain HTML tags.
///
/// Images become links, other HTML shows as text, mentions notify nobody and an open fence is closed.
/// Put a blank line before and after the result.
pub fn prose(untrusted: &str) -> String {
    let original = break_markers(&visible(untrusted));
    let mut current = original.trim_end().to_owned();
    // Escaping can change what Markdown takes for code, so it is repeated until it changes nothing.
    for _ in 0..MAX_ROUNDS {
        let next = escape_hazards(&current);
        if next == current {
            return current;
        }
        current = next;
    }
    fenced(&original, "text")
}

type Edit = (Range<usize>, String);

fn escape_hazards(source: &str) -> String {
    let layout = MarkdownLayout::of(source);
    let mut edits = hazard_edits(source, &layout);
    edits.extend(layout.edits);
    edits.sort_by_key(|(range, _)| range.start);
    let mut safe = String::with_capacity(source.len());
    let mut copied = 0;
    for (range, replacement) in edits {
        safe.extend([&source[copied..range.start], &replacement]);
        copied = range.end;
    }
    safe + &source[copied..]
}

/// The positions of the code and of the containers, such as list items, in a Markdown text.
#[derive(Default)]
struct MarkdownLayout {
    code: Vec<Range<usize>>,
    /// Pairs of an offset and the number of the innermost container from there on, which is 0 outside any.
    containers: Vec<(usize, usize)>,
    /// Edits that close open fences, and keep code from being drawn as a diagram or read as part of a URL.
    edits: Vec<Edit>,
}

impl MarkdownLayout {
    fn of(source: &str) -> Self {
        // A paragraph is appended as a probe. If a fence includes it, that fence is unclosed.
        let probed = format!("{source}\n\nend");
        let mut layout = Self::default();
        let mut open = Vec::new();
        let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_STRIKETHROUGH;
        for (event, range) in Parser::new_ext(&probed, options).into_offset_iter() {
            match event {
                Event::Code(_) => {
                    // GitHub ends a bare URL only at a space, and would take the backtick for part of it.
                    if follows_url(source, range.start) {
                        layout.edits.push((range.start..range.start, " ".to_owned()));
                    }
                    layout.code.push(range);
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    if let CodeBlockKind::Fenced(info) = kind {
                        layout.repair_fence(source, &range, &info);
                    }
                    layout.code.push(range);
                }
                Event::Start(
                    Tag::Item
                    | Tag::BlockQuote(_)
                    | Tag::TableCell
                    | Tag::Heading { .. }
                    | Tag::FootnoteDefinition(_),
                ) => {
                    open.push(layout.containers.len() + 1);
                    layout.containers.push((range.start, layout.containers.len() + 1));
                }
                Event::End(
                    TagEnd::Item
                    | TagEnd::BlockQuote(_)
                    | TagEnd::TableCell
                    | TagEnd::Heading(_)
                    | TagEnd::FootnoteDefinition,
                ) => {
                    open.pop();
                    layout.containers.push((range.end, open.last().copied().unwrap_or(0)));
                }
                _ => {}
            }
        }
        layout
    }

    fn repair_fence(&mut self, source: &str, block: &Range<usize>, info: &str) {
        let text = &source[block.start..block.end.min(source.len())];
        let fence_char = if text.starts_with('~') { '~' } else { '`' };
        let fence = &text[..text.len() - text.trim_start_matches(fence_char).len()];
        // Mermaid can draw an image from a URL; such a diagram is shown as its source.
        if info.starts_with("mermaid") {
            let lower = text.to_ascii_lowercase();
            if ["<img", "img:", "url("].iter().any(|sign| lower.contains(sign)) {
                let at = block.start + fence.len();
                self.edits.push((at..at, "text ".to_owned()));
            }
        }
        if block.end > source.len() + "\n\n".len() {
            self.edits.push((source.len()..source.len(), format!("\n{fence}")));
        }
    }

    fn container_at(&self, offset: usize) -> usize {
        let after = self.containers.partition_point(|(start, _)| *start <= offset);
        after.checked_sub(1).map_or(0, |index| self.containers[index].1)
    }

    /// Returns the ranges of the text that are not code.
    fn gaps(&self, length: usize) -> impl Iterator<Item = Range<usize>> {
        let starts = std::iter::once(0).chain(self.code.iter().map(|code| code.end));
        let ends = self.code.iter().map(|code| code.start).chain([length]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty())
    }
}

/// True if the word that ends at `offset` is a bare URL or a link's destination.
fn follows_url(source: &str, offset: usize) -> bool {
    const LONGEST_URL: usize = 2000;
    let recent = &source[source.ceil_char_boundary(offset.saturating_sub(LONGEST_URL))..offset];
    let word = recent.rsplit([' ', '\t', '\n', '`', '<']).next().unwrap_or_default();
    word.contains("://") || word.contains("www.")
}

/// Returns the edits that escape HTML tags, mentions and images outside code.
fn hazard_edits(source: &str, layout: &MarkdownLayout) -> Vec<Edit> {
    let hazards = regex!(
        r#"(?x)
        <(?<close>/)?(?<tag>[a-zA-Z][a-zA-Z0-9]*)
            (?:\x20+(?:open|align="[a-z]+"|href="https?://[^\x00-\x20"<>`@|]+"))* \x20*/?>
        | (?<autolink><https?://[^\x00-\x20<>`@|]+>)
        | \\?(?:<|@|(?<at>&(?:\#0*64;?|\#[xX]0*40;?|commat;)))
        | \\[\\!] | !\["#
    );
    let as_text = |start: usize| (start..start + 1, "&lt;".to_owned());
    let mut edits = Vec::new();
    let mut open_tags: Vec<(String, usize)> = Vec::new();
    for gap in layout.gaps(source.len()) {
        for hazard in hazards.captures_iter(&source[gap.clone()]) {
            let matched = hazard.get_match();
            let (start, end) = (gap.start + matched.start(), gap.start + matched.end());
            if let Some(name) = hazard.name("tag").map(|name| name.as_str().to_ascii_lowercase()) {
                let closes_last = |(open, at): &mut (String, usize)| {
                    *open == name && layout.container_at(*at) == layout.container_at(start)
                };
                let kept = if hazard.name("close").is_some() {
                    open_tags.pop_if(closes_last).is_some()
                } else if PAIRED_TAGS.split(' ').any(|tag| tag == name) {
                    open_tags.push((name, start));
                    true
                } else {
                    VOID_TAGS.contains(&name.as_str())
                };
                if !kept {
                    edits.push(as_text(start));
                }
            } else if hazard.name("at").is_some() {
                // Without its semicolon, `&#64` (`@`) may be the start of another entity, such as `&#640;`.
                let plain = matched.as_str().ends_with(';');
                let text = if plain { "@".to_owned() } else { matched.as_str().replace('&', "&amp;") };
                edits.push((start..end, text));
            } else if let Some(replacement) = plain_replacement(source, matched.as_str(), end) {
                edits.push((start..end, replacement));
            }
        }
    }
    edits.extend(open_tags.into_iter().map(|(_, start)| as_text(start)));
    edits
}

fn plain_replacement(source: &str, hazard: &str, end: usize) -> Option<String> {
    match hazard {
        "<" | r"\<" => Some("&lt;".to_owned()),
        "![" => Some("&#33;[".to_owned()),
        "@" | r"\@" if is_mention(source, end - 1) && !source[end..].starts_with(MENTION_BREAK) => {
            Some(if follows_url(source, end - 1) { "%40".to_owned() } else { format!("@{MENTION_BREAK}") })
        }
        _ => None,
    }
}
