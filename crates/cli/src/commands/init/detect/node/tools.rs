//! The linters and type checkers for JavaScript, and the command that makes each print a report we can read.

use crate::commands::init::detect::commands::{Words, command_line, is_among, unquoted, without_options};
use crate::commands::init::files::relative;
use crate::commands::init::linters::{self, Linter};
use crate::commands::init::step::shell_word;

pub struct NodeTool {
    pub linter: Linter,
    /// The start of the names of its settings files.
    pub settings: &'static [&'static str],
    /// Its arguments if no script has any.
    pub default_args: &'static str,
    options: &'static str,
    /// The project's own options that ours replace, or that do not suit a review.
    replaced: &'static str,
    pub checks_types: bool,
}

pub static ESLINT: NodeTool = NodeTool {
    linter: linters::ESLINT,
    settings: &["eslint.config.", ".eslintrc"],
    default_args: ".",
    options: "--format json",
    // ESLint's cache is keyed by absolute paths, which are new in each run.
    replaced: "--format= -f= --output-file= -o= --fix-type= --max-warnings= --cache --cache-location= --cache-strategy= \
               --suppress-rule=",
    checks_types: false,
};

pub static TSC: NodeTool = NodeTool {
    linter: linters::TSC,
    settings: &["tsconfig.json"],
    default_args: "",
    options: "--pretty false",
    replaced: "-w --pretty --emitDeclarationOnly --verbose --listFiles",
    checks_types: true,
};

pub static TSGO: NodeTool = NodeTool { linter: linters::TSGO, settings: &[], ..TSC };

pub static TOOLS: [&NodeTool; 10] = [
    &ESLINT,
    &NodeTool {
        linter: linters::BIOME,
        settings: &["biome.json"],
        default_args: "lint",
        options: "--reporter=github --max-diagnostics=none",
        replaced: "--reporter= --max-diagnostics= --error-on-warnings",
        checks_types: false,
    },
    &NodeTool {
        linter: linters::OXLINT,
        settings: &[".oxlintrc.", "oxlint.config."],
        default_args: "",
        options: "--format github",
        replaced: "--format= -f= --max-warnings= --deny-warnings",
        checks_types: false,
    },
    &NodeTool {
        linter: linters::STYLELINT,
        settings: &[],
        default_args: "",
        options: "--formatter string",
        replaced: "--formatter= -f= --output-file= -o= --max-warnings= --cache --cache-location=",
        checks_types: false,
    },
    &NodeTool {
        linter: linters::XO,
        settings: &[],
        default_args: "",
        options: "--reporter json",
        replaced: "--reporter= --open",
        checks_types: false,
    },
    &NodeTool {
        linter: linters::STANDARD,
        settings: &[],
        default_args: "",
        options: "--verbose",
        replaced: "--verbose -v",
        checks_types: false,
    },
    &TSC,
    &NodeTool { linter: linters::VUE_TSC, settings: &[], ..TSC },
    &TSGO,
    &NodeTool {
        linter: linters::SVELTE_CHECK,
        settings: &[],
        default_args: "",
        options: "--output machine",
        replaced: "--output= --fail-on-warnings",
        checks_types: true,
    },
];

impl NodeTool {
    pub fn for_command(program: &str, args: &[String]) -> Option<&'static Self> {
        let is_linting = program != "biome" || args.first().is_some_and(|it| is_among(it, "lint check ci"));
        TOOLS.into_iter().find(|tool| is_linting && tool.linter.program == program)
    }

    /// True for `tsc` and the programs that take its options.
    pub fn is_compiler(&self) -> bool {
        self.options == TSC.options
    }
}

/// One run of a linter, as a script or the linter's settings ask for it.
#[derive(Clone)]
pub struct LinterCall {
    pub tool: &'static NodeTool,
    /// The folder that it runs in.
    pub dir: String,
    /// Assignments to environment variables.
    pub variables: Words,
    /// The commands that must run before it.
    pub preparations: Vec<String>,
    pub args: Words,
    /// The name of the script, if this call is all that it does.
    pub script: Option<String>,
}

impl LinterCall {
    pub fn new(tool: &'static NodeTool, dir: &str, args: &str) -> Self {
        let args = args.split_whitespace().map(String::from).collect();
        Self { tool, dir: dir.into(), variables: Vec::new(), preparations: Vec::new(), args, script: None }
    }

    /// True if the project lets no warning pass.
    pub fn is_strict(&self) -> bool {
        regex::regex!(r"--max-warnings[ =]0\b|--(?:deny|error-on|fail-on)-warnings")
            .is_match(&self.args.join(" "))
    }

    pub fn safe_args(&self) -> Words {
        without_options(&self.args, self.tool.replaced)
    }

    fn options(&self) -> String {
        // `--build` refuses `--noEmit` for projects that depend on each other.
        let needs_no_emit =
            self.tool.is_compiler() && !self.args.iter().any(|it| is_among(it, "-b --build --noEmit"));
        command_line(&[if needs_no_emit { "--noEmit" } else { "" }, self.tool.options])
    }

    /// Returns a command that runs the script itself, if it can run as it is, so that later edits to it count.
    pub fn through_script(&self) -> Option<String> {
        let name = self.script.as_ref().filter(|_| self.safe_args() == self.args)?;
        Some(format!("{} -- {}", run_script(name), self.options()))
    }

    pub fn command(&self) -> String {
        let parts = [
            self.variables.join(" "),
            self.tool.linter.program.into(),
            self.safe_args().join(" "),
            self.options(),
        ];
        let linter = command_line(&parts.each_ref().map(String::as_str));
        self.preparations.iter().cloned().chain([linter]).collect::<Vec<_>>().join(" && ")
    }

    /// Makes a compiler's call in a folder below `package` run in `package`, so that one step can hold several.
    pub fn move_up_to(&mut self, package: &str) {
        let below = relative(package, &self.dir).to_owned();
        if !self.tool.is_compiler() || below == self.dir && !package.is_empty() || below.is_empty() {
            return;
        }
        let names_nothing = self.args.iter().all(|it| it.starts_with("--") && it != "--build");
        match self.args.iter_mut().skip_while(|it| !is_among(it, "-p --project")).nth(1) {
            Some(project) => *project = shell_word(&format!("{below}/{}", unquoted(project))),
            None if names_nothing => {
                self.args.extend(["--project".into(), shell_word(&below)]);
            }
            None => return,
        }
        self.dir = package.into();
    }
}

/// npm runs a script whichever manager installed the packages. Unlike pnpm, it never installs them first.
pub fn run_script(name: &str) -> String {
    format!("npm run --silent {}", shell_word(name))
}
