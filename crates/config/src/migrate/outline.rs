//! A YAML text as a tree of byte ranges, with its aliases still visible.

use std::{collections::HashMap, ops::Range, rc::Rc};

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, Span};

/// A value, and where it is written.
pub(super) struct YamlNode {
    /// Without its anchor, its tag, or the header of a block scalar.
    pub range: Range<usize>,
    pub kind: NodeKind,
    pub has_anchor: bool,
}

pub(super) enum NodeKind {
    Scalar(String),
    /// Keys and values in turn.
    Mapping {
        children: Vec<Rc<YamlNode>>,
        is_flow: bool,
    },
    Sequence(Vec<Rc<YamlNode>>),
    Alias(Rc<YamlNode>),
}

/// A key with its value.
#[derive(Clone, Copy)]
pub(super) struct YamlEntry<'a> {
    pub key: &'a YamlNode,
    pub value: &'a YamlNode,
    /// The mapping in which it is written, which `<<` may have merged into another.
    pub owner: &'a YamlNode,
}

impl YamlNode {
    /// Call this only on text that has been parsed within the limits: this parser has none.
    pub fn parse(text: &str) -> Result<Option<Rc<Self>>, ScanError> {
        let body = text.trim_start_matches('\u{feff}');
        let events = Parser::new_from_str(body).collect::<Result<Vec<_>, _>>()?;
        let offsets = Offsets::new(body, text.len() - body.len());
        let mut events = events.into_iter();
        events.find(|(event, _)| matches!(event, Event::DocumentStart(_)));
        Ok(OutlineParser { text, offsets, events, anchors: HashMap::new() }.node(false, 0))
    }

    /// What an alias stands for, else the node itself.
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

    /// The items of a list. Any other value counts as a list of one.
    pub fn items(&self) -> Vec<&Self> {
        match &self.resolved().kind {
            NodeKind::Sequence(items) => items.iter().map(|item| &**item).collect(),
            _ => vec![self],
        }
    }

    /// The entries written in this mapping itself.
    pub fn own_entries(&self) -> impl Iterator<Item = YamlEntry<'_>> {
        let owner = self.resolved();
        let children = match &owner.kind {
            NodeKind::Mapping { children, .. } => &children[..],
            _ => &[],
        };
        children.as_chunks().0.iter().map(move |[key, value]| YamlEntry { key, value, owner })
    }

    /// Its own entries, then those that `<<` brings in, overridden or not.
    pub fn entries(&self) -> Vec<YamlEntry<'_>> {
        let (merges, mut entries): (Vec<_>, Vec<_>) =
            self.own_entries().partition(|entry| entry.name() == "<<");
        entries.extend(merges.iter().flat_map(|merge| merge.value.items()).flat_map(Self::entries));
        entries
    }

    /// Every entry called `key`; the one in force comes first.
    pub fn named<'a>(&'a self, key: &str) -> impl Iterator<Item = YamlEntry<'a>> {
        self.entries().into_iter().filter(move |entry| entry.name() == key)
    }

    /// The node and all that is written inside it, in the order of the text.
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

    pub fn is_in_flow(&self) -> bool {
        matches!(self.owner.kind, NodeKind::Mapping { is_flow: true, .. })
    }

    pub fn has_sibling(&self, name: &str) -> bool {
        self.owner.own_entries().any(|entry| entry.name() == name)
    }
}

/// Turns the parser's lines and characters into bytes.
struct Offsets {
    /// Where each character starts, and then where the text ends.
    characters: Vec<usize>,
    /// The first character of each line.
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
    /// The next node, or none at the end of a collection. `previous` is where the one before it ends.
    fn node(&mut self, in_flow: bool, previous: usize) -> Option<Rc<YamlNode>> {
        if matches!(self.events.as_slice().first()?.0, Event::MappingEnd | Event::SequenceEnd) {
            return None;
        }
        let (event, span) = self.events.next()?;
        let (start, end) = match &event {
            // The parser puts a missing value where the next thing starts.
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

    /// What the collection at `start` holds, and where it ends.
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

    /// Passes over the anchor, the tag and the header of the node that starts at `at`.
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

    /// The start of what follows the anchor or tag at `at`.
    fn after_property(&self, at: usize) -> usize {
        let rest = &self.text[at..];
        let length = rest.find([' ', '\t', '\r', '\n', ',', '}', ']']).unwrap_or(rest.len());
        self.skip(at + length, &[])
    }

    /// Passes over white space, comments and `punctuation`.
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

/// The parser's span of a scalar runs on over the spaces, and even the comment, that follow it.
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
