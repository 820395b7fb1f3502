//! Describes a change to the memory as a value, so that it can be repeated on top of another run's save.

use serde_json::Value;

use super::{MemoryError, Namespaces};

#[derive(Clone)]
pub(super) enum MemoryUpdate {
    /// Changes one key.
    Key { namespace: String, key: String, change: KeyChange },
    /// Empties one namespace, or all of them if it is `None`.
    Clear(Option<String>),
}

#[derive(Clone)]
pub(super) enum KeyChange {
    Set(Value),
    Append(Value),
    Increment(Value),
    Delete,
}

impl MemoryUpdate {
    /// Makes the change. An increment returns the sum, and a deletion returns true if the key was there.
    pub(super) fn apply(self, namespaces: &mut Namespaces) -> Result<Value, MemoryError> {
        let (namespace, key, change) = match self {
            Self::Key { namespace, key, change } => (namespace, key, change),
            Self::Clear(cleared) => {
                namespaces.retain(|name, _| cleared.as_ref().is_some_and(|cleared| cleared != name));
                return Ok(Value::Null);
            }
        };
        match change {
            KeyChange::Set(value) => _ = namespaces.entry(namespace).or_default().insert(key, value),
            KeyChange::Append(value) => {
                let values = namespaces.entry(namespace).or_default();
                match values.entry(key).or_insert_with(|| Value::Array(Vec::new())) {
                    Value::Array(items) => items.push(value),
                    single => *single = Value::Array(vec![single.take(), value]),
                }
            }
            KeyChange::Increment(amount) => {
                let values = namespaces.entry(namespace).or_default();
                let current = values.get(&key).cloned().unwrap_or(0.into());
                let sum = sum(&current, &amount).ok_or_else(|| MemoryError::NotANumber {
                    key: key.clone(),
                    amount: amount.to_string(),
                    current: current.to_string(),
                })?;
                values.insert(key, sum.clone());
                return Ok(sum);
            }
            KeyChange::Delete => {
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
