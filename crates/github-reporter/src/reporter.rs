//! The single writer, which listens to a run and takes its results to GitHub.

use std::collections::HashSet;

use async_trait::async_trait;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use visor_config::PrComment;
use visor_engine::{ReportError, Reporter, RunEvent, RunResult, StepResult};
use visor_findings::{Dismissals, Verdict};

use crate::checks::{Check, Checks};
use crate::comments::{Commented, Commenter, Posted};
use crate::ending::Ending;
use crate::entry::Entry;
use crate::page::Page;
use crate::publication::{account, check_problems, comment_problems};
use crate::stored::State;
use crate::target::Roles;
use crate::{Memory, Publication, Publisher, suggestions};

/// GitHub drops a step summary of more than 1 MiB.
const MAX_STEP_SUMMARY_BYTES: usize = 1_000_000;

/// Publishes one run.
pub struct GithubReporter {
    publisher: Publisher,
    roles: Roles,
    cancel: CancellationToken,
    checks: Option<Checks>,
    /// The steps whose first result is their last.
    run_once: HashSet<String>,
    publication: Option<oneshot::Sender<Publication>>,
}

impl GithubReporter {
    /// A reporter, and where its account arrives when the run has ended.
    ///
    /// Once `cancel` fires, it concludes the check runs in a hurry, and comments only on what would else be lost.
    pub fn new(publisher: Publisher, cancel: CancellationToken) -> (Self, oneshot::Receiver<Publication>) {
        let (sender, receiver) = oneshot::channel();
        let Publisher { client, target, config, .. } = &publisher;
        let checks = target.checks.clone().map(|naming| Checks::new(client.clone(), target.clone(), naming));
        let (roles, run_once, publication) = (Roles::of(config), HashSet::new(), Some(sender));
        (Self { publisher, roles, cancel, checks, run_once, publication }, receiver)
    }

    fn entry(&self, step: &StepResult) -> Entry {
        Entry::new(step, &self.roles.get(&step.name), &self.publisher.target)
    }

    fn has_check(&self, entry: &Entry) -> bool {
        let failed = matches!(entry.ending, Ending::Failed | Ending::Incomplete | Ending::Tolerated);
        !self.roles.get(&entry.step).converses && (!entry.quiet || failed || entry.finding_count() > 0)
    }

    /// Concludes every check run, and links each entry to its own.
    async fn conclude_checks(&mut self, entries: &mut [Entry]) -> Vec<Check> {
        let Some(checks) = self.checks.take() else { return Vec::new() };
        let mut with_check: Vec<_> = entries.iter().filter(|entry| self.has_check(entry)).cloned().collect();
        with_check.extend(self.results_of_other_steps(entries).await.unwrap_or_default());
        let checks = checks.conclude(&with_check, &self.cancel).await;
        for entry in entries {
            let run =
                checks.iter().find(|check| check.steps.contains(&entry.step)).and_then(|it| it.run.as_ref());
            entry.check_url = run.map(|run| run.html_url.clone()).filter(|url| !url.is_empty());
        }
        checks
    }

    /// The last results of steps outside this run, for which a single check run for all steps must still
    /// answer: those that a push is due to run, and those whose findings still block the change.
    async fn results_of_other_steps(&self, own: &[Entry]) -> Option<Vec<Entry>> {
        let Publisher { client, target, .. } = &self.publisher;
        target.checks.as_ref().filter(|naming| !naming.per_step)?;
        let number = target.pull()?;
        let memory = Memory::read(client, number, &client.comments(number).await.ok()?).await.ok()?;
        let counts = |entry: &&Entry| {
            let blocks = entry.verdict() == Verdict::Failed
                && entry.open().iter().any(|it| target.standing.contains(it.id()));
            own.iter().all(|own| own.step != entry.step) && (target.left_out.contains(&entry.step) || blocks)
        };
        Some(memory.entries().filter(counts).cloned().collect())
    }

    /// Offers the fixes that the groups' comments show. The result says why that failed.
    async fn suggest(&self, entries: &[Entry], commented: &Commented) -> Option<String> {
        let Publisher { client, target, .. } = &self.publisher;
        let is_shown = |entry: &Entry| {
            let has_it = |posted: &&Posted| posted.group.is_some() && posted.steps.contains(&entry.step);
            commented.posted.iter().find(has_it).is_some_and(|posted| matches!(posted.outcome, Ok(Some(_))))
        };
        let mut shown = entries.to_vec();
        shown.retain(|entry| self.roles.get(&entry.step).suggests && is_shown(entry));
        let dismissed: Vec<_> = commented.states.iter().flat_map(|state| state.dismissed.clone()).collect();
        shown.iter_mut().for_each(|entry| drop(entry.forget(&Dismissals::new(&dismissed))));

        let number = target.conversation.as_ref()?.number;
        let error = suggestions::publish(client, target, number, &shown).await.err()?;
        Some(format!("The fixes could not be posted as suggestions ({error}). The comment shows them."))
    }

    async fn publish(&mut self, result: &RunResult) -> Publication {
        let mut entries: Vec<_> = result.steps.iter().map(|step| self.entry(step)).collect();
        let checks = self.conclude_checks(&mut entries).await;
        let (publisher, roles, target) = (&self.publisher, &self.roles, &self.publisher.target);
        let mut problems = check_problems(&checks, target);

        // A cancelled run's gaps would only replace results that are still the best there are. What it has
        // found must not be lost, though.
        let mut to_comment = entries.clone();
        to_comment.retain(|entry| !result.interrupted || entry.has_lasting_findings());
        let mut commented = Commented::default();
        if let Some(conversation) = &target.conversation {
            let notes = &[&target.caveats[..], &problems].concat();
            commented = Commenter { publisher, conversation, roles, notes }.publish(&to_comment).await;
        }
        problems.extend(comment_problems(&commented.posted, target));
        if let Some(error) = commented.check_error.as_ref().filter(|error| !error.is_refusal()) {
            problems.push(format!("The check runs could not be compared with the comments ({error})."));
        }
        if !commented.superseded && !result.interrupted {
            problems.extend(self.suggest(&entries, &commented).await);
        }

        // While the run went on, a finding may have been dismissed, or found by another job.
        for entry in &mut entries {
            let mut known = commented.states.iter().flat_map(|state| &state.steps);
            if let Some(known) = known.find(|it| it.step == entry.step && it.started == entry.started) {
                entry.clone_from(known);
            }
        }
        let verdicts = entries.iter().map(Entry::verdict).chain(commented.states.iter().map(State::verdict));
        let verdict = Verdict::worst(verdicts.chain(result.interrupted.then_some(Verdict::Incomplete)));
        let others = commented.states.iter().flat_map(|state| &state.steps);
        let others: Vec<_> = others
            .filter(|it| !it.verdict().is_passing() && entries.iter().all(|own| own.step != it.step))
            .cloned()
            .collect();
        let summary =
            self.summary(&[&entries[..], &others].concat(), result, &problems, commented.superseded);

        // A finding of a step that this run lacks has no check run on the commit to block it.
        let is_unchecked = |entry: &&Entry| {
            let has_check = checks.iter().any(|check| check.steps.contains(&entry.step))
                || (entry.commit == target.commit && entry.check_url.is_some());
            let is_due =
                roles.get(&entry.step).follows_pushes && checks.iter().any(|check| check.run.is_some());
            let stands = entry.open().iter().any(|open| target.standing.contains(open.id()));
            entry.verdict() == Verdict::Failed && stands && !has_check && !is_due && !commented.superseded
        };
        let unchecked_blockers = others.iter().filter(is_unchecked).map(|entry| entry.step.clone()).collect();
        Publication {
            verdict,
            problems,
            summary,
            unchecked_blockers,
            ..account(&entries, &checks, &commented.posted)
        }
    }

    /// The whole run as Markdown, for the job's own page.
    fn summary(
        &self,
        entries: &[Entry],
        result: &RunResult,
        problems: &[String],
        superseded: bool,
    ) -> String {
        let target = &self.publisher.target;
        let mut notes = [&target.caveats[..], problems, &result.notes].concat();
        if superseded {
            notes.push("The pull request has a newer commit, so its comments were left to that run.".into());
        }
        // The run's own notes already tell of suppressed findings.
        let listed = entries.iter().filter(|entry| entry.is_worth_listing());
        let listed: Vec<_> = listed.map(|entry| Entry { suppressed: 0, ..entry.clone() }).collect();
        let style = &PrComment::default();
        let page = Page { style, notes: &notes, always_judge: true, ..Page::new("Visor", &listed, target) };
        page.render(MAX_STEP_SUMMARY_BYTES)
    }
}

#[async_trait]
impl Reporter for GithubReporter {
    async fn event(&mut self, event: &RunEvent) {
        match event {
            _ if self.cancel.is_cancelled() => {}
            RunEvent::Started { steps } => {
                self.run_once = steps.iter().filter(|it| !it.may_repeat).map(|it| it.name.clone()).collect();
                let Some(checks) = self.checks.as_mut().filter(|_| self.publisher.target.runs_programs)
                else {
                    return;
                };
                for step in steps {
                    let role = self.roles.get(&step.name);
                    if !role.quiet && !role.converses && !self.cancel.is_cancelled() {
                        checks.open(&step.name).await;
                    }
                }
            }
            RunEvent::StepFinished(step) if self.run_once.contains(&step.name) => {
                let entry = Some(self.entry(step)).filter(|entry| self.has_check(entry));
                if let Some((checks, entry)) = self.checks.as_mut().zip(entry) {
                    checks.settle(&entry).await;
                }
            }
            _ => {}
        }
    }

    async fn finish(&mut self, result: &RunResult) -> Result<(), ReportError> {
        let publication = self.publish(result).await;
        let sender = self.publication.take().ok_or("the run was published twice")?;
        sender.send(publication).map_err(|_| "nobody awaits the account of the publication".into())
    }
}
