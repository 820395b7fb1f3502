//! Recognises folders of dependencies and build caches, the only ones that a workspace shares with the user.
//!
//! A name such as `build`, `dist` or `env` proves nothing: people keep their own work in those too.

use std::fs;
use std::path::Path;

/// Names that only one tool uses, and only for what it can make again.
const NAMES: [&str; 16] = [
    "node_modules",
    "bower_components",
    "__pycache__",
    ".angular",
    ".dart_tool",
    ".next",
    ".nox",
    ".nuxt",
    ".parcel-cache",
    ".pnpm-store",
    ".stack-work",
    ".svelte-kit",
    ".tox",
    ".turbo",
    ".zig-cache",
    "dist-newstyle",
];

/// Common names, each with the paths, from the folder itself, of which one shows that a tool fills it.
const WITH_EVIDENCE: [(&str, &[&str]); 8] = [
    ("target", &[".rustc_info.json", "maven-status", "streams"]),
    ("vendor", &["modules.txt", "composer/installed.json", "bundle/ruby"]),
    ("build", &["intermediates", "tmp/compileJava", "kotlin/compileKotlin"]),
    (".gradle", &["buildOutputCleanup"]),
    ("Pods", &["Manifest.lock"]),
    (".build", &["../Package.swift"]),
    ("_build", &["../mix.exs", "../dune-project", "../rebar.config"]),
    ("deps", &["../mix.exs"]),
];

/// How a `CACHEDIR.TAG` starts, by which Cargo, Ruff, mypy and others declare a folder to be a cache.
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

pub(super) fn is_rebuildable(dir: &Path) -> bool {
    let name = dir.file_name().unwrap_or_default();
    let has = |path: &&str| dir.join(path).exists();
    NAMES.iter().any(|known| name == *known)
        || WITH_EVIDENCE.iter().any(|(known, evidence)| name == *known && evidence.iter().any(has))
        || is_python_environment(dir)
        || fs::read(dir.join("CACHEDIR.TAG")).is_ok_and(|tag| tag.starts_with(CACHE_SIGNATURE))
}

/// `python -m venv .` makes an environment of a folder that also holds other things, and that does not count.
fn is_python_environment(dir: &Path) -> bool {
    const FOLDERS: [&str; 8] = ["bin", "etc", "include", "lib", "lib64", "man", "scripts", "share"];
    let belongs = |entry: fs::DirEntry| {
        !entry.path().is_dir() || FOLDERS.iter().any(|name| entry.file_name().eq_ignore_ascii_case(name))
    };
    dir.join("pyvenv.cfg").is_file() && fs::read_dir(dir).is_ok_and(|entries| entries.flatten().all(belongs))
}
