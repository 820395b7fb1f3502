//! Findings as annotations on their lines.

use visor_findings::{Finding, Severity, visible};
use visor_github::{Annotation, AnnotationLevel};

use crate::entry::{Entry, shorten};

const MAX_TITLE_BYTES: usize = 255;
/// GitHub's limit is 64 KB.
const MAX_TEXT_BYTES: usize = 64_000;

/// An annotation for each finding that names a file, the gravest of each step first.
pub(crate) fn annotations(entries: &[Entry]) -> Vec<Annotation> {
    // The lines of a finding from another commit would point at the wrong code.
    let findings =
        entries.iter().flat_map(|entry| entry.open_findings().filter(|(commit, _)| *commit == entry.commit));
    let findings = findings.map(|(_, finding)| finding);
    findings.filter(|finding| finding.has_file()).map(annotation).collect()
}

fn annotation(finding: &Finding) -> Annotation {
    let text = |text: &str| shorten(&visible(text), MAX_TEXT_BYTES);
    let details = [finding.suggestion.as_deref(), finding.replacement.as_deref()];
    let details: Vec<_> = details.into_iter().flatten().filter(|text| !text.is_empty()).collect();
    let labels =
        [Some(finding.category.as_str()), finding.unverified.then_some("unverified"), finding.id.as_deref()];
    let labels: Vec<_> = labels.into_iter().flatten().collect();
    // GitHub stores line numbers as signed 32-bit integers.
    let line = |number: u32| if finding.is_in_code() { number.clamp(1, i32::MAX.unsigned_abs()) } else { 1 };
    Annotation {
        path: finding.file.clone(),
        start_line: line(finding.line),
        end_line: line(finding.last_line()),
        annotation_level: match finding.severity {
            Severity::Critical | Severity::Error => AnnotationLevel::Failure,
            Severity::Warning => AnnotationLevel::Warning,
            Severity::Info => AnnotationLevel::Notice,
        },
        title: shorten(&visible(&format!("{} ({})", finding.rule_id, labels.join(", "))), MAX_TITLE_BYTES),
        message: text(if finding.message.trim().is_empty() { "(no message)" } else { &finding.message }),
        raw_details: (!details.is_empty()).then(|| text(&details.join("\n\n"))),
    }
}
