//! The linters that `init` knows: how each one's report is read, and how it is installed.

/// What a step does on a machine that lacks its linter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhenMissing {
    /// It fails. Whoever works on the project is expected to have this linter.
    Fails,
    /// Its failure is reported and tolerated.
    Tolerated,
    /// Like `Fails` if the linter is installed when `init` runs, and otherwise like `Tolerated`.
    DependsOnMachine,
}

/// How a GitHub runner gets a linter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Installer {
    /// GitHub's Ubuntu runners come with it.
    Preinstalled,
    Command(&'static str),
    Rustup,
    /// Go itself, and then the package that is given.
    Go(Option<&'static str>),
    /// Node itself, without the project's packages.
    Node,
    /// The project's Node packages, and the one that is given if the project does not list it.
    NodePackage(Option<&'static str>),
    /// From PyPI. A linter that follows imports needs the project's packages too.
    Python {
        follows_imports: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Linter {
    /// The start of its steps' names.
    pub name: &'static str,
    pub program: &'static str,
    /// The comment above its first step.
    pub about: &'static str,
    /// The entry of `findings` that says how to read its report, as YAML.
    pub report: &'static str,
    /// True if it gives no severities, so that a step must fail on any finding.
    pub lacks_severities: bool,
    pub when_missing: WhenMissing,
    pub installer: Installer,
    /// How a user installs it.
    pub advice: &'static str,
}

const fn linter(program: &'static str, report: &'static str, installer: Installer) -> Linter {
    Linter {
        name: program,
        program,
        about: "",
        report,
        lacks_severities: false,
        when_missing: WhenMissing::Fails,
        installer,
        advice: "install the project's packages",
    }
}

const fn node(program: &'static str, package: &'static str, report: &'static str) -> Linter {
    linter(program, report, Installer::NodePackage(Some(package)))
}

const fn python(program: &'static str, report: &'static str, follows_imports: bool) -> Linter {
    Linter {
        when_missing: if follows_imports { WhenMissing::DependsOnMachine } else { WhenMissing::Fails },
        advice: "install it in the project's `.venv`, or on PATH",
        ..linter(program, report, Installer::Python { follows_imports })
    }
}

const fn optional(
    program: &'static str,
    report: &'static str,
    installer: Installer,
    advice: &'static str,
) -> Linter {
    Linter { when_missing: WhenMissing::Tolerated, advice, ..linter(program, report, installer) }
}

const fn audit(
    program: &'static str,
    report: &'static str,
    installer: Installer,
    advice: &'static str,
) -> Linter {
    Linter {
        name: "audit",
        about: "Advisories about dependencies. This needs the network, and may send their names to a service.",
        ..optional(program, report, installer, advice)
    }
}

const GCC: &str = "format: gcc";
const SARIF: &str = "format: sarif";
const MSVC: &str = "format: msvc";
const GITHUB: &str = "format: github";

pub const CLIPPY: Linter = Linter {
    name: "clippy",
    advice: "run `rustup component add clippy`",
    ..linter("cargo clippy", "format: cargo", Installer::Rustup)
};

pub const RUFF: Linter = Linter { advice: "run `pipx install ruff`", ..python("ruff", SARIF, false) };
pub const RUFF_STARTER: Linter = Linter {
    about: "With no settings for Ruff, these rules look for plain mistakes. Once there are some, drop the rules.",
    when_missing: WhenMissing::DependsOnMachine,
    ..RUFF
};
pub const FLAKE8: Linter = python("flake8", GCC, false);
pub const PYLINT: Linter = python("pylint", GCC, true);
pub const MYPY: Linter = python("mypy", GCC, true);
pub const PYRIGHT: Linter = python(
    "pyright",
    r"pattern: '^ +(?<file>\S.*?):(?<line>\d+):(?<column>\d+) - (?<severity>\w+): (?<message>.+)'",
    true,
);

pub const ESLINT: Linter = node("eslint", "eslint", "format: eslint");
pub const ESLINT_STARTER: Linter = Linter {
    about: "With no settings for ESLint, these rules look for plain mistakes. Once there are some, drop the rules.",
    when_missing: WhenMissing::DependsOnMachine,
    advice: "run `npm install --save-dev eslint`",
    ..ESLINT
};
pub const BIOME: Linter = node("biome", "@biomejs/biome", GITHUB);
pub const OXLINT: Linter = node("oxlint", "oxlint", GITHUB);
pub const STYLELINT: Linter = node("stylelint", "stylelint", "format: stylish");
pub const XO: Linter = node("xo", "xo", "format: eslint");
pub const STANDARD: Linter = Linter {
    lacks_severities: true,
    ..node(
        "standard",
        "standard",
        r"pattern: '^ +(?<file>\S.*?):(?<line>\d+):(?<column>\d+): (?<message>.+)'",
    )
};
pub const TSC: Linter = node("tsc", "typescript", MSVC);
pub const VUE_TSC: Linter = node("vue-tsc", "vue-tsc", MSVC);
pub const TSGO: Linter = node("tsgo", "@typescript/native-preview", MSVC);
pub const SVELTE_CHECK: Linter = node(
    "svelte-check",
    "svelte-check",
    r#"pattern: '^\d+ (?<severity>ERROR|WARNING) "(?<file>.+?)" (?<line>\d+):(?<column>\d+) "(?<message>.*)"'"#,
);
/// A script of `package.json` that runs a program which we do not know.
pub const OWN_SCRIPT: Linter = Linter {
    name: "lint",
    about: "The project's own script. If it does not print `file:line: message`, set its `format` or a `pattern`.",
    lacks_severities: true,
    advice: "install Node",
    ..linter("npm", GCC, Installer::NodePackage(None))
};

pub const GO_VET: Linter = Linter {
    name: "go-vet",
    lacks_severities: true,
    advice: "see https://go.dev/doc/install",
    ..linter(
        "go",
        r"pattern: '^(?:vet: )?(?<file>\S.*?):(?<line>\d+):(?:(?<column>\d+):)? (?<message>.+)'",
        Installer::Go(None),
    )
};
pub const GOLANGCI: Linter = Linter {
    when_missing: WhenMissing::DependsOnMachine,
    advice: "see https://golangci-lint.run",
    ..linter(
        "golangci-lint",
        "format: checkstyle",
        Installer::Go(Some("github.com/golangci/golangci-lint/v2/cmd/golangci-lint@latest")),
    )
};
/// Version 2 of golangci-lint refuses the settings of version 1.
pub const GOLANGCI_V1: Linter = Linter {
    installer: Installer::Go(Some("github.com/golangci/golangci-lint/cmd/golangci-lint@latest")),
    ..GOLANGCI
};

pub const SHELLCHECK: Linter =
    optional("shellcheck", GCC, Installer::Preinstalled, "install the package `shellcheck`");
pub const HADOLINT: Linter = optional(
    "hadolint",
    SARIF,
    Installer::Command(
        "curl -fsSL https://github.com/hadolint/hadolint/releases/latest/download/hadolint-linux-x86_64 -o /tmp/hadolint \
         && sudo install /tmp/hadolint /usr/local/bin",
    ),
    "see https://github.com/hadolint/hadolint",
);
pub const ACTIONLINT: Linter = optional(
    "actionlint",
    GCC,
    Installer::Go(Some("github.com/rhysd/actionlint/cmd/actionlint@latest")),
    "see https://github.com/rhysd/actionlint",
);

pub const NPM_AUDIT: Linter = audit("npm", GCC, Installer::Node, "install Node");
pub const PNPM_AUDIT: Linter =
    audit("pnpm", GCC, Installer::NodePackage(Some("pnpm")), "run `npm install --global pnpm`");
pub const CARGO_AUDIT: Linter = audit(
    "cargo audit",
    SARIF,
    Installer::Command("cargo install --locked cargo-audit"),
    "run `cargo install --locked cargo-audit`",
);
pub const UV_AUDIT: Linter =
    audit("uv", SARIF, Installer::Command("pipx install uv"), "run `pipx install uv`");
pub const OSV_AUDIT: Linter = audit(
    "osv-scanner",
    SARIF,
    Installer::Go(Some("github.com/google/osv-scanner/v2/cmd/osv-scanner@latest")),
    "see https://google.github.io/osv-scanner",
);
