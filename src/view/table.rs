//! Tables that a command prints whole, and that a screen fits to its width.

use super::{Cell, Tone, plain};
use crate::text;

/// The cells of one row, column by column. A column may hold several, side by side.
pub type Row = Vec<Vec<Cell>>;

#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub title: &'static str,
    pub is_number: bool,
    /// Where there is no room for all, the highest rank goes first.
    pub rank: u8,
    /// It may be cut to this many cells before any column is given up.
    pub least: usize,
}

/// How many cells each column takes. One that is empty in every row takes none, and is not shown.
#[derive(Clone, Debug, Default)]
pub struct Widths(Vec<usize>);

impl Column {
    pub const GAP: usize = 2;

    pub const fn text(title: &'static str, rank: u8) -> Self {
        Self { title, is_number: false, rank, least: usize::MAX }
    }

    pub const fn number(title: &'static str, rank: u8) -> Self {
        Self { is_number: true, ..Self::text(title, rank) }
    }

    pub const fn cut_to(self, least: usize) -> Self {
        Self { least, ..self }
    }
}

impl Widths {
    pub fn of<'a>(columns: &[Column], rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let mut widths = Self::default();
        for row in rows {
            widths.widen(columns, row, 0);
        }
        widths
    }

    /// Makes room for `row`, whose first column starts `indent` cells in.
    pub fn widen(&mut self, columns: &[Column], row: &Row, mut indent: usize) {
        self.0.resize(columns.len(), 0);
        for ((width, cells), column) in self.0.iter_mut().zip(row).zip(columns) {
            let needed: usize = cells.iter().map(|cell| text::width(&cell.text)).sum();
            if needed > 0 {
                *width = (needed + indent).max(text::width(column.title)).max(*width);
            }
            indent = 0;
        }
    }

    /// Gives up columns until the rest fit in `cells` when cut, then shares out what is left.
    pub fn fitted(&self, columns: &[Column], cells: usize) -> Self {
        let mut fitted = Self(self.0.iter().zip(columns).map(|(width, column)| column.least.min(*width)).collect());
        while fitted.total() > cells {
            let shown = fitted.shown().map(|(at, _)| at).filter(|&at| columns[at].rank > 0);
            let Some(dropped) = shown.max_by_key(|&at| columns[at].rank) else { break };
            fitted.0[dropped] = 0;
        }
        for _ in fitted.total()..cells {
            let Some((at, _)) = fitted.shown().filter(|&(at, width)| width < self.0[at]).min_by_key(|it| it.1) else {
                break;
            };
            fitted.0[at] += 1;
        }
        fitted
    }

    /// The number and width of each column that is shown.
    pub fn shown(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0.iter().copied().enumerate().filter(|&(_, width)| width > 0)
    }

    fn total(&self) -> usize {
        self.shown().map(|(_, width)| width + Column::GAP).sum::<usize>().saturating_sub(Column::GAP)
    }

    /// `row` as one line, cut and padded to these widths. `indent` cells of its first column are already taken.
    /// Text runs on into the empty columns after it.
    pub fn line(&self, columns: &[Column], mut row: Row, indent: usize) -> Vec<Cell> {
        row.resize(columns.len(), Vec::new());
        let (mut line, mut used, mut start) = (Vec::new(), indent, 0);
        for (place, (at, width)) in self.shown().enumerate() {
            let mut end = start + width;
            if !columns[at].is_number {
                let empty = self.shown().skip(place + 1).take_while(|(next, _)| row[*next].is_empty());
                end += empty.map(|(_, width)| width + Column::GAP).sum::<usize>();
            }
            let mut room = end.saturating_sub(start.max(used));
            let mut cells = clipped(std::mem::take(&mut row[at]), &mut room);
            if !cells.is_empty() {
                let (before, after) = if columns[at].is_number { (room, 0) } else { (0, room) };
                line.push(plain(" ".repeat(start.saturating_sub(used) + before)));
                line.append(&mut cells);
                used = end - after;
            }
            start += width + Column::GAP;
        }
        line
    }

    pub fn heading(&self, columns: &[Column]) -> Vec<Cell> {
        self.line(columns, columns.iter().map(|column| vec![Tone::Dim.of(column.title)]).collect(), 0)
    }
}

/// As much of `cells` as fits in `room`, from which it is taken.
fn clipped(mut cells: Vec<Cell>, room: &mut usize) -> Vec<Cell> {
    cells.retain(|cell| !cell.text.is_empty());
    let count = cells.len();
    for (at, cell) in cells.iter_mut().enumerate() {
        let width = text::width(&cell.text);
        if width > *room || (width == *room && at + 1 < count) {
            cell.text = text::clip(&format!("{}…", cell.text), *room).into_owned();
            *room -= text::width(&cell.text);
            cells.truncate(at + 1);
            break;
        }
        *room -= width;
    }
    cells
}

/// Rows of one cell to a column, as lines. Nothing is cut, and a cell says itself whether it is a number.
pub fn aligned(rows: Vec<Vec<Cell>>) -> Vec<Vec<Cell>> {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        row.iter().zip(&mut widths).for_each(|(cell, width)| *width = text::width(&cell.text).max(*width));
    }
    let line = |row: Vec<Cell>| {
        let (mut line, mut gap) = (Vec::new(), 0);
        for (cell, width) in row.into_iter().zip(&widths) {
            let spare = width - text::width(&cell.text);
            let (before, after) = if cell.is_number { (spare, 0) } else { (0, spare) };
            gap += before;
            if !cell.text.is_empty() {
                line.extend([plain(" ".repeat(std::mem::take(&mut gap))), cell]);
            }
            gap += after + Column::GAP;
        }
        line
    };
    rows.into_iter().map(line).collect()
}

/// `cells` with a dot between each two.
pub fn dotted(cells: impl IntoIterator<Item = Cell>) -> Vec<Cell> {
    itertools::intersperse(cells, Tone::Dim.of(" · ")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const COLUMNS: [Column; 4] =
        [Column::text("name", 0).cut_to(5), Column::text("note", 1), Column::text("id", 2), Column::number("n", 1)];

    fn fitted(cells: usize) -> String {
        let row = vec![vec![plain("宽字"), plain("abcd")], vec![], vec![plain("0123")], vec![plain("7")]];
        let widths = Widths::of(&COLUMNS, [&row, &vec![vec![], vec![], vec![], vec![plain("100")]]]);
        widths.fitted(&COLUMNS, cells).line(&COLUMNS, row, 0).into_iter().map(|cell| cell.text).collect()
    }

    #[test]
    fn empty_columns_go_then_text_is_cut_then_the_highest_rank_goes() {
        assert_eq!(fitted(99), "宽字abcd  0123    7");
        assert_eq!(fitted(17), "宽字a…  0123    7");
        assert_eq!(fitted(13), "宽字abcd    7");
    }
}
