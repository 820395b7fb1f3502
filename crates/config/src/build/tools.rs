//! Builds the top-level `tools`, and reads the documents that they name.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Builder;
use crate::{
    ApiTool, CommandTool, HttpTool, Object, Resource, Tool, ToolKind, UtcpSource,
    check::rules,
    parse_yaml,
    read::{Shape, keys_at},
    report::NoteSite,
    source::Written,
    suggest,
};

/// Each tool `type`: its name, the struct for its keys, and the keys of which at least one must be set.
pub(crate) const TOOL_TYPES: [(&str, Shape, &[&str]); 5] = [
    ("command", Shape::of::<CommandTool>(), &["exec"]),
    ("api", Shape::of::<ApiTool>(), &["spec"]),
    ("workflow", Shape::of::<NamedWorkflow>(), &["workflow", "steps"]),
    ("http_client", Shape::of::<HttpTool>(), &["base_url", "baseUrl"]),
    ("utcp", Shape::of::<UtcpSource>(), &["manual"]),
];

/// The keys with which a `workflow` tool defines its workflow inline, rather than naming an imported one.
pub(crate) const INLINE_WORKFLOW_KEYS: [&str; 3] = ["steps", "inputs", "outputs"];

/// A `workflow` tool that names an imported workflow.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct NamedWorkflow {
    /// The id of an imported workflow.
    workflow: String,
    /// Inputs that the caller need not give.
    #[serde(alias = "args")]
    #[schemars(extend("aliases" = ["args"]))]
    inputs: Object,
}

impl Builder<'_> {
    pub(super) fn tools(&mut self, written: &Written) -> IndexMap<String, Tool> {
        let entries: IndexMap<String, Object> = self.read(written);
        let built = entries.into_iter().filter_map(|(name, keys)| {
            let tool = self.tool(&name, &Written { value: &keys.into(), ..written.key(&name) })?;
            Some((name, tool))
        });
        built.collect()
    }

    fn tool(&mut self, name: &str, written: &Written) -> Option<Tool> {
        let mut tool: Tool = self.read(written);
        if tool.name.is_empty() {
            tool.name = name.into();
        }
        if let Some(schema) = &tool.input_schema {
            self.schema_error(schema, written.key("inputSchema").site());
        }
        let is_inline = written.has("steps");
        let is_workflow = !written.has("exec") && (is_inline || written.has("workflow"));
        let implied = if is_workflow { "workflow" } else { "command" };
        let type_name = written.value["type"].as_str().unwrap_or(implied);
        let Some((_, shape, required)) = TOOL_TYPES.iter().find(|(name, ..)| *name == type_name) else {
            let help = suggest::choices(type_name, &TOOL_TYPES.map(|(name, ..)| name));
            let site = written.key("type").site();
            self.notes.error(site, format!("unknown tool type `{type_name}`")).help(help);
            return None;
        };
        tool.kind = match type_name {
            "api" => ToolKind::Api(self.api_tool(written)),
            "workflow" if is_inline => self.inline_workflow(name, written),
            "workflow" => self.named_workflow(written),
            "http_client" => ToolKind::HttpClient(self.read(written)),
            "utcp" => ToolKind::Utcp(self.utcp_source(written)),
            _ => ToolKind::Command(self.read(written)),
        };
        let inline_keys: &[&str] = if type_name == "workflow" { &INLINE_WORKFLOW_KEYS } else { &[] };
        let known = [keys_at::<Tool>(&[]), &["type"], (shape.keys)(&[]), inline_keys].concat();
        self.note_unknown_keys(written, &known);
        rules::check_tool(written, name, required, &mut self.notes);
        Some(tool)
    }

    fn api_tool(&mut self, written: &Written) -> ApiTool {
        let mut api: ApiTool = self.read(written);
        self.read_resource(&mut api.spec, written.key("spec").site());
        for (index, overlay) in api.overlays.iter_mut().enumerate() {
            self.read_resource(overlay, written.key("overlays").index(index).site());
        }
        api
    }

    fn named_workflow(&mut self, written: &Written) -> ToolKind {
        let NamedWorkflow { workflow, inputs } = self.read(written);
        if !workflow.is_empty() {
            self.workflows.expect(&workflow, written);
        }
        ToolKind::Workflow { workflow, inputs }
    }

    fn inline_workflow(&mut self, name: &str, written: &Written) -> ToolKind {
        let keys = INLINE_WORKFLOW_KEYS.iter().chain(&["description"]);
        let tree: Object =
            keys.filter_map(|key| Some(((*key).into(), written.value.get(key)?.clone()))).collect();
        // Messages and relative paths use the file that has the tool's `steps`.
        let mut site = written.key("steps").site();
        site.path.0.pop();
        let draft = self.opener.extend(&[], site, tree.into(), &mut self.notes);
        let workflow = draft.map(|draft| self.workflows.add_inline(name, draft)).unwrap_or_default();
        ToolKind::Workflow { workflow, inputs: Object::new() }
    }

    pub(super) fn utcp_source(&mut self, written: &Written) -> UtcpSource {
        let mut source: UtcpSource = self.read(written);
        self.read_resource(&mut source.manual, written.key("manual").site());
        source
    }

    /// If the resource is a path, replaces it with the parsed content of that JSON or YAML file.
    pub(super) fn read_resource(&mut self, resource: &mut Resource, site: NoteSite) {
        let Resource::Path(path) = resource else { return };
        *resource = match self.file(&site, path) {
            Ok(file) => match serde_json::from_str(&file.text).or_else(|_| parse_yaml(&file.text)) {
                Ok(document) => Resource::Json(Arc::new(document)),
                Err(cause) => {
                    let message = format!("`{path}` is neither JSON nor YAML: {cause}");
                    Resource::Unavailable(self.unavailable(NoteSite::of_error(&file, &cause), message))
                }
            },
            Err(cause) => {
                Resource::Unavailable(self.unavailable(site, format!("the file cannot be used: {cause}")))
            }
        };
    }
}
