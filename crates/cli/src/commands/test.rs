//! `visor test`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use clap::builder::PossibleValuesParser;
use visor::Project;
use visor_findings::{count, visible};
use visor_test_runner::{Found, Options, Runner, Suite, SuiteResult, TestReport, Unmocked};

use crate::loading::show;
use crate::process::current_dir;
use crate::signals::SignalWatcher;
use crate::{CliProcess, output};

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct TestFlags {
    /// A suite, a folder or a glob [default: every suite under the current directory]
    path: Option<String>,
    /// The same as PATH
    #[arg(long, value_name = "PATH", conflicts_with = "path")]
    config: Option<String>,
    /// Run the cases whose names hold this text; a stage is named by a part of its name or by its number
    #[arg(long, visible_alias = "case", value_name = "NAME[#STAGE]")]
    only: Option<String>,
    /// Stop at the first failure
    #[arg(long)]
    bail: bool,
    /// List the cases and their stages
    #[arg(long)]
    list: bool,
    /// Check the structure of the suites, and run nothing
    #[arg(long)]
    validate: bool,
    /// Write the results as JSON; `-` is standard output
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "junit:PATH", value_parser = |text: &str| path_after("junit:", text))]
    report: Option<PathBuf>,
    /// Write the results as Markdown
    #[arg(long, value_name = "md:PATH", value_parser = |text: &str| path_after("md:", text))]
    summary: Option<PathBuf>,
    /// How many cases of a suite run at once [default: 1]
    #[arg(long, value_name = "N")]
    max_parallel: Option<NonZeroUsize>,
    /// How many suites run at once [default: the number of processors]
    #[arg(long, value_name = "N")]
    max_suites: Option<NonZeroUsize>,
    /// Run the real providers, and print what they yield as mocks
    #[arg(long)]
    no_mocks: bool,
    /// The same for these step types only, separated by commas
    #[arg(long, value_name = "TYPES", value_delimiter = ',', value_parser = step_type)]
    no_mocks_for: Vec<String>,
    /// URL prefixes from which `extends` and `imports` may load, separated by commas
    #[arg(long, value_name = "PREFIXES", value_delimiter = ',')]
    allowed_remote_patterns: Vec<String>,
    /// Log what the steps do
    #[arg(long)]
    debug: bool,
    #[arg(long, hide = true, value_parser = PossibleValuesParser::new(["compact", "detailed"]))]
    progress: Option<String>,
}

fn path_after(prefix: &str, text: &str) -> Result<PathBuf, String> {
    let path = text.strip_prefix(prefix).filter(|path| !path.is_empty());
    path.map(PathBuf::from).ok_or_else(|| format!("write it as {prefix}PATH"))
}

fn step_type(name: &str) -> Result<String, String> {
    let types = visor_test_runner::MOCKABLE_TYPES;
    types
        .contains(&name.trim())
        .then(|| name.trim().to_owned())
        .ok_or_else(|| format!("use {}", types.join(", ")))
}

/// Returns whether every suite is sound and every case passed.
pub async fn run(flags: TestFlags, process: &CliProcess, signals: &SignalWatcher) -> anyhow::Result<bool> {
    let dir = visor_host::real_path(current_dir()?).context("cannot find the current directory")?;
    if flags.progress.is_some() {
        tracing::warn!("--progress has no effect");
    }
    let found = find(&flags, &dir)?;
    let searched = matches!(found, Found::Searched(_));
    let paths = match found {
        Found::Named(path) => vec![path],
        Found::Searched(paths) => paths,
    };
    let suites: Vec<_> = paths.iter().map(|path| (path.as_path(), name_of(path, &dir))).collect();
    if flags.list || flags.validate {
        return inspect(&suites, &flags, process);
    }
    let documents = [&flags.json, &flags.report, &flags.summary].into_iter().flatten();
    documents.clone().filter(|path| !is_stdout(path)).try_for_each(|path| output::prepare(path))?;
    // A document has standard output to itself.
    let is_stdout_taken = documents.clone().any(|path| is_stdout(path));
    let say = |text: &str| match is_stdout_taken {
        true => output::print(anstream::stderr(), &process.redactor.mask(text)),
        false => output::print(anstream::stdout(), &process.redactor.mask(text)),
    };

    signals.begin()?;
    let tell = |suite: &SuiteResult| {
        show(&suite.diagnostics, process)?;
        suite.warnings().for_each(|warning| tracing::warn!("{}: {warning}", suite.file));
        say(&suite.text())
    };
    let report = TestReport { suites: runner(&flags, &dir, process)?.run(&suites, tell).await?, searched };
    if let Some(filter) = flags.only.as_ref().filter(|_| report.passed() && report.cases().next().is_none()) {
        warn_of_no_match(filter);
    }
    say(&format!("{}\n", report.totals()))?;
    write_documents(&flags, &report, process)?;
    Ok(report.passed())
}

fn warn_of_no_match(filter: &str) {
    tracing::warn!("no case matches `{filter}`; `visor test --list` shows their names");
}

fn find(flags: &TestFlags, dir: &Path) -> anyhow::Result<Found> {
    let Some(wanted) = flags.path.as_deref().or(flags.config.as_deref()) else {
        let usual = visor_test_runner::usual_suite(dir).filter(|_| flags.list || flags.validate);
        return Ok(usual.map_or_else(|| visor_test_runner::find(dir, None), |path| Ok(Found::Named(path)))?);
    };
    let found = visor_test_runner::find(dir, Some(wanted))?;
    match &found {
        Found::Searched(paths) if paths.is_empty() => tracing::warn!("no test suite was found in `{wanted}`"),
        Found::Named(path) if visor_host::real_path(dir.join(wanted)).is_ok_and(|named| named != *path) => {
            tracing::warn!("`{wanted}` is not named *.tests.yaml, so {} is used instead", name_of(path, dir));
        }
        _ => {}
    }
    Ok(found)
}

fn name_of(path: &Path, dir: &Path) -> String {
    path.strip_prefix(dir).unwrap_or(path).to_string_lossy().into_owned()
}

fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

fn runner(flags: &TestFlags, dir: &Path, process: &CliProcess) -> anyhow::Result<Runner> {
    let mut loader = Project::open(dir, process.env.clone()).loader();
    loader.remote = visor::remote_policy(flags.allowed_remote_patterns.clone(), false);
    let options = Options {
        filter: flags.only.clone(),
        bail: flags.bail,
        max_parallel: flags.max_parallel.map(NonZeroUsize::get),
        max_suites: flags
            .max_suites
            .or(std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get),
        unmocked: if flags.no_mocks { Unmocked::All } else { Unmocked::Types(flags.no_mocks_for.clone()) },
        debug: flags.debug,
    };
    Runner::new(dir.to_owned(), loader, process.evaluator.clone(), options, process.cancel.clone())
        .context("cannot make a temporary folder")
}

/// Reads each suite, and prints its cases or that it is valid.
fn inspect(suites: &[(&Path, String)], flags: &TestFlags, process: &CliProcess) -> anyhow::Result<bool> {
    let (mut are_valid, mut has_listed) = (true, false);
    for (path, name) in suites {
        let suite = Suite::read(path, name);
        show(suite.as_ref().map_or_else(|error| &error.diagnostics, |suite| &suite.warnings), process)?;
        are_valid &= suite.is_ok();
        let text = match suite {
            Ok(suite) if flags.list => {
                let cases = suite.names(flags.only.as_deref().unwrap_or_default());
                if cases.is_empty() {
                    continue;
                }
                has_listed = true;
                cases.iter().fold(format!("{name}\n"), |text, case| text + "  " + &visible(case) + "\n")
            }
            Ok(suite) => format!("Valid: {name} ({})\n", count(suite.case_count(), "case")),
            Err(_) => continue,
        };
        output::print(anstream::stdout(), &text)?;
    }
    if let Some(filter) = flags.only.as_ref().filter(|_| flags.list && are_valid && !has_listed) {
        warn_of_no_match(filter);
    }
    Ok(are_valid)
}

fn write_documents(flags: &TestFlags, report: &TestReport, process: &CliProcess) -> anyhow::Result<()> {
    let write = |path: &Path, text: String| match process.redactor.mask(&text) {
        text if is_stdout(path) => output::print(io::stdout(), &text),
        text => fs::write(path, &*text).with_context(|| format!("cannot write {}", path.display())),
    };
    if let Some(path) = &flags.json {
        write(path, format!("{:#}\n", report.json()))?;
    }
    if let Some(path) = &flags.report {
        write(path, report.junit()?)?;
    }
    flags.summary.iter().try_for_each(|path| write(path, report.markdown()))
}
