//! Reads SARIF 2.1.0. It is lenient, because few tools follow all of the schema.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::edit::{LinterEdit, TextPosition, Unit};
use super::paths::from_uri;
use super::safety::Safety;
use super::{LintDiagnostic, LinterReport, Unchecked, Unreadable, json};
use crate::Severity;
use crate::extract::number;

/// The longest chain of `uriBaseId`s to follow, in case they form a loop.
const MAX_BASES: usize = 8;
/// Filling in a message's placeholders stops at this length, as they could repeat a long argument many times.
const MAX_FILLED_BYTES: usize = 64 * 1024;

#[derive(Deserialize)]
struct SarifLog {
    runs: Vec<Value>,
}

struct SarifRun<'a> {
    json: &'a Value,
    rules: HashMap<&'a str, &'a Value>,
    /// The usual level of each kind of notification, by its id.
    notification_levels: HashMap<&'a str, &'a str>,
}

pub(super) fn read(text: &str) -> Result<LinterReport, Unreadable> {
    let (mut diagnostics, mut failure) = (Vec::new(), None);
    for json in json::documents::<SarifLog>(text, json::opens_object)?.iter().flat_map(|log| &log.runs) {
        let levels = descriptors(json, "notifications")
            .filter_map(|(id, it)| Some((id, it["defaultConfiguration"]["level"].as_str()?)));
        let run = SarifRun {
            json,
            rules: descriptors(json, "rules").collect(),
            notification_levels: levels.collect(),
        };
        let open = list(&json["results"]).iter().filter(|result| is_open(result));
        diagnostics.extend(open.map(|result| run.diagnostic(result)));
        for invocation in list(&json["invocations"]) {
            let errors = run.errors(invocation);
            if errors.is_empty() && !has_failed(invocation) {
                continue;
            }
            let placed =
                errors.iter().map(|it| run.diagnostic(it)).filter(|it| it.finding.location().is_some());
            let count = diagnostics.len();
            diagnostics.extend(placed.map(|error| LintDiagnostic { unchecked: Unchecked::Rest, ..error }));
            if diagnostics.len() == count {
                let said = errors.into_iter().chain(notifications(invocation));
                let said = said.flat_map(|it| [&it["message"]["text"], &it["exception"]["message"]]);
                let endings = ["processStartFailureMessage", "exitSignalName", "exitCodeDescription"];
                let reason = said.chain(endings.map(|key| &invocation[key])).find_map(Value::as_str);
                failure =
                    Some(format!("the tool says that it failed: {}", reason.unwrap_or("it gives no reason")));
            }
        }
    }
    Ok(LinterReport { failure, ..diagnostics.into() })
}

/// True if the invocation says that it was unsuccessful, did not start, or was ended by a signal.
fn has_failed(invocation: &Value) -> bool {
    let has_text = |key: &str| invocation[key].as_str().is_some_and(|text| !text.is_empty());
    invocation["executionSuccessful"] == false
        || invocation["executionSuccessful"] == "false"
        || has_text("processStartFailureMessage")
        || has_text("exitSignalName")
        || number(&invocation["exitSignalNumber"]).is_some_and(|signal| signal > 0)
}

/// Returns the `rules` or the `notifications` that the tool and its extensions describe, with their ids.
fn descriptors<'a>(run: &'a Value, kind: &'a str) -> impl Iterator<Item = (&'a str, &'a Value)> {
    let components = [&run["tool"]["driver"]].into_iter().chain(list(&run["tool"]["extensions"]));
    let all = components.flat_map(move |component| list(&component[kind]));
    all.filter_map(|it| Some((it["id"].as_str()?, it)))
}

fn descriptor_id<'a>(reference: &'a Value, descriptors: &'a Value) -> Option<&'a str> {
    reference["id"].as_str().or(item(descriptors, &reference["index"])["id"].as_str())
}

fn notifications(invocation: &Value) -> impl Iterator<Item = &Value> {
    let kinds = ["toolExecutionNotifications", "toolConfigurationNotifications"];
    kinds.into_iter().flat_map(move |kind| list(&invocation[kind]))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn item<'a>(items: &'a Value, index: &Value) -> &'a Value {
    number(index).map_or(&Value::Null, |index| &items[index as usize])
}

fn is_open(result: &Value) -> bool {
    let is_accepted = |it: &Value| it["status"].as_str().is_none_or(|status| status == "accepted");
    !matches!(result["kind"].as_str(), Some("pass" | "notApplicable"))
        && result["baselineState"] != "absent"
        && !list(&result["suppressions"]).iter().any(is_accepted)
}

impl SarifRun<'_> {
    /// Returns the notifications of the level `error`. By the standard, any of them means that the run failed.
    fn errors<'a>(&'a self, invocation: &'a Value) -> Vec<&'a Value> {
        let descriptors = &self.json["tool"]["driver"]["notifications"];
        let overrides = list(&invocation["notificationConfigurationOverrides"]).iter();
        let overrides: HashMap<_, _> = overrides
            .filter_map(|it| {
                Some((descriptor_id(&it["descriptor"], descriptors)?, it["configuration"]["level"].as_str()?))
            })
            .collect();
        // A notification without a level has that of its descriptor.
        let usual = |id| overrides.get(id).or(self.notification_levels.get(id)).copied();
        let is_error = |it: &&'a Value| {
            let inherited = || usual(descriptor_id(&it["descriptor"], descriptors)?);
            it["level"].as_str().or_else(inherited) == Some("error")
        };
        notifications(invocation).filter(is_error).collect()
    }

    fn diagnostic(&self, result: &Value) -> LintDiagnostic {
        let id = result["ruleId"].as_str().or(result["rule"]["id"].as_str());
        let by_index = item(&self.json["tool"]["driver"]["rules"], &result["ruleIndex"]);
        let rule = id.and_then(|id| self.rules.get(id).copied()).unwrap_or(by_index);
        let is_failure = result["kind"].as_str().is_none_or(|kind| kind == "fail");
        let usual = if is_failure { rule["defaultConfiguration"]["level"].as_str() } else { Some("none") };
        let level = result["level"].as_str().or(usual).unwrap_or("warning");

        let place = &result["locations"][0]["physicalLocation"];
        let path = self.path(&place["artifactLocation"]);
        let point = |line, column| {
            (number(&place["region"][line]).unwrap_or(0), number(&place["region"][column]).unwrap_or(0))
        };
        let mut diagnostic = LintDiagnostic::new(
            &path,
            point("startLine", "startColumn"),
            id.or(rule["id"].as_str()).unwrap_or_default(),
            Severity::from_loose(if level == "none" { "info" } else { level }).unwrap_or(Severity::Warning),
            &message(&result["message"], rule),
        )
        .until(point("endLine", "endColumn"));
        let properties = &rule["properties"];
        if !properties["security-severity"].is_null()
            || list(&properties["tags"]).contains(&"security".into())
        {
            diagnostic.finding.category = "security".to_owned();
        }
        let fix = &result["fixes"][0];
        diagnostic.finding.suggestion = fix["description"]["text"].as_str().map(str::to_owned);
        let tool = self.json["tool"]["driver"]["name"].as_str().unwrap_or_default();
        diagnostic.safety = Safety::of(tool, [fix, &fix["properties"], &result["properties"]]);
        if let [change] = list(&fix["artifactChanges"])
            && self.path(&change["artifactLocation"]) == path
        {
            let edits: Option<_> = list(&change["replacements"]).iter().map(|one| self.edit(one)).collect();
            diagnostic.fix = edits.unwrap_or_default();
        }
        diagnostic
    }

    fn path(&self, location: &Value) -> String {
        let listed = &item(&self.json["artifacts"], &location["index"])["location"];
        let mut location = if location["uri"].is_string() { location } else { listed };
        let mut uri = location["uri"].as_str().unwrap_or_default().to_owned();
        for _ in 0..MAX_BASES {
            location = &self.json["originalUriBaseIds"][location["uriBaseId"].as_str().unwrap_or_default()];
            match location["uri"].as_str() {
                Some(base) if !uri.starts_with('/') && !uri.starts_with("file:") => {
                    uri = format!("{}/{uri}", base.strip_suffix('/').unwrap_or(base));
                }
                _ => break,
            }
        }
        from_uri(&uri)
    }

    fn edit(&self, replacement: &Value) -> Option<LinterEdit> {
        let unit = if self.json["columnKind"] == "utf16CodeUnits" { Unit::Utf16 } else { Unit::Char };
        let field = |name| number(&replacement["deletedRegion"][name]);
        let (start, end) = if let Some(line) = field("startLine") {
            let last = field("endLine").unwrap_or(line);
            let end = field("endColumn")
                .map_or(TextPosition::EndOf(last), |column| TextPosition::At(last, column, unit));
            (TextPosition::At(line, field("startColumn").unwrap_or(1), unit), end)
        } else {
            let (start, length) = (field("charOffset")? as usize, field("charLength").unwrap_or(0) as usize);
            (TextPosition::Offset(start, unit), TextPosition::Offset(start + length, unit))
        };
        let inserted = &replacement["insertedContent"];
        let text = inserted["text"].as_str().or(inserted["binary"].is_null().then_some(""))?;
        Some(LinterEdit { start, end, text: text.to_owned() })
    }
}

/// Returns the message's own text, or else its rule's, with the arguments filled in.
fn message(message: &Value, rule: &Value) -> String {
    let shared = &rule["messageStrings"][message["id"].as_str().unwrap_or_default()]["text"];
    let texts = [&message["text"], shared, &message["markdown"], &rule["shortDescription"]["text"]];
    let text = texts.into_iter().find_map(Value::as_str).unwrap_or_default();
    let argument = |part: &str| {
        let (index, rest) = part.split_once('}')?;
        Some([message["arguments"][index.parse::<usize>().ok()?].as_str()?, rest].concat())
    };
    let mut parts = text.split('{');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let filled = if text.len() < MAX_FILLED_BYTES { argument(part) } else { None };
        text + &filled.unwrap_or_else(|| format!("{{{part}"))
    })
}
