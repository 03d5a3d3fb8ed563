//! The signals whose weighted sum is a passage's match. docs/recall.md explains each.

use std::ops::{Index, IndexMut};

use serde::Deserialize;

macro_rules! signals {
    ($($variant:ident $name:ident),+ $(,)?) => {
        #[derive(Debug, Clone, Copy)]
        pub enum Signal { $($variant),+ }

        pub const NAMES: [&str; COUNT] = [$(stringify!($name)),+];
        pub const COUNT: usize = [$(stringify!($name)),+].len();

        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct Named { $($name: f32),+ }

        impl From<Named> for PerSignal {
            fn from(named: Named) -> Self {
                Self([$(named.$name),+])
            }
        }
    };
}

signals![
    Text text,
    LongText long_text,
    RelatedForms related_forms,
    Window window,
    Thread thread,
    Coverage coverage,
    Nearby nearby,
    Asked asked,
    FirstPerson first_person,
    RareTerms rare_terms,
    Echo echo,
    Speaker speaker,
    OnlySpeaker only_speaker,
    OnDate on_date,
    NearDate near_date,
    MentionsDate mentions_date,
    AnswersWhen answers_when,
    AnswersWhich answers_which,
    AnswersHowMany answers_how_many,
    Name name,
    Brevity brevity,
    AskedSense asked_sense,
    WindowSense window_sense,
    Subject subject,
    SameSubject same_subject,
    NearestWords nearest_words,
    ReplySense reply_sense,
    ReplySubject reply_subject,
    ReplyMeaning reply_meaning,
    Assistant assistant,
    AssistantAsked assistant_asked,
    AssistantGoesOn assistant_goes_on,
    AssistantSubject assistant_subject,
    Tells tells,
    Prefers prefers,
    PrefersTask prefers_task,
    SameQuestion same_question,
    Declines declines,
    Offers offers,
    Meaning meaning,
    AskedMeaning asked_meaning,
    WindowMeaning window_meaning,
    ThreadMeaning thread_meaning,
];

/// One number for each signal: its weight, or its value for a passage.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(from = "Named")]
pub struct PerSignal(pub [f32; COUNT]);

impl PerSignal {
    pub const ZERO: Self = Self([0.0; COUNT]);
}

impl Index<Signal> for PerSignal {
    type Output = f32;

    #[inline]
    fn index(&self, signal: Signal) -> &f32 {
        &self.0[signal as usize]
    }
}

impl IndexMut<Signal> for PerSignal {
    #[inline]
    fn index_mut(&mut self, signal: Signal) -> &mut f32 {
        &mut self.0[signal as usize]
    }
}
