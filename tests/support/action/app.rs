//! Signs a job in as the GitHub App that the fake GitHub knows.

use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use base64::prelude::{BASE64_STANDARD, Engine};
use visor_testkit::FakeGitHub;

use super::job::Job;

/// The App's private key. It is generated when the tests run, so that the repository holds no private key.
pub static APP_KEY: LazyLock<String> = LazyLock::new(|| {
    let key = KeyPair::generate(KeySize::Rsa2048).unwrap().as_der().unwrap();
    let encoded = BASE64_STANDARD.encode(key.as_ref());
    let lines: Vec<_> = encoded.as_bytes().chunks(64).map(visor_host::text).collect();
    format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", lines.join("\n"))
});

/// Gives the job the inputs with which it signs in as the App.
pub fn as_app(job: Job<'_>) -> Job<'_> {
    job.input("app-id", FakeGitHub::APP_ID).input("private-key", &APP_KEY)
}
