//! Parses YAML into JSON values.
//!
//! The tree is built by a visitor of our own, because the library lets aliases expand without a useful
//! bound, leaves chained `<<` merges half done, and reports a duplicate key without its position.

use std::{cell::Cell, fmt};

use saphyr_parser::{Event, Marker, Parser};
use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::{Object, limits};

/// Text shorter than this cannot be slow to parse, so it is not scanned for size and depth.
const HARMLESS_BYTES: usize = 32 * 1024;

const SCALAR_TAGS: [&str; 7] = ["str", "int", "float", "bool", "null", "binary", "timestamp"];

const LEADING_TAG: &str = "YAML reads a leading `!` as a tag; put quotes around the value";

fn too_many_nodes() -> String {
    format!("past the limit of {} YAML nodes after aliases", limits::YAML_NODES)
}

fn too_deep() -> String {
    format!("nested past the limit of {} levels", limits::YAML_DEPTH)
}

/// Text that is not valid YAML, or is past a limit.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct YamlError {
    /// What is wrong, often with advice on how to correct it.
    pub message: String,
    /// The line and column of the mistake, both counted from 1.
    pub position: Option<(usize, usize)>,
}

/// Parses one YAML 1.2 document, with aliases and `<<` merges resolved.
pub fn parse_yaml(text: &str) -> Result<Value, YamlError> {
    // A final line break is added, because a block scalar at the end of the file would otherwise lack its
    // own.
    let mut text = text.trim_start_matches('\u{feff}').to_owned();
    if !text.ends_with('\n') {
        text.push('\n');
    }
    screen(&text)?;
    let parser = serde_yaml::Deserializer::from_str(&text);
    ValueSeed::default().deserialize(parser).map_err(|error| explain(&error, &text))
}

/// Refuses text that is too large or deep, or has an unknown tag. Syntax errors are left to the parser.
///
/// That parser holds a whole document in memory before any limit applies, and takes quadratic time over
/// nested brackets. It also drops a `!!tag` that it does not know, which would leave `if: !!value` empty.
fn screen(text: &str) -> Result<(), YamlError> {
    if text.len() < HARMLESS_BYTES && !text.contains("!!") {
        return Ok(());
    }
    let refuse = |message, at: &Marker| Err(YamlError { message, position: Some((at.line(), at.col() + 1)) });
    let (mut nodes, mut depth) = (0, 0);
    let mut previous = Marker::default();
    for event in Parser::new_from_str(text) {
        let (event, span) = match event {
            Ok(event) => event,
            Err(error) if error.info().contains("recursion limit") => {
                return refuse(too_deep(), error.marker());
            }
            Err(_) => break,
        };
        match event {
            Event::SequenceEnd | Event::MappingEnd => depth -= 1,
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                nodes += 1;
                depth += 1;
            }
            // A tag with no value after it has no position of its own, so the error points at its key.
            Event::Scalar(.., Some(tag)) if !SCALAR_TAGS.contains(&&*tag.suffix) => {
                return refuse(LEADING_TAG.into(), &previous);
            }
            Event::Scalar(..) | Event::Alias(_) => nodes += 1,
            _ => {}
        }
        if nodes > limits::YAML_NODES {
            return refuse(too_many_nodes(), &span.start);
        }
        if depth > limits::YAML_DEPTH {
            return refuse(too_deep(), &span.start);
        }
        previous = span.start;
    }
    Ok(())
}

/// Converts the parser's error, adding advice for the most common mistakes in YAML.
fn explain(error: &serde_yaml::Error, text: &str) -> YamlError {
    let position = error.location().map(|at| (at.line(), at.column()));
    let mut message = error.to_string();
    let mut source = "";
    if let Some((line, column)) = position {
        message = message.replacen(&format!(" at line {line} column {column}"), "", 1);
        source = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    }
    let value = source.split_once(": ").map_or("", |(_, value)| value.trim_start());
    if message.contains("more than one document") {
        message = "the file holds more than one document; remove the `---` between them".into();
    } else if message.contains("recursion limit") {
        message = too_deep();
    } else if message.contains("repetition limit") {
        message = "its aliases expand past the limit on a file's size; use fewer aliases of aliases".into();
    } else if message.contains("past the limit") {
        message = message.rsplit(": ").next().unwrap_or_default().into();
    } else if source.starts_with("```") {
        message.push_str("; remove the Markdown fence around the YAML");
    } else if let Some(line) = text.lines().position(has_misplaced_no_break_space) {
        message.push_str(&format!("; line {} has a no-break space where YAML needs a plain one", line + 1));
    } else if source.split_once(':').is_some_and(|(_, rest)| rest.starts_with(['{', '[', '"', '\''])) {
        message.push_str("; put a space after the key's colon");
    } else if source.trim_start_matches(' ').starts_with('\t') {
        message.push_str("; indent with spaces, not tabs");
    } else if !message.contains("put quotes")
        && (value.starts_with(['!', '*', '@', '`']) || message.starts_with("mapping values"))
    {
        message.push_str(
            "; check the indentation, and put quotes around text that holds `: ` or starts with a symbol",
        );
    }
    YamlError { message, position }
}

/// True if a no-break space stands where YAML needs a plain one, as in text pasted from a web page.
fn has_misplaced_no_break_space(line: &str) -> bool {
    line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}')
}

/// Builds a JSON value from YAML, counting its nodes and its bytes of text as aliases are expanded.
#[derive(Default)]
struct ValueSeed {
    nodes: Cell<usize>,
    bytes: Cell<usize>,
}

impl ValueSeed {
    fn count<E: de::Error>(&self, nodes: usize, bytes: usize) -> Result<(), E> {
        self.nodes.set(self.nodes.get() + nodes);
        self.bytes.set(self.bytes.get() + bytes);
        if self.nodes.get() > limits::YAML_NODES {
            return Err(E::custom(too_many_nodes()));
        }
        if self.bytes.get() > limits::TOTAL_BYTES {
            let megabytes = limits::TOTAL_BYTES >> 20;
            return Err(E::custom(format_args!("past the limit of {megabytes} MB after aliases")));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &ValueSeed {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.count(1, 0)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &ValueSeed {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    // Numbers that JSON cannot hold stay text, so that no digit is lost.
    fn visit_i128<E>(self, value: i128) -> Result<Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_u128<E>(self, value: u128) -> Result<Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(if value.is_finite() { value.into() } else { value.to_string().into() })
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.count(0, value.len())?;
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut own = Object::new();
        while let Some(key) = entries.next_key_seed(UniqueKeySeed { earlier: &own })? {
            self.count(1, key.len())?;
            match (entries.next_value_seed(self)?, own.get_mut(&key)) {
                (bases, Some(Value::Array(earlier))) => earlier.extend(into_list(bases)),
                (bases, _) if key == MERGE => drop(own.insert(key, into_list(bases).into())),
                (value, _) => drop(own.insert(key, value)),
            }
        }
        apply_merge(own).map(Value::Object)
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _tagged: A) -> Result<Value, A::Error> {
        Err(de::Error::custom(LEADING_TAG))
    }
}

const MERGE: &str = "<<";

pub(super) fn into_list(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        single => vec![single],
    }
}

/// Replaces a mapping's `<<` key by the entries that it merges in. Own keys win, then earlier mappings.
fn apply_merge<E: de::Error>(own: Object) -> Result<Object, E> {
    if !own.contains_key(MERGE) {
        return Ok(own);
    }
    let mut merged = Object::new();
    for (key, value) in own {
        if key != MERGE {
            merged.insert(key, value);
            continue;
        }
        for base in into_list(value) {
            let Value::Object(base) = base else {
                return Err(E::custom("`<<` takes a mapping or a list of mappings"));
            };
            for (key, value) in base {
                merged.entry(key).or_insert(value);
            }
        }
    }
    Ok(merged)
}

/// Reads a mapping's key, and fails if it is among the `earlier` ones, so that the error has its position.
struct UniqueKeySeed<'a> {
    earlier: &'a Object,
}

impl<'de> DeserializeSeed<'de> for UniqueKeySeed<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for UniqueKeySeed<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key; put quotes around a value that starts with `{{`")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        if key != MERGE && self.earlier.contains_key(key) {
            return Err(E::custom(format_args!("duplicate key `{key}`")));
        }
        Ok(key.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::parse_yaml;

    #[test]
    fn words_that_older_yaml_reads_as_booleans_stay_text() {
        let parsed = parse_yaml("\u{feff}on: yes\r\nno: off\r\n1: 010\r\nend: |\r\n  text");
        assert_eq!(parsed, Ok(json!({"on": "yes", "no": "off", "1": "010", "end": "text\n"})));
    }

    #[test]
    fn chained_merges_resolve_with_own_keys_winning() {
        let parsed =
            parse_yaml("a: &a {x: 1, y: 1}\nb: &b {<<: *a, y: 2}\nc: {z: 3, x: 3, <<: [*b, *a]}").unwrap();
        assert_eq!(parsed["c"], json!({"z": 3, "x": 3, "y": 2}));
    }

    #[test]
    fn a_duplicate_key_is_located() {
        let error = parse_yaml("steps:\n  a: 1\n  a: 2\n").unwrap_err();
        assert_eq!((error.message.as_str(), error.position), ("steps: duplicate key `a`", Some((3, 3))));
    }

    #[test]
    fn endless_nesting_is_refused() {
        for text in ["[".repeat(1_000_000), "- ".repeat(1_000_000), "a: &a [*a]".into()] {
            assert_eq!(parse_yaml(&text).unwrap_err().message, "nested past the limit of 128 levels");
        }
    }

    #[test]
    fn aliases_cannot_expand_past_the_limits() {
        let wide = format!("a: &a [{}]\nb: [{}]", "1,".repeat(2000), "*a,".repeat(2000));
        assert!(parse_yaml(&wide).unwrap_err().message.contains("250000 YAML nodes"));
        let long = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(2000));
        assert!(parse_yaml(&long).unwrap_err().message.contains("25 MB"));
    }
}
