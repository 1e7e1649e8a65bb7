//! Error messages and fixes for a mistake in one field.

use std::ops::Range;

use super::Dialect;
use super::fields::{Mistake, MistakeKind};
use super::suggestions::nearest_word;
use crate::problem::quoted;
use crate::{Field, Fix, Problem};

/// Describes a mistake in the fields, which are `text[fields]`.
#[cold]
pub(super) fn describe(
    mistake: &Mistake,
    text: &str,
    fields: &Range<usize>,
    dialect: Dialect,
) -> Box<Problem> {
    let (text, tail) = text.split_at(fields.end);
    let field_text = FieldText { text, field: mistake.field, dialect };
    let place = fields.start + mistake.place.start..fields.start + mistake.place.end;
    let mut problem = match mistake.kind {
        MistakeKind::Unexpected => field_text.unexpected(place.start),
        MistakeKind::OutOfRange => {
            out_of_range(text, place, mistake.field, dialect.bounds(mistake.field))
        }
        MistakeKind::Reversed { low, high, step } => field_text.reversed(place, low, high, step),
        MistakeKind::BadStep => {
            let place = place.start..field_text.item_at(place.start).end;
            let cause = format!("{} is not a step", quoted(&text[place.clone()]));
            Problem::new(
                "bad_step",
                place,
                cause,
                Fix::advice("put a whole number from 1 after '/', as in */5"),
            )
        }
        MistakeKind::Misused(advice) => field_text.misused(place.start, advice),
    };
    if let Fix::Replace(corrected) = &mut problem.fix {
        corrected.push_str(tail.trim_end());
    }
    problem.in_field(mistake.field)
}

#[cold]
pub(super) fn out_of_range(
    text: &str,
    place: Range<usize>,
    field: Field,
    (min, max): (u32, u32),
) -> Box<Problem> {
    let written = &text[place.clone()];
    let ends_range = text[..place.start].ends_with(['-', '.']);
    let meant = match (field, written.parse().unwrap_or(u32::MAX)) {
        (Field::Second | Field::Minute | Field::Hour, value) if value == max + 1 => {
            Some(if ends_range { max } else { 0 }.to_string())
        }
        (Field::DayOfMonth | Field::Month, 0) if text[place.end..].starts_with(['-', '/']) => {
            Some("1".into())
        }
        (Field::DayOfWeek, 0) => Some("SUN".into()),
        _ => None,
    };
    let fix = meant.map_or(Fix::Advice(format!("use {min} to {max}")), |meant| {
        Fix::splice(text, &place, &meant)
    });
    let cause = format!("the {} {} is out of range", field.label(), quoted(written));
    Problem::new("out_of_range", place, cause, fix).in_field(field)
}

pub(super) fn reversed(text: &str, place: Range<usize>, fix: Fix) -> Box<Problem> {
    let cause = format!("the range {} runs backwards", quoted(&text[place.clone()]));
    Problem::new("reversed_range", place, cause, fix)
}

struct FieldText<'a> {
    text: &'a str,
    field: Field,
    dialect: Dialect,
}

impl FieldText<'_> {
    /// The longest stretch around `at` in which every character is `inside`.
    fn around(&self, at: usize, inside: fn(char) -> bool) -> Range<usize> {
        self.text[..at].trim_end_matches(inside).len()
            ..self.text.len() - self.text[at..].trim_start_matches(inside).len()
    }

    fn item_at(&self, at: usize) -> Range<usize> {
        self.around(at, |char| char != ',' && !char.is_ascii_whitespace())
    }

    fn allowed(&self) -> Fix {
        let (min, max) = self.dialect.bounds(self.field);
        let names = match self.field {
            Field::Month => " or JAN to DEC",
            Field::DayOfWeek => " or SUN to SAT",
            _ => "",
        };
        Fix::Advice(format!(
            "use {min} to {max}{names}, as in a list (a,b), a range (a-b) or a step (*/n)"
        ))
    }

    fn reversed(&self, place: Range<usize>, low: u32, high: u32, step: u32) -> Box<Problem> {
        let written = &self.text[place.clone()];
        let (min, max) = self.dialect.bounds(self.field);
        let max = if self.field == Field::DayOfWeek { 6 } else { max };
        let show = |value: u32| match self.field.names() {
            names if written.starts_with(char::is_alphabetic) => {
                names[(value - min) as usize % names.len()][..3].to_uppercase()
            }
            _ => value.to_string(),
        };
        let part = |low: u32, high: u32| match step {
            _ if low > high => None,
            _ if low + step > high => Some(show(low)),
            1 => Some(format!("{}-{}", show(low), show(high))),
            _ => Some(format!("{}-{}/{step}", show(low), show(high))),
        };
        let fix = if step == 0 || self.field == Field::Year {
            Fix::advice("put the lower value first")
        } else {
            let resumes = min + (step - (max + 1 - low) % step) % step;
            let parts: Vec<_> =
                [part(low, max), part(resumes, high)].into_iter().flatten().collect();
            Fix::splice(self.text, &place, &parts.join(","))
        };
        reversed(self.text, place, fix)
    }

    fn misused(&self, at: usize, advice: &str) -> Box<Problem> {
        let item = self.item_at(at);
        let cause =
            format!("{} is not a valid {}", quoted(&self.text[item.clone()]), self.field.label());
        Problem::new("bad_extension", item, cause, Fix::advice(advice))
    }

    fn unexpected(&self, at: usize) -> Box<Problem> {
        let (text, label) = (self.text, self.field.label());
        let item = self.item_at(at);
        let Some(found) = text[at..item.end].chars().next() else {
            let fix = match text[..at].chars().next_back() {
                Some(',') => Fix::splice(text, &(at - 1..at), ""),
                _ if text[at..].starts_with(',') && item.is_empty() => {
                    Fix::splice(text, &(at..at + 1), "")
                }
                _ => self.allowed(),
            };
            return Problem::new(
                "missing_value",
                at..at,
                format!("a value is missing in the {label} field"),
                fix,
            );
        };
        let letters = self.around(at, |char| char.is_ascii_alphabetic());
        let word = text[letters.clone()].to_ascii_uppercase();
        let with_digit = text[item.clone()]
            .strip_prefix(['L', 'l'])
            .filter(|rest| rest.len() == 1 && rest.parse::<u8>().is_ok());
        match (found, word.as_str(), with_digit) {
            ('?', ..) => {
                let cause = "'?' may stand only alone, and only in the two day fields";
                Problem::new("bad_extension", at..at + 1, cause, Fix::splice(text, &(at..at + 1), "*"))
            }
            ('#', ..) => self.misused(at, "'#' follows a single weekday, as in FRI#3 for the third Friday"),
            (_, "L" | "W" | "LW", _) if self.dialect == Dialect::Croniter => self.misused(at, "the croniter dialect has L or 15W as a day of the month, and L5 for the last Friday"),
            (_, _, Some(digit)) if self.field == Field::DayOfWeek => {
                Problem { fix: Fix::splice(text, &item, &format!("{digit}L")), ..*self.misused(at, "") }.into()
            }
            (_, "L", _) => self.misused(at, "use L or L-3 as a day of the month, or a weekday before it, as in FRIL for the last Friday"),
            (_, "W" | "LW", _) => self.misused(at, "W follows a single day of the month, as in 15W or LW"),
            (_, "H", _) => self.misused(at, "use H, H/15 or H(0-29)"),
            _ if found.is_ascii_alphabetic() => {
                let names = self.field.names().iter().map(|name| name.to_uppercase()).collect::<Vec<_>>();
                let mut begun = names.iter().filter(|name| name.starts_with(&word) || word.starts_with(&name[..3]));
                let meant = match (begun.next(), begun.next()) {
                    (Some(name), None) => Some(&name[..3]),
                    _ => nearest_word(&word, names.iter().map(|name| &name[..3])),
                };
                let fix = meant.map_or_else(|| self.allowed(), |meant| Fix::splice(text, &letters, meant));
                Problem::new("unknown_name", letters.clone(), format!("{} is not a valid {label}", quoted(&text[letters])), fix)
            }
            _ => {
                let cause = format!("{} cannot stand here in the {label} {}", quoted(&found.to_string()), quoted(&text[item]));
                Problem::new("unexpected_character", at..at + found.len_utf8(), cause, self.allowed())
            }
        }
    }
}
