//! Markdown and program output, drawn as text.

use maud::{Markup, html};
use muster_protocol::WorkspaceId;
use muster_protocol::text::is_hidden;
use muster_protocol::text::tail;
use muster_views::links;
use muster_views::outline::{self, Node, Shape};

const MAX_OUTPUT_BYTES: usize = 20_000;

pub fn markdown(workspace: &WorkspaceId, text: &str) -> Markup {
    html! { div .markdown { (nodes(workspace, &outline::parse(text), false)) } }
}

pub fn output(text: &str) -> Markup {
    html! { pre { (exact(tail(text, MAX_OUTPUT_BYTES))) } }
}

/// Code that is to be judged. A character that would hide or reorder some of it is spelled out.
pub fn exact(text: &str) -> String {
    text.chars().fold(String::with_capacity(text.len()), |mut shown, c| {
        if is_hidden(c) {
            shown.extend(c.escape_unicode())
        } else {
            shown.push(c)
        }
        shown
    })
}

/// One of the hub's sentences, in which backticks mark code.
pub fn sentence(text: &str) -> Markup {
    html! { @for (index, part) in exact(text).split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

fn nodes(workspace: &WorkspaceId, all: &[Node], in_head: bool) -> Markup {
    html! {
        @for node in all {
            @match node {
                Node::Text(text) => (text),
                Node::Code(text) | Node::Path(text) => { code { (exact(text)) } },
                Node::Task(key) => { a href=(links::task(workspace, *key)) { (key) } },
                Node::Break => { br; },
                Node::Rule => { hr; },
                Node::Checkbox(is_ticked) => { @if *is_ticked { "☑ " } @else { "☐ " } },
                Node::Group(shape, children) => (group(shape, nodes(workspace, children, *shape == Shape::HeadRow), in_head)),
            }
        }
    }
}

fn group(shape: &Shape, inner: Markup, in_head: bool) -> Markup {
    match shape {
        Shape::Paragraph => html! { p { (inner) } },
        Shape::Heading(_) => html! { h3 { (inner) } },
        Shape::Quote => html! { blockquote { (inner) } },
        Shape::CodeBlock { .. } => html! { pre { (inner) } },
        Shape::List { start: Some(start) } => html! { ol start=(start) { (inner) } },
        Shape::List { start: None } => html! { ul { (inner) } },
        Shape::Item => html! { li { (inner) } },
        Shape::Table => html! { table { (inner) } },
        Shape::HeadRow | Shape::Row => html! { tr { (inner) } },
        Shape::Cell if in_head => html! { th { (inner) } },
        Shape::Cell => html! { td { (inner) } },
        Shape::Emphasis => html! { em { (inner) } },
        Shape::Strong => html! { strong { (inner) } },
        Shape::Struck => html! { s { (inner) } },
        Shape::Link(address) => html! { a href=(address) target="_blank" rel="noreferrer" { (inner) } },
        Shape::Plain => inner,
    }
}
