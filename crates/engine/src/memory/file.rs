//! Reads and writes the memory file, as JSON or CSV. Both layouts are at version 1 and have no marker.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, iter};

use serde_json::Value;
use visor_config::MemoryFormat;

use super::{MemoryError, Namespaces};

const CSV_HEADER: [&str; 4] = ["namespace", "key", "value", "type"];

pub(super) type Cause = Box<dyn std::error::Error + Send + Sync>;

pub(super) struct MemoryFile {
    pub path: PathBuf,
    format: MemoryFormat,
    /// What the file held when this run last read or wrote it.
    known: Option<Vec<u8>>,
    /// True if the file could not be read or parsed. A save then renames it first, to keep its data.
    damaged: bool,
}

impl MemoryFile {
    pub(super) fn new(path: PathBuf, format: MemoryFormat) -> Self {
        Self { path, format, known: None, damaged: false }
    }

    /// Returns the file's values, or `None` if it is missing or has not changed since this run last saw it.
    ///
    /// It compares the contents, because two quick saves of a counter can have the same size, time and inode.
    pub(super) fn load(&mut self) -> Result<Option<Namespaces>, MemoryError> {
        let parsed = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error.into()),
            Ok(bytes) if self.known.as_ref() == Some(&bytes) => Ok(None),
            Ok(bytes) => {
                parse(&visor_host::text(&bytes), self.format).inspect(|_| self.known = Some(bytes)).map(Some)
            }
        };
        self.damaged = parsed.is_err();
        parsed.map_err(|cause| MemoryError::Unreadable {
            path: self.path.clone(),
            backup: self.backup_path(),
            cause,
        })
    }

    /// Returns an unused name for a damaged file, in the same folder.
    fn backup_path(&self) -> PathBuf {
        let names = iter::once("damaged".to_owned()).chain((2_u32..).map(|n| format!("damaged-{n}")));
        names.map(|name| self.path.with_added_extension(name)).find(|path| !path.exists()).unwrap_or_default()
    }

    pub(super) fn save(&mut self, namespaces: &Namespaces) -> Result<(), Cause> {
        if self.damaged {
            fs::rename(&self.path, self.backup_path())?;
            self.damaged = false;
        }
        let bytes = match self.format {
            MemoryFormat::Json => serde_json::to_vec_pretty(namespaces)?,
            MemoryFormat::Csv => to_csv(namespaces)?,
        };
        replace(&self.path, &bytes)?;
        self.known = Some(bytes);
        Ok(())
    }
}

/// Writes a temporary file and renames it, so that the file is never half written, even after a crash.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = visor_host::real_path(path).unwrap_or_else(|_| path.to_owned());
    let dir = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(dir)?;
    let mut draft = tempfile::Builder::new().make_in(dir, |draft| fs::File::create_new(draft))?;
    draft.write_all(bytes)?;
    if let Ok(existing) = path.metadata() {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    Ok(())
}

fn parse(text: &str, format: MemoryFormat) -> Result<Namespaces, Cause> {
    match format {
        _ if text.trim().is_empty() => Ok(Namespaces::new()),
        MemoryFormat::Json => Ok(serde_json::from_str(text)?),
        MemoryFormat::Csv => from_csv(text),
    }
}

fn from_csv(text: &str) -> Result<Namespaces, Cause> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    if !reader.headers()?.iter().map(|name| name.trim().to_lowercase()).eq(CSV_HEADER) {
        return Err(format!("its first line must be `{}`", CSV_HEADER.join(",")).into());
    }
    let mut namespaces = Namespaces::new();
    let mut repeated = HashSet::new();
    for row in reader.records() {
        let row = row?;
        if row.iter().all(str::is_empty) {
            continue;
        }
        let (namespace, key, text, kind) = (&row[0], &row[1], &row[2], row[3].trim());
        let value = match kind {
            "string" | "" => Ok(text.into()),
            // Spreadsheets write booleans in capitals.
            "boolean" => serde_json::from_str(&text.to_lowercase()),
            _ => serde_json::from_str(text),
        };
        let line = row.position().map_or(0, csv::Position::line);
        let value: Value = value.map_err(|_| format!("line {line}: `{text}` is not of type {kind}"))?;
        let values = namespaces.entry(namespace.to_owned()).or_default();
        let Some(earlier) = values.get_mut(key) else {
            values.insert(key.to_owned(), value);
            continue;
        };
        // Several rows with the same key make a list.
        if repeated.insert((namespace.to_owned(), key.to_owned())) {
            *earlier = Value::Array(vec![earlier.take()]);
        }
        if let Value::Array(items) = earlier {
            items.push(value);
        }
    }
    Ok(namespaces)
}

fn to_csv(namespaces: &Namespaces) -> Result<Vec<u8>, Cause> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(CSV_HEADER)?;
    for (namespace, values) in namespaces {
        for (key, value) in values {
            // A list gets one row for each element. With fewer than two it would not read back as a list, so
            // it is then written as JSON in one row.
            let rows = match value {
                Value::Array(items) if items.len() > 1 => items,
                _ => std::slice::from_ref(value),
            };
            for value in rows {
                let kind = match value {
                    Value::String(_) => "string",
                    Value::Number(_) => "number",
                    Value::Bool(_) => "boolean",
                    Value::Array(_) => "array",
                    Value::Object(_) | Value::Null => "object",
                };
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                writer.write_record([namespace, key, &text, kind])?;
            }
        }
    }
    Ok(writer.into_inner()?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn namespaces(value: Value) -> Namespaces {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn every_value_survives_csv() {
        let stored = namespaces(json!({"a,b": {
            "empty": [], "one": ["x"], "many": [[1], "2", null], "null": null, "lines": " a\r\n\"b\" ", "o": {"k": 1.5},
        }}));
        assert_eq!(from_csv(&visor_host::text(&to_csv(&stored).unwrap())).unwrap(), stored);
    }

    #[test]
    fn csv_from_a_spreadsheet_loads() {
        let text = "namespace,key,value,type\r\nd,on,TRUE,boolean\r\n,,,\r\nd,l,1,number\r\nd,l,b,string\r\n";
        assert_eq!(from_csv(text).unwrap(), namespaces(json!({"d": {"on": true, "l": [1, "b"]}})));
    }

    #[test]
    fn a_damaged_file_is_kept_beside_its_replacement() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("memory.json");
        fs::write(&path, "{\"half").unwrap();
        let mut file = MemoryFile::new(path.clone(), MemoryFormat::Json);
        assert!(file.load().unwrap_err().to_string().contains("memory.json.damaged"));

        let stored = namespaces(json!({"default": {"k": 1}}));
        file.save(&stored).unwrap();
        assert_eq!(fs::read_to_string(dir.path().join("memory.json.damaged")).unwrap(), "{\"half");
        assert_eq!(MemoryFile::new(path, MemoryFormat::Json).load().unwrap(), Some(stored));
    }
}
