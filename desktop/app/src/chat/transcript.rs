//! The part of a chat that the window holds: its newest lines, the pages scrolled back to, and the text being written.

use std::rc::Rc;

use muster_protocol::messages::{ChatItem, ChatLine, LiveChat};

#[derive(Default)]
pub struct Transcript {
    pub lines: Vec<Rc<ChatLine>>,
    pub streaming: String,
}

/// Lines were missed, so the newest page must be read again.
#[derive(Debug, PartialEq)]
pub struct Gap;

impl Transcript {
    pub fn hear(&mut self, live: LiveChat) -> Result<(), Gap> {
        match live {
            LiveChat::Delta(text) => self.streaming += &text,
            LiveChat::Line(line) => {
                if matches!(line.entry.item, ChatItem::Text { .. }) {
                    self.streaming.clear();
                }
                if line.start > self.end() {
                    return Err(Gap);
                }
                if line.start == self.end() {
                    self.lines.push(Rc::new(line));
                }
            }
        }
        Ok(())
    }

    /// Takes in the newest page. What was held before stays if the page joins it.
    pub fn catch_up(&mut self, page: Vec<ChatLine>) {
        if page.first().is_none_or(|first| first.start > self.end()) {
            self.lines.clear();
        }
        let end = self.end();
        self.lines.extend(page.into_iter().filter(|line| line.start >= end).map(Rc::new));
        self.streaming.clear();
    }

    /// The offset before which there are lines that are not held.
    pub fn earlier(&self) -> Option<u64> {
        self.lines.first().map(|line| line.start).filter(|&start| start > 0)
    }

    pub fn prepend(&mut self, page: Vec<ChatLine>) {
        if page.last().map(|line| line.end) == self.earlier() {
            self.lines.splice(..0, page.into_iter().map(Rc::new));
        }
    }

    pub fn keep_last(&mut self, lines: usize) {
        self.lines.drain(..self.lines.len().saturating_sub(lines));
    }

    fn end(&self) -> u64 {
        self.lines.last().map_or(0, |line| line.end)
    }
}

#[cfg(test)]
mod tests {
    use muster_protocol::messages::ChatEntry;

    use super::*;

    fn lines(numbers: std::ops::Range<u64>) -> Vec<ChatLine> {
        let entry = ChatEntry { at: jiff::Timestamp::UNIX_EPOCH, item: ChatItem::Text { text: "Hello".into() } };
        numbers.map(|start| ChatLine { start, end: start + 1, entry: entry.clone() }).collect()
    }

    fn held(transcript: &Transcript) -> Vec<u64> {
        transcript.lines.iter().map(|line| line.start).collect()
    }

    #[test]
    fn a_line_is_taken_once_and_a_gap_is_noticed() {
        let mut transcript = Transcript::default();
        transcript.catch_up(lines(3..5));
        transcript.hear(LiveChat::Delta("Hel".into())).unwrap();
        let heard = [4, 5, 7].map(|start| transcript.hear(LiveChat::Line(lines(start..8).remove(0))));
        assert_eq!(heard, [Ok(()), Ok(()), Err(Gap)]);
        assert_eq!((held(&transcript), transcript.streaming.as_str()), (vec![3, 4, 5], ""));
    }

    #[test]
    fn pages_are_joined_only_where_they_meet() {
        let mut transcript = Transcript::default();
        transcript.catch_up(lines(4..6));
        transcript.prepend(lines(2..4));
        transcript.prepend(lines(2..4));
        transcript.catch_up(lines(5..7));
        assert_eq!(held(&transcript), [2, 3, 4, 5, 6]);
        transcript.catch_up(lines(9..11));
        assert_eq!((held(&transcript), transcript.earlier()), (vec![9, 10], Some(9)));
    }
}
