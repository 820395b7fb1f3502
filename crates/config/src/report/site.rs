//! A place in a file, held in a form that costs nothing until it has to be shown.

use std::sync::Arc;

use crate::{
    YamlError,
    path::KeyPath,
    source::{Document, Point},
};

/// What a message points at.
#[derive(Clone)]
pub(crate) struct Site {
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

impl Site {
    /// A whole file, which need not be YAML.
    pub fn file(document: &Arc<Document>) -> Self {
        Self { document: document.clone(), path: KeyPath::default(), highlight: Highlight::File }
    }

    /// A line and column of a file, which need not be YAML.
    pub fn point(document: &Arc<Document>, point: Point) -> Self {
        Self { highlight: Highlight::Point(point), ..Self::file(document) }
    }

    /// Where the parser stopped, or the whole file if it does not say.
    pub fn of_error(document: &Arc<Document>, error: &YamlError) -> Self {
        error.position.map_or_else(|| Self::file(document), |point| Self::point(document, point))
    }

    pub fn key(document: &Arc<Document>, path: KeyPath) -> Self {
        Self { document: document.clone(), path, highlight: Highlight::Key }
    }

    pub fn value(document: &Arc<Document>, path: KeyPath) -> Self {
        Self { document: document.clone(), path, highlight: Highlight::Value }
    }

    /// The key of this value.
    pub fn at_key(self) -> Self {
        Self { highlight: Highlight::Key, ..self }
    }

    /// A point in `text`, which is what is written at this site.
    pub fn within(self, text: &str, point: Point) -> Self {
        match self.highlight {
            Highlight::File => Self { highlight: Highlight::Point(point), ..self },
            _ => Self { highlight: Highlight::Within { text: text.into(), point }, ..self },
        }
    }

    /// The start and the end.
    pub(super) fn span(&self) -> Option<(Point, Point)> {
        match &self.highlight {
            Highlight::File => None,
            Highlight::Point(point) => Some((*point, *point)),
            Highlight::Key => self.document.key_span(&self.path),
            Highlight::Value => self.document.value_span(&self.path),
            Highlight::Within { text, point } => match self.document.point_within(&self.path, text, *point) {
                Some(point) => Some((point, point)),
                None => self.document.value_span(&self.path),
            },
        }
    }
}
