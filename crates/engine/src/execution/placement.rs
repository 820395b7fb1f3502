//! Takes findings from their provider to the verdict: paths, suppression, identity, earlier findings and dismissal.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use visor_config::StepKind;
use visor_findings::{
    Dropped, Finding, OpenFinding, Origin, Resolution, Suppressor, digest_of_lines, identify,
    mixing_indentation,
};
use visor_host::{FileSource, Folder, join_path};

use crate::Job;

/// What a provider reports.
pub(super) struct Found {
    pub findings: Vec<Finding>,
    pub paths_from_root: bool,
    /// See [`StepOutput::resolved`](crate::StepOutput::resolved).
    pub resolved: Option<BTreeMap<String, Resolution>>,
    /// It did its work on all of the change.
    pub has_seen_all: bool,
}

/// What becomes of that.
#[derive(Default)]
pub(super) struct Placed {
    /// The open findings, with the earlier ones that still stand.
    pub findings: Vec<Finding>,
    pub dismissed: Vec<Dropped>,
    pub suppressed: usize,
    pub resolved: BTreeMap<String, Resolution>,
}

pub(super) async fn place(job: &Job, found: Found) -> Placed {
    let earlier = job.earlier_findings();
    if found.findings.is_empty() && earlier.is_empty() {
        return Placed::default();
    }
    let (roots, job) = (job.roots().await, job.clone());
    let work = move || place_within(&job, &roots, found, &earlier);
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
}

/// Blocks while it reads files.
fn place_within(job: &Job, roots: &[PathBuf], found: Found, earlier: &[OpenFinding]) -> Placed {
    let run = &job.session.shared.run;
    let runs_programs = job.session.provider(job.id.step).is_some_and(|provider| provider.runs_programs());
    let Found { mut findings, paths_from_root, resolved, has_seen_all } = found;
    let dir = if runs_programs && !paths_from_root { run.dir.as_str() } else { "" };
    let mut known: HashMap<String, String> = HashMap::new();
    for finding in findings.iter_mut().filter(|finding| finding.has_file()) {
        let relative = known
            .entry(finding.file.clone())
            .or_insert_with_key(|file| relative(file, roots, dir, &*run.code));
        finding.file.clone_from(relative);
    }
    note_replaced_text(job, &mut findings, roots.first().filter(|_| runs_programs));
    if let Some(merge) = run.trial_merge.as_ref().filter(|_| runs_programs) {
        findings.iter_mut().for_each(|finding| merge.move_to_head(finding));
    }

    let resolved = resolved.unwrap_or_else(|| {
        let absent = earlier.iter().filter(|open| has_seen_all && open.finding.secret.is_none());
        absent.map(|open| (open.id().to_owned(), Resolution::Fixed)).collect()
    });
    let mut placed = Placed { resolved, ..Placed::default() };
    let mut standing = standing_findings(job, earlier);
    note_replaced_text(job, &mut standing, None);
    if job.top_config().output.suppression_enabled {
        suppress(job, &mut findings, &mut standing, &mut placed);
    }

    let (step, is_model) = (job.full_name(), job.step().kind.ai().is_some());
    let change = run.subject.loaded().map(|subject| &*subject.change);
    let origin =
        Origin { step: &step, is_model, code: &*run.code, change, masker: job.masker(), prior: &run.prior };
    identify(&mut findings, &origin);
    for earlier in standing {
        match findings.iter_mut().find(|finding| finding.id == earlier.id) {
            // On the same code, a milder opinion is no more evidence than silence is.
            Some(again) if is_model && again.severity < earlier.severity => *again = earlier,
            // Code scanning closes an alert and opens another when its rule changes.
            Some(again) if is_model => again.rule_id = earlier.rule_id,
            Some(_) => {}
            None => findings.push(earlier),
        }
    }
    for id in findings.iter().filter_map(|finding| finding.id.as_ref()) {
        placed.resolved.remove(id);
    }
    (placed.findings, placed.dismissed) = run.prior.dismiss(findings);
    placed
}

/// The earlier findings that count whether or not the step reports them again: a model's while their code
/// is unchanged, and every leaked secret. An item answers for none, nor does a workflow for its steps'.
fn standing_findings(job: &Job, earlier: &[OpenFinding]) -> Vec<Finding> {
    if job.item().is_some() || matches!(job.step().kind, StepKind::Workflow(_)) {
        return Vec::new();
    }
    let is_model = job.step().kind.ai().is_some();
    let standing = |open: &OpenFinding| {
        let mut finding = open.finding.clone();
        match &mut finding.secret {
            Some(secret) if !open.is_unchanged => {
                _ = secret.found_in.get_or_insert_with(|| open.commit.clone())
            }
            Some(_) => {}
            None if is_model && open.is_unchanged => {}
            None => return None,
        }
        Some(finding)
    };
    earlier.iter().filter_map(standing).collect()
}

/// Removes what markers hide from the step's `new` findings and from its `standing` ones.
fn suppress(job: &Job, new: &mut Vec<Finding>, standing: &mut Vec<Finding>, placed: &mut Placed) {
    let run = &job.session.shared.run;
    let change = || &*run.subject.get().change;
    let is_fork = || run.subject.get().from_fork;
    let mut markers = Suppressor::new(&*run.code, &change, &is_fork);
    let hidden: Vec<_> = new.extract_if(.., |finding| markers.hides(finding)).collect();
    placed.suppressed += hidden.len();

    let digest = |finding: &Finding| finding.secret.as_ref().map(|secret| secret.digest.clone());
    standing.retain(|earlier| {
        // A marker at the end of a secret's own line changes that line, so a secret is known by its digest.
        let is_same = |finding: &Finding| match digest(earlier) {
            Some(secret) => digest(finding) == Some(secret),
            None => (&finding.file, finding.line) == (&earlier.file, earlier.line),
        };
        let is_counted = hidden.iter().any(is_same);
        let is_hidden = is_counted || markers.hides(earlier);
        if is_hidden {
            placed.suppressed += usize::from(!is_counted);
            placed.resolved.extend(earlier.id.clone().map(|id| (id, Resolution::Waived)));
        }
        !is_hidden
    });
}

/// Records what each replacement stands for, as the step saw it: a program in `program_root`, and any other
/// step in the change, which does not follow the edits that are made while it runs.
/// A replacement that would mix tabs with spaces is taken away.
fn note_replaced_text(job: &Job, findings: &mut [Finding], program_root: Option<&PathBuf>) {
    let run = &job.session.shared.run;
    let mut by_file: HashMap<String, Vec<&mut Finding>> = HashMap::new();
    for finding in findings.iter_mut().filter(|it| it.is_located() && it.replaces.is_none()) {
        if finding.replacement.is_some() {
            by_file.entry(finding.file.clone()).or_default().push(finding);
        }
    }
    let changed = run.subject.loaded().filter(|_| program_root.is_none() && !by_file.is_empty());
    let changed: HashMap<_, _> =
        changed.iter().flat_map(|subject| &subject.change.files).map(|file| (&file.path, file)).collect();
    for (path, mut findings) in by_file {
        let text = match program_root {
            Some(root) => Folder::new(root).read_text(&path),
            None => run.code.read_text(&path),
        };
        let text = text.unwrap_or_default();
        for index in mixing_indentation(&text, findings.iter().map(|finding| &**finding)) {
            findings[index].replacement = None;
        }
        let mut lines: HashMap<u32, &str> = (1..).zip(text.lines()).collect();
        let in_hunks =
            changed.get(&path).into_iter().flat_map(|file| file.hunks()).flat_map(|hunk| hunk.lines);
        lines.extend(in_hunks.filter_map(|line| Some((line.new?, line.text))));
        for finding in findings {
            let seen: Option<Vec<_>> =
                (finding.line..=finding.last_line()).map(|number| lines.get(&number).copied()).collect();
            finding.replaces = seen.map(digest_of_lines);
        }
    }
}

fn relative(file: &str, roots: &[PathBuf], dir: &str, code: &dyn FileSource) -> String {
    if let Some(inside) = roots.iter().find_map(|root| Path::new(file).strip_prefix(root).ok()) {
        return visor_host::slashed(inside);
    }
    // Linters print paths from where they ran, and git from the root.
    let from_dir = join_path(dir, file).ok().filter(|path| dir.is_empty() || code.read(path).is_ok());
    from_dir.or_else(|| join_path("", file).ok()).unwrap_or_else(|| file.to_owned())
}
