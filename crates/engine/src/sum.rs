//! Adds up the results that make one step's: those of its items, or of a child workflow's steps.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use visor_findings::{Completeness, Coverage, Dropped, Finding, OpenFinding, Resolution, UsageTotal};

use crate::StepResult;

/// What several results found, missed and cost together.
#[derive(Debug, Default)]
pub(crate) struct Sum {
    pub findings: Vec<Finding>,
    pub held: Vec<OpenFinding>,
    pub resolved: BTreeMap<String, Resolution>,
    pub suppressed: usize,
    pub dropped: Vec<Dropped>,
    pub coverage: Option<Coverage>,
    pub completeness: Completeness,
    pub usage: Option<UsageTotal>,
}

impl Sum {
    pub fn of(parts: &[Arc<StepResult>]) -> Self {
        let mut sum = Self {
            coverage: Coverage::combined(parts.iter().flat_map(|part| &part.coverage)),
            completeness: parts.iter().map(|part| &part.completeness).collect(),
            usage: UsageTotal::sum(parts.iter().filter_map(|part| part.usage)),
            ..Self::default()
        };
        for part in parts {
            sum.findings.extend(part.findings.iter().cloned());
            sum.held.extend(part.held.iter().cloned());
            sum.resolved.extend(part.resolved.clone());
            sum.suppressed += part.suppressed;
            sum.dropped.extend(part.dropped.iter().cloned());
        }
        // Each item of a workflow step carries the same earlier findings.
        let mut carried = HashSet::new();
        sum.findings
            .retain(|it| !it.needs_evidence_to_end() || carried.insert((it.id.clone(), it.message.clone())));
        // One part may no longer see what another has found again.
        let open = sum.findings.iter().chain(sum.held.iter().map(|open| &open.finding));
        let open: HashSet<_> = open.filter_map(|finding| finding.id.as_ref()).collect();
        sum.resolved.retain(|id, _| !open.contains(id));
        sum
    }
}
