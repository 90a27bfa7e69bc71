//! The four modes of a run.

use crate::prelude::*;

pub struct Mode {
    pub name: &'static str,
    pub about: &'static str,
    field: fn(&mut Modes) -> &mut bool,
}

pub const MODES: &[Mode] = &[
    Mode {
        name: "Continuous",
        about: "Each stage follows the last by itself. Otherwise you press Next.",
        field: |modes| &mut modes.continuous,
    },
    Mode {
        name: "Strict",
        about: "You are asked about a slot that ends unreported, idle or capped.",
        field: |modes| &mut modes.strict,
    },
    Mode {
        name: "Full auto",
        about: "The local analyzer's model answers the agents' questions.",
        field: |modes| &mut modes.full_auto,
    },
    Mode { name: "Yolo", about: "The agents ask for no permission.", field: |modes| &mut modes.yolo },
];

impl Mode {
    pub fn is_on(&self, mut modes: Modes) -> bool {
        *(self.field)(&mut modes)
    }

    pub fn toggled(&self, mut modes: Modes) -> Modes {
        *(self.field)(&mut modes) = !self.is_on(modes);
        modes
    }
}

pub const YOLO_BUTTON: &str = "Turn on yolo";

#[component]
pub fn RunModes(task: TaskKey, modes: Modes) -> Element {
    let app = use_app();
    let change = move |wanted: Modes| {
        let send = move || app.send_about(task, SetModes { key: task, modes: wanted });
        if !wanted.yolo || modes.yolo {
            return send();
        }
        app.confirm(Confirmation {
            title: format!("Run {task} in yolo mode?"),
            text: Modes::YOLO_WARNING.into(),
            lines: Vec::new(),
            button: YOLO_BUTTON.into(),
            destructive: true,
            action: Rc::new(send),
        });
    };
    rsx! {
        div { class: "modes", role: "group", aria_label: "Modes",
            for mode in MODES {
                label { class: "line-of", title: mode.about,
                    button {
                        class: "switch",
                        role: "switch",
                        aria_label: mode.name,
                        aria_checked: "{mode.is_on(modes)}",
                        onclick: move |_| change(mode.toggled(modes)),
                    }
                    "{mode.name}"
                }
            }
        }
    }
}
