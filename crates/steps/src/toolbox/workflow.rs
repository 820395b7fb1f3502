//! A workflow as a tool: its inputs are the arguments, and its outputs the result.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value, json};
use visor_config::{Config, Tool};
use visor_engine::{Job, StepError};

use super::{Callable, failure};

pub(crate) struct WorkflowTool {
    /// Its name, and the description and schema that replace the workflow's own.
    tool: Tool,
    workflow: Arc<Config>,
    /// Inputs that the configuration fixes. The caller neither sees nor changes them.
    fixed: Map<String, Value>,
}

impl WorkflowTool {
    pub(crate) fn new(
        tool: Tool,
        id: &str,
        fixed: &Map<String, Value>,
        job: &Job,
    ) -> Result<Self, StepError> {
        let unknown = || failure(format!("no workflow has the id `{id}`; list its file under `imports`"));
        let workflow = job.top_config().workflows.get(id).ok_or_else(unknown)?.clone();
        Ok(Self { tool, workflow, fixed: fixed.clone() })
    }
}

#[async_trait]
impl Callable for WorkflowTool {
    fn name(&self) -> &str {
        &self.tool.name
    }

    fn description(&self) -> &str {
        self.tool.description.as_deref().or(self.workflow.description.as_deref()).unwrap_or_default()
    }

    fn input_schema(&self) -> Value {
        if let Some(schema) = &self.tool.input_schema {
            return schema.clone();
        }
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for input in self.workflow.inputs.iter().filter(|input| !self.fixed.contains_key(&input.name)) {
            let mut schema = input.schema.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
            schema.extend(input.description.as_deref().map(|text| ("description".to_owned(), text.into())));
            properties.insert(input.name.clone(), schema.into());
            required.extend(input.is_required().then_some(&input.name));
        }
        json!({ "type": "object", "properties": properties, "required": required })
    }

    async fn call(&self, mut args: Map<String, Value>, job: &Job) -> Result<Value, StepError> {
        args.extend(self.fixed.clone());
        let called = job.run_workflow(&self.workflow, args).await;
        job.charge_for(&called);
        let yielded = called?;
        let mut output = yielded.output.unwrap_or_default();
        if let Some(fields) = output.as_object_mut().filter(|_| !yielded.findings.is_empty()) {
            fields.entry("issues").or_insert_with(|| json!(yielded.findings));
        }
        Ok(output)
    }
}
