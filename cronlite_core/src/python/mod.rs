//! The Python extension `cronlite._core`. Nothing outside this folder knows PyO3.

mod columns;
mod datetimes;
mod errors;
mod foreign_zone;
mod options;
mod results;
mod schedule;
mod set;
mod zones;

use pyo3::prelude::*;

use crate::JobTrigger;

/// The seconds in "90s", "1h30m", "1.5h", "2 days" or a bare number.
#[pyfunction]
fn parse_duration(text: &Bound<'_, pyo3::types::PyString>) -> PyResult<f64> {
    let written = text.to_string_lossy();
    crate::parse_duration(&written)
        .map_err(|problem| errors::refusal(text.py(), &problem, &written))
}

/// ("reboot", 0), ("after", seconds), or None for any other expression.
#[pyfunction]
fn job_trigger(
    expression: &Bound<'_, pyo3::types::PyString>,
) -> PyResult<Option<(&'static str, i64)>> {
    let text = expression.to_string_lossy();
    let trigger = crate::job_trigger(&text)
        .map_err(|problem| errors::refusal(expression.py(), &problem, &text))?;
    Ok(trigger.map(|trigger| match trigger {
        JobTrigger::Reboot => ("reboot", 0),
        JobTrigger::After(seconds) => ("after", seconds),
    }))
}

// Zone caches are only ever locked with the GIL held, which is what makes them safe across `fork`.
#[pymodule(name = "_core", gil_used = true)]
fn extension(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<schedule::Schedule>()?;
    module.add_class::<schedule::ClockChange>()?;
    module.add_class::<set::ScheduleSet>()?;
    module.add_class::<results::Times>()?;
    module.add_class::<results::Integers>()?;
    module.add_class::<results::Firings>()?;
    module.add_function(wrap_pyfunction!(schedule::next_run, module)?)?;
    module.add_function(wrap_pyfunction!(schedule::explain, module)?)?;
    module.add_function(wrap_pyfunction!(set::next_runs, module)?)?;
    module.add_function(wrap_pyfunction!(parse_duration, module)?)?;
    module.add_function(wrap_pyfunction!(job_trigger, module)?)?;
    // Set, not added, to keep them out of `__all__`.
    module.setattr("_Calendar", module.py().get_type::<options::CompiledCalendar>())?;
    module.setattr("_tzinfo", wrap_pyfunction!(zones::tzinfo_named, module)?)?;
    module.setattr("_forget_zones", wrap_pyfunction!(zones::forget_zones, module)?)?;
    module.setattr("_restore_times", wrap_pyfunction!(results::restore_times, module)?)?;
    module.setattr("_restore_integers", wrap_pyfunction!(results::restore_integers, module)?)?;
    module.setattr("_restore_firings", wrap_pyfunction!(results::restore_firings, module)?)
}
