//! Social security numbers and payment cards.

use std::ops::RangeInclusive;

use super::identifiers::is_called_public;
use super::reading::*;
use super::{Hit, Span, Thresholds, View};

const CARD_DIGITS: RangeInclusive<usize> = 13..=19;

pub fn find_ssns(view: &View, _: Thresholds) -> Vec<Hit> {
    let text = &view.lower[..];
    let is_labelled = |start| {
        let before = window_before(text, start, 32);
        contains(before, b"social security")
            || before.split(|byte| !byte.is_ascii_alphabetic()).any(|word| word == b"ssn")
    };
    let ssn_at = |index: usize| {
        let (span, needs_label) = match &view.numbers[index..] {
            [only, ..] if only.len() == 9 => (only.clone(), true),
            [area, group, serial, ..] if (area.len(), group.len(), serial.len()) == (3, 2, 4) => {
                match (&text[area.end..group.start], &text[group.end..serial.start]) {
                    (b"-", b"-") => (area.start..serial.end, false),
                    (b" ", b" ") | (b".", b".") => (area.start..serial.end, true),
                    _ => return None,
                }
            }
            _ => return None,
        };
        let is_ssn = can_be_issued(&digits(text, &span))
            && (is_labelled(span.start) || !(needs_label || is_called_public(text, span.clone())));
        is_ssn.then(|| span.into())
    };
    (0..view.numbers.len()).filter_map(ssn_at).collect()
}

fn can_be_issued(ssn: &[u8]) -> bool {
    let (area, group, serial) = (&ssn[..3], &ssn[3..5], &ssn[5..]);
    !matches!(area, b"000" | b"666" | [b'9', ..]) && group != b"00" && serial != b"0000"
}

pub fn find_cards(view: &View, _: Thresholds) -> Vec<Hit> {
    let text = &view.lower[..];
    let are_joined = |left: &Span, right: &Span| {
        let gap = &text[left.end..right.start];
        gap.iter().copied().all(is_space) || gap.trim_ascii() == b"-"
    };
    let mut hits = Vec::new();
    for chain in view.numbers.chunk_by(are_joined) {
        let mut rest = chain;
        while !rest.is_empty() {
            let card = card_groups(text, rest, rest.len() == chain.len());
            hits.extend(card.map(|count| Hit::from(rest[0].start..rest[count - 1].end)));
            // A row of four-digit numbers gets one try, but five may be a year and a card.
            let row = || match rest.iter().take_while(|group| group.len() == 4).count() {
                0 | 5 => 1,
                count => count,
            };
            rest = &rest[card.unwrap_or_else(row)..];
        }
    }
    hits
}

/// How many of the leading groups form a card. An expiry date or a code may follow it.
fn card_groups(text: &[u8], groups: &[Span], opens_chain: bool) -> Option<usize> {
    let mut length = 0;
    (1..=groups.len().min(*CARD_DIGITS.end())).find(|&count| {
        length += groups[count - 1].len();
        let span = groups[0].start..groups[count - 1].end;
        let is_whole_chain = opens_chain && count == groups.len();
        let (is_laid_out, needs_issuer) = match &groups[..count] {
            [_] => (true, true),
            [first, middle @ .., _] if first.len() == 4 && is_printed_form(middle) => {
                (true, !is_whole_chain || matches!(text[span.start], b'0' | b'2'))
            }
            _ => (is_whole_chain && (count == 2 || count == length), true),
        };
        CARD_DIGITS.contains(&length) && is_laid_out && stands_apart(text, &span) && {
            let number = digits(text, &span);
            (!needs_issuer || has_issuer(&number))
                && passes_luhn(&number)
                && !is_called_public(text, span.clone())
        }
    })
}

/// The middle of 4-4-4-4, 4-6-5 and their kin.
fn is_printed_form(middle: &[Span]) -> bool {
    !middle.is_empty() && middle.iter().all(|group| matches!(group.len(), 4 | 6))
}

/// Timestamps start with 1 and dates with 19 or 20. No card network does.
fn has_issuer(number: &[u8]) -> bool {
    match number {
        // A phone's IMEI has 15 digits and passes the same check.
        [b'3', b'5', ..] => number.len() != 15,
        [b'3'..=b'6', ..] => true,
        [b'2', b'2'..=b'7', ..] | [b'7'..=b'9', ..] => number.len() == 16,
        _ => false,
    }
}

/// Not a part of a decimal, a phone number, a hyphenated id or a hexadecimal string.
fn stands_apart(text: &[u8], span: &Span) -> bool {
    let is_hex = |byte: u8| byte.is_ascii_hexdigit();
    let joined_before = match text[..span.start] {
        [.., b'-' | b'+'] | [.., b'0'..=b'9', b'.'] | [.., b'0', b'x'] => true,
        [.., second, first] => is_hex(first) && (is_hex(second) || !is_alphanumeric(second)),
        _ => false,
    };
    let joined_after = match text[span.end..] {
        [b'-', ..] | [b'.', b'0'..=b'9', ..] => true,
        [first, ..] => is_hex(first) && !matches!(byte_at(text, span.end + 1), b'g'..=b'z'),
        [] => false,
    };
    !joined_before && !joined_after
}

fn passes_luhn(number: &[u8]) -> bool {
    let weighted = number.iter().rev().enumerate().map(|(place, digit)| {
        let value = u32::from(digit - b'0') << (place % 2);
        value / 10 + value % 10
    });
    weighted.sum::<u32>() % 10 == 0
}

fn digits(text: &[u8], span: &Span) -> Vec<u8> {
    text[span.clone()].iter().copied().filter(u8::is_ascii_digit).collect()
}
