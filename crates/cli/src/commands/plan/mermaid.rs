//! Renders a plan as a Mermaid flowchart. Nodes have numbers as ids, so that a step's name appears only in
//! a label, where it can be escaped.

use std::collections::HashMap;

use visor::{Link, LinkAction, Outlined, Participation, RunTarget};

use super::{PlanView, explain};

const STYLES: [&str; 2] =
    ["classDef onRequest stroke-dasharray: 5 5", "classDef leftOut fill:none,stroke:#999,color:#999"];

pub fn render(PlanView { outline, .. }: &PlanView<'_>, show: &dyn Fn(&str) -> String) -> String {
    let ids = outline.iter().zip(1..).map(|(entry, id)| (entry.step.name.as_str(), id)).collect();
    let mut chart = Chart { ids, show, lines: Vec::new() };
    outline.iter().zip(1..).for_each(|(entry, id)| chart.node(entry, id));
    outline.iter().zip(1..).for_each(|(entry, id)| chart.edges(entry, id));
    let lines = chart.lines.iter().map(String::as_str).chain(STYLES);
    format!("flowchart TD\n{}", lines.map(|line| format!("  {line}\n")).collect::<String>())
}

struct Chart<'a> {
    ids: HashMap<&'a str, usize>,
    show: &'a dyn Fn(&str) -> String,
    lines: Vec<String>,
}

impl Chart<'_> {
    fn node(&mut self, Outlined { step, participation, items_of, .. }: &Outlined<'_>, id: usize) {
        let mut rows = vec![format!("{} ({})", step.name, step.kind.type_name())];
        rows.extend(items_of.map(|source| format!("for each item of {source}")));
        match participation {
            Participation::LeftOut(reason) => rows.push(explain(reason)),
            _ => rows.extend(step.condition.iter().chain(&step.assume).map(|code| format!("if {code}"))),
        }
        let class = match participation {
            Participation::Planned => "",
            Participation::OnRequest { .. } => ":::onRequest",
            Participation::LeftOut(_) => ":::leftOut",
        };
        let rows: Vec<_> = rows.iter().map(|row| self.label(row)).collect();
        self.lines.push(format!("s{id}[\"{}\"]{class}", rows.join("<br>")));
    }

    fn edges(&mut self, entry: &Outlined<'_>, id: usize) {
        for choice in &entry.after {
            let arrow = if choice.len() > 1 { "-->|\"or\"|" } else { "-->" };
            let sources = choice.iter().filter_map(|name| self.ids.get(name));
            self.lines.extend(sources.map(|source| format!("s{source} {arrow} s{id}")));
        }
        let sources = entry.waits_for.iter().filter_map(|name| self.ids.get(name));
        self.lines.extend(sources.map(|source| format!("s{source} -.->|\"awaited by\"| s{id}")));
        for (number, link) in entry.links.iter().enumerate() {
            self.hook(link, id, number);
        }
    }

    fn hook(&mut self, link: &Link<'_>, id: usize, number: usize) {
        let step = || link.step().and_then(|name| self.ids.get(name)).map(|target| format!("s{target}"));
        let other = |text: &str| Some(format!("h{id}_{number}([\"{}\"]):::onRequest", self.label(text)));
        let (action_text, target) = match &link.action {
            LinkAction::Run(RunTarget::Step(_)) => ("run".to_owned(), step()),
            LinkAction::Run(RunTarget::Tool(name)) => ("run".to_owned(), other(&format!("tool {name}"))),
            LinkAction::Run(RunTarget::Workflow(id)) => ("run".to_owned(), other(&format!("workflow {id}"))),
            LinkAction::RunJs(_) => ("run".to_owned(), other("what JavaScript names")),
            LinkAction::GotoJs(_) => ("goto".to_owned(), other("what JavaScript names")),
            LinkAction::Goto { when: Some(code), .. } => (format!("goto when {code}"), step()),
            LinkAction::Goto { when: None, .. } => ("goto".to_owned(), step()),
            LinkAction::Retry(max) => (format!("retry ×{max}"), Some(format!("s{id}"))),
        };
        let label = self.label(&format!("{}: {action_text}", link.hook));
        self.lines.extend(target.map(|target| format!("s{id} -.->|\"{label}\"| {target}")));
    }

    /// Escapes whatever in a label Mermaid could read as syntax, Markdown, HTML, an icon or a formula.
    fn label(&self, text: &str) -> String {
        let text = (self.show)(text);
        let is_within_word = |at: usize| {
            text[..at].ends_with(char::is_alphanumeric) && text[at + 1..].starts_with(char::is_alphanumeric)
        };
        let escape = |(at, character): (usize, char)| match character {
            '-' | '_' | '.' if is_within_word(at) => character.to_string(),
            // Mermaid reads any line that contains `direction TB` as a statement, even inside a label.
            ' ' if text[..at].ends_with("direction") => "#32;".to_owned(),
            ' ' | '(' | ')' | ',' => character.to_string(),
            _ if character.is_alphanumeric() => character.to_string(),
            _ => format!("#{};", u32::from(character)),
        };
        text.char_indices().map(escape).collect()
    }
}
