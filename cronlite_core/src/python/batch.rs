//! The arguments that all bulk calls share, and `next_runs`, which keeps nothing that it parses.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use super::columns::{self, Failures, Seeds, ZoneColumn};
use super::datetimes::{Instant, TimeArgument};
use super::errors;
use super::options::{Argument, Options, is_seed};
use super::results::{NOT_A_TIME, Times};
use super::tzinfo_zone::take_tzinfo_error;
use super::zones::LoadedZone;
use crate::{Position, Syntax, Timetable, Zone, bulk};

/// What every entry of a bulk call is read with.
pub struct Settings {
    pub options: Options,
    pub seeds: Seeds,
    pub zones: Option<Arc<ZoneColumn>>,
}

/// A zone's rules, and where the search starts in it.
pub type Start<'a> = (&'a Zone, Position);

impl Settings {
    #[inline(always)]
    pub fn syntax(&self, index: usize) -> Syntax {
        Syntax {
            seed: self.seeds.each.get(index).copied().or(self.options.syntax.seed),
            ..self.options.syntax
        }
    }

    /// Why an entry did not parse. It is parsed again here, so the bulk pass need not keep messages.
    pub fn refusal(&self, index: usize, entry: &Bound<'_, PyAny>) -> PyErr {
        let Ok(text) = entry.cast::<PyString>() else {
            return columns::not_text(entry, "not_text", "expression");
        };
        let text = text.to_string_lossy();
        let problem =
            crate::parse(&text, &self.syntax(index)).expect_err("the text was refused before");
        errors::refusal(entry.py(), &problem, &text)
    }

    pub fn zones_for<'py>(
        &self,
        py: Python<'py>,
        given: &TimeArgument<'py>,
    ) -> PyResult<Arc<ZoneColumn>> {
        self.zones.clone().map_or_else(|| Ok(ZoneColumn::single(given.zone(py, None)?)), Ok)
    }
}

/// Where a search starts in each distinct zone.
pub fn starts<'a>(
    zones: &'a ZoneColumn,
    given: &TimeArgument,
    second: fn(Instant) -> i64,
) -> PyResult<Vec<Start<'a>>> {
    let start = |zone: &'a Py<LoadedZone>| {
        let rules = &zone.get().rules;
        Ok((
            rules,
            Position::new(rules, second(given.instant(zone.get())?))
                .map_err(|_| take_tzinfo_error())?,
        ))
    };
    zones.distinct.iter().map(start).collect()
}

pub fn read<'py>(
    expressions: &Bound<'py, PyAny>,
    tz: Argument,
    seed: Argument,
    options: Options,
    errors: &str,
) -> PyResult<(Bound<'py, PyTuple>, Settings, Failures<'py>)> {
    let mut failures = Failures::new(expressions.py(), errors)?;
    let entries = columns::column(expressions, "expressions")?;
    let zones = tz.map(|tz| ZoneColumn::new(tz, entries.len(), &mut failures)).transpose()?;
    let settings = Settings { options, seeds: Seeds::new(seed, entries.len())?, zones };
    Ok((entries, settings, failures))
}

/// Each expression's first firing strictly after `after` (now), parsed and searched in one pass.
#[pyfunction]
#[pyo3(signature = (expressions, after=None, tz=None, *, dialect="cron", seconds=true, seed=None, anchor=None, calendar=None, on_holiday="skip", errors="raise"))]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub fn next_runs<'py>(
    expressions: &Bound<'py, PyAny>,
    after: Argument<'_, 'py>,
    tz: Argument,
    dialect: &str,
    seconds: bool,
    seed: Argument,
    anchor: Argument,
    calendar: Argument,
    on_holiday: &str,
    errors: &str,
) -> PyResult<Times> {
    let py = expressions.py();
    let after = TimeArgument::or_now(after, "after")?;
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
    let zones = settings.zones_for(py, &after)?;
    let starts = starts(&zones, &after, |after| after.floor + 1)?;
    let (texts, holidays) = (columns::texts(&entries), settings.options.holidays());
    let mut instants = vec![0; texts.len()];
    let failed = py.detach(|| {
        bulk::fill(
            &mut instants,
            zones.allows_threads(),
            #[inline(always)]
            |index| {
                let (zone, from) = &starts[zones.place(index)];
                let holidays = holidays.as_ref();
                let found = crate::parse_then(
                    texts[index],
                    &settings.syntax(index),
                    #[inline(always)]
                    |rule| Timetable { rule: &rule, zone, holidays }.next_from(from),
                );
                Ok(found.map_err(|_| None)?.map_err(Some)?.unwrap_or(NOT_A_TIME))
            },
        )
    });
    for (index, reason) in failed {
        let error = match reason {
            Some(reason) => settings.options.error(py, reason),
            None => settings.refusal(index, &entries.as_slice()[index]),
        };
        failures.add(index, &error)?;
    }
    for &index in &failures.indices {
        instants[index] = NOT_A_TIME;
    }
    Ok(Times { instants, zones, errors: failures.by_index.unbind() })
}
