//! Asks Ruff which of its fixes are safe, since its SARIF, rdjson and patches hold unsafe ones too, unmarked.
//!
//! No list of rules could tell: it depends on the code, the project's settings and Ruff's version.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use visor_engine::{Job, LogLevel};
use visor_findings::linter::{Selection, Site, without_escapes};
use visor_findings::{Finding, count};
use visor_host::{Environment, Process, ProcessEnding, text};
use visor_tools::shell::Exit;

use super::regex;

/// It only reads, whatever the project's settings say.
const CHECK: [&str; 6] =
    ["check", "--no-fix", "--no-fix-only", "--no-cache", "--exit-zero", "--output-format=json"];
const SAFE_PATCH: [&str; 4] = ["check", "--diff", "--no-unsafe-fixes", "--no-cache"];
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
    let findings = || selection.unrated.iter().map(|fix| &fix.finding);
    let rules: BTreeSet<_> = findings().map(|it| format!("--extend-select={}", it.rule_id)).collect();
    let files: BTreeSet<_> = findings().map(|it| root.join(&it.file).into_os_string()).collect();
    let flags = CHECK.into_iter().map(String::from).chain(rules);
    ask(job, command, site, root, env, flags.map(OsString::from).chain(files).collect()).await
}

/// Whether the patch that `command` printed may hold the fixes of `ruff check`, and not only formatting.
pub(super) fn may_have_fixed(command: &str, exit: &Exit) -> bool {
    static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?m)^(?:Would fix|Fixed) [0-9]+ error|^Found [0-9]+ errors? \([0-9]+ fixed")
    });
    static SILENCED: LazyLock<Regex> =
        LazyLock::new(|| regex(r"ruff\b.* check\b.*(?: -q\b| -s\b| --quiet| --silent|>)|ruff -.* check\b"));
    SILENCED.is_match(command)
        || [&exit.stdout, &exit.stderr].iter().any(|it| SUMMARY.is_match(&without_escapes(it)))
}

/// The patch that Ruff makes for the files of `findings` when it may use only safe fixes.
pub(super) async fn safe_patch(
    job: &Job,
    command: &str,
    site: &Site,
    env: Environment,
    findings: &[Finding],
) -> Result<String, String> {
    static RULE_FLAG: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"(--(?:(?:extend-)?(?:select|ignore|fixable|unfixable)|target-version|line-length))[ =]+["']?([\w,]+)"#,
        )
    });
    let root = site.roots.first().unwrap_or(&site.working_dir);
    let rules = RULE_FLAG.captures_iter(command).map(|flag| format!("{}={}", &flag[1], &flag[2]));
    let fixable = findings.iter().filter(|it| it.replacement.is_some());
    let files: BTreeSet<_> = fixable.map(|it| root.join(&it.file).into_os_string()).collect();
    let flags = SAFE_PATCH.into_iter().map(String::from).chain(rules);
    ask(job, command, site, root, env, flags.map(OsString::from).chain(files).collect()).await
}

/// What Ruff prints when it is run with `args`, and with the settings that the step's `command` has.
async fn ask(
    job: &Job,
    command: &str,
    site: &Site,
    root: &Path,
    env: Environment,
    mut args: Vec<OsString>,
) -> Result<String, String> {
    if command.contains("--config") {
        return Err("the command gives it settings of its own, with `--config`".to_owned());
    }
    args.extend(
        ["--isolated", "--preview"].into_iter().filter(|flag| command.contains(flag)).map(OsString::from),
    );
    let folders = site.working_dir.ancestors().take_while(|dir| dir.starts_with(root));
    let own_copy = folders.flat_map(|dir| OWN_COPIES.map(|path| dir.join(path))).find(|path| path.is_file());
    // This variable would send the answer to the file that holds the step's report.
    let env = env.without(|name| name == "RUFF_OUTPUT_FILE");
    let ruff = Process::program(own_copy.unwrap_or("ruff".into()), args).dir(&site.working_dir).env(env);
    let output = ruff.run(job.cancellation()).await.map_err(|error| error.to_string())?;
    match output.ending {
        ProcessEnding::Exited(0 | 1) => Ok(text(&output.stdout)),
        _ => Err(visor_tools::shell::tail(text(&output.stderr).trim())),
    }
}
