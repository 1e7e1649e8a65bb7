//! Which fields an expression has, in each dialect.

use std::ops::Range;

use super::fields::{Reader, Term};
use super::{Dialect, Syntax, field_errors, words};
use crate::{Field, Fix, Problem, Rule};

/// Reads the fields in `text[place]`.
pub(super) fn read(
    text: &str,
    place: Range<usize>,
    syntax: &Syntax,
    on_term: &mut dyn FnMut(Term),
) -> Result<Rule, Box<Problem>> {
    let count = words(text, place.clone()).count();
    let word = |index: usize| words(text, place.clone()).nth(index).unwrap_or_default();
    let (has_seconds, has_year) = match (syntax.dialect, count) {
        (Dialect::Cron, 5) => (false, false),
        (Dialect::Cron | Dialect::Quartz, 6) => (true, false),
        (Dialect::Quartz, 7) => (true, true),
        (Dialect::Aws, 6) => (false, true),
        _ => return Err(wrong_count(text, &place, count, syntax.dialect)),
    };
    let pattern = Reader::new(
        &text.as_bytes()[..place.end],
        place.start,
        syntax.dialect,
        syntax.seed,
        on_term,
    )
    .pattern(has_seconds, has_year)
    .map_err(|mistake| {
        field_errors::describe(&mistake, &text[..place.end], &text[place.end..], syntax.dialect)
    })?;
    if has_seconds && !syntax.seconds && (syntax.dialect == Dialect::Cron || pattern.seconds != 1) {
        let fix = match syntax.dialect {
            Dialect::Cron if pattern.seconds.is_power_of_two() => Fix::splice(text, &word(0), ""),
            Dialect::Cron => Fix::advice("use five fields, beginning with the minute"),
            _ => Fix::splice(text, &word(0), "0"),
        };
        return Err(Problem::new(
            "seconds_not_allowed",
            word(0),
            "a field of seconds is not allowed here",
            fix,
        )
        .in_field(Field::Second));
    }
    if syntax.dialect != Dialect::Cron {
        let day = 2 + usize::from(has_seconds);
        check_question_mark(text, word(day), word(day + 2), syntax.dialect)?;
    }
    Ok(Rule::Pattern(pattern))
}

fn check_question_mark(
    text: &str,
    day: Range<usize>,
    weekday: Range<usize>,
    dialect: Dialect,
) -> Result<(), Box<Problem>> {
    let (field, place, fix) = match (&text[day.clone()], &text[weekday.clone()]) {
        ("?", "?") => (Field::DayOfMonth, day.clone(), Fix::splice(text, &day, "*")),
        ("?", _) | (_, "?") => return Ok(()),
        (_, "*") => (Field::DayOfWeek, weekday.clone(), Fix::splice(text, &weekday, "?")),
        ("*", _) => (Field::DayOfMonth, day.clone(), Fix::splice(text, &day, "?")),
        _ => (Field::DayOfWeek, weekday, Fix::advice("keep one of them, and put '?' in the other")),
    };
    let cause =
        format!("the {} dialect needs '?' in exactly one of the two day fields", dialect.name());
    Err(Problem::new("day_fields", place, cause, fix).in_field(field))
}

fn wrong_count(text: &str, place: &Range<usize>, count: usize, dialect: Dialect) -> Box<Problem> {
    let (fewest, most, shape) = match dialect {
        Dialect::Cron => (
            5,
            6,
            "use five (minute, hour, day of the month, month, weekday), or six with seconds first",
        ),
        Dialect::Quartz => (
            6,
            7,
            "the quartz dialect takes second, minute, hour, day of the month, month, weekday and perhaps a year",
        ),
        Dialect::Aws => {
            (6, 6, "the aws dialect takes minute, hour, day of the month, month, weekday and year")
        }
    };
    let cause = match count {
        0 => "the expression is empty".into(),
        1 => "the expression has only 1 field".into(),
        _ if count < fewest => format!("the expression has only {count} fields"),
        _ => format!("the expression has {count} fields, which is too many"),
    };
    let extra = words(text, place.clone()).nth(most).map_or(place.end, |word| word.start);
    Problem::new("field_count", extra..place.end, cause, Fix::advice(shape))
}
