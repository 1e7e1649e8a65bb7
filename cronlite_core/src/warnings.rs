//! What is legal in an expression but likely to surprise.

use std::ops::Range;

use crate::explain::{join, weekday_list};
use crate::parse::{Term, compact_duration, fields_in, read, words};
use crate::pattern::{ALL_DAYS, ALL_HOURS, ALL_SIXTY, ALL_WEEKDAYS};
use crate::problem::quoted;
use crate::{Dialect, Field, Fix, Pattern, Problem, Rule, Syntax};

/// The warnings for an expression that parses, in the order of its text.
pub fn warnings(text: &str, syntax: &Syntax) -> Vec<Problem> {
    let mut terms = Vec::new();
    let Ok(rule) = read(text, syntax, &mut |term| terms.push(term)) else { return Vec::new() };
    let Rule::Pattern(pattern) = &rule else { return Vec::new() };
    let fields: Vec<_> = words(text, fields_in(text, syntax.dialect)).collect();
    if fields.len() < 5 {
        return Vec::new(); // A preset.
    }
    let first = usize::from(fields.len() == 5 || syntax.dialect == Dialect::Aws);
    let check = WarningCheck { text, syntax, pattern, fields, first };
    let mut found: Vec<_> = terms.iter().filter_map(|term| check.step(term)).collect();
    found.extend(if rule.never_fires() { Some(check.never()) } else { check.short_months() });
    found.extend(
        [
            check.day_fields(),
            check.every_minute(),
            check.quartz(),
            check.aws(),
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
    fields: Vec<Range<usize>>,
    /// The number of the first field that is written: 1 if there are no seconds.
    first: usize,
}

impl WarningCheck<'_> {
    fn place(&self, field: Field) -> Range<usize> {
        (field as usize)
            .checked_sub(self.first)
            .and_then(|at| self.fields.get(at))
            .cloned()
            .unwrap_or_default()
    }

    fn written(&self, field: Field) -> &str {
        &self.text[self.place(field)]
    }

    fn about(
        &self,
        field: Field,
        code: &'static str,
        cause: impl Into<String>,
        fix: Fix,
    ) -> Box<Problem> {
        Problem::new(code, self.place(field), cause, fix).in_field(field)
    }

    fn step(&self, term: &Term) -> Option<Box<Problem>> {
        let (unit, size, whole) = match term.field {
            Field::Second => (1, 60, "minute"),
            Field::Minute => (60, 60, "hour"),
            Field::Hour => (3600, 24, "day"),
            Field::DayOfMonth => (86_400, 31, "month"),
            Field::Month => (0, 12, "year"),
            Field::DayOfWeek => (0, 7, "week"),
            Field::Year => return None,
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
        } else if open && size % step != 0 && term.field != Field::DayOfWeek {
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
        let wider = &self.fields[term.field as usize + 1 - self.first..];
        let alone = self.written(term.field) == written
            && wider.iter().all(|field| matches!(&self.text[field.clone()], "*" | "?"));
        let every = format!("@every {}", compact_duration(unit * i64::from(step)));
        let fix = match (open && unit > 0, alone) {
            (true, true) => Fix::Replace(every),
            (true, false) => Fix::Advice(format!("for equal gaps use '{every}'")),
            (false, _) => Fix::advice("list the values that you mean"),
        };
        Some(Problem::new(code, term.place.clone(), cause, fix).in_field(term.field))
    }

    fn never(&self) -> Box<Problem> {
        let (day, cause) = (
            self.place(Field::DayOfMonth),
            "no date matches these fields, so the schedule never fires",
        );
        let past_the_end = self.text[day.clone()].parse().is_ok_and(|day: u8| day > 28);
        let fix = if past_the_end {
            Fix::splice(self.text, &day, "L")
        } else {
            Fix::advice("check the day, month and year against each other")
        };
        self.about(Field::DayOfMonth, "never_fires", cause, fix)
    }

    fn short_months(&self) -> Option<Box<Problem>> {
        let day: u32 = self.written(Field::DayOfMonth).parse().ok()?;
        let too_short = match day {
            29 if self.pattern.months != 0b10 => 0b10,
            30 => 0b10,
            31 => 0b0101_0010_1010,
            _ => 0,
        };
        (self.pattern.months & too_short != 0).then(|| {
            let cause =
                format!("a month that has no day {day} is skipped, unlike with L, the last day");
            self.about(
                Field::DayOfMonth,
                "skips_short_months",
                cause,
                Fix::splice(self.text, &self.place(Field::DayOfMonth), "L"),
            )
        })
    }

    fn day_fields(&self) -> Option<Box<Problem>> {
        let (day, weekday) = (self.written(Field::DayOfMonth), self.written(Field::DayOfWeek));
        let (shown_day, shown_weekday) = (quoted(day), quoted(weekday));
        if !day.starts_with(['*', '?']) && !weekday.starts_with(['*', '?']) {
            let cause = format!(
                "both day fields are set, so it fires when the day of the month is {shown_day} or the weekday is {shown_weekday}, not only when both are"
            );
            let advice =
                Fix::advice("put * in one of them, or use a form like MON#1 for the first Monday");
            return Some(self.about(Field::DayOfWeek, "day_union", cause, advice));
        }
        (self.pattern.days != ALL_DAYS && self.pattern.weekdays != ALL_WEEKDAYS).then(|| {
            let cause = format!("a day field begins with *, so it fires only when both {shown_day} and {shown_weekday} match");
            self.about(Field::DayOfWeek, "day_intersection", cause, Fix::advice("if either should do, write the * as a range"))
        })
    }

    /// `* 2 * * *` is nearly always meant to fire once.
    fn every_minute(&self) -> Option<Box<Problem>> {
        let pattern = self.pattern;
        let (field, whole) = if self.written(Field::Second) == "*" && pattern.minutes != ALL_SIXTY {
            (Field::Second, "minute")
        } else if self.written(Field::Minute) == "*"
            && pattern.hours != ALL_HOURS
            && pattern.hours & (pattern.hours >> 1) == 0
        {
            (Field::Minute, "hour")
        } else {
            return None;
        };
        let cause = format!(
            "it fires every {} of each matching {whole}, 60 times and not once",
            field.label()
        );
        Some(self.about(
            field,
            "fires_sixty_times",
            cause,
            Fix::splice(self.text, &self.place(field), "0"),
        ))
    }

    fn quartz(&self) -> Option<Box<Problem>> {
        let marked = [Field::DayOfMonth, Field::DayOfWeek]
            .into_iter()
            .find(|&field| self.written(field) == "?")?;
        if self.syntax.dialect != Dialect::Cron || self.first == 1 {
            return None;
        }
        let mut cause =
            "six fields with '?' look like the quartz dialect, but are read as cron".to_owned();
        let numbered = self
            .written(Field::DayOfWeek)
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
        Some(self.about(
            if numbered { Field::DayOfWeek } else { marked },
            "looks_like_quartz",
            cause,
            advice,
        ))
    }

    /// `0 9 * * 1-5 *` is legal, and fires hourly from January to May.
    fn aws(&self) -> Option<Box<Problem>> {
        let five = &self.text[..self.fields[4].end];
        let likely = self.syntax.dialect == Dialect::Cron
            && [Field::Hour, Field::DayOfWeek].map(|field| self.written(field)) == ["*", "*"]
            && self.first == 0
            && self.written(Field::Month) != "*"
            && crate::parse(five, self.syntax).is_ok();
        likely.then(|| {
            let cause = "six fields begin with seconds, but these look like the aws dialect, which has the year last";
            self.about(Field::Month, "looks_like_aws", cause, Fix::splice(five, &(0..0), ""))
        })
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
