//! The files of a change, in the order in which they are read and as the rows of a tree.

use muster_protocol::messages::FileDiff;

/// Folders come before the files beside them, and generated files after all others.
pub fn sort(files: &mut [FileDiff]) {
    files.sort_by_cached_key(|file| {
        let parts =
            file.path.split_inclusive('/').map(|part| (!part.ends_with('/'), part.to_lowercase(), part.to_owned()));
        (file.is_generated, parts.collect::<Vec<_>>())
    });
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub depth: usize,
    /// Of a folder that holds only another, both names.
    pub name: String,
    /// The positions of the files at or below it.
    pub files: std::ops::Range<usize>,
    pub is_folder: bool,
}

/// `paths` are sorted, and the first has the position `first`.
pub fn rows(paths: &[&str], first: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    add_rows(&mut rows, paths, first, 0, 0);
    rows
}

fn add_rows(rows: &mut Vec<Row>, paths: &[&str], mut first: usize, known_bytes: usize, depth: usize) {
    let folder_end = |path: &str, from: usize| path[from..].find('/').map(|slash| from + slash + 1);
    let share_a_folder = |a: &str, b: &str, from| folder_end(a, from).filter(|end| b.starts_with(&a[..*end]));
    for group in paths.chunk_by(|a, b| share_a_folder(a, b, known_bytes).is_some()) {
        let (top, bottom, files) = (group[0], group[group.len() - 1], first..first + group.len());
        let shared = std::iter::successors(Some(known_bytes), |from| share_a_folder(top, bottom, *from)).skip(1).last();
        let name = top[known_bytes..shared.map_or(top.len(), |end| end - 1)].into();
        rows.push(Row { depth, name, files, is_folder: shared.is_some() });
        if let Some(end) = shared {
            add_rows(rows, group, first, end, depth + 1);
        }
        first += group.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lone_folders_are_joined_and_generated_files_come_last() {
        let file =
            |path: &str| FileDiff { path: path.into(), is_generated: path.ends_with("lock"), ..FileDiff::default() };
        let mut files = ["Cargo.lock", "README.md", "src/main.rs", "src/é/deep/b.rs", "src/é/deep/a.rs"].map(file);
        sort(&mut files);
        let drawn = |row: Row| format!("{}{} {:?}", " ".repeat(row.depth), row.name, row.files);
        assert_eq!(
            rows(&files.each_ref().map(|file| file.path.as_str()), 0).into_iter().map(drawn).collect::<Vec<_>>(),
            [
                "src 0..3",
                " é/deep 0..2",
                "  a.rs 0..1",
                "  b.rs 1..2",
                " main.rs 2..3",
                "README.md 3..4",
                "Cargo.lock 4..5"
            ]
        );
    }
}
