//! The items that croniter reads in its own way.

use super::Dialect;
use super::fields::{Mistake, MistakeKind, Reader, Term};
use crate::Field::{self, DayOfMonth, DayOfWeek};

impl Reader<'_> {
    /// Reads a range after its dash. It may end in `L`, or be followed by `#n`.
    pub fn croniter_range(
        &mut self,
        field: Field,
        start: usize,
        first: u32,
    ) -> Result<u64, Mistake> {
        let (low, high) = if field == DayOfMonth && self.eat(b'L') {
            (first, 31)
        } else {
            match self.required_value(field)? {
                // A range with equal ends wraps all the way round.
                last if last == first && field != Field::Year => self.dialect.bounds(field),
                last => (first, last),
            }
        };
        let step = self.step(field)?;
        let place = start..self.at;
        let mask =
            self.expand(Term { field, place, low, high, step: step.unwrap_or(1), seeded: false })?;
        if field == DayOfWeek && step.is_none() && self.eat(b'#') {
            return self.nth_weekdays(start, mask as u8).map(|()| 0);
        }
        Ok(mask)
    }

    /// Reads the rest of `L`, `15W`, `W15`, `L5`, `H` or `R`.
    pub fn croniter_extension(
        &mut self,
        field: Field,
        start: usize,
        value: Option<u32>,
    ) -> Result<u64, Mistake> {
        match (field, value) {
            (DayOfMonth, None) if self.eat(b'L') => self.extras().from_end |= 1,
            (DayOfMonth, _) if self.eat(b'W') => {
                let day = value.map_or_else(|| self.required_value(field), Ok)?;
                self.require_whole_field(field, start, "W must stand alone, as in 15W")?;
                let extras = self.extras();
                match day {
                    31 => extras.nearest_from_end = 1,
                    _ => (extras.nearest, extras.nearest_or_last) = (1 << (day - 1), day > 28),
                }
            }
            (DayOfWeek, None) if self.text.byte(start + 1).is_ascii_digit() && self.eat(b'L') => {
                let day = self.required_value(field)?;
                self.extras().last |= 1 << day;
            }
            (_, None) if self.eat(b'H') || self.eat(b'R') => return self.hashed(field, start),
            _ => return Err(self.unexpected(field)),
        }
        Ok(0)
    }

    /// Reads the rest of `H`, `H(a-b)` or either with a step, and picks what croniter picks.
    fn hashed(&mut self, field: Field, start: usize) -> Result<u64, Mistake> {
        let range = match self.bracketed_range(field)? {
            Some((low @ 1.., 0)) if field == DayOfWeek => (low, 7),
            // Reading 7 as 0 made `H(0-7)` look empty.
            Some((0, 0)) if field == DayOfWeek => (0, 7),
            range => range.unwrap_or(self.dialect.bounds(field)),
        };
        let step = self.step(field)?;
        self.require_whole_field(field, start, "H must stand alone, as in H, H/15 or H(0-29)")?;
        let order = Dialect::Croniter.fields(7).unwrap_or_default();
        let shift = order.iter().take_while(|&&other| other != field).count();
        self.pick(field, start, range, step, self.seed >> shift)
    }

    fn require_whole_field(
        &self,
        field: Field,
        start: usize,
        advice: &'static str,
    ) -> Result<(), Mistake> {
        if self.is_whole_field(start) {
            return Ok(());
        }
        Err(self.mistake(MistakeKind::Misused(advice), field, start))
    }
}
