//! Resolves a step's prompt, template and schema, reading the files that they name.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use visor_expr::has_liquid;

use super::Builder;
use crate::{
    Schema, SchemaDefinition, Syntax, Template, UnusableFile, builtin,
    check::syntax::{CodeSnippet, Language},
    model::REVIEW_SCHEMA,
    read,
    report::{Impact, NoteSite},
    source::{Opened, Written},
    suggest,
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct WrittenTemplate {
    /// The template, as Liquid.
    #[serde(alias = "$text")]
    #[schemars(extend("aliases" = ["$text"]))]
    content: Option<String>,
    /// A file that holds it: Liquid, or Jinja if it ends in `.j2` or `.jinja`.
    file: Option<String>,
}

impl Builder<'_> {
    /// Reads `path`, relative to the file that contains `site`, and adds its text to the configuration's
    /// hash.
    pub(super) fn file(&mut self, site: &NoteSite, path: &str) -> Opened {
        let key = format!("{}\0{path}", site.document.name);
        if let Some(document) = self.files.get(&key) {
            return self.opener.count_text(document).map(|()| document.clone());
        }
        let document = self.opener.open_named(&site.document.base, path)?;
        self.opener.count_text(&document)?;
        self.add_to_fingerprint(&document.text);
        self.files.insert(key, document.clone());
        self.note_opened(site, path, &document);
        Ok(document)
    }

    /// Resolves a step's `prompt`, which is either the path of a file or the instructions themselves.
    pub(super) fn prompt(&mut self, site: NoteSite, prompt: &str) -> Template {
        let path = prompt.trim();
        if path.chars().all(|c| c.is_alphanumeric() || "._-/\\:~".contains(c)) {
            let file_name = path.rsplit(['/', '\\']).next().unwrap_or(path);
            let extension =
                file_name.rsplit_once('.').map(|(_, extension)| extension).filter(|it| !it.is_empty());
            let has_folder = file_name != path && !path.contains("://");
            let is_path = match extension {
                Some("liquid" | "j2" | "jinja") => true,
                Some(_) if has_folder => true,
                _ => (has_folder || extension.is_some()) && self.file(&site, path).is_ok(),
            };
            if is_path {
                return self.template_file(site, path, "prompt");
            }
        }
        self.add_snippet(Language::Liquid, prompt, site);
        Template::liquid(prompt)
    }

    pub(super) fn template(&mut self, written: &Written) -> Option<Template> {
        let WrittenTemplate { content, file } = self.read(written);
        self.note_unknown_keys(written, read::keys_at::<WrittenTemplate>(&[]));
        match content {
            Some(content) => Some(Template::liquid(content)),
            None => file.map(|file| self.template_file(written.key("file").site(), &file, "template")),
        }
    }

    fn template_file(&mut self, site: NoteSite, path: &str, purpose: &'static str) -> Template {
        let syntax = Syntax::of_file(path);
        let language = if syntax == Syntax::Jinja { Language::Jinja } else { Language::Liquid };
        let text = match self.file(&site, &path.replace('\\', "/")) {
            Ok(document) => {
                self.add_snippet(language, &document.text, NoteSite::file(&document));
                Ok(document.text.clone())
            }
            Err(cause) => Err(self.unavailable(site, UnusableFile { purpose, cause })),
        };
        Template { text, syntax, file: Some(path.into()) }
    }

    fn add_snippet(&mut self, language: Language, text: &str, site: NoteSite) {
        self.snippets.push(CodeSnippet { language, text: text.into(), site });
    }

    /// Notes that a step's file or schema is unusable, and returns `problem` for that step to fail with.
    pub(super) fn unavailable<P: ToString>(&mut self, site: NoteSite, problem: P) -> P {
        self.notes.defect(site, problem.to_string());
        problem
    }

    pub(super) fn schema(&mut self, written: &Written) -> Option<Schema> {
        let schema = self.schema_at(&written.key("schema"));
        if schema.as_ref().is_some_and(|schema| schema.name == INLINE) || !written.has("output_schema") {
            return schema;
        }
        let older = self.schema_at(&written.key("output_schema"))?;
        Some(match schema {
            Some(named) if named.name != "plain" => {
                Schema { name: named.name, template: named.template, ..older }
            }
            _ => older,
        })
    }

    fn schema_at(&mut self, written: &Written) -> Option<Schema> {
        let site = written.site();
        let (name, definition) = match written.value {
            Value::Null => return None,
            Value::Object(_) => (INLINE, self.checked(written.value.clone(), site)),
            Value::String(text) if text.trim().is_empty() => return None,
            Value::String(text) if text.trim_start().starts_with('{') || has_liquid(text) => {
                (INLINE, self.schema_text(text, site))
            }
            Value::String(path) if path.ends_with(".json") => match self.file(&site, path) {
                Ok(file) => (path.as_str(), self.schema_text(&file.text, NoteSite::file(&file))),
                Err(cause) => {
                    let message = UnusableFile { purpose: "schema", cause }.to_string();
                    (path.as_str(), SchemaDefinition::Unavailable(self.unavailable(site, message)))
                }
            },
            Value::String(name) => {
                return self.bundled_schema(name).or_else(|| Some(self.named_schema(site, name)));
            }
            other => {
                let found = read::describe(other);
                let message = format!("expected the name of a schema or a JSON Schema, found {found}");
                self.notes.error(site, message);
                return None;
            }
        };
        Some(Schema { name: name.into(), definition, validate: true, template: None })
    }

    pub(super) fn bundled_schema(&mut self, name: &str) -> Option<Schema> {
        let bundled = builtin::SCHEMAS.iter().find(|schema| schema.name == name)?;
        if !self.schemas.contains_key(name) {
            self.add_to_fingerprint(bundled.json);
            self.add_to_fingerprint(bundled.template.unwrap_or_default());
        }
        let parse = || Arc::new(serde_json::from_str(bundled.json).unwrap_or_default());
        let json = self.schemas.entry(bundled.name).or_insert_with(parse).clone();
        let template =
            bundled.template.map(|text| Template { syntax: Syntax::Jinja, ..Template::liquid(text) });
        let definition = SchemaDefinition::Json(json);
        Some(Schema { name: name.into(), definition, validate: name != "plain", template })
    }

    /// Loads the user's schema from `output/<name>/`. If there is none, the step's output is not checked.
    fn named_schema(&mut self, site: NoteSite, name: &str) -> Schema {
        let path = format!("output/{name}/schema.json");
        let definition = match self.file(&site, &path) {
            Ok(file) => self.schema_text(&file.text, NoteSite::file(&file)),
            Err(cause) if cause.is_absent() => {
                if name != "text" {
                    let message = format!(
                        "schema `{name}` is not built in and `{path}` does not exist, so the output is not checked"
                    );
                    let help = suggest::did_you_mean(name, builtin::SCHEMAS.iter().map(|schema| schema.name));
                    // A typo of `code-review` is an error: the step would report no finding, and so always
                    // pass.
                    let is_reviewer = suggest::is_typo_of(name, REVIEW_SCHEMA);
                    let impact = if is_reviewer { Impact::Error } else { Impact::Warning };
                    self.notes.add(impact, site.clone(), message).help(help);
                }
                SchemaDefinition::None
            }
            Err(cause) => SchemaDefinition::Unavailable(self.unavailable(site.clone(), cause.to_string())),
        };
        let templates = ["liquid", "j2"].map(|extension| format!("output/{name}/template.{extension}"));
        let template = templates.iter().find(|path| self.file(&site, path).is_ok());
        let template = template.map(|path| self.template_file(site, path, "template"));
        Schema { name: name.into(), validate: definition != SchemaDefinition::None, definition, template }
    }

    fn schema_text(&mut self, text: &str, site: NoteSite) -> SchemaDefinition {
        if has_liquid(text) {
            self.add_snippet(Language::Liquid, text, site);
            return SchemaDefinition::Liquid(text.into());
        }
        match serde_json::from_str(text) {
            Ok(schema) => self.checked(schema, site),
            Err(cause) => {
                let site = site.within(text, (cause.line(), cause.column()));
                let message = format!("the schema is not valid JSON: {cause}");
                SchemaDefinition::Unavailable(self.unavailable(site, message))
            }
        }
    }

    fn checked(&mut self, schema: Value, site: NoteSite) -> SchemaDefinition {
        match self.schema_error(&schema, site) {
            Some(message) => SchemaDefinition::Unavailable(message),
            None => SchemaDefinition::Json(Arc::new(schema)),
        }
    }

    /// Checks that a JSON Schema is valid. If it is not, this notes the problem and returns its message.
    pub(super) fn schema_error(&mut self, schema: &Value, mut site: NoteSite) -> Option<String> {
        let is_trusted = site.document.is_built_in() && self.strictness == crate::Strictness::Run;
        if is_trusted || self.valid_schemas.contains(schema) {
            return None;
        }
        let Err(error) = jsonschema::validator_for(schema) else {
            self.valid_schemas.insert(schema.clone());
            return None;
        };
        let pointer = error.instance_path().to_string();
        for key in pointer.split('/').skip(1) {
            site.path = site.path.key(key);
        }
        let place = if pointer.is_empty() { pointer } else { format!(" at `{pointer}`") };
        Some(self.unavailable(site, format!("invalid JSON Schema{place}: {error}")))
    }
}

/// The name that a schema gets when it is written in the step itself.
const INLINE: &str = "custom";
