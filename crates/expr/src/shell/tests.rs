//! Commands, rendered and then run by real shells.

use std::process::Command;

use serde_json::json;

use crate::{Context, Evaluator, ExprErrorKind};

/// Scripts that print the value of `v` between `<` and `>`.
const CONTEXTS: &[&str] = &[
    r#"printf %s '<{{ v }}>'"#,
    r#"printf %s "<{{ v }}>""#,
    r#"x=\<{{ v }}\>; printf %s "$x""#,
    r#"printf '<%s>' {{ v | shell_escape }}"#,
    r#"printf '<%s>' {{ v | shell_escape_double }}"#,
    r#"printf '<%s>' {{ v | shell_word }}"#,
    r#"printf %s "<{{ v | shell_word }}>""#,
    r#"printf '<%s>' "{{ v | shell_escape }}""#,
    r#"printf %s '<{{ v | escape_shell }}>'"#,
    r#"{% assign q = v | shell_escape %}{% capture c %} {{ q }}{% endcapture %}printf '<%s>' {{ c | strip | prepend: ' ' }}"#,
    r#"{% capture c %}printf %s "<{{ v }}>"{% endcapture %}{{ c | raw }}"#,
    r#"x="$(printf %s "<{{ v }}>")"; printf %s "$x""#,
    r#"printf %s "$(printf %s "$( (printf %s '<{{ v }}>') )")""#,
    r#"x=`printf %s '<{{ v }}>'`; printf %s "$x""#,
    r#"printf %s "`printf %s \"<{{ v }}>\"`""#,
    r#"x=`y=\`printf %s "<{{ v }}>"\`; printf %s "$y"`; printf %s "$x""#,
    r#"printf %s "${no:-<{{ v }}>}""#,
    r#"printf %s "${no:-"<{{ v }}>"}" ${no:+'{{ v }}'}"#,
    r#"printf %s ${no:-'<{{ v }}>'}"#,
    r#"x="{{ v }}<{{ v }}>"; printf %s "${x#{{ v }}}""#,
    r#"x="${{ v }}"; printf '<%s>' "${x#?}""#,
    r#"x="\{{ v }}"; printf '<%s>' "${x#?}""#,
    r#"x=\{{ v }}; printf '<%s>' "$x""#,
    r#"printf %s "$(case "{{ v }}" in (no) ;; {{ v }}) printf %s '<{{ v }}>';; esac)""#,
    r#"printf %s "$(: $((1 << (2))); : a#'b' "it's"; printf %s '<{{ v }}>')""#,
    "# it's {{ v }}\nprintf %s '<{{ v }}>' # {{ v }}",
    "x=$(cat <<END\n<{{ v }}>\nEND\n); printf %s \"$x\"",
    "cat <<END\n${no:-<{{ v }}>}\nEND",
    "cat <<END\n$(printf %s '<{{ v }}>')\nEND",
    "cat <<'END'\n<{{ v }}>\nEND",
    "cat <<-\"END\" | cat\n\t<{{ v }}>\n\tEND\n",
    ": <<A <<\\B; printf %s '<{{ v }}>'\nit's {{ v }}\nA\n\"`{{ v }}\nB\n",
    "x=`cat <<'END'\n<{{ v }}>\nEND\n`; printf %s \"$x\"",
];

const FRAGMENTS: &[&str] = &[
    "'",
    "\"",
    "\\",
    "`",
    "$",
    "$(",
    ")",
    "${",
    "}",
    "$((",
    " ",
    "\t",
    "\n",
    "\r",
    ";",
    "&",
    "|",
    "<",
    ">",
    "*",
    "?",
    "[a-z]",
    "~",
    "#",
    "!",
    "=",
    "-n",
    "%s",
    "a",
    "é",
    "😀",
    "\u{1}",
    "\u{7f}",
    "\u{81}",
    "\nEND\n",
    "\nVISOR_HERE_DOCUMENT_END\n",
    "\\\n",
    ";;",
    "esac",
    "$HOME",
    "${_visor_0}",
    "{a,b}",
    "{{ 1 }}",
    "$(touch ran)",
    "`touch ran`",
    "; touch ran;",
    "'; touch ran; '",
];

fn random_text(random: &mut fastrand::Rng) -> String {
    (0..random.usize(0..10)).map(|_| FRAGMENTS[random.usize(..FRAGMENTS.len())]).collect()
}

/// What each of the shells prints, in a directory with a file for patterns to match.
async fn run(exec: &str, context: &Context) -> Vec<String> {
    let script = Evaluator::in_process().render_shell(exec, context).await.unwrap();
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("a"), "").unwrap();
    let outputs = ["sh", "bash"].map(|shell| {
        let output = Command::new(shell).args(["-c", &script]).current_dir(&directory).output().unwrap();
        assert_eq!(visor_host::text(&output.stderr), "", "{shell} ran: {script}");
        assert_eq!(std::fs::read_dir(&directory).unwrap().count(), 1, "{shell} made a file: {script}");
        visor_host::text(&output.stdout)
    });
    outputs.into()
}

async fn assert_prints(exec: &str, value: serde_json::Value, expected: &str) {
    assert_eq!(
        run(exec, &Context::default().with("v", value.clone())).await,
        [expected; 2],
        "{exec} with {value}"
    );
}

#[tokio::test]
async fn any_string_in_any_quoting_reaches_the_shell_as_text() {
    let mut random = fastrand::Rng::with_seed(1);
    for exec in CONTEXTS {
        for _ in 0..12 {
            let text = random_text(&mut random);
            let newline = if exec.starts_with("cat") { "\n" } else { "" };
            assert_prints(exec, json!(text), &format!("<{text}>{newline}")).await;
        }
    }
}

#[tokio::test]
async fn an_unquoted_value_splits_into_words_and_nothing_more() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..80 {
        let text = random_text(&mut random);
        let words: String = text
            .split([' ', '\t', '\n'])
            .filter(|word| !word.is_empty())
            .map(|word| format!("<{word}>"))
            .collect();
        assert_prints(r#"for word in {{ v }}; do printf '<%s>' "$word"; done"#, json!(text), &words).await;
    }
    assert_prints("{{ v }}", json!("echo a; b"), "a; b\n").await;
    assert_prints("echo {{ v }}#x", json!(""), "#x\n").await;
}

#[tokio::test]
async fn the_authors_text_keeps_its_meaning() {
    assert_prints(r#"printf %s '{"a": {{ v | json }} }'"#, json!("it's\n"), r#"{"a": "it's\n" }"#).await;
    assert_prints(
        "cat <<'E'\n$x `y` \\\n{{ v | shell_escape }}\nE\necho z",
        json!("a'"),
        "$x `y` \\\n'a'\\'''\nz\n",
    )
    .await;
    assert_prints(r#"sh -c "printf %s {{ v | shell_escape }}""#, json!("a'; $(b)"), "a'; $(b)").await;
    assert_prints("{% for w in v %}echo {{ w }} *;{% endfor %}", json!(["*", "?"]), "* a\n? a\n").await;
    assert_prints("echo $((1 -{{ v }})); x_2=y; echo ${x_{{ v | abs }}}", json!(-2), "3\ny\n").await;
}

#[tokio::test]
async fn only_raw_splices_code() {
    assert_prints("{{ v | raw }}", json!("echo a; echo b"), "a\nb\n").await;
    assert_prints("{% capture c %}echo a; echo b{% endcapture %}{{ c }}", json!(0), "a; echo b\n").await;
    assert_prints("{{ 'echo a;' | raw | append: v }}", json!(" b"), "a; b\n").await;
}

#[tokio::test]
async fn a_value_that_cannot_be_made_safe_is_refused() {
    for (exec, value, cause) in [
        ("echo $(( {{ v }} + 1 ))", "a[$(touch ran)]", "whole number"),
        ("(( {{ v }} ))", "x", "whole number"),
        ("echo ${x:{{ v }}}", "x", "whole number"),
        ("echo ${x{{ v }}}", ":-$(b)", "name of a shell variable"),
        ("cat <<{{ v }}\n", "END", "delimiter"),
        ("echo '{{ v }}'", "a\0b", "NUL"),
    ] {
        let error = Evaluator::in_process()
            .render_shell(exec, &Context::default().with("v", json!(value)))
            .await
            .unwrap_err();
        assert!(error.message.contains(cause), "{exec}: {error}");
    }
}

#[tokio::test]
async fn a_command_that_is_not_liquid_holds_javascript() {
    assert_prints(
        r#"echo "{{ v.map(x => x + x).join('-') }}""#,
        json!(["$(b)", "{{ 1 }}"]),
        "$(b)$(b)-{{ 1 }}{{ 1 }}\n",
    )
    .await;
    assert_prints(
        "echo '{{ JSON.stringify({a: {v}}) }}' [{{ v.no.such() }}] {{ v | json }}",
        json!("x"),
        "{\"a\":{\"v\":\"x\"}} [] \"x\"\n",
    )
    .await;
    assert_prints("{{ v.join('; ') | raw }}", json!(["echo a", "echo b"]), "a\nb\n").await;
    assert_prints("printf '{%s}' {{ v }}", json!("x"), "{x}").await;
}

#[tokio::test]
async fn a_mistake_in_liquid_is_not_taken_for_javascript() {
    let evaluator = Evaluator::in_process();
    assert_eq!(evaluator.check_shell("echo {{ xs.map(x => x) }}").await, Ok(()));
    for exec in ["{% if a %}echo {{ a }}", "echo {{ a", "echo {{ a | join ',' }}"] {
        let error = evaluator.check_shell(exec).await.unwrap_err();
        assert!(error.kind == ExprErrorKind::Syntax && error.position.is_some(), "{exec}: {error}");
        assert_eq!(evaluator.render_shell(exec, &Context::default()).await, Err(error));
    }
}

#[tokio::test]
async fn quoted_parentheses_are_not_searched_for_their_partners_again_and_again() {
    let subshells = r#"((: "(((" ) ) ; "#.repeat(50_000);
    let context = Context::default().with("v", json!(2));
    let script = Evaluator::in_process().render_shell(&(subshells + "echo $(({{ v }}))"), &context).await;
    assert!(script.unwrap().ends_with("echo $((2))"));
}
