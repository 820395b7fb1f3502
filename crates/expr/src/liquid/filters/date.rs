//! The `date` filter and its shorthands.

use chrono::{DateTime, Datelike, FixedOffset, Local, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use minijinja::Value;
use regex::{Captures, regex};

use super::{FilterCall, check_string_size};
use crate::error::Result;
use crate::liquid::value;

type Moment = DateTime<FixedOffset>;

const DEFAULT_FORMAT: &str = "%A, %B %-e, %Y at %-l:%M %P %z";
const DATES: [&str; 7] =
    ["%Y-%m-%d", "%m/%d/%Y", "%Y/%m/%d", "%B %d, %Y", "%B %d %Y", "%d %B %Y", "%a %B %d %Y"];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
const MAX_WIDTH: usize = 1024;

/// Formats a date. An input that is not a date is returned unchanged.
pub fn apply(call: &FilterCall<'_>) -> Result<Option<Value>> {
    let in_words = |month: &str| match (value::as_text(call.argument(0)), value::as_text(call.argument(1))) {
        (Some("ordinal"), Some("US")) => format!("{month} %-d%q, %Y"),
        (Some("ordinal"), _) => format!("%-d%q {month} %Y"),
        _ => format!("%d {month} %Y"),
    };
    let format = match call.name {
        "date" if value::is_nil(call.argument(0)) => DEFAULT_FORMAT.to_owned(),
        "date" => call.text_argument(0)?.into_owned(),
        "date_to_xmlschema" => "%Y-%m-%dT%H:%M:%S%:z".to_owned(),
        "date_to_rfc822" => "%a, %d %b %Y %H:%M:%S %z".to_owned(),
        "date_to_string" => in_words("%b"),
        "date_to_long_string" => in_words("%B"),
        _ => return Ok(None),
    };
    let Some(instant) = parse(call.input) else { return Ok(Some(call.input.clone())) };
    let moment = if call.name == "date" && !value::is_nil(call.argument(1)) {
        instant.with_timezone(&zone(call)?)
    } else {
        instant.with_timezone(&Local).fixed_offset()
    };
    check_string_size(format.matches('%').count().saturating_mul(MAX_WIDTH))?;
    Ok(Some(strftime(&moment, &format).into()))
}

/// Reads the time zone argument. A number is minutes west of UTC, as in JavaScript.
fn zone(call: &FilterCall<'_>) -> Result<FixedOffset> {
    let name = call.text_argument(1)?;
    let zone = match value::as_number(call.argument(1)) {
        Some(minutes) => FixedOffset::west_opt((minutes * 60.0) as i32),
        None if matches!(&*name, "UTC" | "GMT" | "Etc/UTC" | "Etc/GMT") => FixedOffset::east_opt(0),
        None => name.parse().ok(),
    };
    zone.ok_or_else(|| {
        call.error(format!("unknown time zone `{name}`; give UTC or an offset such as \"+02:00\", or set TZ"))
    })
}

fn parse(input: &Value) -> Option<DateTime<Utc>> {
    let from_seconds = |seconds: f64| {
        if seconds.is_finite() { DateTime::from_timestamp_millis((seconds * 1000.0) as i64) } else { None }
    };
    let Some(text) = value::as_text(input).map(str::trim) else {
        return from_seconds(value::as_number(input)?);
    };
    if matches!(text, "now" | "today") {
        return Some(Utc::now());
    }
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return from_seconds(text.parse().ok()?);
    }
    if let Ok(moment) = text.parse::<Moment>().or_else(|_| DateTime::parse_from_rfc2822(text)) {
        return Some(moment.to_utc());
    }
    // As in JavaScript, an ISO date alone is in UTC, and every other form is local unless it has a zone.
    if let Ok(date) = NaiveDate::parse_from_str(text, DATES[0]) {
        return Some(date.and_time(NaiveTime::MIN).and_utc());
    }
    let (date, rest) = DATES.iter().find_map(|format| NaiveDate::parse_and_remainder(text, format).ok())?;
    let rest = rest.trim_start_matches(['T', ',', ' ']);
    let times = TIMES.iter().filter_map(|format| NaiveTime::parse_and_remainder(rest, format).ok());
    times.chain([(NaiveTime::MIN, rest)]).find_map(|(time, zone)| in_zone(date.and_time(time), zone.trim()))
}

fn in_zone(time: NaiveDateTime, zone: &str) -> Option<DateTime<Utc>> {
    match zone {
        "" => time.and_local_timezone(Local).earliest().map(|moment| moment.to_utc()),
        "Z" | "UTC" | "GMT" => Some(time.and_utc()),
        _ => {
            let offset: FixedOffset = zone.trim_start_matches("GMT").parse().ok()?;
            time.and_local_timezone(offset).single().map(|moment| moment.to_utc())
        }
    }
}

fn strftime(moment: &Moment, format: &str) -> String {
    let expand = |found: &Captures<'_>| {
        let width = found[2].parse().ok().map(|width: usize| width.min(MAX_WIDTH));
        directive(moment, &found[1], width, &found[3]).unwrap_or_else(|| found[0].to_owned())
    };
    regex!("%([-_0^#:]*)([0-9]*)[EO]?(.)").replace_all(format, expand).into_owned()
}

fn directive(moment: &Moment, flags: &str, width: Option<usize>, letter: &str) -> Option<String> {
    let chrono = |format: &str| moment.format(format).to_string();
    let (text, usual_width) = match letter {
        "C" | "d" | "e" | "g" | "H" | "I" | "k" | "l" | "m" | "M" | "S" | "U" | "V" | "W" | "y" => {
            (chrono(&format!("%-{letter}")), 2)
        }
        "j" => (chrono("%-j"), 3),
        "G" | "Y" => (chrono(&format!("%-{letter}")), 4),
        "L" => (moment.timestamp_subsec_millis().to_string(), 3),
        "z" | "Z" if flags.contains(':') => (chrono("%:z"), 0),
        "Z" if moment.offset().local_minus_utc() == 0 => ("UTC".to_owned(), 0),
        "z" | "Z" => (chrono("%z"), 0),
        "a" | "A" | "b" | "B" | "h" | "p" | "P" | "s" | "u" | "w" | "D" | "F" | "r" | "R" | "T" | "n"
        | "t" | "%" => (chrono(&format!("%{letter}")), 0),
        "c" => (chrono("%-m/%-d/%Y, %-I:%M:%S %p"), 0),
        "x" => (chrono("%-m/%-d/%Y"), 0),
        "X" => (chrono("%-I:%M:%S %p"), 0),
        "N" => (format!("{:0<1$.1$}", chrono("%3f"), width.unwrap_or(9)), 0),
        "q" => (ordinal_suffix(moment.day()).to_owned(), 0),
        _ => return None,
    };
    let text = if flags.contains('^') || flags.contains('#') && text.contains(char::is_lowercase) {
        text.to_uppercase()
    } else if flags.contains('#') {
        text.to_lowercase()
    } else {
        text
    };
    let width = if flags.contains('-') { 0 } else { width.unwrap_or(usual_width) };
    let pads_with_spaces = flags.contains('_') || !flags.contains('0') && "aAbBhceklpPDFrRT".contains(letter);
    Some(if pads_with_spaces { format!("{text:>width$}") } else { format!("{text:0>width$}") })
}

fn ordinal_suffix(day: u32) -> &'static str {
    match day {
        1 | 21 | 31 => "st",
        2 | 22 => "nd",
        3 | 23 => "rd",
        _ => "th",
    }
}
