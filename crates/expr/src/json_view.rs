//! Refers to a part of a shared JSON document without copying it.

use std::sync::Arc;

use serde_json::Value;

/// The value at a path inside a document.
#[derive(Debug, Clone)]
pub(crate) struct JsonView {
    document: Arc<Value>,
    path: Vec<PathStep>,
}

#[derive(Debug, Clone)]
enum PathStep {
    Key(Arc<str>),
    Index(usize),
}

impl JsonView {
    pub fn new(document: Arc<Value>) -> Self {
        JsonView { document, path: Vec::new() }
    }

    pub fn value(&self) -> &Value {
        self.path.iter().fold(&self.document, |value, step| match step {
            PathStep::Key(key) => &value[&**key],
            PathStep::Index(index) => &value[*index],
        })
    }

    pub fn member(&self, key: &str) -> Option<Self> {
        self.value().get(key).map(|_| self.child(PathStep::Key(key.into())))
    }

    pub fn item(&self, index: usize) -> Option<Self> {
        self.value().get(index).map(|_| self.child(PathStep::Index(index)))
    }

    pub fn keys(&self) -> Vec<String> {
        self.value().as_object().into_iter().flat_map(|members| members.keys().cloned()).collect()
    }

    fn child(&self, step: PathStep) -> Self {
        let path = self.path.iter().cloned().chain([step]).collect();
        JsonView { document: self.document.clone(), path }
    }
}
