//! Syntax colours for the lines of a text.

use std::sync::LazyLock;

use syntect::easy::HighlightLines;
use syntect::highlighting::{self, Color, StyleModifier, ThemeItem, ThemeSettings};
use syntect::parsing::{SyntaxReference, SyntaxSet};
use syntect::util::LinesWithEndings;
use two_face::theme::{EmbeddedLazyThemeSet, EmbeddedThemeName};

use crate::theme::Theme;

/// Longer lines, such as minified code, stay plain: the grammars take quadratic time on them.
const MAX_LINE: usize = 2_000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
static THEMES: LazyLock<EmbeddedLazyThemeSet> = LazyLock::new(two_face::theme::extra);
static TOKYO_NIGHT: LazyLock<highlighting::Theme> = LazyLock::new(tokyo_night);

/// A stretch of one colour, from the previous one's end to this byte of the line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch {
    pub end: usize,
    /// `0xRRGGBB`, or `None` for the colour of ordinary text.
    pub colour: Option<u32>,
}

/// The stretches of each line. `language` is a path or a code block's name; an unknown one gives no lines.
/// It stops early once `wanted` turns false.
pub fn highlight(language: &str, text: &str, theme: Theme, wanted: impl Fn() -> bool) -> Vec<Vec<Stretch>> {
    let Some(syntax) = syntax(language, text) else { return Vec::new() };
    let theme = match theme {
        Theme::Light => THEMES.get(EmbeddedThemeName::InspiredGithub),
        Theme::Dark => THEMES.get(EmbeddedThemeName::Base16MochaDark),
        Theme::Dracula => THEMES.get(EmbeddedThemeName::Dracula),
        Theme::TokyoNight => &TOKYO_NIGHT,
    };
    let mut highlighter = HighlightLines::new(syntax, theme);
    let stretches_of = |line: &str| {
        let mut stretches: Vec<Stretch> = Vec::new();
        let styled = (line.len() <= MAX_LINE).then(|| highlighter.highlight_line(line, &SYNTAXES));
        // A line that the grammar fails on is only left plain.
        for (style, piece) in styled.into_iter().flatten().flatten() {
            let Color { r, g, b, .. } = style.foreground;
            let colour =
                (Some(style.foreground) != theme.settings.foreground).then(|| u32::from_be_bytes([0, r, g, b]));
            match stretches.last_mut() {
                Some(last) if last.colour == colour => last.end += piece.len(),
                last => {
                    let end = last.map_or(0, |last| last.end) + piece.len();
                    stretches.push(Stretch { end, colour });
                }
            }
        }
        stretches
    };
    LinesWithEndings::from(text).take_while(|_| wanted()).map(stretches_of).collect()
}

fn syntax(language: &str, text: &str) -> Option<&'static SyntaxReference> {
    let name = language.rsplit('/').next().filter(|name| !name.is_empty())?;
    let first_line = || text.lines().next().filter(|line| line.len() <= MAX_LINE);
    (SYNTAXES.find_syntax_by_token(name))
        .or_else(|| SYNTAXES.find_syntax_by_token(name.rsplit('.').next()?))
        .or_else(|| SYNTAXES.find_syntax_by_first_line(first_line()?))
}

/// syntect's collections have no Tokyo Night, so this puts its palette on the usual scopes.
fn tokyo_night() -> highlighting::Theme {
    let colour = |rgb: u32| {
        let [_, r, g, b] = rgb.to_be_bytes();
        Some(Color { r, g, b, a: 255 })
    };
    let rules = [
        ("comment, punctuation.definition.comment", 0x636da0),
        ("string, markup.inserted, markup.raw", 0x9ece6a),
        ("constant, support.constant", 0xff9e64),
        ("keyword, storage", 0xbb9af7),
        ("keyword.operator, punctuation.separator, constant.character.escape", 0x89ddff),
        ("entity.name.function, support.function, variable.function, support.macro, markup.heading", 0x7aa2f7),
        ("entity.name, support.type, support.class", 0x2ac3de),
        ("variable.parameter, entity.other.attribute-name", 0xe0af68),
        ("entity.name.tag, variable.language, markup.deleted, invalid", 0xf7768e),
        ("meta.mapping.key string, markup.underline.link", 0x73daca),
    ];
    let item = |(scope, rgb): (&str, u32)| ThemeItem {
        scope: scope.parse().expect("a valid selector"),
        style: StyleModifier { foreground: colour(rgb), ..Default::default() },
    };
    highlighting::Theme {
        settings: ThemeSettings { foreground: colour(0xc0caf5), ..Default::default() },
        scopes: rules.map(item).into(),
        ..Default::default()
    }
}

/// Of the built-in syntax definitions and themes, in Markdown.
pub fn licences() -> String {
    two_face::acknowledgement::listing().to_md()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_follow_the_theme() {
        let string_colour =
            |theme| highlight("a/B.JSON", "[\"text\"]\n", theme, || true)[0].iter().find(|s| s.end > 3)?.colour;
        assert_eq!(
            [Theme::Light, Theme::Dark, Theme::Dracula, Theme::TokyoNight].map(string_colour),
            [0x183691, 0xbeb55b, 0xf1fa8c, 0x9ece6a].map(Some)
        );
    }

    #[test]
    fn unknown_types_are_plain() {
        assert!(highlight("notes.unheard-of", "fn main() {}", Theme::Dark, || true).is_empty());
    }
}
