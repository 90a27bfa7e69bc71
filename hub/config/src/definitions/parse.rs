//! Reads a pipeline's TOML. The first mistake is reported with its file and line.

use std::ops::Range;
use std::path::Path;

use muster_harness::descriptor::EFFORTS;
use muster_protocol::Role;
use muster_protocol::ids::slug;
use muster_protocol::messages::{Pipeline, Slot, Stage};
use toml_edit::{Document, Item, TableLike, Value};

use crate::engine::checked;
use crate::harness::harness_id;
use crate::parse_document;
use crate::rule::Rule;
use crate::schema::closest;

const MAX_NAME_CHARS: usize = 60;
const MAX_MINUTES: f64 = 7.0 * 24.0 * 60.0;

pub struct Known<'a> {
    pub roles: Vec<&'a str>,
    pub has_harness: &'a dyn Fn(&str) -> bool,
}

type Span = Option<Range<usize>>;
type Read<T> = Result<T, (Span, String)>;

pub fn parse(text: &str, file: &Path, known: &Known) -> Result<Pipeline, String> {
    parse_document(text, file)?;
    // Only this kind of document remembers where each thing stood.
    let document = Document::parse(text.trim_start_matches('\u{feff}')).map_err(|error| error.to_string())?;
    pipeline(document.as_table(), known).map_err(|(span, problem)| {
        let before = span.and_then(|span| document.raw().get(..span.start)).unwrap_or_default();
        format!("{}, line {}: {problem}", file.display(), before.matches('\n').count() + 1)
    })
}

/// A key in its one spelling.
pub fn plain_key(typed: &str) -> String {
    match slug(typed, 64).replace('-', "_").as_str() {
        plural @ ("stage" | "slot" | "path") => format!("{plural}s"),
        key => key.into(),
    }
}

/// A table whose keys are all known.
struct Fields<'a> {
    span: Span,
    items: Vec<(String, &'a Item)>,
}

impl<'a> Fields<'a> {
    fn of(table: &'a dyn TableLike, span: Span, what: &str, keys: &[&str]) -> Read<Self> {
        let mut items: Vec<(String, &Item)> = Vec::new();
        for (typed, item) in table.iter() {
            let (key, at) = (plain_key(typed), table.key(typed).and_then(|key| key.span()));
            if !keys.contains(&key.as_str()) {
                let hint = meant(&key, keys.iter().copied());
                return Err((at, format!("{what} has no key {typed:.60?}. {hint}")));
            }
            if items.iter().any(|(earlier, _)| *earlier == key) {
                return Err((at, format!("`{key}` is given twice, in different spellings. Use one.")));
            }
            items.push((key, item));
        }
        Ok(Self { span, items })
    }

    fn get(&self, key: &str) -> Option<&'a Item> {
        self.items.iter().find(|(name, _)| name == key).map(|(_, item)| *item)
    }

    fn mistake<T>(&self, key: &str, problem: String) -> Read<T> {
        Err((self.get(key).and_then(Item::span).or(self.span.clone()), problem))
    }

    fn text(&self, key: &str) -> Read<String> {
        match self.get(key).map(Item::as_str) {
            Some(None) => self.mistake(key, format!("`{key}` must be text in quotes.")),
            text => Ok(text.flatten().unwrap_or_default().replace("\r\n", "\n").trim().to_owned()),
        }
    }

    fn line(&self, key: &str) -> Read<String> {
        let line = self.text(key)?;
        match line.contains(char::is_control) || line.chars().count() > MAX_NAME_CHARS {
            true => self.mistake(key, format!("`{key}` must be one line of at most {MAX_NAME_CHARS} characters.")),
            false => Ok(line),
        }
    }

    fn minutes(&self, key: &str, default: f64) -> Read<f64> {
        let Some(item) = self.get(key) else { return Ok(default) };
        let number = item.as_float().or(item.as_integer().map(|whole| whole as f64));
        match number.or_else(|| item.as_str()?.trim().parse().ok()) {
            Some(minutes) if minutes > 0.0 && minutes <= MAX_MINUTES => Ok(minutes),
            _ => self.mistake(key, format!("`{key}` must be a number of minutes, above 0 and at most {MAX_MINUTES}.")),
        }
    }

    fn choice(&self, key: &str, rule: Rule, what: &str) -> Read<Option<String>> {
        checked(Some(&self.text(key)?), rule, what).or_else(|refusal| self.mistake(key, refusal.to_string()))
    }

    /// The items of a list, however TOML lets it be written.
    fn entries(&self, key: &str) -> Read<Vec<(Entry<'a>, Span)>> {
        let entry = |value: &'a Value| match value {
            Value::InlineTable(table) => Ok((Entry::Table(table), value.span())),
            Value::String(text) => Ok((Entry::Text(text.value()), value.span())),
            _ => Err((value.span(), format!("`{key}` cannot hold {}.", value.type_name()))),
        };
        match self.get(key) {
            None | Some(Item::None) => Ok(Vec::new()),
            Some(Item::ArrayOfTables(tables)) => Ok(tables.iter().map(|it| (Entry::Table(it), it.span())).collect()),
            Some(Item::Table(_)) => {
                self.mistake(key, format!("`{key}` is a list, so it takes double brackets: [[…]]."))
            }
            Some(Item::Value(Value::Array(values))) => values.iter().map(entry).collect(),
            Some(Item::Value(value)) => Ok(vec![entry(value)?]),
        }
    }
}

enum Entry<'a> {
    Table(&'a dyn TableLike),
    Text(&'a str),
}

fn meant<'a>(typed: &str, names: impl Iterator<Item = &'a str> + Clone) -> String {
    match closest(typed, names.clone()) {
        Some(meant) => format!("Did you mean `{meant}`?"),
        None => format!("Use one of: {}.", names.collect::<Vec<_>>().join(", ")),
    }
}

fn pipeline(table: &dyn TableLike, known: &Known) -> Read<Pipeline> {
    let fields = Fields::of(table, None, "A pipeline", &["about", "stages"])?;
    let mut stages: Vec<Stage> = Vec::new();
    for (entry, span) in fields.entries("stages")? {
        let Entry::Table(table) = entry else { return Err((span, "A stage is a table: write [[stages]].".into())) };
        let stage = stage(table, span.clone(), known)?;
        if stages.iter().any(|earlier| earlier.name.to_lowercase() == stage.name.to_lowercase()) {
            return Err((span, format!("Two stages are called {}. Rename one.", stage.name)));
        }
        if stages.len() == Pipeline::MAX_STAGES {
            return Err((span, format!("A pipeline has at most {} stages.", Pipeline::MAX_STAGES)));
        }
        stages.push(stage);
    }
    if stages.is_empty() {
        return Err((None, "The pipeline has no stage. Add [[stages]] with a `name` and `slots`.".into()));
    }
    Ok(Pipeline { about: fields.text("about")?, stages })
}

fn stage(table: &dyn TableLike, span: Span, known: &Known) -> Read<Stage> {
    let keys = ["name", "kickoff", "sentinel", "manager", "cap_minutes", "idle_minutes", "slots"];
    let fields = Fields::of(table, span, "A stage", &keys)?;
    let name = fields.line("name")?;
    if name.is_empty() {
        return fields.mistake("name", "The stage needs a `name`.".into());
    }
    let mut slots: Vec<Slot> = Vec::new();
    for (entry, span) in fields.entries("slots")? {
        let slot = match entry {
            Entry::Table(table) => slot(table, span.clone(), known)?,
            Entry::Text(typed) => Slot::of(role(typed, known).map_err(|problem| (span.clone(), problem))?),
        };
        if slots.iter().any(|earlier| earlier.name == slot.name) {
            return Err((span, format!("{name} has two slots called `{}`. Give one a `name`.", slot.name)));
        }
        if slots.len() == Stage::MAX_SLOTS {
            return Err((span, format!("A stage has at most {} slots.", Stage::MAX_SLOTS)));
        }
        slots.push(slot);
    }
    if slots.is_empty() {
        return fields.mistake("slots", format!("{name} has no slot. Add [[stages.slots]] with a `role`."));
    }
    let typed = fields.line("manager")?;
    let manager = slug(&typed, 64);
    if !typed.is_empty() && slots.iter().all(|slot| slot.name != manager) {
        let hint = meant(&manager, slots.iter().map(|slot| slot.name.as_str()));
        return fields.mistake("manager", format!("The manager {typed:?} is no slot of {name}. {hint}"));
    }
    let sentinel = fields.line("sentinel")?;
    if sentinel.starts_with("```") || sentinel.starts_with("~~~") || sentinel.starts_with('>') {
        return fields.mistake("sentinel", "A sentinel cannot start a code fence or a quote.".into());
    }
    let defaults = Stage::default();
    Ok(Stage {
        name,
        kickoff: fields.text("kickoff")?,
        sentinel,
        manager,
        cap_minutes: fields.minutes("cap_minutes", defaults.cap_minutes)?,
        idle_minutes: fields.minutes("idle_minutes", defaults.idle_minutes)?,
        slots,
    })
}

fn role(typed: &str, known: &Known) -> Result<Role, String> {
    let workers = known.roles.iter().copied().filter(|role| *role != Role::COORDINATOR);
    match slug(typed, 64).parse::<Role>() {
        Ok(role) if workers.clone().any(|known| known == role.as_str()) => Ok(role),
        Ok(role) if role.is_coordinator() => Err("The Coordinator cannot fill a slot. Use another role.".into()),
        Ok(role) => {
            Err(format!("There is no role `{role}`. {} Or write roles/{role}.md.", meant(role.as_str(), workers)))
        }
        Err(_) => Err("The slot needs a `role`.".into()),
    }
}

fn slot(table: &dyn TableLike, span: Span, known: &Known) -> Read<Slot> {
    let fields =
        Fields::of(table, span, "A slot", &["role", "name", "harness", "model", "effort", "paths", "kickoff"])?;
    let role = role(&fields.text("role")?, known).or_else(|problem| fields.mistake("role", problem))?;
    let name = Some(slug(&fields.line("name")?, 64)).filter(|name| !name.is_empty()).unwrap_or(role.to_string());
    if name == "all" {
        return fields.mistake("name", "`all` stands for every slot. Choose another name.".into());
    }
    let harness = Some(harness_id(&fields.text("harness")?)).filter(|id| !id.is_empty());
    if let Some(unknown) = harness.as_ref().filter(|id| !(known.has_harness)(id)) {
        return fields
            .mistake("harness", format!("{unknown:.60?} is neither a built-in harness nor one under `[harnesses]`."));
    }
    let paths = fields.entries("paths")?.into_iter().map(|entry| match entry {
        (Entry::Text(path), _) => Ok(path.trim().to_owned()),
        (_, span) => Err((span, "`paths` is a list of texts, such as [\"src/api/\"].".into())),
    });
    Ok(Slot {
        name,
        role,
        harness: harness.and_then(|id| id.parse().ok()),
        model: fields.choice("model", Rule::Model, "a model")?,
        effort: fields.choice("effort", Rule::Choice(EFFORTS), "an effort")?,
        paths: paths.collect::<Read<Vec<_>>>()?.into_iter().filter(|path| !path.is_empty()).collect(),
        kickoff: fields.text("kickoff")?,
    })
}
