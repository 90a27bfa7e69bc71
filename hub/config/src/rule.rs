//! What a key takes, and how a value is read as people type it.

use muster_protocol::messages::{SettingKind, SettingValue};

use crate::harness::{harness_id, model_name};

pub const PERMISSION_MODES: &[&str] = &["auto", "acceptEdits", "manual", "dontAsk", "plan", "bypassPermissions"];

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Switch,
    Whole(i64, i64),
    /// A spending cap, where 0 is none.
    Dollars,
    Tokens,
    Window,
    Text,
    /// A host and a port, or nothing.
    Address,
    List,
    Choice(&'static [&'static str]),
    Harness,
    Model,
}

impl Rule {
    /// The value in its one clean form, or what it should have been.
    pub fn read(self, value: SettingValue) -> Result<SettingValue, String> {
        self.clean(value).ok_or_else(|| self.expectation())
    }

    fn clean(self, value: SettingValue) -> Option<SettingValue> {
        use SettingValue::{List, Number, Switch, Text, Whole};
        let typed = value.to_string();
        let typed = typed.trim();
        let whole = || typed.replace('_', "").parse::<i64>().ok();
        match (self, &value) {
            (Self::List, Text(_)) if typed.starts_with('[') => {
                let items = typed.parse::<toml_edit::Value>().ok()?;
                let items = items.as_array()?.iter().map(|item| item.as_str().map(String::from));
                self.clean(List(items.collect::<Option<_>>()?))
            }
            (Self::List, List(_) | Text(_)) => {
                let items: Vec<_> = typed.lines().map(str::trim).filter(|item| !item.is_empty()).collect();
                // On a harness's command line, such an item would read as an option.
                let is_safe = items.iter().all(|item| !item.starts_with('-') && !item.contains('\0'));
                is_safe.then(|| List(items.into_iter().map(Into::into).collect()))
            }
            (Self::List, _) | (_, List(_)) => None,
            (Self::Switch, _) => match typed.to_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => Some(Switch(true)),
                "false" | "no" | "off" | "0" => Some(Switch(false)),
                _ => None,
            },
            (Self::Whole(least, most), _) => whole().filter(|number| (least..=most).contains(number)).map(Whole),
            (Self::Tokens, _) => whole().filter(|number| *number >= 0).map(Whole),
            (Self::Window, _) => whole().filter(|number| matches!(number, 0 | 100_000..=1_000_000)).map(Whole),
            (Self::Dollars, _) => {
                typed.trim_start_matches('$').parse().ok().filter(|sum| (0.0..1e12).contains(sum)).map(Number)
            }
            (Self::Choice(choices), Text(_)) => {
                let letters = |word: &str| word.to_lowercase().replace(['-', '_', ' ', '.'], "");
                // Claude Code's own settings call manual mode "default".
                let typed = if choices == PERMISSION_MODES && letters(typed) == "default" { "manual" } else { typed };
                choices.iter().find(|choice| letters(choice) == letters(typed)).map(|choice| Text((*choice).into()))
            }
            (Self::Harness, Text(_)) => Some(Text(harness_id(typed))),
            (Self::Model, Text(_)) => model_name(typed).map(Text),
            (Self::Text, Text(_)) => Some(Text(typed.replace("\r\n", "\n"))).filter(|_| !typed.contains('\0')),
            (Self::Address, Text(_)) => {
                let is_whole = typed.rsplit_once(':').is_some_and(|(host, port)| {
                    !host.is_empty() && !host.contains(['/', ' ']) && port.parse::<u16>().is_ok()
                });
                (is_whole || typed.is_empty()).then(|| Text(typed.into()))
            }
            (Self::Choice(_) | Self::Harness | Self::Model | Self::Text | Self::Address, _) => None,
        }
    }

    pub fn expectation(self) -> String {
        match self {
            Self::Switch => "Use true or false.".into(),
            Self::Whole(least, most) => format!("Use a whole number from {least} to {most}."),
            Self::Dollars => "Use a number of dollars such as 12.5, or 0 for no cap.".into(),
            Self::Tokens => "Use a whole number of tokens such as 4000000, or 0 for no cap.".into(),
            Self::Window => "Use 0, or a whole number from 100000 to 1000000.".into(),
            Self::Text | Self::Harness => "Use text in quotes.".into(),
            Self::Address => "Use an address and a port, such as \"0.0.0.0:7422\".".into(),
            Self::List => "Use a list such as [\"one\", \"two\"], with no item that starts with a dash.".into(),
            Self::Choice(choices) => format!("Use one of {}.", choices.join(", ")),
            Self::Model => "Use a model's name without spaces, such as \"sonnet\".".into(),
        }
    }

    pub fn kind(self) -> SettingKind {
        match self {
            Self::Switch => SettingKind::Switch,
            Self::Whole(..) | Self::Tokens | Self::Window => SettingKind::Whole,
            Self::Dollars => SettingKind::Number,
            Self::Text | Self::Address | Self::Harness | Self::Model => SettingKind::Text,
            Self::List => SettingKind::List,
            Self::Choice(choices) => SettingKind::Choice(choices.iter().map(|&choice| choice.into()).collect()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_needs_a_host_and_a_port() {
        let is_taken = |typed: &str| Rule::Address.read(SettingValue::Text(typed.into())).is_ok();
        assert_eq!([" 0.0.0.0:7422 ", "[::]:7422", "box:0", ""].map(is_taken), [true; 4]);
        assert_eq!(["7422", ":7422", "box", "box:70000", "tls://box:7422"].map(is_taken), [false; 5]);
    }
}
