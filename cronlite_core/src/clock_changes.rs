//! What the clock changes in a range do to a schedule, in plain words.

use crate::civil::{Civil, DAY};
use crate::explain::{clock, long_date};
use crate::problem::SearchResult;
use crate::zoned_search::{LONGEST_SEASONAL_JUMP, clamp};
use crate::{Moment, Rule, Span, Timetable, Zone};

/// What one clock change does to a schedule.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClockChangeEffect {
    /// The first instant on the new clock.
    pub at: i64,
    /// "moved", "dropped", "repeated" or "not_repeated".
    pub kind: &'static str,
    /// The same in a sentence.
    pub message: String,
}

impl Timetable<'_> {
    /// Each clock change from `start` up to `end` that skips or repeats a scheduled wall time.
    pub fn clock_changes(&self, start: i64, end: i64) -> SearchResult<Vec<ClockChangeEffect>> {
        let fixed = match self.rule {
            Rule::Pattern(pattern) => pattern.fixed,
            Rule::InZone(rule) => {
                let (zone, rule) =
                    (rule.zone_within(self.zone), Rule::Pattern(rule.pattern.clone()));
                return Timetable { rule: &rule, zone, ..*self }.clock_changes(start, end);
            }
            Rule::Union(union) => {
                let mut changes = Vec::new();
                for rule in union.entries() {
                    changes.extend(Timetable { rule: &rule, ..*self }.clock_changes(start, end)?);
                }
                changes.sort();
                changes.dedup();
                return Ok(changes);
            }
            Rule::Interval(once)
                if once.period().is_none() && matches!(once.anchor, Moment::Wall(_)) =>
            {
                true
            }
            _ => return Ok(Vec::new()), // Clock changes do not affect elapsed time.
        };
        let mut changes = Vec::new();
        for part in self.zone.spans(clamp(start), clamp(end)) {
            let (span, from, _) = part?;
            if from == span.start && span.jump != 0 {
                changes.extend(self.clock_change(&span, fixed)?);
            }
        }
        Ok(changes)
    }

    fn clock_change(&self, span: &Span, fixed: bool) -> SearchResult<Option<ClockChangeEffect>> {
        let on_the_wall = Timetable { zone: &Zone::NAIVE, ..*self };
        let (old, new) = (span.start + span.offset - span.jump, span.start + span.offset);
        let (start, end) = (old.min(new), old.max(new));
        let count = on_the_wall.count(start, end)?;
        if count == 0 {
            return Ok(None);
        }
        let time = |wall: i64| clock(wall.rem_euclid(DAY) as u32);
        let first = time(on_the_wall.next(start - 1)?.unwrap_or(start));
        let last = time(on_the_wall.previous(end)?.unwrap_or(start));
        let pick = |one: &'static str, many: &'static str| if count == 1 { one } else { many };
        let runs = match count {
            1 => format!("the run at {first}"),
            2 => format!("the runs at {first} and {last}"),
            _ => format!("the {count} runs from {first} to {last}"),
        };
        let (kind, effect) = match span.jump {
            1..LONGEST_SEASONAL_JUMP if fixed => {
                ("moved", format!("{} {}", pick("moves to", "become one run at"), time(new)))
            }
            1.. => ("dropped", format!("{} not happen", pick("does", "do"))),
            jump if fixed && -jump <= LONGEST_SEASONAL_JUMP => (
                "not_repeated",
                format!("{} only once, before the change", pick("happens", "happen")),
            ),
            _ => ("repeated", format!("{} twice", pick("happens", "happen"))),
        };
        let direction = if span.jump > 0 { "forward" } else { "back" };
        let target = if span.jump.abs() > 12 * 3600 {
            format!("{} on {}", time(new), long_date(&Civil::new(new)))
        } else {
            time(new)
        };
        let message = format!(
            "On {} the clocks go {direction} from {} to {target}, so {runs} {effect}.",
            long_date(&Civil::new(old)),
            time(old)
        );
        Ok(Some(ClockChangeEffect { at: span.start, kind, message }))
    }
}
