//! What a statement is about. training/statements/README.md says what each subject covers.

use serde::{Deserialize, Serialize};

/// In the order of the model's outputs.
const NAMES: [&str; Subject::COUNT] = [
    "allergy",
    "medication",
    "health",
    "diet",
    "transport",
    "schedule",
    "money",
    "identity",
    "home",
    "work",
    "partner",
    "family",
    "pets",
    "style",
    "contact",
    "hobby",
    "taste",
    "people",
    "things",
    "architecture",
    "convention",
    "decision",
];

/// A part of a life or of a project.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject(pub u8);

/// A set of subjects.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subjects(u32);

impl Subject {
    pub const COUNT: usize = 22;
    pub const ALLERGY: Self = Self(0);
    pub const MEDICATION: Self = Self(1);
    pub const HEALTH: Self = Self(2);
    pub const DIET: Self = Self(3);
    pub const STYLE: Self = Self(13);
    pub const ARCHITECTURE: Self = Self(19);
    pub const CONVENTION: Self = Self(20);
    pub const DECISION: Self = Self(21);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    pub fn name(self) -> &'static str {
        NAMES[usize::from(self.0)]
    }

    pub fn is_of_safety(self) -> bool {
        self.0 <= Self::HEALTH.0
    }

    pub fn is_of_a_project(self) -> bool {
        self.0 >= Self::ARCHITECTURE.0
    }
}

impl Subjects {
    pub fn has(self, subject: Subject) -> bool {
        self.0 >> subject.0 & 1 == 1
    }

    pub fn iter(self) -> impl Iterator<Item = Subject> {
        Subject::all().filter(move |&subject| self.has(subject))
    }
}

impl FromIterator<Subject> for Subjects {
    fn from_iter<I: IntoIterator<Item = Subject>>(subjects: I) -> Self {
        Self(subjects.into_iter().fold(0, |bits, subject| bits | 1 << subject.0))
    }
}
