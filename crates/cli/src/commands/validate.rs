//! `visor validate`: reports every mistake in the configuration.

use std::io;

use serde_json::json;
use visor::{Loaded, Project, Source, Strictness};
use visor_findings::count;

use crate::args::{ConfigFlags, TextOrJson};
use crate::process::current_dir;
use crate::{CliProcess, loading, output};

#[derive(clap::Args)]
pub struct ValidateFlags {
    #[command(flatten)]
    config: ConfigFlags,
    /// Use json for editors
    #[arg(short, long, value_enum, default_value_t = TextOrJson::Text, value_name = "FORMAT")]
    output: TextOrJson,
}

/// Returns whether the configuration is valid.
pub async fn run(flags: ValidateFlags, process: &CliProcess) -> anyhow::Result<bool> {
    let project = Project::open(current_dir()?, process.env.clone());
    let loaded =
        loading::load(&project, &flags.config, Source::Discover, Strictness::Validate, process).await;
    let diagnostics = loaded.as_ref().map_or_else(|error| &error.diagnostics, |loaded| &loaded.warnings);
    if flags.output == TextOrJson::Json {
        let steps = loaded.iter().flat_map(|loaded| loaded.config.steps.values());
        let steps: Vec<_> =
            steps.map(|step| json!({"name": step.name, "type": step.kind.type_name()})).collect();
        let mut document = json!({"valid": loaded.is_ok(), "diagnostics": diagnostics, "steps": steps});
        process.redactor.mask_json(&mut document);
        output::print(io::stdout(), &format!("{document:#}\n"))?;
        return Ok(loaded.is_ok());
    }
    loading::show(diagnostics, process)?;
    match &loaded {
        Ok(loaded) => output::print(anstream::stdout(), &summary(loaded))?,
        Err(_) => {
            let errors =
                diagnostics.iter().filter(|diagnostic| diagnostic.level == visor::Level::Error).count();
            tracing::error!("the configuration is invalid: {}", count(errors, "error"));
        }
    }
    Ok(loaded.is_ok())
}

fn summary(loaded: &Loaded) -> String {
    let config = &loaded.config;
    let mut facts = vec![count(config.steps.len(), "step")];
    if !config.version.is_empty() {
        facts.insert(0, format!("version {}", config.version));
    }
    if !loaded.warnings.is_empty() {
        facts.push(count(loaded.warnings.len(), "warning"));
    }
    let width = config.steps.keys().map(|name| name.chars().count()).max().unwrap_or_default().min(60);
    let steps =
        config.steps.values().map(|step| format!("  {:width$}  {}\n", step.name, step.kind.type_name()));
    format!("Valid: {} ({})\n{}", loaded.origin, facts.join(", "), steps.collect::<String>())
}
