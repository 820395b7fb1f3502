//! The default tools: search, read and list the files of the code under review, and nothing else.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use globset::GlobBuilder;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::Searcher;
use grep_searcher::sinks::Lossy;
use serde::Deserialize;
use serde_json::{Value, json};
use visor_host::{FileError, FileSource, Redactor, is_dotenv};

use super::{ModelTools, ToolOutput, ToolSpec, is_allowed};

const MAX_OUTPUT_BYTES: usize = 24_000;
const MAX_LINE_CHARS: usize = 500;
const MAX_MATCHES: usize = 100;
/// Keeps the matches in one file from crowding out those in the others.
const MAX_MATCHES_PER_FILE: usize = 20;
const MAX_PATTERN_BYTES: usize = 1 << 20;

/// Each tool's name, then the older names under which `allowedTools` may list it.
const NAMES: [&[&str]; 3] = [&["search"], &["read", "extract"], &["list", "listFiles", "searchFiles"]];

/// Why a call failed. The message is shown to the model.
#[derive(Debug, thiserror::Error)]
enum LookupError {
    #[error("`pattern` is required")]
    NoPattern,
    #[error("the pattern is not a usable regular expression: {0}")]
    Pattern(#[from] grep_regex::Error),
    #[error("the repository has no file in `{0}`")]
    EmptyScope(String),
    #[error("the repository has no file `{0}`")]
    NoSuchFile(String),
    #[error("`{0}` is a binary file")]
    Binary(String),
    #[error(transparent)]
    Glob(#[from] globset::Error),
    #[error(transparent)]
    File(#[from] Arc<FileError>),
}

/// Read-only tools over a [`FileSource`]. Only files that the source lists can be read, so ignored ones
/// cannot. Nor can `.env` and the like, which people often forget to ignore.
#[derive(Clone)]
pub struct RepositoryTools {
    files: Arc<dyn FileSource>,
    redactor: Redactor,
    offered: Vec<&'static str>,
    paths: Arc<OnceLock<Result<BTreeSet<String>, Arc<FileError>>>>,
}

impl RepositoryTools {
    /// Returns the tools that the patterns in `allowed` permit, or all three if there is no such list.
    pub fn new(files: Arc<dyn FileSource>, redactor: Redactor, allowed: Option<&[String]>) -> Self {
        let admitted =
            NAMES.into_iter().filter(|names| allowed.is_none_or(|allowed| is_allowed(allowed, names)));
        Self { files, redactor, offered: admitted.map(|names| names[0]).collect(), paths: Arc::default() }
    }

    /// Makes the next call list the files again, since they may have changed.
    pub fn forget_paths(&mut self) {
        self.paths = Arc::default();
    }
}

#[async_trait]
impl ModelTools for RepositoryTools {
    fn specs(&self) -> Vec<ToolSpec> {
        self.offered.iter().map(|name| spec(name)).collect()
    }

    async fn call(&self, name: &str, arguments: &Value) -> ToolOutput {
        let tool = match name {
            _ if !self.offered.contains(&name) => return ToolOutput::unknown_tool(name, &self.specs()),
            "search" => Self::search,
            "read" => Self::read,
            _ => Self::list,
        };
        let arguments = match ToolArguments::deserialize(arguments) {
            Ok(arguments) => arguments,
            Err(error) => return ToolOutput::error(format!("bad arguments: {error}")),
        };
        let tools = self.clone();
        let run = move || tool(&tools, &arguments).map_or_else(ToolOutput::error, ToolOutput::success);
        tokio::task::spawn_blocking(run).await.unwrap_or_else(ToolOutput::error)
    }
}

fn spec(name: &str) -> ToolSpec {
    let scope = json!({
        "type": "string",
        "description": "A folder, a file or a glob such as **/*.rs; all files if absent",
    });
    let (description, properties, required) = match name {
        "search" => (
            "Finds the lines in the repository that match a regular expression. Lower-case patterns ignore \
             case.",
            json!({ "pattern": { "type": "string" }, "path": scope }),
            json!(["pattern"]),
        ),
        "read" => (
            "Reads a file of the repository, or a range of its lines, with line numbers.",
            json!({
                "path": { "type": "string" },
                "start_line": { "type": "integer" },
                "end_line": { "type": "integer" },
            }),
            json!(["path"]),
        ),
        _ => ("Lists the repository's files.", json!({ "path": scope }), json!([])),
    };
    let parameters = json!({ "type": "object", "properties": properties, "required": required });
    ToolSpec { name: name.to_owned(), description: description.to_owned(), parameters }
}

#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct ToolArguments {
    path: Option<String>,
    #[serde(alias = "query")]
    pattern: Option<String>,
    start_line: Option<usize>,
    end_line: Option<usize>,
}

impl ToolArguments {
    fn path(&self) -> Result<String, LookupError> {
        let path = self.path.as_deref().unwrap_or_default().trim_start_matches('/');
        Ok(visor_host::join_path("", path).map_err(Arc::new)?)
    }
}

impl RepositoryTools {
    fn search(&self, arguments: &ToolArguments) -> Result<String, LookupError> {
        let pattern = arguments.pattern.as_deref().ok_or(LookupError::NoPattern)?;
        let matcher = RegexMatcherBuilder::new()
            .case_smart(true)
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .size_limit(MAX_PATTERN_BYTES)
            .build(pattern)?;
        let paths = self.paths_in(arguments)?;
        let per_file = if paths.len() == 1 { MAX_MATCHES } else { MAX_MATCHES_PER_FILE };
        // Binary and unreadable files are skipped, since they have no lines to match.
        let texts = paths.into_iter().filter_map(|path| Some((path, self.text(path).ok()?)));
        let lines =
            texts.filter(|(_, text)| !matches(&matcher, text, 1).is_empty()).flat_map(|(path, text)| {
                // Only matches in the redacted text count, or a model could guess a secret piece by piece.
                let found = matches(&matcher, &self.redactor.redact(&text), per_file + 1);
                found.into_iter().enumerate().map(move |(index, (number, line))| {
                    if index < per_file {
                        format!("{path}:{number}: {line}")
                    } else {
                        format!("{path}: (more matches from line {number})")
                    }
                })
            });
        Ok(page(lines, MAX_MATCHES, "No line matches.", |_| {
            "There are more matches: narrow the search.".into()
        }))
    }

    fn read(&self, arguments: &ToolArguments) -> Result<String, LookupError> {
        let text = self.redactor.redact(&self.text(&arguments.path()?)?);
        let (first, total) = (arguments.start_line.unwrap_or(1).max(1), text.lines().count());
        let range = text.lines().zip(1..).take(arguments.end_line.unwrap_or(total)).skip(first - 1);
        let lines = range.map(|(line, number)| format!("{number}: {}", shortened(line)));
        let nothing = format!("There are no such lines: the file has {total}.");
        Ok(page(lines, usize::MAX, &nothing, |shown| format!("Line {} is next, of {total}.", first + shown)))
    }

    fn list(&self, arguments: &ToolArguments) -> Result<String, LookupError> {
        let (folder, paths) = (arguments.path()?, self.paths_in(arguments)?);
        let mut entries: BTreeSet<&str> = paths.iter().copied().collect();
        if paths.iter().map(|path| path.len() + 1).sum::<usize>() > MAX_OUTPUT_BYTES && !is_glob(&folder) {
            entries = paths.iter().map(|path| child_of(&folder, path)).collect();
        }
        let total = entries.len();
        let more = |shown| format!("{} more are not shown: narrow the path.", total - shown);
        Ok(page(entries.into_iter().map(str::to_owned), usize::MAX, "There are no files.", more))
    }

    fn paths(&self) -> Result<&BTreeSet<String>, LookupError> {
        let list = || {
            let paths = self.files.list().map_err(Arc::new)?;
            Ok(paths.into_iter().filter(|path| !is_dotenv(path)).collect())
        };
        Ok(self.paths.get_or_init(list).as_ref().map_err(Arc::clone)?)
    }

    fn paths_in(&self, arguments: &ToolArguments) -> Result<Vec<&str>, LookupError> {
        let scope = arguments.path()?;
        let all = self.paths()?.iter().map(String::as_str);
        let is_below = |path: &&str| {
            path.strip_prefix(&scope).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let mut paths: Vec<&str> = all.clone().filter(|path| scope.is_empty() || is_below(path)).collect();
        if paths.is_empty() && is_glob(&scope) {
            let glob =
                GlobBuilder::new(&scope).literal_separator(scope.contains('/')).build()?.compile_matcher();
            paths = all.filter(|path| glob.is_match(path)).collect();
        }
        if paths.is_empty() && !scope.is_empty() {
            return Err(LookupError::EmptyScope(scope));
        }
        Ok(paths)
    }

    fn text(&self, path: &str) -> Result<String, LookupError> {
        let paths = self.paths()?;
        // A symbolic link may lead to a file that the model must not read, such as an ignored `.env`.
        if !paths.contains(path) || !self.files.real_path(path).is_ok_and(|real| paths.contains(&real)) {
            return Err(LookupError::NoSuchFile(path.to_owned()));
        }
        let text = self.files.read_text(path).map_err(Arc::new)?;
        if text.contains('\0') { Err(LookupError::Binary(path.to_owned())) } else { Ok(text) }
    }
}

fn is_glob(path: &str) -> bool {
    path.contains(['*', '?', '[', '{'])
}

/// Returns the direct child of `folder` that is `path` or contains it.
fn child_of<'a>(folder: &str, path: &'a str) -> &'a str {
    let slash = path.match_indices('/').find(|(at, _)| *at > folder.len());
    slash.map_or(path, |(at, _)| &path[..=at])
}

/// The first `limit` matching lines of `text`, with their numbers.
fn matches(matcher: &RegexMatcher, text: &str, limit: usize) -> Vec<(u64, String)> {
    let mut found = Vec::new();
    let sink = Lossy(|number, line: &str| {
        found.push((number, shortened(line.trim_end())));
        Ok(found.len() < limit)
    });
    Searcher::new().search_slice(matcher, text.as_bytes(), sink).map(|()| found).unwrap_or_default()
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(MAX_LINE_CHARS) {
        Some((end, _)) => format!("{} (the line goes on)", &line[..end]),
        None => line.to_owned(),
    }
}

/// Joins as many `lines` as fit in one result. If some are left, `more` is given the number shown and returns
/// a note about the rest.
fn page(
    lines: impl Iterator<Item = String>,
    max_lines: usize,
    empty: &str,
    more: impl Fn(usize) -> String,
) -> String {
    let mut page = String::new();
    for (shown, line) in lines.enumerate() {
        if shown == max_lines || page.len() + line.len() > MAX_OUTPUT_BYTES {
            return format!("{page}({})", more(shown));
        }
        page += &line;
        page.push('\n');
    }
    if page.is_empty() { empty.to_owned() } else { page }
}
