//! Decides how grave it is that a text has the shape of a credential.
//!
//! A rule here may lower a finding only on evidence about that one value. Being among tests is not enough for a
//! vendor's token, since real ones are often pasted there.

use regex::regex;
use visor_findings::Severity;
use visor_host::credentials::CredentialMatch;

use super::excerpt::Excerpt;
use super::{lookalikes, public};
use crate::scan::test_code::{is_among, is_manual_path, is_test_name, is_test_path, words};

/// The kinds that no vendor issues. Anyone can generate one for a test.
const SELF_MADE: &str = "private-key age-key";
/// Words by which the name of a variable says that its token does not work.
const FAKE_NAMES: &str = "bad bogus dummy example expired fake invalid mock mocked revoked sample stub wrong";

#[derive(Clone, Copy)]
pub(super) struct Rating {
    pub severity: Severity,
    /// Ends the sentence that starts with `This GitHub token`. It says why a finding does not block.
    pub reason: &'static str,
}

const EXPOSED: Rating =
    Rating { severity: Severity::Critical, reason: "is exposed to everyone who can read the repository" };

/// Returns `None` if `credential` is no leak at all. `in_test_module` says that it is in tests that share their
/// file with the product's code.
pub(super) fn rate(
    path: &str,
    text: &str,
    credential: &CredentialMatch,
    in_test_module: bool,
) -> Option<Rating> {
    let (kind, excerpt) = (credential.kind.id, Excerpt::new(text, credential));
    if public::is_public(path, kind, &excerpt) {
        return None;
    }
    if credential.has_valid_checksum == Some(true) {
        return Some(EXPOSED);
    }
    let is_in_tests = in_test_module || is_test_path(path);
    let lowered = if is_among(kind, SELF_MADE) {
        lower_key(path, &excerpt, is_in_tests)
    } else if lookalikes::is_lookalike(kind, &excerpt) {
        return None;
    } else {
        // Outside tests a wrong checksum still blocks. It may be a real token with a typo, which is easily mended.
        let made_up = if is_in_tests { lower_made_up(credential, &excerpt) } else { None };
        made_up.or_else(|| lower_limited(kind, &excerpt))
    };
    Some(lowered.unwrap_or(EXPOSED))
}

fn lower_key(path: &str, excerpt: &Excerpt, is_in_tests: bool) -> Option<Rating> {
    let (severity, reason) = if is_issued_by_google(excerpt) {
        return None;
    } else if is_in_tests || is_test_name(excerpt.declaration()) {
        (Severity::Info, "is committed among tests or examples")
    } else if is_manual_path(path) {
        (Severity::Warning, "is printed in the documentation, so it may be a sample")
    } else {
        return None;
    };
    Some(Rating { severity, reason })
}

/// True if a private key has the id and the address that Google gives a service account's key. Fixtures make do
/// with an id such as `1`.
fn is_issued_by_google(excerpt: &Excerpt) -> bool {
    let around = [excerpt.before, excerpt.after].join("\n");
    let id = regex!(r"(?-u)private_key_id[[:punct:] ]+([0-9a-f]{40})\b").captures(&around);
    let address = regex!(r"[a-z0-9-]+@[a-z0-9-]+\.iam\.gserviceaccount\.com").find(&around);
    id.is_some_and(|id| !lookalikes::is_typed_by_hand(&id[1]))
        && address.is_some_and(|address| !is_fake_name(address.as_str()))
}

/// Lowers a token among tests, if something shows that it does not work.
fn lower_made_up(credential: &CredentialMatch, excerpt: &Excerpt) -> Option<Rating> {
    let reason = if credential.has_valid_checksum == Some(false) {
        "is committed among tests or examples, and its checksum is wrong"
    } else if lookalikes::is_typed_by_hand(excerpt.secret) {
        "is committed among tests or examples, and looks typed by hand"
    } else if is_fake_name(excerpt.name()) {
        "is committed among tests or examples, and its name says that it does not work"
    } else if excerpt.comments().any(calls_it_fake) {
        "is committed among tests or examples, and its comment says that it does not work"
    } else {
        return None;
    };
    Some(Rating { severity: Severity::Info, reason })
}

/// Lowers a real token that opens little or nothing by itself.
fn lower_limited(kind: &str, excerpt: &Excerpt) -> Option<Rating> {
    let reason = match kind {
        "twilio-key" if excerpt.token.starts_with("SK") && excerpt.token != excerpt.secret => {
            "is named by its id, which opens nothing without its secret"
        }
        "azure-sas-token" if regex!(r"(?-u)\bsp=r\b").is_match(&excerpt.url()) => {
            "lets everyone who can read the repository download what it is for"
        }
        _ => return None,
    };
    Some(Rating { severity: Severity::Warning, reason })
}

fn is_fake_name(name: &str) -> bool {
    words(name).any(|word| is_among(word, FAKE_NAMES))
}

/// True if a comment states that the token does not work, and neither denies that nor asks for it.
fn calls_it_fake(comment: &str) -> bool {
    const FAKE: &str = "bogus dummy fake revoked";
    const DOUBTS: &str = "be before fixme instead later must needs real replace should swap todo until";
    let comment = comment.to_ascii_lowercase();
    let comment = regex!("(?:not|n't) (?:a )?real|made[ -]up").replace_all(&comment, " fake");
    let is_denied =
        regex!("(?:not|n't|no|never) (?:[a-z]+ ){0,2}(?:bogus|dummy|fake|revoked)").is_match(&comment);
    let has = |list: &str| words(&comment).any(|word| is_among(word, list));
    has(FAKE) && !has(DOUBTS) && !is_denied
}
