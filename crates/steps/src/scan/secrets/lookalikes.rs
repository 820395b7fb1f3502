//! Recognises texts that have a credential's shape by chance, or because someone imitated one.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine as _};
use regex::regex;

use super::excerpt::Excerpt;

/// For each letter from `a` to `z`, the letters that commonly follow it in English. These pairs make up about
/// seven in eight of those in words, and a quarter of those in random letters.
const FOLLOWERS: &str = "bcdgilmnprstuv aelu aehiklotu aeiou acdeflmnprstvx aefiou eir aeiot abcdefglmnoprstv - e \
    adeilostuy aeiop acdefgiost cdlmnoprstuvw aeiloprty - aegikmosty cehiopstu aehiorstuy egilmnprst aei ahio - - -";
/// What precedes a hash in lock files and in `integrity` attributes.
const HASH_LABELS: [&str; 5] = ["sha1-", "sha256-", "sha384-", "sha512-", "h1:"];
/// The fewest bytes of Base64 around a token that make it part of a blob. An AWS secret key beside its id has fewer.
const BLOB_BYTES: usize = 48;
/// The narrowest lines into which Base64 is wrapped.
const WRAPPED_BYTES: usize = 60;

/// True if the text is not a credential of any vendor, wherever it is.
pub(super) fn is_lookalike(kind: &str, excerpt: &Excerpt) -> bool {
    let line = excerpt.line_before().to_ascii_lowercase();
    let is_other = match kind {
        // An id is so short that a real one may read as a word, so its name has the last say.
        "aws-access-key" if ["access", "key_id", "keyid"].iter().any(|label| line.contains(label)) => false,
        "aws-access-key"
            if excerpt.token.starts_with("ASIA") && !excerpt.token.contains(char::is_numeric) =>
        {
            true
        }
        // `key-` and a hash is also a usual name for an entry of a cache.
        "mailgun-key" if excerpt.token.starts_with("key-") => {
            excerpt.before.ends_with(['-', '_', '/', '.'])
                || !(line.contains("api") || mentions_mail(excerpt))
        }
        "database-password" if is_sample_login(excerpt) => true,
        // These prefixes are common in the Base64 of binary data, in which zeros become `AAAA`.
        "square-token" | "facebook-token" if excerpt.secret.contains("AAAA") => true,
        _ => is_predictable(excerpt.secret),
    };
    is_other || HASH_LABELS.iter().any(|label| excerpt.before.ends_with(label)) || is_in_blob(excerpt)
}

/// True if a database's host or its password is one that a manual would print.
fn is_sample_login(excerpt: &Excerpt) -> bool {
    let host = regex!(r"(?i-u)(?:example|123456789|xxxx)[\w.-]*\.[a-z]+\.[a-z]+");
    let password = regex!(r"(?i-u)^[a-z_-]*(?:password|passwd|secret)[a-z_-]*(?:123\d*)?$");
    host.is_match(&excerpt.url()) || password.is_match(excerpt.secret)
}

fn mentions_mail(excerpt: &Excerpt) -> bool {
    [excerpt.before, excerpt.after].iter().any(|text| text.to_ascii_lowercase().contains("mail"))
}

/// True if most of `secret` is words, repeats such as `0000`, or sequences such as `1234`.
fn is_predictable(secret: &str) -> bool {
    let (mut pairs, mut predictable) = (0, 0);
    for pair in secret.as_bytes().windows(2) {
        let (first, second) = (pair[0], pair[1]);
        let starts_word = first.is_ascii_lowercase() && second.is_ascii_uppercase();
        if first.is_ascii_alphanumeric() && second.is_ascii_alphanumeric() && !starts_word {
            pairs += 1;
            predictable += usize::from(second.wrapping_sub(first) <= 1 || is_common_pair(first, second));
        }
    }
    // A short random text reaches a high share by chance more often than a long one.
    let percent = if pairs < 24 { 75 } else { 66 };
    predictable * 2 >= secret.len() && predictable * 100 >= pairs * percent
}

fn is_common_pair(first: u8, second: u8) -> bool {
    let letter = first.to_ascii_lowercase().checked_sub(b'a');
    let followers = letter.and_then(|letter| FOLLOWERS.split(' ').nth(letter.into()));
    followers.is_some_and(|letters| letters.as_bytes().contains(&second.to_ascii_lowercase()))
}

/// True if a part of `secret` shows that a person typed it. That is weaker evidence than [`is_lookalike`] asks for.
pub(super) fn is_typed_by_hand(secret: &str) -> bool {
    const WORDS: &str = "test Test TEST fake Fake FAKE mock Mock MOCK secret Secret SECRET token Token TOKEN \
        invalid password deadbeef 1234567 abcdefg ABCDEFG 0000000 a1b2c3 A1B2C3 a1B2c3 A1b2C3 1a2b3c abc123";
    let repeats_start = secret.split_at_checked(8).is_some_and(|(start, rest)| rest.contains(start));
    repeats_start || WORDS.split(' ').any(|word| secret.contains(word)) || encodes_words(secret)
}

/// True if `secret` is plain words in Base64. Real tokens may encode text too, but that is JSON or has a random part.
fn encodes_words(secret: &str) -> bool {
    let decoded = BASE64_STANDARD_NO_PAD.decode(secret.trim_end_matches('=')).unwrap_or_default();
    let is_plain = decoded.iter().all(|byte| byte.is_ascii_alphanumeric() || b" -_".contains(byte));
    is_plain && str::from_utf8(&decoded).is_ok_and(|text| !text.is_empty() && is_predictable(text))
}

/// True if the token is a piece of a longer text in Base64, on one line or wrapped.
fn is_in_blob(excerpt: &Excerpt) -> bool {
    let is_outside = |c: char| !c.is_ascii_alphanumeric() && !"+/_-".contains(c);
    if excerpt.token.contains(is_outside) {
        return false;
    }
    let before = excerpt.before.rsplit(is_outside).next().unwrap_or_default();
    let after = excerpt.after.split(is_outside).next().unwrap_or_default();
    let width = before.len() + excerpt.token.len() + after.len();
    // A list of tokens also has lines of one width, but they start alike.
    let is_next_line = |line: &str| {
        let line = line.trim_matches(|c: char| c.is_whitespace() || "\"',".contains(c));
        let is_token = excerpt.token.get(..3).is_some_and(|prefix| line.starts_with(prefix));
        line.len() == width && !line.contains(is_outside) && !is_token && is_mixed(line)
    };
    let around = [before, after].concat();
    (around.len() >= BLOB_BYTES && is_mixed(&around))
        || (width >= WRAPPED_BYTES
            && (is_next_line(excerpt.line_above()) || is_next_line(excerpt.line_below())))
}

/// True if `text` mixes capitals and small letters as Base64 does, and a path or a name does not.
fn is_mixed(text: &str) -> bool {
    let count = |is_kind: fn(&u8) -> bool| text.bytes().filter(is_kind).count();
    count(u8::is_ascii_uppercase) * 4 >= text.len()
        && count(u8::is_ascii_lowercase) * 10 >= text.len()
        && count(u8::is_ascii_punctuation) * 8 <= text.len()
}
