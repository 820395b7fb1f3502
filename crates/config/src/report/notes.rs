//! Collects the mistakes of one load, and removes the repeated ones.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::{Diagnostic, Level, NoteSite};
use crate::Strictness;

/// The most diagnostics shown for one load. Nobody reads more, and finding each one's line takes time.
const MAX_SHOWN: usize = 200;

/// How much of the configuration a mistake harms, which decides whether it is an error or a warning.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Impact {
    /// The configuration must not run at all.
    Error,
    /// The rest of the configuration still works, so a run only warns. `visor validate` reports an error.
    Defect,
    /// The configuration works, though perhaps not as its author meant.
    Warning,
}

pub(crate) struct Note {
    impact: Impact,
    site: NoteSite,
    message: String,
    help: Option<String>,
}

impl Note {
    pub fn help(&mut self, help: impl Into<Option<String>>) {
        self.help = help.into();
    }

    fn locate(&self, level: Level, count: usize) -> Diagnostic {
        let message = match count {
            1 => self.message.clone(),
            _ => format!("{} ({count} places)", self.message),
        };
        let diagnostic = Diagnostic {
            help: self.help.clone(),
            file: Some(self.site.document.name.clone()),
            key: Some(self.site.path.to_string()).filter(|key| !key.is_empty()),
            ..Diagnostic::new(level, message)
        };
        match self.site.span() {
            Some((start, end)) => diagnostic.at(&self.site.document.text, start, end),
            None => diagnostic,
        }
    }
}

/// The mistakes noted so far. `searches` counts the calls of [`Notes::suggestion`].
#[derive(Default)]
pub(crate) struct Notes {
    notes: Vec<Note>,
    searches: usize,
}

impl Notes {
    pub fn add(&mut self, impact: Impact, site: NoteSite, message: impl Into<String>) -> &mut Note {
        self.notes.push_mut(Note { impact, site, message: message.into(), help: None })
    }

    pub fn error(&mut self, site: NoteSite, message: impl Into<String>) -> &mut Note {
        self.add(Impact::Error, site, message)
    }

    pub fn defect(&mut self, site: NoteSite, message: impl Into<String>) -> &mut Note {
        self.add(Impact::Defect, site, message)
    }

    /// Notes a warning. Warnings with the same text are shown as one, with the number of places.
    pub fn warning(&mut self, site: NoteSite, message: impl Into<String>) -> &mut Note {
        self.add(Impact::Warning, site, message)
    }

    /// Returns "did you mean …?" for the nearest of `names`. Searching many names is slow, so it returns
    /// `None` once it has been called more often than messages are shown.
    pub fn suggestion<'a>(
        &mut self,
        name: &str,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Option<String> {
        let names = names.into_iter().map(String::as_str);
        self.searches += 1;
        if self.searches <= MAX_SHOWN { crate::suggest::did_you_mean(name, names) } else { None }
    }

    /// Turns the notes into diagnostics: errors first and then warnings, each sorted by file and line.
    pub fn finish(self, strictness: Strictness) -> Vec<Diagnostic> {
        let level = |note: &Note| match (note.impact, strictness) {
            (Impact::Error, _) | (Impact::Defect, Strictness::Validate) => Level::Error,
            _ => Level::Warning,
        };
        let mut seen = HashSet::new();
        let mut groups: IndexMap<_, (&Note, usize)> = IndexMap::new();
        for note in &self.notes {
            let place = (&note.site.document.name, &note.site.path);
            if seen.insert((place, &note.message)) {
                // Warnings with the same text form one group, wherever they are.
                let place = if note.impact == Impact::Warning { None } else { Some(place) };
                let (first, count) = groups.entry((place, &note.message)).or_insert((note, 0));
                *count += 1;
                if first.help.is_none() && note.help.is_some() {
                    *first = note;
                }
            }
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|(note, _)| level(note));
        let hidden = groups.split_off(groups.len().min(MAX_SHOWN));
        let mut diagnostics: Vec<_> =
            groups.iter().map(|(note, count)| note.locate(level(note), *count)).collect();
        diagnostics
            .sort_by(|a, b| (a.level, &a.file, a.line, a.column).cmp(&(b.level, &b.file, b.line, b.column)));
        if let Some((first, _)) = hidden.first() {
            let message = format!("{} more problems are not shown", hidden.len());
            diagnostics.push(Diagnostic::new(level(first), message));
        }
        diagnostics
    }
}
