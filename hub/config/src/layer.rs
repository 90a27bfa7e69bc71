//! One configuration file, read into checked values under their dotted paths.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use muster_protocol::Role;
use muster_protocol::messages::{Scope, SettingValue};
use muster_protocol::paths::team_dir;
use toml_edit::{DocumentMut, Item, TableLike, Value};

use super::schema::{Table, child_path, closest, may_set, unknown_key_hint};
use crate::key::Key;
use crate::rule::Rule;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layer {
    pub file: PathBuf,
    pub scope: Scope,
    pub values: BTreeMap<String, SettingValue>,
    /// The roles that have a table, even an empty one.
    pub roles: BTreeSet<Role>,
    pub warnings: Vec<String>,
}

pub fn project_file(root: &Path) -> PathBuf {
    team_dir(root).join("config.toml")
}

impl Layer {
    pub fn empty(file: &Path, scope: Scope) -> Self {
        Self { file: file.into(), scope, ..Self::default() }
    }

    /// The file's text, which is empty if there is no file.
    pub fn read_text(file: &Path) -> Result<String, String> {
        let text = std::fs::metadata(file).and_then(|about| match about.is_file() && about.len() <= MAX_FILE_BYTES {
            true => std::fs::read_to_string(file),
            false => Err(io::Error::other("it is not a file of at most 1 MB")),
        });
        text.or_else(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(String::new()),
            ErrorKind::InvalidData => Err(format!("{} is not UTF-8 text. Save it as UTF-8.", file.display())),
            _ => Err(format!("{} cannot be read: {error}.", file.display())),
        })
    }

    /// A wrong value or key costs only itself and adds a warning. Only a syntax error fails.
    pub fn parse(text: &str, file: &Path, scope: Scope) -> Result<Self, String> {
        let mut layer = Self::empty(file, scope);
        layer.read_table("", parse_document(text, file)?.as_table());
        Ok(layer)
    }

    /// A text value, unless it is blank.
    pub fn text(&self, path: &str) -> Option<&str> {
        match self.values.get(path) {
            Some(SettingValue::Text(text)) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    /// The ids of the ACP agents that the user named.
    pub fn acp_agents(&self) -> impl Iterator<Item = &str> {
        self.values.keys().filter_map(|path| path.strip_prefix("harnesses.")?.strip_suffix(".command"))
    }

    pub fn warning(&self, path: &str, problem: &str) -> String {
        format!("{}: `{:.120}` {problem}", self.file.display(), path.escape_debug().to_string())
    }

    fn warn(&mut self, path: &str, problem: &str) {
        self.warnings.push(self.warning(path, problem));
    }

    fn read_table(&mut self, parent: &str, table: &dyn TableLike) {
        for (name, item) in table.iter() {
            let path = child_path(parent, name);
            let rule = Key::at(&path).map(|key| key.rule);
            let is_table = !path.is_empty() && Table::at(&path).is_some();
            match (rule, item.as_table_like()) {
                (Some(rule), _) => self.read_value(path, rule, item),
                (None, Some(table)) if is_table => {
                    if self.accepts_table(parent, name, &path) {
                        self.read_table(&path, table);
                    }
                }
                _ if is_table => self.warn(&path, &format!("is ignored: it must be a table. Write [{path:.120}].")),
                _ => self.warn(&path, &format!("is not a setting, and is ignored. {}", unknown_key_hint(&path))),
            }
        }
    }

    fn accepts_table(&mut self, parent: &str, name: &str, path: &str) -> bool {
        if Table::at(parent).is_some_and(|table| table.tables.is_some()) {
            return true;
        }
        // Roles and harnesses are named by the same rule.
        let Ok(role) = name.parse::<Role>() else {
            self.warn(path, "is ignored: a name has up to 64 letters, digits and dashes.");
            return false;
        };
        if parent == "team.skills" {
            let built_in = Role::built_in();
            let is_slip = |meant: &&str| matches!(strsim::damerau_levenshtein(meant, role.as_str()), 1 | 2);
            if let Some(meant) = closest(role.as_str(), built_in.iter().map(Role::as_str)).filter(is_slip) {
                self.warn(path, &format!("sets up a role of its own. Did you mean `{meant}`?"));
            }
            self.roles.insert(role);
        }
        true
    }

    fn read_value(&mut self, path: String, rule: Rule, item: &Item) {
        if !may_set(self.scope, &path) {
            return self.warn(&path, "is ignored: a project cannot set it. Move it to your own config.toml.");
        }
        if self.values.contains_key(&path) {
            return self.warn(&path, "is set twice in different spellings, and the first holds. Remove one.");
        }
        match plain_value(item).ok_or_else(|| rule.expectation()).and_then(|value| rule.read(value)) {
            Ok(value) => drop(self.values.insert(path, value)),
            Err(hint) => {
                let typed = item.as_value().map(|value| value.clone().decorated("", "").to_string());
                let typed = typed.unwrap_or("a table".into()).replace(char::is_control, " ");
                self.warn(&path, &format!("cannot be {typed:.60}, and is ignored. {hint}"));
            }
        }
    }
}

pub fn parse_document(text: &str, file: &Path) -> Result<DocumentMut, String> {
    let text = text.trim_start_matches('\u{feff}');
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        format!("{}, line {line}, column {column}: {}.", file.display(), error.message().trim().replace('\n', ", "))
    })
}

fn plain_value(item: &Item) -> Option<SettingValue> {
    Some(match item.as_value()? {
        Value::Boolean(on) => SettingValue::Switch(*on.value()),
        Value::Integer(number) => SettingValue::Whole(*number.value()),
        Value::Float(number) => SettingValue::Number(*number.value()),
        Value::String(text) => SettingValue::Text(text.value().clone()),
        Value::Array(items) => {
            SettingValue::List(items.iter().map(|item| item.as_str().map(Into::into)).collect::<Option<_>>()?)
        }
        Value::Datetime(_) | Value::InlineTable(_) => return None,
    })
}
