//! What a screen is to the rest of the UI.

use std::any::Any;

use ratatui::layout::{Position, Rect};

use super::canvas::Canvas;
use super::keys::{Binding, Keymap, Motion};
use super::shell::Shell;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
pub enum Tab {
    Sessions,
    Capture,
    Changes,
    Doctor,
    Live,
    Preference,
    Sources,
    Window,
    /// Opened over another screen, so it has no number.
    Reader,
}

impl Tab {
    pub fn numbered() -> impl Iterator<Item = Self> {
        <Self as strum::VariantArray>::VARIANTS.iter().copied().filter(|tab| *tab != Self::Reader)
    }

    pub fn title(self) -> &'static str {
        self.into()
    }

    /// For a tab bar with no room for every title.
    pub fn short_title(self) -> &'static str {
        if self == Self::Preference { "Prefs" } else { self.title() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gesture {
    Click,
    DoubleClick,
    /// Rows to scroll; negative is up.
    Wheel(isize),
}

#[derive(Clone, Copy, Debug)]
pub struct Mouse {
    pub gesture: Gesture,
    pub at: Position,
}

pub trait Screen: Default + 'static {
    type Action: Copy + 'static;

    const TAB: Tab;
    /// In the order the footer lists them.
    const BINDINGS: &[Binding<Self::Action>];

    /// Whether `action` applies now. Others get no key, and stay out of footer and palette.
    fn offers(&self, action: Self::Action) -> bool;

    /// Why an action is not offered, as the end of a sentence.
    fn why_not(&self, action: Self::Action) -> &'static str;

    fn act(&mut self, action: Self::Action, shell: &mut Shell);

    /// Returns false if left or right had nowhere to go, so that the user can be told.
    fn motion(&mut self, motion: Motion, shell: &mut Shell) -> bool;

    fn mouse(&mut self, mouse: Mouse, shell: &mut Shell);

    /// Esc: leaves one level of the screen's own, or returns false to go back to the last screen.
    fn back(&mut self, _shell: &mut Shell) -> bool {
        false
    }

    /// The screen has come into view, or the shared state has changed while it is in view.
    fn refresh(&mut self, _shell: &mut Shell) {}

    /// While true, typed keys wait, so that they act on what is about to appear. Esc gets through.
    fn holds_keys(&self) -> bool {
        false
    }

    /// Draws from state alone. `&mut` is for remembering the layout, for the mouse and page sizes.
    fn draw(&mut self, canvas: &mut Canvas, area: Rect);
}

/// A [`Screen`] with its actions named by their row in its key table.
pub(super) trait AnyScreen: Any {
    fn keymap(&self) -> Keymap;
    fn offers(&self, row: usize) -> bool;
    fn why_not(&self, row: usize) -> &'static str;
    fn act(&mut self, row: usize, shell: &mut Shell);
    fn motion(&mut self, motion: Motion, shell: &mut Shell) -> bool;
    fn mouse(&mut self, mouse: Mouse, shell: &mut Shell);
    fn back(&mut self, shell: &mut Shell) -> bool;
    fn refresh(&mut self, shell: &mut Shell);
    fn holds_keys(&self) -> bool;
    fn draw(&mut self, canvas: &mut Canvas, area: Rect);
}

/// Keeps [`AnyScreen`]'s methods from shadowing a screen's own.
#[derive(Default)]
pub(super) struct Erased<S>(pub S);

impl<S: Screen> AnyScreen for Erased<S> {
    fn keymap(&self) -> Keymap {
        Keymap::new(&S::TAB.title().to_lowercase(), S::BINDINGS)
    }

    fn offers(&self, row: usize) -> bool {
        self.0.offers(S::BINDINGS[row].action)
    }

    fn why_not(&self, row: usize) -> &'static str {
        self.0.why_not(S::BINDINGS[row].action)
    }

    fn act(&mut self, row: usize, shell: &mut Shell) {
        self.0.act(S::BINDINGS[row].action, shell);
    }

    fn motion(&mut self, motion: Motion, shell: &mut Shell) -> bool {
        self.0.motion(motion, shell)
    }

    fn mouse(&mut self, mouse: Mouse, shell: &mut Shell) {
        self.0.mouse(mouse, shell);
    }

    fn back(&mut self, shell: &mut Shell) -> bool {
        self.0.back(shell)
    }

    fn refresh(&mut self, shell: &mut Shell) {
        self.0.refresh(shell);
    }

    fn holds_keys(&self) -> bool {
        self.0.holds_keys()
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        self.0.draw(canvas, area);
    }
}
