//! The size limits of a configuration. One that exceeds any of them is refused.

/// The largest size of one configuration, prompt, template or schema file.
pub const FILE_BYTES: usize = 5 * 1024 * 1024;

/// The most nodes that one YAML file may have after its aliases are expanded.
pub(crate) const YAML_NODES: usize = 250_000;

/// How deep the lists and mappings of one YAML file may nest.
pub(crate) const YAML_DEPTH: usize = 128;

/// The most text in one YAML file after its aliases are expanded, and in all files of one load together.
pub(crate) const TOTAL_BYTES: usize = 5 * FILE_BYTES;

/// How deep `extends`, `imports` and the `config` of workflow steps may each nest.
pub(crate) const DEPTH: usize = 10;

/// The most configuration files in one load. A workflow counts again for each different set of `overrides`.
pub(crate) const FILES: usize = 1000;

/// The most redirects that are followed when one URL is downloaded.
pub(crate) const REDIRECTS: usize = 5;
