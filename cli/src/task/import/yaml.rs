//! Reads chosen top-level fields of a YAML document, each as the texts in it.

use std::collections::HashMap;

use yaml_rust2::parser::Parser;
use yaml_rust2::scanner::TScalarStyle;
use yaml_rust2::{Event, ScanError};

#[derive(Default)]
pub struct Fields(HashMap<String, Vec<String>>);

impl Fields {
    /// Other fields may be invalid, as `assignee: @me` is. A number stays as it is written: `1.10` is not `1.1`.
    pub fn read(text: &str, wanted: &[&str]) -> Result<Self, ScanError> {
        let mut is_wanted = true;
        let kept = text.lines().map(|line| {
            if let Some((key, _)) = line.split_once(':').filter(|_| line.starts_with(char::is_alphabetic)) {
                is_wanted = wanted.contains(&&*key.trim().to_lowercase());
            }
            if is_wanted { line } else { "" }
        });
        let text = kept.collect::<Vec<_>>().join("\n");
        let mut parser = Parser::new_from_str(&text);
        let (mut fields, mut key, mut depth) = (Self::default(), None::<String>, 0);
        loop {
            match (parser.next_token()?.0, &key) {
                (Event::StreamEnd, _) => return Ok(fields),
                (Event::MappingStart(..) | Event::SequenceStart(..), _) => depth += 1,
                (Event::MappingEnd | Event::SequenceEnd, _) => depth -= 1,
                (Event::Scalar(name, ..), None) => {
                    key = Some(name.to_lowercase());
                    continue;
                }
                (Event::Scalar(value, TScalarStyle::Plain, ..), _) if ["~", "null"].contains(&&*value) => {}
                (Event::Scalar(value, ..), Some(key)) if !value.trim().is_empty() => {
                    fields.0.entry(key.clone()).or_default().push(value.trim().into());
                }
                _ => {}
            }
            key = key.filter(|_| depth > 1);
        }
    }

    pub fn all(&self, key: &str) -> &[String] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    /// Empty if there is none.
    pub fn one(&self, key: &str) -> &str {
        self.all(key).first().map_or("", String::as_str)
    }
}
