//! Writes a pipeline into its file's text. Comments stay with the stage, slot or key that they were written for.

use std::path::Path;

use muster_protocol::ids::slug;
use muster_protocol::messages::{Pipeline, Slot, Stage};
use toml_edit::{ArrayOfTables, Item, Table, Value};

use super::parse::plain_key;
use crate::parse_document;

pub fn rewritten(text: &str, file: &Path, pipeline: &Pipeline) -> Result<String, String> {
    let mut document = parse_document(text, file)?;
    let mut position = 0;
    set_text(&mut document, "about", &pipeline.about);
    let names: Vec<_> = pipeline.stages.iter().map(|stage| stage.name.as_str()).collect();
    let mut tables = ArrayOfTables::new();
    for (stage, mut table) in pipeline.stages.iter().zip(take_tables(&mut document, "stages", &names)) {
        write_stage(&mut table, stage, &mut position);
        tables.push(table);
    }
    document.insert("stages", Item::ArrayOfTables(tables));
    let written = document.to_string().replace("\r\n", "\n");
    Ok(if text.contains("\r\n") { written.replace('\n', "\r\n") } else { written })
}

fn write_stage(table: &mut Table, stage: &Stage, position: &mut isize) {
    place(table, position);
    let Stage { name, kickoff, sentinel, manager, cap_minutes, idle_minutes, slots } = stage;
    for (key, text) in [("name", name), ("kickoff", kickoff), ("sentinel", sentinel), ("manager", manager)] {
        set_text(table, key, text);
    }
    let defaults = Stage::default();
    let limits =
        [("cap_minutes", *cap_minutes, defaults.cap_minutes), ("idle_minutes", *idle_minutes, defaults.idle_minutes)];
    for (key, minutes, default) in limits {
        if minutes != default || spelling(table, key).is_some() {
            set(table, key, Some(if minutes.fract() == 0.0 { (minutes as i64).into() } else { minutes.into() }));
        }
    }
    let names: Vec<_> =
        slots.iter().map(|slot| if slot.name.is_empty() { slot.role.as_str() } else { &slot.name }).collect();
    let mut comments = short_form_comments(table);
    let mut tables = ArrayOfTables::new();
    for (slot, mut own) in slots.iter().zip(take_tables(table, "slots", &names)) {
        if let Some(comments) = comments.take() {
            own.decor_mut().set_prefix(comments);
        }
        write_slot(&mut own, slot, position);
        tables.push(own);
    }
    table.insert("slots", Item::ArrayOfTables(tables));
}

/// Those above, in and after `slots = […]`, which is written as tables.
fn short_form_comments(stage: &Table) -> Option<String> {
    let (key, slots) = stage.get_key_value(&spelling(stage, "slots")?)?;
    let slots = slots.as_array()?;
    let decors = [key.leaf_decor()].into_iter().chain(slots.iter().map(Value::decor));
    let around = decors
        .flat_map(|decor| [decor.prefix(), decor.suffix()])
        .chain([Some(slots.trailing()), slots.decor().suffix()]);
    let lines = around.flatten().filter_map(|raw| raw.as_str()).flat_map(str::lines).map(str::trim);
    Some(lines.filter(|line| line.starts_with('#')).fold("\n".to_owned(), |all, line| all + line + "\n"))
}

fn write_slot(table: &mut Table, slot: &Slot, position: &mut isize) {
    place(table, position);
    let Slot { name, role, harness, model, effort, paths, kickoff } = slot;
    set_text(table, "role", role.as_str());
    set_text(table, "name", if name == role.as_str() { "" } else { name });
    set_text(table, "harness", harness.as_ref().map_or("", |harness| harness.as_str()));
    set_text(table, "model", model.as_deref().unwrap_or_default());
    set_text(table, "effort", effort.as_deref().unwrap_or_default());
    set(table, "paths", (!paths.is_empty()).then(|| paths.iter().map(String::as_str).collect()));
    set_text(table, "kickoff", kickoff);
}

/// Tables are written in the order of their positions, not of their lists.
fn place(table: &mut Table, position: &mut isize) {
    *position += 1;
    table.set_position(*position);
}

/// For each name, its old table. One that was renamed gets the old table that stood in its place, if that is left over.
fn take_tables(parent: &mut Table, key: &str, names: &[&str]) -> Vec<Table> {
    let old =
        spelling(parent, key).and_then(|key| parent.remove(&key)).and_then(|item| item.into_array_of_tables().ok());
    let mut old: Vec<_> = old.into_iter().flatten().map(Some).collect();
    let name_of = |table: &Table| {
        let text = |key| table.get(&spelling(table, key)?)?.as_str();
        slug(text("name").or(text("role")).unwrap_or_default(), 80)
    };
    let mut take =
        |name: &str| old.iter_mut().find_map(|table| table.take_if(|table| name_of(table) == slug(name, 80)));
    let found: Vec<_> = names.iter().map(|name| take(name)).collect();
    found
        .into_iter()
        .enumerate()
        .map(|(at, table)| table.or_else(|| old.get_mut(at)?.take()).unwrap_or_default())
        .collect()
}

fn spelling(table: &Table, key: &str) -> Option<String> {
    table.iter().map(|(typed, _)| typed).find(|typed| plain_key(typed) == key).map(Into::into)
}

fn set_text(table: &mut Table, key: &str, text: &str) {
    set(table, key, Some(text.trim()).filter(|text| !text.is_empty()).map(Value::from));
}

fn set(table: &mut Table, key: &str, value: Option<Value>) {
    let key = spelling(table, key).unwrap_or(key.into());
    match (table.get_mut(&key).and_then(Item::as_value_mut), value) {
        (Some(old), Some(new)) if is_same(old, &new) => {}
        (Some(old), Some(mut new)) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        (None, Some(new)) => drop(table.insert(&key, Item::Value(new))),
        (_, None) => drop(table.remove(&key)),
    }
}

fn is_same(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::String(old), Value::String(new)) => old.value().trim() == new.value(),
        (Value::Array(old), Value::Array(new)) => old.iter().map(Value::as_str).eq(new.iter().map(Value::as_str)),
        _ => false,
    }
}
