//! Linters' reports. The input is the name of a format or a pattern, a report, then the content of `src/a.c`.

use std::fs;

use visor_change::{Change, ChangedFile};
use visor_findings::linter::{LinterDirs, LinterFilter, LinterFormat, LinterReport, Unreadable};
use visor_findings::{NotFixed, apply_fixes};

const FILE: &str = "src/a.c";

pub fn check(input: &[u8]) {
    let [name, printed, code] = crate::parts(input);
    let format = match name.as_str() {
        "sarif" => LinterFormat::Sarif,
        "checkstyle" => LinterFormat::Checkstyle,
        "rdjson" => LinterFormat::Rdjson,
        "rdjsonl" => LinterFormat::Rdjsonl,
        "eslint" => LinterFormat::Eslint,
        "cargo" => LinterFormat::Cargo,
        "gcc" => LinterFormat::Gcc,
        "diff" => LinterFormat::Diff,
        "msvc" => LinterFormat::Msvc,
        "github" => LinterFormat::Github,
        "stylish" => LinterFormat::Stylish,
        pattern => match pattern.parse() {
            Ok(pattern) => LinterFormat::Pattern(pattern),
            Err(_) => return,
        },
    };
    let names_a_line =
        |error: &Unreadable| assert!((1..=printed.split('\n').count()).contains(&error.line), "{error}");
    let report = match LinterReport::read(&format, &printed, "") {
        Ok(report) => report,
        Err(error) => return names_a_line(&error),
    };
    report.leftover().finding.iter().for_each(names_a_line);
    if report.is_empty() {
        return;
    }
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("src")).unwrap();
    fs::write(root.path().join(FILE), &code).unwrap();
    let site = LinterDirs { roots: vec![root.path().to_owned()], working_dir: root.path().to_owned() };
    let change = Change { files: vec![ChangedFile::added(FILE, code.as_bytes())], omitted: None };
    let filter = if input.len().is_multiple_of(2) { LinterFilter::All } else { LinterFilter::Added };

    let findings = report.select(&site, filter, Some(&change)).findings;
    for finding in &findings {
        assert!(!finding.message.is_empty() && !finding.rule_id.is_empty(), "{finding:?}");
        assert!(finding.end_line.is_none_or(|last| last > finding.line), "{finding:?}");
    }
    for (finding, outcome) in apply_fixes(root.path(), &findings) {
        // Only a patch says what the old lines are. Other fixes are worked out from the file, so they fit.
        assert!(format == LinterFormat::Diff || outcome != Err(NotFixed::Stale), "{finding:?}");
    }
}
