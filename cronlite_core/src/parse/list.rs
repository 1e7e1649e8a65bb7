//! A list of expressions and set times, which fires whenever any of them does.

use std::ops::Range;

use super::{Syntax, keywords, parse};
use crate::union::Union;
use crate::{Fix, Interval, Moment, Problem, Rule};

/// The most entries in a list.
pub const MAX_LIST_LENGTH: usize = 10_000;

/// One entry of a list.
#[derive(Clone, Copy, Debug)]
pub enum ListEntry<'a> {
    /// An expression.
    Text(&'a str),
    /// A time, as with `@at`.
    At(Moment),
}

/// Reads a list. A problem comes with the index of the entry at fault, if it is one entry.
pub fn parse_list<'a>(
    entries: impl ExactSizeIterator<Item = ListEntry<'a>>,
    syntax: &Syntax,
) -> Result<Rule, (Option<usize>, Box<Problem>)> {
    const NOWHERE: Range<usize> = 0..0;
    if entries.len() == 0 {
        let advice = Fix::advice("give at least one expression");
        return Err((None, Problem::new("empty_list", NOWHERE, "the list is empty", advice)));
    }
    if entries.len() > MAX_LIST_LENGTH {
        let cause = format!("the list has more than {MAX_LIST_LENGTH} entries");
        let advice = Fix::advice("list fewer, and extend the list as it runs out");
        return Err((None, Problem::new("too_long", NOWHERE, cause, advice)));
    }
    let mut rules = Vec::with_capacity(entries.len());
    for (index, entry) in entries.enumerate() {
        let rule = match entry {
            ListEntry::Text(text) => parse(text, syntax),
            ListEntry::At(moment) => keywords::interval(Interval::once(moment), NOWHERE, syntax),
        };
        rules.push(rule.map_err(|problem| (Some(index), problem))?);
    }
    Ok(Union::of(rules))
}
