//! Tells tests, their fixtures and examples from the product, by the words in a path or a name.
//!
//! The lists hold lower-case words, separated by spaces.

use regex::regex;

/// Words that mark a test or an example, besides those that start or end with `test`.
const TEST_WORDS: &str = "bench benches benchmark benchmarks bogo conformance cypress demo demos dummy e2e \
    example examples fake fakes fixture fixtures fuzz fuzzer fuzzers fuzzing golden mock mockdata mocks \
    playground playwright regress sample sampledata samples snakeoil spec specs stub stubs tutorial tutorials \
    tst wycheproof jmh microbench microbenchmarks";
/// The starts of words that begin with `test` and are not about tests.
const OTHER_STARTS: &str = "testam testim testflight testnet";
/// Words that end with `test`, and are not about tests. `ttest` covers `attest`, `hottest` and the like.
const OTHER_ENDINGS: &str = "latest contest protest detest ttest pentest speedtest greatest fastest shortest \
    smartest ghtest softest strictest quietest neatest sweetest cutest remotest";
/// Packages of tests whose names end like one of [`OTHER_ENDINGS`].
const TEST_ENDINGS: &str = "unittest clienttest sockettest transporttest nettest requesttest scripttest certtest \
    jwttest gittest resttest roottest agenttest";
/// Folders that hold the inputs and expected outputs of tests, wherever they are.
const FIXTURE_WORDS: &str = "fixture fixtures golden testcases testdata testfiles testfixtures";
/// Folders that hold such data if they are among tests.
const DATA_FOLDERS: &str =
    "assets cases corpus data expected files input inputs res resources samples snapshots";
const DATA_EXTENSIONS: &str = "diff expected golden in input out output patch snap stderr stdout txt txtar";

/// True if the file is part of a test, a test's helpers or data, or an example.
pub(super) fn is_test_path(path: &str) -> bool {
    // What is below `src/main/` ships, whatever its package is called.
    let path = regex!(r"(?:^|/)src/(?:main|[a-z]+Main)/").split(path).next().unwrap_or_default();
    // These hold a word for tests or examples by chance.
    let by_chance = regex!(
        r"(?x-u)
          [a-z0-9.-]+\.(?:com|org|net|io|dev|app|ai|co|cloud|de|eu|fr|uk|us)(?:[./]|$)  # A host's name.
        | \b(?:com|org)/example/                                                        # Java's default package.
        | api[/_-]specs?/ | \.spec$                                                     # A specification."
    );
    // These mark tests only in their place. Elsewhere `integration` may be one with a vendor, and `qa` a deployment.
    let by_place = regex!(
        r"(?x-u)
          ^(?:t|integration|acceptance|qa)/
        | (?:^|/)(?:src/it|(?:features|spec)/(?:support|step_definitions)|__snapshots__|Specs?|\.storybook)(?:/|$)
        | [a-z0-9]IT(?:Case)?\.(?:java|kt|scala|groovy)$
        | \.(?:cy|stories|story)\.[a-z]+$"
    );
    // In these languages, `PaySpec` is a test. In others it is more often a specification.
    let has_specs = [".scala", ".groovy", ".kt", ".swift", ".hs"].iter().any(|ending| path.ends_with(ending));
    let is_product_spec = |word: &str| matches!(word, "Spec" | "Specs") && !has_specs;
    by_place.is_match(path)
        || words(&by_chance.replace_all(path, "/")).any(|word| is_test_word(word) && !is_product_spec(word))
}

/// True if the file is a page of a manual: prose in a folder such as `docs/`.
pub(super) fn is_manual_path(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    folders.split('/').any(|folder| is_among(folder, "doc docs documentation"))
        && name.rsplit_once('.').is_some_and(|(_, extension)| is_among(extension, "adoc markdown md mdx rst"))
}

/// True if the file is data that a test reads, rather than code that it runs.
pub(super) fn is_fixture_path(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_data = folders.split('/').any(|folder| is_among(folder.trim_matches('_'), DATA_FOLDERS))
        || name.rsplit_once('.').is_some_and(|(_, extension)| is_among(extension, DATA_EXTENSIONS));
    words(&folders.replace("test-", "test").replace("test_", "test"))
        .any(|word| is_among(word, FIXTURE_WORDS))
        || (is_data && is_test_path(path))
}

/// True if a name such as `testServerKey` or `SAMPLE_KEY` belongs to a test or an example.
pub(super) fn is_test_name(name: &str) -> bool {
    // A `keySpec` is Java's description of a real key.
    words(name).any(|word| is_test_word(word) && !is_among(word, "spec specs"))
}

fn is_test_word(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let stem = word.strip_suffix("ing").or(word.strip_suffix('s')).unwrap_or(&word);
    let ends_like = |list: &str| list.split(' ').any(|ending| stem.ends_with(ending));
    is_among(&word, TEST_WORDS)
        || (word.starts_with("test") && !OTHER_STARTS.split(' ').any(|start| word.starts_with(start)))
        || (stem.ends_with("test") && !ends_like(OTHER_ENDINGS))
        || ends_like(TEST_ENDINGS)
        || ends_like("testutil testdata testhelper")
}

pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// Splits `a_b`, `a-b`, `aB` and `ABc` into two words. Digits end a word, except in `e2e`.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|c: char| !c.is_ascii_alphanumeric());
    let parts = runs.flat_map(|run| run.split(move |c: char| c.is_ascii_digit() && !is_among(run, "e2e")));
    parts.flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let bytes = rest.as_bytes();
            let starts_word = |at: &usize| {
                let is_before_lower = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
                bytes[*at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || is_before_lower)
            };
            let word;
            (word, rest) = rest.split_at((1..bytes.len()).find(starts_word).unwrap_or(bytes.len()));
            (!word.is_empty()).then_some(word)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_all(paths: &str, holds: impl Fn(&str) -> bool) {
        let wrong: Vec<_> = paths.split(' ').filter(|path| !holds(path)).collect();
        assert!(wrong.is_empty(), "{wrong:?}");
    }

    #[test]
    fn tests_are_known_by_the_names_that_each_language_gives_them() {
        assert_all(
            "shoptest/a.key testutil/a.key internal/testcerts/a.go httptest/a.go a_test.go conftest.py \
             src/androidTest/a.pem src/testFixtures/a Pay.UnitTests/a.pem TLSTests/a PayTest.kt PaySpec.scala \
             __mocks__/a.js __fixtures__/a a.spec.ts spec/a.rb t/certs/a e2e/a E2E/a unittests/a testsuite/a \
             test2/a integration/a examples/a Samples/a fuzz/a microbench/a benches/a clienttest/a __snapshots__/a.snap \
             src/it/resources/a PayIT.java features/support/a tst/a qa/a a.cy.ts a.stories.tsx api/spec/support/a \
             api_spec.rb testdata/example.com.key examples/shop/src/main/A.java src/test/java/com/example/A.java",
            is_test_path,
        );
    }

    #[test]
    fn other_words_that_hold_test_are_not_tests() {
        assert_all(
            "latest/a.key deploy/Latest/a releaselatest/a contest/a contests/a attestation/a attest/a attesting/a \
             protest/a fastest/a greatest/a testimonials/a testament/a testnet/a PodSpec.java inspect/a \
             src/integration/a src/t/a db/snapshots/a democracy/a é/a src/main/java/com/example/demo/A.java \
             src/com/example/A.java certs/test.acme.io.key deploy/example.com/a.pem api/spec/a.json rpm/app.spec \
             deploy/qa/a.key locales/it/a AUDIT.java",
            |path| !is_test_path(path),
        );
    }

    #[test]
    fn a_fixture_is_data_and_not_the_code_of_a_test() {
        assert_all(
            "a/testdata/a.go tests/fixtures/a.py test-data/a.c test_data/a tests/data/a src/test/resources/A.java \
             tests/a.txt __snapshots__/a.js.snap",
            is_fixture_path,
        );
        assert_all("tests/test_a.py a_test.go tests/package.json data/a.txt", |path| !is_fixture_path(path));
    }
}
