//! Keeps known secrets out of everything that leaves the process.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use aho_corasick::{AhoCorasick, MatchKind};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::secret_names::holds_secret;
use crate::{Environment, url_passwords};

const MASK: &str = "***";
/// Masking shorter values, such as `true` or `test`, would garble ordinary text.
const SHORTEST_SECRET: usize = 8;
/// A mix of letters and digits is rarer in ordinary text, so it may be shorter.
const SHORTEST_MIXED_SECRET: usize = 6;

/// A credential, which `Debug` does not show.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// Wraps `value`.
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    /// The credential itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

/// Replaces known secrets, and the passwords of URLs, by `***`.
///
/// Clones share one list, so a token made late is masked everywhere.
#[derive(Clone, Default)]
pub struct Masker(Arc<RwLock<Known>>);

#[derive(Default)]
struct Known {
    secrets: Vec<String>,
    /// What stands in for each of them.
    masks: Vec<&'static str>,
    searcher: Option<AhoCorasick>,
    /// The folders whose files of variables have been read.
    folders: Arc<Mutex<HashSet<PathBuf>>>,
}

impl Masker {
    /// A masker for the credentials in `env`.
    pub fn for_environment(env: &Environment) -> Self {
        let masker = Self::default();
        masker.add_environment(env);
        masker
    }

    /// Also masks the credentials in `env`.
    pub fn add_environment(&self, env: &Environment) {
        let mut found = Vec::new();
        for (name, value) in env.iter() {
            if holds_secret(name, value) {
                found.extend(maskable_lines(value));
            }
            for password in url_passwords::in_value(value) {
                found.extend(maskable_lines(password));
                found.extend(maskable_lines(&percent_decode_str(password).decode_utf8_lossy()));
                // In its place in a URL, even a short one cannot be mistaken for other text.
                found.push((format!(":{password}@"), ":***@"));
            }
        }
        self.learn(found);
    }

    /// Also masks the credentials that `read` finds in the files of `folder`. It is called once for each
    /// folder, and other callers wait for it.
    pub fn add_folder(&self, folder: &Path, read: impl FnOnce() -> Vec<Environment>) {
        let folders = self.0.read().unwrap_or_else(PoisonError::into_inner).folders.clone();
        let mut folders = folders.lock().unwrap_or_else(PoisonError::into_inner);
        if folders.insert(folder.to_owned()) {
            read().iter().for_each(|env| self.add_environment(env));
        }
    }

    /// Also masks `secret`.
    pub fn add(&self, secret: &str) {
        self.learn(maskable_lines(secret));
    }

    fn learn(&self, secrets: Vec<(String, &'static str)>) {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let before = known.secrets.len();
        for (secret, mask) in secrets {
            if !known.secrets.contains(&secret) {
                known.secrets.push(secret);
                known.masks.push(mask);
            }
        }
        if known.secrets.len() > before {
            let searcher =
                AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&known.secrets);
            known.searcher = Some(searcher.expect("secrets are far below the searcher's size limit"));
        }
    }

    /// `text` without any known secret, or the password of any URL.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let text = match &known.searcher {
            Some(searcher) if searcher.is_match(text) => Cow::Owned(searcher.replace_all(text, &known.masks)),
            _ => Cow::Borrowed(text),
        };
        let (mut masked, mut copied) = (String::new(), 0);
        for password in url_passwords::in_text(&text) {
            masked.extend([&text[copied..password.start], MASK]);
            copied = password.end;
        }
        if copied == 0 { text } else { Cow::Owned(masked + &text[copied..]) }
    }

    /// Masks `text` in place.
    pub fn mask_string(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    /// Masks every string and key in `value`.
    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_string(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => {
                if fields.keys().any(|key| matches!(self.mask(key), Cow::Owned(_))) {
                    let masked =
                        std::mem::take(fields).into_iter().map(|(k, v)| (self.mask(&k).into_owned(), v));
                    *fields = masked.collect();
                }
                fields.values_mut().for_each(|field| self.mask_json(field));
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

/// The lines of `secret`, each with its mask. Programs indent and escape a key, so it is not sought whole.
fn maskable_lines(secret: &str) -> Vec<(String, &'static str)> {
    let is_maskable = |line: &&str| {
        let is_armour = line.starts_with("-----") && line.trim_matches('-').find('-').is_none();
        let is_mixed = line.contains(|c: char| c.is_ascii_digit()) && line.contains(char::is_alphabetic);
        !is_armour && line.len() >= if is_mixed { SHORTEST_MIXED_SECRET } else { SHORTEST_SECRET }
    };
    secret.lines().map(str::trim).filter(is_maskable).map(|line| (line.to_owned(), MASK)).collect()
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn credentials_are_masked_and_other_values_are_not() {
        let env =
            Environment::from_iter([("GH_TOKEN", "abcdefgh12"), ("HOME", "/home/user"), ("A_TOKEN", "true")]);
        assert_eq!(Masker::for_environment(&env).mask("abcdefgh12 /home/user true"), "*** /home/user true");
    }

    fn masked(name: &str, value: &str, text: &str) -> String {
        Masker::for_environment(&Environment::from_iter([(name, value)])).mask(text).into_owned()
    }

    #[test]
    fn the_usual_names_of_secrets_are_known() {
        let names = "DB_PASS JWT_KEY PGPASSWORD MYSQL_PWD npm_config__authToken npm_config_//host/:_auth \
            SENTRY_DSN GH_PAT GPG_PASSPHRASE apiKey API_KEY_2 AWS_BEARER_TOKEN_BEDROCK";
        for name in names.split(' ') {
            assert_eq!(masked(name, "plainletters", "a plainletters"), "a ***", "{name}");
        }
        for name in ["STRIPE_KEY", "SECRET_KEY_BASE", "TOKEN_PROD", "HASH_SALT", "SLACK_WEBHOOK_URL"] {
            assert_eq!(masked(name, "q8Zr3LmV0pXa", "q8Zr3LmV0pXa"), "***", "{name}");
        }
        assert_eq!(masked("DB_PASS", "k7wq2z", "k7wq2z"), "***");
    }

    #[test]
    fn harmless_values_stay_readable() {
        for (name, value) in [
            ("PWD", "/tmp/q8Zr3LmV0pXa"),
            ("GIT_ASKPASS", "ask-the-user"),
            ("SSH_AUTH_SOCK", "/tmp/ssh-q8Zr3LmV0pXa/agent"),
            ("SSH_KEY", "/home/mia/.ssh/id_rsa"),
            ("TOKEN_URL", "https://id.example/q8Zr3LmV0pXa"),
            ("TABLE_KEY", "created_at"),
            ("CACHE_KEY", "linux-9f3c71e0a85d"),
            ("MAX_TOKENS", "10000000"),
            ("DB_PASS", "postgres"),
            ("USE_AUTH", "disabled"),
            ("GIT_CONFIG_KEY_0", "safe.directory"),
            ("REGISTRY", "https://npm.example:8443/packages/@scope"),
            ("REMOTE", "ssh://git@git.example/a"),
        ] {
            assert_eq!(masked(name, value, value), value, "{name}");
        }
    }

    #[test]
    fn a_password_inside_a_variable_is_masked_wherever_it_appears() {
        for (value, text, expected) in [
            ("pg://app:s%40fe-words@db/a", "s%40fe-words s@fe-words", "*** ***"),
            ("pg://app:un/esc@ped#@db/a", "pg://app:un/esc@ped#@db/a", "pg://app:***@db/a"),
            ("redis://:abc@cache", "abc redis://:abc@cache", "abc redis://:***@cache"),
            ("https://q8Zr3LmV0pXa@host/a", "q8Zr3LmV0pXa", "***"),
            (
                "jdbc:pg://db/a?user=application&password=plainletters",
                "application plainletters",
                "application ***",
            ),
            ("Server=db;Pwd=plainletters;", "plainletters", "***"),
        ] {
            assert_eq!(masked("STORE", value, text), expected, "{value}");
        }
    }

    #[test]
    fn the_password_of_any_url_is_masked_and_a_template_is_not() {
        let masker = Masker::default();
        assert_eq!(masker.mask("a://é:k7wq2z@h, 'b://:P@ss@h/x'"), "a://é:***@h, 'b://:***@h/x'");
        let harmless = "a://u:${PW}@h a://u:%s@h a://u:password@h a://u:PASSWORD@h a://h:80/a@b a://h:80,b@c";
        assert_eq!(masker.mask(harmless), harmless);
    }

    #[test]
    fn a_password_is_masked_in_every_usual_form_of_address() {
        for form in [
            "jdbc:mysql://db/a?user=a&password=PW&ssl=1",
            "jdbc:sqlserver://db:1433;Password=PW;a=b",
            "dsn=app:PW@tcp(db:3306)/a",
            "mysql://app:PW@tcp(db)/a",
            r"https:\/\/u:PW@h\/a",
        ] {
            assert_eq!(Masker::default().mask(&form.replace("PW", "k7wq2z")), form.replace("PW", "***"));
        }
        for password in ["k7/wq2z", "k7#wq2z", "k7?wq2z", "k7*(wq2z", "$Zk71wq2z", "%40k7wq", "*k7wq2z"] {
            assert_eq!(Masker::default().mask(&format!("pg://u:{password}@db/a")), "pg://u:***@db/a");
        }
    }

    #[test]
    fn what_only_looks_like_a_password_stays() {
        let text = "docker://alpine:3.18@sha256:ab %s:%s@tcp(%s) a://h/?password=${PW}&pwd=$PW2 a://u:#{pw1}@h \
                    a://h:80?to=a1@b a://h:$PORT/v1/@me a://[::1]:80/a1@b file://C:/u1/a@b a://[^:]+:[^@]+@";
        assert_eq!(masked("IMAGE", "docker://alpine:3.18@sha256:ab", text), text);
    }

    #[test]
    fn a_key_is_masked_however_its_lines_are_joined() {
        let masker = Masker::default();
        masker.clone().add("-----BEGIN KEY-----\r\nfirstline1\r\nsecondline\r\n-----END KEY-----");
        assert_eq!(
            masker.mask(r"-----BEGIN KEY-----\nfirstline1\nsecondline"),
            r"-----BEGIN KEY-----\n***\n***"
        );
    }

    #[test]
    fn keys_and_nested_values_are_masked() {
        let masker = Masker::default();
        masker.add("abcdefgh12");
        let mut value = json!({"abcdefgh12": [{"a": "x abcdefgh12"}]});
        masker.mask_json(&mut value);
        assert_eq!(value, json!({"***": [{"a": "x ***"}]}));
    }
}
