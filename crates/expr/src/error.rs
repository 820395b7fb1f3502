//! The errors of JavaScript snippets and templates.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A failed evaluation. It displays as its message, followed by the position if there is one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}{}", position.map(|position| format!(" ({position})")).unwrap_or_default())]
pub struct ExprError {
    pub kind: ExprErrorKind,
    /// What went wrong, without the position.
    pub message: String,
    /// Where in the snippet or template the error is, if that is known.
    pub position: Option<SourcePosition>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExprErrorKind {
    /// The source does not parse.
    Syntax,
    /// The snippet threw, or the template could not use a value.
    Thrown,
    /// A limit on time, memory, depth or size was reached.
    Limit,
    /// The JavaScript worker could not be started, or broke.
    Worker,
}

/// A place in a snippet or a template. Both numbers count from 1, and the column counts characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourcePosition {
    pub line: usize,
    pub column: usize,
}

pub(crate) type Result<T, E = ExprError> = std::result::Result<T, E>;

impl ExprError {
    fn new(kind: ExprErrorKind, message: impl Into<String>) -> Self {
        ExprError { kind, message: message.into(), position: None }
    }

    pub(crate) fn syntax(message: impl Into<String>) -> Self {
        Self::new(ExprErrorKind::Syntax, message)
    }

    pub(crate) fn thrown(message: impl Into<String>) -> Self {
        Self::new(ExprErrorKind::Thrown, message)
    }

    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self::new(ExprErrorKind::Limit, message)
    }

    pub(crate) fn too_deep(what: &str, levels: usize) -> Self {
        Self::limit(format!("{what} is nested deeper than the limit of {levels}"))
    }

    pub(crate) fn worker(message: impl Into<String>) -> Self {
        Self::new(ExprErrorKind::Worker, message)
    }

    pub(crate) fn at(self, position: Option<SourcePosition>) -> Self {
        ExprError { position, ..self }
    }
}

impl SourcePosition {
    /// Returns the line and column of the byte at `offset` in `source`.
    pub(crate) fn of(source: &str, offset: usize) -> Option<Self> {
        let before = source.get(..offset)?;
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = before.matches('\n').count() + 1;
        Some(Self { line, column: before[line_start..].chars().count() + 1 })
    }
}

impl fmt::Display for SourcePosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}
