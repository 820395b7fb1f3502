//! Check runs: opened when the run starts, and concluded with every annotation.

use std::collections::{HashMap, HashSet};

use futures::future::join_all;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use visor_config::PrComment;
use visor_github::{
    ANNOTATION_BATCH, Annotation, CheckResult, CheckRun, Client, Conclusion, Error, ErrorKind,
    MAX_SUMMARY_BYTES, NewCheckRun, PlacedAnnotation,
};

use crate::annotations::annotations;
use crate::ending::Ending;
use crate::entry::{Entry, conclusion_of};
use crate::page::{Page, check_title};
use crate::stored::State;
use crate::{CheckNaming, Target, rivals};

/// The name of the one check run that stands for all steps.
const WHOLE_RUN: &str = "Code Review";
/// Requests go one at a time, except when a cancelled job has only seconds left.
const HURRIED_REQUESTS: usize = 32;

/// The check runs of one run of Visor.
pub(crate) struct Checks {
    client: Client,
    target: Target,
    naming: CheckNaming,
    /// By subject. `None` when the attempt to open it failed, perhaps after taking effect.
    opened: HashMap<String, Option<CheckRun>>,
    /// Those that were concluded while the run went on.
    concluded: Vec<Check>,
    refusal: Option<Error>,
    /// What the commit had before this run.
    earlier: OnceCell<Result<Vec<CheckRun>, Error>>,
}

/// What became of one check run.
pub(crate) struct Check {
    pub steps: Vec<String>,
    /// The check run, once it has its conclusion.
    pub run: Option<CheckRun>,
    /// The annotations that are not on GitHub.
    pub unsent: Vec<Annotation>,
    pub error: Option<Error>,
    subject: String,
    conclusion: Conclusion,
    title: String,
    summary: String,
    /// Its step's result, if that may leave the verdict to an earlier check run of this name.
    defers: Option<Entry>,
    sent: usize,
}

impl Check {
    fn result(&self, annotations: usize) -> CheckResult<'_> {
        let annotations = &self.unsent[..annotations.min(self.unsent.len())];
        CheckResult { conclusion: self.conclusion, title: &self.title, summary: &self.summary, annotations }
    }

    fn mark_batch_sent(&mut self) {
        self.sent += self.unsent.drain(..ANNOTATION_BATCH.min(self.unsent.len())).count();
    }
}

impl Checks {
    pub fn new(client: Client, target: Target, naming: CheckNaming) -> Self {
        let (opened, concluded, earlier) = Default::default();
        Self { client, target, naming, opened, concluded, refusal: None, earlier }
    }

    /// Shows that `step` will run. GitHub counts the check run that was created last, so one that is
    /// opened at the start can never hide a later run's. A failure is made good, or reported, by [`Checks::conclude`].
    pub async fn open(&mut self, step: &str) {
        let subject = if self.naming.per_step { step } else { WHOLE_RUN };
        if self.refusal.is_some() || self.opened.contains_key(subject) || !self.client.publishes() {
            return;
        }
        // Whether a new check run is needed shows only when the findings are known.
        if self.annotated_earlier(subject).await.is_some() {
            return;
        }
        if self
            .newest(subject)
            .await
            .is_ok_and(|run| run.is_some_and(|it| rivals::is_newer(it, &self.target)))
        {
            return;
        }
        match self.client.create_check_run(&self.identity(subject), None).await {
            Err(error) if error.is_refusal() => self.refusal = Some(error),
            result => drop(self.opened.insert(subject.to_owned(), result.ok())),
        }
    }

    /// Concludes the check run of a step whose result is final, without waiting for the others.
    pub async fn settle(&mut self, entry: &Entry) {
        if self.naming.per_step && !self.concluded.iter().any(|check| check.subject == entry.step) {
            let mut check = self.draft(&entry.step, std::slice::from_ref(entry));
            self.conclude_one(&mut check).await;
            self.note_failure(&check);
            self.concluded.push(check);
        }
    }

    /// Concludes a check run for `entries`, and every other that was opened.
    pub async fn conclude(mut self, entries: &[Entry], cancel: &CancellationToken) -> Vec<Check> {
        if !self.naming.per_step && !entries.is_empty() {
            return vec![self.conclude_whole(entries).await];
        }
        let mut checks = self.plan(entries);
        let mut open: Vec<_> = checks.iter_mut().filter(|check| check.run.is_none()).collect();
        open.sort_by_key(|check| !self.opened.contains_key(&check.subject));
        let mut rest = open.as_mut_slice();
        while !rest.is_empty() {
            let at_once = if cancel.is_cancelled() { HURRIED_REQUESTS.min(rest.len()) } else { 1 };
            let (now, later) = rest.split_at_mut(at_once);
            join_all(now.iter_mut().map(|check| self.conclude_one(check))).await;
            now.iter().for_each(|check| self.note_failure(check));
            rest = later;
        }
        // No check is pending by now, so a job that is killed here loses only annotations.
        for check in &mut checks {
            self.annotate(check).await;
        }
        checks
    }

    /// The one check run for all steps also answers for those that other runs ran on this commit.
    async fn conclude_whole(&self, own: &[Entry]) -> Check {
        let listed = self.client.check_runs_named(&self.identity(WHOLE_RUN)).await;
        let known = self.earlier(WHOLE_RUN).await.ok().flatten().map(std::slice::from_ref);
        let runs = listed.as_deref().unwrap_or(known.unwrap_or_default());
        let mut check = self.draft(WHOLE_RUN, &rivals::combine(runs, own));
        self.conclude_one(&mut check).await;
        let last = runs.iter().filter(|run| rivals::is_ours(run)).max_by_key(|run| run.id);
        let hides_ours = |last: &&CheckRun| check.run.as_ref().is_some_and(|ours| ours.id < last.id);
        // One that is still pending will take this run's results in when it ends.
        if let Some(last) = last.filter(hides_ours).filter(|last| last.conclusion().is_some())
            && let Err(error) = self.client.update_check_run(last.id, check.result(0), 0).await
        {
            (check.run, check.error) = (None, Some(error));
        }
        self.annotate(&mut check).await;
        check
    }

    fn note_failure(&mut self, check: &Check) {
        match &check.error {
            Some(error) if error.is_refusal() => self.refusal = Some(error.clone()),
            Some(_) => drop(self.opened.entry(check.subject.clone()).or_default()),
            None => {}
        }
    }

    fn plan(&mut self, entries: &[Entry]) -> Vec<Check> {
        let mut checks = std::mem::take(&mut self.concluded);
        if self.naming.per_step {
            let concluded: HashSet<_> = checks.iter().map(|check| check.subject.clone()).collect();
            let others = entries.chunks(1).filter(|entry| !concluded.contains(&entry[0].step));
            checks.extend(others.map(|entry| self.draft(&entry[0].step, entry)));
        }
        for subject in self.opened.keys() {
            if !checks.iter().any(|check| check.subject == *subject) {
                let detail = "the run ended before this step did".to_owned();
                let entry =
                    Entry { step: subject.clone(), ending: Ending::Cancelled, detail, ..Entry::default() };
                checks.push(self.draft(subject, &[entry]));
            }
        }
        checks
    }

    fn draft(&self, subject: &str, entries: &[Entry]) -> Check {
        let style = &PrComment { collapse: false, ..PrComment::default() };
        let notes = if entries.iter().any(Entry::is_review) { &self.target.caveats[..] } else { &[] };
        let page = Page { style, notes, always_judge: true, ..Page::new(subject, entries, &self.target) };
        let state = State { steps: entries.to_vec(), pull: self.target.pull(), ..State::default() };
        let state = format!("\n\n{}", state.line());
        let current: Vec<_> = entries.iter().filter(|it| it.commit == self.target.commit).cloned().collect();
        let unsent = annotations(&current);
        let state = state + &rivals::digest_line(&unsent);
        let has_no_verdict = |entry: &&Entry| {
            let is_unrun = matches!(entry.ending, Ending::Unavailable | Ending::Skipped);
            self.naming.per_step && is_unrun && entry.finding_count() == 0
        };
        Check {
            steps: entries.iter().map(|entry| entry.step.clone()).collect(),
            run: None,
            unsent,
            error: None,
            subject: subject.to_owned(),
            conclusion: conclusion_of(entries),
            title: check_title(entries),
            summary: page.render(MAX_SUMMARY_BYTES - state.len()) + &state,
            defers: entries.first().filter(has_no_verdict).cloned(),
            sent: 0,
        }
    }

    async fn conclude_one(&self, check: &mut Check) {
        let opened = self.opened.get(&check.subject);
        if let (None, Some(refusal)) = (opened, &self.refusal) {
            check.error = Some(refusal.clone());
            return;
        }
        if opened.is_none() && self.naming.per_step {
            match self.standing(check).await {
                Ok(Some(run)) => {
                    (check.run, check.unsent) = (Some(run), Vec::new());
                    return;
                }
                Err(error) if check.defers.is_some() => {
                    check.error = Some(error);
                    return;
                }
                Ok(None) | Err(_) => {}
            }
        } else {
            self.repeat_earlier_verdict(check).await;
        }
        if opened.is_none() && !check.unsent.is_empty() && self.continue_earlier(check).await.is_some() {
            return;
        }
        let new = self.identity(&check.subject);
        let existing = match opened {
            Some(Some(run)) => Ok(Some(run.clone())),
            Some(None) => self.client.find_check_run(&new).await,
            None => Ok(None),
        };
        let outcome = async {
            let existing = existing?;
            let send = async |result| match &existing {
                Some(run) => self.client.update_check_run(run.id, result, 0).await,
                None => self.client.create_check_run(&new, Some(result)).await,
            };
            // After a failure, only the verdict is tried again: that batch may have arrived.
            if check.error.is_some() {
                return send(check.result(0)).await;
            }
            match send(check.result(ANNOTATION_BATCH)).await {
                // The verdict must not be lost with an annotation that GitHub will not have.
                Err(error) if error.kind == ErrorKind::Invalid && !check.unsent.is_empty() => {
                    let run = send(check.result(0)).await;
                    check.error = Some(error);
                    run
                }
                result => result.inspect(|_| check.mark_batch_sent()),
            }
        };
        match outcome.await {
            Ok(run) => {
                check.run = Some(run);
                check.error.take_if(|_| check.unsent.is_empty());
            }
            Err(error) => check.error = Some(error),
        }
    }

    /// The newest check run for `subject` that the commit had when this run first looked.
    async fn newest(&self, subject: &str) -> Result<Option<&CheckRun>, Error> {
        let runs = self.earlier.get_or_init(|| self.client.latest_check_runs(&self.target.commit)).await;
        let name = self.identity(subject).name;
        let named = runs.as_ref().map_err(Error::clone)?.iter().filter(|run| run.name == name);
        Ok(named.max_by_key(|run| run.id))
    }

    /// The same, if a run of Visor concluded it.
    async fn earlier(&self, subject: &str) -> Result<Option<&CheckRun>, Error> {
        Ok(self.newest(subject).await?.filter(|run| run.conclusion().is_some() && rivals::is_ours(run)))
    }

    async fn annotated_earlier(&self, subject: &str) -> Option<&CheckRun> {
        self.earlier(subject).await.ok()?.filter(|run| run.annotation_count() > 0)
    }

    /// Concludes an earlier check run anew, so that its annotations are not made a second time.
    ///
    /// GitHub removes no annotation, so this fails if one no longer holds, and a new check run takes over.
    async fn continue_earlier(&self, check: &mut Check) -> Option<()> {
        let earlier = self.annotated_earlier(&check.subject).await.filter(|_| self.client.publishes())?;
        let wanted: HashSet<_> = check.unsent.iter().map(PlacedAnnotation::from).collect();
        let placed = match rivals::has_just(earlier, &check.unsent) {
            true => wanted.clone(),
            false => self.client.annotations_of(earlier).await.ok()?.into_iter().collect(),
        };
        placed.is_subset(&wanted).then_some(())?;
        let new = self.identity(&check.subject);
        check.run = Some(self.client.take_over_check_run(earlier.id, &new, check.result(0)).await.ok()?);
        check.unsent.retain(|annotation| !placed.contains(&annotation.into()));
        check.sent = earlier.annotation_count();
        Some(())
    }

    /// Rewrites the newest of the commit's `runs` of each name where the comments' `states` know better.
    pub async fn correct(mut self, runs: &[CheckRun], states: Vec<&State>) -> Result<(), Error> {
        let noted = states.iter().find(|state| state.commit == self.target.commit && !state.notes.is_empty());
        self.target.caveats = noted.map(|state| state.notes.clone()).unwrap_or_default();
        let known: Vec<_> = states.iter().flat_map(|state| &state.steps).collect();
        let steps =
            known.iter().filter(|entry| entry.commit == self.target.commit).map(|it| it.step.as_str());

        for subject in steps.chain([WHOLE_RUN]).collect::<Vec<_>>() {
            let name = self.identity(subject).name;
            // One that is still pending has a job, which will come here too.
            let Some(run) = runs.iter().rfind(|run| run.name == name && rivals::is_ours(run)) else {
                continue;
            };
            let Some(shown) = run.result() else { continue };
            let stored = rivals::stored_results(run);
            let better = |own: &Entry| {
                let known = known
                    .iter()
                    .find(|it| it.step == own.step && it.commit == own.commit && it.started >= own.started);
                known.map_or_else(|| own.clone(), |&entry| entry.clone())
            };
            let entries: Vec<_> = match stored.is_empty() {
                true => {
                    known.iter().filter(|entry| entry.step == subject).map(|&entry| entry.clone()).collect()
                }
                false => stored.iter().map(better).collect(),
            };
            let has_same_findings =
                stored.iter().map(Entry::finding_count).eq(entries.iter().map(Entry::finding_count));
            if !entries.is_empty() && (conclusion_of(&entries) != shown.conclusion || !has_same_findings) {
                self.client.update_check_run(run.id, self.draft(subject, &entries).result(0), 0).await?;
            }
        }
        Ok(())
    }

    /// The check run that `check` must not replace: a newer run's, or a verdict where it has none itself.
    async fn standing(&self, check: &Check) -> Result<Option<CheckRun>, Error> {
        let runs = self.client.check_runs_named(&self.identity(&check.subject)).await?;
        let is_newer = |run: &CheckRun| rivals::is_newer(run, &self.target);
        let last =
            runs.into_iter().filter(|it| is_newer(it) || it.conclusion().is_some()).max_by_key(|it| it.id);
        Ok(last
            .filter(|run| is_newer(run) || check.defers.as_ref().is_some_and(|it| rivals::outlasts(run, it))))
    }

    /// A step that did not run must not turn a red check grey, though its new check run hides that one.
    async fn repeat_earlier_verdict(&self, check: &mut Check) {
        let Some(entry) = &check.defers else { return };
        let earlier = self.earlier(&check.subject).await.ok().flatten();
        if let Some(result) = earlier.filter(|run| rivals::outlasts(run, entry)).and_then(CheckRun::result) {
            (check.conclusion, check.title, check.summary) =
                (result.conclusion, result.title.to_owned(), result.summary.to_owned());
        }
    }

    async fn annotate(&self, check: &mut Check) {
        let Some(id) = check.run.as_ref().map(|run| run.id) else { return };
        while !check.unsent.is_empty() && check.error.is_none() {
            match self.client.update_check_run(id, check.result(ANNOTATION_BATCH), check.sent).await {
                Ok(_) => check.mark_batch_sent(),
                Err(error) => check.error = Some(error),
            }
        }
    }

    fn identity(&self, subject: &str) -> NewCheckRun {
        NewCheckRun {
            name: format!("{}: {subject}", self.naming.prefix),
            head_sha: self.target.commit.clone(),
            external_id: rivals::external_id(&self.target, subject),
        }
    }
}
