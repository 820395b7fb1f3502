//! Suggests the valid name that a misspelt one was probably meant to be.

/// Longer names get no suggestion: they are unlikely to be typos, and comparing them takes quadratic time.
const LONGEST_NAME: usize = 100;

/// Returns the candidate that is most like `name`, or `None` if none is close enough to suggest.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let fold = |text: &str| text.to_lowercase().replace(['-', '_'], "");
    let name = fold(name);
    let allowed = (name.len() / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len() <= LONGEST_NAME)
        .map(|candidate| (strsim::osa_distance(&name, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= allowed && *distance < name.len())
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// True if `name` is almost certainly a typo of `meant`. Ignoring case and punctuation, at most one letter in
/// six may differ.
pub(crate) fn is_typo_of(name: &str, meant: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    name.len() <= LONGEST_NAME
        && strsim::osa_distance(&letters(name), &letters(meant)) <= (meant.len() + 1) / 6
}

pub(crate) fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(name, candidates).map(|candidate| format!("did you mean `{candidate}`?"))
}

/// Returns help for an unknown name: "did you mean …?" if a choice is close, or else all the choices.
pub(crate) fn choices(name: &str, choices: &[&str]) -> String {
    did_you_mean(name, choices.iter().copied())
        .unwrap_or_else(|| format!("expected one of: {}", choices.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn slips_are_matched_and_other_words_are_not() {
        let keys = ["depends_on", "forEach", "exec", "if", "timeout"];
        assert_eq!(nearest("dependsOn", keys), Some("depends_on"));
        assert_eq!(nearest("for_each", keys), Some("forEach"));
        assert_eq!(nearest("exce", keys), Some("exec"));
        assert_eq!(nearest("colour", keys), None);
        assert_eq!(nearest("x", ["a"]), None);
    }
}
