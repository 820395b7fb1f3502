//! Finds the line and column at which a key or value is written.

use saphyr::{MarkedYamlOwned, Marker};

use super::spellings;
use crate::path::Segment;

/// A line and a column in a file, both counted from 1.
pub(crate) type Point = (usize, usize);

/// The start and the end of a piece of text.
pub(crate) type TextSpan = (Point, Point);

/// A YAML value with the position of its key. A list item has no key, so its own position is used.
#[derive(Clone, Copy)]
pub(crate) struct Marked<'a> {
    pub key: TextSpan,
    value: &'a MarkedYamlOwned,
}

impl<'a> Marked<'a> {
    pub fn root(value: &'a MarkedYamlOwned) -> Self {
        let (start, _) = span(value);
        Self { key: (start, start), value }
    }

    /// Returns the span of a scalar. For a list, a mapping or an empty value, it returns the span of the key.
    pub fn value_span(self) -> TextSpan {
        let (start, end) = span(self.value);
        let is_collection = self.value.data.is_sequence() || self.value.data.is_mapping();
        if is_collection || end <= start { self.key } else { (start, end) }
    }

    /// Returns the value at `path`, or its closest ancestor, and how many segments were found. A key is also
    /// looked for under its old spelling, because the file may use that.
    pub fn find(self, path: &[Segment]) -> (Self, usize) {
        let Some((first, rest)) = path.split_first() else { return (self, 0) };
        let (old, current) = match first {
            Segment::Key(key) => {
                (spellings::old_name(key).and_then(|old| entry(self.value, old)), entry(self.value, key))
            }
            Segment::Index(at) => {
                (None, self.value.data.as_sequence_get(*at).map(|value| Self { key: span(value), value }))
            }
        };
        let found = old.into_iter().chain(current).map(|child| child.find(rest));
        found.max_by_key(|(_, depth)| *depth).map_or((self, 0), |(deepest, depth)| (deepest, depth + 1))
    }
}

/// Finds the key `name` in a mapping, or else in the mappings that its `<<` merges in.
fn entry<'a>(mapping: &'a MarkedYamlOwned, name: &str) -> Option<Marked<'a>> {
    let entries = mapping.data.as_mapping()?;
    let own = |name: &str| entries.iter().find(|(key, _)| is_named(key, name));
    if let Some((key, value)) = own(name) {
        return Some(Marked { key: span(key), value });
    }
    let (_, merged) = own("<<")?;
    let bases = merged.data.as_vec().map_or(std::slice::from_ref(merged), Vec::as_slice);
    bases.iter().find_map(|base| entry(base, name))
}

fn is_named(key: &MarkedYamlOwned, name: &str) -> bool {
    key.data.as_str() == Some(name) || key.data.as_integer().is_some_and(|number| number.to_string() == name)
}

fn span(node: &MarkedYamlOwned) -> TextSpan {
    let point = |marker: Marker| (marker.line(), marker.col() + 1);
    (point(node.span.start), point(node.span.end))
}
