//! The variables that `.env` and flags add to the process's own.

use std::{fs, io};

use visor::Environment;
use visor_change::{ChangeError, Repository};
use visor_host::Dotenv;

use crate::args::{RunFlags, WorkspaceFlags};

const DOTENV: &str = ".env";

/// Adds what `.env` in the current directory sets and `env` does not. Also returns what it could not read.
pub fn with_dotenv(env: Environment) -> (Environment, Vec<String>) {
    // No such file is the usual case, and a directory of that name is a Python environment.
    if !fs::metadata(DOTENV).is_ok_and(|found| !found.is_dir()) {
        return (env, Vec::new());
    }
    let text = match read_own_dotenv() {
        Ok(text) => text,
        Err(reason) => return (env, vec![format!("{DOTENV} is not read, since {reason}")]),
    };
    let Dotenv { mut variables, problems } = Dotenv::parse(&text, &env);
    variables.retain(|name, _| env.get(name).is_none());
    let problems = problems.iter().map(|(line, problem)| format!("{DOTENV}:{line} {problem}"));
    (env.with(variables), problems.collect())
}

/// A tracked `.env` comes with the code under review, and could send the user's keys to any address.
fn read_own_dotenv() -> Result<String, String> {
    let unreadable = |error: io::Error| format!("it cannot be opened: {error}");
    let dir = visor_host::real_path(".").map_err(unreadable)?;
    let is_tracked = || -> Result<bool, ChangeError> {
        let Some(repository) = Repository::discover(&dir)? else { return Ok(false) };
        let inside = dir.strip_prefix(repository.root()).unwrap_or(&dir);
        repository.tracks(&visor_host::slashed(&inside.join(DOTENV)))
    };
    match is_tracked() {
        Ok(false) => fs::read(DOTENV).map(|bytes| visor_host::text(&bytes)).map_err(unreadable),
        Ok(true) => Err("git tracks it; if it is your own, run `git rm --cached .env` and ignore it".into()),
        Err(error) => Err(format!("git cannot say whether it tracks it: {error}")),
    }
}

/// `env` with the workspace flags in place of their variables.
pub fn with_workspace_flags(env: &Environment, flags: &WorkspaceFlags) -> Environment {
    let here = flags.workspace_here.then(|| ".visor-workspaces".to_owned());
    let settings = [
        ("VISOR_KEEP_WORKSPACE", flags.keep_workspace.then(|| "true".to_owned())),
        ("VISOR_WORKSPACE_PATH", flags.workspace_path.clone().or(here)),
        ("VISOR_WORKSPACE_NAME", flags.workspace_name.clone()),
        ("VISOR_WORKSPACE_PROJECT", flags.workspace_project_name.clone()),
    ];
    env.with(settings.into_iter().filter_map(|(name, value)| Some((name, value?))))
}

/// What the steps of a local run start from.
pub fn for_steps(env: &Environment, flags: &RunFlags) -> Environment {
    let format = flags.output.format.unwrap_or_default().as_str();
    let debug = if flags.output.debug { "true" } else { "false" };
    let token =
        flags.github.github_token.iter().flat_map(|token| [("GITHUB_TOKEN", token), ("GH_TOKEN", token)]);
    env.with([("VISOR_OUTPUT_FORMAT", format), ("VISOR_DEBUG", debug)]).with(token)
}
