//! Benchmarks of the engine's own cost: starting up, scheduling, and fanning out.

use std::time::Duration;

use serde_json::Value;
use visor_testkit::Repo;

use crate::measure::{ResourceUsage, measure, shell, visor};
use crate::report::{BenchmarkReport, PerformanceTarget, SizeResult};

/// Creates a repository with a configuration whose steps run without a workspace copy.
fn project(settings: &str, steps: &str) -> Repo {
    let repo = Repo::new();
    let config = format!("version: '1.0'\nworkspace: {{enabled: false}}\n{settings}\nsteps:\n{steps}");
    repo.write("visor.yaml", config).commit("Start");
    repo
}

/// Measures a run of these steps. All must pass, and `check` makes further assertions on their results.
fn run(times: usize, settings: &str, steps: &str, check: impl Fn(&[Value])) -> ResourceUsage {
    let repo = project(settings, steps);
    measure(times, &visor(repo.path(), &["--output", "json"]), |printed| check(&passed_steps(printed)))
}

/// Returns the steps' results from a JSON report, and asserts that all passed.
pub fn passed_steps(report: &str) -> Vec<Value> {
    let groups: serde_json::Map<_, _> = serde_json::from_str(report).unwrap();
    let steps: Vec<_> = groups.values().flat_map(|group| group.as_array().unwrap().clone()).collect();
    steps.iter().for_each(|step| assert_eq!(step["status"], "passed", "{}", step["checkName"]));
    steps
}

pub fn commands() -> BenchmarkReport {
    let rows = [1, 10].map(|count| {
        let steps: String =
            (0..count).map(|step| format!("  hello{step}: {{type: command, exec: echo hello}}\n")).collect();
        let measured = run(51, "max_parallelism: 1", &steps, |steps| {
            assert_eq!(steps.iter().filter(|step| step["output"] == "hello").count(), count);
        });
        let script = if count == 1 { "echo hello".to_owned() } else { "sh -c 'echo hello'\n".repeat(count) };
        SizeResult::new(count, "step", measured, shell(51, &std::env::temp_dir(), &script))
    });
    BenchmarkReport {
        work: "Runs `echo` steps in place, one at a time",
        floor: "`sh -c` for each",
        targets: vec![
            PerformanceTarget::wall(&rows[0], Duration::from_millis(50)),
            PerformanceTarget::megabytes(&rows[0], 30.0),
        ],
        rows,
    }
}

/// Measures chains of steps that take 3 s each, with their slow step at different depths. A scheduler that
/// finished one depth before starting the next would need 6 s.
pub fn uneven_graph() -> BenchmarkReport {
    const CRITICAL_PATH: Duration = Duration::from_secs(3);
    let rows = [3, 30].map(|chains| {
        let mut steps = String::new();
        for chain in 0..chains {
            for depth in 0..3_usize {
                let seconds = if depth == chain % 3 { 2.0 } else { 0.5 };
                let above = depth.checked_sub(1).map(|above| format!("s{chain}_{above}")).unwrap_or_default();
                steps += &format!(
                    "  s{chain}_{depth}: {{type: command, exec: sleep {seconds}, depends_on: [{above}]}}\n"
                );
            }
        }
        let parallelism = format!("max_parallelism: {chains}");
        let measured = run(3, &parallelism, &steps, |steps| assert_eq!(steps.len(), 3 * chains));
        SizeResult::new(3 * chains, "step", measured, CRITICAL_PATH)
    });
    BenchmarkReport {
        work: "Runs chains of three sleeps, whose longest lie at different depths",
        floor: "The critical path",
        targets: rows.iter().map(|row| PerformanceTarget::ratio(row, 1.05)).collect(),
        rows,
    }
}

/// Returns YAML for the steps `s1` to `s<count>`, each of which depends on the one before.
fn chain(count: usize) -> String {
    let below = (2..=count).map(|step| format!("  s{step}: {{type: noop, depends_on: s{}}}\n", step - 1));
    "  s1: {type: noop}\n".to_owned() + &below.collect::<String>()
}

pub fn long_chain() -> BenchmarkReport {
    let rows = [2_000, 20_000].map(|count| {
        let steps = chain(count);
        let measured = run(21, "", &steps, |steps| assert_eq!(steps.len(), count));
        let floor = measure(5, &visor(project("", &steps).path(), &["validate"]), |_| {});
        SizeResult::new(count, "step", measured, floor.wall)
    });
    BenchmarkReport {
        work: "Runs a chain of steps that do nothing",
        floor: "`visor validate` of the same file",
        targets: Vec::new(),
        rows,
    }
}

pub fn long_loop() -> BenchmarkReport {
    let rows = [2_000, 20_000].map(|count| {
        let steps = chain(count)
            + &format!(
                "  again:
    type: script
    depends_on: s{count}
    content: outputs_history.again.length + 1
    on_success: {{goto_js: 'output < 2 ? \"s1\" : null'}}"
            );
        let measured = run(11, "", &steps, |steps| assert_eq!(steps[count]["output"], 2));
        SizeResult::new(count, "step", measured, run(5, "", &chain(count), |_| {}).wall)
    });
    BenchmarkReport {
        work: "Runs that chain, then jumps back to its start once",
        floor: "One pass through the chain",
        targets: Vec::new(),
        rows,
    }
}

pub fn for_each() -> BenchmarkReport {
    let rows = [1_000, 10_000].map(|count| {
        let list = format!("Array.from({{length: {count}}}, (_, id) => ({{id}}))");
        let shares_in = |step: &'static str| {
            move |steps: &[Value]| {
                let shares = &steps.iter().find(|it| it["checkName"] == step).unwrap()["output"];
                assert_eq!((shares.as_array().unwrap().len(), &shares[count / 2]["share"]), (count, &0.5.into()));
            }
        };
        let steps = format!(
            "  list: {{type: script, forEach: true, content: '{list}'}}
  each:
    type: script
    depends_on: list
    fanout: map
    content: '({{share: outputs.list.id / outputs_raw.list.length}})'"
        );
        let in_one = format!(
            "  all: {{type: script, content: '{list}.map((item, _, all) => ({{share: item.id / all.length}}))'}}"
        );
        let floor = run(5, "", &in_one, shares_in("all")).wall;
        SizeResult::new(count, "item", run(5, "", &steps, shares_in("each")), floor)
    });
    BenchmarkReport {
        work: "Runs a script for each item of a `forEach`",
        floor: "One script step that maps the whole list",
        targets: vec![
            PerformanceTarget::wall(&rows[1], Duration::from_secs(8)),
            PerformanceTarget::megabytes(&rows[1], 150.0),
        ],
        rows,
    }
}
