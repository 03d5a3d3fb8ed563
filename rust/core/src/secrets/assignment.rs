//! A secret's name, a sign and a value, as in env files, YAML, JSON, XML, headers, URLs and code.

use memchr::memchr3_iter;

use super::names::{Kind, Name, is_secret_name};
use super::reading::*;
use super::values::{Value, is_expression, is_location, looks_secret};
use super::words::{is_word, parts, reads_as_words};
use super::{Hit, Span, Thresholds, View};

/// Once a value has been read this far, names inside it are no longer tried.
const MAX_REREAD: usize = 128;

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// `name=value`
    Tight,
    /// `name = value`, `name := value`, `name => value`
    Spaced,
    /// `name: value`
    Colon,
    /// `name == value`
    Comparison,
    /// `<name>value`
    Tag,
}

struct Assignment<'a> {
    text: &'a [u8],
    name: Name<'a>,
    sign: Sign,
    value: Value<'a>,
    is_on_next_line: bool,
}

pub fn find(view: &View, thresholds: Thresholds) -> Vec<Hit> {
    let mut hits = Vec::new();
    let mut resume = 0;
    for at in memchr3_iter(b':', b'=', b'>', &view.text) {
        if at >= resume
            && let Some(assignment) = Assignment::at(&view.text, at)
        {
            let Value { span, read_to, .. } = &assignment.value;
            if assignment.value.is_filled(thresholds.value_length) && assignment.is_secret() {
                resume = span.end;
                hits.push(span.clone().into());
            } else {
                resume = if read_to - span.start > MAX_REREAD { read_to - MAX_REREAD } else { at };
            }
        }
    }
    hits
}

impl<'a> Assignment<'a> {
    fn at(text: &'a [u8], at: usize) -> Option<Self> {
        let (sign, sign_end) = sign_at(text, at)?;
        let name = name_before(text, at)?;
        let before_name = byte_before(text, name.start);
        if sign == Sign::Tag && before_name != b'<' {
            return None;
        }
        let (start, is_on_next_line) = value_start(text, sign_end);
        let stops: &[u8] = if b"?&;".contains(&before_name) { b"&#" } else { b"" };
        let mut assignment =
            Self { text, name, sign, value: Value::read(text, start, stops), is_on_next_line };
        assignment.skip_scheme();
        assignment.stop_at_next_field();
        Some(assignment)
    }

    /// In `Authorization: Bearer abc`, the secret is the second word.
    fn skip_scheme(&mut self) {
        let scheme = word_after(self.text, self.value.span.start);
        if byte_at(self.text, scheme.end) == b' '
            && is_one_of(&self.text[scheme.clone()], "bearer basic token apikey bot negotiate")
        {
            self.value = Value::read(self.text, run_end(self.text, scheme.end, is_blank), b"");
            if self.name.text.to_ascii_lowercase().ends_with(b"authorization") {
                self.name.kind = Kind::Credential;
            }
        }
    }

    /// In the form data `password=abc&next=/home`, the `&` is not a part of the password.
    fn stop_at_next_field(&mut self) {
        let Value { text, span, is_quoted: false, .. } = &mut self.value else { return };
        let starts_field = |at: &usize| {
            let end = run_end(text, at + 1, is_name);
            byte_at(text, end) == b'=' && reads_as_words(&text[at + 1..end])
        };
        if let Some(length) = memchr::memchr_iter(b'&', text).find(starts_field) {
            (*text, span.end) = (&text[..length], span.start + length);
        }
    }

    fn is_secret(&self) -> bool {
        let value = self.value.text;
        if is_location(value) || (self.name.text.ends_with(b"PWD") && value[0] == b'/') {
            false
        } else if self.is_on_next_line {
            let rest = run_end(self.text, self.value.read_to, |b| b" \t\r\"',".contains(&b));
            let is_own_field = value[..value.len().saturating_sub(2)].contains(&b'=');
            byte_at(self.text, rest) == b'\n'
                && !is_own_field
                && !value.contains(&b':')
                && looks_secret(value)
        } else if self.name.kind == Kind::Hint || self.sign == Sign::Comparison {
            self.is_secret_despite_doubt()
        } else if self.value.is_quoted {
            self.is_secret_string()
        } else {
            !self.is_code() && !self.is_prose()
        }
    }

    fn is_secret_despite_doubt(&self) -> bool {
        let (name, value) = (self.name.text, self.value.text);
        if name.eq_ignore_ascii_case(b"pin") {
            return value.iter().all(u8::is_ascii_digit);
        }
        let is_long_enough = value.len() >= 16 || !name.eq_ignore_ascii_case(b"key");
        is_long_enough && looks_secret(value) && (self.value.is_quoted || !self.is_code())
    }

    fn is_secret_string(&self) -> bool {
        let value = self.value.text;
        // In `input("Password: ") + "..."` the quote closes a string.
        if b" ),;]".contains(&value[0]) {
            return false;
        }
        if !self.value.has_spaces() {
            return !is_variable_name(value);
        }
        let mut words = value.split(|&byte| is_space(byte));
        let is_message =
            words.clone().any(is_secret_name) || b".: ".contains(&value[value.len() - 1]);
        (self.name.kind == Kind::Password && !is_message) || words.next().is_some_and(looks_secret)
    }

    /// The value is an expression or a variable: `token = lexer.next()`, `f(password=new_password)`.
    fn is_code(&self) -> bool {
        let value = self.value.text;
        let untrimmed = &self.text[self.value.span.start..self.value.read_to];
        if is_expression(untrimmed) || b"([".contains(&value[0]) {
            return true;
        }
        let is_identifier = value.iter().all(|&b| is_alphanumeric(b) || b"_.:".contains(&b));
        let has_digits = value.iter().any(u8::is_ascii_digit);
        if !is_identifier || (self.sign == Sign::Tight && self.name.is_in_capitals()) {
            return false;
        }
        if value.contains(&b'.') || contains(value, b"::") {
            return !has_digits || (reads_as_words(value) && value[0].is_ascii_lowercase());
        }
        let is_argument = b",)".contains(&byte_at(self.text, self.value.span.end));
        let is_in_code = is_argument || matches!(self.sign, Sign::Spaced | Sign::Comparison);
        let is_named = parts(value).count() > 1 || self.name.kind != Kind::Password;
        value.eq_ignore_ascii_case(self.name.text)
            || is_variable_name(value)
            || (is_in_code && !has_digits && is_named && reads_as_words(value))
            || (is_argument && is_secret_name(value))
    }

    /// A colon in a sentence: "the secret: patience", "token: identifies the caller".
    fn is_prose(&self) -> bool {
        let has_word = |word: Span| is_word(&self.text[word]);
        let goes_on = has_word(word_after(self.text, self.value.read_to));
        let is_led_in = has_word(word_before(self.text, self.name.start));
        let is_plain = self.value.text.iter().all(|&b| b.is_ascii_alphabetic() || b == b'-');
        self.sign == Sign::Colon
            && self.name.kind == Kind::Credential
            && (goes_on || is_led_in)
            && is_plain
            && reads_as_words(self.value.text)
    }
}

/// As in `api_key: OPENAI_API_KEY`, which names the variable that holds the secret.
fn is_variable_name(value: &[u8]) -> bool {
    value.contains(&b'_')
        && value.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_')
        && is_secret_name(value)
}

/// The sign that starts at `at`, and its end.
fn sign_at(text: &[u8], at: usize) -> Option<(Sign, usize)> {
    let (sign, length) = match text[at..] {
        [b':', b':', ..] | [b':', b'/', b'/', ..] => return None,
        [b':', b'=', ..] | [b'=', b'>', ..] => (Sign::Spaced, 2),
        [b'=', b'=', b'=', ..] => (Sign::Comparison, 3),
        [b'=', b'=', ..] => (Sign::Comparison, 2),
        [b':', ..] => (Sign::Colon, 1),
        [b'>', ..] => (Sign::Tag, 1),
        _ if is_blank(byte_before(text, at)) => (Sign::Spaced, 1),
        _ => (Sign::Tight, 1),
    };
    Some((sign, at + length))
}

/// The name before a sign, past closing quotes, brackets and emphasis.
fn name_before(text: &[u8], sign: usize) -> Option<Name<'_>> {
    let name_end = |at| run_start(text, at, |byte| b" \t\"'`*\\".contains(&byte));
    let mut end = name_end(sign);
    if matches!(text[..end], [.., b'"' | b'\'', b']']) {
        end = name_end(end - 1);
    }
    let window = window_before(text, end, 8);
    let word = &window[run_start(window, window.len(), is_name)..];
    // The name stands further back in `password: str = ...` and `name: PASSWORD, value: ...`.
    if is_one_of(word, "str string value") {
        let gap = |byte| is_space(byte) || b":&,\"'".contains(&byte);
        end = run_start(text, end - word.len(), gap);
    }
    Name::ending_at(text, end)
}

/// Where the value starts, and whether that is on a later line.
fn value_start(text: &[u8], sign_end: usize) -> (usize, bool) {
    // `**Password:** value` closes its emphasis after the sign.
    let closed = run_end(text, sign_end, |byte| b"*_".contains(&byte));
    let is_emphasis = closed - sign_end <= 2 && is_blank(byte_at(text, closed));
    let start = run_end(text, if is_emphasis { closed } else { sign_end }, is_blank);
    // YAML opens a block with `|` or `>-`.
    let line_end = run_end(text, start, |byte| b"|>-\r".contains(&byte));
    if text.get(line_end) == Some(&b'\n') {
        return (run_end(text, line_end, is_space), true);
    }
    (start, false)
}
