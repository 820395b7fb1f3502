//! The environment variables that untrusted code may see. A secret can have any name, so only names that are
//! known to be harmless are let through.

use std::path::Path;

use visor_host::Environment;

const SYSTEM: &str =
    "PATH HOME USER LOGNAME SHELL HOSTNAME TERM COLORTERM NO_COLOR FORCE_COLOR TZ LANG LANGUAGE
    LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME TMPDIR TEMP TMP XDG_RUNTIME_DIR
    XDG_CONFIG_DIRS XDG_DATA_DIRS DEBIAN_FRONTEND SOURCE_DATE_EPOCH";
const WINDOWS: &str =
    "ALLUSERSPROFILE APPDATA COMMONPROGRAMFILES COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA MSYSTEM
    NUMBER_OF_PROCESSORS OS PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86)
    PROGRAMW6432 PSMODULEPATH SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE WINDIR";
const NETWORK: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_DIR SSL_CERT_FILE CURL_CA_BUNDLE
    REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO";
/// `GITHUB_ENV`, `GITHUB_PATH` and `GITHUB_OUTPUT` are not here, since they steer the job's later steps.
const RUNNER: &str = "CI GITHUB_ACTIONS GITHUB_ACTOR GITHUB_API_URL GITHUB_BASE_REF GITHUB_EVENT_NAME
    GITHUB_EVENT_PATH GITHUB_GRAPHQL_URL GITHUB_HEAD_REF GITHUB_JOB GITHUB_REF GITHUB_REF_NAME GITHUB_REF_TYPE
    GITHUB_REPOSITORY GITHUB_REPOSITORY_OWNER GITHUB_RUN_ATTEMPT GITHUB_RUN_ID GITHUB_RUN_NUMBER
    GITHUB_SERVER_URL GITHUB_SHA GITHUB_WORKFLOW GITHUB_WORKSPACE RUNNER_ARCH RUNNER_DEBUG RUNNER_ENVIRONMENT
    RUNNER_OS RUNNER_TEMP RUNNER_TOOL_CACHE AGENT_TOOLSDIRECTORY IMAGEOS IMAGEVERSION";
const TOOLCHAINS: &str = "AR CC CXX CFLAGS CPPFLAGS CXXFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH
    PKG_CONFIG_PATH CMAKE_PREFIX_PATH DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET
    CARGO_INCREMENTAL CARGO_TARGET_DIR CARGO_TERM_COLOR RUSTC_WRAPPER RUSTDOCFLAGS RUSTFLAGS RUSTUP_TOOLCHAIN
    RUST_BACKTRACE CGO_ENABLED GOARCH GOBIN GOCACHE GOFLAGS GOMODCACHE GOOS GOPATH GOPRIVATE GOPROXY GOTOOLCHAIN
    NODE_ENV NODE_OPTIONS NODE_PATH NVM_DIR NPM_CONFIG_CACHE NPM_CONFIG_PREFIX NPM_CONFIG_REGISTRY BUN_INSTALL
    DENO_DIR PYTHONPATH PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONLOCATION VIRTUAL_ENV CONDA CONDA_PREFIX
    PIP_CACHE_DIR PIP_INDEX_URL PIPX_BIN_DIR UV_CACHE_DIR UV_PYTHON UV_PYTHON_INSTALL_DIR
    CLASSPATH GEM_PATH BUNDLE_GEMFILE BUNDLE_PATH ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR DOTNET_NOLOGO";
/// Settings that Visor itself looks up when it starts an agent program or git. The base URLs must stay:
/// without them, a key that is meant for a gateway would be sent to the vendor.
const VISOR: &str = "MODEL_NAME VISOR_CODEX_PATH VISOR_WORKTREE_PATH ANTHROPIC_BASE_URL OPENAI_BASE_URL";

/// The part of `env` that describes the machine, the job and the toolchains.
pub(super) fn harmless(env: &Environment) -> Environment {
    env.iter().filter(|(name, value)| is_harmless(&name.to_ascii_uppercase(), value)).collect()
}

fn is_harmless(name: &str, value: &str) -> bool {
    let lists = [SYSTEM, WINDOWS, NETWORK, RUNNER, TOOLCHAINS, VISOR];
    let is_listed = lists.iter().flat_map(|list| list.split_whitespace()).any(|listed| listed == name);
    (is_listed && !has_login(name, value)) || is_toolchain_home(name, value)
}

/// The address of a proxy or a registry may hold a password or a token.
fn has_login(name: &str, value: &str) -> bool {
    (name.ends_with("PROXY") || value.contains("://")) && value.contains(['@', '?'])
}

/// True for a variable such as `CARGO_HOME`, `GOROOT` or `JAVA_HOME_21_X64`. A folder named by `…_HOME` may
/// not exist yet, since the tool creates it on its first run.
fn is_toolchain_home(name: &str, value: &str) -> bool {
    let path = Path::new(value);
    let names_a_folder = name.split('_').any(|word| word.ends_with("HOME") || word.ends_with("ROOT"));
    names_a_folder && path.is_absolute() && (name.ends_with("_HOME") || path.is_dir())
}
