//! Over random pushes, commands and failures, with a model that forgets at random, no place shows green
//! while a blocking finding's code is unchanged and undismissed, and no two places disagree.

use std::collections::BTreeSet;

use fastrand::Rng;
use visor_testkit::{Fault, Operation, Requests};

use super::*;

/// How many random scenarios run by default. Set `VISOR_TEST_SEEDS` for more.
const SEEDS: u64 = 3;
const MOVES: usize = 12;
const FILES: [&str; 2] = ["src/alpha.py", "src/bravo.py"];
const STEPS: [&str; 2] = ["first", "second"];

/// The state that decides the fake model's replies.
struct ModelState {
    random: Rng,
    is_down: bool,
    /// The file of each flaw that is in the code.
    flaws: Vec<(u32, &'static str)>,
}

fn code_of(flaw: u32) -> String {
    format!("run_unchecked(input_{flaw})")
}

fn message_of(flaw: u32) -> String {
    format!("Hole{flaw}x lets anyone in")
}

/// As a reviewer, reports or omits each flaw at random. As a verifier, sometimes claims a disproof that is
/// false.
fn answer(model_state: &mut ModelState, request: &ModelRequest) -> ModelReply {
    if model_state.is_down {
        return ModelReply::error(400, "Refused");
    }
    if is_verification(request) {
        return verdicts(model_state.random.u8(..4) == 0, "sanitise(everything)");
    }
    let mut issues = Vec::new();
    for &(flaw, file) in &model_state.flaws {
        if request.shows(&format!("+{}", code_of(flaw))) && model_state.random.bool() {
            let severity = ["error", "critical"][flaw as usize % 2];
            issues.push(json!({
                "file": file, "line": 1, "evidence": code_of(flaw), "severity": severity,
                "ruleId": format!("security/hole-{flaw}"), "message": message_of(flaw),
            }));
        }
    }
    json!({ "issues": issues }).into()
}

/// A pull request, and what its author knows of it.
struct Scenario {
    site: Site,
    random: Rng,
    model_state: Arc<Mutex<ModelState>>,
    is_single_check: bool,
    /// How many lines come before the flaws in each file. Changing it moves the flaws.
    padding: usize,
    flaws_made: u32,
    /// The flaws that were published, are still in the code, and were not dismissed.
    blocking: BTreeSet<u32>,
    dismissed: BTreeSet<u32>,
    /// Whether the last job that had something to say could write the comment.
    is_comment_current: bool,
    moves: Vec<String>,
}

impl Scenario {
    fn start(seed: u64) -> Self {
        let is_single_check = seed % 3 == 2;
        let reviewer =
            |name| format!("  {name}: {{type: ai, schema: code-review, prompt: Find., if: '!env.SKIP'}}\n");
        let output = format!("output: {{github_checks: {{per_check: {}}}}}\n", !is_single_check);
        let site = Site::on(FakeGitHub::start(), &(STEPS.map(reviewer).concat() + FAIL_ON_ERRORS + &output));
        let site = site.with_pull(MEMBER, |repo| _ = repo.write("NOTES", "Start\n"));

        let model_state = Arc::new(Mutex::new(ModelState {
            random: Rng::with_seed(seed),
            is_down: false,
            flaws: Vec::new(),
        }));
        let shared = model_state.clone();
        site.model.respond(move |request| answer(&mut shared.lock().unwrap(), request));
        // One reviewer at a time draws the model's random numbers in the same order on every run.
        site.opening().input("max-parallelism", "1").succeeds();
        let (blocking, dismissed) = Default::default();
        let (random, moves) = (Rng::with_seed(seed), vec![format!("seed {seed}")]);
        Self {
            site,
            random,
            model_state,
            is_single_check,
            padding: 0,
            flaws_made: 0,
            blocking,
            dismissed,
            is_comment_current: true,
            moves,
        }
    }

    fn edit_code(&mut self) -> &'static str {
        let flaws = &mut self.model_state.lock().unwrap().flaws;
        match self.random.u8(..4) {
            0 if !flaws.is_empty() => {
                let (flaw, _) = flaws.remove(self.random.usize(..flaws.len()));
                self.blocking.remove(&flaw);
                "fix a flaw"
            }
            1 if !flaws.is_empty() => {
                self.padding += 1;
                "move the lines"
            }
            _ => {
                self.flaws_made += 1;
                flaws.push((self.flaws_made, FILES[self.random.usize(..FILES.len())]));
                "add a flaw"
            }
        }
    }

    fn push(&mut self) {
        let (edit, is_forced) = (self.edit_code(), self.random.u8(..4) == 0);
        self.moves.push(format!("push to {edit}, forced: {is_forced}"));
        let flaws = self.model_state.lock().unwrap().flaws.clone();
        self.site.github.push(PULL, |repo| {
            if is_forced {
                repo.git(&["reset", "--quiet", "--hard", "main"]);
            }
            for file in FILES {
                let own = flaws.iter().filter(|(_, path)| *path == file);
                let lines: String =
                    own.map(|(flaw, _)| format!("{}\nlog({flaw})\n", code_of(*flaw))).collect();
                repo.write(file, format!("import os\n{}{lines}", "pass\n".repeat(self.padding)));
            }
            repo.write("NOTES", self.moves.len().to_string());
        });
    }

    /// Runs a job for `event`, perhaps with something going wrong.
    fn run(&mut self, event: visor_testkit::WorkflowEvent) -> FinishedJob {
        let mut job = self.site.job(event).input("max-parallelism", "1");
        let failure = ["model down", "no key", "skipped", "comment refused", "comments unreadable"]
            .get(self.random.usize(..12))
            .copied();
        self.model_state.lock().unwrap().is_down = failure == Some("model down");
        match failure {
            Some("no key") => job = job.without_model_key(),
            Some("skipped") => job = job.env("SKIP", "1"),
            Some("comment refused") => {
                self.site.github.fail(Requests::Every(Operation::UpdateComment), Fault::Error(403))
            }
            Some("comments unreadable") => {
                self.site.github.fail(Requests::Every(Operation::ListComments), Fault::Error(422))
            }
            _ => {}
        }
        self.moves.extend(failure.map(|failure| format!("  with: {failure}")));
        let finished = job.succeeds();
        self.site.github.recover();
        self.is_comment_current = !matches!(failure, Some("comment refused" | "comments unreadable"));
        finished
    }

    fn command(&mut self, text: &str) -> visor_testkit::WorkflowEvent {
        self.moves.push(text.to_owned());
        self.site.github.issue_comment(self.site.github.comment(PULL, MEMBER, text), "created")
    }

    fn play(&mut self) {
        let shown = self
            .blocking
            .iter()
            .copied()
            .find(|flaw| review_comment(&self.site).contains(&message_of(*flaw)));
        let job = match (self.random.u8(..8), shown) {
            (0 | 1, Some(flaw)) if self.is_comment_current => {
                let event =
                    self.command(&format!("/visor dismiss {}", finding_id(&self.site, &message_of(flaw))));
                self.site.job(event).succeeds();
                self.blocking.remove(&flaw);
                self.dismissed.insert(flaw);
                None
            }
            (2, _) => {
                let event = self.command("/review");
                Some(self.run(event))
            }
            (3, _) => {
                self.moves.push("run the job again".to_owned());
                Some(self.run(self.site.github.pull_request(PULL, "synchronize")))
            }
            _ => {
                self.push();
                Some(self.run(self.site.github.pull_request(PULL, "synchronize")))
            }
        };
        self.check(job.as_ref());
    }

    fn check(&mut self, job: Option<&FinishedJob>) {
        let names = if self.is_single_check { &["Code Review"][..] } else { &STEPS };
        let runs: Vec<_> = names.iter().map(|name| self.site.check(&format!("Visor: {name}"))).collect();
        let comment = review_comment(&self.site);
        for (flaw, _) in &self.model_state.lock().unwrap().flaws {
            let is_published = runs.iter().any(|run| run.summary.contains(&message_of(*flaw)));
            if is_published && !self.dismissed.contains(flaw) {
                self.blocking.insert(*flaw);
            }
        }

        let is_green = |conclusion: &str| matches!(conclusion, "success" | "neutral" | "skipped");
        let mut places =
            vec![("check runs", runs.iter().all(|run| is_green(run.conclusion.as_ref().unwrap())))];
        if self.is_comment_current {
            let heading = comment.lines().find(|line| line.starts_with("### ")).unwrap();
            places.push(("comment", !heading.contains("failed") && !heading.contains("incomplete")));
        }
        if let Some(job) = job {
            places.push(("output", matches!(&*job.outputs["verdict"], "passed" | "skipped")));
        }
        let story = format!("{}\n{places:?}\n{comment}\n{runs:#?}", self.moves.join("\n"));
        assert!(places.iter().all(|(_, is_green)| *is_green == places[0].1), "places disagree:\n{story}");
        assert!(self.blocking.is_empty() || !places[0].1, "green despite {:?}:\n{story}", self.blocking);

        if self.is_comment_current {
            let is_shown = |flaw: &u32| comment.contains(&message_of(*flaw));
            assert!(self.blocking.iter().all(is_shown), "one of {:?} is lost:\n{story}", self.blocking);
            assert!(!self.dismissed.iter().any(is_shown), "one of {:?} is back:\n{story}", self.dismissed);
        }
        if let Some(job) = job.filter(|_| !self.blocking.is_empty()) {
            let report = sarif(job);
            let looks_clean =
                report["results"] == json!([]) && report["invocations"][0]["executionSuccessful"] == true;
            assert!(!looks_clean, "the SARIF is clean:\n{story}");
        }
    }
}

#[test]
fn green_is_earned_and_all_places_agree() {
    let seeds = std::env::var("VISOR_TEST_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    let mut blocked_moves = 0;
    for seed in 0..seeds {
        let mut scenario = Scenario::start(seed);
        for _ in 0..MOVES {
            scenario.play();
            blocked_moves += usize::from(!scenario.blocking.is_empty());
        }
    }
    assert!(blocked_moves > MOVES, "too few moves had a blocking finding to prove anything");
}
