//! `seed`: the name from which `H` picks its values, or in a bulk call one for each row.

use arrow_array::{Array, downcast_integer_array};
use arrow_schema::DataType;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyString};

use super::arrow;
use super::columns::{self, Column};
use crate::Dialect;

pub fn is_one_seed(seed: &Bound<'_, PyAny>) -> bool {
    seed.is_instance_of::<PyString>()
        || seed.is_instance_of::<PyBytes>()
        || seed.is_instance_of::<PyInt>()
}

pub fn read_seed(seed: &Bound<'_, PyAny>, dialect: Dialect) -> PyResult<u64> {
    match seed.cast::<PyBytes>() {
        Ok(bytes) => Ok(dialect.seed_from(bytes.as_bytes())),
        Err(_) if is_one_seed(seed) => {
            Ok(dialect.seed_from(seed.str()?.to_string_lossy().as_bytes()))
        }
        Err(_) => Err(not_a_seed(seed.get_type().name()?.to_str()?)),
    }
}

fn not_a_seed(kind: &str) -> PyErr {
    PyTypeError::new_err(format!("seed must be a str, bytes or an int, not {kind}"))
}

/// The hash of each row's seed. A pickled set holds this in place of the column.
#[pyclass(frozen, name = "_SeedColumn", module = "cronlite._core")]
pub struct SeedColumn(pub Vec<u64>);

#[pymethods]
impl SeedColumn {
    #[new]
    fn from_hashes(hashes: Vec<u64>) -> Self {
        Self(hashes)
    }

    fn __getnewargs__(&self) -> (&[u64],) {
        (&self.0,)
    }
}

impl SeedColumn {
    pub fn read(seeds: &Bound<'_, PyAny>, length: usize, dialect: Dialect) -> PyResult<Self> {
        let hashes = match seeds.cast::<Self>() {
            Ok(pickled) => pickled.get().0.clone(),
            Err(_) => hashes(seeds, dialect)?,
        };
        columns::check_length("seed", hashes.len(), length)?;
        Ok(Self(hashes))
    }
}

fn hashes(seeds: &Bound<'_, PyAny>, dialect: Dialect) -> PyResult<Vec<u64>> {
    let hash = |text: &str| dialect.seed_from(text.as_bytes());
    let is_wanted = |kind: &DataType| arrow::is_text(kind) || kind.is_integer();
    let column = match Column::new(seeds, "seed", is_wanted)? {
        Column::Objects(seeds) => {
            return seeds.as_slice().iter().map(|seed| read_seed(seed, dialect)).collect();
        }
        Column::Arrow(column) => column,
    };
    let mut hashes = Vec::with_capacity(column.len());
    if arrow::is_text(&column.data_type) {
        hashes.extend(column.texts().into_iter().map(|text| text.map(hash)));
    }
    for chunk in &column.chunks {
        let chunk: &dyn Array = chunk;
        downcast_integer_array! {
            chunk => hashes.extend(chunk.iter().map(|number| Some(hash(&number?.to_string())))),
            _ => {}
        }
    }
    hashes.into_iter().collect::<Option<_>>().ok_or_else(|| not_a_seed("a null"))
}
