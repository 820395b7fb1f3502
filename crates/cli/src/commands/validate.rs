//! `visor validate`: reports every mistake in the configuration.

use serde_json::json;
use visor::{Level, Loaded, Runtime, Strictness};
use visor_findings::count;

use crate::args::{ConfigFlags, TextOrJson};
use crate::process::current_project;
use crate::{loading, output};

#[derive(clap::Args)]
pub struct ValidateFlags {
    #[command(flatten)]
    config: ConfigFlags,
    /// Use json for editors
    #[arg(short, long, value_enum, default_value_t = TextOrJson::Text, value_name = "FORMAT")]
    output: TextOrJson,
}

/// Returns whether the configuration is valid.
pub async fn run(flags: ValidateFlags, runtime: &Runtime) -> anyhow::Result<bool> {
    let loaded =
        loading::load(&current_project(runtime)?, &flags.config, Strictness::Validate, runtime).await;
    let diagnostics = loaded.as_ref().map_or_else(|error| &error.diagnostics, |loaded| &loaded.warnings);
    if flags.output == TextOrJson::Json {
        let steps = loaded.iter().flat_map(|loaded| loaded.config.steps.values());
        let steps: Vec<_> =
            steps.map(|step| json!({"name": step.name, "type": step.kind.type_name()})).collect();
        let mut document = json!({"valid": loaded.is_ok(), "diagnostics": diagnostics, "steps": steps});
        runtime.redactor.mask_json(&mut document);
        output::print_json(&document)?;
        return Ok(loaded.is_ok());
    }
    loading::show(diagnostics, runtime)?;
    match &loaded {
        Ok(loaded) => output::print_to(anstream::stdout(), &summary(loaded))?,
        Err(_) => {
            let errors = diagnostics.iter().filter(|diagnostic| diagnostic.level == Level::Error).count();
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
