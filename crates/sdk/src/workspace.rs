//! The settings of a workspace: a key outranks its variable, which outranks the default.

use std::path::{Path, PathBuf};

use visor_change::WorkspaceOptions;
use visor_config::Config;
use visor_host::Environment;

/// Whether programs run in a workspace, given the front end's default. Either key or variable can say no.
pub fn wants_workspace(config: &Config, env: &Environment, by_default: bool) -> bool {
    let wishes = [config.workspace.enabled, env.flag("VISOR_WORKSPACE_ENABLED")];
    !wishes.contains(&Some(false)) && (by_default || wishes.contains(&Some(true)))
}

/// Where the workspace of a run started in `start_dir` goes, and whether it stays.
pub fn workspace_options(config: &Config, env: &Environment, start_dir: &Path) -> WorkspaceOptions {
    let setting =
        |key: &Option<String>, variable| key.clone().or_else(|| env.non_empty(variable).map(str::to_owned));
    let keys = &config.workspace;
    WorkspaceOptions {
        base: setting(&keys.base_path, "VISOR_WORKSPACE_PATH")
            .map_or_else(|| usual_base(env), |base| start_dir.join(base)),
        name: setting(&keys.name, "VISOR_WORKSPACE_NAME")
            .unwrap_or_else(|| format!("{:016x}", fastrand::u64(..))),
        project: setting(&keys.main_project_name, "VISOR_WORKSPACE_PROJECT"),
        keep: keys.cleanup_on_exit == Some(false) || env.flag("VISOR_KEEP_WORKSPACE") == Some(true),
    }
}

/// On a shared machine, the first user to run Visor owns the usual name, and others cannot write there.
fn usual_base(env: &Environment) -> PathBuf {
    let usual = env.temp_dir().join("visor-workspaces");
    let user = usual.symlink_metadata().ok().as_ref().and_then(visor_host::own_id_if_foreign);
    user.map_or(usual, |user| env.temp_dir().join(format!("visor-workspaces-{user}")))
}
