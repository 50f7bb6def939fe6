//! Reading known labels, from a file in any format that a run reads.

use std::path::Path;

use fitstream_core::kinds::id_text;
use fitstream_core::model::{PartitionId, Text, Value};
use fitstream_io::error::{Error, Result};
use fitstream_io::source::{Batch, InputFile, SourceSettings};
use foldhash::HashMap;

const USUAL_IDS: &[&str] = &["id_str", "id", "tweet_id", "post_id", "ticker", "symbol", "meter", "meter_id"];

pub struct Labels {
    file: String,
    by_id: HashMap<Text, Text>,
    labelled_only: bool,
}

impl Labels {
    pub fn read(path: &Path, id_field: Option<&str>, label_field: &str, labelled_only: bool) -> Result<Self> {
        let mut labels = Self { file: path.display().to_string(), by_id: HashMap::default(), labelled_only };
        let mut first_fields = None;
        let mut take = |batch: Batch| {
            for frame in &batch.frames {
                let fault =
                    |problem: &str| Error::input(format_args!("{} line {}", batch.source, frame.offset), problem);
                // The labels are often in the run's own input, whose malformed lines made no rows.
                let Ok(Some(fields)) = batch.fields(frame) else { continue };
                let names = || fields.entries().iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(", ");
                first_fields.get_or_insert_with(names);
                let Some(label) = fields.at(label_field).and_then(trimmed) else { continue };
                let id = id_of(&fields, id_field).ok_or_else(|| fault("it has a label but no id; see --id-field"))?;
                if labels.by_id.insert(id.clone(), label.clone()).is_some_and(|earlier| earlier != label) {
                    return Err(fault(&format!("the id {id:?} has another label further up; see --id-field")));
                }
            }
            Ok(())
        };
        let settings = SourceSettings { input: vec![path.to_owned()], ..SourceSettings::default() };
        for file in InputFile::all(&settings)? {
            file?.read(PartitionId(0), (&settings, &Default::default()), &mut take)?;
        }
        if labels.by_id.is_empty() {
            let hint = first_fields.map(|names| format!("; set --label-field to one of: {names}"));
            let problem = format!("no record has a label in `{label_field}`{}", hint.unwrap_or_default());
            return Err(Error::input(labels.file, problem));
        }
        Ok(labels)
    }

    /// The label and the cluster of each row that counts. A row is found by its id, or else by its meter or ticker.
    pub fn join<'a, Cluster>(
        &self,
        rows: impl Iterator<Item = (&'a str, Option<&'a str>, Option<Cluster>)>,
    ) -> Result<Vec<(Option<Text>, Option<Cluster>)>> {
        let label = |id, entity: Option<&str>| self.by_id.get::<str>(id).or_else(|| self.by_id.get(entity?)).cloned();
        let joined = rows.map(|(id, entity, cluster)| (label(id, entity), cluster));
        let joined: Vec<_> = joined.filter(|(label, _)| label.is_some() || !self.labelled_only).collect();
        if joined.iter().all(|(label, _)| label.is_none()) {
            let example = self.by_id.keys().min().map_or("", |id| id);
            let problem =
                format!("none of its ids, such as {example:?}, is in the window; see --id-field and --window");
            return Err(Error::input(&self.file, problem));
        }
        Ok(joined)
    }
}

fn id_of(fields: &Value, named: Option<&str>) -> Option<Text> {
    let usual = || USUAL_IDS.iter().find_map(|name| fields.get(name)).or_else(|| Some(&fields.entries().first()?.1));
    let id = named.map_or_else(usual, |path| fields.at(path))?;
    // The rows have their ids as a run spells them.
    id_text(id).unwrap_or_else(|_| trimmed(id))
}

fn trimmed(value: &Value) -> Option<Text> {
    Some(value.to_text().trim()).filter(|text| !text.is_empty()).map(Text::from)
}
