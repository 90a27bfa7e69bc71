//! Changes to a configuration file: checked first, then written into its text with everything else left as it is.

use std::path::Path;
use std::sync::Arc;

use muster_harness::descriptor::EFFORTS;
use muster_protocol::messages::{Origin, Scope, SetRole, SetSetting, SettingValue};
use muster_protocol::{Code, Refusal};
use toml_edit::{DocumentMut, Item, RawString, TableLike, Value};

use super::layer::parse_document;
use super::resolve::{Installed, Layers};
use super::schema::{Table, child_path, may_set, unknown_key_hint};
use crate::engine::checked;
use crate::key::Key;
use crate::rule::Rule;

/// No setting can hold a zero byte.
const REMOVED: &str = "\0removed";

/// A checked value for a dotted path. `None` removes the key.
#[derive(Debug, PartialEq)]
pub struct Edit {
    pub path: String,
    pub value: Option<SettingValue>,
}

fn invalid(message: String, hint: impl Into<String>) -> Refusal {
    Refusal::new(Code::Invalid, message, hint)
}

impl Layers {
    pub fn setting_edits(&self, request: &SetSetting) -> Result<Vec<Edit>, Refusal> {
        let path = request.key.split('.').take(8).fold(String::new(), |parent, name| child_path(&parent, name));
        let Some(key) = Key::at(&path) else {
            let hint = unknown_key_hint(&path);
            return Err(invalid(format!("`{:.120}` is not a setting.", request.key), hint));
        };
        if let Some(name) = ["team.skills.", "harnesses."].iter().find_map(|table| path.strip_prefix(table)) {
            name.split('.').next().unwrap_or_default().parse::<muster_protocol::Role>()?;
        }
        if let Some((_, server)) = path.split_once(".mcp_servers.") {
            server.split('.').next().unwrap_or_default().parse::<muster_protocol::Role>()?;
        }
        if !may_set(request.scope, &path) {
            return Err(invalid(format!("A project cannot set `{path}`."), "Save it in your own settings."));
        }
        let is_blank = |value: &SettingValue| matches!(value, SettingValue::Text(text) if text.trim().is_empty());
        let value = request.value.clone().filter(|value| !is_blank(value)).map(|value| {
            let typed = value.to_string();
            key.rule.read(value).map_err(|hint| invalid(format!("`{path}` cannot be \"{typed:.80}\"."), hint))
        });
        let value = value.transpose()?;
        if let (Rule::Harness, Some(harness)) = (key.rule, &value) {
            self.check_harness(&harness.to_string())?;
        }
        Ok(vec![Edit { path, value }])
    }

    /// Always names the harness, since a table without one means Claude Code.
    pub fn role_edits(&self, request: &SetRole, installed: Installed) -> Result<Vec<Edit>, Refusal> {
        let role = &request.role;
        let harness = checked(request.harness.as_deref(), Rule::Harness, "a harness")?;
        let model = checked(request.model.as_deref(), Rule::Model, "a model")?;
        let effort = checked(request.effort.as_deref(), Rule::Choice(EFFORTS), "an effort")?;
        if request.harness.is_none() && request.model.is_none() && request.effort.is_none() {
            return Err(invalid("There is nothing to change.".into(), "Give a harness, a model or an effort."));
        }
        if !self.roles().contains(role) {
            let roles = self.roles().iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            return Err(Refusal::new(
                Code::NotFound,
                format!("There is no role {role}."),
                format!("Use one of {roles}."),
            ));
        }
        // A project's choices must not be copied into the user's own file.
        let project = if request.scope == Scope::Project { self.project.clone() } else { Arc::default() };
        let layers = Self { project, ..self.clone() };
        // A harness that the user chose stays, installed or not. A built-in one gives way to what they see running.
        let current = match layers.first_choice(role) {
            (_, [Origin::BuiltIn, ..]) => layers.role(role, installed).settings.engine,
            (chosen, _) => chosen,
        };
        let values = match harness {
            Some(harness) if harness != current.harness.as_str() => [Some(harness), model, effort],
            named => {
                let engine = current.with(model.as_deref(), effort.as_deref())?;
                let is_cleared = request.model.is_some() && model.is_none();
                let model = Some(engine.model).filter(|_| !is_cleared);
                [named.or(Some(engine.harness.to_string())), model, Some(engine.effort)]
            }
        };
        self.check_harness(values[0].as_deref().unwrap_or_default())?;
        let edits = ["harness", "model", "effort"].into_iter().zip(values).map(|(name, value)| Edit {
            path: format!("team.skills.{role}.{name}"),
            value: value.filter(|value| !value.is_empty()).map(SettingValue::Text),
        });
        Ok(edits.collect())
    }

    fn check_harness(&self, harness: &str) -> Result<(), Refusal> {
        if !self.has_harness(harness) {
            return Err(invalid(format!("\"{harness:.80}\" is not a harness."), self.unknown_harness_hint(harness)));
        }
        Ok(())
    }
}

/// The file's new text, with its comments, order, line ends and byte-order mark.
pub fn edited(text: &str, file: &Path, edits: &[Edit]) -> Result<String, String> {
    let mut document = parse_document(text, file)?;
    // In a file of only comments, they would otherwise slide below the first table.
    let mut only_comments = String::new();
    if document.is_empty() {
        only_comments = document.to_string().lines().map(|line| format!("{line}\n")).collect();
        document = DocumentMut::new();
    }
    for edit in edits {
        apply(document.as_table_mut(), "", edit)
            .map_err(|path| format!("{}: `{path}` is not a table.", file.display()))?;
    }
    Ok(saved_like(text, only_comments + &without_removed(&document.to_string())))
}

/// `new` with the byte-order mark and the line ends of `old`.
fn saved_like(old: &str, new: String) -> String {
    let saved = if old.starts_with('\u{feff}') { format!("\u{feff}{new}") } else { new };
    if old.contains("\r\n") { saved.replace("\r\n", "\n").replace('\n', "\r\n") } else { saved }
}

/// How the table at `parent` spells the child whose clean path is `path`.
fn spelling(table: &dyn TableLike, parent: &str, path: &str) -> Option<String> {
    table.iter().map(|(name, _)| name).find(|name| child_path(parent, name) == path).map(Into::into)
}

fn apply(table: &mut dyn TableLike, parent: &str, edit: &Edit) -> Result<(), String> {
    let name = edit.path[parent.len()..].trim_start_matches('.').split('.').next().unwrap_or_default();
    let path = child_path(parent, name);
    let name = spelling(table, parent, &path).unwrap_or(name.into());
    match (Table::at(&path).is_some(), table.get_mut(&name), &edit.value) {
        (true, Some(item), _) => return apply(item.as_table_like_mut().ok_or(&path)?, &path, edit),
        (true, None, Some(_)) => {
            let mut child = toml_edit::Table::new();
            child.set_implicit(true);
            apply(&mut child, &path, edit)?;
            table.insert(&name, Item::Table(child));
        }
        (false, Some(Item::Value(old)), Some(new)) => replace(old, toml_value(new)),
        (false, _, Some(new)) => drop(table.insert(&name, Item::Value(toml_value(new)))),
        (false, Some(_), None) => remove(table, &name),
        (_, None, None) => {}
    }
    Ok(())
}

/// Comments belong to their key and would go with it, so a commented key is only marked here, for `without_removed`.
fn remove(table: &mut dyn TableLike, name: &str) {
    let has_comment =
        |text: Option<&RawString>| text.and_then(RawString::as_str).is_some_and(|text| text.contains('#'));
    let above = table.key(name).is_some_and(|key| has_comment(key.leaf_decor().prefix()));
    match table.get_mut(name) {
        Some(Item::Value(old)) if above || has_comment(old.decor().suffix()) => replace(old, REMOVED.into()),
        _ => drop(table.remove(name)),
    }
}

fn replace(old: &mut Value, mut new: Value) {
    *new.decor_mut() = old.decor().clone();
    *old = new;
}

/// Leaves of each marked line only its comment.
fn without_removed(text: &str) -> String {
    let marker = Value::from(REMOVED).to_string();
    let kept =
        text.split_inclusive('\n').map(|line| line.split_once(&marker).map_or(line, |(_, rest)| rest.trim_start()));
    kept.collect()
}

/// The new text of a file of format 1 that has `git.auto_merge`, the earlier name of `git.auto_open_pr`.
pub fn migrated(text: &str, file: &Path) -> Option<String> {
    let mut document = parse_document(text, file).ok()?;
    let git = spelling(document.as_table(), "", "git")?;
    let git = document[&git].as_table_like_mut()?;
    let older = spelling(git, "git", "git.auto_merge")?;
    let comments = git.key(&older)?.leaf_decor().clone();
    let item = git.remove(&older)?;
    if spelling(git, "git", "git.auto_open_pr").is_none() {
        git.entry_format(&toml_edit::Key::new("auto_open_pr").with_leaf_decor(comments)).or_insert(item);
    }
    Some(saved_like(text, document.to_string()))
}

fn toml_value(value: &SettingValue) -> Value {
    match value {
        SettingValue::Switch(on) => (*on).into(),
        SettingValue::Whole(number) => (*number).into(),
        SettingValue::Number(number) if number.fract() == 0.0 => (*number as i64).into(),
        SettingValue::Number(number) => (*number).into(),
        SettingValue::Text(text) => text.into(),
        SettingValue::List(items) => items.iter().collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Layer;

    fn layers(text: &str) -> Layers {
        Layers { user: Arc::new(Layer::parse(text, Path::new("user"), Scope::User).unwrap()), ..Layers::default() }
    }

    fn set(text: &str, key: &str, value: Option<&str>) -> Result<String, String> {
        let value = value.map(|value| SettingValue::Text(value.into()));
        let edits = layers(text).setting_edits(&SetSetting { scope: Scope::User, key: key.into(), value });
        edited(text, Path::new("user"), &edits.map_err(|refusal| refusal.to_string())?)
    }

    #[test]
    fn a_save_changes_one_value_and_keeps_the_rest_of_the_text() {
        #[rustfmt::skip]
        let cases = [
            ("", "git.auto_push", Some("on"), "[git]\nauto_push = true\n"),
            ("# Mine", "team.max_day_cost", Some("$5"), "# Mine\n[team]\nmax_day_cost = 5\n"),
            ("# a\n[git] # b\n# c\nauto_push   = false # d\n", "git.auto_push", Some("true"), "# a\n[git] # b\n# c\nauto_push   = true # d\n"),
            ("\u{feff}[Team]\r\nWIP-Limit = 1\r\n", "team.wip_limit", Some("2"), "\u{feff}[Team]\r\nWIP-Limit = 2\r\n"),
            ("team.wip_limit = 1\n", "team.max_attempts", Some("2"), "team.wip_limit = 1\nteam.max_attempts = 2\n"),
            ("[team]\nwip_limit = 2\nmax_attempts = 2\n", "team.wip_limit", None, "[team]\nmax_attempts = 2\n"),
            ("[team]\n# Why two.\nwip_limit = 2\nmax_attempts = 2\n", "team.wip_limit", None, "[team]\n# Why two.\nmax_attempts = 2\n"),
            ("[team]\n# Why two.\nwip_limit = 2 # Or three.\n", "team.wip_limit", None, "[team]\n# Why two.\n# Or three.\n"),
            ("[team]\n", "commands.gh", Some(" "), "[team]\n"),
            ("", "team.pass_env", Some("A\r\n\r\n B "), "[team]\npass_env = [\"A\", \"B\"]\n"),
            ("", "Team.Skills.Git_Coder.effort", Some("HIGH"), "[team.skills.git-coder]\neffort = \"high\"\n"),
        ];
        for (before, key, value, after) in cases {
            assert_eq!(set(before, key, value).as_deref(), Ok(after), "{key} in {before:?}");
        }
    }

    #[test]
    fn the_earlier_name_of_auto_open_pr_is_migrated() {
        for (before, after) in [
            ("[git]\r\n# Why.\r\nAuto-Merge = true\r\n", Some("[git]\r\n# Why.\r\nauto_open_pr = true\r\n")),
            ("[git]\nauto_merge = true\nauto_open_pr = false\n", Some("[git]\nauto_open_pr = false\n")),
            ("[git]\nauto_merge_pr = true\n", None),
        ] {
            assert_eq!(migrated(before, "config.toml".as_ref()).as_deref(), after);
        }
    }

    #[test]
    fn a_save_into_an_inline_table_reads_back() {
        let saved = set("team = { wip_limit = 2 }\n", "team.skills.coder.model", Some("haiku")).unwrap();
        assert_eq!(
            layers(&saved).user.values.keys().collect::<Vec<_>>(),
            ["team.skills.coder.model", "team.wip_limit"]
        );
    }

    #[test]
    fn a_wrong_key_or_value_is_refused_with_its_fix() {
        for (key, value, expected) in [
            ("team.wip_limit", "257", "from 1 to 256"),
            ("team.max_day_cost", "-1", "number of dollars"),
            ("git.auto_psuh", "true", "Did you mean `auto_push`?"),
            ("team.skills.coder.harness", "codx", "Did you mean \"codex\"?"),
            ("team.skills.a/b.model", "opus", "is not a role"),
            ("team.model", "--yolo", "a model's name"),
            ("", "1", "is not a setting"),
            ("..", "1", "is not a setting"),
        ] {
            let refusal = set("", key, Some(value)).unwrap_err();
            assert!(refusal.contains(expected), "{key}: {refusal}");
        }
    }

    #[test]
    fn setting_a_role_keeps_what_is_not_given() {
        let on_codex = "[team.skills.coder]\nharness = 'codex'\nmodel = 'gpt-5.5'\neffort = 'high'\n";
        for (before, [harness, model, effort], after) in [
            ("", [None, None, Some("high")], "claude-code sonnet high"),
            ("", [Some("Codex"), None, None], "codex - -"),
            (on_codex, [None, None, Some("low")], "codex gpt-5.5 low"),
            (on_codex, [None, Some("gpt-6-sol"), None], "codex gpt-6-sol high"),
            (on_codex, [None, Some(""), None], "codex - high"),
            (on_codex, [None, Some("Haiku"), None], "claude-code haiku high"),
            (on_codex, [Some("gemini"), None, None], "gemini - -"),
        ] {
            let [harness, model, effort] = [harness, model, effort].map(|typed| typed.map(String::from));
            let request = SetRole { role: "coder".parse().unwrap(), harness, model, effort, scope: Scope::User };
            let edits = layers(before).role_edits(&request, &|harness| harness.as_str() == "claude-code").unwrap();
            let saved = layers(&edited(before, Path::new("user"), &edits).unwrap()).user;
            let saved = ["harness", "model", "effort"].map(|key| saved.text(&format!("team.skills.coder.{key}")));
            assert_eq!(saved.map(|value| value.unwrap_or("-")).join(" "), after, "{request:?}");
        }
    }
}
