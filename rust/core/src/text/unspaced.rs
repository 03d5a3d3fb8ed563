//! Scripts whose words no space sets apart. Their terms are pairs of characters.

use unicode_script::{Script, UnicodeScript};
use unicode_segmentation::UnicodeSegmentation;

use super::words::Terms;

/// Chinese pronouns, particles and the like, simplified and traditional.
const FUNCTION_CHARACTERS: &str =
    "我你您他她它们們的了着是在有和与與或也都很就不没沒吗嗎呢吧啊这這那哪个個些什么麼把被";

/// Pairs from the commonest Japanese endings, which would link any two polite sentences.
const FUNCTION_PAIRS: &str = "です ます すか まし した でし ませ せん して てい いま いる する \
    ない この その あの これ それ には では から まで あり りま ある った って くだ ださ さい";

/// Korean has spaces, but joins particles to its nouns, so it is treated alike.
pub fn is_unspaced(c: char) -> bool {
    use Script::{Bopomofo, Han, Hangul, Hiragana, Katakana, Khmer, Lao, Myanmar, Thai};
    c >= '\u{e00}'
        && (c == 'ー'
            || matches!(
                c.script(),
                Han | Hiragana | Katakana | Hangul | Bopomofo | Thai | Lao | Khmer | Myanmar
            ))
}

/// Adds each pair in a run, and each character that is evidently a word by itself.
///
/// Adding every single character would make nearly any two Chinese texts match.
pub fn add(run: &str, terms: &mut Terms) {
    let mut characters = run.grapheme_indices(true).peekable();
    let mut follows_a_break = true;
    while let Some((start, character)) = characters.next() {
        let next = characters.peek().map(|&(_, next)| next);
        let stands_alone = follows_a_break && next.is_none_or(ends_a_word);
        if stands_alone && !ends_a_word(character) {
            terms.literal(character);
        }
        if let Some(next) = next {
            let pair = &run[start..start + character.len() + next.len()];
            let is_grammar = is_function(character) && is_function(next)
                || is_hiragana(next) && FUNCTION_PAIRS.contains(pair);
            if !is_grammar {
                terms.literal(pair);
            }
        }
        follows_a_break = ends_a_word(character);
    }
}

fn ends_a_word(character: &str) -> bool {
    is_hiragana(character) || is_function(character) || is_korean_particle(character)
}

fn is_function(character: &str) -> bool {
    FUNCTION_CHARACTERS.contains(character)
}

fn is_hiragana(character: &str) -> bool {
    character.starts_with(|c| matches!(c, 'ぁ'..='ゖ'))
}

fn is_korean_particle(character: &str) -> bool {
    character.starts_with(['은', '는', '이', '가', '을', '를', '에', '의'])
}
