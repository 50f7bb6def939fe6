//! `fitstream._native`: the module `embedded` of fitstream, for the package's Python code. `_native.pyi` has its types.

mod arrow;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use fitstream::embedded::{self, Error, Filter, Mode, Request, Stretch};
use fitstream_core::model::{StreamId, Time};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyType;

use self::arrow::{Table, imported};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn raised(error: Error) -> PyErr {
    // The commands' options are this package's arguments.
    let message = error.to_string().trim_start_matches("--").to_owned();
    match error {
        Error::Usage(_) | Error::Invalid(_) => PyValueError::new_err(message),
        _ => PyOSError::new_err(message),
    }
}

#[pyclass(frozen, module = "fitstream._native")]
struct Settings(embedded::Settings);

#[pymethods]
impl Settings {
    #[new]
    fn new(file: Option<PathBuf>, overrides: &str) -> PyResult<Self> {
        embedded::Settings::new(file.as_deref(), overrides).map(Self).map_err(raised)
    }

    #[getter]
    fn kind(&self) -> &'static str {
        self.0.kind()
    }

    #[getter]
    fn has_groups(&self) -> bool {
        self.0.has_groups()
    }

    #[getter]
    fn has_a_timezone(&self) -> bool {
        self.0.has_a_timezone()
    }

    fn or_one_window(&self) -> Self {
        Self(self.0.or_one_window())
    }
}

#[pyclass(frozen, module = "fitstream._native")]
struct TopicModel(Arc<embedded::TopicModel>);

#[pymethods]
impl TopicModel {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        embedded::TopicModel::from_bytes(bytes).map(|model| Self(model.into())).map_err(raised)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (Vec<u8>,)) {
        (py.get_type::<Self>(), (py.detach(|| self.0.to_bytes()),))
    }
}

#[pyclass(frozen, get_all, module = "fitstream._native")]
struct Answer {
    results: Py<PyAny>,
    rejects: Py<Table>,
    duplicates: u64,
    model: Option<Py<TopicModel>>,
    window_size: Option<i64>,
    deleted: Vec<String>,
}

impl Answer {
    fn new(py: Python, answer: embedded::Answer) -> PyResult<Self> {
        let embedded::Answer { results, rejects, duplicates, model, window_size, deleted } = answer;
        let by_name =
            |all: embedded::Tables| all.into_iter().map(|(name, it)| (name, Table(it))).collect::<BTreeMap<_, _>>();
        Ok(Self {
            results: results.into_iter().map(by_name).collect::<Vec<_>>().into_pyobject(py)?.into_any().unbind(),
            rejects: Py::new(py, Table(rejects))?,
            duplicates,
            model: model.map(|model| Py::new(py, TopicModel(model.into()))).transpose()?,
            window_size,
            deleted,
        })
    }
}

/// A request returns at once, and `wait` gives its answer.
#[pyclass(frozen, module = "fitstream._native")]
struct Job(embedded::Job);

impl Job {
    fn start(settings: &Settings, mode: Mode, stream: i32) -> PyResult<Self> {
        embedded::Job::start(&settings.0, mode, StreamId(stream)).map(Self).map_err(raised)
    }

    fn ask(&self, request: Request) -> PyResult<()> {
        self.0.ask(request).map_err(raised)
    }
}

#[pymethods]
impl Job {
    #[staticmethod]
    fn bounded(settings: &Settings, task: i32) -> PyResult<Self> {
        Self::start(settings, Mode::Bounded, task)
    }

    #[staticmethod]
    fn live(settings: &Settings) -> PyResult<Self> {
        Self::start(settings, Mode::Live, 0)
    }

    #[staticmethod]
    fn reading(settings: &Settings) -> PyResult<Self> {
        Self::start(settings, Mode::Reading, 0)
    }

    fn describe(&self) -> PyResult<()> {
        self.ask(Request::Describe)
    }

    fn cluster(&self, rows: &Bound<PyAny>, learns: bool) -> PyResult<()> {
        self.ask(Request::Cluster { rows: imported(rows)?, learns })
    }

    fn backfill(&self, rows: &Bound<PyAny>, ends: [i64; 2], input: [i64; 2], deleted: Vec<String>) -> PyResult<()> {
        let forgotten = deleted.iter().map(|key| key.parse()).collect::<Result<_, _>>()?;
        let [ends, input] = [ends, input].map(|both| both.map(Time::from_micros).into());
        self.ask(Request::Backfill(imported(rows)?, Stretch { ends, input, forgotten }))
    }

    fn push(&self, rows: &Bound<PyAny>) -> PyResult<()> {
        self.ask(Request::Push(imported(rows)?))
    }

    fn advance(&self, time: String) -> PyResult<()> {
        self.ask(Request::Advance(time))
    }

    fn finish(&self) -> PyResult<()> {
        self.ask(Request::Finish)
    }

    fn locate(&self, rows: &Bound<PyAny>) -> PyResult<()> {
        self.ask(Request::Locate(imported(rows)?))
    }

    fn predict(&self, rows: &Bound<PyAny>, model: &TopicModel) -> PyResult<()> {
        self.ask(Request::Predict(imported(rows)?, model.0.clone()))
    }

    fn wait(&self, py: Python, milliseconds: u64) -> PyResult<Option<Answer>> {
        let answer = py.detach(|| self.0.answer_within(Duration::from_millis(milliseconds))).map_err(raised)?;
        answer.map(|answer| Answer::new(py, answer)).transpose()
    }

    fn progress(&self) -> (u64, u64) {
        self.0.progress()
    }

    fn stop(&self) {
        self.0.stop();
    }
}

#[pyclass(frozen, module = "fitstream._native")]
struct Output(embedded::Output);

#[pymethods]
impl Output {
    #[new]
    fn new(py: Python, location: &str, ambient_credentials: bool) -> PyResult<Self> {
        py.detach(|| embedded::Output::open(location, ambient_credentials)).map(Self).map_err(raised)
    }

    fn kind(&self, py: Python) -> PyResult<&'static str> {
        py.detach(|| self.0.kind()).map_err(raised)
    }

    /// The texts are the start, the end, the group, the words and the meter. The ids are the story and the cluster.
    fn read(&self, py: Python, table: &str, texts: [Option<String>; 5], ids: [Option<i64>; 2]) -> PyResult<Table> {
        let ([start, end, group, words, meter], [story, cluster], interruption) = (texts, ids, OnceLock::new());
        let is_unwanted = || Python::attach(|py| py.check_signals()).is_err_and(|it| interruption.set(it).is_ok());
        let filter = Filter { start, end, group, story, cluster, words, meter };
        let read = py.detach(|| self.0.read(table, &filter, &is_unwanted));
        read.map(Table).map_err(|error| interruption.into_inner().unwrap_or_else(|| raised(error)))
    }
}

#[pyfunction]
fn warnings() -> Vec<String> {
    embedded::warnings()
}

#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| fitstream::main(arguments))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Answer>()?;
    module.add_class::<Job>()?;
    module.add_class::<Output>()?;
    module.add_class::<Settings>()?;
    module.add_class::<Table>()?;
    module.add_class::<TopicModel>()?;
    module.add_function(wrap_pyfunction!(warnings, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}
