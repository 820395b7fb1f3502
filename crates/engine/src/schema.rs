//! Checks values against JSON Schemas.

use jsonschema::ValidationError;
use serde_json::Value;

#[derive(Debug, thiserror::Error)]
#[error("invalid JSON Schema: {0}")]
pub struct InvalidSchema(#[from] Box<ValidationError<'static>>);

/// Describes the first few ways in which `value` does not match `schema`. Returns `None` if it matches.
pub fn mismatch(schema: &Value, value: &Value) -> Result<Option<String>, InvalidSchema> {
    const SHOWN: usize = 3;
    let validator = jsonschema::validator_for(schema).map_err(Box::new)?;
    // The wrong value can be megabytes long, so the message gives its path and leaves the value out.
    let describe = |error: ValidationError| match error.instance_path().as_str() {
        "" => error.masked().to_string(),
        path => format!("at {path}, {}", error.masked()),
    };
    let complaints: Vec<_> = validator.iter_errors(value).take(SHOWN).map(describe).collect();
    Ok((!complaints.is_empty()).then(|| complaints.join("; ")))
}
