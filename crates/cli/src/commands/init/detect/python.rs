//! The linters and type checkers for which a Python project has settings, or else Ruff with our rules.

use super::DetectedLinters;
use super::commands::{command_line, is_among, recipe_arguments, without_options};
use crate::commands::init::files::{
    Folders, NOT_LINTED, OwnFiles, ancestors, folders_above, is_inside, nearest_below, outermost, relative,
    split,
};
use crate::commands::init::linters::{FLAKE8, Linter, MYPY, PYLINT, PYRIGHT, RUFF, RUFF_STARTER};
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
    fn users<'a>(&self, files: &'a OwnFiles, code: &Folders<'_>) -> Folders<'a> {
        let hook = format!("id: {}", self.linter.program);
        let is_candidate = |name: &str| self.settings.contains(&name) || is_among(name, MANIFESTS);
        let mut dirs = files.projects_with(is_candidate);
        dirs.insert("");
        dirs.retain(|dir| {
            let is_hook = matches!(self.linter, RUFF | FLAKE8)
                && files.text(dir, ".pre-commit-config.yaml").contains(&hook);
            // Ruff's settings also count for the code that is yet to be written.
            (code.contains(dir) || self.linter == RUFF && self.settings_in(files, dir).is_some())
                && (is_hook
                    || self.settings_in(files, dir).is_some()
                    || recipe_arguments(files, dir, self.start).is_some())
        });
        dirs
    }

    fn step(&self, files: &OwnFiles, dir: &str, extra: &str) -> LinterStep {
        let args = match recipe_arguments(files, dir, self.start) {
            Some(own) if !own.is_empty() => without_options(&own, self.replaced).join(" "),
            _ => self.default_arguments(files, dir),
        };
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
        let command = command_line(&[self.start, self.options, extra, &args]);
        // The members of a uv workspace share the environment beside its lock file.
        let shared = ancestors(dir).position(|dir| LOCK_FILES.iter().any(|name| files.has(dir, name)));
        let mut program_dirs = vec![".venv/bin".to_owned(), "venv/bin".to_owned()];
        program_dirs.extend(shared.filter(|up| *up > 0).map(|up| format!("{}.venv/bin", "../".repeat(up))));
        LinterStep { program_dirs, ..LinterStep::new(self.linter, dir, command, paths) }
    }

    fn default_arguments(&self, files: &OwnFiles, dir: &str) -> String {
        let settings = self.settings_in(files, dir).unwrap_or_default().1;
        let names_files =
            regex::regex!(r#"(?m)^(?:files|packages|modules) *[=:]|"(?:files|packages|modules)":"#);
        match self.linter {
            // Flake8 looks into virtual environments. The option would replace the setting of its name.
            FLAKE8 if !regex::regex!("extend[-_]exclude").is_match(&settings) => {
                "--extend-exclude .venv,venv,node_modules".into()
            }
            MYPY if !names_files.is_match(&settings) => own_code(files, dir),
            PYLINT => format!("--recursive y {}", own_code(files, dir)),
            _ => String::new(),
        }
    }
}

pub fn detect(files: &OwnFiles, found: &mut DetectedLinters) {
    let code = files.projects_with(|name| name.ends_with(".py"));
    let around_code: Folders = code.iter().flat_map(|dir| ancestors(dir)).collect();
    let [ruff, flake8, mut pylint, mypy, mut pyright] =
        TOOLS.each_ref().map(|tool| tool.users(files, &around_code));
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
    for dir in outermost(&homes.chain(ruff.iter().copied()).collect()) {
        let has_settings = ruff.iter().any(|it| is_inside(it, dir) || is_inside(dir, it));
        let rules = format!("{STARTER_RULES} --extend-exclude {}", NOT_LINTED.join(","));
        let mut step = match has_settings {
            true => TOOLS[0].step(files, dir, ""),
            false => LinterStep { linter: RUFF_STARTER, ..TOOLS[0].step(files, dir, &rules) },
        };
        if !has_settings {
            step.paths.extend(
                flake8.union(&pylint).filter(|it| **it != dir && is_inside(it, dir)).map(|it| except(it)),
            );
        }
        found.steps.push(step);
    }
    for (tool, dirs) in TOOLS[1..].iter().zip([flake8, pylint, mypy, pyright]) {
        for dir in &dirs {
            let mut step = tool.step(files, dir, "");
            step.paths.extend(nearest_below(dir, &dirs).into_iter().map(except));
            found.steps.push(step);
        }
    }
}

/// Returns the arguments that name a project's own packages. A bare `.` would take in its tests and examples,
/// whose modules often share names, which mypy refuses.
fn own_code(files: &OwnFiles, dir: &str) -> String {
    let code = files.projects_with(|name| name.ends_with(".py"));
    let packages = files.projects_with(|name| name == "__init__.py");
    let roots = code.iter().filter(|it| is_inside(it, dir)).filter_map(|folder| {
        let inside = || ancestors(folder).take_while(|it| *it != dir);
        let source = inside().filter(|it| split(it).1 == "src").last();
        source.or_else(|| {
            inside().find(|it| packages.contains(it) && !folders_above(it).any(|it| packages.contains(it)))
        })
    });
    let roots: Folders = roots.map(|root| relative(dir, root)).collect();
    let roots = outermost(&roots)
        .into_iter()
        .filter(|root| !root.split('/').any(|it| is_among(it, "test tests docs")));
    let words = roots.map(shell_word).collect::<Vec<_>>().join(" ");
    if words.is_empty() { ".".into() } else { words }
}
