//! Finds every simple command in a shell script, wherever it is nested.

use tree_sitter::{Node, Parser};

/// Stands in a word for a part that only the running shell knows, such as `$name`.
pub const UNKNOWN: char = '\u{fffc}';

pub struct SimpleCommand {
    /// The program and its arguments, without their quotes.
    pub words: Vec<String>,
    /// Text that the script itself feeds to its stdin.
    pub input: Vec<String>,
}

/// To the shell a `$` that starts no expansion is a plain letter, as in `s/^2$/A/`. The grammar stumbles on it.
fn escape_lone_dollars(script: &str) -> String {
    let (mut escaped, mut letters) = (String::new(), script.chars().peekable());
    while let Some(letter) = letters.next() {
        match (letter, letters.peek()) {
            ('\\', _) | ('$', Some('$')) => escaped.extend([Some(letter), letters.next()].into_iter().flatten()),
            ('$', Some(next)) if "/,.:^%+=~]".contains(*next) => escaped.push_str("\\$"),
            _ => escaped.push(letter),
        }
    }
    escaped
}

/// `None` if the script does not parse.
pub fn commands(script: &str) -> Option<Vec<SimpleCommand>> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    // The shell joins continued lines even inside a word, where the grammar would see two.
    let script = script.replace("\\\n", "") + "\n";
    let mut parse =
        |script: String| Some((parser.parse(&script, None).filter(|it| !it.root_node().has_error())?, script));
    let (tree, script) = parse(script.clone()).or_else(|| parse(escape_lone_dollars(&script)))?;
    let mut commands = Vec::new();
    // Each node comes with the redirected statement that it ends, and with the node that is piped into it.
    let mut pending = vec![(tree.root_node(), None::<Node>, None::<Node>)];
    while let Some((node, statement, piped)) = pending.pop() {
        if node.kind() == "command" {
            let mut words = words(node, &script);
            let mut input = here_texts(node, &script);
            if let Some(statement) = statement {
                // The grammar files the words after a redirection under that redirection.
                for redirect in children(statement).filter(|child| child.kind() == "file_redirect") {
                    words.extend(field(redirect, "destination").skip(1).map(|node| word(node, &script)));
                }
                input.extend(here_texts(statement, &script));
            }
            if let Some(piped) = piped {
                input.extend(here_texts(piped, &script));
                let printed = self::words(piped, &script).into_iter().skip(1).filter(|word| !word.starts_with('-'));
                input.push(printed.collect::<Vec<_>>().join(" ").replace("\\n", "\n"));
            }
            commands.push(SimpleCommand { words, input });
        }
        let parts: Vec<_> = children(node).collect();
        for (index, &child) in parts.iter().enumerate() {
            let statement = match node.kind() {
                "redirected_statement" if index == 0 => Some(node),
                "list" | "pipeline" if index + 1 == parts.len() => statement,
                _ => None,
            };
            let piped = match node.kind() {
                "pipeline" if index > 0 => Some(parts[index - 1]),
                "heredoc_redirect" if child.kind() == "pipeline" => Some(node),
                "pipeline" | "redirected_statement" => piped,
                _ => None,
            };
            pending.push((child, statement, piped));
        }
    }
    Some(commands)
}

fn children(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.named_children(&mut node.walk()).collect::<Vec<_>>().into_iter()
}

fn field<'tree>(node: Node<'tree>, name: &str) -> impl Iterator<Item = Node<'tree>> {
    node.children_by_field_name(name, &mut node.walk()).collect::<Vec<_>>().into_iter()
}

fn words(command: Node, script: &str) -> Vec<String> {
    field(command, "name").chain(field(command, "argument")).map(|node| word(node, script)).collect()
}

/// The here-documents and here-strings of a command or a redirected statement.
fn here_texts(node: Node, script: &str) -> Vec<String> {
    let texts = children(node).flat_map(|child| match child.kind() {
        "heredoc_body" => vec![script[child.byte_range()].to_owned()],
        "heredoc_redirect" => here_texts(child, script),
        "herestring_redirect" => children(child).map(|text| word(text, script)).collect(),
        _ => Vec::new(),
    });
    texts.collect()
}

fn word(node: Node, script: &str) -> String {
    let source = &script[node.byte_range()];
    let unquoted = |quoted: &str| shell_words::split(quoted).map_or_else(|_| UNKNOWN.into(), |parts| parts.join(" "));
    match node.kind() {
        "command_name" | "concatenation" | "translated_string" => {
            children(node).map(|part| word(part, script)).collect()
        }
        "word" | "number" | "raw_string" => unquoted(source),
        "ansi_c_string" => source[2..source.len() - 1].replace("\\n", "\n"),
        "string" => {
            let (mut known, mut at) = (String::new(), node.start_byte());
            for expansion in children(node).filter(|part| part.kind() != "string_content") {
                // The grammar counts the blanks before an expansion as part of it.
                let start = expansion.end_byte() - script[expansion.byte_range()].trim_start().len();
                known += &script[at..start];
                known.push(UNKNOWN);
                at = expansion.end_byte();
            }
            unquoted(&(known + &script[at..node.end_byte()]))
        }
        _ => UNKNOWN.into(),
    }
}
