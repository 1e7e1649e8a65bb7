//! A rule in plain words. They are made from the masks, not the text, so they say what will happen.

mod days;
mod times;

pub(crate) use days::weekday_list;

use crate::civil::{Civil, DAY, bits};
use crate::field::{MONTHS, WEEKDAYS};
use crate::parse::UNITS;
use crate::union::Union;
use crate::{Holidays, Interval, JobTrigger, Moment, OnHoliday, Rule};

/// A list's entries beyond this many are counted and not described.
const MOST_DESCRIBED: usize = 8;

/// Says when a rule fires.
pub fn explain(rule: &Rule, holidays: Option<&Holidays>) -> String {
    let mut sentence = describe(rule, holidays.is_some());
    if let Some(clause) = holidays.and_then(holiday_clause) {
        sentence += if matches!(rule, Rule::Union(_)) { "; each " } else { ", " };
        sentence += &clause;
    }
    sentence[..1].make_ascii_uppercase();
    sentence
}

fn describe(rule: &Rule, has_calendar: bool) -> String {
    let of_pattern =
        |pattern| [times::clauses(pattern), days::clauses(pattern, has_calendar)].concat();
    let mut clauses = match rule {
        Rule::Pattern(pattern) => of_pattern(pattern),
        Rule::InZone(rule) => {
            [of_pattern(&rule.pattern), vec![format!("in the zone {}", rule.zone.name)]].concat()
        }
        Rule::Interval(interval) => return interval_clauses(interval).join(", "),
        Rule::Union(union) => return describe_list(union, has_calendar),
        Rule::Never => return "never".into(),
    };
    if !has_calendar && rule.never_fires() {
        clauses.push("which never comes".into());
    }
    clauses.join(", ")
}

fn describe_list(union: &Union, has_calendar: bool) -> String {
    let described = union.rules.iter().take(MOST_DESCRIBED);
    let mut parts: Vec<_> = described.map(|rule| describe(rule, has_calendar)).collect();
    if let more @ 1.. = union.rules.len() - parts.len() {
        parts.push(format!("by {}", counted(more as i64, "more expression")));
    }
    let mut moments: Vec<_> = union.set_times.moments().collect();
    moments.sort_by_key(|&(Moment::Instant(seconds) | Moment::Wall(seconds))| seconds);
    match moments[..] {
        [first, _, _, .., last] => parts.push(format!(
            "at {} set times from {} to {}",
            moments.len(),
            time_and_date(first),
            time_and_date(last)
        )),
        _ => parts.extend(moments.iter().map(|&moment| format!("at {}", time_and_date(moment)))),
    }
    parts.join("; and ")
}

/// Says when a job with this trigger runs.
pub fn explain_trigger(trigger: JobTrigger) -> String {
    match trigger {
        JobTrigger::Reboot => "Once each time the host boots".into(),
        JobTrigger::After(seconds) => {
            format!("{} after the last successful run began", length(seconds))
        }
    }
}

fn time_and_date(moment: Moment) -> String {
    let (Moment::Instant(seconds) | Moment::Wall(seconds)) = moment;
    let zone = if matches!(moment, Moment::Instant(_)) { " UTC" } else { "" };
    let time = clock(seconds.rem_euclid(DAY) as u32);
    format!("{time}{zone} on {}", long_date(&Civil::new(seconds)))
}

fn interval_clauses(interval: &Interval) -> Vec<String> {
    let moment = time_and_date(interval.anchor);
    let Some(period) = interval.period() else { return vec![format!("once, at {moment}")] };
    let length = length(period);
    let single = length.strip_prefix("1 ").filter(|unit| !unit.contains(' '));
    let mut clauses = vec![format!("every {}", single.unwrap_or(&length))];
    if interval.anchor != Moment::Instant(0) {
        clauses.push(format!("counted from {moment}"));
    }
    clauses
}

fn holiday_clause(holidays: &Holidays) -> Option<String> {
    let name = holidays.calendar.name();
    Some(match holidays.policy {
        OnHoliday::Skip => format!("except on holidays ({name})"),
        OnHoliday::Next => format!("moved to the next business day on a holiday ({name})"),
        OnHoliday::Previous => format!("moved to the previous business day on a holiday ({name})"),
        OnHoliday::Only => format!("only on holidays ({name})"),
        OnHoliday::DayAfter => format!("only on the first day after a holiday ({name})"),
        OnHoliday::Run => return None,
    })
}

/// "90 minutes", "2 days", or "3 hours and 20 minutes".
fn length(mut seconds: i64) -> String {
    if let Some(&(size, _, word)) =
        UNITS.iter().find(|unit| seconds % unit.0 == 0 && seconds / unit.0 < 120)
    {
        return counted(seconds / size, word);
    }
    let mut parts = Vec::new();
    for &(size, _, word) in &UNITS[1..] {
        if seconds >= size {
            parts.push(counted(seconds / size, word));
            seconds %= size;
        }
    }
    join(&parts, "and")
}

fn counted(count: i64, word: &str) -> String {
    format!("{count} {word}{}", if count == 1 { "" } else { "s" })
}

/// "02:30", with the seconds if there are any.
pub(crate) fn clock(seconds: u32) -> String {
    let minutes = format!("{:02}:{:02}", seconds / 3600, seconds / 60 % 60);
    if seconds.is_multiple_of(60) { minutes } else { format!("{minutes}:{:02}", seconds % 60) }
}

/// "Sunday 28 March 2027".
pub(crate) fn long_date(date: &Civil) -> String {
    let weekday = WEEKDAYS[((date.month.first_weekday + date.day) % 7) as usize];
    format!(
        "{weekday} {} {} {}",
        date.day + 1,
        MONTHS[date.month.number as usize - 1],
        date.month.year
    )
}

/// "a", "a and b", "a, b and c".
pub(crate) fn join(items: &[String], word: &str) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} {word} {last}", most.join(", ")),
        _ => items.concat(),
    }
}

fn ordinal(number: u32) -> String {
    let suffix = match (number % 10, number / 10 % 10) {
        (_, 1) => "th",
        (1, _) => "st",
        (2, _) => "nd",
        (3, _) => "rd",
        _ => "th",
    };
    format!("{number}{suffix}")
}

/// The values of one field, in order.
struct Values(Vec<u32>);

impl Values {
    fn of(mask: impl Into<u64>, lowest: u32) -> Self {
        Self(bits(mask).map(|bit| bit + lowest).collect())
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn first(&self) -> u32 {
        self.0[0]
    }

    fn last(&self) -> u32 {
        self.0[self.len() - 1]
    }

    /// The distance between neighbours, if there are some and it is always the same.
    fn step(&self) -> Option<u32> {
        let step = self.0.get(1)? - self.first();
        self.0.windows(2).all(|pair| pair[1] - pair[0] == step).then_some(step)
    }

    /// The step, if it also holds from the last value round to the first.
    fn cycle(&self, size: u32) -> Option<u32> {
        self.step().filter(|step| step * self.len() as u32 == size)
    }

    fn runs(&self) -> impl Iterator<Item = &[u32]> {
        self.0.chunk_by(|a, b| a + 1 == *b)
    }

    /// Each value in words, with three or more in a row as "a to b".
    fn listed(&self, show: impl Fn(u32) -> String) -> Vec<String> {
        let words = |run: &[u32]| match *run {
            [first, _, .., last] => vec![format!("{} to {}", show(first), show(last))],
            _ => run.iter().map(|&value| show(value)).collect(),
        };
        self.runs().flat_map(words).collect()
    }
}
