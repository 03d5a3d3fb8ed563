//! A person's request not to keep what they are saying.
//!
//! "Don't save this" is one. The same words about something else ("don't save this file as CSV"),
//! as a statement ("I don't remember") or from somebody else ("she said don't save this") are not.

mod grammar;
mod passage;

use std::sync::LazyLock;

use grammar::Grammar;
use passage::Passage;

use super::cues::Cue;
use super::reading::*;
use super::{Hit, Thresholds, View, markers};

pub static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    Grammar::parse(&[
        include_str!("english.grammar"),
        include_str!("other_languages.grammar"),
        include_str!("requests.grammar"),
    ])
});

/// Each request holds one of these...
const RARE_CUES: &str = "forget forgotten erase wipe purge scrub unrecorded unsaved incognito \
    confidential confidentially ephemeral offrecord otr nous nosotros nos noi uns olvida olvidalo \
    olvidate olvides vergiss vergessen oublie oubliez oublier esqueca esquece dimentica \
    dimenticalo vertraulich inoffiziell extraoficialmente";
/// ...or one of these, with one of the `LIMITS` near it.
const COMMON_CUES: &str = "remember rember remembered remembering record records recorded \
    recording save saved saving store stored storing keep kept keeping log logged logging memory \
    memories memorize memorise memorized memorised memorizing retain retained retaining retention \
    note notes noted noting write written hold hang persist persisted archive archived profile \
    history between stays stay remain pretend bring mention books trace file private \
    guardes guarde guardar guardarlo guardado guardada recuerdes recuerde recordar registres \
    registre registrar registro grabes almacenes memorices anotes apuntes memoria speichern \
    speicher speichere speicherst merkst gespeichert merken merk merke aufzeichnen notieren notiere behalte \
    behalten gedachtnis protokoll retiens retenez retenir retiennes enregistre enregistrez \
    enregistrer enregistres garde gardez garder gardes memorises memoriser sauvegarde memoire salve \
    salva salvar salvo grave grava gravar lembre lembrar anote anota armazene registe salvare \
    salvarlo salvato salvassi salvi ricordare ricordarlo memorizzare memorizzarlo memorizzi \
    registrare registrarlo conservare annotare";
const LIMITS: &str = "not dont don dnt donot didnt didn shouldnt shouldn mustnt mustn wont won \
    wouldnt wouldn isnt isn doesnt doesn neednt needn never no none nothing off out without skip \
    stop pause avoid refrain disable delete remove clear drop exclude omit strike us ourselves \
    yourself here secret private me nicht nichts nie kein ohne aus furs ne pas rien sans sin nada \
    nao sem non senza fuera fora fuori hors borra elimina efface apague apaga cancella";
/// How far from its cue such a word may be.
const NEAR: usize = 48;

pub fn cue_words() -> impl Iterator<Item = &'static [u8]> {
    entries(RARE_CUES).chain(entries(COMMON_CUES))
}

pub fn find(view: &View, _: Thresholds) -> Vec<Hit> {
    let text = &view.lower[..];
    let (mut hits, mut read) = (Vec::new(), 0);
    for cue in view.cues.iter().filter(|cue| cue.may_ask) {
        hits.extend(markers::label_ending_at(text, cue.span.end).map(Hit::from));
        if cue.span.start >= read && is_promising(text, cue) {
            hits.extend(
                Passage::around(text, cue.span.start).requests(text, &GRAMMAR).map(Hit::from),
            );
            read = cue.span.end + NEAR / 2;
        }
    }
    hits
}

/// A quick test that spares most sentences the grammar.
fn is_promising(text: &[u8], cue: &Cue) -> bool {
    const RARE: WordList = WordList::new(RARE_CUES);
    const LIMITING: WordList = WordList::new(LIMITS);
    let near = cue.span.start.saturating_sub(NEAR)..text.len().min(cue.span.end + NEAR);
    let goes_on = |byte| !b".!?".contains(&byte);
    let (window, at) = (&text[near.clone()], cue.span.start - near.start);
    let sentence = &window[run_start(window, at, goes_on)..run_end(window, at, goes_on)];
    RARE.has(cue.word)
        || sentence.split(|byte| !byte.is_ascii_lowercase()).any(|word| LIMITING.has(word))
}
