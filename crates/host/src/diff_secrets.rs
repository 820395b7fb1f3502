//! Finds the parts of credentials that a diff cuts off from what they are otherwise recognised by.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Matches the line that git quotes in a hunk's header: a line of a key, or any other, which git cuts at 80 bytes.
static HUNK_HEADER: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^@@ -[0-9,]+ \+[0-9,]+ @@(?:( [A-Za-z0-9+/=]{40,})\r?$|( [^\r\n]+))"));
/// Matches the removed value in a list of names and values, and the value that is added in its place.
static CHANGED_VALUES: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"\n-([ \t"]*[Vv]alue.*)(?:\n\+([ \t"]*[Vv]alue.*))?"#));
static KEY_FOOTER: LazyLock<Regex> = LazyLock::new(|| regex(r"-----END [A-Z0-9 ]*PRIVATE KEY"));
/// Matches a line that holds nothing but Base64, however it is signed, indented or quoted.
static BASE64_LINE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^[^A-Za-z0-9]*([A-Za-z0-9][A-Za-z0-9+/=]{3,})(?:\\n)?[^A-Za-z0-9]*$"));
/// Git also trims what it has cut, so a text just short of its limit may have been longer.
const LONGEST_WHOLE_HEADER: usize = 76;
/// All lines of a private key but the last are at least this long.
const FULL_KEY_LINE: usize = 40;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a constant")
}

/// Returns the ranges of `text` to hide, each with the name of what it holds. One without a name is simply cut.
pub(crate) fn find(text: &str) -> Vec<(Range<usize>, Option<&'static str>)> {
    let mut found = Vec::new();
    for header in HUNK_HEADER.captures_iter(text) {
        found.extend(header.get(1).map(|line| (line.range(), None)));
        // The name of a function or a variable is worth keeping. A secret can only follow it.
        let after_name =
            |line: regex::Match| line.start() + line.as_str().find(['(', '=', ':', '"', '\'']).unwrap_or(0);
        found.extend(
            header
                .get(2)
                .filter(|line| line.len() > LONGEST_WHOLE_HEADER)
                .map(|line| (after_name(line)..line.end(), None)),
        );
    }
    for values in CHANGED_VALUES.captures_iter(text) {
        let name = text[..values.get_match().start()].rsplit('\n').next().unwrap_or_default();
        for value in values.iter().skip(1).flatten() {
            for credential in crate::credentials::find(&format!("{name}\n{}", value.as_str())) {
                if let Some(offset) = credential.range.start.checked_sub(name.len() + 1) {
                    let start = value.start() + offset;
                    found.push((start..start + credential.range.len(), Some(credential.kind.name)));
                }
            }
        }
    }
    for footer in KEY_FOOTER.find_iter(text) {
        found.extend(
            key_lines_before(text, footer.start()).into_iter().map(|line| (line, Some("private key"))),
        );
    }
    found
}

/// Returns the lines of a private key that end at `footer`, if the text lacks the key's first line.
fn key_lines_before(text: &str, footer: usize) -> Vec<Range<usize>> {
    /// The most bytes before the footer on its line, or in one line of the key. It keeps the search linear.
    const LONGEST_LINE: usize = 200;
    let line_start = |end: usize| {
        let from = text.ceil_char_boundary(end.saturating_sub(LONGEST_LINE));
        text[from..end].rfind('\n').map(|at| from + at + 1).or((from == 0).then_some(0))
    };
    let mut lines = Vec::new();
    let mut start = line_start(footer).unwrap_or(0);
    while let Some(above) = start.checked_sub(1).and_then(line_start) {
        let line = &text[above..start - 1];
        if line.contains("-----BEGIN") {
            return Vec::new();
        }
        let base64 = BASE64_LINE.captures(line).and_then(|groups| groups.get(1));
        let Some(base64) = base64.filter(|it| lines.is_empty() || it.len() >= FULL_KEY_LINE) else { break };
        lines.push(above + base64.start()..above + base64.end());
        start = above;
    }
    lines
}

#[cfg(test)]
mod tests {
    use crate::Redactor;

    #[test]
    fn a_hunks_header_keeps_a_name_but_no_secret_that_git_has_cut() {
        let cut = r#"SQLALCHEMY_DATABASE_URI = "postgresql+psycopg2://application_rw:Vb7Qw2Lk9Zx4Tn8M"#;
        let header =
            |line: &str| Redactor::redact_patterns(&format!("@@ -4,4 +4,4 @@ {line}\n x")).into_owned();
        assert_eq!(header(cut), "@@ -4,4 +4,4 @@ SQLALCHEMY_DATABASE_URI \n x");
        assert_eq!(header(&"q8Zr".repeat(16)), "@@ -4,4 +4,4 @@\n x");
        assert_eq!(header("def pay(card, é):"), "@@ -4,4 +4,4 @@ def pay(card, é):\n x");
    }

    #[test]
    fn both_values_of_a_rotated_key_are_hidden() {
        let (old, new) = ("q8Zr3LmV0p".repeat(4), "Xa7Kd2Wn5t".repeat(4));
        let diff = format!("   - name: AWS_SECRET_ACCESS_KEY\n-    value: {old}\n+    value: {new}\n");
        let hidden = "value: [redacted AWS secret key]";
        let expected = format!("   - name: AWS_SECRET_ACCESS_KEY\n-    {hidden}\n+    {hidden}\n");
        assert_eq!(Redactor::redact_patterns(&diff), expected);
        let other = |text: &str| text.replace("AWS_SECRET_ACCESS_KEY", "COHERE_API_KEY");
        assert_eq!(
            Redactor::redact_patterns(&other(&diff)),
            other(&expected).replace("AWS secret key", "Cohere API key")
        );
    }

    #[test]
    fn the_end_of_a_private_key_is_hidden_without_its_start() {
        let footer = "-----END RSA PRIVATE KEY-----";
        let diff =
            format!("@@ -9,4 +9,4 @@\n     {}\n     Xa7Kd2==\n     {footer}\n-a\n+b", "q8Zr".repeat(16));
        let hidden = "     [redacted private key]\n";
        assert_eq!(
            Redactor::redact_patterns(&diff),
            format!("@@ -9,4 +9,4 @@\n{hidden}{hidden}     {footer}\n-a\n+b")
        );
        let example = format!("-----BEGIN RSA PRIVATE KEY-----\nyourkey\n{footer}");
        assert_eq!(Redactor::redact_patterns(&example), example);
    }
}
