//! A JSON text of any size, as a table of its pages.
//!
//! A page of a plain file is in memory only while somebody holds it, and is read again when wanted.
//! The pages of a pipe or a packed file cannot be, so they are kept.

use std::fs::{File, Metadata};
use std::hash::BuildHasher;
use std::io;
use std::sync::{Arc, OnceLock, Weak};

use foldhash::fast::FixedState;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::document::PageStart;
use super::page_reader::{Content, PageReader, RawPage};
use super::search::Query;
use super::{Document, Layout, ParseError, Pointer};
use crate::fs::{self, Problem};

#[derive(Debug)]
struct Page {
    start: PageStart,
    length: usize,
    /// `None` for a single value.
    records: Option<usize>,
    kept: Option<Arc<Document>>,
    /// Of the bytes, so that a page which has changed in the file is never mixed with the others.
    fingerprint: u64,
    in_use: Mutex<Weak<Document>>,
    bad_lines: OnceLock<Option<BadLines>>,
}

impl Page {
    fn kept(document: Arc<Document>) -> Self {
        let (in_use, bad_lines) = Default::default();
        let (start, length, records) = (document.page_start, document.bytes().len(), document.records);
        Self { start, length, records, kept: Some(document), fingerprint: 0, in_use, bad_lines }
    }

    fn in_file(raw: RawPage, records: usize) -> Self {
        let (in_use, bad_lines) = Default::default();
        let (start, length, fingerprint) = (raw.start, raw.bytes.len(), fingerprint(&raw.bytes));
        // The root row is drawn from the first page.
        let kept = (start.byte == 0).then(|| Arc::new(raw.parse()));
        Self { start, length, records: Some(records), kept, fingerprint, in_use, bad_lines }
    }

    fn end(&self) -> u64 {
        self.start.byte + self.length as u64
    }

    fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length];
        fs::read_range(file, self.start.byte, &mut bytes)?;
        if fingerprint(&bytes) == self.fingerprint { Ok(bytes) } else { Err(fs::changed()) }
    }
}

fn fingerprint(bytes: &[u8]) -> u64 {
    FixedState::default().hash_one(bytes)
}

/// The records that are not JSON.
#[derive(Clone, Debug)]
pub struct BadLines {
    pub count: usize,
    pub first: ParseError,
}

/// Offsets and record indexes count through the whole text.
#[derive(Debug)]
pub struct PagedText {
    first: Arc<Document>,
    /// Never empty. Versions of a growing text share the pages that they have in common.
    pages: Vec<Arc<Page>>,
    /// Where the pages that are not kept are read from.
    file: Option<Arc<File>>,
    failure: OnceLock<Problem>,
}

impl From<Arc<Document>> for PagedText {
    fn from(document: Arc<Document>) -> Self {
        let pages = vec![Arc::new(Page::kept(document.clone()))];
        Self { first: document, pages, file: None, failure: OnceLock::new() }
    }
}

impl PagedText {
    pub fn read(reader: PageReader) -> io::Result<Self> {
        let mut loader = Loader::new(reader);
        while loader.advance()? {}
        Ok(loader.so_far())
    }

    /// A loader for what has been added to the file, which now has `metadata`. `None` unless the
    /// text is paged from the file, and both its ends are still as they were.
    pub fn resume(&self, metadata: Metadata) -> Option<Loader> {
        let (file, (last, before)) = (self.file.clone()?, self.pages.split_last()?);
        let has_only_grown = metadata.len() > self.size()
            && self.failure().is_none()
            && [before.first()?, last].iter().all(|page| page.read(&file).is_ok());
        // The last page is read again, since its last record may have been unfinished.
        has_only_grown
            .then(|| Loader { pages: before.to_vec(), ..Loader::new(PageReader::resume(file, metadata, last.start)) })
    }

    fn last(&self) -> &Page {
        &self.pages[self.pages.len() - 1]
    }

    pub fn size(&self) -> u64 {
        self.last().end()
    }

    /// The number of records, in JSON Lines.
    pub fn records(&self) -> Option<usize> {
        Some(self.last().start.record + self.last().records?)
    }

    /// How many bytes at the start this version has in common with `earlier`.
    pub fn shared_with(&self, earlier: &Self) -> u64 {
        let shared = self.pages.iter().zip(&earlier.pages).take_while(|(own, other)| Arc::ptr_eq(own, other));
        shared.last().map_or(0, |(page, _)| page.end())
    }

    /// Why some page could not be read again.
    pub fn failure(&self) -> Option<&Problem> {
        self.failure.get()
    }

    /// The whole document, if the text is a single value.
    pub fn first_page(&self) -> &Arc<Document> {
        &self.first
    }

    /// The page with this record, or the last if there is no such record.
    pub fn page_of_record(&self, record: usize) -> Result<Arc<Document>, Problem> {
        self.load(&self.pages[self.pages.partition_point(|page| page.start.record <= record) - 1])
    }

    pub fn page_at(&self, offset: u64) -> Result<Arc<Document>, Problem> {
        self.load(&self.pages[self.pages.partition_point(|page| page.start.byte <= offset) - 1])
    }

    /// The page from whose root `pointer` is selected.
    pub fn page_for(&self, pointer: &Pointer) -> Result<Arc<Document>, Problem> {
        self.page_of_record(pointer.record())
    }

    /// Every page, read one at a time.
    pub fn pages(&self) -> impl Iterator<Item = Result<Arc<Document>, Problem>> {
        self.pages.iter().map(|page| self.load(page))
    }

    /// The text of all the records, or its first `limit` bytes.
    pub fn records_text(&self, limit: usize) -> Result<Vec<u8>, Problem> {
        let mut text = Vec::new();
        for page in self.pages() {
            text.extend_from_slice(page?.root().raw());
            if text.len() >= limit {
                text.truncate(limit);
                break;
            }
        }
        Ok(text)
    }

    /// Like [`Query::find`], in the pages that end after `from`. See [`failure`](Self::failure) afterwards.
    pub fn find(&self, query: &Query, from: u64, is_cancelled: impl Fn() -> bool + Sync) -> Vec<u64> {
        let in_page = |page: &Arc<Page>| {
            let starts = match &page.kept {
                _ if is_cancelled() => Vec::new(),
                Some(document) => query.find(document, &is_cancelled),
                None => match self.read_again(page) {
                    Ok(bytes) if query.may_match(&bytes) => query.find(&Document::page(bytes, page.start), || false),
                    _ => Vec::new(),
                },
            };
            let page_start = page.start.byte;
            starts.into_iter().map(move |start| page_start + u64::from(start))
        };
        self.pages[self.pages.partition_point(|page| page.end() <= from)..].par_iter().flat_map_iter(in_page).collect()
    }

    /// Checks the pages that no version has checked yet. The count is short if it was cancelled.
    pub fn bad_lines(&self, is_cancelled: impl Fn() -> bool) -> Result<Option<BadLines>, Problem> {
        let mut all: Option<BadLines> = None;
        for page in self.pages.iter().take_while(|_| !is_cancelled()) {
            let own = match page.bad_lines.get() {
                Some(known) => known,
                None => {
                    let document = self.load(page)?;
                    page.bad_lines.get_or_init(|| {
                        Some(BadLines { count: document.broken().len(), first: document.broken().next()?.clone() })
                    })
                }
            };
            match (&mut all, own) {
                (Some(all), Some(own)) => all.count += own.count,
                (None, own) => all = own.clone(),
                (_, None) => {}
            }
        }
        Ok(all)
    }

    fn load(&self, page: &Page) -> Result<Arc<Document>, Problem> {
        let in_use = || page.in_use.lock();
        if let Some(document) = page.kept.clone().or_else(|| in_use().upgrade()) {
            return Ok(document);
        }
        let document = Arc::new(Document::page(self.read_again(page)?, page.start));
        *in_use() = Arc::downgrade(&document);
        Ok(document)
    }

    fn read_again(&self, page: &Page) -> Result<Vec<u8>, Problem> {
        let file = self.file.as_ref().ok_or(Problem::Missing)?;
        page.read(file).map_err(|error| self.failure.get_or_init(|| error.into()).clone())
    }
}

/// Builds a [`PagedText`] page by page, so that its start can be shown before its end is read.
pub struct Loader {
    reader: PageReader,
    pages: Vec<Arc<Page>>,
}

impl Loader {
    pub fn new(reader: PageReader) -> Self {
        Self { reader, pages: Vec::new() }
    }

    /// Adds a page. Returns whether there was one.
    pub fn advance(&mut self) -> io::Result<bool> {
        let Some(raw) = self.reader.next().transpose()? else { return Ok(false) };
        let page = match (raw.content, self.reader.file()) {
            (Content::Records(records), Some(_)) => Page::in_file(raw, records),
            _ => Page::kept(Arc::new(raw.parse())),
        };
        let limit = Layout::Lines.size_limit();
        if self.reader.file().is_none() && page.end() > limit {
            return Err(io::Error::other(Problem::TooLarge { limit }));
        }
        self.pages.push(Arc::new(page));
        Ok(true)
    }

    /// How many records lie on finished pages.
    pub fn records(&self) -> usize {
        self.pages.last().map_or(0, |page| page.start.record + page.records.unwrap_or(0))
    }

    /// The text as far as it has been read, which may be the middle of a value.
    pub fn so_far(&self) -> PagedText {
        let mut pages = self.pages.clone();
        pages.extend(self.reader.unfinished_page().map(|raw| Arc::new(Page::kept(Arc::new(raw.parse())))));
        let Some(first) = pages.first().and_then(|page| page.kept.clone()) else {
            return Arc::new(Document::salvage("", Layout::Single)).into();
        };
        let is_in_file = pages.iter().any(|page| page.kept.is_none());
        let file = if is_in_file { self.reader.file().cloned() } else { None };
        PagedText { first, pages, file, failure: OnceLock::new() }
    }
}
