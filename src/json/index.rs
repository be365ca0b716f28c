//! The sparse index: where large values end, and places to start from inside them.
//!
//! Small values get no entry, since skipping one costs less than remembering it. Any row is then
//! one checkpoint and a short skip away, at a fraction of a percent of the text's size.

use super::ParseError;

/// Bytes between two checkpoints of one container.
pub(super) const CHECKPOINT_GAP: usize = 4096;

/// A large value, or one that the text ends inside.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    pub start: u32,
    pub end: u32,
    pub children: u32,
}

/// Where child number `child` of the container at `container` begins.
#[derive(Clone, Copy, Debug)]
pub(super) struct Checkpoint {
    pub container: u32,
    pub child: u32,
    pub offset: u32,
}

/// Text that is not JSON: a bad line, or the rest of a document after its fault.
#[derive(Clone, Debug)]
pub(super) struct Broken {
    pub start: u32,
    pub end: u32,
    pub error: ParseError,
}

#[derive(Debug, Default)]
pub(super) struct Index {
    /// Values at least this long have an extent.
    pub threshold: usize,
    pub extents: Vec<Extent>,
    pub checkpoints: Vec<Checkpoint>,
    /// The checkpoints' offsets in ascending order: places known to lie outside any string.
    pub landmarks: Vec<u32>,
    pub broken: Vec<Broken>,
    /// Where the containers start that a fault left open, outermost first.
    pub unclosed: Vec<u32>,
    pub depth: usize,
    /// Whether some string has `\u` or `\/`: the escapes for text that could also stand as it is.
    pub has_optional_escapes: bool,
}

impl Index {
    pub fn for_length(length: usize) -> Self {
        Self { threshold: (length / 8192).clamp(512, 8192), ..Self::default() }
    }

    /// Entries arrive as values close; look-ups need them by where values start.
    pub fn sort(&mut self) {
        self.landmarks = self.checkpoints.iter().map(|checkpoint| checkpoint.offset).collect();
        self.extents.sort_unstable_by_key(|extent| extent.start);
        self.checkpoints.sort_by_key(|checkpoint| checkpoint.container);
    }

    #[inline]
    pub fn extent(&self, start: usize) -> Option<Extent> {
        let found = self.extents.binary_search_by_key(&(start as u32), |extent| extent.start);
        found.ok().map(|at| self.extents[at])
    }

    #[inline]
    pub fn broken(&self, start: usize) -> Option<&Broken> {
        let found = self.broken.binary_search_by_key(&(start as u32), |broken| broken.start);
        found.ok().map(|at| &self.broken[at])
    }

    /// The last checkpoint of `container` for which `is_early_enough` holds.
    pub fn checkpoint(&self, container: u32, is_early_enough: impl Fn(&Checkpoint) -> bool) -> Option<Checkpoint> {
        let after = self.checkpoints.partition_point(|checkpoint| {
            checkpoint.container < container || (checkpoint.container == container && is_early_enough(checkpoint))
        });
        self.checkpoints[..after].last().filter(|checkpoint| checkpoint.container == container).copied()
    }
}
