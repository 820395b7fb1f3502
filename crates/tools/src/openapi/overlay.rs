//! Applies an overlay, which is a list of patches, to an OpenAPI document.

use serde_json::Value;
use serde_json_path::JsonPath;

use super::OpenApiError;

/// Performs the overlay's `actions` in order. An overlay without any is merged into the document.
pub(super) fn apply(document: &mut Value, overlay: &Value) -> Result<(), OpenApiError> {
    let Some(actions) = overlay["actions"].as_array() else {
        merge(document, overlay);
        return Ok(());
    };
    for action in actions {
        let target = action["target"].as_str().ok_or(OpenApiError::NoTarget)?;
        let path =
            JsonPath::parse(target).map_err(|error| OpenApiError::InvalidTarget(target.into(), error))?;
        let found = path.query_located(document).dedup();
        let mut pointers: Vec<String> =
            found.locations().map(|location| location.to_json_pointer()).collect();
        // Later items go first, so that removing one from a list does not shift those still to be handled.
        pointers.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        for pointer in pointers {
            if action["remove"] == true {
                remove(document, &pointer);
            } else if let (Some(node), Some(update)) = (document.pointer_mut(&pointer), action.get("update"))
            {
                merge(node, update);
            }
        }
    }
    Ok(())
}

fn remove(document: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, key) = pointer.rsplit_once('/')?;
    match document.pointer_mut(parent)? {
        Value::Object(members) => members.shift_remove(&key.replace("~1", "/").replace("~0", "~")),
        Value::Array(items) => {
            key.parse().ok().filter(|&index| index < items.len()).map(|index| items.remove(index))
        }
        _ => None,
    }
}

fn merge(node: &mut Value, update: &Value) {
    match (node, update) {
        (Value::Object(members), Value::Object(updates)) => {
            updates.iter().for_each(|(key, update)| merge(members.entry(key).or_insert(Value::Null), update));
        }
        (Value::Array(items), Value::Array(more)) => items.extend_from_slice(more),
        (Value::Array(items), one) => items.push(one.clone()),
        (node, _) => node.clone_from(update),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn actions_update_append_and_remove() {
        let parameters = json!([{"in": "header"}, {"in": "query"}, {"in": "header"}]);
        let mut document = json!({"paths": {"/a": {"get": {"parameters": parameters}}, "/b": {}}});
        let overlay = json!({"actions": [
            {"target": "$.paths['/b']", "remove": true},
            {"target": "$..parameters[?@.in == 'header']", "remove": true},
            {"target": "$.paths.*.get", "update": {"operationId": "a"}},
            {"target": "$.paths['/a'].get.parameters", "update": {"in": "path"}},
        ]});
        apply(&mut document, &overlay).unwrap();
        let get = json!({"parameters": [{"in": "query"}, {"in": "path"}], "operationId": "a"});
        assert_eq!(document, json!({"paths": {"/a": {"get": get}}}));
    }
}
