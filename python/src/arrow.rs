//! Tables to and from Python, by Arrow's PyCapsule interface. Nothing is copied.

use std::ffi::CStr;

use arrow_array::RecordBatchIterator;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use fitstream::embedded;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

const STREAM: &CStr = c"arrow_array_stream";

pub fn imported(table: &Bound<PyAny>) -> PyResult<embedded::Table> {
    let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(STREAM))?.cast::<FFI_ArrowArrayStream>();
    // SAFETY: a capsule of this name holds a valid stream, and lives to the end of this function. The stream is moved
    // out and marked as released, which the capsule's destructor must allow for.
    #[allow(unsafe_code)]
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr()) };
    reader.and_then(Iterator::collect).map_err(|why| PyValueError::new_err(format!("the table cannot be read: {why}")))
}

/// What `pyarrow.table` takes.
#[pyclass(frozen, module = "fitstream._native")]
pub struct Table(pub embedded::Table);

#[pymethods]
impl Table {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer keep its own schema.
        drop(requested_schema);
        let batches = RecordBatchIterator::new(self.0.clone().into_iter().map(Ok), self.0[0].schema());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), STREAM)
    }

    fn __len__(&self) -> usize {
        self.0.iter().map(|batch| batch.num_rows()).sum()
    }
}
