//! Gives findings the ids by which they are known from run to run.
//!
//! An id is made from the step, the file, the text of the line and the kind of problem. Where earlier
//! findings are remembered, the same problem inherits its id, and no other problem may take it.

mod anchor;
mod dismissals;
mod quoted;
mod revision;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use visor_change::Change;
use visor_host::{FileSource, Redactor};

use self::anchor::{CodeAnchor, Outline, digest};
pub use self::dismissals::Dismissals;
use self::quoted::Tokens;
pub use self::revision::SourceAtCommit;
use crate::wording::Keywords;
use crate::{Finding, PriorReview};

/// The step whose findings are to be identified, and what it looked at.
pub struct FindingOrigin<'a> {
    pub step: &'a str,
    /// True if a model made the findings. It invents its rule ids, so they may differ from run to run.
    pub is_model: bool,
    pub code: &'a dyn FileSource,
    /// The change, in which a model may have quoted removed lines.
    pub change: Option<&'a Change>,
    pub redactor: &'a Redactor,
    pub prior: &'a PriorReview,
}

struct Unidentified {
    index: usize,
    anchor: CodeAnchor,
    /// Distinguishes the finding's line from identical lines above it.
    duplicate_key: String,
}

/// Sets the `id` and `anchor` of the findings that have no id. It reads their files, and so blocks.
pub fn identify(findings: &mut [Finding], origin: &FindingOrigin) {
    findings.iter_mut().for_each(|finding| finding.resolve_placeholder(origin.code));
    let mut unidentified = anchor_all(findings, origin);
    inherit_on_same_line(findings, &unidentified, origin);
    inherit_on_other_lines(findings, origin);
    unidentified.retain(|new| findings[new.index].id.is_none());

    let mut taken: HashSet<String> =
        origin.prior.findings().chain(findings.iter()).filter_map(|finding| finding.id.clone()).collect();
    let mut repeats: HashMap<String, usize> = HashMap::new();
    for new in unidentified {
        let finding = &mut findings[new.index];
        let kind = if origin.is_model { &finding.category } else { &finding.rule_id };
        let mut id = digest(&[&new.anchor.step, &new.anchor.code, &new.duplicate_key, kind]);
        for detail in [&finding.rule_id, &*origin.redactor.mask(&finding.message)] {
            if taken.contains(&id) {
                id = digest(&[&id, detail]);
            }
        }
        let repeated = id.clone();
        while !taken.insert(id.clone()) {
            let repeat = repeats.entry(repeated.clone()).or_default();
            *repeat += 1;
            id = digest(&[&repeated, &repeat.to_string()]);
        }
        finding.id = Some(id);
    }
}

/// Sets the `anchor` of each finding without an id. Returns those findings sorted, so that ids do not depend
/// on the order in which they were reported.
fn anchor_all(findings: &mut [Finding], origin: &FindingOrigin) -> Vec<Unidentified> {
    let mut order: Vec<usize> = (0..findings.len()).filter(|&index| findings[index].id.is_none()).collect();
    order.sort_by_key(|&index| {
        let finding = &findings[index];
        (&finding.file, finding.line, Reverse(finding.severity), &finding.rule_id, &finding.message)
    });
    let mut unidentified = Vec::new();
    for of_file in order.chunk_by(|&a, &b| findings[a].file == findings[b].file) {
        let path = of_file.iter().find_map(|&index| findings[index].path());
        let text = path.and_then(|path| origin.code.read_text(path).ok()).unwrap_or_default();
        let outline = Outline::of(&text, origin.redactor);
        let tokens = origin.is_model.then(|| Tokens::of(&text, origin.redactor));
        unidentified.extend(of_file.iter().map(|&index| {
            let finding = &findings[index];
            let (mut anchor, duplicate_key) = outline.anchor(finding, origin);
            if let Some(tokens) = &tokens {
                anchor.basis = Some(quoted::basis(finding, tokens, &outline, origin));
                anchor.is_in_change =
                    origin.change.is_some_and(|it| it.files.iter().any(|file| file.path == finding.file));
            }
            Unidentified { index, anchor, duplicate_key }
        }));
    }
    for new in &unidentified {
        findings[new.index].anchor = Some(new.anchor.to_string());
    }
    unidentified
}

/// True if two findings are one line of a linter's output, which was once read whole as the message. A format or
/// a pattern that takes the rule and the severity out of it must not undo a dismissal.
fn is_read_more_closely(old: &Finding, new: &Finding) -> bool {
    old.rule_id.rsplit('/').next() == Some("lint") && old.message.contains(&new.message)
}

/// Gives each earlier id to the most similar new finding on the same line of code.
fn inherit_on_same_line(findings: &mut [Finding], unidentified: &[Unidentified], origin: &FindingOrigin) {
    let dismissed =
        origin.prior.dismissed.iter().map(|dismissal| (&dismissal.finding, (&dismissal.finding, true)));
    let earlier =
        by_code(dismissed.chain(origin.prior.open().map(|open| (&open.finding, (&open.finding, false)))));
    let mut pairs = Vec::new();
    for new in unidentified {
        let Some(candidates) = earlier.get(&new.anchor.code) else { continue };
        let finding = &findings[new.index];
        let keywords = Keywords::of(finding);
        for (anchor, theirs, (old, is_dismissed)) in candidates {
            // A dismissal does not carry over to an identical line in completely different surroundings.
            let is_elsewhere = *is_dismissed && anchor.closeness(&new.anchor).0 == 0;
            if anchor.step != new.anchor.step || !anchor.is_same_place(&new.anchor) || is_elsewhere {
                continue;
            }
            let overlap = keywords.overlap(theirs);
            let same_rule = keywords.has_rule_of(theirs);
            let resembles = match (origin.is_model, anchor.has_code()) {
                _ if keywords.has_message_of(theirs) => true,
                (true, true) => {
                    let same_category = old.category == finding.category;
                    same_rule || overlap >= if same_category { 25 } else { 60 }
                }
                (true, false) => keywords.agrees_with(theirs),
                (false, true) => {
                    same_rule
                        || (old.rule_id == finding.rule_id && overlap >= 25)
                        || is_read_more_closely(old, finding)
                }
                (false, false) => false,
            };
            let likeness =
                (anchor.closeness(&new.anchor), keywords.has_message_of(theirs), same_rule, overlap);
            if resembles && let Some(id) = &old.id {
                pairs.push((likeness, new.index, id));
            }
        }
    }
    pairs.sort_by_key(|(likeness, ..)| Reverse(*likeness));
    let mut inherited: HashSet<String> = findings.iter().filter_map(|finding| finding.id.clone()).collect();
    for (_, index, id) in pairs {
        if findings[index].id.is_none() && inherited.insert(id.clone()) {
            findings[index].id = Some(id.clone());
        }
    }
}

/// Gives the remaining earlier ids to new findings on other lines: to one about the same secret anywhere, or
/// to a model's similar finding whose lines overlap the earlier one's or have been edited.
fn inherit_on_other_lines(findings: &mut [Finding], origin: &FindingOrigin) {
    let is_own = |old: &Finding| old.was_found_by(origin.step);

    let mut secrets: HashMap<&str, Vec<&Finding>> = HashMap::new();
    for old in origin.prior.findings() {
        if let Some(secret) = &old.secret
            && is_own(old)
        {
            secrets.entry(&secret.digest).or_default().push(old);
        }
    }
    let open = origin.prior.open().filter(|open| origin.is_model && is_own(&open.finding));
    let open: Vec<_> = open.map(|open| (open, Keywords::of(&open.finding))).collect();

    if open.is_empty() && secrets.is_empty() {
        return;
    }
    let mut inherited: HashSet<String> = findings.iter().filter_map(|finding| finding.id.clone()).collect();
    for finding in findings.iter_mut().filter(|finding| finding.id.is_none()) {
        let same_secret = finding.secret.as_ref().and_then(|secret| secrets.get(&*secret.digest));
        let mut alike: Vec<&Finding> = same_secret.cloned().unwrap_or_default();
        // The first release stored secrets without a digest. Those are matched by file and rule.
        if finding.found_in().is_some() {
            let undigested = secrets.get("").into_iter().flatten();
            alike.extend(undigested.filter(|old| old.file == finding.file && old.rule_id == finding.rule_id));
        }
        let keywords = Keywords::of(finding);
        for (open, theirs) in open.iter().filter(|(open, _)| open.finding.file == finding.file) {
            let overlaps =
                open.finding.line <= finding.last_line() && finding.line <= open.finding.last_line();
            if (overlaps || !open.is_unchanged) && keywords.agrees_with(theirs) {
                alike.push(&open.finding);
            }
        }
        finding.id =
            alike.into_iter().filter_map(|old| old.id.clone()).find(|id| inherited.insert(id.clone()));
    }
}

/// Groups findings by the digest of their file name and line text. Each keeps the `T` that it came with.
fn by_code<'a, T>(
    findings: impl Iterator<Item = (&'a Finding, T)>,
) -> HashMap<String, Vec<(CodeAnchor, Keywords, T)>> {
    let mut known: HashMap<String, Vec<_>> = HashMap::new();
    for (finding, value) in findings {
        if let Some(anchor) = CodeAnchor::of(finding) {
            known.entry(anchor.code.clone()).or_default().push((anchor, Keywords::of(finding), value));
        }
    }
    known
}

impl Finding {
    /// True if the finding stays open when a later run does not report it. A model may simply overlook a
    /// problem, and a pushed secret stays leaked. Other tools always report a problem that is still there.
    pub fn needs_evidence_to_end(&self) -> bool {
        let is_from_model =
            self.evidence.is_some() || CodeAnchor::of(self).is_some_and(|it| it.basis.is_some());
        is_from_model || self.secret.is_some()
    }

    /// True if the finding's line was read when it got its id. For a stored finding, this is the only
    /// record that its file is real.
    pub(crate) fn is_anchored_to_line(&self) -> bool {
        CodeAnchor::of(self).is_some_and(|anchor| anchor.has_code())
    }

    /// True if a model made the finding, and so made its rule up.
    pub(crate) fn is_from_model(&self) -> bool {
        CodeAnchor::of(self).is_some_and(|anchor| anchor.basis.is_some())
    }

    /// True if the step with this full name made the finding, as opposed to a workflow that called that step.
    pub fn was_found_by(&self, step: &str) -> bool {
        CodeAnchor::of(self).is_some_and(|anchor| anchor.step == digest(&[step]))
    }
}
