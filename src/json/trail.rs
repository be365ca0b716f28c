//! From a byte offset to the node that holds it.

use super::index::CHECKPOINT_GAP;
use super::{Child, Node, Pointer};

/// The way down from a root. Seeking ascending offsets costs little more than one pass.
#[derive(Clone, Debug)]
pub struct Trail<'a> {
    root: Node<'a>,
    steps: Vec<Child<'a>>,
}

impl<'a> Trail<'a> {
    pub fn new(root: Node<'a>) -> Self {
        Self { root, steps: Vec::new() }
    }

    /// Moves to the deepest child whose key or value holds `offset`.
    pub fn seek(&mut self, offset: usize) -> &mut Self {
        let holds =
            |child: &Child<'_>| child.offset == offset || (child.offset..child.value.range().end).contains(&offset);
        let kept = self.steps.partition_point(holds);
        let mut earlier = self.steps.drain(kept..).next();
        loop {
            let parent = self.node();
            let found = match earlier
                .take()
                .filter(|sibling| (sibling.offset..sibling.offset + CHECKPOINT_GAP).contains(&offset))
            {
                Some(sibling) => {
                    parent.children_following(sibling).take_while(|child| child.offset <= offset).find(holds)
                }
                None => parent.children_after(offset).next().filter(holds),
            };
            match found {
                Some(child) => self.steps.push(child),
                None => return self,
            }
        }
    }

    pub fn steps(&self) -> &[Child<'a>] {
        &self.steps
    }

    pub fn node(&self) -> Node<'a> {
        self.steps.last().map_or(self.root, |child| child.value)
    }

    pub fn pointer(&self) -> Pointer {
        self.steps.iter().map(Child::token).collect()
    }
}
