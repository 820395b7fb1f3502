//! Tells from a variable's name and value whether it holds a credential.

use crate::Environment;

/// How the last word of a credential's name may end, as in `PGPASSWORD`.
const SECRET_ENDINGS: &str =
    "ACCESSKEY APIKEY CREDENTIAL CREDENTIALS PASSPHRASE PASSWD PASSWORD PRIVATEKEY SECRET SECRETKEY TOKEN";
/// These count only as whole words, unlike the `PASS` in `GIT_ASKPASS`.
const SECRET_WORDS: &str = "AUTH CREDS DSN PASS PAT PW PWD SSHPASS";
/// The words that make a `KEY` a credential, whatever its value looks like.
const SECRET_KEYS: &str = "ACCESS ACCOUNT ADMIN API APP AUTH CLIENT DEPLOY ENCRYPTION HMAC JWT LICENSE MASTER \
    PRIVATE SECRET SERVICE SESSION SIGNING SSH";
/// The words that make a `KEY` an identifier.
const HARMLESS_KEYS: &str = "CACHE COMMIT IDEMPOTENCY ISSUE OBJECT PARTITION PROJECT PUBLIC PUBLISHABLE SORT";
/// These name a credential only if the value looks generated.
const DOUBTFUL_WORDS: &str = "BEARER COOKIE JWT KEY KEYS PEPPER SALT SECRETS TOKENS WEBHOOK";
/// A name that ends in one of these says something about a credential, and does not hold it.
const DESCRIPTIONS: &str = "ARN DIR DOMAIN ENDPOINT FILE HOST ID ISSUER NAME PATH SOCK URI URL USER VERSION";
/// Settings and well-known defaults. Masking them would garble ordinary text, and protect nothing.
const COMMON_VALUES: &str = "changeme default disabled example external internal localhost optional pass \
    password placeholder postgres postgresql rabbitmq required root secret test undefined";

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry.eq_ignore_ascii_case(word))
}

/// The words of a name in capitals, whether it is written `A_B`, `a-b` or `aB`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lowercase = false;
    for letter in name.chars() {
        if follows_lowercase && letter.is_ascii_uppercase() {
            spaced.push(' ');
        }
        follows_lowercase = letter.is_ascii_lowercase();
        spaced.push(if letter.is_ascii_alphabetic() { letter.to_ascii_uppercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn is_secret_word(word: &str) -> bool {
    is_in(SECRET_WORDS, word) || SECRET_ENDINGS.split(' ').any(|ending| word.ends_with(ending))
}

/// Whether the name alone says that the variable holds a credential.
pub(crate) fn is_secret_name(name: &str) -> bool {
    match words(name).as_slice() {
        // The shell's working directory.
        _ if name == "PWD" => false,
        [.., kind, last] if last == "KEY" => is_in(SECRET_KEYS, kind),
        [.., last] => is_secret_word(last),
        [] => false,
    }
}

/// Whether the whole of `value` is a credential.
pub(crate) fn holds_secret(name: &str, value: &str) -> bool {
    if is_harmless(value) {
        return false;
    }
    let words = words(name);
    let is_doubtful = match words.as_slice() {
        [.., kind, last] if kind == "WEBHOOK" && last == "URL" => true,
        [.., kind, last] if last == "KEY" && is_in(HARMLESS_KEYS, kind) => false,
        [.., last] if is_in(DESCRIPTIONS, last) => false,
        _ => name != "PWD" && words.iter().any(|word| is_secret_word(word) || is_in(DOUBTFUL_WORDS, word)),
    };
    Environment::is_secret_name(name) || (is_doubtful && looks_generated(value))
}

/// Whether `value` is a common word, or the path of the file that has the credential.
pub(crate) fn is_harmless(value: &str) -> bool {
    let value = value.trim();
    let starts_like_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start));
    // Base64 may start with a slash too.
    let is_path = starts_like_path && value.contains(['.', '_', '-']) && !looks_generated(value);
    is_path || is_in(COMMON_VALUES, value)
}

/// Whether some part of `value` mixes letters with digits, or capitals with small letters, as words do not.
pub(crate) fn looks_generated(value: &str) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        let count = |is_kind: fn(&u8) -> bool| run.bytes().filter(is_kind).count();
        let (digits, capitals) = (count(u8::is_ascii_digit), count(u8::is_ascii_uppercase));
        (run.len() >= 8 && (1..run.len()).contains(&digits))
            || (run.len() >= 16 && (run.len() / 4..run.len()).contains(&capitals))
    })
}
