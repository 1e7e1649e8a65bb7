//! An argument of a bulk call that has a value for each row, and the rows that failed.

use arrow_schema::DataType;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple};

use super::arrow::ArrowColumn;
use super::errors;

pub enum Column<'py> {
    /// A tuple, which nothing can change while the GIL is released.
    Objects(Bound<'py, PyTuple>),
    Arrow(ArrowColumn),
}

impl<'py> Column<'py> {
    /// Reads any iterable. An Arrow column of a `wanted` type is not converted.
    pub fn new(
        values: &Bound<'py, PyAny>,
        name: &str,
        wanted: fn(&DataType) -> bool,
    ) -> PyResult<Self> {
        if let Ok(list) = values.cast::<PyList>() {
            return Ok(Self::Objects(list.to_tuple()));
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
        if let Some(column) = ArrowColumn::import(values, wanted)? {
            return Ok(Self::Arrow(column));
        }
        // pandas, polars, numpy and Arrow each convert a whole column far faster than they iterate.
        for method in ["to_list", "tolist", "to_pylist"] {
            if let Some(convert) = values.getattr_opt(method)? {
                return Ok(Self::Objects(convert.call0()?.cast_into::<PyList>()?.to_tuple()));
            }
        }
        Ok(Self::Objects(values.py().get_type::<PyTuple>().call1((values,))?.cast_into()?))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Objects(objects) => objects.len(),
            Self::Arrow(column) => column.len(),
        }
    }

    /// The text of each row; `None` for a row that is no text.
    pub fn texts<'a>(&'a self) -> Vec<Option<&'a str>> {
        let text = |row: &'a Bound<PyAny>| row.cast::<PyString>().ok()?.to_str().ok();
        match self {
            Self::Objects(objects) => objects.as_slice().iter().map(text).collect(),
            Self::Arrow(column) => column.texts(),
        }
    }

    /// A row that is no text. In an Arrow column of texts, that is a null.
    pub fn object(&self, py: Python<'py>, index: usize) -> Bound<'py, PyAny> {
        match self {
            Self::Objects(objects) => objects.as_slice()[index].clone(),
            Self::Arrow(_) => py.None().into_bound(py),
        }
    }
}

/// Whether `values` may hold a value for each row. It is not iterated, as that can be slow.
pub fn is_column(values: &Bound<'_, PyAny>) -> PyResult<bool> {
    for method in ["__iter__", "__len__", "__arrow_c_array__", "__arrow_c_stream__"] {
        if values.hasattr(method)? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn check_length(name: &str, length: usize, rows: usize) -> PyResult<()> {
    if length == rows {
        return Ok(());
    }
    Err(PyValueError::new_err(format!(
        "{name} has {length} entries for {rows} expressions; give one value, or one for each"
    )))
}

/// Whether it is one of the ways in which Python, pandas and numpy mark a missing value.
pub fn is_null(value: &Bound<'_, PyAny>) -> bool {
    value.is_none()
        || value.get_type().name().is_ok_and(|name| name == "NAType" || name == "NaTType")
        || value.extract().is_ok_and(f64::is_nan)
}

/// The error for a value that is a null, or of the wrong type.
pub fn wrong_type(value: &Bound<'_, PyAny>, code: &'static str, what: &str, advice: &str) -> PyErr {
    let cause = match value.get_type().name() {
        Ok(kind) if !is_null(value) => format!("the {what} is of type {kind}"),
        _ => format!("the {what} is missing"),
    };
    errors::general(value.py(), code, cause, advice)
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
