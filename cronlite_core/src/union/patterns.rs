//! Several patterns in one zone, merged a day at a time so that shared firings count once.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::civil::{Civil, DAY, FIRST_WALL, LAST_WALL, Month, bits};
use crate::pattern::{Pattern, below};
use crate::problem::SearchResult;
use crate::wall_search::WallSearch;
use crate::zoned_search::ZonedSearch;
use crate::{Holidays, Position, Zone};

pub(super) struct Patterns<'a>(Vec<WallSearch<'a>>);

impl<'a> Patterns<'a> {
    pub fn new(
        patterns: impl Iterator<Item = &'a Pattern>,
        holidays: Option<&'a Holidays<'a>>,
    ) -> Self {
        Self(patterns.map(|pattern| WallSearch { pattern, holidays }).collect())
    }

    /// How many firings lie from the instant `start` up to, but not at, `end`.
    pub fn count(&self, zone: &Zone, start: i64, end: i64) -> SearchResult<u64> {
        if self.0.is_empty() {
            return Ok(0);
        }
        let (mut total, mut whole_days) = (0, HashMap::new());
        for part in zone.spans(start, end) {
            let (span, start, end) = part?;
            // Fixed and wildcard patterns differ at a clock change and in the fold after it.
            let regular = (span.start + (-span.jump).max(1)).clamp(start, end);
            total += self.count_singly(zone, start..regular)?;
            total += self.count_walls(regular + span.offset..end + span.offset, &mut whole_days)?;
        }
        Ok(total)
    }

    fn count_singly(&self, zone: &Zone, instants: Range<i64>) -> SearchResult<u64> {
        let mut firings = HashSet::new();
        for &wall in self.0.iter().filter(|_| !instants.is_empty()) {
            let (search, mut from) = (ZonedSearch { wall, zone }, instants.start);
            let last = Position::new(zone, instants.end - 1)?;
            for _ in 0..search.count(&Position::new(zone, from)?, &last)? {
                let Some(found) = search.next(&Position::new(zone, from)?)? else { break };
                firings.insert(found);
                from = found + 1;
            }
        }
        Ok(firings.len() as u64)
    }

    /// `whole_days` keeps the count of a whole day for each set of patterns that fire on one.
    fn count_walls(
        &self,
        walls: Range<i64>,
        whole_days: &mut HashMap<Vec<usize>, u64>,
    ) -> SearchResult<u64> {
        let (start, end) = (walls.start.max(FIRST_WALL), walls.end.min(LAST_WALL + 1));
        if start >= end {
            return Ok(0);
        }
        let (first, last) = (Civil::new(start), Civil::new(end - 1));
        let (mut month, mut total) = (first.month, 0);
        while month.first_day <= last.month.first_day {
            let days = self.0.iter().map(|search| search.days_within(&month, &first, &last));
            each_day(&month, &days.collect::<SearchResult<Vec<_>>>()?, |midnight, firing| {
                let times = (start - midnight).clamp(0, DAY)..(end - midnight).clamp(0, DAY);
                total += if times == (0..DAY) {
                    cached(whole_days, firing, || self.count_times(firing, times))
                } else {
                    self.count_times(firing, times)
                };
            });
            month = month.following();
        }
        Ok(total)
    }

    /// How many times of day within `times` belong to any of the patterns `firing`.
    fn count_times(&self, firing: &[usize], times: Range<i64>) -> u64 {
        let count_before = |end: i64| {
            let (hour, minute, second) = (end as u32 / 3600, end as u32 / 60 % 60, end as u32 % 60);
            if let [only] = firing {
                let end = Civil { hour, minute, second, ..Civil::new(0) };
                return self.0[*only].pattern.times_before(&end);
            }
            let count = |seconds: &[u64]| seconds.iter().map(|mask| mask.count_ones()).sum::<u32>();
            let hours = firing.iter().fold(0, |hours, &index| hours | self.0[index].pattern.hours);
            let whole_hours = bits(u64::from(hours) & below(hour));
            let last_hour = self.seconds_by_minute(firing, hour);
            whole_hours.map(|hour| count(&self.seconds_by_minute(firing, hour))).sum::<u32>()
                + count(&last_hour[..minute as usize])
                + (last_hour[minute as usize] & below(second)).count_ones()
        };
        (count_before(times.end) - count_before(times.start)).into()
    }

    /// For each minute of `hour`, the seconds at which any of the patterns `firing` fires.
    fn seconds_by_minute(&self, firing: &[usize], hour: u32) -> [u64; 60] {
        let mut seconds = [0; 60];
        let patterns = firing.iter().map(|&index| self.0[index].pattern);
        for pattern in patterns.filter(|pattern| pattern.hours >> hour & 1 != 0) {
            bits(pattern.minutes).for_each(|minute| seconds[minute as usize] |= pattern.seconds);
        }
        seconds
    }

    /// The shortest gap between two firings, in seconds.
    pub fn shortest_gap(&self) -> Option<i64> {
        let ranges: Vec<_> = self.0.iter().filter_map(WallSearch::years_with_every_gap).collect();
        let first = ranges.iter().map(|years| *years.start()).min()?;
        let last = ranges.iter().map(|years| *years.end()).max()?;
        let (mut latest, mut shortest, mut summaries) = (None, None, HashMap::new());
        for (year, number) in (first..=last).flat_map(|year| (1..=12).map(move |n| (year, n))) {
            let month = Month::new(year, number);
            let days = self.0.iter().map(|search| search.days(&month).ok());
            each_day(&month, &days.collect::<Option<Vec<_>>>()?, |midnight, firing| {
                let (first, last, gap) = cached(&mut summaries, firing, || self.summary(firing));
                let overnight = latest.replace(midnight + last).map(|then| midnight + first - then);
                shortest = [shortest, gap, overnight].into_iter().flatten().min();
            });
        }
        shortest
    }

    /// The first and last time of a day on which the patterns `firing` fire, and its shortest gap.
    fn summary(&self, firing: &[usize]) -> (i64, i64, Option<i64>) {
        let mut times = Vec::new();
        for hour in 0..24 {
            for (seconds, minute) in self.seconds_by_minute(firing, hour).into_iter().zip(0..) {
                times.extend(bits(seconds).map(|at| i64::from(hour * 3600 + minute * 60 + at)));
            }
        }
        (times[0], times[times.len() - 1], times.windows(2).map(|pair| pair[1] - pair[0]).min())
    }
}

/// Calls `visit` for each day of `month` on which some pattern fires, with the wall time of its
/// midnight and the indices of those patterns. `days` has each pattern's mask of days.
fn each_day(month: &Month, days: &[u32], mut visit: impl FnMut(i64, &[usize])) {
    let mut firing = Vec::new();
    for day in bits(days.iter().fold(0, |all, days| all | days)) {
        firing.clear();
        firing.extend((0..days.len()).filter(|&index| days[index] >> day & 1 != 0));
        visit(month.wall(day, 0), &firing);
    }
}

fn cached<T: Copy>(
    cache: &mut HashMap<Vec<usize>, T>,
    key: &[usize],
    make: impl FnOnce() -> T,
) -> T {
    match cache.get(key) {
        Some(&value) => value,
        None => *cache.entry(key.to_vec()).or_insert(make()),
    }
}
