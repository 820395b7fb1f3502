//! Which steps `visor init` writes for a project's settings, scripts and layout.

use serde_json::json;

use super::{assert_valid, bare_path, init, install, project, steps};
use crate::support::Project;

/// Describes each generated step as `name: command`, without the variables that the command starts with.
pub fn commands(project: &Project) -> Vec<String> {
    let variables = regex::regex!(r#"PATH=\S+\s|GOFLAGS="[^"]*" "#);
    let describe = |(name, step): (String, serde_json::Value)| {
        format!("{name}: {}", variables.replace(step["exec"].as_str().unwrap(), "").trim_end())
    };
    steps(project).into_iter().map(describe).collect()
}

#[track_caller]
pub fn assert_commands(files: &[(&str, &str)], starts: &[&str]) -> Project {
    let project = project(files);
    project.visor(&["init"]).env("PATH", bare_path(&project)).run().exits(0);
    assert_valid(&project);
    let written = commands(&project);
    let all_fit = written.iter().zip(starts).all(|(command, start)| command.starts_with(start));
    assert!(all_fit && written.len() == starts.len(), "{written:#?} do not start with {starts:#?}");
    project
}

#[test]
fn a_script_runs_as_it_is_only_if_it_neither_writes_nor_watches() {
    for (scripts, expected) in [
        (json!({"lint": "eslint src"}), &["eslint: npm run --silent lint -- --format json"][..]),
        (
            json!({"lint": "eslint --fix -f stylish \"a b\" --cache"}),
            &["eslint: eslint \"a b\" --format json"],
        ),
        (json!({"lint": "eslint .", "prelint": "prettier --write ."}), &["eslint: eslint . --format json"]),
        (
            json!({"lint": "npm run js -- --fix && npm run lint", "js": "npx eslint lib"}),
            &["eslint: eslint lib --format json"],
        ),
        (json!({"check": "biome check --write ."}), &["biome: biome check . --reporter=github"]),
        (
            json!({"lint": "run-p lint:*", "lint:a": "oxlint --fix src"}),
            &["oxlint: oxlint src --format github"],
        ),
        (
            json!({"typecheck": "tsc --watch && cd e2e && tsc -p a.json"}),
            &["tsc: tsc --noEmit --pretty false\ntsc -p e2e/a.json --noEmit"],
        ),
        (
            json!({"check": "svelte-kit sync && svelte-check"}),
            &["svelte-check: svelte-kit sync && svelte-check --output"],
        ),
        (
            json!({"lint": "eslint --rule '{{ a }}: {% b'  --fix"}),
            &["eslint: eslint --rule '{{ \"{{\" | raw }} a }}"],
        ),
        (json!({"test": "standard --fix lib && tsc && tape t.js"}), &["standard: standard lib --verbose"]),
        (json!({"lint": "node tools/lint.js"}), &["lint: npm run --silent lint"]),
        (json!({"lint": "node tools/lint.js --fix"}), &[]),
        (json!({"lint": "prettier -w .", "check": "vitest", "typecheck": "vue-cli-service lint"}), &[]),
    ] {
        assert_commands(&[("package.json", &format!("\u{feff}{}", json!({"scripts": scripts})))], expected);
    }
}

#[test]
fn what_gets_no_step_is_named() {
    let manifest =
        json!({"scripts": {"lint": "prettier --check . && eslint --max-warnings 0 ."}}).to_string();
    let project = project(&[("package.json", &manifest)]);
    init(&project).prints("got no step: `prettier`");
    assert_eq!(steps(&project)["eslint"]["fail_if"], "output.issues.length > 0");
}

#[test]
fn a_workspaces_members_get_steps_but_its_samples_do_not() {
    let root =
        json!({"workspaces": ["apps/*", "apps/*/test/*"], "scripts": {"lint": "turbo lint"}}).to_string();
    let member = r#"{"scripts": {"lint": "eslint ."}}"#;
    let files = [
        ("package.json", &*root),
        ("eslint.config.js", ""),
        ("tsconfig.json", "{}"),
        ("apps/a/package.json", member),
        ("apps/a/test/app/package.json", member),
        ("apps/a/template-vue/package.json", member),
        ("apps/template-engine/package.json", "{}"),
        ("apps/template-engine/tsconfig.json", "{}"),
        ("apps/template-engine/a.ts", ""),
    ];
    let expected = [
        "eslint: eslint . --ignore-pattern 'apps/template-engine/**' --ignore-pattern 'apps/a/**' ",
        "eslint-apps-template-engine: eslint apps/template-engine ",
        "eslint-apps-a: npm run --silent lint",
        "tsc-apps-template-engine: tsc --noEmit",
    ];
    let project = assert_commands(&files, &expected);
    assert_eq!(steps(&project)["eslint-apps-a"]["paths"], json!(["apps/a/", "!*.md", "/eslint.config.js"]));
}

#[test]
fn yarn_without_node_modules_starts_the_linter_itself() {
    let manifest = r#"{"scripts": {"lint": "eslint ."}}"#;
    let files = [("package.json", manifest), ("yarn.lock", "# Generated\n__metadata:\n")];
    assert_commands(&files, &["eslint: yarn run -T eslint .", "audit: osv-scanner scan"]);
}

#[test]
fn python_is_checked_by_the_tools_that_it_has_settings_for() {
    for (settings, expected) in [
        (("setup.cfg", "[flake8]\r\nmax-line-length = 100\r\n"), &["flake8: flake8 "][..]),
        ((".pylintrc", ""), &["pylint: pylint "]),
        (
            ("pyproject.toml", "[tool]\nruff.fix = true\npylint = {}\n"),
            &["ruff: ruff check --no-cache --no-fix"],
        ),
        (("pyrightconfig.json", "{}"), &["ruff: ", "pyright: pyright"]),
        (
            ("Makefile", "lint:\n\t@uv run mypy --pretty --strict app\n"),
            &["ruff: ", "mypy: mypy --no-pretty --strict app"],
        ),
    ] {
        assert_commands(&[("app/a.py", ""), settings], expected);
    }
}

#[test]
fn the_members_of_a_uv_workspace_use_its_environment() {
    let project = project(&[
        ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['libs/*']\n"),
        ("uv.lock", "[[package]]\nname = \"mypy\"\n"),
        ("libs/a/pyproject.toml", "[tool.mypy]\n"),
        ("libs/a/src/a/__init__.py", ""),
    ]);
    install(&project, ".venv/bin/mypy", r#"echo "$@" >> "$TRACE""#);
    init(&project);
    project.repo.write("libs/a/src/a/b.py", "");
    project.run(&["--check", "mypy-libs-a"]).exits(0).traces(&["--no-pretty src"]);
    assert!(project.repo.read(super::WORKFLOW).contains("uv sync --frozen"));
}

#[test]
fn cargo_is_run_as_its_alias_says_and_for_packages_outside_the_workspace_too() {
    let alias = "[alias]\nlint = 'clippy --fix --all-features -- -D warnings -Dclippy::pedantic'\n";
    let files = [
        ("Cargo.toml", "[workspace]\nexclude = ['tools/']\n"),
        (".cargo/config.toml", alias),
        ("a/Cargo.toml", "[package]\n"),
        ("a/tests/broken/Cargo.toml", "[workspace]\n"),
        ("tools/b/Cargo.toml", "[package]\n"),
    ];
    let command = "cargo clippy --quiet --message-format json --all-features -- -W clippy::pedantic";
    let project = assert_commands(&files, &[&format!("clippy: {command}"), "clippy-tools-b: "]);
    assert!(steps(&project)["clippy"]["fail_if"].is_string());
}

#[test]
fn benchmarks_that_need_a_nightly_compiler_are_not_built() {
    let files = [("Cargo.toml", "[package]\n"), ("benches/a.rs", "#![feature(test)]\n")];
    assert_commands(
        &files,
        &["clippy: cargo clippy --quiet --message-format json --workspace --bins --tests"],
    );
}

#[test]
fn go_modules_get_steps_only_if_they_have_code() {
    let files = [
        ("go.work", "use (\n\t./a // ./b\n)\n"),
        ("a/go.mod", ""),
        ("a/a.go", "//go:build !windows\npackage a\n"),
        ("b/go.mod", ""),
        ("b/b.go", "package b\n"),
        ("docs/go.mod", ""),
        ("tools/go.mod", ""),
        ("tools/tools.go", "//go:build tools\r\npackage tools\r\n"),
    ];
    assert_commands(&files, &["go-vet-a: go vet ./...", "go-vet-b: GOWORK=off go vet ./..."]);
}

#[test]
fn go_vet_stands_in_while_golangci_lint_is_missing() {
    let files = [("vendor.mod", ""), ("a.go", "package a\n"), (".golangci.yml", "version: '2'\n")];
    let link = "ln -s vendor.mod go.mod";
    let project = assert_commands(&files, &[&format!("golangci-lint: {link}"), &format!("go-vet: {link}")]);
    let steps = steps(&project);
    assert!(steps["golangci-lint"]["exec"].as_str().unwrap().contains("--output.checkstyle.path stdout"));
    assert_eq!(steps["golangci-lint"]["continue_on_failure"], true);
    assert!(steps["go-vet"]["continue_on_failure"].is_null());
}

#[test]
fn a_page_about_dockerfiles_is_not_one() {
    assert_commands(&[("man/Dockerfile.5.md", ""), ("testdata/Dockerfile", "")], &[]);
    assert_commands(&[("build/api.Dockerfile", "")], &["hadolint: "]);
}
