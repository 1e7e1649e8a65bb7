//! Zones from other libraries (dateutil, pytz, a class of one's own), learnt by asking for offsets.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Mutex;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyTzInfo;

use super::datetimes;
use crate::civil::{DAY, FIRST_WALL, LAST_WALL};
use crate::{OffsetSource, Span, Unanswerable};

/// Offsets are sampled daily, a block at a time. Two changes in one day that cancel go unseen.
const BLOCK: i64 = 128 * DAY;

thread_local! {
    /// The engine's errors carry no Python objects, so the exception waits here.
    static FAILURE: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// The exception behind the last `Unanswerable::ZoneFailed`.
pub fn take_failure() -> PyErr {
    FAILURE
        .take()
        .unwrap_or_else(|| PyRuntimeError::new_err("the tzinfo could not give its offset"))
}

pub struct ForeignZone {
    tzinfo: Py<PyTzInfo>,
    blocks: Mutex<HashMap<i64, Vec<Span>>>,
}

impl ForeignZone {
    pub fn new(tzinfo: Py<PyTzInfo>) -> Self {
        Self { tzinfo, blocks: Mutex::default() }
    }

    fn offset_at(&self, py: Python<'_>, instant: i64) -> PyResult<i64> {
        let instant = instant.clamp(FIRST_WALL + 2 * DAY, LAST_WALL - 2 * DAY);
        Ok(datetimes::wall_of(&datetimes::from_utc(self.tzinfo.bind(py), instant)?) - instant)
    }

    /// The spans that cover a block and the days before it.
    fn survey(&self, py: Python<'_>, block: i64) -> PyResult<Vec<Span>> {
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

impl OffsetSource for ForeignZone {
    fn span_at(&self, instant: i64) -> Result<Span, Unanswerable> {
        let block = instant.div_euclid(BLOCK);
        let find = |spans: &Vec<Span>| spans.iter().copied().find(|span| instant < span.end);
        Python::attach(|py| {
            let blocks = || self.blocks.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            if let Some(spans) = blocks().get(&block) {
                return find(spans);
            }
            let spans = self.survey(py, block).map_err(|error| FAILURE.set(Some(error))).ok()?;
            find(blocks().entry(block).or_insert(spans))
        })
        .ok_or(Unanswerable::ZoneFailed)
    }
}
