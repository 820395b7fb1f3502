//! The former names of this crate's items, for callers that have not switched yet.
#![allow(deprecated)]

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use visor_config::{BashConfig, McpServer, ToolRef};
use visor_engine::{Job, StepError};
use visor_host::Environment;

pub use crate::{CallableTool as Offer, Toolbox, edit, error_text as explanation};

pub mod bash {
    pub use super::{Bash, Policy};
}

pub struct ToolView(pub String, pub String, pub Value);

impl ToolView {
    #[deprecated(note = "use the field CallableTool::name")]
    pub fn name(&self) -> &str {
        &self.0
    }
    #[deprecated(note = "use the field CallableTool::description")]
    pub fn description(&self) -> &str {
        &self.1
    }
    #[deprecated(note = "use the field CallableTool::input_schema")]
    pub fn input_schema(&self) -> Value {
        self.2.clone()
    }
}

impl Offer {
    #[deprecated(note = "use qualified_name")]
    pub fn name(&self) -> String {
        self.qualified_name()
    }
}

impl crate::Tools {
    #[deprecated(note = "use resolve")]
    pub async fn referred(&self, references: &[ToolRef], job: &Job) -> Result<Vec<Offer>, StepError> {
        self.resolve(references, job).await
    }
    #[deprecated(note = "use server_tools")]
    pub async fn served(&self, name: &str, server: &McpServer, job: &Job) -> Result<Vec<Offer>, StepError> {
        self.server_tools(name, server, job).await
    }
}

pub trait Callable: Send + Sync {
    fn tool(&self) -> Offer;
}

impl From<Arc<dyn Callable>> for Offer {
    fn from(tool: Arc<dyn Callable>) -> Self {
        tool.tool()
    }
}

pub struct Policy {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub disable_default_allow: bool,
    pub disable_default_deny: bool,
    pub dir: PathBuf,
    pub folders: Vec<PathBuf>,
}

pub struct Bash(crate::bash::BashPolicy, Environment);

impl Bash {
    #[deprecated(note = "use visor_tools::bash::tool")]
    pub fn new(policy: Policy, env: Environment, timeout: Option<Duration>) -> Self {
        let Policy { allow, deny, disable_default_allow, disable_default_deny, dir, folders } = policy;
        let config = BashConfig {
            allow,
            deny,
            disable_default_allow,
            disable_default_deny,
            timeout,
            working_directory: None,
        };
        Self(crate::bash::BashPolicy { config, dir, folders }, env)
    }
}

impl Callable for Bash {
    fn tool(&self) -> Offer {
        crate::bash::with_policy(self.0.clone(), self.1.clone())
    }
}
