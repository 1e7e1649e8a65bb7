//! Between Python's datetimes and the engine's seconds.

use std::time::{SystemTime, UNIX_EPOCH};

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{
    PyDateAccess, PyDateTime, PyDelta, PyDeltaAccess, PyTimeAccess, PyTzInfo, PyTzInfoAccess,
};

use super::tzinfo_zone::take_tzinfo_error;
use super::zones::{self, LoadedZone, ZoneRef};
use crate::Moment;
use crate::civil::{Civil, DAY, FIRST_WALL, LAST_WALL, Month};

/// A datetime argument.
pub struct TimeArgument<'py> {
    datetime: Option<Bound<'py, PyDateTime>>,
    /// The wall time, or for "now" the instant, rounded down.
    seconds: i64,
    pub has_fraction: bool,
}

/// An instant, which may lie between two whole seconds.
#[derive(Clone, Copy)]
pub struct Instant {
    pub floor: i64,
    pub ceiling: i64,
}

impl<'py> TimeArgument<'py> {
    /// Reads the argument called `name`; `None` stands for now.
    #[inline]
    pub fn or_now(value: Option<&Bound<'py, PyAny>>, name: &str) -> PyResult<Self> {
        if let Some(value) = value {
            return Self::new(value, name);
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Ok(Self {
            datetime: None,
            seconds: now.as_secs() as i64,
            has_fraction: now.subsec_nanos() != 0,
        })
    }

    #[inline(always)]
    pub fn new(value: &Bound<'py, PyAny>, name: &str) -> PyResult<Self> {
        let (datetime, nanoseconds) = match value.cast_exact::<PyDateTime>() {
            Ok(datetime) => (datetime, false),
            Err(_) => of_subclass(value, name)?,
        };
        let has_fraction = nanoseconds || datetime.get_microsecond() != 0;
        Ok(Self { seconds: wall_of(datetime), datetime: Some(datetime.clone()), has_fraction })
    }

    pub fn tzinfo(&self) -> Option<Bound<'py, PyTzInfo>> {
        self.datetime.as_ref()?.get_tzinfo()
    }

    pub fn is_naive(&self) -> bool {
        self.datetime.is_some() && self.tzinfo().is_none()
    }

    pub fn fold(&self) -> bool {
        self.datetime.as_ref().is_some_and(PyTimeAccess::get_fold)
    }

    /// Its whole seconds: a wall time if it is naive, and otherwise an instant.
    pub fn moment(&self, py: Python<'py>) -> PyResult<Moment> {
        let seconds = self.instant(zones::naive(py)?.get())?.floor;
        Ok(if self.is_naive() { Moment::Wall(seconds) } else { Moment::Instant(seconds) })
    }

    /// The zone to work in: `chosen`, or else the argument's own, which for now is the host's.
    #[inline]
    pub fn zone(&self, py: Python<'py>, chosen: Option<&Py<LoadedZone>>) -> PyResult<ZoneRef<'py>> {
        match (chosen, self.datetime.as_ref().map(PyTzInfoAccess::get_tzinfo)) {
            (Some(zone), _) => Ok(zone.bind(py).clone()),
            (None, Some(Some(tzinfo))) => zones::of_tzinfo(&tzinfo),
            (None, Some(None)) => zones::naive(py),
            (None, None) => zones::host(py),
        }
    }

    /// The instant. A naive argument is a wall time in `zone`.
    #[inline(always)]
    pub fn instant(&self, zone: &LoadedZone) -> PyResult<Instant> {
        let floor = match &self.datetime {
            None => self.seconds,
            Some(datetime) => {
                let in_zone = |zone: &LoadedZone| {
                    zone.rules
                        .instant_of(self.seconds, datetime.get_fold())
                        .map_err(|_| take_tzinfo_error())
                };
                let same = |tzinfo: &Bound<PyTzInfo>| {
                    zone.tzinfo.as_ref().is_some_and(|own| own.is(tzinfo))
                };
                match datetime.get_tzinfo() {
                    None => in_zone(zone)?,
                    Some(tzinfo) if same(&tzinfo) && !zone.rules.is_external() => in_zone(zone)?,
                    Some(tzinfo) if tzinfo.is(&*PyTzInfo::utc(datetime.py())?) => self.seconds,
                    Some(tzinfo) => {
                        self.seconds
                            - whole_offset(
                                &tzinfo.call_method1(
                                    intern!(datetime.py(), "utcoffset"),
                                    (datetime,),
                                )?,
                            )?
                    }
                }
            }
        };
        Ok(Instant { floor, ceiling: floor + i64::from(self.has_fraction) })
    }
}

/// The two ends of a range. Without a zone, one naive end would have no meaning beside an aware one.
pub fn range<'py>(
    start: &Bound<'py, PyAny>,
    end: &Bound<'py, PyAny>,
    has_zone: bool,
) -> PyResult<(TimeArgument<'py>, TimeArgument<'py>)> {
    let (start, end) = (TimeArgument::new(start, "start")?, TimeArgument::new(end, "end")?);
    if !has_zone && start.is_naive() != end.is_naive() {
        return Err(mixed_range());
    }
    Ok((start, end))
}

pub fn mixed_range() -> PyErr {
    PyTypeError::new_err("start and end must both be naive or both be aware, unless tz is given")
}

/// A subclass such as pandas' Timestamp, and whether it has nanoseconds.
#[cold]
fn of_subclass<'a, 'py>(
    value: &'a Bound<'py, PyAny>,
    name: &str,
) -> PyResult<(&'a Bound<'py, PyDateTime>, bool)> {
    let Ok(datetime) = value.cast::<PyDateTime>() else {
        return Err(PyTypeError::new_err(format!(
            "{name} must be a datetime, not {}",
            value.get_type().name()?
        )));
    };
    if value.ne(value)? {
        return Err(PyValueError::new_err(format!("{name} must be a datetime, not {value}")));
    }
    let nanoseconds = value.getattr_opt(intern!(value.py(), "nanosecond"))?;
    Ok((datetime, nanoseconds.map_or(Ok(false), |count| count.is_truthy())?))
}

pub fn whole_offset(offset: &Bound<'_, PyAny>) -> PyResult<i64> {
    match offset.cast::<PyDelta>() {
        Ok(delta) if delta.get_microseconds() == 0 => {
            Ok(i64::from(delta.get_days()) * DAY + i64::from(delta.get_seconds()))
        }
        _ => Err(PyValueError::new_err(format!(
            "a zone's offset must be whole seconds, not {offset}"
        ))),
    }
}

#[inline(always)]
pub fn wall_of(datetime: &Bound<'_, PyDateTime>) -> i64 {
    let time = u32::from(datetime.get_hour()) * 3600
        + u32::from(datetime.get_minute()) * 60
        + u32::from(datetime.get_second());
    Month::new(datetime.get_year(), datetime.get_month().into())
        .wall(u32::from(datetime.get_day()) - 1, time)
}

#[inline]
pub fn from_wall<'py>(
    py: Python<'py>,
    wall: i64,
    tzinfo: Option<&Bound<'py, PyTzInfo>>,
    fold: bool,
) -> PyResult<Bound<'py, PyDateTime>> {
    let Civil { month, day, hour, minute, second } = Civil::new(wall);
    PyDateTime::new_with_fold(
        py,
        month.year,
        month.number as u8,
        day as u8 + 1,
        hour as u8,
        minute as u8,
        second as u8,
        0,
        tzinfo,
        fold,
    )
}

/// Leaves the conversion to the tzinfo, as pytz requires.
pub fn from_utc<'py>(
    tzinfo: &Bound<'py, PyTzInfo>,
    instant: i64,
) -> PyResult<Bound<'py, PyDateTime>> {
    let utc = from_wall(tzinfo.py(), instant, Some(tzinfo), false)?;
    Ok(tzinfo.call_method1(intern!(tzinfo.py(), "fromutc"), (utc,))?.cast_into()?)
}

impl LoadedZone {
    #[inline]
    pub fn datetime<'py>(&self, py: Python<'py>, instant: i64) -> PyResult<Bound<'py, PyDateTime>> {
        let tzinfo = self.tzinfo.as_ref().map(|tzinfo| tzinfo.bind(py));
        // At the very ends of time, the instant may have a local date and no UTC one.
        let by_tzinfo = self.rules.is_external() && (FIRST_WALL..=LAST_WALL).contains(&instant);
        if let Some(tzinfo) = tzinfo.filter(|_| by_tzinfo) {
            return from_utc(tzinfo, instant);
        }
        let span = self.rules.span_at(instant).map_err(|_| take_tzinfo_error())?;
        from_wall(py, instant + span.offset, tzinfo, span.is_second_pass(instant))
    }
}
