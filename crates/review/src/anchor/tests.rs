use std::ops::RangeInclusive;
use std::sync::Arc;

use visor_change::{Change, ChangedFile, FileStatus, Patch};
use visor_config::Role;
use visor_findings::Severity;
use visor_host::{MemoryFiles, Redactor};

use super::*;
use crate::prompt::PromptSubject;

const PAY: &str =
    "def pay(card):\n    log()\n    key = 'hunter2'\n    charge(card,\n        twice)\n    log()\n";
const PAY_PATCH: &str = "@@ -2,3 +2,5 @@\n     log()\n-    check(card)\n+    key = 'hunter2'\n+    charge(card,\n\
    +        twice)\n+    log()\n-    done()";

/// Where a finding with a replacement ends up, or why it is dropped.
fn placed(file: &str, lines: RangeInclusive<u32>, evidence: &str) -> String {
    let files = vec![
        ChangedFile::new("pay.py", FileStatus::Modified, Patch::Text(PAY_PATCH.into())),
        ChangedFile::new(
            "old.py",
            FileStatus::Removed,
            Patch::Text("@@ -1,2 +0,0 @@\n-a = 1\n-b = 2".into()),
        ),
    ];
    let redactor = Redactor::default();
    redactor.add("hunter2");
    let subject =
        PromptSubject { change: Arc::new(Change { files, omitted: None }), ..PromptSubject::default() };
    let code = MemoryFiles::from([("pay.py", PAY), ("tax.py", "\u{feff}rate = 2\r\nround()\r\n")]);
    let task = ReviewTask { redactor, ..ReviewTask::new(Role::Reviewer, subject, Arc::new(code)) };
    let texts = [" -b = 2\n".into(), "tax.py:1: rate = 2".into()];
    let mut finding = Finding {
        end_line: Some(*lines.end()),
        evidence: Some(evidence.into()),
        replacement: Some(if evidence.contains("***") { "    k = '***'" } else { "    fixed" }.into()),
        ..Finding::new(file, *lines.start(), "logic/x", Severity::Error, "Wrong.")
    };
    match QuoteLocator::new(&task, &[0, 1], &texts).place(&mut finding) {
        Ok(()) => {
            format!(
                "{} {}",
                finding.location().unwrap(),
                finding.replacement.as_deref().map_or("-", str::trim)
            )
        }
        Err(reason) => reason.to_string(),
    }
}

#[test]
fn a_finding_moves_to_its_quote_however_that_is_written() {
    for quote in [
        "charge(card,\n twice)",
        "4 +    charge(card,\n5 +        twice)",
        "4:     charge(card,\r\n5:         twice)",
        "```py\ncharge(card, twice)\n```",
        "`charge(card, twice)`",
    ] {
        assert_eq!(placed("pay.py", 40..=41, quote), "pay.py:4-5 fixed", "{quote}");
    }
    assert_eq!(placed("tax.py", 2..=2, "rate = 2"), "tax.py:1 fixed");
    assert_eq!(placed("pay.py", 9..=9, "def pay(card):\n...\ntwice)"), "pay.py:1 -");
}

#[test]
fn a_replacement_survives_only_if_it_still_replaces_the_quoted_lines() {
    assert_eq!(placed("pay.py", 1..=1, "charge(card, twice)"), "pay.py:4-5 -");
    assert_eq!(placed("pay.py", 4..=6, "twice"), "pay.py:4-6 fixed");
    assert_eq!(placed("tax.py", 1..=1, "rate"), "tax.py:1 -");
    assert_eq!(placed("pay.py", 4..=60, "twice"), "pay.py:4 -");
}

#[test]
fn of_several_occurrences_the_named_one_wins_and_then_a_changed_one() {
    assert_eq!(placed("pay.py", 2..=2, "log()"), "pay.py:2 fixed");
    assert_eq!(placed("pay.py", 1..=1, "log()"), "pay.py:6 fixed");
}

#[test]
fn removed_lines_and_masked_secrets_count_as_shown() {
    assert_eq!(placed("pay.py", 1..=1, "-    check(card)"), "pay.py:3 -");
    assert_eq!(placed("pay.py", 1..=1, "done()"), "pay.py:6 -");
    assert_eq!(placed("old.py", 1..=1, "b = 2"), "old.py:2 -");
    assert_eq!(placed("pay.py", 3..=3, "key = '***'"), "pay.py:3 -");
}

#[test]
fn a_quote_from_elsewhere_moves_the_finding_only_to_a_changed_file() {
    assert_eq!(placed("pay.py", 4..=4, "b = 2"), "old.py:2 -");
    assert_eq!(placed("pay.py", 4..=4, "rate = 2"), "pay.py:4 -");
}

#[test]
fn what_was_invented_is_dropped() {
    assert_eq!(placed("ghost.py", 1..=1, "log()"), "The file does not exist.");
    assert_eq!(placed("../pay.py", 1..=1, ""), "The file does not exist.");
    assert!(placed("pay.py", 4..=4, "charge(card,\neval(input))").contains("nowhere"));
    assert_eq!(placed("pay.py", 7..=7, " "), "The file has no such line.");
    assert_eq!(placed("pay.py", 6..=6, ""), "pay.py:6 fixed");
}

#[test]
fn line_zero_is_a_wrong_line_like_any_other() {
    assert_eq!(placed("tax.py", 0..=0, "round()"), "tax.py:2 fixed");
    assert_eq!(placed("tax.py", 0..=0, ""), "The file has no such line.");
}
