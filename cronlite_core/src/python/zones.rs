//! From a zone's name or tzinfo to its rules. `cronlite.zones` finds the files.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use ahash::AHashMap;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyString, PyTzInfo};

use super::tzinfo_zone::TzinfoZone;
use super::{datetimes, errors};
use crate::{NamedZone, Zone};

/// Limits the cache, as some programs make a new tzinfo for each datetime.
const MAX_CACHED_ZONES: usize = 2048;

/// Zones by the address of their tzinfo, which each keeps alive. Some tzinfos cannot be hashed.
static BY_ADDRESS: Mutex<BTreeMap<usize, Py<LoadedZone>>> = Mutex::new(BTreeMap::new());

/// How often the zones were forgotten. When it changes, each thread drops its `NAMED`.
static TIMES_FORGOTTEN: AtomicU64 = AtomicU64::new(0);

type FoundZone = Result<Arc<NamedZone>, Option<String>>;

thread_local! {
    /// The zones that expressions named, so that a bulk call's threads seldom need the GIL.
    static NAMED: RefCell<(u64, AHashMap<String, FoundZone>)> = RefCell::default();
}

/// A zone's rules, and the tzinfo that results carry.
#[pyclass(frozen, module = "cronlite._core")]
pub struct LoadedZone {
    pub rules: Arc<Zone>,
    /// None for plain wall-clock arithmetic.
    pub tzinfo: Option<Py<PyTzInfo>>,
    pub name: Option<String>,
}

pub type ZoneRef<'py> = Bound<'py, LoadedZone>;

fn by_address() -> MutexGuard<'static, BTreeMap<usize, Py<LoadedZone>>> {
    BY_ADDRESS.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// Zones by name, and the host's under `None`.
fn by_name(py: Python<'_>) -> &Bound<'_, PyDict> {
    static ZONES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    ZONES.get_or_init(py, || PyDict::new(py).unbind()).bind(py)
}

#[pyfunction(name = "_forget_zones")]
pub fn forget_zones(py: Python<'_>) {
    by_name(py).clear();
    TIMES_FORGOTTEN.fetch_add(1, Ordering::Relaxed);
    let forgotten = std::mem::take(&mut *by_address());
    drop(forgotten); // After the lock is released: a tzinfo's finaliser can run any code.
}

#[pyfunction(name = "_tzinfo")]
pub fn tzinfo_named(name: &Bound<'_, PyString>) -> PyResult<Option<Py<PyTzInfo>>> {
    Ok(resolve(name)?.get().tzinfo.as_ref().map(|tzinfo| tzinfo.clone_ref(name.py())))
}

/// The engine's `ZoneFinder`.
pub fn find_named(name: &str) -> FoundZone {
    let now = TIMES_FORGOTTEN.load(Ordering::Relaxed);
    let cached = NAMED.with_borrow_mut(|(then, zones)| {
        if std::mem::replace(then, now) != now || zones.len() >= MAX_CACHED_ZONES {
            zones.clear();
        }
        zones.get(name).cloned()
    });
    cached.unwrap_or_else(|| {
        let found = Python::attach(|py| match resolve(&PyString::new(py, name)) {
            Ok(zone) => {
                Ok(Arc::new(NamedZone { name: name.into(), rules: zone.get().rules.clone() }))
            }
            Err(error) => {
                Err(error.value(py).getattr("replacement").and_then(|name| name.extract()).ok())
            }
        });
        NAMED.with_borrow_mut(|(_, zones)| zones.insert(name.into(), found.clone()));
        found
    })
}

/// The zone of naive datetimes.
pub fn naive(py: Python<'_>) -> PyResult<ZoneRef<'_>> {
    static NAIVE: PyOnceLock<Py<LoadedZone>> = PyOnceLock::new();
    let zone = NAIVE.get_or_try_init(py, || {
        Py::new(py, LoadedZone { rules: Arc::new(Zone::NAIVE), tzinfo: None, name: None })
    })?;
    Ok(zone.bind(py).clone())
}

pub fn host(py: Python<'_>) -> PyResult<ZoneRef<'_>> {
    if let Some(zone) = by_name(py).get_item(py.None())? {
        return Ok(zone.cast_into()?);
    }
    let zone = resolve(&py.import("cronlite.zones")?.call_method0("host_zone")?)?;
    by_name(py).set_item(py.None(), &zone)?;
    Ok(zone)
}

pub fn is_zone(tz: &Bound<'_, PyAny>) -> bool {
    tz.is_instance_of::<PyString>() || tz.is_instance_of::<PyTzInfo>()
}

/// The zone for a name or a tzinfo.
pub fn resolve<'py>(tz: &Bound<'py, PyAny>) -> PyResult<ZoneRef<'py>> {
    if let Ok(name) = tz.cast::<PyString>() {
        return match by_name(tz.py()).get_item(name)? {
            Some(zone) => Ok(zone.cast_into()?),
            None => load(name),
        };
    }
    match tz.cast::<PyTzInfo>() {
        Ok(tzinfo) => of_tzinfo(tzinfo),
        Err(_) => Err(PyTypeError::new_err(format!(
            "tz must be a zone's name or a tzinfo, not {}",
            tz.get_type().name()?
        ))),
    }
}

#[cold]
fn load<'py>(name: &Bound<'py, PyString>) -> PyResult<ZoneRef<'py>> {
    let py = name.py();
    let finder = py.import("cronlite.zones")?;
    let data: Option<Bound<PyBytes>> = finder.call_method1("_rules", (name,))?.extract()?;
    let text = name.to_str()?;
    let rules = data
        .as_ref()
        .map_or(Ok(Zone::UTC), |data| Zone::from_tzif(text, data.as_bytes()))
        .map_err(|error| {
            errors::general(
                py,
                "unknown_zone",
                format!("the file of the time zone {text} is damaged: {error}"),
                "install tzdata again",
            )
        })?;
    // This comes after the check above, because `zoneinfo` can hang on a truncated file.
    let tzinfo = finder.call_method1("_tzinfo_for", (name, data))?.cast_into()?.unbind();
    let zone = Bound::new(
        py,
        LoadedZone { rules: Arc::new(rules), tzinfo: Some(tzinfo), name: Some(text.into()) },
    )?;
    by_name(py).set_item(name, &zone)?;
    Ok(zone)
}

#[inline]
pub fn of_tzinfo<'py>(tzinfo: &Bound<'py, PyTzInfo>) -> PyResult<ZoneRef<'py>> {
    let known =
        by_address().get(&tzinfo.as_ptr().addr()).map(|zone| zone.bind(tzinfo.py()).clone());
    known.map_or_else(|| load_tzinfo(tzinfo), Ok)
}

#[cold]
fn load_tzinfo<'py>(tzinfo: &Bound<'py, PyTzInfo>) -> PyResult<ZoneRef<'py>> {
    let py = tzinfo.py();
    let utc = PyTzInfo::utc(py)?;
    let unnamed = |rules, name| {
        Bound::new(
            py,
            LoadedZone { rules: Arc::new(rules), tzinfo: Some(tzinfo.clone().unbind()), name },
        )
    };
    let zone = if tzinfo.get_type().is(utc.get_type()) {
        let offset = datetimes::whole_offset(&tzinfo.call_method1("utcoffset", (py.None(),))?)?;
        unnamed(Zone::fixed(offset), (offset == 0).then(|| "UTC".into()))?
    } else {
        let name = py.import("cronlite.zones")?.call_method1("_name_of", (tzinfo,))?;
        match name.cast::<PyString>() {
            Ok(name) if name == "UTC" => unnamed(Zone::UTC, Some("UTC".into()))?,
            Ok(name) => resolve(name)?,
            Err(_) => unnamed(Zone::external(TzinfoZone::new(tzinfo.clone().unbind())), None)?,
        }
    };
    let mut known = by_address();
    let forgotten = (known.len() >= MAX_CACHED_ZONES).then(|| std::mem::take(&mut *known));
    let replaced = known.insert(tzinfo.as_ptr().addr(), zone.clone().unbind());
    drop(known);
    drop((forgotten, replaced));
    Ok(zone)
}

impl LoadedZone {
    /// What `resolve` turns into this zone: its name if it has one. Naive time gives `None`.
    pub fn argument<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match &self.name {
            Some(name) => Ok(PyString::new(py, name).into_any()),
            None => Ok(self.tzinfo.as_ref().into_pyobject(py)?.into_any()),
        }
    }
}
