//! Data files as the kernel's rows, and back.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, RecordBatch, StringArray};
use delta_kernel::engine::arrow_data::{ArrowEngineData, EngineDataArrowExt};
use delta_kernel::engine::arrow_utils::parse_json;
use delta_kernel::scan::{ScanMetadata, scan_row_schema};
use delta_kernel::schema::{DataType, MapType, SchemaRef, StructField, StructType};
use delta_kernel::{EngineData, FilteredEngineData, KernelError, KernelResult};
use fitstream_core::model::{Period, Span, Time};
use serde_json::{Value, json};

use crate::history::files::DataFile;
use crate::runtime::wall_clock;

fn rows(values: impl Iterator<Item = Value>, schema: SchemaRef) -> KernelResult<Box<dyn EngineData>> {
    let lines = StringArray::from_iter_values(values.map(|value| value.to_string()));
    parse_json(Box::new(ArrowEngineData::new(RecordBatch::try_from_iter([("json", Arc::new(lines) as _)])?)), schema)
}

fn object<const FIELDS: usize>(fields: [(&str, DataType); FIELDS]) -> KernelResult<StructType> {
    StructType::try_new(fields.map(|(name, kind)| StructField::nullable(name, kind)))
}

/// The statistics are of the time column alone. Those of an id or a text would outlive its erasure in the log.
pub fn additions(files: &[DataFile], time: &str) -> KernelResult<Box<dyn EngineData>> {
    let bound = || object([(time, DataType::STRING)]).map(DataType::from);
    let stats = object([("numRecords", DataType::LONG), ("minValues", bound()?), ("maxValues", bound()?)])?;
    let schema = object([
        ("path", DataType::STRING),
        ("partitionValues", MapType::new(DataType::STRING, DataType::STRING, true).into()),
        ("size", DataType::LONG),
        ("modificationTime", DataType::LONG),
        ("stats", stats.into()),
    ])?;
    // The log has times to the millisecond.
    let millis = |at: Time| json!({time: at.timestamp().strftime("%Y-%m-%dT%H:%M:%S%.3fZ").to_string()});
    let addition = |file: &DataFile| {
        let [least, most] = [|it: Period| it.first, |it: Period| it.last + Span::from_micros(999)]
            .map(|end| file.period.map_or(json!({}), |period| millis(end(period))));
        json!({
            "path": file.name(), "partitionValues": {}, "size": file.bytes, "modificationTime": wall_clock().micros() / 1000,
            "stats": {"numRecords": file.rows, "minValues": least, "maxValues": most},
        })
    };
    rows(files.iter().map(addition), schema.into())
}

pub fn removals(files: &[DataFile]) -> KernelResult<FilteredEngineData> {
    let removal =
        |it: &DataFile| json!({"path": it.name(), "size": it.bytes, "fileConstantValues": {"partitionValues": {}}});
    rows(files.iter().map(removal), scan_row_schema()).map(FilteredEngineData::with_all_rows_selected)
}

/// The files of a part of a scan of the table in `folder`.
pub fn files_of(scanned: ScanMetadata, folder: &str, time: &str) -> KernelResult<Vec<DataFile>> {
    let batch = scanned.scan_files.apply_selection_vector()?.try_into_record_batch()?;
    let column = |name| batch.column_by_name(name).ok_or_else(|| KernelError::missing_column(name));
    let (paths, stats) = (column("path")?.as_string::<i32>(), column("stats")?.as_string::<i32>());
    let sizes = column("size")?.as_primitive::<Int64Type>();
    let file = |at: usize| {
        let stats: Value =
            stats.is_valid(at).then(|| serde_json::from_str(stats.value(at)).ok()).flatten().unwrap_or_default();
        let bound = |name: &str| stats[name][time].as_str()?.parse::<jiff::Timestamp>().ok().map(Time::from);
        let period = bound("minValues").zip(bound("maxValues")).map(|(first, last)| Period { first, last });
        let rows = stats["numRecords"].as_u64().unwrap_or(0) as usize;
        DataFile::listed(folder, paths.value(at), sizes.value(at) as u64, rows, period)
    };
    Ok((0..batch.num_rows()).map(file).collect())
}
