//! The keyword arguments that every way of making a schedule shares.

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyInt};

use super::datetimes::{self, TimeArgument};
use super::seeds::read_seed;
use super::{errors, zones};
use crate::civil::{DAY, FIRST_WALL, FIRST_YEAR, LAST_WALL, LAST_YEAR};
use crate::{Calendar, Dialect, Holidays, Moment, OnHoliday, Rule, SearchError, Syntax};

pub type Argument<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// The engine's form of a `cronlite.Calendar`. Days are Python's ordinals.
#[pyclass(frozen, name = "_Calendar", module = "cronlite._core")]
pub struct CompiledCalendar(Calendar);

#[pymethods]
impl CompiledCalendar {
    #[new]
    fn new(
        name: String,
        first_year: i32,
        last_year: i32,
        weekend: Vec<i32>,
        holidays: Vec<i32>,
        workdays: Vec<i32>,
        rest_days: Vec<i32>,
    ) -> PyResult<Self> {
        if first_year < FIRST_YEAR
            || last_year > LAST_YEAR
            || weekend.iter().any(|day| !(0..7).contains(day))
        {
            return Err(PyValueError::new_err(
                "a calendar's years run from 1 to 9999, and its weekend days from 0 (Monday) to 6",
            ));
        }
        let days = |ordinals: Vec<i32>| -> Vec<_> {
            ordinals.into_iter().map(|day| day - 1 + (FIRST_WALL / DAY) as i32).collect()
        };
        let weekend = weekend.iter().fold(0, |mask, day| mask | 1 << ((day + 1) % 7));
        Ok(Self(Calendar::new(
            name,
            first_year..=last_year,
            weekend,
            &days(holidays),
            &days(workdays),
            &days(rest_days),
        )))
    }
}

pub struct Options {
    pub syntax: Syntax,
    pub policy: OnHoliday,
    /// The `cronlite.Calendar`, and its compiled form.
    pub calendar: Option<(Py<PyAny>, Py<CompiledCalendar>)>,
}

impl Options {
    #[inline]
    pub fn new(
        py: Python<'_>,
        dialect: &str,
        seconds: bool,
        seed: Argument,
        anchor: Argument,
        calendar: Argument,
        on_holiday: &str,
    ) -> PyResult<Self> {
        let dialect = errors::choose(py, "dialect", "unknown_dialect", dialect, &Dialect::NAMED)?;
        let policy = errors::choose(py, "on_holiday", "bad_option", on_holiday, &OnHoliday::NAMED)?;
        if calendar.is_none() && policy != OnHoliday::Skip {
            return Err(errors::general(
                py,
                "bad_option",
                format!("on_holiday is '{on_holiday}', but there is no calendar"),
                "give one, such as 'US' or 'NYSE'",
            ));
        }
        let syntax = Syntax {
            dialect,
            seconds,
            seed: seed.map(|seed| read_seed(seed, dialect)).transpose()?,
            anchor: anchor.map_or(Ok(Moment::Instant(0)), read_anchor)?,
            moves_days: policy.moves(),
            find_zone: zones::find_named,
        };
        Ok(Self { syntax, policy, calendar: calendar.map(load_calendar).transpose()? })
    }

    #[inline]
    pub fn parse(&self, py: Python<'_>, text: &str) -> PyResult<Rule> {
        crate::parse(text, &self.syntax).map_err(|problem| errors::refusal(py, &problem, text))
    }

    #[inline]
    pub fn holidays(&self) -> Option<Holidays<'_>> {
        self.calendar
            .as_ref()
            .map(|(_, compiled)| Holidays { calendar: &compiled.get().0, policy: self.policy })
    }

    pub fn error(&self, py: Python<'_>, reason: SearchError) -> PyErr {
        errors::search_error(py, reason, self.holidays().as_ref())
    }

    pub fn clone_ref(&self, py: Python<'_>) -> Self {
        let calendar = self
            .calendar
            .as_ref()
            .map(|(source, compiled)| (source.clone_ref(py), compiled.clone_ref(py)));
        Self { calendar, ..*self }
    }

    pub fn policy_name(&self) -> &'static str {
        OnHoliday::NAMED[self.policy as usize].0
    }

    /// The keywords that differ from their defaults, and `seed`, which is kept only as a hash.
    pub fn keywords<'py>(
        &self,
        py: Python<'py>,
        seed: Option<&Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let keywords = PyDict::new(py);
        if self.syntax.dialect != Dialect::Cron {
            keywords.set_item("dialect", self.syntax.dialect.name())?;
        }
        if !self.syntax.seconds {
            keywords.set_item("seconds", false)?;
        }
        if let Some(seed) = seed {
            keywords.set_item("seed", seed)?;
        }
        match self.syntax.anchor {
            Moment::Instant(0) => {}
            Moment::Instant(instant) => keywords.set_item("anchor", instant)?,
            Moment::Wall(wall) => {
                keywords.set_item("anchor", datetimes::from_wall(py, wall, None, false)?)?
            }
        }
        if let Some((calendar, _)) = &self.calendar {
            keywords.set_item("calendar", calendar)?;
            keywords.set_item("on_holiday", self.policy_name())?;
        }
        Ok(keywords)
    }
}

fn read_anchor(anchor: &Bound<'_, PyAny>) -> PyResult<Moment> {
    if anchor.is_instance_of::<PyInt>() {
        let instant = anchor
            .extract()
            .ok()
            .filter(|instant| (FIRST_WALL - DAY..=LAST_WALL + DAY).contains(instant));
        let refuse = || {
            errors::general(
                anchor.py(),
                "bad_option",
                "the anchor lies outside the years 1 to 9999".into(),
                "give it in Unix seconds",
            )
        };
        return instant.map(Moment::Instant).ok_or_else(refuse);
    }
    TimeArgument::new(anchor, "anchor")?.moment(anchor.py())
}

fn load_calendar(spec: &Bound<'_, PyAny>) -> PyResult<(Py<PyAny>, Py<CompiledCalendar>)> {
    static LOAD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let calendar = LOAD.import(spec.py(), "cronlite.calendars", "load_calendar")?.call1((spec,))?;
    let compiled = calendar.getattr(intern!(spec.py(), "_compiled"))?.cast_into()?;
    Ok((calendar.unbind(), compiled.unbind()))
}
