//! A model's files from the Hugging Face hub, through the cache that its other clients use.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError, HFRepositorySync, RepoTypeModel};

/// A smaller file comes without a word.
const BYTES_WORTH_TELLING: u64 = 2_000_000;
const STEPS_TOLD: u64 = 5;
const ATTEMPTS: usize = 3;

pub struct Repository {
    files: HFRepositorySync<RepoTypeModel>,
    /// The commit that all files come from, once the first has been found.
    pub revision: Option<String>,
    /// Why the hub is not asked, or no longer. The cache may still have all that is needed.
    out_of_reach: Option<String>,
}

impl Repository {
    pub fn named(name: &str, revision: Option<String>) -> Result<Self, String> {
        let is_a_name = |part: &str| {
            part.starts_with(|it: char| it.is_ascii_alphanumeric())
                && part.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
        };
        let (owner, model) = name
            .split_once('/')
            .filter(|&(owner, model)| is_a_name(owner) && is_a_name(model))
            .ok_or("there is no such folder, and a name on the Hugging Face hub looks like Xenova/all-MiniLM-L6-v2")?;
        let client = HFClient::builder().retry_max_attempts(ATTEMPTS).build_sync().map_err(|it| it.to_string())?;
        let is_set = |value: String| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase());
        let is_offline = std::env::var("HF_HUB_OFFLINE").is_ok_and(is_set);
        let out_of_reach = is_offline.then(|| "HF_HUB_OFFLINE is set".to_owned());
        Ok(Self { files: client.model(owner, model), revision, out_of_reach })
    }

    /// From the cache if it is there, so that a start does not depend on the hub.
    pub fn file(&mut self, name: &str) -> Result<Option<PathBuf>, String> {
        let request = || self.files.download_file().filename(name).maybe_revision(self.revision.clone());
        let found = match request().local_files_only(true).send() {
            Err(HFError::LocalEntryNotFound { .. }) if self.out_of_reach.is_none() => {
                request().progress(Telling { name: name.to_owned(), told: AtomicU64::new(0) }).send()
            }
            found => found,
        };
        match found {
            Ok(path) => {
                let snapshot = path.ancestors().nth(name.split('/').count()).and_then(|it| it.file_name());
                self.revision = snapshot.map(|commit| commit.to_string_lossy().into_owned());
                Ok(Some(path))
            }
            Err(HFError::EntryNotFound { .. } | HFError::LocalEntryNotFound { .. }) => Ok(None),
            Err(HFError::Io(error)) => {
                Err(format!("cannot write to {}: {error}", hf_hub::resolve_cache_dir().display()))
            }
            Err(error) => {
                self.out_of_reach = Some(in_words(error));
                Ok(None)
            }
        }
    }

    /// Why the model cannot be had, given what seems to be wrong with it.
    pub fn cause(&self, problem: String) -> String {
        match (&self.out_of_reach, &self.revision) {
            (Some(why), _) => format!("there is no such folder, the cache lacks it, and {why}"),
            (None, None) => format!("there is no such folder, and on the Hugging Face hub {problem}; check the name"),
            (None, Some(_)) => problem,
        }
    }
}

/// Without the addresses, which may be signed.
fn in_words(error: HFError) -> String {
    match error {
        HFError::AuthRequired { .. } | HFError::Forbidden { .. } | HFError::RepoNotFound { .. } => {
            "the Hugging Face hub does not give it out; check the name, and for a private model set HF_TOKEN".to_owned()
        }
        HFError::Request { source, .. } => {
            let error = source.without_url();
            let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source()).last();
            format!("the Hugging Face hub cannot be reached: {}", cause.unwrap_or(&error))
        }
        HFError::Http { context } | HFError::RateLimited { context, .. } => {
            format!("the Hugging Face hub answers {}", context.status)
        }
        HFError::MalformedResponse { what, .. } => format!("the answer of the Hugging Face hub is faulty: {what}"),
        _ => "the download from the Hugging Face hub has failed".to_owned(),
    }
}

/// Logs how far a download has come.
struct Telling {
    name: String,
    /// How many steps have been logged, the start being the first.
    told: AtomicU64,
}

impl ProgressHandler for Telling {
    fn on_progress(&self, event: &ProgressEvent) {
        let (done, all) = match event {
            ProgressEvent::Download(DownloadEvent::Start { total_bytes, .. }) => (0, *total_bytes),
            ProgressEvent::Download(DownloadEvent::AggregateProgress { bytes_completed, total_bytes, .. }) => {
                (*bytes_completed, *total_bytes)
            }
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.first().map_or((0, 0), |file| (file.bytes_completed, file.total_bytes))
            }
            _ => return,
        };
        let step = STEPS_TOLD * done / all.max(1);
        if all >= BYTES_WORTH_TELLING && self.told.fetch_max(step + 1, Ordering::Relaxed) <= step {
            tracing::info!("downloading {}: {}% of {} MB", self.name, 100 * step / STEPS_TOLD, all / 1_000_000);
        }
    }
}
