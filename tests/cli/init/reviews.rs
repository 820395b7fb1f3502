//! Reviews with the configuration that `visor init` wrote.

use std::process::Command;

use serde_json::json;

use super::{found, init, install, project};

#[test]
fn a_rust_project_is_reviewed_and_a_build_broken_from_afar_fails() {
    let old = "pub fn old() -> u8 {\n    return one();\n}\n";
    let manifest = "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n";
    let project =
        project(&[("Cargo.toml", manifest), ("src/lib.rs", &format!("{old}fn one() -> u8 {{\n    1\n}}\n"))]);
    init(&project);
    // The run has another home, in which rustup would find no toolchain.
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let path = format!("{}/bin:{}", visor_host::text(&sysroot).trim(), std::env::var("PATH").unwrap());
    let review = |added: &str| {
        project.repo.write("src/lib.rs", format!("{old}{added}"));
        project.visor(&["-o", "json"]).env("PATH", &path).run()
    };

    let ran = review("fn one() -> u8 {\n    return 1;\n}\n").exits(0);
    assert_eq!(found(&ran, "clippy"), ["src/lib.rs:5 clippy/clippy::needless_return"]);
    let ran = review(
        "fn one() -> u8 {\n    u8::from(old() == old())\n}\npub fn f(a: u8) -> bool {\n    a == a\n}\n",
    );
    assert_eq!(found(&ran.exits(1), "clippy")[0], "src/lib.rs:8 clippy/clippy::eq_op");
    review("fn two() {}\n").exits(1).prints("cannot find function `one`");
}

#[test]
#[ignore = "needs ruff"]
fn a_python_project_is_reviewed() {
    let project = project(&[("app/a.py", "import os\n")]);
    init(&project);
    project.repo.write("app/a.py", "import os\n\nprint(missing)\n");
    let elsewhere = project.visor(&["-o", "json"]).dir(project.repo.path().join(".github")).run();
    assert_eq!(found(&elsewhere, "ruff"), ["app/a.py:3 ruff/F821"]);
    assert_eq!(found(&project.run(&[]).exits(1), "ruff"), ["app/a.py:3 ruff/F821"]);
    project.repo.write("app/vendor/b.py", "print(missing)\n");
    assert_eq!(found(&project.run(&["--event", "schedule"]), "ruff"), ["app/a.py:3 ruff/F821"]);
}

#[test]
#[ignore = "needs ruff"]
fn python_style_fails_a_review_only_by_the_projects_own_settings() {
    for (settings, code) in [
        (("pyproject.toml", "[tool.black]\n"), 0),
        (("pyproject.toml", "[tool.ruff.lint]\nselect = ['I']\n"), 1),
        (("app/ruff.toml", "lint.select = ['I']\n"), 1),
    ] {
        let project = project(&[("a.py", ""), settings]);
        init(&project);
        project.repo.write("app/b.py", "import sys\nimport os\n\nprint(sys)\n");
        let expected = if code == 0 { &[][..] } else { &["app/b.py:1 ruff/I001"] };
        assert_eq!(found(&project.run(&[]).exits(code), "ruff"), expected);
    }
}

#[test]
#[ignore = "needs eslint"]
fn our_rules_for_javascript_pass_over_built_code_and_comments_for_other_settings() {
    let code = "/* eslint-env node */
// eslint-disable-next-line react/prop-types
export const a = process.env;
// eslint-disable-next-line no-console
console.log(window);
// eslint-disable-next-line no-debugger
debugger;
";
    let built = ["dist/b.js", "web/vendor/c.js", "d.min.js"].map(|path| (path, "debugger;\n"));
    let project = project(&[&[("package.json", "{}"), ("a.js", code)], &built[..]].concat());
    init(&project);
    let ran = project.run(&["--event", "schedule"]).exits(0);
    assert_eq!(ran.step("eslint")["status"], "passed");
    assert_eq!(found(&ran, "eslint"), [""; 0]);
}

#[test]
#[ignore = "needs eslint"]
fn a_node_project_is_reviewed_by_its_own_rules_or_else_by_ours() {
    let own = ("eslint.config.mjs", "export default [{rules: {'prefer-const': 'error'}}];\n");
    for (settings, expected) in
        [(own, "a.js:2 eslint/prefer-const"), (("b.txt", ""), "a.js:3 eslint/use-isnan")]
    {
        let project = project(&[("package.json", "{}"), ("a.js", "const fs = require('fs');\n"), settings]);
        init(&project);
        project
            .repo
            .write("a.js", "const fs = require('fs');\nlet size = fs.size;\nconsole.log(size === NaN);\n");
        project.repo.write("view.jsx", "export const view = <p>Hello</p>;\n");
        assert_eq!(found(&project.run(&[]).exits(1), "eslint"), [expected]);
    }
}

#[test]
#[ignore = "needs shellcheck"]
fn shell_scripts_are_reviewed() {
    let project = project(&[("bin/my script.sh", "#!/bin/sh\n")]);
    init(&project);
    project
        .repo
        .write("bin/my script.sh", "#!/bin/sh\necho $1\n")
        .write("vendor/b.sh", "#!/bin/sh\necho $1\n");
    assert_eq!(found(&project.run(&[]).exits(0), "shellcheck"), ["bin/my script.sh:2 shellcheck/SC2086"]);
}

#[test]
#[ignore = "needs shellcheck"]
fn scripts_without_an_extension_are_reviewed_and_their_old_debt_is_not() {
    let old = "#!/usr/bin/env bash\necho $1\n";
    let project = project(&[("it's here", old), ("scripts/build", old), ("LICENSE", "echo $1\n")]);
    init(&project);
    project.repo.write("it's here", format!("{old}ls $2\n")).write("scripts/new", old);
    project.repo.write("scripts/VERSION", "1.0\n").write("scripts/tool", "#!/usr/bin/env python3\n");
    let expected = ["it's here:3 shellcheck/SC2086", "scripts/new:2 shellcheck/SC2086"];
    assert_eq!(found(&project.run(&[]).exits(0), "shellcheck"), expected);
}

#[test]
#[ignore = "needs actionlint"]
fn a_new_error_of_an_optional_linter_fails_the_run() {
    let job = "on: push\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      - run: 'true'\n        old: 1\n";
    let project = project(&[(".github/workflows/ci.yml", job)]);
    init(&project);
    assert_eq!(project.run(&[]).exits(0).step("actionlint")["filtered"], 1);
    project.repo.write(".github/workflows/ci.yml", format!("{job}    needs: nothing\n"));
    assert_eq!(
        found(&project.run(&[]).exits(1), "actionlint"),
        [".github/workflows/ci.yml:3 actionlint/job-needs"]
    );
}

#[test]
#[ignore = "needs mypy"]
fn a_type_error_is_found_in_a_file_that_the_change_does_not_touch() {
    let project = project(&[
        ("pyproject.toml", "[tool.mypy]\npretty = true\n"),
        ("app/__init__.py", "old: int = ''\n"),
        ("app/a.py", "size = 1\n"),
        ("app/b.py", "from app.a import size\n\ntotal: int = size\n"),
        ("tests/one/conftest.py", ""),
        ("tests/two/conftest.py", ""),
    ]);
    init(&project);
    project.repo.write("app/a.py", "size = '1'\n");
    assert_eq!(found(&project.run(&[]).exits(1), "mypy"), ["app/b.py:3 mypy/assignment"]);
}

#[test]
fn only_the_touched_members_of_a_workspace_are_linted() {
    let manifest = json!({"scripts": {"lint": "eslint --fix 'packages/**/*.js'"}}).to_string();
    let project = project(&[
        ("package.json", &manifest),
        ("pnpm-workspace.yaml", "packages: [packages/*]\n"),
        ("eslint.config.js", ""),
        ("packages/a/package.json", "{}"),
        ("packages/[b], c/package.json", "{}"),
    ]);
    install(&project, "node_modules/.bin/eslint", r#"echo "$1" >> "$TRACE"; echo '[]'"#);
    init(&project);
    project.repo.write("packages/a/README.md", "Words\n").write("packages/[b], c/c.js", "");
    project.run(&[]).exits(0).traces(&["packages/[b], c/**/*.js"]);
    project.repo.write("eslint.config.js", "// Stricter\n");
    project.run(&[]).exits(0);
    // Each member runs, and so does the step for those that are added later.
    assert_eq!(project.trace().len(), 4);
}

#[test]
#[ignore = "needs node"]
fn an_audit_counts_only_the_advisories_that_the_change_brings_in() {
    let lock = |names: &[&str]| {
        let entry = |name: &&str| {
            let via = json!({"name": name, "title": "Overflow", "severity": "high", "url": "https://example.com/1"});
            (name.to_string(), json!({"via": [via, "another"]}))
        };
        format!(
            "{:#}\n",
            json!({"vulnerabilities": names.iter().map(entry).collect::<serde_json::Map<_, _>>()})
        )
    };
    let project = project(&[("package.json", "{}"), ("package-lock.json", &lock(&["old"]))]);
    // This npm asks no registry. Its report is the lock file.
    install(&project, ".venv/npm", "cat package-lock.json; exit 1");
    let path = format!("{}/.venv:{}", project.repo.path().display(), std::env::var("PATH").unwrap());
    let review = || project.visor(&["-o", "json"]).env("PATH", &path).run();
    init(&project);
    assert_eq!(review().exits(0).step("audit")["status"], "skipped");

    project.repo.write("package-lock.json", lock(&["old", "added"]));
    let ran = review().exits(1);
    assert_eq!(found(&ran, "audit").len(), 1);
    ran.prints("added: Overflow, https://example.com/1");
    project.repo.write("package-lock.json", r#"{"message": "the registry is down"}"#);
    assert_eq!(review().exits(0).step("audit")["tolerated"], true);
}
