//! The times of day of a pattern, in words.

use super::{Values, clock, join, ordinal};
use crate::Pattern;

/// More times than this are described and not listed.
const FEW: usize = 6;

pub(super) fn clauses(pattern: &Pattern) -> Vec<String> {
    let (seconds, minutes, hours) = (
        Values::of(pattern.seconds, 0),
        Values::of(pattern.minutes, 0),
        Values::of(pattern.hours, 0),
    );
    let per_hour = seconds.len() * minutes.len();
    let past_the_hour = minutes.first() * 60 + seconds.first();
    let at = |hour: u32| clock(hour * 3600 + past_the_hour);
    if per_hour == 1
        && hours.len() > 3
        && hours.len() < 24
        && let Some(step) = hours.step()
    {
        return vec![format!(
            "{} from {} to {}",
            every(step, "hour"),
            at(hours.first()),
            at(hours.last())
        )];
    }
    if per_hour * hours.len() <= FEW || (per_hour == 1 && hours.runs().count() > 3) {
        let times: Vec<_> = pattern.times().map(clock).collect();
        return vec![format!("at {}", join(&times, "and"))];
    }
    let mut clauses =
        if pattern.seconds == 1 { by_minute(&minutes) } else { by_second(&seconds, &minutes) };
    clauses.extend(within(&hours));
    clauses
}

fn every(step: u32, unit: &str) -> String {
    if step == 1 { format!("every {unit}") } else { format!("every {step} {unit}s") }
}

fn past(minute: u32) -> String {
    format!(":{minute:02}")
}

fn by_minute(minutes: &Values) -> Vec<String> {
    match (minutes.cycle(60), minutes.step()) {
        (Some(step), _) if minutes.first() == 0 => vec![every(step, "minute")],
        (_, Some(step))
            if minutes.len() > FEW
                || (step == 1 && minutes.len() > 2)
                || (minutes.len() > 4 && minutes.cycle(60).is_some()) =>
        {
            vec![format!(
                "{} from {} to {} of each hour",
                every(step, "minute"),
                past(minutes.first()),
                past(minutes.last())
            )]
        }
        _ if minutes.0 == [0] => vec!["every hour".into(), "on the hour".into()],
        _ => vec!["every hour".into(), format!("at {}", join(&minutes.listed(past), "and"))],
    }
}

fn by_second(seconds: &Values, minutes: &Values) -> Vec<String> {
    let numbers = |values: &Values, unit: &str| {
        let plural = if values.len() > 1 { "s" } else { "" };
        format!("{unit}{plural} {}", join(&values.listed(|value| value.to_string()), "and"))
    };
    let in_minutes = (minutes.len() < 60).then(|| match minutes.cycle(60) {
        Some(step) if minutes.len() > FEW => {
            format!("every {} minute from {}", ordinal(step), past(minutes.first()))
        }
        _ => format!("{} of each hour", numbers(minutes, "minute")),
    });
    match seconds.cycle(60) {
        Some(step) if seconds.first() == 0 => {
            [Some(every(step, "second")), in_minutes.map(|minutes| format!("during {minutes}"))]
                .into_iter()
                .flatten()
                .collect()
        }
        _ => vec![format!(
            "at {} of {}",
            numbers(seconds, "second"),
            in_minutes.as_deref().unwrap_or("every minute")
        )],
    }
}

fn within(hours: &Values) -> Option<String> {
    if hours.len() == 24 {
        return None;
    }
    let start = |hour: u32| clock(hour * 3600);
    Some(match hours.step() {
        Some(step @ 2..) if hours.len() > 3 => {
            format!(
                "in every {} hour from {} to {:02}:59",
                ordinal(step),
                start(hours.first()),
                hours.last()
            )
        }
        _ => {
            let windows = hours
                .runs()
                .map(|run| format!("between {} and {:02}:59", start(run[0]), run[run.len() - 1]));
            join(&windows.collect::<Vec<_>>(), "and")
        }
    })
}
