//! The Liquid front end. The input is a template, the value of `v`, then the file `part`.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde_json::json;
use tokio::runtime::{Builder, Runtime};
use visor_expr::{Context, Evaluator, ExprErrorKind, ExprLimits, check_liquid};
use visor_host::MemoryFiles;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().build().unwrap());

/// The evaluator runs no JavaScript, whose parser is not ours, and has low limits so that long loops end
/// soon.
pub fn evaluator() -> Evaluator {
    let limits = ExprLimits { cpu_time: Duration::from_millis(50), ..ExprLimits::default() };
    Evaluator::with_worker("".into(), Vec::new()).with_limits(limits)
}

pub fn check(input: &[u8]) {
    let [template, value, part] = crate::parts(input);
    let context = Context::default()
        .with("v", json!(value))
        .with("xs", json!([3, "a", null, 1.5, [true], {"k": "é"}]))
        .with("o", json!({"k": {"n": -1}, "size": "", "big": u64::MAX}))
        .with_files(Arc::new(MemoryFiles::from([("part", part)])), "");
    let evaluator = evaluator();
    let render = |template: &str| RUNTIME.block_on(evaluator.render(template, &context));

    let rendered = render(&template);
    if let Err(error) = check_liquid(&template) {
        assert!(error.position.is_some(), "{error}");
        return assert_eq!(rendered, Err(error), "validation and a run disagree");
    }
    match rendered {
        // These two would mean that the compiler wrote a faulty program.
        Err(error) => assert!(
            !error.message.starts_with("the compiled template") && !error.message.contains("(in liquid:"),
            "{error}"
        ),
        Ok(text) if !template.contains('{') => assert_eq!(text, template),
        Ok(_) => {}
    }
    if !value.is_empty() {
        match render("{% capture c %}{{ v }}{% endcapture %}{{ c | append: v }}") {
            Ok(text) => assert_eq!(text, value.repeat(2), "a value did not stay data"),
            Err(error) => assert_eq!(error.kind, ExprErrorKind::Limit),
        }
    }
}
