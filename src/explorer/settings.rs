//! The `[explorer]` section.

use std::str::FromStr;

use fitstream_core::model::Value;
use fitstream_core::tables::AlertRow;
use reqwest::Url;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use subtle::ConstantTimeEq;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExplorerSettings {
    #[serde(skip_serializing)]
    pub token: Option<Token>,
    #[serde(skip_serializing)]
    pub url: Option<PublicUrl>,
}

/// The secret that viewers give. It is fit for a header and a cookie as it is.
#[derive(Clone, derive_more::Debug)]
#[debug("Token")]
pub struct Token(String);

impl Token {
    pub const VARIABLE: &str = "FITSTREAM_EXPLORER__TOKEN";

    pub fn is(&self, given: &str) -> bool {
        self.0.as_bytes().ct_eq(given.as_bytes()).into()
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl FromStr for Token {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let is_fit = |it: char| it.is_ascii_alphanumeric() || "-._~+/=".contains(it);
        match (16..=512).contains(&text.len()) && text.chars().all(is_fit) {
            true => Ok(Self(text.to_owned())),
            false => Err("must be 16 to 512 letters, digits or any of -._~+/=, as from `openssl rand -hex 16`"),
        }
    }
}

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Value::deserialize(from)?.to_text().parse().map_err(D::Error::custom)
    }
}

/// Where viewers find the explorer.
#[derive(Clone, Debug)]
pub struct PublicUrl(Url);

impl PublicUrl {
    /// The page of what an alert is about.
    pub fn link_to(&self, alert: &AlertRow) -> Url {
        let (mut link, group) = (self.0.clone(), Some(&alert.group_key).filter(|key| !key.is_empty()));
        let mut query = link.query_pairs_mut();
        match (alert.story_id, &alert.entity) {
            (Some(story), _) => query.append_pair("story", &story.to_string()),
            (None, Some(meter)) => query.append_pair("meter", meter).extend_pairs(group.map(|key| ("group", key))),
            (None, None) => query.append_pair("view", "changes"),
        };
        drop(query);
        link
    }
}

impl<'de> Deserialize<'de> for PublicUrl {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        // It is sent to chats, so it must hold no secret.
        let is_plain = |url: &Url| url.username().is_empty() && url.password().or(url.query()).is_none();
        let url = Url::parse(String::deserialize(from)?.trim()).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url));
        url.map(Self).ok_or_else(|| D::Error::custom("must start with https:// or http://, and have no login or query"))
    }
}
