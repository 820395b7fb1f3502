//! `visor init` follows the way in which a project runs its linters, or says that it cannot.

use serde_json::json;

use super::detection::{assert_commands, commands};
use super::{WORKFLOW, bare_path, init, install, project, steps};

#[test]
fn each_call_in_a_makefile_is_followed() {
    let makefile = "SRC := app\nlint: more ## Lint\n\tflake8 $(SRC)\n\n\tflake8 --max-line-length=120 $(UNSET)\n\
                    more:\n\tls | xargs pylint\n\tcd api && ruff check --select I --fix . && ruff check --ignore F401 .\n";
    let project = project(&[("Makefile", makefile), ("app/a.py", ""), ("api/a.py", "")]);
    init(&project)
        .prints("$(UNSET)` in Makefile could not be copied whole")
        .prints("`ls | xargs pylint` in Makefile could not be followed");
    let written = commands(&project);
    let ends = ["--select I .", "--ignore F401 .", " app", "=120 --extend-exclude .venv,venv,node_modules"];
    assert!(
        written.len() == 4 && written.iter().zip(ends).all(|(it, end)| it.ends_with(end)),
        "{written:#?}"
    );
    assert_eq!(steps(&project)["ruff-api"]["working_directory"], "{{ repositoryRoot }}/api");
}

#[test]
fn hooks_give_arguments_and_the_workflow_keeps_versions_and_plugins() {
    let hooks = "repos:\n- rev: abc123 # frozen: 7.0.0\n  hooks:\n  - {id: flake8, args: [--max-line-length=120], exclude: old}\n";
    let manifest = "[dependency-groups]\ndev = ['ruff == 0.4.1', 'flake8-bugbear>=24']\n[tool.ruff]\n";
    let project = project(&[(".pre-commit-config.yaml", hooks), ("pyproject.toml", manifest), ("a.py", "")]);
    init(&project).prints("do not follow its hook's `exclude`");
    assert!(commands(&project)[1].contains(" --max-line-length=120 "));
    let workflow = project.repo.read(WORKFLOW);
    assert!(workflow.contains("pipx install ruff==0.4.1\n"), "{workflow}");
    assert!(workflow.contains("pipx install flake8==7.0.0 && pipx inject flake8 'flake8-bugbear>=24'"));
}

#[test]
fn mypy_checks_the_modules_beside_the_packages() {
    let project = project(&[("mypy.ini", ""), ("lib/__init__.py", ""), ("setup.py", ""), ("tools/a.py", "")]);
    install(&project, ".venv/bin/mypy", r#"echo "$@" >> "$TRACE""#);
    init(&project).prints("which are no packages: tools.");
    project.repo.write("main.py", "");
    project.run(&["--check", "mypy"]).exits(0).traces(&["--no-pretty lib ./main.py"]);
}

#[test]
fn the_roots_script_covers_a_member_that_is_added_later() {
    let root =
        json!({"workspaces": ["packages/*"], "scripts": {"lint": "eslint 'packages/**/*.js'"}}).to_string();
    let files = [("package.json", &*root), ("packages/a/package.json", "{}"), ("packages/a/a.js", "")];
    let rest = "eslint: eslint 'packages/**/*.js' --ignore-pattern 'packages/a/**' --no-error";
    let project = assert_commands(&files, &[rest, "eslint-a: "]);
    assert_eq!(steps(&project)["eslint"]["paths"].as_array().unwrap().last().unwrap(), "!packages/a/");
}

#[test]
fn a_packages_dependencies_decide_which_tools_it_must_have() {
    let native = r#"{"devDependencies": {"oxlint": "1", "@typescript/native-preview": "7"}}"#;
    let files = [
        ("a/package.json", native),
        ("a/tsconfig.json", "{}"),
        ("a/a.ts", ""),
        ("b/package.json", "{}"),
        ("b/tsconfig.json", "{}"),
        ("b/b.ts", ""),
    ];
    let steps = steps(&assert_commands(&files, &["oxlint-a: oxlint", "tsgo-a: tsgo", "tsc-b: tsc"]));
    assert!(steps["tsgo-a"]["continue_on_failure"].is_null());
    assert_eq!(steps["tsc-b"]["continue_on_failure"], true);
}

#[test]
fn skipped_examples_with_a_linter_are_named_briefly() {
    let dirs = ["examples/a", "examples/b", "examples/c", "playground", "tests/a"];
    let paths = dirs.map(|dir| format!("{dir}/package.json"));
    let project = project(&paths.each_ref().map(|it| (it.as_str(), r#"{"scripts": {"lint": "eslint"}}"#)));
    init(&project).prints("script: examples/a, examples/b, examples/c and 1 more.");
}

#[test]
fn plug_and_play_counts_as_installed_and_audits_are_named_after_their_lock_files() {
    let project = project(&[
        ("package.json", r#"{"scripts": {"lint": "eslint ."}}"#),
        ("eslint.config.js", ""),
        ("yarn.lock", "# Generated\n__metadata:\n"),
        (".pnp.cjs", ""),
        ("pyproject.toml", ""),
        ("uv.lock", ""),
    ]);
    let ran = project.visor(&["init"]).env("PATH", bare_path(&project)).run().exits(0);
    assert!(!ran.stdout.contains("`eslint` is not installed"));
    ran.prints("eslint, audit-yarn, audit-uv.");
}
