//! `@every` and `@at`: firings at equal distances in elapsed time.

use crate::civil::{Civil, DAY, FIRST_WALL, LAST_WALL};
use crate::problem::SearchResult;
use crate::zone::FOREVER;
use crate::zoned_search::LONGEST_SEASONAL_JUMP;
use crate::{Holidays, Zone};

/// A point in time, with or without an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Moment {
    /// Unix seconds.
    Instant(i64),
    /// A wall time in the schedule's zone.
    Wall(i64),
}

/// Firings at the anchor plus or minus any number of periods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    pub(crate) anchor: Moment,
    pub(crate) period: i64,
}

impl Interval {
    /// One firing: the period is so long that no other falls on a representable date.
    pub(crate) fn once(anchor: Moment) -> Self {
        Self { anchor, period: FOREVER }
    }

    /// The seconds between firings, unless there is only one.
    pub(crate) fn period(&self) -> Option<i64> {
        (self.period != FOREVER).then_some(self.period)
    }
}

/// The instant of a wall time under the rule for fixed times, and whether it fires. One in a gap
/// moves to the gap's end, and does not fire if the gap is long.
pub(crate) fn instant_of_fixed_time(zone: &Zone, wall: i64) -> SearchResult<(i64, bool)> {
    let instant = zone.instant_of(wall, false)?;
    let span = zone.span_at(instant)?;
    let in_gap = instant + span.offset != wall;
    Ok(if in_gap { (span.start, span.jump < LONGEST_SEASONAL_JUMP) } else { (instant, true) })
}

pub(crate) struct IntervalSearch<'a> {
    anchor: i64,
    period: i64,
    zone: &'a Zone,
    holidays: Option<&'a Holidays<'a>>,
}

/// The part of a local day that lies in one span.
struct DayPart {
    start: i64,
    end: i64,
    wall: i64,
}

impl<'a> IntervalSearch<'a> {
    pub fn new(
        interval: &Interval,
        zone: &'a Zone,
        holidays: Option<&'a Holidays<'a>>,
    ) -> SearchResult<Self> {
        let anchor = match interval.anchor {
            Moment::Instant(instant) => instant,
            Moment::Wall(wall) => match instant_of_fixed_time(zone, wall)? {
                (_, false) if interval.period().is_none() => FOREVER / 2,
                (instant, _) => instant,
            },
        };
        Ok(Self { anchor, period: interval.period, zone, holidays })
    }

    fn at_or_after(&self, instant: i64) -> i64 {
        instant + (self.anchor - instant).rem_euclid(self.period)
    }

    fn day_part(&self, instant: i64) -> SearchResult<DayPart> {
        let span = self.zone.span_at(instant)?;
        let wall = instant + span.offset;
        let midnight = instant - wall.rem_euclid(DAY);
        Ok(DayPart { start: midnight.max(span.start), end: (midnight + DAY).min(span.end), wall })
    }

    fn fires_in(&self, day_part: &DayPart) -> SearchResult<bool> {
        if !(FIRST_WALL..=LAST_WALL).contains(&day_part.wall) {
            return Ok(false);
        }
        let Some(holidays) = self.holidays else { return Ok(true) };
        let date = Civil::new(day_part.wall);
        Ok(holidays.apply(&date.month, |month, _| month.all_days())? >> date.day & 1 != 0)
    }

    pub fn next(&self, from: i64) -> SearchResult<Option<i64>> {
        let mut instant = self.at_or_after(from);
        while instant <= LAST_WALL + DAY {
            let day_part = self.day_part(instant)?;
            if self.fires_in(&day_part)? {
                return Ok(Some(instant));
            }
            instant = self.at_or_after(day_part.end);
        }
        Ok(None)
    }

    pub fn previous(&self, until: i64) -> SearchResult<Option<i64>> {
        let mut instant = self.at_or_after(until + 1) - self.period;
        while instant >= FIRST_WALL - DAY {
            let day_part = self.day_part(instant)?;
            if self.fires_in(&day_part)? {
                return Ok(Some(instant));
            }
            instant = self.at_or_after(day_part.start) - self.period;
        }
        Ok(None)
    }

    pub fn count(&self, start: i64, end: i64) -> SearchResult<u64> {
        let (mut instant, mut total) = (self.at_or_after(start), 0);
        while instant < end {
            let mut day_part = self.day_part(instant)?;
            let fires = self.fires_in(&day_part)?;
            if fires && self.holidays.is_none() {
                // Only a calendar or the end of the dates makes one day differ from the next.
                day_part.end = day_part.end.max(LAST_WALL - DAY);
            }
            let following = self.at_or_after(day_part.end.min(end));
            total += u64::from(fires) * ((following - instant) / self.period) as u64;
            instant = following;
        }
        Ok(total)
    }
}
