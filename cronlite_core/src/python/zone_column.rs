//! `tz` of a bulk call: one zone for all rows, or one for each.

use std::sync::Arc;

use ahash::AHashMap;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use super::arrow;
use super::columns::{self, Column, Failures};
use super::zones::{self, LoadedZone};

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
        let py = tz.py();
        if zones::is_zone(tz) || !columns::is_column(tz)? {
            return Ok(Self::single(zones::resolve(tz)?));
        }
        let column = Column::new(tz, "tz", arrow::is_text)?;
        columns::check_length("tz", column.len(), length)?;
        // The first stands in for bad zones, whose rows have no result.
        let mut distinct = vec![zones::resolve(&PyString::new(py, "UTC"))?.unbind()];
        let mut load = |zone: &Bound<PyAny>| -> PyResult<u32> {
            if !zones::is_zone(zone) {
                return Err(columns::wrong_type(
                    zone,
                    "unknown_zone",
                    "time zone",
                    "give it as text",
                ));
            }
            distinct.push(zones::resolve(zone)?.unbind());
            Ok(distinct.len() as u32 - 1)
        };
        // A column repeats few zones, so each is loaded, or refused, only once.
        let (mut by_name, mut by_address) = (AHashMap::new(), AHashMap::new());
        let mut places = Vec::with_capacity(length);
        for (index, name) in column.texts().into_iter().enumerate() {
            let loaded = match name {
                Some(name) => by_name.entry(name).or_insert_with(|| load(&PyString::new(py, name))),
                None => {
                    let zone = column.object(py, index);
                    by_address.entry(zone.as_ptr()).or_insert_with(|| load(&zone))
                }
            };
            places.push(match loaded {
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

    /// The zone of an Arrow column of these rows: none for naive times, the one zone of all rows
    /// if the tz database names it, and otherwise UTC.
    pub fn arrow_name(&self) -> Option<&str> {
        match &self.distinct[..] {
            [only] if only.get().tzinfo.is_none() => None,
            [only] => Some(
                only.get().name.as_deref().filter(|&name| name != "localtime").unwrap_or("UTC"),
            ),
            _ => Some("UTC"),
        }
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
