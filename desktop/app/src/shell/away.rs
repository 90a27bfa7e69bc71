//! Going away: what the night would bring, and the banner while it lasts.

use crate::prelude::*;

#[component]
pub fn AwayDialog() -> Element {
    let mut app = use_app();
    let plan = use_resource(move || app.ask_patiently(GetNightPlan {}, RunDoctor::WAIT));
    let budget = use_signal(String::new);
    let mut refused = use_signal(|| None);
    let go = use_one_at_a_time(move |()| async move {
        let typed = budget.read().trim().trim_matches('$').to_owned();
        let Ok(budget) = (!typed.is_empty()).then(|| typed.parse()).transpose() else {
            return refused.set(Some("The budget is a number of dollars, such as 25.".to_owned()));
        };
        match app.ask(GoAway { until: None, budget }).await {
            Ok(_) => app.dialog.set(None),
            Err(refusal) => refused.set(Some(words::refusal(&refusal))),
        }
    });
    rsx! {
        Modal { label: "Go away", class: "small away",
            h2 { "Leave the team on its own" }
            match plan() {
                None => rsx! { Loading {} },
                Some(Err(refusal)) => rsx! { Note { tone: Tone::Bad, text: words::refusal(&refusal) } },
                Some(Ok(NightPlan { will, will_not, blockers })) => rsx! {
                    for text in blockers {
                        Note { tone: Tone::Caution, text }
                    }
                    for (heading, sentences) in [("Muster will", will), ("It will not", will_not)] {
                        section {
                            h3 { class: "section-title", "{heading}" }
                            ul {
                                for text in sentences {
                                    li { Words { text } }
                                }
                            }
                        }
                    }
                },
            }
            Field { value: budget, label: "Budget in dollars", placeholder: "A budget in dollars, if you want one" }
            if let Some(text) = refused() {
                Note { tone: Tone::Bad, text }
            }
            div { class: "buttons end",
                button { class: "button", onclick: move |_| app.dialog.set(None), "Cancel" }
                button { class: "button primary", onclick: move |_| go(()), "Go away" }
            }
        }
    }
}

#[component]
pub fn AwayBanner(away: Away) -> Element {
    let app = use_app();
    let until = away.until.map(|until| format!(" until {}", words::moment(until))).unwrap_or_default();
    let text = match away.budget.map(muster_protocol::words::dollars) {
        Some(dollars) if away.is_over => {
            format!("Your time away is over. Its budget of {dollars} holds until you are back.")
        }
        Some(dollars) => format!("You are away{until}, on a budget of {dollars}."),
        None => format!("You are away{until}. The team settles by itself what needs no judgement."),
    };
    rsx! {
        Note { tone: Tone::Plain, text,
            button {
                class: "button small",
                onclick: move |_| {
                    app.send(ComeBack {});
                    app.show_summary(Some(away.since));
                },
                "I am back"
            }
        }
    }
}
