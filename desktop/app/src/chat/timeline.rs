//! The scrolling part of a chat. It follows the end until the user scrolls up, and reads earlier pages at the top.

use std::time::Duration;

use futures_util::StreamExt;
use muster_protocol::subject;

use super::entries::Entries;
use super::transcript::Transcript;
use crate::page;
use crate::prelude::*;
use crate::state::AboutTask;
use crate::text::Markdown;

const PAGE: usize = 40;
/// While the end is followed, older lines are let go.
const MAX_LINES: usize = 200;
/// A stream is drawn at most this often, which leaves time for typing.
const DRAW_EVERY: Duration = Duration::from_millis(60);
/// This many pixels from the end still count as the end.
const NEAR: f64 = 24.0;

/// How much of what follows a found line is read with it. No more than `FOUND_PAGE` lines fit in that.
const AFTER_FOUND_BYTES: u64 = 4000;
const FOUND_PAGE: usize = 100;
const SEARCH_PAUSE: Duration = Duration::from_millis(150);

/// A pipeline has several chats on screen.
pub fn scroller(agent: &AgentId) -> String {
    format!(".timeline[data-agent='{agent}']")
}

/// Why the chat is about to get taller.
enum Growth {
    Below,
    Above,
    /// The user opened a tool call, and wants to read it from its top.
    Unfolded,
}

#[component]
pub fn Timeline(agent: Rc<Agent>) -> Element {
    let mut app = use_app();
    use_context_provider(|| AboutTask(agent.task));
    let id = use_hook(|| CopyValue::new(agent.id.clone()));
    let mut transcript = use_signal(Transcript::default);
    let mut loaded = use_signal(|| None::<Result<(), Refusal>>);
    let mut following = use_signal(|| true);
    let mut top = use_hook(|| CopyValue::new(0.0));
    let mut height = use_hook(|| CopyValue::new(0.0));
    let mut visible_height = use_hook(|| CopyValue::new(0.0));
    let mut growth = use_hook(|| CopyValue::new(Growth::Below));
    let read_page = move |before| app.ask(GetChat { agent: id.cloned(), before, limit: Some(PAGE) });

    // The user reads an earlier part that does not reach to the end, so new lines are not taken in.
    let mut is_apart = use_signal(|| false);
    let mut follow_if_it_fits = move || {
        if height.cloned() < visible_height.cloned() + NEAR && !*following.peek() && !*is_apart.peek() {
            following.set(true);
        }
    };
    let spot = use_memo(move || {
        app.chat_spot.cloned().filter(|(of, ..)| *of == *id.read()).map(|(_, end, number)| (end, number))
    });
    use_resource(move || async move {
        let Some((end, _)) = spot() else { return };
        if transcript.peek().lines.is_empty()
            && let Some(newest) = app.report(read_page(None).await)
        {
            transcript.write().catch_up(newest.lines);
        }
        let from_end = transcript.peek().lines.iter().rev().position(|line| line.end == end);
        following.set(from_end == Some(0) && !*is_apart.peek());
        follow_if_it_fits();
        if from_end.is_none() {
            following.set(false);
            is_apart.set(true);
            let around = GetChat { agent: id.cloned(), before: Some(end + AFTER_FOUND_BYTES), limit: Some(FOUND_PAGE) };
            if let Some(page) = app.report(app.ask(around).await) {
                transcript
                    .set(Transcript { lines: page.lines.into_iter().map(Rc::new).collect(), ..Transcript::default() });
            }
        }
    });
    let mut to_the_end = move || {
        if is_apart.replace(false) {
            transcript.take();
        }
        app.chat_spot.set(None);
        following.set(true);
        page::scroll_to_end(&scroller(&id.read()));
    };

    let follow = move || async move {
        if is_apart() {
            return Ok(());
        }
        let mut live = app.listen::<LiveChat>(subject::live_chat(&app.here(), &id.cloned())).await?.ready_chunks(4096);
        loop {
            let page = read_page(None).await?;
            transcript.write().catch_up(page.lines);
            loaded.set(Some(Ok(())));
            loop {
                let Some(heard) = live.next().await else { return Ok(()) };
                if heard.into_iter().try_for_each(|live| transcript.write().hear(live)).is_err() {
                    break;
                }
                if *following.peek() {
                    transcript.write().keep_last(MAX_LINES);
                }
                tokio::time::sleep(DRAW_EVERY).await;
            }
        }
    };
    use_resource(move || async move {
        if let Err(refusal) = follow().await {
            loaded.set(Some(Err(refusal)));
        }
    });
    let working = matches!(agent.state, AgentState::Working | AgentState::Starting);
    // Text that was cut off by an interrupt or a crash never becomes a line.
    use_effect(use_reactive!(|working| {
        if !working {
            transcript.write().streaming.clear();
        }
    }));

    let read_earlier = move || async move {
        let Some(before) = transcript.peek().earlier() else { return };
        if let Some(page) = app.report(read_page(Some(before)).await) {
            growth.set(Growth::Above);
            transcript.write().prepend(page.lines);
        }
    };
    let onscroll = move |event: ScrollEvent| {
        let now = event.scroll_top();
        let at_end = f64::from(event.scroll_height() - event.client_height()) - now < NEAR;
        // Growth alone also takes the end away, so only a move upwards lets go of it.
        if (at_end || now < top.cloned()) && at_end != following() && !is_apart() {
            following.set(at_end);
        }
        top.set(now);
    };
    let keep_place = move |event: ResizeEvent| {
        event.stop_propagation();
        let now = event.get_border_box_size().map_or(0.0, |size| size.height);
        match growth.replace(Growth::Below) {
            Growth::Unfolded => following.set(now - top.cloned() - visible_height.cloned() < NEAR),
            _ if following() => page::scroll_to_end(&scroller(&id.read())),
            Growth::Above => page::scroll_by(&scroller(&id.read()), 0.0, now - height.cloned()),
            Growth::Below => {}
        }
        height.set(now);
        follow_if_it_fits();
    };

    let held = transcript.read();
    if held.lines.is_empty() && !working {
        return match loaded() {
            None => rsx! { Loading {} },
            Some(Err(refusal)) => {
                rsx! { Empty { glyph: Glyph::Alert, title: "The chat cannot be read", text: words::refusal(&refusal) } }
            }
            Some(Ok(())) if agent.role.is_coordinator() => rsx! { super::Greeting {} },
            Some(Ok(())) => rsx! { Empty { glyph: Glyph::Chat, title: "Nothing said yet", text: "" } },
        };
    }
    let mut lines = held.lines.clone();
    // The chat's foot says the same, with the way out.
    let trouble = agent.waiting.as_ref().map(|waiting| waiting.cause.to_string()).or(agent.failure.clone());
    lines.pop_if(|last| {
        matches!((&last.entry.item, trouble), (ChatItem::Notice { text, failure: true }, Some(why)) if why.starts_with(text))
    });
    rsx! {
        div { class: "findable", "data-area": "",
            Find { agent: agent.id.clone() }
            div {
                class: "timeline",
                "data-agent": "{agent.id}",
                role: "log",
                aria_label: "Messages",
                tabindex: 0,
                onscroll,
                onresize: move |event| {
                    visible_height.set(event.get_border_box_size().map_or(0.0, |size| size.height));
                    follow_if_it_fits();
                    if following() {
                        page::scroll_to_end(&scroller(&id.read()));
                    }
                },
                div { class: "entries", onresize: keep_place,
                    if held.earlier().is_some() {
                        button {
                            class: "more",
                            onclick: move |_| read_earlier(),
                            onvisible: move |event| async move {
                                if event.is_intersecting().unwrap_or(false) && !following() {
                                    read_earlier().await;
                                }
                            },
                            "Earlier messages"
                        }
                    }
                    Entries { lines, own_task: agent.task, working, spot: spot(), on_unfold: move |()| growth.set(Growth::Unfolded) }
                    if !held.streaming.is_empty() {
                        div { class: "said", Markdown { text: held.streaming.clone() } }
                    } else if working && agent.prompts.is_empty() {
                        div { class: "line-of faint", super::StateDot { agent: agent.clone() } "Working…" }
                    }
                }
            }
        }
        if !following() {
            div { class: "to-end",
                button { class: "button", onclick: move |_| to_the_end(), Icon { glyph: Glyph::ArrowDown } "Latest" }
            }
        }
    }
}

/// The hub searches the whole chat, newest line first.
#[component]
fn Find(agent: ReadSignal<AgentId>) -> Element {
    let app = use_app();
    let query = use_signal(String::new);
    let found = use_resource(move || async move {
        let text = query();
        if text.trim().is_empty() {
            return Default::default();
        }
        tokio::time::sleep(SEARCH_PAUSE).await;
        let hits = app.report(app.ask(SearchChats { text: text.clone(), agent: Some(agent()) }).await);
        (text, hits.unwrap_or_default())
    });
    let (searched, hits) = found().unwrap_or_default();
    let count = hits.len();
    let go = move |index: usize| hits.get(index).into_iter().for_each(|hit| app.show_chat_line(agent(), hit.end));
    rsx! { FindBar { query, searched, count, on_go: go } }
}
