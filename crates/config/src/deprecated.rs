//! Former names and signatures, kept until their last user has switched. Delete this file then.
#![allow(deprecated)]

use indexmap::IndexMap;
use serde_json::Value;

use crate::*;

#[deprecated(note = "use LimitsConfig")]
pub type Limits = LimitsConfig;
#[deprecated(note = "use MemoryConfig")]
pub type Memory = MemoryConfig;
#[deprecated(note = "use WorkspaceConfig")]
pub type Workspace = WorkspaceConfig;
#[deprecated(note = "use SchedulerConfig")]
pub type Scheduler = SchedulerConfig;
#[deprecated(note = "use OutputConfig")]
pub type Output = OutputConfig;
#[deprecated(note = "use ReviewConfig")]
pub type Review = ReviewConfig;
#[deprecated(note = "use MethodCall")]
pub type ToolCall = MethodCall;
#[deprecated(note = "use HttpReply")]
pub type Response = HttpReply;

#[deprecated(note = "implement Downloader, whose error is an io::Error")]
pub trait Fetch: Send + Sync {
    fn get(&self, url: &str) -> Result<HttpReply, String>;
}

impl<T: Fetch> Downloader for T {
    fn get(&self, url: &str) -> std::io::Result<HttpReply> {
        Fetch::get(self, url).map_err(std::io::Error::other)
    }
}

#[deprecated(note = "use parse_schedule")]
pub fn parse_cron(schedule: &str) -> Result<croner::Cron, String> {
    parse_schedule(schedule).map_err(|error| error.to_string())
}

macro_rules! reader {
    ($name:ident, $output:ty) => {
        #[deprecated(note = "use visor_config::read_returned")]
        pub fn $name(value: &Value) -> Result<$output, String> {
            read_returned(value).map_err(|error| error.to_string())
        }
    };
}
reader!(names_from, Option<Vec<String>>);
impl ToolRef {
    reader!(list_from, Vec<Self>);
}
impl RunEntry {
    reader!(list_from, Vec<Self>);
}
impl McpServer {
    reader!(map_from, IndexMap<String, Self>);
}
impl BashConfig {
    reader!(read_from, Self);
}
