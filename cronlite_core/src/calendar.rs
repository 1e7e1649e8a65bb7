//! Holidays and business days, and what they do to the days on which a schedule fires.

use std::ops::RangeInclusive;

use crate::civil::{Civil, DAY, Month};
use crate::problem::{SearchError, SearchResult};

/// The holidays and business days of some known years.
#[derive(Debug)]
pub struct Calendar {
    name: String,
    years: RangeInclusive<i32>,
    months: Vec<MonthDays>,
}

/// Masks of days. A day in neither is a plain weekend day; no day is in both.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MonthDays {
    pub holidays: u32,
    pub business: u32,
}

impl Calendar {
    /// Days are counted from 1970, and `weekend` is a mask in which bit 0 is Sunday.
    /// `workdays` and `rest_days` are exceptions to the weekend.
    pub fn new(
        name: String,
        years: RangeInclusive<i32>,
        weekend: u8,
        holidays: &[i32],
        workdays: &[i32],
        rest_days: &[i32],
    ) -> Self {
        let months = years
            .clone()
            .flat_map(|year| (1..=12).map(move |number| Month::new(year, number)))
            .map(|month| MonthDays { holidays: 0, business: month.days_on(!weekend & 0x7f) })
            .collect();
        let mut calendar = Self { name, years, months };
        calendar.mark(workdays, |month, day| month.business |= day);
        calendar.mark(rest_days, |month, day| month.business &= !day);
        calendar.mark(holidays, |month, day| {
            month.business &= !day;
            month.holidays |= day;
        });
        calendar
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The years that it knows.
    pub fn years(&self) -> &RangeInclusive<i32> {
        &self.years
    }

    /// Whether the day of that wall time is a holiday.
    pub fn is_holiday(&self, wall: &Civil) -> Result<bool, SearchError> {
        Ok(self.days(&wall.month)?.holidays >> wall.day & 1 != 0)
    }

    fn mark(&mut self, days: &[i32], change: impl Fn(&mut MonthDays, u32)) {
        for &day in days {
            let date = Civil::new(i64::from(day) * DAY);
            if let Ok(index) = self.index(&date.month) {
                change(&mut self.months[index], 1 << date.day);
            }
        }
    }

    fn index(&self, month: &Month) -> SearchResult<usize> {
        if !self.years.contains(&month.year) {
            return Err(SearchError::CalendarExhausted(month.year));
        }
        Ok((month.year - self.years.start()) as usize * 12 + month.number as usize - 1)
    }

    pub(crate) fn days(&self, month: &Month) -> SearchResult<MonthDays> {
        Ok(self.months[self.index(month)?])
    }
}

/// What happens to a firing on a holiday.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OnHoliday {
    /// It is dropped.
    Skip,
    /// It moves to the next business day.
    Next,
    /// It moves to the previous business day.
    Previous,
    /// It is kept, and all others are dropped.
    Only,
    /// Only the first scheduled day after a holiday is kept, up to the next business day.
    DayAfter,
    /// It is kept. The calendar then affects only `W` and `LW`.
    Run,
}

impl OnHoliday {
    /// Each choice under its public name.
    pub const NAMED: [(&str, Self); 6] = [
        ("skip", Self::Skip),
        ("next", Self::Next),
        ("previous", Self::Previous),
        ("only", Self::Only),
        ("day_after", Self::DayAfter),
        ("run", Self::Run),
    ];

    /// Whether a firing can land on a day that its expression does not name.
    pub fn moves(self) -> bool {
        matches!(self, Self::Next | Self::Previous)
    }
}

/// A calendar, and how a schedule treats its holidays.
#[derive(Clone, Copy, Debug)]
pub struct Holidays<'a> {
    /// The calendar.
    pub calendar: &'a Calendar,
    /// What happens to a firing on one of its holidays.
    pub policy: OnHoliday,
}

impl Holidays<'_> {
    /// The days of `month` that fire. `scheduled` gives a month's days before holidays are counted.
    pub(crate) fn apply(
        &self,
        month: &Month,
        scheduled: impl Fn(&Month, MonthDays) -> u32,
    ) -> SearchResult<u32> {
        let days = self.calendar.days(month)?;
        let wanted = scheduled(month, days);
        Ok(match self.policy {
            OnHoliday::Run => wanted,
            OnHoliday::Skip => wanted & !days.holidays,
            OnHoliday::Only => wanted & days.holidays,
            OnHoliday::Next | OnHoliday::Previous => {
                let moved = self.roll(month, |month, days| {
                    (scheduled(month, days) & days.holidays, days.business)
                });
                (wanted & !days.holidays) | moved
            }
            OnHoliday::DayAfter => {
                wanted
                    & self.roll(month, |month, days| {
                        (days.holidays, days.business | (scheduled(month, days) & !days.holidays))
                    })
            }
        })
    }

    /// Moves each day in `starts` to the next (or previous) day in `stops`, and gives the days of
    /// `month` that are reached. `marks` gives a month's (starts, stops).
    ///
    /// In the sum `!stops + starts`, the carry from each start runs on to the next stop.
    fn roll(&self, month: &Month, marks: impl Fn(&Month, MonthDays) -> (u32, u32)) -> u32 {
        let backward = self.policy == OnHoliday::Previous;
        let turn = |mask: u32, month: &Month| {
            if backward { mask.reverse_bits() >> (32 - month.length) } else { mask }
        };
        let marks_of = |month: &Month| {
            let (starts, stops) = marks(month, self.calendar.days(month).ok()?);
            Some((u64::from(turn(starts, month)), u64::from(turn(stops, month))))
        };
        let mut neighbour = *month;
        let carried = loop {
            neighbour = if backward { neighbour.following() } else { neighbour.preceding() };
            match marks_of(&neighbour) {
                Some((0, 0)) => {}
                Some((starts, stops)) => break starts > stops,
                None => break false,
            }
        };
        let (starts, stops) = marks_of(month).unwrap_or_default();
        turn(((!stops).wrapping_add(starts + u64::from(carried)) & stops) as u32, month)
    }
}
