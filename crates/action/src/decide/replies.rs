//! The fixed answers to commands, as Markdown.

use visor_config::{Config, Event as Trigger, Permission, Step};
use visor_findings::markdown;
use visor_github::{Issue, PullRequest, RepositoryAccess};

/// The most steps that `/help` lists, so that its reply always fits in a comment.
const MAX_ROWS: usize = 100;

pub(crate) fn required_access(permission: Permission) -> Option<RepositoryAccess> {
    match permission {
        Permission::Anyone => None,
        Permission::Read => Some(RepositoryAccess::Read),
        Permission::Write => Some(RepositoryAccess::Write),
        Permission::Admin => Some(RepositoryAccess::Admin),
    }
}

pub(crate) fn refusal(login: &str, needed: RepositoryAccess) -> String {
    let level = format!("{needed:?}").to_lowercase();
    format!(
        "Visor's commands need {level} permission on this repository, which {} does not have, so nothing \
         was run. A maintainer can give the command instead.",
        markdown::code(login)
    )
}

pub(crate) fn help(config: &Config, on_pull: bool) -> String {
    let runs_here = |step: &&Step| {
        step.events.contains(Trigger::IssueComment) || (on_pull && step.events.contains(Trigger::PrUpdated))
    };
    let steps: Vec<_> = config.steps.values().filter(runs_here).take(MAX_ROWS).collect();
    let mut rows = Vec::new();
    if on_pull {
        rows.push(("/review".to_owned(), "Reviews the pull request again".to_owned()));
        rows.push((
            "/review --check STEP".to_owned(),
            "Runs one step, and keeps the others' results".to_owned(),
        ));
        rows.push(("/visor dismiss ID [reason]".to_owned(), "Ends a finding for good".to_owned()));
    }
    for step in &steps {
        let usage = format!("/{}", step.command.as_deref().unwrap_or(&step.name).trim_start_matches('/'));
        let name = markdown::cell_code(&step.name);
        match rows.iter_mut().find(|(known, _)| *known == usage) {
            Some((_, effect)) => *effect += &format!(", {name}"),
            None => {
                let about =
                    step.description.as_deref().map(|text| text.chars().take(200).collect::<String>());
                let about = about.map(|text| format!(" ({})", markdown::cell(&text))).unwrap_or_default();
                rows.push((usage, format!("Runs {name}{about}")));
            }
        }
    }
    rows.push(("/status".to_owned(), "Shows the facts of this thread".to_owned()));
    rows.push(("/help".to_owned(), "Shows this list".to_owned()));
    let rows = rows.into_iter().map(|(usage, effect)| (markdown::cell_code(&usage), effect));
    format!(
        "### Visor's commands\n\nBegin a comment with one of these.\n\n{}",
        table(["Command", "Effect"], rows)
    )
}

pub(crate) fn status(issue: &Issue, pull: Option<&PullRequest>) -> String {
    let mut facts = vec![
        ("Title", markdown::cell(&issue.title)),
        ("Author", markdown::cell_code(&issue.user.login)),
        ("State", markdown::cell(&issue.state)),
    ];
    match pull {
        Some(pull) => {
            let (added, removed) = (pull.additions.unwrap_or_default(), pull.deletions.unwrap_or_default());
            let [head, base] = [&pull.head, &pull.base].map(|branch| markdown::cell_code(&branch.name));
            facts.push(("Branches", format!("{head} into {base}")));
            facts.push(("Files", pull.changed_files.unwrap_or_default().to_string()));
            facts.push(("Lines", format!("+{added} -{removed}")));
        }
        None => {
            facts.push(("Comments", issue.comments.unwrap_or_default().to_string()));
            facts.push(("Opened", markdown::cell(&issue.created_at)));
        }
    }
    let kind = if pull.is_some() { "Pull request" } else { "Issue" };
    table(
        [kind, &format!("#{}", issue.number)],
        facts.into_iter().map(|(name, value)| (name.to_owned(), value)),
    )
}

fn table([left, right]: [&str; 2], rows: impl Iterator<Item = (String, String)>) -> String {
    let rows: Vec<_> = rows.map(|(left, right)| format!("| {left} | {right} |")).collect();
    format!("| {left} | {right} |\n|---|---|\n{}", rows.join("\n"))
}
