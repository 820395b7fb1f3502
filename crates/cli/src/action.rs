//! Hands over to the GitHub Action front end.

use anyhow::ensure;
use visor::{Environment, Runtime, Secrets};
use visor_action::{ActionFlags, GithubLogin};
use visor_host::Secret;

use crate::args::{GithubFlags, RunFlags};
use crate::signals::SignalWatcher;

/// Handles the workflow's event. Returns whether the job succeeded.
pub async fn run(flags: RunFlags, runtime: &Runtime, signals: &SignalWatcher) -> anyhow::Result<bool> {
    let options = flags.options();
    let RunFlags { selection, change, output, config, execution, github, .. } = flags;
    let local_only = [
        ("--base", change.base.is_some()),
        ("--diff", change.diff.is_some()),
        ("--staged", change.staged),
        ("a path", !change.paths.is_empty()),
        ("--no-ai", execution.no_ai),
        ("--event", selection.event.is_some()),
        ("--fix", execution.fix),
        ("--dry-run", execution.dry_run),
        ("--message", execution.message.is_some()),
        ("--disable-code-context", change.disable_code_context),
    ];
    for (flag, is_given) in local_only {
        ensure!(
            !is_given,
            "{flag} is for local runs; in Action mode the event and its change come from GitHub"
        );
    }
    let flags = ActionFlags {
        config: config.path,
        checks: selection.checks,
        tags: selection.tags,
        exclude_tags: selection.exclude_tags,
        no_remote_extends: config.no_remote_extends,
        allowed_remote_patterns: config.allowed_remote_patterns,
        output: output.format,
        output_file: output.file,
        no_publish: github.no_publish,
        options,
        login: login(&github),
    };
    signals.begin()?;
    Ok(visor_action::run(runtime, &flags, Box::new(std::io::stdout())).await)
}

fn login(flags: &GithubFlags) -> GithubLogin {
    GithubLogin {
        token: flags.github_token.clone(),
        app_id: flags.github_app_id.clone(),
        private_key: flags.github_private_key.clone(),
        installation_id: flags.github_installation_id.clone(),
    }
}

/// Returns `env` with a token for the `git` and `gh` of a local run, and the secrets that its steps may see.
/// If signing in fails, the run goes on without a token.
pub async fn sign_in(env: Environment, flags: &GithubFlags, runtime: &Runtime) -> (Environment, Secrets) {
    let env = visor_action::sign_in(&env, &login(flags), &runtime.redactor).await.unwrap_or_else(|cause| {
        tracing::warn!("steps get no GitHub token, since signing in failed: {cause}");
        env
    });
    // The key's environment variable, if it came from one, is unknown, so steps are denied it by its value.
    let key = flags.github_private_key.as_ref().map(Secret::new);
    (env, key.map_or(Secrets::All, Secrets::ExceptValue))
}
