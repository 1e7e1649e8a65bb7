//! A rule in a zone, and every question about when it fires.

use crate::interval::IntervalSearch;
use crate::problem::SearchResult;
use crate::wall_search::WallSearch;
use crate::zoned_search::{ZonedSearch, clamp};
use crate::{Holidays, Interval, Pattern, Position, Zone};

/// What an expression means.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rule {
    /// Fields, or a preset.
    Pattern(Pattern),
    /// `@every` or `@at`.
    Interval(Interval),
    /// Stands in for an entry of a set that did not parse.
    #[default]
    Never,
}

impl Rule {
    /// The shortest gap between two firings in seconds, clock changes aside.
    pub fn shortest_gap(&self, holidays: Option<&Holidays>) -> Option<i64> {
        match self {
            Self::Pattern(pattern) => WallSearch { pattern, holidays }.shortest_gap(),
            Self::Interval(interval) => interval.period(),
            Self::Never => None,
        }
    }

    /// Whether no date at all matches it.
    pub(crate) fn never_fires(&self) -> bool {
        Timetable { rule: self, zone: &Zone::UTC, holidays: None }.next(i64::MIN) == Ok(None)
    }

    /// The bytes that it holds on the heap.
    pub fn heap_size(&self) -> usize {
        match self {
            Self::Pattern(Pattern { extras: Some(extras), .. }) => {
                size_of_val(&**extras) + 2 * extras.years.capacity()
            }
            _ => 0,
        }
    }
}

/// A rule, with the zone and calendar that it is read in. All times are instants.
#[derive(Clone, Copy)]
pub struct Timetable<'a> {
    /// When it fires.
    pub rule: &'a Rule,
    /// The zone that its wall times are in.
    pub zone: &'a Zone,
    /// The calendar, if any.
    pub holidays: Option<&'a Holidays<'a>>,
}

impl<'a> Timetable<'a> {
    #[inline(always)]
    fn pattern_search(&self, pattern: &'a Pattern) -> ZonedSearch<'a> {
        ZonedSearch { wall: WallSearch { pattern, holidays: self.holidays }, zone: self.zone }
    }

    fn interval_search(&self, interval: &Interval) -> SearchResult<IntervalSearch<'a>> {
        IntervalSearch::new(interval, self.zone, self.holidays)
    }

    /// The first firing strictly after `after`.
    pub fn next(&self, after: i64) -> SearchResult<Option<i64>> {
        self.next_from(&Position::new(self.zone, after.saturating_add(1))?)
    }

    /// The first firing at or after `from`.
    #[inline(always)]
    pub fn next_from(&self, from: &Position) -> SearchResult<Option<i64>> {
        match self.rule {
            Rule::Pattern(pattern) => self.pattern_search(pattern).next(from),
            Rule::Interval(interval) => self.interval_search(interval)?.next(from.instant),
            Rule::Never => Ok(None),
        }
    }

    /// The last firing strictly before `before`.
    pub fn previous(&self, before: i64) -> SearchResult<Option<i64>> {
        self.previous_until(&Position::new(self.zone, before.saturating_sub(1))?)
    }

    /// The last firing at or before `until`.
    #[inline(always)]
    pub fn previous_until(&self, until: &Position) -> SearchResult<Option<i64>> {
        match self.rule {
            Rule::Pattern(pattern) => self.pattern_search(pattern).previous(until),
            Rule::Interval(interval) => self.interval_search(interval)?.previous(until.instant),
            Rule::Never => Ok(None),
        }
    }

    /// How many firings lie from `start` up to, but not at, `end`.
    pub fn count(&self, start: i64, end: i64) -> SearchResult<u64> {
        self.count_between(
            &Position::new(self.zone, start)?,
            &Position::new(self.zone, end.saturating_sub(1))?,
        )
    }

    /// How many firings lie from `first` to `last`, both included.
    #[inline]
    pub fn count_between(&self, first: &Position, last: &Position) -> SearchResult<u64> {
        match self.rule {
            Rule::Pattern(pattern) => self.pattern_search(pattern).count(first, last),
            Rule::Interval(interval) => {
                self.interval_search(interval)?.count(first.instant, last.instant + 1)
            }
            Rule::Never => Ok(0),
        }
    }

    /// Whether it fires at `instant`.
    pub fn matches(&self, instant: i64) -> SearchResult<bool> {
        let at = Position::new(self.zone, instant)?;
        Ok(self.count_between(&at, &at)? > 0)
    }

    /// The first `count` firings at or after `start`.
    ///
    /// It takes a count and not an end, because a search past the end could fail on a year that the
    /// calendar does not cover.
    pub fn firings(&self, start: i64, count: u64) -> impl Iterator<Item = SearchResult<i64>> {
        let mut latest = clamp(start) - 1;
        (0..count).map_while(move |_| {
            let found = self.next(latest).transpose()?;
            latest = found.unwrap_or(latest);
            Some(found)
        })
    }
}
