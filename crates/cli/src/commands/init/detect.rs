//! Finds the projects in a repository, and how each one is linted.

mod audit;
mod commands;
mod go;
mod loose_files;
mod node;
mod python;
mod recipes;
mod rust;

use std::collections::{BTreeSet, HashMap, HashSet};

use visor::Runtime;

use super::files::OwnFiles;
use super::step::LinterStep;

#[derive(Default)]
pub struct DetectedLinters {
    pub steps: Vec<LinterStep>,
    /// The project's own checks that got no step.
    pub left_out: BTreeSet<String>,
    /// Sentences about what else the steps do not follow.
    pub notes: BTreeSet<String>,
}

/// Lists the first few of `names`, and counts the rest.
fn some_of(names: &[&str]) -> String {
    match names.split_at_checked(3) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

pub async fn linters(files: &OwnFiles, runtime: &Runtime) -> DetectedLinters {
    let mut found = DetectedLinters::default();
    for detect in [rust::detect, python::detect, node::detect, go::detect, loose_files::detect, audit::detect]
    {
        detect(files, &mut found);
    }
    let (mut steps, mut probed) = (Vec::new(), HashMap::new());
    for step in std::mem::take(&mut found.steps) {
        let mut next = Some(step);
        while let Some(mut step) = next {
            let key = (step.dir.clone(), step.probe());
            step.is_installed = match probed.get(&key) {
                Some(known) => *known,
                None => step.finds_linter(&files.root, runtime).await,
            };
            probed.insert(key, step.is_installed);
            next = if step.is_installed { None } else { go::stand_in(&step) };
            steps.push(step);
        }
    }
    let mut taken = HashSet::new();
    for step in &mut steps {
        step.name = unique_name(step, &mut taken);
        let mut seen = HashSet::new();
        step.paths.retain(|path| seen.insert(path.clone()));
    }
    DetectedLinters { steps, ..found }
}

/// Names a step after its linter and folder, as in `eslint-apps-web`, and adds a number if that is taken.
fn unique_name(step: &LinterStep, taken: &mut HashSet<String>) -> String {
    let start = if step.name.is_empty() { step.linter.name } else { &step.name };
    let name = format!("{start}/{}", step.scope.trim_start_matches("packages/"));
    let words = name.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let plain = words.collect::<Vec<_>>().join("-").to_lowercase();
    let mut choices = [plain.clone()].into_iter().chain((2..).map(|number| format!("{plain}-{number}")));
    choices.find(|name| taken.insert(name.clone())).unwrap_or_default()
}
