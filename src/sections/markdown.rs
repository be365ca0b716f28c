//! Headings, line ranges and searches, by the loaders' rules.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use super::{Code, Fault};
use crate::digest::FileDigest;

/// The length of an excerpt, in UTF-16 units.
const EXCERPT: usize = 280;
/// Bounds the work of a hint.
const HEADINGS_COMPARED: usize = 200;

#[derive(Debug)]
pub(super) struct Markdown {
    path: PathBuf,
    text: String,
    /// The bytes of each line, without its LF or CRLF.
    lines: Vec<Range<usize>>,
    headings: Vec<Heading>,
    by_name: HashMap<String, Vec<usize>>,
}

#[derive(Debug)]
struct Heading {
    line: usize,
    level: usize,
    name: String,
}

/// A whole file, or the part under one heading.
#[derive(Clone, Debug)]
pub struct Extract {
    file: Arc<Markdown>,
    is_whole: bool,
    /// Counted from 0.
    pub lines: Range<usize>,
    pub bytes: usize,
    pub sha256: FileDigest,
}

#[derive(Clone, Debug, Serialize)]
pub struct LineHit {
    /// Counted from 1.
    pub line: usize,
    pub heading: String,
    pub excerpt: String,
}

/// A case-insensitive substring that is not blank.
pub(super) struct Query(String);

impl Markdown {
    /// A byte order mark stays in the text, because the loaders leave it there.
    pub fn parse(path: PathBuf, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes).into_owned();
        let mut lines = Vec::new();
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text.as_bytes()) {
            lines.push(start..end - usize::from(text[start..end].ends_with('\r')));
            start = end + 1;
        }
        lines.push(start..text.len());
        let headings = find_headings(lines.iter().map(|line| &text[line.clone()]));
        let mut by_name: HashMap<_, Vec<_>> = HashMap::default();
        for (index, heading) in headings.iter().enumerate() {
            by_name.entry(heading.name.clone()).or_default().push(index);
        }
        Self { path, text, lines, headings, by_name }
    }

    pub fn heading_names(&self) -> Vec<String> {
        self.headings.iter().map(|heading| heading.name.clone()).collect()
    }

    /// `body_only` stops at the next heading of any level.
    pub fn extract(self: &Arc<Self>, heading: Option<&str>, body_only: bool) -> Result<Extract, Fault> {
        let lines = heading.map_or(Ok(0..self.lines.len()), |name| self.lines_under(name, body_only))?;
        let content = self.content(&lines, heading.is_none());
        let (bytes, sha256) = (content.len(), FileDigest::of(&*content));
        Ok(Extract { file: Arc::clone(self), is_whole: heading.is_none(), lines, bytes, sha256 })
    }

    fn content(&self, lines: &Range<usize>, is_whole: bool) -> Cow<'_, str> {
        let text = &self.text[self.lines[lines.start].start..self.lines[lines.end - 1].end];
        if is_whole || !text.contains('\r') { text.into() } else { text.replace("\r\n", "\n").into() }
    }

    fn lines_under(&self, name: &str, body_only: bool) -> Result<Range<usize>, Fault> {
        let file = self.path.file_name().unwrap_or_default().display();
        match self.by_name.get(name).map_or(&[][..], Vec::as_slice) {
            [] => {
                let message = format!("{file} has no heading \"{name}\"{}", self.why_missing(name));
                Err(Code::HeadingMissing.about(name, message))
            }
            &[index] => {
                let found = &self.headings[index];
                let next = self.headings[index + 1..].iter().find(|next| body_only || next.level <= found.level);
                Ok(found.line..next.map_or(self.lines.len(), |next| next.line))
            }
            several => {
                let lines = several.iter().take(8).map(|&index| self.headings[index].line + 1).join(", ");
                let message = format!("{file} has the heading \"{name}\" {} times, at lines {lines}", several.len());
                Err(Code::HeadingAmbiguous.about(name, message))
            }
        }
    }

    /// The usual reasons that a heading one can see is not found.
    fn why_missing(&self, name: &str) -> String {
        let bare = name.trim_matches(|c| c == '#' || is_space(c));
        let first_line = self.text[self.lines[0].clone()].strip_prefix('\u{feff}');
        if self.by_name.contains_key(bare) {
            format!("; the loader calls it \"{bare}\"")
        } else if first_line.and_then(heading_of).is_some_and(|(_, hidden)| hidden == name) {
            "; a byte order mark hides it on line 1, so save the file without one".into()
        } else if self.text[self.lines[0].clone()].contains('\0') {
            "; the loader reads UTF-8 only, and this looks like UTF-16".into()
        } else if self.lines.len() == 1 && self.text.contains('\r') {
            "; its lines end in a bare CR, which the loader does not take for a line break".into()
        } else {
            self.nearest_heading(name).map(|near| format!("; the nearest is {near:?}")).unwrap_or_default()
        }
    }

    fn nearest_heading(&self, name: &str) -> Option<&str> {
        let start = |text: &str| crate::text::fit(text, 80).to_lowercase();
        let likeness = |other: &str| strsim::normalized_levenshtein(&start(name), &start(other));
        let scored = self.headings.iter().take(HEADINGS_COMPARED).map(|it| (likeness(&it.name), &*it.name));
        scored.filter(|(likeness, _)| *likeness >= 0.7).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, near)| near)
    }

    /// The search of named sources, which has its own cruder idea of lines and headings.
    pub fn search_plainly(&self, wanted: &Query) -> Vec<LineHit> {
        let mut heading = "";
        let mut hits = Vec::new();
        for (index, line) in self.text.split('\n').enumerate() {
            let rest = line.trim_start_matches('#');
            if (1..=6).contains(&(line.len() - rest.len())) {
                heading = rest.strip_prefix(' ').unwrap_or(heading);
            }
            if wanted.is_in(line) {
                hits.push(LineHit::new(index, heading, line));
            }
        }
        hits
    }

    /// The search of discovery, where the first line also stands for the source's id.
    pub fn search(&self, wanted: &Query, id: &str) -> Vec<LineHit> {
        let lines = self.lines.iter().map(|line| &self.text[line.clone()]).enumerate();
        let found = lines.filter(|(index, line)| wanted.is_in(line) || (*index == 0 && wanted.is_in(id)));
        let heading_at = |index| self.headings[..self.headings.partition_point(|it| it.line <= index)].last();
        found.map(|(index, line)| LineHit::new(index, heading_at(index).map_or("", |it| &it.name), line)).collect()
    }
}

impl Extract {
    /// The real path of its file.
    pub fn path(&self) -> &Path {
        &self.file.path
    }

    pub fn content(&self) -> Cow<'_, str> {
        self.file.content(&self.lines, self.is_whole)
    }
}

impl LineHit {
    fn new(index: usize, heading: &str, line: &str) -> Self {
        Self { line: index + 1, heading: heading.to_owned(), excerpt: excerpt(line, 0) }
    }
}

impl Query {
    pub fn new(query: &str) -> Result<Self, Fault> {
        if query.chars().all(is_space) {
            return Err(Code::EmptyQuery.because("the query is blank; give some text to look for"));
        }
        Ok(Self(query.to_lowercase()))
    }

    pub fn is_in(&self, text: &str) -> bool {
        text.to_lowercase().contains(&self.0)
    }

    /// The surroundings of the first match, on one line.
    pub fn excerpt(&self, text: &str) -> String {
        let flat = text.split(is_space).filter(|word| !word.is_empty()).join(" ");
        let lower = flat.to_lowercase();
        let at = lower.find(&self.0).map_or(0, |at| lower[..at].encode_utf16().count());
        excerpt(&flat, at.saturating_sub(EXCERPT / 2))
    }
}

fn excerpt(text: &str, from_unit: usize) -> String {
    String::from_utf16_lossy(&text.encode_utf16().skip(from_unit).take(EXCERPT).collect::<Vec<_>>())
}

/// White space as JavaScript has it.
pub(super) fn is_space(c: char) -> bool {
    (c.is_whitespace() && c != '\u{85}') || c == '\u{feff}'
}

fn find_headings<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Heading> {
    let mut open_fence = None;
    let mut headings = Vec::new();
    for (line, text) in lines.enumerate() {
        match (open_fence, fence_of(text)) {
            (None, None) => {
                headings.extend(heading_of(text).map(|(level, name)| Heading { line, level, name: name.to_owned() }));
            }
            (None, fence) => open_fence = fence,
            (Some((mark, length)), Some(fence)) if fence.0 == mark && fence.1 >= length => open_fence = None,
            _ => {}
        }
    }
    headings
}

/// How many of `mark` stand after at most three spaces, and what follows them.
fn leading_run(line: &str, mark: char) -> (usize, &str) {
    let unindented = line.trim_start_matches(' ');
    let rest = unindented.trim_start_matches(mark);
    if line.len() - unindented.len() > 3 { (0, line) } else { (unindented.len() - rest.len(), rest) }
}

fn fence_of(line: &str) -> Option<(char, usize)> {
    ['`', '~'].into_iter().map(|mark| (mark, leading_run(line, mark).0)).find(|(_, length)| *length >= 3)
}

fn heading_of(line: &str) -> Option<(usize, &str)> {
    let (level, rest) = leading_run(line, '#');
    let text = rest.strip_prefix(is_space)?.trim_matches(is_space);
    let is_heading = (1..=6).contains(&level) && !text.is_empty();
    is_heading.then(|| (level, text.trim_end_matches('#').trim_end_matches(is_space)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: impl AsRef<[u8]>) -> Arc<Markdown> {
        Arc::new(Markdown::parse("Guide.md".into(), text.as_ref()))
    }

    #[test]
    fn headings_follow_the_loader_rather_than_commonmark() {
        let text = "\u{feff}# Hidden\n   ## F# ##\n## C#\n    # Code\n#Tight\n~~~~\n# Fenced\n~~~\n~~~~ shut\n#\tTab\n";
        assert_eq!(parse(text).heading_names(), ["F#", "C", "Tab"]);
    }

    #[test]
    fn a_part_is_joined_with_line_feeds_and_a_whole_file_is_not() {
        let file = parse("# A\r\none\r\n## B\r\ntwo\r\n# C\r\n");
        let content = |heading, body_only| file.extract(heading, body_only).unwrap().content().into_owned();
        assert_eq!(content(Some("A"), false), "# A\none\n## B\ntwo");
        assert_eq!(content(Some("A"), true), "# A\none");
        assert_eq!(content(Some("C"), false), "# C\n");
        assert_eq!(content(None, false), file.text);
    }

    #[test]
    fn any_bytes_give_nested_ranges_that_start_at_their_heading() {
        let pieces: [&[u8]; 12] =
            [b"# ", b"## ", b"#", b"\n", b"\n", b"\r\n", b"\r", b"```", b"a", b"b", b"\xe5", "宽".as_bytes()];
        for seed in 0..2000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let file = parse((0..40).flat_map(|_| pieces[rng.usize(..pieces.len())]).copied().collect_vec());
            let parts = file.heading_names().iter().flat_map(|name| file.extract(Some(name), rng.bool())).collect_vec();
            assert!(parts.iter().all(|part| part.content().trim_start().starts_with('#')), "seed {seed}");
            let is_nested = |(a, b): (&Extract, &Extract)| a.lines.end <= b.lines.start || b.lines.end <= a.lines.end;
            assert!(parts.iter().tuple_windows().all(is_nested), "seed {seed}");
        }
    }
}
