//! Loads the config from where it can be trusted.

use std::path::{Path, PathBuf};

use visor_config::{Config, Diagnostic, Level, Loader, Source, Strictness};

use crate::error::Error;
use crate::job::Job;
use crate::job::checkout_dir::is_checkout;
use crate::occasion::Occasion;
use crate::session::Session;
use crate::trust::Trust;

/// A loader for the checkout; or for the base repository's commit, if a fork could have put files
/// in the checkout or there is none.
pub(crate) async fn loader(session: &Session<'_>, occasion: &Occasion) -> Result<Loader, Error> {
    let (job, inputs, env) = (session.job, session.inputs, session.step_env.clone());
    // A workspace may hold only other things, such as artifacts. The repository's config counts all the same.
    let may_hold_config = is_checkout(&job.workspace)
        || inputs.config_path.is_some()
        || Loader::FILE_NAMES.iter().any(|name| job.workspace.join(name).exists());
    let is_on_disk = session.checkout.has_files && may_hold_config;
    let mut loader = if is_on_disk && occasion.trust != Trust::ForkWithSecrets {
        Loader::on_disk(&job.workspace, &job.workspace, env)
    } else {
        let base = job.sha.as_ref().or(occasion.pull().map(|pull| &pull.base.sha));
        let base =
            base.ok_or_else(|| Error::Setup("there is no checkout, and GITHUB_SHA is not set".into()))?;
        let fetched = session.checkout.with_commit(base).await;
        let mut loader = Loader::new(session.checkout.files(&fetched, base), env);
        // A file outside the workspace is the workflow's own doing.
        let is_outside = |path: &Path| path.is_absolute() && !path.starts_with(&job.runner_workspace);
        loader.root = inputs.config_path.as_deref().is_some_and(is_outside).then(|| job.workspace.clone());
        loader
    };
    loader.remote = visor::remote_policy(inputs.allowed_remote_patterns.clone(), !inputs.remote_extends);
    Ok(loader)
}

/// The config with the inputs applied. Its mistakes go to the job's log, on their lines.
pub(crate) async fn load(session: &Session<'_>, loader: &Loader) -> Result<Config, Error> {
    let (console, inputs) = (session.host.console, session.inputs);
    let source = inputs.config_path.as_deref().map_or(Source::Discover, |path| {
        Source::Path(locate(session.job, path, loader.root.is_some()).to_string_lossy().into_owned())
    });
    let loaded = loader.load(session.host.evaluator, source, Strictness::Run).await.map_err(|error| {
        console.text(&error.render(false));
        let errors: Vec<&Diagnostic> =
            error.diagnostics.iter().filter(|it| it.level == Level::Error).collect();
        errors.iter().for_each(|error| console.config_error(error));
        let lines: Vec<_> = errors.iter().map(ToString::to_string).collect();
        Error::Config(format!("the config cannot be used, so nothing was reviewed:\n{}", lines.join("\n")))
    })?;
    console.text(&format!("Using {}.", loaded.origin));
    loaded.warnings.iter().for_each(|warning| console.text(&warning.render(false)));
    let mut config = loaded.config;
    config.ai_provider = inputs.ai_provider.clone().or(config.ai_provider);
    config.ai_model = inputs.ai_model.clone().or(config.ai_model);
    Ok(config)
}

/// The `config-path` input as the loader knows it. It may start at the runner's workspace, as paths in
/// workflows do, or at a checkout in a subfolder of that.
fn locate(job: &Job, path: &Path, may_read_disk: bool) -> PathBuf {
    let from_workspace = job.runner_workspace.join(path);
    match from_workspace.strip_prefix(&job.workspace) {
        Ok(in_checkout) => in_checkout.to_owned(),
        Err(_) if may_read_disk && from_workspace.exists() => from_workspace,
        Err(_) => path.strip_prefix(&job.runner_workspace).unwrap_or(path).to_owned(),
    }
}
