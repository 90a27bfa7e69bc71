//! The Inbox: everything that waits for the user in all workspaces, as a list beside the selected item.
//!
//! The selection moves only when the user moves it or settles its item, so no key lands on another.

mod bulk;
mod detail;
mod list;
mod summary;

use muster_views::inbox::Group;

use crate::prelude::*;

/// Tells an item from every other. Its id alone does not, since an agent's prompts share that.
fn name(item: &InboxItem) -> String {
    format!("{} {}", item.id, item.prompt.as_ref().map_or("", |prompt| &prompt.id))
}

#[component]
pub fn Inbox() -> Element {
    let mut app = use_app();
    let items = use_memo(move || {
        let mut items = app.waiting();
        items.sort_by_key(|item| (Group::of(item), item.workspace.clone(), item.task));
        items
    });
    let selected = use_memo(move || app.triage.read().selected.as_ref().map(name));
    let position = move || items.read().iter().position(|item| Some(name(item)) == selected());
    let select = use_callback(move |item: Option<InboxItem>| app.triage.write().selected = item);
    // The first item that comes after the selected one, whether or not that is still listed.
    let following = move || match (position(), app.triage.peek().selected.as_ref()) {
        (Some(position), _) => position + 1,
        (None, None) => 0,
        (None, Some(gone)) => {
            let place = |item: &InboxItem| (Group::of(item), item.workspace.clone(), item.task);
            items.read().partition_point(|item| place(item) < place(gone))
        }
    };
    let preceding =
        move || position().unwrap_or_else(following).checked_sub(1).and_then(|at| items.read().get(at).cloned());
    let down = move |()| items.read().get(following()).cloned().into_iter().for_each(|next| select(Some(next)));
    let advance = use_callback(move |()| {
        let next = items.read().get(following()).cloned().or_else(preceding);
        select(next);
        crate::page::leave_field();
    });
    use_effect(move || {
        let Some(decided) = app.decided.cloned() else { return };
        let is_it = |item: &InboxItem| {
            item.id == decided || item.task.is_some_and(|key| InboxItem::id_of(&item.workspace, key) == decided)
        };
        app.decided.set(None);
        if app.triage.peek().selected.as_ref().is_some_and(is_it) {
            advance(());
        }
    });
    use_effect(move || {
        selected.read();
        if let Some(workspace) = app.triage.peek().selected.as_ref().map(|item| item.workspace.clone()) {
            app.enter(workspace);
        }
        crate::page::reveal(".inbox-list [aria-selected=true]");
    });
    let listed = position().map(|position| items.read()[position].clone());
    let shown = listed.clone().or(app.triage.read().selected.clone());
    rsx! {
        Shortcut { keys: "j ↓", repeats: true, on_press: down }
        Shortcut { keys: "k ↑", repeats: true, on_press: move |()| select(preceding()) }
        Shortcut { keys: "x", on_press: move |()| position().into_iter().for_each(|at| list::toggle_mark(app, &items.read()[at])) }
        div { class: "split inbox",
            list::List { items, selected: selected(), on_select: select }
            div { class: "inbox-detail",
                if let Some(item) = shown {
                    for name in [name(&item)] {
                        detail::Detail { key: "{name}", item: item.clone(), is_settled: listed.is_none() }
                    }
                } else {
                    summary::Summaries {}
                }
            }
        }
    }
}
