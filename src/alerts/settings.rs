//! The `[[alert]]` entries.

use fitstream_core::tables::AlertRow;
use fitstream_io::error::{Error, Result};
use fitstream_kafka::Cluster;
use itertools::Itertools;
use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::archive::Query;
use crate::explorer::PublicUrl;

/// A story is known by one form of each word, which need not be the one that the user gave.
const ENDINGS: [&str; 6] = ["", "s", "es", "d", "ed", "ing"];

#[derive(Clone, Default, derive_more::Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AlertSettings {
    /// Whoever has the address can post to it.
    #[debug(skip)]
    #[serde(skip_serializing)]
    webhook: Option<String>,
    topic: Option<String>,
    words: Vec<String>,
}

pub enum Target {
    Webhook(Url),
    Topic(Cluster, String),
}

/// An entry, checked.
pub struct Destination {
    /// Its place among the entries, by which logs and notes name it.
    pub place: usize,
    pub target: Target,
    /// With it, each alert has a link to its page.
    pub explorer: Option<PublicUrl>,
    wanted: Vec<Query>,
}

impl AlertSettings {
    /// `cluster_of` checks a topic, given the name of its setting.
    pub fn checked(
        &self,
        place: usize,
        explorer: Option<PublicUrl>,
        cluster_of: impl Fn(&str, &str) -> Result<Cluster>,
    ) -> Result<Destination> {
        let key = |name: &str| format!("alert[{place}]{name}");
        let target = match (&self.webhook, &self.topic) {
            (Some(address), None) => {
                let url = Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let problem = "must be an address that starts with https:// or http://";
                Target::Webhook(url.ok_or_else(|| Error::setting(key(".webhook"), problem))?)
            }
            (None, Some(topic)) => Target::Topic(cluster_of(&key(".topic"), topic)?, topic.clone()),
            _ => return Err(Error::setting(key(""), "needs either `webhook` or `topic`; give each its own entry")),
        };
        let unfit = |_| Error::setting(key(".words"), "each is a word or a few, and a word may end in *");
        let forms = self.words.iter().flat_map(|words| forms(words.trim()));
        let wanted = forms.map(|words| Query::new(&words).map_err(unfit)).try_collect()?;
        Ok(Destination { place, target, explorer, wanted })
    }
}

fn forms(words: &str) -> Vec<String> {
    if words.ends_with('*') || words.is_empty() {
        return vec![words.to_owned()];
    }
    let singular = words.strip_suffix('s').filter(|it| it.len() > 3);
    let stems = [Some(words), singular].into_iter().flatten();
    stems.cartesian_product(ENDINGS).map(|(stem, ending)| format!("{stem}{ending}")).collect()
}

impl Destination {
    pub fn wants(&self, alert: &AlertRow) -> bool {
        let words = alert.features.iter().chain([&alert.label]).join(", ");
        self.wanted.is_empty() || self.wanted.iter().any(|query| query.is_in(&words))
    }
}
