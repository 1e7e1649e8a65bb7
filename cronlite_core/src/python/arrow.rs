//! Columns in and out through Arrow's PyCapsule interface, which needs no Python package.

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi, to_ffi};
use arrow_array::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream};
use arrow_array::{Array, ArrayReader, ArrayRef, downcast_dictionary_array, make_array};
use arrow_schema::{ArrowError, DataType, Field};
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// A schema and an array, as `__arrow_c_array__` gives them.
pub type Capsules<'py> = (Bound<'py, PyCapsule>, Bound<'py, PyCapsule>);

/// A column whose buffers still belong to the library that made it.
pub struct ArrowColumn {
    pub data_type: DataType,
    pub chunks: Vec<ArrayRef>,
}

impl ArrowColumn {
    /// Reads `values` if it offers an Arrow column of a type that is `wanted`.
    pub fn import(
        values: &Bound<'_, PyAny>,
        wanted: fn(&DataType) -> bool,
    ) -> PyResult<Option<Self>> {
        let py = values.py();
        // pandas would guess one type for a column of objects, and change some of them to fit it.
        if let Some(dtype) = values.getattr_opt(intern!(py, "dtype"))?
            && dtype.str()?.to_str()?.eq_ignore_ascii_case("object")
        {
            return Ok(None);
        }
        let imported = if let Some(export) = values.getattr_opt(intern!(py, "__arrow_c_array__"))? {
            export.call0().and_then(|capsules| Self::from_array(&capsules.extract()?))
        } else if let Some(export) = values.getattr_opt(intern!(py, "__arrow_c_stream__"))? {
            export.call0().and_then(|capsule| Self::from_stream(capsule.cast()?))
        } else {
            return Ok(None);
        };
        match imported {
            Ok(column) if wanted(&column.data_type) => Ok(Some(column)),
            // pandas cannot export without pyarrow. Its columns still convert to lists.
            Err(error)
                if !error.is_instance_of::<PyException>(py) || !values.hasattr("to_list")? =>
            {
                Err(error)
            }
            _ => Ok(None),
        }
    }

    fn from_array((schema, array): &Capsules) -> PyResult<Self> {
        let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
        let array = array.pointer_checked(Some(c"arrow_array"))?.cast();
        // SAFETY: capsules of these names hold these structs. The array is moved out of its
        // capsule, and the schema is borrowed while its capsule lives.
        let data = unsafe { from_ffi(FFI_ArrowArray::from_raw(array.as_ptr()), schema.as_ref()) };
        let array = make_array(data.map_err(python_error)?);
        Ok(Self { data_type: array.data_type().clone(), chunks: vec![array] })
    }

    fn from_stream(stream: &Bound<'_, PyCapsule>) -> PyResult<Self> {
        let stream = stream.pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: a capsule of this name holds this struct, which is moved out of it.
        let reader =
            unsafe { ArrayStreamReader::from_raw(stream.cast::<FFI_ArrowArrayStream>().as_ptr()) };
        let reader = reader.map_err(python_error)?;
        let data_type = reader.field().data_type().clone();
        Ok(Self { data_type, chunks: reader.collect::<Result<_, _>>().map_err(python_error)? })
    }

    pub fn len(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.len()).sum()
    }

    /// Each row of a column whose type `is_text`.
    pub fn texts(&self) -> Vec<Option<&str>> {
        let mut texts = Vec::with_capacity(self.len());
        self.chunks.iter().for_each(|chunk| add_texts(chunk, &mut texts));
        texts
    }
}

pub fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        other => other.is_string() || other.is_null(),
    }
}

fn add_texts<'a>(array: &'a dyn Array, texts: &mut Vec<Option<&'a str>>) {
    downcast_dictionary_array! {
        array => {
            let mut values = Vec::new();
            add_texts(array.values(), &mut values);
            texts.extend(array.keys_iter().map(|key| *values.get(key?)?));
        }
        DataType::Utf8 => texts.extend(array.as_string::<i32>()),
        DataType::LargeUtf8 => texts.extend(array.as_string::<i64>()),
        DataType::Utf8View => texts.extend(array.as_string_view()),
        _ => texts.resize(texts.len() + array.len(), None),
    }
}

/// The result of `__arrow_c_array__`.
pub fn export<'py>(py: Python<'py>, array: &dyn Array) -> PyResult<Capsules<'py>> {
    let (data, _) = to_ffi(&array.to_data()).map_err(python_error)?;
    // Only a field's schema says that it may hold nulls.
    let field = Field::new("", array.data_type().clone(), true);
    let schema = FFI_ArrowSchema::try_from(&field).map_err(python_error)?;
    Ok((
        PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
        PyCapsule::new_with_value(py, data, c"arrow_array")?,
    ))
}

fn python_error(error: ArrowError) -> PyErr {
    PyValueError::new_err(format!("cannot exchange the Arrow column: {error}"))
}
