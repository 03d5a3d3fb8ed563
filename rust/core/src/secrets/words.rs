//! Tells words, and names made of words, from random characters.

/// For each letter from a to z, the letters that often follow it in English.
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxyz",
    "abeijlorsuy",
    "acehiklorstuy",
    "adegilorsuvy",
    "abcdefgiklmnopqrstuvwxy",
    "aefilortuy",
    "aeghilnorsuy",
    "aeimnortuy",
    "abcdefgklmnoprstvxz",
    "aeosu",
    "aeinsu",
    "adefiklopstuvy",
    "abeimopsuy",
    "acdefgiklnopstuvy",
    "abcdefgijklmnoprstuvwxy",
    "aehiloprstuy",
    "u",
    "abcdefgiklmnoprstuvy",
    "acehiklmopstuwy",
    "acehiloprstuwy",
    "abcdefgilmnprst",
    "aeio",
    "aehinors",
    "aceipt",
    "emnopst",
    "aeio",
];

/// Whether `letters` could be an English word. A long one may have a seam, as `background` does.
pub fn is_word(letters: &[u8]) -> bool {
    if letters.len() < 2 || !letters.iter().all(u8::is_ascii_alphabetic) {
        return false;
    }
    let is_odd = |pair: &&[u8]| {
        let followers = FOLLOWERS[usize::from(pair[0].to_ascii_lowercase() - b'a')];
        !followers.as_bytes().contains(&pair[1].to_ascii_lowercase())
    };
    letters.iter().any(|letter| b"aeiouy".contains(&letter.to_ascii_lowercase()))
        && letters.windows(2).filter(is_odd).count() <= (letters.len() - 1) / 6
}

/// The runs of letters in a name: `parseHTTPReply_v2` gives `parse`, `HTTP`, `Reply` and `v`.
pub fn parts(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.split(|byte| !byte.is_ascii_alphabetic()).flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let capitals = rest.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
            let small = rest[capitals..].iter().take_while(|byte| byte.is_ascii_lowercase());
            let length = match (capitals, small.count()) {
                (2.., 1..) => capitals - 1,
                (_, small) => capitals + small,
            };
            rest.split_off(..length).filter(|part| !part.is_empty())
        })
    })
}

/// Whether most of the letters and digits in `text` belong to words.
pub fn reads_as_words(text: &[u8]) -> bool {
    let total = text.iter().filter(|byte| byte.is_ascii_alphanumeric()).count();
    // Two letters form a word by chance too often to count inside something longer.
    let words = parts(text).filter(|part| part.len() >= total.min(3) && is_word(part));
    total > 0 && words.map(<[u8]>::len).sum::<usize>() * 5 >= total * 3
}

/// Words, or a name such as `RecvmsgIntoUDP6Test`: its case changes far less often than by chance.
pub fn is_identifier(run: &[u8]) -> bool {
    let numbers = run.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let is_capitalised = |part: &[u8]| part[0].is_ascii_uppercase() && part[1].is_ascii_lowercase();
    let has_word = parts(run).any(|part| part.len() > 3 && is_capitalised(part) && is_word(part));
    (has_word && (parts(run).count() + numbers.count()) * 7 <= run.len() * 2) || reads_as_words(run)
}

/// As a password generator writes: its brackets and dots are not code, since no name is so choppy.
pub fn is_jumbled(text: &[u8]) -> bool {
    let count = |class: fn(&u8) -> bool| text.iter().filter(|byte| class(byte)).count();
    let (capitals, small) = (count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
    let parts = parts(text).count();
    capitals.min(small) > 0
        && parts > 2
        && capitals + small < parts * 3
        && count(u8::is_ascii_whitespace) == 0
        && !reads_as_words(text)
}
