//! Zones from other libraries (dateutil, pytz, a class of one's own), found by sampling their offsets.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Mutex;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyTzInfo;

use super::datetimes;
use crate::civil::{DAY, FIRST_WALL, LAST_WALL};
use crate::{OffsetSource, SearchError, Span};

/// Offsets are sampled daily, a block at a time. Two changes in one day that cancel go unseen.
const BLOCK: i64 = 128 * DAY;

thread_local! {
    /// The engine's errors cannot hold Python objects, so the exception is stored here.
    static TZINFO_ERROR: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// The exception behind the last `SearchError::ZoneFailed`.
pub fn take_tzinfo_error() -> PyErr {
    TZINFO_ERROR
        .take()
        .unwrap_or_else(|| PyRuntimeError::new_err("the tzinfo could not give its offset"))
}

pub struct TzinfoZone {
    tzinfo: Py<PyTzInfo>,
    blocks: Mutex<HashMap<i64, Vec<Span>>>,
}

impl TzinfoZone {
    pub fn new(tzinfo: Py<PyTzInfo>) -> Self {
        Self { tzinfo, blocks: Mutex::default() }
    }

    fn offset_at(&self, py: Python<'_>, instant: i64) -> PyResult<i64> {
        let instant = instant.clamp(FIRST_WALL + 2 * DAY, LAST_WALL - 2 * DAY);
        Ok(datetimes::wall_of(&datetimes::from_utc(self.tzinfo.bind(py), instant)?) - instant)
    }

    /// The spans that cover a block and the days before it.
    fn find_spans(&self, py: Python<'_>, block: i64) -> PyResult<Vec<Span>> {
        let (mut known, end) = (block * BLOCK - 4 * DAY, (block + 1) * BLOCK);
        let mut span = Span { start: known, end, offset: self.offset_at(py, known)?, jump: 0 };
        let mut spans = Vec::new();
        while known < end - 1 {
            let mut changed = (known + DAY).min(end - 1);
            if self.offset_at(py, changed)? != span.offset {
                while changed - known > 1 {
                    let middle = known.midpoint(changed);
                    if self.offset_at(py, middle)? == span.offset {
                        known = middle
                    } else {
                        changed = middle
                    }
                }
                let offset = self.offset_at(py, changed)?;
                spans.push(Span { end: changed, ..span });
                span = Span { start: changed, end, offset, jump: offset - span.offset };
            }
            known = changed;
        }
        spans.push(span);
        Ok(spans)
    }
}

impl OffsetSource for TzinfoZone {
    fn span_at(&self, instant: i64) -> Result<Span, SearchError> {
        let block = instant.div_euclid(BLOCK);
        let find = |spans: &Vec<Span>| spans.iter().copied().find(|span| instant < span.end);
        Python::attach(|py| {
            let blocks = || self.blocks.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            if let Some(spans) = blocks().get(&block) {
                return find(spans);
            }
            let spans =
                self.find_spans(py, block).map_err(|error| TZINFO_ERROR.set(Some(error))).ok()?;
            find(blocks().entry(block).or_insert(spans))
        })
        .ok_or(SearchError::ZoneFailed)
    }
}
