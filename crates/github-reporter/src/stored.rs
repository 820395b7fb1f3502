//! What a group's comment remembers, so that a run of some steps keeps the results of the others.
//!
//! Findings, endings and dismissals are in one hidden line. A step's text is read back from between its
//! section markers, which are the TypeScript Visor's, so that its comments can be adopted too.

use std::collections::{BTreeSet, HashSet};
use std::iter::successors;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use visor_findings::{Dismissal, Secret, Severity, Verdict, markdown};

use crate::ending::Ending;
use crate::entry::{Entry, abridge, shorten, verdict_of};

/// The line holds JSON, deflated, in Base64. A reader ignores versions that it does not know.
const STATE_PREFIX: &str = "<!-- visor:state:v1:";
/// The same form, for the findings that one command dismissed.
const DISMISSAL_PREFIX: &str = "<!-- visor:dismissal:v1:";
const SECTION_PREFIX: &str = "<!-- visor:section=";
const SECTION_END_PREFIX: &str = "<!-- visor:section-end";
const MARKER_END: &str = " -->";
/// The rules under which the first release reported credentials.
const FIRST_SECRET_RULES: &str = "github-token npm-token aws-access-key aws-secret-key bedrock-key google-api-key \
 google-client-secret slack-token slack-webhook stripe-key anthropic-key openai-key openrouter-key groq-key \
 xai-key hugging-face-token private-key";
/// The share of a comment that its state may take.
pub(crate) const MAX_STATE_BYTES: usize = 30_000;
const MAX_INFLATED_BYTES: usize = 2 * 1024 * 1024;
/// Findings for each step and bytes for each text, tried in turn when the whole state does not fit.
const ROOM: [(usize, usize); 10] = [
    (500, 2000),
    (500, 600),
    (500, 200),
    (500, 80),
    (500, 40),
    (250, 40),
    (100, 40),
    (40, 40),
    (10, 40),
    (0, 40),
];

/// All that a comment knows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub(crate) steps: Vec<Entry>,
    /// The oldest first.
    pub(crate) dismissed: Vec<Dismissal>,
    /// The newest commit that was examined.
    pub(crate) commit: String,
    /// The ids of the findings that were first seen on that commit.
    pub(crate) new: BTreeSet<String>,
    /// How many problems it fixed.
    pub(crate) fixed: usize,
    /// What was not reviewed or not published.
    pub(crate) notes: Vec<String>,
    /// The steps that a push runs, and that have no result on that commit.
    pub(crate) awaited: Vec<String>,
    /// In a check run: the pull request that these results are about, since a commit may be in several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pull: Option<u64>,
}

impl State {
    pub(crate) fn open_ids(&self) -> HashSet<&str> {
        self.steps.iter().flat_map(Entry::open_findings).filter_map(|(_, it)| it.id.as_deref()).collect()
    }

    /// What the comment says about the change.
    pub(crate) fn verdict(&self) -> Verdict {
        verdict_of(&self.steps, &self.awaited)
    }

    /// The first release stored a leaked credential as an ordinary finding of `scan`, with no digest.
    fn mark_secrets(&mut self) {
        let is_scan = |entry: &&mut Entry| entry.reviews && entry.usage.is_none();
        let mut steps = HashSet::new();
        let mut findings = Vec::new();
        for entry in self.steps.iter_mut().filter(is_scan) {
            steps.insert(entry.step.as_str());
            findings
                .extend(entry.findings.iter_mut().chain(entry.held.iter_mut().map(|held| &mut held.finding)));
        }
        let dismissed = self.dismissed.iter_mut().map(|dismissal| &mut dismissal.finding);
        findings
            .extend(dismissed.filter(|it| it.check_name.as_deref().is_some_and(|step| steps.contains(step))));
        for finding in
            findings.into_iter().filter(|it| it.secret.is_none() && it.severity == Severity::Critical)
        {
            if FIRST_SECRET_RULES
                .split_whitespace()
                .any(|rule| finding.rule_id.rsplit('/').next() == Some(rule))
            {
                finding.secret = Some(Secret { digest: String::new(), found_in: None });
            }
        }
    }

    /// Whether we could have written it: counts are added up, and links are published as they are.
    fn is_plausible(&self) -> bool {
        let mut counts = self.steps.iter().flat_map(|entry| entry.omitted).chain([self.fixed]);
        let mut links = self.steps.iter().flat_map(|entry| &entry.check_url);
        counts.all(|count| u32::try_from(count).is_ok()) && links.all(|url| !url.contains(['<', '\n', '\r']))
    }

    fn with_steps(&self, steps: Vec<Entry>) -> Self {
        let (commit, dismissed) = (self.commit.clone(), self.dismissed.clone());
        let notes = self.notes.iter().map(|note| shorten(note, 1000)).collect();
        let (awaited, fixed) = (self.awaited.clone(), self.fixed);
        let mut state =
            Self { steps, dismissed, commit, notes, awaited, fixed, new: BTreeSet::new(), pull: self.pull };
        state.new = state.open_ids().into_iter().filter_map(|id| self.new.get(id).cloned()).collect();
        state
    }

    fn encode(&self) -> Option<String> {
        let json = serde_json::to_vec(self).ok().filter(|it| it.len() <= MAX_INFLATED_BYTES)?;
        // A step's output can be nested deeper than JSON is read, which would lose the whole state.
        serde_json::from_slice::<Self>(&json).ok()?;
        Some(hidden_line(STATE_PREFIX, &json)).filter(|line| line.len() <= MAX_STATE_BYTES)
    }

    /// The hidden line. A review can be had again but a person's decision cannot, so dismissals go last.
    pub fn line(&self) -> String {
        let abridged = ROOM.into_iter().map(|(findings, text_bytes)| {
            self.with_steps(self.steps.iter().map(|entry| entry.abridged(findings, text_bytes)).collect())
        });
        let bare =
            |dismissal: &Dismissal| Dismissal { finding: abridge(&dismissal.finding, 60), reason: None };
        let newest = successors(Some(self.dismissed.len()), |count| (*count > 0).then(|| count * 9 / 10));
        let only_dismissals = newest.map(|count| Self {
            dismissed: self.dismissed[self.dismissed.len() - count..].iter().map(bare).collect(),
            ..Self::default()
        });
        let smaller = || abridged.chain(only_dismissals).find_map(|state| state.encode());
        self.encode().or_else(smaller).unwrap_or_default()
    }
}

/// `text` between the section markers of `step`.
pub(crate) fn section(step: &str, text: &str) -> String {
    let id = json!(step).to_string().replace('<', "\\u003c").replace('>', "\\u003e");
    format!(
        "{SECTION_PREFIX}{{\"id\":{id}}}{MARKER_END}\n\n{text}\n\n{SECTION_END_PREFIX} id={id}{MARKER_END}"
    )
}

/// What a comment of ours knows.
pub fn read(body: &str) -> State {
    let mut state = read_state(body).unwrap_or_default();
    state.mark_secrets();
    let entries = &mut state.steps;
    for (step, text) in sections(body) {
        // People can edit our comment, and the TypeScript Visor escaped nothing.
        let content = markdown::prose(text.trim());
        match entries.iter_mut().find(|entry| entry.step == step) {
            Some(entry) => entry.content = content,
            None if content.is_empty() => {}
            None => entries.push(Entry { step, ending: Ending::Unknown, content, ..Entry::default() }),
        }
    }
    state
}

fn read_state(body: &str) -> Option<State> {
    read_hidden_line(STATE_PREFIX, body).filter(State::is_plausible)
}

/// The hidden line with which the reply to `/visor dismiss` keeps the decision. No other job writes that
/// reply, so none can write over it.
pub(crate) fn dismissal_line(dismissed: &[Dismissal]) -> String {
    hidden_line(DISMISSAL_PREFIX, json!(dismissed).to_string().as_bytes())
}

/// What such a reply has dismissed.
pub(crate) fn read_dismissals(body: &str) -> Option<Vec<Dismissal>> {
    read_hidden_line(DISMISSAL_PREFIX, body)
}

fn hidden_line(prefix: &str, json: &[u8]) -> String {
    let packed = BASE64_STANDARD.encode(miniz_oxide::deflate::compress_to_vec(json, 6));
    format!("{prefix}{packed}{MARKER_END}")
}

fn read_hidden_line<T: DeserializeOwned>(prefix: &str, body: &str) -> Option<T> {
    let line = body.lines().rev().find_map(|line| line.strip_prefix(prefix))?;
    let packed = BASE64_STANDARD.decode(line.strip_suffix(MARKER_END)?).ok()?;
    let json = miniz_oxide::inflate::decompress_to_vec_with_limit(&packed, MAX_INFLATED_BYTES).ok()?;
    serde_json::from_slice(&json).ok()
}

fn sections(body: &str) -> impl Iterator<Item = (String, &str)> {
    body.split(SECTION_PREFIX).skip(1).filter_map(|section| {
        let (header, rest) = section.split_once(MARKER_END)?;
        let header: Value = serde_json::from_str(header).ok()?;
        Some((header["id"].as_str()?.to_owned(), rest.split_once(SECTION_END_PREFIX)?.0))
    })
}
