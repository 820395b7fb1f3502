//! The `http_client` step: fetches data or a file from an API.

use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path};
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value, json};
use visor_config::HttpClientStep;
use visor_engine::{Failure, Job, Provider, StepError, StepOutput};
use visor_tools::json::structure_or_text;
use visor_tools::web::{
    Web, WebError, WebRequest, fill, fill_headers, fill_json, fill_placeholders, join_url,
};

const FETCH_RULE: &str = "http_client/fetch_error";
const DOWNLOAD_RULE: &str = "http_client/download_error";

pub struct HttpClient(pub Web);

#[async_trait]
impl Provider for HttpClient {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, HttpClient)?;
        if let Some(output_file) = &step.output_file {
            return self.download(step, output_file, job).await.map(StepOutput::data);
        }
        let reply = self.0.send(request(step, job).await?, job).await;
        let response =
            reply.and_then(|reply| reply.value()).map_err(|error| error.into_step_error(FETCH_RULE))?;
        Ok(StepOutput::data(transform(job, response).await?))
    }
}

impl HttpClient {
    async fn download(&self, step: &HttpClientStep, template: &str, job: &Job) -> Result<Value, StepError> {
        let name = fill(job, "output_file", template, &job.context()).await?;
        let name = name.trim();
        let failed =
            |problem: &str| StepError::execution(DOWNLOAD_RULE, format!("cannot write `{name}`: {problem}"));
        if has_parent_dir(name) && !has_parent_dir(template) {
            return Err(failed("a value put `..` into `output_file`"));
        }
        let path = job.program_setting().await?.0.join(name);
        match fs::metadata(&path) {
            Ok(existing) if existing.is_dir() => return Err(failed("`output_file` names a directory")),
            Ok(existing) if step.skip_if_exists.unwrap_or(true) => {
                let size = existing.len();
                return Ok(json!({"file_path": path.to_string_lossy(), "size": size, "cached": true}));
            }
            _ => {}
        }
        let reply = self.0.send(request(step, job).await?, job).await;
        let reply = reply.map_err(|error| error.into_step_error(DOWNLOAD_RULE))?;
        let output = json!({
            "file_path": path.to_string_lossy(),
            "size": reply.body.len(),
            "content_type": reply.content_type(),
            "cached": false,
        });
        let written = tokio::task::spawn_blocking(move || write_atomically(&path, &reply.body)).await;
        written.unwrap_or_else(|error| Err(error.into())).map_err(|error| failed(&error.to_string()))?;
        Ok(output)
    }
}

fn has_parent_dir(path: &str) -> bool {
    Path::new(path).components().any(|part| part == Component::ParentDir)
}

/// Writes the file atomically, because a later run would mistake a partial file for a finished download.
fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let dir = path.parent().ok_or(io::ErrorKind::InvalidFilename)?;
    fs::create_dir_all(dir)?;
    // `make_in` gives the file ordinary permissions. By default, only its owner could read a temporary file.
    let mut file = tempfile::Builder::new().make_in(dir, |path| fs::File::create_new(path))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

async fn request(step: &HttpClientStep, job: &Job) -> Result<WebRequest, StepError> {
    let failed = |error: WebError| error.into_step_error(FETCH_RULE);
    let context = job.context_with_secrets();
    let mut params = Map::new();
    for (name, value) in &step.params {
        params.insert(name.clone(), fill(job, "params", value, &context).await?.into());
    }
    let base = step.url.as_ref().or(step.base_url.as_ref()).map_or("", String::as_str);
    let mut base = fill(job, "url", base, &context).await?;
    let mut path = fill(job, "path", step.path.as_deref().unwrap_or_default(), &context).await?;
    if !params.is_empty() {
        let with_placeholders = if path.is_empty() { &mut base } else { &mut path };
        *with_placeholders = fill_placeholders(with_placeholders, &mut params).map_err(failed)?;
    }
    let url = join_url(&base, &path).map_err(failed)?;
    let headers = fill_headers(job, &step.headers, &context).await?;
    let request = WebRequest::new(step.method.as_deref().unwrap_or("GET"), &url).map_err(failed)?;
    let mut request = request.headers(&headers).map_err(failed)?;
    for (name, value) in &step.query {
        request = request.query(name, &fill_json(job, "query", value, &context).await?);
    }
    if let Some(body) = &step.body
        && request.takes_body()
    {
        request = request.text_or_encoded(&fill_json(job, "body", body, &context).await?);
    }
    let request = request.auth(step.auth.as_ref(), job).map_err(failed)?;
    Ok(request.rate_limit(step.rate_limit.as_ref()).timeout(job.asked_time_limit()))
}

/// Applies `transform_js` to the response or, if the step has none, `transform`.
async fn transform(job: &Job, response: Value) -> Result<Option<Value>, Failure> {
    let with = |response: Value| {
        let response = Arc::new(response);
        job.context().with("response", response.clone()).with("output", response)
    };
    match (&job.step().transform_js, &job.step().transform) {
        (Some(code), _) => job.eval("transform_js", code, &with(response)).await,
        (None, Some(liquid)) => {
            let rendered = job.render("transform", liquid, &with(response)).await?;
            Ok(Some(structure_or_text(rendered.trim())))
        }
        (None, None) => Ok(Some(response)),
    }
}
