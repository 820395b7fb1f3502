//! The endpoints for check runs. As on GitHub, an update adds annotations and never removes any.

use serde_json::{Value, json};

use super::routes::{Answer, Call, Reply, require, text};
use super::state::{Annotation, CheckRun, State};
use super::{code, views};

const CONCLUSIONS: [&str; 7] =
    ["success", "failure", "neutral", "skipped", "cancelled", "timed_out", "action_required"];
const MAX_ANNOTATIONS: usize = 50;
const MAX_TEXT_BYTES: usize = 65_535;
const MAX_TITLE_BYTES: usize = 255;

pub(super) fn create(state: &mut State, call: &Call, login: &str) -> Answer {
    let commit = text(&call.body, "head_sha", 40)?;
    require(code::resolve(&state.git, commit).is_some(), "no commit has that `head_sha`")?;
    let id = state.new_id();
    let run = CheckRun {
        id,
        name: text(&call.body, "name", MAX_TITLE_BYTES)?.to_owned(),
        commit: commit.to_owned(),
        author: login.to_owned(),
        external_id: call.body["external_id"].as_str().unwrap_or_default().to_owned(),
        url: state.web_url(&format!("runs/{id}")),
        ..CheckRun::default()
    };
    store(state, run, &call.body, 201)
}

pub(super) fn get(state: &State, call: &Call) -> Answer {
    let run = state.check_runs.get(&call.number(0)).ok_or_else(Reply::not_found)?;
    Ok(Reply::json(200, &views::check_run(run)))
}

pub(super) fn update(state: &mut State, call: &Call, login: &str) -> Answer {
    let run = state.check_runs.get(&call.number(0)).ok_or_else(Reply::not_found)?.clone();
    if run.author != login {
        return Err(Reply::error(403, "A check run can be changed only by the App that created it"));
    }
    store(state, run, &call.body, 200)
}

pub(super) fn list(state: &State, call: &Call) -> Reply {
    let is_wanted = |run: &&CheckRun| {
        run.commit == call.arguments[0] && call.query.get("check_name").is_none_or(|name| *name == run.name)
    };
    let runs: Vec<_> = state.check_runs.values().rev().filter(is_wanted).map(views::check_run).collect();
    call.page(state, &runs, |page| json!({ "total_count": runs.len(), "check_runs": page }))
}

pub(super) fn list_annotations(state: &State, call: &Call) -> Answer {
    let run = state.check_runs.get(&call.number(0)).ok_or_else(Reply::not_found)?;
    let view = |note: &Annotation| {
        let Annotation { path, line, level, message } = note;
        json!({ "path": path, "start_line": line, "annotation_level": level, "message": message })
    };
    Ok(call.page(state, &run.annotations.iter().map(view).collect::<Vec<_>>(), |page| json!(page)))
}

/// Applies `body` to `run` and stores it. If any part of the body is invalid, nothing is stored.
fn store(state: &mut State, mut run: CheckRun, body: &Value, status: u16) -> Answer {
    match body["conclusion"].as_str() {
        Some(conclusion) => {
            require(CONCLUSIONS.contains(&conclusion), "unknown `conclusion`")?;
            run.conclusion = Some(conclusion.to_owned());
        }
        None => require(body["status"] != "completed", "a completed run needs a `conclusion`")?,
    }
    if let Some(external_id) = body["external_id"].as_str() {
        external_id.clone_into(&mut run.external_id);
    }
    if let Some(output) = body.get("output") {
        run.title = text(output, "title", MAX_TITLE_BYTES)?.to_owned();
        run.summary = text(output, "summary", MAX_TEXT_BYTES)?.to_owned();
        let batch = output["annotations"].as_array().map(Vec::as_slice).unwrap_or_default();
        require(batch.len() <= MAX_ANNOTATIONS, "too many annotations in one request")?;
        run.annotations.extend(batch.iter().map(annotation).collect::<Result<Vec<_>, _>>()?);
    }
    let reply = Reply::json(status, &views::check_run(&run));
    state.check_runs.insert(run.id, run);
    Ok(reply)
}

fn annotation(note: &Value) -> Result<Annotation, Reply> {
    let [line, end] = ["start_line", "end_line"].map(|name| note[name].as_u64().unwrap_or_default());
    require(
        1 <= line && line <= end && i32::try_from(end).is_ok(),
        "an annotation's lines are out of range",
    )?;
    let level = text(note, "annotation_level", MAX_TITLE_BYTES)?;
    require(["notice", "warning", "failure"].contains(&level), "unknown `annotation_level`")?;
    for (name, limit) in [("title", MAX_TITLE_BYTES), ("raw_details", MAX_TEXT_BYTES)] {
        note.get(name).map(|_| text(note, name, limit)).transpose()?;
    }
    Ok(Annotation {
        path: text(note, "path", MAX_TEXT_BYTES)?.to_owned(),
        line,
        level: level.to_owned(),
        message: text(note, "message", MAX_TEXT_BYTES)?.to_owned(),
    })
}
