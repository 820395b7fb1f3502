//! Divides one ESLint run over a whole workspace into a run for each member.

use visor_config::PathSet;

use super::tools::LinterCall;
use crate::commands::init::detect::commands::{Words, is_among, unquoted};
use crate::commands::init::files::is_inside;
use crate::commands::init::step::{as_glob, shell_word};

/// ESLint's options that take the next word as their value.
const TAKES_VALUE: &str = "-c --config --ext --global --parser --parser-options --plugin --rule --rulesdir --env --flag \
    --ignore-path --ignore-pattern --concurrency --resolve-plugins-relative-to --suppressions-location \
    --report-unused-disable-directives-severity --report-unused-inline-configs";
/// A member may have no file that the settings cover.
const MAY_BE_EMPTY: &str = "--no-error-on-unmatched-pattern";

/// An ESLint run, with its files and folders apart from its options. Paths are relative to its folder.
pub struct SharedRun<'a> {
    call: &'a LinterCall,
    options: Words,
    targets: Vec<String>,
}

impl<'a> SharedRun<'a> {
    /// Returns `None` if it cannot be told which members the run's targets reach.
    pub fn of(call: &'a LinterCall) -> Option<Self> {
        let (mut options, mut targets) = (Words::new(), Vec::new());
        let mut words = call.safe_args().into_iter();
        while let Some(word) = words.next() {
            if word.starts_with('-') {
                let value = is_among(&word, TAKES_VALUE).then(|| words.next()).flatten();
                options.extend([word].into_iter().chain(value));
            } else {
                let target = unquoted(&word);
                targets.push(target.trim_start_matches("./").trim_end_matches('/').to_owned());
            }
        }
        if targets.is_empty() {
            targets.push(".".into());
        }
        let is_plain = |target: &String| {
            let folders = target.rsplit_once('/').map_or("", |(folders, _)| folders);
            !target.contains(['$', '`'])
                && !target.contains("..")
                && folders.split('/').all(|name| name == "*" || name == "**" || as_glob(name) == name)
        };
        targets.iter().all(is_plain).then_some(Self { call, options, targets })
    }

    /// Returns the run for one member, or `None` if the targets lie elsewhere.
    pub fn for_member(&self, member: &str) -> Option<LinterCall> {
        let targets: Vec<_> = self.targets.iter().filter_map(|target| narrowed(target, member)).collect();
        (!targets.is_empty()).then(|| self.with(targets.iter().map(|it| shell_word(it))))
    }

    /// Returns the run for what lies outside the `ignored` folders, or `None` if it reaches none of `files`
    /// and could reach no member that is added later.
    pub fn for_rest<'f>(
        &self,
        ignored: &[String],
        mut files: impl Iterator<Item = &'f str>,
    ) -> Option<LinterCall> {
        let anchored: Vec<_> =
            self.targets.iter().map(|it| if is_root(it) { ".".into() } else { format!("/{it}") }).collect();
        let reached = PathSet::new(&anchored).ok()?;
        let spans_members = |target: &String| {
            ignored.iter().any(|dir| !is_inside(target, dir) && narrowed(target, dir).is_some())
        };
        if !self.targets.iter().any(spans_members) {
            files.find(|path| reached.contains(path))?;
        }
        let ignored =
            ignored.iter().map(|dir| format!("--ignore-pattern {}", shell_word(&format!("{dir}/**"))));
        Some(self.with(
            self.targets.iter().map(|it| shell_word(if is_root(it) { "." } else { it })).chain(ignored),
        ))
    }

    fn with(&self, args: impl Iterator<Item = String>) -> LinterCall {
        let options =
            self.options.iter().filter(|it| *it != MAY_BE_EMPTY).cloned().chain([MAY_BE_EMPTY.into()]);
        LinterCall { args: args.chain(options).collect(), script: None, ..self.call.clone() }
    }
}

fn is_root(target: &str) -> bool {
    target == "." || target.is_empty()
}

/// Returns the part of `target` that lies in `member`, as `packages/a/**/*.js` is of `packages/**/*.js`.
fn narrowed(target: &str, member: &str) -> Option<String> {
    if is_root(target) || is_inside(member, target) {
        return Some(member.into());
    }
    let mut rest: Vec<_> = target.split('/').collect();
    for name in member.split('/') {
        match rest.first() {
            Some(&"**") | None => break,
            Some(&first) if first == "*" || first == name => _ = rest.remove(0),
            Some(_) => return None,
        }
    }
    Some([member].into_iter().chain(rest).collect::<Vec<_>>().join("/"))
}
