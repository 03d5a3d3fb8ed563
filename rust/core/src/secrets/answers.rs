//! A question that asks for a secret, and the reply that gives it with no name beside it.

use super::reading::*;
use super::values::{Value, is_location, is_placeholder, looks_secret};
use super::{Span, View};

/// How much of the end of a question, and of the start of a reply, is read.
const WINDOW: usize = 400;

const SECRETS: &str = "password passwd passphrase passcode pin token secret credentials creds cvv \
    cvv2 cvc otp ssn contrasena clave senha passwort kennwort wachtwoord losenord hasło пароль";
const KINDS_OF_CODE: &str = "api secret access private license licence security verification \
    recovery backup auth authentication authenticator 2fa mfa sms time digit door gate alarm card \
    seed wifi encryption de";
/// A name is the thing asked for only if one of these follows it, or nothing: not "password policy".
const AFTER_NAME: &str = "for of to on from in at so and or that you please again here is was \
    then now too with when if below code number value we i it as should do would will de del da \
    do fur pour para por";
const ASKING: &str = "what what's whats enter provide give send share paste type tell confirm need \
    input supply read repeat have know remember get got cual qual quel lautet";
const NOT_ASKING: &str = "never not don't dont why how where when did has should shall want";
const LEAD_INS: &str = "sure ok okay yes yeah yep oh ah um uh hmm so well right sorry it it's its \
    is that that's thats this here here's heres you go the my mine try use should be i think \
    just now still was es c'est ist e";
const REPLIES: &str = "no nope nah none nothing never not why what which who where how when huh \
    wait sec second moment hold later done sent thanks thank thx ty please pls cancel skip stop \
    quit exit help continue proceed retry again dunno idk unknown unsure forgot forgotten lost \
    expired same empty blank unset default above below attached private secret confidential hi \
    hello hey lol fine good great cool nevermind nvm checking looking maybe correct wrong changed \
    reset already there set saved ready working broken gone missing n/a nein non nao si oui ja \
    gracias merci danke sorry alright absolutely certainly definitely seriously really yup";

/// Whether one of the last two sentences asks for a secret.
pub fn asks_for_secret(text: &[u8]) -> bool {
    let views = View::all(window_before(text, text.len(), WINDOW));
    let text = &views[0].lower;
    let mut start = 0;
    let mut sentences = Vec::new();
    for at in 0..text.len() {
        if text[at] == b'\n'
            || at + 1 == text.len()
            || (b".?!".contains(&text[at]) && is_space(text[at + 1]))
        {
            sentences.push(text[start..=at].trim_ascii());
            start = at + 1;
        }
    }
    let last = sentences.into_iter().rev().filter(|sentence| !sentence.is_empty()).take(2);
    last.enumerate().any(|(back, sentence)| {
        (asks(sentence), back == 0 || !text.trim_ascii_end().ends_with(b"?")) == (true, true)
    })
}

fn asks(sentence: &[u8]) -> bool {
    let is_letter = |byte: u8| is_alphanumeric(byte) || byte == b'\'' || byte >= 0x80;
    let sentence = sentence.strip_prefix("¿".as_bytes()).unwrap_or(sentence);
    let mut words: Vec<Span> = Vec::new();
    for at in 0..sentence.len() {
        if is_letter(sentence[at]) && words.last().is_none_or(|word| at >= word.end) {
            words.push(at..run_end(sentence, at, is_letter));
        }
    }
    let is = |index: usize, list| {
        words.get(index).is_some_and(|w| is_one_of(&sentence[w.clone()], list))
    };
    let is_name = |&index: &usize| {
        let next = word_after(sentence, words[index].end);
        (is(index, SECRETS)
            || (is(index, "key code number phrase passe")
                && is(index.wrapping_sub(1), KINDS_OF_CODE)))
            && (next.is_empty() || is(index + 1, AFTER_NAME))
    };
    let is_prompt = words.len() <= 4 && matches!(sentence.last(), Some(b'?' | b':'));
    (0..words.len()).filter(is_name).any(|name| {
        let cue = (0..name).rev().find(|&index| is(index, ASKING));
        let from = cue.map_or(0, |cue| cue.saturating_sub(2));
        let is_refused = (from..cue.unwrap_or(name)).any(|index| is(index, NOT_ASKING));
        let is_done = cue.is_some_and(|cue| {
            is(cue, "have")
                && (is(cue + 1, "you")
                    || is(cue.wrapping_sub(1), "i we") && !sentence.ends_with(b"?"))
        });
        (cue.is_some() || is_prompt) && !is_refused && !is_done
    })
}

/// The secrets in a reply to such a question.
pub fn find(text: &[u8]) -> Vec<Span> {
    let views = View::all(text);
    let view = &views[views.len() - 1];
    let text = &view.text[..];
    let (mut at, mut is_first) = (0, true);
    let mut found = Vec::new();
    loop {
        at = run_end(text, at, |byte| is_space(byte) || b",;:".contains(&byte));
        if at >= text.len().min(WINDOW) {
            return found.into_iter().map(|span| view.original(span)).collect();
        }
        let end = run_end(text, at, |byte| !is_space(byte));
        let word =
            &text[at..run_start(&text[..end], end, |byte| b".,!?:;".contains(&byte)).max(at)];
        if is_one_of(word, LEAD_INS)
            || !word.iter().any(|&byte| is_alphanumeric(byte) || byte >= 0x80)
        {
            at = end;
            continue;
        }
        let number = run_end(text, at, |byte| byte.is_ascii_digit() || b" -".contains(&byte));
        let number = at..run_start(text, number, |byte| !byte.is_ascii_digit()).max(at);
        let value = Value::read(text, at);
        let ends_clause = |end| word_after(text, end).is_empty();
        let span = if value.is_quoted {
            value.span.clone()
        } else {
            at..at + word.len() + usize::from(byte_at(text, at + word.len()) == b'!')
        };
        let is_filled = characters(&text[span.clone()]) >= 4 - usize::from(value.is_quoted)
            && !is_placeholder(&text[span.clone()])
            && !is_location(word);
        let is_alone = text[end..].trim_ascii().is_empty()
            && !text[..end].ends_with(b"?")
            && !is_one_of(word, REPLIES)
            && !word.contains(&b'\'');
        let secret = if number.len() >= 3
            && !is_name(byte_at(text, number.end))
            && number.end >= span.end.min(at + word.len())
            && (is_first || ends_clause(number.end))
        {
            Some(number)
        } else {
            (is_filled
                && ((looks_secret(word) && word.len() >= 6)
                    || (is_first && (value.is_quoted || is_alone))))
                .then_some(span)
        };
        at = secret.as_ref().map_or(end, |span| span.end.max(end));
        found.extend(secret);
        is_first = false;
    }
}
