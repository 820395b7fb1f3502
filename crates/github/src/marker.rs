//! The HTML comments that identify one of Visor's comments. The TypeScript Visor wrote the same ones.

use crate::encode_segment;

const OPENING: &str = "<!-- visor-comment-id:";

pub fn wrap(id: &str, body: &str) -> String {
    let id = escape_id(id);
    format!("{OPENING}{id} -->\n{body}\n<!-- /visor-comment-id:{id} -->")
}

/// True if `body` starts with the marker for `id`. A marker further down does not count, because other
/// workflows write under the same login and may quote what a stranger wrote.
pub fn names(body: &str, id: &str) -> bool {
    body.starts_with(OPENING) && id_of(body).is_some_and(|found| found == escape_id(id))
}

/// Returns the id in the first marker that begins a line.
pub fn id_of(body: &str) -> Option<&str> {
    let rest = body.lines().find_map(|line| line.strip_prefix(OPENING))?;
    Some(rest.split_once(" -->")?.0)
}

/// Percent-encodes the characters that could end the HTML comment or its line.
fn escape_id(id: &str) -> String {
    let spell = |c: char| match c {
        '<' | '>' | '\n' | '\r' => encode_segment(&c.to_string()),
        _ => c.to_string(),
    };
    id.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_matched_whole() {
        let body = wrap("visor-thread-review-a/b#71", "text");
        assert!(names(&body, "visor-thread-review-a/b#71"));
        assert!(!names(&body, "visor-thread-review-a/b#7"));
    }

    #[test]
    fn a_quoted_marker_names_nothing() {
        assert_eq!(id_of("/review\n> <!-- visor-comment-id:x -->"), None);
        assert!(!names(&format!("Thanks for:\n{}", wrap("review", "echoed")), "review"));
        assert!(!names(&wrap("answer", &wrap("review", "quoted")), "review"));
    }

    #[test]
    fn an_id_cannot_end_its_marker() {
        let body = wrap("a --> b\nc", "text");
        assert!(body.starts_with("<!-- visor-comment-id:a --%3E b%0Ac -->\n"));
        assert!(names(&body, "a --> b\nc"));
    }
}
