//! Searches a pattern in wall time, ignoring clock changes. It tests a month at a time, by masks.

use std::hint::select_unpredictable as select;
use std::ops::RangeInclusive;

use crate::Holidays;
use crate::civil::{Civil, DAY, FIRST_WALL, FIRST_YEAR, LAST_WALL, LAST_YEAR, Month, bits};
use crate::pattern::{ALL_MONTHS, Extras, MONDAY_TO_FRIDAY, Pattern, below, highest};
use crate::problem::SearchResult;

#[derive(Clone, Copy)]
pub(crate) struct WallSearch<'a> {
    pub pattern: &'a Pattern,
    pub holidays: Option<&'a Holidays<'a>>,
}

impl WallSearch<'_> {
    /// The days of `month` that fire.
    #[inline(always)]
    pub fn days(&self, month: &Month) -> SearchResult<u32> {
        self.days_among(month, || !0)
    }

    /// The same, for a caller who looks only at the days `asked`.
    #[inline(always)]
    fn days_among(&self, month: &Month, asked: impl FnOnce() -> u32) -> SearchResult<u32> {
        match self.holidays {
            None => {
                let days = self.pattern.days_in(month, || month.days_on(MONDAY_TO_FRIDAY));
                Ok(select(self.pattern.allows_month(month), days, 0))
            }
            Some(holidays) => days_by_calendar(self.pattern, holidays, month, asked()),
        }
    }

    /// Whether a firing can land outside the months and years that the pattern names.
    #[inline(always)]
    fn moves_days(&self) -> bool {
        self.holidays.is_some_and(|holidays| holidays.policy.moves())
    }

    #[inline(always)]
    fn months(&self) -> u32 {
        u32::from(if self.moves_days() { ALL_MONTHS } else { self.pattern.months })
    }

    /// The first and last year that can have a firing. Called once a whole year has had none.
    #[cold]
    fn years(&self) -> Option<(i32, i32)> {
        let by_calendar = self.holidays.is_some()
            && self.pattern.extras.as_deref().is_some_and(Extras::has_business_days);
        let slack = i32::from(self.moves_days());
        let years = self.pattern.years();
        (by_calendar || self.pattern.has_any_day()).then(|| {
            (
                years.first().map_or(FIRST_YEAR, |&year| i32::from(year) - slack),
                years.last().map_or(LAST_YEAR, |&year| i32::from(year) + slack),
            )
        })
    }

    /// The first firing at or after `from`.
    #[inline(always)]
    pub fn next(&self, from: &Civil) -> SearchResult<Option<i64>> {
        let (today, time) = self.pattern.time_from(from);
        let ahead = !0 << (from.day + u32::from(!today));
        let days = (self.days_among(&from.month, || ahead)? & ahead) >> from.day;
        if days != 0 {
            let time = select(days & 1 != 0, time, self.pattern.first_time());
            return Ok(Some(from.month.wall(from.day + days.trailing_zeros(), time)));
        }
        let (mut year, mut number) = (from.month.year, from.month.number);
        let (mut last_year, mut bounded) = (LAST_YEAR.min(year + 1), false);
        loop {
            // The mask of months is repeated twice, so that one bit scan also finds next year's.
            let ahead = number + ((self.months() * 0x1001) >> number).trailing_zeros();
            year += i32::from(ahead >= 12);
            number = select(ahead >= 12, ahead.wrapping_sub(11), ahead + 1);
            if year > last_year {
                match self.years().filter(|&(_, last)| !bounded && year <= last) {
                    Some((first, last)) => {
                        (year, last_year, bounded) = (year.max(first), last, true)
                    }
                    None => return Ok(None),
                }
            }
            let month = Month::new(year, number);
            let days = self.days(&month)?;
            if days != 0 {
                return Ok(Some(month.wall(days.trailing_zeros(), self.pattern.first_time())));
            }
        }
    }

    /// The last firing at or before `until`.
    #[inline(always)]
    pub fn previous(&self, until: &Civil) -> SearchResult<Option<i64>> {
        let (today, time) = self.pattern.time_until(until);
        let behind = below(until.day + u32::from(today)) as u32;
        let days = u64::from(self.days_among(&until.month, || behind)? & behind);
        if days != 0 {
            let day = highest(days);
            return Ok(Some(
                until.month.wall(day, select(day == until.day, time, self.pattern.last_time())),
            ));
        }
        let (mut year, mut number) = (until.month.year, until.month.number);
        let (mut first_year, mut bounded) = (FIRST_YEAR.max(year - 1), false);
        loop {
            let behind = highest(u64::from(self.months() * 0x1001) & below(number + 11));
            year -= i32::from(behind < 12);
            number = select(behind < 12, behind + 1, behind.wrapping_sub(11));
            if year < first_year {
                match self.years().filter(|&(first, _)| !bounded && year >= first) {
                    Some((first, last)) => {
                        (year, first_year, bounded) = (year.min(last), first, true)
                    }
                    None => return Ok(None),
                }
            }
            let month = Month::new(year, number);
            let days = self.days(&month)?;
            if days != 0 {
                return Ok(Some(month.wall(highest(days.into()), self.pattern.last_time())));
            }
        }
    }

    /// How many firings lie from the wall time `start` up to, but not at, `end`.
    pub fn count(&self, start: i64, end: i64) -> SearchResult<u64> {
        let (start, last) = (start.max(FIRST_WALL), (end - 1).min(LAST_WALL));
        if start > last {
            return Ok(0);
        }
        self.count_between(&Civil::new(start), &Civil::new(last))
    }

    /// The days of `month` that fire, for a caller who looks only from `first` to `last`.
    #[inline(always)]
    pub fn days_within(&self, month: &Month, first: &Civil, last: &Civil) -> SearchResult<u32> {
        self.days_among(month, || {
            let from = first.day + u32::from(!self.pattern.time_from(first).0);
            let until = last.day + u32::from(self.pattern.time_until(last).0);
            let from = if month.first_day == first.month.first_day { from } else { 0 };
            let until = if month.first_day == last.month.first_day { until } else { 31 };
            (below(until) & !below(from)) as u32
        })
    }

    /// How many firings lie from `first` to `last`, both included.
    pub fn count_between(&self, first: &Civil, last: &Civil) -> SearchResult<u64> {
        let days_of = |month: &Month| self.days_within(month, first, last);
        let (mut month, mut days) = (first.month, days_of(&first.month)?);
        let too_early = (days >> first.day & 1) * self.pattern.times_before(first);
        let mut whole_days = 0;
        days &= !0 << first.day;
        while month.first_day < last.month.first_day {
            whole_days += u64::from(days.count_ones());
            month = month.following();
            days = days_of(&month)?;
        }
        whole_days += u64::from((u64::from(days) & below(last.day)).count_ones());
        let end = Civil { second: last.second + 1, ..*last };
        let on_last_day = (days >> last.day & 1) * self.pattern.times_before(&end);
        Ok(whole_days * u64::from(self.pattern.times_per_day()) + u64::from(on_last_day)
            - u64::from(too_early))
    }

    /// Some years in which every gap between its firings occurs; `None` if it never fires.
    pub fn years_with_every_gap(&self) -> Option<RangeInclusive<i32>> {
        Some(match (self.holidays, self.years()?) {
            (Some(holidays), _) => holidays.calendar.years().clone(),
            (None, (FIRST_YEAR, LAST_YEAR)) => 2000..=2440, // A whole cycle, and its longest gap.
            (None, (first, last)) => first..=last,
        })
    }

    /// The shortest gap between two firings, in seconds.
    pub fn shortest_gap(&self) -> Option<i64> {
        let years = self.years_with_every_gap()?;
        let spread = i64::from(self.pattern.last_time() - self.pattern.first_time());
        let in_a_day = self.pattern.shortest_gap_in_a_day().map(i64::from);
        let (mut latest, mut shortest) = (None, None);
        for month in
            years.flat_map(|year| bits(self.months()).map(move |bit| Month::new(year, bit + 1)))
        {
            for day in bits(self.days(&month).ok()?).map(|day| month.wall(day, 0)) {
                let overnight = latest.replace(day).map(|latest| day - latest - spread);
                shortest = [shortest, in_a_day, overnight].into_iter().flatten().min();
                if shortest.is_some_and(|gap| gap <= DAY - spread) {
                    return shortest;
                }
            }
        }
        shortest
    }
}

#[inline(never)]
fn days_by_calendar(
    pattern: &Pattern,
    holidays: &Holidays,
    month: &Month,
    asked: u32,
) -> SearchResult<u32> {
    let scheduled = |month: &Month, business: u32| {
        if pattern.allows_month(month) { pattern.days_in(month, || business) } else { 0 }
    };
    // If nothing is scheduled, it does not matter that the calendar lacks this year.
    let asked = if holidays.policy.moves() { !0 } else { asked };
    let by_calendar = pattern.extras.as_deref().is_some_and(Extras::has_business_days);
    let idle = !pattern.allows_month(month) || (!by_calendar && scheduled(month, 0) & asked == 0);
    match holidays.apply(month, |month, days| scheduled(month, days.business)) {
        Err(_) if idle => Ok(0),
        days => days,
    }
}
