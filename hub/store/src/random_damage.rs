//! A property of the journal's reader, on seeded journals with seeded damage. `MUSTER_SEEDS` runs more of them.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use serde_bytes::ByteBuf;

use super::{DataDirLock, Store, StoreError, journal};

type Records = Vec<ByteBuf>;

fn open(folder: &Path) -> Result<(Store<ByteBuf, Records>, Records), StoreError> {
    Store::open(DataDirLock::take(folder)?, Vec::push, muster_kit::built_muster())
}

#[test]
fn any_damage_gives_whole_batches_in_order_or_a_refusal_that_changes_nothing() {
    let seeds = std::env::var("MUSTER_SEEDS").map_or(60, |seeds| seeds.parse().unwrap());
    let opened: usize = (0..seeds).map(damage_one_journal).sum();
    assert!(seeds < 10 || (1..seeds as usize * DAMAGES / 2).contains(&opened), "{opened} opened");
}

const DAMAGES: usize = 40;

/// Gives how many of the damaged journals opened.
fn damage_one_journal(seed: u64) -> usize {
    let (mut rng, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
    let (folder, path) = (folder.path(), journal::path(folder.path()));
    let (mut store, mut records) = open(folder).unwrap();
    // Where each batch ends, and the number of records up to there.
    let mut ends = vec![(store.journal.end().offset as usize, 0)];
    for _ in 0..rng.usize(1..8) {
        let batch: Records = (0..rng.usize(1..4)).map(|_| bytes(&mut rng).into()).collect();
        store.append(&batch).unwrap();
        records.extend(batch);
        ends.push((store.journal.end().offset as usize, records.len()));
    }
    drop(store);
    let whole = &fs::read(&path).unwrap()[..ends[ends.len() - 1].0];

    let opens = |round: &usize| {
        let damaged = damage(&mut rng, whole, &ends);
        fs::write(&path, &damaged).unwrap();
        let case = format!("seed {seed}, round {round}");
        let checked = Store::<ByteBuf, Records>::check(folder, Vec::push).ok().map(|(found, _)| found);
        assert_eq!(fs::read(&path).unwrap(), damaged, "{case}");
        let Ok((mut store, found)) = open(folder) else {
            assert_eq!((checked, fs::read(&path).unwrap()), (None, damaged.clone()), "{case}");
            assert!(!whole.starts_with(&damaged) || damaged.len() < ends[0].0, "a mere cut was refused: {case}");
            return false;
        };
        let intact = whole.iter().zip(&damaged).take_while(|(was, is)| was == is).count();
        let kept = ends.iter().rfind(|(end, _)| *end <= intact).unwrap().1;
        assert_eq!((&found[..], checked.as_ref()), (&records[..kept], Some(&found)), "{case}");
        let looks_unfinished = damaged.len() < whole.len() || damaged.ends_with(&[0]);
        assert!(kept == records.len() || looks_unfinished, "a whole batch was dropped in silence: {case}");
        store.append(&[ByteBuf::from("next")]).unwrap();
        assert_eq!(store.reload().unwrap(), [&found[..], &[ByteBuf::from("next")]].concat(), "{case}");
        true
    };
    (0..DAMAGES).filter(opens).count()
}

/// Runs of zeros are among them, since the reader gives zeros a meaning.
fn bytes(rng: &mut Rng) -> Vec<u8> {
    let (length, zeros) = (if rng.bool() { rng.usize(1..20) } else { rng.usize(1..1500) }, rng.u8(..4) == 0);
    (0..length).map(|_| if zeros { 0 } else { rng.u8(..) }).collect()
}

fn damage(rng: &mut Rng, whole: &[u8], ends: &[(usize, usize)]) -> Vec<u8> {
    let mut damaged = whole.to_vec();
    let from = rng.usize(..whole.len());
    let to = whole.len().min(from + rng.usize(1..600));
    let frame = rng.usize(1..ends.len());
    let frame = ends[frame - 1].0..ends[frame].0;
    match rng.u8(..9) {
        0 => damaged.truncate(from),
        1 => damaged[from] ^= rng.u8(1..),
        2 => damaged[from..to].fill(0),
        3 => damaged[from..].fill(0),
        4 => damaged[from..to].fill_with(|| rng.u8(..)),
        5 => drop(damaged.drain(from..to)),
        6 => damaged.extend(bytes(rng)),
        7 => drop(damaged.drain(frame)),
        _ => drop(damaged.splice(frame.end..frame.end, whole[frame].iter().copied())),
    }
    damaged
}
