//! The time at which a step ended, which the engine adds to each output that is an object.

use serde_json::{Map, Value};

const KEY: &str = "ts";
/// The key that gets the timestamp if the step's output already has a `ts` field.
const FALLBACK_KEY: &str = "_engine_ts";

pub(crate) fn add(output: &mut Map<String, Value>) {
    let key = if output.contains_key(KEY) { FALLBACK_KEY } else { KEY };
    output.insert(key.to_owned(), chrono::Utc::now().timestamp_millis().into());
}

/// Returns the output's own `ts` if that is a number, or else the engine's timestamp.
pub(crate) fn of(output: &Value) -> Option<i64> {
    output[KEY].as_i64().or(output[FALLBACK_KEY].as_i64())
}

/// Removes the timestamp that the engine added to a step's output. A `ts` field of the step's own stays.
pub fn remove_timestamp(output: &mut Map<String, Value>) {
    output.shift_remove(if output.contains_key(FALLBACK_KEY) { FALLBACK_KEY } else { KEY });
}
