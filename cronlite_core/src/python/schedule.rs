//! `Schedule`, and the objects that its methods return.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicI64, Ordering};

use pyo3::prelude::*;
use pyo3::types::{PyDateTime, PyDelta, PyDict, PyList, PyString, PyTuple, PyTzInfo};

use super::datetimes::{self, TimeArgument};
use super::options::{Argument, Options};
use super::zones::{self, LoadedZone, ZoneRef};
use super::{errors, lists};
use crate::civil::DAY;
use crate::{MAX_FIRINGS, OnHoliday, Rule, SearchError, Timetable, Zone};

pub type OptionalDatetime<'py> = PyResult<Option<Bound<'py, PyDateTime>>>;

/// One parsed expression. Immutable, and safe to share between threads.
#[pyclass(frozen, module = "cronlite")]
pub struct Schedule {
    /// The text as it was given, or a tuple of a list's entries.
    #[pyo3(get)]
    expression: Py<PyAny>,
    rule: Rule,
    zone: Option<Py<LoadedZone>>,
    options: Options,
    seed: Option<Py<PyAny>>,
}

impl Schedule {
    #[inline]
    fn query<T>(
        &self,
        zone: &ZoneRef,
        question: impl FnOnce(Timetable) -> Result<T, SearchError>,
    ) -> PyResult<T> {
        let holidays = self.options.holidays();
        question(Timetable {
            rule: &self.rule,
            zone: &zone.get().rules,
            holidays: holidays.as_ref(),
        })
        .map_err(|reason| self.options.error(zone.py(), reason))
    }

    fn zone_or_host<'py>(&self, py: Python<'py>) -> PyResult<ZoneRef<'py>> {
        self.zone.as_ref().map_or_else(|| zones::host(py), |zone| Ok(zone.bind(py).clone()))
    }

    /// The zone to work in, and the whole seconds of a range.
    fn range<'py>(
        &self,
        start: &Bound<'py, PyAny>,
        end: &Bound<'py, PyAny>,
    ) -> PyResult<(ZoneRef<'py>, i64, i64)> {
        let py = start.py();
        let (start, end) = datetimes::range(start, end, self.zone.is_some())?;
        let zone = start.zone(py, self.zone.as_ref())?;
        let (start, end) = (start.instant(zone.get())?, end.instant(zone.get())?);
        Ok((zone, start.ceiling, end.ceiling))
    }

    fn list(&self, zone: &ZoneRef, start: i64, end: i64, limit: u64) -> PyResult<Vec<i64>> {
        let count = self.query(zone, |timetable| timetable.count(start, end))?.min(limit);
        errors::check_size(zone.py(), count)?;
        self.query(zone, |timetable| timetable.firings(start, count).collect())
    }

    fn zone_name(&self) -> Option<&str> {
        self.zone.as_ref()?.get().name.as_deref()
    }

    /// The zone as an argument: its name if it has one.
    fn zone_argument<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.zone.as_ref().map(|zone| zone.get().argument(py)).transpose()
    }
}

#[pymethods]
impl Schedule {
    #[new]
    #[pyo3(signature = (expression, tz=None, *, dialect="cron", seconds=true, seed=None, anchor=None, calendar=None, on_holiday="skip"))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    #[inline]
    pub fn new(
        expression: &Bound<'_, PyAny>,
        tz: Argument,
        dialect: &str,
        seconds: bool,
        seed: Argument,
        anchor: Argument,
        calendar: Argument,
        on_holiday: &str,
    ) -> PyResult<Self> {
        let py = expression.py();
        let options = Options::new(py, dialect, seconds, seed, anchor, calendar, on_holiday)?;
        let (rule, expression) = match expression.cast::<PyString>() {
            Ok(text) => (options.parse(py, &text.to_string_lossy())?, expression.clone()),
            Err(_) => {
                let entries = lists::entries_of(expression)?;
                (lists::parse(&entries, &options.syntax)?, entries.into_any())
            }
        };
        Ok(Self {
            rule,
            expression: expression.unbind(),
            zone: tz.map(zones::resolve).transpose()?.map(Bound::unbind),
            options,
            seed: seed.map(|seed| seed.clone().unbind()),
        })
    }

    /// The schedule's own zone, if it has one.
    #[getter]
    fn tz(&self) -> Option<&Py<PyTzInfo>> {
        self.zone.as_ref()?.get().tzinfo.as_ref()
    }

    #[getter]
    fn dialect(&self) -> &'static str {
        self.options.syntax.dialect.name()
    }

    #[getter]
    fn calendar(&self) -> Option<&Py<PyAny>> {
        self.options.calendar.as_ref().map(|(calendar, _)| calendar)
    }

    #[getter]
    fn on_holiday(&self) -> &'static str {
        self.options.policy_name()
    }

    /// What is legal in the expression but likely to surprise.
    #[getter]
    fn warnings<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let of_text = |text: &Bound<'py, PyString>| -> PyResult<Vec<_>> {
            let text = text.to_str()?;
            let problems = crate::warnings(text, &self.options.syntax);
            problems.iter().map(|problem| errors::warning(py, problem, text)).collect()
        };
        let expression = self.expression.bind(py);
        if let Ok(text) = expression.cast() {
            return of_text(text);
        }
        let mut warnings = Vec::new();
        for (index, entry) in expression.cast::<PyTuple>()?.iter().enumerate() {
            for warning in entry.cast().map_or(Ok(Vec::new()), of_text)? {
                warnings.push(warning.call_method1("_at", (index,))?);
            }
        }
        Ok(warnings)
    }

    /// The shortest gap between firings, clock changes aside; None with fewer than two.
    #[getter]
    fn min_interval<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDelta>>> {
        let utc = Zone::UTC;
        let zone = self.zone.as_ref().map_or(&utc, |zone| &zone.get().rules);
        let holidays = self.options.holidays();
        let gap = Timetable { rule: &self.rule, zone, holidays: holidays.as_ref() }.shortest_gap();
        gap.map(|gap| PyDelta::new(py, (gap / DAY) as i32, (gap % DAY) as i32, 0, false))
            .transpose()
    }

    /// The schedule in plain words.
    pub fn explain(&self) -> String {
        crate::explain(&self.rule, self.options.holidays().as_ref())
    }

    /// The first firing strictly after `after` (now), or None.
    #[pyo3(signature = (after=None))]
    #[inline]
    pub fn next_run<'py>(
        &self,
        py: Python<'py>,
        after: Argument<'_, 'py>,
    ) -> OptionalDatetime<'py> {
        let after = TimeArgument::or_now(after, "after")?;
        let zone = after.zone(py, self.zone.as_ref())?;
        let after = after.instant(zone.get())?.floor;
        self.query(&zone, |timetable| timetable.next(after))?
            .map(|found| zone.get().datetime(py, found))
            .transpose()
    }

    /// The last firing strictly before `before` (now), or None.
    #[pyo3(signature = (before=None))]
    fn previous_run<'py>(
        &self,
        py: Python<'py>,
        before: Argument<'_, 'py>,
    ) -> OptionalDatetime<'py> {
        let before = TimeArgument::or_now(before, "before")?;
        let zone = before.zone(py, self.zone.as_ref())?;
        let before = before.instant(zone.get())?.ceiling;
        self.query(&zone, |timetable| timetable.previous(before))?
            .map(|found| zone.get().datetime(py, found))
            .transpose()
    }

    /// Whether it fires at exactly that moment.
    fn matches(&self, py: Python<'_>, when: &Bound<'_, PyAny>) -> PyResult<bool> {
        let when = TimeArgument::new(when, "when")?;
        let zone = when.zone(py, self.zone.as_ref())?;
        let when = when.instant(zone.get())?;
        Ok(when.floor == when.ceiling
            && self.query(&zone, |timetable| timetable.matches(when.floor))?)
    }

    /// Each firing strictly after `after` (now), in order.
    #[pyo3(signature = (after=None))]
    fn iter<'py>(this: Bound<'py, Self>, after: Argument<'_, 'py>) -> PyResult<FiringIterator> {
        let after = TimeArgument::or_now(after, "after")?;
        let zone = after.zone(this.py(), this.get().zone.as_ref())?;
        Ok(FiringIterator {
            latest: after.instant(zone.get())?.floor.into(),
            zone: zone.unbind(),
            schedule: this.unbind(),
        })
    }

    /// The firings from `start` up to, but not at, `end`.
    fn between<'py>(
        &self,
        py: Python<'py>,
        start: &Bound<'py, PyAny>,
        end: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (zone, start, end) = self.range(start, end)?;
        let firings = self
            .list(&zone, start, end, u64::MAX)?
            .into_iter()
            .map(|instant| zone.get().datetime(py, instant));
        PyList::new(py, firings.collect::<PyResult<Vec<_>>>()?)
    }

    /// How often it fires from `start` up to, but not at, `end`.
    fn count<'py>(&self, start: &Bound<'py, PyAny>, end: &Bound<'py, PyAny>) -> PyResult<u64> {
        let (zone, start, end) = self.range(start, end)?;
        self.query(&zone, |timetable| timetable.count(start, end))
    }

    /// Each clock change in the range that skips or repeats a scheduled wall time.
    fn clock_changes<'py>(
        &self,
        py: Python<'py>,
        start: &Bound<'py, PyAny>,
        end: &Bound<'py, PyAny>,
    ) -> PyResult<Vec<ClockChange>> {
        let (zone, start, end) = self.range(start, end)?;
        let changes = self.query(&zone, |timetable| timetable.clock_changes(start, end))?;
        let convert = |crate::ClockChangeEffect { at, kind, message }| {
            Ok(ClockChange { at: zone.get().datetime(py, at)?.unbind(), kind, message })
        };
        changes.into_iter().map(convert).collect()
    }

    /// `next_run` in Unix seconds.
    fn next_timestamp(&self, py: Python<'_>, after: i64) -> PyResult<Option<i64>> {
        self.query(&self.zone_or_host(py)?, |timetable| timetable.next(after))
    }

    /// `previous_run` in Unix seconds.
    fn previous_timestamp(&self, py: Python<'_>, before: i64) -> PyResult<Option<i64>> {
        self.query(&self.zone_or_host(py)?, |timetable| timetable.previous(before))
    }

    /// `count` in Unix seconds.
    fn count_timestamps(&self, py: Python<'_>, start: i64, end: i64) -> PyResult<u64> {
        self.query(&self.zone_or_host(py)?, |timetable| timetable.count(start, end))
    }

    /// The first `limit` firings of `between`, in Unix seconds.
    fn timestamps(&self, py: Python<'_>, start: i64, end: i64, limit: u64) -> PyResult<Vec<i64>> {
        let zone = self.zone_or_host(py)?;
        // Counting first would cost the whole range, however low the limit.
        let mut found = Vec::new();
        let wanted = limit.min(MAX_FIRINGS + 1);
        self.query(&zone, |timetable| {
            for firing in timetable.firings(start, wanted) {
                match firing {
                    Ok(instant) if instant < end => found.push(instant),
                    Ok(_) => break,
                    // The calendar ran out, which matters only if it did so within the range.
                    Err(_) => return timetable.count(start, end).map(drop),
                }
            }
            Ok(())
        })?;
        errors::check_size(py, found.len() as u64)?;
        Ok(found)
    }

    /// The name of the holiday on that instant's local day. A weekend is not a holiday.
    fn holiday_at<'py>(
        &self,
        py: Python<'py>,
        timestamp: i64,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (Some(calendar), Some(holidays)) = (self.calendar(), self.options.holidays()) else {
            return Ok(None);
        };
        let zone = self.zone_or_host(py)?;
        let wall = self.query(&zone, |timetable| timetable.wall_time(timestamp))?;
        let closed = self.query(&zone, |_| holidays.calendar.is_holiday(&wall))?;
        let name = || {
            calendar
                .bind(py)
                .call_method1("holiday", (datetimes::from_wall(py, wall.wall(), None, false)?,))
        };
        closed.then(name).transpose()
    }

    /// This schedule with the firings that `on_holiday="skip"` drops put back.
    fn with_skipped_holidays(this: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        let (py, own) = (this.py(), this.get());
        if own.options.calendar.is_none() || own.options.policy != OnHoliday::Skip {
            return Ok(this);
        }
        let copy = Self {
            expression: own.expression.clone_ref(py),
            rule: own.rule.clone(),
            zone: own.zone.as_ref().map(|zone| zone.clone_ref(py)),
            options: Options { policy: OnHoliday::Run, ..own.options.clone_ref(py) },
            seed: own.seed.as_ref().map(|seed| seed.clone_ref(py)),
        };
        Bound::new(py, copy)
    }

    fn __eq__(&self, py: Python<'_>, other: &Self) -> PyResult<bool> {
        Ok(self.rule == other.rule
            && self.options.policy == other.options.policy
            && self.zone_argument(py)?.into_pyobject(py)?.eq(other.zone_argument(py)?)?
            && self.calendar().into_pyobject(py)?.eq(other.calendar())?)
    }

    fn __hash__(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.rule, self.zone_name()).hash(&mut hasher);
        hasher.finish()
    }

    #[expect(clippy::type_complexity, reason = "pickle sets the shape")]
    fn __getnewargs_ex__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<((&Py<PyAny>, Option<Bound<'py, PyAny>>), Bound<'py, PyDict>)> {
        Ok((
            (&self.expression, self.zone_argument(py)?),
            self.options.keywords(py, self.seed.as_ref())?,
        ))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let mut text = format!("Schedule({}", self.expression.bind(py).repr()?);
        if let Some(zone) = self.zone_argument(py)? {
            text += &format!(", tz={}", zone.repr()?);
        }
        for (keyword, value) in self.options.keywords(py, self.seed.as_ref())? {
            text += &format!(", {keyword}={}", value.repr()?);
        }
        Ok(text + ")")
    }
}

/// The iterator of `Schedule.iter`.
#[pyclass(frozen, module = "cronlite._core")]
pub struct FiringIterator {
    schedule: Py<Schedule>,
    zone: Py<LoadedZone>,
    latest: AtomicI64,
}

#[pymethods]
impl FiringIterator {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> OptionalDatetime<'py> {
        let (zone, latest) = (self.zone.bind(py), self.latest.load(Ordering::Relaxed));
        let Some(found) = self.schedule.get().query(zone, |timetable| timetable.next(latest))?
        else {
            return Ok(None);
        };
        self.latest.store(found, Ordering::Relaxed);
        zone.get().datetime(py, found).map(Some)
    }
}

/// What one clock change does to a schedule.
#[pyclass(frozen, get_all, module = "cronlite")]
pub struct ClockChange {
    at: Py<PyDateTime>,
    kind: &'static str,
    message: String,
}

#[pymethods]
impl ClockChange {
    fn __repr__(&self) -> String {
        format!("<ClockChange {}: {}>", self.kind, self.message)
    }
}
