//! The earlier names of what `visor_host` provides.

use visor_host::Redactor;
pub use visor_host::credentials::{SHORTEST_CREDENTIAL, find};

#[deprecated(note = "use visor_host::credentials::CredentialMatch")]
pub type Credential = visor_host::credentials::CredentialMatch;
#[deprecated(note = "use visor_host::credentials::CredentialKind")]
pub type Kind = visor_host::credentials::CredentialKind;

#[deprecated(note = "use visor_host::Redactor")]
pub fn redact(text: &str) -> std::borrow::Cow<'_, str> {
    Redactor::redact_patterns(text)
}

#[deprecated(note = "use visor_host::Redactor::redact")]
pub fn without_secrets(text: &str, redactor: &Redactor) -> String {
    redactor.redact(text)
}
