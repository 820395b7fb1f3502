//! Reads the operations of an OpenAPI 3 or Swagger 2 document.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::OpenApiError;
use super::schema::{json_schema, resolved};
use crate::json::plain_text;
use crate::web::{ApiDocument, Endpoint};

const METHODS: [&str; 7] = ["get", "put", "post", "delete", "patch", "head", "options"];

pub(crate) struct ApiOperation {
    pub(super) id: String,
    /// The method and the path as `METHOD:/path`, which `whitelist` and `blacklist` patterns can match.
    pub(super) route: String,
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) input_schema: Value,
    /// The operation's security requirements. Null if neither it nor the document states any.
    pub(crate) security: Value,
    pub(crate) endpoint: Endpoint,
}

/// Returns the operations that have an `operationId`. If `server` is given, it replaces the document's own.
pub(crate) fn operations(
    document: &ApiDocument,
    server: Option<&str>,
    body_argument: &str,
) -> Result<Vec<ApiOperation>, OpenApiError> {
    let root = &*document.json;
    let paths = root["paths"].as_object().ok_or(OpenApiError::NoPaths)?;
    let mut operations = Vec::new();
    for (path, path_item) in paths {
        let path_item = resolved(root, path_item);
        for (method, operation) in METHODS.map(|method| (method.to_uppercase(), &path_item[method])) {
            let Some(id) = operation["operationId"].as_str() else { continue };
            let server =
                server.map(str::to_owned).or_else(|| server_of(document, [operation, path_item, root]));
            let server = server.ok_or(OpenApiError::NoServer)?;
            let route = format!("{method}:{path}");
            let url = format!("{}/{}", server.trim_end_matches('/'), path.trim_start_matches('/'));
            let mut endpoint = Endpoint { method, url, ..Endpoint::default() };
            let texts =
                [&operation["x-mcp"]["description"], &operation["description"], &operation["summary"]];
            operations.push(ApiOperation {
                id: id.to_owned(),
                name: operation["x-mcp"]["name"].as_str().unwrap_or(id).to_owned(),
                description: texts.into_iter().find_map(Value::as_str).unwrap_or(&route).to_owned(),
                route,
                input_schema: arguments(root, path_item, operation, body_argument, &mut endpoint),
                security: operation.get("security").unwrap_or(&root["security"]).clone(),
                endpoint,
            });
        }
    }
    Ok(operations)
}

/// Returns the server's URL from the first of `levels` (operation, path, document) that names one. A relative
/// URL is resolved against the document's own.
fn server_of(document: &ApiDocument, levels: [&Value; 3]) -> Option<String> {
    let root = &document.json;
    let url = match levels.into_iter().find_map(|level| level["servers"].get(0)) {
        Some(server) => {
            let variables = server["variables"].as_object().into_iter().flatten();
            variables.fold(server["url"].as_str()?.to_owned(), |url, (name, variable)| {
                url.replace(&format!("{{{name}}}"), &plain_text(&variable["default"]))
            })
        }
        None => {
            let scheme = root["schemes"][0].as_str().unwrap_or("https");
            let origin = root["host"].as_str().map(|host| format!("{scheme}://{host}"));
            origin.unwrap_or_default() + root["basePath"].as_str().unwrap_or("/")
        }
    };
    url::Url::options().base_url(document.url.as_ref()).parse(&url).ok().map(String::from)
}

/// Returns the schema of an operation's arguments, and records in `endpoint` where each one is sent.
fn arguments(
    root: &Value,
    path_item: &Value,
    operation: &Value,
    body_argument: &str,
    endpoint: &mut Endpoint,
) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    let mut add = |name: &str, declared: &Value, schema: &Value| {
        let mut schema = json_schema(root, schema);
        if let (Some(description), Some(keywords)) = (declared.get("description"), schema.as_object_mut()) {
            keywords.insert("description".into(), description.clone());
        }
        let is_new = properties.insert(name.to_owned(), schema).is_none();
        if is_new && (declared["required"] == true || declared["in"] == "path") {
            required.push(name.to_owned());
        }
    };
    // The operation's own parameters replace those of its path.
    let declared =
        [path_item, operation].into_iter().filter_map(|level| level["parameters"].as_array()).flatten();
    let declared = declared.map(|parameter| resolved(root, parameter));
    let parameters: IndexMap<_, _> =
        declared.filter_map(|it| Some(((it["name"].as_str()?, it["in"].as_str()?), it))).collect();
    for ((mut name, place), parameter) in parameters {
        match place {
            "header" => endpoint.header_arguments.push(name.to_owned()),
            "cookie" => endpoint.cookie_arguments.push(name.to_owned()),
            "body" => {
                name = body_argument;
                endpoint.body_argument = Some(name.to_owned());
            }
            _ => {}
        }
        let own_type =
            ["type", "items", "enum"].map(|key| Some((key.to_owned(), parameter.get(key)?.clone())));
        let own_type = Value::Object(own_type.into_iter().flatten().collect());
        add(name, parameter, parameter.get("schema").unwrap_or(&own_type));
    }
    let body = resolved(root, &operation["requestBody"]);
    let media = || body["content"].as_object().into_iter().flatten();
    if let Some((content_type, media)) = media().find(|(name, _)| name.contains("json")).or(media().next()) {
        endpoint.body_argument = Some(body_argument.to_owned());
        endpoint.content_type = Some(content_type.clone()).filter(|name| !name.contains('*'));
        add(body_argument, body, &media["schema"]);
    }
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
