//! Snippets, run as the engine runs them.

use std::os::fd::FromRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::{Context, Data, Evaluator, ExprError, ExprErrorKind, ExprLimits, List, Object, SourcePosition};

/// This test program is its own worker. The shell keeps the harness's chatter off the socket.
fn in_processes() -> Evaluator {
    let script = r#"exec "$0" --ignored --exact js::tests::worker_entry 3>&1 >/dev/null"#;
    let program = std::env::current_exe().unwrap().display().to_string();
    Evaluator::with_worker("/bin/sh".into(), vec!["-c".into(), script.into(), program])
}

#[test]
#[ignore = "not a test: the body of the worker that `in_processes` starts"]
#[allow(unsafe_code)]
fn worker_entry() {
    if std::env::var_os("PATH").is_none() {
        // SAFETY: an empty environment means that `in_processes` started us, with the socket as descriptor 3.
        let socket = unsafe { std::os::unix::net::UnixStream::from_raw_fd(3) };
        super::worker::process::serve_until_orphaned(socket).unwrap();
    }
}

async fn assert_values(context: &Context, cases: &[(&str, Value)]) {
    let evaluator = Evaluator::in_process();
    for (code, expected) in cases {
        let value =
            evaluator.eval(code, context).await.unwrap_or_else(|error| panic!("{code}: {error}")).value;
        assert_eq!(&value.unwrap_or(json!("undefined")), expected, "{code}");
    }
}

async fn failure(code: &str) -> ExprError {
    Evaluator::in_process().eval(code, &Context::default()).await.unwrap_err()
}

#[tokio::test]
async fn a_snippet_is_an_expression_or_else_a_body() {
    assert_values(
        &Context::default(),
        &[
            ("1 + 1 // two", json!(2)),
            ("{a: 1}", json!({"a": 1})),
            ("{a: 1};\n", json!({"a": 1})),
            ("", json!("undefined")),
            ("return 3", json!(3)),
            ("1 > 2\r\n'last'", json!("last")),
            ("const a = 2;\n({ v: a })", json!({"v": 2})),
            ("const a = 2;\n{ v: a }", json!({"v": 2})),
            ("const a = 2\n{\n  v: a,\n  w: [\n{ x: 1 }]\n};", json!({"v": 2, "w": [{"x": 1}]})),
            (
                "const a = [1, 2]; if (!a.length) return 'none'; a\n  .map(x => x * 2)\n  .join('é')",
                json!("2é4"),
            ),
            ("if (true) return 'early'\n'late'", json!("early")),
            ("const s = '😀😀'; new Set([s]).size; // done", json!(1)),
            ("let a = 1\n!((a))", json!(false)),
            ("let a = 1; `${a}\n${a}`", json!("1\n1")),
            ("let a = 1; a = 5", json!(5)),
            ("const a = []; a.push(1); const b = 2", json!("undefined")),
            ("const a = []; for (const x of [1]) { a.push(x) }", json!("undefined")),
            ("const n = await Promise.resolve(4); await (n + 1)", json!(5)),
            ("(async () => 6)()", json!(6)),
            ("new Date(0)", json!("1970-01-01T00:00:00.000Z")),
            ("'😀'.slice(0, 1) + '\\\\ud800'", json!("\u{fffd}\\ud800")),
        ],
    )
    .await;
}

#[tokio::test]
async fn truth_is_javascripts() {
    let evaluator = Evaluator::in_process();
    for (code, truthy) in [("[]", true), ("''", false), ("NaN", false), ("Infinity", true), ("() => 0", true)]
    {
        assert_eq!(evaluator.eval(code, &Context::default()).await.unwrap().truthy, truthy, "{code}");
    }
}

#[tokio::test]
async fn errors_say_what_and_where() {
    let error = failure("const a = 1;\nconst b = ;").await;
    assert_eq!(
        (error.kind, error.position),
        (ExprErrorKind::Syntax, Some(SourcePosition { line: 2, column: 11 }))
    );
    let error = failure("const a = 1;\nconst b = nope.x;").await;
    assert_eq!(
        (error.kind, error.message.as_str()),
        (ExprErrorKind::Thrown, "ReferenceError: nope is not defined")
    );
    assert_eq!(
        failure("const a = {};\n\na.b.c").await.to_string(),
        "TypeError: cannot read the properties of null or undefined; `?.` skips them (line 3, column 5)"
    );
    assert_eq!(failure("throw {code: 7}").await.message, r#"{"code":7}"#);
    assert_eq!(failure("await Promise.reject(new Error('no'))").await.message, "Error: no");
    for broken in ["1) + (2", "}); (function () {", "if (a) { b } }", "(1"] {
        assert_eq!(
            Evaluator::in_process().check_js(broken).await.unwrap_err().kind,
            ExprErrorKind::Syntax,
            "{broken}"
        );
    }
    assert_eq!(Evaluator::in_process().check_js("while (true) {}").await, Ok(()));
}

#[tokio::test]
async fn names_can_be_shadowed_and_nothing_outlives_an_evaluation() {
    let context = Context::default().with("files", json!([1])).with("count", json!(9));
    assert_values(&context, &[
        ("const files = 'mine', length = 2; files + length + count", json!("mine29")),
        ("leak = 1; Array.prototype.leak = 1; JSON.stringify = null; files.push(2); count = 3; [files, count]", json!([[1, 2], 3])),
        ("[typeof leak, typeof [].leak, files, typeof require]", json!(["undefined", "undefined", [1], "undefined"])),
        ("await import('./Cargo.toml').then(() => 'read', () => 'refused')", json!("refused")),
    ])
    .await;
}

#[tokio::test]
async fn workers_that_take_turns_give_each_evaluation_a_fresh_context() {
    let (evaluator, code) = (in_processes(), "globalThis.seen = (globalThis.seen ?? 0) + 1; seen + round");
    for round in 0..120 {
        evaluator.check_js(code).await.unwrap();
        let evaluated = evaluator.eval(code, &Context::default().with("round", json!(round))).await.unwrap();
        assert_eq!(evaluated.value, Some(json!(round + 1)));
    }
}

#[tokio::test]
async fn helpers_are_built_in() {
    let context = Context::default().with("xs", json!([{"file": "src/a.rs", "severity": "error"}, null]));
    assert_values(&context, &[
        ("[contains('Hello', 'ELL'), startsWith(12, 1), endsWith('a.RS', '.rs')]", json!([true, true, true])),
        ("[length('ab'), length(xs), length({a: 1}), length(null), length(5)]", json!([2, 2, 1, 0, 0])),
        ("[always(), success(), failure()]", json!([true, true, false])),
        ("[hasIssue(xs, 'severity', 'error'), countIssues(xs, 'severity', 'info'), hasFileWith(xs, 'a.rs')]", json!([true, 0, true])),
        ("[any(xs, x => !x), all(xs, x => x), none(7, x => x), count(xs, x => x)]", json!([true, false, false, 1])),
        ("[escapeXml(`<a b='&'>`), btoa('é'), atob('6Q')]", json!(["&lt;a b=&apos;&amp;&apos;&gt;", "6Q==", "é"])),
    ])
    .await;
}

#[tokio::test]
async fn functions_of_the_context_are_called_back() {
    let echo = Data::function(|arguments| Ok(Some(json!(arguments))));
    let refuse = Data::function(|_| Err("no such level".to_owned()));
    let context = Context::default().with("host", Data::object([("echo", echo), ("refuse", refuse)]));
    assert_values(
        &context,
        &[
            ("host.echo(undefined, {a: 1}, new Error('e'), undefined)", json!([null, {"a": 1}, "Error: e"])),
            ("try { host.refuse() } catch (error) { return error.message }", json!("no such level")),
        ],
    )
    .await;
}

struct Counted(AtomicUsize);

impl List for Counted {
    fn len(&self) -> usize {
        3_000
    }

    fn get(&self, index: usize) -> Option<Data> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Some(json!({"n": index}).into())
    }
}

#[tokio::test]
async fn a_long_list_is_read_only_as_far_as_it_is_used() {
    let list = Arc::new(Counted(AtomicUsize::new(0)));
    let context = Context::default().with("list", Data::List(list.clone()));
    assert_values(
        &context,
        &[("[Array.isArray(list), list.length, list[2500].n, list[3000]]", json!([true, 3000, 2500, null]))],
    )
    .await;
    assert_eq!(list.0.load(Ordering::Relaxed), 1);
    assert_values(
        &context,
        &[
            ("list.reduce((sum, item) => sum + item.n, 0)", json!(4_498_500)),
            ("JSON.parse(JSON.stringify(list)).length", json!(3000)),
            ("list[1].n = 'kept'; list.shift(); list.length = 2; list", json!([{"n": "kept"}, {"n": 2}])),
            ("[].concat(list).at(-1)", json!({"n": 2999})),
        ],
    )
    .await;
}

struct Outputs;

impl Object for Outputs {
    fn keys(&self) -> Vec<String> {
        vec!["a".into(), "b".into()]
    }

    fn get(&self, key: &str) -> Option<Data> {
        matches!(key, "a" | "b" | "history").then(|| json!(key).into())
    }
}

#[tokio::test]
async fn a_lazy_object_behaves_like_a_plain_one() {
    let large = json!({"z": "x".repeat(5_000), "rows": vec![json!({"text": "y".repeat(100)}); 100], "7": 1});
    let context =
        Context::default().with("outputs", Data::Object(Arc::new(Outputs))).with("large", large.clone());
    assert_values(
        &context,
        &[
            ("outputs.history; outputs.b; JSON.stringify(outputs)", json!(r#"{"a":"a","b":"b"}"#)),
            (
                "[Object.keys(outputs), outputs.history, 'c' in outputs, {...outputs}]",
                json!([["a", "b"], "history", false, {"a": "a", "b": "b"}]),
            ),
            ("delete outputs.a; outputs.c = 1; [outputs.a, outputs]", json!([null, {"b": "b", "c": 1}])),
            ("large.rows[5]; Object.freeze(large)", large),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_commands_output_is_both_text_and_json() {
    let hybrid = |text: &str, json: Value| {
        Context::default().with("output", Data::Hybrid { text: text.into(), json: json.into() })
    };
    assert_values(
        &hybrid("{\"n\":\n4}", json!({"n": 4})),
        &[
            (
                "[JSON.parse(output).n, output.n, output.split('\\n').length, output.length]",
                json!([4, 4, 2, 8]),
            ),
            (
                "[`${output}`, output + '', output.link, Object.keys(output), /4/.test(output)]",
                json!(["{\"n\":\n4}", "{\"n\":\n4}", null, ["n"], true]),
            ),
            ("output", json!("{\"n\":\n4}")),
            ("output.m = 5; output", json!({"n": 4, "m": 5})),
        ],
    )
    .await;
    let numbers = json!((0..500).collect::<Vec<_>>());
    assert_values(
        &hybrid(&numbers.to_string(), numbers.clone()),
        &[
            (
                "[output.length, output.map(n => n + 1)[499], output.trim()[0], Array.isArray(output)]",
                json!([500, 500, "[", true]),
            ),
            ("output", json!(numbers.to_string())),
            ("output.length = 2; output", json!([0, 1])),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_runaway_snippet_fails_alone_and_names_its_limit() {
    let limits = ExprLimits { cpu_time: Duration::from_millis(500), memory: 128 * 1024 * 1024 };
    let evaluator = in_processes().with_limits(limits);
    let nested = format!("{}1{}", "(".repeat(100_000), ")".repeat(100_000));
    for (code, limit) in [
        ("while (true) {}", "time limit of 0.5 s"),
        ("/^(a+)+$/.test('a'.repeat(60) + '!')", "time limit of 0.5 s"),
        ("let s = 'x'; while (true) s += s", "memory limit of 128 MB"),
        ("const f = () => [1].map(f); f()", "nested calls"),
        (&nested, "stack limit"),
        ("let a = []; for (let i = 0; i < 200; i++) a = [a]; a", "127 levels"),
    ] {
        let error = evaluator.eval(code, &Context::default()).await.unwrap_err();
        assert!(
            error.kind == ExprErrorKind::Limit && error.message.contains(limit),
            "expected {limit}: {error}"
        );
        assert_eq!(evaluator.eval("1", &Context::default()).await.unwrap().value, Some(json!(1)));
    }
}

#[tokio::test]
async fn the_time_that_a_callback_takes_is_not_the_snippets() {
    let slow = Data::function(|_| {
        std::thread::sleep(Duration::from_millis(700));
        Ok(None)
    });
    let evaluator = in_processes()
        .with_limits(ExprLimits { cpu_time: Duration::from_millis(500), ..ExprLimits::default() });
    assert!(evaluator.eval("slow(); true", &Context::default().with("slow", slow)).await.unwrap().truthy);
}

#[tokio::test]
async fn dropping_the_future_stops_the_snippet() {
    let (started, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    let context = Context::default()
        .with("started", Data::function(move |_| Ok(started.send(()).ok().map(|()| json!(1)))));
    let evaluator = in_processes()
        .with_limits(ExprLimits { cpu_time: Duration::from_secs(3600), ..ExprLimits::default() });
    tokio::select! {
        result = evaluator.eval("started(); while (true) {}", &context) => panic!("ended with {result:?}"),
        _ = receiver.recv() => {}
    }
    drop(context);
    // The channel closes once the blocking task has killed the worker and let go of the context.
    assert_eq!(receiver.recv().await, None);
}

#[tokio::test]
async fn a_missing_worker_is_named() {
    let error = Evaluator::with_worker("/no/visor".into(), Vec::new()).check_js("1").await.unwrap_err();
    assert!(error.kind == ExprErrorKind::Worker && error.message.contains("/no/visor"), "{error}");
}

#[tokio::test]
async fn dates_are_read_as_programs_print_them() {
    let utc = |text| format!("new Date('{text}').toISOString()");
    let local = |text| format!("Date.parse('{text}') === +new Date(2024, 0, 2)");
    let cases = [
        (utc("2024-01-02T10:00:00.123456Z"), json!("2024-01-02T10:00:00.123Z")),
        (utc("2024-01-02T10:00:00+0100"), json!("2024-01-02T09:00:00.000Z")),
        (utc("2024-01-02 10:00:00 +0100"), json!("2024-01-02T09:00:00.000Z")),
        (utc("Tue Jan 2 10:00:00 2024 +0100"), json!("2024-01-02T09:00:00.000Z")),
        (utc("Tue, 2 Jan 2024 10:00:00 +0100"), json!("2024-01-02T09:00:00.000Z")),
        (local("2024-01-02 00:00:00"), json!(true)),
        (local("Jan 2, 2024"), json!(true)),
        (
            "[isNaN(Date.parse('soon')), new Date() instanceof Date, Date.now() > 0]".into(),
            json!([true, true, true]),
        ),
    ];
    let cases: Vec<_> = cases.iter().map(|(code, value)| (code.as_str(), value.clone())).collect();
    assert_values(&Context::default(), &cases).await;
}
