//! A file's diff taken apart for drawing: side by side, the lines between its hunks, and where a text is found.

use muster_protocol::messages::{DiffLine, FileDiff, Mark};

/// How many unchanged lines git puts around a change.
const CONTEXT: usize = 3;

/// A line of a diff: by its number in the new file or, if it was removed, in the old one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineId {
    pub number: u32,
    pub removed: bool,
}

impl LineId {
    pub fn new(number: u32) -> Self {
        Self { number, removed: false }
    }

    pub fn of(line: &DiffLine) -> Self {
        Self { number: line.new.or(line.old).unwrap_or_default(), removed: line.new.is_none() }
    }
}

pub fn lines(diff: &FileDiff) -> impl Iterator<Item = &DiffLine> {
    diff.hunks.iter().flat_map(|hunk| &hunk.lines)
}

pub fn has_line(diff: &FileDiff, id: LineId) -> bool {
    lines(diff).any(|line| LineId::of(line) == id)
}

/// The lines that hold `text` in any letter case.
pub fn find<'a>(diff: &'a FileDiff, text: &str) -> impl Iterator<Item = LineId> + use<'a> {
    let text = text.to_lowercase();
    lines(diff).filter(move |line| !text.is_empty() && line.text.to_lowercase().contains(&text)).map(LineId::of)
}

/// Rows of an old and a new line. Each run of removed lines stands beside the added ones that follow it.
pub fn side_by_side(lines: &[DiffLine]) -> Vec<[Option<&DiffLine>; 2]> {
    let mut rows = Vec::new();
    for run in lines.chunk_by(|line, next| matches!((line.sign(), next.sign()), ('-', '-' | '+') | ('+', '+'))) {
        let old: Vec<_> = run.iter().filter(|line| line.old.is_some()).collect();
        let new: Vec<_> = run.iter().filter(|line| line.new.is_some()).collect();
        rows.extend((0..old.len().max(new.len())).map(|row| [old.get(row).copied(), new.get(row).copied()]));
    }
    rows
}

/// Unchanged lines that a diff leaves out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gap {
    first_old: u32,
    first_new: u32,
    /// `None` after the last hunk, where only the file can tell.
    pub length: Option<usize>,
}

impl Gap {
    /// The gap above this hunk or, for one past the last, below them all.
    pub fn above(diff: &FileDiff, hunk: usize) -> Option<Self> {
        if !matches!(diff.mark, Some(Mark::Modified | Mark::Renamed)) || diff.hunks.is_empty() {
            return None;
        }
        let earlier = hunk.checked_sub(1).map_or(&[][..], |earlier| &diff.hunks[earlier].lines);
        let (first_old, first_new) =
            earlier.last().map_or(Some((1, 1)), |last| Some((last.old? + 1, last.new? + 1)))?;
        let Some(next) = diff.hunks.get(hunk) else {
            let context = earlier.iter().rev().take_while(|line| line.sign() == ' ').count();
            return (context >= CONTEXT).then_some(Self { first_old, first_new, length: None });
        };
        let length = next.lines.first()?.new?.checked_sub(first_new).filter(|length| *length > 0)?;
        Some(Self { first_old, first_new, length: Some(length as usize) })
    }

    /// `file` is the new file's text.
    pub fn lines(self, file: &str) -> Vec<DiffLine> {
        let texts = file.lines().skip(self.first_new as usize - 1).take(self.length.unwrap_or(usize::MAX));
        let line = |(step, text): (u32, &str)| DiffLine {
            old: Some(self.first_old + step),
            new: Some(self.first_new + step),
            text: text.into(),
            marked: Vec::new(),
        };
        (0..).zip(texts).map(line).collect()
    }
}

#[cfg(test)]
mod tests {
    use muster_protocol::messages::Hunk;

    use super::*;

    /// A line for each sign, numbered from `old` and `new`.
    fn hunk(mut old: u32, mut new: u32, signs: &str) -> Hunk {
        let line = |sign: char| DiffLine {
            old: (sign != '+').then(|| std::mem::replace(&mut old, 0)).inspect(|number| old = number + 1),
            new: (sign != '-').then(|| std::mem::replace(&mut new, 0)).inspect(|number| new = number + 1),
            text: sign.into(),
            marked: Vec::new(),
        };
        Hunk { header: String::new(), lines: signs.chars().map(line).collect() }
    }

    #[test]
    fn removed_lines_stand_beside_those_that_replace_them() {
        let lines = hunk(1, 1, " --+ +-").lines;
        let text = |row: &[Option<&DiffLine>; 2]| row.map(|line| line.map_or('.', DiffLine::sign)).iter().collect();
        assert_eq!(
            side_by_side(&lines).iter().map(text).collect::<Vec<String>>(),
            ["  ", "-+", "-.", "  ", ".+", "-."]
        );
    }

    #[test]
    fn the_gaps_hold_every_line_that_no_hunk_does() {
        let hunks = vec![hunk(3, 3, "   ++   "), hunk(10, 12, "   -   ")];
        let diff = FileDiff { mark: Some(Mark::Modified), hunks, ..FileDiff::default() };
        let file: String = (1..=19).map(|number| format!("{number}\r\n")).collect();
        let gap = |hunk| Gap::above(&diff, hunk).unwrap().lines(&file);
        let numbers = |hunk| gap(hunk).iter().map(|it| format!("{}>{}", it.old.unwrap(), it.text)).collect::<Vec<_>>();
        assert_eq!([0, 1, 2].map(numbers), [vec!["1>1", "2>2"], vec!["9>11"], vec!["17>18", "18>19"]]);
        let whole = FileDiff { hunks: vec![hunk(1, 1, " + ")], ..diff };
        assert_eq!([0, 1].map(|hunk| Gap::above(&whole, hunk)), [None, None]);
    }
}
