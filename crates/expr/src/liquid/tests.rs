//! Templates and what they render.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use visor_host::MemoryFiles;

use crate::{Context, Evaluator, ExprError, ExprErrorKind, ExprLimits, Filter, check_liquid};

fn context() -> Context {
    let files = MemoryFiles::from([
        ("secret.txt", "outside"),
        ("app/two.txt", "a\n{{ b }}\n"),
        ("app/row.liquid", "[{{ row }}{{ title }}{{ forloop.index }}]"),
        ("app/stop.liquid", "{% break %}"),
        ("app/self.liquid", "{% include 'self.liquid' %}"),
        ("app/page.liquid", "<{% block head %}H{% endblock %}|{% block %}{% endblock %}>"),
    ]);
    let describe: Filter = Arc::new(|input, positional, named| Ok(json!([input, positional, named])));
    Context::default()
        .with("title", json!("T"))
        .with("outputs", json!({"a-b": {"n": 1.5, "xs": [3, 1, 2], "none": [], "zero": 0, "text": ""}}))
        .with("rows", json!([{"n": 1, "k": "a"}, {"n": 5, "k": "b"}, null, {"n": 7, "k": "a"}]))
        .with_files(Arc::new(files), "app")
        .with_filters(Arc::new(move |name| (name == "describe").then(|| describe.clone())))
}

async fn assert_renders(cases: &[(&str, &str)]) {
    let evaluator = Evaluator::in_process();
    for (template, expected) in cases {
        assert_eq!(evaluator.render(template, &context()).await.as_deref(), Ok(*expected), "{template}");
    }
}

async fn failure(template: &str) -> ExprError {
    let limits = ExprLimits { cpu_time: Duration::from_secs(60), ..ExprLimits::default() };
    Evaluator::in_process().with_limits(limits).render(template, &context()).await.unwrap_err()
}

#[tokio::test]
async fn values_print_and_compare_as_in_liquidjs() {
    assert_renders(&[
        ("{{ outputs.a-b.n }} {{ outputs['a-b'].xs }} {{ outputs }} [{{ no.such[1] }}{{ a?.b }}]", "1.5 312 [object Object] []"),
        ("{% assign xs = outputs.a-b.xs %}{{ xs.size }}{{ xs.length }}{{ xs.first }}{{ xs.last }}{{ xs[-2] }}", "33321"),
        ("{% if outputs.a-b.zero and outputs.a-b.text %}true{% endif %}", "true"),
        ("{{ outputs.a-b.none == empty }} {{ ' ' == blank }} {{ no == nil }} {{ 1 == '1' }} {{ '2' > 1 }}", "true true true false true"),
        ("{{ rows contains no }} {% case no %}{% when nil %}nil{% endcase %}", "false nil"),
("{{ false and false or true }} {{ not title contains 'x' }}", "false true"),
        ("{{ 7 | divided_by: 2 }} {{ 0.1 | plus: 0.2 }} {{ 1.005 | round: 2 }} {{ 1 | divided_by: 0 }}", "3.5 0.30000000000000004 1.01 Infinity"),
        ("a \n{{- 'b\\n}}' -}}\n c {% raw %}{{ x }}{% endraw %} {# d #}", "ab\n}}c {{ x }} {# d #}"),
    ])
    .await;
}

#[tokio::test]
async fn tags_control_what_is_rendered() {
    assert_renders(&[
        ("{% for i in (1..5) offset: 1 limit: 3 reversed %}{{ i }}{% unless forloop.last %},{% endunless %}{% endfor %}", "4,3,2"),
        ("{% for i in no %}x{% else %}none{% endfor %}{% for pair in rows[0] %} {{ pair[0] }}={{ pair[1] }}{% endfor %}", "none n=1 k=a"),
        ("{% for i in (1..3) %}{% capture c %}{{ i }}{% if i == 2 %}{% break %}{% endif %}!{% endcapture %}{% endfor %}{{ c }}", "2"),
        ("{% for i in (1..3) %}{{ i }}{% include 'stop.liquid' %}x{% endfor %}", "1"),
        ("{% case title %}x{% when 'S', 'T' %}hit{% else %}miss{% endcase %}", "hit"),
        ("{% liquid\n assign n = 2\n # note\n if n > 1\n echo n\n endif\n%}{% increment c %}{% increment c %}", "201"),
        ("{% for i in (1..3) %}{% cycle 'a', 'b' %}{% endfor %}", "aba"),
        ("{% tablerow i in (1..2) cols: 1 %}{{ i }}{% endtablerow %}", r#"<tr class="row1"><td class="col1">1</td></tr><tr class="row2"><td class="col1">2</td></tr>"#),
        ("{% include 'row.liquid', row: 1 %}{% render 'row.liquid' for (5..6) as row %}", "[1T][51][62]"),
        ("{% layout 'page.liquid' %}{% block head %}{{ block.super }}!{% endblock %}body", "<H!|body>"),
    ])
    .await;
}

#[tokio::test]
async fn filters_transform_values() {
    assert_renders(&[
        ("{{ rows | compact | where: 'k', 'a' | map: 'n' | join: '+' }} {{ rows | sum: 'n' }}", "1+7 13"),
        ("{{ rows | compact | group_by: 'k' | last | json }}", r#"{"name":"b","items":[{"n":5,"k":"b"}]}"#),
        ("{{ rows | find_exp: 'r', 'r.n > 1' | to_json }} {{ outputs.a-b.xs | sort | push: 4 | json: 1 }}", "{\"n\":5,\"k\":\"b\"} [\n 1,\n 2,\n 3,\n 4\n]"),
        ("{{ rows | where_exp: 'r', 'r.n > 2 && idx < arr.length - 1' | json }}", r#"[{"n":5,"k":"b"}]"#),
        ("{{ '{\"z\": [9]}' | parse_json | get: 'z.0' }} {{ '{' | parse_json }} {{ 'a\"\\n' | json_escape }}", "9 { a\\\"\\n"),
        ("{{ outputs.a-b.none | coalesce: '', 'spare' }} {{ 5 | not_empty }} {{ '' | default: 'd' }}", "spare false d"),
        ("{{ \"it's $5\" | shell_escape }} {{ '$5!' | shell_escape_double }} {{ no | escape_shell }}", r#"'it'\''s $5' "\$5\!" ''"#),
        ("{{ ' area//ui:x! ' | safe_label }} {{ 'é' | base64 }} {{ 'w6k=' | base64_decode }}", "area/ui:x w6k= é"),
        ("{{ '2016-03-14T09:05:00+01:00' | date: '%a %-d%q %^b %Y, %H:%M %z', 'UTC' }} {{ 'soon' | date: '%Y' }}", "Mon 14th MAR 2016, 08:05 +0000 soon"),
        ("{{ 'March 14, 2016 10:30 PM' | date: '%F %R' }}", "2016-03-14 22:30"),
        ("{{ 'what do ya want for nothing?' | hmac_sha256: 'Jefe' | truncate: 8, '' }}", "5bdcc146"),
        ("{{ title | no_such_filter: 1 }} {{ title | describe: 1, limit: 2 | json }}", r#"T ["T",[1],{"limit":2}]"#),
    ])
    .await;
}

#[tokio::test]
async fn readfile_inserts_a_file_or_a_note() {
    assert_renders(&[
        ("  x: {% readfile 'two.txt' %}", "  x: a\n  {{ b }}\n"),
        ("{% readfile 'two' | append: '.txt' indent: 1 %}", "a\n {{ b }}\n"),
        ("{% readfile '../secret.txt' %}", "[Error: File path escapes project directory]"),
        ("{% readfile no %}", "[Error: Invalid file path]"),
    ])
    .await;
    let missing = Evaluator::in_process().render("{% readfile 'no.txt' %}", &context()).await.unwrap();
    assert!(missing.starts_with("[Error reading file: ") && missing.contains("no.txt"), "{missing}");
}

#[tokio::test]
async fn errors_point_into_the_liquid_source() {
    for (template, expected) in [
        ("é\n  {% if a %}", "`if` is never closed by `endif` (line 2, column 3)"),
        ("{% for a in b %}\n{% endif %}", "expected `endfor`, found `endif` (line 2, column 1)"),
        (
            "{% if a %}{% elif b %}{% endif %}",
            "unknown tag `elif`; did you mean `elsif`? (line 1, column 11)",
        ),
        ("é {{ a | join ',' }}", "expected `:` after the filter's name, found `',' ` (line 1, column 15)"),
        ("{{ a", "`{{` is never closed by `}}` (line 1, column 1)"),
    ] {
        assert_eq!(check_liquid(template).unwrap_err().to_string(), expected);
    }
    let error = failure("{% if true %}\n {{ '!' | base64_decode }}{% endif %}").await;
    assert_eq!(error.to_string(), "filter `base64_decode`: its input is not base64 (line 2, column 5)");
}

#[tokio::test]
async fn a_runaway_template_ends_at_a_limit() {
    let megabyte = "{% assign s = 'x' %}{% for i in (1..20) %}{% assign s = s | append: s %}{% endfor %}";
    for (template, limit) in [
        ("{% for i in (1..9999999999) %}{% endfor %}".to_owned(), "range"),
        (
            "{% assign s = 'x' %}{% for i in (1..99) %}{% assign s = s | append: s %}{% endfor %}".to_owned(),
            "64 MB",
        ),
        (format!("{megabyte}{{% for i in (1..99) %}}{{{{ s }}}}{{% endfor %}}"), "64 MB"),
        (format!("{megabyte}{{{{ s | replace: 'x', s }}}}"), "64 MB"),
        ("{% for i in (1..60) %}{% assign a = no | push: a | push: a %}{% endfor %}".to_owned(), "64 MB"),
        ("{% for i in (1..99) %}{% assign a = no | push: a %}{% endfor %}".to_owned(), "nested"),
        ("{% if a %}".repeat(10_000), "nested"),
        (format!("{{{{ {} }}}}", "a[".repeat(10_000)), "nested"),
        ("{% include 'self.liquid' %}".to_owned(), "include each other"),
        (
            "{% assign e = 'rows | has_exp: \"r\", e' %}{{ rows | has_exp: 'r', e }}".to_owned(),
            "include each other",
        ),
    ] {
        let error = failure(&template).await;
        assert!(
            error.kind == ExprErrorKind::Limit && error.message.contains(limit),
            "expected {limit}: {error}"
        );
    }
    let evaluator = Evaluator::in_process()
        .with_limits(ExprLimits { cpu_time: Duration::from_millis(100), ..ExprLimits::default() });
    let endless = "{% assign r = (1..9999) %}{% for i in r %}{% for j in r %}{% endfor %}{% endfor %}";
    assert!(evaluator.render(endless, &context()).await.unwrap_err().message.contains("time limit of 0.1 s"));
}

#[tokio::test]
async fn long_and_deep_templates_within_the_limits_render() {
    let deep = format!(
        "{}x{}",
        "{% for i in (1..1) %}{% if no %}{% break %}{% endif %}".repeat(30),
        "{% endfor %}".repeat(30)
    );
    let long = format!(
        "{{% if no %}}{}{{% else %}}{{{{ 0{} }}}}{{% endif %}}",
        "{% elsif no %}".repeat(500),
        " | plus: 1".repeat(500)
    );
    assert_renders(&[(&deep, "x"), (&long, "500")]).await;
}

#[tokio::test]
async fn data_is_never_read_as_a_template() {
    let context = Context::default().with("title", Value::from("{{ 1 }}{% endif %}"));
    let text =
        Evaluator::in_process().render("{% capture c %}{{ title }}{% endcapture %}{{ c }}", &context).await;
    assert_eq!(text.unwrap(), "{{ 1 }}{% endif %}");
}
