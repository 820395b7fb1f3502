//! Hands over to the GitHub Action front end.

use anyhow::ensure;
use visor::Environment;
use visor_action::{Flags, Invocation};

use crate::args::{GithubFlags, RunFlags};
use crate::signals::Watch;
use crate::{Process, environment};

/// Handles the workflow's event. Returns whether the job succeeded.
pub async fn run(flags: RunFlags, process: Process, signals: &Watch) -> anyhow::Result<bool> {
    let RunFlags { selection, change, output, config, execution, workspace, github } = flags;
    let local_only = [
        ("--base", change.base.is_some()),
        ("--diff", change.diff.is_some()),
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
    let flags = Flags {
        config: config.path,
        checks: selection.checks,
        tags: selection.tags,
        exclude_tags: selection.exclude_tags,
        max_parallelism: execution.max_parallelism(),
        fail_fast: execution.fail_fast,
        timeout: execution.timeout(),
        debug: output.debug,
        no_remote_extends: config.no_remote_extends,
        allowed_remote_patterns: config.allowed_remote_patterns,
        output: output.format,
        output_file: output.file,
        ..credentials(&github)
    };
    let Process { env, masker, evaluator, cancel, .. } = process;
    let env = environment::with_workspace_flags(&env, &workspace);
    signals.begin()?;
    Ok(visor_action::run(Invocation {
        env,
        masker,
        evaluator,
        flags,
        cancel,
        stdout: Box::new(std::io::stdout()),
    })
    .await)
}

fn credentials(flags: &GithubFlags) -> Flags {
    Flags {
        no_publish: flags.no_publish,
        github_token: flags.github_token.clone(),
        app_id: flags.github_app_id.clone(),
        private_key: flags.github_private_key.clone(),
        installation_id: flags.github_installation_id.clone(),
        ..Flags::default()
    }
}

/// `env` with a token for `git` and `gh`, in place of an App's private key. A failure only warns.
pub async fn with_app_token(env: Environment, flags: &GithubFlags, process: &Process) -> Environment {
    let env =
        visor_action::sign_in(&env, &credentials(flags), &process.masker).await.unwrap_or_else(|cause| {
            tracing::warn!("steps get no GitHub token, since signing in failed: {cause}");
            env
        });
    // A key that came as a flag may be in a variable of any name too.
    env.with(flags.github_private_key.iter().map(|key| ("INPUT_PRIVATE-KEY", key))).without_app_key()
}
