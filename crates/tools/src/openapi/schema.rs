//! Converts OpenAPI's schemas into self-contained JSON Schemas.

use serde_json::{Map, Value, json};

/// The most `$ref`s that are expanded in one schema. Nested ones can otherwise outgrow a prompt, or memory.
const MAX_REFERENCES: usize = 200;
const MAX_DEPTH: usize = 8;

/// Follows `value`'s `$ref` within `root`. Returns `value` if it has none, and null if it leads nowhere.
pub(super) fn resolved<'a>(root: &'a Value, mut value: &'a Value) -> &'a Value {
    for _ in 0..MAX_DEPTH {
        let Some(reference) = value["$ref"].as_str() else { return value };
        let pointer = percent_encoding::percent_decode_str(reference).decode_utf8_lossy();
        value = pointer.strip_prefix('#').and_then(|pointer| root.pointer(pointer)).unwrap_or(&Value::Null);
    }
    &Value::Null
}

/// Returns `schema` with its `$ref`s expanded. One that is recursive or over the limits accepts any value.
pub(super) fn json_schema(root: &Value, schema: &Value) -> Value {
    SchemaConverter { root, open: Vec::new(), followed: 0 }.convert(schema)
}

struct SchemaConverter<'a> {
    root: &'a Value,
    /// The references that are being expanded, from the outermost in.
    open: Vec<&'a str>,
    followed: usize,
}

impl<'a> SchemaConverter<'a> {
    fn convert(&mut self, schema: &'a Value) -> Value {
        if let Some(reference) = schema["$ref"].as_str() {
            let is_over_limit = self.open.len() == MAX_DEPTH || self.followed == MAX_REFERENCES;
            if is_over_limit || self.open.contains(&reference) {
                return json!({});
            }
            self.followed += 1;
            self.open.push(reference);
            let converted = self.convert(resolved(self.root, schema));
            self.open.pop();
            return converted;
        }
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Array(schemas) => return schemas.iter().map(|schema| self.convert(schema)).collect(),
            Value::Bool(_) => return schema.clone(),
            _ => return json!({}),
        };
        let converted = keywords.iter().filter_map(|(name, value)| self.keyword(schema, name, value));
        Value::Object(converted.map(|(name, value)| (name.to_owned(), value)).collect())
    }

    fn keyword(&mut self, schema: &Value, name: &'a str, value: &'a Value) -> Option<(&'a str, Value)> {
        let value = match name {
            "properties" | "patternProperties" => {
                let members =
                    value.as_object()?.iter().map(|(key, member)| (key.clone(), self.convert(member)));
                members.collect::<Map<_, _>>().into()
            }
            "items" | "prefixItems" | "additionalProperties" | "allOf" | "anyOf" => self.convert(value),
            // An unexpanded `$ref` matches anything, so `oneOf` (exactly one) rejects valid arguments.
            "oneOf" => return Some(("anyOf", self.convert(value))),
            "type" if value == "file" => "string".into(),
            "type" if value.is_string() && schema["nullable"] == true => json!([value, "null"]),
            "required" => {
                let is_sent = |key: &&Value| {
                    key.as_str().is_some_and(|key| schema["properties"][key]["readOnly"] != true)
                };
                value.as_array()?.iter().filter(is_sent).cloned().collect()
            }
            "exclusiveMinimum" if *value == true => schema.get("minimum")?.clone(),
            "exclusiveMaximum" if *value == true => schema.get("maximum")?.clone(),
            "exclusiveMinimum" | "exclusiveMaximum" if *value == false => return None,
            "type" | "description" | "enum" | "const" | "default" | "format" | "pattern" | "multipleOf" => {
                value.clone()
            }
            _ if ["min", "max", "exclusive", "unique"].iter().any(|start| name.starts_with(start)) => {
                value.clone()
            }
            _ => return None,
        };
        Some((name, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn openapi_3_0_becomes_json_schema_and_recursion_ends() {
        let root = json!({"node": {
            "required": ["id", "size"],
            "properties": {
                "id": {"readOnly": true},
                "size": {"type": "integer", "nullable": true, "minimum": 0, "exclusiveMinimum": true},
                "next": {"$ref": "#/node"},
                "other": {"$ref": "elsewhere.yaml#/thing"},
            },
        }});
        let size = json!({"type": ["integer", "null"], "minimum": 0, "exclusiveMinimum": 0});
        assert_eq!(
            json_schema(&root, &json!({"$ref": "#/node"})),
            json!({"required": ["size"], "properties": {"id": {}, "size": size, "next": {}, "other": {}}})
        );
    }

    #[test]
    fn references_that_multiply_are_cut_short() {
        let level = |n: usize| json!({"allOf": vec![json!({"$ref": format!("#/{}", n + 1)}); 30]});
        let root: Value = (0..30).map(level).collect();
        assert!(json_schema(&root, &root[0]).to_string().len() < 100_000);
    }
}
