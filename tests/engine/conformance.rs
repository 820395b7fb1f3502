//! Runs the black-box cases in `tests/engine/conformance/`, each a folder with a `visor.yaml` and a `case.json`.
//!
//! A case's files are committed to `main`, and a branch `feature` adds `src/app.js`. Its `remote/` folder,
//! if it has one, is served on loopback at the address that `@REMOTE@` stands for.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::Deserialize;
use serde_json::Value;
use visor_host::{FileSource, Folder};
use visor_testkit::Repo;

use crate::support::Project;
use crate::support::files_server::FilesServer;

/// Most cases wait for a process, so more threads than cores help.
const THREADS: usize = 4;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    about: String,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// The expected exit status: the number 0, or the string "nonzero".
    exit: Value,
    /// The lines that the steps must append to `$TRACE`.
    trace: Vec<String>,
    ordered: bool,
    #[serde(default)]
    stderr_has: Vec<String>,
}

/// What is wrong with the case in `dir`, if anything.
fn complaint(dir: &Path) -> Option<String> {
    let files = Folder::new(dir);
    let mut case: Case = serde_json::from_str(&files.read_text("case.json").unwrap()).unwrap();
    let (repo, server) = (Repo::new(), FilesServer::start());
    for path in files.list().unwrap().into_iter().filter(|path| path != "case.json") {
        let text = files.read_text(&path).unwrap().replace("@REMOTE@", server.url());
        match path.strip_prefix("remote") {
            Some(served) => server.serve(served, &text),
            None => _ = repo.write(&path, text),
        }
    }
    repo.commit("Add the configuration");
    repo.branch("feature").write("src/app.js", "export const answer = 42;\n").commit("Add the app");

    let project = Project::of(repo);
    let args: Vec<_> = case.args.iter().map(|arg| arg.replace("@REMOTE@", server.url())).collect();
    let args: Vec<_> = ["--config", "visor.yaml", "--output", "json"]
        .into_iter()
        .chain(args.iter().map(String::as_str))
        .collect();
    let mut ran =
        case.env.iter().fold(project.visor(&args), |visor, (name, value)| visor.env(name, value)).run();
    if !case.ordered {
        ran.trace.sort();
        case.trace.sort();
    }
    let holds = ran.code == Some(i32::from(case.exit != 0))
        && ran.trace == case.trace
        && case.stderr_has.iter().all(|text| ran.stderr.contains(text));
    (!holds).then(|| {
        format!("{}: {}\nexpected {:?}, exit {}\n{ran:#?}", dir.display(), case.about, case.trace, case.exit)
    })
}

#[test]
fn every_case_passes() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/engine/conformance");
    let cases: Vec<PathBuf> = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(cases.len() > 100, "the cases are missing");
    let (waiting, complaints) = (Mutex::new(cases), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().pop();
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                let found: Vec<_> = std::iter::from_fn(next).filter_map(|dir| complaint(&dir)).collect();
                complaints.lock().unwrap().extend(found);
            });
        }
    });
    let complaints = complaints.into_inner().unwrap();
    assert!(complaints.is_empty(), "{}", complaints.join("\n\n"));
}
