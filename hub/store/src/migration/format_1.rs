//! Turns the records of format 1 into those of format 2.
//!
//! It works on plain values, so that no later change to the rules' types changes what it does. Format 2 has a task's
//! phase where format 1 had flags, and a `cause` in each wait.

use std::collections::HashMap;

use rmp_serde::decode::Error;
use rmpv::Value;

/// The fields of a task's progress that are now part of a group.
const GROUPS: [(&str, &str); 5] = [
    ("stall", "hold setbacks watch_failed cleanup_failed"),
    ("requests", "errand skip_to drop_if_empty"),
    ("environment", "prepared readiness began_with terms commands_changed base_red base_output"),
    ("notes", "feedback asked sent_back guidance resume_brief resolving conflict_cause kept_texts"),
    ("pipeline", "plan openings accounts desks released rewind last_consult"),
];
const RENAMED: [(&str, &str); 9] = [
    ("setbacks", "retry_count"),
    ("errand", "job"),
    ("desks", "slots"),
    ("has_place", "has_wip_slot"),
    ("needs_own_ok", "needs_own_approval"),
    ("duty", "runtime"),
    ("mishaps", "crash_count"),
    ("trouble", "blocked_reason"),
    ("last_letter", "last_message"),
];
/// With the task's `column` and `approval`, these make its phase.
const OF_PHASE: [&str; 6] = ["briefing", "cleared", "retest", "alarms_overridden", "land_locally", "landing"];
const OF_CLAIM: [&str; 2] = ["claim", "no_change"];

/// The latest value of each of a task's fields that went into another.
type Retired = HashMap<String, Value>;

#[derive(Default)]
pub struct Translator {
    /// By workspace and key.
    tasks: HashMap<(String, String), Retired>,
}

impl Translator {
    pub fn batch(&mut self, batch: &[u8]) -> Result<Vec<u8>, Error> {
        let mut records = rmpv::decode::read_value(&mut &*batch).map_err(|error| Error::Syntax(error.to_string()))?;
        for record in items(&mut records) {
            let workspace = record["workspace"].to_string();
            for (name, value) in entries(record) {
                match name.as_str() {
                    Some("events") => *value = items(value).flat_map(|event| self.event(&workspace, event)).collect(),
                    // It holds an answer in the old form, and was kept only for an hour.
                    Some("answer") => *value = Value::Nil,
                    _ => {}
                }
            }
        }
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, &records).expect("memory takes any value");
        Ok(bytes)
    }

    fn event(&mut self, workspace: &str, event: &mut Value) -> Vec<Value> {
        let mut following = None;
        for (kind, data) in entries(event) {
            let id = (workspace.to_owned(), data["key"].to_string());
            match kind.as_str().unwrap_or_default() {
                "task_added" => {
                    let column = map([("column", data["column"].clone())]);
                    let retired = self.tasks.entry(id).or_default();
                    retired.insert("created_at".into(), data["created_at"].clone());
                    following = Some(progress_changed(&data["key"], progress(retired, &[column], &[])));
                    add_cause(data);
                }
                "task_changed" => {
                    let [task, old] =
                        ["task", "progress"].map(|list| data[list].as_array().cloned().unwrap_or_default());
                    let new = progress(self.tasks.entry(id).or_default(), &task, &old);
                    field(data, "progress").into_iter().for_each(|old| old.clone_from(&new));
                    field(data, "task").into_iter().flat_map(items).for_each(add_cause);
                }
                "agent_added" => {
                    // Format 1 knew by their equal times that a task was made for a worker.
                    let task = self.tasks.get(&(id.0, data["task"].to_string()));
                    if task.is_some_and(|task| task.get("created_at") == Some(&data["started_at"])) {
                        let made_for = map([("made_for", data["id"].clone())]);
                        following = Some(progress_changed(&data["task"], Value::Array(vec![made_for])));
                    }
                    add_cause(data);
                }
                "agent_changed" => {
                    field(data, "agent").into_iter().flat_map(items).for_each(add_cause);
                    for changed in field(data, "duty").into_iter().flat_map(items) {
                        field(changed, "mailbox").into_iter().for_each(mailbox);
                        rename(changed);
                    }
                    rename(data);
                }
                "mailbox_changed" => field(data, "added").into_iter().for_each(mailbox),
                "shared_changed" => rename(data),
                _ => {}
            }
        }
        std::iter::once(std::mem::replace(event, Value::Nil)).chain(following).collect()
    }
}

fn progress_changed(key: &Value, progress: Value) -> Value {
    map([("task_changed", map([("key", key.clone()), ("task", Value::Array(vec![])), ("progress", progress)]))])
}

/// Format 1 knew the pipeline's notice by its first words.
fn pipeline_notice(changed: &Value) -> Option<Value> {
    let openings = ["The Coordinator proposes the pipeline", "Not every slot"];
    let is_of_pipeline = |it: &&Value| it.as_str().is_some_and(|text| openings.iter().any(|it| text.starts_with(it)));
    let notice = changed["notices"].as_array()?.iter().rfind(is_of_pipeline)?;
    Some(map([("pipeline", map([("notice", notice.clone())]))]))
}

/// Each of `task` and `old` is a map of one changed field.
fn progress(retired: &mut Retired, task: &[Value], old: &[Value]) -> Value {
    let changes = |list: &'_ [Value]| -> Vec<(String, Value)> {
        let pairs = list.iter().filter_map(Value::as_map).flatten();
        pairs.map(|(name, value)| (name.as_str().unwrap_or_default().to_owned(), value.clone())).collect()
    };
    let before = [phase(retired), claim(retired)];
    retired.extend(changes(task).into_iter().filter(|(name, _)| name == "column" || name == "approval"));
    let mut new = Vec::from_iter(task.iter().filter_map(pipeline_notice));
    for (name, value) in changes(old) {
        if OF_PHASE.contains(&&*name) || OF_CLAIM.contains(&&*name) {
            retired.insert(name, value);
            continue;
        }
        let mut changed = map([(&*name, if name == "hold" && !value.is_nil() { cause(&value) } else { value })]);
        rename(&mut changed);
        let group = GROUPS.iter().find(|(_, members)| members.split(' ').any(|member| member == name));
        new.push(group.map_or(changed.clone(), |(group, _)| map([(*group, changed)])));
    }
    for ((name, now), before) in [("phase", phase(retired)), ("claim", claim(retired))].into_iter().zip(before) {
        new.extend((now != before).then(|| map([(name, now)])));
    }
    Value::Array(new)
}

fn phase(retired: &Retired) -> Value {
    let get = |name: &str| retired.get(name).cloned().unwrap_or(Value::Nil);
    let is = |name: &str| get(name).as_bool() == Some(true);
    let column = get("column");
    let column = column.as_str().unwrap_or("backlog");
    if column == "queue" {
        return map([("queued", retired.get("briefing").cloned().unwrap_or("not_asked".into()))]);
    }
    let Some(step) = column.strip_prefix("to_") else { return column.into() };
    let route = match is("land_locally") {
        true => map([("local", map([("alarms_overridden", is("alarms_overridden").into())]))]),
        false => "forge".into(),
    };
    let shipping = map([
        ("step", step.into()),
        ("cleared", get("cleared")),
        ("needs_tests", is("retest").into()),
        ("alarms_overridden", (is("alarms_overridden") && !is("land_locally")).into()),
        ("consent", map([("approval", get("approval")), ("route", route), ("has_turn", is("landing").into())])),
    ]);
    map([("shipping", shipping)])
}

fn claim(retired: &Retired) -> Value {
    let [tests, no_change] = OF_CLAIM.map(|name| retired.get(name).cloned().unwrap_or(Value::Nil));
    if tests.is_nil() { tests } else { map([("tests", tests), ("no_change", no_change)]) }
}

fn cause(waiting: &Value) -> Value {
    let [on, why, remedy] = ["on", "why", "remedy"].map(|name| (name, waiting[name].clone()));
    map([("kind", "migrated".into()), on, why, remedy])
}

/// To the field `waiting` of a task or an agent.
fn add_cause(holder: &mut Value) {
    if let Some(waiting) = field(holder, "waiting") {
        let cause = cause(waiting);
        if let Value::Map(fields) = waiting {
            fields.push(("cause".into(), cause));
        }
    }
}

fn mailbox(queued: &mut Value) {
    let fields = items(queued).flat_map(entries);
    fields.filter(|(name, _)| name.as_str() == Some("letter")).for_each(|(name, _)| *name = "message".into());
}

fn rename(holder: &mut Value) {
    for (name, _) in entries(holder) {
        if let Some((_, new)) = RENAMED.iter().find(|(old, _)| name.as_str() == Some(old)) {
            *name = (*new).into();
        }
    }
}

fn map<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Map(fields.map(|(name, value)| (name.into(), value)).into())
}

fn items(list: &mut Value) -> std::slice::IterMut<'_, Value> {
    if let Value::Array(items) = list { items.iter_mut() } else { Default::default() }
}

fn entries(map: &mut Value) -> std::slice::IterMut<'_, (Value, Value)> {
    if let Value::Map(entries) = map { entries.iter_mut() } else { Default::default() }
}

fn field<'v>(map: &'v mut Value, wanted: &str) -> Option<&'v mut Value> {
    entries(map).find(|(name, _)| name.as_str() == Some(wanted)).map(|(_, value)| value)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn what_format_1_told_from_times_and_words_becomes_a_field() {
        let agent = |id, at| json!({"agent_added": {"id": id, "task": "T-1", "started_at": at}});
        let events = json!([
            {"task_added": {"key": "T-1", "column": "backlog", "created_at": "noon"}},
            agent("coder-1", "noon"),
            agent("coder-2", "night"),
            {"task_changed": {"key": "T-1", "task": [{"notices": ["Not every slot is done", "Other"]}], "progress": []}},
        ]);
        let old = rmp_serde::to_vec_named(&json!([{"workspace": "app-1", "events": events}])).unwrap();
        let new: Value = rmp_serde::from_slice(&super::Translator::default().batch(&old).unwrap()).unwrap();
        let changes = new[0]["events"].as_array().unwrap().iter().map(|event| &event["task_changed"]["progress"][0]);
        let expected = [json!({"made_for": "coder-1"}), json!({"pipeline": {"notice": "Not every slot is done"}})];
        assert_eq!(Vec::from_iter(changes.filter(|change| !change.is_null()).cloned()), expected);
    }
}
