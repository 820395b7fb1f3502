//! The entry point: finds a configuration, and takes it through every stage of loading.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;
use visor_expr::Evaluator;
use visor_host::{Environment, FileSource, Folder};

use crate::{
    Config, Diagnostic, Level, LoadError, RemotePolicy, Standalone,
    build::{BuildOutput, Builder, standalone::Relocation},
    builtin,
    check::syntax,
    report::{Notes, Site},
    source::{Document, Draft, OpenError, Opener, PathBase, spellings},
};

/// Loads configurations from one repository.
#[derive(Clone)]
pub struct Loader {
    /// The repository's files. Configurations, prompts, templates and schemas are read through it.
    pub files: Arc<dyn FileSource>,
    /// The working directory within `files`; empty at the root.
    pub dir: String,
    /// Where `files` lies on disk, if it does. Only then may [`Source::Path`] lead outside it.
    pub root: Option<PathBuf>,
    /// Read for `VISOR_STRICT_CONFIG_NAME` and `VISOR_NO_REMOTE_EXTENDS`.
    pub env: Environment,
    /// Which URLs may be read, and how.
    pub remote: RemotePolicy,
    /// The step types that the caller adds to the built-in ones.
    pub custom_types: Vec<String>,
}

/// Which configuration to load.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// The repository's own, else the built-in one.
    Discover,
    /// A file, as the user named it: relative to the working directory, or absolute.
    Path(String),
    /// YAML or JSON whose paths are relative to the working directory.
    Text {
        /// What messages call it.
        name: String,
        /// The configuration.
        text: String,
    },
    /// Data, such as a changed [`Loaded::tree`]. Messages show it as YAML.
    Tree {
        /// The configuration.
        tree: Value,
        /// What `tree` was loaded from. Each path that is unchanged is then found as it was, whichever
        /// file wrote it. Otherwise paths are relative to the working directory.
        original: Option<Box<Source>>,
    },
    /// The built-in configuration.
    Default,
}

impl Source {
    /// A file: relative to the working directory, or absolute.
    pub fn path(path: impl AsRef<Path>) -> Self {
        Self::Path(path.as_ref().to_string_lossy().into_owned())
    }

    /// YAML or JSON, which messages call `<text>`.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { name: "<text>".to_owned(), text: text.into() }
    }
}

/// What a mistake that harms only one step amounts to, such as a syntax error in a condition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    /// A warning.
    Run,
    /// An error.
    Validate,
}

/// A configuration that can run.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Loaded {
    /// The configuration.
    pub config: Config,
    /// The same as it is written, with `extends` merged in and old spellings replaced. Null means unset.
    pub tree: Value,
    /// What the user should hear about it.
    pub warnings: Vec<Diagnostic>,
    /// Where it came from.
    pub origin: Origin,
    relocation: Relocation,
}

impl Loaded {
    /// [`Loaded::tree`] as a file that needs no parents.
    pub fn standalone(&self) -> Standalone {
        let mut tree = self.tree.clone();
        self.relocation.apply(&mut tree);
        spellings::modernise_merged(&mut tree, &self.config);
        // Only a step that is known to be built in is skipped for want of a model key.
        let has_built_in = self.config.steps.values().any(|step| step.built_in);
        if has_built_in && let Some(keys) = tree.as_object_mut() {
            keys.shift_insert(0, "extends".into(), "default".into());
        }
        Standalone { tree, stranded_files: self.relocation.stranded.clone() }
    }
}

/// Where a configuration came from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    /// It is the built-in one.
    BuiltIn,
    /// A path from the repository's root, an absolute path, or the name of a [`Source::Text`].
    File(String),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn => f.write_str("the built-in configuration"),
            Self::File(name) => f.write_str(name),
        }
    }
}

impl Loader {
    /// A loader that reads nothing but `files`, starting at their root.
    pub fn new(files: Arc<dyn FileSource>, env: Environment) -> Self {
        let remote = RemotePolicy::default();
        Self { files, dir: String::new(), root: None, env, remote, custom_types: Vec::new() }
    }

    /// A loader for the repository at `root`, started in `working_dir`.
    pub fn on_disk(root: &Path, working_dir: &Path, env: Environment) -> Self {
        let real = |path: &Path| visor_host::real_path(path).unwrap_or_else(|_| path.into());
        let (root, working_dir) = (real(root), real(working_dir));
        let dir = working_dir.strip_prefix(&root).map(visor_host::slashed).unwrap_or_default();
        Self { dir, root: Some(root.clone()), ..Self::new(Arc::new(Folder::new(&root)), env) }
    }

    /// Loads and checks a configuration. `evaluator` is used only if it has JavaScript of its own.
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
        let BuildOutput { config, tree, relocation, mut notes, snippets, .. } = built;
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
        let builder = Builder::new(opener, strictness);
        let mut built = match original {
            Some((file, draft)) => builder.run_copy(&document, &file, draft),
            None => builder.run(&document),
        };
        if matches!(source, Source::Discover) {
            for other in self.shadowed_by(&document) {
                let message = format!("`{other}` is not read, since `{}` comes first", document.name);
                let help = "move its steps here, or name it in `extends`".to_owned();
                built.notes.warning(Site::file(&document), message).help(help);
            }
        }
        Ok((built, origin))
    }

    /// The configuration files beside `found` that it does not mention.
    fn shadowed_by(&self, found: &Document) -> Vec<String> {
        let PathBase::Folder { dir, .. } = &found.base else { return Vec::new() };
        let unmentioned = Self::FILE_NAMES.into_iter().filter(|name| !found.text.contains(name));
        let paths = unmentioned.filter_map(|name| visor_host::join_path(dir, name).ok());
        paths.filter(|path| *path != found.name && self.files.read(path).is_ok()).collect()
    }

    /// The files behind a tree. They only say where its paths start, so a tree outlives them.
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
