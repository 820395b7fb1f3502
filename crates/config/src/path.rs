//! Paths to values inside a YAML document, such as `steps.lint.depends_on[1]`.

use std::fmt;

use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Segment {
    Key(String),
    Index(usize),
}

impl Segment {
    /// Returns the child of `value` that this segment names. A single value counts as the first item of a
    /// list.
    pub fn follow<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Key(key) => value.get(key),
            Self::Index(0) if !value.is_array() => Some(value),
            Self::Index(index) => value.get(index),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct KeyPath(pub Vec<Segment>);

impl KeyPath {
    pub fn key(&self, key: &str) -> Self {
        self.then(Segment::Key(key.into()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.then(Segment::Index(index))
    }

    fn then(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    /// Returns the value at this path in `tree`, even if it is null.
    pub fn find_in<'a>(&self, tree: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(tree, |value, segment| segment.follow(value))
    }

    /// Returns how many leading segments of this path exist in `tree`.
    pub fn depth_in(&self, tree: &Value) -> usize {
        let mut value = tree;
        for (depth, segment) in self.0.iter().enumerate() {
            let Some(next) = segment.follow(value) else { return depth };
            value = next;
        }
        self.0.len()
    }

    /// Returns the mapping keys in this path, leaving out the list positions.
    pub fn keys(&self) -> Vec<&str> {
        let keys = self.0.iter().filter_map(|segment| match segment {
            Segment::Key(key) => Some(key.as_str()),
            Segment::Index(_) => None,
        });
        keys.collect()
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Key(key) if depth == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
                Segment::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}
