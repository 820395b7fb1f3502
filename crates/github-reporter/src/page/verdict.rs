//! The top and bottom of a page: the verdict, what kept steps from passing, and the table of steps.

use indexmap::IndexMap;
use serde::Serialize;
use visor_findings::{Completeness, Shortfall, Verdict, count, markdown};

use super::findings::{Counts, tally};
use super::{Page, Room, commit_link};
use crate::Target;
use crate::ending::Ending;
use crate::entry::{Entry, severity_index, shorten, verdict_of};

const MAX_NAMES: usize = 10;
const KEY_WITHHELD: &str = "GitHub gives no secrets, and so no model key, to pull requests from forks and \
    from Dependabot. A maintainer can comment `/review` to run it.";

#[derive(Serialize)]
pub(super) struct Heading {
    icon: &'static str,
    subject: String,
    headline: String,
}

impl Heading {
    pub fn of(page: &Page, counts: Counts) -> Self {
        let (icon, headline) = judge(page.entries, counts, page.awaited);
        Self { icon, subject: markdown::text(&capitalise(&shorten(page.subject, 200))), headline }
    }
}

/// The line beside a check's name.
pub(crate) fn check_title(entries: &[Entry]) -> String {
    let mut counts = Counts::default();
    for (_, finding) in entries.iter().flat_map(Entry::open_findings) {
        counts[severity_index(finding.severity)] += 1;
    }
    let title = match entries {
        [only] if only.finding_count() == 0 && only.ending != Ending::Passed => {
            let cause = only.detail.lines().next().map(|line| format!(": {line}")).unwrap_or_default();
            shorten(&format!("{}{cause}", describe(only.ending).1), 200)
        }
        _ => judge(entries, counts, &[]).1,
    };
    capitalise(&title)
}

/// A line for the steps that have no result, and one for each older commit that results are from.
pub(super) fn not_on_this_commit(page: &Page, room: Room) -> impl Iterator<Item = String> {
    let commit = page.history.map_or(&page.target.commit, |state| &state.commit);
    let mut older: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for entry in page.entries.iter().filter(|entry| entry.is_from_before(commit)) {
        older.entry(&entry.commit).or_default().push(&entry.step);
    }
    let is_unlisted = |step: &&str| page.entries.iter().all(|entry| entry.step != *step);
    let unlisted: Vec<_> = page.awaited.iter().map(String::as_str).filter(is_unlisted).collect();
    let missing =
        (!unlisted.is_empty()).then(|| format!("{} **did not run** on this commit.", names(&unlisted)));
    let older = older.into_iter().map(|(commit, steps)| {
        format!("{} **last ran on an older commit**, {}.", names(&steps), commit_link(page.target, commit))
    });
    missing.into_iter().chain(older).take(room.rows)
}

fn names(steps: &[&str]) -> String {
    let mut names: Vec<_> =
        steps.iter().take(MAX_NAMES).map(|it| markdown::code(&shorten(it, 200))).collect();
    names.extend((steps.len() > MAX_NAMES).then(|| format!("and {} more", steps.len() - MAX_NAMES)));
    names.join(", ")
}

fn capitalise(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn judge(entries: &[Entry], counts: Counts, awaited: &[String]) -> (&'static str, String) {
    let any = |test: fn(Ending) -> bool| entries.iter().any(|entry| test(entry.ending));
    let found = counts.iter().any(|number| *number > 0).then(|| tally(counts));
    let with_findings = |state: &str| match &found {
        Some(found) => format!("{state}, with {found}"),
        None => state.to_owned(),
    };
    let mut completeness: Completeness = entries.iter().map(|entry| &entry.completeness).collect();
    // The lines below the heading tell of a tolerated failure.
    completeness.remove(Shortfall::Tolerated);
    let reservations = completeness.reservations();

    let (icon, headline) = match (verdict_of(entries, awaited), found.clone()) {
        (Verdict::Failed, _) => return ("❌", with_findings("failed")),
        (Verdict::Incomplete, _) => return ("⚠️", with_findings("incomplete")),
        (_, Some(found)) => (if counts[0] + counts[1] + counts[2] > 0 { "⚠️" } else { "✅" }, found),
        _ if any(|ending| ending == Ending::Tolerated) => {
            ("⚠️", "passed, with failures that the config allows".to_owned())
        }
        _ if any(|ending| ending == Ending::Unknown) => ("ℹ️", "no new findings".to_owned()),
        _ if entries.iter().any(|entry| entry.reviews && entry.ending == Ending::Passed) => {
            ("✅", "no findings".to_owned())
        }
        (Verdict::Passed, None) => ("✅", "passed".to_owned()),
        (Verdict::Skipped, None) => ("ℹ️", "nothing to report".to_owned()),
    };
    (if icon == "✅" && !reservations.is_empty() { "ℹ️" } else { icon }, headline + &reservations)
}

fn describe(ending: Ending) -> (&'static str, &'static str) {
    match ending {
        Ending::Passed => ("✅", "passed"),
        Ending::Failed => ("❌", "failed"),
        Ending::Incomplete => ("⚠️", "is incomplete"),
        Ending::Tolerated => ("⚠️", "failed, which the config allows"),
        Ending::Skipped => ("➖", "skipped"),
        Ending::Blocked | Ending::NeedsKey | Ending::KeyWithheld | Ending::Unavailable => {
            ("⚠️", "did not run")
        }
        Ending::Cancelled => ("⚠️", "did not finish"),
        Ending::Unknown => ("➖", "did not run again"),
    }
}

/// Whether the cause of its ending matters too little to stand under the verdict.
fn is_explained_in_table(entry: &Entry) -> bool {
    entry.ending == Ending::Skipped || entry.failed_by_findings
}

/// Steps that did not pass, for one and the same cause.
#[derive(Serialize)]
pub(super) struct Gap {
    steps: String,
    what: &'static str,
    cause: String,
    /// The rest of a cause of several lines, such as a program's errors, as a code block.
    output: Option<String>,
}

impl Gap {
    pub fn all(page: &Page, room: Room) -> Vec<Self> {
        let alone = page.entries.len() == 1;
        let mut groups: Vec<Vec<&Entry>> = Vec::new();
        for entry in page.entries {
            if entry.ending == Ending::Passed || (is_explained_in_table(entry) && !alone) {
                continue;
            }
            let alike =
                |it: &&mut Vec<&Entry>| (it[0].ending, &it[0].detail) == (entry.ending, &entry.detail);
            match groups.iter_mut().find(alike) {
                Some(group) => group.push(entry),
                None => groups.push(vec![entry]),
            }
        }
        groups.sort_by_key(|group| group[0].ending != Ending::Failed);
        groups.iter().take(room.rows).map(|group| Self::of(group, room)).collect()
    }

    fn of(group: &[&Entry], room: Room) -> Self {
        let steps: Vec<_> = group.iter().map(|entry| entry.step.as_str()).collect();
        let detail = match group[0].ending {
            Ending::KeyWithheld => KEY_WITHHELD.to_owned(),
            Ending::Unknown => "the earlier result is below.".to_owned(),
            _ => shorten(&group[0].detail, room.text_bytes),
        };
        let (cause, output) = match detail.split_once('\n') {
            // A program's first line belongs with its others.
            Some((first, _)) if first.contains(": ") => detail.split_once(": ").unwrap_or_default(),
            lines => lines.unwrap_or((&detail, "")),
        };
        Self {
            steps: names(&steps),
            what: describe(group[0].ending).1,
            cause: markdown::inline(cause),
            output: (!output.trim().is_empty()).then(|| markdown::fenced(output.trim_matches('\n'), "text")),
        }
    }
}

#[derive(Serialize)]
pub(super) struct StepRow {
    step: String,
    result: String,
}

impl StepRow {
    pub fn of(entry: &Entry, target: &Target) -> Self {
        let name = markdown::cell(&shorten(&entry.step, 200));
        let (icon, what) = match (entry.verdict(), entry.ending) {
            (Verdict::Failed, Ending::Passed) => describe(Ending::Failed),
            (Verdict::Failed, ending) => ("❌", describe(ending).1),
            (_, ending) => describe(ending),
        };
        let mut result = format!("{icon} {what}");
        if entry.finding_count() > 0 {
            result += &format!(", {}", count(entry.finding_count(), "finding"));
        }
        if is_explained_in_table(entry) && !entry.detail.is_empty() {
            result += &format!(": {}", markdown::cell(&shorten(&entry.detail, 200).replace('`', "")));
        }
        if entry.commit != target.commit && !entry.commit.is_empty() {
            result += &format!(" (at {})", commit_link(target, &entry.commit));
        }
        let step = entry.check_url.as_ref().map_or_else(|| name.clone(), |url| format!("[{name}]({url})"));
        Self { step, result }
    }
}
