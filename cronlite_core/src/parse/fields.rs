//! The grammar of the fields, read in one pass. A mistake is only located here; `diagnose` words it.

use std::ops::Range;

use super::{Dialect, Syntax};
use crate::Field;
use crate::pattern::{ALL_DAYS, ALL_WEEKDAYS, Extras, Pattern};

/// Numbers stop growing here, so that no run of digits overflows.
const HUGE: u32 = 100_000_000;

/// A value, range or step, as written.
#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub field: Field,
    pub place: Range<usize>,
    pub low: u32,
    pub high: u32,
    pub step: u32,
    /// Whether the seed chose `low`.
    pub seeded: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Slip {
    /// Something that cannot stand here, or nothing where a value must.
    Unexpected,
    OutOfRange,
    BadStep,
    Reversed {
        low: u32,
        high: u32,
        step: u32,
    },
    BadLastOffset,
    BadOccurrence,
}

pub(super) struct Mistake {
    pub slip: Slip,
    pub field: Field,
    pub place: Range<usize>,
}

/// Reads five fields of the cron dialect, if that is all of `text`.
#[inline(always)]
pub(super) fn read_five(text: &str, syntax: &Syntax) -> Option<Pattern> {
    let mut reader = Reader::new(text.as_bytes(), 0, Dialect::Cron, syntax.seed, |_| ());
    let pattern = reader.pattern(false, false).ok()?;
    (reader.at == text.len()).then_some(pattern)
}

pub(super) struct Reader<'a, W> {
    text: &'a [u8],
    at: usize,
    dialect: Dialect,
    seed: u64,
    extras: Option<Box<Extras>>,
    watch: W,
}

impl<'a, W: FnMut(Term)> Reader<'a, W> {
    #[inline(always)]
    pub fn new(text: &'a [u8], at: usize, dialect: Dialect, seed: Option<u64>, watch: W) -> Self {
        Self { text, at, dialect, seed: seed.unwrap_or(0), extras: None, watch }
    }

    #[inline(always)]
    pub fn pattern(&mut self, has_seconds: bool, has_year: bool) -> Result<Pattern, Mistake> {
        let (seconds, any_second) =
            if has_seconds { self.field(Field::Second)? } else { (1, false) };
        let (minutes, any_minute) = self.field(Field::Minute)?;
        let (hours, any_hour) = self.field(Field::Hour)?;
        let (days, any_day) = self.field(Field::DayOfMonth)?;
        let (months, _) = self.field(Field::Month)?;
        let (weekdays, any_weekday) = self.field(Field::DayOfWeek)?;
        if has_year {
            self.years()?;
        }
        let (mut days, mut weekdays) =
            (days as u32, (weekdays | weekdays >> 7) as u8 & ALL_WEEKDAYS);
        let mut either_day = !(any_day | any_weekday);
        if either_day & ((days == ALL_DAYS) | (weekdays == ALL_WEEKDAYS)) {
            (days, weekdays, either_day) = (ALL_DAYS, ALL_WEEKDAYS, false);
        }
        Ok(Pattern {
            seconds,
            minutes,
            hours: hours as u32,
            days,
            months: months as u16,
            weekdays,
            either_day,
            fixed: !(any_second | any_minute | any_hour),
            extras: self.extras.take(),
        })
    }

    /// The next byte; a blank at the end of the text.
    #[inline(always)]
    fn peek(&self) -> u8 {
        self.text.get(self.at).copied().unwrap_or(b' ')
    }

    /// Steps over `byte`, or its lower case, if it is next.
    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte || self.peek() == byte.to_ascii_lowercase();
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    fn mistake(&self, slip: Slip, field: Field, start: usize) -> Mistake {
        Mistake { slip, field, place: start..self.at }
    }

    /// Reads a field and the blanks after it. Gives its mask, and whether it begins with `*`.
    #[inline(always)]
    fn field(&mut self, field: Field) -> Result<(u64, bool), Mistake> {
        let is_day = matches!(field, Field::DayOfMonth | Field::DayOfWeek);
        let star = (self.peek() == b'*') | (is_day & (self.peek() == b'?'));
        let mut mask = self.item(field)?;
        while self.eat(b',') {
            mask |= self.item(field)?;
        }
        if !self.peek().is_ascii_whitespace() {
            return Err(self.mistake(Slip::Unexpected, field, self.at));
        }
        while self.text.get(self.at).is_some_and(u8::is_ascii_whitespace) {
            self.at += 1;
        }
        Ok((mask, star))
    }

    #[cold]
    fn years(&mut self) -> Result<(), Mistake> {
        if self.text[self.at..] != *b"*" {
            self.field(Field::Year)?;
            let years = &mut self.extras.get_or_insert_default().years;
            years.sort_unstable();
            years.dedup();
            years.shrink_to_fit();
        }
        Ok(())
    }

    #[inline(always)]
    fn item(&mut self, field: Field) -> Result<u64, Mistake> {
        let start = self.at;
        let (min, max) = field.bounds(self.dialect.sunday());
        let (low, mut high, mut open) = (min, max, false);
        let low = if self.eat(b'*') {
            low
        } else if let Some(low) = self.value(field)? {
            match self.peek() {
                b'-' => {
                    self.at += 1;
                    high = self.required_value(field)?;
                }
                b'A'.. | b'#' => return self.extension(field, start, Some(low)),
                _ => open = true,
            }
            low
        } else {
            return self.extension(field, start, None);
        };
        let step = self.step(field)?;
        if open && step.is_none() {
            high = low;
        }
        self.expand(Term {
            field,
            place: start..self.at,
            low,
            high,
            step: step.unwrap_or(1),
            seeded: false,
        })
    }

    #[inline(always)]
    fn number(&mut self) -> Option<u32> {
        let digit = |byte: u8| byte.is_ascii_digit().then(|| u32::from(byte - b'0'));
        let mut number = digit(self.peek())?;
        self.at += 1;
        while let Some(digit) = digit(self.peek()) {
            number = (number * 10 + digit).min(HUGE);
            self.at += 1;
        }
        Some(number)
    }

    /// A number or a three-letter name, if one is next.
    #[inline(always)]
    fn value(&mut self, field: Field) -> Result<Option<u32>, Mistake> {
        let start = self.at;
        let (min, max) = field.bounds(self.dialect.sunday());
        match self.number() {
            Some(number) if (min..=max).contains(&number) => Ok(Some(number)),
            Some(_) => Err(self.mistake(Slip::OutOfRange, field, start)),
            None => {
                let index =
                    self.text.get(start..start + 3).and_then(|word| name_index(field, word));
                self.at += if index.is_some() { 3 } else { 0 };
                Ok(index.map(|index| min + index))
            }
        }
    }

    #[inline(always)]
    fn required_value(&mut self, field: Field) -> Result<u32, Mistake> {
        self.value(field)?.ok_or_else(|| self.mistake(Slip::Unexpected, field, self.at))
    }

    #[inline(always)]
    fn step(&mut self, field: Field) -> Result<Option<u32>, Mistake> {
        let start = self.at;
        if self.peek() != b'/' {
            return Ok(None);
        }
        self.at += 1;
        match self.number() {
            Some(step @ 1..HUGE) => Ok(Some(step)),
            _ => Err(self.mistake(Slip::BadStep, field, start)),
        }
    }

    #[inline(always)]
    fn expand(&mut self, mut term: Term) -> Result<u64, Mistake> {
        let Term { field, low, step, .. } = term;
        let (min, max) = field.bounds(self.dialect.sunday());
        if field == Field::DayOfWeek && term.high == 0 && low > 0 {
            term.high = 7; // Sunday at the end of a range.
        }
        let high = term.high;
        if low > high && (self.dialect == Dialect::Cron || field == Field::Year) {
            return Err(self.mistake(Slip::Reversed { low, high, step }, field, term.place.start));
        }
        (self.watch)(term);
        if field == Field::Year {
            let years = (low..=high).step_by(step as usize).map(|year| year as u16);
            self.extras.get_or_insert_default().years.extend(years);
            return Ok(0);
        }
        if low > high {
            let size = max - min + 1;
            return Ok((low..=high + size)
                .step_by(step as usize)
                .fold(0, |mask, value| mask | 1 << ((value - min) % size)));
        }
        Ok((MULTIPLES[step.min(63) as usize] & ((2 << (high - low)) - 1)) << (low - min))
    }

    /// Reads the rest of an item that has `L`, `W`, `#`, `?`, `H` or `~`.
    #[inline(always)]
    fn extension(
        &mut self,
        field: Field,
        start: usize,
        value: Option<u32>,
    ) -> Result<u64, Mistake> {
        // The rare path works on a copy, so that the common one can keep the reader in registers.
        let watch: &mut dyn FnMut(Term) = &mut self.watch;
        let mut rare = Reader {
            text: self.text,
            at: self.at,
            dialect: self.dialect,
            seed: self.seed,
            extras: self.extras.take(),
            watch,
        };
        let mask = rare.read_extension(field, start, value);
        (self.at, self.extras) = (rare.at, rare.extras);
        mask
    }

    #[inline(never)]
    fn read_extension(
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
                    _ => return Err(self.mistake(Slip::BadLastOffset, field, start)),
                }
            }
            (Field::DayOfWeek, Some(day)) if self.eat(b'L') => {
                self.extras().last |= 1 << ((day - sunday) % 7)
            }
            (Field::DayOfWeek, Some(day)) if self.eat(b'#') => match self.number() {
                Some(nth @ 1..=5) => {
                    self.extras().nth[nth as usize - 1] |= 1 << ((day - sunday) % 7)
                }
                _ => return Err(self.mistake(Slip::BadOccurrence, field, start)),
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
        let unexpected = |reader: &Self| Err(reader.mistake(Slip::Unexpected, field, reader.at));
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
            return Err(self.mistake(Slip::Reversed { low, high, step: 0 }, field, start));
        }
        let low = low + pick(self.seed, field, (high - low + 1).min(step.unwrap_or(HUGE)));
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

/// Entry n has every nth bit set, from bit 0.
const MULTIPLES: [u64; 64] = {
    let mut table = [0; 64];
    let mut cell = 64;
    while cell < 64 * 64 {
        let (step, bit) = (cell / 64, cell % 64);
        table[step] |= ((bit % step == 0) as u64) << bit;
        cell += 1;
    }
    table
};

/// Which of the field's names `word` is the first three letters of.
#[inline(always)]
pub(super) fn name_index(field: Field, word: &[u8]) -> Option<u32> {
    let key = |name: &[u8]| u32::from_le_bytes([name[0], name[1], name[2], 0]) | 0x20_2020;
    // No early exit: which name it is cannot be predicted.
    let found = field.names().iter().enumerate().fold(0_u32, |found, (index, name)| {
        found | u32::from(key(name.as_bytes()) == key(word)) << index
    });
    (found != 0).then(|| found.trailing_zeros())
}

/// A number below `choices` that differs between the fields of one seed (SplitMix64's finaliser).
fn pick(seed: u64, field: Field, choices: u32) -> u32 {
    let mut mixed = seed.wrapping_add((field as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((mixed ^ (mixed >> 31)) % u64::from(choices)) as u32
}
