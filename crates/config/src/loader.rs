//! The entry point: finds a configuration, and takes it through every stage of loading.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;
use visor_expr::Evaluator;
use visor_host::{Environment, FileSource, Folder};

use crate::{
    Config, Diagnostic, Level, LoadError, RemotePolicy, Standalone,
    build::{BuildOutput, build, standalone::Relocation},
    builtin,
    check::syntax,
    report::{NoteSite, Notes},
    source::{Document, Draft, OpenError, Opener, PathBase, spellings},
};

/// Loads configurations from one repository.
#[derive(Clone)]
pub struct Loader {
    /// The repository's files. Configurations, prompts, templates and schemas are read through it.
    pub files: Arc<dyn FileSource>,
    /// The working directory, as a path within `files`. It is empty at the repository's root.
    pub dir: String,
    /// The folder of `files` on disk, if they are on disk. Only then may [`Source::Path`] name a file
    /// outside.
    pub root: Option<PathBuf>,
    /// Environment variables, of which `VISOR_STRICT_CONFIG_NAME` and `VISOR_NO_REMOTE_EXTENDS` matter here.
    pub env: Environment,
    /// Which URLs `extends` and `imports` may name, and the client that downloads them.
    pub remote: RemotePolicy,
    /// The step types that the caller adds to the built-in ones.
    pub custom_types: Vec<String>,
}

/// Which configuration to load.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// The repository's configuration file, or the built-in configuration if it has none.
    Discover,
    /// A file, as the user named it: relative to the working directory, or absolute.
    Path(String),
    /// YAML or JSON whose paths are relative to the working directory.
    Text {
        /// The name by which diagnostics refer to the text.
        name: String,
        text: String,
    },
    /// A configuration given as data, such as an edited [`Loaded::tree`]. Diagnostics show it as YAML.
    Tree {
        tree: Value,
        /// The source that `tree` was loaded from. If it is given, each unchanged file path in `tree` is
        /// resolved from the file that wrote it. If not, paths are relative to the working directory.
        original: Option<Box<Source>>,
    },
    /// The built-in configuration.
    Default,
}

impl Source {
    /// Names a configuration file by a path that is absolute or relative to the working directory.
    pub fn path(path: impl AsRef<Path>) -> Self {
        Self::Path(path.as_ref().to_string_lossy().into_owned())
    }

    /// Gives a configuration as YAML or JSON text, which diagnostics call `<text>`.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { name: "<text>".to_owned(), text: text.into() }
    }
}

/// How to treat a mistake that harms only one step, such as a syntax error in its condition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    /// A mistake that harms only one step is a warning, so that the other steps can run.
    Run,
    /// A mistake that harms only one step is an error, as `visor validate` reports it.
    Validate,
}

/// A configuration that loaded without errors, together with its warnings.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Loaded {
    pub config: Config,
    /// The configuration as untyped data, with `extends` merged in and renamed keys replaced. Null means
    /// unset.
    pub tree: Value,
    /// The problems that do not stop a run, to be shown to the user.
    pub warnings: Vec<Diagnostic>,
    pub origin: Origin,
    relocation: Relocation,
}

impl Loaded {
    /// Returns the configuration as one file with all that it extends merged in, as `visor config` prints it.
    pub fn standalone(&self) -> Standalone {
        let mut tree = self.tree.clone();
        self.relocation.apply(&mut tree);
        spellings::modernise_merged(&mut tree, &self.config);
        // `extends: default` is kept, as only built-in steps are skipped when no model's API key is set.
        let has_built_in = self.config.steps.values().any(|step| step.built_in);
        if has_built_in && let Some(keys) = tree.as_object_mut() {
            keys.shift_insert(0, "extends".into(), "default".into());
        }
        Standalone { tree, stranded_files: self.relocation.stranded.clone() }
    }
}

/// Where a configuration came from.
#[derive(Debug, Clone, PartialEq, Eq, strum::Display)]
pub enum Origin {
    /// The configuration that is embedded in the binary.
    #[strum(to_string = "the built-in configuration")]
    BuiltIn,
    /// A path from the repository's root, an absolute path, or the name of a [`Source::Text`].
    #[strum(to_string = "{0}")]
    File(String),
}

impl Loader {
    /// Makes a loader that can read only `files`, with their root as its working directory.
    pub fn new(files: Arc<dyn FileSource>, env: Environment) -> Self {
        let remote = RemotePolicy::default();
        Self { files, dir: String::new(), root: None, env, remote, custom_types: Vec::new() }
    }

    /// Makes a loader for the repository at `root`, for a user who started Visor in `working_dir`.
    pub fn on_disk(root: &Path, working_dir: &Path, env: Environment) -> Self {
        let real = |path: &Path| visor_host::real_path(path).unwrap_or_else(|_| path.into());
        let (root, working_dir) = (real(root), real(working_dir));
        let dir = working_dir.strip_prefix(&root).map(visor_host::slashed).unwrap_or_default();
        Self { dir, root: Some(root.clone()), ..Self::new(Arc::new(Folder::new(&root)), env) }
    }

    /// Loads and checks a configuration. `evaluator` checks the syntax of any JavaScript in it.
    pub async fn load(
        &self,
        evaluator: &Evaluator,
        source: Source,
        strictness: Strictness,
    ) -> Result<Loaded, LoadError> {
        let loader = self.clone();
        let building = tokio::task::spawn_blocking(move || loader.build(source, strictness));
        let panicked = |cause| LoadError::new(format!("loading the configuration failed: {cause}"));
        let (built, origin) = building.await.map_err(panicked)??;
        let BuildOutput { config, tree, relocation, mut notes, mut snippets, .. } = built;
        snippets.retain(|snippet| snippet.needs_check(strictness));
        syntax::check(snippets, evaluator, &mut notes).await;

        let diagnostics = notes.finish(strictness);
        match config {
            Some(config) if diagnostics.iter().all(|diagnostic| diagnostic.level == Level::Warning) => {
                Ok(Loaded { config, tree, warnings: diagnostics, origin, relocation })
            }
            _ => Err(LoadError { diagnostics }),
        }
    }

    fn build(&self, source: Source, strictness: Strictness) -> Result<(BuildOutput, Origin), LoadError> {
        let mut opener = Opener::new(self);
        let document = open(&mut opener, &source)?;
        let original = match &source {
            Source::Tree { original: Some(original), .. } => self.original(original),
            _ => None,
        };
        let origin =
            if document.is_built_in() { Origin::BuiltIn } else { Origin::File(document.name.clone()) };
        let mut built = build(opener, strictness, &document, original);
        if matches!(source, Source::Discover) {
            for other in self.shadowed_by(&document) {
                let message = format!("`{other}` is not read, since `{}` comes first", document.name);
                let help = "move its steps here, or name it in `extends`".to_owned();
                built.notes.warning(NoteSite::file(&document), message).help(help);
            }
        }
        Ok((built, origin))
    }

    /// Lists the configuration files beside `found` that are ignored, because `found` was discovered first
    /// and does not mention them.
    fn shadowed_by(&self, found: &Document) -> Vec<String> {
        let PathBase::Folder { dir, .. } = &found.base else { return Vec::new() };
        let unmentioned = Self::FILE_NAMES.into_iter().filter(|name| !found.text.contains(name));
        let paths = unmentioned.filter_map(|name| visor_host::join_path(dir, name).ok());
        paths.filter(|path| *path != found.name && self.files.read(path).is_ok()).collect()
    }

    /// Loads the files that a [`Source::Tree`] came from, to learn what its paths are relative to. If they no
    /// longer load, this returns `None` and the tree is used without them.
    fn original(&self, source: &Source) -> Option<(Arc<Document>, Draft)> {
        let mut opener = Opener::new(self);
        let document = open(&mut opener, source).ok()?;
        let draft = opener.draft(&document, &mut Notes::default())?;
        Some((document, draft))
    }
}

fn open(opener: &mut Opener<'_>, source: &Source) -> Result<Arc<Document>, LoadError> {
    let document = match source {
        Source::Discover => opener.discover().map(|found| found.unwrap_or_else(builtin::configuration)),
        Source::Path(path) => opener.named(path),
        Source::Text { name, text } => Ok(Document::new(name, text, opener.working_directory())),
        Source::Tree { tree, .. } => {
            let text = serde_yaml::to_string(tree).map_err(LoadError::cannot_load)?;
            Ok(Document::new("<object>", &text, opener.working_directory()))
        }
        Source::Default => Ok(builtin::configuration()),
    };
    document.map_err(|error| match error {
        OpenError::NotFound(path) => LoadError::new(format!("configuration file not found: {path}")),
        refused => LoadError::cannot_load(refused),
    })
}
