//! Suggests what a refused expression was meant to be: another dialect, a pasted character, a typo.

use std::ops::Range;

use super::{Dialect, MAX_LENGTH, Syntax, compact_duration, read, words};
use crate::problem::quoted;
use crate::{Field, Fix, Problem};

/// Replaces the error for the first mistake if the text as a whole points to a likelier cause.
#[cold]
pub(super) fn best_explanation(problem: Box<Problem>, text: &str, syntax: &Syntax) -> Box<Problem> {
    if text.len() > MAX_LENGTH {
        return problem;
    }
    let reads = |text: &str, dialect| {
        read(text, &Syntax { dialect, seconds: true, ..*syntax }, None).is_ok()
    };
    let mut problem =
        pasted_character(&problem, text).or_else(|| zone_prefix(text)).unwrap_or_else(|| {
            let corrected = wrong_field_count(&problem, text, |text| reads(text, syntax.dialect));
            match other_dialect(&problem, text, syntax.dialect, reads) {
                Some(other) => naming_dialect(corrected.unwrap_or(problem), text, other),
                None => corrected.unwrap_or(problem),
            }
        });
    // If the corrected text does not parse either, offer it only as advice.
    if let Fix::Replace(corrected) = &problem.fix
        && !reads(corrected, syntax.dialect)
        && !matches!(super::job_trigger(corrected), Ok(Some(_)))
    {
        problem.fix = Fix::Advice(format!("try {}, and check the rest", quoted(corrected)));
    }
    problem
}

/// What a word processor or a web page puts in place of a plain character.
fn plain_equivalent(found: char) -> Option<(&'static str, String)> {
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
        plain_equivalent(char).is_some() || !(char.is_ascii_graphic() || char.is_ascii_whitespace())
    };
    let (at, found) = text.char_indices().find(|&(_, char)| odd(char))?;
    let (name, fix) = match plain_equivalent(found) {
        Some((name, _)) => {
            let plain: String = text
                .chars()
                .map(|char| plain_equivalent(char).map_or(char.into(), |(_, plain)| plain))
                .collect();
            (name, Fix::Replace(plain.trim().into()))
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

/// Some schedulers take the zone as a first word.
fn zone_prefix(text: &str) -> Option<Box<Problem>> {
    let first = words(text, 0..text.len()).next()?;
    let is_zone = ["TZ=", "CRON_TZ="].iter().any(|name| text[first.clone()].starts_with(name));
    let advice = || Fix::advice("leave it out, and set the time zone beside the expression");
    is_zone.then(|| {
        Problem::new(
            "zone_in_expression",
            first,
            "an expression cannot name its time zone",
            advice(),
        )
    })
}

/// The dialect that a refused text seems to be written in.
fn other_dialect(
    problem: &Problem,
    text: &str,
    dialect: Dialect,
    reads: impl Fn(&str, Dialect) -> bool,
) -> Option<Dialect> {
    let fields: Vec<_> = words(text, 0..text.len()).collect();
    // In five fields, a range that wraps is a common slip, and no sign of a dialect.
    let is_slip = problem.code == "reversed_range" && fields.len() == 5;
    if is_slip || matches!(problem.code, "seconds_not_allowed" | "cannot_move") {
        return None;
    }
    let mut others = Dialect::NAMED.iter().map(|named| named.1).filter(|&other| other != dialect);
    let year_last = |count: usize| {
        let last = &text[fields[count - 1].clone()];
        let is_year = last == "*"
            || (last.len() >= 4 && last.bytes().take(4).all(|byte| byte.is_ascii_digit()));
        is_year && reads(&text[..fields[count - 1].start], Dialect::Cron)
    };
    match (others.find(|&other| reads(text, other)), dialect, fields.len()) {
        // A missing `?` or a weekday 0 is likelier to be a slip within the chosen dialect.
        (_, Dialect::Quartz | Dialect::Aws, 6..)
            if matches!(problem.code, "day_fields" | "out_of_range") =>
        {
            None
        }
        (Some(other), ..) => Some(other),
        (None, Dialect::Cron, 6) if year_last(6) && suggests_year_last(text, &fields, problem) => {
            Some(Dialect::Aws)
        }
        (None, Dialect::Cron, 7) if year_last(7) => Some(Dialect::Quartz),
        _ => None,
    }
}

/// Adds the name of the dialect that a text seems to be written in.
fn naming_dialect(mut problem: Box<Problem>, text: &str, other: Dialect) -> Box<Problem> {
    let name = other.name();
    // With more than five fields, a correction within the wrong dialect could change the meaning.
    let can_keep_fix = words(text, 0..text.len()).count() <= 5 || problem.code == "reversed_range";
    if can_keep_fix && matches!(problem.fix, Fix::Replace(_)) {
        problem.cause += &format!(" (it is valid if you set dialect to '{name}')");
    } else {
        problem.fix = Fix::Advice(format!(
            "it looks like the {name} dialect, which is used only if you set dialect to '{name}'"
        ));
    }
    problem
}

/// Whether the last of six fields was probably meant as a year.
fn suggests_year_last(text: &str, fields: &[Range<usize>], problem: &Problem) -> bool {
    &text[fields[5].clone()] != "*"
        || problem.code != "out_of_range"
        || problem.field == Some(Field::Month)
}

/// Corrects mistakes that change the number of fields: a missing `@`, blanks in a list, a command.
fn wrong_field_count(
    problem: &Problem,
    text: &str,
    reads: impl Fn(&str) -> bool,
) -> Option<Box<Problem>> {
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
    let (_, cause, corrected) =
        candidates.into_iter().find(|(likely, _, corrected)| *likely && reads(corrected))?;
    let cause = if cause.is_empty() { problem.cause.clone() } else { cause.into() };
    Some(Box::new(Problem { cause, fix: Fix::Replace(corrected), ..problem.clone() }))
}

/// The known word that `word` is a likely misspelling of, unless two are equally close.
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
