//! Notices a server that cut a request to its context size without saying so, as some local ones do.

/// The smallest context window of any model, in tokens. A lower count is not taken as a sign of truncation.
const SMALLEST_CONTEXT: u64 = 1000;
/// A truncated request has as many tokens as the context window, give or take this many.
const FRAMING_TOKENS: u64 = 8;
/// More bytes per counted token than this suggests truncation, as code and prose take three to four.
const SUSPICIOUS_BYTES_PER_TOKEN: u64 = 5;

/// Returns the fewest tokens that a request can have, as a tokenizer spends at least one on each word. A
/// tenth is taken off for the JSON keys, which the model is not shown.
pub(crate) fn fewest_tokens(body: &str) -> u64 {
    let words = body.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.count() as u64 * 9 / 10
}

/// True if a server that reports `counted` input tokens cannot have read the whole request.
pub(crate) fn was_cut(counted: u64, bytes: usize, fewest_tokens: u64) -> bool {
    let is_context_size = (10..24).any(|exponent| counted.abs_diff(1 << exponent) <= FRAMING_TOKENS);
    let is_sparse = bytes as u64 > counted.saturating_mul(SUSPICIOUS_BYTES_PER_TOKEN);
    counted >= SMALLEST_CONTEXT && (counted < fewest_tokens || (is_context_size && is_sparse))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_cut(body: &str, counted: u64) -> bool {
        was_cut(counted, body.len(), fewest_tokens(body))
    }

    #[test]
    fn a_count_that_the_text_rules_out_or_that_is_a_context_size_gives_a_cut_away() {
        let code = "let subtotal = compute(amount);\n".repeat(900);
        assert!(is_cut(&code, 3000) && is_cut(&code, 4096) && is_cut(&code, 4092));
        assert!(!is_cut(&code, 7200) && !is_cut(&code, 8192) && !is_cut(&code, 100));
    }

    #[test]
    fn deep_indentation_is_no_cut() {
        let code = format!("{}pass\n", " ".repeat(80)).repeat(900);
        assert!(!is_cut(&code, 2700));
    }
}
