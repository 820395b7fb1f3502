//! The findings on a page: the gravest in the open, the rest folded, each with a link to its lines.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde::Serialize;
use visor_config::{CommentFormat, GroupBy};
use visor_findings::{Finding, Format, RenderOptions, Report, Severity, StepReport, count, markdown};
use visor_github::{encode_path, encode_segment};
use visor_host::{Masker, MemoryFiles};

use super::{Page, Room, commit_link};
use crate::entry::{Entry, abridge, severity_index, shorten};
use crate::problems::{Problem, problems};

/// As many as one takes in at a glance.
const OPEN_FINDINGS: usize = 10;

/// Numbers of findings, in the order of [`Severity::DESCENDING`].
pub(super) type Counts = [usize; 4];

/// Such as `1 critical issue and 2 warnings`.
pub(super) fn tally(counts: Counts) -> String {
    let nouns = ["critical issue", "error", "warning", "note"];
    let present = counts.into_iter().zip(nouns).filter(|(number, _)| *number > 0);
    let parts: Vec<_> = present.map(|(number, noun)| count(number, noun)).collect();
    match parts.split_last() {
        Some((last, first)) if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => parts.concat(),
    }
}

#[derive(Default, Serialize)]
pub(super) struct Listing {
    #[serde(skip)]
    pub counts: Counts,
    table: bool,
    open: Vec<Block>,
    folded: Vec<Block>,
    folded_label: String,
    /// The findings in a format for programs, as a code block.
    document: Option<String>,
    /// How many findings there was no room for.
    omitted: usize,
}

#[derive(Serialize)]
struct Block {
    heading: String,
    items: Vec<Item>,
}

#[derive(Serialize)]
struct Item {
    /// Its severity, where the heading does not say it.
    icon: Option<&'static str>,
    location: Option<String>,
    message: String,
    source: String,
    suggestion: Option<String>,
    fix: Option<String>,
}

impl Listing {
    pub fn of(page: &Page, room: Room) -> Self {
        let mut found = distinct(page);
        let mut counts = count_severities(&found);
        for entry in page.entries {
            counts.iter_mut().zip(entry.omitted).for_each(|(total, omitted)| *total += omitted);
        }
        found.truncate(room.findings);
        let omitted = counts.iter().sum::<usize>() - found.len();
        let listing = Self { counts, omitted, ..Self::default() };
        match page.style.format {
            CommentFormat::Json => return listing.with_document(page, &found, Format::Json, room),
            CommentFormat::Sarif => return listing.with_document(page, &found, Format::Sarif, room),
            CommentFormat::Markdown | CommentFormat::Table => {}
        }
        let serious = found.iter().filter(|found| found.reports.finding.severity > Severity::Info).count();
        let open = match serious {
            _ if !page.style.collapse => found.len(),
            0 => found.len().min(OPEN_FINDINGS),
            _ => serious.min(OPEN_FINDINGS),
        };
        let (open, folded) = found.split_at(open);
        Self {
            table: page.style.format == CommentFormat::Table,
            open: blocks(page, open, room),
            folded: blocks(page, folded, room),
            folded_label: format!("More: {}", tally(count_severities(folded))),
            ..listing
        }
    }

    pub fn total(&self) -> usize {
        self.counts.iter().sum()
    }

    fn with_document(self, page: &Page, found: &[Problem], format: Format, room: Room) -> Self {
        let step = |entry: &Entry| {
            let own = found.iter().filter(|found| found.steps().next() == Some(&entry.step));
            let issues: Vec<_> = own.map(|it| abridge(it.reports.finding, room.text_bytes)).collect();
            let (name, group) = (entry.step.clone(), page.subject.to_owned());
            (!issues.is_empty()).then(|| StepReport {
                name,
                group,
                issues,
                verdict: entry.verdict(),
                ..StepReport::default()
            })
        };
        let report = Report { steps: page.entries.iter().filter_map(step).collect(), ..Report::default() };
        let (code, masker) = (&MemoryFiles::default(), &Masker::default());
        let options = RenderOptions { code, masker, width: 0, max_cell: 0, max_code_lines: 0 };
        let document =
            (!found.is_empty()).then(|| markdown::fenced(&report.render(format, &options), "json"));
        Self { document, ..self }
    }
}

/// The gravest first.
fn distinct<'a>(page: &Page<'a>) -> Vec<Problem<'a>> {
    let mut found = problems(page.entries, page.target);
    if page.style.group_by != GroupBy::Check {
        found.sort_by_key(|found| (&found.reports.finding.file, found.reports.finding.line));
    }
    found.sort_by_key(|found| Reverse(found.reports.finding.severity));
    found
}

fn count_severities(found: &[Problem]) -> Counts {
    Severity::DESCENDING
        .map(|severity| found.iter().filter(|it| it.reports.finding.severity == severity).count())
}

fn blocks(page: &Page, found: &[Problem], room: Room) -> Vec<Block> {
    let by_file = page.style.group_by == GroupBy::File;
    let mut blocks: IndexMap<String, Vec<Item>> = IndexMap::new();
    for found in found {
        let finding = found.reports.finding;
        let (icon, plural) = [("🔴", "Critical"), ("🟠", "Errors"), ("🟡", "Warnings"), ("🔵", "Notes")]
            [severity_index(finding.severity)];
        let heading = match (by_file, finding.has_file()) {
            (false, _) => format!("{icon} {plural}"),
            (true, true) => markdown::code(&shorten(&finding.file, 1024)),
            (true, false) => "In general".to_owned(),
        };
        blocks
            .entry(heading)
            .or_default()
            .push(Item { icon: by_file.then_some(icon), ..item(page, found, room) });
    }
    blocks.into_iter().map(|(heading, items)| Block { heading, items }).collect()
}

fn item(page: &Page, found: &Problem, room: Room) -> Item {
    let finding = found.reports.finding;
    let in_table = page.style.format == CommentFormat::Table;
    let sentence = |text: &str| {
        let text = shorten(text, room.text_bytes);
        if in_table { markdown::cell(&text) } else { markdown::inline(&text) }
    };
    let steps: Vec<_> = found.steps().take(room.rows).collect();
    let mut source = vec![markdown::text(&shorten(&steps.join(", "), 200))];
    let own_prefix = format!("{}/", finding.check_name.as_deref().unwrap_or_default());
    let rule = finding.rule_id.strip_prefix(&own_prefix).unwrap_or(&finding.rule_id);
    source.extend((!rule.is_empty()).then(|| markdown::text(&shorten(rule, 100))));
    source.extend(finding.id.as_deref().map(|id| markdown::cell_code(&shorten(id, 100))));
    source.extend(found.reports.all().all(|it| it.unverified).then(|| "unverified".to_owned()));
    let commit = finding.found_in().unwrap_or(found.commit);
    if commit != page.target.commit {
        source.push(format!("at {}", commit_link(page.target, commit)));
    }
    let language = finding.file.rsplit_once('.').map_or("", |(_, extension)| extension);
    // These two would be drawn or applied, where the fix is only to be read.
    let language = if matches!(language, "mermaid" | "suggestion") { "" } else { language };
    let fix = finding.replacement.as_deref().filter(|code| (1..=room.text_bytes).contains(&code.len()));
    let removal = (finding.replacement.as_deref() == Some("")).then_some("Remove it.");
    Item {
        icon: None,
        location: location(page, finding, commit),
        message: sentence(&finding.message),
        source: source.join(" · "),
        suggestion: finding.suggestion.as_deref().or(removal).map(sentence),
        fix: fix.map(|code| match in_table {
            true => code.lines().map(markdown::cell_code).collect::<Vec<_>>().join("<br>"),
            false => markdown::fenced(code, language),
        }),
    }
}

fn location(page: &Page, finding: &Finding, commit: &str) -> Option<String> {
    let label = markdown::cell_code(&shorten(&finding.location()?, 300));
    let outside = finding.file.starts_with('/') || finding.file.split('/').any(|part| part == "..");
    if outside || commit.is_empty() || finding.file.len() > 1024 {
        return Some(label);
    }
    // Without `plain`, GitHub renders a document and has no line to scroll to.
    let query = if finding.file.ends_with(".md") { "?plain=1" } else { "" };
    let lines = match (finding.line, finding.last_line()) {
        (0, _) => String::new(),
        (first, last) if first == last => format!("{query}#L{first}"),
        (first, last) => format!("{query}#L{first}-L{last}"),
    };
    let (web, commit, path) = (page.target.web_url(), encode_segment(commit), encode_path(&finding.file));
    Some(format!("[{label}]({web}/blob/{commit}/{path}{lines})"))
}
