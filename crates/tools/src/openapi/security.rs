//! Matches the configured credentials to an operation's security schemes.

use serde_json::Value;
use visor_config::ApiTool;
use visor_host::Environment;

use super::schema::resolved;
use crate::web::WebCredential;

/// Returns the credentials for the first alternative in `requirements` that the configuration meets.
pub(super) fn credentials(
    api: &ApiTool,
    root: &Value,
    requirements: &Value,
    env: &Environment,
) -> Vec<WebCredential> {
    let schemes = root.get("securityDefinitions").unwrap_or(&root["components"]["securitySchemes"]);
    let credential = |name: &str| {
        let takes_api_key = api.security_scheme_name.as_deref().is_none_or(|chosen| chosen == name);
        let api_key = if takes_api_key { api.api_key.as_ref() } else { None };
        let secret = api.security_credentials.get(name).or(api_key)?;
        Some(in_scheme(resolved(root, &schemes[name]), env.expand(secret)))
    };
    let Some(alternatives) = requirements.as_array() else {
        // Many documents state no requirement. A key that the user configured is then sent anyway.
        let first_scheme = schemes.as_object().and_then(|schemes| schemes.keys().next());
        let name =
            api.security_scheme_name.as_ref().or(api.security_credentials.keys().next()).or(first_scheme);
        return credential(name.map_or("", String::as_str)).into_iter().collect();
    };
    let mut alternatives = alternatives.iter().filter_map(Value::as_object).filter(|names| !names.is_empty());
    alternatives.find_map(|names| names.keys().map(|name| credential(name)).collect()).unwrap_or_default()
}

fn in_scheme(scheme: &Value, secret: String) -> WebCredential {
    let text = |key: &str| scheme[key].as_str().unwrap_or_default();
    if text("type") == "apiKey" {
        WebCredential::api_key(text("in"), text("name"), secret)
    } else if text("type") == "basic" || text("scheme").eq_ignore_ascii_case("basic") {
        WebCredential::Basic(secret)
    } else {
        WebCredential::Bearer(secret)
    }
}
