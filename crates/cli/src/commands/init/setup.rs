//! The steps of GitHub's workflow that install the linters.

use serde_json::{Value, json};

use super::files::{OwnFiles, ancestors};
use super::linters::{ESLINT_STARTER, Installer, PNPM_AUDIT};
use super::pins::requirements;
use super::render::yaml_text;
use super::step::{LinterStep, shell_word};

/// The lock file of each Node package manager, with the command that installs the packages in it.
pub const NODE_INSTALLERS: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "npx --yes corepack pnpm install --frozen-lockfile"),
    ("yarn.lock", "npx --yes corepack yarn install"),
    ("bun.lock", "npx --yes bun install --frozen-lockfile"),
    ("bun.lockb", "npx --yes bun install --frozen-lockfile"),
    ("package-lock.json", "npm ci"),
    ("npm-shrinkwrap.json", "npm ci"),
];

/// The same for Python. Each command makes a `.venv` beside the lock file.
const PYTHON_INSTALLERS: [(&str, &str); 4] = [
    ("uv.lock", "pipx run uv sync --frozen --all-packages --all-groups"),
    ("poetry.lock", "POETRY_VIRTUALENVS_IN_PROJECT=true pipx run poetry install"),
    ("pdm.lock", "pipx run pdm install"),
    ("Pipfile.lock", "PIPENV_VENV_IN_PROJECT=1 pipx run pipenv sync --dev"),
];

/// Returns the workflow's steps. Those of optional linters come last, because a failure skips the later ones.
pub fn setups(steps: &[LinterStep], files: &OwnFiles) -> Vec<Value> {
    let mut steps: Vec<_> = steps.iter().collect();
    steps.sort_by_key(|step| step.linter.when_missing == super::linters::WhenMissing::Tolerated);
    let mut seen = std::collections::HashSet::new();
    steps
        .iter()
        .flat_map(|step| setups_of(step, files))
        .filter(|setup| seen.insert(setup.to_string()))
        .collect()
}

/// A command whose result depends on the files that are checked out.
fn for_project(command: &str, dir: &str) -> Value {
    json!({"run": yaml_text(command), "dir": (!dir.is_empty()).then(|| yaml_text(dir)), "reads_project": true})
}

fn for_runner(command: &str) -> Value {
    json!({"run": yaml_text(command)})
}

fn setups_of(step: &LinterStep, files: &OwnFiles) -> Vec<Value> {
    let is_pinned = files.has("", ".nvmrc");
    let version = if is_pinned { "node-version-file: .nvmrc" } else { "node-version: lts/*" };
    let node = json!({"action": "actions/setup-node@v6", "inputs": [version], "reads_project": is_pinned});
    match step.linter.installer {
        Installer::Preinstalled => Vec::new(),
        Installer::Command(command) => vec![for_runner(command)],
        // This runs in the project's folder, so that rustup adds Clippy to the project's own toolchain.
        Installer::Rustup => vec![for_project("rustup component add clippy", &step.dir)],
        Installer::Go(package) => {
            let go =
                json!({"action": "actions/setup-go@v6", "inputs": ["go-version: stable", "cache: false"]});
            [go].into_iter().chain(package.map(|it| for_runner(&format!("go install {it}")))).collect()
        }
        Installer::Node => vec![node],
        Installer::NodePackage(package) => {
            let unlisted = package.filter(|package| !depends_on(files, &step.dir, package));
            // These need only their own program, so the project's packages matter only if it is one of them.
            let needs_packages = !matches!(step.linter, ESLINT_STARTER | PNPM_AUDIT) || unlisted.is_none();
            let (dir, install) = node_install(files, &step.dir);
            let packages = install.filter(|_| needs_packages).map(|command| for_project(command, dir));
            let program = unlisted.map(|package| for_runner(&format!("npm install --global {package}")));
            let yarn = step
                .commands
                .iter()
                .any(|it| it.contains("yarn run "))
                .then(|| for_runner("corepack enable"));
            [Some(node), packages, program, yarn].into_iter().flatten().collect()
        }
        Installer::Python { follows_imports } => python(step, files, follows_imports),
    }
}

fn python(step: &LinterStep, files: &OwnFiles, follows_imports: bool) -> Vec<Value> {
    let program = step.linter.program;
    let packages: Vec<_> = requirements(files, &step.dir, program).iter().map(|it| shell_word(it)).collect();
    let alone = for_runner(&match &packages[..] {
        [own, plugins @ ..] if !plugins.is_empty() => {
            format!("pipx install {own} && pipx inject {program} {}", plugins.join(" "))
        }
        _ => format!("pipx install {}", packages.concat()),
    });
    let locked = ancestors(&step.dir)
        .find_map(|dir| Some((dir, PYTHON_INSTALLERS.iter().find(|it| files.has(dir, it.0))?)));
    match locked {
        Some((dir, (lock, install))) if files.text(dir, lock).contains(&format!("\"{program}\"")) => {
            vec![for_project(install, dir)]
        }
        _ if !follows_imports => vec![alone],
        _ => {
            let lists =
                files.names_starting_with(&step.dir, "requirements").filter(|name| name.ends_with(".txt"));
            let mut wanted: Vec<_> = lists.map(|name| format!("-r {}", shell_word(name))).collect();
            let is_package = !files.document(&step.dir, "pyproject.toml")["project"].is_null();
            wanted.extend((is_package || files.has(&step.dir, "setup.py")).then(|| "-e .".into()));
            if wanted.is_empty() {
                return vec![alone];
            }
            let install = format!(
                "python3 -m venv .venv && .venv/bin/pip install {} {}",
                packages.join(" "),
                wanted.join(" ")
            );
            vec![for_project(&install, &step.dir)]
        }
    }
}

/// True if a `package.json` in or above `dir` lists the package `name` as a dependency.
pub fn depends_on(files: &OwnFiles, dir: &str, name: &str) -> bool {
    let lists = |package: Value| {
        ["dependencies", "devDependencies"].iter().any(|list| package[list].get(name).is_some())
    };
    ancestors(dir).any(|dir| lists(files.document(dir, "package.json")))
}

/// Returns the folder in which the Node packages of `dir` are installed, and the command that installs them.
/// There is no command if `dir` is not in a Node package.
pub fn node_install<'a>(files: &OwnFiles, dir: &'a str) -> (&'a str, Option<&'static str>) {
    let locked = ancestors(dir).find_map(|dir| {
        let (_, command) = NODE_INSTALLERS.iter().find(|(lock, _)| files.has(dir, lock))?;
        Some((dir, Some(*command)))
    });
    let unlocked = || {
        let workspace =
            ancestors(dir).find(|dir| !files.document(dir, "package.json")["workspaces"].is_null());
        workspace.or_else(|| ancestors(dir).find(|dir| files.has(dir, "package.json")))
    };
    locked.or_else(|| Some((unlocked()?, Some("npm install --no-package-lock")))).unwrap_or((dir, None))
}
