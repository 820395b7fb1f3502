//! Checks the settings that `visor serve` uses: `http_server` and the schedules.

use std::collections::HashSet;

use super::rules::check_timeout;
use crate::{
    Config, ServerAuthScheme, WebhookEndpoint, parse_schedule, read,
    report::{Impact, Notes},
    source::Written,
};

const CRON_FIELDS: &str = "the fields are minute (0-59), hour (0-23), day (1-31), month (1-12 or JAN-DEC) and \
    weekday (0-7 or SUN-SAT), such as \"0 2 * * *\"; with six, the first is the second (0-59)";

pub(crate) fn check(top: &Written, config: &Config, notes: &mut Notes) {
    for (id, job) in &config.scheduler.cron {
        let at = top.key("scheduler").key("cron").key(id);
        check_schedule(&at.key("schedule"), &job.schedule, Impact::Error, notes);
        if !config.steps.contains_key(&job.workflow) {
            let help = notes.suggestion(&job.workflow, config.steps.keys());
            let message = format!("schedule `{id}` runs the unknown step `{}`", job.workflow);
            notes.error(at.key("workflow").site(), message).help(help);
        }
    }
    if config.http_server.enabled == Some(false) {
        return;
    }
    let at = top.key("http_server");
    check_auth(config, &at.key("auth"), notes);
    check_endpoints(config, &at.key("endpoints"), notes);
    for key in ["body_timeout", "drain_timeout"] {
        check_timeout(&at.key(key), notes);
    }
    let tls = &config.http_server.tls;
    if tls.is_on() && (tls.cert.is_none() || tls.key.is_none()) {
        notes.error(at.key("tls").site().at_key(), "`http_server.tls` needs `cert` and `key`");
    }
}

/// Checks a cron expression. A wrong number of fields is always an error; other mistakes have `impact`.
pub(super) fn check_schedule(at: &Written, schedule: &str, impact: Impact, notes: &mut Notes) {
    let fields = schedule.split_whitespace().count();
    if !(5..=6).contains(&fields) {
        let message = format!("a cron schedule has 5 or 6 fields, and this has {fields}");
        notes.error(at.site(), message).help(CRON_FIELDS.to_owned());
    } else if let Err(cause) = parse_schedule(schedule) {
        notes.add(impact, at.site(), format!("invalid cron schedule: {cause}")).help(CRON_FIELDS.to_owned());
    }
}

fn check_auth(config: &Config, at: &Written, notes: &mut Notes) {
    let needed: &[&str] = match config.http_server.auth.scheme {
        ServerAuthScheme::BearerToken | ServerAuthScheme::Hmac => &["secret"],
        ServerAuthScheme::Basic => &["username", "password"],
        ServerAuthScheme::None => &[],
    };
    for key in needed.iter().filter(|key| !at.has(key)) {
        notes.defect(at.site().at_key(), format!("`{}` needs `{key}` for this `type`", at.path));
    }
    // Without a `type` the credentials would never be checked, and the server would be open to anyone.
    if at.value.as_object().is_some_and(|keys| !keys.is_empty()) && !at.has("type") {
        let help = "set it to `bearer_token`, `hmac`, `basic` or `none`".to_owned();
        notes.error(at.site().at_key(), format!("`{}` needs a `type`", at.path)).help(help);
    }
}

fn check_endpoints(config: &Config, list: &Written, notes: &mut Notes) {
    let mut seen = HashSet::new();
    for at in list.items() {
        let Ok(WebhookEndpoint { path, .. }) = read::value(at.value) else { continue };
        let site = at.key("path").site();
        if !seen.insert(path.clone()) {
            notes.defect(site, format!("the endpoint `{path}` is listed twice; the first counts"));
        } else if config.steps_receiving(&path).next().is_none() {
            let help = format!("add a step with `type: http_input` and `endpoint: {path}`");
            notes.warning(site, format!("no step receives what is delivered to `{path}`")).help(help);
        }
    }
}
