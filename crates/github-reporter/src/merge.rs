//! Decides what a group's comment holds after a run: this run's results, and the earlier ones that still count.

use std::collections::{BTreeSet, HashSet};

use crate::Target;
use crate::entry::Entry;
use crate::problems::{Problem, problems};
use crate::stored::State;
use crate::target::Roles;

/// A run's results for one group.
pub(crate) struct Update<'a> {
    pub group: &'a str,
    pub entries: &'a [Entry],
    pub target: &'a Target,
    pub roles: &'a Roles,
    /// The pull request has moved on from the commit that was examined.
    pub superseded: bool,
}

impl Update<'_> {
    /// The comment's state, with its entries in the config's order; `None` if this run changes nothing.
    pub fn apply(&self, before: &State) -> Option<State> {
        let (mut state, mut changed, mut fixed) = (before.clone(), false, HashSet::new());
        for fresh in self.entries {
            let earlier = state.steps.iter_mut().find(|entry| entry.step == fresh.step);
            if self.replaces(fresh, earlier.as_deref()) {
                changed |= earlier.is_some() || fresh.is_worth_listing() || before.steps.is_empty();
                fixed.extend(state.replace(fresh.clone()));
            } else if let Some(earlier) = earlier {
                changed |= earlier.adopt(fresh);
            }
        }
        let position = |entry: &Entry| self.roles.position_in(self.group, &entry.step);
        if !self.superseded {
            for entry in state.steps.iter_mut().filter(|entry| entry.commit != self.target.commit) {
                if position(entry).is_some() && !self.roles.get(&entry.step).follows_pushes {
                    entry.end_changed_findings(&self.target.standing);
                }
            }
            // A step that this config lacks is deleted, renamed, or another job's, which will write it again.
            let stands =
                |entry: &Entry| entry.open().iter().any(|open| self.target.standing.contains(open.id()));
            state.steps.retain(|entry| {
                position(entry).is_some() || entry.commit == self.target.commit || stands(entry)
            });
            state.count_progress(before, &fixed, self.target);
            state.awaited = self.awaited(&state);
        } else if state.commit.is_empty() {
            state.commit.clone_from(&self.target.commit);
        }
        state.steps.sort_by_key(|entry| position(entry).unwrap_or(usize::MAX));
        changed.then_some(state)
    }

    /// The group's steps that a push runs, and that have no result on this commit.
    fn awaited(&self, state: &State) -> Vec<String> {
        let stale = state.steps.iter().filter(|entry| entry.is_from_before(&self.target.commit));
        let asked = self.target.conversation.as_ref().is_some_and(|conversation| conversation.asked);
        let is_unlisted = |step: &&String| asked && state.steps.iter().all(|entry| entry.step != **step);
        let is_due = |step: &&String| {
            let role = self.roles.get(step);
            role.follows_pushes && !role.quiet && role.group.as_deref() == Some(self.group)
        };
        let unlisted = self.target.left_out.iter().filter(is_unlisted);
        stale.map(|entry| &entry.step).chain(unlisted).filter(is_due).cloned().collect()
    }

    fn replaces(&self, fresh: &Entry, earlier: Option<&Entry>) -> bool {
        match earlier {
            // The newer commit's run reports these steps, unless a push does not start them. It may miss
            // what this run has found, though.
            None if self.superseded => {
                !self.roles.get(&fresh.step).follows_pushes || fresh.has_lasting_findings()
            }
            Some(_) if self.superseded => false,
            Some(earlier) => earlier.started <= fresh.started && !fresh.yields_to(earlier),
            None => true,
        }
    }
}

impl State {
    /// Takes in the results on `target`'s commit that check runs have and this comment lacks, because
    /// their write to it failed or was written over.
    pub(crate) fn restore(&mut self, entries: &[Entry], target: &Target) {
        let (before, mut fixed, mut is_news) = (self.clone(), HashSet::new(), false);
        for entry in entries {
            match self.steps.iter_mut().find(|known| known.step == entry.step) {
                Some(known) if known.started >= entry.started || entry.yields_to(known) => {
                    _ = known.adopt(entry)
                }
                None if !entry.is_worth_listing() => {}
                _ => {
                    fixed.extend(self.replace(entry.clone()));
                    self.awaited.retain(|step| *step != entry.step);
                    is_news = true;
                }
            }
        }
        if is_news {
            self.count_progress(&before, &fixed, target);
        }
    }

    /// Makes `entry` its step's result, and returns the ids of the findings that it has fixed.
    fn replace(&mut self, mut entry: Entry) -> Vec<String> {
        let place = self.steps.iter().position(|earlier| earlier.step == entry.step);
        let fixed = place.map(|place| entry.follow(&self.steps.remove(place))).unwrap_or_default();
        if entry.is_worth_listing() {
            self.steps.insert(place.unwrap_or(self.steps.len()), entry);
        }
        fixed
    }

    /// The counts are those of a commit, however many runs it takes to review it.
    fn count_progress(&mut self, before: &Self, fixed: &HashSet<String>, target: &Target) {
        if self.commit != target.commit {
            (self.commit, self.new, self.fixed) = (target.commit.clone(), BTreeSet::new(), 0);
        }
        let (known, open) = (before.open_ids(), self.open_ids());
        let is_fixed = |problem: &&Problem| {
            problem.ids().any(|id| fixed.contains(id)) && !problem.ids().any(|id| open.contains(id))
        };
        let newly_fixed = problems(&before.steps, target).iter().filter(is_fixed).count();
        // Where findings were kept only as a count, an unknown id may be one of them.
        let was_cut = |step: &str| before.steps.iter().any(|it| it.step == step && it.omitted != [0; 4]);
        let findings = self.steps.iter().filter(|entry| !was_cut(&entry.step)).flat_map(|it| &it.findings);
        self.new.extend(findings.filter_map(|it| it.id.clone()).filter(|id| !known.contains(id.as_str())));
        self.fixed += newly_fixed;
    }
}
