//! Clippy for each Cargo workspace. One step is enough for it, since Cargo checks only what has changed.

use serde_json::Value;

use super::DetectedLinters;
use super::commands::{Words, command_line, split_script, without_options};
use super::recipes::recipe_calls;
use crate::commands::init::files::{Folders, OwnFiles, ancestors, folders_above, nearest_below, relative};
use crate::commands::init::linters::CLIPPY;
use crate::commands::init::step::{LinterStep, anywhere_in, except, shell_word};

const SOURCES: &str = "{*.rs,Cargo.toml,Cargo.lock}";
const SETTINGS: [&str; 6] = [
    "clippy.toml",
    ".clippy.toml",
    "rust-toolchain",
    "rust-toolchain.toml",
    ".cargo/config.toml",
    ".cargo/config",
];

pub fn detect(files: &OwnFiles, found: &mut DetectedLinters) {
    let roots = workspaces(files);
    let recipes = recipe_calls(files, "cargo clippy", found);
    for dir in &roots {
        let mut paths = vec![anywhere_in(dir, SOURCES)];
        paths.extend(files.settings_for(dir, &SETTINGS));
        paths.extend(nearest_below(dir, &roots).into_iter().map(except));

        let own: Vec<_> = recipes.iter().filter(|it| it.dir == *dir).map(|it| it.args.clone()).collect();
        let calls = match alias(files, dir) {
            None if !own.is_empty() => own,
            alias => vec![alias.unwrap_or_default()],
        };
        found.steps.extend(calls.iter().map(|args| step(files, dir, args, paths.clone())));
    }
}

fn step(files: &OwnFiles, dir: &str, args: &[String], paths: Vec<String>) -> LinterStep {
    let own = without_options(args, "--message-format= --quiet -q");
    let mut halves = own.splitn(2, |word| word == "--");
    let options = halves.next().unwrap_or_default().join(" ");
    let lints = halves.next().unwrap_or_default().join(" ");
    // A denied lint ends the build, so old debt in one crate would hide the crates that depend on it.
    let warned = regex::regex!("(^| )(?:-D|-F|--deny[ =]|--forbid[ =]) ?").replace_all(&lints, "$1-W ");
    let is_strict = warned != lints;
    let warned = warned.replace("-W warnings", "");
    let lints = if warned.trim().is_empty() { String::new() } else { format!("-- {}", warned.trim()) };
    let options = if options.is_empty() { default_targets(files, dir) } else { &options };
    let command = command_line(&["cargo clippy --quiet --message-format json", options, &lints]);
    LinterStep { is_strict, ..LinterStep::new(CLIPPY, dir, command, paths) }
}

/// Leaves out the benchmarks if one needs a nightly compiler, since it would fail the build.
fn default_targets(files: &OwnFiles, dir: &str) -> &'static str {
    let is_bench = |path: &&str| path.ends_with(".rs") && path.split('/').any(|name| name == "benches");
    match files.paths_below(dir).filter(is_bench).any(|path| files.text("", path).contains("#![feature(")) {
        true => "--workspace --bins --tests --examples",
        false => "--workspace --all-targets",
    }
}

/// Returns the folder of each workspace, and of each package that is not in a workspace.
fn workspaces(files: &OwnFiles) -> Folders<'_> {
    let mut manifests = files.projects_with(|name| name == "Cargo.toml");
    let declared = manifests.iter().map(|dir| (*dir, files.document(dir, "Cargo.toml")["workspace"].take()));
    let declared: std::collections::HashMap<_, _> = declared.filter(|(_, it)| !it.is_null()).collect();
    let is_member = |dir: &str| {
        let Some((root, workspace)) = folders_above(dir).find_map(|it| declared.get_key_value(it)) else {
            return false;
        };
        let mut excluded = workspace["exclude"].as_array().into_iter().flatten().filter_map(Value::as_str);
        !excluded.any(|path| ancestors(relative(root, dir)).any(|it| it == path.trim_end_matches('/')))
    };
    manifests.retain(|dir| declared.contains_key(dir) || !is_member(dir));
    manifests
}

/// Returns the arguments of a Cargo alias that runs Clippy. One that applies fixes is the last choice.
fn alias(files: &OwnFiles, dir: &str) -> Option<Words> {
    let settings = ancestors(dir).map(|dir| files.document(dir, ".cargo/config.toml")["alias"].take());
    let aliases = settings.filter_map(|aliases| aliases.as_object().cloned()).flatten();
    let clippy = aliases.filter_map(|(name, command)| {
        let words = match command {
            Value::Array(words) => words.iter().filter_map(Value::as_str).map(shell_word).collect(),
            text => split_script(text.as_str()?).concat(),
        };
        let (first, args) = words.split_first()?;
        (first == "clippy").then(|| (name, args.to_vec()))
    });
    clippy
        .min_by_key(|(name, args)| (name != "lint", args.iter().any(|it| it == "--fix")))
        .map(|(_, args)| args)
}
