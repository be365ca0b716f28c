//! The Live screen.

use ratatui::layout::Rect;

use crate::live::Event;
use crate::ui::canvas::Canvas;
use crate::ui::keys::{Binding, Motion};
use crate::ui::screen::{Mouse, Screen, Tab};
use crate::ui::shell::Shell;

#[derive(Default)]
pub struct Live {
    events: Vec<Event>,
}

impl Live {
    pub fn record(&mut self, event: Event) {
        self.events.push(event);
    }
}

impl Screen for Live {
    type Action = ();

    const TAB: Tab = Tab::Live;
    const BINDINGS: &[Binding<()>] = &[];

    fn act(&mut self, (): (), _: &mut Shell) {}

    fn motion(&mut self, _: Motion, _: &mut Shell) {}

    fn mouse(&mut self, _: Mouse, _: &mut Shell) {}

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        canvas.panel(area, "Live", true);
    }
}
