//! The tools with which a model changes files: `edit`, `multi_edit` and `create`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use async_trait::async_trait;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};
use visor_engine::{Job, StepError};
use visor_host::{FileError, FileSource, Folder, join_path};

use crate::toolbox::{Arguments, CallableTool, ToolHandler, tool_error};

/// Why a file was not changed. The model reads the message.
#[derive(Debug, thiserror::Error)]
enum EditError {
    #[error(transparent)]
    Arguments(#[from] serde_json::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot write {0}: {1}")]
    Write(String, io::Error),
    #[error("{0} exists; edit it, or set `overwrite`")]
    Exists(String),
    #[error("{0} is not UTF-8 text")]
    NotText(String),
    #[error("{0} belongs to git, and cannot be changed")]
    InGitFolder(String),
    #[error("{} is a link, and nothing is written through one", .0.display())]
    Link(PathBuf),
    #[error("`{0}` is a folder")]
    Folder(String),
    #[error("{0} is read-only")]
    ReadOnly(String),
    #[error("{0}: `old_string` is empty")]
    EmptySearch(String),
    #[error("{0}: `old_string` does not occur; read the file, and copy the text exactly")]
    NoMatch(String),
    #[error("{0}: `old_string` occurs {1} times; give more of the text around it")]
    SeveralMatches(String, usize),
}

#[derive(Clone, Copy)]
enum EditKind {
    Edit,
    MultiEdit,
    Create,
}

#[derive(Clone)]
struct Editor {
    kind: EditKind,
    root: PathBuf,
}

#[derive(Deserialize)]
struct StringEdit {
    file_path: String,
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

#[derive(Deserialize)]
struct NewFile {
    file_path: String,
    content: String,
    #[serde(default)]
    overwrite: bool,
}

/// Makes the three tools. They can reach only the files below `root`.
pub fn tools(root: &Path) -> [CallableTool; 3] {
    let object =
        |fields, required: &[&str]| json!({ "type": "object", "properties": fields, "required": required });
    let (text, flag) = (json!({ "type": "string" }), json!({ "type": "boolean" }));
    let path = json!({ "type": "string", "description": "From the root of the repository" });
    let editor = |kind| Editor { kind, root: root.to_owned() };

    let fields = json!({ "file_path": path, "old_string": text, "new_string": text, "replace_all": flag });
    let schema = object(fields, &["file_path", "old_string", "new_string"]);
    let description = "Replaces exact text in a file. It must occur once, unless replace_all is set.";
    let edit = CallableTool::new("edit", description, schema.clone(), editor(EditKind::Edit));

    let schema = object(json!({ "edits": { "type": "array", "items": schema } }), &["edits"]);
    let description = "Makes several edits, in order. If one of them does not apply, no file changes.";
    let multi_edit = CallableTool::new("multi_edit", description, schema, editor(EditKind::MultiEdit));

    let fields = json!({ "file_path": path, "content": text, "overwrite": flag });
    let schema = object(fields, &["file_path", "content"]);
    let description = "Writes a new file, and the folders that it needs.";
    [edit, multi_edit, CallableTool::new("create", description, schema, editor(EditKind::Create))]
}

#[async_trait]
impl ToolHandler for Editor {
    async fn call(&self, args: Arguments, _job: &Job) -> Result<Value, StepError> {
        let editor = self.clone();
        let done =
            tokio::task::spawn_blocking(move || editor.apply(args.into())).await.map_err(tool_error)?;
        done.map(Value::from).map_err(tool_error)
    }
}

impl Editor {
    /// Changes the files, and returns a sentence that tells the model which ones were written.
    fn apply(&self, args: Value) -> Result<String, EditError> {
        let texts = match self.kind {
            EditKind::Edit => self.edited(vec![StringEdit::deserialize(args)?])?,
            EditKind::MultiEdit => self.edited(Vec::deserialize(&args["edits"])?)?,
            EditKind::Create => {
                let file = NewFile::deserialize(args)?;
                let path = self.writable_path(&file.file_path)?;
                if !file.overwrite && self.root.join(&path).exists() {
                    return Err(EditError::Exists(path));
                }
                IndexMap::from([(path, file.content)])
            }
        };
        for (path, text) in &texts {
            write(&self.root.join(path), text).map_err(|error| EditError::Write(path.clone(), error))?;
        }
        Ok(format!("Wrote {}.", Vec::from_iter(texts.into_keys()).join(", ")))
    }

    /// Applies `edits` in memory, and returns the new text of each file by its path.
    fn edited(&self, edits: Vec<StringEdit>) -> Result<IndexMap<String, String>, EditError> {
        let mut texts = IndexMap::new();
        for edit in edits {
            let path = self.writable_path(&edit.file_path)?;
            let text = match texts.shift_remove(&path) {
                Some(text) => text,
                None => String::from_utf8(Folder::new(&self.root).read(&path)?)
                    .map_err(|_| EditError::NotText(path.clone()))?,
            };
            texts.insert(path.clone(), replaced(path, &text, &edit)?);
        }
        Ok(texts)
    }

    /// Returns `asked` relative to the root. Fails unless writing there would change only a project file.
    fn writable_path(&self, asked: &str) -> Result<String, EditError> {
        let relative = Path::new(asked).strip_prefix(&self.root).ok().and_then(Path::to_str).unwrap_or(asked);
        let path = join_path("", relative)?;
        if path.split('/').any(|part| part.eq_ignore_ascii_case(".git")) {
            return Err(EditError::InGitFolder(asked.to_owned()));
        }
        let mut parts = Path::new(&path).ancestors().filter(|part| !part.as_os_str().is_empty());
        if let Some(link) = parts.find(|part| self.root.join(part).is_symlink()) {
            return Err(EditError::Link(link.to_owned()));
        }
        match self.root.join(&path).metadata() {
            Ok(existing) if existing.is_dir() => Err(EditError::Folder(asked.to_owned())),
            Ok(existing) if existing.permissions().readonly() => Err(EditError::ReadOnly(path)),
            _ => Ok(path),
        }
    }
}

fn replaced(path: String, text: &str, edit: &StringEdit) -> Result<String, EditError> {
    // A model is not shown line endings, so its text is given the endings that the file has.
    let is_crlf = text.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n"));
    let with_endings = |piece: &str| {
        if is_crlf { piece.replace("\r\n", "\n").replace('\n', "\r\n") } else { piece.to_owned() }
    };
    let old = with_endings(&edit.old_string);
    match text.matches(&old).count() {
        _ if old.is_empty() => Err(EditError::EmptySearch(path)),
        0 => Err(EditError::NoMatch(path)),
        count @ 2.. if !edit.replace_all => Err(EditError::SeveralMatches(path, count)),
        _ => Ok(text.replace(&old, &with_endings(&edit.new_string))),
    }
}

/// Writes the file. An existing one is replaced atomically, which also leaves hard links to it unchanged.
fn write(path: &Path, text: &str) -> io::Result<()> {
    if path.exists() {
        return visor_findings::overwrite(path, text.as_bytes());
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::write(path, text)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn apply(root: &Path, kind: EditKind, args: Value) -> Result<String, EditError> {
        Editor { kind, root: root.to_owned() }.apply(args)
    }

    fn edit(old: &str, new: &str) -> Value {
        json!({ "file_path": "a.sh", "old_string": old, "new_string": new })
    }

    #[test]
    fn a_read_only_file_stops_all_the_edits() {
        let root = tempfile::tempdir().unwrap();
        let (open, locked) = (root.path().join("a.sh"), root.path().join("b.sh"));
        fs::write(&open, "one").unwrap();
        fs::write(&locked, "one").unwrap();
        fs::set_permissions(&locked, PermissionsExt::from_mode(0o444)).unwrap();
        let second = json!({ "file_path": "b.sh", "old_string": "one", "new_string": "1" });
        let refused = apply(root.path(), EditKind::MultiEdit, json!({ "edits": [edit("one", "1"), second] }));
        assert_eq!(refused.unwrap_err().to_string(), "b.sh is read-only");
        assert_eq!([open, locked].map(|file| fs::read_to_string(file).unwrap()), ["one", "one"]);
    }

    #[test]
    fn an_edit_keeps_the_mark_the_line_endings_and_the_mode() {
        let root = tempfile::tempdir().unwrap();
        let file = root.path().join("a.sh");
        fs::write(&file, "\u{feff}one\r\ntwo\r\n").unwrap();
        fs::set_permissions(&file, PermissionsExt::from_mode(0o755)).unwrap();
        apply(root.path(), EditKind::Edit, edit("one\ntwo", "1\n2")).unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "\u{feff}1\r\n2\r\n");
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o755);
    }

    #[test]
    fn several_edits_apply_together_or_not_at_all() {
        let root = tempfile::tempdir().unwrap();
        let file = root.path().join("a.sh");
        fs::write(&file, "a b b").unwrap();
        let refusal =
            apply(root.path(), EditKind::MultiEdit, json!({ "edits": [edit("a", "c"), edit("b", "d")] }));
        assert!(refusal.unwrap_err().to_string().contains("occurs 2 times"));
        apply(root.path(), EditKind::MultiEdit, json!({ "edits": [edit("a", "c"), edit("c b", "d")] }))
            .unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "d b");
    }

    #[test]
    fn nothing_is_written_outside_in_git_or_through_a_link() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().join("project");
        fs::create_dir(&root).unwrap();
        symlink("..", root.join("up")).unwrap();
        symlink("../new", root.join("dangling")).unwrap();
        let beside = temp.path().join("new").display().to_string();
        for path in ["../new", &beside, "up/new", "dangling", ".git/hooks/pre-commit", "sub/.GIT/config", ""]
        {
            let args = json!({ "file_path": path, "content": "x", "overwrite": true });
            assert!(apply(&root, EditKind::Create, args).is_err(), "{path}");
        }
        assert_eq!(
            (fs::read_dir(temp.path()).unwrap().count(), fs::read_dir(&root).unwrap().count()),
            (1, 2)
        );
    }
}
