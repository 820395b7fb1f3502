//! Reads what our comments on a pull request remember, for the next run to build on.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use visor_change::Change;
use visor_findings::{Dismissal, PriorReview, PriorStep};
use visor_github::{CheckRun, Client, Comment, Error, marker};

use crate::comments::group_of;
use crate::ending::Ending;
use crate::entry::Entry;
use crate::history::digest_of_paths;
use crate::stored::{self, State};
use crate::{Target, reply_id};

/// What our comments on a pull request remember.
#[derive(Default)]
pub struct Memory {
    /// Each group's comment.
    pub(crate) comments: Vec<Remembered>,
    /// What the replies to `/visor dismiss` record, by the marker id of each, oldest first.
    pub(crate) decisions: Vec<(String, Vec<Dismissal>)>,
}

#[derive(Default)]
pub(crate) struct Remembered {
    pub marker_id: String,
    pub group: String,
    pub body: String,
    pub state: State,
}

/// For each commit that the head descends from, the paths that have changed since.
pub type Touched = HashMap<String, HashSet<String>>;

impl Memory {
    /// `listed` is the conversation of pull request `number`. Only what we wrote ourselves counts.
    pub async fn read(client: &Client, number: u64, listed: &[Comment]) -> Result<Self, Error> {
        let named = |comment: &Comment| {
            marker::id_of(&comment.body).filter(|id| marker::names(&comment.body, id)).map(str::to_owned)
        };
        let group = |id: &str| group_of(id, client.repository(), number).map(str::to_owned);
        let decision = |id: &str, comment: &Comment| {
            stored::read_dismissals(&comment.body).filter(|_| id.starts_with(&reply_id("")))
        };
        let has_state = |comment: &&Comment| {
            named(comment).is_some_and(|id| group(&id).is_some() || decision(&id, comment).is_some())
        };

        let (mut memory, mut seen) = (Self::default(), HashSet::new());
        for comment in client.written_by_us(listed.iter().filter(has_state).collect()).await? {
            // Of two comments with one marker, only the older is kept up to date.
            let Some(marker_id) = named(comment).filter(|id| seen.insert(id.clone())) else { continue };
            if let Some(dismissed) = decision(&marker_id, comment) {
                memory.decisions.push((marker_id, dismissed));
            } else if let Some(group) = group(&marker_id) {
                let (body, state) = (comment.body.clone(), stored::read(&comment.body));
                memory.comments.push(Remembered { marker_id, group, body, state });
            }
        }
        Ok(memory)
    }

    /// Adds what the check `runs` of `target`'s commit have, in case their job could not write its comment.
    pub fn add_check_runs(&mut self, runs: &[CheckRun], target: &Target) {
        for entry in results_in(runs, target) {
            let has_step = |comment: &Remembered| comment.state.steps.iter().any(|it| it.step == entry.step);
            let place = self.comments.iter().position(has_step).unwrap_or_else(|| {
                self.comments.push(Remembered::default());
                self.comments.len() - 1
            });
            self.comments[place].state.restore(&[entry], target);
        }
    }

    /// Every dismissal, wherever it is recorded. One may be there twice.
    pub(crate) fn dismissed(&self) -> Vec<Dismissal> {
        let in_comments = self.comments.iter().flat_map(|comment| &comment.state.dismissed);
        in_comments.chain(self.decisions.iter().flat_map(|(_, dismissed)| dismissed)).cloned().collect()
    }

    /// The newest result of each step, since one that changed its group is in two comments.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        let mut entries: Vec<_> = self.comments.iter().flat_map(|comment| &comment.state.steps).collect();
        entries.sort_by_key(|entry| entry.started);
        entries.into_iter().map(|entry| (&entry.step, entry)).collect::<BTreeMap<_, _>>().into_values()
    }

    /// The commits that some step has reviewed completely under these `settings`.
    pub fn reviewed_commits(&self, settings: &str) -> BTreeSet<&str> {
        let baselines = self.entries().filter_map(|entry| entry.baseline.as_ref());
        baselines.filter(|it| it.settings == settings).map(|it| it.commit.as_str()).collect()
    }

    /// What a review of `target`'s change starts from. A step whose commit is not in `touched` reviews everything.
    pub fn prior(&self, target: &Target, touched: &Touched) -> PriorReview {
        let step = |entry: &Entry| {
            let mut step = increment(entry, target, touched).unwrap_or_default();
            step.open = entry.open();
            for open in &mut step.open {
                let is_untouched =
                    |paths: &HashSet<String>| open.finding.has_file() && !paths.contains(&open.finding.file);
                open.is_unchanged = touched.get(&open.commit).is_some_and(is_untouched);
            }
            (entry.step.clone(), step)
        };
        PriorReview {
            dismissed: self.dismissed(),
            steps: self.entries().map(step).collect(),
            unreadable: None,
        }
    }
}

/// The results that the check `runs` store for `target`'s pull request and commit, oldest first.
pub(crate) fn results_in(runs: &[CheckRun], target: &Target) -> Vec<Entry> {
    let mut entries = Vec::new();
    for run in runs {
        let state = run.result().map(|result| stored::read(result.summary)).unwrap_or_default();
        if state.pull.is_some() && state.pull == target.pull() {
            let linked = |entry| Entry {
                check_url: Some(run.html_url.clone()).filter(|url| !url.is_empty()),
                ..entry
            };
            entries.extend(state.steps.into_iter().map(linked));
        }
    }
    // A cancelled step's gap would only replace a result that is still the best there is.
    entries.retain(|entry| entry.commit == target.commit && entry.ending != Ending::Cancelled);
    entries.sort_by_key(|entry| entry.started);
    entries
}

/// The step's last complete review and what has changed since, if the next may build on it.
fn increment(entry: &Entry, target: &Target, touched: &Touched) -> Option<PriorStep> {
    let baseline = entry.baseline.as_ref().filter(|baseline| baseline.settings == target.settings)?;
    let touched = touched.get(&baseline.commit)?;
    // Files are taken as the pull request has them, so that a merge of its base brings in no line.
    let files: Vec<_> =
        target.change.files.iter().filter(|file| touched.contains(&file.path)).cloned().collect();
    // A file was reverted or the base has moved, which an empty increment would not tell.
    if files.is_empty() && baseline.paths != digest_of_paths(&target.change) {
        return None;
    }
    // Only a look at the whole can tell whether a finding about no file still holds.
    if !files.is_empty() && entry.open().iter().any(|open| !open.finding.has_file()) {
        return None;
    }
    Some(PriorStep {
        reviewer: baseline.reviewer.clone(),
        output: baseline.output.clone(),
        commit: baseline.commit.clone(),
        since: Some(Arc::new(Change { files, ..Change::default() })),
        ..PriorStep::default()
    })
}
