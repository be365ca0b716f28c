//! Pieces that several screens draw with.

mod detail_pane;
mod lines;
mod list;
mod outline_pane;
mod page;
mod painter;
mod text_view;
mod tree;

pub use detail_pane::{DetailPane, Entry};
pub use lines::{clip_line, field, highlighted, pad, spread, wrap_line};
pub use list::{List, paint_rows, paint_scrollbar, paint_thumb};
pub use outline_pane::OutlinePane;
pub use page::Page;
pub use painter::{Painter, row_summary, summary};
pub use text_view::{Styled, TextView};
pub use tree::{Branch, Tree};
