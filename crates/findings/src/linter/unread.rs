//! Looks for findings among the lines that a reader skipped, so that a wrong format does not pass as clean.
//!
//! Most such lines are banners, excerpts and summaries. Only the layouts in which tools print findings count.

use std::sync::LazyLock;

use regex::{Regex, regex};

use super::text::{EntryIndent, PrintedLines};
use super::{Unreadable, gcc, github, msvc, stylish};

/// The most characters of a line to quote in an error.
const MAX_QUOTED_CHARS: usize = 300;
const FILE: &str = r#"(?:[A-Za-z]:)?[^\s:"'=]*(?:\.[A-Za-z][A-Za-z0-9_+-]*|[a-z]file)"#;

/// The part of a text report that its format did not read.
#[derive(Debug, Default)]
pub struct Leftover {
    /// The lines of both streams that belong to no entry.
    pub lines: Vec<String>,
    /// The first of them that is plainly a finding.
    pub finding: Option<Unreadable>,
}

fn with_files(pattern: &str) -> Regex {
    Regex::new(&pattern.replace("FILE", FILE)).expect("the pattern is valid")
}

/// A place with a level is a finding wherever it stands.
static PLACE_AND_LEVEL: LazyLock<Regex> = LazyLock::new(|| {
    with_files(
        r"(?x) (?: \S\([0-9][0-9,\x20-]*\)\x20?: | FILE:[0-9][0-9:]* | [A-Za-z]:[0-9]+:[0-9]+:? | ^[0-9]+:[0-9]+\s )
               [\s\[-]*(?:(?i-u:(?:fatal\x20)?error|warning)(?-u:\b)|[✖⚠])
        # The position may be damaged.
        | ^\S*FILE[|:;(]\S*[|:;)]\s*(?i-u:error|warning)[|:;\s]
        | ^::(?i:error|(?:warning|notice)\x20.*file=) | ^\#\#(?:\[error\]|vso\[task\.logissue)",
    )
});

/// A place alone is a finding unless it is among the details of another.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    with_files(
        r#"(?x)
        # A position and some text after a path, which may follow one word.
          ^(?:\S+\s+|[a-z-]+:)?["']?FILE["']?
          (?: \([0-9][0-9,\x20-]*\)\x20?: | :?\x20?\[[0-9]+,\x20?[0-9]+\] | :[0-9]+(?:[:.,-][0-9]+)*(?:[\]:]\s*[^\s0-9]|:?\s+\S)
            | [|;,\t\#][0-9]+[|;,:\s]+[A-Za-z0-9] | \s\s+[0-9]+\s\s+[A-Za-z] )
        | ^FILE(?:(?:\x20-|:)\x20[0-9]+(?::|\x20-)|(?:@|[\#\x20]L)[0-9]+[:\s]) | ^[A-Za-z./][^\s:]*:[0-9]+:\x20+\S
        # A place inside a sentence.
        | FILE:[0-9]+:[0-9]+:?\x20+\S | (?:[(\[]|\x20(?:at|in)\x20)FILE:[0-9] | ^Line\x20[0-9]+[0-9:]*:\s
        | ^In\x20.+\x20line\x20[0-9]+:$
        | FILE(?:[^A-Za-z0-9].*)?(?-u:\b)(?i-u:line)[\x20=:]+[0-9] | (?i-u:\bline)\x20[0-9]+\x20(?:of|in)\x20FILE
        # The place on a line of its own, or a row below the file's name.
        | ^(?:-->|[┌╭][─▸\[]+|,-+\[|Location:)\x20?\S.*:[0-9]
        | ^[0-9]+:[0-9]+\s\s+\S | ^(?:ERROR|WARNING|[✖⚠]):?\s+[0-9]+:[0-9]+\s\s | ^L:\s*[0-9]+\x20\|
        # Findings about a whole file.
        | ^[Ww]ould\x20reformat:?\x20 | ^Diff\x20in\x20FILE | ^\[warn\]\x20FILE$ | ^\[error\]\x20FILE: | ^ERROR:\x20FILE\x20
        | ^FILE(?::\x20error:|\x20-\x20(?:ERROR|WARNING):) | ^(?:error|warning)\x20file=
        "#,
    )
});

/// True if the line names a place for another reason than a finding there.
fn is_chatter(line: &str) -> bool {
    regex!(
        r#"(?x) ^[>$+]\x20 | ^(?:at|from|inlined\x20from|In\x20file\x20included\x20from)\x20 | ^File\x20".*,\x20in\x20
        | ^\S*make(?:\[[0-9]+\])?:\x20 | ^\[?(?i-u:debug|trace)[\]:\s] | ^\[?(?i-u:info)[\]:\s]+\S+:[0-9]+:?\s
        # Warnings of Python, Ruby, Perl and the shell about the linter's own code.
        | :[0-9]+:\x20[A-Z][A-Za-z]+Warning:\x20 | ^/\S*/(?:gems|site-packages|lib/ruby)/\S+:[0-9]+:\x20warning:
        | \x20at\x20\S+\x20line\x20[0-9]+\.$ | setlocale
        # A host's port, an image's tag, and the summary of `tsc --pretty`.
        | \.(?:com|org|net|io)(?:/\S*)?:[0-9.]+(?:[\s)]|$) | ^Found\x20[0-9]+\x20
        # A note without a rule explains another entry.
        | [0-9)]:\x20note:\x20.*[^\]]$
        "#
    )
    .is_match(line)
}

fn is_finding(printed: &PrintedLines, at: usize, is_detail: bool) -> bool {
    // A port or a fragment in a link is no position.
    let line = regex!(r"(?:https?|tcp|git|ssh)://\S*").replace_all(printed.lines[at].trim(), "");
    // The rows of PHP_CodeSniffer look like an excerpt's gutter.
    if regex!(r"^[0-9]+ \| (?:ERROR|WARNING) +\| ").is_match(&line) {
        return true;
    }
    // Every layout has a digit or a dot. This spares most clean runs the work of compiling the patterns.
    line.contains(|c: char| c.is_ascii_digit() || ".:".contains(c))
        && !printed.is_excerpt(at)
        && !is_chatter(&line)
        && (PLACE_AND_LEVEL.is_match(&line) || (!is_detail && PLACE.is_match(&line)))
}

/// True if the line starts JSON, XML or a hunk of a patch, and is no entry of a structured log.
fn starts_document(line: &str) -> bool {
    let line = line.trim();
    regex!(r"^(?:\{|\[\s*\{|<[?A-Za-z]|@@ -)").is_match(line)
        && !regex!(r#"^\{(?:\}$|"(?:level|time|ts)":)"#).is_match(line)
}

/// Returns the first unread finding of standard output, or else of standard error.
pub(super) fn first_finding(streams: &[PrintedLines; 2]) -> Option<Unreadable> {
    let is_empty = streams.iter().all(|printed| printed.diagnostics.is_empty());
    let is_stdout_blank = streams[0].text.trim().is_empty();
    streams.iter().zip([false, true]).find_map(|(printed, is_stderr)| {
        // Beside entries, what starts like a document is more likely to be quoted code.
        let may_be_document = is_empty && (!is_stderr || is_stdout_blank);
        let mut nesting = EntryIndent::default();
        let at = printed.lines.iter().enumerate().position(|(at, line)| {
            let is_detail = nesting.is_detail(line);
            if printed.is_read[at] {
                // A heading has entries below it, and not details.
                if line.contains(|c: char| c.is_whitespace() || c == ':') {
                    nesting.start(line);
                }
                return false;
            }
            (may_be_document && starts_document(line)) || is_finding(printed, at, is_detail)
        })?;
        let stream = if is_stderr { " of standard error" } else { "" };
        let problem = if is_empty {
            format!("no line of the command's output fits, and this line{stream} looks like a finding")
        } else {
            format!("this line{stream} looks like a finding, but does not fit")
        };
        let remedy = match format_that_reads(printed.text, at) {
            Some(name) => format!("use the format `{name}`"),
            None => "write a `pattern` that fits it".to_owned(),
        };
        let cause =
            format!("{problem}; {remedy}, or check the linter's options: {}", quote(printed.lines[at]));
        Some(Unreadable { line: printed.number_of(at), cause })
    })
}

fn format_that_reads(text: &str, at: usize) -> Option<&'static str> {
    let reads = |reader: fn(&mut PrintedLines)| {
        let mut printed = PrintedLines::new(text);
        reader(&mut printed);
        printed.is_read[at]
    };
    let readers: [(_, fn(&mut PrintedLines)); 4] =
        [("msvc", msvc::read), ("stylish", stylish::read), ("gcc", gcc::read), ("github", github::read)];
    readers.into_iter().find(|(_, reader)| reads(*reader)).map(|(name, _)| name)
}

/// Returns the start of `line`. It cuts between words, since half of a secret could not be masked.
pub fn quote(line: &str) -> String {
    let line = line.trim();
    match line.char_indices().nth(MAX_QUOTED_CHARS) {
        None => line.to_owned(),
        Some((end, _)) => {
            format!("{}…", line[..end].trim_end_matches(|c: char| !c.is_whitespace() && !"\",".contains(c)))
        }
    }
}
