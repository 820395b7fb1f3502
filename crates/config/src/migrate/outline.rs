//! Parses YAML into a tree that gives the byte range of each key and value, and that keeps aliases as
//! aliases.

use std::{collections::HashMap, ops::Range, rc::Rc};

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, Span};

pub(super) struct YamlNode {
    /// The bytes of the value, not counting its anchor, its tag, or the `|` or `>` line of a block scalar.
    pub range: Range<usize>,
    pub kind: NodeKind,
    pub has_anchor: bool,
}

pub(super) enum NodeKind {
    Scalar(String),
    /// A mapping, whose `children` alternate between keys and values. `is_flow` is true inside braces.
    Mapping {
        children: Vec<Rc<YamlNode>>,
        is_flow: bool,
    },
    Sequence(Vec<Rc<YamlNode>>),
    Alias(Rc<YamlNode>),
}

#[derive(Clone, Copy)]
pub(super) struct YamlEntry<'a> {
    pub key: &'a YamlNode,
    pub value: &'a YamlNode,
    /// The mapping in which the entry is written, even if `<<` merges it into another.
    pub owner: &'a YamlNode,
}

impl YamlNode {
    /// Parses `text`. This parser has no size limits, so `parse_yaml` must have accepted the text.
    pub fn parse(text: &str) -> Result<Option<Rc<Self>>, ScanError> {
        let body = text.trim_start_matches('\u{feff}');
        let events = Parser::new_from_str(body).collect::<Result<Vec<_>, _>>()?;
        let offsets = Offsets::new(body, text.len() - body.len());
        let mut events = events.into_iter();
        events.find(|(event, _)| matches!(event, Event::DocumentStart(_)));
        Ok(OutlineParser { text, offsets, events, anchors: HashMap::new() }.node(false, 0))
    }

    /// Returns the node that this alias refers to, or the node itself if it is no alias.
    pub fn resolved(&self) -> &Self {
        match &self.kind {
            NodeKind::Alias(target) => target,
            _ => self,
        }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.resolved().kind {
            NodeKind::Scalar(text) => Some(text),
            _ => None,
        }
    }

    /// Returns the items of a list. Any other value counts as a list of one.
    pub fn items(&self) -> Vec<&Self> {
        match &self.resolved().kind {
            NodeKind::Sequence(items) => items.iter().map(|item| &**item).collect(),
            _ => vec![self],
        }
    }

    /// Lists the entries that are written in this mapping itself, without following `<<`.
    pub fn own_entries(&self) -> impl Iterator<Item = YamlEntry<'_>> {
        let owner = self.resolved();
        let children = match &owner.kind {
            NodeKind::Mapping { children, .. } => &children[..],
            _ => &[],
        };
        children.as_chunks().0.iter().map(move |[key, value]| YamlEntry { key, value, owner })
    }

    /// Lists the mapping's own entries, then all those that `<<` merges in, including overridden ones.
    pub fn entries(&self) -> Vec<YamlEntry<'_>> {
        let (merges, mut entries): (Vec<_>, Vec<_>) =
            self.own_entries().partition(|entry| entry.name() == "<<");
        entries.extend(merges.iter().flat_map(|merge| merge.value.items()).flat_map(Self::entries));
        entries
    }

    /// Lists the mapping's entries whose key is `key`. The first is the one that takes effect.
    pub fn named<'a>(&'a self, key: &str) -> impl Iterator<Item = YamlEntry<'a>> {
        self.entries().into_iter().filter(move |entry| entry.name() == key)
    }

    /// Lists this node and every node written inside it, in the order of the text.
    pub fn descendants(&self) -> Vec<&Self> {
        let children = match &self.kind {
            NodeKind::Mapping { children, .. } | NodeKind::Sequence(children) => &children[..],
            NodeKind::Scalar(_) | NodeKind::Alias(_) => &[],
        };
        [self].into_iter().chain(children.iter().flat_map(|child| child.descendants())).collect()
    }
}

impl<'a> YamlEntry<'a> {
    pub fn name(&self) -> &'a str {
        self.key.text().unwrap_or_default()
    }
}

/// Converts the parser's positions, which are lines and characters, to byte offsets.
struct Offsets {
    /// The byte offset of each character, followed by that of the end of the text.
    characters: Vec<usize>,
    /// For each line, the index in `characters` of its first character.
    lines: Vec<usize>,
}

impl Offsets {
    fn new(text: &str, skipped: usize) -> Self {
        let (mut characters, mut lines) = (Vec::new(), vec![0]);
        for (at, character) in text.char_indices() {
            characters.push(skipped + at);
            if character == '\n' || character == '\r' && !text[at..].starts_with("\r\n") {
                lines.push(characters.len());
            }
        }
        characters.push(skipped + text.len());
        Self { characters, lines }
    }

    fn byte(&self, marker: Marker) -> usize {
        let last = self.characters.len() - 1;
        let line = self.lines.get(marker.line().saturating_sub(1));
        self.characters[line.map_or(last, |first| last.min(first + marker.col()))]
    }
}

struct OutlineParser<'a> {
    text: &'a str,
    offsets: Offsets,
    events: std::vec::IntoIter<(Event<'a>, Span)>,
    anchors: HashMap<usize, Rc<YamlNode>>,
}

impl OutlineParser<'_> {
    /// Reads the next node, or returns `None` at the end of a collection. The node before it ends at
    /// `previous`.
    fn node(&mut self, in_flow: bool, previous: usize) -> Option<Rc<YamlNode>> {
        if matches!(self.events.as_slice().first()?.0, Event::MappingEnd | Event::SequenceEnd) {
            return None;
        }
        let (event, span) = self.events.next()?;
        let (start, end) = match &event {
            // The parser places an empty value at the next token. It belongs right after its key's colon.
            Event::Scalar(value, ScalarStyle::Plain, 0, None) if value.is_empty() => {
                let end = previous + usize::from(self.text[previous..].starts_with(':'));
                (end, end)
            }
            _ => {
                let end = self.offsets.byte(span.end);
                (self.start_of_content(&event, self.offsets.byte(span.start)).min(end), end)
            }
        };
        let is_flow = in_flow || self.text[start..].starts_with(['{', '[']);
        let (kind, end, anchor) = match event {
            Event::Alias(anchor) => (NodeKind::Alias(self.anchors.get(&anchor)?.clone()), end, 0),
            Event::Scalar(value, style, anchor, _) => {
                let length = scalar_length(&self.text[start..end], style);
                (NodeKind::Scalar(value.into()), start + length, anchor)
            }
            Event::MappingStart(anchor, _) => {
                let (children, end) = self.children(start, is_flow)?;
                (NodeKind::Mapping { children, is_flow }, end, anchor)
            }
            Event::SequenceStart(anchor, _) => {
                let (children, end) = self.children(start, is_flow)?;
                (NodeKind::Sequence(children), end, anchor)
            }
            _ => return None,
        };
        let node = Rc::new(YamlNode { range: start..end, kind, has_anchor: anchor != 0 });
        if node.has_anchor {
            self.anchors.insert(anchor, node.clone());
        }
        Some(node)
    }

    /// Reads the children of the list or mapping that begins at `start`, and returns them with its end
    /// offset.
    fn children(&mut self, start: usize, is_flow: bool) -> Option<(Vec<Rc<YamlNode>>, usize)> {
        let mut children: Vec<Rc<YamlNode>> = Vec::new();
        while let Some(child) = self.node(is_flow, children.last().map_or(start, |last| last.range.end)) {
            children.push(child);
        }
        self.events.next()?;
        let last = children.last().map(|last| last.range.end);
        if !self.text[start..].starts_with(['{', '[']) {
            return Some((children, last.unwrap_or(start)));
        }
        let bracket = self.skip(last.unwrap_or(start + 1), &[',', ':']);
        Some((children, bracket + usize::from(self.text[bracket..].starts_with(['}', ']']))))
    }

    /// Returns the offset of a node's content, after any anchor, tag or block scalar header that starts at
    /// `at`.
    fn start_of_content(&self, event: &Event<'_>, at: usize) -> usize {
        let (Event::Scalar(.., anchor, tag)
        | Event::MappingStart(anchor, tag)
        | Event::SequenceStart(anchor, tag)) = event
        else {
            return at;
        };
        let properties = usize::from(*anchor != 0) + usize::from(tag.is_some());
        let at = (0..properties).fold(at, |at, _| self.after_property(at));
        if !matches!(event, Event::Scalar(_, ScalarStyle::Literal | ScalarStyle::Folded, ..)) {
            return at;
        }
        self.text.len()
            - self.text[at..].trim_start_matches(|it| !matches!(it, '\r' | '\n')).trim_ascii_start().len()
    }

    /// Returns the offset of the next token after the anchor or tag that starts at `at`.
    fn after_property(&self, at: usize) -> usize {
        let rest = &self.text[at..];
        let length = rest.find([' ', '\t', '\r', '\n', ',', '}', ']']).unwrap_or(rest.len());
        self.skip(at + length, &[])
    }

    /// Returns the first offset from `at` on that is not white space, a comment or one of `punctuation`.
    fn skip(&self, at: usize, punctuation: &[char]) -> usize {
        let mut rest = &self.text[at..];
        loop {
            rest = rest.trim_start_matches(|it: char| it.is_ascii_whitespace() || punctuation.contains(&it));
            if !rest.starts_with('#') {
                return self.text.len() - rest.len();
            }
            rest = rest.trim_start_matches(|it| !matches!(it, '\r' | '\n'));
        }
    }
}

/// Returns the true length of a scalar. The parser's span also covers the spaces and any comment after it.
fn scalar_length(span: &str, style: ScalarStyle) -> usize {
    let quote = match style {
        ScalarStyle::SingleQuoted => '\'',
        ScalarStyle::DoubleQuoted => '"',
        _ => return span.trim_end_matches([' ', '\t', '\r', '\n']).len(),
    };
    let mut characters = span.char_indices().skip(1);
    while let Some((at, character)) = characters.next() {
        let is_escape = if quote == '"' { character == '\\' } else { span[at..].starts_with("''") };
        if is_escape {
            characters.next();
        } else if character == quote {
            return at + 1;
        }
    }
    span.len()
}
