//! UTCP tools that send an HTTP request, and read a plain reply (`http`) or server-sent events (`sse`).

use std::convert::Infallible;
use std::time::Duration;

use futures::{TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Map, Value};
use sse_stream::{Sse, SseStream};
use visor_config::ClientCredentials;
use visor_engine::{Job, StepError};

use super::{ManualVariables, RULE, failed, protocol, time_limit};
use crate::json::{plain_text, value_or_text};
use crate::toolbox::{Arguments, ToolHandler};
use crate::web::{EVENT_STREAM, Endpoint, WebCredential, WebError, WebReply};

/// How long before it expires an OAuth2 token is renewed.
const TOKEN_MARGIN: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct HttpTemplate {
    url: String,
    http_method: Option<String>,
    content_type: Option<String>,
    headers: Option<Map<String, Value>>,
    header_fields: Option<Vec<String>>,
    body_field: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "auth_type", rename_all = "snake_case")]
enum TemplateAuth {
    ApiKey { api_key: String, var_name: Option<String>, location: Option<String> },
    Basic { username: String, password: String },
    Oauth2 { token_url: String, client_id: String, client_secret: String, scope: Option<String> },
}

pub(super) fn endpoint(template: &Value, variables: &ManualVariables) -> Result<Endpoint, StepError> {
    let filled = variables.fill(template)?;
    let written = HttpTemplate::deserialize(&filled).map_err(|_| {
        failed("the call template needs a `url`, with `headers` as a mapping and `header_fields` as a list")
    })?;
    let has_default_body = protocol(template) == "http" && template.get("body_field").is_none();
    let headers = written.headers.unwrap_or_default();
    Ok(Endpoint {
        method: written.http_method.unwrap_or_else(|| "GET".into()),
        url: written.url,
        header_arguments: written.header_fields.unwrap_or_default(),
        body_argument: if has_default_body { Some("body".into()) } else { written.body_field },
        content_type: written.content_type,
        headers: headers.into_iter().map(|(name, value)| (name, plain_text(&value))).collect(),
        credentials: credential(&filled["auth"])?.into_iter().collect(),
        rule: RULE,
        ..Endpoint::default()
    })
}

pub(super) fn credential(auth: &Value) -> Result<Option<WebCredential>, StepError> {
    let auth = Option::<TemplateAuth>::deserialize(auth).map_err(|_| {
        failed(
            "the call template's `auth` needs the `auth_type` `api_key` (with `api_key`), `basic` (with \
             `username` and `password`) or `oauth2` (with `token_url`, `client_id` and `client_secret`)",
        )
    })?;
    Ok(auth.map(|auth| match auth {
        TemplateAuth::ApiKey { api_key, var_name, location } => {
            let name = var_name.as_deref().unwrap_or("X-Api-Key");
            WebCredential::api_key(&location.unwrap_or_default(), name, api_key)
        }
        TemplateAuth::Basic { username, password } => WebCredential::Basic(format!("{username}:{password}")),
        TemplateAuth::Oauth2 { token_url, client_id, client_secret, scope } => {
            WebCredential::OAuth(ClientCredentials {
                token_url,
                client_id,
                client_secret,
                scopes: scope.into_iter().collect(),
                token_ttl_buffer: TOKEN_MARGIN,
            })
        }
    }))
}

/// Sends the request that `template` describes. Returns the reply's value or, for `sse`, its events.
pub(super) async fn send(
    template: &Value,
    variables: &ManualVariables,
    args: Arguments,
    job: &Job,
) -> Result<Value, StepError> {
    let mut endpoint = Endpoint { timeout: Some(time_limit(job)), ..endpoint(template, variables)? };
    if protocol(template) != "sse" {
        return endpoint.call(args, job).await;
    }
    endpoint.headers.push(("accept".into(), EVENT_STREAM.into()));
    if endpoint.body_argument.as_ref().is_some_and(|name| args.contains_key(name)) {
        endpoint.method = "POST".into();
    }
    let reply = endpoint.send(args, job).await?;
    events(&reply, template["event_type"].as_str()).await.map_err(|error| error.into_step_error(RULE))
}

/// Returns the data of the server-sent events in `reply`: all of them, or those of the `wanted` type.
async fn events(reply: &WebReply, wanted: Option<&str>) -> Result<Value, WebError> {
    let no_stream = || reply.unexpected("something other than an event stream");
    if !reply.content_type().to_ascii_lowercase().starts_with(EVENT_STREAM) {
        return Err(no_stream());
    }
    let body = stream::iter([Ok::<_, Infallible>(reply.body.as_slice())]);
    let events: Vec<Sse> = SseStream::from_bytes_stream(body).try_collect().await.map_err(|_| no_stream())?;
    let is_wanted =
        |event: &Sse| wanted.is_none_or(|name| name == event.event.as_deref().unwrap_or("message"));
    let data = events.into_iter().filter(is_wanted).filter_map(|event| event.data);
    Ok(data.map(|text| value_or_text(&text)).collect())
}
