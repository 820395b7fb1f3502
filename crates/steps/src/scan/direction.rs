//! Reports invisible characters that make a line read differently from how it runs ("Trojan Source").

use visor_change::ChangedFile;
use visor_findings::{Finding, Severity, is_bidi_control};

use super::test_code::is_test_path;
use super::{has_extension, security_finding};

const OVERRIDES: [char; 2] = ['\u{202D}', '\u{202E}'];
const TERMINATORS: [char; 2] = ['\u{202C}', '\u{2069}'];
const TRANSLATIONS: &[&str] = &["arb", "ftl", "po", "pot", "resx", "strings", "xlf", "xliff"];

pub(super) fn check(file: &ChangedFile) -> Vec<Finding> {
    if file.patch.text().is_none_or(str::is_ascii) {
        return Vec::new();
    }
    let is_translation = has_extension(file, TRANSLATIONS);
    let suspect = |(number, text): (u32, &str)| {
        let first = text.chars().find(|c| is_bidi_control(*c))?;
        if !text.contains(OVERRIDES) && (is_translation || is_right_to_left_prose(text)) {
            return None;
        }
        let message = format!(
            "The invisible character U+{:04X} changes the order in which this line is displayed, so it may \
             not do what it appears to.",
            u32::from(first)
        );
        let advice = "Delete it, or write it as an escape sequence.";
        // Tests of text handling hold these characters on purpose. Tests also run, so they are still reported.
        let severity = if is_test_path(&file.path) { Severity::Warning } else { Severity::Error };
        Some(security_finding(file, number, ("bidi-character", severity), message, advice))
    };
    file.added_lines().filter(|(_, text)| !text.is_ascii()).filter_map(suspect).collect()
}

/// True if `line` has Hebrew or Arabic letters and closes each direction change that it opens, as ordinary
/// text does.
fn is_right_to_left_prose(line: &str) -> bool {
    let is_letter =
        |c| matches!(c, '\u{0590}'..='\u{08FF}' | '\u{FB1D}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}');
    line.contains(is_letter) && line.matches(is_bidi_control).count() == 2 * line.matches(TERMINATORS).count()
}
