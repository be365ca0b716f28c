//! Back and forward, and the way out of whatever Enter went into.

use super::View;

/// Each place keeps its document alive, so few are kept.
const PLACES: usize = 40;

#[derive(Default)]
pub(super) struct History {
    back: Vec<View>,
    forward: Vec<View>,
    /// The places that Enter left, for Esc.
    outer: Vec<View>,
}

fn push(places: &mut Vec<View>, view: View) {
    if places.len() == PLACES {
        places.remove(0);
    }
    places.push(view);
}

impl History {
    /// Notes the place that a jump is about to leave.
    pub fn leave(&mut self, view: &View) {
        push(&mut self.back, view.clone());
        self.forward.clear();
    }

    /// Notes the place that Esc returns to.
    pub fn step_in(&mut self, view: &View) {
        push(&mut self.outer, view.clone());
    }

    /// Something unrelated is opening: Esc now leaves the screen.
    pub fn start_over(&mut self) {
        self.outer.clear();
    }

    pub fn step_out(&mut self, current: &mut Option<View>) -> Option<View> {
        let outer = self.outer.pop()?;
        self.back.pop();
        self.forward.extend(current.take());
        Some(outer)
    }

    pub fn can_go(&self, is_forward: bool) -> bool {
        if is_forward { !self.forward.is_empty() } else { !self.back.is_empty() }
    }

    pub fn go(&mut self, is_forward: bool, current: &mut Option<View>) -> Option<View> {
        let (from, to) =
            if is_forward { (&mut self.forward, &mut self.back) } else { (&mut self.back, &mut self.forward) };
        let next = from.pop()?;
        to.extend(current.take());
        self.outer.clear();
        Some(next)
    }

    pub fn places(&mut self) -> impl Iterator<Item = &mut View> {
        self.back.iter_mut().chain(&mut self.forward).chain(&mut self.outer)
    }
}
