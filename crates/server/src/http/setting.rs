//! Expands environment variables in the `auth` and `tls` settings of `http_server`.

use std::fmt::Display;

use visor_host::Environment;

use super::ListenError;

pub(super) fn mistake(key: &str, problem: impl Display) -> ListenError {
    ListenError::Setting { key: key.to_owned(), problem: problem.to_string() }
}

/// Returns the value of the setting `key`, with its variables expanded.
///
/// A reference that cannot be expanded is an error. Otherwise text such as `${SECRET}`, which anyone can
/// read in the configuration, would become the secret.
pub(super) fn resolve(key: &str, written: Option<&str>, env: &Environment) -> Result<String, ListenError> {
    let written = written.unwrap_or_default().trim();
    // A `$NAME` inside a value, as in `pa$SWORD`, may be plain text and not a reference.
    let may_be_text = |name: &str| !written.starts_with('$') && written.contains(&format!("${name}"));
    let mut names = Environment::references(written);
    if let Some(name) = names.find(|name| env.non_empty(name).is_none() && !may_be_text(name)) {
        return Err(mistake(key, format_args!("needs the variable {name}, which is unset or empty")));
    }
    let literal = Environment::default().expand(written);
    if literal.contains("${") || literal.contains("{{") {
        return Err(mistake(key, "is not expanded; write a variable as `${NAME}`, in capitals"));
    }
    match env.expand(written).trim() {
        "" => Err(mistake(key, "is missing or empty")),
        value => Ok(value.to_owned()),
    }
}
