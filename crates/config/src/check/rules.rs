//! Checks the values of single keys, and that keys which need one another are set together.

use super::serving::check_schedule;
use crate::{
    Criticality, HttpStep, McpEndpoint, MemoryOperation, ScanRule, SessionSource, Step, StepKind,
    model::StepType,
    path::KeyPath,
    read,
    report::{Impact, Notes},
    source::Draft,
    suggest,
};

/// The keys that each step type requires, and how bad it is to omit one. `a|b` means that either will do.
pub(crate) const REQUIRED: &[(StepType, &str, Impact)] = &[
    (StepType::Command, "exec", Impact::Error),
    (StepType::Script, "content", Impact::Defect),
    (StepType::Memory, "operation", Impact::Defect),
    (StepType::Workflow, "workflow|config", Impact::Defect),
    (StepType::Github, "op", Impact::Defect),
    (StepType::Http, "url", Impact::Error),
    (StepType::HttpClient, "url|base_url", Impact::Error),
    (StepType::HttpInput, "endpoint", Impact::Error),
    (StepType::Log, "message", Impact::Defect),
    (StepType::Mcp, "method", Impact::Defect),
    (StepType::Utcp, "manual", Impact::Defect),
    (StepType::Utcp, "method", Impact::Defect),
    (StepType::A2a, "agent_url|agent_card", Impact::Defect),
    (StepType::A2a, "message", Impact::Defect),
    (StepType::GitCheckout, "ref", Impact::Defect),
    (StepType::HumanInput, "prompt", Impact::Defect),
];

pub(crate) fn check_top(draft: &Draft, notes: &mut Notes) {
    for list in ["include", "exclude"] {
        check_tags(draft, &KeyPath::of(&["tag_filter", list]), notes);
    }
    check_globs(draft, &KeyPath::of(&["review", "ignore"]), notes);
}

/// Checks a tool's time limits, and that it has at least one of the `required` keys.
pub(crate) fn check_tool(draft: &Draft, name: &str, required: &[&str], notes: &mut Notes) {
    let at = KeyPath::of(&["tools", name]);
    if required.iter().all(|key| draft.get(&at.key(key)).is_none()) {
        notes.error(draft.site(&at).at_key(), format!("tool `{name}` needs `{}`", required[0]));
    }
    for key in ["timeout", "requestTimeoutMs", "request_timeout_ms"] {
        check_timeout(draft, &at.key(key), notes);
    }
}

/// Notes the mistakes in one step. If it lacks a key that it needs to run, this returns the message for that.
pub(crate) fn check_step(draft: &Draft, step: &Step, notes: &mut Notes) -> Option<String> {
    let at = KeyPath::of(&["steps", &step.name]);
    check_tags(draft, &at.key("tags"), notes);
    check_globs(draft, &at.key("review").key("ignore"), notes);
    if StepType::from(&step.kind).counts_seconds() {
        check_seconds(draft, &at.key("timeout"), notes);
    } else {
        let ai = at.key("ai");
        for block in [&at, &ai, &ai.key("bashConfig")] {
            check_timeout(draft, &block.key("timeout"), notes);
        }
        check_timeout(draft, &at.key("clone_timeout_ms"), notes);
    }
    let mut rules = StepRules { draft, step, at, notes, defect: None };
    rules.required_keys();
    rules.events();
    rules.hooks();
    rules.contracts();
    rules.kind();
    rules.defect
}

struct StepRules<'a> {
    draft: &'a Draft,
    step: &'a Step,
    at: KeyPath,
    notes: &'a mut Notes,
    defect: Option<String>,
}

impl StepRules<'_> {
    fn has(&self, key: &str) -> bool {
        self.draft.get(&self.at.key(key)).is_some()
    }

    /// Notes the message "step `<name>` <problem>". It points at `key`, or at the step's name if `key` is
    /// absent.
    fn note(&mut self, impact: Impact, key: &str, problem: &str) {
        let site = self.draft.site(&self.at.key(key)).at_key();
        self.notes.add(impact, site, format!("step `{}` {problem}", self.step.name));
    }

    /// Notes that a key is missing, and records it as the reason for which the step fails if it is reached.
    fn note_missing(&mut self, impact: Impact, key: &str, problem: &str) {
        self.note(impact, key, problem);
        self.defect.get_or_insert_with(|| problem.to_owned());
    }

    fn required_keys(&mut self) {
        let step_type = StepType::from(&self.step.kind);
        for (_, keys, impact) in REQUIRED.iter().filter(|(owner, ..)| *owner == step_type) {
            if !keys.split('|').any(|key| self.has(key)) {
                let problem =
                    format!("has type `{step_type}`, so it needs `{}`", keys.replace('|', "` or `"));
                self.note_missing(*impact, keys, &problem);
            }
        }
    }

    fn events(&mut self) {
        for (index, event) in self.step.on.iter().flatten().enumerate().filter(|(_, event)| event.is_chat()) {
            let site = self.draft.site(&self.at.key("on").index(index));
            let message = format!("the event `{event}` is unsupported in this version and never occurs");
            self.notes.warning(site, message);
        }
        if let Some(schedule) = &self.step.schedule {
            check_schedule(self.draft, &self.at.key("schedule"), schedule, Impact::Defect, self.notes);
        }
    }

    fn hooks(&mut self) {
        if self.step.on_finish.is_some() && !self.step.for_each {
            self.note(Impact::Error, "on_finish", "has `on_finish`, which needs `forEach: true`");
        }
        for (hook, route) in self.step.routes() {
            if hook != "on_fail" && route.retry.is_some() {
                let site = self.draft.site(&self.at.key(hook).key("retry")).at_key();
                self.notes.warning(site, "`retry` has no effect outside `on_fail`");
            }
        }
    }

    fn contracts(&mut self) {
        use StepType::*;
        let step = self.step;
        let step_type = StepType::from(&step.kind);
        let has_side_effects = matches!(step_type, Github | Workflow);
        if has_side_effects && !self.has("criticality") && !step.built_in {
            let help = "set it to `external`, `internal`, `policy` or `info`; `policy` is assumed".to_owned();
            let message = format!("a step of type `{step_type}` should state its `criticality`");
            self.notes.warning(self.draft.site(&self.at).at_key(), message).help(help);
        }
        if !matches!(step.criticality, Criticality::External | Criticality::Internal) {
            return;
        }
        if step.assume.is_empty() && step.condition.is_none() {
            let problem = "is critical, so it needs a precondition: `assume` or `if`";
            self.note(Impact::Error, "criticality", problem);
        }
        let has_output = matches!(step_type, Ai | Script | Command | Http | HttpClient | HttpInput);
        if has_output && step.schema.is_none() && step.guarantee.is_empty() {
            let problem = "is critical, so it needs a contract: `schema` or `guarantee`";
            self.note(Impact::Error, "criticality", problem);
        }
    }

    fn kind(&mut self) {
        match &self.step.kind {
            StepKind::Ai(ai) | StepKind::ClaudeCode(ai) => match ai.reuse_ai_session {
                Some(SessionSource::Dependency) if self.step.depends_on.is_empty() => {
                    let problem = "has `reuse_ai_session: true`, which needs `depends_on`";
                    self.note(Impact::Error, "reuse_ai_session", problem);
                }
                None if self.has("session_mode") => {
                    let problem = "has `session_mode`, which needs `reuse_ai_session`";
                    self.note(Impact::Error, "session_mode", problem);
                }
                _ => {}
            },
            StepKind::Memory(memory) => {
                let is_keyless = matches!(memory.operation, MemoryOperation::Clear | MemoryOperation::List);
                let operation = self.draft.get(&self.at.key("operation"));
                let is_known = operation.is_some_and(|name| read::value::<MemoryOperation>(name).is_ok());
                if is_known && !is_keyless && !self.has("key") {
                    self.note_missing(Impact::Defect, "operation", "needs a `key` for this operation");
                }
            }
            StepKind::Http(HttpStep { method, .. }) => self.method(method.as_deref()),
            StepKind::HttpClient(client) => self.method(client.method.as_deref()),
            StepKind::Scan(_) => self.scan_rules(),
            StepKind::Mcp(mcp) => match &mcp.endpoint {
                Some(McpEndpoint::Stdio { command, .. }) if command.is_empty() => {
                    let method = &mcp.call.method;
                    let problem = if self.has("transport") {
                        "uses the `stdio` transport, so it needs `command`"
                    } else {
                        &format!(
                            "names no server: add `command` or `url`, or define `{method}` under `tools`"
                        )
                    };
                    self.note_missing(Impact::Defect, "transport", problem);
                }
                Some(McpEndpoint::Stdio { .. }) if self.has("args") => {
                    let message = "'args' in MCP stdio transport is deprecated, use 'command_args'";
                    self.notes.warning(self.draft.site(&self.at.key("args")).at_key(), message);
                }
                Some(McpEndpoint::Remote { .. }) if !self.has("url") => {
                    self.note_missing(
                        Impact::Defect,
                        "transport",
                        "uses a remote transport, so it needs `url`",
                    );
                }
                _ => {}
            },
            _ => {}
        }
    }

    fn method(&mut self, method: Option<&str>) {
        const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];
        if let Some(method) = method.filter(|method| !METHODS.contains(&&*method.to_uppercase())) {
            let site = self.draft.site(&self.at.key("method"));
            let message = format!("`{method}` is not a usual HTTP method");
            self.notes.warning(site, message).help(suggest::choices(method, &METHODS));
        }
    }

    fn scan_rules(&mut self) {
        let list = self.at.key("rules");
        for (at, rule) in self.draft.items(&list) {
            let Ok(rule) = read::value::<ScanRule>(rule) else { continue };
            if let Err(cause) = regex::Regex::new(&rule.pattern) {
                // The regex library's message has several lines, and only the last says what is wrong.
                let cause = cause.to_string();
                let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
                let message = format!("the pattern of rule `{}` is invalid: {cause}", rule.id);
                self.notes.error(self.draft.site(&at.key("pattern")), message);
            }
            check_globs(self.draft, &at.key("paths"), self.notes);
        }
    }
}

fn check_globs(draft: &Draft, at: &KeyPath, notes: &mut Notes) {
    for (path, glob) in draft.items(at) {
        if let Some(Err(cause)) = glob.as_str().map(globset::Glob::new) {
            notes.error(draft.site(&path), cause.to_string());
        }
    }
}

/// Warns of a time limit in seconds that looks like milliseconds.
fn check_seconds(draft: &Draft, at: &KeyPath, notes: &mut Notes) {
    if let Some(Ok(seconds @ 1000..)) = draft.get(at).map(read::value::<u64>)
        && seconds % 1000 == 0
    {
        let message = format!("`{at}` is in seconds for this type, so this allows {} minutes", seconds / 60);
        notes.warning(draft.site(at), message).help(format!("for {0} seconds, write {0}", seconds / 1000));
    }
}

/// Warns of a time limit in milliseconds that is under a second.
pub(crate) fn check_timeout(draft: &Draft, at: &KeyPath, notes: &mut Notes) {
    if let Some(Ok(millis @ 1..1000)) = draft.get(at).map(read::value::<u64>) {
        let message = format!("`{at}` is in milliseconds, so this allows only {millis} ms");
        notes.warning(draft.site(at), message).help(format!("for {millis} seconds, write {millis}000"));
    }
}

fn check_tags(draft: &Draft, at: &KeyPath, notes: &mut Notes) {
    for (path, tag) in draft.items(at) {
        let Some(tag) = tag.as_str() else { continue };
        let starts_well = tag.starts_with(|c: char| c.is_ascii_alphanumeric());
        if !starts_well || !tag.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
            let help =
                "a tag is a letter or digit, then letters, digits, `-` and `_`; write several as `[a, b]`";
            notes.error(draft.site(&path), format!("invalid tag `{tag}`")).help(help.to_owned());
        }
    }
}
