//! Fills in the templates under `defaults/init`.

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment};
use regex::regex;
use serde_json::{Value, json};

use super::files::OwnFiles;
use super::setup::setups;
use super::step::LinterStep;

/// A template for the repository's root. Without it, a step's folder would depend on where Visor is run.
const ROOT: &str = "{{ repositoryRoot }}";

pub fn config(steps: &[LinterStep]) -> anyhow::Result<String> {
    let mut explained = std::collections::HashSet::new();
    let describe = |step: &LinterStep| {
        let is_plain =
            |path: &str| regex!(r"^[\w/.][\w/.-]*[A-Za-z/]$").is_match(path) && path.contains(['/', '.']);
        let paths = step.paths.iter().map(|path| if is_plain(path) { path.clone() } else { quoted(path) });
        json!({
            "name": step.name,
            "about": explained.insert(step.linter.about).then_some(step.linter.about),
            "paths": paths.collect::<Vec<_>>().join(", "),
            "dir": (!step.dir.is_empty()).then(|| quoted(&format!("{ROOT}/{}", step.dir))),
            "exec": exec(&step.script()),
            "findings": format!("{{{}, filter: new}}", step.linter.report),
            "is_strict": step.is_strict,
            "is_optional": step.is_optional(),
        })
    };
    let values = json!({"steps": steps.iter().map(describe).collect::<Vec<_>>(), "root": quoted(ROOT)});
    render(include_str!("../../../../../defaults/init/visor.yaml.j2"), values)
}

/// Returns the YAML for a step's `exec`, in which nothing of `script` is read as Liquid.
fn exec(script: &str) -> String {
    let script = if script.contains("{%") {
        // A `raw` block could be ended from within.
        regex!(r"\{[{%]").replace_all(script, r#"{{ "$0" | raw }}"#)
    } else {
        regex!(r"\{\{.*\}\}|\{\{").replace_all(script, "{% raw %}$0{% endraw %}")
    };
    let is_block = script.contains('\n') || yaml_text(&script) != script;
    if is_block && !script.contains(|it: char| it.is_control() && it != '\n') {
        format!("|\n      {}", script.replace('\n', "\n      "))
    } else {
        yaml_text(&script)
    }
}

/// Renders the GitHub workflow. `config_path` is given if the Action would not find the configuration itself.
pub fn workflow(steps: &[LinterStep], files: &OwnFiles, config_path: Option<&str>) -> anyhow::Result<String> {
    let setups = setups(steps, files);
    let values = json!({
        "installs_for_project": setups.iter().any(|setup| setup["reads_project"] == true),
        "setups": setups,
        "has_linters": !steps.is_empty(),
        "config_path": config_path.map(quoted),
    });
    render(include_str!("../../../../../defaults/init/workflow.yml.j2"), values)
}

/// Returns `text` as a YAML value, in quotes only if it needs them.
pub fn yaml_text(text: &str) -> String {
    let reads_back = serde_yaml::from_str::<Value>(&format!("key: {text}")).is_ok_and(|it| it["key"] == text);
    if reads_back { text.into() } else { quoted(text) }
}

/// Quotes `text` for YAML, in which every JSON string is valid.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

fn render(template: &str, values: Value) -> anyhow::Result<String> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    Ok(environment.render_str(template, minijinja::value::Serde(values))?)
}
