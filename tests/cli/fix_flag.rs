//! `--fix` applies the suggested fixes and changes nothing else.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::Project;

fn fix(file: &str, lines: [u32; 2], replacement: &str) -> Value {
    json!({"file": file, "line": lines[0], "endLine": lines[1], "message": "m", "replacement": replacement})
}

/// A project whose step runs `first`, and then reports `fixes`.
fn project(first: &str, fixes: &[Value]) -> Project {
    let exec = json!(format!("{first}\ncat fixes.json"));
    let project = Project::with_config(&format!("steps:\n  lint: {{type: command, exec: {exec}}}\n"));
    project.repo.write("fixes.json", json!(fixes).to_string());
    project
}

#[test]
fn fixes_that_grow_and_shrink_all_land_and_an_overlap_is_left() {
    let fixes = [
        fix("a", [1, 1], "one\nand a half\n"),
        fix("a", [2, 3], "two"),
        fix("a", [3, 4], "x"),
        fix("a", [5, 5], "five"),
    ];
    let project = project("", &fixes);
    project.repo.write("a", "1\n2\n3\n4\n5");
    project.run(&[]).exits(0);
    assert_eq!(project.repo.read("a"), "1\n2\n3\n4\n5");
    project
        .run(&["--fix"])
        .exits(0)
        .logs("Fixed a:2-3 (lint/command)")
        .logs("Did not fix a:3-4 (lint/command): it overlaps another fix")
        .logs("Applied 3 of 4 suggestions.");
    assert_eq!(project.repo.read("a"), "one\nand a half\ntwo\n4\nfive");
}

#[test]
fn line_endings_encodings_and_modes_are_kept() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let files: [(&str, Vec<u8>, Vec<u8>); 4] = [
        ("marked", "\u{feff}old\r\né\r\n".into(), "\u{feff}a\r\nb\r\né\r\n".into()),
        ("mixed", "old\nx\r\n".into(), "a\nb\nx\r\n".into()),
        ("latin", b"old\n\xE9\n".into(), b"a\nb\n\xE9\n".into()),
        ("wide", utf16("\u{feff}old\r\né"), utf16("\u{feff}a\r\nb\r\né")),
    ];
    let mut fixes: Vec<_> = files.iter().map(|(name, ..)| fix(name, [1, 1], "a\nb")).collect();
    fixes.push(fix("latin", [2, 2], "è"));
    let project = project("", &fixes);
    for (name, before, _) in &files {
        project.repo.write(name, before);
        fs::set_permissions(project.repo.path().join(name), Permissions::from_mode(0o750)).unwrap();
    }
    project.run(&["--fix"]).logs("latin:2 (lint/command): the file's encoding cannot be kept");
    for (name, _, after) in files {
        let path = project.repo.path().join(name);
        assert_eq!(fs::read(&path).unwrap(), after, "{name}");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o750);
    }
}

#[test]
fn lines_that_were_edited_during_the_run_are_left_alone() {
    let edit = r#"printf 'mine\n2\n' > "$VISOR_ORIGINAL_WORKDIR/a""#;
    let project = project(edit, &[fix("a", [1, 1], "one"), fix("a", [2, 2], "two"), fix("a", [9, 9], "x")]);
    project.repo.write("a", "1\n2\n");
    project.run(&["--fix"]).logs("Did not fix a:1 (lint/command): its lines are not what the step saw");
    assert_eq!(project.repo.read("a"), "mine\ntwo\n");
}

#[test]
fn nothing_is_written_outside_the_repository_or_through_a_link() {
    let project = project("", &[]);
    let outside = project.scratch("outside");
    fs::write(&outside, "x\n").unwrap();
    project.repo.write("real/a", "x\n");
    symlink(&outside, project.repo.path().join("link")).unwrap();
    symlink("real", project.repo.path().join("folder")).unwrap();
    let paths = [outside.to_str().unwrap(), "../outside", "link", "folder/a", ".git/HEAD"];
    project.repo.write("fixes.json", json!(paths.map(|path| fix(path, [1, 1], "changed"))).to_string());
    project.run(&["--fix"]).logs("outside the repository").logs("through a link").logs("Applied 0 of 5");
    assert_eq!(fs::read_to_string(outside).unwrap() + &project.repo.read("real/a"), "x\nx\n");
}

#[test]
fn a_secret_is_never_replaced_by_its_mask() {
    let code = "key = 'correct-horse'\n/*** old ***/\n";
    let project =
        project("", &[fix("a", [1, 1], "KEY = 'correct-horse'"), fix("a", [2, 2], "/*** new ***/")]);
    project.repo.write("a", code);
    project.visor(&["--fix"]).env("API_TOKEN", "correct-horse").run().logs("it holds a masked secret");
    assert_eq!(project.repo.read("a"), code.replace("old", "new"));
}

#[test]
fn tabs_are_never_mixed_with_spaces_but_a_whole_file_may_be_converted() {
    let code = "def f():\n\ta\n\tb\n";
    let fixes = [
        fix("part", [2, 2], "    a"),
        fix("only", [2, 2], "    cc -Wall"),
        fix("whole", [2, 2], "    a"),
        fix("whole", [3, 3], "    b"),
    ];
    let project = project("", &fixes);
    project.repo.write("part", code).write("whole", code).write("only", "all:\n\tcc\n");
    project.run(&["--fix"]).exits(0);
    let expected = [code, "all:\n\tcc\n", "def f():\n    a\n    b\n"];
    assert_eq!(["part", "only", "whole"].map(|file| project.repo.read(file)), expected);
}
