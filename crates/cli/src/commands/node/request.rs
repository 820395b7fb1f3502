//! The request of the npm package: which configuration to load, and whether and how to run it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use visor::{Config, EventFilter, Loaded, Origin, Roots, Selection, Source, TagFilter};

use super::NodeError;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeRequest {
    pub cwd: PathBuf,
    allowed_remote: Option<Vec<String>>,
    pub strict: Option<bool>,
    path: Option<String>,
    /// A configuration that the caller passes as an object, instead of a `path`.
    object: Option<Value>,
    /// The `$source` key that Visor added to `object`, if an earlier call loaded it.
    provenance: Option<Provenance>,
    pub run: Option<NodeRunOptions>,
}

/// Where a configuration was loaded from. Callers may store it, so a change of meaning needs a new `version`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Provenance {
    version: u32,
    pub cwd: PathBuf,
    pub allowed_remote: Vec<String>,
    /// The absolute path of the configuration's file, if it came from one.
    path: Option<String>,
    /// What the configuration extends, if it did not come from a file.
    extends: Option<Value>,
}

impl NodeRequest {
    /// Returns the directory and the allowed URLs to load with. A configuration that an earlier call loaded
    /// keeps those of that call, unless this request allows other URLs.
    pub fn provenance(&self) -> Provenance {
        let mut provenance = self.provenance.clone().unwrap_or_else(|| Provenance {
            version: 1,
            cwd: self.cwd.clone(),
            extends: self.object.as_ref().and_then(|it| it.get("extends").or(it.get("include")).cloned()),
            ..Provenance::default()
        });
        if let Some(allowed) = &self.allowed_remote {
            provenance.allowed_remote.clone_from(allowed);
        }
        provenance
    }

    /// Returns what to load. `variable` is the value of `VISOR_CONFIG_PATH`.
    pub fn source(&self, variable: Option<&str>) -> Source {
        let Some(tree) = self.object.clone() else {
            return self.path.as_deref().or(variable).map_or(Source::Discover, Source::path);
        };
        let original = self.provenance.as_ref().and_then(|it| match (&it.path, &it.extends) {
            (Some(path), _) => Some(Source::path(path)),
            (None, parents) => {
                Some(Source::Tree { tree: json!({"extends": parents.as_ref()?}), original: None })
            }
        });
        Source::Tree { tree, original: original.map(Box::new) }
    }

    /// Returns the configuration as an object that the caller can edit and pass back. The file name in
    /// `loaded.origin` is relative to `root`.
    pub fn config_object(&self, loaded: Loaded, root: &Path) -> Value {
        let (mut tree, mut provenance) = (loaded.tree, self.provenance());
        match loaded.origin {
            _ if self.object.is_some() => {}
            Origin::File(name) => provenance.path = Some(root.join(name).to_string_lossy().into_owned()),
            Origin::BuiltIn => provenance.extends = Some("default".into()),
        }
        let has_files = provenance.path.is_some() || provenance.extends.is_some();
        // An object that came from no file needs no `$source`: its paths are relative to where it is run.
        if has_files || !provenance.allowed_remote.is_empty() {
            tree["$source"] = json!(provenance);
        }
        tree
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeRunOptions {
    checks: Option<Vec<String>>,
    event: Option<String>,
    tag_filter: Option<TagFilter>,
    pub base: Option<String>,
    pub timeout_ms: Option<u64>,
    pub max_parallelism: Option<usize>,
    pub fail_fast: Option<bool>,
    pub format: Option<String>,
    pub message: Option<String>,
    pub inputs: Option<Map<String, Value>>,
    pub answers_questions: bool,
}

impl NodeRunOptions {
    pub fn selection(&self, config: &Config) -> Result<Selection, NodeError> {
        let event = match &self.event {
            Some(name) => crate::args::event(name)
                .map_err(|help| NodeError::Options(format!("unknown event `{name}`: {help}")))?,
            None => EventFilter::Infer,
        };
        let roots = match &self.checks {
            Some(names) if !means_all(names, config) => Roots::Named(names.clone()),
            _ => Roots::All,
        };
        Ok(Selection { roots, event, tags: self.tag_filter.clone(), ..Selection::default() })
    }
}

/// True if `names` has `all` or lists every step, as `Object.keys(config.checks)` does. Taking that list
/// literally would also start the steps that should run only when another step routes to them.
fn means_all(names: &[String], config: &Config) -> bool {
    let named: HashSet<_> = names.iter().map(String::as_str).collect();
    let is_every_step =
        named.len() == config.steps.len() && named.iter().all(|&it| config.steps.contains_key(it));
    is_every_step || named.contains("all")
}
