//! Filters that edit, cut and count strings.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use minijinja::Value;

use super::{FilterCall, check_string_size};
use crate::error::Result;
use crate::liquid::value;

pub fn apply(call: &FilterCall<'_>) -> Result<Option<Value>> {
    Ok(Some(match call.name {
        "append" | "prepend" if call.positional.len() != 1 => return Err(call.error("it takes one argument")),
        "append" => [call.text()?, call.text_argument(0)?].concat().into(),
        "prepend" => [call.text_argument(0)?, call.text()?].concat().into(),
        "upcase" => call.text()?.to_uppercase().into(),
        "downcase" => call.text()?.to_lowercase().into(),
        "capitalize" => {
            let text = call.text()?;
            let (first, rest) = text.split_at(text.chars().next().map_or(0, char::len_utf8));
            (first.to_uppercase() + &rest.to_lowercase()).into()
        }
        "strip" | "lstrip" | "rstrip" => strip(call)?,
        "strip_newlines" => call.text()?.replace("\r\n", "\n").replace('\n', "").into(),
        "squish" => collapse(call.text()?.trim(), char::is_whitespace, ' ').into(),
        "normalize_whitespace" => collapse(&call.text()?, char::is_whitespace, ' ').into(),
        "unescape_newlines" => {
            call.text()?.replace("\\n", "\n").replace("\\r", "\r").replace("\\t", "\t").into()
        }
        "remove" | "remove_first" | "remove_last" => replace(call, "")?.into(),
        "replace" | "replace_first" | "replace_last" => replace(call, &call.text_argument(1)?)?.into(),
        "split" => split(&call.text()?, &call.text_argument(0)?)?,
        "truncate" => truncate(call)?,
        "truncatewords" => truncate_words(call)?,
        "number_of_words" => count_words(&call.text()?, &call.text_argument(0)?).into(),
        "slugify" => slugify(call)?.into(),
        "safe_label" => safe_label(&call.text()?).into(),
        "safe_label_list" if !value::is_list(call.input) => value::list([])?,
        "safe_label_list" => {
            let labels = value::items(call.input).map(|item| Ok(safe_label(&value::to_text(&item)?)));
            let labels = labels.collect::<Result<Vec<_>>>()?;
            value::list(labels.into_iter().filter(|label| !label.is_empty()).map(Value::from))?
        }
        _ => return Ok(None),
    }))
}

/// Replaces each run of matching characters with one `replacement`.
fn collapse(text: &str, matches: impl Fn(char) -> bool, replacement: char) -> String {
    let mut collapsed = String::new();
    let mut is_in_run = false;
    for c in text.chars() {
        if !matches(c) {
            collapsed.push(c);
        } else if !is_in_run {
            collapsed.push(replacement);
        }
        is_in_run = matches(c);
    }
    collapsed
}

fn strip(call: &FilterCall<'_>) -> Result<Value> {
    let (text, characters) = (call.text()?, call.text_argument(0)?);
    let characters: HashSet<char> = characters.chars().collect();
    let is_stripped =
        |c: char| if characters.is_empty() { c.is_whitespace() } else { characters.contains(&c) };
    Ok(match call.name {
        "lstrip" => text.trim_start_matches(is_stripped),
        "rstrip" => text.trim_end_matches(is_stripped),
        _ => text.trim_matches(is_stripped),
    }
    .into())
}

fn replace(call: &FilterCall<'_>, replacement: &str) -> Result<String> {
    let (text, pattern) = (call.text()?, call.text_argument(0)?);
    if call.name.ends_with("_first") {
        return Ok(text.replacen(&*pattern, replacement, 1));
    }
    if call.name.ends_with("_last") {
        let Some((before, after)) = text.rsplit_once(&*pattern) else { return Ok(text.into_owned()) };
        return Ok([before, replacement, after].concat());
    }
    check_string_size(text.matches(&*pattern).count().saturating_mul(replacement.len()))?;
    let replaced = text.replace(&*pattern, replacement);
    // An empty pattern matches between characters only, not at the two ends.
    let between = replaced.strip_prefix(replacement).and_then(|rest| rest.strip_suffix(replacement));
    Ok(if pattern.is_empty() { between.unwrap_or_default().to_owned() } else { replaced })
}

fn split(text: &str, separator: &str) -> Result<Value> {
    match separator {
        "" => value::list(text.chars().map(Value::from)),
        " " => value::list(text.split_ascii_whitespace().map(Value::from)),
        _ => {
            let parts = || text.split(separator).enumerate();
            let kept = parts().filter(|(_, part)| !part.is_empty()).last().map_or(0, |(last, _)| last + 1);
            value::list(parts().take(kept).map(|(_, part)| part.into()))
        }
    }
}

fn truncate(call: &FilterCall<'_>) -> Result<Value> {
    let (text, ellipsis) = (call.text()?, call.text_argument_or(1, "...")?);
    let length = call.integer_argument_or(0, 50).max(0) as usize;
    if text.chars().nth(length).is_none() {
        return Ok(call.input.clone());
    }
    let kept = text.chars().take(length.saturating_sub(ellipsis.chars().count()));
    Ok(kept.chain(ellipsis.chars()).collect::<String>().into())
}

fn truncate_words(call: &FilterCall<'_>) -> Result<Value> {
    let (text, ellipsis) = (call.text()?, call.text_argument_or(1, "...")?);
    let count = call.integer_argument_or(0, 15).max(1) as usize;
    let mut words = text.split_whitespace();
    let kept: Vec<&str> = words.by_ref().take(count).collect();
    let is_whole = kept.len() < count || words.next().is_none() && !text.ends_with(char::is_whitespace);
    Ok(if is_whole { (&*text).into() } else { (kept.join(" ") + &ellipsis).into() })
}

fn count_words(text: &str, mode: &str) -> usize {
    const CJK: [RangeInclusive<char>; 5] = [
        '\u{3040}'..='\u{30ff}',
        '\u{3400}'..='\u{4dbf}',
        '\u{4e00}'..='\u{9fff}',
        '\u{ac00}'..='\u{d7af}',
        '\u{f900}'..='\u{faff}',
    ];
    let is_cjk = |c: char| matches!(mode, "cjk" | "auto") && CJK.iter().any(|block| block.contains(&c));
    text.matches(is_cjk).count()
        + text.split(|c: char| c.is_whitespace() || is_cjk(c)).filter(|word| !word.is_empty()).count()
}

fn slugify(call: &FilterCall<'_>) -> Result<String> {
    const LATIN: [(&str, &str); 14] = [
        ("àáâãäå", "a"),
        ("æ", "ae"),
        ("ç", "c"),
        ("èéêë", "e"),
        ("ìíîï", "i"),
        ("ð", "d"),
        ("ñ", "n"),
        ("òóôõöø", "o"),
        ("ùúûü", "u"),
        ("ýÿ", "y"),
        ("ß", "ss"),
        ("œ", "oe"),
        ("þ", "th"),
        ("ẞ", "SS"),
    ];
    let mode = call.text_argument_or(0, "default")?;
    let mut text =
        if call.argument(1).is_true() { call.text()?.into_owned() } else { call.text()?.to_lowercase() };
    if mode == "latin" {
        text =
            LATIN.iter().fold(text, |text, (accented, plain)| text.replace(|c| accented.contains(c), plain));
    }
    let is_kept: fn(char) -> bool = match &*mode {
        "default" | "latin" => char::is_alphanumeric,
        "ascii" => |c| c.is_ascii_alphanumeric(),
        "pretty" => |c| c.is_alphanumeric() || "._~!$&'()+,;=@".contains(c),
        "raw" => |c| !c.is_whitespace(),
        _ => return Ok(text),
    };
    Ok(collapse(&text, |c| !is_kept(c), '-').trim_matches('-').to_owned())
}

fn safe_label(text: &str) -> String {
    let kept: String = text.chars().filter(|c| c.is_ascii_alphanumeric() || ":/- ".contains(*c)).collect();
    collapse(kept.trim(), |c| c == '/', '/')
}
