//! From text to a [`Rule`].

mod common_forms;
mod duration;
mod extensions;
mod field_errors;
mod fields;
mod keywords;
mod layout;
mod masks;
mod suggestions;

use std::ops::Range;

pub use duration::parse_duration;
pub(crate) use duration::{UNITS, compact_duration};
pub(crate) use fields::Term;
pub use keywords::{JobTrigger, job_trigger};

use crate::{Fix, Moment, Problem, Rule};

/// The longest expression, in bytes.
const MAX_LENGTH: usize = 4096;

/// Which scheduler's reading of the fields to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// Five fields, or six with seconds first. Sunday is 0 or 7.
    #[default]
    Cron,
    /// Seconds first, and perhaps a year last. Sunday is 1.
    Quartz,
    /// No seconds, and the year last. Sunday is 1.
    Aws,
}

impl Dialect {
    /// Each dialect under its public name.
    pub const NAMED: [(&str, Self); 3] =
        [("cron", Self::Cron), ("quartz", Self::Quartz), ("aws", Self::Aws)];

    pub(crate) fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    /// The lowest number that means Sunday.
    #[inline(always)]
    pub(crate) fn sunday(self) -> u32 {
        u32::from(self != Self::Cron)
    }
}

/// All that decides the meaning of a text.
#[derive(Clone, Copy, Debug)]
pub struct Syntax {
    /// How to read the fields.
    pub dialect: Dialect,
    /// Whether a schedule may name seconds.
    pub seconds: bool,
    /// What `H` and `~` pick their values from; see [`seed_from`].
    pub seed: Option<u64>,
    /// What `@every` counts from.
    pub anchor: Moment,
    /// Whether a calendar will move firings to other days, which only fields allow.
    pub moves_days: bool,
}

impl Default for Syntax {
    fn default() -> Self {
        Self {
            dialect: Dialect::Cron,
            seconds: true,
            seed: None,
            anchor: Moment::Instant(0),
            moves_days: false,
        }
    }
}

/// A seed from a name, by FNV-1a. Changing it would move every job that uses `H`.
pub fn seed_from(name: &[u8]) -> u64 {
    name.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

/// Reads an expression.
#[inline(always)]
pub fn parse(text: &str, syntax: &Syntax) -> Result<Rule, Box<Problem>> {
    parse_then(
        text,
        syntax,
        #[inline(always)]
        |rule| rule,
    )
}

/// Parses and calls `then`. In a loop this lets the compiler keep a common rule in
/// registers.
#[inline(always)]
pub fn parse_then<T>(
    text: &str,
    syntax: &Syntax,
    then: impl FnOnce(Rule) -> T,
) -> Result<T, Box<Problem>> {
    if syntax.dialect == Dialect::Cron
        && let Some(pattern) = common_forms::read(text.as_bytes(), syntax.seconds)
    {
        return Ok(then(Rule::Pattern(pattern)));
    }
    parse_any(text, syntax).map(then)
}

#[inline(never)]
fn parse_any(text: &str, syntax: &Syntax) -> Result<Rule, Box<Problem>> {
    read(text, syntax, &mut |_| ())
        .map_err(|problem| suggestions::best_explanation(problem, text, syntax))
}

/// Reads an expression, calling `on_term` for each value, range or step in its fields.
pub(crate) fn read(
    text: &str,
    syntax: &Syntax,
    on_term: &mut dyn FnMut(Term),
) -> Result<Rule, Box<Problem>> {
    if text.len() > MAX_LENGTH {
        let cause =
            format!("the expression is {} bytes long, and the limit is {MAX_LENGTH}", text.len());
        return Err(Problem::new(
            "too_long",
            0..0,
            cause,
            Fix::advice("use ranges and steps in place of lists"),
        ));
    }
    let place = trimmed(text, 0..text.len());
    if text[place.clone()].starts_with('@') {
        return keywords::read(text, place, syntax);
    }
    if let Some(period) = argument_of("rate(", text, syntax.dialect) {
        return keywords::every(text, period, syntax);
    }
    layout::read(text, fields_in(text, syntax.dialect), syntax, on_term)
}

/// Where the fields are: all of the text, or what AWS wraps in `cron(...)`.
pub(crate) fn fields_in(text: &str, dialect: Dialect) -> Range<usize> {
    argument_of("cron(", text, dialect).unwrap_or_else(|| trimmed(text, 0..text.len()))
}

fn argument_of(call: &str, text: &str, dialect: Dialect) -> Option<Range<usize>> {
    let place = (dialect == Dialect::Aws).then(|| trimmed(text, 0..text.len()))?;
    text[place.clone()].strip_prefix(call)?.strip_suffix(')')?;
    Some(trimmed(text, place.start + call.len()..place.end - 1))
}

/// `place` without the blanks at its ends.
fn trimmed(text: &str, place: Range<usize>) -> Range<usize> {
    let start = place.end - text[place.clone()].trim_ascii_start().len();
    start..start + text[place].trim_ascii().len()
}

/// Where each blank-separated word of `text[place]` is.
pub(crate) fn words(text: &str, place: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    text[place].split_ascii_whitespace().map(|word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        start..start + word.len()
    })
}
