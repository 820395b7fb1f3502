//! Works out which tools a step grants its model, from its keys and the JavaScript in their `*_js` forms.

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use visor_config::{AiStep, BashConfig, McpServer, ToolRef, read_returned};
use visor_engine::{Failure, Job};
use visor_tools::CallableTool;

use crate::ai::settings::value;

pub(super) struct ToolGrants {
    /// The patterns of `allowedTools`. Without them, every tool is allowed.
    pub allowed: Option<Vec<String>>,
    pub custom: Vec<ToolRef>,
    pub servers: IndexMap<String, McpServer>,
    pub may_edit: bool,
    pub bash: Option<BashConfig>,
    pub folders: Vec<String>,
}

impl ToolGrants {
    pub(super) async fn of(job: &Job, step: &AiStep) -> Result<Self, Failure> {
        let ai = &step.ai;
        let allowed: Option<Vec<String>> =
            computed(job, "ai_allowed_tools_js", &step.ai_allowed_tools_js).await?;
        let custom = or_nothing(job, computed(job, "ai_custom_tools_js", &step.ai_custom_tools_js).await);
        let servers: IndexMap<String, McpServer> =
            or_nothing(job, computed(job, "ai_mcp_servers_js", &step.ai_mcp_servers_js).await);
        let folders = computed(job, "ai_extra_allowed_folders_js", &step.ai_extra_allowed_folders_js).await;
        let folders: Option<Vec<String>> = or_nothing(job, folders);
        let bash = computed::<BashConfig>(job, "ai_bash_config_js", &step.ai_bash_config_js).await;
        let allow_bash = value(job, "ai.allowBash", &ai.allow_bash).await?;
        // If `allowBash` is on, a failure of `ai_bash_config_js` fails the step. Otherwise the commands that
        // it would have denied could run.
        let bash = if allow_bash == Some(true) { bash? } else { or_nothing(job, bash) };
        let mut grants = Self {
            allowed: allowed.or_else(|| ai.allowed_tools.clone()),
            custom: [step.ai_custom_tools.clone(), custom].concat(),
            servers: ai.mcp_servers.clone().into_iter().chain(servers).collect(),
            may_edit: value(job, "ai.allowEdit", &ai.allow_edit).await? == Some(true),
            bash: None,
            folders: [ai.extra_allowed_folders.clone(), folders.unwrap_or_default()].concat(),
        };
        grants.may_edit &= ["edit", "multi_edit", "create"].iter().any(|name| grants.admits_any(&[name]));
        // Without `allowBash`, the bash tool is on if `ai_bash_config_js` allows any command.
        let may_run = allow_bash.unwrap_or(!bash.allow.is_empty());
        if may_run && grants.admits_any(&["bash"]) {
            grants.bash = Some(merged(ai.bash_config.clone(), bash));
        }
        Ok(grants)
    }

    /// True if `allowedTools` permits the tool under any of its names.
    pub(super) fn admits(&self, tool: &CallableTool) -> bool {
        let name = tool.qualified_name();
        match &tool.server {
            Some(server) => {
                let (whole, qualified) = (format!("mcp__{server}"), format!("mcp__{server}__{}", tool.name));
                self.admits_any(&[&name, &format!("mcp__{name}"), &whole, &qualified])
            }
            None => self.admits_any(&[&name, &format!("mcp__{name}")]),
        }
    }

    /// True if `allowedTools` might permit a tool of `server`. Otherwise the server need not be started.
    pub(super) fn may_admit_from(&self, server: &str) -> bool {
        let could_match =
            |pattern: &String| pattern.contains(['*', '!', '?', '[', '{']) || pattern.contains(server);
        self.allowed.as_ref().is_none_or(|patterns| patterns.iter().any(could_match))
    }

    fn admits_any(&self, names: &[&str]) -> bool {
        self.allowed.as_ref().is_none_or(|patterns| visor_ai::is_allowed(patterns, names))
    }
}

/// Runs the JavaScript of the `*_js` key, and reads what it returns. Without code, it returns the default.
async fn computed<T: DeserializeOwned + Default>(
    job: &Job,
    key: &str,
    code: &Option<String>,
) -> Result<T, Failure> {
    let Some(code) = code else { return Ok(T::default()) };
    let returned = job.eval(key, code, &job.context_with_secrets()).await?.unwrap_or_default();
    read_returned(&returned).map_err(|problem| job.invalid_key(key, &problem))
}

/// If a `*_js` key that could only grant more access failed, grants nothing and notes that in the report.
fn or_nothing<T: Default>(job: &Job, computed: Result<T, Failure>) -> T {
    computed.unwrap_or_else(|failure| {
        job.note(&format!("Step `{}` went on without {}", job.full_name(), failure.message));
        T::default()
    })
}

fn merged(written: BashConfig, computed: BashConfig) -> BashConfig {
    BashConfig {
        allow: [written.allow, computed.allow].concat(),
        deny: [written.deny, computed.deny].concat(),
        disable_default_allow: written.disable_default_allow || computed.disable_default_allow,
        disable_default_deny: written.disable_default_deny || computed.disable_default_deny,
        timeout: computed.timeout.or(written.timeout),
        working_directory: computed.working_directory.or(written.working_directory),
    }
}
