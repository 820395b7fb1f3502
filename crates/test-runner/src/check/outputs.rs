//! Checks `outputs` and `workflow_output`, with matchers such as `equals` and `gt`.

use serde_json::{Map, Value, json};
use visor_config::Key;
use visor_expr::{Context, Data};
use visor_findings::count;

use super::value::{at_path, is_equal, is_match, js_string};
use super::{Checker, Mismatch, prompts};
use crate::suite::expect::{ExpectedOutput, Index, OutputFilter, Turn};

impl<'a> Checker<'a> {
    pub(super) fn outputs(&mut self) {
        for (at, entry) in &self.context.stage.expect.outputs {
            let step = &entry.step;
            let index = self.index(entry.index, entry.turn);
            let Some(output) = self.select(at, step, index, entry.filter.as_ref()) else { continue };
            if entry.equals.as_ref().is_some_and(|wanted| wanted.is_array() || wanted.is_object()) {
                let problem = self.fail(&at.key("equals"), "in `outputs`, `equals` compares only scalars");
                problem.note = Some("use `equalsDeep` for a list or a mapping".to_owned());
                continue;
            }
            self.compare(at, entry, output, &format!("the output of `{step}`"), Some(step));
        }
    }

    pub(super) async fn workflow_output(&mut self) {
        let stage = self.context.stage;
        if stage.is_in_flow() || stage.expect.workflow_output.is_empty() {
            return;
        }
        let output = self.evaluate_outputs().await;
        for (at, entry) in &stage.expect.workflow_output {
            self.compare(at, entry, &output, "the workflow's output", None);
        }
    }

    /// Returns which of a step's outputs an expectation is about. Its `turn`, if any, overrides its `index`.
    pub(super) fn index(&self, index: Index, turn: Option<Turn>) -> Index {
        match (turn, self.context.stage.turn) {
            (Some(Turn::Number(number)), _) | (Some(Turn::Current), Some(number)) => Index::At(number - 1),
            _ => index,
        }
    }

    /// Returns the output of `step` that `filter`, or else `index`, selects. Adds a problem if there is none.
    pub(super) fn select(
        &mut self,
        at: &Key,
        step: &str,
        index: Index,
        filter: Option<&OutputFilter>,
    ) -> Option<&'a Value> {
        let history = self.histories.get(step).map_or(&[][..], Vec::as_slice);
        let selected = match filter {
            Some(filter) => history.iter().find(|output| fits(filter, output)),
            None => index.pick(history),
        };
        if selected.is_none() {
            let (wanted, actual) = match filter {
                Some(OutputFilter { path, .. }) => {
                    let values: Value = history.iter().map(|output| at_path(output, path)).collect();
                    ("one that fits `where`".to_owned(), format!("{} at `{path}`", self.quoted(&values)))
                }
                None => (index.describe("an output"), count(history.len(), "output")),
            };
            self.fail_with_values(at, &format!("the outputs of `{step}`"), &wanted, &actual, Some(step));
        }
        selected
    }

    fn compare(&mut self, at: &Key, entry: &ExpectedOutput, whole: &Value, what: &str, step: Option<&str>) {
        let (path, value) = (&entry.path, at_path(whole, &entry.path));
        for Mismatch { key, expected } in mismatches(entry, value.as_ref()) {
            let summary = if path.is_empty() { what.to_owned() } else { format!("`{path}` in {what}") };
            let actual = match &value {
                Some(value) => self.quoted(value),
                None => format!("nothing at that path of {}", self.quoted(whole)),
            };
            self.fail_with_values(&at.key(key), &summary, &expected, &actual, step);
        }
    }

    /// Evaluates the configuration's top-level `outputs`. If it has none, returns the last output of each
    /// step by name, or that output alone if only one step ran.
    pub(super) async fn evaluate_outputs(&mut self) -> Value {
        let (config, evaluator) = (self.context.config, &self.context.runner.runtime.evaluator);
        let record = self.recording.steps.iter();
        let mut last: Map<_, _> =
            record.filter_map(|(name, it)| Some((name.clone(), it.history.last()?.clone()))).collect();
        if config.outputs.is_empty() {
            last.retain(|name, _| config.steps.contains_key(name));
            return match last.values().next() {
                Some(only) if last.len() == 1 => only.clone(),
                _ => last.into(),
            };
        }
        let (steps, subject) = (Data::from(Value::from(last)), &self.context.stage.fixture.subject);
        let pr = json!({"number": subject.number, "title": subject.title, "body": subject.body, "author": subject.author});
        let variables = Context::default().with("outputs", steps.clone()).with("steps", steps).with("pr", pr);
        let variables = variables.with("log", Data::function(|_| Ok(None)));
        let mut outputs = Map::new();
        for output in &config.outputs {
            let parsed =
                |text: String| Some(serde_json::from_str(&text).unwrap_or_else(|_| text.trim().into()));
            let value = match (&output.value_js, &output.value) {
                (Some(code), _) => evaluator.eval(code, &variables).await.map(|evaluated| evaluated.value),
                (None, Some(liquid)) => evaluator.render(liquid, &variables).await.map(parsed),
                (None, None) => Ok(None),
            };
            let value = value.unwrap_or_else(|error| {
                let warning = format!("the workflow's output `{}` is null: {error}", output.name);
                self.warnings.push(self.recording.redactor.mask(&warning).into_owned());
                Some(Value::Null)
            });
            outputs.extend(value.map(|value| (output.name.clone(), value)));
        }
        outputs.into()
    }
}

fn fits(filter: &OutputFilter, output: &Value) -> bool {
    let value = at_path(output, &filter.path);
    filter.equals.as_ref().is_none_or(|wanted| value.as_ref().is_some_and(|value| is_equal(value, wanted)))
        && filter.matches.as_ref().is_none_or(|pattern| is_match(pattern, &js_string(value.as_ref())))
}

fn mismatches(entry: &ExpectedOutput, value: Option<&Value>) -> Vec<Mismatch> {
    let mut found =
        prompts::mismatches(&js_string(value), &entry.contains, &entry.not_contains, &entry.matches);
    for (key, wanted) in [("equals", &entry.equals), ("equalsDeep", &entry.equals_deep)] {
        let unmet = wanted.iter().filter(|wanted| !value.is_some_and(|value| is_equal(value, wanted)));
        found.extend(unmet.map(|wanted| Mismatch { key, expected: wanted.to_string() }));
    }
    let unmet = entry
        .contains_unordered
        .iter()
        .filter(|wanted| !value.is_some_and(|value| contains_all(value, wanted)));
    found.extend(
        unmet.map(|wanted| Mismatch { key: "contains_unordered", expected: format!("a list with {wanted}") }),
    );
    let number = value.and_then(Value::as_f64).unwrap_or(f64::NAN);
    let bounds = [
        ("gt", "above", entry.gt.filter(|bound| !number.gt(bound))),
        ("gte", "of at least", entry.gte.filter(|bound| !number.ge(bound))),
        ("lt", "below", entry.lt.filter(|bound| !number.lt(bound))),
        ("lte", "of at most", entry.lte.filter(|bound| !number.le(bound))),
    ];
    for (key, words, broken) in bounds {
        found.extend(broken.map(|bound| Mismatch { key, expected: format!("a number {words} {bound}") }));
    }
    found
}

/// True if `list` has all the elements of `wanted`, in any order. A repeated one must be there as often.
pub(super) fn contains_all(list: &Value, wanted: &Value) -> bool {
    let Some(mut left) = list.as_array().map(|items| items.iter().collect::<Vec<_>>()) else { return false };
    let wanted = wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice);
    wanted.iter().all(|wanted| {
        left.iter().position(|item| is_equal(item, wanted)).map(|at| left.swap_remove(at)).is_some()
    })
}
