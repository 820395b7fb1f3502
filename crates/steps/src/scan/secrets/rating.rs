//! Decides how grave it is that a text has the shape of a credential.
//!
//! A rule here may lower a finding only on evidence about that one value. Being among tests is not enough for a
//! vendor's token, since real ones are often pasted there.

use visor_findings::Severity;
use visor_host::credentials::CredentialMatch;

use super::excerpt::Excerpt;
use super::{lookalikes, public};
use crate::scan::test_code::{is_among, is_test_name, is_test_path, words};

/// The kinds that no vendor issues. Anyone can generate one for a test.
const SELF_MADE: &str = "private-key age-key";
/// Words by which the name of a variable says that its token does not work.
const FAKE_NAMES: &str = "bad bogus dummy example expired fake invalid mock mocked revoked sample stub wrong";
/// Words by which a comment says so. They are fewer, since a comment may well be about something else.
const FAKE_REMARKS: &[&str] =
    &["bogus", "dummy", "fake", "made up", "made-up", "not a real", "not real", "revoked"];

/// Returns the severity of `credential`, or `None` if it is no leak at all. `in_test_module` says that it is in
/// tests that share their file with the product's code.
pub(super) fn rate(
    path: &str,
    text: &str,
    credential: &CredentialMatch,
    in_test_module: bool,
) -> Option<Severity> {
    let excerpt = Excerpt::new(text, credential);
    if public::is_public(path, credential.kind.id, &excerpt) {
        return None;
    }
    if credential.has_valid_checksum == Some(true) {
        return Some(Severity::Critical);
    }
    let is_in_tests = in_test_module || is_test_path(path);
    let is_harmless = if is_among(credential.kind.id, SELF_MADE) {
        is_in_tests || is_test_name(excerpt.declaration())
    } else if lookalikes::is_lookalike(credential.kind.id, &excerpt) {
        return None;
    } else {
        // Outside tests a wrong checksum still blocks. It may be a real token with a typo, which is easily mended.
        is_in_tests
            && (credential.has_valid_checksum == Some(false)
                || lookalikes::is_typed_by_hand(excerpt.secret)
                || is_called_fake(&excerpt))
    };
    Some(if is_harmless { Severity::Info } else { Severity::Critical })
}

fn is_called_fake(excerpt: &Excerpt) -> bool {
    let mut remarks = excerpt.comments().map(str::to_ascii_lowercase);
    words(excerpt.name()).any(|word| is_among(word, FAKE_NAMES))
        || remarks.any(|remark| FAKE_REMARKS.iter().any(|word| remark.contains(word)))
}
