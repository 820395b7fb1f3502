//! Checks the settings that `visor serve` uses: `http_server` and the schedules.

use std::collections::HashSet;

use serde_json::Value;

use super::rules::check_timeout;
use crate::{
    Config, ServerAuthScheme, WebhookEndpoint, parse_schedule,
    path::KeyPath,
    read,
    report::{Impact, Notes},
    source::Draft,
};

const CRON_FIELDS: &str = "the fields are minute (0-59), hour (0-23), day (1-31), month (1-12 or JAN-DEC) and \
    weekday (0-7 or SUN-SAT), such as \"0 2 * * *\"; with six, the first is the second (0-59)";

pub(crate) fn check(draft: &Draft, config: &Config, notes: &mut Notes) {
    for (id, job) in &config.scheduler.cron {
        let at = KeyPath::of(&["scheduler", "cron", id]);
        check_schedule(draft, &at.key("schedule"), &job.schedule, Impact::Error, notes);
        if !config.steps.contains_key(&job.workflow) {
            let help = notes.suggestion(&job.workflow, config.steps.keys());
            let message = format!("schedule `{id}` runs the unknown step `{}`", job.workflow);
            notes.error(draft.site(&at.key("workflow")), message).help(help);
        }
    }
    if config.http_server.enabled == Some(false) {
        return;
    }
    let at = KeyPath::of(&["http_server"]);
    check_auth(draft, config, &at.key("auth"), notes);
    check_endpoints(draft, config, &at.key("endpoints"), notes);
    for key in ["body_timeout", "drain_timeout"] {
        check_timeout(draft, &at.key(key), notes);
    }
    let tls = &config.http_server.tls;
    if tls.is_on() && (tls.cert.is_none() || tls.key.is_none()) {
        notes.error(draft.site(&at.key("tls")).at_key(), "`http_server.tls` needs `cert` and `key`");
    }
}

/// Checks a cron expression. A wrong number of fields is always an error; other mistakes have `impact`.
pub(super) fn check_schedule(draft: &Draft, at: &KeyPath, schedule: &str, impact: Impact, notes: &mut Notes) {
    let fields = schedule.split_whitespace().count();
    if !(5..=6).contains(&fields) {
        let message = format!("a cron schedule has 5 or 6 fields, and this has {fields}");
        notes.error(draft.site(at), message).help(CRON_FIELDS.to_owned());
    } else if let Err(cause) = parse_schedule(schedule) {
        let message = format!("invalid cron schedule: {cause}");
        notes.add(impact, draft.site(at), message).help(CRON_FIELDS.to_owned());
    }
}

fn check_auth(draft: &Draft, config: &Config, at: &KeyPath, notes: &mut Notes) {
    let has = |key: &str| draft.get(&at.key(key)).is_some();
    let site = || draft.site(at).at_key();
    let needed: &[&str] = match config.http_server.auth.scheme {
        ServerAuthScheme::BearerToken | ServerAuthScheme::Hmac => &["secret"],
        ServerAuthScheme::Basic => &["username", "password"],
        ServerAuthScheme::None => &[],
    };
    for key in needed.iter().filter(|key| !has(key)) {
        notes.defect(site(), format!("`{at}` needs `{key}` for this `type`"));
    }
    // Without a `type` the credentials would never be checked, and the server would be open to anyone.
    if draft.get(at).and_then(Value::as_object).is_some_and(|keys| !keys.is_empty()) && !has("type") {
        let help = "set it to `bearer_token`, `hmac`, `basic` or `none`".to_owned();
        notes.error(site(), format!("`{at}` needs a `type`")).help(help);
    }
}

fn check_endpoints(draft: &Draft, config: &Config, list: &KeyPath, notes: &mut Notes) {
    let mut seen = HashSet::new();
    for (at, endpoint) in draft.items(list) {
        let Ok(WebhookEndpoint { path, .. }) = read::value(endpoint) else { continue };
        let site = draft.site(&at.key("path"));
        if !seen.insert(path.clone()) {
            notes.defect(site, format!("the endpoint `{path}` is listed twice; the first counts"));
        } else if config.steps_receiving(&path).next().is_none() {
            let help = format!("add a step with `type: http_input` and `endpoint: {path}`");
            notes.warning(site, format!("no step receives what is delivered to `{path}`")).help(help);
        }
    }
}
