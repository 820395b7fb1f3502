//! Lists the old spellings of keys and step types, and replaces them with the current ones.
//!
//! Most are replaced in each file before `extends` is merged, so that a file can override an inherited key
//! whichever spelling each of them uses.

use serde_json::Value;

use super::merge::merge;
use crate::{
    Config, Object, Step, StepKind, ToolKind, builtin,
    report::{NoteSite, Notes},
};

/// An old spelling, followed by its current one.
pub(crate) type Rename = (&'static str, &'static str);
type Renames = &'static [Rename];

pub(crate) const TOP_KEYS: Renames = &[("include", "extends"), ("checks", "steps")];
pub(crate) const STEP_KEYS: Renames = &[
    ("ai_custom_prompt", "ai_system_prompt"),
    ("workflow_inputs", "args"),
    ("workflow_overrides", "overrides"),
];
pub(crate) const AI_KEYS: Renames =
    &[("custom_prompt", "system_prompt"), ("maxIterations", "max_iterations")];
pub(crate) const TYPES: Renames = &[("logger", "log"), ("webhook", "http")];

// These old keys merge or behave differently from their new ones, so the builder reads them as written.
pub(crate) const FAILURE_CONDITIONS: Rename = ("failure_conditions", "fail_if");
pub(crate) const OUTPUT_SCHEMA: Rename = ("output_schema", "schema");
pub(crate) const MCP_ARGS: Rename = ("args", "command_args");

pub(super) fn old_name(key: &str) -> Option<&'static str> {
    [TOP_KEYS, STEP_KEYS, AI_KEYS].into_iter().flatten().find(|(_, new)| *new == key).map(|(old, _)| *old)
}

pub(crate) fn old_names() -> impl Iterator<Item = &'static str> {
    [TOP_KEYS, STEP_KEYS, AI_KEYS].into_iter().flatten().map(|(old, _)| *old)
}

pub(crate) fn deprecated(old: &str, new: &str) -> String {
    format!("'{old}' is deprecated, use '{new}' instead")
}

/// Replaces the old spellings in one file's configuration, which is written at `at`, and warns of each.
pub(super) fn modernise(tree: &mut Object, at: &NoteSite, notes: &mut Notes) {
    // With `extends`, a file may use both `checks` and `steps`, to override parents that use either.
    let has_parents = tree.contains_key("extends") || tree.contains_key("include");
    if has_parents
        && tree.get("checks").is_some_and(Value::is_object)
        && let Some(steps) = tree.shift_remove("steps")
    {
        merge(&mut tree["checks"], steps, &["steps"]);
    }
    rename_keys(tree, at, TOP_KEYS, ":", notes);
    warn_of_failure_conditions(tree, at, notes);
    modernise_steps(tree.get_mut("steps"), &at.child("steps"), notes);
}

fn modernise_steps(steps: Option<&mut Value>, at: &NoteSite, notes: &mut Notes) {
    for (name, step) in mappings_in(steps) {
        let at = &at.child(name);
        rename_keys(step, at, STEP_KEYS, "", notes);
        warn_of_failure_conditions(step, at, notes);
        if let Some(Value::Object(ai)) = step.get_mut("ai") {
            rename_keys(ai, &at.child("ai"), AI_KEYS, "", notes);
        }
        let type_name = step.get("type").unwrap_or_default();
        if let Some((old, new)) = TYPES.iter().find(|(old, _)| type_name == old) {
            step.insert("type".into(), (*new).into());
            notes.warning(at.child("type"), deprecated(&format!("type: {old}"), &format!("type: {new}")));
        }
        modernise_steps(step.get_mut("overrides"), &at.child("overrides"), notes);
        let (old, new) = OUTPUT_SCHEMA;
        if step.contains_key(old) {
            let note = notes.warning(at.child(old).at_key(), deprecated(old, new));
            if step.get(new).is_some_and(Value::is_object) {
                note.help("`schema` is set too, so `output_schema` is ignored".to_owned());
            }
        }
    }
}

fn warn_of_failure_conditions(map: &Object, at: &NoteSite, notes: &mut Notes) {
    let (old, new) = FAILURE_CONDITIONS;
    if map.contains_key(old) {
        notes.warning(at.child(old).at_key(), deprecated(old, new));
    }
}

fn rename_keys(map: &mut Object, at: &NoteSite, renames: Renames, suffix: &str, notes: &mut Notes) {
    for (old, new) in renames {
        let Some(value) = map.shift_remove(*old) else { continue };
        let message = deprecated(&format!("{old}{suffix}"), &format!("{new}{suffix}"));
        let note = notes.warning(at.child(old).at_key(), message);
        if map.get(*new).is_none_or(Value::is_null) {
            map.insert((*new).into(), value);
        } else {
            note.help(format!("`{new}` is set too, so everything under `{old}` is ignored"));
        }
    }
}

/// Replaces the old spellings that are still in a merged tree, from which `config` was built. They could not
/// be replaced file by file, because what they mean depends on the step's type or on its other keys.
pub(crate) fn modernise_merged(tree: &mut Value, config: &Config) {
    modernise_merged_steps(tree.get_mut("steps"), config);
    for (name, tool) in mappings_in(tree.get_mut("tools")) {
        let Some(ToolKind::Workflow { workflow, .. }) = config.tools.get(name).map(|tool| &tool.kind) else {
            continue;
        };
        // Loading respelled only a copy of the tool's steps, and has already warned, so no warning is kept.
        let unused_site = NoteSite::file(&builtin::configuration());
        modernise_steps(tool.get_mut("steps"), &unused_site, &mut Notes::default());
        if let Some(workflow) = config.workflows.get(workflow) {
            modernise_merged_steps(tool.get_mut("steps"), workflow);
        }
    }
}

fn modernise_merged_steps(steps: Option<&mut Value>, config: &Config) {
    for (name, keys) in mappings_in(steps) {
        rename_mcp_args(keys, config.steps.get(name));
        let (old, new) = OUTPUT_SCHEMA;
        let schema = keys.get(new).unwrap_or_default();
        // `output_schema` is ignored if `schema` is inline. If `schema` is a name, `output_schema` replaces
        // just that schema's definition. `schema` alone cannot express this, so both keys stay.
        if schema.is_object() {
            keys.shift_remove(old);
        } else if schema.is_null() || schema == "plain" {
            let value = keys.shift_remove(old).filter(|value| !value.is_null());
            keys.extend(value.map(|value| (new.to_owned(), value)));
        }
    }
}

/// Replaces the `args` of an `mcp` step by `command_args`, with the arguments that are in force. It does the
/// same in the `overrides` of a workflow step. `step` is what `keys` was built into.
fn rename_mcp_args(keys: &mut Object, step: Option<&Step>) {
    let Some(Step { kind, .. }) = step else { return };
    if let Some(args) = kind.mcp_server_args()
        && keys.shift_remove(MCP_ARGS.0).is_some()
    {
        keys.insert(MCP_ARGS.1.into(), args.into());
    }
    if let StepKind::Workflow(call) = kind
        && let Some(workflow) = &call.definition
    {
        for (name, keys) in mappings_in(keys.get_mut("overrides")) {
            rename_mcp_args(keys, workflow.steps.get(name));
        }
    }
}

/// Lists the entries of a mapping, such as `steps`, whose values are mappings themselves.
fn mappings_in(block: Option<&mut Value>) -> impl Iterator<Item = (&String, &mut Object)> {
    let entries = block.and_then(Value::as_object_mut).into_iter().flatten();
    entries.filter_map(|(name, value)| Some((name, value.as_object_mut()?)))
}
