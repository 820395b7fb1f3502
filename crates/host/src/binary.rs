//! Recognises binary data, and finds the text in it, without decoding it.

/// How many bytes, spread evenly over a file, are sampled to decide whether it is binary.
const SAMPLE_SIZE: usize = 2048;
/// Content is binary if more than one in this many bytes is a control character. In compressed data one in
/// ten is, in other binary formats more, and in text hardly any.
const BYTES_PER_CONTROL: usize = 14;

/// True if `content` is clearly not text. The test is very cheap, and returns false when in doubt.
pub fn is_binary(content: &[u8]) -> bool {
    let is_utf16 = content.starts_with(b"\xFF\xFE") || content.starts_with(b"\xFE\xFF");
    // The stride is odd, since an even one could sample the same byte of every fixed-size record.
    let sample = content.iter().step_by((content.len() / SAMPLE_SIZE) | 1);
    let size = sample.len();
    !is_utf16
        && content.contains(&0)
        && sample.filter(|byte| matches!(byte, 0..=8 | 14..=31 | 127)).count() * BYTES_PER_CONTROL > size
}

/// Returns the runs of at least `shortest` printable ASCII characters in `content`, one on each line, like
/// the `strings` program. It also finds runs in UTF-16 and UTF-32, which have NULs between their letters.
pub fn printable_text(content: &[u8], shortest: usize) -> String {
    let is_printable = |byte: u8| matches!(byte, 0 | b'\t'..=b'\r' | b' '..=b'~');
    let (mut text, mut start) = (Vec::new(), 0);
    while start + shortest <= content.len() {
        // Scanning backwards from where the shortest run would end skips most bytes of compressed data.
        let mut end = start + shortest;
        let mut back = end;
        while back > start && is_printable(content[back - 1]) {
            back -= 1;
        }
        if back > start {
            start = back;
            continue;
        }
        while end < content.len() && is_printable(content[end]) {
            end += 1;
        }
        add_runs(&content[start..end], shortest, &mut text);
        start = end;
    }
    String::from_utf8(text).unwrap_or_default()
}

/// Appends to `text` each run of at least `shortest` letters in `bytes`, which are printable or NUL.
fn add_runs(bytes: &[u8], shortest: usize, text: &mut Vec<u8>) {
    let mut add = |run: &[u8]| {
        if run.len() >= shortest {
            text.extend_from_slice(run);
            text.push(b'\n');
        }
    };
    // When UTF-16 follows ASCII, the letter before the first NUL could belong to either. `wide[0]` holds that
    // letter (or a space), and the UTF-16 run is added both with and without it.
    let mut wide = vec![b' '];
    for piece in bytes.split(|byte| *byte == 0).filter(|piece| !piece.is_empty()).chain([&b"  "[..]]) {
        if let [letter] = piece {
            wide.push(*letter);
        } else {
            add(&wide[1..]);
            if wide[0] != b' ' {
                add(&wide);
            }
            add(piece);
            wide.clear();
            wide.push(piece[piece.len() - 1]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_binary_wherever_it_starts_and_text_with_a_stray_nul_is_not() {
        let data: Vec<u8> = (0..=255).cycle().take(100_000).collect();
        let prose = "some words\n".repeat(1000).into_bytes();
        assert!(is_binary(&data) && is_binary(&[&prose[..], &data].concat()));
        assert!(!is_binary(&[&prose[..], b"\0"].concat()) && !is_binary(b"\xFF\xFEa\0b\0"));
    }

    #[test]
    fn only_long_stretches_are_kept_narrow_or_wide() {
        assert_eq!(
            printable_text(b"ab\x01first\xFFabc\0second\0\x02w\0i\0d\0e\0r\0", 5),
            "first\nsecond\nwider\n"
        );
        assert_eq!(printable_text(b"a\nw\0i\0d\0e\0r\0", 5), "wider\n");
    }
}
