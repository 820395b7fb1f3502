//! Recognises credentials that are meant to be seen, although others of their shape are secret.

use chrono::Utc;
use regex::regex;

use super::excerpt::Excerpt;
use crate::scan::test_code::{is_among, words};

/// Parts of the keys that emulators have built in, and that manuals print.
const WELL_KNOWN: &[(&str, &str)] = &[
    ("azure-storage-key", "Eby8vdM02xNOcqFlqUwJ"), // The storage emulator, Azurite.
    ("azure-storage-key", "C2y6yDjf5/R+ob0N8A7C"), // The emulator of Cosmos DB.
    ("database-password", "D1fficultP"),           // MongoDB's manual.
    ("database-password", "AbC123dEf"),            // Neon's manual.
    ("grafana-token", "yscW25imSKJIuav8zF37"),
    ("private-key", "MIIEogIBAAKCAQEA6NF8iallvQVp22WDkTky"), // Vagrant's insecure key.
    ("stripe-key", "MfKQ9r8GKYqrTwjUPD8I"),                  // The example of Standard Webhooks.
    ("supabase-key", "N7UND0UgjKTVK-Uodkm0"),                // Supabase's local stack.
    // Its JWTs are issued by `supabase-demo`, which has three forms in Base64.
    ("supabase-key", "c3VwYWJhc2UtZGVtb"),
    ("supabase-key", "N1cGFiYXNlLWRlbW"),
    ("supabase-key", "zdXBhYmFzZS1kZW1v"),
    ("telegram-token", "AAHdqTcvCH1vGWJxfSeo"),
];

/// Firebase's settings ship inside apps.
const FIREBASE_FILES: &[&str] = &["google-services", "googleservice-info", "firebase_options"];
/// The settings that stand beside the key in the configuration of a Firebase app, in lower case and without `_`.
const FIREBASE_SETTINGS: &[&str] = &[
    "authdomain",
    "messagingsenderid",
    "storagebucket",
    "firebaseconfig",
    "firebaseoptions",
    "initializeapp(",
    "mobilesdkappid",
    "gcmsenderid",
];
/// What precedes a key that a page or an app passes to Google Maps. The web services, which servers call, are absent.
const MAPS_CLIENTS: &[&str] = &[
    "/maps/api/js",
    "/maps/api/staticmap",
    "/maps/embed/",
    "com.google.android.geo.api_key",
    "com.google.android.maps.v2.api_key",
    "gmsservices.provideapikey",
    "googlemapsapikey=",
    "<apiprovider",
];
/// The words by which bundlers know the variables to put in a page, as in `NEXT_PUBLIC_` and `REACT_APP_`.
const BROWSER_WORDS: &str = "browser gatsby public react vite vue";
/// A key that is named after one of these costs money or opens data, even in a browser's variable.
const SECRET_WORDS: &str = "admin ai fcm gemini genai private secret server vertex";

pub(super) fn is_public(path: &str, kind: &str, excerpt: &Excerpt) -> bool {
    let is_well_known = WELL_KNOWN.iter().any(|(id, part)| *id == kind && excerpt.secret.contains(part));
    is_well_known
        || (kind == "azure-sas-token" && has_expired(excerpt))
        || (kind == "google-api-key" && is_client_key(path, excerpt))
        || (kind == "aws-access-key" && (is_in_signature(excerpt) || is_in_upload_form(excerpt)))
}

/// True if a Google API key is that of a Firebase app, or one that a browser or an app sends to Google Maps.
fn is_client_key(path: &str, excerpt: &Excerpt) -> bool {
    let name = excerpt.name();
    let is_named = |list: &str| words(name).any(|word| is_among(word, list));
    if is_named(SECRET_WORDS) {
        return false;
    }
    let file = path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let line = excerpt.line_before().to_ascii_lowercase();
    // An attribute in XML often has the key's name on the line above.
    let above = if line.contains("android:value") { excerpt.line_above() } else { "" }.to_ascii_lowercase();
    FIREBASE_FILES.iter().any(|start| file.starts_with(start))
        || is_named("firebase")
        || is_in_firebase_settings(excerpt)
        || (is_named("map maps") && is_named(BROWSER_WORDS))
        || MAPS_CLIENTS.iter().any(|client| line.contains(client) || above.contains(client))
}

/// True if the key is the field `apiKey` of an object that has Firebase's other settings.
fn is_in_firebase_settings(excerpt: &Excerpt) -> bool {
    let plain = |text: &str| text.to_ascii_lowercase().replace('_', "");
    let field = plain(excerpt.name());
    let is_api_key =
        field.split(|c: char| !c.is_alphanumeric()).any(|word| is_among(word, "apikey currentkey"));
    let before = plain(excerpt.before.rsplit(['}', ';']).next().unwrap_or_default());
    let after = plain(excerpt.after.split(['}', ';']).next().unwrap_or_default());
    is_api_key && FIREBASE_SETTINGS.iter().any(|setting| before.contains(setting) || after.contains(setting))
}

/// True if an AWS key id only says who signed a URL or a request. The secret key is not part of those.
fn is_in_signature(excerpt: &Excerpt) -> bool {
    let scope =
        ["/", "%2F", "%2f", "%252F", r"\/"].iter().find_map(|slash| excerpt.after.strip_prefix(slash));
    let date = scope.and_then(|scope| scope.as_bytes().get(..8));
    let is_signed =
        excerpt.line_before().contains("Signature=") || excerpt.line_after().contains("Signature=");
    date.is_some_and(|date| date.iter().all(u8::is_ascii_digit))
        || (excerpt.before.ends_with("AWSAccessKeyId=") && is_signed)
}

/// True if an AWS key id is the field of a form with which browsers upload to S3.
fn is_in_upload_form(excerpt: &Excerpt) -> bool {
    let start = excerpt.before.rsplit(['<', '>']).next().unwrap_or_default();
    let tag = [start, excerpt.after.split('>').next().unwrap_or_default()].concat().to_ascii_lowercase();
    let around = [excerpt.before, excerpt.after].concat().to_ascii_lowercase();
    let is_signed = around.contains("policy") && around.contains("signature");
    (tag.starts_with("input") && tag.contains("awsaccesskeyid"))
        || (excerpt.line_before().contains("AWSAccessKeyId") && is_signed)
}

/// True if the last day of a shared access signature has passed.
fn has_expired(excerpt: &Excerpt) -> bool {
    let (url, today) = (excerpt.url(), Utc::now().date_naive().to_string());
    regex!(r"(?-u)(?:\b|u0026)se=(\d{4}-\d\d-\d\d)").captures(&url).is_some_and(|end| end[1] < *today)
}
