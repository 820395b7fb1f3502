//! Ends a finding at a person's word, and judges its step again without it.

use std::collections::HashSet;
use std::sync::Arc;

use visor_engine::{Outcome, StepResult, passes_conditions};
use visor_findings::{Dismissal, Dismissals, Finding, Severity, Verdict, bullet_list, markdown};

use crate::ending::Ending;
use crate::entry::{Entry, shorten};
use crate::problems::problems;
use crate::stored::{self, State};
use crate::{Memory, Publisher};

/// Enough to know a finding again when it is put in other words.
const MAX_TEXT_BYTES: usize = 200;

/// A dismissal, and what it will lead to.
#[derive(Debug)]
pub struct Decision {
    /// The hidden line that records it. It takes effect once a reply of ours ends with this.
    pub record: String,
    /// The steps that had reported the finding and have failed all the same.
    pub still_failing: Vec<String>,
    /// The steps that did not run because another had failed.
    pub blocked: Vec<String>,
}

impl Publisher {
    /// What it means to dismiss `id` in the reply called `reply_id`; `None` if no comment knows that id.
    pub async fn decide(
        &self,
        memory: &Memory,
        reply_id: &str,
        id: &str,
        reason: Option<&str>,
    ) -> Option<Decision> {
        // A job that is run again must not dismiss what the finding has become since.
        let earlier = memory.decisions.iter().find(|(marker_id, _)| marker_id == reply_id);
        let dismissed = match earlier {
            Some((_, dismissed)) => dismissed.clone(),
            None => self.reports_of(memory, id)?.iter().map(|finding| record(finding, reason)).collect(),
        };

        let steps: HashSet<_> = dismissed.iter().filter_map(|it| it.finding.check_name.as_deref()).collect();
        let all = [memory.dismissed(), dismissed.clone()].concat();
        let mut still_failing = Vec::new();
        for mut entry in
            memory.entries().filter(|entry| steps.contains(entry.step.as_str())).cloned().collect::<Vec<_>>()
        {
            self.remove_dismissed(&mut entry, &all).await;
            still_failing.extend((entry.verdict() == Verdict::Failed).then_some(entry.step));
        }
        let blocked = memory.entries().filter(|entry| entry.ending == Ending::Blocked);
        Some(Decision {
            record: stored::dismissal_line(&dismissed),
            still_failing,
            blocked: blocked.map(|entry| entry.step.clone()).collect(),
        })
    }

    /// The finding called `id`, and what other steps said of its problem, which would otherwise take its place.
    fn reports_of(&self, memory: &Memory, id: &str) -> Option<Vec<Finding>> {
        let has_id = |finding: &&Finding| finding.id.as_deref() == Some(id);
        let mut open = memory.entries().flat_map(|entry| entry.open_findings().map(|(_, finding)| finding));
        let Some(named) = open.find(has_id) else {
            let ended = memory.dismissed();
            return Some(vec![ended.iter().map(|it| &it.finding).rfind(has_id)?.clone()]);
        };
        // In another group's comment the same problem has another id.
        let decision = [record(named, None)];
        let decision = Dismissals::new(&decision);
        let mut reports = Vec::new();
        for problem in memory.comments.iter().flat_map(|comment| problems(&comment.state.steps, &self.target))
        {
            if problem.reports.all().any(|report| decision.covering(report).is_some()) {
                reports.extend(
                    problem.reports.all().filter(|report| report.severity <= named.severity).cloned(),
                );
            }
        }
        Some(reports)
    }

    /// Takes the `dismissed` findings out of a comment's state, which then counts them.
    pub(crate) async fn apply_dismissals(&self, state: &mut State, dismissed: &[Dismissal]) {
        for dismissal in dismissed {
            let (id, severity) = (&dismissal.finding.id, dismissal.finding.severity);
            let is_here =
                state.steps.iter().any(|entry| dismissal.finding.check_name.as_ref() == Some(&entry.step));
            match state.dismissed.iter_mut().find(|known| known.finding.id == *id) {
                Some(known) if known.finding.severity < severity => known.clone_from(dismissal),
                None if is_here => state.dismissed.push(dismissal.clone()),
                _ => {}
            }
        }
        for entry in &mut state.steps {
            self.remove_dismissed(entry, dismissed).await;
        }
    }

    pub(crate) async fn remove_dismissed(&self, entry: &mut Entry, dismissed: &[Dismissal]) {
        let was_blocked = entry.held.iter().any(|held| held.blocks);
        let removed = entry.forget(&Dismissals::new(dismissed));
        if removed.is_empty() {
            return;
        }
        // A template cannot be rendered again, and would go on showing the finding.
        if removed.iter().any(|it| entry.content.contains(markdown::prose(&it.message).trim())) {
            entry.content.clear();
        }
        // Another config's conditions say nothing about that run.
        let is_same_config = entry.rejected.as_ref().is_some_and(|it| it.config == self.config.fingerprint);
        if is_same_config && self.passes(entry, entry.findings.clone()).await == Some(true) {
            // Those without an id are the conditions that held.
            entry.findings.retain(|finding| finding.id.is_some() || finding.severity < Severity::Error);
            entry.pass();
        }
        // The step may have failed for its lesser findings too.
        let held: Vec<_> = entry.held.iter().map(|held| held.finding.clone()).collect();
        let gravest = held.iter().map(|finding| finding.severity).max();
        if was_blocked && gravest.is_some() && self.passes(entry, held).await == Some(false) {
            entry.held.iter_mut().for_each(|held| held.blocks |= Some(held.finding.severity) == gravest);
        }
    }

    /// Whether the step's conditions accept `findings`; `None` if they need what only a run knows.
    async fn passes(&self, entry: &Entry, findings: Vec<Finding>) -> Option<bool> {
        let step = self.config.steps.get(&entry.step)?;
        let (group, schema) = (step.group.clone(), step.schema.as_ref().map(|schema| schema.name.clone()));
        let findings = findings.into_iter().filter(|finding| finding.id.is_some());
        let findings: Vec<_> =
            findings.map(|it| Finding { group: group.clone(), schema: schema.clone(), ..it }).collect();
        let result = StepResult {
            output: entry.rejected.as_ref().and_then(|rejected| rejected.output.clone()).map(Arc::new),
            content: if entry.content.is_empty() { bullet_list(&findings) } else { entry.content.clone() },
            findings,
            ..StepResult::bare(&step.name, step.group(), Outcome::Passed)
        };
        passes_conditions(&self.evaluator, &self.config, step, &result).await
    }
}

/// No more than it takes to know `finding` again.
fn record(finding: &Finding, reason: Option<&str>) -> Dismissal {
    let finding = Finding {
        message: shorten(&finding.message, MAX_TEXT_BYTES),
        suggestion: None,
        replacement: None,
        evidence: None,
        ..finding.clone()
    };
    Dismissal { finding, reason: reason.map(|text| shorten(text, MAX_TEXT_BYTES)) }
}
