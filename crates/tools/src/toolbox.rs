//! The form that every kind of tool takes, and the set of tools that one step may call.

use async_trait::async_trait;
use indexmap::IndexMap;
use serde_json::{Map, Value};
use visor_engine::{Job, LogLevel, StepError, schema};

/// The rule id under which a failed tool call is reported.
pub(crate) const RULE: &str = "tool/execution_error";
/// The longest tool name that every model vendor accepts.
const MAX_NAME_CHARS: usize = 64;

pub type Arguments = Map<String, Value>;

/// Does the work of a tool. Each kind of tool implements it.
#[async_trait]
pub(crate) trait ToolHandler: Send + Sync {
    async fn call(&self, args: Arguments, job: &Job) -> Result<Value, StepError>;
}

pub struct CallableTool {
    /// The tool's own name, without that of its server.
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    /// The name of the server that provides the tool, if callers have to put it before the tool's name.
    pub server: Option<String>,
    /// True if an MCP server runs the tool, so that its result is a list of content blocks.
    pub speaks_mcp: bool,
    pub(crate) handler: Box<dyn ToolHandler>,
}

impl CallableTool {
    pub(crate) fn new(
        name: &str,
        description: &str,
        input_schema: Value,
        handler: impl ToolHandler + 'static,
    ) -> Self {
        Self {
            name: name.to_owned(),
            description: description.to_owned(),
            input_schema,
            server: None,
            speaks_mcp: false,
            handler: Box::new(handler),
        }
    }

    /// Returns `<server>_<tool>`, or the tool's own name if it has no server.
    pub fn qualified_name(&self) -> String {
        self.server.as_ref().map_or_else(|| self.name.clone(), |server| format!("{server}_{}", self.name))
    }

    /// Checks the arguments against the tool's schema, and runs the tool.
    pub async fn call(&self, args: Arguments, job: &Job) -> Result<Value, StepError> {
        match schema::mismatch(&self.input_schema, &args.clone().into()) {
            Ok(Some(mismatch)) => {
                Err(tool_error(format!("its arguments do not match `inputSchema`: {mismatch}")))
            }
            // An MCP server's invalid schema is ignored: the user cannot fix it, and the server checks too.
            Err(invalid) if !self.speaks_mcp => Err(tool_error(format!("`inputSchema`: {invalid}"))),
            _ => self.handler.call(args, job).await,
        }
    }
}

/// The tools of one step, under names that every model vendor accepts.
#[derive(Default)]
pub struct Toolbox(IndexMap<String, CallableTool>);

impl Toolbox {
    /// Collects the tools. If two have the same name, the first is kept and the user is warned.
    pub fn new(given: impl IntoIterator<Item = CallableTool>, job: &Job) -> Self {
        let mut tools = IndexMap::new();
        for tool in given {
            let name = portable_name(&tool.qualified_name());
            if tools.contains_key(&name) {
                job.log(LogLevel::Warn, &format!("two tools are called `{name}`; the first is used"));
            } else {
                tools.insert(name, tool);
            }
        }
        Self(tools)
    }

    pub fn get(&self, name: &str) -> Option<&CallableTool> {
        self.0.get(&portable_name(name))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &CallableTool)> {
        self.0.iter()
    }
}

/// Returns `name` with only the characters, and at most the length, that every model vendor accepts.
fn portable_name(name: &str) -> String {
    let prefix = if name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') { "" } else { "_" };
    let rest = name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    prefix.chars().chain(rest).take(MAX_NAME_CHARS).collect()
}

/// True if `text` matches `pattern`, in which `*` stands for any run of characters.
pub(crate) fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(between) = text.strip_prefix(start).and_then(|text| text.strip_suffix(end)) else {
        return false;
    };
    middle.split('*').try_fold(between, |text, part| Some(text.split_once(part)?.1)).is_some()
}

pub fn tool_error(problem: impl ToString) -> StepError {
    StepError::execution(RULE, problem.to_string())
}

/// Returns the text that a model or a script is shown when a tool fails or may not run.
pub fn error_text(error: StepError) -> String {
    match error {
        StepError::Failed { failure, .. } => failure.message,
        StepError::Skipped(reason) => format!("it cannot run: {reason}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_is_the_only_wildcard() {
        for (pattern, text) in [("*", ""), ("get_*", "get_x"), ("a*b*c", "a-c-b-c"), ("[a]?", "[a]?")] {
            assert!(matches_wildcard(pattern, text), "{pattern}");
        }
        for (pattern, text) in [("a*a", "a"), ("a*b*c", "a-c"), ("get", "get_x"), ("a?", "ab")] {
            assert!(!matches_wildcard(pattern, text), "{pattern}");
        }
    }

    #[test]
    fn names_are_made_fit_for_every_provider() {
        assert_eq!(portable_name("3d.get-ü"), "_3d_get-_");
        assert_eq!(portable_name(&"a".repeat(99)).len(), MAX_NAME_CHARS);
    }
}
