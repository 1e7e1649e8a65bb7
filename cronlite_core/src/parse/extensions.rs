//! The items that go beyond values, ranges and steps.

use super::fields::{Mistake, MistakeKind, NUMBER_LIMIT, Reader, Term};
use crate::Field;
use crate::pattern::Extras;

impl Reader<'_> {
    /// Reads the rest of an item that has `L`, `W`, `#`, `?`, `H` or `~`.
    pub fn extension(
        &mut self,
        field: Field,
        start: usize,
        value: Option<u32>,
    ) -> Result<u64, Mistake> {
        let sunday = self.dialect.sunday();
        let (min, max) = field.bounds(sunday);
        let alone = |reader: &Self| {
            reader.text[..start].last().is_none_or(|&byte| byte != b',')
                && reader.text.get(start + 1).is_none_or(u8::is_ascii_whitespace)
        };
        match (field, value) {
            (Field::DayOfMonth | Field::DayOfWeek, None) if alone(self) && self.eat(b'?') => {
                return Ok((2 << (max - min)) - 1);
            }
            (Field::DayOfMonth, Some(day)) if self.eat(b'W') => {
                self.extras().nearest |= 1 << (day - 1)
            }
            (Field::DayOfMonth, None) if self.eat(b'L') => {
                let offset = if self.eat(b'-') { self.number() } else { Some(0) };
                match offset {
                    Some(days @ 0..=30) if self.eat(b'W') => {
                        self.extras().nearest_from_end |= 1 << days
                    }
                    Some(days @ 0..=30) => self.extras().from_end |= 1 << days,
                    _ => return Err(self.mistake(MistakeKind::BadLastOffset, field, start)),
                }
            }
            (Field::DayOfWeek, Some(day)) if self.eat(b'L') => {
                self.extras().last |= 1 << ((day - sunday) % 7)
            }
            (Field::DayOfWeek, Some(day)) if self.eat(b'#') => match self.number() {
                Some(nth @ 1..=5) => {
                    self.extras().nth[nth as usize - 1] |= 1 << ((day - sunday) % 7)
                }
                _ => return Err(self.mistake(MistakeKind::BadOccurrence, field, start)),
            },
            // Quartz reads a bare `L` as the last day of the week, and `/5` as `*/5`.
            (Field::DayOfWeek, None) if sunday == 1 && self.eat(b'L') => return Ok(1 << 6),
            (_, None) if sunday == 1 && self.peek() == b'/' => {
                let step = self.step(field)?.unwrap_or(1);
                return self.expand(Term {
                    field,
                    place: start..self.at,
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

    fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    /// Reads `H`, `H(a-b)` or `a~b`, each with an optional step.
    fn seeded(&mut self, field: Field, start: usize, value: Option<u32>) -> Result<u64, Mistake> {
        let (min, max) = field.bounds(self.dialect.sunday());
        let unexpected =
            |reader: &Self| Err(reader.mistake(MistakeKind::Unexpected, field, reader.at));
        let (low, high) = if field == Field::Year {
            return unexpected(self);
        } else if self.eat(b'~') {
            (value.unwrap_or(min), self.value(field)?)
        } else if value.is_some() || !self.eat(b'H') {
            return unexpected(self);
        } else if self.eat(b'(') {
            let low = self.required_value(field)?;
            if !self.eat(b'-') {
                return unexpected(self);
            }
            let high = self.required_value(field)?;
            if !self.eat(b')') {
                return unexpected(self);
            }
            (low, Some(high))
        } else {
            (min, None)
        };
        let step = self.step(field)?;
        let high = match (field, high) {
            (Field::DayOfWeek, Some(0)) if low > 0 => 7,
            (_, Some(high)) => high,
            (Field::DayOfMonth, None) if step.is_none() && low <= 28 => 28, // So that no month is missed.
            (Field::DayOfWeek, None) if low == 0 => 6, // So that Sunday is not twice as likely.
            (_, None) => max,
        };
        if low > high {
            return Err(self.mistake(MistakeKind::Reversed { low, high, step: 0 }, field, start));
        }
        let low = low + pick(self.seed, field, (high - low + 1).min(step.unwrap_or(NUMBER_LIMIT)));
        let high = if step.is_some() { high } else { low };
        self.expand(Term {
            field,
            place: start..self.at,
            low,
            high,
            step: step.unwrap_or(1),
            seeded: true,
        })
    }
}

/// A number below `choices` that differs between the fields of one seed (SplitMix64's finaliser).
fn pick(seed: u64, field: Field, choices: u32) -> u32 {
    let mut mixed = seed.wrapping_add((field as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((mixed ^ (mixed >> 31)) % u64::from(choices)) as u32
}
