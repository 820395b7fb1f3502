//! The environment variables that `.env` and flags add to those of the process.

use std::fs;

use anyhow::{Context, ensure};
use visor::Environment;
use visor_change::Repository;
use visor_host::Dotenv;

use crate::args::RunFlags;

const DOTENV: &str = ".env";

/// Adds what `.env` in the current directory sets and `env` does not. Also returns what it could not read.
pub fn with_dotenv(env: Environment) -> (Environment, Vec<String>) {
    // A directory called `.env` is a Python virtual environment, and is passed over like a missing file.
    if !fs::metadata(DOTENV).is_ok_and(|found| !found.is_dir()) {
        return (env, Vec::new());
    }
    let text = match read_own_dotenv(&env) {
        Ok(text) => text,
        Err(reason) => return (env, vec![format!("{DOTENV} is not read, since {reason:#}")]),
    };
    let Dotenv { mut variables, problems } = Dotenv::parse(&text, &env);
    variables.retain(|name, _| env.get(name).is_none());
    let problems = problems.iter().map(|(line, problem)| format!("{DOTENV}:{line} {problem}"));
    (env.with(variables), problems.collect())
}

/// Reads `.env`, unless git tracks it. A tracked one comes with the code under review, and could send the
/// user's keys to any address.
fn read_own_dotenv(env: &Environment) -> anyhow::Result<String> {
    const UNREADABLE: &str = "it cannot be opened";
    const UNKNOWN: &str = "git cannot say whether it tracks it";
    let dir = visor_host::real_path(".").context(UNREADABLE)?;
    if let Some(repository) = Repository::containing(&dir, env).context(UNKNOWN)? {
        let path = dir.strip_prefix(repository.root()).unwrap_or(&dir).join(DOTENV);
        let is_tracked = repository.tracks(&visor_host::slashed(&path)).context(UNKNOWN)?;
        ensure!(!is_tracked, "git tracks it; if it is your own, run `git rm --cached .env` and ignore it");
    }
    Ok(visor_host::text(&fs::read(DOTENV).context(UNREADABLE)?))
}

/// Returns `env` with the documented variables that tell the steps of a local run about its flags.
pub fn for_steps(env: &Environment, flags: &RunFlags) -> Environment {
    let format = flags.output.format.unwrap_or_default().as_str();
    let debug = if flags.output.debug { "true" } else { "false" };
    let token =
        flags.github.github_token.iter().flat_map(|token| [("GITHUB_TOKEN", token), ("GH_TOKEN", token)]);
    env.with([("VISOR_OUTPUT_FORMAT", format), ("VISOR_DEBUG", debug)]).with(token)
}
