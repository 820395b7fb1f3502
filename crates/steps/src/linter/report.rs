//! Reads what a linter's command printed, and explains output that cannot be read.

use std::fmt::Display;

use visor_engine::StepError;
use visor_findings::linter::{LinterFormat, LinterReport, quote, without_escapes};
use visor_tools::shell::{self, Exit};

use super::DID_NOT_CHECK;
use super::malfunction::{NOT_RUN, is_crash};
use crate::command::RULE;

/// Returns the linter's report, or `None` if the command failed and its own words are the best explanation.
pub(super) fn read(format: &LinterFormat, exit: &Exit) -> Result<Option<LinterReport>, StepError> {
    let problem = match LinterReport::read(format, &exit.stdout, &exit.stderr) {
        Ok(report) if exit.code == 0 || !report.is_empty() => return Ok(Some(report)),
        Ok(report) => {
            if let Some(reason) = report.failure() {
                let stderr = shell::tail(exit.stderr.trim());
                let message =
                    format!("{DID_NOT_CHECK}: {reason}; it exited with code {}\n{stderr}", exit.code);
                return Err(StepError::execution(RULE, message.trim_end()));
            }
            let Some(problem) = why_empty(format, &report, exit) else { return Ok(None) };
            problem
        }
        Err(error) if exit.code == 0 || !exit.stdout.trim().is_empty() => error.to_string(),
        Err(_) => return Ok(None),
    };
    let mut message = cannot_read(format, &problem);
    if exit.code != 0 {
        message += &format!("; the command {}", exit.failure_text());
    }
    Err(StepError::execution(RULE, message))
}

pub(super) fn cannot_read(format: &LinterFormat, problem: &impl Display) -> String {
    match format {
        LinterFormat::Pattern(_) => format!("cannot read the output with `findings.pattern`: {problem}"),
        named => {
            let name = format!("{named:?}").to_lowercase();
            format!("cannot read the output as `findings.format: {name}`: {problem}")
        }
    }
}

/// For a command that failed without findings, returns the first line that should perhaps have been one.
fn why_empty(format: &LinterFormat, report: &LinterReport, exit: &Exit) -> Option<String> {
    let leftover = report.leftover();
    if leftover.lines.iter().any(|line| is_crash(line)) {
        return None;
    }
    if let Some(finding) = &leftover.finding {
        return Some(finding.to_string());
    }
    // Code 1 means findings. With another code, whatever is on standard error is the likelier cause.
    let may_be_findings = exit.code == 1 || (exit.code < NOT_RUN && exit.stderr.trim().is_empty());
    if !format.is_text() || !may_be_findings {
        return None;
    }
    // npm and Yarn start with the command that they run.
    let stdout = without_escapes(&exit.stdout);
    let is_output = |line: &str| !line.trim().is_empty() && !line.starts_with(['>', '$']);
    let (number, line) = (1..).zip(stdout.lines()).find(|(_, line)| is_output(line))?;
    Some(format!(
        "line {number}: no line of the command's output fits, and this is the first: {}",
        quote(line)
    ))
}
