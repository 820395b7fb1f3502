//! UTCP tools that run shell commands, in which `UTCP_ARG_name_UTCP_END` marks where an argument goes.

use indexmap::IndexMap;
use regex::regex;
use serde::Deserialize;
use serde_json::{Value, json};
use visor_engine::{Job, StepError};
use visor_expr::Context;
use visor_host::Process;

use super::{ManualVariables, failed, time_limit};
use crate::Arguments;
use crate::json::plain_text;
use crate::shell::Exit;

/// The environment variables that a command inherits, unless its template lists `inherit_env_vars`.
const INHERITED: [&str; 10] =
    ["PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "USER", "LOGNAME", "SHELL", "TZ", "TERM"];
/// The Liquid template that assembles the script. `shell_word` keeps each argument from being read as code.
const SCRIPT_TEMPLATE: &str = "{% for piece in pieces %}\
    {% if piece.code %}{{ piece.code | raw }}{% else %}{{ piece.data | shell_word }}{% endif %}{% endfor %}";

#[derive(Deserialize)]
struct CliTemplate {
    commands: Vec<UtcpCommand>,
    inherit_env_vars: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct UtcpCommand {
    command: String,
    append_to_final_output: Option<bool>,
}

/// Runs the template's commands, and returns their trimmed output.
pub(super) async fn run(
    written: &Value,
    variables: &ManualVariables,
    args: &Arguments,
    job: &Job,
) -> Result<String, StepError> {
    let invalid = |error| failed(format!("the call template is not valid: {error}"));
    let template = CliTemplate::deserialize(written).map_err(invalid)?;
    let context = Context::default().with("pieces", pieces(&script(&template.commands), args)?);
    let script = job.evaluator().render_shell(SCRIPT_TEMPLATE, &context).await;
    let script = script.map_err(|error| failed(format!("the tool's commands cannot be used: {error}")))?;

    let (mut dir, env) = job.program_setting().await?;
    dir.extend(variables.fill(&written["working_dir"])?.as_str());
    if !dir.is_dir() {
        return Err(failed(format!("`working_dir` {} is not a directory", dir.display())));
    }
    let is_inherited = |name: &str| match &template.inherit_env_vars {
        Some(names) => names.iter().any(|inherited| inherited == name),
        None => INHERITED.contains(&name),
    };
    let own = Option::<IndexMap<String, Value>>::deserialize(variables.fill(&written["env_vars"])?);
    let own = own.map_err(|_| failed("`env_vars` is not a mapping"))?;
    let own = own.into_iter().flatten().map(|(name, value)| (name, plain_text(&value)));
    let env = env.without(|name| !is_inherited(name)).with(variables.given.iter()).with(own);

    // UTCP's commands are written for bash. The script goes on standard input, which has no length limit.
    let process = Process::program("bash", ["-s"]).stdin(format!("{{\n{script}\n}} </dev/null\n"));
    let output = process.dir(dir).env(env).timeout(time_limit(job)).run(job.cancellation()).await;
    let output =
        output.map_err(|error| failed(format!("{error}; UTCP's `cli` tools need bash on the PATH")))?;
    let exit = Exit::of(output, "utcp", time_limit(job))?;
    if exit.code == 0 { Ok(exit.stdout.trim().to_owned()) } else { Err(failed(exit.failure_text())) }
}

/// Joins the commands into a script that stops at the first failure. Later commands can read the output of
/// earlier ones from `CMD_<n>_OUTPUT`.
fn script(commands: &[UtcpCommand]) -> String {
    let line = |(index, step): (usize, &UtcpCommand)| {
        let show = format!("printf '%s\\n' \"$CMD_{index}_OUTPUT\"");
        let is_shown = step.append_to_final_output.unwrap_or(index + 1 == commands.len());
        let run =
            format!("CMD_{index}_OUTPUT=$(\n{}\n) || {{ code=$?; {show}; exit $code; }}\n", step.command);
        if is_shown { format!("{run}{show}\n") } else { run }
    };
    commands.iter().enumerate().map(line).collect()
}

/// Splits `script` at its placeholders into alternating pieces of code and argument data.
fn pieces(script: &str, args: &Arguments) -> Result<Value, StepError> {
    let (mut pieces, mut end) = (Vec::new(), 0);
    for found in regex!(r"UTCP_ARG_(\w+?)_UTCP_END").captures_iter(script) {
        let (whole, name) = (found.get_match(), &found[1]);
        let value = args.get(name).ok_or_else(|| failed(format!("the tool needs the argument `{name}`")))?;
        pieces.extend([json!({"code": script[end..whole.start()]}), json!({"data": plain_text(value)})]);
        end = whole.end();
    }
    pieces.push(json!({"code": script[end..]}));
    Ok(pieces.into())
}
