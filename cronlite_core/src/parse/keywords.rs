//! Expressions that begin with `@`.

use std::ops::Range;

use jiff::fmt::temporal::Pieces;

use super::suggestions::nearest_word;
use super::{Dialect, Syntax, parse, parse_duration, trimmed, words};
use crate::civil::{FIRST_YEAR, LAST_WALL, Month};
use crate::problem::quoted;
use crate::{Fix, Interval, Moment, Problem, Rule};

/// Each preset, its fields, and its fields in the croniter dialect if there is a seed.
const PRESETS: [(&str, &str, &str); 7] = [
    ("@hourly", "0 * * * *", "H * * * * H"),
    ("@daily", "0 0 * * *", "H H * * * H"),
    ("@midnight", "0 0 * * *", "H H(0-2) * * * H"),
    ("@weekly", "0 0 * * 0", "H H * * H H"),
    ("@monthly", "0 0 1 * *", "H H H(1-28) * * H"),
    ("@yearly", "0 0 1 1 *", "H H H(1-28) H * H"),
    ("@annually", "0 0 1 1 *", "H H H(1-28) H * H"),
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
    let is_croniter = syntax.dialect == Dialect::Croniter;
    let is_named =
        |preset: &str| preset == name || (is_croniter && preset.eq_ignore_ascii_case(name));
    if let Some((_, fields, hashed)) = PRESETS.iter().find(|preset| is_named(preset.0)) {
        refuse_trailing_text(text, rest)?;
        return match syntax.seed {
            Some(_) if is_croniter => parse(hashed, &Syntax { seconds: true, ..*syntax }),
            _ => parse(fields, &Syntax::default()),
        };
    }
    if syntax.dialect == Dialect::Systemd
        && let Ok(instant @ 0..=LAST_WALL) = name[1..].parse()
    {
        refuse_trailing_text(text, rest)?;
        return interval(Interval::once(Moment::Instant(instant)), keyword, syntax);
    }
    match name {
        "@every" => every(text, rest, syntax),
        "@at" => at(text, rest, syntax),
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

/// Reads the date and time in `text[place]`.
pub(super) fn at(text: &str, place: Range<usize>, syntax: &Syntax) -> Result<Rule, Box<Problem>> {
    interval(Interval::once(moment(text, place.clone())?), place, syntax)
}

pub(super) fn interval(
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
    let refuse = |why: &str, fix| {
        Err(Problem::new("bad_time", place.clone(), format!("{} {why}", quoted(written)), fix))
    };
    let pieces = match Pieces::parse(written) {
        Ok(pieces) if i32::from(pieces.date().year()) >= FIRST_YEAR => pieces,
        _ => {
            let advice = "write it like 2027-03-01T09:00, with seconds and an offset if you wish";
            return refuse("is not a date and time", Fix::advice(advice));
        }
    };
    let (date, time) = (pieces.date(), pieces.time().unwrap_or_default());
    if pieces.time_zone_annotation().is_some() {
        let advice = Fix::advice("give an offset, or set the time zone beside the expression");
        return refuse("names a time zone, which an expression cannot", advice);
    }
    if time.subsec_nanosecond() != 0 {
        let (whole, fraction) = written.split_once(['.', ',']).unwrap_or_default();
        let offset = fraction.trim_start_matches(|char: char| char.is_ascii_digit());
        let fix = Fix::splice(text, &place, &format!("{whole}{offset}"));
        return refuse("has a fraction of a second, and schedules fire on whole seconds", fix);
    }
    let seconds = time.hour() as u32 * 3600 + time.minute() as u32 * 60 + time.second() as u32;
    let wall =
        Month::new(date.year().into(), date.month() as u32).wall(date.day() as u32 - 1, seconds);
    Ok(match pieces.to_numeric_offset() {
        Some(offset) => Moment::Instant(wall - i64::from(offset.seconds())),
        None => Moment::Wall(wall),
    })
}
