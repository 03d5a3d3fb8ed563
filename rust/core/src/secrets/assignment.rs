//! A secret's name, a sign and a value, as in env files, YAML, JSON, XML, headers, URLs and code.

use memchr::{memchr3_iter, memmem};

use super::names::{Kind, Name, is_secret_name};
use super::reading::*;
use super::shapes::{is_issued, is_uuid, is_version};
use super::values::{Value, is_expression, is_location, is_reference, looks_secret};
use super::words::{is_jumbled, is_word, parts, reads_as_words};
use super::{Hit, Span, Thresholds, View};

const OPTIONS: &str = "include same-origin bearer access refresh inherit default environment \
    automatic manual generated external opaque";
/// The last words of types' names.
const TYPES: &str = "token string str type field input hash provider credentials bytes buffer";
/// How far before `default` or `value` the name that it belongs to may stand.
const BLOCK_WINDOW: usize = 200;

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
    let mut hits: Vec<Hit> = Vec::new();
    for at in memchr3_iter(b':', b'=', b'>', &view.text) {
        if hits.last().is_none_or(|hit| at >= hit.span.end)
            && let Some(assignment) = Assignment::at(&view.text, at)
            && ((assignment.value.is_filled(thresholds.value_length) && assignment.is_secret())
                || (assignment.sign == Sign::Tight
                    && is_accented(view, &assignment.value, thresholds)))
        {
            hits.push(assignment.value.whole_span(&view.text).into());
        }
    }
    hits
}

/// A word with accents is no placeholder, even if it reads as one without them.
fn is_accented(view: &View, value: &Value, thresholds: Thresholds) -> bool {
    value.text.len() >= thresholds.value_length
        && value.text.iter().all(u8::is_ascii_alphabetic)
        && view.original(value.span.clone()).len() > value.span.len()
}

impl<'a> Assignment<'a> {
    fn at(text: &'a [u8], at: usize) -> Option<Self> {
        let (sign, sign_end) = sign_at(text, at)?;
        let name = name_before(text, at)?;
        let is_attribute = text[..name.start].ends_with(b"name=\"");
        if sign == Sign::Tag && byte_before(text, name.start) != b'<' && !is_attribute {
            return None;
        }
        // In `arn:aws:secretsmanager:...:secret:prod/db` the name is one field among many.
        let lead = window_before(text, name.start, 96);
        if lead.ends_with(b":") && contains(lead, b"arn:") {
            return None;
        }
        let (start, is_on_next_line) = value_start(text, sign_end);
        let value = Value::read(text, start);
        let mut assignment = Self { text, name, sign, value, is_on_next_line };
        assignment.skip_scheme();
        assignment.take_whole_variable();
        Some(assignment)
    }

    /// In `Authorization: Bearer abc`, the secret is the second word.
    fn skip_scheme(&mut self) {
        let scheme = word_after(self.text, self.value.span.start);
        if byte_at(self.text, scheme.end) == b' '
            && is_one_of(&self.text[scheme.clone()], "bearer basic token apikey bot negotiate")
        {
            self.value = Value::read(self.text, run_end(self.text, scheme.end, is_blank));
            if self.name.text.to_ascii_lowercase().ends_with(b"authorization") {
                self.name.kind = Kind::Credential;
            }
        }
    }

    /// In an env file `,` and `;` are part of the value, unless more fields follow.
    fn take_whole_variable(&mut self) {
        if self.is_variable()
            && !self.value.is_quoted
            && is_space(byte_before(self.text, self.name.start))
        {
            let start = self.value.span.start;
            let end =
                run_end(self.text, start, |byte| !is_space(byte) && !b"=\"'`\\".contains(&byte));
            if is_space(byte_at(self.text, end)) && end > self.value.read_to + 1 {
                let text = &self.text[start..end];
                self.value = Value { text, span: start..end, is_quoted: false, read_to: end };
            }
        }
    }

    /// `NAME=value`, as a shell or an env file has it.
    fn is_variable(&self) -> bool {
        self.sign == Sign::Tight && self.name.is_in_capitals()
    }

    fn is_secret(&self) -> bool {
        let value = self.value.text;
        if is_location(value)
            || self.is_setting()
            || (self.name.text.ends_with(b"PWD") && value[0] == b'/')
        {
            false
        } else if self.sign == Sign::Tag {
            self.text[run_end(
                self.text,
                self.value.read_to.max(self.value.whole_span(self.text).end),
                is_space,
            )..]
                .starts_with(b"</")
                && (self.name.kind != Kind::Hint || self.is_secret_despite_doubt())
        } else if self.is_on_next_line {
            let rest = run_end(self.text, self.value.read_to, |b| b" \t\r\"',".contains(&b));
            let is_own_field = value[..value.len().saturating_sub(2)].contains(&b'=')
                || (value.ends_with(b"=") && !value.iter().any(u8::is_ascii_lowercase));
            byte_at(self.text, rest) == b'\n'
                && !is_own_field
                && !value.contains(&b':')
                && looks_secret(value)
        } else if self.name.kind == Kind::Hint || self.sign == Sign::Comparison {
            self.is_secret_despite_doubt()
        } else if is_jumbled(value) {
            true
        } else if self.value.is_quoted {
            self.is_secret_string()
        } else {
            !self.is_code() && !self.is_type() && !self.is_prose()
        }
    }

    /// A version, an option or a reference: `credentials: "include"`, `password: !secret db`.
    fn is_setting(&self) -> bool {
        let value = self.value.text;
        let is_tag = matches!(value, [b'!', rest @ ..] if rest.iter().all(u8::is_ascii_alphabetic))
            && is_blank(byte_at(self.text, self.value.read_to));
        let is_option = self.name.kind == Kind::Credential && is_one_of(value, OPTIONS);
        let first = &value[..run_end(value, 0, is_alphanumeric)];
        let is_rule = is_one_of(first, "required nullable sometimes string")
            && byte_at(value, first.len()) == b'|';
        let is_action = value.strip_suffix(self.name.text).is_some_and(|path| path.ends_with(b"/"));
        is_tag || is_option || is_rule || is_action || is_version(value) || is_reference(value)
    }

    fn is_secret_despite_doubt(&self) -> bool {
        let (name, value) = (self.name.text, self.value.text);
        if name.eq_ignore_ascii_case(b"pin") {
            return value.iter().all(u8::is_ascii_digit);
        }
        if name == b"key" && self.sign == Sign::Colon {
            return is_issued(value);
        }
        // Most keys and cookies are short settings.
        let is_common = parts(name)
            .last()
            .is_some_and(|last| is_one_of(last, "key cookie sessionid sid appid pat"));
        let longest = value.split(|&byte| !is_alphanumeric(byte)).map(<[u8]>::len).max();
        (!is_common || longest >= Some(12))
            && !(name.to_ascii_lowercase().ends_with(b"id") && is_uuid(value))
            && looks_secret(value)
            && (self.value.is_quoted || !self.is_code())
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

    /// An expression or a variable: `token = lexer.next()`, `f(password=new_password)`.
    fn is_code(&self) -> bool {
        let value = self.value.text;
        let untrimmed = &self.text[self.value.span.start..self.value.read_to];
        let has_digits = value.iter().any(u8::is_ascii_digit);
        if self.is_variable() && has_digits && !untrimmed.ends_with(b")") {
            return false;
        }
        if is_expression(untrimmed) || (b"([".contains(&value[0]) && !looks_secret(value)) {
            return true;
        }
        if self.is_variable() || !value.iter().all(|&b| is_alphanumeric(b) || b"_.:".contains(&b)) {
            return false;
        }
        if value.contains(&b'.') || contains(value, b"::") {
            let is_attribute = self.name.kind != Kind::Password || is_secret_name(value);
            return !has_digits || (is_attribute && reads_as_words(value));
        }
        let is_argument = b",)".contains(&byte_at(self.text, self.value.span.end));
        let is_in_code = is_argument || matches!(self.sign, Sign::Spaced | Sign::Comparison);
        let is_named = parts(value).count() > 1 || self.name.kind != Kind::Password;
        value.eq_ignore_ascii_case(self.name.text)
            || is_variable_name(value)
            || (is_in_code && !has_digits && is_named && reads_as_words(value))
            || (is_in_code && !has_digits && is_secret_name(value))
    }

    /// An annotation: `token: Option<Token>`, `password: Hidden | None`, `token: CancelToken`.
    fn is_type(&self) -> bool {
        let value = self.value.text;
        let after = &self.text[self.value.read_to..];
        self.sign == Sign::Colon
            && value.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_&".contains(&byte))
            && (matches!(after, [b'<', b'A'..=b'Z' | b'&', ..] | [b' ', b'|' | b'=', ..])
                || (parts(value).count() > 1
                    && parts(value).last().is_some_and(|last| is_one_of(last, TYPES))))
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
        // psql's `:'variable'`.
        [b':', b'\'', ..] if text[..at].ends_with(b"PASSWORD ") => return None,
        [b':', b':', ..] | [b':', b'/', b'/', ..] => return None,
        // A shell's `${NAME:-default}`.
        [b':', b'-', ..] if byte_before(text, run_start(text, at, is_name)) == b'{' => {
            (Sign::Tight, 2)
        }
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
    if is_one_of(word, "default value")
        && let Some(name) = name_of_block(text, end - word.len())
    {
        return Some(name);
    }
    if is_one_of(word, "str string value") {
        let gap = |byte| is_space(byte) || b":&,\"'".contains(&byte);
        end = run_start(text, end - word.len(), gap);
    }
    Name::ending_at(text, end)
}

/// The name in `variable "db_password" {` or `<add key="Password"`, if that is open at `at`.
fn name_of_block(text: &[u8], at: usize) -> Option<Name<'_>> {
    let window = window_before(text, at, BLOCK_WINDOW);
    let from = at - window.len();
    let opened = window.iter().rposition(|byte| b"{}<>".contains(byte))?;
    let end = match window[opened] {
        b'{' => window[..opened].trim_ascii_end().strip_suffix(b"\"")?.len(),
        b'<' => {
            let attribute = ["name=\"", "key=\""].iter().find_map(|label| {
                memmem::find(&window[opened..], label.as_bytes()).map(|start| start + label.len())
            })?;
            run_end(window, opened + attribute, |byte| byte != b'"')
        }
        _ => return None,
    };
    Name::ending_at(text, from + end)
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
