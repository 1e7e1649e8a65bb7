//! Searching a pattern in a zone: the wall search, span by span, under Debian's clock-change rule.

use crate::civil::{Civil, DAY, FIRST_WALL, LAST_WALL};
use crate::problem::Answer;
use crate::wall_search::WallSearch;
use crate::zone::{RULES_ONLY, Span, Zone};

/// Debian's cron takes a jump beyond this for a corrected clock, and makes up for nothing.
pub(crate) const LONGEST_SEASONAL_JUMP: i64 = 3 * 3600;
/// More than any two offsets differ by. Instants this far apart have wall times in the same order.
const MARGIN: i64 = 3 * DAY;
/// Any 40 years hold every layout of a year, so a yearly zone rule has nothing new after them.
const EVERY_KIND_OF_YEAR: i64 = 41 * 366 * DAY;

/// An instant with all that a search needs to know about it. Bulk calls work it out once per zone.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub(crate) instant: i64,
    pub(crate) span: Span,
    pub(crate) civil: Civil,
    /// Neither at a clock change nor in the fold after one, and on a date that Python can hold.
    pub(crate) ordinary: bool,
}

impl Position {
    /// Places `instant` in `zone`.
    #[inline(always)]
    pub fn new(zone: &Zone, instant: i64) -> Answer<Self> {
        let instant = clamp(instant);
        let span = zone.span_at(instant)?;
        let wall = instant + span.offset;
        let held = wall.clamp(FIRST_WALL, LAST_WALL);
        let ordinary = instant > span.start && !span.is_second_pass(instant) && held == wall;
        Ok(Self { instant, span, civil: Civil::new(held), ordinary })
    }

    fn wall(&self) -> i64 {
        self.instant + self.span.offset
    }
}

/// Brings any integer to just outside the representable dates, where sums cannot overflow.
pub(crate) fn clamp(instant: i64) -> i64 {
    instant.clamp(FIRST_WALL - MARGIN, LAST_WALL + MARGIN)
}

#[derive(Clone, Copy)]
pub(crate) struct ZonedSearch<'a> {
    pub wall: WallSearch<'a>,
    pub zone: &'a Zone,
}

impl ZonedSearch<'_> {
    /// The first instant of `span` at which a matching wall time fires.
    #[inline(always)]
    fn opens(&self, span: &Span) -> i64 {
        let first_pass_only =
            self.wall.pattern.fixed && (-LONGEST_SEASONAL_JUMP..0).contains(&span.jump);
        if first_pass_only { span.start - span.jump } else { span.start }
    }

    /// Whether a firing in the gap before `span` moves to its start.
    fn makes_up(&self, span: &Span) -> Answer<bool> {
        let wall = span.start + span.offset;
        Ok(self.wall.pattern.fixed
            && (1..LONGEST_SEASONAL_JUMP).contains(&span.jump)
            && self.wall.count(wall - span.jump, wall)? > 0)
    }

    /// The first firing at or after `from`.
    #[inline(always)]
    pub fn next(&self, from: &Position) -> Answer<Option<i64>> {
        if !from.ordinary {
            return self.next_across_changes(from.instant);
        }
        let Some(wall) = self.wall.next(&from.civil)? else {
            let settled = from.span.end - from.instant > MARGIN;
            return if settled { Ok(None) } else { self.next_across_changes(from.span.end) };
        };
        let instant = wall - from.span.offset;
        if instant < from.span.end {
            return Ok(Some(instant));
        }
        let there = self.zone.span_at(instant)?;
        let (instant, clear) = (wall - there.offset, there.start + MARGIN..there.end);
        if clear.contains(&instant) && from.span.end - from.instant > MARGIN {
            return Ok(Some(instant));
        }
        self.next_across_changes(from.span.end)
    }

    #[inline(never)]
    fn next_across_changes(self, mut instant: i64) -> Answer<Option<i64>> {
        // A wildcard whose every firing lies in a yearly gap never fires.
        let unbounded = self.wall.holidays.is_none() && self.wall.pattern.years().is_empty();
        let give_up =
            if unbounded { instant.max(RULES_ONLY) + EVERY_KIND_OF_YEAR } else { i64::MAX };
        while instant <= give_up {
            let from = Position::new(self.zone, instant)?;
            let span = from.span;
            if from.wall() > LAST_WALL {
                break;
            }
            if instant == span.start && self.makes_up(&span)? {
                return Ok(Some(instant));
            }
            if instant < self.opens(&span) {
                instant = self.opens(&span).min(span.end);
                continue;
            }
            let settled = span.end - instant > MARGIN;
            instant = match self.wall.next(&from.civil)?.map(|wall| wall - span.offset) {
                Some(found) if found < span.end => return Ok(Some(found)),
                Some(found) if settled => span.end.max(found - MARGIN),
                None if settled => break,
                _ => span.end,
            };
        }
        Ok(None)
    }

    /// The last firing at or before `until`.
    #[inline(always)]
    pub fn previous(&self, until: &Position) -> Answer<Option<i64>> {
        if until.ordinary
            && let Some(wall) = self.wall.previous(&until.civil)?
        {
            let instant = wall - until.span.offset;
            if instant >= until.span.start + MARGIN {
                return Ok(Some(instant));
            }
            let there = self.zone.span_at(instant)?;
            let (instant, clear) = (wall - there.offset, there.start + MARGIN..there.end - MARGIN);
            if clear.contains(&instant) && until.instant - until.span.start > MARGIN {
                return Ok(Some(instant));
            }
        }
        self.previous_across_changes(until.instant)
    }

    #[inline(never)]
    fn previous_across_changes(self, mut instant: i64) -> Answer<Option<i64>> {
        loop {
            let until = Position::new(self.zone, instant)?;
            let span = until.span;
            if until.wall() < FIRST_WALL {
                return Ok(None);
            }
            let settled = instant - span.start > MARGIN;
            instant = match self.wall.previous(&until.civil)?.map(|wall| wall - span.offset) {
                Some(found) if found >= self.opens(&span) => return Ok(Some(found)),
                None if settled => return Ok(None),
                Some(found) if settled && found + MARGIN < span.start => found + MARGIN,
                _ if self.makes_up(&span)? => return Ok(Some(span.start)),
                _ => span.start - 1,
            };
        }
    }

    /// How many firings lie from `first` to `last`, both included.
    #[inline]
    pub fn count(&self, first: &Position, last: &Position) -> Answer<u64> {
        if first.ordinary
            && last.ordinary
            && (first.instant..first.span.end).contains(&last.instant)
        {
            return self.wall.count_between(&first.civil, &last.civil);
        }
        let mut total = 0;
        for part in self.zone.spans(first.instant, last.instant + 1) {
            let (span, mut start, end) = part?;
            if start == span.start && self.makes_up(&span)? {
                total += 1;
                start += 1;
            }
            total +=
                self.wall.count(start.max(self.opens(&span)) + span.offset, end + span.offset)?;
        }
        Ok(total)
    }
}
