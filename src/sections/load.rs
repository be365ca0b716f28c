//! What `ContextLoad <Skill> load` would deliver: order, hashes, and which section covers which.

use std::borrow::Cow;
use std::cmp::Reverse;

use itertools::Itertools;

use super::{Code, Extract, Fault, Section, Skill};

/// The loader's first and last lines and the blank lines beside them, less their three numbers.
const WRAPPER_BYTES: usize = 116;
const BETWEEN_BLOCKS: &str = "\n\n";

#[derive(Clone, Debug)]
pub struct Load {
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub section: Section,
    pub extract: Extract,
    /// The selected section that holds this one's lines. Its text is then not sent again.
    pub covered_by: Option<String>,
    /// What brought it in: `required`, `asked for`, `bundle X` or `needed by X`.
    pub reason: String,
}

impl Skill {
    /// Each request is a section or, failing that, a bundle.
    pub fn load(&self, requests: &[String]) -> Result<Load, Fault> {
        let manifest = self.accepted()?;
        let mut starts = manifest.required.iter().map(|id| (id, "required".to_owned())).collect_vec();
        for id in requests {
            if manifest.sections.contains_key(id) {
                starts.push((id, "asked for".to_owned()));
            } else if let Some(members) = manifest.bundles.get(id) {
                starts.extend(members.iter().map(|member| (member, format!("bundle {id}"))));
            } else {
                return Err(Code::UnknownRequest.about(id, format!("{} has no section or bundle \"{id}\"", self.name)));
            }
        }
        let order = manifest.walk(starts.iter().map(|(id, _)| *id)).order;
        let selected = order.iter().map(|&index| &manifest.sections[index]);
        let needs = selected.flat_map(|it| it.requires.iter().map(|id| (id, format!("needed by {}", it.id))));
        // Of several reasons the first is told.
        let mut reasons: foldhash::HashMap<_, _> = starts.into_iter().chain(needs).rev().collect();
        let block = |&index: &usize| {
            let section = manifest.sections[index].clone();
            let reason = reasons.remove(&section.id).unwrap_or_default();
            Ok(Block { section, extract: self.extract(index)?.clone(), covered_by: None, reason })
        };
        let mut blocks = order.iter().map(block).collect::<Result<Vec<_>, Fault>>()?;
        mark_covered(&mut blocks);
        Ok(Load { blocks })
    }
}

/// Ranges of one file nest or are apart, so in this order each cover comes just before what it covers.
fn mark_covered(blocks: &mut [Block]) {
    let by_place = (0..blocks.len()).sorted_by_key(|&at| {
        let extract = &blocks[at].extract;
        (extract.path(), extract.lines.start, Reverse(extract.lines.end))
    });
    let mut outermost = None;
    for at in by_place {
        let inner = &blocks[at].extract;
        let holds = |outer: &&Block| outer.extract.path() == inner.path() && outer.extract.lines.end >= inner.lines.end;
        match outermost.map(|outer| &blocks[outer]).filter(holds) {
            Some(outer) => blocks[at].covered_by = Some(outer.section.id.clone()),
            None => outermost = Some(at),
        }
    }
}

impl Block {
    fn head(&self) -> String {
        format!(
            "## Source: {}\nSection: {}; SHA256: {}\n\n",
            self.section.origin(),
            self.section.id,
            self.extract.sha256
        )
    }

    fn pointer(&self) -> Option<String> {
        self.covered_by.as_ref().map(|cover| format!("Included in section: {cover}"))
    }

    /// What it adds to the body, its two lines of provenance included.
    pub fn bytes(&self) -> usize {
        self.head().len() + self.pointer().map_or(self.extract.bytes, |pointer| pointer.len())
    }
}

impl Load {
    pub fn body(&self) -> String {
        let text = |block: &Block| block.head() + &block.pointer().map_or_else(|| block.extract.content(), Cow::Owned);
        self.blocks.iter().map(text).join(BETWEEN_BLOCKS)
    }

    pub fn body_bytes(&self) -> usize {
        self.blocks.iter().map(Block::bytes).sum::<usize>() + BETWEEN_BLOCKS.len() * self.blocks.len().saturating_sub(1)
    }

    /// All that the loader would print.
    pub fn output_bytes(&self) -> usize {
        let body = self.body_bytes();
        body + WRAPPER_BYTES + body.to_string().len() + 2 * self.blocks.len().to_string().len()
    }
}
