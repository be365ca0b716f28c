//! A document as rows that fold, and a cursor on them.
//!
//! No list of rows exists: a row is the path that leads to it, and its neighbours are found from
//! there. So every move costs the same in a document of any size.

mod path;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use path::{Path, Rule};

use super::{Child, DEPTH_LIMIT, Document, Miss, PagedText, Pointer, Trail};
use crate::fs::Problem;

/// How deep "everything" opens. Deeper rows open one at a time, down to the depth limit.
pub const ALL_LEVELS: usize = 200;

/// Rows kept in view beyond the cursor.
const MARGIN: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub depth: usize,
    /// The root counts as child 0, with no key.
    pub child: Child<'a>,
    /// `None` if there is nothing to fold.
    pub is_open: Option<bool>,
    /// At the root of JSON Lines, whose node is only one page: the count and the bytes of all the records.
    records: Option<(usize, u64)>,
}

impl Row<'_> {
    /// The number of children.
    pub fn count(self) -> usize {
        self.records.map_or_else(|| self.child.value.count(), |(count, _)| count)
    }

    pub fn size(self) -> u64 {
        self.records.map_or(self.child.value.size() as u64, |(_, size)| size)
    }

    /// Where the row begins in the whole text: at its key, if it has one.
    pub fn offset(self) -> u64 {
        self.child.value.document().offset_in_text(self.child.offset)
    }
}

#[derive(Clone, Debug)]
pub struct Outline {
    text: Arc<PagedText>,
    /// Holding the pages of the last view spares reading them for the next.
    pages_in_view: Vec<Arc<Document>>,
    cursor: Path,
    /// How many rows are in view above the cursor.
    above: usize,
    height: usize,
    toggles: HashMap<u64, (bool, u64)>,
    rules: HashMap<u64, Rule>,
    clock: u64,
    /// The depth that sibling jumps try to come back to.
    jump_depth: Option<usize>,
}

impl Outline {
    /// Starts at the root, with `levels` levels open.
    pub fn new(document: Arc<Document>, levels: usize) -> Self {
        Self::of_text(Arc::new(document.into()), levels)
    }

    pub fn of_text(text: Arc<PagedText>, levels: usize) -> Self {
        let mut outline = Self {
            cursor: Path::root_of(text.first_page().clone()),
            text,
            pages_in_view: Vec::new(),
            above: 0,
            height: 24,
            toggles: HashMap::new(),
            rules: HashMap::new(),
            clock: 0,
            jump_depth: None,
        };
        outline.unfold_below(levels);
        outline
    }

    pub fn text(&self) -> &Arc<PagedText> {
        &self.text
    }

    /// The page that holds the selected row.
    pub fn page(&self) -> &Arc<Document> {
        &self.cursor.page
    }

    /// Shows another text, or another version of this one, keeping pointer, folds and scroll.
    pub fn replace(&mut self, text: Arc<PagedText>) -> Result<(), Miss> {
        let pointer = self.pointer();
        self.text = text;
        self.descend(&pointer)
    }

    pub fn selected(&self) -> Row<'_> {
        self.row(&self.cursor, self.cursor.depth())
    }

    /// The selected value's source text, or its first `limit` bytes. At the root of JSON Lines this reads the pages.
    pub fn selected_text(&self, limit: usize) -> Result<Cow<'_, [u8]>, Problem> {
        let value = self.cursor.child().value;
        if value.is_lines() {
            return self.text.records_text(limit).map(Cow::Owned);
        }
        Ok(Cow::Borrowed(&value.raw()[..value.size().min(limit)]))
    }

    pub fn pointer(&self) -> Pointer {
        self.cursor.pointer()
    }

    /// The selected row's container; `None` at the root.
    pub fn parent(&self) -> Option<Row<'_>> {
        Some(self.row(&self.cursor, self.cursor.depth().checked_sub(1)?))
    }

    /// Hands `visit` each row in a view `height` rows tall, with its pointer. Returns the cursor's row.
    pub fn view(&mut self, height: usize, mut visit: impl FnMut(Row<'_>, &dyn Fn() -> Pointer)) -> usize {
        let height = height.max(1);
        self.height = height;
        let margin = MARGIN.min((height - 1) / 2);
        let room_below = height - 1 - self.above.clamp(margin, height - 1 - margin);
        let below = self.walk(&mut self.cursor.clone(), room_below as isize);
        let mut path = self.cursor.clone();
        self.above = self.walk(&mut path, -((height - 1 - below) as isize));
        let mut pages = Vec::new();
        for _ in 0..height {
            visit(self.row(&path, path.depth()), &|| path.pointer());
            pages.push(path.page.clone());
            if pages.len() == height || !self.next(&mut path) {
                break;
            }
        }
        self.pages_in_view = pages;
        self.above
    }

    /// Moves the cursor by `rows`. The extremes reach the first and last rows at once.
    pub fn move_by(&mut self, rows: isize) {
        let mut path = self.cursor.clone();
        if rows == isize::MIN || rows == isize::MAX {
            path = self.root();
            if rows > 0 {
                self.sink(&mut path);
            }
        } else {
            let moved = self.walk(&mut path, rows) as isize;
            self.above = self.above.saturating_add_signed(moved * rows.signum());
        }
        (self.cursor, self.jump_depth) = (path, None);
    }

    /// Moves the view and the cursor together.
    pub fn scroll_by(&mut self, rows: isize) {
        let above = self.above;
        self.move_by(rows);
        self.above = above;
    }

    /// Puts the cursor on row number `row` of the view.
    pub fn select_in_view(&mut self, row: usize) {
        self.move_by(row as isize - self.above as isize);
    }

    /// Moves to the next or previous sibling. Past the last one it climbs, and comes down again
    /// to the same depth when it can.
    pub fn jump(&mut self, is_forward: bool) {
        let depth = self.jump_depth.unwrap_or(self.cursor.depth());
        let mut path = self.cursor.clone();
        if !is_forward {
            self.previous(&mut path);
            self.climb_to(&mut path, depth);
        } else if path.depth() < depth {
            self.next(&mut path);
        } else {
            self.next_sibling(&mut path);
        }
        self.leap(path);
        self.jump_depth = Some(depth);
    }

    /// Folds the selected row, or climbs to its parent.
    pub fn left(&mut self) {
        if self.selected().is_open == Some(true) {
            self.toggle();
        } else {
            self.climb();
        }
    }

    /// Unfolds the selected row, or steps into it.
    pub fn right(&mut self) {
        match self.selected().is_open {
            Some(true) => self.move_by(1),
            _ => self.toggle(),
        }
    }

    pub fn climb(&mut self) {
        let mut path = self.cursor.clone();
        self.climb_to(&mut path, self.cursor.depth().saturating_sub(1));
        self.leap(path);
    }

    pub fn toggle(&mut self) {
        if let Some(is_open) = self.selected().is_open {
            self.set_open(!is_open);
        }
    }

    /// Opens `levels` levels from the selected row down, and folds what is deeper.
    pub fn unfold_below(&mut self, levels: usize) {
        self.clock += 1;
        let rule = Rule { open_above: self.cursor.depth() + levels, made: self.clock };
        self.rules.insert(self.cursor.identity(), rule);
    }

    /// Opens `levels` levels of the whole document. A cursor that this would hide climbs.
    pub fn unfold_all(&mut self, levels: usize) {
        let (offset, depth) = self.cursor.position();
        self.cursor = self.root();
        self.toggles.clear();
        self.rules.clear();
        self.unfold_below(levels);
        self.descend_to(offset, depth.min(levels));
    }

    /// Goes to `pointer`, unfolding the way. If it is missing, goes to its nearest parent.
    pub fn go_to(&mut self, pointer: &Pointer) -> Result<(), Miss> {
        let from = self.cursor.clone();
        let outcome = self.descend(pointer);
        self.arrive(from);
        outcome
    }

    /// Goes to the node that holds `offset` of the text, unfolding the way.
    pub fn reveal(&mut self, offset: u64) {
        let from = self.cursor.clone();
        self.descend_to(offset, DEPTH_LIMIT);
        self.arrive(from);
    }

    /// Sets the cursor outright. It stays at the root if the page cannot be read.
    fn descend(&mut self, pointer: &Pointer) -> Result<(), Miss> {
        self.cursor = self.root();
        let Ok(page) = self.text.page_for(pointer) else { return Ok(()) };
        let mut node = page.root();
        for token in pointer.tokens().take(DEPTH_LIMIT) {
            let child =
                node.step(&token).map_err(|kind| Miss { reached: self.pointer(), token: token.into_owned(), kind })?;
            self.enter(&page, child);
            node = child.value;
        }
        Ok(())
    }

    fn descend_to(&mut self, offset: u64, depth: usize) {
        self.cursor = self.root();
        let Ok(page) = self.text.page_at(offset) else { return };
        for &child in Trail::new(page.root()).seek(page.offset_in_page(offset)).steps().iter().take(depth) {
            self.enter(&page, child);
        }
    }

    /// `child` is on `page`, and a child of the selected row.
    fn enter(&mut self, page: &Arc<Document>, child: Child<'_>) {
        if !self.is_open(&self.cursor) {
            self.set_open(true);
        }
        if self.cursor.depth() == 0 {
            self.cursor = Path::root_of(page.clone());
        }
        self.move_cursor_into(child);
    }

    /// The cursor has been set outright; `from` is where it was.
    fn arrive(&mut self, from: Path) {
        let to = std::mem::replace(&mut self.cursor, from);
        self.leap(to);
    }

    /// Moves to `to`. If that is in view the view holds still; else it is shown in the middle.
    fn leap(&mut self, to: Path) {
        let direction = if to.position() > self.cursor.position() { 1 } else { -1 };
        let mut path = std::mem::replace(&mut self.cursor, to);
        let mut distance = 0;
        while path.position() != self.cursor.position() && distance < self.height as isize {
            self.walk(&mut path, direction);
            distance += 1;
        }
        let row = self.above.checked_add_signed(distance * direction);
        self.above = row.filter(|&row| row < self.height).unwrap_or(self.height / 2);
        self.jump_depth = None;
    }

    fn set_open(&mut self, is_open: bool) {
        self.clock += 1;
        self.toggles.insert(self.cursor.identity(), (is_open, self.clock));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"{"a": {"x": 1, "y": [2, 3]}, "b": {"x": 4}, "c": []}"#;

    fn outline(text: &str, levels: usize) -> Outline {
        Outline::new(Arc::new(Document::parse(text).unwrap()), levels)
    }

    fn rows(outline: &mut Outline, height: usize) -> String {
        let mut rows = Vec::new();
        let cursor = outline.view(height, |_, pointer| rows.push(pointer().to_string()));
        rows[cursor].push('*');
        rows.join(" ")
    }

    #[test]
    fn folding_hides_and_shows_rows() {
        let mut outline = outline(TEXT, 1);
        assert_eq!(rows(&mut outline, 20), "* /a /b /c");
        outline.go_to(&"/a/y/1".parse().unwrap()).unwrap();
        assert_eq!(rows(&mut outline, 20), " /a /a/x /a/y /a/y/0 /a/y/1* /b /c");
        outline.unfold_all(2);
        assert_eq!(rows(&mut outline, 20), " /a /a/x /a/y* /b /b/x /c");
        outline.left();
        outline.unfold_below(ALL_LEVELS);
        assert_eq!(rows(&mut outline, 20), " /a* /a/x /a/y /a/y/0 /a/y/1 /b /b/x /c");
    }

    #[test]
    fn the_view_follows_the_cursor_to_the_last_row() {
        let mut outline = outline(TEXT, ALL_LEVELS);
        outline.move_by(isize::MAX);
        assert_eq!(rows(&mut outline, 4), "/a/y/1 /b /b/x /c*");
        outline.move_by(-3);
        assert_eq!(rows(&mut outline, 4), "/a/y/0 /a/y/1* /b /b/x");
    }

    #[test]
    fn sibling_jumps_return_to_their_depth() {
        let mut outline = outline(TEXT, ALL_LEVELS);
        outline.go_to(&"/a/x".parse().unwrap()).unwrap();
        let stops = [true, true, true, false, false].map(|is_forward| {
            outline.jump(is_forward);
            outline.pointer().to_string()
        });
        assert_eq!(stops, ["/a/y", "/b", "/b/x", "/b", "/a/y"]);
    }

    #[test]
    fn a_new_version_keeps_the_pointer_and_folds() {
        let mut outline = outline(TEXT, 1);
        outline.go_to(&"/b/x".parse().unwrap()).unwrap();
        let next = Arc::new(Document::parse(r#"{"new": [0], "b": {"w": 0, "x": 5}}"#).unwrap());
        outline.replace(Arc::new(next.into())).unwrap();
        assert_eq!(rows(&mut outline, 20), " /new /b /b/w /b/x*");
        assert_eq!(outline.go_to(&"/new/7".parse().unwrap()).unwrap_err().reached.as_str(), "/new");
    }
}
