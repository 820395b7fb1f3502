//! Recognises credentials by their patterns, so that they can be reported and redacted.

mod checksum;
mod kinds;
mod shape;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::LazyLock;

use regex::regex;
use sha2::{Digest, Sha256};

use kinds::PRIVATE_KEY;
pub use shape::CredentialKind;
use shape::{ShapeMatch, ShapeSearch};

/// The length in bytes of the shortest credential that is recognised, an AWS access key.
pub const SHORTEST_CREDENTIAL: usize = 20;

static TOKENS: LazyLock<ShapeSearch> = LazyLock::new(|| ShapeSearch::new(kinds::TOKENS));
static KEY_HEADER: LazyLock<regex::bytes::Regex> = LazyLock::new(|| PRIVATE_KEY.compile());

/// A credential that was found in a text. It holds only positions, so it is safe to print.
#[derive(Debug, PartialEq, Eq)]
pub struct CredentialMatch {
    pub kind: &'static CredentialKind,
    /// Where the whole credential is in the text, in bytes.
    pub range: Range<usize>,
    /// The part that is random in a real credential. Of a private key, it is the first line.
    pub secret: Range<usize>,
    /// Whether the vendor's checksum is right, if this kind has one.
    pub has_valid_checksum: Option<bool>,
    /// The bytes to redact: one range for a token, and one for each line of a private key.
    pub(crate) hidden: Vec<Range<usize>>,
}

impl CredentialMatch {
    /// Returns a hash of twelve hexadecimal digits that identifies the credential, wherever it is and however
    /// it is quoted. `text` is the text that it was found in. Finding ids depend on this hash, so it must
    /// never change.
    pub fn digest(&self, text: &str) -> String {
        let parts = self.hidden.iter().map(|range| &text[range.clone()]);
        let hash = parts.fold(Sha256::new_with_prefix("visor/secret/1"), Digest::chain_update).finalize();
        hex::encode(&hash[..6])
    }
}

/// Returns the credentials in `text` in order, apart from placeholders and vendors' documented examples. It
/// errs on the side of finding: `scan` judges which of them are leaks.
pub fn find(text: &str) -> Vec<CredentialMatch> {
    // This shortcut saves compiling the patterns in a run that has only short texts.
    if text.len() < SHORTEST_CREDENTIAL {
        return Vec::new();
    }
    let mut found: Vec<_> = tokens(text).chain(private_keys(text)).collect();
    found.sort_by_key(|credential| credential.range.start);
    // A match within the secret of another, such as a prefix in a line of a private key, is a coincidence.
    found.dedup_by(|later, first| {
        let part = first.hidden.get(first.hidden.partition_point(|part| part.end <= later.range.start));
        part.is_some_and(|part| part.start <= later.range.start && later.range.end <= part.end)
    });
    found
}

fn tokens(text: &str) -> impl Iterator<Item = CredentialMatch> {
    TOKENS.find(text).into_iter().filter_map(|ShapeMatch { kind, range, secret }| {
        let has_valid_checksum = kind.checksum.and_then(|checksum| checksum.verify(&text[range.clone()]));
        let value = &text[secret.clone()];
        let is_template = kind.id == "database-password" && crate::url_passwords::is_template(value);
        let is_real = has_valid_checksum == Some(true) || !(is_template || is_placeholder(value));
        is_real.then(|| CredentialMatch {
            kind,
            hidden: vec![range.clone()],
            range,
            secret,
            has_valid_checksum,
        })
    })
}

fn is_placeholder(secret: &str) -> bool {
    const WORDS: &[&str] =
        &["exampl", "sample", "placeholder", "redacted", "changeme", "dummy", "xxxxxx", "your_", "your-"];
    /// The first characters of the example tokens in GitHub's documentation.
    const DOCUMENTED: &[&str] = &["16C7e42F292c", "1B4a2e778383"];
    let lower = secret.to_ascii_lowercase();
    // A real token is random, unlike `0000…` or `abcdef…`.
    let predictable = secret.as_bytes().windows(2).filter(|pair| pair[1].wrapping_sub(pair[0]) <= 1).count();
    WORDS.iter().any(|word| lower.contains(word))
        || DOCUMENTED.iter().any(|start| secret.starts_with(start))
        || predictable * 4 >= secret.len() * 3
}

fn private_keys(text: &str) -> impl Iterator<Item = CredentialMatch> {
    KEY_HEADER.find_iter(text.as_bytes()).filter_map(|header| {
        let hidden = key_body(text, header.end());
        let (first, last) = (hidden.first()?, hidden.last()?);
        let size: usize = hidden.iter().map(Range::len).sum();
        // The smallest real key, Ed25519, takes one line of 64 characters, or of 48 in PuTTY's format.
        let smallest = if header.as_bytes().starts_with(b"-") { 60 } else { 44 };
        let real = size >= smallest && !is_placeholder(&text[first.clone()]);
        let (range, secret) = (header.start()..last.end, first.clone());
        real.then_some(CredentialMatch {
            kind: &PRIVATE_KEY,
            range,
            secret,
            has_valid_checksum: None,
            hidden,
        })
    })
}

/// Returns the Base64 lines after a private key's header, however they are quoted, indented or commented.
fn key_body(text: &str, from: usize) -> Vec<Range<usize>> {
    const FULL_LINE: usize = 40;
    /// The most bytes between two lines of a key. It allows for the headers of an encrypted key.
    const MAX_GAP: usize = 200;

    let rest = &text[from..];
    let footer = regex!("-----|Private-(?:MAC|Lines)").find(rest).map_or(rest.len(), |it| it.start());
    let mut body: Vec<Range<usize>> = Vec::new();
    let mut short_runs = Vec::new();
    let mut end = from;
    for run in regex!("[A-Za-z0-9+/=]{4,}").find_iter(&rest[..footer]) {
        let mut range = from + run.start()..from + run.end();
        if range.start > end + MAX_GAP {
            break;
        }
        if matches!(text.as_bytes()[range.start - 1..], [b'\n', b'+', ..] | [b'\\', b'n' | b'r', ..]) {
            range.start += 1;
        }
        if range.len() >= FULL_LINE && run.as_str().contains(|c: char| c.is_ascii_lowercase()) {
            end = range.end;
            body.push(range);
            short_runs.clear();
        } else if !body.is_empty() {
            short_runs.push(range);
        }
    }
    if from + footer <= end + MAX_GAP && footer < rest.len() {
        body.extend(short_runs);
    }
    body
}
