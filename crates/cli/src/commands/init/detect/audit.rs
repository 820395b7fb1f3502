//! An audit of the dependencies in each lock file.

use super::DetectedLinters;
use crate::commands::init::files::OwnFiles;
use crate::commands::init::linters::{CARGO_AUDIT, Linter, NPM_AUDIT, OSV_AUDIT, PNPM_AUDIT, UV_AUDIT};
use crate::commands::init::step::{LinterStep, directly_in};

/// Each lock file, with its manifest and the tool that audits it.
const LOCK_FILES: [(&str, &str, Linter); 11] = [
    ("Cargo.lock", "Cargo.toml", CARGO_AUDIT),
    ("package-lock.json", "package.json", NPM_AUDIT),
    ("npm-shrinkwrap.json", "package.json", NPM_AUDIT),
    ("pnpm-lock.yaml", "package.json", PNPM_AUDIT),
    ("yarn.lock", "package.json", OSV_AUDIT),
    ("bun.lock", "package.json", OSV_AUDIT),
    ("uv.lock", "pyproject.toml", UV_AUDIT),
    ("poetry.lock", "pyproject.toml", OSV_AUDIT),
    ("pdm.lock", "pyproject.toml", OSV_AUDIT),
    ("Pipfile.lock", "Pipfile", OSV_AUDIT),
    ("go.sum", "go.mod", OSV_AUDIT),
];

pub fn detect(files: &OwnFiles, found: &mut DetectedLinters) {
    for (lock, manifest, linter) in LOCK_FILES {
        for dir in files.projects_with(|name| name == lock).into_iter().filter(|dir| files.has(dir, manifest))
        {
            let command = match linter {
                CARGO_AUDIT => "cargo audit --format sarif".to_owned(),
                UV_AUDIT => "uv audit --frozen --output-format sarif".to_owned(),
                NPM_AUDIT => as_lines(
                    "npm",
                    lock,
                    "Object.values(report.vulnerabilities).flatMap((it) => it.via)",
                    "name",
                ),
                PNPM_AUDIT => as_lines("pnpm", lock, "Object.values(report.advisories)", "module_name"),
                // Go's versions are in the manifest, and `go.sum` has only checksums.
                _ => format!(
                    "osv-scanner scan --format sarif --lockfile {}",
                    if lock == "go.sum" { manifest } else { lock }
                ),
            };
            let paths = vec![directly_in(dir, lock), directly_in(dir, manifest)];
            let mut step = LinterStep::new(linter, dir, command, paths);
            if LOCK_FILES.iter().filter(|it| files.has(dir, it.0) && files.has(dir, it.1)).count() > 1 {
                let manager = lock.split(['.', '-']).next().unwrap_or_default();
                step.name = format!("audit-{}", if manager == "package" { "npm" } else { manager });
            }
            found.steps.push(step);
        }
    }
}

/// Returns a command that prints a line for each advisory, since npm and pnpm have no format that names a file.
/// `list` is JavaScript that finds the advisories. It throws if the registry gave none, which fails the step.
fn as_lines(program: &str, lock: &str, list: &str, name_field: &str) -> String {
    format!(
        r#"{program} audit --json | node -e '
  const report = JSON.parse(fs.readFileSync(0)), level = {{critical: "error", high: "error"}};
  for (const it of {list})
    if (it.url) console.log(`{lock}:1: ${{level[it.severity] ?? "warning"}}: ${{it.{name_field}}}: ${{it.title}}, ${{it.url}}`)'"#
    )
}
