//! The window of a read, and the commands that continue or repair one.

use std::path::Path;

use super::refusal::{Class, Refusal};
use super::{Flags, Format, SIZE_LIMIT, Selection, Shape};
use crate::digest::FileDigest;
use crate::home::Home;
use crate::text::shell_command;

const SMALLEST_PAGE: i128 = 256;
const MARKDOWN_PAGE: i128 = 4096;
/// The largest page without a budget, and the smallest default with one.
const UNBUDGETED_PAGE: i128 = 8192;
const DEFAULT_BUDGET: i128 = 64_000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub offset: usize,
    pub page_bytes: usize,
    pub is_page_size_given: bool,
    pub budget: Option<usize>,
}

/// The most bytes that the reply to `flags` may take, refusals included.
pub(super) fn budget(flags: &Flags) -> Option<usize> {
    let default = (flags.page_bytes.is_none() && flags.format == Format::Json).then_some(DEFAULT_BUDGET);
    flags.max_page_output_bytes.or(default).filter(|&budget| budget > 0).map(saturated)
}

fn saturated(number: i128) -> usize {
    number.try_into().unwrap_or(usize::MAX)
}

impl Window {
    pub fn of(flags: &Flags) -> Result<Self, Refusal> {
        let budget = budget(flags);
        let room = budget.map(|budget| budget as i128);
        let default = room.map_or(MARKDOWN_PAGE, |room| room.clamp(UNBUDGETED_PAGE, DEFAULT_BUDGET));
        let page_bytes = flags.page_bytes.unwrap_or(default);
        let largest = room.unwrap_or(0).clamp(UNBUDGETED_PAGE, SIZE_LIMIT.into());
        Class::BadWindow.unless(flags.offset >= 0, "--offset must not be negative")?;
        if !(SMALLEST_PAGE..=largest).contains(&page_bytes) {
            let reason = format!("--page-bytes must be {SMALLEST_PAGE} to {largest}; a larger budget allows more");
            return Err(Class::BadWindow.because(reason));
        }
        let is_page_size_given = flags.page_bytes.is_some();
        Ok(Self { offset: saturated(flags.offset), page_bytes: saturated(page_bytes), is_page_size_given, budget })
    }
}

/// How a command names what it reads.
#[derive(Clone, Copy, Debug)]
pub(super) enum Naming<'a> {
    Capture(&'a Path, FileDigest),
    Reference { path: &'a Path, is_route_bound: bool },
}

/// A command in LoopX's order of flags, so that what follows `read` runs after `context-read` too.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cursor<'a> {
    pub home: &'a Home,
    pub naming: Naming<'a>,
    pub window: Window,
    pub selection: Option<&'a Selection>,
    pub selection_sha256: Option<FileDigest>,
}

impl Cursor<'_> {
    pub fn command(&self, offset: usize) -> String {
        let mut words = Words(vec!["ctxscope".to_owned()]);
        words.flag("--home", self.home.named_directory().map(Path::display));
        words.0.push("read".to_owned());
        let is_terse = match self.naming {
            Naming::Capture(path, sha256) => {
                words.flag("--capture-file", [path.display()]).flag("--capture-sha256", [sha256]);
                false
            }
            Naming::Reference { path, is_route_bound } => {
                words.flag("--reference-file", [path.display()]);
                is_route_bound
            }
        };
        words.flag("--offset", [offset]);
        words.flag("--page-bytes", (!is_terse || self.window.is_page_size_given).then_some(self.window.page_bytes));
        if let Some(selection) = self.selection {
            if let Shape::Index { depth } = selection.shape {
                words.0.push("--list".to_owned());
                words.flag("--list-depth", depth);
            }
            words.flag("--select", &selection.pointers).flag("--selection-sha256", self.selection_sha256);
        }
        words.flag("--max-page-output-bytes", self.window.budget);
        shell_command(words.0)
    }
}

struct Words(Vec<String>);

impl Words {
    /// Adds `name` once for each value.
    fn flag(&mut self, name: &str, values: impl IntoIterator<Item = impl ToString>) -> &mut Self {
        self.0.extend(values.into_iter().flat_map(|value| [name.to_owned(), value.to_string()]));
        self
    }
}

/// LoopX's own command that selects `pointers` from a capture, or with none reads it from its start.
pub fn loopx_command(path: &str, sha256: FileDigest, pointers: &[&str]) -> String {
    let mut words = Words(["loopx", "--format", "json", "quota", "context-read"].map(String::from).into());
    words.flag("--capture-file", [path]).flag("--capture-sha256", [sha256]).flag("--offset", [0]);
    words.flag("--select", pointers);
    shell_command(words.0)
}
