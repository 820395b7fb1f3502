//! Paths, equality, conversion to text and regular expressions, all following JavaScript's rules.

use regress::Regex;
use serde_json::Value;

/// Returns the value at a path such as `a.b[0]['x-y'].length`. `None` stands for `undefined`.
pub(super) fn at_path(root: &Value, path: &str) -> Option<Value> {
    let (mut value, mut keys) = (root, keys_of(path).peekable());
    while let Some(key) = keys.next() {
        let is_length = key == "length" && keys.peek().is_none();
        value = match value {
            Value::Array(items) if is_length => return Some(items.len().into()),
            Value::String(text) if is_length => return Some(text.encode_utf16().count().into()),
            Value::Array(items) => items.get(key.parse::<usize>().ok()?)?,
            other => other.get(key)?,
        };
    }
    Some(value.clone())
}

fn keys_of(path: &str) -> impl Iterator<Item = &str> {
    let mut rest = path.trim();
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches('.');
        let bracket =
            [("['", "']"), ("[\"", "\"]"), ("[", "]")].into_iter().find(|(open, _)| rest.starts_with(open));
        let key;
        (key, rest) = match bracket {
            _ if rest.is_empty() => return None,
            Some((open, close)) => rest[open.len()..].split_once(close).unwrap_or((rest, "")),
            None => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
        };
        Some(key)
    })
}

/// Compares deeply and without converting types, except that `1` equals `1.0`.
pub(super) fn is_equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_equal(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_equal(a, b)))
        }
        _ => a == b,
    }
}

/// Returns what JavaScript's `String(value)` would. `None` stands for `undefined`.
pub(crate) fn js_string(value: Option<&Value>) -> String {
    match value {
        None => "undefined".to_owned(),
        Some(Value::String(text)) => text.clone(),
        Some(Value::Object(_)) => "[object Object]".to_owned(),
        Some(Value::Number(number)) => number.as_f64().unwrap_or_default().to_string(),
        Some(Value::Array(items)) => {
            let text = |item: &Value| if item.is_null() { String::new() } else { js_string(Some(item)) };
            items.iter().map(text).collect::<Vec<_>>().join(",")
        }
        Some(other) => other.to_string(),
    }
}

/// Compiles a JavaScript regular expression that may begin with flags, as in `(?i)done`.
pub(crate) fn pattern(source: &str) -> Result<Regex, regress::Error> {
    let flagged = source.strip_prefix("(?").and_then(|rest| rest.split_once(')'));
    let flagged =
        flagged.filter(|(flags, _)| !flags.is_empty() && flags.chars().all(|it| "gimsuy".contains(it)));
    let (flags, source) = flagged.unwrap_or(("", source));
    Regex::with_flags(source, flags)
}

/// An invalid pattern matches nothing. The user was warned about it when the suite was read.
pub(super) fn is_match(source: &str, text: &str) -> bool {
    pattern(source).is_ok_and(|pattern| pattern.find(text).is_some())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_reach_keys_items_and_lengths() {
        let root = json!({"a": [{"x-y": "é😀", "p.q": 2}], "length": 7});
        let cases = [
            ("", Some(root.clone())),
            ("a[0]['x-y'].length", Some(json!(3))),
            ("a.0.x-y", Some(json!("é😀"))),
            (r#"a[0]["p.q"]"#, Some(json!(2))),
            ("a.length", Some(json!(1))),
            ("length", Some(json!(7))),
            ("a.length.more", None),
            ("a[1]", None),
            ("a['", None),
            ("a[", None),
        ];
        for (path, expected) in cases {
            assert_eq!(at_path(&root, path), expected, "{path}");
        }
    }

    #[test]
    fn text_is_what_javascript_makes_of_a_value() {
        assert_eq!(js_string(Some(&json!([1.0, null, [true, 2.5], {}]))), "1,,true,2.5,[object Object]");
        assert_eq!([js_string(None), js_string(Some(&Value::Null))], ["undefined", "null"]);
    }

    #[test]
    fn patterns_are_javascripts_with_leading_flags() {
        assert!(is_match("(?is)a.B", "A\nb") && is_match(r"(?<=\$)(\d)\1", "$44") && is_match("(?:a)", "a"));
        assert!(!is_match("a.b", "a\nb") && !is_match("(", "("));
    }
}
