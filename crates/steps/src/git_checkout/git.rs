//! The git commands of one checkout, which share one deadline.

use std::path::Path;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use visor_change::GIT_LOCATION_VARIABLES;
use visor_config::{GitCheckoutStep, Submodules};
use visor_host::{Environment, Process, ProcessEnding, text};
use visor_tools::shell::Exit;

use super::CheckoutError;
use super::remote::Remote;

const FETCHED: &str = "refs/visor/fetched";
const BRANCHES: &str = "+refs/heads/*:refs/remotes/origin/*";
const TAGS: &str = "+refs/tags/*:refs/tags/*";

pub(super) struct Git<'a> {
    env: Environment,
    cancel: &'a CancellationToken,
    started: Instant,
    limit: Duration,
}

impl<'a> Git<'a> {
    pub fn new(env: &Environment, limit: Duration, cancel: &'a CancellationToken) -> Self {
        // Nobody is there to type a password, and large files are fetched only where `lfs` asks.
        let quiet = [
            ("GIT_TERMINAL_PROMPT", "0"),
            ("SSH_ASKPASS_REQUIRE", "force"),
            ("SSH_ASKPASS", "false"),
            ("GIT_LFS_SKIP_SMUDGE", "1"),
        ];
        // Housekeeping in the background would be killed half-way with its process group.
        let settings = [
            ("core.hooksPath", "/dev/null"),
            ("gc.autoDetach", "false"),
            ("maintenance.autoDetach", "false"),
        ];
        let env = env.without(|name| GIT_LOCATION_VARIABLES.contains(&name)).with(quiet);
        Self { env: env.with_git_settings(settings), cancel, started: Instant::now(), limit }
    }

    /// What `work` gives, unless the checkout's time runs out first.
    pub async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, CheckoutError> {
        let timed = self.cancel.run_until_cancelled(tokio::time::timeout(self.time_left(), work)).await;
        timed.ok_or(CheckoutError::Stopped)?.map_err(|_| CheckoutError::Timeout(self.limit))
    }

    fn time_left(&self) -> Duration {
        self.limit.saturating_sub(self.started.elapsed())
    }

    /// Runs git in `dir`, and gives what it printed.
    pub async fn run(&self, dir: &Path, args: &[&str]) -> Result<String, CheckoutError> {
        let git = Process::program("git", args).dir(dir).env(self.env.clone()).timeout(self.time_left());
        let output = git.run(self.cancel).await.map_err(CheckoutError::NoGit)?;
        match output.ending {
            ProcessEnding::Exited(0) => Ok(text(&output.stdout).trim().to_owned()),
            ProcessEnding::Exited(code) => {
                let exit = Exit { code, stdout: text(&output.stdout), stderr: text(&output.stderr) };
                Err(CheckoutError::Git { command: args[0].to_owned(), complaint: exit.failure_text() })
            }
            ProcessEnding::TimedOut => Err(CheckoutError::Timeout(self.limit)),
            ProcessEnding::Cancelled | ProcessEnding::TooMuchOutput => Err(CheckoutError::Stopped),
        }
    }

    /// Brings `reference` into `repository`, and gives its commit.
    pub async fn fetch(
        &self,
        repository: &Path,
        remote: &Remote,
        reference: &str,
        step: &GitCheckoutStep,
    ) -> Result<String, CheckoutError> {
        self.run(repository, &["config", "remote.origin.url", &remote.address]).await?;
        self.run(repository, &["config", "remote.origin.fetch", BRANCHES]).await?;
        let depth = depth_flag(step);
        let fetch = async |flag: &str, refspecs: &[&str]| {
            let mut args = vec!["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", flag];
            args.push(depth.as_deref().unwrap_or("--update-shallow"));
            self.run(repository, &[&args, &["--", "origin"][..], refspecs].concat()).await
        };
        let known = match remote.directory() {
            Some(directory) => self.commit(directory, reference).await.ok(),
            None => None,
        };
        let wanted = format!("+{}:", known.as_deref().unwrap_or(reference));
        // A shallow fetch fails without a word if it matches nothing, so tags are not asked for alone.
        let heads = if depth.is_none() { BRANCHES } else { &wanted };
        if step.fetch_tags {
            fetch("--prune", &[heads, TAGS]).await?;
        } else if depth.is_none() {
            fetch("--prune", &[heads]).await?;
        }
        match fetch("--no-prune", &[&format!("{wanted}{FETCHED}")]).await {
            Ok(_) => self.commit(repository, FETCHED).await,
            // A server knows neither short commit ids nor `main~2`, but its branches are here by now.
            Err(error @ CheckoutError::Git { .. }) if depth.is_none() && !reference.starts_with("HEAD") => {
                let on_branch = format!("refs/remotes/origin/{}", reference.trim_start_matches("origin/"));
                match self.commit(repository, &on_branch).await {
                    Ok(commit) => Ok(commit),
                    Err(_) => self.commit(repository, reference).await.map_err(|_| error),
                }
            }
            Err(error) => Err(error),
        }
    }

    async fn commit(&self, repository: &Path, revision: &str) -> Result<String, CheckoutError> {
        let revision = format!("{revision}^{{commit}}");
        self.run(repository, &["rev-parse", "--verify", "--end-of-options", &revision]).await
    }

    /// Fills the working tree at `path` with `commit`.
    pub async fn fill(
        &self,
        path: &Path,
        commit: &str,
        step: &GitCheckoutStep,
        is_new: bool,
    ) -> Result<(), CheckoutError> {
        let run = async |args: &[&str], flags: &[Option<&str>]| {
            let args: Vec<_> = args.iter().chain(flags.iter().flatten()).copied().collect();
            self.run(path, &args).await
        };
        if step.lfs {
            run(&["lfs", "version"], &[]).await.map_err(|_| CheckoutError::NoLfs)?;
            run(&["lfs", "install", "--local", "--skip-repo"], &[]).await?;
        }
        if !step.sparse_checkout.is_empty() {
            let patterns: Vec<_> =
                step.sparse_checkout.iter().map(|pattern| Some(pattern.as_str())).collect();
            run(&["sparse-checkout", "set", "--no-cone", "--"], &patterns).await?;
        } else if !is_new {
            run(&["sparse-checkout", "disable"], &[]).await?;
        }
        let force = (step.clean || is_new).then_some("--force");
        run(&["checkout", "--quiet", "--detach", "--no-recurse-submodules"], &[force, Some(commit)]).await?;
        if step.submodules != Submodules::None {
            let nested = (step.submodules == Submodules::Recursive).then_some("--recursive");
            run(&["submodule", "--quiet", "sync"], &[nested]).await?;
            run(&["submodule", "--quiet", "update", "--init"], &[nested, force, depth_flag(step).as_deref()])
                .await?;
        }
        if step.clean && !is_new {
            run(&["clean", "-ffdxq"], &[]).await?;
            run(&["submodule", "--quiet", "foreach", "--recursive", "git clean -ffdxq"], &[]).await?;
        }
        if step.lfs {
            run(&["lfs", "pull"], &[]).await?;
        }
        Ok(())
    }
}

fn depth_flag(step: &GitCheckoutStep) -> Option<String> {
    step.fetch_depth.filter(|&depth| depth > 0).map(|depth| format!("--depth={depth}"))
}
