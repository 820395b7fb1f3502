//! Filters for HTML, URLs, base64 and digests.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use minijinja::Value;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::regex;
use sha2::{Digest, Sha256};

use super::FilterCall;
use crate::error::Result;

const CGI: AsciiSet = NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const COMPONENT: AsciiSet = without(CGI, b"!'()*");
const URI: AsciiSet = without(COMPONENT, b";,/?:@&=+$#[]");

const fn without(set: AsciiSet, kept: &[u8]) -> AsciiSet {
    match kept {
        [first, rest @ ..] => without(set.remove(*first), rest),
        [] => set,
    }
}

pub fn apply(call: &FilterCall<'_>) -> Result<Option<Value>> {
    let text = match call.name {
        "escape" | "xml_escape" => escape(&call.text()?),
        "escape_once" => {
            let escaped_entity = regex!("&amp;([a-zA-Z]+;|#[0-9]+;)");
            escaped_entity.replace_all(&escape(&call.text()?), "&$1").into_owned()
        }
        "newline_to_br" => call.text()?.replace("\r\n", "\n").replace('\n', "<br />\n"),
        "strip_html" => strip_html(&call.text()?),
        "url_encode" => utf8_percent_encode(&call.text()?, &COMPONENT).to_string().replace("%20", "+"),
        "cgi_escape" => utf8_percent_encode(&call.text()?, &CGI).to_string().replace("%20", "+"),
        "uri_escape" => utf8_percent_encode(&call.text()?, &URI).to_string(),
        "url_decode" => percent_decode_str(&call.text()?.replace('+', " ")).decode_utf8_lossy().into_owned(),
        "base64" | "base64_encode" => STANDARD.encode(&*call.text()?),
        "base64_decode" => {
            let bytes =
                crate::decode_base64(&call.text()?).ok_or_else(|| call.error("its input is not base64"))?;
            String::from_utf8_lossy(&bytes).into_owned()
        }
        "sha256" => hex::encode(Sha256::digest(&*call.text()?)),
        "hmac_sha256" => {
            let mac = Hmac::<Sha256>::new_from_slice(call.text_argument(0)?.as_bytes())
                .map_err(|error| call.error(error))?;
            hex::encode(mac.chain_update(&*call.text()?).finalize().into_bytes())
        }
        _ => return Ok(None),
    };
    Ok(Some(text.into()))
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&#34;")
        .replace('\'', "&#39;")
}

fn strip_html(mut html: &str) -> String {
    let mut kinds = vec![("<script", "</script>"), ("<style", "</style>"), ("<!--", "-->"), ("<", ">")];
    let mut text = String::new();
    while let Some(start) = html.find('<') {
        text.push_str(&html[..start]);
        html = &html[start..];
        let Some(kind) = kinds.iter().position(|(opening, _)| html.starts_with(opening)) else { break };
        let (opening, closing) = kinds[kind];
        match html[opening.len()..].split_once(closing) {
            Some((_, rest)) => html = rest,
            // This kind of element is never closed in the rest of the text, so stop searching for it.
            None => drop(kinds.remove(kind)),
        }
    }
    text + html
}
