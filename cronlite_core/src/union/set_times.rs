//! The `@at` entries and datetimes of a list, kept in order for binary search.

use crate::interval::instant_of_fixed_time;
use crate::problem::SearchResult;
use crate::{Holidays, Interval, Moment, Position, Rule, Timetable, Zone};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct SetTimes {
    instants: Vec<i64>,
    walls: Vec<i64>,
}

impl SetTimes {
    /// Adds `rule` if it fires once, and says whether it did.
    pub fn add(&mut self, rule: &Rule) -> bool {
        match rule {
            Rule::Interval(once) if once.period().is_none() => match once.anchor {
                Moment::Instant(instant) => self.instants.push(instant),
                Moment::Wall(wall) => self.walls.push(wall),
            },
            _ => return false,
        }
        true
    }

    pub fn sort(&mut self) {
        for times in [&mut self.instants, &mut self.walls] {
            times.sort_unstable();
            times.dedup();
        }
    }

    pub fn len(&self) -> usize {
        self.instants.len() + self.walls.len()
    }

    pub fn moments(&self) -> impl Iterator<Item = Moment> {
        moments(&self.instants, Moment::Instant).chain(moments(&self.walls, Moment::Wall))
    }

    pub fn rules(&self) -> impl Iterator<Item = Rule> {
        self.moments().map(|moment| Rule::Interval(Interval::once(moment)))
    }

    /// The first firing from `from` to `last`.
    pub fn next(
        &self,
        zone: &Zone,
        holidays: Option<&Holidays>,
        from: &Position,
        mut last: i64,
    ) -> SearchResult<Option<i64>> {
        let mut best = None;
        for (times, kind) in self.kinds() {
            let later = &times[count_before(times, kind, zone, from, 0)?..];
            let mut firings = firings(moments(later, kind), zone, holidays, |at| at <= last);
            if let Some(found) = firings.next().transpose()? {
                drop(firings);
                (best, last) = (Some(found), found);
            }
        }
        Ok(best)
    }

    /// The last firing from `first` to `until`.
    pub fn previous(
        &self,
        zone: &Zone,
        holidays: Option<&Holidays>,
        mut first: i64,
        until: &Position,
    ) -> SearchResult<Option<i64>> {
        let mut best = None;
        for (times, kind) in self.kinds() {
            let earlier = &times[..count_before(times, kind, zone, until, 1)?];
            let mut firings =
                firings(moments(earlier, kind).rev(), zone, holidays, |at| at >= first);
            if let Some(found) = firings.next().transpose()? {
                drop(firings);
                (best, first) = (Some(found), found);
            }
        }
        Ok(best)
    }

    /// The firings from `first` to `last`, in no order and perhaps with repeats.
    pub fn between(
        &self,
        zone: &Zone,
        holidays: Option<&Holidays>,
        first: &Position,
        last: &Position,
    ) -> SearchResult<Vec<i64>> {
        let mut found = Vec::new();
        for (times, kind) in self.kinds() {
            let later = &times[count_before(times, kind, zone, first, 0)?..];
            for firing in firings(moments(later, kind), zone, holidays, |at| at <= last.instant) {
                found.push(firing?);
            }
        }
        Ok(found)
    }

    fn kinds(&self) -> impl Iterator<Item = (&[i64], Kind)> {
        let kinds =
            [(&self.instants[..], Moment::Instant as Kind), (&self.walls[..], Moment::Wall)];
        kinds.into_iter().filter(|(times, _)| !times.is_empty())
    }
}

/// `Moment::Instant` or `Moment::Wall`.
type Kind = fn(i64) -> Moment;

fn moments(times: &[i64], kind: Kind) -> impl DoubleEndedIterator<Item = Moment> {
    times.iter().map(move |&time| kind(time))
}

/// How many of `times` fall before the instant that is `shift` seconds after `position`.
fn count_before(
    times: &[i64],
    kind: Kind,
    zone: &Zone,
    position: &Position,
    shift: i64,
) -> SearchResult<usize> {
    let limit = position.instant + shift;
    if kind(0) == Moment::Instant(0) {
        return Ok(times.partition_point(|&instant| instant < limit));
    }
    if position.is_simple {
        return Ok(times.partition_point(|&wall| wall < limit + position.span.offset));
    }
    let mut failure = None;
    let count = times.partition_point(|&wall| {
        let placed = instant_of_fixed_time(zone, wall).map_err(|error| failure = Some(error));
        placed.is_ok_and(|(instant, _)| instant < limit)
    });
    failure.map_or(Ok(count), Err)
}

/// The instants of the moments that fire, up to the first that is not `in_range`.
///
/// The range is tested first, so that a calendar is never asked about a day outside it.
fn firings(
    moments: impl Iterator<Item = Moment>,
    zone: &Zone,
    holidays: Option<&Holidays>,
    in_range: impl Fn(i64) -> bool,
) -> impl Iterator<Item = SearchResult<i64>> {
    let placed = moments.map(|moment| match moment {
        Moment::Instant(instant) => Ok((instant, true)),
        Moment::Wall(wall) => instant_of_fixed_time(zone, wall),
    });
    let fires = move |instant: i64| {
        let rule = Rule::Interval(Interval::once(Moment::Instant(instant)));
        Ok(Timetable { rule: &rule, zone, holidays }.next(instant - 1)?.is_some())
    };
    placed
        .take_while(move |placed| placed.map_or(true, |(instant, _)| in_range(instant)))
        .filter_map(move |placed| {
            placed
                .and_then(|(instant, occurs)| Ok((occurs && fires(instant)?).then_some(instant)))
                .transpose()
        })
}
