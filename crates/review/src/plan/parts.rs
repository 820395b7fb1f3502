//! Packs the diffs of a change into parts that each fit in a request, keeping related files together.

use visor_ai::{fitting_start, sent_size};

/// The bytes of the tags around a file's entry in `<files_summary>`.
const SUMMARY_ENTRY_BYTES: usize = 140;
/// With less room than this, a request could show nothing useful.
const LEAST_ROOM: usize = 400;
/// The bytes that a built-in step's request needs besides the change. At least this much is assumed for every
/// step, so that all steps split a change in the same places and share the vendor's prompt cache.
const USUAL_OVERHEAD: usize = 10_000;
/// Folder names that say what kind of file is inside, not its topic. Grouping related files ignores them.
const KIND_FOLDERS: [&str; 9] =
    ["src", "lib", "include", "main", "test", "tests", "__tests__", "spec", "specs"];

/// A file's diff, a slice of a long diff, or the summary of a part. The text is redacted and escaped.
#[derive(Clone)]
pub(crate) struct DiffPiece {
    /// The file's index in the change. A summary has none.
    pub file: Option<usize>,
    pub heading: String,
    pub body: String,
    /// The sort key. It is the same for a file, its header and its tests, and similar within a folder.
    topic: (String, String),
}

/// The pieces of the diff that one request shows.
pub(crate) struct RequestPart {
    pub pieces: Vec<DiffPiece>,
    /// The most bytes that the request's whole `<context>` may take.
    pub room: usize,
}

impl DiffPiece {
    pub fn of_file(index: usize, path: &str, heading: String, body: String) -> Self {
        Self { file: Some(index), heading, body, topic: topic(path) }
    }

    pub fn summary(heading: String, body: String) -> Self {
        Self { file: None, heading, body, topic: Default::default() }
    }

    pub fn size(&self) -> usize {
        self.frame() + sent_size(&self.body)
    }

    /// Returns the bytes that the piece takes besides its body. Its path is sent twice: in the heading and in
    /// the list of files.
    fn frame(&self) -> usize {
        SUMMARY_ENTRY_BYTES + 2 * sent_size(&self.heading)
    }

    /// Cuts the piece into slices of at most `room` bytes, between hunks or lines where possible.
    fn cut(self, room: usize) -> Vec<Self> {
        if self.size() <= room {
            return vec![self];
        }
        let room = room.saturating_sub(self.frame()).max(LEAST_ROOM / 4);
        let (mut slices, mut rest) = (Vec::new(), self.body.as_str());
        while !rest.is_empty() {
            let fitting = fitting_start(rest, room);
            let hunk = fitting.rfind("\n@@ ").filter(|&at| at > fitting.len() / 2);
            let end = match hunk.or(fitting.rfind('\n')) {
                Some(line_end) if fitting.len() < rest.len() => line_end + 1,
                _ => fitting.len(),
            };
            let (body, after) = rest.split_at(end);
            let (heading, topic) = (self.heading.clone(), self.topic.clone());
            slices.push(Self { file: self.file, heading, body: body.to_owned(), topic });
            rest = after;
        }
        slices
    }
}

/// Returns the bytes for `<context>` in a request of `limit` bytes, of which `overhead` are taken. A fifth is
/// kept for tool results. Returns `None` if too little is left.
pub(crate) fn context_room(limit: usize, overhead: usize) -> Option<usize> {
    let overhead = overhead.max(limit / 4).max(USUAL_OVERHEAD.min(limit / 2));
    Some(limit.checked_sub(overhead)? / 5 * 4).filter(|&room| room >= 3 * LEAST_ROOM)
}

/// Packs `pieces` into one part per request. A context has `room` bytes, and other text takes `frame`.
pub(crate) fn pack(mut pieces: Vec<DiffPiece>, room: usize, frame: usize) -> Vec<RequestPart> {
    pieces.sort_by(|a, b| a.topic.cmp(&b.topic));
    let free = room.saturating_sub(frame).max(LEAST_ROOM);
    let mut pieces = pieces.into_iter().peekable();
    let (mut parts, mut used) = (vec![RequestPart { pieces: Vec::new(), room }], 0);
    while let Some(first) = pieces.next() {
        let topic = first.topic.clone();
        let related = std::iter::from_fn(|| pieces.next_if(|piece| piece.topic == topic));
        let group: Vec<_> = [first].into_iter().chain(related).flat_map(|piece| piece.cut(free)).collect();
        let group_size: usize = group.iter().map(DiffPiece::size).sum();
        for (index, piece) in group.into_iter().enumerate() {
            // Related files that would fit in one part start a new part rather than being separated.
            let needed = if index == 0 && group_size <= free { group_size } else { piece.size() };
            if used > 0 && used + needed > free {
                parts.push(RequestPart { pieces: Vec::new(), room });
                used = 0;
            }
            used += piece.size();
            let last = parts.len() - 1;
            parts[last].pieces.push(piece);
        }
    }
    parts
}

impl RequestPart {
    /// Returns smaller parts to replace this one, whose context of `size` bytes was too long. For a given
    /// room, `frame` returns the bytes that go to text other than the pieces.
    pub fn split(&self, size: usize, frame: impl Fn(usize) -> usize) -> Option<Vec<Self>> {
        let room = size.min(self.room) / 2;
        if room >= frame(room) + LEAST_ROOM {
            return Some(pack(self.pieces.clone(), room, frame(room)));
        }
        if self.pieces.len() < 2 {
            return None;
        }
        let halves = self.pieces.chunks(self.pieces.len().div_ceil(2));
        Some(halves.map(|pieces| Self { pieces: pieces.to_vec(), room: self.room }).collect())
    }

    /// Returns the indices, in the change, of the files that the part shows.
    pub fn files(&self) -> Vec<usize> {
        let mut files: Vec<_> = self.pieces.iter().filter_map(|piece| piece.file).collect();
        files.dedup();
        files
    }

    pub fn text(&self) -> String {
        self.pieces.iter().flat_map(|piece| [&piece.heading, "\n", &piece.body]).collect()
    }
}

fn topic(path: &str) -> (String, String) {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let folders: Vec<_> = folder.split('/').filter(|name| !KIND_FOLDERS.contains(name)).collect();
    let stem = name.split('.').next().unwrap_or(name).trim_start_matches("test_");
    let mut endings = ["_test", "_tests", "_spec", "Test", "Tests"].into_iter();
    (folders.join("/"), endings.find_map(|ending| stem.strip_suffix(ending)).unwrap_or(stem).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(files: &[(&str, String)]) -> Vec<DiffPiece> {
        let piece = |(index, (path, body)): (usize, &(&str, String))| {
            DiffPiece::of_file(index, path, format!("=== {path}"), body.clone())
        };
        files.iter().enumerate().map(piece).collect()
    }

    #[test]
    fn a_file_and_its_tests_share_a_request() {
        let paths = ["src/cart.py", "src/pay.py", "src/tax.py", "tests/test_pay.py"];
        let parts = pack(pieces(&paths.map(|path| (path, "x\n".repeat(100)))), 1000, 0);
        assert_eq!(parts.iter().map(RequestPart::files).collect::<Vec<_>>(), [vec![0], vec![1, 3], vec![2]]);
    }

    #[test]
    fn nothing_is_lost_and_no_part_is_too_large_even_within_one_line() {
        let long_lines = format!("1 +{}\n2 +{}\n", "語\"".repeat(5000), "\u{1}".repeat(900));
        let files = [("a", "@@ -1 +1 @@\n1 +x\n".repeat(900)), ("b", long_lines), ("c", String::new())];
        for room in [500, 777, 4000, 1_000_000] {
            let parts = pack(pieces(&files), room + 50, 50);
            assert!(parts.iter().all(|part| part.pieces.iter().map(DiffPiece::size).sum::<usize>() <= room));
            for (index, (_, body)) in files.iter().enumerate() {
                let own = parts.iter().flat_map(|part| &part.pieces).filter(|it| it.file == Some(index));
                assert_eq!(own.map(|piece| piece.body.clone()).reduce(|a, b| a + &b).as_ref(), Some(body));
            }
        }
    }
}
