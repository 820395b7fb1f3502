//! The steps of a configuration as a graph of indices.

use std::collections::BTreeSet;

use visor_config::Config;

/// A step's position in the configuration file. Of two ready steps, the earlier one starts first.
pub(crate) type StepId = usize;

/// The dependencies between steps. The loader has already rejected cycles and unknown names.
#[derive(Debug, Clone)]
pub(crate) struct Graph {
    /// For each step, its `depends_on` entries. An entry such as `a|b` is a choice that either step can meet.
    pub needs: Vec<Vec<Vec<StepId>>>,
    dependents: Vec<Vec<StepId>>,
    /// Every step, in an order in which each comes after its dependencies.
    pub order: Vec<StepId>,
    /// For each step, the length of the longest chain of dependencies that leads to it.
    pub depths: Vec<usize>,
}

impl Graph {
    pub fn of(config: &Config) -> Self {
        let ids =
            |names: &Vec<String>| names.iter().filter_map(|name| config.steps.get_index_of(name)).collect();
        let needs: Vec<Vec<Vec<_>>> =
            config.steps.values().map(|step| step.depends_on.iter().map(ids).collect()).collect();
        let mut dependents = vec![Vec::new(); needs.len()];
        for (step, entries) in needs.iter().enumerate() {
            entries.iter().flatten().for_each(|&dependency| dependents[dependency].push(step));
        }

        let mut unmet: Vec<_> = needs.iter().map(|entries| entries.iter().flatten().count()).collect();
        let mut order: Vec<StepId> = (0..needs.len()).filter(|&step| unmet[step] == 0).collect();
        let mut depths = vec![0; needs.len()];
        let mut next = 0;
        while let Some(&step) = order.get(next) {
            next += 1;
            for &dependent in &dependents[step] {
                depths[dependent] = usize::max(depths[dependent], depths[step] + 1);
                unmet[dependent] -= 1;
                if unmet[dependent] == 0 {
                    order.push(dependent);
                }
            }
        }
        Self { needs, dependents, order, depths }
    }

    pub fn dependencies(&self, step: StepId) -> impl DoubleEndedIterator<Item = StepId> {
        self.needs[step].iter().flatten().copied()
    }

    /// Returns the steps that `steps` depend on, directly or not.
    pub fn ancestors(&self, steps: impl IntoIterator<Item = StepId>) -> BTreeSet<StepId> {
        reach(steps, |step| self.dependencies(step), |_| true)
    }

    /// Returns the steps that depend on `step`, directly or not.
    pub fn descendants(&self, step: StepId) -> BTreeSet<StepId> {
        self.descendants_where(step, |_| true)
    }

    /// Returns the descendants of `step` that can be reached through steps for which `follow` is true.
    pub fn descendants_where(&self, step: StepId, follow: impl Fn(StepId) -> bool) -> BTreeSet<StepId> {
        reach([step], |step| self.dependents[step].iter().copied(), follow)
    }

    /// True if one of `others` depends on `step`, directly or not. The search goes no deeper than they are.
    pub fn is_ancestor_of_any(&self, step: StepId, others: &BTreeSet<StepId>) -> bool {
        let deepest = others.iter().map(|&other| self.depths[other]).max().unwrap_or(0);
        !self.descendants_where(step, |it| self.depths[it] <= deepest).is_disjoint(others)
    }

    /// Returns the `pairs` whose first step does not depend on the second, even indirectly.
    ///
    /// A separate search for each pair would walk a long chain of steps again and again. Instead, each of 128
    /// pairs gets a bit, and one pass over the graph hands each bit from the second step to its dependents.
    pub fn independent(&self, pairs: &[(StepId, StepId)]) -> Vec<(StepId, StepId)> {
        let mut independent = Vec::new();
        for block in pairs.chunks(u128::BITS as usize) {
            let mut bits = vec![0_u128; self.order.len()];
            block.iter().enumerate().for_each(|(bit, &(_, second))| bits[second] |= 1 << bit);
            for &step in &self.order {
                bits[step] =
                    self.dependencies(step).fold(bits[step], |own, dependency| own | bits[dependency]);
            }
            let unreached =
                block.iter().enumerate().filter(|&(bit, &(first, _))| bits[first] & 1 << bit == 0);
            independent.extend(unreached.map(|(_, &pair)| pair));
        }
        independent
    }
}

/// Returns the steps reachable from `starts`, passing only through steps for which `follow` is true.
pub(crate) fn reach<I: Iterator<Item = StepId>>(
    starts: impl IntoIterator<Item = StepId>,
    neighbours: impl Fn(StepId) -> I,
    follow: impl Fn(StepId) -> bool,
) -> BTreeSet<StepId> {
    let mut found = BTreeSet::new();
    let mut to_visit: Vec<_> = starts.into_iter().collect();
    while let Some(step) = to_visit.pop() {
        to_visit.extend(neighbours(step).filter(|&next| follow(next) && found.insert(next)));
    }
    found
}
