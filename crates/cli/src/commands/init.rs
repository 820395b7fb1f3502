//! `visor init`: writes a first configuration and GitHub workflow, with steps for the repository's linters.

mod detect;
mod files;
mod linters;
mod pins;
mod render;
mod setup;
mod step;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, bail};
use visor::{Loader, Runtime};
use visor_findings::visible;

use self::detect::DetectedLinters;
use self::files::OwnFiles;
use crate::output;
use crate::process::current_project;

const CONFIG: &str = "visor.yaml";
const WORKFLOWS: &str = ".github/workflows";
const WORKFLOW: &str = ".github/workflows/visor.yml";

#[derive(clap::Args)]
pub struct InitFlags {
    /// The TypeScript Visor took the name of a template. It is accepted only to explain that there are none.
    #[arg(hide = true)]
    template: Option<String>,
}

pub async fn run(flags: InitFlags, runtime: &Runtime) -> anyhow::Result<bool> {
    if let Some(template) = flags.template {
        bail!(
            "there are no templates such as `{}`: run `visor init` alone, which writes a configuration for the \
             languages in this repository, and add your own steps to that",
            visible(&template)
        );
    }
    let project = current_project(runtime)?;
    let root = project.root();
    let files = OwnFiles::of(root)?;
    let linters = detect::linters(&files, runtime).await;
    let steps = &linters.steps;
    let kept_config = existing_config(root, &project.loader().dir);
    let kept_workflow = existing_workflow(root);

    say(&format!("In {}:", root.display()))?;
    match &kept_config {
        Some(config) => say(&format!("  Kept {config}, which is already there."))?,
        None => {
            create(root, CONFIG, &render::config(steps)?)?;
            let names = steps.iter().map(|step| step.name.as_str()).collect::<Vec<_>>().join(", ");
            let none = ". No language here has a linter that Visor knows";
            let rest = if steps.is_empty() { none.to_owned() } else { format!(", and {names}") };
            say(&format!("  Wrote {CONFIG}: the built-in review{rest}."))?;
        }
    }
    match &kept_workflow {
        Some(workflow) => say(&format!("  Kept {workflow}, which is already there."))?,
        None => {
            let config_path = kept_config.as_deref().filter(|path| path.contains('/'));
            create(root, WORKFLOW, &render::workflow(steps, &files, config_path)?)?;
            say(&format!("  Wrote {WORKFLOW}."))?;
        }
    }

    let is_new = kept_config.is_none();
    let notes = if is_new { notes(&linters, &files, kept_workflow.as_deref()) } else { Vec::new() };
    say_all("Note:", &notes)?;
    say_all("Next:", &next_steps(root, is_new, kept_workflow.is_none())).map(|()| true)
}

fn say(line: &str) -> anyhow::Result<()> {
    output::print(&format!("{}\n", visible(line)))
}

fn say_all(heading: &str, lines: &[String]) -> anyhow::Result<()> {
    if !lines.is_empty() {
        say("")?;
        say(heading)?;
    }
    lines.iter().try_for_each(|line| say(&format!("  - {line}")))
}

/// True if anything exists at `path`, even a broken symbolic link.
fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Returns the configuration that a run in `dir` would use, if any. A new `visor.yaml` would hide it.
fn existing_config(root: &Path, dir: &str) -> Option<String> {
    let paths =
        ["", dir].into_iter().flat_map(|dir| Loader::FILE_NAMES.map(|name| Path::new(dir).join(name)));
    paths.into_iter().find(|path| is_taken(&root.join(path))).map(|path| path.to_string_lossy().into())
}

/// Finds a workflow that is named `visor` or that runs Visor. A second one would review everything twice.
fn existing_workflow(root: &Path) -> Option<String> {
    let runs_visor = |line: &str| {
        let action = line.trim_start_matches([' ', '-']).strip_prefix("uses:").unwrap_or_default();
        let rest = action.trim_start_matches([' ', '"', '\'']).strip_prefix("probelabs/visor");
        rest.is_some_and(|rest| rest.starts_with(['@', '/']))
    };
    let workflows = fs::read_dir(root.join(WORKFLOWS)).ok()?.flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let stem = name.strip_suffix(".yml").or(name.strip_suffix(".yaml"))?;
        let is_ours =
            stem == "visor" || visor_host::text(&fs::read(entry.path()).ok()?).lines().any(runs_visor);
        is_ours.then(|| format!("{WORKFLOWS}/{name}"))
    });
    workflows.min()
}

fn create(root: &Path, name: &str, text: &str) -> anyhow::Result<()> {
    let path = root.join(name);
    fs::create_dir_all(path.parent().unwrap_or(root))
        .and_then(|()| File::create_new(&path)?.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Returns warnings about the new configuration: linters that are missing or left out, and what it hides.
fn notes(linters: &DetectedLinters, files: &OwnFiles, kept_workflow: Option<&str>) -> Vec<String> {
    let mut missing: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for step in linters.steps.iter().filter(|step| !step.is_installed) {
        missing
            .entry((step.is_optional(), step.linter.program, step.linter.advice))
            .or_default()
            .push(&*step.name);
    }
    let mut notes = Vec::new();
    for ((is_optional, program, advice), names) in missing {
        let effect = if is_optional { "will check nothing and say so" } else { "will fail" };
        notes.push(format!(
            "`{program}` is not installed: {advice}. Until then, {} {effect}.",
            names.join(", ")
        ));
    }
    if !linters.left_out.is_empty() {
        let checks = linters.left_out.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        notes.push(format!("These checks of the project got no step: {checks}."));
    }
    notes.extend(linters.notes.iter().cloned());
    if !linters.steps.is_empty()
        && let Some(workflow) = kept_workflow
    {
        notes.push(format!(
            "{workflow} must install the linters and use probelabs/visor/native@v1, or their steps fail."
        ));
    }
    for path in Loader::FILE_NAMES.iter().flat_map(|name| files.paths_named(name)) {
        notes.push(format!("{CONFIG} at the root comes before {path}, which now needs --config."));
    }
    notes
}

fn next_steps(root: &Path, wrote_config: bool, wrote_workflow: bool) -> Vec<String> {
    let steps = [
        (!is_taken(&root.join(".git")), "Run `git init`: a review is of the change that git reports."),
        (
            !wrote_config,
            "`visor validate` checks the configuration, and `visor migrate` updates old spellings.",
        ),
        (
            true,
            "`visor` reviews your current change, and `visor --event schedule` scans and lints every file.",
        ),
        (
            true,
            "For the AI review, set ANTHROPIC_API_KEY, GEMINI_API_KEY or OPENAI_API_KEY. `visor doctor` tries it.",
        ),
        (
            wrote_workflow,
            "To review pull requests, commit what was written and add that key to the repository's secrets.",
        ),
    ];
    steps.into_iter().filter(|(applies, _)| *applies).map(|(_, step)| step.into()).collect()
}
