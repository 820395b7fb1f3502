//! Groups the findings in which several steps report the same problem, so that it is shown once.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::Finding;
use crate::wording::Keywords;

/// The most problems on one line to compare a finding with. Minified code can have thousands.
const MAX_COMPARED: usize = 50;

#[derive(Debug, Clone, PartialEq)]
pub struct Merged<'a> {
    /// The report to show, which is the most severe one. Among equals, one with a fix is preferred.
    pub finding: &'a Finding,
    /// What other steps said of the same problem.
    pub others: Vec<&'a Finding>,
}

impl<'a> From<&'a Finding> for Merged<'a> {
    fn from(finding: &'a Finding) -> Self {
        Self { finding, others: Vec::new() }
    }
}

impl<'a> Merged<'a> {
    /// Returns every report of the problem, starting with the one to show.
    pub fn all(&self) -> impl Iterator<Item = &'a Finding> + use<'a> {
        [self.finding].into_iter().chain(self.others.clone())
    }

    /// Returns a sentence such as `Also reported by quality, style.`
    pub fn also_by(&self) -> Option<String> {
        let steps: Vec<_> = self.others.iter().filter_map(|other| other.check_name.as_deref()).collect();
        (!steps.is_empty()).then(|| format!("Also reported by {}.", steps.join(", ")))
    }

    fn add(&mut self, mut finding: &'a Finding) {
        let worth = |it: &Finding| (it.severity, it.replacement.is_some(), Reverse(it.unverified));
        if worth(finding) > worth(self.finding) {
            std::mem::swap(&mut finding, &mut self.finding);
        }
        self.others.push(finding);
    }
}

/// Groups findings of different steps that start on the same line and say the same thing. The order is kept.
pub fn merge<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Merged<'a>> {
    let mut problems: Vec<Merged> = Vec::new();
    let mut by_place: HashMap<(&str, u32), Vec<(usize, Keywords)>> = HashMap::new();
    for finding in findings {
        let keywords = Keywords::of(finding);
        let agree = if finding.is_located() { Keywords::agrees_with } else { Keywords::has_message_of };
        let neighbours = by_place.entry((&finding.file, finding.line)).or_default();
        let same = neighbours.iter().take(MAX_COMPARED).filter(|(index, theirs)| {
            finding.path().is_some()
                && agree(&keywords, theirs)
                && problems[*index].all().all(|known| known.check_name != finding.check_name)
        });
        let likeness = |theirs: &Keywords| (keywords.has_message_of(theirs), keywords.overlap(theirs));
        match same.min_by_key(|(_, theirs)| Reverse(likeness(theirs))) {
            Some((index, _)) => problems[*index].add(finding),
            None => {
                neighbours.push((problems.len(), keywords));
                problems.push(finding.into());
            }
        }
    }
    problems
}
