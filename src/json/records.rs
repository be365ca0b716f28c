//! Where the records of JSON Lines begin and end, told from the lines alone.
//!
//! A record is a line that is not blank. If that line ends with an opening bracket, as indented
//! values begin, the record also takes the lines that are indented further or close a bracket.

#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    /// Where its first line starts.
    pub line_start: usize,
    /// How many lines come before that one.
    pub lines_before: usize,
    /// Its first byte that is not white space.
    pub start: usize,
    /// The end of its last line, without the line ending.
    pub end: usize,
}

impl Record {
    fn indent(self) -> usize {
        self.start - self.line_start
    }
}

#[derive(Clone)]
pub(super) struct Records<'a> {
    text: &'a [u8],
    at: usize,
    lines_before: usize,
}

impl<'a> Records<'a> {
    /// `from` is the start of a line.
    pub fn new(text: &'a [u8], from: usize) -> Self {
        Self { text, at: from, lines_before: 0 }
    }

    fn next_line(&mut self) -> Option<Record> {
        while self.at < self.text.len() {
            let (line_start, lines_before) = (self.at, self.lines_before);
            let end = line_end(self.text, line_start);
            self.at = end + 1 + usize::from(self.text[end..].starts_with(b"\r\n"));
            self.lines_before += 1;
            if let Some(indent) = self.text[line_start..end].iter().position(|byte| !matches!(byte, b' ' | b'\t')) {
                return Some(Record { line_start, lines_before, start: line_start + indent, end });
            }
        }
        None
    }
}

impl Iterator for Records<'_> {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        let mut record = self.next_line()?;
        if !matches!(self.text[record.start..record.end].trim_ascii_end(), [.., b'{' | b'[']) {
            return Some(record);
        }
        let mut ahead = self.clone();
        while let Some(line) = ahead.next_line()
            && (line.indent() > record.indent() || matches!(self.text[line.start], b'}' | b']'))
        {
            record.end = line.end;
            *self = ahead.clone();
        }
        Some(record)
    }
}

pub(super) fn line_end(text: &[u8], from: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &text[from..]).map_or(text.len(), |length| from + length)
}
