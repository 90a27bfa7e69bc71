//! The task's log as a run's timeline, to filter, search, follow and export.

use jiff::tz::TimeZone;
use muster_protocol::Code;

use crate::prelude::*;
use crate::{page, platform};

/// So many of the newest entries are drawn at first, and so many more on each click.
const BATCH: usize = 150;
const SCROLLER: &str = ".events";

#[derive(Clone, Copy, PartialEq)]
enum Filter {
    Kind(ActivityKind),
    /// What any task's log holds: moves, tests, comments and so on.
    Other,
}

const FILTERS: [(&str, Filter); 6] = [
    ("Spawn", Filter::Kind(ActivityKind::Spawn)),
    ("Handoff", Filter::Kind(ActivityKind::Handoff)),
    ("Question", Filter::Kind(ActivityKind::Question)),
    ("Verdict", Filter::Kind(ActivityKind::Verdict)),
    ("Error", Filter::Kind(ActivityKind::Error)),
    ("Other", Filter::Other),
];

impl Filter {
    fn of(kind: ActivityKind) -> Self {
        FILTERS.into_iter().map(|(_, filter)| filter).find(|&filter| filter == Self::Kind(kind)).unwrap_or(Self::Other)
    }
}

/// No filter means all kinds.
fn passes(entry: &Activity, filters: &[Filter], query: &str) -> bool {
    (filters.is_empty() || filters.contains(&Filter::of(entry.kind)))
        && (query.is_empty()
            || words::matches(query, &format!("{:?} {} {}", entry.kind, words::who(&entry.who), entry.text)))
}

fn json_lines<'a>(entries: impl Iterator<Item = &'a Activity>) -> String {
    entries.map(|entry| format!("{}\n", serde_json::json!(entry))).collect()
}

#[component]
pub fn Timeline(task: TaskKey) -> Element {
    let app = use_app();
    let mark = use_memo(move || app.logged.read().get(&task).copied());
    let log = use_resource(move || {
        mark();
        app.read_all(GetLog { key: task, from: 0 })
    });
    let mut filters = use_signal(Vec::<Filter>::new);
    let mut query = use_signal(String::new);
    let mut following = use_signal(|| true);
    let mut drawn = use_signal(|| BATCH);
    let mut unfolded = use_signal(|| None::<usize>);
    let found = use_memo(move || {
        let log = log.read();
        let entries = log.iter().flatten().flatten().enumerate();
        let found = entries.filter(|(_, entry)| passes(entry, &filters.read(), &query.read()));
        found.map(|(number, entry)| (number, Rc::new(entry.clone()))).collect::<Vec<_>>()
    });
    let keep_up = move || {
        if following() {
            page::scroll_to_end(SCROLLER);
        }
    };
    use_effect(move || {
        found.read();
        keep_up();
    });
    let export = move |()| {
        let (lines, count) = (json_lines(found.read().iter().map(|(_, entry)| &**entry)), found.read().len());
        spawn_forever(async move {
            let Some(file) = platform::choose_new_file(&format!("{}-timeline.jsonl", task.lower())).await else {
                return;
            };
            let failed = |error| {
                Refusal::new(
                    Code::Failed,
                    format!("Could not write {}: {error}.", file.display()),
                    "Choose another place.",
                )
            };
            if app.report(std::fs::write(&file, lines).map_err(failed)).is_some() {
                app.tell(Tone::Good, format!("Exported {} to {}", words::count(count, "event"), file.display()));
            }
        });
    };
    let hidden = found.read().len().saturating_sub(drawn());
    rsx! {
        div { class: "event-tools",
            div { class: "line-of",
                div { class: "search",
                    Icon { glyph: Glyph::Search }
                    Field { value: query, label: "Search the timeline", placeholder: "Search", on_escape: move |()| query.set(String::new()) }
                }
                IconButton { glyph: Glyph::ArrowDown, label: "Follow", pressed: following(), onclick: move |()| following.toggle() }
                IconButton { glyph: Glyph::Export, label: "Export as .jsonl", onclick: export }
            }
            div { class: "filters", role: "group", aria_label: "Kinds",
                for (label, filter) in FILTERS {
                    button {
                        aria_pressed: "{filters.read().contains(&filter)}",
                        onclick: move |_| {
                            let mut filters = filters.write();
                            if filters.contains(&filter) { filters.retain(|&other| other != filter) } else { filters.push(filter) }
                        },
                        "{label}"
                    }
                }
            }
        }
        div {
            class: "events",
            role: "log",
            aria_label: "Timeline",
            onresize: move |_| keep_up(),
            onwheel: move |event| if event.delta().strip_units().y < 0.0 && following() { following.set(false) },
            match &*log.read() {
                None => rsx! {},
                Some(Err(refusal)) => rsx! { Problem { refusal: refusal.clone() } },
                Some(Ok(_)) if found.read().is_empty() => rsx! { p { class: "nothing", "No event matches." } },
                Some(Ok(_)) if hidden > 0 => rsx! {
                    button {
                        class: "more",
                        onclick: move |_| {
                            following.set(false);
                            drawn += BATCH;
                        },
                        "{hidden} earlier"
                    }
                },
                Some(Ok(_)) => rsx! {},
            }
            for (number, entry) in found.read()[hidden..].iter().cloned() {
                Entry {
                    key: "{number}",
                    entry,
                    open: unfolded() == Some(number),
                    on_toggle: move |open: bool| {
                        following.set(following() && !open);
                        unfolded.set(open.then_some(number));
                    },
                }
            }
        }
    }
}

#[component]
fn Entry(entry: Rc<Activity>, open: bool, on_toggle: Callback<bool>) -> Element {
    let tone = match entry.kind {
        ActivityKind::Error => Tone::Bad,
        ActivityKind::Question => Tone::Caution,
        ActivityKind::Spawn | ActivityKind::Handoff | ActivityKind::Verdict => Tone::Busy,
        _ => Tone::Plain,
    };
    let at = entry.at.to_zoned(TimeZone::system());
    rsx! {
        div { class: "event",
            button { aria_expanded: "{open}", onclick: move |_| on_toggle(!open),
                div { class: "line-of",
                    span { class: "badge", "data-tone": tone.id(), "{entry.kind:?}" }
                    span { class: "faint clip", {words::who(&entry.who)} }
                    span { class: "spacer" }
                    time { {words::moment(entry.at)} }
                }
                if !open {
                    p { Words { text: words::first_line(&entry.text).trim_end_matches(':') } }
                }
            }
            if open {
                pre { class: "output", "{entry.text}" }
                time { {at.strftime("%Y-%m-%d %H:%M:%S").to_string()} }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use muster_protocol::Who;

    use super::*;

    fn entry(kind: ActivityKind, text: &str) -> Activity {
        Activity { at: jiff::Timestamp::UNIX_EPOCH, who: Who::Hub, kind, text: text.into() }
    }

    #[test]
    fn kinds_add_up_and_a_search_narrows_them() {
        let log = [
            entry(ActivityKind::Spawn, "pm"),
            entry(ActivityKind::Error, "PM idle"),
            entry(ActivityKind::Git, "pushed"),
        ];
        let found = |filters: &[Filter], query| log.each_ref().map(|entry| passes(entry, filters, query));
        assert_eq!(found(&[], ""), [true; 3]);
        assert_eq!(found(&[Filter::Kind(ActivityKind::Error), Filter::Other], ""), [false, true, true]);
        assert_eq!(found(&[Filter::Kind(ActivityKind::Error), Filter::Other], "pm"), [false, true, false]);
    }

    #[test]
    fn an_exported_entry_is_one_line_whatever_it_says() {
        let log = [entry(ActivityKind::Handoff, "Two\r\nlines, \"quoted\""), entry(ActivityKind::Note, "")];
        let read: Vec<Activity> =
            json_lines(log.iter()).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(read, log);
    }
}
