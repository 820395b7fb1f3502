use serde_json::json;

use super::*;

#[test]
fn credentials_are_masked_and_other_values_are_not() {
    let env =
        Environment::from_iter([("GH_TOKEN", "abcdefgh12"), ("HOME", "/home/user"), ("A_TOKEN", "true")]);
    assert_eq!(Redactor::for_environment(&env).mask("abcdefgh12 /home/user true"), "*** /home/user true");
}

fn masked(name: &str, value: &str, text: &str) -> String {
    Redactor::for_environment(&Environment::from_iter([(name, value)])).mask(text).into_owned()
}

#[test]
fn the_usual_names_of_secrets_are_known() {
    let names = "DB_PASS JWT_KEY PGPASSWORD MYSQL_PWD npm_config__authToken npm_config_//host/:_auth \
        SENTRY_DSN GH_PAT GPG_PASSPHRASE apiKey API_KEY_2 AWS_BEARER_TOKEN_BEDROCK";
    for name in names.split(' ') {
        assert_eq!(masked(name, "plainletters", "a plainletters"), "a ***", "{name}");
    }
    for name in ["STRIPE_KEY", "SECRET_KEY_BASE", "TOKEN_PROD", "HASH_SALT", "SLACK_WEBHOOK_URL"] {
        assert_eq!(masked(name, "q8Zr3LmV0pXa", "q8Zr3LmV0pXa"), "***", "{name}");
    }
    assert_eq!(masked("DB_PASS", "k7wq2z", "k7wq2z"), "***");
}

#[test]
fn harmless_values_stay_readable() {
    for (name, value) in [
        ("PWD", "/tmp/q8Zr3LmV0pXa"),
        ("GIT_ASKPASS", "ask-the-user"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-q8Zr3LmV0pXa/agent"),
        ("SSH_KEY", "/home/mia/.ssh/id_rsa"),
        ("TOKEN_URL", "https://id.example/q8Zr3LmV0pXa"),
        ("TABLE_KEY", "created_at"),
        ("CACHE_KEY", "linux-9f3c71e0a85d"),
        ("MAX_TOKENS", "10000000"),
        ("DB_PASS", "postgres"),
        ("USE_AUTH", "disabled"),
        ("GIT_CONFIG_KEY_0", "safe.directory"),
        ("REGISTRY", "https://npm.example:8443/packages/@scope"),
        ("REMOTE", "ssh://git@git.example/a"),
    ] {
        assert_eq!(masked(name, value, value), value, "{name}");
    }
}

#[test]
fn a_password_inside_a_variable_is_masked_wherever_it_appears() {
    for (value, text, expected) in [
        ("pg://app:s%40fe-words@db/a", "s%40fe-words s@fe-words", "*** ***"),
        ("pg://app:un/esc@ped#@db/a", "pg://app:un/esc@ped#@db/a", "pg://app:***@db/a"),
        ("redis://:abc@cache", "abc redis://:abc@cache", "abc redis://:***@cache"),
        ("https://q8Zr3LmV0pXa@host/a", "q8Zr3LmV0pXa", "***"),
        (
            "jdbc:pg://db/a?user=application&password=plainletters",
            "application plainletters",
            "application ***",
        ),
        ("Server=db;Pwd=plainletters;", "plainletters", "***"),
    ] {
        assert_eq!(masked("STORE", value, text), expected, "{value}");
    }
}

#[test]
fn the_password_of_any_url_is_masked_and_a_template_is_not() {
    let redactor = Redactor::default();
    assert_eq!(redactor.mask("a://é:k7wq2z@h, 'b://:P@ss@h/x'"), "a://é:***@h, 'b://:***@h/x'");
    let harmless = "a://u:${PW}@h a://u:%s@h a://u:password@h a://u:PASSWORD@h a://h:80/a@b a://h:80,b@c";
    assert_eq!(redactor.mask(harmless), harmless);
}

#[test]
fn a_password_is_masked_in_every_usual_form_of_address() {
    for form in [
        "jdbc:mysql://db/a?user=a&password=PW&ssl=1",
        "jdbc:sqlserver://db:1433;Password=PW;a=b",
        "dsn=app:PW@tcp(db:3306)/a",
        "mysql://app:PW@tcp(db)/a",
        r"https:\/\/u:PW@h\/a",
    ] {
        assert_eq!(Redactor::default().mask(&form.replace("PW", "k7wq2z")), form.replace("PW", "***"));
    }
    for password in ["k7/wq2z", "k7#wq2z", "k7?wq2z", "k7*(wq2z", "$Zk71wq2z", "%40k7wq", "*k7wq2z"] {
        assert_eq!(Redactor::default().mask(&format!("pg://u:{password}@db/a")), "pg://u:***@db/a");
    }
}

#[test]
fn what_only_looks_like_a_password_stays() {
    let text = "docker://alpine:3.18@sha256:ab %s:%s@tcp(%s) a://h/?password=${PW}&pwd=$PW2 a://u:#{pw1}@h \
                a://h:80?to=a1@b a://h:$PORT/v1/@me a://[::1]:80/a1@b file://C:/u1/a@b a://[^:]+:[^@]+@";
    assert_eq!(masked("IMAGE", "docker://alpine:3.18@sha256:ab", text), text);
}

#[test]
fn a_key_is_masked_however_its_lines_are_joined() {
    let redactor = Redactor::default();
    redactor.clone().add("-----BEGIN KEY-----\r\nfirstline1\r\nsecondline\r\n-----END KEY-----");
    assert_eq!(
        redactor.mask(r"-----BEGIN KEY-----\nfirstline1\nsecondline"),
        r"-----BEGIN KEY-----\n***\n***"
    );
}

#[test]
fn keys_and_nested_values_are_masked() {
    let redactor = Redactor::default();
    redactor.add("abcdefgh12");
    let mut value = json!({"abcdefgh12": [{"a": "x abcdefgh12"}]});
    redactor.mask_json(&mut value);
    assert_eq!(value, json!({"***": [{"a": "x ***"}]}));
}

#[test]
fn masking_hides_known_secrets_and_redacting_also_hides_recognised_ones() {
    let redactor = Redactor::default();
    redactor.add("abcdefgh12");
    let token = ["npm_", "q8Zr3LmV0pXa7Kd2Ws9TbY4nq8Zr3LmV0pXa"].concat();
    let text = format!("abcdefgh12 {token}");
    assert_eq!(redactor.mask(&text), format!("*** {token}"));
    assert_eq!(redactor.redact(&text), "*** [redacted npm token]");
    assert_eq!(Redactor::redact_patterns(&text), "abcdefgh12 [redacted npm token]");

    let mut value = json!({"abcdefgh12": [text]});
    redactor.redact_json(&mut value);
    assert_eq!(value, json!({"***": ["*** [redacted npm token]"]}));
}

#[test]
fn a_marker_that_the_code_already_had_is_not_added() {
    assert!(Redactor::has_marker("key = '[redacted npm token]'") && !Redactor::has_marker("a ** b"));
    assert!(Redactor::adds_marker("key = 'x'", "key = '***'"));
    assert!(Redactor::adds_marker("key = 'x'", "key = '[redacted]'"));
    assert!(!Redactor::adds_marker("/*** a", "/*** b"));
}
