//! The linters and type checkers for which a Python project has settings, or else Ruff with our rules.

mod arguments;

use self::arguments::{hook_calls, own_code};
use super::DetectedLinters;
use super::commands::{command_line, is_among, without_options};
use super::recipes::{OwnCall, recipe_calls};
use crate::commands::init::files::{
    Folders, NOT_LINTED, OwnFiles, ancestors, is_inside, nearest_below, outermost, relative, split,
};
use crate::commands::init::linters::{FLAKE8, Linter, MYPY, PYLINT, PYRIGHT, RUFF, RUFF_STARTER};
use crate::commands::init::pins::hooks_for;
use crate::commands::init::step::{LinterStep, anywhere_in, except, shell_word};

const MANIFESTS: &str = "pyproject.toml setup.py setup.cfg requirements.txt ruff.toml .ruff.toml";
const LOCK_FILES: [&str; 4] = ["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"];
const STARTER_RULES: &str = "--select F --ignore F401,F403,F405,F541,F811,F841";

struct PythonTool {
    linter: Linter,
    /// The files that hold its settings. One that it shares with other tools needs a section for it.
    settings: &'static [&'static str],
    /// The command's first words, as a Makefile has them.
    start: &'static str,
    options: &'static str,
    /// The project's own options that ours replace.
    replaced: &'static str,
}

const TOOLS: [PythonTool; 5] = [
    PythonTool {
        linter: RUFF,
        settings: &["ruff.toml", ".ruff.toml", "pyproject.toml"],
        start: "ruff check",
        options: "--no-cache --no-fix --output-format sarif",
        replaced: "--output-format= --output-file= -o= --no-cache -n --no-fix -w --exit-zero --show-fixes",
    },
    PythonTool {
        linter: FLAKE8,
        settings: &[".flake8", "setup.cfg", "tox.ini"],
        start: "flake8",
        options: "--no-show-source --format '%(path)s:%(row)d:%(col)d: error: %(text)s [%(code)s]'",
        replaced: "--format= --output-file= --count --exit-zero -q --quiet",
    },
    PythonTool {
        linter: PYLINT,
        settings: &[
            ".pylintrc",
            "pylintrc",
            ".pylintrc.toml",
            "pylintrc.toml",
            "pyproject.toml",
            "setup.cfg",
        ],
        start: "pylint",
        options: "--output-format text --msg-template '{path}:{line}:{column}: {category}: {msg} [{symbol}]'",
        replaced: "--output-format= -f= --msg-template= --output=",
    },
    PythonTool {
        linter: MYPY,
        settings: &["mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg"],
        start: "mypy",
        options: "--no-pretty",
        replaced: "--pretty --output= -O=",
    },
    PythonTool {
        linter: PYRIGHT,
        settings: &["pyrightconfig.json", "pyproject.toml"],
        start: "pyright",
        options: "",
        replaced: "-w --outputjson",
    },
];

impl PythonTool {
    /// Returns the text of this tool's settings in `dir`, with the name of their file.
    fn settings_in(&self, files: &OwnFiles, dir: &str) -> Option<(&'static str, String)> {
        let tool = self.linter.program;
        self.settings.iter().filter(|name| files.has(dir, name)).find_map(|&name| {
            let text = match name {
                _ if name.contains(tool) => files.text(dir, name),
                "pyproject.toml" => files.document(dir, name)["tool"].get(tool)?.to_string(),
                _ => files.text(dir, name).split_once(&format!("[{tool}"))?.1.split("\n[").next()?.to_owned(),
            };
            Some((name, text))
        })
    }

    /// Returns the folders whose code the project checks with this tool.
    fn users<'a>(&self, files: &'a OwnFiles, code: &Folders<'_>, recipes: &'a [OwnCall]) -> Folders<'a> {
        let is_candidate = |name: &str| self.settings.contains(&name) || is_among(name, MANIFESTS);
        let mut dirs = files.projects_with(is_candidate);
        dirs.insert("");
        dirs.extend(recipes.iter().map(|call| call.dir.as_str()));
        dirs.retain(|dir| {
            let is_hook = matches!(self.linter, RUFF | FLAKE8)
                && !hooks_for(files, dir, self.linter.program).is_empty();
            // Ruff's settings also count for the code that is yet to be written.
            (code.contains(dir) || self.linter == RUFF && self.settings_in(files, dir).is_some())
                && (is_hook
                    || self.settings_in(files, dir).is_some()
                    || recipes.iter().any(|call| call.dir == *dir))
        });
        dirs
    }

    /// Returns a step for each way in which the project runs this tool in `dir`.
    fn steps(
        &self,
        files: &OwnFiles,
        dir: &str,
        extra: &str,
        recipes: &[OwnCall],
        found: &mut DetectedLinters,
    ) -> Vec<LinterStep> {
        let mut calls: Vec<_> = recipes.iter().filter(|call| call.dir == dir).cloned().collect();
        if calls.is_empty() {
            calls = hook_calls(files, dir, self.start, found);
        }
        if calls.is_empty() {
            calls.push(OwnCall::default());
        }
        let mut steps = Vec::<LinterStep>::new();
        for call in calls {
            let own = without_options(&call.args, self.replaced).join(" ");
            let is_whole = !call.args.is_empty() && (!call.is_partial || call.names_code(files));
            let default =
                if is_whole { String::new() } else { self.default_arguments(files, dir, &own, found) };
            let step = self.step(files, dir, &command_line(&[extra, &own, &default]));
            if steps.iter().all(|it| it.commands != step.commands) {
                steps.push(step);
            }
        }
        steps
    }

    fn step(&self, files: &OwnFiles, dir: &str, args: &str) -> LinterStep {
        let mut paths =
            vec![anywhere_in(dir, if self.linter == RUFF { "*.{py,pyi,ipynb}" } else { "*.{py,pyi}" })];
        paths.extend(files.settings_for(dir, self.settings));
        if self.linter == RUFF {
            paths.retain(|path| {
                !path.ends_with(".toml") || !is_inside(split(path.trim_start_matches('/')).0, dir)
            });
            paths.push(anywhere_in(dir, "{pyproject,ruff,.ruff}.toml"));
        }
        paths.extend(files.settings_for(dir, &LOCK_FILES));
        let command = command_line(&[self.start, self.options, args]);
        // The members of a uv workspace share the environment beside its lock file.
        let shared = ancestors(dir).position(|dir| LOCK_FILES.iter().any(|name| files.has(dir, name)));
        let mut program_dirs = vec![".venv/bin".to_owned(), "venv/bin".to_owned()];
        program_dirs.extend(shared.filter(|up| *up > 0).map(|up| format!("{}.venv/bin", "../".repeat(up))));
        LinterStep { program_dirs, ..LinterStep::new(self.linter, dir, command, paths) }
    }

    fn default_arguments(
        &self,
        files: &OwnFiles,
        dir: &str,
        own: &str,
        found: &mut DetectedLinters,
    ) -> String {
        let settings = self.settings_in(files, dir).unwrap_or_default().1 + own;
        let names_files =
            regex::regex!(r#"(?m)^(?:files|packages|modules) *[=:]|"(?:files|packages|modules)":"#);
        match self.linter {
            // Flake8 looks into virtual environments. The option would replace the setting of its name.
            FLAKE8 if !regex::regex!("extend[-_]exclude").is_match(&settings) => {
                "--extend-exclude .venv,venv,node_modules".into()
            }
            MYPY if !names_files.is_match(&settings) => own_code(files, dir, "mypy", found),
            PYLINT => format!("--recursive y {}", own_code(files, dir, "Pylint", found)),
            _ => String::new(),
        }
    }
}

pub fn detect(files: &OwnFiles, found: &mut DetectedLinters) {
    let code = files.projects_with(|name| name.ends_with(".py"));
    let around_code: Folders = code.iter().flat_map(|dir| ancestors(dir)).collect();
    let recipes = TOOLS.each_ref().map(|tool| recipe_calls(files, tool.start, found));
    let [ruff, flake8, mut pylint, mypy, mut pyright] =
        std::array::from_fn(|at| TOOLS[at].users(files, &around_code, &recipes[at]));
    // A second tool for the same job is slow, and its settings are often there only for an editor.
    for (second, name, first) in [(&mut pylint, "Pylint", &ruff), (&mut pyright, "Pyright", &mypy)] {
        second.retain(|dir| {
            let is_second = ancestors(dir).any(|dir| first.contains(dir));
            found.left_out.extend(is_second.then(|| format!("{name} (another tool has its job)")));
            !is_second
        });
    }

    // Ruff finds the settings of nested projects itself, so only the outermost need a step.
    let projects = outermost(&files.projects_with(|name| is_among(name, MANIFESTS)));
    let by_others = |dir: &str| ancestors(dir).any(|dir| flake8.contains(dir) || pylint.contains(dir));
    let homes = code.iter().filter(|dir| !by_others(dir));
    let homes = homes.map(|dir| ancestors(dir).find(|dir| projects.contains(dir)).unwrap_or_default());
    let mut dirs = outermost(&homes.chain(ruff.iter().copied()).collect());
    // It cannot find their arguments, though.
    dirs.extend(recipes[0].iter().map(|call| call.dir.as_str()).filter(|dir| ruff.contains(dir)));
    for &dir in &dirs {
        let has_settings = ruff.iter().any(|it| is_inside(it, dir) || is_inside(dir, it));
        let apart = nearest_below(dir, &dirs);
        let excluded = apart
            .iter()
            .map(|it| format!("--extend-exclude {}", shell_word(&format!("./{}", relative(dir, it)))));
        let extra = match has_settings {
            true => excluded.collect::<Vec<_>>().join(" "),
            false => format!("{STARTER_RULES} --extend-exclude {}", NOT_LINTED.join(",")),
        };
        for mut step in TOOLS[0].steps(files, dir, &extra, &recipes[0], found) {
            step.paths.extend(apart.iter().copied().map(except));
            if !has_settings {
                step.linter = RUFF_STARTER;
                step.paths.extend(
                    flake8.union(&pylint).filter(|it| **it != dir && is_inside(it, dir)).map(|it| except(it)),
                );
            }
            found.steps.push(step);
        }
    }
    for ((tool, recipes), dirs) in TOOLS.iter().zip(&recipes).skip(1).zip([flake8, pylint, mypy, pyright]) {
        let program = tool.linter.program;
        let is_named = found.left_out.iter().any(|it| it.to_lowercase().starts_with(program));
        if dirs.is_empty() && !is_named && !hooks_for(files, "", program).is_empty() {
            found.left_out.insert(format!("the pre-commit hook `{program}`"));
        }
        for dir in &dirs {
            for mut step in tool.steps(files, dir, "", recipes, found) {
                step.paths.extend(nearest_below(dir, &dirs).into_iter().map(except));
                found.steps.push(step);
            }
        }
    }
}
