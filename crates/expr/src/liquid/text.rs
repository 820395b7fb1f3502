//! Text that records which parts are interpolated values, so a shell script can treat them as data.

use std::ops::Range;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Object, ObjectRepr};

use crate::error::Result;
use crate::limits::check_size;

/// A template's output, or a string made by `capture`, `raw` or a `shell_escape` filter.
#[derive(Debug, Clone, Default)]
pub struct MarkedText {
    text: String,
    /// The parts that are interpolated values. The template's author wrote the rest.
    values: Vec<ValueSpan>,
    /// True if the `raw` filter was applied, so what the author wrote stays shell code when this is printed.
    is_raw: bool,
}

#[derive(Debug, Clone)]
struct ValueSpan {
    range: Range<usize>,
    before_escaping: Option<Arc<str>>,
}

/// One part of a [`MarkedText`], with where it came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextPiece<'a> {
    /// Text that the template's author wrote, or marked as `raw`.
    Code(&'a str),
    Value(&'a str),
    /// A value that a `shell_escape` filter has put in quotes.
    Escaped {
        escaped: &'a str,
        original: &'a str,
    },
}

impl MarkedText {
    /// Returns the result of a `shell_escape` filter, which also remembers the value before it was escaped.
    pub fn escaped(escaped: String, original: &str) -> Self {
        let span = ValueSpan { range: 0..escaped.len(), before_escaping: Some(original.into()) };
        MarkedText { text: escaped, values: vec![span], is_raw: false }
    }

    pub fn into_raw(self) -> Self {
        MarkedText { is_raw: true, ..self }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// Returns roughly how many bytes of memory the text uses.
    pub fn weight(&self) -> usize {
        self.text.len() + self.values.len() * size_of::<ValueSpan>()
    }

    pub fn push(&mut self, piece: TextPiece<'_>) -> Result<()> {
        let (text, before_escaping) = match piece {
            TextPiece::Code(text) | TextPiece::Value(text) => (text, None),
            TextPiece::Escaped { escaped, original } => (escaped, Some(original.into())),
        };
        check_size(self.weight() + text.len(), "the template's output")?;
        let start = self.text.len();
        self.text.push_str(text);
        if !matches!(piece, TextPiece::Code(_)) {
            self.values.push(ValueSpan { range: start..self.text.len(), before_escaping });
        }
        Ok(())
    }

    /// Appends `other`, preserving which parts are the author's code and which are interpolated values.
    pub fn extend(&mut self, other: &MarkedText) -> Result<()> {
        other.pieces().into_iter().try_for_each(|piece| self.push(piece))
    }

    /// Appends `other` as `{{ other }}` does. Unless `other` is raw, all its parts become values.
    pub fn print(&mut self, other: &MarkedText) -> Result<()> {
        if other.text.is_empty() && other.values.is_empty() && !other.is_raw {
            return self.push(TextPiece::Value(""));
        }
        other.pieces().into_iter().try_for_each(|piece| match piece {
            TextPiece::Code(text) if !other.is_raw => self.push(TextPiece::Value(text)),
            piece => self.push(piece),
        })
    }

    /// Returns the text without the white space at its start, its end or both.
    pub fn trimmed(&self, start: bool, end: bool) -> MarkedText {
        let from = if start { self.text.len() - self.text.trim_start().len() } else { 0 };
        let to = if end { self.text.trim_end().len().max(from) } else { self.text.len() };
        let clip = |offset: usize| offset.clamp(from, to) - from;
        let values = self
            .values
            .iter()
            .map(|span| ValueSpan { range: clip(span.range.start)..clip(span.range.end), ..span.clone() });
        MarkedText { text: self.text[from..to].to_owned(), values: values.collect(), is_raw: false }
    }

    pub fn pieces(&self) -> Vec<TextPiece<'_>> {
        let mut pieces = Vec::new();
        let mut end = 0;
        for ValueSpan { range, before_escaping } in &self.values {
            pieces.push(TextPiece::Code(&self.text[end..range.start]));
            let text = &self.text[range.clone()];
            pieces.push(match before_escaping {
                Some(original) => TextPiece::Escaped { escaped: text, original },
                None => TextPiece::Value(text),
            });
            end = range.end;
        }
        pieces.push(TextPiece::Code(&self.text[end..]));
        pieces.retain(|piece| *piece != TextPiece::Code(""));
        pieces
    }
}

impl Object for MarkedText {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

impl From<MarkedText> for Value {
    fn from(text: MarkedText) -> Value {
        Value::from_object(text)
    }
}
