//! Liquid's rules for truth, equality, order, lookup and conversion of values. LiquidJS takes most of them
//! from JavaScript, so they differ from Jinja's.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use serde_json::Value as Json;

use super::MarkedText;
use crate::error::Result;
use crate::limits::check_size;
use crate::template_data::template_value;
use crate::{Data, ExprError};

const MAX_RANGE: f64 = 1_000_000.0;
const MAX_NESTING: usize = 64;
/// The bytes of memory that are counted for each value, in addition to its text.
const OVERHEAD: usize = size_of::<Value>();

/// The literals `empty` and `blank`, each of which compares equal to several values, such as `""` and `[]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keyword {
    Empty,
    Blank,
}

impl Object for Keyword {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

/// A list or an object that a template has built. Its depth and size are limited, with a shared part counted
/// each time it occurs, so that printing or comparing it takes bounded time.
#[derive(Debug)]
struct BuiltValue {
    keys: Option<&'static [&'static str]>,
    items: Vec<Value>,
    depth: usize,
    weight: usize,
}

impl Object for BuiltValue {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.keys.is_some() { ObjectRepr::Map } else { ObjectRepr::Seq }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let index =
            self.keys.map_or(key.as_usize(), |keys| keys.iter().position(|name| Some(*name) == key.as_str()));
        self.items.get(index?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.keys.map_or(Enumerator::Seq(self.items.len()), Enumerator::Str)
    }
}

pub fn list(items: impl IntoIterator<Item = Value>) -> Result<Value> {
    build(None, items)
}

pub fn record(keys: &'static [&'static str], values: impl IntoIterator<Item = Value>) -> Result<Value> {
    build(Some(keys), values)
}

fn build(keys: Option<&'static [&'static str]>, items: impl IntoIterator<Item = Value>) -> Result<Value> {
    let mut built = BuiltValue { keys, items: Vec::new(), depth: 1, weight: OVERHEAD };
    for item in items {
        built.depth =
            built.depth.max(item.downcast_object_ref::<BuiltValue>().map_or(0, |inner| inner.depth + 1));
        built.weight += weight(&item);
        check_size(built.weight, "a list in the template")?;
        built.items.push(item);
    }
    if built.depth > MAX_NESTING {
        return Err(ExprError::too_deep("a list in the template", MAX_NESTING));
    }
    Ok(Value::from_object(built))
}

/// Returns roughly how many bytes a template uses for `value`. The context's lists and objects are shared, so
/// their content is not counted.
pub fn weight(value: &Value) -> usize {
    let built = value.downcast_object_ref::<BuiltValue>().map(|built| built.weight);
    built.unwrap_or_else(|| OVERHEAD + as_text(value).map_or(0, str::len))
}

pub fn range(low: &Value, high: &Value) -> Result<Value> {
    let (low, high) = (to_number(low).trunc(), to_number(high).trunc());
    let length = high - low + 1.0;
    if length > MAX_RANGE {
        return Err(ExprError::limit(format!("a range is longer than the limit of {MAX_RANGE} numbers")));
    }
    list((0..length as usize).map(|step| Value::from(low + step as f64)))
}

pub fn from_json(json: Json) -> Value {
    template_value(Data::from(json))
}

pub fn is_nil(value: &Value) -> bool {
    value.is_none() || value.is_undefined()
}

pub fn is_list(value: &Value) -> bool {
    value.kind() == ValueKind::Seq
}

pub fn is_map(value: &Value) -> bool {
    value.kind() == ValueKind::Map
}

pub fn is_truthy(value: &Value) -> bool {
    !is_nil(value) && (value.kind() != ValueKind::Bool || value.is_true())
}

/// Returns the value if it is a string. Other types are not converted.
pub fn as_text(value: &Value) -> Option<&str> {
    let keyword = || value.downcast_object_ref::<Keyword>().map(|_| "");
    value
        .as_str()
        .or_else(|| value.downcast_object_ref::<MarkedText>().map(MarkedText::as_str))
        .or_else(keyword)
}

/// Returns the value if it is a number. Other types are not converted.
pub fn as_number(value: &Value) -> Option<f64> {
    if value.is_number() { f64::try_from(value.clone()).ok() } else { None }
}

/// Converts a value to a number, as JavaScript's `Number(value)` does.
pub fn to_number(value: &Value) -> f64 {
    let parse = |text: &str| match text.trim() {
        "" => Some(0.0),
        text => text.parse().ok().filter(|number: &f64| number.is_finite()),
    };
    match value.kind() {
        ValueKind::None => Some(0.0),
        ValueKind::Bool => Some(f64::from(value.is_true())),
        ValueKind::Seq if length(value) <= 1 => to_text(value).ok().and_then(|text| parse(&text)),
        _ => as_number(value).or_else(|| parse(as_text(value)?)),
    }
    .unwrap_or(f64::NAN)
}

/// Returns the text that `{{ value }}` prints.
pub fn to_text(value: &Value) -> Result<Cow<'_, str>> {
    if let Some(text) = as_text(value) {
        return Ok(text.into());
    }
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => "".into(),
        ValueKind::Bool => if value.is_true() { "true" } else { "false" }.into(),
        ValueKind::Number if value.is_integer() => value.to_string().into(),
        ValueKind::Number => format_number(to_number(value)).into(),
        ValueKind::Seq => join(value, "", "")?.into(),
        _ => "[object Object]".into(),
    })
}

/// Joins a list's items with `separator`, and those of the lists inside it with `inner_separator`.
pub fn join(list: &Value, separator: &str, inner_separator: &str) -> Result<String> {
    let mut text = String::new();
    for (index, item) in items(list).enumerate() {
        let part = if is_list(&item) {
            join(&item, inner_separator, inner_separator)?.into()
        } else {
            to_text(&item)?
        };
        text.extend([if index == 0 { "" } else { separator }, &part]);
        check_size(text.len(), "a string in the template")?;
    }
    Ok(text)
}

fn format_number(number: f64) -> String {
    match number.abs() {
        0.0 => "0".to_owned(),
        f64::INFINITY => number.to_string().replace("inf", "Infinity"),
        1e21.. => format!("{number:e}").replace('e', "e+"),
        ..1e-6 => format!("{number:e}"),
        _ => number.to_string(),
    }
}

/// Converts a value to JSON, as `JSON.stringify` does.
pub fn to_json(value: &Value) -> Result<Json> {
    fn convert(value: &Value, size: &mut usize) -> Result<Json> {
        *size += 1 + as_text(value).map_or(0, str::len);
        check_size(*size, "a value's JSON")?;
        Ok(match value.kind() {
            ValueKind::Bool => value.is_true().into(),
            ValueKind::Number => value.as_i64().map_or_else(|| to_number(value).into(), Json::from),
            ValueKind::Seq => {
                Json::Array(items(value).map(|item| convert(&item, size)).collect::<Result<_>>()?)
            }
            ValueKind::Map => {
                let mut object = serde_json::Map::new();
                for (key, member) in members(value).filter(|(_, member)| !member.is_undefined()) {
                    *size += key.len();
                    object.insert(key, convert(&member, size)?);
                }
                Json::Object(object)
            }
            _ => as_text(value).into(),
        })
    }
    convert(value, &mut 0)
}

/// Returns the length of a string, a list or an object, and 0 for any other value.
pub fn length(value: &Value) -> usize {
    as_text(value).map_or_else(|| value.len().unwrap_or(0), |text| text.encode_utf16().count())
}

/// Returns a list's items. Nil has no items, and any other value is treated as a list of itself.
pub fn items(value: &Value) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + '_ {
    let is_list = is_list(value);
    let count = if is_list { length(value) } else { usize::from(!is_nil(value)) };
    (0..count).map(move |index| if is_list { item(value, index) } else { value.clone() })
}

pub fn item(list: &Value, index: usize) -> Value {
    list.get_item(&Value::from(index)).unwrap_or_default()
}

/// Returns an object's keys and values. Any other value has none.
pub fn members(object: &Value) -> impl Iterator<Item = (String, Value)> {
    let pairs = if is_map(object) { object.as_object().and_then(|map| map.try_iter_pairs()) } else { None };
    pairs.into_iter().flatten().map(|(key, value)| (key.to_string(), value))
}

/// Returns what a `for` loop goes over: `[key, value]` pairs for an object, or one item for a string.
pub fn to_enumerable(value: &Value) -> Result<Value> {
    match value.kind() {
        ValueKind::Seq => Ok(value.clone()),
        ValueKind::Map => {
            list(members(value).map(|(key, value)| list([key.into(), value])).collect::<Result<Vec<_>>>()?)
        }
        _ if as_text(value).is_some_and(|text| !text.is_empty()) => list([value.clone()]),
        _ => list([]),
    }
}

/// Returns `value[key]`, or undefined if there is no such member.
pub fn member(value: &Value, key: &Value) -> Value {
    let name = to_text(key).unwrap_or_default();
    if is_map(value) {
        let found = value.get_attr(&name).unwrap_or_default();
        return if found.is_undefined() && name == "size" { length(value).into() } else { found };
    }
    let text = as_text(value);
    if text.is_none() && !is_list(value) {
        return if value.is_none() { value.clone() } else { Value::UNDEFINED };
    }
    let index = match (&*name, text) {
        ("size" | "length", _) => return length(value).into(),
        ("first", None) => Some(0),
        ("last", None) => length(value).checked_sub(1),
        (name, None) if key.is_number() => name.parse().ok().and_then(|index: isize| {
            if index < 0 { length(value).checked_add_signed(index) } else { Some(index as usize) }
        }),
        (name, _) => name.parse().ok(),
    };
    let found = index.and_then(|index| match text {
        Some(text) => text.chars().nth(index).map(Value::from),
        None => Some(item(value, index)),
    });
    found.unwrap_or_default()
}

/// Returns the member of `value` at a path such as `a.b[0]`.
pub fn at_path(value: &Value, path: &str) -> Value {
    if path.is_empty() {
        return Value::UNDEFINED;
    }
    let keys = path.split(['.', '[', ']']).filter(|key| !key.is_empty());
    keys.fold(value.clone(), |value, key| member(&value, &key.trim_matches(['"', '\'']).into()))
}

pub fn equals(left: &Value, right: &Value) -> bool {
    match (left.downcast_object_ref::<Keyword>(), right.downcast_object_ref::<Keyword>()) {
        (Some(_), Some(_)) => false,
        (Some(keyword), None) => keyword.matches(right),
        (None, Some(keyword)) => keyword.matches(left),
        (None, None) => match (left.kind(), right.kind()) {
            (ValueKind::Seq, ValueKind::Seq) => {
                length(left) == length(right) && items(left).zip(items(right)).all(|(a, b)| equals(&a, &b))
            }
            (ValueKind::Number, ValueKind::Number) => as_number(left) == as_number(right),
            (ValueKind::Bool, ValueKind::Bool) | (ValueKind::Map, ValueKind::Map) => left == right,
            _ if is_nil(left) => is_nil(right),
            _ => as_text(left).is_some_and(|text| Some(text) == as_text(right)),
        },
    }
}

impl Keyword {
    fn matches(self, value: &Value) -> bool {
        match (self, as_text(value)) {
            (Keyword::Empty, Some(text)) => text.is_empty(),
            (Keyword::Blank, Some(text)) => text.trim().is_empty(),
            (Keyword::Blank, None) if !is_truthy(value) => true,
            _ => (is_list(value) || is_map(value)) && length(value) == 0,
        }
    }
}

/// Orders two values as `<` does: two strings are compared as text, and anything else as numbers.
pub fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    if [left, right].iter().any(|value| is_nil(value) || value.downcast_object_ref::<Keyword>().is_some()) {
        return None;
    }
    match (as_text(left), as_text(right)) {
        (Some(left), Some(right)) => Some(left.cmp(right)),
        _ => to_number(left).partial_cmp(&to_number(right)),
    }
}

pub fn contains(whole: &Value, part: &Value) -> Result<bool> {
    Ok(match as_text(whole) {
        Some(text) => !is_nil(part) && text.contains(&*to_text(part)?),
        None => is_list(whole) && !part.is_undefined() && items(whole).any(|item| equals(&item, part)),
    })
}
