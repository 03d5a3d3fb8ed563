//! Secrets told in a sentence: "my password is ...", "el pin de mi tarjeta es ...".
//!
//! The words after a label are read one by one. The more plainly the sentence ties a word to the
//! label, the less that word has to look like a secret.

use super::cues::Cue;
use super::identifiers::is_called_public;
use super::labels::{Label, label_of};
use super::reading::*;
use super::shapes::*;
use super::values::{Value, is_placeholder};
use super::{Hit, Span, Thresholds, View};

/// How far a sentence is read after its label, and before it.
const REACH: usize = 320;
const WORDS_AFTER: usize = 16;
const WORDS_BEFORE: usize = 12;

const VERBS: WordList = WordList::new(
    "is was are were be its it's 's = : - -> => es era son ist lautet war sind says reads est c'est etait sont e sao sono ar adalah",
);
const FILLERS: WordList = WordList::new(
    "now still just set changed reset to actually literally always probably simply currently \
     either ahora jetzt maintenant agora ora number no nr numero code string word le #",
);
/// These open a qualifier: "the password for the staging box is".
const PREPOSITIONS: WordList = WordList::new(
    "for of on to at in from i we you they he she it that which name should must will would has de del \
     para da do das dos du des pour fur furs zum zur vom von der di della per dell meiner meines",
);
const PRONOUNS: &str = "it which one mine new old should now and but so";
/// What follows these is not the password.
const OTHER_LABELS: WordList = WordList::new(
    "user username login account email id name ssid network host server database db error code \
     version ticket order model router for on in at of by as called named about usuario \
     benutzer utente utilisateur the a an my our your",
);
const STOP_WORDS: WordList = WordList::new(
    "the and for are was you not but with that this have from what how can its has any all our out \
     too very should would could been were they them their which does too same than some just",
);

/// How a word is tied to the label before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Tie {
    /// It is in the same sentence.
    Near,
    /// "password X", or "... but it should be X".
    Beside,
    /// "the password is X".
    Stated,
}

pub fn find_credentials(view: &View, thresholds: Thresholds) -> Vec<Hit> {
    find(view, thresholds, |label| !matches!(label, Label::Id | Label::Card))
}

pub fn find_ids(view: &View, thresholds: Thresholds) -> Vec<Hit> {
    find(view, thresholds, |label| label == Label::Id)
}

pub fn find_cards(view: &View, thresholds: Thresholds) -> Vec<Hit> {
    find(view, thresholds, |label| label == Label::Card)
}

fn find(view: &View, thresholds: Thresholds, wanted: fn(Label) -> bool) -> Vec<Hit> {
    let mut hits = Vec::new();
    for cue in view.cues.iter().filter(|cue| cue.may_name) {
        let label = *cue.label.get_or_init(|| label_of(&view.lower, cue));
        if let Some(label) = label.filter(|&label| wanted(label))
            && let Some(end) = label_end(&view.text, cue, label)
        {
            let sentence =
                Sentence { text: &view.text, label, cue, least: thresholds.value_length };
            hits.extend(sentence.after(end).into_iter().chain(sentence.before()).map(Hit::from));
        }
    }
    hits
}

/// Where the label ends, unless it is part of a path, a call or a longer name.
fn label_end(text: &[u8], cue: &Cue, label: Label) -> Option<usize> {
    let is_number = matches!(label, Label::Pin | Label::CardCode | Label::Id);
    let end = match text[cue.span.end..] {
        [b'2', ..] if label == Label::CardCode => cue.span.end + 1,
        [b'-', b'I' | b'i', b'D' | b'd', ..] if label == Label::Id => cue.span.end + 3,
        _ => cue.span.end,
    };
    let end = run_end(text, end, |byte| b"*`\"".contains(&byte));
    let is_joined = b"_./$\\[{".contains(&byte_before(text, cue.span.start)) && !is_number;
    let ends_word = match text[end..] {
        [b'\'', b's', ..] => true,
        [b'=' | b'\'', ..] => is_number,
        [b'.' | b':', next, ..] => is_space(next) || is_number,
        _ => is_space(byte_at(text, end)) || b",?!):".contains(&byte_at(text, end)),
    };
    (ends_word && !is_joined).then_some(end)
}

/// `name=value`, which its own name speaks for.
fn is_field(word: &[u8]) -> bool {
    word[..word.len().saturating_sub(2)].contains(&b'=')
}

/// Words joined by hyphens, as a generator of passphrases writes them.
fn is_word_chain(word: &[u8]) -> bool {
    let mut links = word.split(|&byte| byte == b'-');
    links.clone().count() >= 3
        && links.all(|link| {
            link.len() >= 3 && link.iter().all(u8::is_ascii_alphabetic) && !STOP_WORDS.has(link)
        })
}

struct Sentence<'a> {
    text: &'a [u8],
    label: Label,
    cue: &'a Cue,
    /// The length of the shortest password.
    least: usize,
}

impl Sentence<'_> {
    fn after(&self, start: usize) -> Vec<Span> {
        let text = self.text;
        let limit = text.len().min(start + REACH);
        let (mut at, mut found) = (start, Vec::new());
        let (mut tie, mut previous) = (Tie::Beside, &b""[..]);
        // Whether a verb here would still have the label for its subject.
        let (mut is_subject, mut is_qualified) = (true, false);
        for _ in 0..if self.label == Label::Codes { 3 * WORDS_AFTER } else { WORDS_AFTER } {
            let gap = at..run_end(&text[..limit], at, |b| is_space(b) || b",;().?!*".contains(&b));
            let Some(word) = self.word_at(gap.end, limit) else { break };
            if self.label != Label::Codes && self.ends_at(&text[gap.clone()], &word, tie, previous)
            {
                break;
            }
            if text[gap].iter().any(|byte| b",;.?!".contains(byte)) {
                (tie, is_subject) = (Tie::Near, false);
            }
            let spelled = &text[word.clone()];
            at = word.end;
            if VERBS.has(spelled) {
                let is_pronoun =
                    is_one_of(previous, PRONOUNS) || is_one_of(spelled, "its it's c'est");
                if is_subject || tie == Tie::Stated {
                    tie = Tie::Stated;
                } else if is_pronoun {
                    tie = Tie::Beside;
                }
                is_subject = false;
                previous = if tie == Tie::Near { previous } else { spelled };
                continue;
            }
            if tie > Tie::Near && FILLERS.has(spelled) {
                is_qualified |= spelled == b"to";
                continue;
            }
            let is_other = tie == Tie::Near && OTHER_LABELS.has(previous);
            let secret =
                self.secret_at(word.start, tie, previous).filter(|_| !is_other).or_else(|| {
                    (is_subject && is_qualified)
                        .then(|| self.code_after_qualifier(word.start, previous))?
                });
            if let Some(secret) = secret {
                at = run_end(text, at.max(secret.end), |byte| b"\"'`".contains(&byte));
                found.push(secret);
                if at >= limit {
                    break;
                }
                is_subject = false;
            }
            is_qualified |= previous.is_empty() && (PREPOSITIONS.has(spelled) || spelled[0] < b'a');
            is_subject &=
                is_qualified && !is_one_of(spelled, "and but because so when if y et und");
            let is_changed = is_one_of(spelled, "to auf") && (is_subject || previous == b"it");
            (tie, previous) = (if is_changed { Tie::Beside } else { Tie::Near }, spelled);
        }
        found
    }

    /// A sign, or what stands up to the next space without the punctuation on its end.
    fn word_at(&self, start: usize, limit: usize) -> Option<Span> {
        let text = &self.text[..limit];
        let length = match text[start..] {
            [] => return None,
            [b'=', b'>', ..] => 2,
            [b':' | b'=', ..] => 1,
            [b'\'', b':', ..] => return Some(start + 1..start + 2),
            [0xE2, 0x80, 0x93 | 0x94, ..] => 3,
            _ => {
                let word = &text[start..run_end(text, start, |byte| !is_space(byte))];
                run_start(word, word.len(), |byte| b",;:).?!*".contains(&byte)).max(1)
            }
        };
        Some(start..start + length)
    }

    /// A new sentence or line belongs to the label only if it goes on to give the value.
    fn ends_at(&self, gap: &[u8], word: &Span, tie: Tie, previous: &[u8]) -> bool {
        if gap.contains(&b'\n') {
            let is_alone = b"\r\n".contains(&byte_at(
                self.text,
                run_end(self.text, word.end, |b| b" !.".contains(&b)),
            ));
            let is_field = self.text[word.clone()].iter().any(|byte| b"=:".contains(byte))
                || byte_at(self.text, word.end) == b':';
            let is_awaited =
                (tie == Tie::Stated && !previous.is_empty()) || self.label == Label::Seed;
            return !is_awaited || is_field || !(is_alone || self.label == Label::Seed);
        }
        gap.iter().any(|byte| b".?!".contains(byte))
            && !is_one_of(&self.text[word.clone()], "it it's its try use mine es c'est")
            && !self.text[word.start].is_ascii_digit()
    }

    fn secret_at(&self, at: usize, tie: Tie, previous: &[u8]) -> Option<Span> {
        let is_tied = tie > Tie::Near;
        let value = || Some(Value::read(self.text, at)).filter(|value| value.is_filled(self.least));
        let when = |holds: &dyn Fn(&Value) -> bool| {
            value().filter(holds).map(|value| value.whole_span(self.text))
        };
        if self.label == Label::Seed {
            return self
                .phrase(at, 12)
                .filter(|_| is_tied || byte_before(self.text, at) == b'\n' || previous == b":");
        }
        // Most words are plain, and only a label that is tied to one makes it a secret.
        let end = run_end(self.text, at, |byte| byte.is_ascii_alphabetic());
        if !is_tied && end - at < 16 && b" ,.\n".contains(&byte_at(self.text, end)) {
            return None;
        }
        match self.label {
            Label::Password if is_tied => self
                .letter_groups(at)
                .or_else(|| {
                    self.number(at, 4..=20).filter(|_| tie == Tie::Stated || previous.is_empty())
                })
                .or_else(|| {
                    self.phrase(at, 4)
                        .filter(|_| tie == Tie::Stated && self.cue.word == b"passphrase")
                })
                .or_else(|| when(&|value| self.is_password(value, tie, previous))),
            Label::Password => when(&|value| self.is_stray_password(value)),
            Label::Login
                if previous == b"with"
                    && is_one_of(self.cue.word, "unlock unlocks opens disarm disarms")
                    && self.text[at].is_ascii_digit() =>
            {
                self.number(at, 4..=12)
            }
            Label::Login
                if previous == b"with" && is_one_of(self.cue.word, "unlock unlocks opens") =>
            {
                when(&|value| is_mixed(value.text) && value.text.len() >= 8)
            }
            Label::Login => self.after_user(at, previous).or_else(|| {
                let is_given = is_one_of(previous, "with using use try con mit avec com");
                let has_symbol = |value: &Value| value.text.iter().any(|b| b"!#$%&*".contains(b));
                when(&|value| (is_given || has_symbol(value)) && self.is_stray_password(value))
            }),
            Label::Pin if is_tied => self.number(at, 4..=12).or_else(|| {
                when(&|value| {
                    (tie == Tie::Stated
                        || value.text.iter().filter(|byte| byte.is_ascii_digit()).count() >= 4)
                        && value.text.len() <= 10
                        && is_mixed(value.text)
                })
            }),
            Label::CardCode if is_tied => self.number(at, 3..=8),
            Label::Key | Label::AnyKey => self.spaced_key(at).or_else(|| {
                when(&|value| {
                    if is_field(value.text) {
                        return false;
                    }
                    if self.label == Label::AnyKey {
                        return is_tied
                            && (is_grouped(value.text) || is_issued(value.text))
                            && !is_uuid(value.text);
                    }
                    let is_named = is_tied && (is_uuid(value.text) || is_grouped(value.text));
                    let is_chosen = tie == Tie::Stated
                        && previous != b":"
                        && is_mixed(value.text)
                        && value.text.len() >= 8
                        && !value.text.iter().any(|byte| b":/(".contains(byte));
                    is_named
                        || is_chosen
                        || (previous.is_empty() && is_unmistakable(value.text))
                        || (is_issued(value.text)
                            && !is_called_public(self.text, value.span.clone()))
                })
            }),
            Label::Codes => when(&|value| is_grouped(value.text) || is_issued(value.text))
                .or_else(|| self.number(at, 6..=96))
                .or_else(|| {
                    when(&|value| {
                        value.text.len() >= 8
                            && value.text.iter().all(u8::is_ascii_alphanumeric)
                            && is_mixed(value.text)
                    })
                }),

            Label::Answer if tie == Tie::Stated => {
                let value = Value::read(self.text, at);
                let is_name =
                    value.is_quoted || self.ends_clause(value.read_to) || self.text[at] < b'a';
                (is_name && value.is_filled(3) && !is_description(value.text)).then_some(value.span)
            }
            Label::Id if is_tied => self.id(at),
            Label::Card if is_tied => self
                .number(at, 15..=19)
                .filter(|span| (b'3'..=b'9').contains(&self.text[span.start])),
            _ => None,
        }
    }

    /// "código de seguridad 447", but not "the pin for room 1204 is ...".
    fn code_after_qualifier(&self, at: usize, previous: &[u8]) -> Option<Span> {
        let is_code = matches!(self.label, Label::Pin | Label::CardCode)
            && self.text[at].is_ascii_digit()
            && at < self.cue.span.end + 32
            && !PREPOSITIONS.has(previous)
            && !is_one_of(previous, "ending room flat apartment unit card visa the my our");
        let code = is_code.then(|| self.secret_at(at, Tie::Beside, previous))??;
        (!VERBS.has(&self.text[word_after(self.text, code.end)])
            && byte_at(self.text, code.end) != b':')
            .then_some(code)
    }

    fn is_password(&self, value: &Value, tie: Tie, previous: &[u8]) -> bool {
        let word = value.text;
        let is_own_field = !value.is_quoted && word.iter().any(|byte| b"=:".contains(byte));
        // These are verbs, adjectives and commands too.
        if is_one_of(self.cue.word, "pass pwd clave community") && tie != Tie::Stated {
            let lead = window_before(self.text, self.cue.span.start, 48);
            let names_user = contains(lead, b"user ") || contains(lead, b"login");
            let follows_user = previous.is_empty() && names_user && is_mixed(word);
            return is_unmistakable(word) || follows_user;
        }
        if is_mixed(word) && !is_own_field {
            return true;
        }
        if self.cue.word == b"pass" && is_word_chain(word) {
            return true;
        }
        let lead = window_before(self.text, value.span.start, 64);
        if lead.ends_with(b" to ") && (contains(lead, b"chang") || contains(lead, b"set ")) {
            let is_run_together = word.len() >= 12 && word.iter().all(u8::is_ascii_lowercase);
            if is_run_together && !is_description(word) && self.ends_clause(value.read_to) {
                return true;
            }
        }
        // What follows a colon is for the detector of assignments to judge.
        if previous == b":" && value.span.start - self.cue.span.end <= 4 || previous == b"=" {
            return false;
        }
        if tie == Tie::Stated && is_word_chain(word) {
            return true;
        }
        if value.is_quoted {
            let is_spelled_out = byte_before(self.text, value.span.start) != b'`';
            let is_in_sql =
                self.text[..self.cue.span.end].ends_with(b"PASSWORD") && previous.is_empty();
            return is_spelled_out && (tie == Tie::Stated || is_in_sql) && is_alphanumeric(word[0]);
        }
        tie == Tie::Stated
            && is_one_of(previous, "is was 's es ist lautet est c'est e")
            && !is_one_of(self.cue.word, "pass pwd clave passwords community")
            && word.iter().all(u8::is_ascii_alphabetic)
            && !is_description(word)
            && self.ends_clause(value.read_to)
    }

    fn is_stray_password(&self, value: &Value) -> bool {
        !is_one_of(self.cue.word, "pass community")
            && is_unmistakable(value.text)
            && !is_called_public(self.text, value.span.clone())
    }

    fn ends_clause(&self, at: usize) -> bool {
        let next = &self.text[word_after(self.text, at)];
        (next.is_empty() && !b"('".contains(&byte_at(self.text, at)))
            || !is_alphanumeric(byte_before(self.text, at))
            || is_one_of(next, "all lowercase btw lol if please pls")
    }

    /// The password in `admin:X`, `admin/X` or `admin / X`.
    fn after_user(&self, at: usize, previous: &[u8]) -> Option<Span> {
        let pair = Value::read(self.text, at);
        let user = run_end(pair.text, 0, |byte| is_name(byte) || b".@".contains(&byte));
        let start = match pair.text.get(user) {
            _ if previous == b"/" => pair.span.start,
            Some(b':' | b'/') if user > 1 => pair.span.start + user + 1,
            _ => return None,
        };
        let value = Value::read(self.text, start);
        let is_named = self.cue.word.starts_with(b"cred")
            || is_one_of(self.cue.word, "login zugangsdaten identifiants");
        let is_secret = is_unmistakable(value.text)
            || (is_named
                && is_mixed(value.text)
                && !value.text.iter().any(|byte| b"/:".contains(byte)));
        (is_secret && value.is_filled(self.least)).then(|| value.whole_span(self.text))
    }

    /// Digits, whole or in groups, that are no date, decimal or quantity.
    fn number(&self, at: usize, length: std::ops::RangeInclusive<usize>) -> Option<Span> {
        let text = &self.text[..self.text.len().min(at + REACH)];
        let start = at + usize::from(b"\"'`#".contains(&text[at]));
        let mut end = run_end(text, start, |byte| byte.is_ascii_digit());
        let is_enough = end - start >= 4 && *length.end() <= 12;
        while end > start
            && matches!(text[end..], [gap @ (b' ' | b'-'), b'0'..=b'9', ..] if gap == b'-' || !is_enough)
        {
            let next = run_end(text, end + 1, |byte| byte.is_ascii_digit());
            if text[end] == b' '
                && (byte_at(text, next) == b'/' || is_alphanumeric(byte_at(text, next)))
            {
                break;
            }
            end = next;
        }
        let number = &text[start..end];
        let digits = number.iter().filter(|byte| byte.is_ascii_digit()).count();
        let goes_on = is_name(byte_at(text, end))
            || matches!(
                text[end..],
                [b'.' | b',' | b'/' | b':', b'0'..=b'9', ..] | [b'%' | b'+', ..]
            );
        let is_date = number.split(|&byte| byte == b'-').map(<[u8]>::len).eq([4, 2, 2]);
        let is_quantity = is_unit(&text[word_after(text, end)]);
        (length.contains(&digits) && !goes_on && !is_date && !is_quantity).then_some(start..end)
    }

    /// Groups of digits and capitals: `QQ 12 34 56 C`, `123.456.789-09`.
    fn id(&self, at: usize) -> Option<Span> {
        let text = &self.text[..self.text.len().min(at + 48)];
        let start = at + usize::from(b"\"'`#".contains(&text[at]));
        let (mut next, mut end) = (start, start);
        loop {
            let group = &text[next..run_end(text, next, is_alphanumeric)];
            let is_capitals =
                (1..=2).contains(&group.len()) && group.iter().all(u8::is_ascii_uppercase);
            if !group.iter().any(u8::is_ascii_digit) && (!is_capitals || group == b"I") {
                break;
            }
            end = next + group.len();
            if !b" .-".contains(&byte_at(text, end)) {
                break;
            }
            next = end + 1;
        }
        let id = &text[start..end];
        let digits = id.iter().filter(|byte| byte.is_ascii_digit()).count();
        let lengths: Vec<usize> = id.split(|byte| b".-".contains(byte)).map(<[u8]>::len).collect();
        let is_date = matches!(lengths[..], [4, 2, 2] | [2, 2, 4]);
        let is_blank_form = id.iter().all(|byte| b"0 .-".contains(byte));
        (digits >= 4
            && id.len() >= 7
            && digits + 2 >= id.len().min(16) / 3
            && !is_date
            && !is_blank_form)
            .then_some(start..end)
    }

    fn letter_groups(&self, at: usize) -> Option<Span> {
        let start = at + usize::from(b"\"'`".contains(&self.text[at]));
        let groups = self.text.get(start..start + 19)?;
        (has_letter_groups(groups) && !is_name(byte_at(self.text, start + 19)))
            .then_some(start..start + 19)
    }

    /// Four or more groups of four capitals and digits, as an authenticator's key is shown.
    fn spaced_key(&self, at: usize) -> Option<Span> {
        let groups =
            self.text[at..self.text.len().min(at + REACH)].split(|byte| !is_name(*byte)).take(16);
        let is_group = |group: &&[u8]| {
            group.len() == 4 && group.iter().all(|byte| matches!(byte, b'A'..=b'Z' | b'2'..=b'7'))
        };
        let count = groups.take_while(is_group).count();
        (count >= 4)
            .then(|| at..at + 5 * count - 1)
            .filter(|key| self.text[key.clone()].iter().any(u8::is_ascii_digit))
    }

    /// At least `least` small words that are not a sentence.
    fn phrase(&self, at: usize, least: usize) -> Option<Span> {
        let text = &self.text[..self.text.len().min(at + REACH)];
        let start = at + usize::from(b"\"'`".contains(&text[at]));
        let (mut next, mut end, mut count) = (start, start, 0);
        while count < 24 {
            let word = next..run_end(text, next, |byte| byte.is_ascii_lowercase());
            let is_loose =
                least < 12 && count > 1 && !is_description(&text[word_after(text, start)]);
            let shortest = if is_loose { 2 } else { 3 };
            if !(shortest..=10).contains(&word.len())
                || (count == 1 && is_unit(&text[word.clone()]))
                || ((count >= least || least < 12) && STOP_WORDS.has(&text[word.clone()]))
            {
                break;
            }
            (end, count) = (word.end, count + 1);
            next = run_end(text, end, |byte| is_space(byte) || (byte == b',' && count < least));
        }
        let stops =
            text[start..end].split(|&byte| is_space(byte)).filter(|word| STOP_WORDS.has(word));
        (count >= least && stops.count() * 6 < count).then_some(start..end)
    }

    /// A secret before its label: "use X as the password", "4827 is my pin".
    fn before(&self) -> Vec<Span> {
        let mut found = Vec::new();
        if !matches!(self.label, Label::Password | Label::Pin | Label::Login | Label::Key) {
            if is_one_of(self.cue.word, "front back") {
                let end = self.cue.span.start.saturating_sub(" on the ".len());
                found.extend(
                    self.number(run_start(self.text, end, |byte| byte.is_ascii_digit()), 3..=4),
                );
            }
            return found;
        }
        let from = self.cue.span.start.saturating_sub(REACH / 3);
        let text = &self.text[from..self.cue.span.start];
        let (mut end, mut is_tied) = (text.len(), false);

        for _ in 0..WORDS_BEFORE {
            end = run_start(text, end, is_blank);
            let start = run_start(text, end, |byte| !is_space(byte));
            let word = &text[start..end];
            if (word.is_empty() && end < text.len())
                || word.ends_with(b".")
                || (start == 0 && from > 0)
            {
                break;
            }
            if word.iter().all(u8::is_ascii_alphabetic) {
                is_tied |= is_one_of(word, "is as was es ist est como als comme come");
            } else {
                let previous = &text[word_before(text, start)];
                let is_set = is_one_of(previous, "to tried typed entered try use and or then")
                    || (is_one_of(previous, "is")
                        && word_before(text, word_before(text, start).start).is_empty());
                let value = Value::read(self.text, from + start);
                let is_secret = match self.label {
                    Label::Pin => {
                        let is_close =
                            is_tied && end + 24 > text.len() && !OTHER_LABELS.has(previous);
                        found.extend(self.number(from + start, 4..=8).filter(|_| is_close));
                        break;
                    }
                    Label::Key => {
                        is_tied
                            && is_issued(value.text)
                            && !is_called_public(self.text, value.span.clone())
                    }
                    Label::Login if is_one_of(self.cue.word, "strong secure") => {
                        is_set
                            && end + 4 > text.len()
                            && is_mixed(value.text)
                            && value.text.len() >= self.least.max(8)
                    }
                    Label::Login => {
                        is_one_of(previous, "to tried typed")
                            && self.cue.word == b"log"
                            && is_unmistakable(value.text)
                    }
                    _ => {
                        (is_set || (is_tied && !VERBS.has(previous)))
                            && !OTHER_LABELS.has(previous)
                            && self.is_stray_password(&value)
                    }
                };
                if is_secret && !is_placeholder(value.text) {
                    found.push(value.whole_span(self.text));
                }
            }
            end = start;
        }
        found
    }
}
