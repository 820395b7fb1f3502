//! A benchmark's figures and targets, and the Markdown tables that show them.

use std::time::Duration;

use crate::measure::ResourceUsage;

/// How many times as long an input of ten times the size may take: ten, plus a fifth for noise and caches.
const MAX_GROWTH: f64 = 12.0;

/// A benchmark's measurements at one size of input.
pub struct SizeResult {
    /// The size of the input in words, such as `3,000 files`.
    pub size: String,
    pub visor: ResourceUsage,
    /// The wall time of the cheapest way to do the same work, such as `git diff`.
    pub floor: Duration,
}

impl SizeResult {
    pub fn new(count: usize, unit: &str, visor: ResourceUsage, floor: Duration) -> Self {
        let plural = if count == 1 { "" } else { "s" };
        Self { size: format!("{} {unit}{plural}", grouped(count)), visor, floor }
    }

    /// Returns Visor's wall time divided by the floor's.
    pub fn ratio(&self) -> f64 {
        self.visor.wall.div_duration_f64(self.floor)
    }
}

/// A figure that must stay on one side of a limit.
pub struct PerformanceTarget {
    what: String,
    limit: String,
    measured: String,
    met: bool,
}

impl PerformanceTarget {
    /// `unit` is appended to both numbers unchanged, so it must include any space, as in `" MB"`.
    pub fn at_most(what: impl Into<String>, measured: f64, limit: f64, unit: &str) -> Self {
        let (met, measured) = (measured <= limit, format!("{}{unit}", figure(measured)));
        Self { what: what.into(), limit: format!("≤ {limit}{unit}"), measured, met }
    }

    pub fn at_least(what: impl Into<String>, measured: f64, limit: f64, unit: &str) -> Self {
        Self {
            limit: format!("≥ {limit}{unit}"),
            met: measured >= limit,
            ..Self::at_most(what, measured, limit, unit)
        }
    }

    pub fn wall(row: &SizeResult, limit: Duration) -> Self {
        let (scale, unit) = if limit.as_secs() == 0 { (1000.0, " ms") } else { (1.0, " s") };
        let [measured, limit] = [row.visor.wall, limit].map(|time| time.as_secs_f64() * scale);
        Self::at_most(format!("Wall time, {}", row.size), measured, limit, unit)
    }

    pub fn megabytes(row: &SizeResult, limit: f64) -> Self {
        Self::at_most(format!("Memory, {}", row.size), row.visor.megabytes, limit, " MB")
    }

    pub fn ratio(row: &SizeResult, limit: f64) -> Self {
        Self::at_most(format!("Ratio to the floor, {}", row.size), row.ratio(), limit, "×")
    }
}

/// The description, measurements and targets of one benchmark.
pub struct BenchmarkReport {
    /// What Visor does, in a sentence.
    pub work: &'static str,
    /// A description of the cheapest way to do the same work, which Visor's time is compared with.
    pub floor: &'static str,
    pub targets: Vec<PerformanceTarget>,
    /// The measurements at a typical size and at ten times that. `MAX_GROWTH` limits their time ratio.
    pub rows: [SizeResult; 2],
}

impl BenchmarkReport {
    fn growth(&self) -> f64 {
        self.rows[1].visor.wall.div_duration_f64(self.rows[0].visor.wall)
    }
}

/// Renders the sections of `docs/performance.md` that hold figures.
pub fn markdown(reports: &[(&str, BenchmarkReport)]) -> String {
    let mut work = String::from("| Benchmark | Visor's work | Floor |\n|---|---|---|\n");
    let mut targets = String::from(
        "| Benchmark | Figure | PerformanceTarget | ResourceUsage | Met |\n|---|---|--:|--:|---|\n",
    );
    let mut figures = String::from(
        "| Benchmark | Size | Wall | CPU | Memory | Floor | Ratio | Growth |\n|---|---|--:|--:|--:|--:|--:|--:|\n",
    );
    for (name, report) in reports {
        work += &format!("| `{name}` | {} | {} |\n", report.work, report.floor);
        let [usual, tenfold] = &report.rows;
        figures += &format!("| `{name}` | {} | |\n", cells(usual));
        figures += &format!("| | {} | {}× |\n", cells(tenfold), figure(report.growth()));
        for PerformanceTarget { what, limit, measured, met } in &report.targets {
            let met = if *met { "yes" } else { "**no**" };
            targets += &format!("| `{name}` | {what} | {limit} | {measured} | {met} |\n");
        }
    }
    if let Some((name, steepest)) = reports.iter().max_by(|a, b| a.1.growth().total_cmp(&b.1.growth())) {
        let met = if steepest.growth() <= MAX_GROWTH { "yes" } else { "**no**" };
        let growth = figure(steepest.growth());
        targets +=
            &format!("| All | Growth; the steepest is `{name}` | ≤ {MAX_GROWTH}× | {growth}× | {met} |\n");
    }
    format!(
        "## Targets\n\n{targets}\n## Figures\n\nMeasured on {}.\n\n{figures}\n## Benchmarks\n\n{work}",
        machine()
    )
}

fn cells(row: &SizeResult) -> String {
    let [wall, cpu, floor] = [row.visor.wall, row.visor.cpu, row.floor].map(time);
    format!(
        "{} | {wall} | {cpu} | {:.0} MB | {floor} | {}×",
        row.size,
        row.visor.megabytes,
        figure(row.ratio())
    )
}

fn machine() -> String {
    let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let model = model.map_or(std::env::consts::ARCH, |(_, model)| model);
    let git = visor_testkit::Repo::git_in(&std::env::temp_dir(), &["--version"]);
    format!("{} cores of {model}, under Linux, with {git}", std::thread::available_parallelism().unwrap())
}

fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds < 1.0 => format!("{} ms", figure(seconds * 1000.0)),
        seconds => format!("{} s", figure(seconds)),
    }
}

/// Formats a number with about three significant digits.
fn figure(value: f64) -> String {
    match value {
        ..10.0 if value.fract() != 0.0 => format!("{value:.2}"),
        ..100.0 if value.fract() != 0.0 => format!("{value:.1}"),
        _ => grouped(value.round() as usize),
    }
}

fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}
