//! `visor migrate`: prints a diff that replaces the old spellings in a configuration, and can apply it.

use std::io;
use std::path::Path;

use anyhow::{Context, bail};
use similar::TextDiff;
use visor::{Diagnostic, Level, Loader, Runtime, Source, Strictness};
use visor_config::migrate::{Migration, migrate};
use visor_findings::{count, overwrite, visible};

use crate::args::ConfigFlags;
use crate::loading::{self, show};
use crate::output;
use crate::process::current_project;

#[derive(clap::Args)]
pub struct MigrateFlags {
    /// Change the file, as well as printing the diff
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    config: ConfigFlags,
}

/// Returns true if the file could be loaded. An old spelling that cannot be rewritten still works, so it
/// does not fail the command.
pub async fn run(flags: MigrateFlags, runtime: &Runtime) -> anyhow::Result<bool> {
    let project = current_project(runtime)?;
    let loader = loading::loader(&project, &flags.config);
    let path = flags.config.path.map(|path| path.to_string_lossy().into_owned());
    let path = path.as_deref().or(runtime.env.non_empty("VISOR_CONFIG_PATH"));

    let Some(migration) = prepare(&loader, path, runtime)? else { return Ok(false) };
    let (file, spellings) = (visible(&migration.file), count(migration.rewritten, "old spelling"));
    let diff = diff(&migration);
    let masked = runtime.redactor.redact(&diff);
    output::print(&masked)?;

    let mut left = migration.left.clone();
    let mut lines = vec![match migration.rewritten {
        0 if left.is_empty() => format!("{file} has no old spellings."),
        0 => format!("Nothing in {file} can be rewritten."),
        _ if flags.write => {
            overwrite(&project.root().join(&migration.file), migration.after.as_bytes())
                .with_context(|| format!("cannot write {file}"))?;
            // Rewriting has moved the old spellings that remain, so the file is read again for their lines.
            left = prepare(&loader, path, runtime)?.map_or(left, |saved| saved.left);
            format!("Rewrote {spellings} in {file}.")
        }
        _ => format!("{spellings} in {file} can be rewritten. Nothing has changed yet: add --write."),
    }];
    if masked != diff && !flags.write {
        lines.push("A secret is masked in the diff, so `git apply` will refuse it.".into());
    }
    // A file that is only a part of the configuration cannot be validated alone.
    let whole = if migration.is_part { None } else { path };
    let errors = validation_errors(&loader, whole, runtime).await;
    if !errors.is_empty() {
        let errors = count(errors.len(), "error");
        lines.push(format!(
            "The configuration has {errors}, shown above, that migrating does not mend. \
             Edit it until `visor validate` passes."
        ));
    } else if !left.is_empty() {
        lines.push("What is left keeps working as it does now.".into());
    }
    lines.extend(migration.others.iter().map(|other| suggest(other, project.root(), &loader)));
    show(&[left, errors].concat(), runtime)?;
    output::print_to(io::stderr(), &(lines.join("\n") + "\n"))?;
    Ok(true)
}

/// Validates the file at `path`, or else the repository's configuration, and returns the errors.
async fn validation_errors(loader: &Loader, path: Option<&str>, runtime: &Runtime) -> Vec<Diagnostic> {
    let source = path.map_or(Source::Discover, Source::path);
    let failure = loader.load(&runtime.evaluator, source, Strictness::Validate).await.err();
    failure.into_iter().flat_map(|it| it.diagnostics).filter(|it| it.level == Level::Error).collect()
}

/// Computes the migration. If the file does not load, shows why and returns `None`.
fn prepare(loader: &Loader, path: Option<&str>, runtime: &Runtime) -> anyhow::Result<Option<Migration>> {
    match tokio::task::block_in_place(|| migrate(loader, path)) {
        Ok(None) => bail!(
            "there is no configuration to migrate; name one with --config, or start one with `visor init`"
        ),
        Ok(migration) => Ok(migration),
        Err(error) => show(&error.diagnostics, runtime).map(|()| None),
    }
}

fn suggest(other: &str, root: &Path, loader: &Loader) -> String {
    let from_here = if loader.dir.is_empty() { other.into() } else { root.join(other) };
    let from_here = from_here.to_string_lossy();
    let argument = shlex::try_quote(&from_here).unwrap_or_default();
    visible(&format!("{other} has old spellings too: visor migrate --config {argument}")).into()
}

/// Returns the migration as a diff that `git apply` accepts in the repository's root.
fn diff(migration: &Migration) -> String {
    if migration.before == migration.after {
        return String::new();
    }
    let [old, new] = ["a", "b"].map(|side| {
        let path = format!("{side}/{}", migration.file.trim_start_matches('/'));
        let needs_quotes = path.contains(|it: char| it.is_whitespace() || matches!(it, '"' | '\\'));
        if needs_quotes { serde_json::Value::from(path).to_string() } else { path }
    });
    let lines = TextDiff::from_lines(&migration.before, &migration.after);
    format!("diff --git {old} {new}\n{}", lines.unified_diff().header(&old, &new))
}
