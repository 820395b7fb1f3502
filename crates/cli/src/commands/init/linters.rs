//! The linters that `init` knows, and how a step finds each one's program.

use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use visor::Runtime;
use visor_host::ProcessEnding;

use super::files::ancestors;

/// A linter that `init` can set up. Its command is in the template `defaults/init/visor.yaml.j2`, and its
/// `Display` form is the name of its step.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Linter {
    Clippy,
    Ruff,
    /// Ruff with rules of ours, for a project that has no settings for it.
    #[strum(to_string = "ruff")]
    RuffStarter,
    Eslint,
    /// ESLint with rules of ours, for a project that has no settings for it.
    #[strum(to_string = "eslint")]
    EslintStarter,
    Tsc,
    /// `tsc --build`, for a TypeScript project that refers to other projects.
    #[strum(to_string = "tsc")]
    TscBuild,
    GoVet,
    Shellcheck,
}

impl Linter {
    pub fn node_package(self) -> Option<&'static str> {
        match self {
            Self::Eslint | Self::EslintStarter => Some("eslint"),
            Self::Tsc | Self::TscBuild => Some("typescript"),
            Self::Clippy | Self::Ruff | Self::RuffStarter | Self::GoVet | Self::Shellcheck => None,
        }
    }
}

pub struct LinterStep {
    pub name: String,
    pub linter: Linter,
    /// The project's folder, relative to the repository's root.
    pub dir: String,
    /// The folder that holds the project's `node_modules`: `dir` or one of its parents.
    pub packages_in: String,
}

impl LinterStep {
    /// Returns a shell line that puts the project's copy of a Python or Node linter first on `PATH`.
    pub fn path_assignment(&self) -> Option<String> {
        if matches!(self.linter, Linter::Ruff | Linter::RuffStarter) {
            return Some(r#"PATH="$PWD/.venv/bin:$PWD/venv/bin:$PATH""#.into());
        }
        self.linter.node_package()?;
        let up = ancestors(&self.dir).take_while(|dir| *dir != self.packages_in).count();
        let shared =
            if up == 0 { String::new() } else { format!("$PWD/{}node_modules/.bin:", "../".repeat(up)) };
        Some(format!(r#"PATH="$PWD/node_modules/.bin:{shared}$PATH""#))
    }

    /// Returns a shell command that succeeds if the linter is installed.
    pub fn probe(&self) -> String {
        match self.linter {
            // Clippy must be run, because rustup's proxy for it is on `PATH` even if it is not installed.
            // The variable stops rustup from downloading a toolchain.
            Linter::Clippy => "RUSTUP_AUTO_INSTALL=0 cargo clippy --version >/dev/null 2>&1".into(),
            Linter::GoVet => "command -v go >/dev/null".into(),
            other => format!("command -v {other} >/dev/null"),
        }
    }

    pub fn install_advice(&self) -> &'static str {
        match self.linter {
            Linter::Clippy => "Clippy is not installed: run `rustup component add clippy`.",
            Linter::Ruff | Linter::RuffStarter => "Ruff is not installed: run `pipx install ruff`.",
            Linter::Eslint => {
                "ESLint is not installed: install the packages of the project, as with `npm install`."
            }
            Linter::EslintStarter => "ESLint is not installed: run `npm install --save-dev eslint`.",
            Linter::Tsc | Linter::TscBuild => {
                "TypeScript is not installed: install the packages of the project, as with `npm install`."
            }
            Linter::GoVet => "Go is not installed: see https://go.dev/doc/install.",
            Linter::Shellcheck => "ShellCheck is not installed: install the package `shellcheck`.",
        }
    }

    pub async fn is_installed(&self, root: &Path, runtime: &Runtime) -> bool {
        let script = format!("{}\n{}", self.path_assignment().unwrap_or_default(), self.probe());
        let shell = visor_host::Process::shell(script).dir(root.join(&self.dir)).env(runtime.env.clone());
        let probed = shell.timeout(Duration::from_secs(30)).run(&runtime.cancel).await;
        probed.is_ok_and(|output| output.ending == ProcessEnding::Exited(0))
    }
}
