//! What is legal in an expression but likely to surprise.

use crate::Field::{DayOfMonth, DayOfWeek, Hour, Minute, Month, Second, Year};
use crate::explain::{join, weekday_list};
use crate::parse::{Layout, Term, compact_duration, fields_in, read, words};
use crate::pattern::{ALL_DAYS, ALL_HOURS, ALL_SIXTY, ALL_WEEKDAYS};
use crate::problem::quoted;
use crate::{Dialect, Field, Fix, Pattern, Problem, Rule, Syntax};

const NEVER_FIRES: &str = "no date matches these fields, so the schedule never fires";
const CHECK_THE_DATE: &str = "check the day, month and year against each other";

/// The warnings for an expression that parses, in the order of its text.
pub fn warnings(text: &str, syntax: &Syntax) -> Vec<Problem> {
    let mut terms = Vec::new();
    let Ok(rule) = read(text, syntax, Some(&mut terms)) else { return Vec::new() };
    let place = fields_in(text, syntax.dialect);
    for term in &mut terms {
        term.place = place.start + term.place.start..place.start + term.place.end;
    }
    let (pattern, fields) = match (&rule, syntax.dialect.fields(words(text, place.clone()).count()))
    {
        (Rule::Pattern(pattern), Some(fields)) => (pattern, fields),
        // A systemd expression. Its grammar has none of the other traps.
        _ if rule.never_fires() => {
            let problem =
                Problem::new("never_fires", place, NEVER_FIRES, Fix::advice(CHECK_THE_DATE));
            return vec![*problem.in_field(DayOfMonth)];
        }
        _ => return Vec::new(),
    };
    let check = WarningCheck { text, syntax, pattern, layout: Layout { text, place, fields } };
    let mut found: Vec<_> = terms.iter().filter_map(|term| check.step(term)).collect();
    found.extend(if rule.never_fires() { Some(check.never()) } else { check.short_months() });
    found.extend(
        [
            check.day_fields(),
            check.every_minute(),
            check.quartz(),
            check.aws(),
            check.croniter(),
            check.no_seed(&terms),
        ]
        .into_iter()
        .flatten(),
    );
    found.sort_by_key(|problem| problem.place.start);
    found.into_iter().map(|problem| *problem).collect()
}

struct WarningCheck<'a> {
    text: &'a str,
    syntax: &'a Syntax,
    pattern: &'a Pattern,
    layout: Layout<'a>,
}

impl WarningCheck<'_> {
    fn written(&self, field: Field) -> &str {
        self.layout.written(field)
    }

    /// Whether it is six fields in the default dialect, where another may have been meant.
    fn is_cron_with_seconds(&self) -> bool {
        self.syntax.dialect == Dialect::Cron && self.layout.fields.len() == 6
    }

    fn step(&self, term: &Term) -> Option<Box<Problem>> {
        let (unit, size, whole) = match term.field {
            Second => (1, 60, "minute"),
            Minute => (60, 60, "hour"),
            Hour => (3600, 24, "day"),
            DayOfMonth => (86_400, 31, "month"),
            Month => (0, 12, "year"),
            DayOfWeek => (0, 7, "week"),
            Year => return None,
        };
        let (written, step) = (&self.text[term.place.clone()], term.step);
        let open = !written.contains(['-', '~']);
        let (code, cause) = if step == 1 || term.low > term.high || (open && step == size) {
            return None;
        } else if step > size || (!open && !term.seeded && step > term.high - term.low) {
            (
                "step_too_large",
                format!(
                    "the step in {} is larger than its range, so it gives only one value in each {whole}",
                    quoted(written)
                ),
            )
        } else if open && size % step != 0 && term.field != DayOfWeek {
            (
                "uneven_step",
                format!(
                    "{} starts again with each {whole}, so its gaps are not all equal",
                    quoted(written)
                ),
            )
        } else {
            return None;
        };
        // `@every` is the same schedule only if no other field narrows it.
        let mut wider = self.layout.fields.iter().filter(|&&field| field > term.field);
        let alone = self.written(term.field) == written
            && wider.all(|&field| matches!(self.written(field), "*" | "?"));
        let every = format!("@every {}", compact_duration(unit * i64::from(step)));
        let fix = match (open && unit > 0, alone) {
            (true, true) => Fix::Replace(every),
            (true, false) => Fix::Advice(format!("for equal gaps use '{every}'")),
            (false, _) => Fix::advice("list the values that you mean"),
        };
        Some(Problem::new(code, term.place.clone(), cause, fix).in_field(term.field))
    }

    fn never(&self) -> Box<Problem> {
        let past_the_end = self.written(DayOfMonth).parse().is_ok_and(|day: u8| day > 28);
        let fix = if past_the_end {
            self.layout.replace(DayOfMonth, "L")
        } else {
            Fix::advice(CHECK_THE_DATE)
        };
        self.layout.problem(DayOfMonth, "never_fires", NEVER_FIRES, fix)
    }

    fn short_months(&self) -> Option<Box<Problem>> {
        let day: u32 = self.written(DayOfMonth).parse().ok()?;
        let too_short = match day {
            29 if self.pattern.months != 0b10 => 0b10,
            30 => 0b10,
            31 => 0b0101_0010_1010,
            _ => 0,
        };
        (self.pattern.months & too_short != 0).then(|| {
            let cause =
                format!("a month that has no day {day} is skipped, unlike with L, the last day");
            self.layout.problem(
                DayOfMonth,
                "skips_short_months",
                cause,
                self.layout.replace(DayOfMonth, "L"),
            )
        })
    }

    fn day_fields(&self) -> Option<Box<Problem>> {
        let (day, weekday) = (self.written(DayOfMonth), self.written(DayOfWeek));
        let (shown_day, shown_weekday) = (quoted(day), quoted(weekday));
        let is_croniter = self.syntax.dialect == Dialect::Croniter;
        let is_union = match is_croniter {
            true => self.pattern.either_day,
            false => !day.starts_with(['*', '?']) && !weekday.starts_with(['*', '?']),
        };
        if is_union {
            let cause = format!(
                "both day fields are set, so it fires when the day of the month is {shown_day} or the weekday is {shown_weekday}, not only when both are"
            );
            let advice =
                Fix::advice("put * in one of them, or use a form like MON#1 for the first Monday");
            return Some(self.layout.problem(DayOfWeek, "day_union", cause, advice));
        }
        (!is_croniter && self.pattern.days != ALL_DAYS && self.pattern.weekdays != ALL_WEEKDAYS).then(|| {
            let cause = format!("a day field begins with *, so it fires only when both {shown_day} and {shown_weekday} match");
            self.layout.problem(DayOfWeek, "day_intersection", cause, Fix::advice("if either should do, write the * as a range"))
        })
    }

    /// `* 2 * * *` is nearly always meant to fire once.
    fn every_minute(&self) -> Option<Box<Problem>> {
        let pattern = self.pattern;
        let (field, whole) = if self.written(Second) == "*" && pattern.minutes != ALL_SIXTY {
            (Second, "minute")
        } else if self.written(Minute) == "*"
            && pattern.hours != ALL_HOURS
            && pattern.hours & (pattern.hours >> 1) == 0
        {
            (Minute, "hour")
        } else {
            return None;
        };
        let cause = format!(
            "it fires every {} of each matching {whole}, 60 times and not once",
            field.label()
        );
        Some(self.layout.problem(
            field,
            "fires_sixty_times",
            cause,
            self.layout.replace(field, "0"),
        ))
    }

    fn quartz(&self) -> Option<Box<Problem>> {
        let marked =
            [DayOfMonth, DayOfWeek].into_iter().find(|&field| self.written(field) == "?")?;
        if !self.is_cron_with_seconds() {
            return None;
        }
        let mut cause =
            "six fields with '?' look like the quartz dialect, but are read as cron".to_owned();
        let numbered = self
            .written(DayOfWeek)
            .split([',', '-'])
            .any(|part| part.starts_with(|char: char| char.is_ascii_digit()));
        if numbered {
            cause += ", where weekday 1 is Monday and not Sunday";
            if self.pattern.extras.is_none() {
                cause += &format!(
                    ", so it fires on {}",
                    join(&weekday_list(self.pattern.weekdays), "and")
                );
            }
        }
        let advice =
            Fix::advice("set dialect to 'quartz' if it came from there, or write * for '?'");
        Some(self.layout.problem(
            if numbered { DayOfWeek } else { marked },
            "looks_like_quartz",
            cause,
            advice,
        ))
    }

    /// `0 9 * * 1-5 *` is legal, and fires hourly from January to May.
    fn aws(&self) -> Option<Box<Problem>> {
        let five = &self.text[..self.layout.place_of(Month).end];
        let likely = self.is_cron_with_seconds()
            && [Hour, DayOfWeek].map(|field| self.written(field)) == ["*", "*"]
            && self.written(Month) != "*"
            && read(five, self.syntax, None).is_ok();
        likely.then(|| {
            let cause = "six fields begin with seconds, but these look like the aws dialect, which has the year last";
            self.layout.problem(Month, "looks_like_aws", cause, Fix::splice(five, &(0..0), ""))
        })
    }

    /// `*/5 * * * * 0` is every five minutes to croniter, and here every five seconds on Sundays.
    fn croniter(&self) -> Option<Box<Problem>> {
        let (first, last) = (self.written(Second), self.written(DayOfWeek));
        // As a field of seconds, the last is nearly always 0 or a step. A schedule that really
        // begins with seconds nearly always has 0 there, and names its hours.
        let like_seconds =
            matches!(last, "0" | "00") || last.starts_with("*/") || last.starts_with("0/");
        let likely = match like_seconds {
            true => self.pattern.seconds != 1 || self.written(Hour) == "*",
            false => first.starts_with('*') && last.parse::<u8>().is_ok(),
        };
        if !(likely && self.is_cron_with_seconds()) {
            return None;
        }
        read(self.text, &Syntax { dialect: Dialect::Croniter, ..*self.syntax }, None).ok()?;
        let cause = format!(
            "six fields begin with seconds, so {} is the weekday, but these look like the croniter dialect, which has the seconds last",
            quoted(last)
        );
        let advice = Fix::advice(
            "set dialect to 'croniter' if it came from there, or write the weekday as a name",
        );
        Some(self.layout.problem(DayOfWeek, "looks_like_croniter", cause, advice))
    }

    fn no_seed(&self, terms: &[Term]) -> Option<Box<Problem>> {
        let term = terms.iter().find(|term| term.seeded && self.syntax.seed.is_none())?;
        let cause = "with no seed, H and ~ pick the same value for everyone";
        Some(
            Problem::new(
                "no_seed",
                term.place.clone(),
                cause,
                Fix::advice("give a seed; a job uses its name"),
            )
            .in_field(term.field),
        )
    }
}
