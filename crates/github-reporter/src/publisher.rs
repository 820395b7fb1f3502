//! Brings a pull request's comments and check runs into line with all that is known of it.
//!
//! GitHub cannot make a write depend on what was read, so a job may write over what another has just
//! written. Each fact therefore also stands where only its own job writes: a dismissal in the reply to its
//! command, and a result in its check run. After writing, a job reads those again and puts back what it
//! has covered up.

use std::sync::Arc;

use indexmap::IndexMap;
use visor_config::Config;
use visor_expr::Evaluator;
use visor_findings::{Resolution, Revision};
use visor_github::{CheckRun, Client, Comment, CommitFiles, Error};
use visor_host::Masker;

use crate::checks::Checks;
use crate::comments::{self, render, room_beside};
use crate::entry::Entry;
use crate::memory::results_in;
use crate::merge::Update;
use crate::stored::State;
use crate::target::Roles;
use crate::{Memory, Target};

/// A job stops after this many rounds, even if other jobs keep writing. The last of them mends the rest.
const MAX_ROUNDS: usize = 4;

/// Writes to one pull request, issue or commit.
pub struct Publisher {
    /// The connection.
    pub client: Client,
    /// Where to write.
    pub target: Target,
    /// The config, whose conditions are judged again when a finding is dismissed.
    pub config: Arc<Config>,
    /// Evaluates those conditions.
    pub evaluator: Evaluator,
    /// Hides the job's secrets.
    pub masker: Masker,
}

/// The results of the job's own run.
#[derive(Default)]
pub(crate) struct OwnResults {
    pub by_group: IndexMap<String, Vec<Entry>>,
    /// What was not reviewed or not published.
    pub notes: Vec<String>,
}

/// How things stand afterwards.
#[derive(Default)]
pub(crate) struct Reconciled {
    /// By group: the comment as it now stands, if there is one.
    pub comments: IndexMap<String, Result<Option<Comment>, Error>>,
    /// By group: what that comment knows, before it is shortened to fit.
    pub states: IndexMap<String, State>,
    /// A newer commit has made the job's own results out of date.
    pub superseded: bool,
    pub check_error: Option<Error>,
}

impl Publisher {
    /// Carries the dismissals that our replies record into the comments and check runs of pull request `number`.
    ///
    /// The inner result says whether the check runs, too, could be written.
    pub async fn carry_out_dismissals(&self, number: u64) -> Result<Result<(), Error>, Error> {
        let listed = self.client.comments(number).await?;
        let done = self.reconcile(number, listed, &OwnResults::default()).await?;
        if done.states.is_empty() {
            return Ok(self.dismiss_in_check_runs(number).await);
        }
        done.comments.into_values().try_for_each(|comment| comment.map(drop))?;
        Ok(done.check_error.map_or(Ok(()), Err))
    }

    /// Where comments are switched off, the check runs alone have the findings.
    async fn dismiss_in_check_runs(&self, number: u64) -> Result<(), Error> {
        let Some(naming) = self.target.checks.clone() else { return Ok(()) };
        let dismissed =
            Memory::read(&self.client, number, &self.client.comments(number).await?).await?.dismissed();
        let runs = self.client.own_check_runs(&self.target.commit).await?;
        let mut state = State::default();
        state.restore(&results_in(&runs, &self.target), &self.target);
        self.apply_dismissals(&mut state, &dismissed).await;
        Checks::new(self.client.clone(), self.target.clone(), naming).correct(&runs, vec![&state]).await
    }

    /// Writes each group's comment until it holds everything, then corrects the check runs of the newest commit.
    pub(crate) async fn reconcile(
        &self,
        number: u64,
        mut listed: Vec<Comment>,
        own: &OwnResults,
    ) -> Result<Reconciled, Error> {
        let mut at_head = self.at_head(number).await;
        let (mut done, mut runs) = (Reconciled::default(), Ok(Vec::new()));
        for round in 0..MAX_ROUNDS {
            let known_runs = runs.as_deref().unwrap_or_default();
            let has_written =
                self.write_groups(number, &listed, known_runs, &at_head, own, &mut done).await?;
            let has_comment =
                done.states.keys().any(|group| matches!(done.comments.get(group), None | Some(Ok(Some(_)))));
            if (round > 0 && !has_written) || !has_comment || !self.client.publishes() {
                break;
            }
            if self.target.checks.is_some() {
                at_head = self.at_head(number).await;
                runs = self.client.own_check_runs(&at_head.commit).await;
            }
            match self.client.comments(number).await {
                Ok(now) => listed = now,
                Err(_) => break,
            }
            // A list may lag behind a write, and we would then post the comment a second time.
            for written in done.comments.values().flatten().flatten() {
                if listed.iter().all(|comment| comment.id != written.id) {
                    listed.push(written.clone());
                }
            }
        }
        done.superseded = at_head.commit != self.target.commit;
        if let Some(naming) = self.target.checks.clone() {
            let checks = Checks::new(self.client.clone(), at_head, naming);
            done.check_error = match runs {
                Ok(runs) => checks.correct(&runs, done.states.values().collect()).await.err(),
                Err(error) => Some(error),
            };
        }
        Ok(done)
    }

    /// The target at the pull request's newest commit. When that cannot be read, the runs' start times decide.
    async fn at_head(&self, number: u64) -> Target {
        let head = self.client.pull_request(number).await.map(|pull| pull.head.sha);
        Target { commit: head.unwrap_or_else(|_| self.target.commit.clone()), ..self.target.clone() }
    }

    /// One round. Returns whether it changed a comment.
    async fn write_groups(
        &self,
        number: u64,
        listed: &[Comment],
        runs: &[CheckRun],
        at_head: &Target,
        own: &OwnResults,
        done: &mut Reconciled,
    ) -> Result<bool, Error> {
        let memory = Memory::read(&self.client, number, listed).await?;
        let remembered = memory.comments.iter().map(|comment| &comment.group);
        let mut groups: Vec<_> = own.by_group.keys().collect();
        groups.extend(remembered.filter(|group| !own.by_group.contains_key(*group)));

        let (stored, mut has_written) = (results_in(runs, at_head), false);
        for group in groups {
            if matches!(done.comments.get(group), Some(Err(_))) {
                continue;
            }
            let current = comments::current(&memory, group, &self.target, number);
            let before = current.map(|comment| comment.state.clone()).unwrap_or_default();
            let state = self.next_state(group, &before, &memory, &stored, at_head, own).await;
            let id = current
                .map_or_else(|| comments::group_id(group, &self.target, number), |it| it.marker_id.clone());
            let is_needed = match current {
                Some(_) => state != before,
                None => state.steps.iter().any(Entry::is_news),
            };
            if !is_needed && !own.by_group.contains_key(group) {
                done.states.insert(group.clone(), state);
                continue;
            }

            let target = Target { commit: state.commit.clone(), ..self.target.clone() };
            let text = is_needed.then(|| render(&state, group, &target, room_beside(&id)));
            // A comment that turns out to be ours only now is left for the next round, which reads it.
            let seen = current.map(|comment| comment.body.as_str());
            let compose = |body: Option<&str>| text.clone().filter(|_| body.is_none() || body == seen);
            let written = self.client.put_comment(number, listed, &id, compose).await;

            if let Ok(Some(now)) = &written {
                has_written |= Some(now.body.as_str()) != seen;
                // Two jobs have each made the group's first comment, and the older one counts.
                if let Some(Ok(Some(ours))) = done.comments.get(group)
                    && ours.id != now.id
                    && let Err(error) = self.client.delete_comment(ours.id).await
                {
                    tracing::info!("a second `{group}` comment stays: {error}");
                }
            }
            done.comments.insert(group.clone(), written);
            done.states.insert(group.clone(), state);
        }
        Ok(has_written)
    }

    /// What a group's comment should know, given what it knew `before` and the results `stored` in check runs.
    async fn next_state(
        &self,
        group: &str,
        before: &State,
        memory: &Memory,
        stored: &[Entry],
        at_head: &Target,
        own: &OwnResults,
    ) -> State {
        let (roles, target, dismissed) = (&Roles::of(&self.config), &self.target, memory.dismissed());
        let mut state = before.clone();
        let is_foreign = |entry: &&Entry| {
            entry.started != target.started && roles.position_in(group, &entry.step).is_some()
        };
        state.restore(&stored.iter().filter(is_foreign).cloned().collect::<Vec<_>>(), at_head);

        if let Some(entries) = own.by_group.get(group) {
            let superseded = at_head.commit != target.commit;
            if let Some(updated) = (Update { group, entries, target, roles, superseded }).apply(&state) {
                let notes = if superseded { &state.notes } else { &own.notes };
                state = State { notes: notes.clone(), ..updated };
            }
        }
        for entry in state.steps.iter_mut().filter(|entry| !entry.unplaced.is_empty()) {
            self.place_held(entry).await;
        }
        self.apply_dismissals(&mut state, &dismissed).await;
        state
    }

    /// Looks in the entry's commit for the code of the findings that another commit's run has left it.
    async fn place_held(&self, entry: &mut Entry) {
        let ids = std::mem::take(&mut entry.unplaced);
        let mut found: Vec<_> =
            entry.held.iter().filter(|held| ids.iter().any(|id| id == held.id())).cloned().collect();
        let (commit, change, masker) =
            (entry.commit.clone(), self.target.change.clone(), self.masker.clone());
        let code = CommitFiles::new(self.client.clone(), &commit);
        let locate = move || {
            Revision { commit: &commit, code: &code, change: &change, masker: &masker }.locate(&mut found);
            found
        };
        for open in tokio::task::spawn_blocking(locate).await.unwrap_or_default() {
            entry.held.retain(|held| held.id() != open.id());
            // The entry's run has read the new code in full, and found nothing there.
            if entry.complete && !open.is_unchanged && open.finding.secret.is_none() {
                entry.resolved.insert(open.id().to_owned(), Resolution::Fixed);
            } else {
                entry.held.push(open);
            }
        }
    }
}
