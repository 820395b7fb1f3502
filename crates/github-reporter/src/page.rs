//! Renders results as Markdown within a size limit: for a comment, a check run or the step summary.

mod accounts;
mod findings;
mod verdict;

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use serde::Serialize;
use visor_config::PrComment;
use visor_findings::{markdown, suppression_note};

use self::findings::Listing;
use self::verdict::{Gap, Heading, StepRow};
use crate::Target;
use crate::ending::Ending;
use crate::entry::{Entry, shorten};
use crate::stored::{self, State};

pub(crate) use self::verdict::check_title;

const CUT_NOTICE: &str = "*Shortened to fit. The job's log has all of it.*";

static TEMPLATES: LazyLock<minijinja::Environment<'static>> = LazyLock::new(|| {
    let mut templates = minijinja::Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
    templates.set_syntax(syntax.expect("the default delimiters are valid"));
    templates.add_template("page", include_str!("page/page.md.j2")).expect("the template is a constant");
    templates
});

/// How much of everything a page shows.
#[derive(Debug, Clone, Copy)]
struct Room {
    /// The most findings.
    findings: usize,
    /// The most rows of any other list.
    rows: usize,
    /// The most bytes of a message or a cause.
    text_bytes: usize,
    /// Steps' own text may take the page's limit divided by this.
    content_divisor: usize,
}

impl Room {
    /// From the most generous to one that fits any limit in use.
    const LADDER: [Self; 7] = [
        Self { findings: 500, rows: 100, text_bytes: 4000, content_divisor: 1 },
        Self { findings: 200, rows: 100, text_bytes: 1000, content_divisor: 1 },
        Self { findings: 100, rows: 100, text_bytes: 500, content_divisor: 2 },
        Self { findings: 50, rows: 50, text_bytes: 400, content_divisor: 2 },
        Self { findings: 20, rows: 20, text_bytes: 300, content_divisor: 4 },
        Self { findings: 5, rows: 5, text_bytes: 200, content_divisor: 8 },
        Self { findings: 0, rows: 1, text_bytes: 100, content_divisor: 64 },
    ];
}

/// Results to render.
pub(crate) struct Page<'a> {
    /// What the verdict is about, such as a group.
    pub subject: &'a str,
    pub entries: &'a [Entry],
    pub target: &'a Target,
    pub style: &'a PrComment,
    /// What else the reader should know, as plain text.
    pub notes: &'a [String],
    /// Show the verdict even when the steps have only text to offer.
    pub always_judge: bool,
    /// For a review's comment: what it remembers. The page then counts changes and mentions commands.
    pub history: Option<&'a State>,
    /// The steps that have yet to see the commit.
    pub awaited: &'a [String],
}

#[derive(Serialize)]
struct View {
    verdict: Option<Heading>,
    progress: Option<String>,
    gaps: Vec<Gap>,
    notes: Vec<String>,
    listing: Listing,
    texts: Vec<Text>,
    steps: Vec<StepRow>,
    more_steps: usize,
    collapse: bool,
    accounts: Vec<String>,
    footer: Vec<String>,
}

/// A step's own text.
#[derive(Serialize)]
struct Text {
    step: String,
    section: String,
    folded: bool,
}

impl<'a> Page<'a> {
    /// A page in the style of the target's comments.
    pub fn new(subject: &'a str, entries: &'a [Entry], target: &'a Target) -> Self {
        Self {
            subject,
            entries,
            target,
            style: &target.style,
            notes: &[],
            always_judge: false,
            history: None,
            awaited: &[],
        }
    }

    /// Markdown of at most `limit` bytes.
    pub fn render(&self, limit: usize) -> String {
        let mut pages = Room::LADDER.into_iter().map(|room| self.render_in(room, limit));
        pages.find(|page| page.len() <= limit).unwrap_or_else(|| CUT_NOTICE.to_owned())
    }

    fn render_in(&self, room: Room, limit: usize) -> String {
        let listing = Listing::of(self, room);
        let judged = self.always_judge
            || listing.total() > 0
            || self.entries.iter().any(|it| it.reviews || it.ending == Ending::Failed || it.ending.is_gap())
            || self.entries.iter().all(|entry| entry.content.is_empty());
        let listed = if judged && self.entries.len() > 1 { self.entries } else { &[] };
        let view = View {
            verdict: judged.then(|| Heading::of(self, listing.counts)),
            progress: self.history.and_then(|state| accounts::progress(state, self.target)),
            gaps: Gap::all(self, room),
            notes: self
                .notes
                .iter()
                .cloned()
                .chain(suppression_note(self.entries.iter().map(|entry| entry.suppressed).sum()))
                .take(room.rows)
                .map(|note| markdown::inline(&shorten(&note, 1000)))
                .chain(verdict::not_on_this_commit(self, room).filter(|_| judged))
                .collect(),
            listing,
            texts: self.texts(room, limit / room.content_divisor),
            steps: listed.iter().take(room.rows).map(|entry| StepRow::of(entry, self.target)).collect(),
            more_steps: listed.len().saturating_sub(room.rows),
            collapse: self.style.collapse,
            accounts: accounts::coverage_and_usage(self.entries, room),
            footer: self.footer(),
        };
        let page = TEMPLATES.get_template("page").and_then(|template| template.render(Serde(&view)));
        page.unwrap_or_else(|error| format!("Visor could not render its report: {error}")).trim().to_owned()
    }

    /// Short texts stay whole, and the long ones share what is left of `budget`.
    fn texts(&self, room: Room, budget: usize) -> Vec<Text> {
        let with_text = self.entries.iter().filter(|entry| !entry.content.is_empty());
        let with_text: Vec<_> = with_text.take(room.rows).collect();
        let share = fair_share(with_text.iter().map(|entry| entry.content.len()).collect(), budget * 9 / 10);
        let text = |entry: &&Entry| {
            let content = match entry.content.len() <= share {
                true => entry.content.clone(),
                false => format!("{}\n\n{CUT_NOTICE}", markdown::prose(&shorten(&entry.content, share))),
            };
            Text {
                step: markdown::text(&entry.step),
                section: stored::section(&entry.step, &content),
                folded: entry.finding_count() > 0,
            }
        };
        with_text.iter().map(text).collect()
    }

    fn footer(&self) -> Vec<String> {
        let target = self.target;
        let mut parts = vec![format!("[Visor]({})", env!("CARGO_PKG_REPOSITORY"))];
        parts.extend((!target.commit.is_empty()).then(|| commit_link(target, &target.commit)));
        parts.extend(target.job_url.iter().map(|url| format!("[job]({url})")));
        if let Some(state) = self.history {
            parts.push("comment `/review` to run it again".to_owned());
            parts.extend(
                (!state.open_ids().is_empty()).then(|| "`/visor dismiss ID` ends a finding".to_owned()),
            );
        }
        parts
    }
}

/// The greatest length to which the longest of `lengths` must be cut for all to fit in `budget`.
fn fair_share(mut lengths: Vec<usize>, mut budget: usize) -> usize {
    lengths.sort_unstable();
    for (index, length) in lengths.iter().enumerate() {
        let share = budget / (lengths.len() - index);
        if *length > share {
            return share;
        }
        budget -= length;
    }
    usize::MAX
}

fn commit_link(target: &Target, commit: &str) -> String {
    let short: String = commit.chars().take(7).collect();
    let url = format!("{}/commit/{}", target.web_url(), visor_github::encode_segment(commit));
    format!("[{}]({url})", markdown::code(&short))
}
