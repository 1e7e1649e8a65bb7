//! Lengths of time, such as `90s`, `1h30m` and `2 days`.

use crate::problem::quoted;
use crate::{Fix, Problem};

/// Seconds, symbol and word, from the longest.
pub(crate) const UNITS: [(i64, &str, &str); 5] = [
    (604_800, "w", "week"),
    (86_400, "d", "day"),
    (3600, "h", "hour"),
    (60, "m", "minute"),
    (1, "s", "second"),
];

/// A thousand years: far beyond any use, and safe to add to any date.
const LONGEST: f64 = 1000.0 * 366.0 * 86_400.0;

fn milliseconds_in(unit: &str) -> Option<f64> {
    let symbol = match unit {
        "ms" | "millisecond" | "milliseconds" => return Some(1.0),
        "sec" | "secs" => "s",
        "min" | "mins" => "m",
        "hr" | "hrs" => "h",
        other => other,
    };
    let singular = unit.strip_suffix('s').unwrap_or(unit);
    UNITS
        .iter()
        .find(|unit| unit.1 == symbol || unit.2 == singular)
        .map(|unit| unit.0 as f64 * 1000.0)
}

/// The seconds in a duration. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<f64, Box<Problem>> {
    let refuse = |place, why: &str, fix| {
        Err(Problem::new(
            "bad_duration",
            place,
            format!("{} is not a duration: {why}", quoted(text)),
            fix,
        ))
    };
    let example = || Fix::advice("write it like 90s, 15m, 1h30m or 2d");
    let skip = |from: usize, wanted: fn(char) -> bool| {
        text.len() - text[from..].trim_start_matches(wanted).len()
    };
    let blank = |char: char| char.is_ascii_whitespace();
    let (mut at, mut total, mut last_unit) = (skip(0, blank), 0.0, f64::INFINITY);
    if at == text.len() {
        return refuse(at..at, "it is empty", example());
    }
    while at < text.len() {
        let number = at..skip(at, |char| char.is_ascii_digit() || char == '.');
        let Ok(amount) = text[number.clone()].parse::<f64>() else {
            let why = if text[at..].starts_with('-') {
                "it cannot be negative"
            } else {
                "a number is missing"
            };
            return refuse(number, why, example());
        };
        let unit = skip(number.end, blank)..skip(skip(number.end, blank), char::is_alphabetic);
        let name = &text[unit.clone()];
        let size = match milliseconds_in(name) {
            Some(size) => size,
            None if unit.start == text.len() && last_unit.is_infinite() => 1000.0,
            None if name.is_empty() => return refuse(number, "a number lacks its unit", example()),
            // A capital M may as well be meant for months.
            None if name != "M" && milliseconds_in(&name.to_lowercase()).is_some() => {
                return refuse(
                    unit,
                    "units are in lower case",
                    Fix::Replace(text.trim().to_lowercase()),
                );
            }
            None => {
                let advice =
                    Fix::advice("use ms, s, m, h, d or w (months and years have no fixed length)");
                return refuse(unit, &format!("{} is no unit", quoted(name)), advice);
            }
        };
        if size >= last_unit {
            return refuse(unit, "each unit may come once, the longest first", example());
        }
        (total, last_unit, at) = (total + amount * size, size, skip(unit.end, blank));
    }
    // Rounding to nanoseconds makes 1.1h exactly 3960 s.
    let seconds = total / 1000.0;
    let seconds = seconds.trunc() + (seconds.fract() * 1e9).round() / 1e9;
    if total / 1000.0 > LONGEST {
        return refuse(
            0..text.len(),
            "it is longer than 1,000 years",
            Fix::advice("use a shorter one"),
        );
    }
    Ok(if seconds.fract() == 0.0 { seconds } else { total / 1000.0 })
}

/// `seconds` in the longest unit that divides it, such as `90m`.
pub(crate) fn compact_duration(seconds: i64) -> String {
    let (size, symbol, _) =
        UNITS.into_iter().find(|unit| seconds % unit.0 == 0).unwrap_or(UNITS[4]);
    format!("{}{symbol}", seconds / size)
}
