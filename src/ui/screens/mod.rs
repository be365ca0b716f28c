//! One module for each screen.

pub mod capture;
pub mod changes;
pub mod doctor;
pub mod live;
pub mod preference;
pub mod reader;
pub mod sessions;
pub mod sources;

use super::screen::{AnyScreen, Erased};

/// In the order of [`Tab`](super::screen::Tab).
pub(super) fn all() -> Vec<Box<dyn AnyScreen>> {
    vec![
        Box::<Erased<sessions::Sessions>>::default(),
        Box::<Erased<capture::Capture>>::default(),
        Box::<Erased<changes::Changes>>::default(),
        Box::<Erased<doctor::Doctor>>::default(),
        Box::<Erased<live::Live>>::default(),
        Box::<Erased<preference::Preference>>::default(),
        Box::<Erased<sources::Sources>>::default(),
        Box::<Erased<reader::Reader>>::default(),
    ]
}
