//! Makes visible the characters that could control a terminal or reorder text.

use std::borrow::Cow;

/// True if `c` embeds, overrides or isolates the direction of the text after it.
pub fn is_bidi_control(c: char) -> bool {
    matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Spells out control and bidirectional characters, as `<U+202E>`. Tabs and line breaks stay.
pub fn visible(text: &str) -> Cow<'_, str> {
    let hidden = |c: char| is_bidi_control(c) || (c.is_control() && !matches!(c, '\n' | '\t'));
    if !text.contains(hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if hidden(c) {
            shown += &format!("<U+{:04X}>", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}
