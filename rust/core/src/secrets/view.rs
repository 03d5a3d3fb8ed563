//! The text as detectors see it: typographic and accented characters are folded to ASCII.

use super::Span;
use super::cues::{self, Cue};
use super::reading::{byte_at, positions, run_end};

pub struct View {
    pub text: Vec<u8>,
    /// `text` in lower case, with the same offsets.
    pub lower: Vec<u8>,
    /// Each run of digits.
    pub numbers: Vec<Span>,
    pub cues: Vec<Cue>,
    /// It has letters beyond Latin-1.
    pub has_other_script: bool,
    /// After each folded character: the offset here, and the offset in the original.
    shifts: Vec<(usize, usize)>,
}

/// The characters from U+00C0 to U+00FF.
const UNACCENTED: &[u8; 64] = b"AAAAAAACEEEEIIIIDNOOOOOxOUUUUYTsaaaaaaaceeeeiiiidnooooo/ouuuuyty";

enum Fold {
    To(u8),
    Invisible,
}

impl View {
    /// An invisible character may part two words or hide inside one, so text that has one after
    /// a visible character is read both ways.
    pub fn all(original: &[u8]) -> Vec<Self> {
        let folds: Vec<_> = positions(original, |byte| byte >= 0xC2)
            .filter_map(|at| fold(&original[at..]).map(|(width, fold)| (at..at + width, fold)))
            .collect();
        let hides = |(span, fold): &(Span, Fold)| {
            matches!(fold, Fold::Invisible)
                && original[..span.start].last().is_some_and(u8::is_ascii)
        };
        let mut views = vec![Self::new(original, &folds, b" ")];
        if folds.iter().any(hides) {
            views.push(Self::new(original, &folds, b""));
        }
        views
    }

    fn new(original: &[u8], folds: &[(Span, Fold)], invisible: &[u8]) -> Self {
        let mut text = Vec::with_capacity(original.len());
        let mut shifts = Vec::with_capacity(folds.len());
        let mut copied = 0;
        for (span, fold) in folds {
            text.extend(&original[copied..span.start]);
            match fold {
                Fold::To(byte) => text.push(*byte),
                Fold::Invisible => text.extend(invisible),
            }
            copied = span.end;
            shifts.push((text.len(), copied));
        }
        text.extend(&original[copied..]);
        let mut lower = text.to_ascii_lowercase();
        // Symbols and emoji start with 0xE2, 0xEF and 0xF0.
        let has_other_script =
            positions(&text, |byte| (0xC4..0xEE).contains(&byte) & (byte != 0xE2)).next().is_some();
        if has_other_script {
            lower_other_scripts(&mut lower);
        }
        Self {
            cues: cues::find(&lower),
            has_other_script,
            lower,
            numbers: numbers(&text),
            text,
            shifts,
        }
    }

    /// Widens a span to whole characters, since a detector's reach is counted in bytes.
    pub fn whole(&self, span: Span) -> Span {
        let is_inside = |at| byte_at(&self.text, at) & 0xC0 == 0x80;
        let start = (0..=span.start).rev().find(|&at| !is_inside(at)).unwrap_or(0);
        start..(span.end..).find(|&at| !is_inside(at)).unwrap_or(span.end)
    }

    /// The same span in the original text.
    pub fn original(&self, span: Span) -> Span {
        let offset = |at: usize| {
            let passed = &self.shifts[..self.shifts.partition_point(|shift| shift.0 <= at)];
            passed.last().map_or(at, |(here, there)| there + (at - here))
        };
        offset(span.start)..offset(span.end)
    }
}

/// Lowers each two-byte capital, as Cyrillic and Greek have, whose small form is as long.
fn lower_other_scripts(text: &mut [u8]) {
    for at in 1..text.len() {
        let pair = &mut text[at - 1..=at];
        if pair[0] >= 0xC4
            && let Some(letter) = str::from_utf8(pair).ok().and_then(|pair| pair.chars().next())
            && let Some(small) = letter.to_lowercase().next().filter(|small| small.len_utf8() == 2)
        {
            small.encode_utf8(pair);
        }
    }
}

fn numbers(text: &[u8]) -> Vec<Span> {
    let mut runs: Vec<Span> = Vec::new();
    for at in positions(text, |byte| byte.is_ascii_digit()) {
        if runs.last().is_none_or(|run| at >= run.end) {
            runs.push(at..run_end(text, at, |byte| byte.is_ascii_digit()));
        }
    }
    runs
}

/// The width of the first character and what it folds to, if it does.
fn fold(text: &[u8]) -> Option<(usize, Fold)> {
    let low = |byte: u8| u32::from(byte & 0x3F);
    let (width, code) = match *text {
        [first @ (0xC2 | 0xC3), last, ..] => (2, u32::from(first & 3) << 6 | low(last)),
        [first @ 0xE0..=0xEF, second, last, ..] => {
            (3, u32::from(first & 0x0F) << 12 | low(second) << 6 | low(last))
        }
        _ => return None,
    };
    let fold = match code {
        0xA0 | 0x1680 | 0x2000..=0x200A | 0x202F | 0x205F | 0x3000 => Fold::To(b' '),
        0x85 | 0x2028 | 0x2029 => Fold::To(b'\n'),
        0x2010..=0x2012 => Fold::To(b'-'),
        0x2018 | 0x2019 => Fold::To(b'\''),
        0xAB | 0xBB | 0x201C..=0x201E => Fold::To(b'"'),
        0xC0..=0xFF => Fold::To(UNACCENTED[code as usize - 0xC0]),
        0x3002 => Fold::To(b';'), // an ideographic full stop ends a value with no space after it
        0xFF01..=0xFF5E => Fold::To((code - 0xFEE0) as u8), // full-width forms
        0xAD | 0x200B..=0x200F | 0x2060 | 0xFEFF | 0xD800..=0xDFFF => Fold::Invisible,
        _ => return None,
    };
    Some((width, fold))
}
