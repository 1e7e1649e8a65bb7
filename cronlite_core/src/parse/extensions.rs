//! The items that go beyond values, ranges and steps: `?`, `L`, `W`, `#`, `H` and `~`.

use super::Dialect;
use super::fields::{Mistake, MistakeKind, Reader, Term};
use super::item::NUMBER_LIMIT;
use crate::Field::{self, DayOfMonth, DayOfWeek};

impl Reader<'_> {
    /// Reads the rest of the item at `start`, after its first `value` if it has one.
    pub fn extension(
        &mut self,
        field: Field,
        start: usize,
        value: Option<u32>,
    ) -> Result<u64, Mistake> {
        let (min, max) = self.dialect.bounds(field);
        let is_quartz = self.dialect.follows_quartz();
        match (field, value) {
            (DayOfMonth | DayOfWeek, None) if self.eat(b'?') => {
                if self.is_whole_field(start) && self.peek().is_ascii_whitespace() {
                    return Ok((2 << (max - min)) - 1);
                }
                self.at = start;
                return Err(self.unexpected(field));
            }
            (DayOfWeek, Some(day)) if self.eat(b'#') => {
                self.nth_weekdays(start, 1 << ((day - min) % 7))?
            }
            _ if self.dialect == Dialect::Croniter => {
                return self.croniter_extension(field, start, value);
            }
            (DayOfMonth, Some(day)) if self.eat(b'W') => self.extras().nearest |= 1 << (day - 1),
            (DayOfMonth, None) if self.eat(b'L') => self.last_day(start)?,
            (DayOfWeek, Some(day)) if self.eat(b'L') => {
                self.extras().last |= 1 << ((day - min) % 7)
            }
            // Quartz reads a bare `L` as the last day of the week, and `/5` as `*/5`.
            (DayOfWeek, None) if is_quartz && self.eat(b'L') => return Ok(1 << 6),
            (_, None) if is_quartz && self.peek() == b'/' => {
                let step = self.step(field)?.unwrap_or(1);
                let place = start..self.at;
                return self.expand(Term {
                    field,
                    place,
                    low: min,
                    high: max,
                    step,
                    seeded: false,
                });
            }
            _ => return self.seeded(field, start, value),
        }
        Ok(0)
    }

    /// Reads the number after `#`.
    pub fn nth_weekdays(&mut self, start: usize, weekdays: u8) -> Result<(), Mistake> {
        let Some(nth @ 1..=5) = self.number() else {
            let advice = match self.dialect {
                Dialect::Croniter => "use #1 to #5, as in FRI#3, or L5 for the last Friday",
                _ => "use #1 to #5, as in FRI#3, or FRIL for the last Friday",
            };
            return Err(self.mistake(MistakeKind::Misused(advice), DayOfWeek, start));
        };
        self.extras().nth[nth as usize - 1] |= weekdays;
        Ok(())
    }

    /// Reads the rest of `L`, `L-n`, `LW`, `L-nW` or Quartz's `LW-n`.
    fn last_day(&mut self, start: usize) -> Result<(), Mistake> {
        let offset = |reader: &mut Self| match reader.eat(b'-').then(|| reader.number()) {
            None => Ok(0),
            Some(Some(days @ 0..=30)) => Ok(days),
            Some(_) => {
                let advice = "use L for the last day, or L-1 to L-30 for the days before it";
                Err(reader.mistake(MistakeKind::Misused(advice), DayOfMonth, start))
            }
        };
        let days = offset(self)?;
        if !self.eat(b'W') {
            self.extras().from_end |= 1 << days;
        } else if days == 0
            && self.dialect.follows_quartz()
            && let days @ 1.. = offset(self)?
        {
            self.extras().before_last_business_day |= 1 << days;
        } else {
            self.extras().nearest_from_end |= 1 << days;
        }
        Ok(())
    }

    /// Reads `H`, `H(a-b)` or `a~b`, each with an optional step.
    fn seeded(&mut self, field: Field, start: usize, value: Option<u32>) -> Result<u64, Mistake> {
        let (min, max) = self.dialect.bounds(field);
        let (low, high) = if field == Field::Year {
            return Err(self.unexpected(field));
        } else if self.eat(b'~') {
            (value.unwrap_or(min), self.value(field)?)
        } else if value.is_none() && self.eat(b'H') {
            self.bracketed_range(field)?.map_or((min, None), |(low, high)| (low, Some(high)))
        } else {
            return Err(self.unexpected(field));
        };
        let step = self.step(field)?;
        let high = match (field, high) {
            (DayOfWeek, Some(0)) if low > 0 => 7,
            (_, Some(high)) => high,
            (DayOfMonth, None) if step.is_none() && low <= 28 => 28, // So that no month is missed.
            (DayOfWeek, None) if low == 0 => 6, // So that Sunday is not twice as likely.
            (_, None) => max,
        };
        self.pick(field, start, (low, high), step, mixed(self.seed, field))
    }

    /// Reads `(a-b)`, if it is next.
    pub fn bracketed_range(&mut self, field: Field) -> Result<Option<(u32, u32)>, Mistake> {
        if !self.eat(b'(') {
            return Ok(None);
        }
        let mut value_before = |mark: u8| {
            let value = self.required_value(field)?;
            if self.eat(mark) { Ok(value) } else { Err(self.unexpected(field)) }
        };
        Ok(Some((value_before(b'-')?, value_before(b')')?)))
    }

    /// The mask of one value from `low` to `high`, or of a step from one, chosen by `hash`.
    pub fn pick(
        &mut self,
        field: Field,
        start: usize,
        (low, high): (u32, u32),
        step: Option<u32>,
        hash: u64,
    ) -> Result<u64, Mistake> {
        if low > high {
            return Err(self.mistake(MistakeKind::Reversed { low, high, step: 0 }, field, start));
        }
        let choices = (high - low + 1).min(step.unwrap_or(NUMBER_LIMIT));
        let low = low + (hash % u64::from(choices)) as u32;
        let (high, step) = step.map_or((low, 1), |step| (high, step));
        self.expand(Term { field, place: start..self.at, low, high, step, seeded: true })
    }
}

/// A hash that differs between the fields of one seed (SplitMix64's finaliser).
fn mixed(seed: u64, field: Field) -> u64 {
    let mut mixed = seed.wrapping_add((field as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}
