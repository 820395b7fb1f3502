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
    files: HashMap<String, RedactedFile>,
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
        let read = || RedactedFile::read(self.code, &finding.file);
        let file = self.files.entry(finding.file.clone()).or_insert_with(read);
        let mut shown: Vec<_> = (finding.line..=finding.last_line())
            .take(MAX_SHOWN_LINES)
            .map(|number| (number, shown_line(&self.redactor.mask(file.line(number)))))
            .collect();
        while shown.pop_if(|(_, line)| line.trim().is_empty()).is_some() {}
        shown
    }
}

struct RedactedFile {
    text: String,
    line_starts: Vec<usize>,
}

impl RedactedFile {
    /// An unreadable file counts as empty.
    fn read(code: &dyn FileSource, path: &str) -> Self {
        // The whole file is redacted, because the header that marks a private key may be far above the finding.
        let text = Redactor::redact_patterns(&code.read_text(path).unwrap_or_default()).into_owned();
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { text, line_starts }
    }

    fn line(&self, number: u32) -> &str {
        let start = (number as usize).checked_sub(1).and_then(|index| self.line_starts.get(index));
        start.and_then(|start| clipped(&self.text[*start..]).lines().next()).unwrap_or_default()
    }
}

pub(crate) fn clipped(line: &str) -> &str {
    &line[..line.floor_char_boundary(MAX_LINE_BYTES)]
}

/// Hides anything that looks like a password. It hides more than the `scan` step would report, because a line
/// may be shown precisely because it holds one. Finding ids depend on the result, so it must not change.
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

/// Returns `line` as a report shows it: also without the passwords that it passes to a command.
fn shown_line(line: &str) -> String {
    let argument = regex!(
        r#"(?x)
            (?<lead>
                (?: (?:^|\s)(?:-[uU]\x20*|--(?:proxy-)?user[=\x20])["']?[^\s:"']*:
                  | --[a-z-]*(?:password|secret|token)[=\x20]
                  | (?-u:\b)(?:sshpass|mysql[a-z]*|login)\x20(?:.*?\x20)??-p\x20?
                  | (?:PASSW(?:OR)?D|SECRET|TOKEN)=
                  | (?i-u:authorization:\x20*(?:basic|bearer|token)\x20|x-api-key:\x20*)
                )["']?
            )
            [^"'\s$\[{-][^"'\s]*
        "#
    );
    let hide = |groups: &Captures| [&groups["lead"], Redactor::UNLABELLED_MARKER].concat();
    hide_likely_secrets(&argument.replace_all(line, hide))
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
            ("curl -u admin:hunter22 -H 'X: y'", "curl -u admin:[redacted] -H 'X: y'"),
            ("PGPASSWORD=hunter22 psql", "PGPASSWORD=[redacted] psql"),
            ("helm pull --password 'hunter22' a", "helm pull --password '[redacted]' a"),
            ("mysql -h db -phunter22 shop", "mysql -h db -p[redacted] shop"),
            ("-H 'Authorization: Bearer hunter22'", "-H 'Authorization: Bearer [redacted]'"),
            ("postgres://app:hunter22@db/x", "postgres://app:[redacted]@db/x"),
            ("sign(id, 'q8Zr3LmV0pXa7Kd2Ws9TbY4n')", "sign(id, '[redacted]')"),
        ] {
            assert_eq!(shown_line(line), shown);
        }
    }

    #[test]
    fn ordinary_code_is_shown_whole() {
        for line in [
            "let token = next_token();",
            "curl -u admin:$PASSWORD --token ${TOKEN}",
            "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}",
            "new AbstractSingletonProxyFactoryBean('src/main/java/com/acme/v2/Billing')",
        ] {
            assert_eq!(shown_line(line), line);
        }
    }
}
