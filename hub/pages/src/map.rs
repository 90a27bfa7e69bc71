//! The map.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Index;
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::file::{Damaged, Pages, Spot};
use crate::keys::PageKey;

/// Like a `BTreeMap`, but ordered by page first. Encoded, it holds only the spots of its saved pages.
#[derive(Clone)]
pub struct PagedMap<K, V> {
    /// Sorted by number.
    pages: Vec<Page<K, V>>,
    file: Option<Arc<File>>,
}

/// It has a spot, its entries, or both.
#[derive(Clone)]
struct Page<K, V> {
    number: u64,
    saved: Option<Spot>,
    entries: OnceLock<BTreeMap<K, V>>,
}

impl<K: PageKey + DeserializeOwned, V: DeserializeOwned> PagedMap<K, V> {
    fn entries<'a>(&self, page: &'a Page<K, V>) -> &'a BTreeMap<K, V> {
        page.entries.get_or_init(|| rmp_serde::from_slice(&self.saved_bytes(page)).unwrap_or_else(|_| give_up()))
    }

    fn saved_bytes(&self, page: &Page<K, V>) -> Vec<u8> {
        page.saved.and_then(|spot| spot.read(self.file.as_deref())).unwrap_or_else(|| give_up())
    }

    fn position(&self, number: u64) -> Result<usize, usize> {
        self.pages.binary_search_by_key(&number, |page| page.number)
    }

    /// The page that `key` belongs on, which from now on counts as changed.
    pub fn page_mut(&mut self, key: &K) -> &mut BTreeMap<K, V> {
        let position = self.position(key.page()).unwrap_or_else(|position| {
            self.pages.insert(position, Page { number: key.page(), saved: None, entries: BTreeMap::new().into() });
            position
        });
        self.entries(&self.pages[position]);
        let page = &mut self.pages[position];
        page.saved = None;
        page.entries.get_mut().expect("it has just been read")
    }

    pub fn get<Q: PageKey + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.entries(&self.pages[self.position(key.page()).ok()?]).get(key)
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.get(key).is_some()
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.contains_key(key).then(|| self.page_mut(key).get_mut(key))?
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.page_mut(&key).insert(key, value);
    }

    pub fn remove(&mut self, key: &K) {
        if self.contains_key(key) && self.page_mut(key).remove(key).is_some() && self.page_mut(key).is_empty() {
            self.pages.retain(|page| page.number != key.page());
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.pages.iter().flat_map(|page| self.entries(page))
    }

    /// For keys whose order is that of their pages.
    pub fn iter_from(&self, first: K) -> impl Iterator<Item = (&K, &V)> {
        let (Ok(position) | Err(position)) = self.position(first.page());
        self.pages[position..].iter().flat_map(|page| self.entries(page)).skip_while(move |(key, _)| **key < first)
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }
}

impl<K: PageKey + DeserializeOwned> PagedMap<K, ()> {
    /// It leaves the page unchanged if it can.
    pub fn set_member(&mut self, key: K, belongs: bool) {
        match belongs {
            true if !self.contains_key(&key) => self.insert(key, ()),
            true => {}
            false => self.remove(&key),
        }
    }
}

fn give_up() -> ! {
    std::panic::resume_unwind(Box::new(Damaged))
}

impl<K: PageKey + Serialize + DeserializeOwned, V: Serialize + DeserializeOwned> Pages for PagedMap<K, V> {
    fn spots(&self) -> Vec<Option<Spot>> {
        self.pages.iter().map(|page| page.saved).collect()
    }

    fn encoded(&self, page_position: usize) -> io::Result<Vec<u8>> {
        let page = &self.pages[page_position];
        match page.entries.get() {
            Some(entries) => rmp_serde::to_vec_named(entries).map_err(io::Error::other),
            None => Ok(self.saved_bytes(page)),
        }
    }

    fn settle(&mut self, file: &Arc<File>, spots: Vec<Spot>) {
        self.file = Some(file.clone());
        self.pages.iter_mut().zip(spots).for_each(|(page, spot)| page.saved = Some(spot));
    }

    fn forget(&mut self) {
        self.pages.iter_mut().filter(|page| page.saved.is_some()).for_each(|page| drop(page.entries.take()));
    }
}

impl<K, V> Default for PagedMap<K, V> {
    fn default() -> Self {
        Self { pages: Vec::new(), file: None }
    }
}

impl<K: PageKey + DeserializeOwned + Borrow<Q>, V: DeserializeOwned, Q: PageKey + ?Sized> Index<&Q> for PagedMap<K, V> {
    type Output = V;

    #[track_caller]
    fn index(&self, key: &Q) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

impl<K: PageKey + DeserializeOwned, V: DeserializeOwned + PartialEq> PartialEq for PagedMap<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<K: PageKey + DeserializeOwned + fmt::Debug, V: DeserializeOwned + fmt::Debug> fmt::Debug for PagedMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl<K: Serialize, V: Serialize> Serialize for PagedMap<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let pages = self.pages.iter();
        serializer.collect_seq(pages.map(|it| (it.number, it.saved, it.entries.get().filter(|_| it.saved.is_none()))))
    }
}

impl<'de, K: Ord + Deserialize<'de>, V: Deserialize<'de>> Deserialize<'de> for PagedMap<K, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let pages = Vec::<(u64, Option<Spot>, Option<BTreeMap<K, V>>)>::deserialize(deserializer)?.into_iter();
        let pages = pages.map(|(number, saved, entries)| Page {
            number,
            saved,
            entries: entries.map(OnceLock::from).unwrap_or_default(),
        });
        Ok(Self { pages: pages.collect(), file: None })
    }
}
