//! Opens the files that a configuration names, and follows `extends`.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
    sync::Arc,
};

use serde_json::Value;
use url::Url;
use visor_host::{FileError, Folder, join_path};

use super::{Document, Draft, Place, parse_yaml, remote, spellings};
use crate::{
    Loader, builtin, limits,
    path::KeyPath,
    read,
    report::{Notes, Site},
};

impl Loader {
    /// The names under which a configuration is discovered, in the order in which they are tried.
    pub const FILE_NAMES: [&str; 4] = ["visor.yaml", "visor.yml", ".visor.yaml", ".visor.yml"];
}

/// Paths that may hold credentials, which a configuration must not pull into a message or a prompt.
const PRIVATE: [&str; 7] =
    ["/.ssh/", "/.aws/", "/.env", "/.git/", "/etc/passwd", "/etc/shadow", "/private/etc/"];

/// Why a file could not be opened.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum OpenError {
    #[error("`{0}` was not found")]
    NotFound(String),
    /// A URL is not allowed, or has nothing.
    #[error("{0}")]
    NotServed(String),
    #[error("{0}")]
    Refused(String),
}

/// Opens files for one load, within its limits.
pub(crate) struct Opener<'a> {
    loader: &'a Loader,
    downloads: HashMap<Url, Result<Arc<Document>, OpenError>>,
    /// The names of the files that the load has used.
    pub used: BTreeSet<String>,
    files_used: usize,
    bytes_used: usize,
    /// Whether a limit of the load has been reported, after which nothing more is parsed.
    is_spent: bool,
}

impl<'a> Opener<'a> {
    pub fn new(loader: &'a Loader) -> Self {
        Self {
            loader,
            downloads: HashMap::new(),
            used: BTreeSet::new(),
            files_used: 0,
            bytes_used: 0,
            is_spent: false,
        }
    }

    pub fn custom_types(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.loader.custom_types.iter().map(String::as_str)
    }

    fn in_repository(&self, dir: &str) -> Place {
        Place::Folder { files: self.loader.files.clone(), dir: dir.into(), prefix: String::new() }
    }

    pub fn working_directory(&self) -> Place {
        self.in_repository(&self.loader.dir)
    }

    /// The first configuration file in the root, else in the working directory.
    pub fn discover(&mut self) -> Result<Option<Arc<Document>>, OpenError> {
        for (dir, name) in
            ["", &self.loader.dir].into_iter().flat_map(|dir| Loader::FILE_NAMES.map(|name| (dir, name)))
        {
            let found = match self.open(&self.in_repository(dir), name) {
                Err(OpenError::NotFound(_)) => continue,
                Err(_) if self.is_irregular(dir, name) => continue,
                found => found?,
            };
            if name.starts_with('.') && self.loader.env.flag("VISOR_STRICT_CONFIG_NAME") == Some(true) {
                let rename =
                    format!("VISOR_STRICT_CONFIG_NAME is set: rename `{}` to `visor.yaml`", found.name);
                return Err(OpenError::Refused(rename));
            }
            return Ok(Some(found));
        }
        Ok(None)
    }

    fn is_irregular(&self, dir: &str, name: &str) -> bool {
        self.loader.root.as_ref().is_some_and(|root| !root.join(dir).join(name).is_file())
    }

    /// The file that the user named, which alone may lie outside the repository.
    pub fn named(&mut self, path: &str) -> Result<Arc<Document>, OpenError> {
        let Some(root) = &self.loader.root else { return self.open(&self.working_directory(), path) };
        let real =
            visor_host::real_path(root.join(&self.loader.dir).join(path)).map_err(|cause| {
                match cause.kind() {
                    std::io::ErrorKind::NotFound => OpenError::NotFound(path.into()),
                    _ => OpenError::Refused(format!("`{path}` cannot be read: {cause}")),
                }
            })?;
        if !real.is_file() {
            return Err(OpenError::Refused(format!("`{path}` is not a regular file")));
        }
        if let Some(inside) = self.within_root(&real) {
            return read_file(&self.in_repository(""), &inside, |_| true);
        }
        let folder = real.parent().unwrap_or(&real);
        let prefix = format!("{}/", folder.to_string_lossy().trim_end_matches('/'));
        let place = Place::Folder { files: Arc::new(Folder::new(folder)), dir: String::new(), prefix };
        read_file(&place, &real.file_name().unwrap_or_default().to_string_lossy(), |_| true)
    }

    fn within_root(&self, path: &Path) -> Option<String> {
        let root = self.loader.root.as_ref()?;
        let inside = path
            .strip_prefix(root)
            .ok()
            .or_else(|| path.strip_prefix(visor_host::real_path(root).ok()?).ok())?;
        Some(visor_host::slashed(inside))
    }

    /// Opens a path or URL that is written in a file at `from`.
    pub fn open(&mut self, from: &Place, reference: &str) -> Result<Arc<Document>, OpenError> {
        let is_url = reference.split_once("://").is_some_and(|(scheme, _)| {
            scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
        });
        let url = match from {
            Place::Remote(base) => base.join(reference),
            _ if is_url => Url::parse(reference),
            _ => return self.open_local(from, reference),
        };
        self.download(
            url.map_err(|cause| OpenError::Refused(format!("`{reference}` is not a URL: {cause}")))?,
        )
    }

    /// Opens a prompt, template or other resource that a file at `from` names.
    ///
    /// A remote file's are looked for beside its URL, then in the working directory. A local file's are
    /// looked for in the working directory, then beside it.
    pub fn open_named(&mut self, from: &Place, path: &str) -> Result<Arc<Document>, OpenError> {
        let here = self.working_directory();
        let (first, second) = match from {
            Place::Remote(_) => match self.open(from, path) {
                Err(absent @ OpenError::NotServed(_)) => (Err(absent), &here),
                answer => return answer,
            },
            _ => (self.open_local(&here, path), from),
        };
        first.or_else(|first| match self.open_local(second, path) {
            Err(OpenError::NotFound(_)) => Err(first),
            second => second,
        })
    }

    /// Opens a path, never a URL.
    fn open_local(&self, from: &Place, path: &str) -> Result<Arc<Document>, OpenError> {
        let is_public = |real: &str| {
            let real = format!("/{}", real.to_lowercase());
            !PRIVATE.iter().any(|private| real.contains(private))
        };
        match self.within_root(Path::new(path)) {
            Some(inside) => read_file(&self.in_repository(""), &inside, is_public),
            None => read_file(from, path, is_public),
        }
    }

    fn download(&mut self, url: Url) -> Result<Arc<Document>, OpenError> {
        let mut policy = self.loader.remote.clone();
        policy.disabled |= self.loader.env.flag("VISOR_NO_REMOTE_EXTENDS") == Some(true);
        let download = |url: &Url| {
            let (answered, body) = policy.download(url)?;
            decode(remote::shown(url), &body, Place::Remote(answered))
        };
        self.downloads.entry(url).or_insert_with_key(download).clone()
    }

    /// Counts one more use of a file's text against the limit of the load.
    pub fn spend_text(&mut self, document: &Document) -> Result<(), OpenError> {
        if matches!(document.place, Place::Folder { .. }) {
            self.used.insert(document.name.clone());
        }
        self.bytes_used += document.text.len();
        if self.bytes_used > limits::TOTAL_BYTES {
            let megabytes = limits::TOTAL_BYTES >> 20;
            return Err(OpenError::Refused(format!(
                "the configuration's files are past the limit of {megabytes} MB in all"
            )));
        }
        Ok(())
    }

    /// Counts a configuration file, or a copy of one, against the limits of the load.
    pub fn spend(&mut self, document: &Arc<Document>, notes: &mut Notes) -> Option<()> {
        if self.is_spent {
            return None;
        }
        self.files_used += 1;
        let refusal = match self.spend_text(document) {
            Err(refusal) => refusal.to_string(),
            Ok(()) if self.files_used > limits::FILES => {
                format!("the configuration is past the limit of {} files", limits::FILES)
            }
            Ok(()) => return Some(()),
        };
        self.is_spent = true;
        notes.error(Site::file(document), refusal);
        None
    }

    pub fn parse(&mut self, document: &Arc<Document>, notes: &mut Notes) -> Option<Value> {
        self.spend(document, notes)?;
        if document.text.len() > limits::FILE_BYTES {
            notes.error(Site::file(document), too_large(&document.name).to_string());
            return None;
        }
        let report = |error: super::YamlError| {
            notes.error(Site::of_error(document, &error), format!("invalid YAML: {error}"));
        };
        parse_yaml(&document.text).map_err(report).ok()
    }

    /// A file with its parents merged in.
    pub fn draft(&mut self, document: &Arc<Document>, notes: &mut Notes) -> Option<Draft> {
        let root = self.parse(document, notes)?;
        self.draft_at(document, KeyPath::default(), root, notes)
    }

    /// The configuration written at `at` in a file, with its parents merged in.
    pub fn draft_at(
        &mut self,
        document: &Arc<Document>,
        at: KeyPath,
        root: Value,
        notes: &mut Notes,
    ) -> Option<Draft> {
        self.extend(std::slice::from_ref(document), at, root, notes)
    }

    /// `chain` holds the files that led here, and ends with this one.
    fn extend(
        &mut self,
        chain: &[Arc<Document>],
        at: KeyPath,
        root: Value,
        notes: &mut Notes,
    ) -> Option<Draft> {
        let document = chain.last()?;
        let mut tree = match root {
            Value::Object(tree) => tree,
            Value::Null if chain.len() > 1 => crate::Object::new(),
            other => {
                let message = format!("expected a mapping with `steps`, found {}", read::describe(&other));
                notes.error(Site::value(document, at), message);
                return None;
            }
        };
        spellings::modernise(&mut tree, document, &at, notes);
        let parents = tree.shift_remove("extends").unwrap_or_default();
        let drafts: Vec<Option<Draft>> = read::items(&parents, &at.key("extends"))
            .map(|(path, parent)| self.parent(chain, Site::value(document, path), parent, notes))
            .collect();
        let own = Draft::new(document.clone(), at, tree);
        drafts.into_iter().chain([Some(own)]).collect::<Option<Vec<_>>>()?.into_iter().reduce(Draft::under)
    }

    fn parent(
        &mut self,
        chain: &[Arc<Document>],
        site: Site,
        reference: &Value,
        notes: &mut Notes,
    ) -> Option<Draft> {
        let opened = match reference.as_str() {
            Some("default") => Ok(builtin::configuration()),
            Some(reference) => self.open(&site.document.place, reference).map_err(|error| error.to_string()),
            None => Err(format!("expected `default`, a path or a URL, found {}", read::describe(reference))),
        };
        let checked = opened.and_then(|parent| {
            let names: Vec<&str> = chain.iter().chain([&parent]).map(|file| file.name.as_str()).collect();
            if chain.iter().any(|file| file.name == parent.name && file.text == parent.text) {
                return Err(format!("the files form a cycle: {}", names.join(" → ")));
            }
            if chain.len() > limits::DEPTH {
                return Err(format!("the chain of files is past the limit of {} deep", limits::DEPTH));
            }
            Ok(parent)
        });
        let parent =
            checked.map_err(|cause| _ = notes.error(site, format!("`extends` failed: {cause}"))).ok()?;
        let root = self.parse(&parent, notes)?;
        self.extend(&[chain, &[parent]].concat(), KeyPath::default(), root, notes)
    }
}

fn read_file(from: &Place, path: &str, may_read: impl Fn(&str) -> bool) -> Result<Arc<Document>, OpenError> {
    let Place::Folder { files, dir, prefix } = from else { return Err(OpenError::NotFound(path.into())) };
    let explain = |error| match error {
        FileError::NotFound { .. } => OpenError::NotFound(path.into()),
        FileError::Outside { .. } => {
            let boundary = if prefix.is_empty() { "the repository" } else { prefix };
            OpenError::Refused(format!("`{path}` lies outside {boundary}"))
        }
        FileError::TooLarge { .. } => too_large(path),
        other => OpenError::Refused(other.to_string()),
    };
    let real = join_path(dir, path).and_then(|path| files.real_path(&path)).map_err(explain)?;
    if !may_read(&real) {
        return Err(OpenError::Refused(format!(
            "`{path}` is refused: its path suggests that it holds credentials"
        )));
    }
    let bytes = files.read(&real).map_err(explain)?;
    let dir = real.rsplit_once('/').map_or("", |(dir, _)| dir).into();
    decode(
        format!("{prefix}{real}"),
        &bytes,
        Place::Folder { files: files.clone(), dir, prefix: prefix.clone() },
    )
}

fn decode(name: String, bytes: &[u8], place: Place) -> Result<Arc<Document>, OpenError> {
    if bytes.len() > limits::FILE_BYTES {
        return Err(too_large(&name));
    }
    Ok(Document::new(name, &visor_host::text(bytes), place))
}

fn too_large(name: &str) -> OpenError {
    OpenError::Refused(format!("`{name}` is past the limit of {} MB", limits::FILE_BYTES >> 20))
}
