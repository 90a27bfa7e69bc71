//! Turns the declaration of a table into its struct, its keys and the code that reads it.

use std::path::PathBuf;
use std::time::Duration;

use muster_protocol::messages::{AnalyzerBackend, ForgeKind, SettingValue};
use serde::{Deserialize, Serialize};

use crate::rule::Rule;

pub struct Key {
    pub name: &'static str,
    pub rule: Rule,
    /// As it would be typed. Empty is none.
    pub default: &'static str,
    pub about: &'static str,
}

pub const fn key(name: &'static str, rule: Rule, default: &'static str, about: &'static str) -> Key {
    Key { name, rule, default, about }
}

impl Key {
    pub fn default(&self) -> Option<SettingValue> {
        let typed = Some(self.default).filter(|typed| !typed.is_empty())?;
        self.rule.read(SettingValue::Text(typed.into())).ok()
    }
}

macro_rules! table {
    ($name:ident = $table:literal {
        $(#[doc = $about:literal] $field:ident $(as $key:literal)?: $type:ty = $rule:expr, $default:literal;)+
    }) => {
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        pub struct $name {
            $(#[doc = $about] pub $field: $type,)+
        }

        impl $name {
            pub(crate) const TABLE: (&str, &[Key]) = ($table, &[$(Key {
                name: [$($key,)? stringify!($field)][0],
                rule: $rule,
                default: $default,
                about: $about.trim_ascii(),
            }),+]);

            /// `set` gives the value that a file has at a dotted path. A blank one counts as unset.
            pub(crate) fn read(set: impl Fn(&str) -> Option<muster_protocol::messages::SettingValue>) -> Self {
                let mut values = Self::TABLE.1.iter().map(|key| {
                    let value = set(&format!("{}.{}", $table, key.name));
                    value.filter(|value| !value.to_string().is_empty()).or_else(|| key.default())
                });
                Self { $($field: FromSetting::from_setting(values.next().flatten()),)+ }
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::read(|_| None)
            }
        }
    };
}
pub(crate) use table;

/// The value has passed its key's rule.
pub trait FromSetting {
    fn from_setting(value: Option<SettingValue>) -> Self;
}

macro_rules! from_setting {
    ($($type:ty: |$value:ident| $read:expr;)+) => {$(
        impl FromSetting for $type {
            fn from_setting($value: Option<SettingValue>) -> Self {
                $read
            }
        }
    )+};
}

from_setting! {
    bool: |value| value == Some(SettingValue::Switch(true));
    usize: |value| number(value.as_ref()) as usize;
    u32: |value| number(value.as_ref()) as u32;
    Duration: |value| Duration::from_secs_f64(number(value.as_ref()));
    Option<u32>: |value| value.map(|value| number(Some(&value)) as u32);
    // A cap of 0 is none.
    Option<f64>: |value| Some(number(value.as_ref())).filter(|cap| *cap > 0.0);
    Option<u64>: |value| Some(number(value.as_ref()) as u64).filter(|cap| *cap > 0);
    String: |value| text(value);
    Option<String>: |value| value.map(|value| value.to_string());
    Option<PathBuf>: |value| value.map(|value| value.to_string().into());
    Vec<String>: |value| text(value).lines().map(Into::into).collect();
    Names: |value| Names(text(value).split([',', ' ', '\n']).filter(|name| !name.is_empty()).map(Into::into).collect());
    AnalyzerBackend: |value| if text(value) == "ollama" { Self::Ollama } else { Self::LlamaCpp };
    Option<ForgeKind>: |value| match text(value).as_str() {
        "github" => Some(ForgeKind::GitHub),
        "gitlab" => Some(ForgeKind::GitLab),
        "gitea" => Some(ForgeKind::Gitea),
        _ => None,
    };
    MergeMethod: |value| match text(value).as_str() {
        "squash" => Self::Squash,
        "rebase" => Self::Rebase,
        _ => Self::Merge,
    };
}

fn text(value: Option<SettingValue>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn number(value: Option<&SettingValue>) -> f64 {
    match value {
        Some(SettingValue::Whole(number)) => *number as f64,
        Some(SettingValue::Number(number)) => *number,
        _ => 0.0,
    }
}

/// Names of variables. None holds a comma or a space, so one text may name several.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Names(pub Vec<String>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MergeMethod {
    Merge,
    Squash,
    Rebase,
}
