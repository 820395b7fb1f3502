//! The variables, filters and files that one evaluation can reach.

use std::sync::Arc;

use visor_host::{FileError, FileSource};

use crate::{Data, Filter, Object};

type Filters = Arc<dyn Fn(&str) -> Option<Filter> + Send + Sync>;

/// The variables, filters and files that a snippet or a template can use. Cloning it is cheap.
#[derive(Clone, Default)]
pub struct Context {
    variables: Option<Arc<dyn Object>>,
    shadows: Vec<(Arc<str>, Data)>,
    filters: Option<Filters>,
    files: Option<(Arc<dyn FileSource>, Arc<str>)>,
    pub(crate) objects_as_json: bool,
}

impl Context {
    /// Returns a context whose variables are the members of `variables`.
    pub fn new(variables: Arc<dyn Object>) -> Self {
        Context { variables: Some(variables), ..Context::default() }
    }

    /// Adds a variable, which shadows any other of that name.
    #[must_use]
    pub fn with(mut self, name: impl AsRef<str>, value: impl Into<Data>) -> Self {
        self.shadows.push((name.as_ref().into(), value.into()));
        self
    }

    /// Adds Liquid filters. A built-in filter of the same name takes precedence.
    #[must_use]
    pub fn with_filters(mut self, filters: Filters) -> Self {
        self.filters = Some(filters);
        self
    }

    /// Lets `readfile`, `include`, `render` and `layout` read the files under `dir` in `source`.
    #[must_use]
    pub fn with_files(mut self, source: Arc<dyn FileSource>, dir: &str) -> Self {
        self.files = Some((source, dir.into()));
        self
    }

    /// Makes Liquid print an object as JSON instead of `[object Object]`, which would tell a model nothing.
    pub fn with_objects_as_json(self) -> Self {
        Context { objects_as_json: true, ..self }
    }

    /// Returns the variable called `name`.
    pub fn get(&self, name: &str) -> Option<Data> {
        match self.shadows.iter().rev().find(|(shadow, _)| **shadow == *name) {
            Some((_, data)) => Some(data.clone()),
            None => self.variables.as_ref()?.get(name),
        }
    }

    pub(crate) fn filter(&self, name: &str) -> Option<Filter> {
        self.filters.as_ref()?(name)
    }

    /// Reads a file in the context's directory. Fails if the path, or a link in it, leads outside.
    pub fn read_file(&self, path: &str) -> Result<String, FileError> {
        let Some((source, dir)) = &self.files else {
            return Err(FileError::NotFound { path: path.to_owned() });
        };
        let dir = visor_host::join_path("", dir)?;
        let is_inside = |file: &str| std::path::Path::new(file).starts_with(&dir);
        let file = visor_host::join_path(&dir, path)?;
        if !is_inside(&file) || !is_inside(&source.real_path(&file)?) {
            return Err(FileError::Outside { path: path.to_owned() });
        }
        source.read_text(&file)
    }
}
