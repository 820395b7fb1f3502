//! Lets JavaScript's `Date` parse common timestamps. Boa knows only the formats of the standard.

use std::path::Path;

use boa_engine::{Context, JsArgs, JsResult, JsValue, NativeFunction, Source};
use chrono::{DateTime, Local, NaiveDate, NaiveDateTime, NaiveTime};

use super::helpers;

const WITH_ZONE: [&str; 4] = [
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M:%S%.f %#z",
    "%a %b %e %H:%M:%S %Y %#z",
];
const LOCAL: [&str; 6] = [
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%d %H:%M",
    "%Y/%m/%d %H:%M:%S",
    "%a %b %e %H:%M:%S %Y",
    "%B %e, %Y %H:%M:%S",
];
const DAYS: [&str; 5] = ["%B %e, %Y", "%B %e %Y", "%e %B %Y", "%m/%d/%Y", "%Y/%m/%d"];

/// A function that makes `Date.parse` and `new Date` call `fallback` for a text that Boa cannot parse.
const WRAP: &str = "fallback => {
    const standard = Date.parse;
    Date.parse = text => { const time = standard(text); return time === time ? time : fallback(String(text)); };
    globalThis.Date = new Proxy(Date, {
        construct: (date, args, target) => Reflect.construct(
            date, args.length === 1 && typeof args[0] === 'string' ? [date.parse(args[0])] : args, target),
    });
}";

pub fn install(context: &mut Context) -> JsResult<()> {
    let wrap = context.eval(Source::from_bytes(WRAP).with_path(Path::new(helpers::PATH)))?;
    let fallback = NativeFunction::from_fn_ptr(|_, args, context| {
        let text = args.get_or_undefined(0).to_string(context)?.to_std_string_lossy();
        Ok(milliseconds(text.trim()).map_or(f64::NAN, |time| time as f64).into())
    });
    let fallback = fallback.to_js_function(context.realm()).into();
    wrap.to_object(context)?.call(&JsValue::undefined(), &[fallback], context).map(drop)
}

fn milliseconds(text: &str) -> Option<i64> {
    let zoned = WITH_ZONE.iter().find_map(|format| DateTime::parse_from_str(text, format).ok());
    if let Some(time) = zoned.or_else(|| DateTime::parse_from_rfc2822(text).ok()) {
        return Some(time.timestamp_millis());
    }
    let day = || DAYS.iter().find_map(|format| NaiveDate::parse_from_str(text, format).ok());
    let local = LOCAL.iter().find_map(|format| NaiveDateTime::parse_from_str(text, format).ok());
    let local = local.or_else(|| Some(day()?.and_time(NaiveTime::MIN)))?;
    Some(local.and_local_timezone(Local).earliest()?.timestamp_millis())
}
