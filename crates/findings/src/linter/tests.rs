//! Each format as tools really print it, against a small repository on disk.

mod plain_text;

use std::fs;

use serde_json::json;
use visor_change::{ChangedFile, FileStatus, Patch};

use super::*;

const CODE: &str = "one\nlet é😀 = two\r\nthree\nfour";

fn select(
    format: LinterFormat,
    report: &str,
    filter: LinterFilter,
    change: Option<&Change>,
) -> SelectedFindings {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join("app/src")).unwrap();
    for file in ["app/src/a b.c", "top.c"] {
        fs::write(root.path().join(file), CODE).unwrap();
    }
    let dirs = LinterDirs { roots: vec![root.path().to_owned()], working_dir: root.path().join("app") };
    let report = report.replace("ROOT", root.path().to_str().unwrap());
    LinterReport::read(&format, &report, "").unwrap().select(&dirs, filter, change)
}

fn read(format: LinterFormat, report: impl ToString) -> Vec<String> {
    let describe = |it: &Finding| {
        let fix = it.replacement.as_ref().map(|code| format!(" => {code}")).unwrap_or_default();
        format!("{} {} {} {}{fix}", it.location().unwrap_or_default(), it.severity, it.rule_id, it.message)
    };
    select(format, &report.to_string(), LinterFilter::All, None).findings.iter().map(describe).collect()
}

#[test]
fn sarif_takes_levels_messages_and_paths_from_wherever_they_are_given() {
    let file = json!({"uri": "a%20b.c", "uriBaseId": "SRC"});
    let edit = json!({"deletedRegion": {"startLine": 2, "startColumn": 11, "endColumn": 14},
        "insertedContent": {"text": "2"}});
    let log = json!({"runs": [{
        "columnKind": "utf16CodeUnits",
        "tool": {"driver": {"rules": [{"id": "R1", "defaultConfiguration": {"level": "error"},
            "messageStrings": {"m": {"text": "{0} in {x}"}}}]}},
        "originalUriBaseIds": {"SRC": {"uri": "src/", "uriBaseId": "APP"}, "APP": {"uri": "file://ROOT/app/"}},
        "results": [
            {"ruleIndex": 0, "message": {"id": "m", "arguments": ["Two"]},
                "locations": [{"physicalLocation": {"artifactLocation": file, "region": {"startLine": 2}}}],
                "fixes": [{"artifactChanges": [{"artifactLocation": file, "replacements": [edit]}]}]},
            {"ruleId": "R2", "message": {"text": "Nowhere"}},
            {"ruleId": "R3", "kind": "pass", "message": {"text": "Fine"}},
            {"ruleId": "R4", "suppressions": [{"kind": "inSource"}], "message": {"text": "Accepted"}},
        ],
    }]});
    let expected = ["app/src/a b.c:2 error R1 Two in {x} => let é😀 = 2", " warning R2 Nowhere"];
    assert_eq!(read(LinterFormat::Sarif, log), expected);
}

#[test]
fn rdjson_counts_bytes_and_takes_ranges_of_whole_lines() {
    let entry = |line: u32, range, text: &str| {
        json!({"message": "m", "severity": 1, "code": {"value": "R"}, "suggestions": [{"range": range, "text": text}],
            "location": {"path": "../top.c", "range": {"start": {"line": line}}}})
    };
    let entries = [
        entry(1, json!({"start": {"line": 1}}), ""),
        entry(2, json!({"start": {"line": 2, "column": 14}, "end": {"line": 2, "column": 17}}), "2"),
        entry(3, json!({"start": {"line": 3}, "end": {"line": 4}}), "3\n4"),
        entry(4, json!({"start": {"line": 2, "column": 6}}), "inside a character"),
    ];
    let expected = [
        "top.c:1 error R m => ",
        "top.c:2 error R m => let é😀 = 2",
        "top.c:3-4 error R m => 3\n4",
        "top.c:4 error R m",
    ];
    assert_eq!(read(LinterFormat::Rdjson, json!({"diagnostics": entries})), expected);
    assert_eq!(read(LinterFormat::Rdjsonl, entries.map(|entry| entry.to_string()).join("\r\n")), expected);
}

#[test]
fn eslint_is_read_after_a_banner_and_in_several_batches() {
    let batch = |line: u32, range: [u32; 2]| {
        json!([{"filePath": "ROOT/top.c", "messages": [{"ruleId": "semi", "severity": 1, "message": "m",
            "line": line, "endLine": line + 1, "endColumn": 1, "fix": {"range": range, "text": ";"}}]}])
    };
    let printed = format!("\n> lint\n[info] go\n{}\n{}", batch(2, [17, 17]), batch(3, [0, 0]));
    let expected = ["top.c:2 warning semi m => let é😀 = two;", "top.c:3 warning semi m"];
    assert_eq!(read(LinterFormat::Eslint, printed), expected);
}

#[test]
fn checkstyle_is_read_between_other_lines() {
    let xml = "Starting\n<?xml version='1.0'?><checkstyle><file name='src/a b.c'>
        <error line='3' severity='info' message='a &lt; b' source='Q'/><error severity='ignore' message='x'/>
        </file></checkstyle>\n<checkstyle/>\nCheckstyle ends with 1 errors.";
    assert_eq!(read(LinterFormat::Checkstyle, xml), ["app/src/a b.c:3 info Q a < b"]);
}

#[test]
fn gcc_lines_are_told_from_everything_around_them() {
    let printed = "In file included from top.c:1:2:\n\
        \x1b[01m\x1b[Ksrc/a b.c:1:5:\x1b[m\x1b[K \x1b[01;35mwarning: \x1b[munused x [-Wunused]\r\n    1 | a:1:2: b\n\
        src/a b.c:9:1: note: declared here\n50%\r\
        src\\a b.c:2:1: note: Quote this. [SC2086]\n\
        C:\\build\\app\\src\\a b.c:3: fatal error: no a.h\n\
        a b.c:4:1: F401 [*] unused import\n\
        top.c:4:1:   required from here\n\
        2026-01-01 12:30:45: done\nmake: *** [Makefile:3: all] Error 1\n";
    let expected = [
        "app/src/a b.c:1 warning -Wunused unused x",
        "app/src/a b.c:2 info SC2086 Quote this.",
        "app/src/a b.c:3 error lint no a.h",
        "app/src/a b.c:4 warning F401 unused import",
    ];
    assert_eq!(read(LinterFormat::Gcc, printed), expected);
}

#[test]
fn levels_are_read_as_rustc_and_yamllint_write_them() {
    let printed = "/b.rs:2:5: error[E0425]: cannot find value `x` (here)\n\
        /a.yml:3:1: [error] duplication of key (key-duplicates)\n\
        /a.yml:4:1: [warning] missing start (document-start)";
    let expected = [
        "/a.yml:3 error key-duplicates duplication of key",
        "/a.yml:4 warning document-start missing start",
        "/b.rs:2 error E0425 cannot find value `x` (here)",
    ];
    let mut found = read(LinterFormat::Gcc, printed);
    found.sort();
    assert_eq!(found, expected);
}

#[test]
fn a_file_that_eslint_cannot_parse_is_a_failure_beside_other_results() {
    let notification = json!({"level": "error", "message": {"text": "Parsing error: Unexpected token"}});
    let invocation = json!({"executionSuccessful": false, "toolConfigurationNotifications": [notification]});
    let log = json!({"runs": [{"invocations": [invocation], "results": [{"message": {"text": "m"}}]}]});
    let report = LinterReport::read(&LinterFormat::Sarif, &log.to_string(), "").unwrap();
    assert_eq!(report.failure.unwrap(), "the tool says that it failed: Parsing error: Unexpected token");
}

#[test]
fn a_patch_gives_a_suggestion_for_each_run_of_changes() {
    let fixes = |hunks: &str| -> Vec<_> {
        let found = select(
            LinterFormat::Diff,
            &format!("--- ../top.c\t2026\n+++ -\t2026\n{hunks}"),
            LinterFilter::All,
            None,
        );
        found
            .findings
            .into_iter()
            .map(|it| format!("{} {}", it.location().unwrap(), it.replacement.unwrap()))
            .collect()
    };
    let hunk = "@@ -1,4 +1,4 @@\n one\n+\n-let\n three\n-four\n\\ No newline at end of file\n+four\n";
    assert_eq!(fixes(hunk), ["top.c:2 \n", "top.c:4 four\n"]);
    assert_eq!(fixes("@@ -1 +1,2 @@\n one\n+\n@@ -3 +3,0 @@\n-three\n"), ["top.c:1 one\n\n", "top.c:3 "]);
    assert_eq!(
        fixes("@@ -0,0 +1 @@\n+zero\n@@ -3,0 +5 @@\n+x\n"),
        ["top.c:1-3 zero\none\nlet é😀 = two\nthree\nx"]
    );
}

#[test]
fn a_damaged_report_is_refused_with_its_line() {
    for (format, report, error) in [
        (LinterFormat::Sarif, "banner\n{\n\"runs\": [", "line 3: the JSON is cut short"),
        (LinterFormat::Sarif, "{\"issues\": []}", "line 1: missing field `runs`"),
        (LinterFormat::Rdjson, "{\"runs\": []}", "line 1: missing field `diagnostics`"),
        (LinterFormat::Rdjsonl, "{\"message\": \"m\"}\n\noops", "line 3: expected value"),
        (LinterFormat::Eslint, "\n/a.js\n  1:1 error", "line 2: this is not the JSON"),
        (LinterFormat::Checkstyle, "x\n<checkstyle>\n<file a=>", "line 3: "),
        (LinterFormat::Checkstyle, "<checkstyle>\n<file>\n", "line 2: the XML is cut short"),
        (LinterFormat::Cargo, "", "line 1: there is no message from Cargo"),
        (LinterFormat::Diff, "--- a\n+++ a\n@@ -1,2 +1,2 @@\n-x\n", "line 4: the diff ends inside a hunk"),
    ] {
        let found = LinterReport::read(&format, report, "").unwrap_err().to_string();
        assert!(found.starts_with(error), "{format:?}: {found}");
    }
}

#[test]
fn filters_hide_only_what_is_known_to_lie_outside_the_change() {
    let report = "../top.c:1:1: a\n../top.c:2:1: b\n../top.c:4:1: c\nsrc/a b.c:1:1: d\ngone.c:1:1: e";
    let change = |patch, omitted| Change {
        files: vec![ChangedFile::new("top.c", FileStatus::Modified, patch)],
        omitted,
    };
    let text = || Patch::Text("@@ -1 +1,2 @@\n one\n+two".into());
    let kept = |filter, change: Option<&Change>| {
        let selection = select(LinterFormat::Gcc, report, filter, change);
        (selection.findings.iter().map(|it| it.message.as_str()).collect::<String>(), selection.undecided)
    };
    let known = change(text(), None);
    for (filter, expected) in [
        (LinterFilter::Added, "b"),
        (LinterFilter::DiffContext, "ab"),
        (LinterFilter::File, "abc"),
        (LinterFilter::All, "edabc"),
    ] {
        assert_eq!(kept(filter, Some(&known)), (expected.to_owned(), 0));
    }
    assert_eq!(
        select(LinterFormat::Gcc, report, LinterFilter::Added, Some(&known)).unknown_paths,
        ["app/gone.c"]
    );
    assert_eq!(kept(LinterFilter::Added, None), ("edabc".to_owned(), 5));
    assert_eq!(
        kept(LinterFilter::Added, Some(&change(Patch::Unavailable("big".into()), None))),
        ("abc".to_owned(), 3)
    );
    assert_eq!(kept(LinterFilter::Added, Some(&change(text(), Some("more".into())))), ("edb".to_owned(), 2));
}

#[test]
fn positions_are_read_as_scripts_write_them() {
    for (line, place) in
        [(json!("3"), "top.c:3"), (json!(3.0), "top.c:3"), (json!(null), "top.c"), (json!(-1), "top.c")]
    {
        let range = json!({"start": {"line": line, "column": null}, "end": null});
        let entry = json!({"message": "m", "source": {"name": null}, "location": {"path": "../top.c", "range": range}});
        let eslint =
            json!([{"filePath": "../top.c", "messages": [{"severity": 1, "message": "m", "line": line}]}]);
        assert_eq!(read(LinterFormat::Rdjsonl, entry), [format!("{place} warning lint m")]);
        assert_eq!(read(LinterFormat::Eslint, eslint), [format!("{place} warning eslint m")]);
    }
    let unclear = r#"{"message": "m", "location": {"range": {"start": {"line": "n/a"}}}}"#;
    let error = LinterReport::read(&LinterFormat::Rdjsonl, unclear, "").unwrap_err();
    assert_eq!(error.to_string(), "line 1: expected the number of a line or a column");
}

#[test]
fn extreme_reports_cost_no_more_than_their_size() {
    let at_the_last_line = "--- ../top.c\n+++ - \n@@ -4294967295,0 +1 @@\n+x\n";
    assert_eq!(
        read(LinterFormat::Diff, at_the_last_line),
        ["top.c:4294967295 warning format The formatter would change this code."]
    );

    let deep = "/a".repeat(50_000);
    assert_eq!(read(LinterFormat::Gcc, format!("{deep}:1:1: m")), [format!("{deep}:1 warning lint m")]);

    let message = json!({"text": "{0}".repeat(50_000), "arguments": ["x".repeat(50_000)]});
    let found = read(LinterFormat::Sarif, json!({"runs": [{"results": [{"message": message}]}]}));
    assert_eq!(found[0].matches('x').count(), 100_000);
}

#[test]
fn half_an_emoji_does_not_spoil_a_report() {
    let message = r"\\\ud83d \ud83d\ude00 \\ud83d \uDE00";
    let eslint = format!(r#"[{{"filePath": "", "messages": [{{"severity": 2, "message": "{message}"}}]}}]"#);
    assert_eq!(read(LinterFormat::Eslint, eslint), [" error eslint \\\u{fffd} 😀 \\ud83d \u{fffd}"]);
}

#[test]
fn a_real_file_named_like_a_placeholder_is_located_and_filtered() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("webhook"), CODE).unwrap();
    let dirs = LinterDirs { roots: vec![root.path().to_owned()], working_dir: root.path().to_owned() };
    let select = |change: &Change| {
        let report = LinterReport::read(&LinterFormat::Gcc, "webhook:3:1: error: m", "").unwrap();
        report.select(&dirs, LinterFilter::Added, Some(change)).findings
    };
    let adds_it = Change { files: vec![ChangedFile::added("webhook", CODE.as_bytes())], ..Change::default() };
    assert_eq!(select(&adds_it)[0].location().as_deref(), Some("webhook:3"));
    assert_eq!(select(&Change::default()), []);
}
