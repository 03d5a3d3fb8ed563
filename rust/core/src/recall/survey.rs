//! The first pass: finds the candidates, and the signals that are cheap enough for them all.

use fixedbitset::FixedBitSet;

use super::cues::Marks;
use super::dates::Period;
use super::dense::{Dense, Meaning};
use super::index::RecallIndex;
use super::lexical::Lexical;
use super::likeness::Likeness;
use super::manner::share;
use super::query::Query;
use super::signals::Signal;
use super::speakers;
use super::threads::NONE;
use crate::mirror::View;

/// From this cosine on, two texts seldom share a subject by chance.
const SAME_SUBJECT: f32 = 0.4;

/// What brings each BM25 to a range of 0 to 1.
#[derive(Default)]
pub struct Scales {
    pub text: f32,
    pub window: f32,
    pub thread: f32,
}

/// The highest of the scores that count, or 0. Few are asked whether they do.
fn highest(scores: &[f32], counts: impl Fn(usize) -> bool) -> f32 {
    const BLOCK: usize = 64;
    let mut best = 0.0;
    for (start, block) in (0..).step_by(BLOCK).zip(scores.chunks(BLOCK)) {
        // Unlike `any`, this vectorises.
        if block.iter().fold(false, |is_higher, &score| is_higher | (score > best)) {
            for (id, &score) in (start..).zip(block) {
                best = if score > best && counts(id) { score } else { best };
            }
        }
    }
    best
}

/// One query's view of the passages.
pub struct Survey<'a> {
    pub index: &'a RecallIndex,
    pub query: &'a Query<'a>,
    pub lexical: Lexical<'a>,
    /// By the embedder, and by the word table.
    pub dense: Option<Dense>,
    pub likeness: Option<Likeness<'a>>,
    /// The candidates that only the word table has brought.
    pub guesses: FixedBitSet,
    pub scales: Scales,
}

impl<'a> Survey<'a> {
    pub fn new(
        index: &'a RecallIndex,
        query: &'a Query<'a>,
        meaning: Option<&Meaning<'_>>,
        view: &'a View<'_, '_>,
    ) -> Self {
        let lexical = Lexical::new(index, query, view.gate());
        let dense = meaning.map(|meaning| Dense::new(index, meaning, view));
        let probe = query.intent.probe.as_ref();
        let likeness = probe.map(|probe| Likeness::new(index, probe, view.gate()));
        let (guesses, scales) =
            (FixedBitSet::with_capacity(index.passages.len()), Scales::default());
        let mut survey = Self { index, query, lexical, dense, likeness, guesses, scales };
        survey.enter_wordless();
        survey.enter_guesses(view);
        survey.lexical.score_relatives(query);
        survey.scales = survey.find_scales(view);
        survey
    }

    /// Adds the passages that match in meaning, or were said on a day or in a month named.
    fn enter_wordless(&mut self) {
        for id in self.dense.iter().flat_map(Dense::matches) {
            self.lexical.enter(id);
        }
        let era = &self.index.era;
        let may_hold = |period: &&Period| {
            period.is_precise && period.seconds.start <= era.end && era.start < period.seconds.end
        };
        let periods: Vec<_> = self.query.periods.iter().filter(may_hold).collect();
        if periods.is_empty() {
            return;
        }
        for (id, time) in (0..).zip(&self.index.times) {
            if periods.iter().any(|period| period.seconds.contains(time)) {
                self.lexical.enter(id);
            }
        }
    }

    fn enter_guesses(&mut self, view: &View<'_, '_>) {
        for id in self.likeness.iter().flat_map(|likeness| likeness.nearest(view)) {
            let was_candidate = self.lexical.candidates.put(id as usize);
            self.guesses.set(id as usize, !was_candidate);
        }
    }

    /// The best text in scope gets 1. The best window and the best thread get as much as the best
    /// text that has surroundings, so that a weak conversation does not rival a strong fact.
    fn find_scales(&self, view: &View<'_, '_>) -> Scales {
        let Lexical { candidates, texts, windows, threads, .. } = &self.lexical;
        let admits = |id: usize| view.admits(self.index.passages[id].slot as usize);
        let thread_of = |id: usize| self.index.setting(id as u32).thread;
        let (text, window) = (highest(texts, admits), highest(windows, admits));
        let surrounded = highest(&texts[..windows.len()], |id| thread_of(id) != NONE && admits(id));
        let (mut thread, best_of_all) = (0.0, highest(threads, |_| true));
        for id in candidates.ones() {
            if thread == best_of_all {
                break;
            }
            let its = threads.get(thread_of(id) as usize);
            thread = *its.filter(|&&its| its > thread && admits(id)).unwrap_or(&thread);
        }
        let top = if text > 0.0 { surrounded / text } else { 1.0 };
        let scale = |to: f32, best: f32| if best > 0.0 { to / best } else { 0.0 };
        Scales { text: scale(1.0, text), window: scale(top, window), thread: scale(top, thread) }
    }

    /// The BM25 of its text, window and thread. A fact is its own window and thread, so that it
    /// competes fairly.
    #[inline(always)]
    pub fn keywords(&self, id: u32) -> [f32; 3] {
        let text = self.lexical.texts[id as usize] * self.scales.text;
        match self.lexical.threads.get(self.index.setting(id).thread as usize) {
            Some(thread) => [
                text,
                self.lexical.windows[id as usize] * self.scales.window,
                thread * self.scales.thread,
            ],
            None => [text; 3],
        }
    }

    #[inline(always)]
    pub fn related_forms(&self, id: u32) -> Option<f32> {
        Some((self.lexical.related(id)? * self.scales.text).min(1.0))
    }

    pub fn sense(&self, id: u32) -> f32 {
        self.likeness.as_ref().map_or(0.0, |likeness| likeness.sense(id))
    }

    pub fn subject(&self, id: u32) -> f32 {
        self.likeness.as_ref().map_or(0.0, |likeness| likeness.subject(id))
    }

    /// This and the next four give `note` their signals. Those that they leave out are 0.
    #[inline(always)]
    pub fn meaning_signals(&self, id: u32, mut note: impl FnMut(Signal, f32)) {
        if let Some(dense) = &self.dense {
            // Where a vector is lacking, keywords stand in for it.
            let [text, window, _] = self.keywords(id);
            let own = dense.passage(id).unwrap_or(text);
            let around = dense.best_of(self.index.window(id));
            note(Signal::Meaning, own);
            note(Signal::WindowMeaning, around.unwrap_or(window));
            note(Signal::ThreadMeaning, dense.thread(self.index.setting(id).thread).unwrap_or(own));
        }
    }

    #[inline(always)]
    pub fn table_signals(&self, id: u32, mut note: impl FnMut(Signal, f32)) {
        let (manner, intent) = (self.index.manner(id), &self.query.intent);
        let assistant = f32::from(manner.is_assistant);
        let subject = self.likeness.as_ref().map_or(0.0, |likeness| likeness.subjects[id as usize]);
        note(Signal::Subject, subject);
        note(
            Signal::SameSubject,
            if subject > SAME_SUBJECT { subject - SAME_SUBJECT } else { 0.0 },
        );
        note(Signal::AssistantSubject, assistant * subject);
        note(Signal::Assistant, assistant);
        note(Signal::AssistantAsked, assistant * f32::from(intent.asks_assistant));
        note(Signal::AssistantGoesOn, assistant * intent.goes_on);
        note(Signal::Tells, share(manner.tells));
        note(Signal::Prefers, share(manner.prefers));
        note(Signal::PrefersTask, share(manner.prefers) * intent.is_task);
        note(Signal::Declines, share(manner.declines));
        note(Signal::Offers, share(manner.offers));
    }

    #[inline(always)]
    pub fn speaker_signals(&self, id: u32, mut note: impl FnMut(Signal, f32)) {
        let speaker = speakers::named(self.index.setting(id).speaker);
        let is_theirs = f32::from(match (speaker, self.query.first_speakers) {
            (Some(speaker), &[only]) => speaker == only,
            (Some(speaker), several) => several.contains(&speaker),
            // A fact that nobody said is a speaker's if it names them.
            (None, _) => {
                self.index.passages[id as usize].stands_alone()
                    && self.lexical.terms_among(id, self.query.names) != 0
            }
        });
        note(Signal::Speaker, is_theirs);
        note(Signal::OnlySpeaker, if self.query.names_one_speaker { is_theirs } else { 0.0 });
    }

    #[inline(always)]
    pub fn date_signals(&self, id: u32, mut note: impl FnMut(Signal, f32)) {
        if self.query.periods.is_empty() {
            return;
        }
        let said = self.index.times[id as usize];
        let (mut is_on, mut nearness, mut mentions) = (false, 0f32, false);
        for period in &self.query.periods {
            is_on |= period.seconds.contains(&said);
            nearness = nearness.max(period.nearness(said));
            mentions |= self.index.mentions[id as usize].meet(period, said, &self.query.zone);
        }
        note(Signal::OnDate, is_on.into());
        note(Signal::NearDate, nearness);
        note(Signal::MentionsDate, mentions.into());
    }

    #[inline(always)]
    pub fn wording_signals(&self, marks: Marks, mut note: impl FnMut(Signal, f32)) {
        let wanted = self.query.wanted;
        note(Signal::AnswersWhen, (wanted.time & marks.has(Marks::TIME_WORD)).into());
        note(Signal::AnswersWhich, (wanted.name & marks.has(Marks::NAME)).into());
        note(Signal::AnswersHowMany, (wanted.number & marks.has(Marks::NUMBER)).into());
        // This tells news from small talk. It says nothing of a fact, and would outweigh which
        // of two equal facts is the newer.
        if !marks.has(Marks::STANDS_ALONE) {
            note(Signal::Name, marks.has(Marks::NAME).into());
        }
    }
}
