//! The values that snippets and templates read.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value};

/// A value that snippets and templates can read. The members of objects and lists are fetched one at a time,
/// so an evaluation pays only for what it reads.
#[derive(Clone)]
pub enum Data {
    /// Plain JSON. It is shared, and only the parts that are read are copied.
    Json(Arc<Value>),
    /// An object whose members are computed on demand.
    Object(Arc<dyn Object>),
    /// A list whose items are computed on demand.
    List(Arc<dyn List>),
    /// A function that JavaScript can call.
    Function(Function),
    /// A string that holds JSON. In JavaScript it also has the properties of that JSON object or array.
    /// Templates see plain text, and so does the caller if a snippet returns it unchanged.
    Hybrid {
        /// The text as the step produced it.
        text: Arc<str>,
        /// The JSON that the string holds.
        json: Arc<Value>,
    },
}

/// An object whose members are computed on demand. Its methods may block.
pub trait Object: Send + Sync {
    /// Returns the names that a loop over the object sees, in order.
    fn keys(&self) -> Vec<String>;
    /// Returns the member called `key`. An object may have members that `keys` does not list.
    fn get(&self, key: &str) -> Option<Data>;
}

/// A list whose items are computed on demand. Its methods may block.
pub trait List: Send + Sync {
    fn len(&self) -> usize;
    fn get(&self, index: usize) -> Option<Data>;
    fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// A function that JavaScript can call. It may block. `None` becomes `undefined`, and an error is the message
/// of the exception that the snippet sees.
pub type Function = Arc<dyn Fn(&[Value]) -> Result<Option<Value>, String> + Send + Sync>;

/// A Liquid filter. It is given its input, its positional arguments and its named arguments.
pub type Filter = Arc<dyn Fn(&Value, &[Value], &Map<String, Value>) -> Result<Value, String> + Send + Sync>;

impl Data {
    /// Returns an object with these members.
    pub fn object(members: impl IntoIterator<Item = (impl Into<String>, Data)>) -> Data {
        let members = members.into_iter().map(|(key, data)| (key.into(), data));
        Data::Object(Arc::new(members.collect::<IndexMap<String, Data>>()))
    }

    /// Returns a list with these items.
    pub fn list(items: impl IntoIterator<Item = Data>) -> Data {
        Data::List(Arc::new(DataList(items.into_iter().collect())))
    }

    /// A function that JavaScript can call.
    pub fn function(
        function: impl Fn(&[Value]) -> Result<Option<Value>, String> + Send + Sync + 'static,
    ) -> Data {
        Data::Function(Arc::new(function))
    }

    /// Converts the whole value to JSON. As in `JSON.stringify`, an object's functions are left out.
    pub fn to_json(&self) -> Value {
        match self {
            Data::Json(json) => Value::clone(json),
            Data::Object(object) => {
                let member = |key: String| match object.get(&key)? {
                    Data::Function(_) => None,
                    data => Some((key, data.to_json())),
                };
                Value::Object(object.keys().into_iter().filter_map(member).collect())
            }
            Data::List(list) => {
                (0..list.len()).map(|at| list.get(at).map_or(Value::Null, |item| item.to_json())).collect()
            }
            Data::Function(_) => Value::Null,
            Data::Hybrid { text, .. } => Value::from(&**text),
        }
    }
}

impl From<Value> for Data {
    fn from(json: Value) -> Self {
        Data::Json(Arc::new(json))
    }
}

impl From<Arc<Value>> for Data {
    fn from(json: Arc<Value>) -> Self {
        Data::Json(json)
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Data::Json(json) => write!(f, "Json({json})"),
            Data::Object(_) => f.write_str("Object(..)"),
            Data::List(_) => f.write_str("List(..)"),
            Data::Function(_) => f.write_str("Function(..)"),
            Data::Hybrid { text, .. } => write!(f, "Hybrid({text:?})"),
        }
    }
}

impl Object for IndexMap<String, Data> {
    fn keys(&self) -> Vec<String> {
        IndexMap::keys(self).cloned().collect()
    }

    fn get(&self, key: &str) -> Option<Data> {
        IndexMap::get(self, key).cloned()
    }
}

struct DataList(Vec<Data>);

impl List for DataList {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn get(&self, index: usize) -> Option<Data> {
        self.0.get(index).cloned()
    }
}
