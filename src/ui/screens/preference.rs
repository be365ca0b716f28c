//! The Preference screen.

use ratatui::layout::Rect;

use crate::ui::canvas::Canvas;
use crate::ui::keys::{Binding, Motion};
use crate::ui::screen::{Mouse, Screen, Tab};
use crate::ui::shell::Shell;

#[derive(Default)]
pub struct Preference {}

impl Screen for Preference {
    type Action = ();

    const TAB: Tab = Tab::Preference;
    const BINDINGS: &[Binding<()>] = &[];

    fn act(&mut self, (): (), _: &mut Shell) {}

    fn motion(&mut self, _: Motion, _: &mut Shell) {}

    fn mouse(&mut self, _: Mouse, _: &mut Shell) {}

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        canvas.panel(area, "Preference", true);
    }
}
