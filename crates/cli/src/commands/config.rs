//! `visor config`: the configuration as one file, with its parents merged in.

use std::io;

use visor::{Loaded, Project, Source, Strictness};

use crate::args::ConfigFlags;
use crate::process::current_dir;
use crate::{CliProcess, loading, output};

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

pub async fn run(flags: PrintConfigFlags, process: &CliProcess) -> anyhow::Result<bool> {
    let Some(loaded) = load(&flags.config, process).await? else { return Ok(false) };
    let mut whole = loaded.standalone();
    for file in &whole.stranded_files {
        tracing::warn!("{file} is found only through the parent beside it; to use this output, copy it too");
    }
    let written = whole.tree.clone();
    process.redactor.redact_json(&mut whole.tree);
    if whole.tree != written {
        tracing::warn!("the configuration holds a secret, which is masked here; refer to it as ${{NAME}}");
    }
    let document = match flags.output {
        ConfigFormat::Json => format!("{:#}\n", whole.tree),
        ConfigFormat::Yaml => whole.to_yaml()?,
    };
    output::print(io::stdout(), &document).map(|()| true)
}

/// Loads the configuration as a run does, and shows its diagnostics. Returns `None` if it is invalid.
pub async fn load(flags: &ConfigFlags, process: &CliProcess) -> anyhow::Result<Option<Loaded>> {
    let project = Project::open(current_dir()?, process.env.clone());
    let loaded = loading::load(&project, flags, Source::Discover, Strictness::Run, process).await;
    loading::show(loaded.as_ref().map_or_else(|error| &error.diagnostics, |it| &it.warnings), process)?;
    Ok(loaded.ok())
}
