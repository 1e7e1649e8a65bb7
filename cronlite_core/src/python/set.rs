//! `ScheduleSet`: many parsed expressions, searched without the GIL.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use super::batch::{Settings, Start, read, starts};
use super::columns::{self, Failures, ZoneColumn};
use super::datetimes::{self, Instant, TimeArgument};
use super::errors;
use super::options::{Argument, Options, is_seed};
use super::results::{Firings, Integers, NOT_A_TIME, Times};
use crate::{Holidays, Position, Rule, SearchError, Timetable, bulk};

/// Many expressions, parsed once. `tz` and `seed` are one value, or one for each.
#[pyclass(frozen, module = "cronlite")]
pub struct ScheduleSet {
    rules: Vec<Rule>,
    /// For pickling: each text and a NUL, which no valid expression holds.
    texts: String,
    settings: Settings,
    coerce: bool,
    /// The error of each entry that `errors="coerce"` set aside.
    #[pyo3(get)]
    errors: Py<PyDict>,
}

impl ScheduleSet {
    /// Calls `question` for every rule, with the index of its zone among the distinct ones.
    #[inline(always)]
    fn query<'py>(
        &self,
        py: Python<'py>,
        zones: &ZoneColumn,
        missing: i64,
        question: impl Fn(&Rule, Option<&Holidays>, usize) -> Result<i64, SearchError> + Sync,
    ) -> PyResult<(Vec<i64>, Py<PyDict>)> {
        let holidays = self.settings.options.holidays();
        let mut values = vec![0; self.rules.len()];
        let failed = py.detach(|| {
            bulk::fill(
                &mut values,
                zones.allows_threads(),
                #[inline(always)]
                |index| question(&self.rules[index], holidays.as_ref(), zones.place(index)),
            )
        });
        let mut failures = Failures {
            coerce: self.coerce,
            by_index: self.errors.bind(py).copy()?,
            indices: Vec::new(),
        };
        for (index, reason) in failed {
            failures.add(index, &self.settings.options.error(py, reason))?;
            values[index] = missing;
        }
        Ok((values, failures.by_index.unbind()))
    }

    /// One firing for each rule, sought from the `second` of `given`.
    fn search<'py>(
        &self,
        py: Python<'py>,
        given: &TimeArgument<'py>,
        second: fn(Instant) -> i64,
        find: impl Fn(Timetable, &Position) -> Result<Option<i64>, SearchError> + Sync,
    ) -> PyResult<Times> {
        let zones = self.settings.zones_for(py, given)?;
        let starts = starts(&zones, given, second)?;
        let (instants, errors) = self.query(
            py,
            &zones,
            NOT_A_TIME,
            #[inline(always)]
            |rule, holidays, place| {
                let (zone, start) = &starts[place];
                Ok(find(Timetable { rule, zone, holidays }, start)?.unwrap_or(NOT_A_TIME))
            },
        )?;
        Ok(Times { instants, zones, errors })
    }

    /// How often each rule fires in a range, and where the range starts and ends in each zone.
    fn counted<'a, 'py>(
        &self,
        py: Python<'py>,
        zones: &'a ZoneColumn,
        start: &TimeArgument,
        end: &TimeArgument,
    ) -> PyResult<Counted<'a>> {
        let (firsts, lasts) = (
            starts(zones, start, |start| start.ceiling)?,
            starts(zones, end, |end| end.ceiling - 1)?,
        );
        let (counts, errors) = self.query(py, zones, 0, |rule, holidays, place| {
            let (zone, first) = &firsts[place];
            Ok(Timetable { rule, zone, holidays }.count_between(first, &lasts[place].1)? as i64)
        })?;
        Ok(Counted { counts, errors, firsts })
    }
}

struct Counted<'a> {
    counts: Vec<i64>,
    errors: Py<PyDict>,
    firsts: Vec<Start<'a>>,
}

#[pymethods]
impl ScheduleSet {
    #[new]
    #[pyo3(signature = (expressions, tz=None, *, dialect="cron", seconds=true, seed=None, anchor=None, calendar=None, on_holiday="skip", errors="raise"))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        expressions: &Bound<'_, PyAny>,
        tz: Argument,
        dialect: &str,
        seconds: bool,
        seed: Argument,
        anchor: Argument,
        calendar: Argument,
        on_holiday: &str,
        errors: &str,
    ) -> PyResult<Self> {
        let py = expressions.py();
        let options = Options::new(
            py,
            dialect,
            seconds,
            seed.filter(|seed| is_seed(seed)),
            anchor,
            calendar,
            on_holiday,
        )?;
        let (entries, settings, mut failures) = read(expressions, tz, seed, options, errors)?;
        let mut texts = columns::texts(&entries);
        let mut rules = vec![Rule::Never; texts.len()];
        let failed = py.detach(|| {
            bulk::fill(&mut rules, true, |index| {
                crate::parse(texts[index], &settings.syntax(index)).map_err(drop)
            })
        });
        for (index, ()) in failed {
            failures.add(index, &settings.refusal(index, &entries.as_slice()[index]))?;
        }
        for &index in &failures.indices {
            (rules[index], texts[index]) = (Rule::Never, "");
        }
        Ok(Self {
            rules,
            texts: texts.join("\0"),
            settings,
            coerce: failures.coerce,
            errors: failures.by_index.unbind(),
        })
    }

    /// Each expression's first firing strictly after `after` (now).
    #[pyo3(signature = (after=None))]
    fn next_runs<'py>(&self, py: Python<'py>, after: Argument<'_, 'py>) -> PyResult<Times> {
        let after = TimeArgument::or_now(after, "after")?;
        self.search(
            py,
            &after,
            |after| after.floor + 1,
            #[inline(always)]
            |timetable, from| timetable.next_from(from),
        )
    }

    /// Each expression's last firing strictly before `before` (now).
    #[pyo3(signature = (before=None))]
    fn previous_runs<'py>(&self, py: Python<'py>, before: Argument<'_, 'py>) -> PyResult<Times> {
        let before = TimeArgument::or_now(before, "before")?;
        self.search(
            py,
            &before,
            |before| before.ceiling - 1,
            #[inline(always)]
            |timetable, until| timetable.previous_until(until),
        )
    }

    /// How often each expression fires from `start` up to, but not at, `end`.
    fn count<'py>(
        &self,
        py: Python<'py>,
        start: &Bound<'py, PyAny>,
        end: &Bound<'py, PyAny>,
    ) -> PyResult<Integers> {
        let (start, end) = datetimes::range(start, end, self.settings.zones.is_some())?;
        let zones = self.settings.zones_for(py, &start)?;
        let Counted { counts, errors, .. } = self.counted(py, &zones, &start, &end)?;
        Ok(Integers { values: counts, errors })
    }

    /// Every firing from `start` up to, but not at, `end`, in time order.
    fn due<'py>(
        &self,
        py: Python<'py>,
        start: &Bound<'py, PyAny>,
        end: &Bound<'py, PyAny>,
    ) -> PyResult<Firings> {
        let (start, end) = datetimes::range(start, end, self.settings.zones.is_some())?;
        let zones = self.settings.zones_for(py, &start)?;
        let Counted { counts, errors, firsts } = self.counted(py, &zones, &start, &end)?;
        let total = counts.iter().fold(0_u64, |total, &count| total.saturating_add(count as u64));
        errors::check_size(py, total)?;
        let holidays = self.settings.options.holidays();
        let list = || {
            let mut firings = Vec::with_capacity(total as usize);
            for (index, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
                let (zone, first) = &firsts[zones.place(index)];
                let timetable =
                    Timetable { rule: &self.rules[index], zone, holidays: holidays.as_ref() };
                for instant in timetable.firings(first.instant, count as u64) {
                    firings.push((instant?, index as u32));
                }
            }
            Ok(bulk::in_time_order(firings))
        };
        let (instants, indices) =
            py.detach(list).map_err(|reason| self.settings.options.error(py, reason))?;
        let places = if zones.places.is_empty() {
            Vec::new()
        } else {
            indices.iter().map(|&index| zones.places[index as usize]).collect()
        };
        let zones = Arc::new(ZoneColumn {
            distinct: zones.distinct.iter().map(|zone| zone.clone_ref(py)).collect(),
            places,
        });
        Ok(Firings {
            indices: Py::new(py, Integers { values: indices, errors: PyDict::new(py).unbind() })?,
            times: Py::new(py, Times { instants, zones, errors: PyDict::new(py).unbind() })?,
            errors,
        })
    }

    fn __len__(&self) -> usize {
        self.rules.len()
    }

    fn __sizeof__(&self) -> usize {
        let places = self.settings.zones.as_ref().map_or(0, |zones| size_of_val(&zones.places[..]));
        let rules =
            size_of_val(&self.rules[..]) + self.rules.iter().map(Rule::heap_size).sum::<usize>();
        size_of::<Self>()
            + rules
            + self.texts.capacity()
            + places
            + size_of_val(&self.settings.seeds.each[..])
    }

    fn __repr__(&self) -> String {
        format!("<ScheduleSet of {} expressions>", self.rules.len())
    }

    fn __getnewargs_ex__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyDict>)> {
        let texts =
            PyList::new(py, self.texts.split('\0').take(self.rules.len()).collect::<Vec<_>>())?;
        let zones = self
            .settings
            .zones
            .as_ref()
            .filter(|_| !self.rules.is_empty())
            .map(|zones| zones.argument(py))
            .transpose()?;
        let keywords = self.settings.options.keywords(py, self.settings.seeds.argument.as_ref())?;
        keywords.set_item("errors", if self.coerce { "coerce" } else { "raise" })?;
        Ok(((texts, zones).into_pyobject(py)?, keywords))
    }

    /// Bad entries are pickled as empty texts, so their real errors travel as the state.
    fn __getstate__(&self) -> &Py<PyDict> {
        &self.errors
    }

    fn __setstate__(&self, errors: &Bound<'_, PyDict>) -> PyResult<()> {
        self.errors.bind(errors.py()).update(errors.as_mapping())
    }
}
