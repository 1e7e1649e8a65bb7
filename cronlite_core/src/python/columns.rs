//! The arguments of a bulk call that have a value for each entry, and the entries that failed.

use std::collections::HashMap;
use std::sync::Arc;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple};

use super::errors;
use super::options::{Argument, is_seed, read_seed};
use super::zones::{self, LoadedZone};

/// Any iterable as a tuple, which nothing can change while the GIL is released.
pub fn column<'py>(values: &Bound<'py, PyAny>, name: &str) -> PyResult<Bound<'py, PyTuple>> {
    if let Ok(list) = values.cast::<PyList>() {
        return Ok(list.to_tuple());
    }
    if values.is_instance_of::<PyString>()
        || values.is_instance_of::<PyBytes>()
        || values.hasattr("columns")?
    {
        return Err(PyTypeError::new_err(format!(
            "{name} must be a list or a column, not a {}",
            values.get_type().name()?
        )));
    }
    // pandas, polars, numpy and Arrow each convert a whole column far faster than they iterate.
    for method in ["to_list", "tolist", "to_pylist"] {
        if let Some(convert) = values.getattr_opt(method)? {
            return Ok(convert.call0()?.cast_into::<PyList>()?.to_tuple());
        }
    }
    Ok(values.py().get_type::<PyTuple>().call1((values,))?.cast_into()?)
}

fn column_of_length<'py>(
    values: &Bound<'py, PyAny>,
    name: &str,
    length: usize,
) -> PyResult<Bound<'py, PyTuple>> {
    let values = column(values, name)?;
    if values.len() != length {
        let message = format!(
            "{name} has {} entries for {length} expressions; give one value, or one for each",
            values.len()
        );
        return Err(PyValueError::new_err(message));
    }
    Ok(values)
}

/// The text of each entry. One that is no text reads as empty, which does not parse.
pub fn texts<'a>(entries: &'a Bound<'_, PyTuple>) -> Vec<&'a str> {
    let text = |entry: &'a Bound<PyAny>| entry.cast::<PyString>().ok()?.to_str().ok();
    entries.as_slice().iter().map(|entry| text(entry).unwrap_or_default()).collect()
}

/// The error for an entry that is a null or no text.
pub fn not_text(entry: &Bound<'_, PyAny>, code: &'static str, what: &str) -> PyErr {
    let kind = entry.get_type().name().map_or_else(|_| "object".into(), |name| name.to_string());
    let is_null = matches!(&*kind, "NoneType" | "NAType" | "NaTType")
        || entry.extract().is_ok_and(f64::is_nan);
    let cause = if is_null {
        format!("the {what} is missing")
    } else {
        format!("the {what} is of type {kind}")
    };
    errors::general(entry.py(), code, cause, "give it as text")
}

/// `seed` as one value, or as a column with each entry's hash.
#[derive(Default)]
pub struct Seeds {
    pub argument: Option<Py<PyAny>>,
    pub each: Vec<u64>,
}

impl Seeds {
    pub fn new(seed: Argument, length: usize) -> PyResult<Self> {
        match seed {
            Some(seed) if !is_seed(seed) => {
                let seeds = column_of_length(seed, "seed", length)?;
                let each = seeds.as_slice().iter().map(read_seed).collect::<PyResult<_>>()?;
                Ok(Self { argument: Some(seeds.into_any().unbind()), each })
            }
            _ => Ok(Self { argument: seed.map(|seed| seed.clone().unbind()), each: Vec::new() }),
        }
    }
}

/// The zone of each entry.
pub struct ZoneColumn {
    pub distinct: Vec<Py<LoadedZone>>,
    /// Places in `distinct`; empty if there is one zone for all.
    pub places: Vec<u32>,
}

impl ZoneColumn {
    pub fn single(zone: Bound<'_, LoadedZone>) -> Arc<Self> {
        Arc::new(Self { distinct: vec![zone.unbind()], places: Vec::new() })
    }

    /// Reads `tz`. An entry with a bad zone is reported to `failures`.
    pub fn new(
        tz: &Bound<'_, PyAny>,
        length: usize,
        failures: &mut Failures,
    ) -> PyResult<Arc<Self>> {
        if zones::is_zone(tz) || tz.try_iter().is_err() {
            return Ok(Self::single(zones::resolve(tz)?));
        }
        let entries = column_of_length(tz, "tz", length)?;
        let mut distinct = vec![zones::naive(tz.py())?.unbind()];
        let mut places = Vec::with_capacity(length);
        // A column repeats few zones, so each is resolved, or refused, only once.
        let mut outcomes: Vec<Result<u32, PyErr>> = Vec::new();
        let (by_name, mut by_address) = (PyDict::new(tz.py()), HashMap::new());
        for (index, entry) in entries.as_slice().iter().enumerate() {
            let is_name = entry.is_instance_of::<PyString>();
            let known = match is_name {
                true => by_name.get_item(entry)?.map(|outcome| outcome.extract()).transpose()?,
                false => by_address.get(&entry.as_ptr()).copied(),
            };
            let outcome = known.unwrap_or(outcomes.len());
            if known.is_none() {
                let zone = if zones::is_zone(entry) {
                    zones::resolve(entry)
                } else {
                    Err(not_text(entry, "unknown_zone", "time zone"))
                };
                outcomes.push(zone.map(|zone| {
                    distinct.push(zone.unbind());
                    distinct.len() as u32 - 1
                }));
                if is_name {
                    by_name.set_item(entry, outcome)?;
                } else {
                    by_address.insert(entry.as_ptr(), outcome);
                }
            }
            places.push(match &outcomes[outcome] {
                Ok(place) => *place,
                Err(error) => failures.add(index, error).map(|()| 0)?,
            });
        }
        Ok(Arc::new(Self { distinct, places }))
    }

    #[inline(always)]
    pub fn place(&self, index: usize) -> usize {
        self.places.get(index).map_or(0, |&place| place as usize)
    }

    #[inline(always)]
    pub fn of(&self, index: usize) -> &LoadedZone {
        self.distinct[self.place(index)].get()
    }

    /// Whether other threads can search without the GIL.
    pub fn allows_threads(&self) -> bool {
        !self.distinct.iter().any(|zone| zone.get().rules.is_external())
    }

    /// What `new` turns into this column.
    pub fn argument<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let distinct = self
            .distinct
            .iter()
            .map(|zone| zone.get().argument(py))
            .collect::<PyResult<Vec<_>>>()?;
        match &self.places[..] {
            [] => Ok(distinct[0].clone()),
            places => {
                Ok(PyList::new(py, places.iter().map(|&place| &distinct[place as usize]))?
                    .into_any())
            }
        }
    }
}

/// The entries that failed: raised at once, or with `errors="coerce"` kept by index.
pub struct Failures<'py> {
    pub coerce: bool,
    pub by_index: Bound<'py, PyDict>,
    pub indices: Vec<usize>,
}

impl<'py> Failures<'py> {
    pub fn new(py: Python<'py>, errors: &str) -> PyResult<Self> {
        let coerce = errors::choose(
            py,
            "errors",
            "bad_option",
            errors,
            &[("raise", false), ("coerce", true)],
        )?;
        Ok(Self { coerce, by_index: PyDict::new(py), indices: Vec::new() })
    }

    pub fn add(&mut self, index: usize, error: &PyErr) -> PyResult<()> {
        let error = errors::at_index(self.by_index.py(), error, index)?;
        if !self.coerce {
            return Err(PyErr::from_value(error));
        }
        self.indices.push(index);
        self.by_index.set_item(index, error)
    }
}
