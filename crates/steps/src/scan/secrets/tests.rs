//! Which credentials block. Each is put together here, so that no scanner finds one in this file.

use crate::scan::tests::new_file;

const RANDOM: &str =
    "q8Zr3LmV0pXa7Kd2Ws9TbY4nJ6cHf1GuB5xRk8PzM3vNw7QyD2jFh9SgC4tLp6XeZ1mKb5VrT8nWq3Yd7HsG2fJc9BxU4z";

/// Returns the severities of the findings in a new file, with `$` in `text` standing for `token`.
fn rated(path: &str, text: &str, token: &str) -> String {
    let findings = new_file(path, &text.replace('$', token));
    findings.iter().filter_map(|finding| finding.split(' ').nth(1)).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_rated(expected: &str, path: &str, token: &str, texts: &[&str]) {
    for text in texts {
        assert_eq!(rated(path, text, token), expected, "{text}");
    }
}

fn random(prefix: &str, length: usize) -> String {
    format!("{prefix}{}", &RANDOM[..length])
}

#[test]
fn a_valid_checksum_blocks_everywhere_and_a_wrong_one_only_outside_tests() {
    let valid = ["ghp_", &"q8Zr3LmV0p".repeat(3), "2pigpr"].concat();
    assert_rated("critical", "tests/a.py", &valid, &["T = '$'", "FAKE_TOKEN = '$' # revoked"]);
    let wrong = random("ghp_", 36);
    assert_rated("info", "tests/a.py", &wrong, &["T = '$'"]);
    assert_rated("critical", "src/a.py", &wrong, &["T = '$'", "FAKE_TOKEN = '$' # made up"]);
}

#[test]
fn a_token_without_a_checksum_blocks_in_tests_unless_it_is_shown_to_be_made_up() {
    let key = random("sk_live_", 24);
    let real = [
        "TEST_KEY = '$'",
        "mock.patch('app.KEY', '$')",
        "mock_client = Client('$')",
        "get('https://example.com/?key=$')",
        "fake = 'a'\n'$'",
        "# real key, not a fake\nkey = '$'",
        "key = '$' # This isn't a dummy",
        "# TODO: replace with a dummy key before commit\nkey = '$'",
        "key = '$' # must be revoked",
        "# Renew it when it has expired.\nkey = '$'",
    ];
    assert_rated("critical", "tests/a.py", &key, &real);
    let fake =
        ["fakeKey := \"$\"", "INVALID_KEY =\n  '$'", "// A revoked key\nk = '$'", "k = '$' # Not real"];
    assert_rated("info", "tests/a.py", &key, &fake);
    for typed in [random("sk_live_fake", 20), random("sk_live_1234567", 20), random("sk_live_q8Zr3LmV", 20)] {
        assert_rated("info", "tests/a.py", &typed, &["k = '$'"]);
        assert_rated("critical", "a.py", &typed, &["k = '$'"]);
    }
    assert_rated(
        "info",
        "a_test.go",
        &["whsec_", "bm90aGluZyB0byBzZWUgaW4gdGhpcyBvbmUgaGVyZQ=="].concat(),
        &["$"],
    );
}

#[test]
fn a_private_key_is_for_tests_only_if_its_own_name_or_module_says_so() {
    let key = format!("-----BEGIN {} KEY-----\n{}\n", "PRIVATE", &RANDOM[..64]);
    let for_tests = ["var testKey = []byte(`$", "String DUMMY_KEY =\n  \"$", "#[cfg(test)]\nmod checks {\n$"];
    assert_rated("info", "a.rs", &key, &for_tests);
    let real =
        ["mod tests;\n$", "{\"email\":\"a@example.com\",\"key\":\"$", "latestKey = `$", "keySpec = `$"];
    assert_rated("critical", "a.rs", &key, &real);
}

#[test]
fn a_google_key_is_public_only_in_the_settings_of_a_client() {
    let key = random("AIza", 35);
    let public = [
        "const settings = {\n  apiKey: '$',\n  authDomain: 'a.firebaseapp.com',\n}",
        "initializeApp({apiKey:\"$\"})",
        "NEXT_PUBLIC_FIREBASE_API_KEY=$",
        "VITE_GOOGLE_MAPS_KEY=$",
        "<script src=\"https://maps.googleapis.com/maps/api/js?v=3&key=$\">",
        "<meta-data android:name=\"com.google.android.geo.API_KEY\"\n  android:value=\"$\"/>",
    ];
    assert_rated("", "app/a", &key, &public);
    let secret = [
        "VITE_GEMINI_API_KEY=$",
        "FIREBASE_SERVER_KEY=$",
        "MAPS_KEY=$",
        "FIREBASE_AUTH_DOMAIN=a.firebaseapp.com\nGOOGLE_API_KEY=$",
        "initializeApp({authDomain: 'a'});\nnew GoogleGenAI({apiKey: '$'})",
        "get('https://maps.googleapis.com/maps/api/geocode/json?key=$')",
    ];
    assert_rated("critical", "app/a", &key, &secret);
}

#[test]
fn an_aws_key_id_is_harmless_in_a_signature_and_as_a_word() {
    let id = ["AKIA", "Q7ZR3LMV2PXA6KD4"].concat();
    let signed =
        ["?X-Amz-Credential=$%2F20260101%2Feu", "Credential=$/20260101/", "?AWSAccessKeyId=$&Signature=a"];
    assert_rated("", "a.md", &id, &signed);
    assert_rated("critical", "a.md", &id, &["$", "AWSAccessKeyId=$", &format!("$/{}", &RANDOM[..40])]);
    assert_rated("", "a.html", &id, &["<input name=\"AWSAccessKeyId\" value=\"$\">"]);
    assert_rated("critical", "web.config", &id, &["<add key=\"AWSAccessKeyId\" value=\"$\"/>"]);
    let word = ["ASIA", "PACIFICSOUTHEAST"].concat();
    assert_rated("", "a.py", &word, &["AWS_REGION = '$'"]);
    assert_rated("critical", "a.py", &word, &["AWS_ACCESS_KEY_ID = '$'"]);
}

#[test]
fn words_hashes_and_base64_are_not_tokens() {
    for words in [
        ["ghp_", "PersonalTokenForTheReadme00000000000"].concat(),
        ["sk-admin-", "navigation-sidebar-collapsed-container-wide"].concat(),
        ["glpat-", "insert-the-token-here"].concat(),
    ] {
        assert_rated("", "a.md", &words, &["$"]);
    }
    let (key, line) = (random("AIza", 60), &RANDOM[20..84]);
    let (inline, wrapped) = (format!("base64,{line}/$+{line}"), format!("{line}\n$\n"));
    assert_rated("", "a.lock", &key, &["\"integrity\": \"sha512-$==\"", &inline, &wrapped]);
    assert_rated("critical critical", "a.txt", &key, &["$\n$\n"]);
    assert_rated(
        "critical",
        "a.txt",
        &key,
        &["https://host/a/rather/long/path/that/leads/to/the/service/v1/$"],
    );
    let hash = ["key-", "9f3c71e0a85d24b6", "e07b5a1c93f8d462"].concat();
    assert_rated("", "a.yml", &hash, &["restore: $", "api: cache-$"]);
    assert_rated("critical", "a.yml", &hash, &["MAILGUN: $"]);
}

#[test]
fn the_key_of_an_emulator_is_not_a_leak() {
    let emulator = ["Eby8vdM02xNOcqFlqUwJ", &RANDOM[..66], "=="].concat();
    assert_rated("", "compose.yml", &emulator, &["AccountKey=$;"]);
    assert_rated("critical", "compose.yml", &random("", 86), &["AccountKey=$==;"]);
}

#[test]
fn a_lowered_finding_says_why() {
    let text = format!("k = '{}' # revoked", random("sk_live_", 24));
    let found = super::check(&visor_change::ChangedFile::added("tests/a.py", text.as_bytes()));
    assert!(found[0].message.ends_with("its comment says that it does not work."), "{}", found[0].message);
}

#[test]
fn a_key_in_a_manual_is_a_warning_and_one_that_google_issued_blocks_everywhere() {
    let key = format!("-----BEGIN {0} KEY-----\\n{1}\\n-----END {0} KEY-----", "PRIVATE", &RANDOM[..64]);
    assert_rated("warning", "docs/tls.md", &key, &["$"]);
    assert_rated("critical", "README.md", &key, &["$"]);
    assert_rated("critical", "docs/deploy.pem", &key, &["$"]);
    let account = |id: &str, project: &str| {
        let address = format!("ci@{project}.iam.gserviceaccount.com");
        format!(r#"{{"private_key_id": "{id}", "private_key": "$", "client_email": "{address}"}}"#)
    };
    let id = "9f3c71e0a85d24b6e07b5a1c93f8d46271c0e5a9";
    assert_rated("critical", "tests/sa.json", &key, &[&account(id, "shop")]);
    assert_rated("info", "tests/sa.json", &key, &[&account("1", "shop"), &account(id, "fake-project")]);
}

#[test]
fn a_manuals_database_url_is_not_a_leak() {
    let url = |host: &str| format!("postgres://app:$@{host}.rds.amazonaws.com/example");
    let password = random("", 16);
    assert_rated("critical", "a.md", &password, &[&url("db.c9k")]);
    assert_rated("", "a.md", &password, &[&url("db.example"), &url("db.123456789012.us-east-1")]);
    for sample in ["mypassword", "MySecret123", "AbC123dEf"] {
        assert_rated("", "a.md", sample, &[&url("db.c9k")]);
    }
}

#[test]
fn a_token_that_opens_little_by_itself_is_a_warning() {
    let id = ["SK", "9f3c71e0a85d24b6", "e07b5a1c93f8d462"].concat();
    assert_rated("warning", "a.py", &id, &["sid = '$'"]);
    assert_rated("warning critical", "a.py", &id, &[&format!("Client('$', '{}')", random("", 32))]);
    let signature = random("sv=2022-11-02&sig=", 43) + "%3D";
    assert_rated("warning", "a.py", &signature, &["https://a.blob.core.windows.net/b?sp=r&$"]);
    assert_rated(
        "critical",
        "a.py",
        &signature,
        &["https://a.blob.core.windows.net/b?sp=rw&se=2999-01-01&$"],
    );
    assert_rated("", "a.py", &signature, &["https://a.blob.core.windows.net/b?sp=rw&se=2020-01-01&$"]);
}
