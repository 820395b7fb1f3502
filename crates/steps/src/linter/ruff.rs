//! Asks Ruff which of its fixes are safe, since its SARIF and rdjson hold the unsafe ones too, unmarked.
//!
//! No list of rules could tell: it depends on the code, the project's settings and Ruff's version.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use visor_engine::{Job, LogLevel};
use visor_findings::count;
use visor_findings::linter::{Selection, Site};
use visor_host::{Ending, Environment, Process, text};

/// It only reads, whatever the project's settings say.
const CHECK: [&str; 6] =
    ["check", "--no-fix", "--no-fix-only", "--no-cache", "--exit-zero", "--output-format=json"];
const OWN_COPIES: [&str; 4] =
    [".venv/bin/ruff", "venv/bin/ruff", ".venv/Scripts/ruff.exe", "venv/Scripts/ruff.exe"];

/// Gives the findings of `selection` the fixes that Ruff calls safe. `command` is the step's.
pub(super) async fn add_safe_fixes(
    job: &Job,
    command: &str,
    site: &Site,
    env: Environment,
    selection: &mut Selection,
) {
    let Some(root) = site.roots.first().filter(|_| !selection.unrated.is_empty()) else { return };
    match ratings(job, command, site, root, env, selection).await {
        Ok(ratings) => selection.add_fixes_rated_safe(&ratings, root),
        Err(cause) => {
            let findings = count(selection.unrated.len(), "finding");
            let text =
                format!("offers no fix for {findings}, as Ruff could not be asked which are safe: {cause}");
            job.log(LogLevel::Info, &text);
        }
    }
}

async fn ratings(
    job: &Job,
    command: &str,
    site: &Site,
    root: &Path,
    env: Environment,
    selection: &Selection,
) -> Result<String, String> {
    if command.contains("--config") {
        return Err("the command gives it settings of its own, with `--config`".to_owned());
    }
    let findings = || selection.unrated.iter().map(|fix| &fix.finding);
    let rules: BTreeSet<_> = findings().map(|it| format!("--extend-select={}", it.rule_id)).collect();
    let files: BTreeSet<_> = findings().map(|it| root.join(&it.file).into_os_string()).collect();
    let shared_flags = ["--isolated", "--preview"].into_iter().filter(|flag| command.contains(flag));
    let flags = CHECK.into_iter().chain(shared_flags).map(OsString::from);
    let args = flags.chain(rules.into_iter().map(OsString::from)).chain(files);

    let folders = site.working_dir.ancestors().take_while(|dir| dir.starts_with(root));
    let own_copy = folders.flat_map(|dir| OWN_COPIES.map(|path| dir.join(path))).find(|path| path.is_file());
    // This variable would send the answer to the file that holds the step's report.
    let env = env.without(|name| name == "RUFF_OUTPUT_FILE");
    let ruff = Process::program(own_copy.unwrap_or("ruff".into()), args).dir(&site.working_dir).env(env);
    let output = ruff.run(job.cancellation()).await.map_err(|error| error.to_string())?;
    match output.ending {
        Ending::Exited(0) => Ok(text(&output.stdout)),
        _ => Err(crate::shell::tail(text(&output.stderr).trim())),
    }
}
