//! A configuration merged into one file, as `visor config` prints it.

use serde_json::Value;

const WHY_IT_EXTENDS: &str =
    "# The built-in steps are written out below. `extends` lets them be skipped when no model key is set.\n";

/// A configuration with its parents merged in. Saved in place of its top file, it behaves the same.
#[derive(Debug, Clone)]
pub struct Standalone {
    /// The merged keys. Paths from parents are relative to the top file, and `extends: default` is kept.
    pub tree: Value,
    /// The files that only a parent could reach. The user must copy them to use this configuration.
    pub stranded_files: Vec<String>,
}

impl Standalone {
    /// Formats the configuration as the text of a YAML file.
    pub fn to_yaml(&self) -> Result<String, impl std::error::Error + use<>> {
        let heading = if self.tree.get("extends").is_some() { WHY_IT_EXTENDS } else { "" };
        serde_yaml::to_string(&self.tree).map(|yaml| format!("{heading}{yaml}"))
    }
}
