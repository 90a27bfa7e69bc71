//! Reads Markdown into a tree that can hold nothing but text, structure and web links.

use std::ops::Range;
use std::sync::LazyLock;

use muster_protocol::TaskKey;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use regex::Regex;

/// Deeper nesting is flattened, since drawing recurses.
const MAX_DEPTH: usize = 24;

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Text(String),
    Code(String),
    Task(TaskKey),
    /// Such as `src/main.rs:12`.
    Path(String),
    Break,
    Rule,
    Checkbox(bool),
    Group(Shape, Vec<Node>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Paragraph,
    Heading(usize),
    Quote,
    CodeBlock { language: String },
    List { start: Option<u64> },
    Item,
    Table,
    HeadRow,
    Row,
    Cell,
    Emphasis,
    Strong,
    Struck,
    Link(String),
    Plain,
}

pub fn parse(markdown: &str) -> Vec<Node> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut open: Vec<(Shape, Vec<Node>)> = Vec::new();
    let mut nodes = Vec::new();
    let mut flattened = 0;
    for event in pulldown_cmark::TextMergeStream::new(Parser::new_ext(markdown, options)) {
        let literal = open.iter().any(|(shape, _)| matches!(shape, Shape::CodeBlock { .. } | Shape::Link(_)));
        match event {
            Event::Start(_) if open.len() == MAX_DEPTH => flattened += 1,
            Event::Start(tag) => {
                let is_image = matches!(tag, Tag::Image { .. });
                open.push((shape(tag), std::mem::take(&mut nodes)));
                nodes.extend(is_image.then(|| Node::Text("Image: ".into())));
            }
            Event::End(_) if flattened > 0 => flattened -= 1,
            Event::End(_) => {
                let (shape, siblings) = open.pop().expect("the parser balances its tags");
                let children = std::mem::replace(&mut nodes, siblings);
                nodes.push(Node::Group(shape, children));
            }
            Event::Text(text) if !literal => nodes.extend(prose(&text)),
            Event::Code(text) if !literal && is_path(&text, true) => nodes.push(Node::Path(text.into_string())),
            Event::Code(text) => nodes.push(Node::Code(text.into_string())),
            Event::SoftBreak | Event::HardBreak => nodes.push(Node::Break),
            Event::Rule => nodes.push(Node::Rule),
            Event::TaskListMarker(checked) => nodes.push(Node::Checkbox(checked)),
            Event::Text(text)
            | Event::Html(text)
            | Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => nodes.push(Node::Text(text.into_string())),
        }
    }
    nodes
}

fn shape(tag: Tag) -> Shape {
    match tag {
        Tag::Paragraph => Shape::Paragraph,
        Tag::Heading { level, .. } => Shape::Heading(level as usize),
        Tag::BlockQuote(_) => Shape::Quote,
        Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
            Shape::CodeBlock { language: info.split([' ', ',']).next().unwrap_or_default().into() }
        }
        Tag::CodeBlock(CodeBlockKind::Indented) => Shape::CodeBlock { language: String::new() },
        Tag::HtmlBlock => Shape::CodeBlock { language: "html".into() },
        Tag::List(start) => Shape::List { start },
        Tag::Item => Shape::Item,
        Tag::Table(_) => Shape::Table,
        Tag::TableHead => Shape::HeadRow,
        Tag::TableRow => Shape::Row,
        Tag::TableCell => Shape::Cell,
        Tag::Emphasis => Shape::Emphasis,
        Tag::Strong => Shape::Strong,
        Tag::Strikethrough => Shape::Struck,
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
            web_url(&dest_url).map_or(Shape::Plain, Shape::Link)
        }
        _ => Shape::Plain,
    }
}

/// The address in its normal form, if it is an http or https one.
pub fn web_url(address: &str) -> Option<String> {
    url::Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https")).map(String::from)
}

/// Text in which task keys become chips, and paths and bare web addresses become links.
fn prose(text: &str) -> Vec<Node> {
    let mut nodes = Vec::new();
    let mut done = 0;
    for (range, node) in references(text) {
        nodes.extend([Node::Text(text[done..range.start].into()), node]);
        done = range.end;
    }
    nodes.push(Node::Text(text[done..].into()));
    nodes.retain(|node| !matches!(node, Node::Text(text) if text.is_empty()));
    nodes
}

fn references(text: &str) -> impl Iterator<Item = (Range<usize>, Node)> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"https?://[^\s<>"]*[^\s<>".,;:!?)']|[-A-Za-z0-9_./]+\.[A-Za-z][A-Za-z0-9]*(:[0-9]+)?|(?-u:\b)T-[0-9]+(?-u:\b)"#).expect("a valid pattern")
    });
    REFERENCE.find_iter(text).filter_map(|found| {
        let node = match found.as_str().parse() {
            Ok(key) => Node::Task(key),
            Err(_) if is_path(found.as_str(), false) => Node::Path(found.as_str().into()),
            Err(_) => Node::Group(Shape::Link(web_url(found.as_str())?), vec![Node::Text(found.as_str().into())]),
        };
        Some((found.range(), node))
    })
}

/// A file's path and its line, from such as `src/main.rs:12:5`.
pub fn path_and_line(text: &str) -> (&str, Option<u32>) {
    let mut parts = text.split(':');
    (parts.next().unwrap_or_default(), parts.next().and_then(|line| line.split('-').next()?.parse().ok()))
}

/// In prose a bare name such as `Node.js` needs a folder or a line to count.
fn is_path(text: &str, is_code: bool) -> bool {
    const ENDINGS: &str = "c cc cfg cpp cs css dart ex go h hpp html ini java js json jsx kt lock lua md mjs php png py rb \
        rs rst scss sh sql svelte svg swift toml ts tsx txt vue xml yaml yml zig";
    let (path, line) = path_and_line(text);
    let is_plain = text.chars().all(|letter| letter.is_alphanumeric() || "-_./:".contains(letter));
    let ending = path.rsplit_once('.').filter(|(name, _)| !name.is_empty()).map(|(_, ending)| ending);
    is_plain
        && ENDINGS.split(' ').any(|known| Some(known) == ending)
        && (is_code || line.is_some() || path.contains('/'))
}

pub fn task_mentions(text: &str) -> impl Iterator<Item = TaskKey> {
    references(text).filter_map(|(_, node)| if let Node::Task(key) = node { Some(key) } else { None })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Node {
        Node::Text(text.into())
    }

    fn paragraph(children: impl Into<Vec<Node>>) -> Vec<Node> {
        vec![Node::Group(Shape::Paragraph, children.into())]
    }

    #[test]
    fn only_web_addresses_become_links() {
        for address in
            ["javascript:alert(1)", "JaVaScRiPt:x", "file:///etc/passwd", "dioxus://index.html/", "/x", "//x"]
        {
            assert_eq!(parse(&format!("[a]({address})")), paragraph([Node::Group(Shape::Plain, vec![text("a")])]));
        }
        let link = Node::Group(Shape::Link("https://example.com/".into()), vec![text("a")]);
        assert_eq!(parse("[a](HTTPS://Example.com)"), paragraph([link]));
    }

    #[test]
    fn html_is_text_and_an_image_is_a_link() {
        assert_eq!(parse("a <b>"), paragraph([text("a "), text("<b>")]));
        let link = Node::Group(Shape::Link("http://example.com/a.png".into()), vec![text("Image: "), text("cat")]);
        assert_eq!(parse("![cat](http://example.com/a.png)"), paragraph([link]));
    }

    #[test]
    fn keys_and_bare_addresses_are_found_in_prose() {
        let address = "https://example.com/T-2";
        let link = Node::Group(Shape::Link(address.into()), vec![text(address)]);
        assert_eq!(
            parse(&format!("T-1, not GPT-4: {address}.")),
            paragraph([Node::Task(TaskKey(1)), text(", not GPT-4: "), link, text(".")])
        );
    }

    #[test]
    fn paths_are_found_in_prose_and_in_code() {
        let nodes = parse("See src/a.py:3, b.rs:4. Not Node.js or 1.2/3.4, `a.b` or `rm c.sh`, but `c.sh`.");
        let [Node::Group(_, nodes)] = &nodes[..] else { panic!("{nodes:?}") };
        let paths =
            nodes.iter().filter_map(|node| if let Node::Path(path) = node { Some(path_and_line(path)) } else { None });
        assert_eq!(paths.collect::<Vec<_>>(), [("src/a.py", Some(3)), ("b.rs", Some(4)), ("c.sh", None)]);
    }

    #[test]
    fn endless_nesting_is_flattened() {
        let mut nodes = parse(&format!("{} deep", ">".repeat(50_000)));
        let mut depth = 0;
        while let [Node::Group(_, children)] = &nodes[..] {
            (nodes, depth) = (children.clone(), depth + 1);
        }
        assert_eq!((depth, nodes), (MAX_DEPTH, vec![text("deep")]));
    }
}
