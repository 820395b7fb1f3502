//! A configuration with its parents merged in, not yet typed or checked.

use std::sync::Arc;

use serde_json::Value;

use super::{Document, merge};
use crate::{Object, path::KeyPath, read, report::NoteSite};

/// The part of a draft that comes from one file.
pub(crate) struct Layer {
    pub document: Arc<Document>,
    /// Where in the document `tree` is written.
    at: KeyPath,
    /// How many leading segments of a path to replace by `at`. It is 1 where `overrides` stands for `steps`.
    skip: usize,
    tree: Value,
}

/// A configuration as an untyped tree with its parents merged in. It knows which file wrote each value.
#[derive(Clone)]
pub(crate) struct Draft {
    pub tree: Value,
    /// The layers that `tree` was merged from, parents first. There is always at least one.
    layers: Vec<Arc<Layer>>,
}

impl Draft {
    /// Makes a draft of the one mapping `tree`, which is written at `at` in `document`.
    pub fn new(document: Arc<Document>, at: KeyPath, tree: Object) -> Self {
        let tree = Value::Object(tree);
        Self { tree: tree.clone(), layers: vec![Arc::new(Layer { document, at, skip: 0, tree })] }
    }

    /// Merges `child` over this draft.
    pub fn merged_with(mut self, child: Self) -> Self {
        merge::merge(&mut self.tree, child.tree, &[]);
        self.layers.extend(child.layers);
        self
    }

    /// Returns `copy`, an edited form of this draft. Its unchanged values still count as written in this
    /// draft's files, so that relative paths in them are resolved as before.
    pub fn edited_into(mut self, mut copy: Self) -> Self {
        if let Some(own) = copy.layers.pop() {
            let tree = changes(&self.tree, &own.tree).unwrap_or_else(|| Object::new().into());
            let (document, at) = (own.document.clone(), own.at.clone());
            copy.layers.push(Arc::new(Layer { document, at, skip: own.skip, tree }));
        }
        self.layers.extend(copy.layers);
        Self { tree: copy.tree, layers: self.layers }
    }

    /// Replaces keys of steps with a workflow step's `overrides`, which are written at `site`.
    pub fn overridden(mut self, site: &NoteSite, overrides: Object) -> Self {
        for (name, keys) in &overrides {
            let step = self.tree.get_mut("steps").and_then(|steps| steps.get_mut(name)?.as_object_mut());
            if let (Some(step), Some(keys)) = (step, keys.as_object()) {
                step.extend(keys.clone());
            }
        }
        let tree = serde_json::json!({ "steps": overrides });
        let layer = Layer { document: site.document.clone(), at: site.path.clone(), skip: 1, tree };
        self.layers.push(Arc::new(layer));
        self
    }

    /// Returns the value at `path`, treating null as absent.
    pub fn get(&self, path: &KeyPath) -> Option<&Value> {
        path.find_in(&self.tree).filter(|value| !value.is_null())
    }

    /// Lists the items of the list at `path`, each with its own path.
    pub fn items<'a>(&'a self, path: &KeyPath) -> impl Iterator<Item = (KeyPath, &'a Value)> + use<'a> {
        read::items(self.get(path).unwrap_or_default(), path)
    }

    /// Returns the index of the last layer that sets `path`. If none does, the one with most of the path
    /// counts.
    pub fn layer_of(&self, path: &KeyPath) -> usize {
        (0..self.layers.len()).max_by_key(|&at| path.depth_in(&self.layers[at].tree)).unwrap_or(0)
    }

    /// True if the built-in configuration sets `path`, even if another file overrides it.
    pub fn has_built_in(&self, path: &KeyPath) -> bool {
        self.layers.iter().any(|layer| layer.document.is_built_in() && path.find_in(&layer.tree).is_some())
    }

    /// Returns the file and path at which the value at `path` is written, for a message to point at.
    pub fn site(&self, path: &KeyPath) -> NoteSite {
        let layer = &self.layers[self.layer_of(path)];
        let segments = layer.at.0.iter().chain(path.0.iter().skip(layer.skip));
        NoteSite::value(&layer.document, KeyPath(segments.cloned().collect()))
    }
}

/// Returns the parts of `after` that differ from `before`, or `None` if the two are equal.
fn changes(before: &Value, after: &Value) -> Option<Value> {
    match (before, after) {
        _ if before == after => None,
        (Value::Object(_), Value::Object(after)) => {
            let changed = |(key, value): (&String, _)| Some((key.clone(), changes(&before[key], value)?));
            Some(Value::Object(after.iter().filter_map(changed).collect()))
        }
        _ => Some(after.clone()),
    }
}
