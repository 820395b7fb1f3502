//! `visor init`: the files that it writes or keeps.

mod detection;
mod habits;
mod reviews;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Project, RunOutput};

const WORKFLOW: &str = ".github/workflows/visor.yml";

/// The files of a repository that has each kind of project, in layouts that are hard to detect.
const MONOREPO: [(&str, &str); 18] = [
    ("Cargo.toml", "[workspace]\nmembers = ['core']\n"),
    ("core/Cargo.toml", "[package]\n"),
    ("core/fuzz/Cargo.toml", "[package]\n[workspace]\n"),
    ("my \"api\": é/pyproject.toml", ""),
    ("my \"api\": é/src/a.py", ""),
    ("package.json", r#"{"devDependencies": {"eslint": "*", "typescript": "*"}}"#),
    ("pnpm-lock.yaml", ""),
    ("apps/web/package.json", "{}"),
    ("apps/web/eslint.config.js", ""),
    ("apps/web/tsconfig.json", r#"{"references": []}"#),
    ("apps/web/src/a.js", ""),
    ("apps-web/package.json", "{"),
    ("apps-web/package-lock.json", "{}"),
    ("apps-web/a.js", ""),
    ("svc/go.mod", "module svc\n"),
    ("svc/main.go", "package main\n"),
    ("svc/run.sh", ""),
    (".nvmrc", "22\n"),
];

fn project(files: &[(&str, &str)]) -> Project {
    let project = Project::new();
    for (path, text) in files {
        project.repo.write(path, text);
    }
    project.repo.commit("Add the code");
    project
}

fn init(project: &Project) -> RunOutput {
    project.visor(&["init"]).run().exits(0)
}

fn yaml(project: &Project, path: &str) -> Value {
    serde_yaml::from_str(&project.repo.read(path)).unwrap()
}

/// Describes each step of the generated workflow by its action, or by its command and folder.
fn workflow_steps(project: &Project) -> Vec<String> {
    let describe = |step: &Value| {
        let words = [
            step["name"].as_str().or(step["run"].as_str()),
            step["uses"].as_str(),
            step["working-directory"].as_str(),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(" in ")
    };
    yaml(project, WORKFLOW)["jobs"]["visor"]["steps"].as_array().unwrap().iter().map(describe).collect()
}

#[track_caller]
fn assert_valid(project: &Project) {
    let document = project.visor(&["validate", "--output", "json"]).run().exits(0).json();
    assert_eq!(document["diagnostics"], json!([]));
}

/// Returns the generated steps by name, each with the keys that it shares with the others.
fn steps(project: &Project) -> serde_json::Map<String, Value> {
    let mut config: serde_yaml::Value = serde_yaml::from_str(&project.repo.read("visor.yaml")).unwrap();
    config.apply_merge().unwrap();
    serde_json::to_value(&config["steps"]).unwrap().as_object().cloned().unwrap_or_default()
}

/// Writes a shell script that git ignores, to stand in for a program.
fn install(project: &Project, path: &str, script: &str) {
    project
        .repo
        .write(".git/info/exclude", "node_modules\n.venv\n")
        .write(path, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(project.repo.path().join(path), fs::Permissions::from_mode(0o755)).unwrap();
}

fn found(ran: &RunOutput, step: &str) -> Vec<String> {
    let describe = |it: &Value| format!("{}:{} {}", it["file"], it["line"], it["ruleId"]).replace('"', "");
    let step = ran.step(step);
    step["issues"].as_array().unwrap().iter().filter(|it| it["file"] != "system").map(describe).collect()
}

/// A `PATH` with a shell and no linter.
fn bare_path(project: &Project) -> std::path::PathBuf {
    let bin = project.scratch("bin");
    fs::create_dir(&bin).unwrap();
    symlink("/bin/sh", bin.join("sh")).unwrap();
    bin
}

#[test]
fn each_project_gets_its_linter_at_the_root_even_from_a_subfolder() {
    let project = project(&MONOREPO);
    let ran = project.visor(&["init"]).dir(project.repo.path().join("svc")).run().exits(0);
    ran.prints("Wrote visor.yaml").prints("Wrote .github/workflows/visor.yml").prints("Next:");
    assert_valid(&project);

    let written = steps(&project);
    assert!(written.values().all(|step| step["findings"]["filter"] == "new" && step["paths"].is_array()));
    let steps: Vec<_> = written
        .iter()
        .map(|(name, step)| {
            (&**name, step["working_directory"].as_str().unwrap().trim_start_matches("{{ repositoryRoot }}"))
        })
        .collect();
    let expected = [
        ("clippy", ""),
        ("clippy-core-fuzz", "/core/fuzz"),
        ("ruff-my-api", "/my \"api\": é"),
        ("eslint-apps-web", "/apps/web"),
        ("tsc-apps-web", "/apps/web"),
        ("eslint-apps-web-2", "/apps-web"),
        ("go-vet-svc", "/svc"),
        ("shellcheck", ""),
        ("audit-apps-web", "/apps-web"),
        ("audit", ""),
    ];
    assert_eq!(steps, expected);
    assert_eq!(
        workflow_steps(&project),
        [
            "actions/checkout@v5",
            "Check out the pull request, unless it is a fork's",
            "rustup component add clippy",
            "rustup component add clippy in core/fuzz",
            "pipx install ruff",
            "actions/setup-node@v6",
            "npx --yes corepack pnpm install --frozen-lockfile",
            "npm ci in apps-web",
            "actions/setup-go@v6",
            "npm install --global pnpm",
            "probelabs/visor/native@v1",
        ]
    );
}

#[test]
fn ignored_and_vendored_code_gets_no_linter() {
    let project = project(&[
        (".gitignore", "scratch/\n"),
        (".gitattributes", "libs/** linguist-vendored\n"),
        ("scratch/a.py", ""),
        ("libs/z/Cargo.toml", ""),
        ("web/vendor/x/go.mod", ""),
        ("node_modules/x/install.sh", ""),
        ("{{ name }}/Cargo.toml", ""),
        ("docs/theme.js", ""),
    ]);
    project.repo.write("module/.git", "gitdir: elsewhere").write("module/a.py", "");
    init(&project).prints("No language here has a linter");
    assert_valid(&project);
    assert_eq!(workflow_steps(&project), ["actions/checkout@v5", "probelabs/visor@v1"]);
}

#[test]
fn nothing_is_overwritten_or_hidden() {
    let ours = "jobs:\n  a:\n    steps:\n      - uses: 'probelabs/visor@v1'\n";
    for (config, workflow, text) in [
        ("visor.yaml", WORKFLOW, ""),
        (".visor.yml", ".github/workflows/visor.yaml", ""),
        ("app/visor.yml", ".github/workflows/review.yml", ours),
    ] {
        let project = project(&[(config, "not even YAML: ["), (workflow, text), ("app/a.py", "")]);
        let ran = project.visor(&["init"]).dir(project.repo.path().join("app")).run().exits(0);
        ran.prints(&format!("Kept {config}")).prints(&format!("Kept {workflow}"));
        assert_eq!(project.repo.git(&["status", "--short"]), "");
    }

    let project = project(&[("a.py", ""), (WORKFLOW, "")]);
    symlink("elsewhere.yaml", project.repo.path().join("visor.yaml")).unwrap();
    init(&project).prints("Kept visor.yaml");
    assert!(!project.repo.path().join("elsewhere.yaml").exists());
}

#[test]
fn what_is_kept_and_what_is_written_are_made_to_fit() {
    let project = project(&[("app/.visor.yaml", ""), ("a.py", "")]);
    project.visor(&["init"]).dir(project.repo.path().join("app")).run().exits(0);
    assert!(project.repo.read(WORKFLOW).contains("config-path: \"app/.visor.yaml\""));
    init(&project).prints("comes before app/.visor.yaml").prints("must install the linters");
}

#[test]
fn a_template_is_refused_with_what_to_do_instead() {
    let project = Project::new();
    project.visor(&["init", "code-review"]).run().exits(1).logs("run `visor init` alone");
    assert_eq!(project.repo.git(&["status", "--short"]), "");
}

#[test]
fn a_missing_linter_is_named_by_init_and_fails_the_run_unless_it_is_optional() {
    let files = [("Cargo.toml", "[package]\n"), ("Dockerfile", ""), (".github/workflows/ci.yml", "")];
    let project = project(&files);
    let path = bare_path(&project);
    let said = project.visor(&["init"]).env("PATH", &path).run().exits(0);
    said.prints("run `rustup component add clippy`. Until then, clippy will fail.")
        .prints("Until then, hadolint will check nothing and say so.");

    project.repo.write("Dockerfile", "FROM scratch\n");
    let ran = project.visor(&[]).env("PATH", &path).run().exits(0);
    ran.prints("failed (tolerated)  hadolint").prints("actionlint: not found").prints("the config allows");
    project.repo.write("src/lib.rs", "");
    project.visor(&[]).env("PATH", &path).run().exits(1).prints("cargo: not found");
}

#[test]
fn the_projects_own_copy_of_a_linter_is_found_wherever_visor_starts() {
    let project = project(&[("package-lock.json", "{}"), ("a/b/eslint.config.js", "")]);
    install(&project, "node_modules/.bin/eslint", r#"echo "${PWD##*/}" >> "$TRACE"; echo '[]'"#);
    let path = bare_path(&project);
    assert!(!project.visor(&["init"]).env("PATH", &path).run().exits(0).stdout.contains("will fail"));
    project.repo.write("a/b/c.js", "");
    project.visor(&[]).env("PATH", &path).run().exits(0).traces(&["b"]);
    project
        .visor(&[])
        .env("PATH", &path)
        .dir(project.repo.path().join("a"))
        .run()
        .exits(0)
        .traces(&["b", "b"]);
}

#[test]
fn the_linters_are_installed_for_the_merge_queue_too() {
    let project = project(&[("a.py", "")]);
    init(&project);
    let install = &yaml(&project, WORKFLOW)["jobs"]["visor"]["steps"][1];
    assert!(install["if"].as_str().unwrap().ends_with("|| github.event.merge_group"), "{install}");
}

#[test]
#[ignore = "needs actionlint"]
fn the_workflow_passes_actionlint() {
    let optional = [("Dockerfile", ""), ("mypy.ini", ""), ("requirements.txt", ""), ("a.py", "")];
    for files in [&MONOREPO[..], &optional, &[("a.sh", "")], &[("a.txt", "")]] {
        let project = project(files);
        init(&project);
        let linted = Command::new("actionlint").current_dir(project.repo.path()).output().unwrap();
        assert!(linted.status.success(), "{}", visor_host::text(&linted.stdout));
    }
}
