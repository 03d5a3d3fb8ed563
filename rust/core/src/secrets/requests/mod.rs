//! A person's request not to keep what they are saying.
//!
//! "Don't save this" is one. The same words about something else ("don't save this file as CSV"),
//! as a statement ("I don't remember") or from somebody else ("she said don't save this") are not.

mod grammar;
mod model;
mod passage;

use std::sync::LazyLock;

use grammar::Grammar;
pub use model::Features;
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

/// Each request holds a cue from one of these rows, with one of the same row's other words near it.
/// Few sentences do, so few are given to the grammar. The `t` is that of "don't".
static GATES: [(WordList, WordList); 6] = [
    gate(
        "remember rember remembered remembering record recod recorded recording save sav saved saving \
         store stor stored storing keep kept keeping log logged logging memorize memorise memorized \
         memorised memorizing retain retained retaining note noted noting write written jot hold hang \
         persist persisted archive archived bring mention carry learn train reference track add put bringing \
         mentioning rmbr stroe",
        "not t dont dnt donot didnt shouldnt mustnt wont wouldnt isnt wasnt doesnt neednt never no \
         none nothing without skip stop pause avoid refrain out \
         yourself private secret confidential mat",
    ),
    gate(
        "memory memories record records notes history profile books trace file files database logs",
        "not t dont didnt shouldnt mustnt isnt wasnt doesnt never no none nothing off out from pause \
         disable without skip",
    ),
    gate("between stays", "us ourselves me you chat conversation here"),
    gate(
        "forget forgotten erase wipe discard purge delete pretend unrecorded incognito confidential \
         confidentially ephemeral offrecord",
        "this that it what everything mode i im my never offrecord",
    ),
    gate(
        "guardes guarde guardar guardado recuerdes recuerde recordar registres registre registrar \
         registro registrado grabes almacenes memorices anotes apuntes memoria speichern speicher \
         speichere speicherst merkst gespeichert merken merk merke aufzeichnen notieren notiere \
         behalte behalten gedachtnis protokoll retiens retenez retenir retiennes enregistre \
         enregistrez enregistrer enregistres enregistree garde gardez garder gardes memorises \
         memoriser sauvegarde sauvegarder souviens memoire salve salva salvar salvo guarda grave \
         grava gravar lembre lembrar anote anota armazene registe salvare salvarlo salvato salvassi \
         salvi ricordi ricordare ricordarlo ricordartelo memorizzare memorizzarlo memorizzi \
         registrare registrarlo conservare annotare onthouden onthoud opslaan bewaren bewaar sla \
         spara zapisuj zapamietuj kaydetme kaydetmeyin simpan ingat catat yaad",
        "no nicht nichts nie aus ne pas rien sin nada nao non fuera fora borra elimina efface apague \
         apaga cancella niet inte bunu jangan mat",
    ),
    gate(
        "nous nosotros nos noi uns olvida olvidalo vergiss oublie oubliez esqueca esquece dimentica \
         dimenticalo extraoficialmente",
        "entre tra fra unter que che das dass es esto eso isso questo ca cela esta essa questa cette \
         olvidalo dimenticalo extraoficialmente",
    ),
];
/// How far from its cue the other word may be.
const NEAR: usize = 48;

const fn gate(cues: &'static str, others: &'static str) -> (WordList, WordList) {
    (WordList::new(cues), WordList::new(others))
}

pub fn cue_words() -> impl Iterator<Item = &'static [u8]> {
    GATES.iter().flat_map(|(cues, _)| entries(cues.list)).chain(model::cue_words())
}

pub fn find(view: &View, _: Thresholds) -> Vec<Hit> {
    let text = &view.lower[..];
    let (mut hits, mut read) = (Vec::new(), 0);
    for cue in asking(view) {
        hits.extend(markers::label_ending_at(text, cue.span.end).map(Hit::from));
        if cue.span.start >= read && is_promising(text, cue) {
            hits.extend(
                Passage::around(text, cue.span.start).requests(text, &GRAMMAR).map(Hit::from),
            );
            read = cue.span.end + NEAR / 2;
        }
    }
    if hits.is_empty() {
        hits.extend(asking(view).filter_map(|cue| model::request(text, cue)).map(Hit::from));
    }
    hits
}

/// What the model sees of each clause that it would score.
pub fn request_features(text: &[u8]) -> Vec<Features> {
    let view = &View::all(text)[0];
    asking(view).filter_map(|cue| Some(model::read(&view.lower, cue)?.1)).collect()
}

fn asking<'a>(view: &'a View) -> impl Iterator<Item = &'a Cue> {
    view.cues.iter().filter(|cue| cue.may_ask)
}

fn is_promising(text: &[u8], cue: &Cue) -> bool {
    let near = cue.span.start.saturating_sub(NEAR)..text.len().min(cue.span.end + NEAR);
    let (window, at) = (&text[near.clone()], cue.span.start - near.start);
    let goes_on = |byte| !matches!(byte, b'.' | b'!' | b'?');
    let sentence = &window[run_start(window, at, goes_on)..run_end(window, at, goes_on)];
    GATES.iter().filter(|(cues, _)| cues.has(cue.word)).any(|(_, others)| {
        sentence.split(|byte| !byte.is_ascii_lowercase()).any(|word| others.has(word))
    })
}
