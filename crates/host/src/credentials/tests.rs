//! The credentials here are generated, so that no scanner finds one in this file.

use super::*;
use crate::Redactor;

fn random(length: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| rng.alphanumeric()).collect()
}

fn ids(text: &str) -> Vec<&'static str> {
    find(text).iter().map(|credential| credential.kind.id).collect()
}

fn pem(label: &str, lines: &[String]) -> String {
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----", lines.join("\n"))
}

#[test]
fn every_kind_of_token_is_found_and_hidden() {
    for (id, token) in [
        ("github-token", format!("ghp_{}", random(36))),
        ("github-token", format!("github_pat_{}_{}", random(22), random(59))),
        ("github-token", format!("ghs_4242_eyJ{}.{}-_{}.{}", random(33), random(90), random(70), random(86))),
        ("github-token", format!("ghs_{}", random(36))),
        ("aws-access-key", format!("AKIA{}", random(16).to_uppercase())),
        ("bedrock-key", format!("ABSKQmVkcm9ja0FQSUtleS{}==", random(108))),
        ("google-api-key", format!("AIza{}", random(35))),
        ("google-client-secret", format!("GOCSPX-{}", random(28))),
        ("slack-token", format!("xoxb-{}-{}-{}", 581_203_947_716_u64, 903_817_264_550_u64, random(24))),
        ("slack-webhook", format!("hooks.slack.com/services/T04KQ7/B09ZL2/{}", random(24))),
        ("stripe-key", format!("sk_live_{}", random(99))),
        ("stripe-key", format!("whsec_{}", random(32))),
        ("npm-token", format!("npm_{}", random(36))),
        ("anthropic-key", format!("sk-ant-api03-{}", random(95))),
        ("openai-key", format!("sk-proj-{}", random(156))),
        ("openai-key", format!("sk-{}", random(48))),
        ("openrouter-key", format!("sk-or-v1-{}", "9f3c71e0a85d24b6".repeat(4))),
        ("groq-key", format!("gsk_{}", random(52))),
        ("xai-key", format!("xai-{}", random(80))),
        ("hugging-face-token", format!("hf_{}", random(34))),
    ] {
        for (before, after) in [("", ""), ("key = \"", "\";"), ("a\\n", "\r\n"), ("é https://", "@host")] {
            let text = format!("{before}{token}{after}");
            assert_eq!(ids(&text), [id], "{text}");
            assert_eq!(
                Redactor::redact_patterns(&text),
                format!("{before}[redacted {}]{after}", find(&text)[0].kind.name)
            );
        }
    }
}

#[test]
fn an_aws_secret_is_known_by_its_label() {
    let secret = random(40);
    assert_eq!(
        Redactor::redact_patterns(&format!("secretAccessKey: '{secret}',")),
        "secretAccessKey: '[redacted AWS secret key]',"
    );
    assert_eq!(ids(&format!("AWS_SECRET_ACCESS_KEY={secret}")), ["aws-secret-key"]);
    assert_eq!(ids(&format!("checksum = {secret}")), [""; 0]);
}

#[test]
fn examples_and_placeholders_are_not_credentials() {
    for text in [
        ["AKIA", "IOSFODNN7EXAMPLE"].concat(),
        ["gho_", "16C7e42F292c6912E7710c838347Ae178B4a"].concat(),
        format!("ghp_{}", "x".repeat(36)),
        ["ghp_", "1234567890abcdefghijklmnopqrstuvwxyz"].concat(),
        format!("sk-proj-your-key-goes-here-{}", random(30)),
        format!("{}AIza{}", random(9), random(60)),
        format!("task-{}", random(48)),
        pem("PRIVATE KEY", &["...".into()]),
        pem("CERTIFICATE", &[random(64)]),
    ] {
        assert_eq!(ids(&text), [""; 0], "{text}");
    }
}

#[test]
fn a_private_key_is_hidden_however_it_is_written() {
    let body = [random(64), random(65), random(12)];
    let key = pem("RSA PRIVATE KEY", &body);
    for line_break in ["\n", "\r\n", "\\n", "\n+", "\n    /// ", "\\n\" +\n  \""] {
        let text = key.replace('\n', line_break);
        assert_eq!(ids(&text), ["private-key"]);
        let hidden = pem("RSA PRIVATE KEY", &vec!["[redacted private key]".to_owned(); 3]);
        assert_eq!(Redactor::redact_patterns(&text), hidden.replace('\n', line_break));
    }
}

#[test]
fn an_aws_secret_may_stand_on_the_line_after_its_name() {
    assert_eq!(
        ids(&format!("- name: AWS_SECRET_ACCESS_KEY\n  value: \"{}\"", random(40))),
        ["aws-secret-key"]
    );
}

#[test]
fn a_colour_code_does_not_hide_a_token() {
    let token = format!("ghp_{}", random(36));
    for code in ["\x1b[32m", "\x1b[m\x1b[K", "\x1b(B", r"\u001b[1;32m"] {
        assert_eq!(
            Redactor::redact_patterns(&format!("{code}{token}")),
            format!("{code}[redacted GitHub token]")
        );
    }
    assert!(ids(&format!("32m{token}")).is_empty());
}

#[test]
fn every_pattern_compiles_and_captures_its_secret() {
    for kind in kinds::TOKENS {
        assert!(kind.compile().captures_len() > 1, "{}", kind.id);
    }
}

#[test]
fn a_checksum_is_verified_and_a_token_is_hidden_even_if_it_is_wrong() {
    let part = "q8Zr3LmV0p";
    for token in [
        format!("ghp_{}2pigpr", part.repeat(3)),
        format!("npm_{}2pigpr", part.repeat(3)),
        format!("glpat-{}.01.0u137r365", part.repeat(3)),
        format!("ATATT3{}=C0F9A785", part.repeat(12)),
        format!("glsa_{}Xa_97e7da2d", part.repeat(3)),
    ] {
        assert_eq!(find(&token)[0].has_valid_checksum, Some(true), "{token}");
        let altered = token.replacen('q', "w", 1);
        assert_eq!(find(&altered)[0].has_valid_checksum, Some(false), "{token}");
        assert!(!Redactor::redact_patterns(&altered).contains(part));
    }
    for without in [format!("glpat-{}", random(20)), format!("ghr_{}", random(76))] {
        assert_eq!(find(&without)[0].has_valid_checksum, None);
    }
}

#[test]
fn a_prefix_that_starts_a_line_of_a_private_key_is_not_a_second_credential() {
    let key = pem("PRIVATE KEY", &[random(64), format!("AIza{}", random(60))]);
    assert_eq!(ids(&key), ["private-key"]);
}

#[test]
fn a_key_is_known_by_its_name_however_it_is_assigned() {
    for (name, id) in [("AWS_SECRET_ACCESS_KEY", "aws-secret-key"), ("COHERE_API_KEY", "cohere-key")] {
        let found = |form: &str| ids(&form.replace("NAME", name).replace('%', &random(40)));
        for form in [
            "NAME: Final[str] = '%'",
            "const NAME: &'static str = \"%\";",
            "const NAME: string =\n  '%'",
            "var NAME string = `%`",
            "process.env.NAME || '%'",
            "os.getenv('NAME', '%')",
            "os.getenv('NAME') or '%'",
            "config('NAME', default='%')",
            "${NAME:-%}",
            "{\"name\": \"NAME\", \"value\": \"%\"}",
            "\"name\": \"NAME\",\r\n  \"value\": \"%\"",
            "<add key=\"NAME\" value=\"%\" />",
            "- name: NAME\n  value: %",
        ] {
            assert_eq!(found(form), [id], "{form}");
        }
        for form in ["NAME=\ncommit=%", "NAME = load()\n%", "f(NAME, commit='%')"] {
            assert_eq!(found(form), [""; 0], "{form}");
        }
    }
}

#[test]
fn a_managed_databases_password_may_hold_any_sign_but_is_no_template() {
    for form in [
        "mysql://app:PW@db.c9k.rds.amazonaws.com/a",
        "jdbc:mysql://db.c9k.rds.amazonaws.com/a?password=PW&b=c",
    ] {
        for sign in ["$", "*", "@", "#", "%24"] {
            let text = form.replace("PW", &[random(5), random(6)].join(sign));
            assert_eq!(Redactor::redact_patterns(&text), form.replace("PW", "[redacted database password]"));
        }
        for template in ["$DB_PASSWORD", "${db.password}", "{quote(word)}", "%(password)s", "********"] {
            assert_eq!(ids(&form.replace("PW", template)), [""; 0], "{template}");
        }
    }
}

#[test]
fn only_the_private_lines_of_a_putty_key_are_hidden() {
    let file =
        |key: &str| format!("Public-Lines: 1\n{}\nPrivate-Lines: 1\n{key}\nPrivate-MAC: 9f3c", random(64));
    assert_eq!(Redactor::redact_patterns(&file(&random(48))), file("[redacted private key]"));
}
