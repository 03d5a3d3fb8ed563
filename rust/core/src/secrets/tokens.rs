//! Tokens that start with a known prefix, even when whitespace splits them.

use memchr::{memchr_iter, memchr3_iter};

use super::reading::*;
use super::values::is_elided;
use super::words::{is_word, reads_as_words};
use super::{Hit, Thresholds, View};

struct Shape {
    prefixes: &'static [&'static str],
    alphabet: fn(u8) -> bool,
    /// The least length of each run after the prefix. Dots part the runs.
    runs: &'static [usize],
    /// The usual length of the last run. A shorter one may go on after a line break.
    usual: usize,
}

const fn shape(
    prefixes: &'static [&'static str],
    alphabet: fn(u8) -> bool,
    runs: &'static [usize],
    usual: usize,
) -> Shape {
    Shape { prefixes, alphabet, runs, usual }
}

const STRIPE: [&str; 6] = ["sk_live_", "sk_test_", "rk_live_", "rk_test_", "pk_live_", "pk_test_"];

// Vendors' prefixes, by the character that the search stops at.
const ENDING_IN_HYPHEN: [Shape; 6] = [
    shape(&["pul-", "PMAK-"], is_hex, &[24], 32),
    shape(&["sk-ant-", "sk-proj-"], is_name, &[8], 100),
    shape(&["sk-svcacct-", "sk-admin-", "sk-or-v1-", "GOCSPX-"], is_name, &[20], 64),
    shape(&["sk-"], is_alphanumeric, &[20], 48),
    shape(&["xoxb-", "xoxa-", "xoxp-", "xoxr-", "xoxs-", "xapp-1-"], is_slack, &[10], 50),
    shape(&["glpat-"], is_name, &[15], 20),
];
const ENDING_IN_UNDERSCORE: [Shape; 6] = [
    shape(&["sqp_", "sqa_", "squ_", "shpss_", "shpca_", "sbp_"], is_hex, &[32], 32),
    shape(&STRIPE, is_alphanumeric, &[10], 99),
    shape(&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], is_alphanumeric, &[20], 36),
    shape(&["github_pat_"], |byte| is_name(byte) && byte != b'-', &[20], 82),
    shape(&["npm_", "hf_", "whsec_", "gsk_", "shpat_"], is_alphanumeric, &[30], 34),
    shape(&["dop_v1_"], is_hex, &[50], 64),
];
const ENDING_IN_DOT: [Shape; 2] =
    [shape(&["ya29."], is_name, &[20], 200), shape(&["SG."], is_name, &[20, 20], 43)];
const STARTING_WITH_A: [Shape; 2] = [
    shape(&["AKIA", "ASIA"], |byte| matches!(byte, b'0'..=b'9' | b'A'..=b'Z'), &[16], 16),
    shape(&["AIza"], is_name, &[35], 35),
];
const JWT: [Shape; 1] = [shape(&["eyJ"], is_name, &[8, 8, 8], 342)];

fn is_hex(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'a'..=b'f')
}

fn is_slack(byte: u8) -> bool {
    is_name(byte) && byte != b'_'
}

pub fn find_vendor_tokens(view: &View, _: Thresholds) -> Vec<Hit> {
    let mut search = Search::new(&view.text);
    for at in memchr3_iter(b'-', b'_', b'.', &view.text) {
        let shapes: &[Shape] = match view.text[at] {
            b'-' => &ENDING_IN_HYPHEN,
            b'_' => &ENDING_IN_UNDERSCORE,
            _ => &ENDING_IN_DOT,
        };
        search.try_ending_at(at, shapes);
    }
    let mut capitals = Search::new(&view.text);
    for at in memchr_iter(b'A', &view.text) {
        capitals
            .try_shapes(&STARTING_WITH_A, |prefix| Some((at, spaced_end(&view.text, at, prefix)?)));
    }
    search.hits.append(&mut capitals.hits);
    search.hits
}

pub fn find_jwts(view: &View, _: Thresholds) -> Vec<Hit> {
    let mut search = Search::new(&view.text);
    memchr_iter(b'J', &view.text).for_each(|at| search.try_ending_at(at, &JWT));
    search.hits
}

struct Search<'a> {
    text: &'a [u8],
    hits: Vec<Hit>,
    /// A token with several runs that starts before here would fail as an earlier one did.
    failed_until: usize,
}

impl<'a> Search<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self { text, hits: Vec::new(), failed_until: 0 }
    }

    fn try_ending_at(&mut self, last: usize, shapes: &[Shape]) {
        let (text, end) = (self.text, last + 1);
        let previous = byte_before(text, run_start(text, last, is_space));
        self.try_shapes(shapes, |prefix| {
            let could_match = prefix.as_bytes()[prefix.len() - 2] == previous;
            Some((could_match.then(|| spaced_start(text, end, prefix))??, end))
        });
    }

    /// `locate` gives the start and end of a prefix, if it is at the place being tried.
    fn try_shapes(&mut self, shapes: &[Shape], locate: impl Fn(&str) -> Option<(usize, usize)>) {
        for shape in shapes {
            for prefix in shape.prefixes {
                if let Some((start, body)) = locate(prefix) {
                    self.try_token(shape, prefix, start, body);
                }
            }
        }
    }

    fn try_token(&mut self, shape: &Shape, prefix: &str, start: usize, body: usize) {
        let has_dots = shape.runs.len() > 1;
        if self.hits.last().is_some_and(|hit| body <= hit.span.end)
            || (has_dots && body < self.failed_until)
            || !starts_word(self.text, start)
        {
            return;
        }
        let mut reader = Reader { text: self.text, shape, at: body, run: 0, length: 0 };
        let Some(pieces) = reader.read_least() else {
            if has_dots {
                self.failed_until = reader.first_run_end(body);
            }
            return;
        };
        let split = pieces.len() > 1 || body - start > prefix.len();
        // A long run is never passed over, or each prefix inside it would read it again.
        if !split && pieces[0].len() <= 128 && is_elided(&self.text[start..reader.at]) {
            return;
        }
        if !split || !is_prose(prefix, &pieces) {
            let group = match pieces[..] {
                [.., one, two] if one.len() == two.len() => two.len(),
                _ => 0,
            };
            reader.read_rest(prefix, group);
            self.hits.push(Hit { span: start..reader.at, split });
        } else if has_dots {
            self.failed_until = reader.first_run_end(body);
        }
    }
}

/// Whether the pieces after a prefix are a sentence, as in "sk-learn is a library for...".
fn is_prose(prefix: &str, pieces: &[&[u8]]) -> bool {
    // ASIA is a word, and acronyms may follow it. A key set apart from it is in even groups.
    if let [b"", first, rest @ ..] = pieces
        && prefix == "ASIA"
        && rest.iter().any(|piece| piece.len() != first.len())
    {
        return true;
    }
    let worded = pieces.iter().filter(|piece| reads_as_words(piece));
    let total: usize = pieces.iter().map(|piece| piece.len()).sum();
    worded.map(|piece| piece.len()).sum::<usize>() * 2 > total
}

/// Reads the body of a token, one whitespace-free piece at a time.
struct Reader<'a> {
    text: &'a [u8],
    shape: &'a Shape,
    at: usize,
    run: usize,
    /// How much of the current run has been read.
    length: usize,
}

impl<'a> Reader<'a> {
    fn is_in_last_run(&self) -> bool {
        self.run + 1 == self.shape.runs.len()
    }

    fn run_is_long_enough(&self) -> bool {
        self.length >= self.shape.runs[self.run]
    }

    fn first_run_end(&self, body: usize) -> usize {
        run_end(&self.text[..self.at], body, |byte| byte != b'.')
    }

    fn read_piece(&mut self) -> &'a [u8] {
        let start = self.at;
        loop {
            let end = run_end(self.text, self.at, self.shape.alphabet);
            self.length += end - self.at;
            self.at = end;
            let goes_on = !self.is_in_last_run() && self.run_is_long_enough();
            if !goes_on || byte_at(self.text, end) != b'.' {
                return &self.text[start..end];
            }
            (self.at, self.run, self.length) = (end + 1, self.run + 1, 0);
        }
    }

    /// The pieces that make the shortest token. Two words in a row end the attempt.
    fn read_least(&mut self) -> Option<Vec<&'a [u8]>> {
        let is_long_word = |piece: &[u8]| piece.len() > 3 && is_word(piece);
        let mut pieces = vec![self.read_piece()];
        while !(self.is_in_last_run() && self.run_is_long_enough()) {
            let next = run_end(self.text, self.at, is_space);
            if next == self.at
                || matches!(pieces[..], [.., one, two] if is_long_word(one) && is_long_word(two))
            {
                return None;
            }
            self.at = next;
            pieces.push(self.read_piece());
        }
        Some(pieces)
    }

    /// Takes in the random pieces that follow, so that redaction leaves no tail. `group` is the
    /// length of the pieces so far, if they are even.
    fn read_rest(&mut self, prefix: &str, group: usize) {
        while self.length < self.shape.usual {
            let start = run_end(self.text, self.at, is_space);
            let end = run_end(self.text, start, self.shape.alphabet);
            let piece = &self.text[start..end];
            let is_next_group = piece.len() == group && group <= 4;
            let is_whole = !is_name(byte_at(self.text, end))
                && !b"=:/'".contains(&byte_at(self.text, end))
                && !matches!(self.text[end..], [b'.', next, ..] if is_alphanumeric(next));
            if piece.is_empty()
                || piece.starts_with(prefix.as_bytes())
                || !is_whole
                || !(is_next_group || is_tail(piece, self.shape.usual - self.length))
            {
                return;
            }
            (self.at, self.length) = (end, self.length + piece.len());
        }
    }
}

/// Mixed as words, numbers and acronyms are not. Less is asked if just its length is `missing`.
fn is_tail(piece: &[u8], missing: usize) -> bool {
    let has = |class: fn(&u8) -> bool| usize::from(piece.iter().any(class));
    let inner_capital = usize::from(piece[1..].iter().any(u8::is_ascii_uppercase));
    let classes = has(u8::is_ascii_digit) + has(u8::is_ascii_lowercase) + inner_capital;
    (classes > 1 || piece.len() > 12) && (piece.len() == missing || !reads_as_words(piece))
}
