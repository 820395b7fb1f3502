//! `visor config`: the configuration as one file, with its parents merged in.

use visor::{Loaded, Runtime, Strictness};

use crate::args::ConfigFlags;
use crate::process::current_project;
use crate::{loading, output};

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct PrintConfigFlags {
    /// Use json for programs
    #[arg(short, long, value_enum, default_value_t = ConfigFormat::Yaml, value_name = "FORMAT")]
    output: ConfigFormat,
    #[command(flatten)]
    config: ConfigFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ConfigFormat {
    Yaml,
    Json,
}

pub async fn run(flags: PrintConfigFlags, runtime: &Runtime) -> anyhow::Result<bool> {
    let Some(loaded) = load(&flags.config, runtime).await? else { return Ok(false) };
    let mut whole = loaded.standalone();
    for file in &whole.stranded_files {
        tracing::warn!("{file} is found only through the parent beside it; to use this output, copy it too");
    }
    let written = whole.tree.clone();
    runtime.redactor.redact_json(&mut whole.tree);
    if whole.tree != written {
        tracing::warn!("the configuration holds a secret, which is masked here; refer to it as ${{NAME}}");
    }
    match flags.output {
        ConfigFormat::Json => output::print_json(&whole.tree)?,
        ConfigFormat::Yaml => output::print(&whole.to_yaml()?)?,
    }
    Ok(true)
}

/// Loads the configuration as a run does, and shows its diagnostics. Returns `None` if it is invalid.
pub async fn load(flags: &ConfigFlags, runtime: &Runtime) -> anyhow::Result<Option<Loaded>> {
    let loaded = loading::load(&current_project(runtime)?, flags, Strictness::Run, runtime).await;
    loading::show(loaded.as_ref().map_or_else(|error| &error.diagnostics, |it| &it.warnings), runtime)?;
    Ok(loaded.ok())
}
