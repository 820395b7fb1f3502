//! Finds the projects in a repository, and the linter for each.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::files::{OwnFiles, ancestors, folders_above};
use super::linters::{Linter, LinterStep};

type Folders<'a> = BTreeSet<&'a str>;

const PYTHON_MARKERS: [&str; 6] =
    ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "ruff.toml", ".ruff.toml"];

/// The lock file of each Node package manager, with the command that installs the packages in it.
const NODE_INSTALLERS: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "npx --yes corepack pnpm install --frozen-lockfile"),
    ("yarn.lock", "npx --yes corepack yarn install"),
    ("bun.lock", "npx --yes bun install --frozen-lockfile"),
    ("bun.lockb", "npx --yes bun install --frozen-lockfile"),
    ("package-lock.json", "npm ci"),
    ("npm-shrinkwrap.json", "npm ci"),
];

pub fn steps(files: &OwnFiles) -> Vec<LinterStep> {
    let mut found = Vec::new();
    found.extend(rust(files).into_iter().map(|dir| (Linter::Clippy, dir)));
    found.extend(python(files).into_iter().map(|dir| (ruff(files, dir), dir)));
    found.extend(javascript(files));
    found.extend(typescript(files));
    found.extend(files.folders_with(|name| name == "go.mod").into_iter().map(|dir| (Linter::GoVet, dir)));
    if !files.folders_with_extension(&["sh", "bash"]).is_empty() {
        found.push((Linter::Shellcheck, ""));
    }
    let mut taken = HashSet::new();
    let steps = found.into_iter().map(|(linter, dir)| {
        let name = unique_name(linter, dir, &mut taken);
        LinterStep { name, linter, dir: dir.into(), packages_in: node_install(files, dir).0.into() }
    });
    steps.collect()
}

/// Names a step after its linter and folder, as in `eslint-apps-web`, and adds a number if that is taken.
fn unique_name(linter: Linter, dir: &str, taken: &mut HashSet<String>) -> String {
    let name = format!("{linter}/{dir}");
    let words = name.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let plain = words.collect::<Vec<_>>().join("-").to_lowercase();
    let mut choices = [plain.clone()].into_iter().chain((2..).map(|number| format!("{plain}-{number}")));
    choices.find(|name| taken.insert(name.clone())).unwrap_or_default()
}

fn outermost<'a>(folders: &Folders<'a>) -> Folders<'a> {
    let is_nested = |folder: &str| folders_above(folder).any(|above| folders.contains(above));
    folders.iter().copied().filter(|folder| !is_nested(folder)).collect()
}

fn is_within(folder: &str, folders: &Folders<'_>) -> bool {
    ancestors(folder).any(|folder| folders.contains(folder))
}

/// Returns the folder of each Cargo workspace, and of each package that is not in a workspace.
fn rust(files: &OwnFiles) -> Folders<'_> {
    let mut manifests = files.folders_with(|name| name == "Cargo.toml");
    let is_workspace = |dir: &&str| {
        files.text(dir, "Cargo.toml").lines().any(|line| line.trim_start().starts_with("[workspace"))
    };
    let workspaces: Folders = manifests.iter().copied().filter(is_workspace).collect();
    manifests.retain(|dir| workspaces.contains(dir) || !is_within(dir, &workspaces));
    manifests
}

/// Returns the outermost Python projects, or only the root if some Python code is outside all of them.
/// Nested projects need no step, because Ruff finds their settings itself.
fn python(files: &OwnFiles) -> Folders<'_> {
    let projects = outermost(&files.folders_with(|name| PYTHON_MARKERS.contains(&name)));
    let code = files.folders_with_extension(&["py"]);
    let homes = code.iter().map(|dir| ancestors(dir).find(|dir| projects.contains(dir)).unwrap_or_default());
    outermost(&homes.collect())
}

/// Chooses our starter rules only if there are no Ruff settings in, above or below `dir`, because ours
/// would override them.
fn ruff(files: &OwnFiles, dir: &str) -> Linter {
    let mut configured = files.folders_with(|name| name == "ruff.toml" || name == ".ruff.toml");
    let manifests = files.folders_with(|name| name == "pyproject.toml");
    configured
        .extend(manifests.iter().filter(|dir| files.text(dir, "pyproject.toml").contains("[tool.ruff")));
    let has_some_under = configured.iter().any(|folder| ancestors(folder).any(|above| above == dir));
    if is_within(dir, &configured) || has_some_under { Linter::Ruff } else { Linter::RuffStarter }
}

fn javascript(files: &OwnFiles) -> Vec<(Linter, &str)> {
    let packages = files.folders_with(|name| name == "package.json");
    let mut configured =
        files.folders_with(|name| name.starts_with("eslint.config.") || name.starts_with(".eslintrc"));
    configured.extend(packages.iter().filter(|dir| package(files, dir).get("eslintConfig").is_some()));
    let configured = outermost(&configured);

    // A package that contains a folder with ESLint settings gets no starter step, or that folder would be
    // linted twice.
    let around: Folders = configured.iter().flat_map(|dir| ancestors(dir)).collect();
    let code = files.folders_with_extension(&["js", "cjs", "mjs", "jsx"]);
    let bare = code.iter().filter(|dir| !is_within(dir, &configured));
    let bare =
        bare.filter_map(|dir| ancestors(dir).find(|dir| packages.contains(dir) && !around.contains(dir)));
    let starters = outermost(&bare.collect()).into_iter().map(|dir| (Linter::EslintStarter, dir));
    configured.iter().map(|dir| (Linter::Eslint, *dir)).chain(starters).collect()
}

fn typescript(files: &OwnFiles) -> Vec<(Linter, &str)> {
    let projects = outermost(&files.folders_with(|name| name == "tsconfig.json"));
    // A `tsconfig.json` that only refers to other projects needs `tsc --build`. Plain `tsc` would check
    // nothing and pass.
    let has_references = |dir| files.text(dir, "tsconfig.json").contains("\"references\"");
    let linter = |dir| if has_references(dir) { Linter::TscBuild } else { Linter::Tsc };
    projects.into_iter().map(|dir| (linter(dir), dir)).collect()
}

fn package(files: &OwnFiles, dir: &str) -> Value {
    serde_json::from_str(&files.text(dir, "package.json")).unwrap_or_default()
}

/// True if a `package.json` in or above `dir` lists the package `name` as a dependency.
pub fn depends_on(files: &OwnFiles, dir: &str, name: &str) -> bool {
    let lists = |package: Value| {
        ["dependencies", "devDependencies"].iter().any(|list| package[list].get(name).is_some())
    };
    ancestors(dir).any(|dir| lists(package(files, dir)))
}

/// Returns the folder in which the Node packages of `dir` are installed, and the command that installs them.
/// There is no command if `dir` is not in a Node package.
pub fn node_install<'a>(files: &OwnFiles, dir: &'a str) -> (&'a str, Option<&'static str>) {
    let locked = ancestors(dir).find_map(|dir| {
        let (_, command) = NODE_INSTALLERS.iter().find(|(lock, _)| files.has(dir, lock))?;
        Some((dir, Some(*command)))
    });
    let unlocked = || ancestors(dir).find(|dir| files.has(dir, "package.json"));
    locked.or_else(|| Some((unlocked()?, Some("npm install --no-package-lock")))).unwrap_or((dir, None))
}
