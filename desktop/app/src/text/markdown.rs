//! Draws Markdown.

use muster_views::outline::{Node, Shape, parse, path_and_line, web_url};

use super::CodeBlock;
use crate::prelude::*;
use crate::state::AboutTask;

#[component]
pub fn Markdown(text: String) -> Element {
    rsx! {
        div { class: "markdown",
            for node in parse(&text) {
                Block { node }
            }
        }
    }
}

/// A component of its own, so that a streaming message draws only its last block again.
#[component]
fn Block(node: Node) -> Element {
    draw(&node)
}

/// Opens in the browser. Any other kind of address is only text.
#[component]
pub fn WebLink(address: String, children: Element) -> Element {
    match web_url(&address) {
        Some(href) => rsx! { a { title: "{href}", href, draggable: "false", {children} } },
        None => children,
    }
}

/// Such as `src/main.rs:12`. It opens that line.
#[component]
pub fn PathLink(text: String) -> Element {
    let (app, task) = (use_app(), try_use_context::<AboutTask>().and_then(|about| about.0));
    let shown = app.within_project(task.and_then(|key| app.tasks.peek().get(&key).cloned()).as_deref(), &text);
    let open = move |event: MouseEvent| {
        event.stop_propagation();
        let (path, line) = path_and_line(&text);
        app.show_path(task, path, line);
    };
    rsx! { button { class: "path-link", onclick: open, "{shown}" } }
}

fn draw(node: &Node) -> Element {
    match node {
        Node::Text(text) => rsx! { "{text}" },
        Node::Code(text) => rsx! { code { "{text}" } },
        Node::Task(key) => rsx! { TaskLink { task: *key } },
        Node::Path(text) => rsx! { PathLink { text } },
        Node::Break => rsx! { br {} },
        Node::Rule => rsx! { hr {} },
        Node::Checkbox(checked) => rsx! { span { class: "checkbox", if *checked { Icon { glyph: Glyph::Check } } } },
        Node::Group(shape, children) => draw_group(shape, children),
    }
}

fn draw_group(shape: &Shape, children: &[Node]) -> Element {
    let inside = children.iter().map(draw);
    match shape {
        Shape::CodeBlock { language } => {
            let text =
                children.iter().filter_map(|node| if let Node::Text(text) = node { Some(&**text) } else { None });
            rsx! { CodeBlock { language, text: text.collect::<String>() } }
        }
        Shape::Paragraph => rsx! { p { {inside} } },
        Shape::Heading(level) => rsx! { h3 { "data-level": "{level}", {inside} } },
        Shape::Quote => rsx! { blockquote { {inside} } },
        Shape::List { start: Some(start) } => rsx! { ol { start: "{start}", {inside} } },
        Shape::List { start: None } => rsx! { ul { {inside} } },
        Shape::Item => rsx! { li { {inside} } },
        Shape::Table => rsx! { table { tbody { {inside} } } },
        Shape::HeadRow => rsx! { tr { class: "head", {inside} } },
        Shape::Row => rsx! { tr { {inside} } },
        Shape::Cell => rsx! { td { {inside} } },
        Shape::Emphasis => rsx! { em { {inside} } },
        Shape::Strong => rsx! { strong { {inside} } },
        Shape::Struck => rsx! { del { {inside} } },
        Shape::Link(address) => rsx! { WebLink { address, {inside} } },
        Shape::Plain => rsx! { {inside} },
    }
}
