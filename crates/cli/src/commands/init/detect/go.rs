//! golangci-lint for each Go module that has settings for it, and `go vet` for the others.

use regex::regex;

use super::DetectedLinters;
use super::commands::command_line;
use crate::commands::init::files::{Folders, OwnFiles, ancestors, nearest_below, relative, split};
use crate::commands::init::linters::{GO_VET, GOLANGCI, GOLANGCI_V1};
use crate::commands::init::step::{LinterStep, anywhere_in, except};

const SETTINGS: [&str; 4] = [".golangci.yml", ".golangci.yaml", ".golangci.toml", ".golangci.json"];
const MANIFESTS: [&str; 7] =
    ["go.mod", "go.sum", "vendor.mod", "vendor.sum", "vendor/modules.txt", "go.work", "go.work.sum"];
const VET: &str = "go vet ./...";
/// By default golangci-lint lists only a few findings of a kind, which could all be old ones. The time limit
/// is the step's, since a project's own may be too short for the first run.
const GOLANGCI_RUN: &str = "golangci-lint run --fix=false --timeout 15m --allow-parallel-runners --max-issues-per-linter 0 --max-same-issues 0";

/// golangci-lint caches findings with their absolute paths, and gives them back for the same code in any other folder.
/// The user's files, the workspace and the base therefore each need their own cache.
const OWN_CACHE: &str = r#"export GOLANGCI_LINT_CACHE="$(go env GOCACHE)-lint$PWD""#;

pub fn detect(files: &OwnFiles, found: &mut DetectedLinters) {
    let is_manifest = |name: &str| name == "go.mod" || name == "vendor.mod";
    let (all, own) = (files.folders_with(is_manifest), files.projects_with(is_manifest));
    let with_code = modules_with_code(files, &all);
    if own.intersection(&with_code).count() > 1 || files.has("", "go.work") {
        found.notes.insert("A Go module that is added later needs a step of its own: copy another's.".into());
    }
    for dir in own.intersection(&with_code) {
        let mut paths = vec![anywhere_in(dir, "*.go")];
        paths.extend(files.settings_in(dir, &MANIFESTS[..5]));
        paths.extend(files.settings_for(dir, &MANIFESTS[5..]));
        let settings =
            ancestors(dir).find_map(|dir| Some((dir, *SETTINGS.iter().find(|it| files.has(dir, it))?)));
        let (linter, command) = match settings {
            None => (GO_VET, VET.to_owned()),
            Some((above, name)) => {
                paths.extend(files.settings_in(above, &[name]));
                match files.document(above, name)["version"].to_string().contains('2') {
                    true => (
                        GOLANGCI,
                        format!("{GOLANGCI_RUN} --show-stats=false --output.checkstyle.path stdout"),
                    ),
                    false => (GOLANGCI_V1, format!("{GOLANGCI_RUN} --out-format checkstyle")),
                }
            }
        };
        paths.extend(nearest_below(dir, &all).into_iter().map(except));
        let alone = if is_outside_workspace(files, dir) { "GOWORK=off" } else { "" };
        let mut step = LinterStep::new(linter, dir, command_line(&[alone, &command]), paths);
        if linter != GO_VET {
            step.commands.insert(0, OWN_CACHE.into());
        }
        if !files.has(dir, "go.mod") {
            // Docker's projects keep their manifest under another name, and link to it before they run Go.
            step.commands
                .insert(0, "ln -s vendor.mod go.mod 2>/dev/null; ln -s vendor.sum go.sum 2>/dev/null".into());
        }
        found.steps.push(step);
    }
}

/// If `step` runs golangci-lint, returns one that runs `go vet` on the same module.
pub fn stand_in(step: &LinterStep) -> Option<LinterStep> {
    let mut commands = step.commands.clone();
    commands.retain(|command| command != OWN_CACHE);
    let last = commands.last_mut()?;
    last.replace_range(last.find(GOLANGCI_RUN)?.., VET);
    Some(LinterStep { linter: GO_VET, commands, is_strict: true, ..step.clone() })
}

/// Returns the modules in which `./...` matches a package. Go's tools fail in the others.
fn modules_with_code<'a>(files: &'a OwnFiles, modules: &Folders<'a>) -> Folders<'a> {
    let mut found = Folders::new();
    for path in files.paths().filter(|path| path.ends_with(".go")) {
        let Some(module) = ancestors(path).find(|dir| modules.contains(dir)) else { continue };
        if found.contains(module)
            || relative(module, path).split('/').any(|name| name.starts_with(['_', '.']))
        {
            continue;
        }
        let (dir, name) = split(path);
        let text = files.text(dir, name);
        // A file such as `tools.go` is built only with a tag that nobody sets by default.
        let constraint = regex!(r"(?m)^//(?:go:| \+)build (.*)").captures(&text);
        if constraint.is_none_or(|it| regex!(r"!|\b(?:linux|unix|darwin|cgo|go1)\b").is_match(&it[1])) {
            found.insert(module);
        }
    }
    found
}

/// True if a `go.work` above the module does not list it. Go then refuses to build it.
fn is_outside_workspace(files: &OwnFiles, module: &str) -> bool {
    ancestors(module).find(|dir| files.has(dir, "go.work")).is_some_and(|root| {
        let text = files.text(root, "go.work");
        let lines = text.lines().map(|line| line.split("//").next().unwrap_or_default());
        let mut words =
            lines.flat_map(|line| line.split([' ', '\t', '"', '(', ')'])).filter(|it| !it.is_empty());
        !words.any(|word| visor_host::join_path(root, word).is_ok_and(|path| path == module))
    })
}
