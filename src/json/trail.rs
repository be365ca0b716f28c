//! From a byte offset to the node that holds it.

use std::sync::Arc;

use super::index::CHECKPOINT_GAP;
use super::{Child, Node, Pointer, SharedPointer};

/// The way down from a root. Seeking ascending offsets costs little more than one pass.
#[derive(Clone, Debug)]
pub struct Trail<'a> {
    root: Node<'a>,
    steps: Vec<Child<'a>>,
    /// Of the root and the first steps, as far as they have been asked for.
    pointers: Vec<Arc<SharedPointer>>,
}

impl<'a> Trail<'a> {
    pub fn new(root: Node<'a>) -> Self {
        Self { root, steps: Vec::new(), pointers: vec![Arc::default()] }
    }

    /// Moves to the deepest child whose key or value holds `offset`.
    pub fn seek(&mut self, offset: usize) -> &mut Self {
        let holds =
            |child: &Child<'_>| child.offset == offset || (child.offset..child.value.range().end).contains(&offset);
        let kept = self.steps.partition_point(holds);
        self.pointers.truncate(kept + 1);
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

    /// Unlike [`pointer`](Self::pointer), costs only the steps that have changed.
    pub fn shared_pointer(&mut self) -> SharedPointer {
        let Some((last, containers)) = self.steps.split_last() else { return SharedPointer::default() };
        for (depth, container) in containers.iter().enumerate().skip(self.pointers.len() - 1) {
            self.pointers.push(Arc::new(self.pointers[depth].child(container)));
        }
        self.pointers[containers.len()].child(last)
    }
}
