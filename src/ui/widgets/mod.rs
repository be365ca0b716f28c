//! Pieces that several screens draw with.

mod lines;
mod list;
mod page;
mod text_view;
mod tree;

pub use lines::{bar, clip_line, field, highlighted, pad, spread, wrap_line};
pub use list::{List, paint_rows, paint_scrollbar};
pub use page::Page;
pub use text_view::{Styled, TextView};
pub use tree::{Branch, Tree};
