//! What the job itself shows of a run, and whether the job fails.

use std::fs;

use visor_engine::{FailureKind, RunResult, StepResult};
use visor_findings::{Finding, Format, RenderOptions, Severity, Shortfall, merge, tally};
use visor_github::WithheldWrite;
use visor_github_reporter::Publication;
use visor_host::FileSource;

use crate::console::Console;
use crate::error::Error;
use crate::inputs::Inputs;
use crate::occasion::Occasion;
use crate::outputs::Outputs;
use crate::session::Session;
use crate::trust::Trust;

/// All of a job's outputs together may take 1 MB.
const MAX_SARIF_BYTES: usize = 900_000;
const LOG_WIDTH: usize = 120;

/// Writes the log, the workflow commands, the step summary and the outputs.
pub(crate) fn report(
    session: &Session,
    occasion: &Occasion,
    result: &RunResult,
    publication: &Publication,
    code: &dyn FileSource,
    outputs: &mut Outputs,
) -> Result<(), Error> {
    let (console, inputs) = (session.host.console, session.inputs);
    console.annotate(&publication.unsent_annotations);
    publication.problems.iter().for_each(|problem| console.warning(problem));
    outputs.summary.clone_from(&publication.summary);

    let ran = result.steps.iter().filter(|step| step.has_run());
    let check_urls: &[String] = if inputs.publish { &publication.check_urls } else { &[] };
    let is_automatic = occasion.pull().is_some() && occasion.comment().is_none();
    outputs.set("verdict", publication.verdict.as_str());
    outputs.set("incremental-analysis", result.steps.iter().any(|step| step.is_incremental));
    let problems = distinct_problems(result);
    outputs.set("total-issues", problems.len());
    outputs.set("issues-found", problems.len());
    outputs.set("critical-issues", critical_count(result));
    outputs.set("checks-executed", ran.count());
    outputs.set("review-url", publication.comment_url.as_deref().unwrap_or_default());
    outputs.set("check-runs-created", check_urls.len());
    outputs.set("check-runs-urls", check_urls.join(","));
    outputs.set("checks-api-available", !check_urls.is_empty());
    outputs.set("review-completed", result.is_complete());
    outputs.set("auto-review-completed", is_automatic && result.is_complete());

    let (report, masker) = (result.report(), session.host.masker);
    let options =
        RenderOptions { code, masker, width: LOG_WIDTH, max_cell: usize::MAX, max_code_lines: usize::MAX };
    match report.render(Format::Sarif, &options) {
        sarif if sarif.len() <= MAX_SARIF_BYTES => outputs.set("sarif-report", sarif.trim_end()),
        _ => console
            .warning("The `sarif-report` output is empty, since the report is too large for an output."),
    }
    let document = report.render(inputs.output_format, &options);
    let Some(path) = &inputs.output_file else {
        console.folded(&format!("Report ({})", inputs.output_format.as_str()), &document);
        return Ok(());
    };
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    let written = folder.and_then(|()| fs::write(path, anstream::adapter::strip_str(&document).to_string()));
    written.map_err(|error| Error::Setup(format!("cannot write the report to {}: {error}", path.display())))
}

/// The findings as the comment shows them: once each, however many steps report them.
fn distinct_problems(result: &RunResult) -> Vec<&Finding> {
    match result.keep_duplicates {
        true => result.findings().collect(),
        false => merge(result.findings()).into_iter().map(|merged| merged.finding).collect(),
    }
}

fn critical_count(result: &RunResult) -> usize {
    distinct_problems(result).iter().filter(|finding| finding.severity == Severity::Critical).count()
}

/// Check runs carry the verdict. The job fails only where they cannot, or where an input asks.
pub(crate) fn judge(
    inputs: &Inputs,
    trust: Trust,
    result: &RunResult,
    publication: &Publication,
) -> Result<(), Error> {
    if result.interrupted {
        return Err(Error::Cancelled);
    }
    let mut reasons = Vec::new();
    if publication.results_lost {
        reasons.push(format!("the results did not reach GitHub: {}", publication.problems.join(" ")));
    } else if inputs.fail_on_api_error && publication.had_outage {
        reasons.push(format!("`fail-on-api-error` is set: {}", publication.problems.join(" ")));
    }
    for step in publication.unreported_failures.iter().filter_map(|name| result.step(name)) {
        let gap = step.completeness.gap().map(|(_, cause)| cause.to_owned());
        let cause = step
            .outcome
            .detail()
            .or(gap)
            .unwrap_or_else(|| format!("it has {}", tally(step.open_findings())));
        reasons.push(format!("`{}` did not pass, and no check run says so: {cause}", step.name));
    }
    for step in &publication.unchecked_blockers {
        reasons.push(format!(
            "an earlier finding of `{step}` is still open, and no check run says so; fix or dismiss it"
        ));
    }
    if inputs.fail_on_critical && critical_count(result) > 0 {
        reasons.push(format!(
            "`fail-on-critical` is set, and critical findings number {}",
            critical_count(result)
        ));
    }
    let lacks_answer = |step: &StepResult| match step.outcome.failure() {
        Some(failure) => failure.kind == FailureKind::Model,
        None => step.completeness.has(Shortfall::NoKey) && trust != Trust::NoSecrets,
    };
    if let Some(step) = result.steps.iter().find(|step| inputs.fail_on_api_error && lacks_answer(step)) {
        let gap = step.completeness.gap().map(|(_, cause)| cause.to_owned());
        let cause = step.outcome.detail().or(gap).unwrap_or_default();
        reasons.push(format!(
            "`fail-on-api-error` is set, and `{}` got no answer from a model: {cause}",
            step.name
        ));
    }
    if reasons.is_empty() { Ok(()) } else { Err(Error::Verdict(reasons.join("\n"))) }
}

/// Prints what `--no-publish` kept from GitHub: a comment as its text, anything else as JSON.
pub(crate) fn print_withheld(console: &Console, writes: &[WithheldWrite]) {
    for WithheldWrite { request, body } in writes {
        let text =
            body.as_ref().map(|body| body["body"].as_str().map_or_else(|| format!("{body:#}"), String::from));
        console.folded(&format!("Not published: {request}"), &text.unwrap_or_default());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use visor_engine::{Failure, Outcome, SkipReason};
    use visor_host::Environment;

    use super::*;
    use crate::Flags;

    fn fails(input: Option<&str>, trust: Trust, step: &StepResult, publication: &Publication) -> bool {
        let env: Environment = input.map(|name| (format!("INPUT_{name}"), "true")).into_iter().collect();
        let mut result = RunResult::default();
        result.steps.push(Arc::new(step.clone()));
        judge(&Inputs::read(&env, &Flags::default()).unwrap(), trust, &result, publication).is_err()
    }

    #[test]
    fn a_failure_fails_the_job_only_when_no_check_run_carries_it() {
        let step = StepResult::bare("lint", "", Outcome::Failed(Failure::execution("rule", "exit 1")));
        let uncarried = Publication { unreported_failures: vec!["lint".into()], ..Publication::default() };
        assert!(!fails(None, Trust::Own, &step, &Publication::default()));
        assert!(fails(None, Trust::Own, &step, &uncarried));
        assert!(fails(
            None,
            Trust::Own,
            &step,
            &Publication { results_lost: true, ..Publication::default() }
        ));
    }

    #[test]
    fn the_fail_on_inputs_do_what_they_say() {
        let (published, on_api) = (&Publication::default(), Some("FAIL-ON-API-ERROR"));
        let findings = vec![Finding::new("a", 1, "rule", Severity::Critical, "x")];
        let critical = StepResult { findings, ..StepResult::bare("lint", "", Outcome::Passed) };
        assert!(fails(Some("FAIL-ON-CRITICAL"), Trust::Own, &critical, published));
        assert!(!fails(on_api, Trust::Own, &critical, published));
        let down =
            StepResult::bare("ai", "", Outcome::Failed(Failure::new(FailureKind::Model, "rule", "500")));
        assert!(fails(on_api, Trust::Own, &down, published) && !fails(None, Trust::Own, &down, published));
        let keyless = StepResult::bare("ai", "", Outcome::Skipped(SkipReason::NoModelKey));
        assert!(fails(on_api, Trust::Own, &keyless, published));
        assert!(!fails(on_api, Trust::NoSecrets, &keyless, published), "a fork cannot have a key");
    }
}
