//! The days, months and years of a pattern, in words.

use super::{Values, join, ordinal};
use crate::Pattern;
use crate::civil::bits;
use crate::field::{MONTHS, WEEKDAYS};
use crate::pattern::{ALL_DAYS, ALL_MONTHS, ALL_WEEKDAYS, Extras, MONDAY_TO_FRIDAY};

const ODD_DAYS: u32 = 0x5555_5555;
const EVEN_DAYS: u32 = 0x2aaa_aaaa;

pub(super) fn clauses(pattern: &Pattern, has_calendar: bool) -> Vec<String> {
    let none = Extras::default();
    let extras = pattern.extras.as_deref().unwrap_or(&none);
    let mut months = (pattern.months != ALL_MONTHS).then(|| {
        join(&Values::of(pattern.months, 0).listed(|month| MONTHS[month as usize].into()), "and")
    });
    let dates =
        (pattern.days != ALL_DAYS).then(|| join(&dates(pattern.days, extras, has_calendar), "and"));
    let weekdays = (pattern.weekdays != ALL_WEEKDAYS).then(|| weekdays(pattern.weekdays, extras));
    let days = match (dates, weekdays) {
        (None, None) => None,
        (Some(dates), None) => {
            Some(format!("on {dates} of {}", months.take().as_deref().unwrap_or("the month")))
        }
        (None, Some(weekdays)) => Some(format!("on {}", join(&weekdays, "and"))),
        (Some(dates), Some(weekdays)) if pattern.either_day => {
            Some(format!("on {dates} of the month or on {}", join(&weekdays, "and")))
        }
        (Some(dates), Some(weekdays)) => {
            Some(format!("on {dates} of the month, but only on {}", join(&weekdays, "and")))
        }
    };
    [days, months.map(|months| format!("in {months}")), years(&extras.years)]
        .into_iter()
        .flatten()
        .collect()
}

fn dates(days: u32, extras: &Extras, has_calendar: bool) -> Vec<String> {
    let values = Values::of(days, 1);
    let mut items = match (days, values.step()) {
        (ODD_DAYS, _) => vec!["odd days".into()],
        (EVEN_DAYS, _) => vec!["even days".into()],
        (_, Some(step @ 2..)) if values.len() > 5 => {
            vec![format!(
                "every {} day from the {} to the {}",
                ordinal(step),
                ordinal(values.first()),
                ordinal(values.last())
            )]
        }
        _ => values.listed(ordinal),
    };
    if let Some(first) =
        items.first_mut().filter(|first| first.starts_with(|char: char| char.is_ascii_digit()))
    {
        first.insert_str(0, "the ");
    }
    let business = if has_calendar { "business day" } else { "weekday" };
    let or_last =
        if extras.nearest_or_last { " (or the last day, if that is earlier)" } else { "" };
    items.extend(
        bits(extras.nearest)
            .map(|day| format!("the {business} nearest the {}{or_last}", ordinal(day + 1))),
    );
    items.extend(bits(extras.before_last_business_day).map(|days| match days {
        1 => format!("the day before the last {business}"),
        _ => format!("the day {days} days before the last {business}"),
    }));
    items.extend(bits(extras.from_end).map(|days| match days {
        0 => "the last day".into(),
        _ => format!("the {}-to-last day", ordinal(days + 1)),
    }));
    items.extend(bits(extras.nearest_from_end).map(|days| match days {
        0 => format!("the last {business}"),
        _ => format!("the {business} nearest the {}-to-last day", ordinal(days + 1)),
    }));
    items
}

/// "weekdays", "Mondays", "Monday to Thursday": a mask in which bit 0 is Sunday, from Monday on.
pub(crate) fn weekday_list(mask: u8) -> Vec<String> {
    match mask {
        MONDAY_TO_FRIDAY => vec!["weekdays".into()],
        _ => {
            // Sunday leads only where it begins a run, as in "Sunday to Thursday".
            let leads = mask & 0b100_0111 == 0b111;
            let days = if leads {
                Values::of(mask, 0)
            } else {
                Values::of(mask >> 1 | (mask & 1) << 6, 1)
            };
            let items = days.listed(|day| WEEKDAYS[day as usize % 7].into());
            items
                .into_iter()
                .map(|item| if item.contains(' ') { item } else { item + "s" })
                .collect()
        }
    }
}

fn weekdays(mask: u8, extras: &Extras) -> Vec<String> {
    let places = ["first", "second", "third", "fourth", "fifth", "last"];
    let mut counted = Vec::new();
    for day in (1..=7).map(|day| day % 7) {
        let masks = extras.nth.iter().chain([&extras.last]).zip(places);
        let places: Vec<_> = masks
            .filter(|&(mask, _)| mask >> day & 1 != 0)
            .map(|(_, place)| place.to_owned())
            .collect();
        if !places.is_empty() {
            counted.push(format!("the {} {}", join(&places, "and"), WEEKDAYS[day]));
        }
    }
    if let Some(last) = counted.last_mut() {
        last.push_str(" of the month");
    }
    [weekday_list(mask), counted].concat()
}

fn years(years: &[u16]) -> Option<String> {
    let values = Values(years.iter().map(|&year| year.into()).collect());
    match values.step() {
        _ if years.is_empty() => None,
        Some(step @ 2..) if years.len() > 4 => Some(format!(
            "in every {} year from {} to {}",
            ordinal(step),
            values.first(),
            values.last()
        )),
        _ => Some(format!("in {}", join(&values.listed(|year| year.to_string()), "and"))),
    }
}
