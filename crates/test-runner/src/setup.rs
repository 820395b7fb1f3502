//! Adapts the configuration for testing, and selects the steps that a stage starts with.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use visor_config::{AiStep, Config, Event, MemoryStorage, Step, StepKind, TagFilter, Templated};
use visor_engine::{EventFilter, Plan, PlanError, Roots, Selection, SubjectKind};

use crate::suite::{Case, Stage};

pub(crate) const MOCK_PROVIDER: &str = "mock";
const AI_TIME_LIMIT: Duration = Duration::from_secs(15);

/// Rewrites a configuration and its workflows for testing: memory is not saved, `forEach` items run in order,
/// and AI steps use the suite's model vendor.
pub(crate) struct Isolation<'a> {
    provider: &'a str,
    unmocked: &'a [String],
    /// Each workflow's original and rewritten form, keyed by the original's memory address, so that a shared
    /// one is rewritten once. Holding the original keeps its address from being reused.
    rewritten: HashMap<usize, (Arc<Config>, Arc<Config>)>,
}

impl<'a> Isolation<'a> {
    pub fn new(provider: &'a str, unmocked: &'a [String]) -> Self {
        Self { provider, unmocked, rewritten: HashMap::new() }
    }

    pub fn apply(&mut self, config: &mut Config) {
        config.fail_fast = false;
        config.memory.storage = MemoryStorage::Memory;
        config.workflows.values_mut().for_each(|workflow| self.apply_shared(workflow));
        for step in config.steps.values_mut() {
            // Items that ran in parallel would take the entries of a sequence of mocks in any order.
            step.max_parallelism = None;
            let is_real = self.unmocked.iter().any(|name| name == step.kind.type_name());
            match &mut step.kind {
                StepKind::Workflow(call) => call.definition.iter_mut().for_each(|it| self.apply_shared(it)),
                StepKind::Ai(_) | StepKind::ClaudeCode(_) if is_real && self.provider == MOCK_PROVIDER => {}
                StepKind::Ai(ai) | StepKind::ClaudeCode(ai) => {
                    set_provider(ai, self.provider);
                    let limit = step.timeout.unwrap_or(AI_TIME_LIMIT).min(AI_TIME_LIMIT);
                    step.timeout = if is_real { None } else { Some(limit) };
                }
                _ => {}
            }
        }
    }

    fn apply_shared(&mut self, workflow: &mut Arc<Config>) {
        let address = Arc::as_ptr(workflow).addr();
        if !self.rewritten.contains_key(&address) {
            let mut copy = Config::clone(workflow);
            self.apply(&mut copy);
            self.rewritten.insert(address, (workflow.clone(), Arc::new(copy)));
        }
        *workflow = self.rewritten[&address].1.clone();
    }
}

fn set_provider(step: &mut AiStep, provider: &str) {
    // The step's API key must not be sent to another vendor.
    if !matches!(&step.ai.provider, Some(Templated::Value(own)) if own == provider) {
        step.ai.api_key = None;
    }
    // The mock model calls no tools, so their servers need not be started.
    if provider == MOCK_PROVIDER {
        step.ai.disable_tools = Some(Templated::Value(true));
    }
    step.ai.provider = Some(Templated::Value(provider.to_owned()));
}

/// Returns the plan of `stage`. `base` must have been through [`Isolation`].
pub(crate) fn plan(base: &Config, case: &Case, stage: &Stage) -> Result<Plan, PlanError> {
    let mut config = base.clone();
    config.routing.max_loops = stage.max_loops.unwrap_or(config.routing.max_loops);
    for step in config.steps.values_mut() {
        if let StepKind::Ai(step) | StepKind::ClaudeCode(step) = &mut step.kind
            && !case.keeps_context
        {
            step.ai.skip_code_context = Some(Templated::Value(true));
        }
    }
    let filter = tag_filter(base, stage);
    let roots: Vec<_> = selected(base, stage).into_iter().filter(|step| is_admitted(step, filter)).collect();
    let mut events = vec![stage.fixture.event];
    if roots.iter().any(|step| !step.events.contains(stage.fixture.event)) {
        events.extend(event_run_on_request(stage));
    }
    let selection = Selection {
        roots: Roots::Among(roots.iter().map(|step| step.name.clone()).collect()),
        event: EventFilter::OneOf(events),
        tags: filter.cloned(),
        ..Selection::default()
    };
    Plan::new(Arc::new(config), &selection)
}

/// Explains why `stage` does not start with `step`. Returns `None` if it does.
pub(crate) fn why_left_out(config: &Config, stage: &Stage, step: &Step) -> Option<String> {
    let event = stage.fixture.event;
    if !runs_on(step, stage) && step.lists_events() {
        return Some(format!("its `on` does not list `{event}`"));
    }
    if !runs_on(step, stage) {
        return Some(format!("without an `on` that lists `{event}`, such a step never runs on that event"));
    }
    if !is_admitted(step, tag_filter(config, stage)) {
        return why_tags_leave_out(config, stage, step);
    }
    let is_selected = selected(config, stage).iter().any(|other| other.name == step.name);
    (!is_selected).then(|| "`calls` names neither it nor a step that needs it".to_owned())
}

fn why_tags_leave_out(config: &Config, stage: &Stage, step: &Step) -> Option<String> {
    let filter = tag_filter(config, stage);
    let excluded = step.tags.iter().find(|tag| filter.is_some_and(|filter| filter.exclude.contains(tag)));
    Some(match excluded {
        Some(tag) if stage.tags.exclude.contains(tag) => format!("`exclude_tags` lists its tag `{tag}`"),
        Some(tag) => format!(
            "the configuration's `tag_filter` excludes its tag `{tag}`; add `tags: {tag}` to the case"
        ),
        None => format!("a tagged step must be asked for; add `tags: {}` to the case", step.tags.first()?),
    })
}

/// Returns the steps that run on the stage's event, narrowed to those in `expect.calls` (if it names any) and
/// their dependencies. If that leaves none, a case that is not a flow gets all the steps of the event.
fn selected<'a>(config: &'a Config, stage: &Stage) -> Vec<&'a Step> {
    let mut pending: Vec<&str> = stage.expect.called_steps().collect();
    let mut wanted = HashSet::new();
    while let Some(name) = pending.pop() {
        if wanted.insert(name) {
            pending.extend(config.steps.get(name).into_iter().flat_map(Step::dependencies));
        }
    }
    let candidates = config.steps.values().filter(|step| runs_on(step, stage));
    let named: Vec<_> = candidates.clone().filter(|step| wanted.contains(step.name.as_str())).collect();
    // A step inside a workflow, named `outer.inner`, can be counted only if something starts.
    let may_start_all = !stage.is_in_flow() || wanted.iter().any(|name| name.contains('.'));
    if wanted.is_empty() || (named.is_empty() && may_start_all) { candidates.collect() } else { named }
}

fn runs_on(step: &Step, stage: &Stage) -> bool {
    let on_request = event_run_on_request(stage).is_some_and(|event| step.events.contains(event));
    step.events.contains(stage.fixture.event) || (on_request && !step.lists_events())
}

/// Returns a second event whose steps the stage may run, because a person could ask for them: a manual run
/// can start scheduled steps, and a comment on a pull request can start its reviewers.
fn event_run_on_request(stage: &Stage) -> Option<Event> {
    match (stage.fixture.event, stage.fixture.subject.kind) {
        (Event::Manual, _) => Some(Event::Schedule),
        (Event::IssueComment, SubjectKind::PullRequest) => Some(Event::PrUpdated),
        _ => None,
    }
}

fn tag_filter<'a>(config: &'a Config, stage: &'a Stage) -> Option<&'a TagFilter> {
    let mut filters = std::iter::once(&stage.tags).chain(&config.tag_filter);
    filters.find(|filter| !filter.include.is_empty() || !filter.exclude.is_empty())
}

fn is_admitted(step: &Step, filter: Option<&TagFilter>) -> bool {
    let has_any = |tags: &[String]| step.tags.iter().any(|tag| tags.contains(tag));
    let admits = |it: &TagFilter| !has_any(&it.exclude) && (it.include.is_empty() || has_any(&it.include));
    step.tags.is_empty() || filter.is_some_and(admits)
}
