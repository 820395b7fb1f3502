//! The quoting around values in a command. The input is a command, then the value of `v`.
//!
//! No shell is run, since the command is arbitrary. The tests of `visor-expr` do that on fixed ones.

use serde_json::json;
use visor_expr::Context;

use crate::liquid::{RUNTIME, evaluator};

const VARIABLE: &str = "_visor_";
/// Appended to each value so that it is neither a number nor a name, which would be inserted without quoting.
const MARK: char = '§';

pub fn check(input: &[u8]) {
    let [command, value] = crate::parts(input);
    let has_other_liquid = |text: &str| text.contains("{{") || text.contains("{%") || text.ends_with('{');
    if command.split("{{ v }}").any(has_other_liquid) || command.contains(MARK) || command.contains(VARIABLE)
    {
        return;
    }
    let evaluator = evaluator();
    let render = |value: &str| {
        let context = Context::default().with("v", json!(value));
        RUNTIME.block_on(evaluator.render_shell(&command, &context)).ok()
    };
    let code_with = |value: &str| render(&format!("{value}{MARK}")).map(|script| code(&script));
    let (hostile, harmless) = (code_with(&value.replace('\0', "")), code_with(""));
    assert_eq!(hostile, harmless, "the value changed the code");
    assert!(!harmless.unwrap_or_default().contains(MARK), "the value is in the code");
    // This reaches what follows arithmetic, which refuses the others.
    render("1");
}

/// Returns the script without its opening assignments, their variables, and the quotes around those.
fn code(mut script: &str) -> String {
    while let Some(assignment) = script.strip_prefix(VARIABLE) {
        let mut rest = assignment.split_once("='").unwrap().1.split_once('\'').unwrap().1;
        while let Some(more) = rest.strip_prefix(r"\''") {
            rest = more.split_once('\'').unwrap().1;
        }
        script = rest.strip_prefix("; ").expect("a value broke out of its quotes");
    }
    let after_name = |(index, part): (usize, &'_ str)| match index {
        0 => part.replace('"', ""),
        _ => part.split_once('}').unwrap().1.replace('"', ""),
    };
    script.split(&format!("${{{VARIABLE}")).enumerate().map(after_name).collect()
}
