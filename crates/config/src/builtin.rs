//! The files under `defaults/`, embedded in the binary.

use std::sync::Arc;

use crate::source::{Document, PathBase};

macro_rules! bundled {
    ($path:literal) => {
        include_str!(concat!("../../../defaults/", $path))
    };
}

pub const DEFAULT_CONFIG: &str = bundled!(".visor.yaml");

/// The prompt for an `ai` step that has no prompt of its own and is not named after a built-in step.
pub(crate) const GENERAL_REVIEW: &str = bundled!("prompts/general-review.liquid");

/// A built-in output schema that a step can name in `schema`, with the template that shows its result.
pub(crate) struct BundledSchema {
    pub name: &'static str,
    pub json: &'static str,
    pub template: Option<&'static str>,
}

pub(crate) const SCHEMAS: [BundledSchema; 4] = [
    BundledSchema {
        name: "code-review",
        json: bundled!("schemas/code-review.json"),
        template: Some(bundled!("templates/code-review.j2")),
    },
    BundledSchema {
        name: "overview",
        json: bundled!("schemas/overview.json"),
        template: Some(bundled!("templates/overview.j2")),
    },
    BundledSchema {
        name: "issue-assistant",
        json: bundled!("schemas/issue-assistant.json"),
        template: Some(bundled!("templates/issue-assistant.j2")),
    },
    BundledSchema { name: "plain", json: bundled!("schemas/plain.json"), template: None },
];

pub(crate) fn configuration() -> Arc<Document> {
    Document::new("default", DEFAULT_CONFIG, PathBase::BuiltIn)
}
