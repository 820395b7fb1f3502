//! Lists every key that a configuration may have, for the JSON Schema and for the tests of the manual.

mod lenient;
mod schema;

use crate::{Config, Step, Tool, build, model::StepType, read::Shape, source};

pub use schema::json_schema;

/// Lists every built-in value of a step's `type`.
pub fn step_types() -> impl Iterator<Item = &'static str> {
    StepType::built_in().map(StepType::name)
}

/// Returns the path of every accepted key, such as `steps.<command>.findings.format`.
///
/// A name in angle brackets stands for any step or tool of that type, and `*` for any name.
pub fn keys() -> Vec<String> {
    let mut keys = Vec::new();
    let mut add = |block: &str, shapes: &[Shape], others: &[&str]| {
        let mut paths: Vec<String> = others.iter().map(|key| (*key).into()).collect();
        shapes.iter().for_each(|shape| walk(*shape, &[], &mut paths));
        keys.extend(paths.iter().map(|path| format!("{block}{path}")));
    };
    let top_keys = [&build::config::OTHER_KEYS[..], &build::config::WORKFLOW_KEYS].concat();
    add("", &[Shape::of::<Config>()], &top_keys);
    add("steps.*.", &[Shape::of::<Step>()], &build::step::OTHER_KEYS);
    add("steps.*.template.", &[Shape::of::<build::files::WrittenTemplate>()], &[]);
    for step_type in StepType::built_in() {
        add(&format!("steps.<{step_type}>."), &step_type.shapes(), &[]);
    }
    add("tools.*.", &[Shape::of::<Tool>()], &["type"]);
    add("tools.<workflow>.", &[], &build::tools::INLINE_WORKFLOW_KEYS);
    for (name, shape, _) in build::tools::TOOL_TYPES {
        add(&format!("tools.<{name}>."), &[shape], &[]);
    }
    keys.extend(build::keys::inert_paths());
    keys.extend(source::old_names().map(String::from));
    keys
}

fn walk(shape: Shape, at: &[&str], paths: &mut Vec<String>) {
    for key in (shape.keys)(at).iter().filter(|key| !key.starts_with('$')) {
        let path = [at, &[key]].concat();
        paths.push(path.join("."));
        walk(shape, &path, paths);
        walk(shape, &[&path[..], &["*"]].concat(), paths);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_are_found_inside_blocks_lists_maps_and_entries_of_several_forms() {
        let keys = super::keys();
        for expected in [
            "budget.usd",
            "prices.*.cached_input",
            "steps.*.on_fail.retry.backoff.delay_ms",
            "steps.*.on_init.run.as",
            "steps.<ai>.ai.mcpServers.*.auth.token_url",
            "steps.<claude-code>.claude_code.maxTurns",
            "steps.<command>.findings.filter",
            "tools.<api>.targetUrl",
            "steps.*.triggers",
            "checks",
        ] {
            assert!(keys.iter().any(|key| key == expected), "{expected} is not among {keys:#?}");
        }
    }
}
