//! Answers a worker's requests for the variables and functions that its snippet uses.

use std::sync::Arc;

use serde_json::Value;

use super::protocol::{DataRequest, Handle, ParentReply, WireValue};
use crate::json_view::JsonView;
use crate::{Context, Data, Function, List, Object};

/// JSON up to about this many bytes is sent whole, which costs less than fetching it piece by piece.
const WHOLE_VALUE: usize = 2 * 1024;
/// An item of a list that is being read in bulk is sent whole up to about this many bytes.
const WHOLE_ITEM: usize = 64 * 1024;
/// JSON that is nested deeper than this is fetched piece by piece, to stay within serde_json's depth limit.
const WHOLE_DEPTH: usize = 32;

/// The values that the worker has been given handles to during one task. A handle is an index into `values`.
pub struct Exports<'a> {
    context: &'a Context,
    values: Vec<Exported>,
}

enum Exported {
    Json(JsonView),
    Object(Arc<dyn Object>),
    List(Arc<dyn List>),
    Function(Function),
}

impl<'a> Exports<'a> {
    pub fn new(context: &'a Context) -> Self {
        Exports { context, values: Vec::new() }
    }

    pub fn answer(&mut self, request: DataRequest) -> ParentReply {
        match request {
            DataRequest::Variable(name) => {
                ParentReply::Value(self.export(self.context.get(&name), WHOLE_VALUE))
            }
            DataRequest::Member { object, key } => ParentReply::Value(self.member(object, &key)),
            DataRequest::Members { object } => {
                let keys = match self.values.get(object) {
                    Some(Exported::Json(view)) => view.keys(),
                    Some(Exported::Object(object)) => object.keys(),
                    _ => Vec::new(),
                };
                let members = keys.into_iter().map(|key| (key.clone(), self.member(object, &key)));
                ParentReply::Members(members.collect())
            }
            DataRequest::Items { list, start, count } => {
                let whole = if count > 1 { WHOLE_ITEM } else { WHOLE_VALUE };
                ParentReply::Items(
                    (start..start + count).map(|index| self.item(list, index, whole)).collect(),
                )
            }
            DataRequest::Call { function, arguments } => self.call(function, &arguments),
        }
    }

    fn member(&mut self, object: Handle, key: &str) -> WireValue {
        match self.values.get(object) {
            Some(Exported::Json(view)) => self.export_json(view.member(key), WHOLE_VALUE),
            Some(Exported::Object(object)) => self.export(object.get(key), WHOLE_VALUE),
            _ => WireValue::Undefined,
        }
    }

    fn item(&mut self, list: Handle, index: usize, whole: usize) -> WireValue {
        match self.values.get(list) {
            Some(Exported::Json(view)) => self.export_json(view.item(index), whole),
            Some(Exported::List(list)) => self.export(list.get(index), whole),
            _ => WireValue::Undefined,
        }
    }

    fn call(&mut self, function: Handle, arguments: &[String]) -> ParentReply {
        let Some(Exported::Function(function)) = self.values.get(function) else {
            return ParentReply::Throw("not a function".to_owned());
        };
        let arguments: Result<Vec<_>, _> = arguments.iter().map(|json| serde_json::from_str(json)).collect();
        match arguments.map(|arguments| function(&arguments)) {
            Ok(Ok(value)) => ParentReply::Value(self.export(value.map(Data::from), WHOLE_VALUE)),
            Ok(Err(message)) => ParentReply::Throw(message),
            Err(error) => ParentReply::Throw(format!("an argument cannot be passed on: {error}")),
        }
    }

    fn export(&mut self, data: Option<Data>, whole: usize) -> WireValue {
        match data {
            None => WireValue::Undefined,
            Some(Data::Json(json)) => self.export_json(Some(JsonView::new(json)), whole),
            Some(Data::Object(object)) => WireValue::Object(self.register(Exported::Object(object))),
            Some(Data::List(list)) => {
                WireValue::List { length: list.len(), list: self.register(Exported::List(list)) }
            }
            Some(Data::Function(function)) => {
                WireValue::Function(self.register(Exported::Function(function)))
            }
            Some(Data::Hybrid { text, json }) if json.is_object() || json.is_array() => {
                let json = Box::new(self.export_json(Some(JsonView::new(json)), whole));
                WireValue::Hybrid { text: text.to_string(), json }
            }
            Some(Data::Hybrid { text, .. }) => WireValue::Json(Value::from(&*text)),
        }
    }

    fn export_json(&mut self, view: Option<JsonView>, whole: usize) -> WireValue {
        let Some(view) = view else { return WireValue::Undefined };
        let is_large = room_left(view.value(), whole, WHOLE_DEPTH).is_none();
        match view.value() {
            Value::Array(items) if is_large => {
                WireValue::List { length: items.len(), list: self.register(Exported::Json(view)) }
            }
            Value::Object(_) if is_large => WireValue::Object(self.register(Exported::Json(view))),
            value => WireValue::Json(value.clone()),
        }
    }

    fn register(&mut self, value: Exported) -> Handle {
        self.values.push(value);
        self.values.len() - 1
    }
}

/// Returns what is left of `room` bytes after `value`, or `None` as soon as it proves too large or too deep.
fn room_left(value: &Value, room: usize, depth: usize) -> Option<usize> {
    const PER_VALUE: usize = 16;
    let room = room.checked_sub(PER_VALUE)?;
    let depth = depth.checked_sub(1)?;
    match value {
        Value::String(text) => room.checked_sub(text.len()),
        Value::Array(items) => items.iter().try_fold(room, |room, item| room_left(item, room, depth)),
        Value::Object(members) => members
            .iter()
            .try_fold(room, |room, (key, value)| room_left(value, room.checked_sub(key.len())?, depth)),
        _ => Some(room),
    }
}
