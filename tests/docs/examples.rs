//! Every YAML example is given to the command that would read it.

use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Tag};
use serde_json::{Value, json};

use super::{Page, ROOT, pages};
use crate::support::Project;

const OPENAPI: &str = "openapi: 3.0.0\npaths: {/pets/1: {get: {operationId: getPet}}}";

fn examples(page: &Page) -> Vec<String> {
    let events: Vec<_> = page.events().collect();
    let blocks = events.split(|event| matches!(event, Event::End(_))).filter_map(|events| {
        let start = events.iter().position(
            |event| matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) if info.starts_with('y')),
        )?;
        let lines = events[start..].iter().filter_map(|event| match event {
            Event::Text(text) => Some(text.as_ref()),
            _ => None,
        });
        Some(lines.collect())
    });
    blocks.collect()
}

/// An example that starts with a comment such as `# workflows/audit.yaml` is a file that others may name.
fn file_name(example: &str) -> Option<&str> {
    example.lines().next()?.strip_prefix("# ").filter(|name| name.ends_with(".yaml") && !name.contains(' '))
}

/// Returns what is wrong with `example`, if anything. It is checked in a project that holds `files`.
fn fault(example: &str, files: &[String]) -> Option<String> {
    let yaml: Value = match serde_yaml::from_str(example) {
        Ok(yaml) => yaml,
        Err(error) => return Some(error.to_string()),
    };
    if yaml.get("jobs").is_some() || yaml["steps"].is_array() {
        return undeclared_input(&yaml);
    }
    // These are files of Docker Compose, pre-commit and lefthook, which Visor does not read.
    if ["services", "repos", "pre-commit"].iter().any(|key| yaml.get(key).is_some()) {
        return None;
    }
    let project = Project::new();
    project.repo.write("openapi.yaml", OPENAPI);
    for (name, text) in files.iter().filter_map(|file| Some((file_name(file)?, file))) {
        project.repo.write(name, text.as_str());
    }
    let (name, command) = match yaml.get("tests") {
        Some(_) => ("example.tests.yaml", "test"),
        None => ("example.yaml", "validate"),
    };
    project.repo.write(name, if command == "test" { example.into() } else { completed(yaml).to_string() });
    let ran = project.visor(&[command, "--config", name]).run();
    (ran.code != Some(0) || ran.stderr.contains("warning")).then(|| ran.stdout + &ran.stderr)
}

/// Adds what a fragment leaves out: the step around a command, and a version.
fn completed(fragment: Value) -> Value {
    let mut config = match fragment.get("exec") {
        Some(exec) => json!({ "steps": { "example": { "type": "command", "exec": exec } } }),
        None => fragment,
    };
    if ["steps", "checks", "extends"].iter().all(|key| config.get(key).is_none()) {
        config["extends"] = "default".into();
    }
    config["version"] = "1.0".into();
    config
}

fn undeclared_input(workflow: &Value) -> Option<String> {
    let manifest = std::fs::read_to_string(Path::new(ROOT).join("action.yml")).unwrap();
    let manifest: Value = serde_yaml::from_str(&manifest).unwrap();
    let jobs = workflow["jobs"].as_object().into_iter().flat_map(|jobs| jobs.values()).chain([workflow]);
    let steps = jobs.filter_map(|job| job["steps"].as_array()).flatten();
    let ours = steps.filter(|step| step["uses"].as_str().is_some_and(|it| it.starts_with("probelabs/visor")));
    let mut inputs = ours.filter_map(|step| step["with"].as_object()).flat_map(|with| with.keys());
    inputs
        .find(|name| manifest["inputs"].get(name).is_none())
        .map(|name| format!("there is no input `{name}`"))
}

#[test]
fn every_yaml_example_is_valid_and_draws_no_warning() {
    let pages = pages();
    let all: Vec<_> = pages.iter().flat_map(examples).collect();
    let mut faults = String::new();
    for page in &pages {
        let own = examples(page);
        // A page's own files are written last, so they replace files of the same name from other pages.
        let files = [&all[..], &own].concat();
        for example in &own {
            faults.extend(fault(example, &files).map(|fault| format!("{}\n{example}{fault}\n", page.name())));
        }
    }
    assert!(faults.is_empty(), "{faults}");
    assert!(all.len() > 40, "the pages were not understood");
}

#[test]
fn each_kind_of_example_can_fail() {
    for example in [
        "steps: [",
        "steps: {a: {type: noop, depend_on: []}}",
        "exec: echo {% if %}",
        "steps: [{uses: probelabs/visor@v1, with: {check: all}}]",
        "extends: default\ntests: {cases: [{name: a, event: pushed}]}",
    ] {
        assert!(fault(example, &[]).is_some(), "{example}");
    }
}
