//! Builds the JavaScript value for a string that holds JSON, which works both as text and as that JSON.
//!
//! The value is the JSON's object or array, with an extra prototype that supplies the text and the methods of
//! a string. Those methods convert `this` to a string, so they work unchanged.

use boa_engine::object::builtins::JsArray;
use boa_engine::property::PropertyKey;
use boa_engine::{Context, JsObject, JsResult, JsString, JsSymbol, JsValue, NativeFunction, js_string};

use super::{imports, json};
use crate::js::protocol::WireValue;

/// The string methods that such a value has. JavaScript's old HTML methods are left out, so that
/// `output.link` and `output.anchor` are undefined unless the JSON has them.
const STRING_METHODS: &str = "at charAt charCodeAt codePointAt concat endsWith includes indexOf lastIndexOf \
    localeCompare match matchAll normalize padEnd padStart repeat replace replaceAll search slice split \
    startsWith substr substring toLowerCase toUpperCase trim trimEnd trimStart";

/// The original JSON of each string that holds JSON, kept to tell whether the snippet has changed it.
#[derive(Default)]
struct Originals(Vec<WireValue>);

pub fn build(text: &str, json: WireValue, context: &mut Context) -> JsResult<JsValue> {
    let mut originals = context.remove_data::<Originals>().unwrap_or_default();
    let original = originals.0.len();
    originals.0.push(json.clone());
    context.insert_data(*originals);

    let is_array = matches!(json, WireValue::List { .. } | WireValue::Json(serde_json::Value::Array(_)));
    let constructors = context.intrinsics().constructors();
    let base = if is_array { constructors.array() } else { constructors.object() }.prototype();
    let string = constructors.string().prototype();
    let prototype = JsObject::with_null_proto();
    prototype.set_prototype(Some(base));
    let add = |key: PropertyKey, value: JsValue| imports::define(&prototype, key, value, false);

    for name in STRING_METHODS.split_whitespace().map(JsString::from) {
        if !prototype.has_property(name.clone(), context)? {
            add(name.clone().into(), string.get(name, context)?);
        }
    }
    let text = JsString::from(text);
    add(js_string!("length").into(), text.len().into());
    let to_text = NativeFunction::from_copy_closure_with_captures(to_text, text.clone());
    let to_text = to_text.to_js_function(context.realm());
    add(js_string!("toString").into(), to_text.clone().into());
    add(js_string!("valueOf").into(), to_text.clone().into());
    add(JsSymbol::to_primitive().into(), to_text.into());
    let to_json = NativeFunction::from_copy_closure_with_captures(
        move |this, _, text, context| to_json(this, text, original, is_array, context),
        text,
    );
    add(js_string!("toJSON").into(), to_json.to_js_function(context.realm()).into());

    let value = imports::import(json, context)?;
    imports::reflect("setPrototypeOf", &[value.clone(), prototype.into()], context)?;
    Ok(value)
}

fn to_text(_: &JsValue, _: &[JsValue], text: &JsString, _: &mut Context) -> JsResult<JsValue> {
    Ok(text.clone().into())
}

/// Implements `toJSON`. Returns the original text, or the JSON if the snippet has changed it.
fn to_json(
    this: &JsValue,
    text: &JsString,
    original: usize,
    is_array: bool,
    context: &mut Context,
) -> JsResult<JsValue> {
    let plain = if is_array {
        JsArray::new(context)?.into()
    } else {
        JsObject::with_object_proto(context.intrinsics())
    };
    plain.copy_data_properties::<PropertyKey>(this, Vec::new(), context)?;
    let plain = JsValue::from(plain);
    let original = context.get_data::<Originals>().and_then(|originals| originals.0.get(original).cloned());
    let original = imports::import(original.unwrap_or(WireValue::Undefined), context)?;
    let is_unchanged = json::stringify(&plain, context)? == json::stringify(&original, context)?;
    Ok(if is_unchanged { text.clone().into() } else { plain })
}
