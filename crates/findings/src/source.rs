//! Reads the lines of code that reports show with a finding, and hides anything that could be a secret.

use std::collections::HashMap;

use regex::{Captures, regex};
use visor_host::{FileSource, Redactor};

use crate::Finding;

/// Lines are cut to this length before they are searched for secrets. No format shows nearly as much.
const MAX_LINE_BYTES: usize = 8192;
const MAX_SHOWN_LINES: usize = 6;

/// Provides the lines of code for findings, and reads each file only once.
pub(crate) struct SourceLines<'a> {
    code: &'a dyn FileSource,
    redactor: &'a Redactor,
    files: HashMap<String, HashMap<u32, String>>,
}

impl<'a> SourceLines<'a> {
    pub(crate) fn new(code: &'a dyn FileSource, redactor: &'a Redactor) -> Self {
        Self { code, redactor, files: HashMap::new() }
    }

    /// Returns the finding's first lines with their numbers, or none if they are unknown or blank.
    pub(crate) fn of(&mut self, finding: &Finding) -> Vec<(u32, String)> {
        if !finding.is_in_code() {
            return Vec::new();
        }
        let lines = self.files.entry(finding.file.clone()).or_insert_with(|| read(self.code, &finding.file));
        let line = |number| lines.get(&number).map_or("", String::as_str);
        let mut shown: Vec<_> = (finding.line..=finding.last_line())
            .take(MAX_SHOWN_LINES)
            .map(|number| (number, hide_likely_secrets(&self.redactor.mask(line(number)))))
            .collect();
        while shown.pop_if(|(_, line)| line.trim().is_empty()).is_some() {}
        shown
    }
}

/// Returns the lines that are not empty, by number. For an unreadable file it returns none.
fn read(code: &dyn FileSource, path: &str) -> HashMap<u32, String> {
    let text = code.read_text(path).unwrap_or_default();
    // The whole file is redacted, because the header that marks a private key may be far above the finding.
    let text = Redactor::redact_patterns(&text);
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.is_empty());
    lines.map(|(number, line)| (number, clipped(line).to_owned())).collect()
}

pub(crate) fn clipped(line: &str) -> &str {
    &line[..line.floor_char_boundary(MAX_LINE_BYTES)]
}

/// Hides anything that looks like a password. It hides more than the `scan` step would report, because a line
/// may be shown precisely because it holds one.
pub(crate) fn hide_likely_secrets(line: &str) -> String {
    let suspect = regex!(
        r#"(?x)
              (?i-u:passw(?:or)?d|secret|token|api_?key)["']?\x20*(?::=|=>|=|:)\x20*["'](?<value>[^"'\s$\[{]{4,})["']
            | (?:PASSW(?:OR)?D|SECRET|TOKEN|_KEY)(?:=|:\x20)(?<bare>[^"'\s$\[{(]{4,})$
            | ://[^/:@\s]*:(?<password>[^/@\s$\[{]+)@
            | (?<run>[A-Za-z0-9+/]{20,})
        "#
    );
    let hide = |groups: &Captures| {
        let whole = groups.get_match();
        let named = ["value", "bare", "password"].iter().find_map(|name| groups.name(name));
        let Some(secret) = named.or_else(|| groups.name("run").filter(|run| looks_random(run.as_str())))
        else {
            return whole.as_str().to_owned();
        };
        let (before, after) = (&line[whole.start()..secret.start()], &line[secret.end()..whole.end()]);
        [before, Redactor::UNLABELLED_MARKER, after].concat()
    };
    suspect.replace_all(line, hide).into_owned()
}

/// True if the text looks like a generated key. Unlike names and paths, keys are not mostly in lowercase.
fn looks_random(run: &str) -> bool {
    let in_words = run.as_bytes().windows(2).filter(|pair| pair.iter().all(u8::is_ascii_lowercase)).count();
    in_words * 3 < run.len() && run.contains(|c: char| c.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_and_random_strings_are_hidden() {
        for (line, shown) in [
            (r#"password = "hunter22""#, r#"password = "[redacted]""#),
            ("DB_PASSWORD=hunter22", "DB_PASSWORD=[redacted]"),
            ("postgres://app:hunter22@db/x", "postgres://app:[redacted]@db/x"),
            ("sign(id, 'q8Zr3LmV0pXa7Kd2Ws9TbY4n')", "sign(id, '[redacted]')"),
        ] {
            assert_eq!(hide_likely_secrets(line), shown);
        }
    }

    #[test]
    fn ordinary_code_is_shown_whole() {
        for line in [
            "let token = next_token();",
            "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}",
            "new AbstractSingletonProxyFactoryBean('src/main/java/com/acme/v2/Billing')",
        ] {
            assert_eq!(hide_likely_secrets(line), line);
        }
    }
}
