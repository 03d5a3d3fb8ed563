//! How much a word in a sentence looks like a secret.

use super::reading::*;
use super::values::looks_secret;
use super::words::{is_identifier, is_word, parts, reads_as_words};

const UNITS: &str = "st nd rd th s ms sec secs min mins h hr hrs d day days k m kb mb gb tb am pm x \
    px char chars character characters digit digits bit bits byte bytes hour hours minute minutes \
    seconds times years months weeks words letters tokens attempts tries";
/// Names that take a number: "iPhone15", "Ubuntu22".
const PRODUCTS: &str = "iphone ipad ios android windows win ubuntu debian centos rhel fedora macos \
    office python java node php postgres mysql pixel galaxy rfc iso cve error err line port room \
    version build user test issue ticket gpt covid fortune web server host node db outlook excel chrome firefox safari \
    exchange sharepoint quickbooks norton mcafee chacha xchacha argon";

pub fn is_unit(word: &[u8]) -> bool {
    is_one_of(word, UNITS)
}

pub fn is_uuid(token: &[u8]) -> bool {
    token.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-')
        && token.split(|&byte| byte == b'-').map(<[u8]>::len).eq([8, 4, 4, 4, 12])
}

/// `^9.0.2`, `v2.14.3-rc1`.
pub fn is_version(value: &[u8]) -> bool {
    let number = &value[run_end(value, 0, |byte| b"^~>=<v".contains(&byte))..];
    let end = run_end(number, 0, |byte| byte.is_ascii_digit() || b".x".contains(&byte));
    number.first().is_some_and(u8::is_ascii_digit)
        && number[..end].contains(&b'.')
        && number[..end].split(|&byte| byte == b'.').all(|part| part.len() <= 3)
        && b"\n-+ ".contains(&byte_at(number, end))
}

/// Letters with digits or symbols, which are no quantity, version, address or piece of code.
pub fn is_mixed(value: &[u8]) -> bool {
    if !looks_secret(value) {
        return false;
    }
    let number = run_end(value, 0, |byte| byte.is_ascii_digit() || b".,:+-$".contains(&byte));
    let unit = &value[number..run_end(value, number, |byte| byte.is_ascii_alphabetic())];
    let is_quantity = number > 0 && is_unit(unit);
    let is_dated = number >= 10 && value[4] == b'-' && unit == b"T";
    let ending = value.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    let is_address = ending.len() < value.len()
        && ending.iter().all(u8::is_ascii_lowercase)
        && (ending.len() <= 4 || reads_as_words(value));
    let is_code = value.iter().any(|byte| b"{}[]\\|".contains(byte)) && reads_as_words(value);
    let is_mention = b"-@#%".contains(&value[0]) && !value[1..].iter().any(u8::is_ascii_uppercase);
    let has_marks = value.iter().any(|byte| byte.is_ascii_digit() || b"!@#$%^&*+".contains(byte));
    !(is_quantity || is_dated || is_address || is_code || is_mention || is_version(value))
        && (has_marks || !value.iter().any(|byte| b"_-./=".contains(byte)))
        && !contains(value, b"://")
}

/// So like a chosen password that a mention of one nearby is enough: `Gandalf1954!`, `Tr0ub4dor`.
pub fn is_unmistakable(value: &[u8]) -> bool {
    if !(7..=40).contains(&value.len())
        || value.iter().any(|byte| b"=/:(.".contains(byte))
        || !value.is_ascii()
        || !is_mixed(value)
    {
        return false;
    }
    let count = |class: fn(&u8) -> bool| value.iter().filter(|byte| class(byte)).count();
    let (digits, capitals) = (count(u8::is_ascii_digit), count(u8::is_ascii_uppercase));
    let has_symbol = count(|byte| b"!@#$%^&*".contains(byte)) > 0;
    if has_symbol {
        return digits > 0 && count(u8::is_ascii_alphabetic) >= 3;
    }
    let stem = &value[..run_start(value, value.len(), |byte| byte.is_ascii_digit())];
    let is_numbered_word = value.len() - stem.len() >= 2
        && stem.len() >= 4
        && stem.iter().all(u8::is_ascii_alphabetic)
        && parts(stem).count() <= 3
        && (capitals != stem.len() || is_word(stem))
        && !is_one_of(stem, PRODUCTS);
    let is_vowel_swapped = value.windows(3).any(|three| {
        three[0].is_ascii_alphabetic()
            && b"01234".contains(&three[1])
            && three[2].is_ascii_alphabetic()
    });
    let is_plain = value.iter().all(u8::is_ascii_alphanumeric);
    let is_joined = matches!(stem, [b'A'..=b'Z', word @ .., b'_' | b'-']
        if word.len() >= 5 && word.iter().all(u8::is_ascii_lowercase) && !is_one_of(&stem[..=word.len()], PRODUCTS));
    let is_cased = capitals > 0 && capitals * 2 < value.len() - digits;
    is_joined || (is_plain && (is_numbered_word || (is_vowel_swapped && is_cased)))
}

/// As a machine issues a key.
pub fn is_issued(value: &[u8]) -> bool {
    let is_hex = |piece: &[u8]| piece.iter().all(u8::is_ascii_hexdigit);
    let is_random = |piece: &[u8]| piece.len() >= 16 && (is_hex(piece) || !is_identifier(piece));
    value.len() >= 16
        && !(value.starts_with(b"0x") && value.len() <= 42)
        && is_mixed(value)
        && value.iter().all(|&byte| is_name(byte) || b"+/=.~".contains(&byte))
        && value.split(|&byte| !is_alphanumeric(byte)).any(is_random)
}

/// Even groups, as licence keys and recovery codes are printed: `7KQ2-M9XD-44TB`.
pub fn is_grouped(value: &[u8]) -> bool {
    let groups: Vec<&[u8]> = value.split(|&byte| byte == b'-').collect();
    let is_even = |group: &&[u8]| {
        (4..=8).contains(&group.len()) && group.iter().all(u8::is_ascii_alphanumeric)
    };
    let has_digit = value.iter().any(u8::is_ascii_digit);
    groups.len() >= if has_digit { 2 } else { 3 }
        && groups[1..].iter().all(is_even)
        && (is_even(&groups[0]) || groups.len() > 3)
        && groups[1].len() == groups[groups.len() - 1].len().max(groups[0].len())
        && (groups.len() > 4
            || groups.iter().filter(|group| is_word(group)).count() * 2
                < groups.len() + usize::from(has_digit))
}

/// Four groups of four letters, as an app password has.
pub fn has_letter_groups(value: &[u8]) -> bool {
    let is_in_place = |(index, byte): (usize, &u8)| {
        if index % 5 == 4 { b" -".contains(byte) } else { byte.is_ascii_lowercase() }
    };
    value.len() == 19
        && value.iter().enumerate().all(is_in_place)
        && value.chunks(5).filter(|group| is_word(&group[..4])).count() < 3
}

/// Whether a plain word after "the password is" says something about it, and is not it.
pub fn is_description(word: &[u8]) -> bool {
    const ENDINGS: &str = "ed ing ly ble ive ous ful less ent ant ary ory al ic ish est ate ete \
        where thing ado ada ido ida ato ata uta ito ita oria orio ecta etta bile lich ig isch ee";
    const WORDS: &str = "wrong correct incorrect strong stronger weaker longer shorter simple \
        simpler secure insecure unsafe unique random private public common complex lowercase \
        uppercase plaintext cleartext forgotten written hidden broken stolen chosen given taken \
        always inside behind within before enough rubbish garbage useless tricky pretty better \
        harder easier unchanged unknown default absent blank empty stupid awkward insane either \
        neither itself theirs overdue compromise history overkill nonsense gibberish perfect \
        segura seguro valida falsch sicher abgelaufen richtig vergessen geheim faible incorrecte \
        invalide expire obligatoire debole sicura errata fraca secreta";
    let word = word.to_ascii_lowercase();
    is_one_of(&word, WORDS) || entries(ENDINGS).any(|ending| word.ends_with(ending))
}
