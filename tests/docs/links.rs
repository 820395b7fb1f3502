//! Every link within the repository leads to a file, and to a heading if it names one.

use pulldown_cmark::{Event, Tag, TagEnd};

use super::{Page, pages};

fn links(page: &Page) -> Vec<String> {
    let targets = page.events().filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.to_string()),
        _ => None,
    });
    targets.filter(|target| !target.contains("://")).collect()
}

/// Returns the page's headings in the form that GitHub gives them in a link, after `#`.
fn anchors(page: &Page) -> Vec<String> {
    let (mut anchors, mut text) = (Vec::new(), String::new());
    for event in page.events() {
        match event {
            Event::Start(Tag::Heading { .. }) => text.clear(),
            Event::Text(part) | Event::Code(part) => text += &part,
            Event::End(TagEnd::Heading(_)) => {
                text.retain(|c| c.is_alphanumeric() || " _-".contains(c));
                anchors.push(text.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

fn leads_somewhere(page: &Page, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
    path.exists() && (anchor.is_empty() || anchors(&Page::read(path)).iter().any(|known| known == anchor))
}

#[test]
fn no_link_is_broken() {
    let mut broken = Vec::new();
    for page in pages() {
        let links = links(&page).into_iter().filter(|link| !leads_somewhere(&page, link));
        broken.extend(links.map(|link| format!("{}: {link}", page.name())));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_every_page() {
    let pages = pages();
    let linked = links(&pages[0]);
    let mut names = pages[1..].iter().map(Page::name).filter(|name| !name.starts_with("docs/steps/"));
    assert_eq!(names.find(|name| !linked.contains(name)), None);
}
