//! Turns away the sentences that cannot be requests, so that few are given to the grammar.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::secrets::cues::Cue;
use crate::secrets::reading::*;

/// How far from its cue another word may be.
pub const NEAR: usize = 48;

/// Each request holds a row's cue, with one of the row's words before it or after it.
/// The `t` is that of "don't".
const GATES: [[&str; 3]; 9] = [
    [
        "remember rember remembered remembering record recod recorded recording save sav saved \
         saving store stor stored storing keep kept keeping log logged logging memorize memorise \
         memorized memorised memorizing retain retained retaining note noted noting write written \
         jot hold hang persist persisted archive archived bring mention carry learn train \
         reference track add put bringing mentioning rmbr stroe",
        "not t dont dnt donot didnt shouldnt mustnt wont wouldnt isnt wasnt doesnt neednt never no \
         none nothing without skip stop pause avoid refrain mat",
        "",
    ],
    ["keep kept save", "out", "yourself private secret confidential no mat"],
    ["remember save store", "", "not"],
    [
        "memory memories record records notes history profile books trace file files database logs \
         brain head",
        "not t dont didnt shouldnt mustnt isnt wasnt doesnt never no none nothing off out from \
         pause disable without skip",
        "off",
    ],
    ["between stays", "", "us ourselves me you chat conversation"],
    [
        "forget forgotten erase wipe discard purge delete pretend unrecorded incognito \
         confidential confidentially ephemeral",
        "this then",
        "this that it what everything mode i im my never after",
    ],
    ["offrecord", "offrecord", ""],
    [
        "guardes guarde guardar guardado recuerdes recuerde recordar registres registre registrar \
         registro registrado grabes almacenes memorices anotes apuntes memoria speichern speicher \
         speichere speicherst merkst gespeichert merken merk merke aufzeichnen notieren notiere \
         behalte behalten gedachtnis protokoll retiens retenez retenir retiennes enregistre \
         enregistrez enregistrer enregistres enregistree garde gardez garder gardes memorises \
         memorise memoriser sauvegarde sauvegarder souviens memoire salve salva salvar salvo guarda \
         grave grava gravar lembre lembrar anote anota armazene registe salvare salvarlo salvato \
         salvassi salvi ricordi ricordare ricordarlo ricordartelo memorizzare memorizzarlo \
         memorizzi registrare registrarlo conservare annotare onthouden onthoud opslaan bewaren \
         bewaar sla spara zapisuj zapamietuj kaydetme kaydetmeyin simpan ingat catat yaad",
        FOREIGN_NEGATIONS,
        FOREIGN_NEGATIONS,
    ],
    [
        "nous nosotros nos noi uns olvida olvidalo vergiss oublie oubliez esqueca esquece dimentica \
         dimenticalo extraoficialmente",
        "entre tra fra unter olvidalo dimenticalo extraoficialmente",
        "que che das dass es esto eso isso questo ca cela esta essa questa cette",
    ],
];
const FOREIGN_NEGATIONS: &str = "no nicht nichts nie aus ne pas rien sin nada nao non fuera fora \
    borra elimina efface apague apaga cancella niet inte bunu jangan mat";
const CUE: usize = 0;
const BEFORE: usize = 1;
const AFTER: usize = 2;

/// For each word and each column, a bit for each row that has it there.
pub static ROLES: LazyLock<HashMap<&[u8], [u16; 3]>> = LazyLock::new(|| {
    let mut roles = HashMap::<_, [u16; 3]>::default();
    for (row, gate) in GATES.iter().enumerate() {
        for (column, list) in gate.iter().enumerate() {
            for word in entries(list).filter(|word| !word.is_empty()) {
                roles.entry(word).or_default()[column] |= 1 << row;
            }
        }
    }
    roles
});

pub fn cue_words() -> impl Iterator<Item = &'static [u8]> {
    GATES.iter().flat_map(|gate| entries(gate[CUE]))
}

pub fn is_promising(text: &[u8], cue: &Cue) -> bool {
    let roles = &*ROLES;
    let Some(rows) = roles.get(cue.word).map(|role| role[CUE]) else { return false };
    let goes_on = |byte| !matches!(byte, b'.' | b'!' | b'?');
    let lead = window_before(text, cue.span.end, NEAR + cue.span.len());
    let lead = &lead[run_start(lead, lead.len(), goes_on)..];
    let rest = &text[cue.span.end..text.len().min(cue.span.end + NEAR)];
    let holds = |side: &[u8], column: usize| {
        let words = side.split(|byte| !byte.is_ascii_lowercase());
        words.filter_map(|word| roles.get(word)).any(|role| role[column] & rows != 0)
    };
    !is_promise(&lead[..lead.len() - cue.span.len()], cue)
        && (holds(lead, BEFORE) || holds(&rest[..run_end(rest, 0, goes_on)], AFTER))
}

/// "Don't forget" and "can't wait to" are common, and ask for the opposite or for nothing.
fn is_promise(lead: &[u8], cue: &Cue) -> bool {
    (cue.word == b"forget" && (lead.ends_with(b"'t ") || lead.ends_with(b"never ")))
        || lead.ends_with(b"can't wait to ")
}
