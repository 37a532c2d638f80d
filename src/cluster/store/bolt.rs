//! Reads bbolt, etcd's database format. The crates for it map a local file and trust it; ours is remote, or damaged.

use std::collections::HashSet;
use std::ops::ControlFlow;

use crate::model::fault::{Fault, Result};

const MAGIC: u64 = 0xED0C_DAED;
const PAGE_HEADER: usize = 16;
const ELEMENT: usize = 16;
const META: usize = 64;
const BRANCH: u64 = 1;
const LEAF: u64 = 2;
/// Far above etcd's largest request, and low enough to hold in memory.
const LARGEST_NODE: u64 = 256 << 20;

pub trait Source {
    fn length(&self) -> u64;

    async fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Ascending,
    Descending,
}

pub struct Database<S> {
    source: S,
    page_size: u64,
    root: u64,
}

enum Node {
    Page(u64),
    /// A small bucket lies inside its parent's value.
    Inline(Vec<u8>),
}

fn damaged(what: &str) -> Fault {
    Fault::new(format!("the database is damaged: {what}"))
}

fn slice(bytes: &[u8], start: u64, length: u64) -> Result<&[u8]> {
    let range = || Some(usize::try_from(start).ok()?..usize::try_from(start.checked_add(length)?).ok()?);
    range().and_then(|range| bytes.get(range)).ok_or_else(|| damaged("a record runs past its page"))
}

/// A little-endian number of `width` bytes.
fn number(bytes: &[u8], at: usize, width: u64) -> Result<u64> {
    Ok(slice(bytes, at as u64, width)?.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)))
}

struct Meta {
    page_size: u64,
    root: u64,
    pages: u64,
    transaction: u64,
}

impl Meta {
    fn parse(page: &[u8]) -> Option<Self> {
        let meta = page.get(PAGE_HEADER..PAGE_HEADER + META)?;
        let field = |at, width| number(meta, at, width).ok();
        let fnv = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        let is_whole = field(0, 4)? == MAGIC && field(56, 8)? == meta[..56].iter().fold(0xcbf2_9ce4_8422_2325, fnv);
        let meta =
            Self { page_size: field(8, 4)?, root: field(16, 8)?, pages: field(40, 8)?, transaction: field(48, 8)? };
        (is_whole && meta.page_size >= 512).then_some(meta)
    }
}

impl<S: Source> Database<S> {
    /// Of the two meta pages, the later whole one counts, as a crash may have torn the other.
    pub async fn open(source: S) -> Result<Self> {
        let start = source.read(0, source.length().min((64 << 10) + (PAGE_HEADER + META) as u64)).await?;
        let candidates = [0, 4 << 10, 8 << 10, 16 << 10, 64 << 10].into_iter().filter_map(|at: usize| {
            Meta::parse(start.get(at..)?).filter(|meta| at == 0 || meta.page_size == at as u64)
        });
        let meta = candidates.max_by_key(|meta| meta.transaction);
        let meta = meta.ok_or_else(|| Fault::new("it is not an etcd database"))?;
        if meta.pages.saturating_mul(meta.page_size) > source.length() {
            let whole = meta.pages.saturating_mul(meta.page_size);
            return Err(Fault::new(format!("it is truncated, at {} of {whole} bytes", source.length())));
        }
        Ok(Self { source, page_size: meta.page_size, root: meta.root })
    }

    pub fn length(&self) -> u64 {
        self.source.length()
    }

    async fn page(&self, id: u64) -> Result<Vec<u8>> {
        let offset = id.saturating_mul(self.page_size);
        let read = async |length: u64| {
            if length <= LARGEST_NODE && offset.saturating_add(length) <= self.length() {
                self.source.read(offset, length).await
            } else {
                Err(damaged("a page is past the end of the file"))
            }
        };
        let first = read(self.page_size).await?;
        if number(&first, 0, 8)? != id {
            return Err(damaged(&format!("page {id} is at the wrong offset")));
        }
        match number(&first, 12, 4)? {
            0 => Ok(first),
            overflow => read((overflow + 1).saturating_mul(self.page_size)).await,
        }
    }

    async fn walk(
        &self,
        root: Node,
        order: Order,
        mut each: impl FnMut(&[u8], &[u8]) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut pending = vec![root];
        let mut seen = HashSet::new();
        while let Some(node) = pending.pop() {
            let page = match node {
                Node::Page(id) if !seen.insert(id) => return Err(damaged("its pages form a loop")),
                Node::Page(id) => self.page(id).await?,
                Node::Inline(page) => page,
            };
            let mut elements: Vec<usize> =
                (0..number(&page, 10, 2)? as usize).map(|index| PAGE_HEADER + index * ELEMENT).collect();
            if order == Order::Descending {
                elements.reverse();
            }
            match number(&page, 8, 2)? {
                BRANCH => {
                    for at in elements.into_iter().rev() {
                        pending.push(Node::Page(number(&page, at + 8, 8)?));
                    }
                }
                LEAF => {
                    for at in elements {
                        let start = at as u64 + number(&page, at + 4, 4)?;
                        let key = number(&page, at + 8, 4)?;
                        let value = slice(&page, start + key, number(&page, at + 12, 4)?)?;
                        if each(slice(&page, start, key)?, value).is_break() {
                            return Ok(());
                        }
                    }
                }
                _ => return Err(damaged("a page has an unknown type")),
            }
        }
        Ok(())
    }

    /// Calls `each` with the keys and values of a top-level bucket. A missing bucket has none.
    pub async fn visit(
        &self,
        bucket: &str,
        order: Order,
        each: impl FnMut(&[u8], &[u8]) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut header = None;
        let find = |name: &[u8], value: &[u8]| {
            header = header.take().or((name == bucket.as_bytes()).then(|| value.to_vec()));
            ControlFlow::Continue(())
        };
        self.walk(Node::Page(self.root), Order::Ascending, find).await?;
        let Some(header) = header else { return Ok(()) };
        let root = match number(&header, 0, 8)? {
            0 => Node::Inline(header.get(16..).unwrap_or_default().to_vec()),
            page => Node::Page(page),
        };
        self.walk(root, order, each).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model;
    use proptest::prelude::*;

    const SAMPLE: &[u8] = include_bytes!("../../../tests/fixtures/v1/backup/snapshot.db");

    impl Source for &[u8] {
        fn length(&self) -> u64 {
            self.len() as u64
        }

        async fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
            slice(self, offset, length).map(<[u8]>::to_vec)
        }
    }

    fn keys(bytes: &[u8], order: Order) -> Result<Vec<Vec<u8>>> {
        let mut keys = Vec::new();
        futures::executor::block_on(async {
            let each = |key: &[u8], _: &[u8]| {
                keys.push(key.to_vec());
                ControlFlow::Continue(())
            };
            Database::open(bytes).await?.visit("key", order, each).await
        })?;
        Ok(keys)
    }

    #[test]
    fn keys_come_in_order_from_either_end() {
        let ascending = keys(SAMPLE, Order::Ascending).unwrap();
        let mut descending = keys(SAMPLE, Order::Descending).unwrap();
        descending.reverse();
        assert!(ascending.len() > 4 && ascending.is_sorted() && ascending == descending);
    }

    #[test]
    fn a_cut_file_and_a_foreign_one_are_told_apart() {
        let fault = |bytes| keys(bytes, Order::Ascending).unwrap_err().message;
        assert!(fault(&SAMPLE[..SAMPLE.len() / 2]).starts_with("it is truncated"));
        assert_eq!([fault(b""), fault(&[7; 9000])], ["it is not an etcd database"; 2]);
    }

    proptest! {
        #![proptest_config(model::seeded(256))]

        #[test]
        fn damage_gives_a_fault_or_a_bounded_answer(edits in prop::collection::vec((0..SAMPLE.len() / 4096, 0..96usize, any::<u8>()), 1..12)) {
            let mut bytes = SAMPLE.to_vec();
            edits.into_iter().for_each(|(page, at, byte)| bytes[page * 4096 + at] = byte);
            prop_assert!(keys(&bytes, Order::Ascending).unwrap_or_default().len() < bytes.len() / ELEMENT);
        }
    }
}
