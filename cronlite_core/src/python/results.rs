//! The compact sequences that bulk calls return.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, StructArray, TimestampMicrosecondArray};
use arrow_schema::Field;
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PySlice, PyTuple};
use pyo3::{IntoPyObjectExt, ffi};

use super::arrow::{self, Capsules};
use super::options::Argument;
use super::zone_column::ZoneColumn;
use super::zones;

/// numpy's `NaT`.
pub const NOT_A_TIME: i64 = i64::MIN;

type Object<'py> = PyResult<Bound<'py, PyAny>>;
type Pickled<'py> = PyResult<(Bound<'py, PyAny>, Bound<'py, PyTuple>)>;

/// What `Times` and `Integers` have in common.
trait ResultColumn {
    const NAME: &str;
    /// numpy's name for the type, without the byte order.
    const DTYPE: &str;

    fn values(&self) -> &[i64];

    fn to_arrow(&self) -> ArrayRef;

    fn item<'py>(&self, py: Python<'py>, index: usize) -> Object<'py>;

    fn items<'py>(
        &self,
        py: Python<'py>,
        indices: impl Iterator<Item = usize>,
    ) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, indices.map(|index| self.item(py, index)).collect::<PyResult<Vec<_>>>()?)
    }

    fn list<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.items(py, 0..self.values().len())
    }

    fn subscript<'py>(&self, key: &Bound<'py, PyAny>) -> Object<'py> {
        let length = self.values().len() as isize;
        if let Ok(slice) = key.cast::<PySlice>() {
            let slice = slice.indices(length)?;
            let indices = (0..slice.slicelength as isize)
                .map(|count| (slice.start + count * slice.step) as usize);
            return Ok(self.items(key.py(), indices)?.into_any());
        }
        let index: isize = key.extract()?;
        if !(-length..length).contains(&index) {
            return Err(PyIndexError::new_err(format!(
                "index {index} is out of range for {length} entries"
            )));
        }
        self.item(key.py(), index.rem_euclid(length) as usize)
    }

    /// numpy keeps this object alive for as long as an array points into it.
    fn array_interface<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        let order = if cfg!(target_endian = "little") { '<' } else { '>' };
        interface.set_item("version", 3)?;
        interface.set_item("shape", (self.values().len(),))?;
        interface.set_item("typestr", format!("{order}{}", Self::DTYPE))?;
        interface.set_item("data", (self.values().as_ptr().expose_provenance(), true))?;
        Ok(interface)
    }

    fn equals<'py>(&self, other: &Bound<'py, PyAny>) -> Object<'py> {
        let py = other.py();
        if !(other.is_instance_of::<PyList>()
            || other.is_instance_of::<Times>()
            || other.is_instance_of::<Integers>())
        {
            return Ok(py.NotImplemented().into_bound(py));
        }
        self.list(py)?.eq(other)?.into_bound_py_any(py)
    }

    fn show(&self, py: Python<'_>) -> PyResult<String> {
        let length = self.values().len();
        let first = self
            .items(py, 0..length.min(4))?
            .iter()
            .map(|item| item.to_string())
            .collect::<Vec<_>>();
        Ok(format!(
            "<{} of {length}: [{}{}]>",
            Self::NAME,
            first.join(", "),
            if length > 4 { ", ..." } else { "" }
        ))
    }

    fn bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(
            py,
            &self.values().iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>(),
        )
    }
}

fn from_bytes(bytes: &[u8]) -> Vec<i64> {
    bytes.as_chunks().0.iter().map(|&chunk| i64::from_le_bytes(chunk)).collect()
}

fn pickled<'py>(restore: &str, arguments: Bound<'py, PyTuple>) -> Pickled<'py> {
    Ok((arguments.py().import("cronlite._core")?.getattr(restore)?, arguments))
}

/// Python's own iterator over anything with `__getitem__`.
fn iterate<'py>(sequence: &Bound<'py, PyAny>) -> Object<'py> {
    // SAFETY: the pointer is a live object, and the call returns a new reference or sets an error.
    unsafe { Bound::from_owned_ptr_or_err(sequence.py(), ffi::PySeqIter_New(sequence.as_ptr())) }
}

/// A compact sequence of datetimes or None. numpy reads it as UTC `datetime64[s]`.
#[pyclass(frozen, sequence, module = "cronlite")]
pub struct Times {
    pub instants: Vec<i64>,
    pub zones: Arc<ZoneColumn>,
    /// The error of each entry that `errors="coerce"` set aside.
    #[pyo3(get)]
    pub errors: Py<PyDict>,
}

impl ResultColumn for Times {
    const NAME: &str = "Times";
    const DTYPE: &str = "M8[s]";

    fn values(&self) -> &[i64] {
        &self.instants
    }

    /// Microseconds, as polars has no unit of seconds and nanoseconds end in the year 2262.
    fn to_arrow(&self) -> ArrayRef {
        let values: Vec<_> =
            self.instants.iter().map(|instant| instant.wrapping_mul(1_000_000)).collect();
        let valid = || self.instants.iter().map(|&instant| instant != NOT_A_TIME).collect();
        let nulls = self.instants.contains(&NOT_A_TIME).then(valid);
        let array = TimestampMicrosecondArray::new(values.into(), nulls);
        Arc::new(array.with_timezone_opt(self.zones.arrow_name()))
    }

    fn item<'py>(&self, py: Python<'py>, index: usize) -> Object<'py> {
        match self.instants[index] {
            NOT_A_TIME => Ok(py.None().into_bound(py)),
            instant => Ok(self.zones.of(index).datetime(py, instant)?.into_any()),
        }
    }
}

/// A compact sequence of integers. numpy reads it as `int64`.
#[pyclass(frozen, sequence, module = "cronlite")]
pub struct Integers {
    pub values: Vec<i64>,
    /// The error of each entry that `errors="coerce"` set aside.
    #[pyo3(get)]
    pub errors: Py<PyDict>,
}

impl ResultColumn for Integers {
    const NAME: &str = "Integers";
    const DTYPE: &str = "i8";

    fn values(&self) -> &[i64] {
        &self.values
    }

    fn to_arrow(&self) -> ArrayRef {
        Arc::new(Int64Array::from(self.values.clone()))
    }

    fn item<'py>(&self, py: Python<'py>, index: usize) -> Object<'py> {
        self.values[index].into_bound_py_any(py)
    }
}

/// Gives a `ResultColumn` its Python methods.
macro_rules! sequence_methods {
    ($class:ident) => {
        #[pymethods]
        impl $class {
            /// The entries as a list.
            fn tolist<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
                self.list(py)
            }

            #[getter]
            fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
                self.array_interface(py)
            }

            #[pyo3(signature = (requested_schema=None))]
            fn __arrow_c_array__<'py>(
                &self,
                py: Python<'py>,
                requested_schema: Argument,
            ) -> PyResult<Capsules<'py>> {
                let _ = requested_schema; // The caller casts, if it wants another type.
                arrow::export(py, &self.to_arrow())
            }

            fn __len__(&self) -> usize {
                self.values().len()
            }

            fn __getitem__<'py>(&self, index: &Bound<'py, PyAny>) -> Object<'py> {
                self.subscript(index)
            }

            fn __iter__(this: Bound<'_, Self>) -> Object<'_> {
                iterate(this.as_any())
            }

            fn __eq__<'py>(&self, other: &Bound<'py, PyAny>) -> Object<'py> {
                self.equals(other)
            }

            fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
                self.show(py)
            }

            fn __reduce__<'py>(&self, py: Python<'py>) -> Pickled<'py> {
                self.pickled(py)
            }
        }
    };
}

sequence_methods!(Times);
sequence_methods!(Integers);

impl Times {
    fn pickled<'py>(&self, py: Python<'py>) -> Pickled<'py> {
        let zones = self
            .zones
            .distinct
            .iter()
            .map(|zone| zone.get().argument(py))
            .collect::<PyResult<Vec<_>>>()?;
        pickled(
            "_restore_times",
            (self.bytes(py), zones, &self.zones.places, &self.errors).into_pyobject(py)?,
        )
    }
}

#[pyfunction(name = "_restore_times")]
pub fn restore_times(
    py: Python<'_>,
    instants: &[u8],
    zones: Vec<Option<Bound<'_, PyAny>>>,
    places: Vec<u32>,
    errors: Py<PyDict>,
) -> PyResult<Times> {
    if places.iter().max().map_or(0, |&place| place as usize) >= zones.len() {
        return Err(PyValueError::new_err("the pickled Times lacks one of its zones"));
    }
    let load = |zone: &Option<Bound<PyAny>>| match zone {
        Some(zone) => zones::resolve(zone).map(Bound::unbind),
        None => zones::naive(py).map(Bound::unbind),
    };
    let distinct = zones.iter().map(load).collect::<PyResult<_>>()?;
    Ok(Times {
        instants: from_bytes(instants),
        zones: Arc::new(ZoneColumn { distinct, places }),
        errors,
    })
}

impl Integers {
    fn pickled<'py>(&self, py: Python<'py>) -> Pickled<'py> {
        pickled("_restore_integers", (self.bytes(py), &self.errors).into_pyobject(py)?)
    }
}

#[pyfunction(name = "_restore_integers")]
pub fn restore_integers(values: &[u8], errors: Py<PyDict>) -> Integers {
    Integers { values: from_bytes(values), errors }
}

/// Expression `indices[i]` fires at `times[i]`. Ordered by time, then by index.
#[pyclass(frozen, get_all, module = "cronlite")]
pub struct Firings {
    pub indices: Py<Integers>,
    pub times: Py<Times>,
    pub errors: Py<PyDict>,
}

#[pymethods]
impl Firings {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Argument,
    ) -> PyResult<Capsules<'py>> {
        let _ = requested_schema; // The caller casts, if it wants another type.
        let columns =
            [("index", self.indices.get().to_arrow()), ("time", self.times.get().to_arrow())];
        let fields = columns.map(|(name, array)| {
            (Arc::new(Field::new(name, array.data_type().clone(), true)), array)
        });
        arrow::export(py, &StructArray::from(Vec::from(fields)))
    }

    fn __len__(&self) -> usize {
        self.indices.get().values.len()
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> Object<'py> {
        py.import("builtins")?.call_method1("zip", (&self.indices, &self.times))
    }

    fn __repr__(&self) -> String {
        format!("<Firings of {}>", self.__len__())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Pickled<'py> {
        pickled("_restore_firings", (&self.indices, &self.times, &self.errors).into_pyobject(py)?)
    }
}

#[pyfunction(name = "_restore_firings")]
pub fn restore_firings(indices: Py<Integers>, times: Py<Times>, errors: Py<PyDict>) -> Firings {
    Firings { indices, times, errors }
}
