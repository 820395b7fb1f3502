//! Finds the passwords inside URLs and connection strings.

use std::ops::Range;

use crate::secret_names::{holds_secret, is_harmless, looks_generated};

const PASSWORD_PARAMETERS: [&str; 5] = ["pass", "passwd", "password", "pwd", "sslpassword"];

/// Returns the byte ranges, which may overlap, of the passwords in the URLs in `text`. Templates and examples
/// such as `postgres://app:${PASSWORD}@db` are left out, since readers of code need to see them.
pub(crate) fn in_text(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    // JSON may escape each slash.
    for separator in ["://", r":\/\/"] {
        for rest in text.split(separator).skip(1) {
            let url = rest.split(ends_url).next().unwrap_or_default();
            found.extend(of_login(url).into_iter().chain(of_parameters(url)));
        }
    }
    // Go's MySQL driver has no scheme: `user:password@tcp(host)/database`.
    for separator in ["@tcp(", "@unix("] {
        for before in text.rsplit(separator).skip(1) {
            let word = before.rsplit(ends_url).next().unwrap_or_default();
            match word.split_once(':') {
                Some((user, password)) if password != user && !word.contains("://") => found.push(password),
                _ => {}
            }
        }
    }
    // Each password is a slice of `text`, so its address gives its position.
    let place = |part: &str| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        start..start + part.len()
    };
    found.into_iter().filter(|password| seems_real(password)).map(place).collect()
}

fn ends_url(c: char) -> bool {
    c.is_whitespace() || "\"'`<>,".contains(c)
}

/// Returns the password if `url`, which is given without its scheme, starts with `user:password@host`.
fn of_login(url: &str) -> Option<&str> {
    let url = url.split('\\').next()?;
    let authority = url.split(['/', '?', '#']).next()?;
    let at = authority.rfind('@').or_else(|| url.find('@'))?;
    let (user, password) = url[..at].split_once(':')?;
    // People often leave `/`, `?` and `#` unescaped in a password. But an `@` after one of those is more
    // often part of a path, so such a match needs more evidence.
    let may_be_path = || {
        let start = password.split(['/', '?', '#']).next().unwrap_or_default();
        user.contains(['/', '?', '#', '['])
            || start.starts_with('$')
            || start.bytes().all(|byte| byte.is_ascii_digit())
            || !password.contains(|c: char| c.is_ascii_digit())
    };
    let is_other =
        password == user || is_image_digest(&url[at + 1..]) || (at > authority.len() && may_be_path());
    (!is_other).then_some(password)
}

/// Returns the values of parameters such as `?password=…` and `;Pwd=…`.
fn of_parameters(url: &str) -> impl Iterator<Item = &str> {
    url.split(['?', '&', ';']).skip(1).filter_map(|parameter| {
        let (name, value) = parameter.split_once('=')?;
        let is_password = PASSWORD_PARAMETERS.iter().any(|known| name.eq_ignore_ascii_case(known));
        if is_password { value.split('\\').next() } else { None }
    })
}

/// True for the text after the `@` of an image name such as `docker://alpine:3.18@sha256:…`.
fn is_image_digest(text: &str) -> bool {
    text.starts_with("sha256:") || text.starts_with("sha512:")
}

/// True if `password` is neither a template, such as `${PASSWORD}`, nor a plain word.
fn seems_real(password: &str) -> bool {
    let is_word = password.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-".contains(&byte))
        || password.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    password.contains(|c: char| c.is_ascii_alphanumeric()) && !is_template(password) && !is_word
}

/// True if `password` stands for a value that is filled in later, as `${PASSWORD}` and `%(password)s` do.
pub(crate) fn is_template(password: &str) -> bool {
    let has = |is_kind: fn(&u8) -> bool| password.as_bytes().iter().any(is_kind);
    let is_mixed_case = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    match password.as_bytes() {
        [b'{' | b'[' | b'(', ..] | [b'$' | b'#', b'{' | b'(', ..] => true,
        // `$name` is taken for a variable, unless it mixes upper case, lower case and several digits.
        [b'$', ..] => !is_mixed_case || password.matches(char::is_numeric).count() < 2,
        [b'%', b'2'..=b'7', second, ..] if second.is_ascii_hexdigit() => false,
        [b'%', ..] => true,
        _ => ["{}", "[]", "()"].iter().any(|pair| pair.chars().all(|bracket| password.contains(bracket))),
    }
}

/// Returns the passwords in the value of an environment variable. Unlike source code, such a value is never a
/// template, and its special characters are often not escaped.
pub(crate) fn in_value(value: &str) -> Vec<&str> {
    let of_urls = value.split("://").skip(1).filter_map(|rest| {
        let (login, host) = rest.split(char::is_whitespace).next()?.rsplit_once('@')?;
        match login.split_once(':') {
            _ if is_image_digest(host) => None,
            // The `@` is in the path, as in `https://host:8443/@scope`.
            Some((user, rest)) if user.contains('/') || starts_with_port(rest) => None,
            Some((user, "" | "x-oauth-basic")) => Some(user).filter(|token| looks_generated(token)),
            Some((user, password)) => Some(password).filter(|password| *password != user),
            None => Some(login).filter(|token| !token.contains('/') && looks_generated(token)),
        }
    });
    // These are settings such as `?password=…`, `;Pwd=…` and `-Ddb.password=…`.
    let of_settings = value.split(['?', '&', ';', ' ']).filter_map(|setting| {
        let (name, value) = setting.split_once('=')?;
        let value = value.trim_matches(['"', '\'']);
        holds_secret(name, value).then_some(value)
    });
    let mut passwords: Vec<_> = of_urls.chain(of_settings).collect();
    if let Some((login, _)) = value.split_once("@tcp(")
        && !value.contains("://")
    {
        passwords.extend(login.split_once(':').map(|(_, password)| password));
    }
    passwords.retain(|password| !password.is_empty() && !is_harmless(password));
    passwords
}

fn starts_with_port(text: &str) -> bool {
    text.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok())
}
