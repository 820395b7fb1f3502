//! Finds the values in a `${{ }}` expression that an outsider writes.

use regex::regex;

/// True if `path` names a value that the author of an issue, a pull request or a comment chooses freely.
fn is_untrusted(path: &str) -> bool {
    regex!(r"(?x) ^github\.(?: head_ref | event\.(?:
              (?:issue|pull_request|discussion)\.(?:title|body)
            | (?:comment|review|review_comment)\.body
            | changes\.(?:title|body)\.from
            | pages\.\*\.(?:page_name|title)
            | pull_request\.head\.(?:ref|label|repo\.(?:default_branch|description|homepage))
            | (?:commits\.\*|(?:workflow_run\.)?head_commit)\.(?:message|(?:author|committer)\.(?:name|email))
            | workflow_run\.(?:head_branch|display_title|head_repository\.description|pull_requests\.\*\.head\.ref)
        ))$").is_match(path)
}

/// True if `path` names an object that contains untrusted values, which `toJSON` would write out.
fn holds_untrusted(path: &str) -> bool {
    regex!(r"^github(?:\.event(?:\.(?:issue|pull_request|discussion|comment|review|commits|head_commit|workflow_run))?)?$").is_match(path)
}

/// The functions that return only true or false, so that their arguments cannot reach the result.
const PREDICATES: &[&str] = &["contains", "startswith", "endswith"];
const COMPARISONS: &[&str] = &["==", "!=", "<", "<=", ">", ">=", "!"];

/// Returns the first value that an outsider wrote and that can reach the result of `expression`.
/// `json_is_safe` says that the result lands in JavaScript's code, where JSON is a mere literal.
pub(in crate::scan) fn source_in(expression: &str, json_is_safe: bool) -> Option<String> {
    let expression = expression.to_ascii_lowercase();
    let token = regex!(r"'[^']*'|[a-z_](?:[a-z0-9_.*-]|\['[a-z_]+'\]|\[[0-9*]+\])*|&&|\|\||[=!<>]=?|[(),]");
    let tokens: Vec<&str> = token.find_iter(&expression).map(|token| token.as_str()).collect();
    let mut calls = Vec::new();
    let mut open_predicates = 0;
    for (index, &token) in tokens.iter().enumerate() {
        let before = index.checked_sub(1).map_or("", |previous| tokens[previous]);
        let after = tokens.get(index + 1).copied().unwrap_or_default();
        if token == "(" {
            calls.push(before);
            open_predicates += usize::from(PREDICATES.contains(&before));
        } else if token == ")" {
            open_predicates -= usize::from(calls.pop().is_some_and(|call| PREDICATES.contains(&call)));
        } else if token.starts_with("github") {
            let path = regex!(r"\[[0-9*]+\]").replace_all(token, ".*").replace("['", ".").replace("']", "");
            let untrusted =
                is_untrusted(&path) || (calls.last() == Some(&"tojson") && holds_untrusted(&path));
            // `a && b` yields `a` only when it is empty, so an untrusted `a` cannot inject anything.
            let only_tested = after == "&&" || COMPARISONS.contains(&before) || COMPARISONS.contains(&after);
            let is_literal = json_is_safe && calls.first() == Some(&"tojson");
            if untrusted && !only_tested && !is_literal && open_predicates == 0 {
                return Some(path);
            }
        }
    }
    None
}
