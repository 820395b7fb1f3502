//! Projects whose steps call the small MCP server in `peers/mcp_server.sh`.

use super::Project;

pub const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/support/peers/mcp_server.sh");
pub const TOKEN: &str = "tok-0123456789abcdef";

/// Creates a project with `config`, in which the word `SERVER` is replaced by the server script's path.
pub fn project(config: &str) -> Project {
    Project::with_config(&config.replace("SERVER", SERVER))
}
