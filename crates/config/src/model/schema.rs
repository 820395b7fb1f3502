//! Schemas and templates, with their files already read.

use std::sync::Arc;

use serde_json::{Value, json};
use smart_default::SmartDefault;

use crate::source::OpenError;

/// The schema that a step's output must meet.
#[derive(Debug, Clone, PartialEq)]
pub struct Schema {
    /// The schema's name or path as the step writes it. It is `custom` for a schema written inline.
    pub name: String,
    pub definition: SchemaDefinition,
    /// True if outputs are checked against the definition. It is false for `plain`, and without a definition.
    pub validate: bool,
    /// The template that goes with the schema, used when the step has none of its own.
    pub template: Option<Template>,
}

/// A step's JSON Schema, as far as it is known when the configuration is loaded.
#[derive(Debug, Clone, PartialEq)]
pub enum SchemaDefinition {
    /// The schema has a name but no definition, so the output is free text.
    None,
    /// A JSON Schema that was parsed when the configuration was loaded.
    Json(Arc<Value>),
    /// Liquid that renders to the schema's JSON when the step runs.
    Liquid(String),
    /// Why the schema cannot be used. The step fails with this message when it is reached.
    Unavailable(String),
}

/// A prompt for a model, or a template that shows a step's result.
#[derive(Debug, Clone, PartialEq, Eq, SmartDefault)]
pub struct Template {
    /// The text, or why its file could not be read: the step fails with that message when it is reached.
    #[default(Ok(String::new()))]
    pub text: Result<String, UnusableFile>,
    #[default(Syntax::Liquid)]
    pub syntax: Syntax,
    /// The path of the template's file as the configuration writes it. It is `None` for an inline template.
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
    /// Liquid, the language of inline templates and of most files.
    Liquid,
    /// Jinja: files ending in `.j2` or `.jinja`, and the built-in templates.
    Jinja,
}

impl Syntax {
    pub(crate) fn of_file(path: &str) -> Self {
        if path.ends_with(".j2") || path.ends_with(".jinja") { Self::Jinja } else { Self::Liquid }
    }
}

impl Template {
    /// Makes a template from Liquid text that is written in the configuration itself.
    pub fn liquid(text: impl Into<String>) -> Self {
        Self { text: Ok(text.into()), syntax: Syntax::Liquid, file: None }
    }

    /// Returns `{file}` or `{content}`, which is how the `template` field of a finding shows the template.
    pub fn as_written(&self) -> Value {
        match &self.file {
            Some(file) => json!({ "file": file }),
            None => json!({ "content": self.text.as_deref().unwrap_or_default() }),
        }
    }
}
