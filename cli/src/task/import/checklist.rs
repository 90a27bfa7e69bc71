//! Reads a list as people type it, and as `muster task export` writes it.
//!
//! It goes line by line, since much of what people take for a list (`-[ ]`, `•`, a deep indent) is none in Markdown.

use std::sync::LazyLock;

use muster_protocol::TaskKey;
use muster_protocol::text::one_line;
use regex::Regex;

use super::item::{Item, plain};

const MAX_HEADING_BYTES: usize = 200;
/// Below all of Markdown's six.
const LABEL_LEVEL: usize = 7;

#[derive(Debug, Default, PartialEq)]
pub struct Checklist {
    pub items: Vec<Item>,
    /// The numbers of the lines of prose and code that belong to no item.
    pub stray_lines: Vec<usize>,
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// A bullet or a number, a box, or both. `*word*`, `--flag` and `1.5 litres` begin with none.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:(?:[-*+–—]|\(?\d{1,4}[.)])(?:\s+|$)|[•◦▪‣●·]\s*|",
        r"(?:-|\d{1,4}[.)])(?<word>[\p{L}`])|(?:[-*+]|\d{1,4}[.)])(?<bracket>\[))",
    ))
});
static BOX: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\[\s*(?<tick>[xX✓✔])?\s*\](?<next>[^(]|$)|[☐□]|(?<sign>[☑☒✅✓✔])\u{fe0f}?)"));
static HEADING_OR_RULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:#+(?:\s.*)?|(?:[-*_=]\s*){3,})$"));
static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?<marks>#{2,}|#\s|#$)\s*(?<words>.*?)(?:\s+#+)?$"));
/// What people type for a heading: `**Backend**` or `Backend:`.
static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\*\*[^*]+\*\*:?|__[^_]+__:?|[^`~].{0,60}:)$"));
static DONE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\P{L}*(?:done|completed?|finished)\P{L}*$"));
static EXPORTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\*\*(?<key>T-\d+)\*\*\s+(?<title>.+?)(?:\s+_\((?<notes>[^()]*)\)_)?$"));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\([[:punct:]])"));

pub fn read(text: &str) -> Checklist {
    let text = plain(text);
    let mut reader = Reader::default();
    for (number, line) in (1..).zip(text.lines()).skip(front_matter_lines(&text)) {
        reader.take(number, line.trim_end());
    }
    let Reader { mut list, .. } = reader;
    list.items.iter_mut().for_each(|item| item.description = unindented(&item.description));
    read_exported(&mut list.items);
    list
}

fn front_matter_lines(text: &str) -> usize {
    let mut lines = text.lines().map(str::trim_end);
    let opens = lines.next() == Some("---") && lines.next().is_some_and(|it| it.contains(':') && entry(it).is_none());
    lines.position(|line| line == "---").filter(|_| opens).map_or(0, |rest| rest + 3)
}

#[derive(Default)]
struct Reader {
    list: Checklist,
    /// The items that a deeper line would belong to, each with its indent, outermost first.
    open: Vec<(usize, usize)>,
    /// The fence that would end the code block that the line is in.
    fence: Option<String>,
    in_comment: bool,
    /// The headings in force, each with its level, outermost first.
    headings: Vec<(usize, String)>,
    /// The last line outside any item, which `===` or `---` below it makes a heading.
    prose: Option<(usize, String)>,
}

impl Reader {
    fn take(&mut self, number: usize, line: &str) {
        let text = line.trim_start();
        if let Some(fence) = &self.fence {
            self.fence = Some(fence.clone()).filter(|fence| !text.starts_with(fence));
            return self.describe(number, line);
        }
        if self.in_comment || text.starts_with("<!--") {
            self.in_comment = !text.contains("-->");
            return;
        }
        if text.is_empty() {
            return self.describe(number, line);
        }
        let indent: usize = line[..line.len() - text.len()].chars().map(|c| if c == '\t' { 4 } else { 1 }).sum();
        let entry = entry(text).filter(|_| !HEADING_OR_RULE.is_match(text));
        // One space is a slip of the hand, and nests nothing.
        self.open.retain(|(outer, _)| indent > outer + usize::from(entry.is_some()));
        match entry {
            Some((_, "")) => {}
            Some((tick, title)) if tick.is_some() || self.open.is_empty() => {
                let parent = self.open.last().map(|(_, place)| *place);
                let is_struck = title.len() > 4 && title.starts_with("~~") && title.ends_with("~~");
                let is_under_done = self.headings.last().is_some_and(|(_, words)| DONE.is_match(words));
                let done = tick.unwrap_or(is_under_done) || is_struck;
                let title = title.split_whitespace().collect::<Vec<_>>().join(" ");
                self.open.push((indent, self.list.items.len()));
                let heading = self.headings.iter().map(|(_, words)| &**words).collect::<Vec<_>>().join(" > ");
                self.list.items.push(Item { line: number, title, heading, done, parent, ..Item::default() });
            }
            _ if self.open.is_empty() && self.take_heading(number, text) => {}
            _ => {
                self.fence = opening_fence(text);
                self.describe(number, line);
            }
        }
    }

    /// Whether the line is a heading or a rule.
    fn take_heading(&mut self, number: usize, text: &str) -> bool {
        if let Some(parts) = HEADING.captures(text) {
            self.set_heading(parts["marks"].trim().len().min(LABEL_LEVEL), &parts["words"]);
        } else if HEADING_OR_RULE.is_match(text) {
            let level = ['=', '-'].iter().position(|mark| text.chars().all(|c| c == *mark));
            if let Some((level, (line, words))) = level.zip(self.prose.take().filter(|(line, _)| line + 1 == number)) {
                self.list.stray_lines.pop_if(|last| *last == line);
                self.set_heading(level + 1, &words);
            }
        } else {
            self.prose = Some((number, text.into()));
            if !LABEL.is_match(text) {
                return false;
            }
            self.set_heading(LABEL_LEVEL, text);
        }
        true
    }

    fn set_heading(&mut self, level: usize, words: &str) {
        self.headings.retain(|(outer, _)| *outer < level);
        let words = words.trim_end_matches(':');
        let inside = |marks| words.strip_prefix(marks)?.strip_suffix(marks);
        let words = inside("**").or(inside("__")).unwrap_or(words).trim_end_matches(':');
        self.headings.extend(Some((level, one_line(words, MAX_HEADING_BYTES))).filter(|(_, words)| !words.is_empty()));
    }

    fn describe(&mut self, number: usize, line: &str) {
        match self.open.last() {
            Some((_, place)) => self.list.items[*place].description += &format!("{line}\n"),
            None if line.is_empty() => {}
            None => self.list.stray_lines.push(number),
        }
    }
}

/// Whether its box is ticked, if it has one, and its words.
fn entry(text: &str) -> Option<(Option<bool>, &str)> {
    let rest = MARKER.captures(text).map(|marker| {
        let first_of_rest = marker.name("word").or(marker.name("bracket"));
        &text[first_of_rest.map_or(marker[0].len(), |first| first.start())..]
    });
    let text = rest.unwrap_or(text);
    let Some(found) = BOX.captures(text) else { return rest.map(|rest| (None, rest)) };
    let words = &text[found.name("next").map_or(found[0].len(), |next| next.start())..];
    Some((Some(found.name("tick").or(found.name("sign")).is_some()), words.trim_start()))
}

fn opening_fence(text: &str) -> Option<String> {
    let mark = text.chars().next().filter(|c| "`~".contains(*c))?;
    let rest = text.trim_start_matches(mark);
    Some(text[..text.len() - rest.len()].to_owned()).filter(|fence| fence.len() >= 3 && !rest.contains(mark))
}

fn unindented(text: &str) -> String {
    let indent = |line: &str| line.chars().take_while(|c| c.is_whitespace()).count();
    let shared = text.lines().filter(|line| !line.is_empty()).map(indent).min().unwrap_or(0);
    let lines: Vec<String> = text.lines().map(|line| line.chars().skip(shared).collect()).collect();
    lines.join("\n").trim_matches('\n').to_owned()
}

/// Undoes what the export does to a task: its key, its notes, the escapes and the quoting. Its heading is a column.
fn read_exported(items: &mut [Item]) {
    let key_of = |item: &Item| EXPORTED.captures(&item.title)?["key"].parse::<TaskKey>().ok();
    let keys: Vec<_> = items.iter().map(key_of).collect();
    let place_of = |key: &str| keys.iter().position(|known| known.is_some() && *known == key.parse().ok());
    for item in items {
        let written = item.title.clone();
        let Some(parts) = EXPORTED.captures(&written) else { continue };
        item.heading.clear();
        item.title = ESCAPE.replace_all(&parts["title"], "$1").into_owned();
        item.description = item.description.lines().map(unquoted).collect::<Vec<_>>().join("\n");
        for note in parts.name("notes").into_iter().flat_map(|notes| notes.as_str().split(',')).map(str::trim) {
            match (note.strip_prefix("part of"), note.strip_prefix("after"), note.parse()) {
                (Some(key), _, _) => item.parent = place_of(key),
                (_, Some(key), _) => item.after.extend(place_of(key)),
                (_, _, Ok(priority)) => item.priority = priority,
                _ => item.title += &format!(" ({note})"),
            }
        }
    }
}

fn unquoted(line: &str) -> String {
    let Some(quoted) = line.strip_prefix('>').map(str::trim_start) else { return line.into() };
    let words = quoted.trim_start_matches("&nbsp;");
    quoted[..quoted.len() - words.len()].replace("&nbsp;", " ") + &ESCAPE.replace_all(words, "$1")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn titles(text: &str) -> Vec<String> {
        read(text).items.into_iter().filter(|item| !item.done).map(|item| item.title).collect()
    }

    #[test]
    fn lists_as_people_type_them_give_the_same_tasks() {
        let lists = [
            "- [ ] Fix `sum`\n- [ ] Añadir tests\n",
            "- Fix `sum`\n- Añadir tests",
            "* Fix `sum`\n\n\n+ Añadir tests  \n- \n- [ ]\n",
            "\u{feff}# To do\r\n\r\n1. Fix `sum`\r\n2) [ ] Añadir tests\r\n",
            "To do:\r1.Fix `sum`\r(2) Añadir tests\r",
            "**To do**\n=====\n-[ ]Fix `sum`\n* * *\n-Añadir tests\n",
            "    - [] Fix `sum`\n    - [x] Old\n    -\t[ X ] Older\n    - ~~Dropped~~\n    - [  ]\u{a0}Añadir tests\n",
            "\x1b[1;31m- Fix\u{a0} `sum`\x1b[0m\n- Añadir tests",
            "•\tFix `sum`\n – Añadir tests\n",
            "[ ] Fix `sum`\n☐ Añadir tests\n☑ Old\n",
            "---\ntags:\n  - work\n---\n- Fix `sum`\n<!--\n- hidden\n-->\n```\n- code\n```\n- Añadir tests\n",
            "---\n- Fix `sum`\n---\n1.5 litres\n--force\n*stress* it\n- Añadir tests\n",
        ];
        for list in lists {
            assert_eq!(titles(list), ["Fix `sum`", "Añadir tests"], "{list:?}");
        }
        assert_eq!(titles("- [x](https://example.com) is down"), ["[x](https://example.com) is down"]);
    }

    #[test]
    fn an_item_has_the_headings_above_it() {
        let cases = [
            ("# Shop\n## API\n### Old\n## Page ##\n- A", "Shop > Page"),
            ("Shop\n====\n\n**C#**\n---\n- A", "Shop > C#"),
            ("# Shop\n**API:**\n- B\n\n---\nPage:\n- C\n  - [ ] A", "Shop > Page"),
            ("##API\n- B\n  # Part of B\n- A", "API"),
            ("# Shop\n#\n<!--\n# Hidden\n-->\n- A", ""),
            ("# Board of shop\n## Backlog\n- [ ] **T-1** A", ""),
        ];
        for (text, heading) in cases {
            let list = read(text);
            assert_eq!((&*list.items.last().unwrap().heading, list.stray_lines.len()), (heading, 0), "{text:?}");
        }
        assert_eq!(read("```\n# code\n```\n#12 is open\n- A").items[0].heading, "");
    }

    #[test]
    fn an_item_without_a_box_is_done_under_a_heading_that_says_so() {
        let list = read("## Definition of done\n- A\n## ✅ DONE (2)\n- B\n- [ ] C");
        assert_eq!(Vec::from_iter(list.items.iter().map(|item| item.done)), [false, true, false]);
    }

    #[test]
    fn what_is_indented_is_a_subtask_with_a_box_and_a_description_without() {
        let list = read(
            "Intro\n- [ ] Login\n  Users ask for it.\n\n  - not SSO\n  ```\n  - [ ] code\n    deeper\n  ```\n\
             \t- [ ] Form\n\t\tTwo fields.\n\t- [x] Table\nAnd then\n- Logout\n",
        );
        let item = |line, title: &str, description: &str, parent| Item {
            line,
            title: title.into(),
            description: description.into(),
            parent,
            ..Item::default()
        };
        let items = vec![
            item(2, "Login", "Users ask for it.\n\n- not SSO\n```\n- [ ] code\n  deeper\n```", None),
            item(10, "Form", "Two fields.", Some(0)),
            Item { done: true, ..item(12, "Table", "", Some(0)) },
            item(14, "Logout", "", None),
        ];
        assert_eq!(list, Checklist { items, stray_lines: vec![1, 13] });
    }
}
