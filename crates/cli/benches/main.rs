//! Measures the release binary on whole runs, and prints the tables of `docs/performance.md`.
//!
//! `cargo bench` runs everything, and `cargo bench -- NAME` those whose name contains `NAME`. It needs Linux.
#![allow(clippy::unwrap_used, clippy::print_stdout, clippy::print_stderr)]

mod change;
mod config;
mod engine;
mod measure;
mod report;
mod review;
mod serve;
mod suites;

use report::BenchmarkReport;

type Benchmark = fn() -> BenchmarkReport;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("commands", engine::commands),
    ("uneven-graph", engine::uneven_graph),
    ("long-chain", engine::long_chain),
    ("long-loop", engine::long_loop),
    ("for-each", engine::for_each),
    ("validate-default", config::validate_default),
    ("scan", change::scan),
    ("many-findings", change::many_findings),
    ("review-step", review::one_step),
    ("suites", suites::mocked_cases),
    ("serve", serve::deliveries),
];

fn main() {
    if measure::serve_as_launcher() {
        return;
    }
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let reports: Vec<_> = BENCHMARKS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|part| name.contains(part)))
        .map(|(name, benchmark)| {
            eprintln!("measuring {name}");
            (*name, benchmark())
        })
        .collect();
    print!("{}", report::markdown(&reports));
}
