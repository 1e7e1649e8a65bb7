//! The functions that take one expression or duration.

use pyo3::prelude::*;
use pyo3::types::PyString;

use super::errors;
use super::options::Argument;
use super::schedule::{OptionalDatetime, Schedule};
use crate::JobTrigger;

/// The first firing of `expression` strictly after `after` (now), or None.
#[pyfunction]
#[pyo3(signature = (expression, after=None, tz=None, *, dialect="cron", seconds=true, seed=None, anchor=None, calendar=None, on_holiday="skip"))]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub fn next_run<'py>(
    expression: &Bound<'py, PyAny>,
    after: Argument<'_, 'py>,
    tz: Argument,
    dialect: &str,
    seconds: bool,
    seed: Argument,
    anchor: Argument,
    calendar: Argument,
    on_holiday: &str,
) -> OptionalDatetime<'py> {
    Schedule::new(expression, tz, dialect, seconds, seed, anchor, calendar, on_holiday)?
        .next_run(expression.py(), after)
}

/// The expression in plain words. Unlike `Schedule`, it takes `@reboot` and `@after` too.
#[pyfunction]
#[pyo3(signature = (expression, tz=None, *, dialect="cron", seconds=true, seed=None, anchor=None, calendar=None, on_holiday="skip"))]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub fn explain(
    expression: &Bound<'_, PyAny>,
    tz: Argument,
    dialect: &str,
    seconds: bool,
    seed: Argument,
    anchor: Argument,
    calendar: Argument,
    on_holiday: &str,
) -> PyResult<String> {
    let text = expression.cast::<PyString>().map(|text| text.to_string_lossy()).unwrap_or_default();
    match crate::job_trigger(&text)
        .map_err(|problem| errors::refusal(expression.py(), &problem, &text))?
    {
        Some(trigger) => Ok(crate::explain_trigger(trigger)),
        None => {
            Ok(Schedule::new(expression, tz, dialect, seconds, seed, anchor, calendar, on_holiday)?
                .explain())
        }
    }
}

/// The seconds in "90s", "1h30m", "1.5h", "2 days" or a bare number.
#[pyfunction]
pub fn parse_duration(text: &Bound<'_, PyString>) -> PyResult<f64> {
    let written = text.to_string_lossy();
    crate::parse_duration(&written)
        .map_err(|problem| errors::refusal(text.py(), &problem, &written))
}

/// ("reboot", 0), ("after", seconds), or None for any other expression.
#[pyfunction]
pub fn job_trigger(expression: &Bound<'_, PyString>) -> PyResult<Option<(&'static str, i64)>> {
    let text = expression.to_string_lossy();
    let trigger = crate::job_trigger(&text)
        .map_err(|problem| errors::refusal(expression.py(), &problem, &text))?;
    Ok(trigger.map(|trigger| match trigger {
        JobTrigger::Reboot => ("reboot", 0),
        JobTrigger::After(seconds) => ("after", seconds),
    }))
}
