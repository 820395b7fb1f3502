//! The helper functions that every snippet can call. Each is compiled when a snippet first uses it.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use boa_engine::{Context, JsArgs, JsNativeError, JsResult, JsString, JsValue, NativeFunction, Source};

/// The file name that helper functions have in a backtrace, so that their frames can be skipped.
pub const PATH: &str = "<helper>";

pub fn find(name: &str, context: &mut Context) -> JsResult<Option<JsValue>> {
    let source = match name {
        "contains" => "(a, b) => String(a).toLowerCase().includes(String(b).toLowerCase())",
        "startsWith" => "(a, b) => String(a).toLowerCase().startsWith(String(b).toLowerCase())",
        "endsWith" => "(a, b) => String(a).toLowerCase().endsWith(String(b).toLowerCase())",
        "length" => {
            "x => typeof x === 'string' || Array.isArray(x) ? x.length
                : x && typeof x === 'object' ? Object.keys(x).length : 0"
        }
        "always" | "success" => "() => true",
        "failure" => "() => false",
        "hasIssue" | "hasIssueWith" => {
            "(xs, key, value) => Array.isArray(xs) && xs.some(x => x?.[key] === value)"
        }
        "countIssues" => {
            "(xs, key, value) => Array.isArray(xs) ? xs.filter(x => x?.[key] === value).length : 0"
        }
        "hasFileMatching" | "hasFileWith" => {
            "(xs, text) => Array.isArray(xs)
                && xs.some(x => typeof x?.file === 'string' && x.file.includes(text))"
        }
        "any" => "(xs, test = Boolean) => Array.isArray(xs) && xs.some(test)",
        "all" => "(xs, test = Boolean) => Array.isArray(xs) && xs.every(test)",
        "none" => "(xs, test = Boolean) => Array.isArray(xs) && !xs.some(test)",
        "count" => "(xs, test = Boolean) => Array.isArray(xs) ? xs.filter(test).length : 0",
        "escapeXml" => {
            r#"x => String(x ?? '').replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')
                .replaceAll('"', '&quot;').replaceAll("'", '&apos;')"#
        }
        "btoa" => return Ok(Some(NativeFunction::from_fn_ptr(btoa).to_js_function(context.realm()).into())),
        "atob" => return Ok(Some(NativeFunction::from_fn_ptr(atob).to_js_function(context.realm()).into())),
        _ => return Ok(None),
    };
    context.eval(Source::from_bytes(source).with_path(Path::new(PATH))).map(Some)
}

fn btoa(_: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let text = args.get_or_undefined(0).to_string(context)?;
    let bytes: Vec<u8> = text.iter().map(u8::try_from).collect::<Result<_, _>>().map_err(|_| {
        JsNativeError::typ()
            .with_message("btoa takes only Latin-1; pass it unescape(encodeURIComponent(text))")
    })?;
    Ok(JsString::from(STANDARD.encode(bytes)).into())
}

fn atob(_: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let text = args.get_or_undefined(0).to_string(context)?.to_std_string_lossy();
    let bytes = crate::decode_base64(&text)
        .ok_or_else(|| JsNativeError::typ().with_message("atob: not valid base64"))?;
    Ok(JsString::from(bytes.into_iter().map(char::from).collect::<String>()).into())
}
