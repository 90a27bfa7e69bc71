use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use muster_protocol::TaskKey;

use super::*;

type Texts = PagedMap<TaskKey, String>;

impl HasPages for Texts {
    fn maps(&mut self) -> Vec<&mut dyn Pages> {
        vec![self]
    }
}

fn reopened(path: &std::path::Path, saved: &Texts) -> std::io::Result<(PageFile, Texts)> {
    let mut map = rmp_serde::from_slice(&rmp_serde::to_vec_named(saved).unwrap()).unwrap();
    PageFile::open(path, &mut map).map(|file| (file, map))
}

#[test]
fn it_agrees_with_a_plain_map_through_saves_restarts_and_rewrites_of_its_file() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let path = folder.path().join("pages");
    let (mut file, mut map, mut plain) = (PageFile::unused(&path), Texts::default(), BTreeMap::new());
    let mut written = 0;
    for step in 0..3_000 {
        let key = TaskKey(rng.u64(..500));
        match rng.u8(..20) {
            0 | 1 => written += file.save(&mut map).unwrap(),
            2 => _ = map.forget_saved_pages(),
            3 => {
                file.save(&mut map).unwrap();
                (file, map) = reopened(&path, &map).unwrap();
            }
            4..10 => _ = (map.remove(&key), plain.remove(&key)),
            _ => _ = (map.insert(key, step.to_string().repeat(200)), plain.insert(key, step.to_string().repeat(200))),
        }
        assert_eq!(map.get(&key), plain.get(&key));
        assert!(map.iter_from(key).take(3).eq(plain.range(key..).take(3)));
    }
    assert!(map.iter().eq(plain.iter()));
    assert!(written > 2 * path.metadata().unwrap().len(), "the file was never written anew");
}

#[test]
fn only_a_changed_page_is_written_and_only_a_wanted_one_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pages");
    let (mut file, mut map) = (PageFile::unused(&path), Texts::default());
    (0..6_400).for_each(|number| map.insert(TaskKey(number), "Some words".into()));
    let all = file.save(&mut map).unwrap();
    map.insert(TaskKey(3_000), "Other words".into());
    assert_eq!(map.forget_saved_pages(), 1);
    assert!(file.save(&mut map).unwrap() < all / 90);

    let mut bytes = std::fs::read(&path).unwrap();
    bytes[20] ^= 1;
    std::fs::write(&path, &bytes).unwrap();
    let (_, opened) = reopened(&path, &map).unwrap();
    assert_eq!(opened[&TaskKey(3_000)], "Other words");
    assert!(catch_unwind(AssertUnwindSafe(|| opened.contains_key(&TaskKey(1)))).unwrap_err().is::<Damaged>());

    std::fs::write(&path, &bytes[1..]).unwrap();
    assert!(reopened(&path, &map).is_err());
}
