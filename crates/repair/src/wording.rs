//! The names and texts of a fix: its branch, commit and pull request.

use visor_findings::markdown;

use crate::{AddressKind, GithubAddress};

const MARKER: &str = "<!-- revisor:issue=";
const LONGEST_SLUG: usize = 48;
/// GitHub's limit, in characters.
const LONGEST_TITLE: usize = 256;
const LONGEST_REPORT: usize = 8000;
const MOST_FILES: usize = 50;

pub(crate) fn branch(number: u64, title: &str) -> String {
    let lower = title.to_lowercase();
    let words = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-");
    slug.truncate(LONGEST_SLUG);
    format!("revisor/issue-{number}-{}", if slug.is_empty() { "fix" } else { slug.trim_end_matches('-') })
}

/// The subject of the commit, and the title of the pull request.
pub(crate) fn title(number: u64, issue_title: &str) -> String {
    let words =
        issue_title.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    match words.collect::<Vec<_>>().join(" ") {
        title if title.is_empty() => format!("fix: address issue #{number}"),
        title => format!("fix: {title}").chars().take(LONGEST_TITLE).collect(),
    }
}

pub(crate) fn patch_name(address: &GithubAddress) -> String {
    format!("revisor-{}-{}-issue-{}.patch", address.owner, address.repo, address.number.unwrap_or_default())
}

/// How a pull request's description begins.
pub(crate) fn opening(issue_url: &str, branch: &str) -> String {
    let branch = branch.replace('>', "%3E");
    format!(
        "{MARKER}{issue_url} branch={branch} -->\nFixes {issue_url}\n\nAn agent wrote this change, run by Visor."
    )
}

/// Returns a hidden line for the pull request's description, which tells later runs that Visor wrote `title`.
pub(crate) fn title_note(title: &str) -> String {
    let encoded: String = url::form_urlencoded::byte_serialize(title.as_bytes()).collect();
    format!("<!-- revisor:title={encoded} -->")
}

/// True if the first hidden issue marker in a pull request's `body` names `issue`, in any form of address.
pub(crate) fn is_about(body: &str, issue: &GithubAddress, server: &str) -> bool {
    let url = body.lines().find_map(|line| line.strip_prefix(MARKER)?.split(' ').next());
    let named = url.and_then(|url| GithubAddress::parse(url, server, AddressKind::Issue).ok().flatten());
    named.is_some_and(|named| named.issue_url(server).eq_ignore_ascii_case(&issue.issue_url(server)))
}

/// Describes, for the pull request, what one run changed and how that was verified.
pub(crate) fn account(commit: &str, report: &str, files: &[String], verify: Option<&str>) -> String {
    let mut shown: String = report.trim().chars().take(LONGEST_REPORT).collect();
    if shown.len() < report.trim().len() {
        shown.push('…');
    }
    let mut list: Vec<_> =
        files.iter().take(MOST_FILES).map(|file| format!("- {}", markdown::code(file))).collect();
    if files.len() > MOST_FILES {
        list.push(format!("- and {} more", files.len() - MOST_FILES));
    }
    let verification = match verify {
        Some(command) => format!("This command passed:\n\n{}", markdown::fenced(command, "sh")),
        None => "Visor ran no tests. Any that are named above are the agent's own account.".to_owned(),
    };
    let (report, list) = (markdown::prose(&shown), list.join("\n"));
    format!("## Changes in {commit}\n\n{report}\n\n{list}\n\n### Verification\n\n{verification}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_title_gives_a_branch_and_a_subject() {
        assert_eq!(branch(12, "Crash on empty `--tags`!"), "revisor/issue-12-crash-on-empty-tags");
        assert_eq!(branch(1, "崩溃"), "revisor/issue-1-fix");
        assert_eq!(
            branch(1, &format!("{} b", "a".repeat(47))),
            format!("revisor/issue-1-{}", "a".repeat(47))
        );
        assert_eq!(title(3, " \n"), "fix: address issue #3");
        assert_eq!(title(3, "a\n\nSigned-off-by: b"), "fix: a Signed-off-by: b");
        assert_eq!(title(3, &"é".repeat(300)).chars().count(), 256);
    }

    #[test]
    fn a_marker_names_one_issue() {
        let server = "https://github.com";
        let issue = GithubAddress::parse("a/b#1", server, AddressKind::Issue).unwrap().unwrap();
        let about = |url| is_about(&format!("A note.\r\n{}", opening(url, "x")), &issue, server);
        assert!(about("https://github.com/A/b/issues/1#top"));
        assert!(!about("https://github.com/a/b/issues/12"));
    }
}
