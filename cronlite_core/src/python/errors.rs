//! Problems as Python's `ScheduleError` and `ScheduleWarning`.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyType};

use super::tzinfo_zone;
use crate::problem::quoted;
use crate::{Field, Fix, Holidays, MAX_FIRINGS, Problem, SearchError};

fn error_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    CLASS.import(py, "cronlite.problems", "ScheduleError")
}

fn build<'py>(
    class: &Bound<'py, PyType>,
    problem: &Problem,
    text: Option<&str>,
) -> PyResult<Bound<'py, PyAny>> {
    let facts = PyDict::new(class.py());
    if let Some(text) = text {
        facts.set_item("expression", text)?;
        facts.set_item("field", problem.field.map(Field::code))?;
        facts.set_item("position", text[..problem.place.start].chars().count())?;
        facts.set_item("length", text[problem.place.clone()].chars().count())?;
    }
    match &problem.fix {
        Fix::Replace(text) => facts.set_item("replacement", text)?,
        Fix::Advice(advice) => facts.set_item("suggestion", advice)?,
    }
    class.call((problem.to_string(), problem.code), Some(&facts))
}

#[cold]
pub fn raise(py: Python<'_>, problem: &Problem, text: Option<&str>) -> PyErr {
    error_class(py)
        .and_then(|class| build(class, problem, text))
        .map_or_else(|error| error, PyErr::from_value)
}

/// The error for a problem in `text`.
pub fn refusal(py: Python<'_>, problem: &Problem, text: &str) -> PyErr {
    raise(py, problem, Some(text))
}

/// An error that has no place in a text.
pub fn general(
    py: Python<'_>,
    code: &'static str,
    cause: String,
    advice: impl Into<String>,
) -> PyErr {
    raise(py, &Problem::new(code, 0..0, cause, Fix::advice(advice)), None)
}

pub fn warning<'py>(py: Python<'py>, problem: &Problem, text: &str) -> PyResult<Bound<'py, PyAny>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    build(CLASS.import(py, "cronlite.problems", "ScheduleWarning")?, problem, Some(text))
}

/// A copy of a `ScheduleError` that names its entry in a bulk call. Any other error is passed on.
pub fn at_index<'py>(py: Python<'py>, error: &PyErr, index: usize) -> PyResult<Bound<'py, PyAny>> {
    if !error.is_instance(py, error_class(py)?) {
        return Err(error.clone_ref(py));
    }
    error.value(py).call_method1("_at", (index,))
}

/// `at_index` as an error to raise.
pub fn with_index(py: Python<'_>, error: &PyErr, index: usize) -> PyErr {
    at_index(py, error, index).map_or_else(|other| other, PyErr::from_value)
}

#[cold]
pub fn search_error(py: Python<'_>, reason: SearchError, holidays: Option<&Holidays>) -> PyErr {
    if reason == SearchError::TooManyToMerge {
        let cause = format!("counting this list means visiting more than {MAX_FIRINGS} firings");
        return general(py, "too_many_firings", cause, "ask for a shorter range");
    }
    let (SearchError::CalendarExhausted(year), Some(Holidays { calendar, .. })) =
        (reason, holidays)
    else {
        return tzinfo_zone::take_tzinfo_error();
    };
    let (first, last) = (calendar.years().start(), calendar.years().end());
    let known = if first == last {
        format!("the year {first}")
    } else {
        format!("the years {first} to {last}")
    };
    let cause = format!(
        "the calendar {} knows only {known}, and the answer depends on {year}",
        calendar.name()
    );
    general(
        py,
        "calendar_exhausted",
        cause,
        format!(
            "use a calendar that covers {year}; in a file, add its dates, or the year alone on a line"
        ),
    )
}

pub fn check_size(py: Python<'_>, firings: u64) -> PyResult<()> {
    if firings <= MAX_FIRINGS {
        return Ok(());
    }
    let cause =
        format!("the range holds {firings} firings, and one call lists at most {MAX_FIRINGS}");
    Err(general(py, "too_many_firings", cause, "ask for a shorter range, or use count or iter"))
}

/// The choice called `name`.
#[inline]
pub fn choose<T: Copy>(
    py: Python<'_>,
    option: &'static str,
    code: &'static str,
    name: &str,
    choices: &[(&str, T)],
) -> PyResult<T> {
    choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| quoted(choice.0)).collect();
        general(
            py,
            code,
            format!("{option} cannot be {}", quoted(name)),
            format!("use {}", crate::explain::join(&names, "or")),
        )
    })
}
