//! What the Delta kernel needs of an engine, on the output's [`Store`].
//!
//! The kernel's default engine has its own clients and threads. Through the store, the log gets the same retries,
//! syncs and credentials as every other file.

use std::sync::Arc;

use bytes::Bytes;
use delta_kernel::arrow::json::ReaderBuilder;
use delta_kernel::engine::arrow_conversion::TryIntoKernel;
use delta_kernel::engine::arrow_data::EngineDataArrowExt;
use delta_kernel::engine::arrow_expression::ArrowEvaluationHandler;
use delta_kernel::engine::{arrow_utils, reader_options, writer_options};
use delta_kernel::schema::SchemaRef;
use delta_kernel::{
    Engine, EngineData, EvaluationHandler, FileDataReadResultIterator, FileMeta, FileSlice, FilteredEngineData,
    JsonHandler, KernelError, KernelResult, KernelResultIterator, KernelResultIteratorStatic, ParquetFooter,
    ParquetHandler, PredicateRef, StorageHandler,
};
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use reqwest::Url;

use super::log;
use crate::error::Error;
use crate::store::{Entry, Store};

/// The kernel names files by URLs. These stand for paths in the store, and never reach a table.
const ROOT: &str = "memory:///";

#[derive(Clone)]
pub struct StoreEngine(pub Store);

pub fn url_of(path: &str) -> String {
    format!("{ROOT}{path}")
}

fn path_of(url: &Url) -> &str {
    url.path().trim_start_matches('/')
}

/// The store's own error passes through the kernel, so that an outage or a signal is still known for one.
fn passed(error: Error) -> KernelError {
    KernelError::GenericError { source: Box::new(error) }
}

pub fn unwrapped(error: KernelError) -> Result<Error, KernelError> {
    match error {
        KernelError::Backtraced { source, .. } => unwrapped(*source),
        KernelError::GenericError { source } => {
            source.downcast().map(|it| *it).map_err(|source| KernelError::GenericError { source })
        }
        other => Err(other),
    }
}

fn boxed(data: impl EngineData) -> Box<dyn EngineData> {
    Box::new(data)
}

impl StoreEngine {
    fn read(&self, url: &Url) -> KernelResult<Bytes> {
        self.0.read_listed(path_of(url)).map_err(passed)
    }

    fn listing(&self, beside: &Url) -> KernelResult<Vec<FileMeta>> {
        let folder = path_of(beside).rsplit_once('/').map_or("", |(folder, _)| folder);
        let meta = |Entry { path, bytes, modified }| {
            Ok(FileMeta::new(
                Url::parse(&url_of(&path)).map_err(KernelError::generic)?,
                modified.micros() / 1000,
                bytes,
            ))
        };
        self.0.describe(folder).map_err(passed)?.into_iter().map(meta).collect()
    }

    /// Reads the files one by one, as the kernel asks for them. It often needs only the first.
    fn each(
        &self,
        files: &[FileMeta],
        decode: impl Fn(Bytes, &str) -> KernelResult<Vec<Box<dyn EngineData>>> + Send + 'static,
    ) -> KernelResult<FileDataReadResultIterator> {
        let (engine, urls) = (self.clone(), files.iter().map(|file| file.location.clone()).collect_vec());
        Ok(Box::new(urls.into_iter().map(move |url| decode(engine.read(&url)?, url.as_str())).flatten_ok()))
    }
}

impl Engine for StoreEngine {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        Arc::new(ArrowEvaluationHandler)
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        Arc::new(self.clone())
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        Arc::new(self.clone())
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        Arc::new(self.clone())
    }
}

impl StorageHandler for StoreEngine {
    fn list_from(&self, after: &Url) -> KernelResult<KernelResultIteratorStatic<FileMeta>> {
        let later = self.listing(after)?.into_iter().filter(|file| file.location.as_str() > after.as_str());
        Ok(Box::new(later.map(Ok).collect_vec().into_iter()))
    }

    fn read_files(&self, files: Vec<FileSlice>) -> KernelResult<KernelResultIteratorStatic<Bytes>> {
        let store = self.0.clone();
        Ok(Box::new(files.into_iter().map(move |(url, range)| match range {
            Some(range) => store.read_range(path_of(&url), range).map_err(passed),
            None => store.read(path_of(&url)).map_err(passed)?.ok_or_else(|| KernelError::FileNotFound(url.into())),
        })))
    }

    fn copy_atomic(&self, _: &Url, _: &Url) -> KernelResult<()> {
        Err(KernelError::unsupported("only a table that a catalog manages copies its commits"))
    }

    /// The one file that the kernel overwrites is the pointer to the last checkpoint, which must never move back.
    fn put(&self, url: &Url, bytes: Bytes, overwrite: bool) -> KernelResult<()> {
        let (store, path) = (&self.0, path_of(url));
        // After a lost answer, the file that is there may be this one.
        if store.create(path, bytes.clone()).map_err(passed)?
            || store.read(path).map_err(passed)?.as_ref() == Some(&bytes)
        {
            return Ok(());
        }
        let if_newer = |old: &Bytes| Ok((log::pointed_at(old) < log::pointed_at(&bytes)).then(|| bytes.clone()));
        match overwrite {
            true => store.update(path, if_newer).map(drop).map_err(passed),
            false => Err(KernelError::FileAlreadyExists(url.to_string())),
        }
    }

    fn head(&self, url: &Url) -> KernelResult<FileMeta> {
        let found = self.listing(url)?.into_iter().find(|file| file.location == *url);
        found.ok_or_else(|| passed(self.0.vanished(path_of(url))))
    }

    fn delete(&self, url: &Url) -> KernelResult<()> {
        self.0.remove(&[path_of(url).to_owned()]).map_err(passed)
    }
}

impl JsonHandler for StoreEngine {
    fn parse_json(&self, strings: Box<dyn EngineData>, schema: SchemaRef) -> KernelResult<Box<dyn EngineData>> {
        arrow_utils::parse_json(strings, schema)
    }

    fn read_json_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        let (stored, order) =
            (Arc::new(arrow_utils::json_arrow_schema(&schema)?), arrow_utils::build_json_reorder_indices(&schema)?);
        self.each(files, move |bytes, url| {
            let batches = ReaderBuilder::new(stored.clone()).with_coerce_primitive(true).build(&*bytes)?;
            batches.map(|batch| arrow_utils::fixup_json_read(batch?, &order, url).map(boxed)).collect()
        })
    }

    fn write_json_file(
        &self,
        url: &Url,
        actions: KernelResultIterator<'_, FilteredEngineData>,
        overwrite: bool,
    ) -> KernelResult<u64> {
        let bytes = Bytes::from(arrow_utils::to_json_bytes(actions)?);
        self.put(url, bytes.clone(), overwrite).map(|()| bytes.len() as u64)
    }
}

impl ParquetHandler for StoreEngine {
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        self.each(files, move |bytes, url| {
            let footer = ArrowReaderMetadata::load(&bytes, reader_options())?;
            let (order, mask) = arrow_utils::parquet_read_plan(&schema, &footer)?;
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, footer);
            let batches = builder.with_projection(mask.unwrap_or_else(parquet::arrow::ProjectionMask::all)).build()?;
            batches
                .map(|it| arrow_utils::fixup_parquet_read(it?, &order, None, Some(url), Some(&schema)).map(boxed))
                .collect()
        })
    }

    /// Only checkpoints come here. Two of one version say the same, so the first stands.
    fn write_parquet_file(&self, url: Url, data: KernelResultIteratorStatic<Box<dyn EngineData>>) -> KernelResult<u64> {
        let batches: Vec<_> = data.map(EngineDataArrowExt::try_into_record_batch).try_collect()?;
        let schema = batches.first().ok_or_else(|| KernelError::generic("a checkpoint has no actions"))?.schema();
        let mut file = ArrowWriter::try_new_with_options(Vec::new(), schema, writer_options())?;
        batches.iter().try_for_each(|batch| file.write(batch))?;
        self.0.create(path_of(&url), file.into_inner()?.into()).map_err(passed)?;
        // The pointer must not outlive the checkpoint in a power cut.
        self.0.sync().map_err(passed)?;
        Ok(self.head(&url)?.size)
    }

    fn read_parquet_footer(&self, file: &FileMeta) -> KernelResult<ParquetFooter> {
        let footer = ArrowReaderMetadata::load(&self.read(&file.location)?, reader_options())?;
        Ok(ParquetFooter { schema: Arc::new(footer.schema().as_ref().try_into_kernel()?) })
    }
}
