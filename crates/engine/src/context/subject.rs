//! The variables that describe the pull request, its files and the event.

use std::path::Path;
use std::sync::Arc;

use chrono::{SecondsFormat, Utc};
use indexmap::IndexMap;
use serde_json::{Value, json};
use visor_change::{Change, ChangedFile, FileStatus};
use visor_config::Event;
use visor_expr::Data;

use super::{Variable, data, lazy_object, permissions};
use crate::{Job, LogLevel, Subject, SubjectKind};

pub(super) const VARIABLES: &[Variable] = &[
    ("pr", pull_request),
    ("files", |job| file_variables(job).list.clone()),
    ("fileCount", |job| data(files(job).len())),
    ("filesCount", |job| data(files(job).len())),
    ("filesChanged", |job| file_variables(job).names.clone()),
    ("filenames", |job| file_variables(job).names.clone()),
    ("description", |job| data(subject(job).body.as_str())),
    ("branch", |job| data(subject(job).head.as_str())),
    ("baseBranch", |job| data(subject(job).base.as_str())),
    ("utils", utils),
    ("event", event),
    ("repository", |job| data(repository(job))),
    ("repositoryRoot", |job| data(path_to_root(job))),
    ("release", |job| job.shared().release_variable.get_or_init(|| Arc::new(release(job))).clone().into()),
];

const UTILS: &[Variable] = &[
    ("now", |_| data(now())),
    ("today", |_| data(Utc::now().date_naive().to_string())),
    ("totalFiles", |job| data(files(job).len())),
    ("hasLargeChanges", |job| data(files(job).any(|(it, _)| it.additions + it.deletions > LARGE_CHANGE))),
    ("filesByExtension", files_by_extension),
    ("addedFiles", |job| files_with_status(job, FileStatus::Added)),
    ("modifiedFiles", |job| files_with_status(job, FileStatus::Modified)),
    ("removedFiles", |job| files_with_status(job, FileStatus::Removed)),
    ("renamedFiles", |job| files_with_status(job, FileStatus::Renamed)),
];

/// `utils.hasLargeChanges` is true if one file has more changed lines than this.
const LARGE_CHANGE: u32 = 50;

/// The changed files in the form that expressions read. They are converted once for the whole run.
pub(crate) struct FileVariables {
    change: Arc<Change>,
    each: Vec<Data>,
    list: Data,
    names: Data,
}

fn file_variables(job: &Job) -> &FileVariables {
    let shared = job.shared();
    let variables = if job.base.is_some() { &shared.base_file_variables } else { &shared.file_variables };
    variables.get_or_init(|| {
        let subject = job.run().subject.get();
        if let Some(problem) = &subject.unreadable {
            job.log(LogLevel::Warn, &format!("`files` is empty: {problem}"));
        }
        let change =
            if job.base.is_some() { Arc::new(as_in_base(&subject.change)) } else { subject.change.clone() };
        let each: Vec<_> = change.files.iter().map(|it| file(it, job.has_code_context())).collect();
        let names: Value = change.files.iter().map(|file| file.path.as_str()).collect();
        FileVariables { change, list: Data::list(each.iter().cloned()), each, names: names.into() }
    })
}

/// Returns the changed files that the base has, by their names there, so that a command which lints `files`
/// finds them all.
fn as_in_base(change: &Change) -> Change {
    let existing = change.files.iter().filter(|file| file.status != FileStatus::Added);
    let before = |file: &ChangedFile| ChangedFile {
        path: file.path_before().to_owned(),
        old_path: None,
        status: FileStatus::Modified,
        ..file.clone()
    };
    Change { files: existing.map(before).collect(), omitted: None }
}

/// Returns the run's subject. The first call loads its files, and logs a warning if they cannot be read.
pub(super) fn subject(job: &Job) -> &Subject {
    file_variables(job);
    job.run().subject.get()
}

fn files(job: &Job) -> impl ExactSizeIterator<Item = (&ChangedFile, &Data)> {
    let variables = file_variables(job);
    variables.change.files.iter().zip(&variables.each)
}

fn file(file: &ChangedFile, with_patch: bool) -> Data {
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
    if with_patch && let Some(patch) = file.patch.text() {
        fields["patch"] = patch.into();
    }
    fields.into()
}

/// `visor validate` accepts the names in `visor_config::PR_PROPERTIES`, so a new one must be added there too.
fn pull_request(job: &Job) -> Data {
    let (subject, files) = (subject(job), file_variables(job));
    let (additions, deletions) = (subject.additions(), subject.deletions());
    Data::object([
        ("number", data(subject.number.unwrap_or(0))),
        ("title", data(subject.title.as_str())),
        ("body", data(subject.body.as_str())),
        ("author", data(subject.author.as_str())),
        ("authorAssociation", data(permissions::author_level(job))),
        ("draft", data(subject.draft)),
        ("labels", data(subject.labels.clone())),
        ("base", data(subject.base.as_str())),
        ("head", data(subject.head.as_str())),
        ("branch", data(subject.head.as_str())),
        ("baseBranch", data(subject.base.as_str())),
        ("headBranch", data(subject.head.as_str())),
        ("isIncremental", data(is_incremental(job))),
        ("totalAdditions", data(additions)),
        ("totalDeletions", data(deletions)),
        ("totalChanges", data(additions.saturating_add(deletions))),
        ("filesChanged", files.names.clone()),
        ("files", files.list.clone()),
    ])
}

/// For a step that asks a model, true if its own review builds on an earlier one. For any other step, true if
/// some step's review does.
fn is_incremental(job: &Job) -> bool {
    let steps = &job.prior().steps;
    if job.step().traits.asks_model {
        return job.attempt() <= 1 && steps.get(&job.full_name()).is_some_and(|step| step.since.is_some());
    }
    steps.values().any(|step| step.since.is_some())
}

pub(super) fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true)
}

fn utils(job: &Job) -> Data {
    let job = job.clone();
    let get = move |key: &str| UTILS.iter().find(|(name, _)| *name == key).map(|(_, compute)| compute(&job));
    lazy_object(|| UTILS.iter().map(|(name, _)| name.to_string()).collect(), get)
}

fn files_with_status(job: &Job, status: FileStatus) -> Data {
    Data::list(files(job).filter(|(file, _)| file.status == status).map(|(_, fields)| fields.clone()))
}

fn files_by_extension(job: &Job) -> Data {
    let mut groups: IndexMap<String, Vec<Data>> = IndexMap::new();
    for (file, fields) in files(job) {
        let extension = Path::new(&file.path).extension().map_or("noext".into(), |it| it.to_string_lossy());
        groups.entry(extension.to_lowercase()).or_default().push(fields.clone());
    }
    Data::object(groups.into_iter().map(|(extension, files)| (extension, Data::list(files))))
}

pub(super) fn event_name(job: &Job) -> &'static str {
    job.event().unwrap_or(Event::Manual).as_str()
}

fn repository(job: &Job) -> Option<Value> {
    let full_name = job.trigger().repository.as_ref()?;
    let (owner, name) = full_name.split_once('/')?;
    Some(json!({"owner": owner, "name": name, "fullName": full_name, "blobUrl": job.trigger().blob_url}))
}

/// Returns the repository's root as a relative path, so that it is also right inside a workspace.
fn path_to_root(job: &Job) -> String {
    match job.run().depth() {
        0 => ".".to_owned(),
        depth => vec![".."; depth].join("/"),
    }
}

fn event(job: &Job) -> Data {
    let trigger = job.trigger();
    let is_pull_request = if trigger.payload.is_null() {
        matches!(job.event(), Some(Event::PrOpened | Event::PrUpdated | Event::PrClosed))
    } else {
        job.run().subject.get().kind == SubjectKind::PullRequest
    };
    Data::object([
        ("name", data(event_name(job))),
        ("event_name", data(event_name(job))),
        ("action", data(trigger.action.as_deref())),
        ("isPullRequest", data(is_pull_request)),
        ("repository", data(repository(job))),
        ("comment", data(trigger.comment.as_ref().map(|it| json!({"body": it.body, "author": it.author})))),
        ("issue", data(trigger.issue.clone())),
        ("pullRequest", data(trigger.pull_request.clone())),
        ("payload", trigger.payload.clone().into()),
    ])
}

/// Reads the commits since the last tag, for templates that write release notes.
fn release(job: &Job) -> Value {
    let read = (job.run().read_release)();
    let read = read.inspect_err(|error| job.log(LogLevel::Warn, &format!("`release` is empty: {error}")));
    let Ok(Some(release)) = read else { return Value::Null };
    if release.incomplete {
        job.note("The clone is shallow, so `release` lacks commits. Check out with `fetch-depth: 0`.");
    }
    let commits =
        release.commits.iter().map(|it| json!({"sha": it.id, "subject": it.subject, "author": it.author}));
    json!({
        "tag": release.tag,
        "previousTag": release.previous_tag,
        "commits": commits.collect::<Value>(),
        "incomplete": release.incomplete,
    })
}
