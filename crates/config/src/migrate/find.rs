//! Finds the old spellings in one file, and the other files that it refers to.

use std::collections::{BTreeMap, HashMap};

use saphyr_parser::ScanError;

use super::{
    KeepReason, YamlEdit,
    compare::stoppable_dependents,
    conditions,
    outline::{YamlEntry, YamlNode},
};
use crate::{
    Config, Step,
    source::spellings::{
        AI_KEYS, FAILURE_CONDITIONS, MCP_ARGS, OUTPUT_SCHEMA, Rename, STEP_KEYS, TOP_KEYS, TYPES,
    },
};

pub(super) struct OldSpelling {
    /// The offset, in bytes, at which the old spelling starts.
    pub at: usize,
    /// The words by which a warning names it, such as "`type: logger` of `greet`".
    pub label: String,
    /// The edits that replace the old spelling, or the reason why it must stay.
    pub edits: Result<Vec<YamlEdit>, KeepReason>,
}

#[derive(Default)]
pub(super) struct Survey {
    /// The old spellings by their offset, so that one which several aliases lead to is listed only once.
    pub found: BTreeMap<usize, OldSpelling>,
    /// The paths and URLs in `extends`, `imports` and the `config` of steps.
    pub references: Vec<String>,
}

/// Searches `text`, which `parse_yaml` must have accepted. `configs` are the configurations that use it.
pub(super) fn survey(text: &str, configs: &[Config]) -> Result<Survey, ScanError> {
    let mut finder = Finder { text, configs, survey: Survey::default() };
    if let Some(root) = YamlNode::parse(text)? {
        // An imported file may hold a list of workflows.
        root.items().into_iter().for_each(|config| finder.config(config));
    }
    Ok(finder.survey)
}

struct Finder<'a> {
    text: &'a str,
    configs: &'a [Config],
    survey: Survey,
}

impl Finder<'_> {
    fn config(&mut self, config: &YamlNode) {
        self.rename_keys(config, "", TOP_KEYS);
        self.failure_conditions(config, "", None);
        // Trial loads would also reveal which steps have dependents, but at the cost of one load per step.
        let loaded = self.configs.first().filter(|loaded| loaded.id.as_deref() == value_of(config, "id"));
        let dependents = loaded.map(stoppable_dependents).unwrap_or_default();
        for entry in config.entries() {
            match TOP_KEYS.iter().find(|(old, _)| *old == entry.name()).map_or(entry.name(), |(_, new)| new) {
                "extends" | "imports" => self.refer_to(entry.value),
                "steps" => self.steps(entry.value, &dependents),
                "tools" => {
                    for tool in entry.value.entries() {
                        tool.value.named("steps").for_each(|steps| self.steps(steps.value, &HashMap::new()));
                    }
                }
                _ => {}
            }
        }
    }

    fn refer_to(&mut self, references: &YamlNode) {
        let references = references.items().into_iter().filter_map(YamlNode::text);
        self.survey.references.extend(references.map(String::from));
    }

    /// `dependents` is the result of [`stoppable_dependents`] for these steps, or empty if that is unknown.
    fn steps(&mut self, steps: &YamlNode, dependents: &HashMap<&str, &str>) {
        for step in steps.entries() {
            self.step(step.name(), step.value, dependents.get(step.name()).copied());
        }
    }

    fn step(&mut self, name: &str, step: &YamlNode, dependent: Option<&str>) {
        let of_step = &format!(" of `{name}`");
        self.rename_keys(step, of_step, STEP_KEYS);
        self.rename_keys(step, of_step, &[OUTPUT_SCHEMA]);
        // `args` is an old spelling only on an `mcp` step. On a `workflow` step it is the current one.
        let may_be_mcp = value_of(step, "type").is_none_or(|written| written == "mcp");
        let has_args = step.named(MCP_ARGS.0).next().is_some();
        if may_be_mcp && has_args && self.configs.iter().any(|config| starts_mcp_server(config, name)) {
            self.rename_keys(step, of_step, &[MCP_ARGS]);
        }
        let reason =
            dependent.map(|it| KeepReason::StopsDependent { step: name.into(), dependent: it.into() });
        self.failure_conditions(step, of_step, reason);
        for entry in step.entries() {
            match entry.name() {
                "type" => self.rename_type(entry.value.resolved(), of_step),
                "ai" => self.rename_keys(entry.value, of_step, AI_KEYS),
                "config" => self.refer_to(entry.value),
                key if key == "overrides" || STEP_KEYS.contains(&(key, "overrides")) => {
                    self.steps(entry.value, &HashMap::new())
                }
                _ => {}
            }
        }
    }

    fn rename_keys(&mut self, map: &YamlNode, of_step: &str, renames: &[Rename]) {
        for entry in map.entries() {
            if let Some(&rename) = renames.iter().find(|(old, _)| *old == entry.name()) {
                self.add(entry.key, format!("`{}`{of_step}", rename.0), self.rename_key(entry, rename));
            }
        }
    }

    fn rename_key(&self, entry: YamlEntry<'_>, rename: Rename) -> Result<Vec<YamlEdit>, KeepReason> {
        if entry.owner.own_entries().any(|sibling| sibling.name() == rename.1) {
            return Err(KeepReason::NewKeyIsSet(rename.1));
        }
        self.respell(entry.key, rename)
    }

    fn rename_type(&mut self, value: &YamlNode, of_step: &str) {
        if let Some(&rename) = TYPES.iter().find(|(old, _)| value.text() == Some(old)) {
            self.add(value, format!("`type: {}`{of_step}", rename.0), self.respell(value, rename));
        }
    }

    fn failure_conditions(&mut self, map: &YamlNode, of_step: &str, reason: Option<KeepReason>) {
        for entry in map.named(FAILURE_CONDITIONS.0) {
            let edits = self.rename_key(entry, FAILURE_CONDITIONS).and_then(|key| {
                let value = conditions::as_fail_if(self.text, entry)?;
                reason.clone().map_or(Ok([key, value].concat()), Err)
            });
            self.add(entry.key, format!("`{}`{of_step}", FAILURE_CONDITIONS.0), edits);
        }
    }

    /// Replaces the old word in a key or value by the new one, keeping any quotes around it.
    fn respell(&self, scalar: &YamlNode, (old, new): Rename) -> Result<Vec<YamlEdit>, KeepReason> {
        let written = &self.text[scalar.range.clone()];
        if written.trim_matches(['"', '\'']) != old {
            return Err(KeepReason::NotLiteral(new));
        }
        Ok(vec![YamlEdit { range: scalar.range.clone(), text: written.replace(old, new) }])
    }

    fn add(&mut self, node: &YamlNode, label: String, edits: Result<Vec<YamlEdit>, KeepReason>) {
        let at = node.range.start;
        // Steps may share this text through a YAML alias. If any of them needs the old spelling, it is kept.
        if self.survey.found.get(&at).is_none_or(|earlier| earlier.edits.is_ok() && edits.is_err()) {
            self.survey.found.insert(at, OldSpelling { at, label, edits });
        }
    }
}

/// True if a step called `name`, in `config` or in any workflow that it reaches, starts an MCP server.
fn starts_mcp_server(config: &Config, name: &str) -> bool {
    let is_it = |step: &Step| step.name == name && step.kind.mcp_server_args().is_some();
    let workflow_steps = config.workflows.values().flat_map(|workflow| workflow.steps.values());
    config.steps.values().chain(workflow_steps).any(|step| step.or_step_within(config, is_it))
}

fn value_of<'a>(map: &'a YamlNode, key: &str) -> Option<&'a str> {
    map.named(key).next()?.value.text()
}
