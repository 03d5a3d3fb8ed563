//! Matches rules over words. `english.grammar` explains the notation.
//!
//! A passage has at most 63 words, so a set of places in it is one integer. A rule maps the places
//! where it may start to the places where it then ends.

use std::iter::Peekable;

use foldhash::HashMap;

use crate::secrets::cues::spellings;

/// Bit `n` is the place before word `n`.
pub type Places = u64;

/// Classes of place that the reader of a passage fills in, by their signs.
const SIGNS: [&str; 5] = ["_", ",", "^", "~", "$"];
pub const ANY_WORD: usize = 0;
pub const BREAK: usize = 1;
pub const CLAUSE_START: usize = 2;
pub const NO_SUBJECT: usize = 3;
pub const CLAUSE_END: usize = 4;

enum Node {
    /// Passes over a word of this class.
    Word(usize),
    /// Holds at a place of this class.
    At(usize),
    Rule(usize),
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Optional(Box<Node>),
    Repeated(Box<Node>),
    Unless(Box<Node>),
}

#[derive(Default)]
pub struct Grammar {
    rules: Vec<Node>,
    rule_names: HashMap<&'static str, usize>,
    class_names: HashMap<&'static str, usize>,
    classes_of_word: HashMap<Vec<u8>, Vec<usize>>,
}

impl Grammar {
    /// Panics on a mistake in `sources`, which are part of the program.
    pub fn parse(sources: &[&'static str]) -> Self {
        let mut grammar = Self::default();
        grammar.class_names.extend(SIGNS.into_iter().zip(0..));
        let lines = sources.iter().flat_map(|source| source.lines());
        let code = lines.filter(|line| !line.trim_start().starts_with('#'));
        let mut symbols = code.flat_map(symbols).peekable();
        while let Some(name) = symbols.next() {
            assert_eq!(symbols.next(), Some("="), "after {name}");
            let rule = grammar.choice(&mut symbols, ";");
            grammar.rule_names.insert(name, grammar.rules.len());
            grammar.rules.push(rule);
        }
        grammar
    }

    fn choice(
        &mut self,
        symbols: &mut Peekable<impl Iterator<Item = &'static str>>,
        closing: &str,
    ) -> Node {
        let (mut options, mut steps) = (Vec::new(), Vec::new());
        let only = |mut nodes: Vec<Node>, group: fn(Vec<Node>) -> Node| {
            if nodes.len() == 1 { nodes.remove(0) } else { group(nodes) }
        };
        loop {
            match symbols.next_if(|&symbol| symbol == "|" || symbol == closing) {
                None => steps.push(self.step(symbols)),
                Some(symbol) => {
                    options.push(only(std::mem::take(&mut steps), Node::Sequence));
                    if symbol == closing {
                        return only(options, Node::Choice);
                    }
                }
            }
        }
    }

    fn step(&mut self, symbols: &mut Peekable<impl Iterator<Item = &'static str>>) -> Node {
        match symbols.next().expect("a rule ends in a semicolon") {
            "(" => self.choice(symbols, ")"),
            "[" => Node::Optional(Box::new(self.choice(symbols, "]"))),
            "{" => Node::Repeated(Box::new(self.choice(symbols, "}"))),
            "!" => Node::Unless(Box::new(self.step(symbols))),
            sign @ ("^" | "~" | "$") => Node::At(self.class_names[sign]),
            name if name.starts_with(char::is_uppercase) => Node::Rule(self.rule_names[name]),
            words => Node::Word(self.class(words)),
        }
    }

    fn class(&mut self, words: &'static str) -> usize {
        let next = self.class_names.len();
        let class = *self.class_names.entry(words).or_insert(next);
        if class == next {
            for spelling in words.split('/').flat_map(|word| spellings(word.as_bytes())) {
                self.classes_of_word.entry(spelling).or_default().push(class);
            }
        }
        class
    }

    /// For each class, the places before its words.
    pub fn classify<'a>(&self, words: impl Iterator<Item = &'a [u8]>) -> Vec<Places> {
        let mut classes = vec![0; self.class_names.len()];
        for (place, word) in words.enumerate() {
            for &class in self.classes_of_word.get(word).into_iter().flatten() {
                classes[class] |= 1 << place;
            }
        }
        classes
    }

    /// Where the rule called `name` ends, if it starts at one of `starts`.
    pub fn ends(&self, name: &str, classes: &[Places], starts: Places) -> Places {
        let known = vec![(0, 0); self.rules.len()];
        Walk { rules: &self.rules, classes, known }
            .follow(&self.rules[self.rule_names[name]], starts)
    }
}

struct Walk<'a> {
    rules: &'a [Node],
    classes: &'a [Places],
    /// For each rule, where it last started and ended. Many options open with the same rule.
    known: Vec<(Places, Places)>,
}

impl Walk<'_> {
    #[inline]
    fn follow(&mut self, node: &Node, from: Places) -> Places {
        match node {
            Node::Word(class) => (from & self.classes[*class]) << 1,
            Node::At(class) => from & self.classes[*class],
            _ => self.follow_group(node, from),
        }
    }

    fn follow_group(&mut self, node: &Node, from: Places) -> Places {
        match node {
            Node::Word(_) | Node::At(_) => self.follow(node, from),
            &Node::Rule(rule) => {
                if self.known[rule].0 != from {
                    self.known[rule] = (from, self.follow(&self.rules[rule], from));
                }
                self.known[rule].1
            }
            Node::Sequence(steps) => {
                let step = |at, step| Some(self.follow(step, at)).filter(|&next| next != 0);
                steps.iter().try_fold(from, step).unwrap_or(0)
            }
            Node::Choice(options) => {
                options.iter().fold(0, |all, one| all | self.follow(one, from))
            }
            Node::Optional(inner) => from | self.follow(inner, from),
            Node::Repeated(inner) => {
                let (mut reached, mut new) = (from, from);
                while new != 0 {
                    new = self.follow(inner, new) & !reached;
                    reached |= new;
                }
                reached
            }
            Node::Unless(inner) if self.follow(inner, from) == 0 => from,
            Node::Unless(inner) => {
                each(from).map(|place| 1 << place).filter(|&at| self.follow(inner, at) == 0).sum()
            }
        }
    }
}

/// The places in a set, in order.
pub fn each(mut places: Places) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (places != 0).then(|| places.trailing_zeros() as usize)?;
        places &= places - 1;
        Some(first)
    })
}

fn symbols(line: &str) -> impl Iterator<Item = &str> {
    let is_mark = |character| "()[]{}|!;".contains(character);
    line.split_whitespace().flat_map(move |piece| piece.split_inclusive(is_mark)).flat_map(
        move |piece| {
            let (word, mark) = piece.split_at(piece.trim_end_matches(is_mark).len());
            [word, mark].into_iter().filter(|symbol| !symbol.is_empty())
        },
    )
}
