//! Defines a message about a configuration, with its position, and renders it for a terminal.

use std::{fmt, ops::Range};

use annotate_snippets::{AnnotationKind, Group, Origin, Renderer, Snippet};
use serde::Serialize;

/// How many characters of a long source line are shown on either side of the mistake.
const EXCERPT_REACH: usize = 200;

/// Whether a diagnostic stops the run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The configuration cannot run.
    #[default]
    Error,
    /// The configuration runs despite the problem.
    Warning,
}

/// One mistake. `Display` gives it on one line, and [`Diagnostic::render`] also quotes the file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnostic {
    #[serde(rename = "severity")]
    pub level: Level,
    pub message: String,
    /// Advice on how to correct the problem.
    pub help: Option<String>,
    /// The file with the problem: a path from the repository's root, an absolute path, a URL, or `default`.
    pub file: Option<String>,
    /// The line of the problem, counted from 1.
    pub line: Option<usize>,
    /// The column at which the problem starts, counted in characters from 1.
    pub column: Option<usize>,
    /// The column just after the last character of the problem on its line.
    pub end_column: Option<usize>,
    /// The path of the key that has the problem, such as `steps.lint.timeout`.
    pub key: Option<String>,
    /// The source line, and the bytes of it to underline.
    #[serde(skip)]
    pub(super) excerpt: Option<(String, Range<usize>)>,
}

impl Diagnostic {
    /// Makes a diagnostic that points at no file.
    pub fn new(level: Level, message: impl Into<String>) -> Self {
        Self { level, message: message.into(), ..Self::default() }
    }

    /// Points the message at a span of `text`, given as lines and columns from 1.
    pub(super) fn at(self, text: &str, start: (usize, usize), end: (usize, usize)) -> Self {
        // An error at the end of the text may point past the last line, so the last line is used instead.
        let Some((line, source)) = (1..).zip(text.lines()).take(start.0).last() else { return self };
        let length = source.chars().count();
        let column = if line == start.0 { start.1.clamp(1, length + 1) } else { length + 1 };
        let end_column = if end.0 > start.0 { length + 1 } else { end.1.min(length + 1) }.max(column + 1);

        let skipped = column.saturating_sub(EXCERPT_REACH);
        let excerpt: String = without_keys(source).chars().skip(skipped).take(2 * EXCERPT_REACH).collect();
        let byte = |column: usize| {
            excerpt.char_indices().nth(column - 1 - skipped).map_or(excerpt.len(), |(at, _)| at)
        };
        let marked = byte(column)..byte(end_column);
        let excerpt = Some((excerpt, marked));
        Self { line: Some(line), column: Some(column), end_column: Some(end_column), excerpt, ..self }
    }

    /// Renders the message above its source line, as a compiler does. `styled` adds ANSI colours.
    pub fn render(&self, styled: bool) -> String {
        let level = match self.level {
            Level::Error => annotate_snippets::Level::ERROR,
            Level::Warning => annotate_snippets::Level::WARNING,
        };
        let mut group = Group::with_title(level.primary_title(&self.message));
        if let (Some((source, marked)), Some(line)) = (&self.excerpt, self.line) {
            let snippet = Snippet::source(source).line_start(line).path(self.file.as_deref());
            group = group.element(snippet.annotation(AnnotationKind::Primary.span(marked.clone())));
        } else if let Some(file) = &self.file {
            group = group.element(Origin::path(file));
        }
        if let Some(help) = &self.help {
            group = group.element(annotate_snippets::Level::HELP.message(help));
        }
        if styled { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

/// Masks the values of `apiKey` and `secretAccessKey` in a source line, with one star for each character.
fn without_keys(line: &str) -> String {
    let mut shown = String::with_capacity(line.len());
    let mut is_secret = false;
    for character in line.chars() {
        is_secret &= !matches!(character, ',' | '}');
        shown.push(if is_secret && character != ' ' { '*' } else { character });
        if character == ':' {
            let key = shown.trim_end_matches([':', '"', '\'']);
            is_secret |= ["apiKey", "api_key", "secretAccessKey"].iter().any(|name| key.ends_with(name));
        }
    }
    shown
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line, self.column) {
            (Some(file), Some(line), Some(column)) => write!(f, "{file}:{line}:{column}: ")?,
            (Some(file), ..) => write!(f, "{file}: ")?,
            _ => {}
        }
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

/// A configuration that cannot run. `Display` renders every diagnostic, without styles.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.render(false))]
pub struct LoadError {
    /// The errors, of which there is at least one, followed by any warnings.
    pub diagnostics: Vec<Diagnostic>,
}

impl LoadError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { diagnostics: vec![Diagnostic::new(Level::Error, message)] }
    }

    pub(crate) fn cannot_load(cause: impl fmt::Display) -> Self {
        Self::new(format!("cannot load the configuration: {cause}"))
    }

    /// Renders every diagnostic with its source line. `styled` adds ANSI colours.
    pub fn render(&self, styled: bool) -> String {
        let rendered: Vec<_> = self.diagnostics.iter().map(|diagnostic| diagnostic.render(styled)).collect();
        rendered.join("\n\n")
    }
}
