//! Finds the JSON in text that a program printed.

use serde_json::Value;

/// How many failed attempts to parse JSON are allowed, so that a long log full of brackets is still quick.
const MAX_ATTEMPTS: usize = 64;

/// Returns the JSON in `text`. It may be the whole text, the end of the text, or whole lines among log lines.
///
/// A bracket in the middle of a sentence, as in `building [1] done`, is prose and not data.
pub fn embedded_json(text: &str) -> Option<Value> {
    let text = text.trim();
    serde_json::from_str(text).ok().or_else(|| at_end(text)).or_else(|| on_own_lines(text))
}

/// Parses the JSON value that starts at `start`. Returns it, and the position where it ends.
fn value_at(text: &str, start: usize) -> Option<(Value, usize)> {
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
    let value = values.next()?.ok()?;
    Some((value, start + values.byte_offset()))
}

fn at_end(text: &str) -> Option<Value> {
    let start = matching_opener(text)?;
    let (value, end) = value_at(text, start)?;
    let starts_line = text[..start].trim_end_matches([' ', '\t']).ends_with('\n');
    let is_footnote =
        !starts_line && value.as_array().is_some_and(|items| matches!(items[..], [Value::Number(_)]));
    (end == text.len() && !is_footnote).then_some(value)
}

/// Returns the position of the bracket that the last character of `text` closes.
fn matching_opener(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    if !matches!(bytes.last()?, b'}' | b']') {
        return None;
    }
    let (mut depth, mut in_string) = (0_usize, false);
    for (position, byte) in bytes.iter().enumerate().rev() {
        match byte {
            b'"' => in_string ^= bytes[..position].iter().rev().take_while(|&&b| b == b'\\').count() % 2 == 0,
            b'}' | b']' if !in_string => depth += 1,
            b'{' | b'[' if !in_string && depth == 1 => return Some(position),
            b'{' | b'[' if !in_string => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Returns the last JSON value that starts at the beginning of a line and finishes at the end of one.
fn on_own_lines(text: &str) -> Option<Value> {
    let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(position, _)| position + 1));
    let (mut found, mut covered, mut misses) = (None, 0, 0);
    for start in line_starts.filter(|&start| text[start..].starts_with(['{', '['])) {
        if start < covered {
            continue;
        }
        match value_at(text, start) {
            Some((value, end)) if text[end..].lines().next().is_none_or(|rest| rest.trim().is_empty()) => {
                (found, covered) = (Some(value), end);
            }
            // A log prefix such as `[INFO]` fails to parse at once, so it does not count as an attempt.
            _ if text[start + 1..].starts_with(|next: char| next.is_alphanumeric()) => {}
            _ if misses == MAX_ATTEMPTS => break,
            _ => misses += 1,
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn json_is_found_among_logs() {
        let cases = [
            ("42", json!(42)),
            ("step [1/2]\n{\"a\": \"}\\\"\"}\n", json!({"a": "}\""})),
            ("result: {\"a\": [1]}", json!({"a": [1]})),
            ("items: [1, 2]", json!([1, 2])),
            ("[INFO] start\r\n{\r\n\"a\": 1\r\n}\r\n[INFO] done in 3 s", json!({"a": 1})),
            ("log\n[7]", json!([7])),
        ];
        for (text, expected) in cases {
            assert_eq!(embedded_json(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn brackets_in_prose_are_prose() {
        for text in ["building [1] done", "see note [1]", "[1] 4242 running", "{broken", ""] {
            assert_eq!(embedded_json(text), None, "{text}");
        }
    }
}
