//! The `http_client` tool, which sends requests to one API. The caller chooses the path and the method.

use async_trait::async_trait;
use serde_json::{Value, json};
use visor_config::{HttpTool, Tool};
use visor_engine::{Job, StepError};

use crate::Tools;
use crate::toolbox::{Arguments, CallableTool, RULE, ToolHandler};
use crate::web::{WebError, WebRequest, fill_headers, join_url};

pub(crate) fn tool(Tool { name, description, .. }: &Tool, settings: &HttpTool) -> CallableTool {
    let default = format!("Sends an HTTP request to the {name} API.");
    let schema = json!({
        "type": "object",
        "properties": {
            "path": {"type": "string", "description": "The path below the API's base URL, such as /items/7"},
            "method": {"type": "string", "description": "GET (the default), POST, PUT, PATCH or DELETE"},
            "query": {"type": "object", "description": "Query parameters"},
            "body": {"description": "The request's body, sent as JSON"},
        },
        "required": ["path"],
    });
    CallableTool::new(name, description.as_ref().unwrap_or(&default), schema, settings.clone())
}

#[async_trait]
impl ToolHandler for HttpTool {
    async fn call(&self, args: Arguments, job: &Job) -> Result<Value, StepError> {
        let web = &Tools::of(job)?.web;
        let headers = fill_headers(job, &self.headers, &job.context_with_secrets()).await?;
        let args = Value::Object(args);
        let reply = async {
            let url = join_url(&job.env().expand(&self.base_url), args["path"].as_str().unwrap_or_default())?;
            let method = args["method"].as_str().unwrap_or("GET").trim().to_ascii_uppercase();
            // Other methods are refused because some, such as TRACE, would echo the credentials back.
            if !["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"].contains(&method.as_str()) {
                return Err(WebError::MethodNotAllowed);
            }
            let mut request = WebRequest::new(&method, &url)?.headers(&headers)?;
            for (name, value) in args["query"].as_object().into_iter().flatten() {
                request = request.query(name, value);
            }
            if !args["body"].is_null() && request.takes_body() {
                request = request.text_or_encoded(&args["body"]);
            }
            let request = request.auth(self.auth.as_ref(), job)?.rate_limit(self.rate_limit.as_ref());
            web.send(request.timeout(self.timeout), job).await?.value()
        };
        reply.await.map_err(|error| error.into_step_error(RULE))
    }
}
