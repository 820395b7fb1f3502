//! Presents [`Data`] to minijinja, without copying more of it than a template reads.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, ObjectRepr};
use serde_json::Value as Json;

use crate::Data;
use crate::json_view::JsonView;

/// Converts `data` to a template value. A function is undefined, as only JavaScript can call it.
pub(crate) fn template_value(data: Data) -> Value {
    match data {
        Data::Json(json) => view_value(JsonView::new(json)),
        Data::Object(_) | Data::List(_) => Value::from_object(data),
        Data::Function(_) => Value::UNDEFINED,
        Data::Hybrid { text, .. } => Value::from(text),
    }
}

fn view_value(view: JsonView) -> Value {
    match view.value() {
        Json::Null => Value::from(()),
        Json::Bool(flag) => Value::from(*flag),
        Json::Number(number) => number.as_i64().map_or_else(|| Value::from(number.as_f64()), Value::from),
        Json::String(text) => Value::from(text),
        Json::Array(_) | Json::Object(_) => Value::from_object(view),
    }
}

fn enumerate_keys(keys: Vec<String>) -> Enumerator {
    Enumerator::Values(keys.into_iter().map(Value::from).collect())
}

impl minijinja::value::Object for JsonView {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.value().is_array() { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        key.as_str().map_or_else(|| self.item(key.as_usize()?), |key| self.member(key)).map(view_value)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.value() {
            Json::Array(items) => Enumerator::Seq(items.len()),
            _ => enumerate_keys(self.keys()),
        }
    }
}

/// Only `Data::Object` and `Data::List` use this. Other variants are converted to other template values.
impl minijinja::value::Object for Data {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if matches!(**self, Data::List(_)) { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let member = match &**self {
            Data::Object(object) => object.get(key.as_str()?),
            Data::List(list) => list.get(key.as_usize().filter(|index| *index < list.len())?),
            _ => None,
        };
        member.map(template_value)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match &**self {
            Data::Object(object) => enumerate_keys(object.keys()),
            Data::List(list) => Enumerator::Seq(list.len()),
            _ => Enumerator::Empty,
        }
    }
}
