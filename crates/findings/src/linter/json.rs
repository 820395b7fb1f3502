//! Finds a report's JSON documents among the other lines that a command prints.

use std::borrow::Cow;

use regex::{Captures, regex};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Unreadable, line_of, quote};
use crate::extract::number;

/// Parses every document that starts at a line for which `opens` is true. `xargs` makes a tool print several,
/// and `npm run` puts a banner before them. It is an error if there is output but no document.
pub(super) fn documents<T: DeserializeOwned>(
    text: &str,
    opens: impl Fn(&str) -> bool,
) -> Result<Vec<T>, Unreadable> {
    let text = &*without_half_characters(text);
    let mut found = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        if opens(rest) {
            let mut stream = serde_json::Deserializer::from_str(rest).into_iter();
            found.extend(stream.next().transpose().map_err(|error| unreadable(&error, line_of(text, rest)))?);
            rest = rest[stream.byte_offset()..].trim_start();
        } else {
            rest = rest.split_once('\n').map_or("", |(_, after)| after.trim_start());
        }
    }
    if found.is_empty()
        && let Some(first) = text.trim_start().lines().next()
    {
        let cause = format!("this is not the JSON of that format: {}", quote(first));
        return Err(Unreadable { line: line_of(text, text.trim_start()), cause });
    }
    Ok(found)
}

/// Replaces unpaired UTF-16 surrogates, which serde_json refuses. JavaScript prints one if it cuts an emoji.
pub(super) fn without_half_characters(json: &str) -> Cow<'_, str> {
    let escape = regex!(r"\\\\|(?i-u)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})");
    escape.replace_all(json, |found: &Captures| found.get(1).map_or(&found[0], |_| "\u{fffd}").to_owned())
}

pub(super) fn opens_object(text: &str) -> bool {
    text.starts_with('{')
}

/// Reads a line or column number. It accepts `"12"` and `12.0`, and reads `null`, `""` and -1 as 0.
pub(super) fn position<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let is_absent = value.is_null() || value == "" || value == -1;
    let position = number(&value).or(is_absent.then_some(0));
    position.ok_or_else(|| D::Error::custom("expected the number of a line or a column"))
}

/// Reads `null` as if the key were left out.
pub(super) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// Converts the error from parsing a document that starts on line `first_line` of the output.
pub(super) fn unreadable(error: &serde_json::Error, first_line: usize) -> Unreadable {
    let message = error.to_string();
    let cause = match message.rsplit_once(" at line ") {
        _ if error.is_eof() => "the JSON is cut short",
        Some((cause, _)) => cause,
        None => &message,
    };
    Unreadable { line: first_line + error.line().saturating_sub(1), cause: cause.to_owned() }
}
