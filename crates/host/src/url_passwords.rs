//! Finds the passwords inside URLs and connection strings.

use std::ops::Range;

use crate::secret_names::{holds_secret, is_harmless, looks_generated};

/// Where the URLs in any text have a password that seems real. Code is full of templates and
/// examples such as `postgres://app:${PASSWORD}@db`, which readers need to see.
pub(crate) fn in_text(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, _)| {
        let start = at + "://".len();
        let ends_host = |c: char| c.is_whitespace() || "/?#\"'`<>\\,".contains(c);
        let (user, password) = text[start..].split(ends_host).next()?.rsplit_once('@')?.0.split_once(':')?;
        let is_template = password.starts_with(['$', '%', '*']) || password.contains(['{', '[', '(']);
        let is_word = password.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-".contains(&byte))
            || password.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        let start = start + user.len() + 1;
        (!is_template && !is_word && password != user).then_some(start..start + password.len())
    })
}

/// The passwords in the value of a variable, which is never a template, and is often not escaped properly.
pub(crate) fn in_value(value: &str) -> Vec<&str> {
    let of_urls = value.split("://").skip(1).filter_map(|rest| {
        let (login, _) = rest.split(char::is_whitespace).next()?.rsplit_once('@')?;
        match login.split_once(':') {
            // The `@` is in the path, as in `https://host:8443/@scope`.
            Some((user, rest)) if user.contains('/') || starts_with_port(rest) => None,
            Some((user, "" | "x-oauth-basic")) => Some(user).filter(|token| looks_generated(token)),
            Some((user, password)) => Some(password).filter(|password| *password != user),
            None => Some(login).filter(|token| !token.contains('/') && looks_generated(token)),
        }
    });
    // As in `?password=…`, `;Pwd=…` and `-Ddb.password=…`.
    let of_settings = value.split(['?', '&', ';', ' ']).filter_map(|setting| {
        let (name, value) = setting.split_once('=')?;
        let value = value.trim_matches(['"', '\'']);
        holds_secret(name, value).then_some(value)
    });
    of_urls.chain(of_settings).filter(|password| !password.is_empty() && !is_harmless(password)).collect()
}

fn starts_with_port(text: &str) -> bool {
    text.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok())
}
