//! A loopback HTTP server for fixed texts and redirects, such as remote configurations.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect};
use tokio::runtime::Runtime;

use super::loopback;

#[derive(Clone)]
enum Entry {
    Text(String),
    Redirect(String),
}

#[derive(Default)]
struct State {
    entries: HashMap<String, Entry>,
    requests: Vec<String>,
}

pub struct FilesServer {
    url: String,
    state: Arc<Mutex<State>>,
    _runtime: Runtime,
}

impl FilesServer {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let answer = move |uri: Uri| async move {
            let mut state = shared.lock().unwrap();
            state.requests.push(uri.path().to_owned());
            match state.entries.get(uri.path()).cloned() {
                Some(Entry::Text(text)) => text.into_response(),
                Some(Entry::Redirect(target)) => Redirect::temporary(&target).into_response(),
                None => StatusCode::NOT_FOUND.into_response(),
            }
        };
        let (url, runtime) = loopback::serve(Router::new().fallback(answer));
        Self { url, state, _runtime: runtime }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn serve(&self, path: &str, text: &str) {
        self.state.lock().unwrap().entries.insert(path.to_owned(), Entry::Text(text.to_owned()));
    }

    pub fn redirect(&self, path: &str, target: &str) {
        self.state.lock().unwrap().entries.insert(path.to_owned(), Entry::Redirect(target.to_owned()));
    }

    /// Returns the paths that have been requested, oldest first.
    pub fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }
}
