//! Estimates the size of a request without a tokenizer.

/// Code takes about four bytes a token, so assuming three overestimates the tokens, which is the safe side.
pub const BYTES_PER_TOKEN: usize = 3;

/// Returns the size of `text` in a request, where it is escaped as a JSON string.
pub fn sent_size(text: &str) -> usize {
    text.bytes().map(byte_size).sum()
}

/// Returns the longest prefix of `text` that takes at most `room` bytes in a request.
pub fn fitting_start(text: &str, room: usize) -> &str {
    let mut used = 0;
    let end = text.bytes().position(|byte| {
        used += byte_size(byte);
        used > room
    });
    &text[..text.floor_char_boundary(end.unwrap_or(text.len()))]
}

fn byte_size(byte: u8) -> usize {
    match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0c => 2,
        0..0x20 => 6,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_those_of_json() {
        let text: String = ('\0'..='ÿ').chain(['語']).collect();
        assert_eq!(sent_size(&text), serde_json::to_string(&text).unwrap().len() - 2);
        assert_eq!([3, 4, 5].map(|room| fitting_start("\n語a", room)), ["\n", "\n", "\n語"]);
    }
}
