//! `review.skip`: the pull requests that no model is asked about.

use std::fmt;

use globset::Glob;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::split_at_commas;

/// The pull requests that no model reviews. Steps that ask no model still run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReviewSkip {
    /// Skip a pull request while it is a draft.
    pub drafts: bool,
    /// Skip a pull request that has one of these labels. Letter case is ignored, and `*` stands for any text.
    pub labels: Vec<String>,
    /// Skip the pull requests of these accounts. Letter case is ignored, and `*` stands for any text.
    pub authors: Vec<String>,
    /// Skip a pull request whose title contains one of these texts, or matches a `/regular expression/`.
    pub titles: Vec<String>,
    /// Skip a pull request from or into a branch that matches one of these globs. Start a glob with `head:` or
    /// `base:` to test one side only.
    pub branches: Vec<String>,
}

/// What `review.skip` needs to know about a pull request.
#[derive(Debug, Clone, Copy, Default)]
pub struct PullFacts<'a> {
    pub draft: bool,
    pub labels: &'a [String],
    pub author: &'a str,
    pub title: &'a str,
    /// The branch with the change.
    pub head: &'a str,
    /// The branch to merge into.
    pub base: &'a str,
    pub from_fork: bool,
}

/// Why no model is asked: mostly, a rule of `review.skip`. `Display` completes the words "not reviewed: ".
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NotReviewed {
    /// The user has switched models off for this run.
    NoAi,
    Draft,
    /// The label, as the pull request has it.
    Label(String),
    /// The author's login.
    Author(String),
    /// The entry of `titles` that matches.
    Title(String),
    /// The entry of `branches` that matches.
    Branch(String),
}

impl fmt::Display for NotReviewed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoAi => f.write_str("models are switched off for this run"),
            Self::Draft => f.write_str("the pull request is a draft"),
            Self::Label(label) => write!(f, "the pull request has the label `{label}`"),
            Self::Author(login) => write!(f, "the pull request's author is `{login}`"),
            Self::Title(pattern) => write!(f, "the pull request's title matches `{pattern}`"),
            Self::Branch(pattern) => write!(f, "the pull request's branch matches `{pattern}`"),
        }
    }
}

impl ReviewSkip {
    /// Returns why `pull` is not reviewed, or `None` if it is. Being a draft comes before any other reason.
    ///
    /// A fork's title and head branch never match: anyone can choose them, and a skipped review passes.
    pub fn reason(&self, pull: &PullFacts<'_>) -> Option<NotReviewed> {
        if self.drafts && pull.draft {
            return Some(NotReviewed::Draft);
        }
        let is_listed = |label: &&String| patterns(&self.labels).any(|pattern| is_name(pattern, label));
        if let Some(label) = pull.labels.iter().find(is_listed) {
            return Some(NotReviewed::Label(label.clone()));
        }
        if patterns(&self.authors).any(|pattern| is_account(pattern, pull.author)) {
            return Some(NotReviewed::Author(pull.author.to_owned()));
        }
        let is_in_title = |pattern: &&String| title_regex(pattern).is_ok_and(|it| it.is_match(pull.title));
        if let Some(pattern) = self.titles.iter().find(is_in_title).filter(|_| !pull.from_fork) {
            return Some(NotReviewed::Title(pattern.clone()));
        }
        let mut branches = self.branches.iter().flat_map(|entry| split_at_commas(entry));
        branches.find(|pattern| has_branch(pattern, pull)).map(|pattern| NotReviewed::Branch(pattern.into()))
    }
}

/// Returns the names that each entry lists with commas, and also the whole entry, as a label may hold a comma.
fn patterns(entries: &[String]) -> impl Iterator<Item = &str> {
    entries
        .iter()
        .flat_map(|entry| entry.split(',').chain([entry.as_str()]))
        .filter(|name| !name.trim().is_empty())
}

/// Returns a regular expression for `text` as it is written, except that `*` stands for any text.
fn with_wildcards(text: &str) -> String {
    text.split('*').map(regex::escape).collect::<Vec<_>>().join(".*")
}

fn is_name(pattern: &str, name: &str) -> bool {
    Regex::new(&format!("(?i)^{}$", with_wildcards(pattern.trim()))).is_ok_and(|it| it.is_match(name))
}

/// GitHub's pages show the account `dependabot[bot]` as `dependabot`, and `gh` shows it as `app/dependabot`.
fn is_account(pattern: &str, login: &str) -> bool {
    let pattern = pattern.trim().trim_start_matches('@');
    let is_app = |app| is_name(pattern.trim_start_matches("app/"), app);
    is_name(pattern, login) || login.strip_suffix("[bot]").is_some_and(is_app)
}

fn has_branch(pattern: &str, pull: &PullFacts<'_>) -> bool {
    let (side, glob) = split_side(pattern);
    let glob = glob.trim_start_matches("refs/heads/");
    let below = if glob.ends_with('/') { "*" } else { "" };
    let Ok(glob) = Glob::new(&format!("{glob}{below}")).map(|glob| glob.compile_matcher()) else {
        return false;
    };
    (side != Some("base") && !pull.from_fork && glob.is_match(pull.head))
        || (side != Some("head") && glob.is_match(pull.base))
}

/// Splits an entry of `branches` such as `base:release/*` at its colon, which no branch's name can contain.
pub(crate) fn split_side(pattern: &str) -> (Option<&str>, &str) {
    pattern.split_once(':').map_or((None, pattern.trim()), |(side, glob)| (Some(side.trim()), glob.trim()))
}

/// Returns the regular expression between the slashes of an entry of `titles`, or `None` if it is plain text.
pub(crate) fn written_regex(pattern: &str) -> Option<String> {
    match pattern.strip_prefix('/')?.rsplit_once('/')? {
        (regex, "") => Some(regex.to_owned()),
        (regex, "i") => Some(format!("(?i){regex}")),
        _ => None,
    }
}

/// Compiles an entry of `titles`.
pub(crate) fn title_regex(pattern: &str) -> Result<Regex, regex::Error> {
    let pattern = pattern.trim();
    if let Some(regex) = written_regex(pattern) {
        return Regex::new(&regex);
    }
    let text = pattern.trim_start_matches('^').trim_end_matches('$');
    // As in a glob, `WIP*` is a title that starts with the text, and `*WIP` one that ends with it.
    let start = match text {
        _ if pattern.starts_with('^') || text.ends_with('*') => r"^\s*",
        _ if text.starts_with(|c: char| c.is_ascii_alphanumeric()) => r"(?:^|[^a-z0-9])",
        _ => "",
    };
    let end = match text {
        _ if pattern.ends_with('$') || text.starts_with('*') => r"\s*$",
        _ if text.ends_with(|c: char| c.is_ascii_alphanumeric()) => r"(?:$|[^a-z0-9])",
        _ => "",
    };
    Regex::new(&format!("(?i){start}{}{end}", with_wildcards(text)))
}
