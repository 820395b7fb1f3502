//! Schemas and templates, with their files already read.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::source::OpenError;

/// The shape of a step's output.
#[derive(Debug, Clone, PartialEq)]
pub struct Schema {
    /// The name or path as written; `custom` for a schema written inline.
    pub name: String,
    /// The JSON Schema.
    pub definition: SchemaDefinition,
    /// Whether outputs are checked against the definition; false for `plain` and for names that have none.
    pub validate: bool,
    /// The template that goes with the schema, used when the step has none of its own.
    pub template: Option<Template>,
}

/// What is known of a JSON Schema at load.
#[derive(Debug, Clone, PartialEq)]
pub enum SchemaDefinition {
    /// The name is only a label: the output is free text.
    None,
    /// The schema itself.
    Json(Arc<Value>),
    /// Liquid that renders to the schema's JSON when the step runs.
    Liquid(String),
    /// Why the schema cannot be used. The step fails with this message when it is reached.
    Unavailable(String),
}

impl Schema {
    /// The JSON Schema, if it is known at load.
    pub fn json(&self) -> Option<&Arc<Value>> {
        match &self.definition {
            SchemaDefinition::Json(json) => Some(json),
            _ => None,
        }
    }
}

/// A prompt or a result template.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Template {
    /// The text, or why its file could not be read: the step fails with that message when it is reached.
    pub text: Result<String, UnusableFile>,
    /// The language of the text.
    pub syntax: Syntax,
    /// The file that the text came from, as written.
    pub file: Option<String>,
}

/// A file that a step names could not be opened when the configuration was loaded.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the {purpose} file cannot be used: {cause}")]
pub struct UnusableFile {
    /// What the file is for: `prompt`, `template` or `schema`.
    pub(crate) purpose: &'static str,
    pub(crate) cause: OpenError,
}

/// A template language.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// Liquid.
    Liquid,
    /// Jinja: files ending in `.j2` or `.jinja`, and the built-in templates.
    Jinja,
}

impl Syntax {
    /// The language of the file at `path`.
    pub(crate) fn of_file(path: &str) -> Self {
        if path.ends_with(".j2") || path.ends_with(".jinja") { Self::Jinja } else { Self::Liquid }
    }
}

impl Template {
    /// Inline Liquid.
    pub fn liquid(text: impl Into<String>) -> Self {
        Self { text: Ok(text.into()), syntax: Syntax::Liquid, file: None }
    }

    /// `{file}` or `{content}`, as a finding's `template` field shows it.
    pub fn as_written(&self) -> Value {
        match &self.file {
            Some(file) => json!({ "file": file }),
            None => json!({ "content": self.text.as_deref().unwrap_or_default() }),
        }
    }
}

impl Default for Template {
    fn default() -> Self {
        Self::liquid("")
    }
}
