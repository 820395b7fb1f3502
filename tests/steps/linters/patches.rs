//! A formatter's edits to a file are applied together or not at all, unless they are independent.

use super::{change, project};

/// Returns the file after `--fix`, when the change turns `before` into `after` and the formatter proposes
/// `formatted`.
fn fixed(before: &str, after: &str, formatted: &str) -> String {
    let project = project("diff -U0 a.py - < formatted", "diff");
    project.repo.write("formatted", formatted);
    change(&project, "a.py", before, after);
    project.run(&["--fix"]).exits(0).prints("lint/format");
    project.repo.read("a.py")
}

#[test]
fn half_of_a_move_or_of_a_new_indentation_is_not_applied() {
    let imports = "import os\nimport re\nimport abc\n";
    assert_eq!(fixed("import os\nimport re\n", imports, "import abc\nimport os\nimport re\n"), imports);
    let code = "def f(xs):\n  for x in xs:\n    g(x)\n\n  return 2\n";
    assert_eq!(fixed(&code.replace('2', "1"), code, &code.replace("  ", "    ")), code);
    let quoted = "a = '''\ntext\n'''  # new\n";
    assert_eq!(fixed("a = '''\ntext\n'''\n", quoted, &quoted.replace('\'', "\"")), quoted);
}

#[test]
fn edits_that_all_lie_in_the_change_are_applied_as_one() {
    let sorted = "import abc\nimport os\nimport re\n";
    assert_eq!(fixed("", "import os\nimport re\nimport abc\n", sorted), sorted);
}

#[test]
fn spacing_quotes_and_wrapping_are_fixed_apart_from_old_debt() {
    let (old, new) = ("if a:\n  b\n\n", "x = f(\n    \"a\",\n    1,\n)\n");
    let formatted = format!("if a:\n    b\n\n{new}");
    assert_eq!(fixed(old, &format!("{old}x=f('a',1)\n"), &formatted), format!("{old}{new}"));
}

#[test]
#[ignore = "needs ruff"]
fn ruffs_patch_gives_only_safe_fixes_however_it_was_asked_for_others() {
    for (exec, settings) in [("ruff check --diff", "unsafe-fixes = true"), ("make -s", "")] {
        let project = project(exec, "diff");
        project.repo.write("ruff.toml", format!("{settings}\nlint.select = ['F', 'E711']\n"));
        project.repo.write("Makefile", "all:\n\truff check -q --unsafe-fixes --diff\n");
        project.repo.write("safe.py", "import os\nx = 1\n").write("unsafe.py", "print(id == None)\n");
        project.run(&["--fix"]).exits(0);
        assert_eq!(
            ["safe.py", "unsafe.py"].map(|it| project.repo.read(it)),
            ["x = 1\n", "print(id == None)\n"]
        );
    }
}
