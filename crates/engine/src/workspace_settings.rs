//! The settings of a workspace. The configuration overrides a flag, which overrides an environment variable.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use visor_change::WorkspaceOptions;
use visor_config::Config;
use visor_host::Environment;

/// What a front end says about the workspace, usually from its flags.
#[derive(Debug, Clone, Default)]
pub struct WorkspaceSettings {
    /// The folder in which workspaces are made.
    pub base: Option<String>,
    /// The name of this run's workspace.
    pub name: Option<String>,
    /// The name of the project's folder in the workspace.
    pub project: Option<String>,
    /// Keeps the workspace when the run ends.
    pub keep: bool,
}

impl WorkspaceSettings {
    /// Returns where the workspace of a run started in `start_dir` goes, and whether it is kept.
    pub fn resolve(&self, config: &Config, env: &Environment, start_dir: &Path) -> WorkspaceOptions {
        let setting = |key: &Option<String>, flag: &Option<String>, variable| {
            let flag = flag.as_deref().filter(|flag| !flag.trim().is_empty());
            key.as_deref().or(flag).or(env.non_empty(variable)).map(str::to_owned)
        };
        let keys = &config.workspace;
        let base = setting(&keys.base_path, &self.base, "VISOR_WORKSPACE_PATH");
        let name = setting(&keys.name, &self.name, "VISOR_WORKSPACE_NAME");
        WorkspaceOptions {
            base: base.map_or_else(|| usual_base(env), |base| start_dir.join(base)),
            name: name.unwrap_or_else(|| usual_name(start_dir)),
            project: setting(&keys.main_project_name, &self.project, "VISOR_WORKSPACE_PROJECT"),
            keep: self.keep
                || keys.cleanup_on_exit == Some(false)
                || env.flag("VISOR_KEEP_WORKSPACE") == Some(true),
        }
    }
}

/// Returns a name that is the same in each run from `start_dir`. Tools such as Go and golangci-lint tie their caches
/// to the code's path, and would start cold in a folder that is new each time.
fn usual_name(start_dir: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    start_dir.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Returns the default folder for workspaces. If another user owns the usual one, this user gets their own.
fn usual_base(env: &Environment) -> PathBuf {
    let usual = env.temp_dir().join("visor-workspaces");
    let user = usual.symlink_metadata().ok().as_ref().and_then(visor_host::own_id_if_foreign);
    user.map_or(usual, |user| env.temp_dir().join(format!("visor-workspaces-{user}")))
}
