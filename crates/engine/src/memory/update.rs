//! A change to the store, as data, so that it can be made again on top of what another run has saved.

use serde_json::Value;

use super::Namespaces;

#[derive(Clone)]
pub(super) enum Update {
    Key {
        namespace: String,
        key: String,
        operation: Operation,
    },
    /// Of one namespace, or of all.
    Clear(Option<String>),
}

#[derive(Clone)]
pub(super) enum Operation {
    Set(Value),
    Append(Value),
    Increment(Value),
    Delete,
}

impl Update {
    /// Makes the change. An increment returns the sum, and a deletion whether the key was there.
    pub(super) fn apply(self, namespaces: &mut Namespaces) -> Result<Value, String> {
        let (namespace, key, operation) = match self {
            Self::Key { namespace, key, operation } => (namespace, key, operation),
            Self::Clear(cleared) => {
                namespaces.retain(|name, _| cleared.as_ref().is_some_and(|cleared| cleared != name));
                return Ok(Value::Null);
            }
        };
        match operation {
            Operation::Set(value) => _ = namespaces.entry(namespace).or_default().insert(key, value),
            Operation::Append(value) => {
                let values = namespaces.entry(namespace).or_default();
                match values.entry(key).or_insert_with(|| Value::Array(Vec::new())) {
                    Value::Array(items) => items.push(value),
                    single => *single = Value::Array(vec![single.take(), value]),
                }
            }
            Operation::Increment(amount) => {
                let values = namespaces.entry(namespace).or_default();
                let current = values.get(&key).cloned().unwrap_or(0.into());
                let sum = sum(&current, &amount).ok_or_else(|| {
                    format!("cannot add {amount} to `{key}`, which is {current}: both must be numbers")
                })?;
                values.insert(key, sum.clone());
                return Ok(sum);
            }
            Operation::Delete => {
                let removed = namespaces.get_mut(&namespace).and_then(|values| values.shift_remove(&key));
                return Ok(removed.is_some().into());
            }
        }
        Ok(Value::Null)
    }
}

fn sum(a: &Value, b: &Value) -> Option<Value> {
    let whole = a.as_i64().zip(b.as_i64()).and_then(|(a, b)| a.checked_add(b)).map(Value::from);
    whole.or_else(|| Some((a.as_f64()? + b.as_f64()?).into()))
}
