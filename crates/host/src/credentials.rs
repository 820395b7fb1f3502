//! Recognises credentials by their patterns, so that they can be reported and redacted.

#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, regex};
use sha2::{Digest, Sha256};

#[derive(Debug, PartialEq, Eq)]
pub struct CredentialKind {
    /// The id of the rule that reports such a credential, such as `github-token`.
    pub id: &'static str,
    /// The name that messages use, such as `GitHub token`.
    pub name: &'static str,
    /// A regular expression whose one group captures the secret part.
    pattern: &'static str,
}

const fn kind(id: &'static str, name: &'static str, pattern: &'static str) -> CredentialKind {
    CredentialKind { id, name, pattern }
}

/// The length in bytes of the shortest credential that is recognised, an AWS access key.
pub const SHORTEST_CREDENTIAL: usize = 20;

static TOKENS: &[CredentialKind] = &[
    // A GitHub App's installation token is the App's id and a JWT. It comes first, because the next pattern
    // would miss it or match only a part.
    kind("github-token", "GitHub token", r"ghs_([\w-]{8,}\.[\w-]{8,}\.[\w-]{16,}|\d+_[\w.-]{30,}[\w-])"),
    kind("github-token", "GitHub token", r"gh[pousr]_([A-Za-z0-9]{36,})"),
    kind("github-token", "GitHub token", r"github_pat_([A-Za-z0-9_]{70,})"),
    kind("aws-access-key", "AWS access key", r"A[KS]IA([A-Z0-9]{16})\b"),
    kind("bedrock-key", "Amazon Bedrock API key", r"ABSK(QmVkcm9ja0FQSUtleS[A-Za-z0-9+/]{60,}={0,2})"),
    kind("google-api-key", "Google API key", r"AIza([\w-]{35,})"),
    kind("google-client-secret", "Google OAuth client secret", r"GOCSPX-([\w-]{28,})"),
    kind("slack-token", "Slack token", r"(?:xox[abeprs]|xapp)-(\d+-[A-Za-z0-9-]{24,})"),
    kind("slack-webhook", "Slack webhook URL", r"hooks\.slack\.com/services/T\w+/B\w+/([A-Za-z0-9]{23,})"),
    kind("stripe-key", "Stripe live key", r"[sr]k_live_([A-Za-z0-9]{24,})"),
    kind("stripe-key", "Stripe webhook secret", r"whsec_([A-Za-z0-9]{32,})"),
    kind("npm-token", "npm token", r"npm_([A-Za-z0-9]{36,})"),
    kind("anthropic-key", "Anthropic API key", r"sk-ant-[a-z]+\d\d-([\w-]{40,})"),
    kind("openai-key", "OpenAI API key", r"sk-(?:proj|svcacct|admin)-([\w-]{40,})"),
    kind("openai-key", "OpenAI API key", r"sk-([A-Za-z0-9]{48})\b"),
    kind("openrouter-key", "OpenRouter API key", r"sk-or-v1-([a-f0-9]{64,})"),
    kind("groq-key", "Groq API key", r"gsk_([A-Za-z0-9]{52,})"),
    kind("xai-key", "xAI API key", r"xai-([A-Za-z0-9]{80,})"),
    kind("hugging-face-token", "Hugging Face token", r"hf_([A-Za-z0-9]{34})\b"),
];

/// An AWS secret key has no prefix, so it is recognised by the name of the setting before it.
static AWS_SECRET: CredentialKind = kind(
    "aws-secret-key",
    "AWS secret key",
    r#"(?i:secret[_.-]?access[_.-]?key|aws[_.-]?secret(?:[_.-]?key)?)(?:"?\r?\n[+ \t]*value)?[ \t"'\]:=>,(]{1,12}([A-Za-z0-9/+]{40})(?:[^A-Za-z0-9/+]|$)"#,
);

static PRIVATE_KEY: CredentialKind =
    kind("private-key", "private key", r"-----BEGIN ((?:[A-Z0-9]+ )*)PRIVATE KEY(?: BLOCK)?-----");

static ANY_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| ascii_regex(&TOKENS.iter().map(|kind| kind.pattern).collect::<Vec<_>>().join("|")));
static AWS_SECRET_REGEX: LazyLock<Regex> = LazyLock::new(|| ascii_regex(AWS_SECRET.pattern));
static KEY_HEADER: LazyLock<Regex> = LazyLock::new(|| ascii_regex(PRIVATE_KEY.pattern));

/// Compiles `pattern` with ASCII-only classes, since Unicode ones would make it far larger and slower.
fn ascii_regex(pattern: &str) -> Regex {
    let pattern = pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[[:word:]]").replace(r"\d", "[0-9]");
    Regex::new(&pattern).expect("the pattern is a constant")
}

/// A credential that was found in a text. It holds only positions, so it is safe to print.
#[derive(Debug, PartialEq, Eq)]
pub struct CredentialMatch {
    pub kind: &'static CredentialKind,
    /// Where the whole credential is in the text, in bytes.
    pub range: Range<usize>,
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

/// Returns the credentials in `text` in order, apart from placeholders and vendors' documented examples.
pub fn find(text: &str) -> Vec<CredentialMatch> {
    // This shortcut saves compiling the patterns in a run that has only short texts.
    if text.len() < SHORTEST_CREDENTIAL {
        return Vec::new();
    }
    let mut found: Vec<_> = tokens(text).chain(aws_secrets(text)).chain(private_keys(text)).collect();
    found.sort_by_key(|credential| credential.range.start);
    found
}

fn tokens(text: &str) -> impl Iterator<Item = CredentialMatch> {
    ANY_TOKEN.captures_iter(text).filter_map(move |groups| {
        let range = groups.get(0)?.range();
        let (kind, secret) = TOKENS.iter().zip(groups.iter().skip(1)).find_map(|(k, s)| Some((k, s?)))?;
        let is_real = starts_word(text, range.start) && !is_placeholder(secret.as_str());
        is_real.then(|| CredentialMatch { kind, hidden: vec![range.clone()], range })
    })
}

fn aws_secrets(text: &str) -> impl Iterator<Item = CredentialMatch> {
    AWS_SECRET_REGEX.captures_iter(text).filter_map(|groups| {
        let secret = groups.get(1).filter(|secret| !is_placeholder(secret.as_str()))?;
        Some(CredentialMatch { kind: &AWS_SECRET, range: secret.range(), hidden: vec![secret.range()] })
    })
}

/// True if the token at `start` begins a word. A token's prefix inside a word or inside Base64 is a
/// coincidence, but one that follows `\n`, `%3D` or a colour code is real.
fn starts_word(text: &str, start: usize) -> bool {
    match &text.as_bytes()[..start] {
        [] | [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] => true,
        [.., before, b'+' | b'/'] if text[start..].starts_with('A') => !before.is_ascii_alphanumeric(),
        [.., 0x1b, b'(', b'B'] => true,
        // This matches a colour code however its escape character is written, as in `\033[1;32m`.
        [before @ .., b'm' | b'K'] => {
            before.iter().rfind(|byte| !matches!(byte, b'0'..=b'9' | b';')) == Some(&b'[')
        }
        [.., last] => !last.is_ascii_alphanumeric(),
    }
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
    KEY_HEADER.find_iter(text).filter_map(|header| {
        let hidden = key_body(text, header.end());
        let (first, last) = (hidden.first()?, hidden.last()?);
        let size: usize = hidden.iter().map(Range::len).sum();
        // The smallest real key, Ed25519, takes one line of 64 characters.
        let real = size >= 60 && !is_placeholder(&text[first.clone()]);
        let range = header.start()..last.end;
        real.then_some(CredentialMatch { kind: &PRIVATE_KEY, range, hidden })
    })
}

/// Returns the Base64 lines after a private key's header, however they are quoted, indented or commented.
fn key_body(text: &str, from: usize) -> Vec<Range<usize>> {
    const FULL_LINE: usize = 40;
    /// The most bytes between two lines of a key. It allows for the headers of an encrypted key.
    const MAX_GAP: usize = 200;

    let rest = &text[from..];
    let footer = rest.find("-----").unwrap_or(rest.len());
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
