//! The cells under a heading such as `password`, in Markdown, CSV and SQL's `INSERT`.

use super::names::{Kind, Name};
use super::reading::*;
use super::shapes::is_mixed;
use super::values::Value;
use super::{Hit, Span, Thresholds, View};

/// The longest line of headings.
const REACH: usize = 200;

pub fn find(view: &View, thresholds: Thresholds) -> Vec<Hit> {
    let text = &view.text[..];
    let (mut cells, mut read) = (Vec::new(), 0);
    for cue in view.cues.iter().filter(|cue| cue.may_name) {
        if cue.span.start >= read
            && let Some(column) = Column::headed_at(text, cue.span.end)
        {
            read = column.read(text, &mut cells);
        }
    }
    cells.retain(|cell| cell.is_filled(thresholds.value_length) && is_mixed(cell.text));
    cells.into_iter().map(|cell| cell.span.into()).collect()
}

struct Column {
    separator: u8,
    index: usize,
    /// The line of headings, or what is in their brackets.
    headings: Span,
}

impl Column {
    fn headed_at(text: &[u8], end: usize) -> Option<Self> {
        let is_padding = |byte| b" \"`*\r".contains(&byte);
        let next = byte_at(text, run_end(text, end, is_padding));
        if !b"|,;\t\n)".contains(&next) {
            return None;
        }
        let name = Name::ending_at(text, end).filter(|name| name.kind != Kind::Hint)?;
        let from = end.saturating_sub(REACH);
        let start = from + run_start(&text[from..], end - from, |byte| !b"\n(".contains(&byte));
        let near = &text[..text.len().min(end + REACH)];
        let headings = start..run_end(near, end, |byte| !b"\n)".contains(&byte));
        let previous = byte_before(text, run_start(text, name.start, is_padding));
        let separator = [next, previous].into_iter().find(|byte| b"|,;\t".contains(byte))?;
        let is_heading =
            |cell: &[u8]| cell.trim_ascii().iter().filter(|&&b| b == b' ').count() <= 1;
        let index = text[start..end].iter().filter(|&&byte| byte == separator).count();
        let is_row = text[headings.clone()].split(|&byte| byte == separator).all(is_heading);
        is_row.then_some(Self { separator, index, headings })
    }

    /// Adds the column's cells for as long as the rows match the headings, and says where they end.
    fn read<'a>(&self, text: &'a [u8], cells: &mut Vec<Value<'a>>) -> usize {
        let width = |row: &[u8]| row.iter().filter(|&&byte| byte == self.separator).count();
        let mut end = self.headings.end;
        while let Some(row) = self.row_after(text, end)
            && width(&text[row.clone()]) == width(&text[self.headings.clone()])
        {
            let skipped = text[row.clone()].split(|&byte| byte == self.separator).take(self.index);
            let start = row.start + skipped.map(|cell| cell.len() + 1).sum::<usize>();
            let cell = &text[..run_end(&text[..row.end], start, |byte| byte != self.separator)];
            cells.push(Value::read(cell, run_end(cell, start, is_blank)));
            end = row.end;
        }
        end
    }

    fn row_after(&self, text: &[u8], end: usize) -> Option<Span> {
        let text = &text[..text.len().min(end + 4 * REACH)];
        if *text.get(end)? == b'\n' {
            return Some(end + 1..run_end(text, end + 1, |byte| byte != b'\n'));
        }
        let open =
            run_end(text, end + 1, |byte| is_space(byte) || b",VALUESvalues".contains(&byte));
        (text[end] == b')' && byte_at(text, open) == b'(')
            .then(|| open + 1..run_end(text, open, |byte| byte != b')'))
    }
}
