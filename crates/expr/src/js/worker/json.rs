//! Converts between JavaScript values and JSON text.

use boa_engine::object::FunctionObjectBuilder;
use boa_engine::{Context, JsArgs, JsObject, JsResult, JsValue, NativeFunction, js_string};

/// The built-in `JSON.stringify`, saved before the snippet can replace it.
struct Stringify(JsObject);

/// Saves `JSON.stringify`, and replaces `JSON.parse` with serde_json. Boa's own version compiles the text as
/// a program, which takes many times the time and memory.
pub fn install(context: &mut Context) -> JsResult<()> {
    let json = context.intrinsics().objects().json();
    let stringify = json.get(js_string!("stringify"), context)?.to_object(context)?;
    context.insert_data(Stringify(stringify));

    let standard = json.get(js_string!("parse"), context)?.to_object(context)?;
    let parse = NativeFunction::from_copy_closure_with_captures(parse, standard);
    let parse = FunctionObjectBuilder::new(context.realm(), parse).name("parse").length(2).build();
    json.set(js_string!("parse"), parse, true, context).map(drop)
}

fn parse(this: &JsValue, args: &[JsValue], standard: &JsObject, context: &mut Context) -> JsResult<JsValue> {
    let text = args.get_or_undefined(0).to_string(context)?.to_std_string_lossy();
    match serde_json::from_str(&text) {
        Ok(json) if !args.get_or_undefined(1).is_callable() => JsValue::from_json(&json, context),
        _ => standard.call(this, args, context),
    }
}

/// Returns the value as JSON text, or `None` for `undefined` and functions.
pub fn stringify(value: &JsValue, context: &mut Context) -> JsResult<Option<String>> {
    let Some(stringify) = context.get_data::<Stringify>().map(|function| function.0.clone()) else {
        return Ok(None);
    };
    let text = stringify.call(&JsValue::undefined(), std::slice::from_ref(value), context)?;
    Ok(text.as_string().map(|text| replace_lone_surrogates(&text.to_std_string_lossy())))
}

/// Replaces each escaped half of a surrogate pair with U+FFFD. JavaScript's `slice` can cut an emoji in two,
/// and a Rust string cannot hold the half.
fn replace_lone_surrogates(json: &str) -> String {
    let mut result = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(backslash) = rest.find('\\') {
        let (before, escape) = rest.split_at(backslash);
        result.push_str(before);
        let (replacement, length) =
            if escape.starts_with("\\ud") { ("\u{fffd}", 6) } else { (&escape[..2], 2) };
        result.push_str(replacement);
        rest = &escape[length..];
    }
    result + rest
}
