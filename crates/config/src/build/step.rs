//! Builds one step: its common keys, its type's keys, and what it takes from the top level.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Builder, ai, keys, servers};
use crate::{
    A2aStep, AiStep, CommandStep, Config, Criticality, Fanout, GitCheckoutStep, GithubStep, HttpClientStep,
    HttpInputStep, HttpStep, HumanInputStep, LogStep, MemoryStep, Route, ScanStep, ScriptStep, Step,
    StepKind, ToolCall, UtcpSource, UtcpStep, WorkflowStep,
    check::{rules, syntax},
    path::KeyPath,
    read::{Shape, keys_at},
    source::Draft,
    suggest,
};

/// Every value of a step's `type`.
pub const TYPES: [&str; 18] = [
    "ai",
    "command",
    "script",
    "log",
    "noop",
    "memory",
    "workflow",
    "scan",
    "github",
    "http",
    "http_client",
    "http_input",
    "mcp",
    "utcp",
    "a2a",
    "claude-code",
    "git-checkout",
    "human-input",
];

/// The types whose output `transform` and `transform_js` reshape.
const TRANSFORMED: [&str; 7] = ["command", "memory", "http_client", "http_input", "mcp", "utcp", "a2a"];

/// Common keys that are read apart from [`Step`]'s own.
pub(crate) const OTHER_KEYS: [&str; 5] = ["type", "schema", "output_schema", "template", "reduce"];

/// What reads the keys of a type, beside the common ones.
pub(crate) fn shapes_of(type_name: &str) -> Vec<Shape> {
    match type_name {
        "ai" => vec![Shape::of::<AiStep>(), Shape::of::<ai::Shortcuts>()],
        "command" => vec![Shape::of::<CommandStep>()],
        "script" => vec![Shape::of::<ScriptStep>()],
        "log" => vec![Shape::of::<LogStep>()],
        "memory" => vec![Shape::of::<MemoryStep>()],
        "workflow" => vec![Shape::of::<WorkflowStep>()],
        "scan" => vec![Shape::of::<ScanStep>()],
        "github" => vec![Shape::of::<GithubStep>(), Shape::of::<GithubShortcuts>()],
        "http" => vec![Shape::of::<HttpStep>()],
        "http_client" => vec![Shape::of::<HttpClientStep>()],
        "http_input" => vec![Shape::of::<HttpInputStep>()],
        "mcp" => vec![Shape::of::<servers::WrittenEndpoint>(), Shape::of::<ToolCall>()],
        "utcp" => vec![Shape::of::<UtcpSource>(), Shape::of::<ToolCall>()],
        "a2a" => vec![Shape::of::<A2aStep>()],
        "claude-code" => {
            vec![Shape::of::<AiStep>(), Shape::of::<ai::Shortcuts>(), Shape::of::<ai::ClaudeKeys>()]
        }
        "git-checkout" => vec![Shape::of::<GitCheckoutStep>()],
        "human-input" => vec![Shape::of::<HumanInputStep>()],
        _ => Vec::new(),
    }
}

/// Whether `key` would reshape an output that steps of this type do not let be reshaped.
pub(crate) fn is_idle_transform(type_name: &str, key: &str) -> bool {
    matches!(key, "transform" | "transform_js") && !TRANSFORMED.contains(&type_name)
}

fn keys_of_type(type_name: &str) -> Vec<&'static str> {
    shapes_of(type_name).iter().flat_map(|shape| (shape.keys)(&[])).copied().collect()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Selectors {
    r#type: Option<String>,
    reduce: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct GithubShortcuts {
    /// The same as `values`, which wins over it.
    value: Option<Vec<String>>,
}

/// A step as written, and where.
#[derive(Clone, Copy)]
pub(super) struct Written<'a> {
    pub draft: &'a Draft,
    pub at: &'a KeyPath,
    pub keys: &'a Value,
}

impl Written<'_> {
    /// The value of a key, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.keys.get(key).filter(|value| !value.is_null())
    }

    pub fn site(&self, key: &str) -> crate::report::Site {
        self.draft.site(&self.at.key(key))
    }
}

impl Builder<'_> {
    pub(super) fn step(&mut self, draft: &Draft, config: &Config, name: &str, keys: &Value) -> Step {
        let at = &KeyPath::of(&["steps", name]);
        let written = Written { draft, at, keys };
        let mut step: Step = self.read_part(draft, keys, at);
        step.name = name.into();
        step.built_in = draft.has_built_in(at);
        step.command = step.command.map(|command| command.trim_start_matches('/').into());
        for code in [&mut step.condition, &mut step.fail_if, &mut step.transform_js] {
            code.take_if(|code| code.trim().is_empty());
        }
        step.schema = self.schema(written);
        step.template = self.template(written);

        let selectors: Selectors = self.read_part(draft, keys, at);
        let type_name = selectors.r#type.as_deref().unwrap_or("ai");
        if TYPES.contains(&type_name) {
            self.note_step_keys(written, type_name);
            step.kind = self.kind(written, config, type_name, &mut step);
            step.defect = rules::check_step(draft, &step, &mut self.notes);
        } else if self.opener.custom_types().any(|custom| custom == type_name) {
            step.kind = self.custom_kind(written, type_name);
            step.defect = rules::check_step(draft, &step, &mut self.notes);
        } else {
            let types: Vec<_> = TYPES.into_iter().chain(self.opener.custom_types()).collect();
            let help = suggest::did_you_mean(type_name, types.iter().copied())
                .unwrap_or_else(|| suggest::choices(type_name, &types));
            self.notes
                .error(written.site("type"), format!("step `{name}` has the unknown type `{type_name}`"))
                .help(help);
        }
        self.snippets.extend(syntax::in_step(draft, at, keys, type_name, self.strictness));
        self.workflows.expect_targets(draft, at, &step);

        apply_type_defaults(&mut step, written, selectors.reduce);
        inherit(&mut step, written, config);
        step.resolved()
    }

    fn kind(&mut self, written: Written<'_>, config: &Config, type_name: &str, step: &mut Step) -> StepKind {
        let Written { draft, at, keys } = written;
        match type_name {
            "ai" => StepKind::Ai(Box::new(self.ai_step(written, config, step))),
            "command" => StepKind::Command(self.read_part(draft, keys, at)),
            "script" => {
                let mut script: ScriptStep = self.read_part(draft, keys, at);
                self.expect_tools(&script.tools, &config.tools, draft, &at.key("tools"));
                self.finish_servers(&mut script.mcp_servers, &config.tools, draft, &at.key("mcp_servers"));
                StepKind::Script(script)
            }
            "log" => StepKind::Log(self.read_part(draft, keys, at)),
            "memory" => StepKind::Memory(self.read_part(draft, keys, at)),
            "workflow" => StepKind::Workflow(self.workflow_step(written)),
            "scan" => StepKind::Scan(self.read_part(draft, keys, at)),
            "github" => {
                let mut github: GithubStep = self.read_part(draft, keys, at);
                if written.get("values").is_none() {
                    let GithubShortcuts { value } = self.read_part(draft, keys, at);
                    github.values = value.unwrap_or_default();
                }
                StepKind::Github(github)
            }
            "http" => StepKind::Http(self.read_part(draft, keys, at)),
            "http_client" => StepKind::HttpClient(self.read_part(draft, keys, at)),
            "http_input" => StepKind::HttpInput(self.read_part(draft, keys, at)),
            "mcp" => StepKind::Mcp(self.mcp_step(written, config, step)),
            "utcp" => StepKind::Utcp(UtcpStep {
                source: self.utcp_source(written),
                call: self.read_part(draft, keys, at),
            }),
            "a2a" => StepKind::A2a(self.read_part(draft, keys, at)),
            "claude-code" => StepKind::ClaudeCode(Box::new(self.claude_code_step(written, config, step))),
            "git-checkout" => StepKind::GitCheckout(self.read_part(draft, keys, at)),
            "human-input" => StepKind::HumanInput(self.read_part(draft, keys, at)),
            _ => StepKind::Noop,
        }
    }

    /// Only its provider knows the keys of such a type, so only the common ones are checked.
    fn custom_kind(&mut self, written: Written<'_>, type_name: &str) -> StepKind {
        let is_common = |key: &str| keys_at::<Step>(&[]).contains(&key) || OTHER_KEYS.contains(&key);
        let all = written.keys.as_object().cloned().unwrap_or_default();
        let (common, keys) = all.into_iter().partition(|(key, _)| is_common(key));
        self.note_step_keys(Written { keys: &Value::Object(common), ..written }, type_name);
        StepKind::Custom { type_name: type_name.into(), keys }
    }

    fn note_step_keys(&mut self, written: Written<'_>, type_name: &str) {
        let Written { draft, at, keys } = written;
        let known = [keys_at::<Step>(&[]), &OTHER_KEYS, &keys_of_type(type_name)].concat();
        for key in keys.as_object().into_iter().flat_map(|keys| keys.keys()) {
            let is_idle_transform = is_idle_transform(type_name, key);
            if known.contains(&key.as_str()) && !is_idle_transform {
                continue;
            }
            let path = at.key(key);
            let owner = TYPES.into_iter().find(|other| keys_of_type(other).contains(&key.as_str()));
            let Some(owner) = owner.or(is_idle_transform.then_some("command")) else {
                keys::note_unknown(draft, &path, &known, &mut self.notes);
                continue;
            };
            // A file that changes an inherited step's type is not to blame for the old type's keys.
            if written.get(key).is_some() && draft.rank(&path) >= draft.rank(&at.key("type")) {
                let message = format!("`{key}` has no effect on a step of type `{type_name}`");
                let help = format!("it is a key of `type: {owner}`");
                self.notes.warning(draft.site(&path).its_key(), message).help(help);
            }
        }
    }
}

fn apply_type_defaults(step: &mut Step, written: Written<'_>, reduce: Option<bool>) {
    let type_name = step.kind.type_name();
    let reduces =
        reduce == Some(true) || matches!(type_name, "script" | "log" | "memory" | "noop" | "workflow");
    step.maps_when_routed = written.get("fanout").is_some() && step.fanout == Fanout::Map;
    if reduces && written.get("fanout").is_none() {
        step.fanout = Fanout::Reduce;
    }
    if step.kind.counts_seconds() {
        step.timeout = step.timeout.map(|read_as_millis: Duration| read_as_millis.saturating_mul(1000));
    }
    if type_name == "mcp" {
        // There, `command` is the server's program.
        step.command = None;
    }
    if step.criticality == Criticality::Info && written.get("continue_on_failure").is_none() {
        step.continue_on_failure = true;
    }
}

/// Adds the top level's failure conditions and routing defaults.
fn inherit(step: &mut Step, written: Written<'_>, config: &Config) {
    let own = std::mem::take(&mut step.failure_conditions);
    let global =
        config.failure_conditions.iter().filter(|global| own.iter().all(|own| own.name != global.name));
    step.failure_conditions = global.cloned().collect();
    step.failure_conditions.extend(own);

    if let Some(defaults) = config.routing.defaults.on_fail.clone() {
        let own = step.on_fail.take().unwrap_or_default();
        let sets = |key| written.keys["on_fail"].get(key).is_some();
        step.on_fail = Some(Route {
            run: if sets("run") { own.run } else { defaults.run },
            run_js: if sets("run_js") { own.run_js } else { defaults.run_js },
            goto: if sets("goto") { own.goto } else { defaults.goto },
            goto_js: if sets("goto_js") { own.goto_js } else { defaults.goto_js },
            goto_event: if sets("goto_event") { own.goto_event } else { defaults.goto_event },
            transitions: if sets("transitions") { own.transitions } else { defaults.transitions },
            retry: if sets("retry") { own.retry } else { defaults.retry },
        });
    }
}
