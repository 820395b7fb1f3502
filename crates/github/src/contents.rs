//! Reads a commit's files through the API, for jobs that have no clone with that commit.

use std::collections::HashMap;
use std::sync::OnceLock;

use http::header::CONTENT_TYPE;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::runtime::{Handle, RuntimeFlavor};
use visor_host::{FileError, FileSource, join_path};

use crate::transport::ApiRequest;
use crate::{Client, Error, ErrorKind, encode_path, encode_segment};

/// The most folders to list one by one, which is needed when GitHub truncates the whole tree.
const MAX_FOLDERS: usize = 200;

/// The files of one commit on GitHub. Each is downloaded at most once.
pub struct RemoteFiles {
    client: Client,
    commit: String,
    runtime: Handle,
    /// The files downloaded so far, by path. `None` records that a file does not exist.
    contents: Mutex<HashMap<String, Option<Vec<u8>>>>,
    paths: OnceLock<Vec<String>>,
}

#[derive(Deserialize)]
struct TreeEntry {
    path: String,
    #[serde(rename = "type")]
    kind: String,
}

impl RemoteFiles {
    /// This must be called within a tokio runtime, on which the requests will run.
    pub fn new(client: Client, commit: &str) -> Self {
        let commit = encode_segment(commit);
        Self {
            client,
            commit,
            runtime: Handle::current(),
            contents: Mutex::default(),
            paths: OnceLock::new(),
        }
    }

    fn wait_for<T>(&self, work: impl Future<Output = T>) -> T {
        match self.runtime.runtime_flavor() {
            RuntimeFlavor::MultiThread => tokio::task::block_in_place(|| self.runtime.block_on(work)),
            _ => self.runtime.block_on(work),
        }
    }

    fn address(&self, path: &str) -> String {
        self.client.path(format!("contents/{}?ref={}", encode_path(path), self.commit))
    }

    async fn download(&self, path: &str) -> Result<Option<Vec<u8>>, Error> {
        if let Some(known) = self.contents.lock().get(path) {
            return Ok(known.clone());
        }
        let request =
            ApiRequest { accept: "application/vnd.github.raw+json", ..ApiRequest::get(self.address(path)) };
        let content = match self.client.0.transport.with_retries(|_| self.client.send(&request)).await {
            Ok(reply) => {
                // For a folder, GitHub answers with a JSON listing, whichever media type was asked for.
                let media = reply.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
                let is_listing = media.is_some_and(|media| media.starts_with("application/json"))
                    && reply.json::<Vec<TreeEntry>>().is_ok_and(|entries| !entries.is_empty());
                (!is_listing).then_some(reply.body)
            }
            Err(error) if error.kind == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        self.contents.lock().insert(path.to_owned(), content.clone());
        Ok(content)
    }

    async fn all_paths(&self) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct GitTree {
            tree: Vec<TreeEntry>,
            truncated: bool,
        }

        let address = self.client.path(format!("git/trees/{}?recursive=1", self.commit));
        match self.client.get::<GitTree>(address).await {
            Ok(GitTree { tree, truncated: false }) => {
                Ok(tree.into_iter().filter(|entry| entry.kind == "blob").map(|entry| entry.path).collect())
            }
            Err(error) if error.kind != ErrorKind::NotFound => Err(error),
            _ => self.walk().await,
        }
    }

    async fn walk(&self) -> Result<Vec<String>, Error> {
        let (mut files, mut folders) = (Vec::new(), vec![String::new()]);
        for _ in 0..MAX_FOLDERS {
            let Some(folder) = folders.pop() else { break };
            for entry in self.client.get::<Vec<TreeEntry>>(self.address(&folder)).await? {
                match entry.kind.as_str() {
                    "dir" => folders.push(entry.path),
                    "file" => files.push(entry.path),
                    _ => {}
                }
            }
        }
        if !folders.is_empty() {
            let detail = format!("it has over {MAX_FOLDERS} folders; add actions/checkout to the workflow");
            return Err(Error::new("listing the repository", ErrorKind::TooLarge, detail));
        }
        files.sort();
        Ok(files)
    }
}

impl FileSource for RemoteFiles {
    fn is_remote(&self) -> bool {
        true
    }

    fn read(&self, path: &str) -> Result<Vec<u8>, FileError> {
        let normal = join_path("", path)?;
        let path = path.to_owned();
        match self.wait_for(self.download(&normal)) {
            Ok(Some(content)) => Ok(content),
            Ok(None) => Err(FileError::NotFound { path }),
            Err(error) if error.kind == ErrorKind::TooLarge => Err(FileError::TooLarge { path }),
            Err(error) => Err(FileError::Unreadable { path, cause: error.to_string() }),
        }
    }

    fn list(&self) -> Result<Vec<String>, FileError> {
        if let Some(paths) = self.paths.get() {
            return Ok(paths.clone());
        }
        let paths = self
            .wait_for(self.all_paths())
            .map_err(|error| FileError::Unreadable { path: ".".to_owned(), cause: error.to_string() })?;
        Ok(self.paths.get_or_init(|| paths).clone())
    }
}
