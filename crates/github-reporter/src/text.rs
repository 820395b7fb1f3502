//! Cuts texts and findings down to fit GitHub's size limits.

use visor_findings::Finding;

/// A suggestion that must be cut shorter than this is useless, and is left out.
const MIN_SUGGESTION_BYTES: usize = 100;

/// Returns at most `limit` bytes of `text`, ending in an ellipsis if anything was cut.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()))])
}

/// Returns a copy of `finding` whose texts have at most `text_bytes` each.
pub(crate) fn shorten_finding(finding: &Finding, text_bytes: usize) -> Finding {
    let suggestion = if text_bytes >= MIN_SUGGESTION_BYTES { finding.suggestion.as_deref() } else { None };
    Finding {
        message: shorten(&finding.message, text_bytes),
        suggestion: suggestion.map(|text| shorten(text, text_bytes)),
        // Applying part of a fix would break the code, so a fix that is too long is left out.
        replacement: finding.replacement.clone().filter(|code| code.len() <= text_bytes),
        // A later run searches the code for this quote, so it must get no ellipsis and no half word.
        evidence: finding.evidence.as_deref().map(|quote| whole_words(quote, text_bytes).to_owned()),
        file: shorten(&finding.file, text_bytes.max(1024)),
        rule_id: shorten(&finding.rule_id, 200),
        category: shorten(&finding.category, 100),
        ..finding.clone()
    }
}

fn whole_words(text: &str, limit: usize) -> &str {
    if text.len() <= limit {
        return text;
    }
    text[..text.floor_char_boundary(limit)].trim_end_matches(|c: char| c.is_alphanumeric() || c == '_')
}
