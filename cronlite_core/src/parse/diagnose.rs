//! Puts a mistake into words, and works out what was meant.

use std::ops::Range;

use super::fields::{Mistake, Slip};
use super::{Dialect, MAX_LENGTH, Syntax, compact_duration, read, words};
use crate::problem::quoted;
use crate::{Field, Fix, Problem};

/// Words a mistake in `text`, which is the expression without its `tail`.
#[cold]
pub(super) fn describe(
    mistake: &Mistake,
    text: &str,
    tail: &str,
    dialect: Dialect,
) -> Box<Problem> {
    let site = Site { text, field: mistake.field, dialect };
    let place = mistake.place.clone();
    let mut problem = match mistake.slip {
        Slip::Unexpected => site.unexpected(place.start),
        Slip::OutOfRange => site.out_of_range(place),
        Slip::Reversed { low, high, step } => site.reversed(place, low, high, step),
        Slip::BadStep => {
            let place = place.start..site.item_at(place.start).end;
            let cause = format!("{} is not a step", quoted(&text[place.clone()]));
            Problem::new(
                "bad_step",
                place,
                cause,
                Fix::advice("put a whole number from 1 after '/', as in */5"),
            )
        }
        Slip::BadLastOffset => site
            .misused(place.start, "use L for the last day, or L-1 to L-30 for the days before it"),
        Slip::BadOccurrence => {
            site.misused(place.start, "use #1 to #5, as in FRI#3, or FRIL for the last Friday")
        }
    };
    if let Fix::Write(mended) = &mut problem.fix {
        mended.push_str(tail.trim_end());
    }
    problem.in_field(mistake.field)
}

struct Site<'a> {
    text: &'a str,
    field: Field,
    dialect: Dialect,
}

impl Site<'_> {
    /// The longest stretch around `at` in which every character is `inside`.
    fn around(&self, at: usize, inside: fn(char) -> bool) -> Range<usize> {
        self.text[..at].trim_end_matches(inside).len()
            ..self.text.len() - self.text[at..].trim_start_matches(inside).len()
    }

    fn item_at(&self, at: usize) -> Range<usize> {
        self.around(at, |char| char != ',' && !char.is_ascii_whitespace())
    }

    fn allowed(&self) -> Fix {
        let (min, max) = self.field.bounds(self.dialect.sunday());
        let names = match self.field {
            Field::Month => " or JAN to DEC",
            Field::DayOfWeek => " or SUN to SAT",
            _ => "",
        };
        Fix::Advice(format!(
            "use {min} to {max}{names}, as in a list (a,b), a range (a-b) or a step (*/n)"
        ))
    }

    fn out_of_range(&self, place: Range<usize>) -> Box<Problem> {
        let (min, max) = self.field.bounds(self.dialect.sunday());
        let written = &self.text[place.clone()];
        let ends_range = self.text[..place.start].ends_with('-');
        let meant = match (self.field, written.parse().unwrap_or(u32::MAX)) {
            (Field::Second | Field::Minute | Field::Hour, value) if value == max + 1 => {
                Some(if ends_range { max } else { 0 }.to_string())
            }
            (Field::DayOfMonth | Field::Month, 0)
                if self.text[place.end..].starts_with(['-', '/']) =>
            {
                Some("1".into())
            }
            (Field::DayOfWeek, 0) => Some("SUN".into()),
            _ => None,
        };
        let fix = meant.map_or(Fix::Advice(format!("use {min} to {max}")), |meant| {
            Fix::splice(self.text, &place, &meant)
        });
        let cause = format!("the {} {} is out of range", self.field.label(), quoted(written));
        Problem::new("out_of_range", place, cause, fix)
    }

    fn reversed(&self, place: Range<usize>, low: u32, high: u32, step: u32) -> Box<Problem> {
        let written = &self.text[place.clone()];
        let (min, max) = self.field.bounds(self.dialect.sunday());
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
        Problem::new(
            "reversed_range",
            place,
            format!("the range {} runs backwards", quoted(written)),
            fix,
        )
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

/// Looks at the whole text for a better account than the first mistake gives.
#[cold]
pub(super) fn improve(problem: Box<Problem>, text: &str, syntax: &Syntax) -> Box<Problem> {
    if text.len() > MAX_LENGTH {
        return problem;
    }
    let reads = |text: &str, dialect| {
        read(text, &Syntax { dialect, seconds: true, ..*syntax }, |_| ()).is_ok()
    };
    let mut problem = pasted_character(&problem, text)
        .or_else(|| other_dialect(&problem, text, syntax.dialect, reads))
        .or_else(|| rewritten(&problem, text, |text| reads(text, syntax.dialect)))
        .unwrap_or(problem);
    // A correction is only offered whole if it works. Otherwise there is a second mistake.
    if let Fix::Write(mended) = &problem.fix
        && !reads(mended, syntax.dialect)
        && !matches!(super::job_trigger(mended), Ok(Some(_)))
    {
        problem.fix = Fix::Advice(format!("try {}, and check the rest", quoted(mended)));
    }
    problem
}

/// What a word processor or a web page puts in place of a plain character.
fn lookalike(found: char) -> Option<(&'static str, String)> {
    let (name, plain) = match found {
        '\u{2013}' => ("an en dash", "-"),
        '\u{2014}' => ("an em dash", "-"),
        '\u{2212}' => ("a minus sign", "-"),
        '\u{2010}'..='\u{2012}' => ("a typographic hyphen", "-"),
        '\u{2217}' | '\u{204e}' | '\u{2731}' => ("a typographic asterisk", "*"),
        '\u{a0}' | '\u{202f}' => ("a no-break space", " "),
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' | '\u{ad}' => {
            ("an invisible character", "")
        }
        '\u{2018}' | '\u{2019}' | '\u{201c}' | '\u{201d}' | '"' | '\'' | '`' => {
            ("a quotation mark", "")
        }
        '\u{ff01}'..='\u{ff5e}' => {
            return Some((
                "a full-width character",
                char::from((found as u32 - 0xfee0) as u8).into(),
            ));
        }
        _ if found.is_whitespace() && !found.is_ascii_whitespace() => ("an unusual space", " "),
        _ => return None,
    };
    Some((name, plain.into()))
}

fn pasted_character(problem: &Problem, text: &str) -> Option<Box<Problem>> {
    let odd = |char: char| {
        lookalike(char).is_some() || !(char.is_ascii_graphic() || char.is_ascii_whitespace())
    };
    let (at, found) = text.char_indices().find(|&(_, char)| odd(char))?;
    let (name, fix) = match lookalike(found) {
        Some((name, _)) => {
            let plain: String = text
                .chars()
                .map(|char| lookalike(char).map_or(char.into(), |(_, plain)| plain))
                .collect();
            (name, Fix::Write(plain.trim().into()))
        }
        None if found.is_numeric() => ("a non-ASCII digit", Fix::advice("use the digits 0 to 9")),
        None => (
            "a character that has no meaning in it",
            Fix::advice("type the expression again in plain ASCII"),
        ),
    };
    let cause = format!("the expression holds {name} (U+{:04X})", found as u32);
    let mut pasted = Problem::new("bad_character", at..at + found.len_utf8(), cause, fix);
    pasted.field =
        problem.field.filter(|_| (problem.place.start..=problem.place.end).contains(&at));
    Some(pasted)
}

fn other_dialect(
    problem: &Problem,
    text: &str,
    dialect: Dialect,
    reads: impl Fn(&str, Dialect) -> bool,
) -> Option<Box<Problem>> {
    if matches!(problem.code, "seconds_not_allowed" | "day_fields") {
        return None;
    }
    let others: Vec<_> =
        Dialect::NAMED.iter().filter(|other| other.1 != dialect && reads(text, other.1)).collect();
    let fields: Vec<_> = words(text, 0..text.len()).collect();
    let year_last = |count: usize| {
        let last = &text[fields[count - 1].clone()];
        let is_year = last == "*"
            || (last.len() >= 4 && last.bytes().take(4).all(|byte| byte.is_ascii_digit()));
        is_year && reads(&text[..fields[count - 1].start], Dialect::Cron)
    };
    let name = match (others.first(), dialect, fields.len()) {
        (Some(other), ..)
            if dialect == Dialect::Cron || fields.len() == 5 || problem.code != "out_of_range" =>
        {
            other.0
        }
        (None, Dialect::Cron, 6) if year_last(6) && is_telling(text, &fields, problem) => "aws",
        (None, Dialect::Cron, 7) if year_last(7) => "quartz",
        _ => return None,
    };
    let mut problem = Box::new(problem.clone());
    if problem.code == "reversed_range" {
        problem.cause += &format!(" (only the {name} dialect wraps around)");
    } else {
        problem.fix = Fix::Advice(format!(
            "it looks like the {name} dialect, which is used only if you set dialect to '{name}'"
        ));
    }
    Some(problem)
}

/// Whether six fields that also read as five and a year were likely meant so.
fn is_telling(text: &str, fields: &[Range<usize>], problem: &Problem) -> bool {
    &text[fields[5].clone()] != "*"
        || problem.code != "out_of_range"
        || problem.field == Some(Field::Month)
}

/// Mends slips that change the number of fields: a missing `@`, blanks in a list, a command.
fn rewritten(problem: &Problem, text: &str, reads: impl Fn(&str) -> bool) -> Option<Box<Problem>> {
    let fields: Vec<_> = text.split_ascii_whitespace().collect();
    let joined = fields.join(" ");
    let closed_up = [",", "-", "/"].iter().fold(joined.clone(), |text, mark| {
        text.replace(&format!("{mark} "), mark).replace(&format!(" {mark}"), mark)
    });
    let period = joined
        .strip_prefix("every ")
        .and_then(|rest| super::parse_duration(rest).ok())
        .filter(|_| joined.ends_with(char::is_alphabetic));
    let has_command = fields.get(5).is_some_and(|word| {
        word.starts_with(['/', '.', '#'])
            || (word.len() > 3 && word.bytes().all(|byte| byte.is_ascii_lowercase()))
    });
    let candidates = [
        (
            period.is_some(),
            "",
            format!("@every {}", compact_duration(period.unwrap_or(1.0) as i64)),
        ),
        (fields.len() == 1, "", format!("@{}", joined.to_lowercase())),
        (joined == "*****", "", "* * * * *".into()),
        (
            has_command,
            "the expression is followed by other text",
            fields[..fields.len().min(5)].join(" "),
        ),
        (closed_up != joined, "a field has a blank inside it", closed_up),
    ];
    let (_, cause, mended) =
        candidates.into_iter().find(|(likely, _, mended)| *likely && reads(mended))?;
    let cause = if cause.is_empty() { problem.cause.clone() } else { cause.into() };
    Some(Box::new(Problem { cause, fix: Fix::Write(mended), ..problem.clone() }))
}

/// The one known word that `word` is a slip of the fingers away from.
pub(super) fn nearest_word<'a>(
    word: &str,
    known: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    let allowed = if word.len() > 5 { 2 } else { 1 };
    let mut close: Vec<_> = known
        .filter(|name| name.len().abs_diff(word.len()) <= allowed)
        .map(|name| (edit_distance(word, name), name))
        .collect();
    close.sort_unstable();
    match close[..] {
        [(best, _), (second, _), ..] if best == second => None,
        [(best, name), ..] if best <= allowed => Some(name),
        _ => None,
    }
}

fn edit_distance(from: &str, to: &str) -> usize {
    let mut row: Vec<_> = (0..=to.len()).collect();
    for (done, old) in from.bytes().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], done + 1);
        for (at, new) in to.bytes().enumerate() {
            let cost = (diagonal + usize::from(old != new)).min(row[at] + 1).min(row[at + 1] + 1);
            diagonal = std::mem::replace(&mut row[at + 1], cost);
        }
    }
    row[to.len()]
}
