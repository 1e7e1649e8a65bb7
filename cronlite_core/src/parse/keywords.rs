//! Expressions that begin with `@`.

use std::ops::Range;

use jiff::fmt::temporal::Pieces;

use super::suggestions::nearest_word;
use super::{Syntax, parse, parse_duration, trimmed, words};
use crate::civil::{FIRST_YEAR, Month};
use crate::problem::quoted;
use crate::{Fix, Interval, Moment, Problem, Rule};

const PRESETS: [(&str, &str); 7] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
];

/// Keywords that other schedulers have, or that people try.
const OTHER_SCHEDULERS_KEYWORDS: [(&str, &str); 6] = [
    ("@minutely", "* * * * *"),
    ("@every_minute", "* * * * *"),
    ("@secondly", "* * * * * *"),
    ("@every_second", "* * * * * *"),
    ("@quarterly", "0 0 1 */3 *"),
    ("@fortnightly", "@every 2w"),
];

/// An expression that depends on what happens to a job, so that only the agent can follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobTrigger {
    /// Once for each boot.
    Reboot,
    /// This many seconds after the last success began.
    After(i64),
}

/// Reads `@reboot` or `@after`; gives `None` for any other text.
pub fn job_trigger(text: &str) -> Result<Option<JobTrigger>, Box<Problem>> {
    let (keyword, rest) = split(text, 0..text.len());
    match &text[keyword] {
        "@reboot" => refuse_trailing_text(text, rest).map(|()| Some(JobTrigger::Reboot)),
        "@after" => whole_seconds(text, rest).map(|seconds| Some(JobTrigger::After(seconds))),
        _ => Ok(None),
    }
}

pub(super) fn read(text: &str, place: Range<usize>, syntax: &Syntax) -> Result<Rule, Box<Problem>> {
    let (keyword, rest) = split(text, place);
    let name = &text[keyword.clone()];
    if let Some((_, fields)) = PRESETS.iter().find(|preset| preset.0 == name) {
        refuse_trailing_text(text, rest)?;
        return parse(fields, &Syntax::default());
    }
    match name {
        "@every" => every(text, rest, syntax),
        "@at" => interval(Interval::once(moment(text, rest)?), keyword, syntax),
        "@reboot" | "@after" => {
            let cause = format!("{name} has no times of its own, so only a job can have it");
            Err(Problem::new("job_only", keyword, cause, Fix::advice("use fields or @every here")))
        }
        _ => {
            let lower = name.to_ascii_lowercase();
            let known =
                PRESETS.iter().map(|preset| preset.0).chain(["@every", "@at", "@reboot", "@after"]);
            let foreign = OTHER_SCHEDULERS_KEYWORDS
                .iter()
                .find(|entry| entry.0 == lower)
                .map(|entry| entry.1);
            let fix = match foreign.or_else(|| nearest_word(&lower, known)) {
                Some(meant) => Fix::splice(text, &keyword, meant),
                None => {
                    Fix::advice("use @hourly, @daily, @weekly, @monthly, @yearly, @every or @at")
                }
            };
            Err(Problem::new(
                "unknown_preset",
                keyword,
                format!("there is no preset {}", quoted(name)),
                fix,
            ))
        }
    }
}

/// Reads the period in `text[place]`.
pub(super) fn every(
    text: &str,
    place: Range<usize>,
    syntax: &Syntax,
) -> Result<Rule, Box<Problem>> {
    let period = whole_seconds(text, place.clone())?;
    if period < 60 && !syntax.seconds {
        let fix = Fix::splice(text, &place, "1m");
        return Err(Problem::new(
            "seconds_not_allowed",
            place,
            "a period under a minute is not allowed here",
            fix,
        ));
    }
    interval(Interval { anchor: syntax.anchor, period }, place, syntax)
}

fn interval(
    interval: Interval,
    place: Range<usize>,
    syntax: &Syntax,
) -> Result<Rule, Box<Problem>> {
    if syntax.moves_days {
        let cause = "@every and @at cannot be moved to another day by a calendar";
        return Err(Problem::new(
            "cannot_move",
            place,
            cause,
            Fix::advice("use fields, or on_holiday 'skip'"),
        ));
    }
    Ok(Rule::Interval(interval))
}

/// The first word, and what follows it.
fn split(text: &str, place: Range<usize>) -> (Range<usize>, Range<usize>) {
    let keyword = words(text, place.clone()).next().unwrap_or_default();
    let rest = trimmed(text, keyword.end..place.end);
    (keyword, rest)
}

fn refuse_trailing_text(text: &str, rest: Range<usize>) -> Result<(), Box<Problem>> {
    if rest.is_empty() {
        return Ok(());
    }
    let cause = format!("nothing may follow the preset, but {} does", quoted(&text[rest.clone()]));
    Err(Problem::new("trailing_text", rest.clone(), cause, Fix::splice(text, &rest, "")))
}

fn whole_seconds(text: &str, place: Range<usize>) -> Result<i64, Box<Problem>> {
    let written = &text[place.clone()];
    let refuse = |cause: String, fix| Err(Problem::new("bad_duration", place.clone(), cause, fix));
    if written.is_empty() {
        return refuse("a duration is missing".into(), Fix::advice("add one, such as 90m or 24h"));
    }
    let seconds = parse_duration(written).map_err(|mut problem| {
        problem.place = place.start + problem.place.start..place.start + problem.place.end;
        if let Fix::Replace(corrected) = &problem.fix {
            problem.fix = Fix::splice(text, &place, corrected);
        }
        problem
    })?;
    if !written.ends_with(char::is_alphabetic) {
        return refuse(
            format!("{} lacks a unit", quoted(written)),
            Fix::advice("add s, m, h, d or w"),
        );
    }
    if seconds < 1.0 || seconds.fract() != 0.0 {
        return refuse(
            format!("{} is not a whole number of seconds above zero", quoted(written)),
            Fix::advice("use 1s or more"),
        );
    }
    Ok(seconds as i64)
}

fn moment(text: &str, place: Range<usize>) -> Result<Moment, Box<Problem>> {
    let written = &text[place.clone()];
    let read = || {
        let pieces = Pieces::parse(written).ok()?;
        let (date, time) = (pieces.date(), pieces.time().unwrap_or_default());
        let usable = i32::from(date.year()) >= FIRST_YEAR
            && time.subsec_nanosecond() == 0
            && pieces.time_zone_annotation().is_none();
        let seconds = time.hour() as u32 * 3600 + time.minute() as u32 * 60 + time.second() as u32;
        let wall = Month::new(date.year().max(1).into(), date.month() as u32)
            .wall(date.day() as u32 - 1, seconds);
        usable.then(|| match pieces.to_numeric_offset() {
            Some(offset) => Moment::Instant(wall - i64::from(offset.seconds())),
            None => Moment::Wall(wall),
        })
    };
    read().ok_or_else(|| {
        let advice =
            Fix::advice("write it like 2027-03-01T09:00, with seconds and an offset if you wish");
        Problem::new(
            "bad_time",
            place.clone(),
            format!("{} is not a date and time", quoted(written)),
            advice,
        )
    })
}
