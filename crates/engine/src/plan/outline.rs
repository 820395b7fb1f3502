//! Explains a plan: what runs and in which order, what a hook may add, and why the rest does not run.

use std::collections::BTreeSet;
use std::fmt;

use visor_config::{Event, Events, Fanout, Step};

use super::{LeftOut, Link, LinkAction, Plan};
use crate::graph::StepId;
use crate::scheduler::Rehearsal;

/// A step's part in a run.
#[derive(Debug, Clone)]
pub struct Outlined<'a> {
    /// The step.
    pub step: &'a Step,
    /// Whether it runs.
    pub role: Role<'a>,
    /// The entries of its `depends_on`, without the steps that are left out.
    pub after: Vec<Vec<&'a str>>,
    /// The planned steps that it follows only because it reads their outputs or counts their findings.
    pub waits_for: Vec<&'a str>,
    /// The `forEach` step for each of whose items it runs.
    pub items_of: Option<&'a str>,
    /// What its hooks may do.
    pub links: Vec<Link<'a>>,
}

/// Whether a step runs.
#[derive(Debug, Clone, PartialEq)]
pub enum Role<'a> {
    /// The run starts with it in hand.
    Planned,
    /// It runs only if a hook asks for it, or for the step that it comes `with`.
    OnRequest {
        /// The target of a route, which this step precedes or follows.
        with: Option<&'a str>,
    },
    /// It does not run, unless JavaScript in a hook names it.
    LeftOut(Omission<'a>),
}

/// Why a step does not run.
#[derive(Debug, Clone, PartialEq)]
pub enum Omission<'a> {
    /// Its `on` is empty.
    SwitchedOff,
    /// It runs on these events only.
    Event(&'a [Event]),
    /// It has tags, and nothing asked for tagged steps.
    Tagged(&'a [String]),
    /// The filter excludes this tag of it.
    ExcludedTag(&'a str),
    /// The filter includes none of these tags of it.
    NoIncludedTag(&'a [String]),
    /// It needs one of these steps, and none of them is planned.
    Dependency(Vec<&'a str>),
    /// Other steps were asked for by name.
    NotNamed,
    /// It is the target of a route whose step does not run.
    NotRouted,
}

impl fmt::Display for Omission<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SwitchedOff => f.write_str("it is switched off by `on: []`"),
            Self::Event(events) => {
                let names: Vec<_> = events.iter().map(|event| event.as_str()).collect();
                write!(f, "it runs only on {}", names.join(", "))
            }
            Self::Tagged(tags) => write!(f, "it has tags ({}); use --check all or --tags", tags.join(", ")),
            Self::ExcludedTag(tag) => write!(f, "its tag {tag} is excluded"),
            Self::NoIncludedTag(tags) => write!(f, "none of its tags ({}) is included", tags.join(", ")),
            Self::Dependency(names) => write!(f, "it needs {}, which the run lacks", names.join(" or ")),
            Self::NotNamed => f.write_str("it is not among the steps asked for, nor needed by them"),
            Self::NotRouted => f.write_str("only a hook starts it, and no step with that hook runs"),
        }
    }
}

impl Plan {
    /// Every step of the configuration. The planned ones come first, in the order in which they start when
    /// one runs at a time; then those that run on request, then the rest, both in file order.
    pub fn outline(&self) -> Vec<Outlined<'_>> {
        let Rehearsal { order, waits, routed } = Rehearsal::of(self);
        let (steps, name) = (&self.config.steps, |step: StepId| self.config.steps[step].name.as_str());
        let scheduled: BTreeSet<_> = order.iter().chain(routed.keys()).copied().collect();
        let links = scheduled.iter().flat_map(|&step| Link::all_of(&steps[step]));
        let called: BTreeSet<_> =
            links.filter(Link::is_direct_call).filter_map(|link| steps.get_index_of(link.step()?)).collect();
        let role = |id: StepId| match routed.get(&id) {
            _ if self.selected.contains(&id) => Role::Planned,
            Some(&target) => Role::OnRequest { with: (target != id).then(|| name(target)) },
            None if called.contains(&id) => Role::OnRequest { with: None },
            None => Role::LeftOut(self.omission(id)),
        };
        let (lists, waits) = (self.lists(&scheduled), self.extra_waits(&waits));
        let outlined = |id: StepId| {
            let (step, role) = (&steps[id], role(id));
            let (after, waits_for, links) = Default::default();
            let mut outlined = Outlined { step, role, after, waits_for, items_of: None, links };
            if scheduled.contains(&id) {
                let present = |choice: &Vec<StepId>| -> Vec<_> {
                    choice.iter().copied().filter(|member| scheduled.contains(member)).map(name).collect()
                };
                outlined.after =
                    self.graph.needs(id).iter().map(present).filter(|it| !it.is_empty()).collect();
                outlined.waits_for = waits[id].iter().copied().map(name).collect();
                outlined.items_of = lists[id].filter(|&source| source != id).map(name);
                outlined.links = Link::all_of(step);
            }
            outlined
        };
        let others = (0..steps.len()).filter(|step| !self.selected.contains(step));
        let mut outline: Vec<_> = order.into_iter().chain(others).map(outlined).collect();
        outline.sort_by_key(|entry| matches!(entry.role, Role::LeftOut(_)));
        outline
    }

    /// The steps that the routes of `step` name, each with the event that its jump sets.
    pub(crate) fn route_targets(&self, step: StepId) -> impl Iterator<Item = (StepId, Option<Event>)> {
        let links = Link::all_of(&self.config.steps[step]).into_iter();
        links.filter(|link| !link.is_direct_call()).filter_map(|link| {
            let event = if let LinkAction::Goto { event, .. } = link.action { event } else { None };
            Some((self.config.steps.get_index_of(link.step()?)?, event))
        })
    }

    /// Of the steps that each step waits for, those that are selected and that it does not depend on anyway.
    fn extra_waits(&self, waits: &[Vec<StepId>]) -> Vec<Vec<StepId>> {
        let pairs =
            waits.iter().enumerate().flat_map(|(step, it)| it.iter().map(move |&other| (step, other)));
        let pairs: Vec<_> = pairs.filter(|(_, other)| self.selected.contains(other)).collect();
        let mut extra = vec![Vec::new(); waits.len()];
        self.graph.independent(&pairs).into_iter().for_each(|(step, other)| extra[step].push(other));
        extra
    }

    /// For each step that yields a list or maps over one, the `forEach` step that the list starts at.
    fn lists(&self, scheduled: &BTreeSet<StepId>) -> Vec<Option<StepId>> {
        let mut lists = vec![None; self.config.steps.len()];
        for id in self.graph.sorted().into_iter().filter(|step| scheduled.contains(step)) {
            let step = &self.config.steps[id];
            let direct = self.graph.needs(id).iter().filter(|it| it.len() == 1 && step.fanout == Fanout::Map);
            lists[id] = direct.filter_map(|choice| lists[choice[0]]).next().or(step.for_each.then_some(id));
        }
        lists
    }

    fn omission(&self, id: StepId) -> Omission<'_> {
        let step = &self.config.steps[id];
        let reason =
            self.left_out.binary_search_by_key(&id, |(step, _)| *step).map(|at| &self.left_out[at].1);
        match (reason, &self.tags) {
            (Err(_), _) if self.named.is_empty() && self.routed_only.contains(&id) => Omission::NotRouted,
            (Err(_), _) => Omission::NotNamed,
            (Ok(LeftOut::Event), _) => match &step.events {
                Events::Only(events) if !events.is_empty() => Omission::Event(events),
                _ => Omission::SwitchedOff,
            },
            (Ok(LeftOut::Tags), None) => Omission::Tagged(&step.tags),
            (Ok(LeftOut::Tags), Some(filter)) => {
                match step.tags.iter().find(|tag| filter.exclude.contains(tag)) {
                    Some(tag) => Omission::ExcludedTag(tag),
                    None => Omission::NoIncludedTag(&step.tags),
                }
            }
            (Ok(LeftOut::Dependency(_)), _) => {
                let lost = self.lost_choice(id).into_iter().flatten();
                Omission::Dependency(lost.map(|&member| self.config.steps[member].name.as_str()).collect())
            }
        }
    }
}
