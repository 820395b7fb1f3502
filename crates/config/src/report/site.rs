//! Records what a message points at. The line and column are looked up only if the message is shown.

use std::sync::Arc;

use crate::{
    YamlError,
    path::KeyPath,
    source::{Document, Point, TextSpan},
};

/// The file, and the key or value in it, that a message points at.
#[derive(Clone)]
pub(crate) struct NoteSite {
    pub document: Arc<Document>,
    pub path: KeyPath,
    highlight: Highlight,
}

#[derive(Clone)]
enum Highlight {
    File,
    Point(Point),
    Key,
    Value,
    Within { text: String, point: Point },
}

impl NoteSite {
    /// Points at a whole file, which need not be YAML.
    pub fn file(document: &Arc<Document>) -> Self {
        Self { document: document.clone(), path: KeyPath::default(), highlight: Highlight::File }
    }

    /// Points at a line and column of a file, which need not be YAML.
    pub fn point(document: &Arc<Document>, point: Point) -> Self {
        Self { highlight: Highlight::Point(point), ..Self::file(document) }
    }

    /// Points at the position of a YAML error, or at the whole file if the error has none.
    pub fn of_error(document: &Arc<Document>, error: &YamlError) -> Self {
        error.position.map_or_else(|| Self::file(document), |point| Self::point(document, point))
    }

    pub fn value(document: &Arc<Document>, path: KeyPath) -> Self {
        Self { document: document.clone(), path, highlight: Highlight::Value }
    }

    pub fn child(&self, key: &str) -> Self {
        Self::value(&self.document, self.path.key(key))
    }

    /// Points at the key of this value instead of the value itself.
    pub fn at_key(self) -> Self {
        Self { highlight: Highlight::Key, ..self }
    }

    /// Points at a line and column within `text`, the string that is written at this site.
    pub fn within(self, text: &str, point: Point) -> Self {
        match self.highlight {
            Highlight::File => Self { highlight: Highlight::Point(point), ..self },
            _ => Self { highlight: Highlight::Within { text: text.into(), point }, ..self },
        }
    }

    /// Looks up where the highlighted text starts and ends. A whole file has no span.
    pub(super) fn span(&self) -> Option<TextSpan> {
        match &self.highlight {
            Highlight::File => None,
            Highlight::Point(point) => Some((*point, *point)),
            Highlight::Key => Some(self.document.find(&self.path)?.key),
            Highlight::Value => Some(self.document.find(&self.path)?.value_span()),
            Highlight::Within { text, point } => {
                let whole = self.document.find(&self.path)?.value_span();
                Some(self.document.point_within(whole, text, *point).map_or(whole, |point| (point, point)))
            }
        }
    }
}
