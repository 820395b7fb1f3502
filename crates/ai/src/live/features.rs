//! The optional parts of a request, which are left out for servers that support only part of an API.

use crate::ModelFailure;

/// Which optional parts are still sent. Each is switched off once the server rejects a request because of it.
#[derive(Clone, Copy)]
pub(crate) struct OptionalFeatures {
    pub native_schema: bool,
    pub tools: bool,
    pub hints: bool,
}

impl OptionalFeatures {
    pub const ALL: Self = Self { native_schema: true, tools: true, hints: true };

    /// Switches off the feature that the server's error mentions, and returns the feature's name.
    pub fn drop_refused(&mut self, cause: &ModelFailure) -> Option<&'static str> {
        let ModelFailure::Status { status: 400 | 422, message } = cause else { return None };
        let message = message.to_lowercase();
        let schema_words = [
            "schema",
            "response_format",
            "text.format",
            "output_config",
            "outputconfig",
            "mime type",
            "grammar",
        ];
        let candidates: [(&mut bool, &[&str], _); 3] = [
            (&mut self.native_schema, &schema_words, "structured output"),
            (&mut self.tools, &["tool", "function call"], "tools"),
            (&mut self.hints, &["store", "cach", "encrypted"], "cache and storage hints"),
        ];
        let (enabled, _, name) = candidates
            .into_iter()
            .find(|(enabled, words, _)| **enabled && words.iter().any(|word| message.contains(word)))?;
        *enabled = false;
        Some(name)
    }
}
