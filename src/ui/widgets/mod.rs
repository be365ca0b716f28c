//! Pieces that several screens draw with.

mod lines;
mod list;
mod outline_pane;
mod page;
mod painter;
mod sheet;
mod text_view;
mod tree;

pub use lines::{clip_line, field, highlighted, pad, spread, wrap_line};
pub use list::{List, paint_rows, paint_scrollbar};
pub use outline_pane::OutlinePane;
pub use page::Page;
pub use painter::{Painter, summary};
pub use sheet::{Entry, Sheet};
pub use text_view::{Styled, TextView};
pub use tree::{Branch, Tree};
