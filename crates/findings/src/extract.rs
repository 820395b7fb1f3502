//! Reads findings out of the JSON that commands and other tools print.

use serde_json::{Map, Value};

use crate::{Finding, Severity};

const MESSAGE: &[&str] = &["message", "text", "description", "summary"];
const FILE: &[&str] = &["file", "path", "filename"];
const LINE: &[&str] = &["line", "startLine", "lineNumber"];
const END_LINE: &[&str] = &["endLine", "end_line", "stopLine"];
const SEVERITY: &[&str] = &["severity", "level", "priority"];
const CATEGORY: &[&str] = &["category", "type", "group"];
const RULE: &[&str] = &["ruleId", "rule", "id", "check"];
/// An object with a message is a finding if it also has one of these keys, or a file, line or severity.
const OTHER_SIGNS: &[&str] = &["category", "type", "ruleId", "rule"];
const CATEGORIES: &[&str] = &["security", "performance", "style", "logic", "documentation", "architecture"];

/// A step's output, split into its findings and the remaining data.
#[derive(Debug, Clone, PartialEq)]
pub struct Extracted {
    pub findings: Vec<Finding>,
    pub output: Option<Value>,
}

/// Takes the findings out of a tool's JSON output, and gives `default_rule` to those that name no rule. Any
/// other data stays as it is.
pub fn extract_with_rule(mut value: Value, default_rule: &str) -> Extracted {
    if let Some(findings) = listed_issues(&value, default_rule)
        && let Some(rest) = value.as_object_mut()
    {
        rest.shift_remove("issues");
        return Extracted { findings, output: (!rest.is_empty()).then_some(value) };
    }
    match whole_value(&value, default_rule) {
        Some(findings) => Extracted { findings, output: None },
        None => Extracted { findings: Vec::new(), output: Some(value) },
    }
}

/// Returns the entries of an object's `issues`, if every one of them is a finding.
fn listed_issues(value: &Value, rule: &str) -> Option<Vec<Finding>> {
    value.get("issues")?.as_array()?.iter().map(|entry| Finding::from_loose(entry, rule)).collect()
}

/// Returns the findings in `value`, if it consists of nothing else.
fn whole_value(value: &Value, rule: &str) -> Option<Vec<Finding>> {
    let of_entry = |entry: &Value| {
        listed_issues(entry, rule).or_else(|| Finding::from_loose(entry, rule).map(|one| vec![one]))
    };
    match value.as_array().map(Vec::as_slice) {
        None => of_entry(value),
        Some([Value::String(json)]) => {
            whole_value(&serde_json::from_str(json).ok()?, rule).filter(|found| !found.is_empty())
        }
        Some(entries) => {
            let lists: Option<Vec<_>> = entries.iter().map(of_entry).collect();
            Some(lists?.into_iter().flatten().collect())
        }
    }
}

impl Finding {
    /// Reads a finding under the field names that tools commonly use.
    ///
    /// It needs a message and one more sign of being a finding, such as a file or a severity.
    pub fn from_loose(value: &Value, default_rule: &str) -> Option<Self> {
        let fields = value.as_object()?;
        let message = texts(fields, MESSAGE).next()?;
        let mut signs = [FILE, LINE, SEVERITY, OTHER_SIGNS].into_iter().flatten();
        if !signs.any(|key| fields.get(*key).is_some_and(|sign| !sign.is_null())) {
            return None;
        }

        let rule = texts(fields, RULE).next().unwrap_or(default_rule);
        let severity = texts(fields, SEVERITY).find_map(Severity::from_loose).unwrap_or(Severity::Warning);
        let mut finding = Self::system(rule, severity, message);
        // Without a file the lines are dropped, or they would point into a real file named `system`.
        if let Some(file) = texts(fields, FILE).next() {
            finding.file = file.trim_start_matches("./").to_owned();
            finding.line = line_number(fields, LINE).unwrap_or(0);
            finding.end_line = line_number(fields, END_LINE).filter(|end| *end >= finding.line.max(1));
        }
        finding.suggestion = texts(fields, &["suggestion"]).next().map(str::to_owned);
        finding.replacement = texts(fields, &["replacement"]).next().map(str::to_owned);
        let mut categories = texts(fields, CATEGORY).map(str::to_lowercase);
        if let Some(category) = categories.find(|name| CATEGORIES.contains(&name.as_str())) {
            finding.category = category;
        }
        Some(finding)
    }
}

fn texts<'a>(fields: &'a Map<String, Value>, keys: &'a [&str]) -> impl Iterator<Item = &'a str> {
    keys.iter().filter_map(|key| fields.get(*key)?.as_str()).filter(|text| !text.trim().is_empty())
}

fn line_number(fields: &Map<String, Value>, keys: &[&str]) -> Option<u32> {
    keys.iter().find_map(|key| number(fields.get(*key)?))
}

/// Reads a line or column number, which tools also write as `"12"` or `12.0`.
pub(crate) fn number(value: &Value) -> Option<u32> {
    let number = match value {
        Value::String(text) => text.trim().parse().ok()?,
        other => other.as_f64()?,
    };
    (0.0..=f64::from(u32::MAX)).contains(&number).then_some(number as u32)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn extract(value: Value) -> Extracted {
        extract_with_rule(value, "command")
    }

    #[test]
    fn issues_leave_the_other_keys_as_output() {
        let found = extract(json!({"a": 1, "issues": [{"message": "m", "file": "x.rs"}], "b": 2, "c": 3}));
        assert_eq!(found.findings, [Finding::new("x.rs", 0, "command", Severity::Warning, "m")]);
        assert_eq!(found.output.unwrap().to_string(), r#"{"a":1,"b":2,"c":3}"#);
        assert_eq!(extract(json!({"issues": []})), Extracted { findings: vec![], output: None });
    }

    #[test]
    fn data_that_is_not_findings_stays_whole() {
        for data in [
            json!({"issues": [{"number": 7, "title": "Crash"}]}),
            json!({"issues": 3}),
            json!({"issues": [{"message": "m", "line": 1}, "other"]}),
            json!({"message": "deployed"}),
            json!([{"name": "only one"}]),
            json!(["[]"]),
            json!("text"),
            json!(null),
        ] {
            assert_eq!(extract(data.clone()), Extracted { findings: vec![], output: Some(data) });
        }
    }

    #[test]
    fn findings_come_from_lists_single_objects_and_wrapped_json() {
        let one = json!({"text": "m", "level": "HIGH"});
        for (value, count) in [
            (one.clone(), 1),
            (json!([one, one]), 2),
            (json!([{"issues": [one, one]}, {"issues": []}, one]), 3),
            (json!([json!({"issues": [one]}).to_string()]), 1),
            (json!([]), 0),
        ] {
            let expected = vec![Finding::system("command", Severity::Error, "m"); count];
            assert_eq!(extract(value), Extracted { findings: expected, output: None });
        }
    }

    #[test]
    fn other_tools_field_names_and_quoted_numbers_are_read() {
        let value = json!({"description": "d", "path": "./a.py", "startLine": "12", "stopLine": 14.0,
            "priority": "minor", "type": "bug", "group": "Security", "check": "B101"});
        let finding = Finding::from_loose(&value, "command").unwrap();
        assert_eq!(finding.location().unwrap(), "a.py:12-14");
        assert_eq!((finding.severity, &*finding.category), (Severity::Info, "security"));
        assert_eq!(finding.rule_id, "B101");
    }

    #[test]
    fn impossible_lines_are_dropped() {
        for line in [json!(-1), json!(1e30), json!("NaN"), json!("soon")] {
            let finding = Finding::from_loose(&json!({"message": "m", "line": line}), "r").unwrap();
            assert_eq!(finding.line, 0);
        }
        let backwards = json!({"message": "m", "line": 9, "endLine": 2});
        assert_eq!(Finding::from_loose(&backwards, "r").unwrap().end_line, None);
    }
}
