//! The tray icon. Closing the window hides it only while a tray is really there to bring it back.
//!
//! Dioxus's own tray cannot tell whether anything shows it, and panics without libappindicator.

use dioxus_desktop::WindowCloseBehaviour::{WindowCloses, WindowHides};
use ksni::TrayMethods;
use ksni::menu::StandardItem;
use tokio::sync::mpsc;

use super::{emblem, present_window};
use crate::prelude::*;

pub fn use_tray() {
    let app = use_app();
    let mut handle = use_signal(|| None::<Rc<ksni::Handle<Tray>>>);
    use_future(move || async move {
        let (orders, mut ordered) = mpsc::unbounded_channel();
        // It is no error to have no tray.
        let Ok(tray) = Tray { waiting: 0, paused: false, orders }.spawn().await else { return };
        handle.set(Some(Rc::new(tray)));
        let window = dioxus_desktop::window();
        window.set_close_behavior(WindowHides);
        while let Some(order) = ordered.recv().await {
            match order {
                Order::Show => present_window(),
                Order::Pause(paused) => app.pause_all(paused),
                Order::Quit => app.quit(),
                Order::TrayBack => window.set_close_behavior(WindowHides),
                Order::TrayGone => {
                    window.set_close_behavior(WindowCloses);
                    window.set_visible(true);
                }
            }
        }
    });
    use_resource(move || async move {
        let (waiting, paused) = (app.inbox.read().len(), app.all_paused());
        if let Some(handle) = handle() {
            handle.update(|tray| (tray.waiting, tray.paused) = (waiting, paused)).await;
        }
    });
}

#[derive(Clone, Copy)]
enum Order {
    Show,
    Pause(bool),
    Quit,
    TrayGone,
    TrayBack,
}

struct Tray {
    waiting: usize,
    paused: bool,
    orders: mpsc::UnboundedSender<Order>,
}

impl Tray {
    fn order(&self, order: Order) {
        // This fails only while the window is closing.
        _ = self.orders.send(order);
    }
}

impl ksni::Tray for Tray {
    fn id(&self) -> String {
        "muster".into()
    }

    fn title(&self) -> String {
        match self.waiting {
            0 => "Muster".into(),
            waiting => format!("Muster: {waiting} waiting"),
        }
    }

    fn icon_pixmap(&self) -> Vec<ksni::Icon> {
        let icon = |pixels: Vec<u32>| ksni::Icon {
            width: emblem::SIDE,
            height: emblem::SIDE,
            data: pixels.into_iter().flat_map(u32::to_be_bytes).collect(),
        };
        emblem::pixels(self.waiting).into_iter().map(icon).collect()
    }

    fn activate(&mut self, _x: i32, _y: i32) {
        self.order(Order::Show);
    }

    fn menu(&self) -> Vec<ksni::MenuItem<Self>> {
        let item = |(label, order): (&str, Order)| {
            let activate = Box::new(move |tray: &mut Self| tray.order(order));
            StandardItem { label: label.into(), activate, ..Default::default() }.into()
        };
        let pause = if self.paused { "Resume all" } else { "Pause all" };
        [("Show Muster", Order::Show), (pause, Order::Pause(!self.paused)), ("Quit", Order::Quit)].map(item).into()
    }

    fn watcher_online(&self) {
        self.order(Order::TrayBack);
    }

    fn watcher_offline(&self, _reason: ksni::OfflineReason) -> bool {
        self.order(Order::TrayGone);
        true
    }
}
