//! The `http_client` tool, which sends requests to one API. The caller chooses the path and the method.

use async_trait::async_trait;
use serde_json::{Value, json};
use visor_config::{HttpTool, Tool};
use visor_engine::{Job, StepError};

use crate::toolbox::{Arguments, CallableTool, RULE, ToolHandler};
use crate::web::{Web, WebError, WebRequest, fill_headers, join_url};

struct ApiClient {
    web: Web,
    settings: HttpTool,
}

pub(crate) fn tool(Tool { name, description, .. }: &Tool, settings: &HttpTool, web: &Web) -> CallableTool {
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
    let client = ApiClient { web: web.clone(), settings: settings.clone() };
    CallableTool::new(name, description.as_ref().unwrap_or(&default), schema, client)
}

#[async_trait]
impl ToolHandler for ApiClient {
    async fn call(&self, args: Arguments, job: &Job) -> Result<Value, StepError> {
        let headers = fill_headers(job, &self.settings.headers, &job.context_with_secrets()).await?;
        let reply = async { self.web.send(self.request(&args.into(), &headers, job)?, job).await?.value() };
        reply.await.map_err(|error| error.into_step_error(RULE))
    }
}

impl ApiClient {
    fn request(&self, args: &Value, headers: &[(String, String)], job: &Job) -> Result<WebRequest, WebError> {
        let HttpTool { base_url, auth, rate_limit, timeout, .. } = &self.settings;
        let url = join_url(&job.env().expand(base_url), args["path"].as_str().unwrap_or_default())?;
        let method = args["method"].as_str().unwrap_or("GET").trim().to_ascii_uppercase();
        // Other methods are refused because some, such as TRACE, would echo the credentials to the caller.
        if !["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"].contains(&method.as_str()) {
            return Err(WebError::MethodNotAllowed);
        }
        let mut request = WebRequest::new(&method, &url)?.headers(headers)?;
        for (name, value) in args["query"].as_object().into_iter().flatten() {
            request = request.query(name, value);
        }
        if !args["body"].is_null() && request.takes_body() {
            request = request.text_or_encoded(&args["body"]);
        }
        Ok(request.auth(auth.as_ref(), job)?.rate_limit(rate_limit.as_ref()).timeout(*timeout))
    }
}
