//! Finds the line and column at which a key or value is written.

use std::collections::HashMap;

use saphyr::{LoadableYamlNode, MarkedYaml, Marker, YamlData};

use super::spellings;
use crate::path::Segment;

/// A line and a column in a file, both counted from 1.
pub(crate) type Point = (usize, usize);

#[derive(Debug, Clone, Copy)]
pub(crate) struct TextSpan {
    pub start: Point,
    pub end: Point,
}

/// The positions in the text of one YAML node and of all the nodes inside it.
#[derive(Debug)]
pub(crate) struct Marks {
    pub key: TextSpan,
    /// The span of a scalar value. Other values have none, because messages point at their key instead.
    pub scalar: Option<TextSpan>,
    children: HashMap<Segment, Marks>,
}

impl Marks {
    /// Parses the positions in `text`. This parser has no size limits, so `parse_yaml` must have accepted the
    /// text.
    pub fn of(text: &str) -> Option<Self> {
        let documents = MarkedYaml::load_from_str(text).ok()?;
        let root = documents.first()?;
        Some(Self::of_node(TextSpan { start: point(root.span.start), end: point(root.span.start) }, root))
    }

    fn of_node(key: TextSpan, node: &MarkedYaml<'_>) -> Self {
        let mut children = HashMap::new();
        match &node.data {
            YamlData::Sequence(items) => {
                let marks = items.iter().map(|item| Self::of_node(span(item), item));
                children.extend(marks.enumerate().map(|(at, marks)| (Segment::Index(at), marks)));
            }
            YamlData::Mapping(entries) => {
                for (name, value) in entries {
                    let marks = Self::of_node(span(name), value);
                    match key_text(name) {
                        Some(name) if name == "<<" => marks.merge_into(&mut children),
                        Some(name) => drop(children.insert(Segment::Key(name), marks)),
                        None => {}
                    }
                }
            }
            _ => return Self { key, scalar: Some(span(node)).filter(|at| at.end > at.start), children },
        }
        Self { key, scalar: None, children }
    }

    fn merge_into(self, children: &mut HashMap<Segment, Marks>) {
        for (segment, marks) in self.children {
            match segment {
                Segment::Index(_) => marks.merge_into(children),
                key => drop(children.entry(key).or_insert(marks)),
            }
        }
    }

    /// Returns the node at `path`, or its closest ancestor, and how many segments were found. A key is also
    /// looked for under its old spelling, because the file may use that.
    pub fn find(&self, path: &[Segment]) -> (&Self, usize) {
        let Some((first, rest)) = path.split_first() else { return (self, 0) };
        let old = match first {
            Segment::Key(key) => spellings::old_name(key).map(|old| Segment::Key(old.into())),
            Segment::Index(_) => None,
        };
        let children = old.iter().chain([first]).filter_map(|segment| self.children.get(segment));
        let deepest = children.map(|child| child.find(rest)).max_by_key(|(_, depth)| *depth);
        deepest.map_or((self, 0), |(marks, depth)| (marks, depth + 1))
    }
}

fn key_text(key: &MarkedYaml<'_>) -> Option<String> {
    let number = || key.data.as_integer().map(|number| number.to_string());
    key.data.as_str().map(String::from).or_else(number)
}

fn point(marker: Marker) -> Point {
    (marker.line(), marker.col() + 1)
}

fn span(node: &MarkedYaml<'_>) -> TextSpan {
    TextSpan { start: point(node.span.start), end: point(node.span.end) }
}
