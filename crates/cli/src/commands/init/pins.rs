//! Reads a Python project's pre-commit hooks, and the versions and plugins that it wants for its linters.

use std::collections::BTreeMap;

use regex::regex;
use serde_json::Value;

use super::files::{OwnFiles, ancestors};

pub const HOOKS: &str = ".pre-commit-config.yaml";

/// Returns the pre-commit hooks in `dir` that run `program`, each with the `rev` of its repository.
pub fn hooks_for(files: &OwnFiles, dir: &str, program: &str) -> Vec<(Value, String)> {
    let (settings, mut hooks) = (files.document(dir, HOOKS), Vec::new());
    for repo in settings["repos"].as_array().into_iter().flatten() {
        for hook in repo["hooks"].as_array().into_iter().flatten() {
            if hook["id"].as_str().is_some_and(|id| id.trim_end_matches("-check") == program) {
                hooks.push((hook.clone(), repo["rev"].as_str().unwrap_or_default().to_owned()));
            }
        }
    }
    hooks
}

/// Returns what pip must install to run `program` as the project in `dir` does: itself, and then its plugins.
pub fn requirements(files: &OwnFiles, dir: &str, program: &str) -> Vec<String> {
    let listed = ancestors(dir).flat_map(|dir| declared(files, dir));
    let hooked = ancestors(dir).flat_map(|dir| of_hooks(files, dir, program));
    let requirement = regex!(r"^\s*([\w-]+)(?:\[[\w, -]*\])?\s*((?:[<>=~!]=?\s*[\w.*]+[, ]*)*)(?:[;#\\]|$)");
    let mut versions = BTreeMap::<_, String>::new();
    for line in listed.chain(hooked) {
        let Some(found) = requirement.captures(line.trim_end()) else { continue };
        let name = found[1].to_lowercase().replace('_', "-");
        let is_plugin = matches!(program, "flake8" | "pylint") && name.starts_with(&format!("{program}-"))
            || program == "flake8" && name == "pep8-naming";
        if name == program || is_plugin {
            let version = versions.entry(name).or_default();
            if version.is_empty() {
                *version = found[2].replace(' ', "");
            }
        }
    }
    let own = format!("{program}{}", versions.remove(program).unwrap_or_default());
    [own].into_iter().chain(versions.into_iter().map(|(name, version)| name + &version)).collect()
}

/// Returns the lines in `dir` that may name a dependency.
fn declared(files: &OwnFiles, dir: &str) -> Vec<String> {
    let manifest = files.document(dir, "pyproject.toml");
    let groups = [&manifest["project"]["optional-dependencies"], &manifest["dependency-groups"]];
    let lists = groups.into_iter().filter_map(Value::as_object).flat_map(|it| it.values());
    let lists =
        lists.chain([&manifest["project"]["dependencies"], &manifest["tool"]["uv"]["dev-dependencies"]]);
    let mut lines: Vec<_> = lists.flat_map(strings).collect();
    let names = ["requirements", "dev-requirements", "test-requirements", "setup.cfg", "tox.ini"];
    let names = names.into_iter().flat_map(|start| files.names_starting_with(dir, start));
    for name in names {
        lines.extend(files.text(dir, name).lines().map(String::from));
    }
    lines
}

fn of_hooks(files: &OwnFiles, dir: &str, program: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for (hook, rev) in hooks_for(files, dir, program) {
        // `pre-commit autoupdate --freeze` writes a commit, and its tag in a comment.
        let text = files.text(dir, HOOKS);
        let frozen = text.lines().find(|line| !rev.is_empty() && line.contains(&rev));
        let tag = frozen.and_then(|line| line.split_once("frozen:")).map_or(&*rev, |(_, tag)| tag.trim());
        lines.extend(regex!(r"^v?(\d+(?:\.\d+)+)$").captures(tag).map(|it| format!("{program}=={}", &it[1])));
        lines.extend(strings(&hook["additional_dependencies"]));
    }
    lines
}

/// Returns the strings in a list.
pub fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from).collect()
}
