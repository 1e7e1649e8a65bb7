//! The second at which each row's search starts or ends, placed in the row's zone.

use pyo3::prelude::*;

use super::batch::RowError;
use super::datetimes::Instant;
use super::time_column::{BulkTime, TimeColumn};
use super::tzinfo_zone::take_tzinfo_error;
use super::zone_column::ZoneColumn;
use crate::{Position, Zone};

/// Which whole second a search starts or ends at, given the time that the caller named.
#[derive(Clone, Copy)]
pub enum Edge {
    After,
    Before,
    AtOrAfter,
}

impl Edge {
    #[inline(always)]
    fn second(self, time: Instant) -> i64 {
        match self {
            Self::After => time.floor + 1,
            Self::Before => time.ceiling - 1,
            Self::AtOrAfter => time.ceiling,
        }
    }
}

/// The positions for one argument of a bulk call.
pub struct Positions<'a> {
    zones: &'a ZoneColumn,
    edge: Edge,
    /// With one time for all rows, its position in each distinct zone.
    shared: Vec<(&'a Zone, Position)>,
    column: Option<&'a TimeColumn>,
}

impl<'a> Positions<'a> {
    pub fn new(zones: &'a ZoneColumn, time: &'a BulkTime, edge: Edge) -> PyResult<Self> {
        let time = match time {
            BulkTime::One(time) => time,
            BulkTime::Each(column) => {
                return Ok(Self { zones, edge, shared: Vec::new(), column: Some(column) });
            }
        };
        let shared = zones.distinct.iter().map(|zone| {
            let (second, rules) = (edge.second(time.instant(zone.get())?), &*zone.get().rules);
            Ok((rules, Position::new(rules, second).map_err(|_| take_tzinfo_error())?))
        });
        Ok(Self { zones, edge, shared: shared.collect::<PyResult<_>>()?, column: None })
    }

    /// Calls `then` with a row's zone and position.
    #[inline(always)]
    pub fn with<T>(
        &self,
        index: usize,
        then: impl FnOnce(&'a Zone, &Position) -> Result<T, RowError>,
    ) -> Result<T, RowError> {
        let own;
        let (zone, position) = match self.column {
            None => &self.shared[self.zones.place(index)],
            Some(column) => {
                let (zone, time) =
                    (&*self.zones.of(index).rules, column.get(index).ok_or(RowError::NoTime)?);
                let floor = if time.is_wall {
                    zone.instant_of(time.seconds, time.fold)?
                } else {
                    time.seconds
                };
                let instant = Instant { floor, ceiling: floor + i64::from(time.has_fraction) };
                own = (zone, Position::new(zone, self.edge.second(instant))?);
                &own
            }
        };
        then(zone, position)
    }
}
