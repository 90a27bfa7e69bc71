//! Shortening text whose length others decide, and saying sizes.

/// The longest start of `text` within `max` bytes.
pub fn head(text: &str, max: usize) -> &str {
    &text[..(0..=max.min(text.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0)]
}

/// The longest end of `text` within `max` bytes.
pub fn tail(text: &str, max: usize) -> &str {
    &text[(text.len().saturating_sub(max)..text.len()).find(|&at| text.is_char_boundary(at)).unwrap_or(text.len())..]
}

/// About `max` bytes: both ends, and a word on what is missing between them.
pub fn clip(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    let (start, end) = (head(text, max / 2), tail(text, max / 2));
    format!("{start}\n[… {} bytes left out …]\n{end}", text.len() - start.len() - end.len())
}

/// The start of `text` as one line.
pub fn one_line(text: &str, max: usize) -> String {
    let text = text.trim();
    let start = head(text, max);
    let more = if start.len() < text.len() { "…" } else { "" };
    start.split_whitespace().collect::<Vec<_>>().join(" ") + more
}

/// Controls other than tab and newline, zero-width spaces, overrides of the writing direction, and tags.
pub fn is_hidden(c: char) -> bool {
    (c.is_control() && !"\n\t".contains(c))
        || matches!(c, '\u{200b}' | '\u{feff}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..='\u{e01ef}')
}

/// Without what a model would read and the user would not see, and with one kind of line end.
pub fn visible(text: &str) -> String {
    let shown = |c| match c {
        '\n' | '\r' | '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}' => Some('\n'),
        _ => Some(c).filter(|c| !is_hidden(*c)),
    };
    text.replace("\r\n", "\n").chars().filter_map(shown).collect()
}

pub fn size(bytes: u64) -> String {
    match bytes as f64 / 1e6 {
        megabytes @ ..9.95 => format!("{megabytes:.1} MB"),
        megabytes @ ..999.5 => format!("{megabytes:.0} MB"),
        megabytes => format!("{:.1} GB", megabytes / 1e3),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(clip("ééééé", 6), "é\n[… 6 bytes left out …]\né");
        assert_eq!(clip("short", 5), "short");
        assert_eq!(one_line(" a\r\n b é", 7), "a b…");
    }
}
