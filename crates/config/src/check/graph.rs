//! Checks the names by which steps refer to one another, and that dependencies form no cycle.

use crate::{
    Config, Route, RunEntry, RunTarget, SessionSource, Step, Tool,
    report::{Impact, Notes},
    source::Written,
};

pub(crate) fn check(top: &Written, config: &Config, notes: &mut Notes) {
    let mut names = NameChecker { top, config, notes };
    if let Some(route) = &config.routing.defaults.on_fail {
        names.route(&top.key("routing").key("defaults").key("on_fail"), route);
    }
    config.steps.values().for_each(|step| names.of_step(step));
    for cycle in cycles(config) {
        let (first, second) = (cycle[0], cycle[1]);
        let entry =
            config.steps[first].depends_on.iter().position(|names| names.iter().any(|name| name == second));
        let site = top.key("steps").key(first).key("depends_on").index(entry.unwrap_or(0)).site();
        let help = "remove one of these dependencies; to repeat steps, use `goto`".to_owned();
        notes.error(site, format!("dependency cycle: {}", cycle.join(" → "))).help(help);
    }
}

struct NameChecker<'a> {
    top: &'a Written<'a>,
    config: &'a Config,
    notes: &'a mut Notes,
}

impl NameChecker<'_> {
    fn of_step(&mut self, step: &Step) {
        let at = self.top.key("steps").key(&step.name);
        for (index, choices) in step.depends_on.iter().enumerate() {
            // A dependency on `a|b` still works as long as one of the two steps exists.
            let is_usable = choices.iter().any(|name| self.config.steps.contains_key(name));
            let impact = if is_usable { Impact::Defect } else { Impact::Error };
            choices.iter().for_each(|name| self.step(&at.key("depends_on").index(index), name, impact));
        }
        if let Some(ai) = step.kind.ai()
            && let Some(SessionSource::Step(name)) = &ai.reuse_ai_session
        {
            self.step(&at.key("reuse_ai_session"), name, Impact::Error);
        }
        if let Some(init) = &step.on_init {
            self.entries(&at.key("on_init"), &init.run, Impact::Defect);
        }
        step.routes().for_each(|(hook, route)| self.route(&at.key(hook), route));
    }

    fn route(&mut self, at: &Written, route: &Route) {
        self.entries(at, &route.run, Impact::Warning);
        if let Some(name) = &route.goto {
            self.step(&at.key("goto"), name, Impact::Warning);
        }
        for (index, transition) in route.transitions.iter().enumerate() {
            if let Some(name) = &transition.to {
                self.step(&at.key("transitions").index(index).key("to"), name, Impact::Warning);
            }
        }
    }

    fn entries(&mut self, hook: &Written, entries: &[RunEntry], impact: Impact) {
        for (index, entry) in entries.iter().enumerate() {
            let at = hook.key("run").index(index);
            match &entry.target {
                RunTarget::Step(name) if entry.bare => self.step(&at, name, impact),
                RunTarget::Step(name) => self.step(&at.key("step"), name, impact),
                RunTarget::Tool(name) => self.tool(&at.key("tool"), name, impact),
                RunTarget::Workflow(_) => {}
            }
        }
    }

    /// Notes a mistake if no step is called `name`. A name that a step inherits from `routing.defaults` is
    /// skipped, because it is reported once at that block.
    fn step(&mut self, at: &Written, name: &str, impact: Impact) {
        let is_checked_here = impact == Impact::Error || !at.value.is_null();
        if is_checked_here && !self.config.steps.contains_key(name) {
            let help = self.notes.suggestion(name, self.config.steps.keys());
            self.notes.add(impact, at.site(), format!("unknown step `{name}` in `{}`", at.path)).help(help);
        }
    }

    fn tool(&mut self, at: &Written, name: &str, impact: Impact) {
        let is_defined = self.config.tools.contains_key(name)
            || self.top.key("tools").has(name)
            || self.config.tools.values().any(Tool::has_operations);
        if !is_defined && !at.value.is_null() {
            let help = self.notes.suggestion(name, self.config.tools.keys());
            self.notes.add(impact, at.site(), format!("unknown tool `{name}` in `{}`", at.path)).help(help);
        }
    }
}

/// Finds cycles in `depends_on`, no two sharing a step. Each lists its steps, then its first step again.
fn cycles(config: &Config) -> Vec<Vec<&str>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Due,
        Open { depth: usize },
        Done,
    }
    let steps = &config.steps;
    let edges = |at: usize| steps[at].dependencies().filter_map(|name| steps.get_index_of(name));
    let mut visits = vec![Visit::Due; steps.len()];
    let mut cycles = Vec::new();
    for start in 0..steps.len() {
        if visits[start] != Visit::Due {
            continue;
        }
        visits[start] = Visit::Open { depth: 0 };
        // The search keeps its own stack, because a long chain of steps would overflow the call stack.
        let mut trail = vec![(start, edges(start))];
        while let Some((current, remaining)) = trail.last_mut() {
            match remaining.next().map(|next| (next, visits[next])) {
                None => {
                    visits[*current] = Visit::Done;
                    trail.pop();
                }
                Some((next, Visit::Due)) => {
                    visits[next] = Visit::Open { depth: trail.len() };
                    trail.push((next, edges(next)));
                }
                Some((next, Visit::Open { depth })) => {
                    let members: Vec<usize> = trail.drain(depth..).map(|(at, _)| at).chain([next]).collect();
                    members.iter().for_each(|&at| visits[at] = Visit::Done);
                    cycles.push(members.iter().map(|&at| steps[at].name.as_str()).collect());
                }
                Some((_, Visit::Done)) => {}
            }
        }
    }
    cycles
}
