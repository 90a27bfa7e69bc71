//! The store against cut, flipped, missing and foreign files.

use std::fs;
use std::path::Path;

use muster_kit::built_muster;
use serde::{Deserialize, Serialize};
use tempfile::tempdir;

use super::{DataDirLock, Store, StoreError, journal, snapshot};

#[derive(Default, Serialize, Deserialize)]
struct Words {
    all: Vec<String>,
    #[serde(skip)]
    replayed: usize,
}

impl muster_pages::HasPages for Words {}

type WordStore = Store<String, Words>;

fn open(folder: &Path) -> Result<(WordStore, Words), StoreError> {
    let apply = |words: &mut Words, word| {
        words.all.push(word);
        words.replayed += 1;
    };
    Store::open(DataDirLock::take(folder)?, apply, built_muster())
}

fn words(folder: &Path) -> String {
    open(folder).unwrap().1.all.join(" ")
}

/// Appends the words as one batch, and gives the journal's new length.
fn append(folder: &Path, text: &str) -> usize {
    open(folder).unwrap().0.append(&text.split(' ').map(String::from).collect::<Vec<_>>()).unwrap();
    fs::read(journal::path(folder)).unwrap().len()
}

fn take_snapshot(folder: &Path) {
    let (mut store, mut state) = open(folder).unwrap();
    store.snapshot(&mut state).unwrap();
}

#[test]
fn a_cut_at_any_byte_keeps_the_whole_batches_before_it() {
    let folder = tempdir().unwrap();
    let (folder, path) = (folder.path(), journal::path(folder.path()));
    let ends = ["a", "b c", "d e f"].map(|batch| append(folder, batch));
    let whole = fs::read(&path).unwrap();
    for cut in ends[0]..=ends[2] {
        fs::write(&path, &whole[..cut]).unwrap();
        append(folder, "next");
        let kept = ["a", "a b c", "a b c d e f"][ends.iter().rposition(|end| *end <= cut).unwrap()];
        assert_eq!(words(folder), format!("{kept} next"), "cut at {cut}");
    }
}

#[test]
fn any_flipped_bit_is_reported_and_nothing_is_changed() {
    let folder = tempdir().unwrap();
    let (folder, path) = (folder.path(), journal::path(folder.path()));
    let ends = ["a", "b c", "d"].map(|batch| append(folder, batch));
    let whole = fs::read(&path).unwrap();
    for (index, bit) in (0..whole.len()).flat_map(|index| (0..8).map(move |bit| (index, bit))) {
        let mut flipped = whole.clone();
        flipped[index] ^= 1 << bit;
        fs::write(&path, &flipped).unwrap();
        let frame_start = [32, ends[0], ends[1]].into_iter().rfind(|start| *start <= index);
        match (open(folder).err(), frame_start) {
            (Some(StoreError::NotAJournal { .. }), None) => {}
            (Some(StoreError::Damaged { offset, .. }), Some(start)) if offset == start as u64 => {}
            (other, _) => panic!("byte {index}, bit {bit}: {other:?}"),
        }
        assert_eq!(fs::read(&path).unwrap(), flipped);
    }
}

#[test]
fn sectors_that_a_power_cut_left_unwritten_are_a_torn_tail() {
    let folder = tempdir().unwrap();
    let (folder, path) = (folder.path(), journal::path(folder.path()));
    let acknowledged = append(folder, "a");
    append(folder, &"x".repeat(2000));
    let whole = fs::read(&path).unwrap();
    for zeros_from in [acknowledged, 512, 1536] {
        let mut torn = whole.clone();
        torn[zeros_from..].fill(0);
        fs::write(&path, torn).unwrap();
        assert_eq!(words(folder), "a");
        assert_eq!(fs::read(&path).unwrap(), whole[..acknowledged]);
    }
}

#[test]
fn only_the_tail_after_a_snapshot_is_replayed() {
    let folder = tempdir().unwrap();
    let (mut store, _) = open(folder.path()).unwrap();
    store.append(&["a".into()]).unwrap();
    assert!(!store.snapshot_due());
    store.append(&["x".repeat(1 << 20)]).unwrap();
    assert!(store.snapshot_due());
    let mut state = store.reload().unwrap();
    store.snapshot(&mut state).unwrap();
    assert!(!store.snapshot_due());
    store.append(&["tail".into()]).unwrap();
    drop(store);

    let (store, state) = open(folder.path()).unwrap();
    assert_eq!((state.all.len(), state.all[2].as_str(), state.replayed), (3, "tail", 1));
    assert!(!store.snapshot_due());
    assert_eq!(WordStore::check(folder.path(), |_, _| ()).unwrap().1, 3);
}

#[test]
fn a_deleted_or_damaged_snapshot_is_rebuilt_and_replaced() {
    let damages: [fn(&Path); 5] = [
        |sled| fs::remove_dir_all(sled).unwrap(),
        |sled| fs::write(sled.join("db"), "").unwrap(),
        |sled| fs::write(sled.join("db"), [0xa5; 4096]).unwrap(),
        |sled| fs::write(sled.join("conf"), "not a configuration").unwrap(),
        |sled| {
            let mut bytes = fs::read(sled.join("db")).unwrap();
            let word = bytes.windows(5).position(|bytes| bytes == b"first").unwrap();
            bytes[word] ^= 1;
            fs::write(sled.join("db"), bytes).unwrap();
        },
    ];
    for (number, damage) in damages.into_iter().enumerate() {
        let folder = tempdir().unwrap();
        let folder = folder.path();
        append(folder, "first second");
        take_snapshot(folder);
        append(folder, "third");
        damage(&snapshot::path(folder));
        assert_eq!(words(folder), "first second third", "damage {number}");
        take_snapshot(folder);
        let (_, state) = open(folder).unwrap();
        assert_eq!((state.all.len(), state.replayed), (3, 0), "damage {number}");
    }
}

#[test]
fn a_snapshot_of_another_history_is_ignored() {
    let folder = tempdir().unwrap();
    let (folder, path) = (folder.path(), journal::path(folder.path()));
    append(folder, "a");
    let backup = fs::read(&path).unwrap();
    append(folder, "b");
    append(folder, "z");
    take_snapshot(folder);
    fs::write(&path, backup).unwrap();
    assert_eq!(words(folder), "a");
    append(folder, "c");
    append(folder, "z");
    assert_eq!(words(folder), "a c z");
}

#[test]
fn a_lost_journal_is_not_mistaken_for_a_new_board() {
    let folder = tempdir().unwrap();
    append(folder.path(), "a");
    take_snapshot(folder.path());
    fs::remove_file(journal::path(folder.path())).unwrap();
    assert!(matches!(open(folder.path()), Err(StoreError::Missing { .. })));

    let young = tempdir().unwrap();
    fs::create_dir_all(young.path().join("agents/coordinator-1")).unwrap();
    assert!(matches!(open(young.path()), Err(StoreError::Missing { .. })));
}

#[test]
fn a_second_hub_is_refused_until_the_first_is_gone() {
    let folder = tempdir().unwrap();
    let first = open(folder.path()).unwrap();
    assert!(matches!(open(folder.path()), Err(StoreError::Locked { .. })));
    drop(first);
    assert_eq!(words(folder.path()), "");
}

#[test]
fn a_newer_format_and_unknown_records_are_refused_by_name() {
    let folder = tempdir().unwrap();
    let (folder, path) = (folder.path(), journal::path(folder.path()));
    append(folder, "a");
    let as_numbers = Store::<u32, Vec<u32>>::open(DataDirLock::take(folder).unwrap(), Vec::push, built_muster());
    assert!(matches!(as_numbers, Err(StoreError::Unreadable { offset: 32, .. })));

    let mut bytes = fs::read(&path).unwrap();
    bytes[8] = 3;
    let checksum = crc32fast::hash(&bytes[..28]);
    bytes[28..32].copy_from_slice(&checksum.to_le_bytes());
    fs::write(&path, bytes).unwrap();
    let message = open(folder).err().unwrap().to_string();
    assert!(message.ends_with("has format 3, and this Muster reads up to format 2. Upgrade Muster."), "{message}");
}

/// A limit on file size holds for a whole process, so the test runs itself again in a shell that sets one.
#[test]
fn a_write_that_runs_out_of_room_leaves_the_journal_as_it_was() {
    const FOLDER: &str = "MUSTER_TEST_SMALL_DISK";
    if let Some(folder) = std::env::var_os(FOLDER) {
        let (mut store, _) = open(folder.as_ref()).unwrap();
        let before = fs::read(journal::path(folder.as_ref())).unwrap();
        assert!(matches!(store.append(&["lost".into(), "x".repeat(1 << 20)]), Err(StoreError::Io { .. })));
        assert_eq!(fs::read(journal::path(folder.as_ref())).unwrap(), before);
        assert_eq!(store.reload().unwrap().all, ["a"]);
        return store.append(&["b".into()]).unwrap();
    }
    let folder = tempdir().unwrap();
    append(folder.path(), "a");
    let output = std::process::Command::new("sh")
        .args(["-c", "trap '' XFSZ; ulimit -f 64; exec \"$@\"", "sh"])
        .arg(std::env::current_exe().unwrap())
        .arg("a_write_that_runs_out_of_room")
        .env(FOLDER, folder.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    assert_eq!(words(folder.path()), "a b");
}
