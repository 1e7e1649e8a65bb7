//! The grammar of the fields, read in one pass. It only locates a mistake; `field_errors` describes it.

use std::ops::Range;

use super::Dialect;
use super::masks::{FIELDS, assemble, name_index, stepped};
use crate::Field;
use crate::pattern::{Extras, Pattern};

/// Numbers stop growing here, so that no run of digits overflows.
pub(super) const NUMBER_LIMIT: u32 = 100_000_000;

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
pub(super) enum MistakeKind {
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
    pub kind: MistakeKind,
    pub field: Field,
    pub place: Range<usize>,
}

pub(super) struct Reader<'a> {
    pub text: &'a [u8],
    pub at: usize,
    pub dialect: Dialect,
    pub seed: u64,
    pub extras: Option<Box<Extras>>,
    on_term: &'a mut dyn FnMut(Term),
}

impl<'a> Reader<'a> {
    pub fn new(
        text: &'a [u8],
        at: usize,
        dialect: Dialect,
        seed: Option<u64>,
        on_term: &'a mut dyn FnMut(Term),
    ) -> Self {
        Self { text, at, dialect, seed: seed.unwrap_or(0), extras: None, on_term }
    }

    pub fn pattern(&mut self, has_seconds: bool, has_year: bool) -> Result<Pattern, Mistake> {
        let (mut masks, mut starred) = ([1; 6], [false; 6]);
        for at in usize::from(!has_seconds)..6 {
            (masks[at], starred[at]) = self.field(FIELDS[at])?;
        }
        if has_year {
            self.years()?;
        }
        Ok(assemble(masks, starred, self.extras.take()))
    }

    /// The next byte; a blank at the end of the text.
    pub fn peek(&self) -> u8 {
        self.text.get(self.at).copied().unwrap_or(b' ')
    }

    /// Steps over `byte`, or its lower case, if it is next.
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte || self.peek() == byte.to_ascii_lowercase();
        self.at += usize::from(found);
        found
    }

    pub fn mistake(&self, kind: MistakeKind, field: Field, start: usize) -> Mistake {
        Mistake { kind, field, place: start..self.at }
    }

    /// Reads a field and the blanks after it. Gives its mask, and whether it begins with `*`.
    fn field(&mut self, field: Field) -> Result<(u64, bool), Mistake> {
        let is_day = matches!(field, Field::DayOfMonth | Field::DayOfWeek);
        let star = (self.peek() == b'*') | (is_day & (self.peek() == b'?'));
        let mut mask = self.item(field)?;
        while self.eat(b',') {
            mask |= self.item(field)?;
        }
        if !self.peek().is_ascii_whitespace() {
            return Err(self.mistake(MistakeKind::Unexpected, field, self.at));
        }
        while self.text.get(self.at).is_some_and(u8::is_ascii_whitespace) {
            self.at += 1;
        }
        Ok((mask, star))
    }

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

    fn item(&mut self, field: Field) -> Result<u64, Mistake> {
        let start = self.at;
        let (min, max) = field.bounds(self.dialect.sunday());
        let (mut high, mut open) = (max, false);
        let low = if self.eat(b'*') {
            min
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

    pub fn number(&mut self) -> Option<u32> {
        let digit = |byte: u8| byte.is_ascii_digit().then(|| u32::from(byte - b'0'));
        let mut number = digit(self.peek())?;
        self.at += 1;
        while let Some(digit) = digit(self.peek()) {
            number = (number * 10 + digit).min(NUMBER_LIMIT);
            self.at += 1;
        }
        Some(number)
    }

    /// A number or a three-letter name, if one is next.
    pub fn value(&mut self, field: Field) -> Result<Option<u32>, Mistake> {
        let start = self.at;
        let (min, max) = field.bounds(self.dialect.sunday());
        match self.number() {
            Some(number) if (min..=max).contains(&number) => Ok(Some(number)),
            Some(_) => Err(self.mistake(MistakeKind::OutOfRange, field, start)),
            None => {
                let index =
                    self.text.get(start..start + 3).and_then(|word| name_index(field, word));
                self.at += if index.is_some() { 3 } else { 0 };
                Ok(index.map(|index| min + index))
            }
        }
    }

    pub fn required_value(&mut self, field: Field) -> Result<u32, Mistake> {
        self.value(field)?.ok_or_else(|| self.mistake(MistakeKind::Unexpected, field, self.at))
    }

    pub fn step(&mut self, field: Field) -> Result<Option<u32>, Mistake> {
        let start = self.at;
        if self.peek() != b'/' {
            return Ok(None);
        }
        self.at += 1;
        match self.number() {
            Some(step @ 1..NUMBER_LIMIT) => Ok(Some(step)),
            _ => Err(self.mistake(MistakeKind::BadStep, field, start)),
        }
    }

    pub fn expand(&mut self, mut term: Term) -> Result<u64, Mistake> {
        let Term { field, low, step, .. } = term;
        let (min, max) = field.bounds(self.dialect.sunday());
        if field == Field::DayOfWeek && term.high == 0 && low > 0 {
            term.high = 7; // Sunday at the end of a range.
        }
        let high = term.high;
        if low > high && (self.dialect == Dialect::Cron || field == Field::Year) {
            return Err(self.mistake(
                MistakeKind::Reversed { low, high, step },
                field,
                term.place.start,
            ));
        }
        (self.on_term)(term);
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
        Ok(stepped(low - min, high - low, step.min(63)))
    }
}
