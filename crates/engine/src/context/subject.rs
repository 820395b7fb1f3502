//! The variables that describe the pull request, its files and the event.

use std::sync::Arc;

use chrono::{SecondsFormat, Utc};
use indexmap::IndexMap;
use serde_json::{Value, json};
use visor_change::ChangedFile;
use visor_config::Event;
use visor_expr::Data;

use super::lazy_object;
use crate::{Author, Job, LogLevel, Subject, SubjectKind};

pub(super) const NAMES: [&str; 14] = [
    "pr",
    "files",
    "fileCount",
    "filesCount",
    "filesChanged",
    "filenames",
    "description",
    "branch",
    "baseBranch",
    "utils",
    "event",
    "repository",
    "repositoryRoot",
    "release",
];
/// `utils.hasLargeChanges` is true past this many changed lines in one file.
const LARGE_CHANGE: u32 = 50;

/// The subject's files, built once for the whole run.
pub(crate) struct SubjectData {
    files: Vec<Data>,
    list: Data,
    names: Data,
}

fn loaded(job: &Job) -> (&Subject, &SubjectData) {
    let shared = &job.session.shared;
    let subject = shared.run.subject.get();
    let data = shared.subject_data.get_or_init(|| {
        if let Some(problem) = &subject.unreadable {
            job.log(LogLevel::Warn, &format!("`files` is empty: {problem}"));
        }
        let files: Vec<Data> =
            subject.change.files.iter().map(|it| file(it, job.has_code_context()).into()).collect();
        let names: Value = subject.change.files.iter().map(|file| file.path.as_str()).collect();
        SubjectData { list: Data::list(files.iter().cloned()), files, names: names.into() }
    });
    (subject, data)
}

fn file(file: &ChangedFile, with_patch: bool) -> Value {
    let mut fields = json!({
        "filename": file.path,
        "status": file.status.as_str(),
        "additions": file.additions,
        "deletions": file.deletions,
        "changes": file.additions + file.deletions,
    });
    if let Some(old_path) = &file.old_path {
        fields["previous_filename"] = old_path.as_str().into();
    }
    if let Some(patch) = file.patch.text().filter(|_| with_patch) {
        fields["patch"] = patch.into();
    }
    fields
}

pub(super) fn variable(job: &Job, name: &str) -> Option<Data> {
    let text = |text: &str| Data::from(Value::from(text));
    Some(match name {
        "pr" => pull_request(job),
        "files" => loaded(job).1.list.clone(),
        "fileCount" | "filesCount" => Value::from(loaded(job).1.files.len()).into(),
        "filesChanged" | "filenames" => loaded(job).1.names.clone(),
        "description" => text(&loaded(job).0.body),
        "branch" => text(&loaded(job).0.head),
        "baseBranch" => text(&loaded(job).0.base),
        "utils" => utils(job),
        "event" => event(job),
        "repository" => repository(job).into(),
        "repositoryRoot" => text(&way_to_root(job)),
        "release" => release(job).into(),
        _ => return None,
    })
}

fn with_fields(json: Value, more: impl IntoIterator<Item = (&'static str, Data)>) -> Data {
    let fields =
        json.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value.clone().into()));
    Data::object(fields.chain(more.into_iter().map(|(key, data)| (key.to_owned(), data))))
}

fn pull_request(job: &Job) -> Data {
    let (subject, data) = loaded(job);
    let (additions, deletions) = (subject.additions(), subject.deletions());
    let association = match &job.trigger().author {
        Author::Local => Some("OWNER"),
        Author::Association(association) => Some(association.as_str()),
        Author::Unknown => None,
    };
    let fields = json!({
        "number": subject.number,
        "title": subject.title,
        "body": subject.body,
        "author": subject.author,
        "authorAssociation": association,
        "base": subject.base,
        "head": subject.head,
        "branch": subject.head,
        "baseBranch": subject.base,
        "headBranch": subject.head,
        "isIncremental": is_incremental(job),
        "totalAdditions": additions,
        "totalDeletions": deletions,
        "totalChanges": additions.saturating_add(deletions),
    });
    with_fields(fields, [("filesChanged", data.names.clone()), ("files", data.list.clone())])
}

/// An AI step is told of its own review, and any other step of the run's.
fn is_incremental(job: &Job) -> bool {
    let steps = &job.prior().steps;
    match job.step().kind.ai() {
        Some(_) if job.attempt() > 1 => false,
        Some(_) => steps.get(&job.full_name()).is_some_and(|step| step.since.is_some()),
        None => steps.values().any(|step| step.since.is_some()),
    }
}

pub(super) fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true)
}

fn utils(job: &Job) -> Data {
    const KEYS: [&str; 9] = [
        "now",
        "today",
        "totalFiles",
        "hasLargeChanges",
        "filesByExtension",
        "addedFiles",
        "modifiedFiles",
        "removedFiles",
        "renamedFiles",
    ];
    let job = job.clone();
    lazy_object(
        || KEYS.map(String::from).into(),
        move |key| {
            let files = || {
                let (subject, data) = loaded(&job);
                subject.change.files.iter().zip(data.files.iter().cloned())
            };
            Some(match key {
                "now" => Value::from(now()).into(),
                "today" => Value::from(Utc::now().date_naive().to_string()).into(),
                "totalFiles" => Value::from(files().len()).into(),
                "hasLargeChanges" => {
                    Value::from(files().any(|(f, _)| f.additions + f.deletions > LARGE_CHANGE)).into()
                }
                "filesByExtension" => by_extension(files()),
                _ => {
                    let status = key.strip_suffix("Files").filter(|_| KEYS.contains(&key))?;
                    Data::list(
                        files().filter(|(file, _)| file.status.as_str() == status).map(|(_, data)| data),
                    )
                }
            })
        },
    )
}

fn by_extension<'a>(files: impl Iterator<Item = (&'a ChangedFile, Data)>) -> Data {
    let mut groups: IndexMap<String, Vec<Data>> = IndexMap::new();
    for (file, data) in files {
        let extension =
            std::path::Path::new(&file.path).extension().map(|it| it.to_string_lossy().to_lowercase());
        groups.entry(extension.unwrap_or_else(|| "noext".to_owned())).or_default().push(data);
    }
    Data::object(groups.into_iter().map(|(extension, files)| (extension, Data::list(files))))
}

pub(super) fn event_name(job: &Job) -> &'static str {
    job.event().unwrap_or(Event::Manual).as_str()
}

fn repository(job: &Job) -> Value {
    let trigger = job.trigger();
    let Some((owner, name)) = trigger.repository.as_ref().and_then(|full| full.split_once('/')) else {
        return Value::Null;
    };
    json!({"owner": owner, "name": name, "fullName": trigger.repository, "blobUrl": trigger.blob_url})
}

/// Relative, so that it holds in a workspace as it does in place.
fn way_to_root(job: &Job) -> String {
    match job.session.shared.run.depth() {
        0 => ".".to_owned(),
        depth => vec![".."; depth].join("/"),
    }
}

fn event(job: &Job) -> Data {
    let trigger = job.trigger();
    let is_pull_request = match trigger.payload.is_null() {
        true => matches!(job.event(), Some(Event::PrOpened | Event::PrUpdated | Event::PrClosed)),
        false => job.session.shared.run.subject.get().kind == SubjectKind::PullRequest,
    };
    let fields = json!({
            "name": event_name(job),
            "event_name": event_name(job),
            "action": trigger.action,
            "isPullRequest": is_pull_request,
            "repository": repository(job),
            "comment": trigger.comment.as_ref().map(|comment| json!({"body": comment.body, "author": comment.author})),
            "issue": trigger.issue,
    "pullRequest": trigger.pull_request,
    });
    with_fields(fields, [("payload", trigger.payload.clone().into())])
}

/// The commits since the last tag, for release notes.
fn release(job: &Job) -> Arc<Value> {
    let shared = &job.session.shared;
    let read = || {
        let release = (shared.run.read_release)().unwrap_or_else(|error| {
            job.log(LogLevel::Warn, &format!("`release` is empty: {error}"));
            None
        });
        let Some(release) = release else { return Arc::default() };
        let commit = |it: &visor_change::CommitSummary| json!({"sha": it.id, "subject": it.subject, "author": it.author});
        Arc::new(json!({
            "tag": release.tag,
            "previousTag": release.previous_tag,
            "commits": release.commits.iter().map(commit).collect::<Value>(),
            "incomplete": release.incomplete,
        }))
    };
    shared.release.get_or_init(read).clone()
}
