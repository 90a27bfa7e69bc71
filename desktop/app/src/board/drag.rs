//! Dragging a card, by pointer events: WebKitGTK's own drag and drop loses drops.

use std::time::Duration;

use dioxus::html::geometry::ClientPoint;
use dioxus::html::input_data::MouseButton;

use super::order::place_of;
use crate::page;
use crate::prelude::*;
use crate::task::{move_task, move_warning};

/// The pointer must go this far before a press is a drag and not a click.
const THRESHOLD: f64 = 5.0;

#[derive(Clone, Copy, Default)]
pub struct Drag {
    pressed: CopyValue<Option<(Rc<Task>, ClientPoint)>>,
    lifted: Signal<Option<Rc<Task>>>,
    pointer: Signal<ClientPoint>,
    landing: Signal<Option<Landing>>,
    /// The last press was a drag, so the click that ends it opens nothing.
    dragged: CopyValue<bool>,
    /// A card has answered this move of the pointer, which its column hears next.
    answered: CopyValue<bool>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Landing {
    column: Column,
    pub before: Option<TaskKey>,
}

impl Drag {
    pub fn press(mut self, task: Rc<Task>, event: &PointerEvent) {
        self.dragged.set(false);
        if event.trigger_button() == Some(MouseButton::Primary) {
            self.pressed.set(Some((task, event.client_coordinates())));
        }
    }

    pub fn was_dragged(self) -> bool {
        self.dragged.cloned()
    }

    pub fn holds(self, key: TaskKey) -> bool {
        self.lifted.read().as_ref().is_some_and(|task| task.key == key)
    }

    pub fn landing_in(self, column: Column) -> Option<Landing> {
        self.landing.cloned().filter(|landing| landing.column == column && self.lifted.read().is_some())
    }

    /// The pointer is over a card, or over the rest of a column.
    pub fn over(mut self, app: App, column: Column, card: Option<TaskKey>) {
        let Some((task, _)) = self.pressed.cloned() else { return };
        if self.answered.replace(card.is_some()) {
            return;
        }
        let before = card.and_then(|card| place_of(&super::tasks_in(app, column, ""), task.key, card));
        let landing = Some(Landing { column, before });
        if *self.landing.peek() != landing {
            self.landing.set(landing);
        }
    }

    /// Whether there was a drag to cancel.
    pub fn cancel(mut self) -> bool {
        self.pressed.set(None);
        self.landing.set(None);
        self.lifted.take().is_some()
    }

    fn follow(mut self, event: PointerEvent) {
        let Some((task, start)) = self.pressed.cloned() else { return };
        let point = event.client_coordinates();
        if !event.held_buttons().contains(MouseButton::Primary) {
            // The button was let go outside the board.
            self.cancel();
        } else if self.was_dragged() {
            self.pointer.set(point);
        } else if point.distance_to(start) > THRESHOLD {
            self.dragged.set(true);
            self.pointer.set(point);
            self.lifted.set(Some(task));
        }
    }

    fn drop(self, app: App) {
        let (lifted, landing) = (self.lifted.cloned(), self.landing.cloned());
        self.cancel();
        if let (Some(task), Some(Landing { column, before })) = (lifted.and_then(|task| app.task(task.key)), landing)
            && before != Some(task.key)
        {
            move_task(app, &task, column, before);
        }
    }
}

#[component]
pub fn DragArea(children: Element) -> Element {
    let app = use_app();
    let drag = use_context::<Drag>();
    let dragging = drag.lifted.read().is_some();
    rsx! {
        div {
            class: "board-area",
            "data-dragging": dragging.then_some(""),
            onpointermove: move |event| drag.follow(event),
            onpointerup: move |_| drag.drop(app),
            div { class: "board", {children} }
            if dragging {
                Edge { side: "left", step: -24.0 }
                Edge { side: "right", step: 24.0 }
                Ghost {}
            }
        }
    }
}

/// Scrolls the board while a card is held over it.
#[component]
fn Edge(side: &'static str, step: f64) -> Element {
    let mut held = use_signal(|| false);
    use_resource(move || async move {
        while held() {
            page::scroll_by(".board", step, 0.0);
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    });
    rsx! { div { class: "edge {side}", onpointerenter: move |_| held.set(true), onpointerleave: move |_| held.set(false) } }
}

#[component]
fn Ghost() -> Element {
    let drag = use_context::<Drag>();
    let Some(task) = drag.lifted.cloned() else { return rsx! {} };
    let ClientPoint { x, y, .. } = drag.pointer.cloned();
    let warning = drag.landing.cloned().and_then(|landing| move_warning(&task, landing.column));
    rsx! {
        div { class: "ghost", style: "left: min({x}px, 100vw - 220px); top: {y}px",
            span { class: "task-key", "{task.key}" }
            div { class: "title", "{task.title}" }
            if let Some(warning) = warning {
                div { class: "line-of", "data-tone": "caution", role: "status", Icon { glyph: Glyph::Branch } "{warning}" }
            }
        }
    }
}
