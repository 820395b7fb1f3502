//! Loads the configuration that a command's flags name, and shows what is wrong with it.

use visor::{Diagnostic, LoadError, Loaded, Project, Source, Strictness};

use crate::args::ConfigFlags;
use crate::{CliProcess, output};

/// Loads the configuration that [`source`] picks.
pub async fn load(
    project: &Project,
    flags: &ConfigFlags,
    otherwise: Source,
    strictness: Strictness,
    process: &CliProcess,
) -> Result<Loaded, LoadError> {
    let mut loader = project.loader();
    loader.remote = visor::remote_policy(flags.allowed_remote_patterns.clone(), flags.no_remote_extends);
    loader.load(&process.evaluator, source(flags, otherwise, process), strictness).await
}

/// The configuration that the flags or `VISOR_CONFIG_PATH` name, else `otherwise`.
pub fn source(flags: &ConfigFlags, otherwise: Source, process: &CliProcess) -> Source {
    let variable = process.env.non_empty("VISOR_CONFIG_PATH").filter(|_| otherwise == Source::Discover);
    flags.path.as_ref().map(Source::path).or(variable.map(Source::path)).unwrap_or(otherwise)
}

/// Shows each diagnostic with its source line, on standard error.
pub fn show(diagnostics: &[Diagnostic], process: &CliProcess) -> anyhow::Result<()> {
    let text: String = diagnostics.iter().map(|diagnostic| diagnostic.render(true) + "\n\n").collect();
    output::print(anstream::stderr(), &process.redact(&text))
}
