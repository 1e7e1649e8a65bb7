//! Errors and warnings: what is wrong with a text, where, and how to fix it.

use std::fmt;
use std::ops::Range;

use crate::Field;

/// An error or a warning about an expression or a duration.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// A stable name for the kind of problem.
    pub code: &'static str,
    /// The field at fault, if it is one field.
    pub field: Option<Field>,
    /// The bytes of the text at fault.
    pub place: Range<usize>,
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub fix: Fix,
}

/// How to fix a problem.
#[derive(Clone, Debug, PartialEq)]
pub enum Fix {
    /// The whole text, corrected.
    Replace(String),
    /// Advice, where the right text is not known.
    Advice(String),
}

impl Fix {
    pub(crate) fn advice(advice: impl Into<String>) -> Self {
        Self::Advice(advice.into())
    }

    /// `text` with `place` replaced.
    pub(crate) fn splice(text: &str, place: &Range<usize>, with: &str) -> Self {
        Self::Replace(format!("{}{with}{}", &text[..place.start], &text[place.end..]).trim().into())
    }
}

impl Problem {
    pub(crate) fn new(
        code: &'static str,
        place: Range<usize>,
        cause: impl Into<String>,
        fix: Fix,
    ) -> Box<Self> {
        Box::new(Self { code, field: None, place, cause: cause.into(), fix })
    }

    pub(crate) fn in_field(mut self: Box<Self>, field: Field) -> Box<Self> {
        self.field = Some(field);
        self
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.fix {
            Fix::Replace(text) => write!(out, "{}; did you mean '{}'?", self.cause, one_line(text)),
            Fix::Advice(advice) => write!(out, "{}; {advice}", self.cause),
        }
    }
}

impl std::error::Error for Problem {}

/// A user's text as a message may show it: quoted, short and free of control characters.
pub(crate) fn quoted(text: &str) -> String {
    let cut = text.char_indices().nth(40).map_or(text.len(), |(at, _)| at);
    format!("'{}{}'", one_line(&text[..cut]), if cut < text.len() { "..." } else { "" })
}

fn one_line(text: &str) -> String {
    text.replace(|char: char| char.is_control() || matches!(char, '\u{2028}' | '\u{2029}'), " ")
}

/// Why a search failed. Finding no firing is not a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchError {
    /// The answer depends on this year, which the calendar does not know.
    CalendarExhausted(i32),
    /// An [`OffsetSource`](crate::OffsetSource) failed.
    ZoneFailed,
    /// Counting a list would mean visiting more than [`MAX_FIRINGS`](crate::MAX_FIRINGS) firings.
    TooManyToMerge,
}

pub(crate) type SearchResult<T> = Result<T, SearchError>;
