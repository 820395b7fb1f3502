use visor_change::{ChangedFile, FileStatus, Patch};
use visor_host::MemoryFiles;

use super::*;
use crate::Severity;

type Files<'a> = &'a [(&'a str, &'a str)];

/// A linter that reports each word that starts with `bad`, and quotes the word and its line's number.
fn lint(files: Files) -> Vec<FindingOutline> {
    let dirs = LinterDirs { roots: Vec::new(), working_dir: "".into() };
    let mut found = Vec::new();
    for (path, text) in files {
        for (line, text) in (1..).zip(text.lines()) {
            for word in text.split(' ').filter(|word| word.starts_with("bad")) {
                let message = format!("`{word}` on line {line} of {path}");
                found.push(FindingOutline::of(
                    &Finding::new(*path, line, "r", Severity::Error, message),
                    "",
                    &dirs,
                ));
            }
        }
    }
    found
}

/// Returns the places of the new findings, and whether the base has to be linted to know them.
fn compare(before: Files, after: Files, renamed: Option<(&str, &str)>) -> (Vec<String>, bool) {
    let source = |files: Files| files.iter().copied().collect::<MemoryFiles>();
    let mut change = Change::default();
    for (path, old) in before {
        let new = after.iter().find(|(name, _)| name == path).map_or("", |(_, text)| text);
        let patch = similar::TextDiff::from_lines(*old, new).unified_diff().to_string();
        change.files.push(ChangedFile::new(*path, FileStatus::Modified, Patch::Text(patch)));
    }
    for (path, text) in after.iter().filter(|(path, _)| before.iter().all(|(old, _)| old != path)) {
        change.files.push(ChangedFile::added(*path, text.as_bytes()));
    }
    if let Some((old, new)) = renamed {
        let file = ChangedFile::new(new, FileStatus::Renamed, Patch::Text(String::new()));
        change.files = vec![ChangedFile { old_path: Some(old.to_owned()), ..file }];
    }
    let (base, head, findings) = (source(before), source(after), lint(after));
    let mut comparison = BaseComparison::new(&base, &head, &change);
    let is_old = comparison.find_old(&findings, &lint(before));
    let new = findings.iter().zip(is_old).filter(|(_, is_old)| !is_old);
    (
        new.map(|(it, _)| format!("{}:{}", it.file, it.line)).collect(),
        !comparison.are_all_in_new_code(&findings),
    )
}

#[test]
fn only_what_an_edit_of_one_file_caused_is_new() {
    for (case, before, after, new, needs_base) in [
        ("shifted", "a\nbad\n", "a\nb\nbad\n", &[][..], true),
        ("on an edited line", "a\nx bad\n", "a\ny bad\n", &[], true),
        ("moved alone", "a\nx bad\nb\nc\n", "a\nb\nc\nx bad\n", &[], true),
        ("moved in a block", "a\nf\n bad\n g\n1\n2\n3\n4\n", "a\n1\n2\n3\n4\n f\n  bad\n  g\n", &[], true),
        (
            "short, and made anew elsewhere",
            "a\n bad\nb\nc\n ok\nd\n",
            "a\n ok\nb\nc\n bad\nd\n",
            &["f:5"],
            true,
        ),
        ("with other line endings", "a\nbad\n", "a\r\nbad\r\n", &[], true),
        (
            "formatted",
            "a\n 'b'\n x bad\n c\n y bad\n",
            "a\n  \"b\"\n  x bad\n  c\n  y  bad\n  z bad\n",
            &["f:6"],
            true,
        ),
        ("appended", "a\n", "a\nbad\n", &["f:2"], false),
        ("in place of good code", "a\nb\n", "a\nbad\n", &["f:2"], true),
        ("copied", "a\nbad\nb\n", "a\nbad\nb\nbad\n", &["f:4"], true),
        ("another name", "a\nbad1\n", "a\nbad2\n", &["f:2"], true),
        ("twice on a line", "a\nbad\n", "a\nbad bad\n", &["f:2"], true),
        ("fixed here, made there", "a\nx bad\nb\n", "a\nx\nb\ny bad\n", &["f:4"], false),
        ("beside an old one", "a\nx bad\nb\n", "a\ny bad\n x bad\nb\n", &["f:2"], true),
        ("about the whole file", "x bad\n", "y bad\nx\n", &[], true),
    ] {
        let (found, is_needed) = compare(&[("f", before)], &[("f", after)], None);
        assert_eq!(
            (found.iter().map(String::as_str).collect(), is_needed),
            (new.to_vec(), needs_base),
            "{case}"
        );
    }
}

#[test]
fn an_old_finding_follows_its_code_to_another_file() {
    let before = [("src/one", "a\nx bad\n")];
    assert_eq!(compare(&before, &[("src/two", "a\nx bad\n")], Some(("src/one", "src/two"))), (vec![], true));
    assert_eq!(compare(&before, &[("src/one", ""), ("src/two", "a\nx bad\n")], None), (vec![], true));
    let unrelated = compare(&before, &[("src/one", ""), ("src/two", "b\nx bad\nc\n")], None);
    assert_eq!(unrelated, (vec!["src/two:2".to_owned()], true));
    let copied = compare(&before, &[before[0], ("src/two", "x bad\n")], None);
    assert_eq!(copied, (vec!["src/two:1".to_owned()], true));
    assert_eq!(compare(&[], &before, None), (vec!["src/one:2".to_owned()], false));
}

#[test]
fn a_number_within_an_id_or_a_version_tells_findings_apart() {
    let dirs = LinterDirs { roots: Vec::new(), working_dir: "".into() };
    let kind = |text: &str| FindingOutline::of(&Finding::system("r", Severity::Error, text), "", &dirs).kind;
    assert_ne!(kind("CVE-2030-1"), kind("CVE-2030-2"));
    assert_ne!(kind("left-pad 1.2.3"), kind("left-pad 1.2.4"));
    assert_eq!(kind("too long (90 > 88)."), kind("too long (120 > 88)."));
}
