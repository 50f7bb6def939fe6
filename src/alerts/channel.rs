//! The connection to one destination.

use std::time::Duration;

use fitstream_core::tables::AlertRow;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{Fault, RetryPolicy};
use fitstream_kafka::sink::{Outgoing, TopicWriter};
use reqwest::blocking::Client;
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};

use super::message;
use super::settings::{Destination, Target};
use crate::explorer::PublicUrl;

const ANSWER_WITHIN: Duration = Duration::from_secs(30);
const JSON: &str = "application/json";

pub enum Channel<'a> {
    Webhook { client: Client, url: &'a Url, place: usize },
    Topic(Box<TopicWriter>),
}

impl<'a> Channel<'a> {
    pub fn open(destination: &'a Destination, retries: &RetryPolicy) -> Result<Self> {
        match &destination.target {
            Target::Webhook(url) => {
                // A redirect would take posts to a host that the user has not named.
                let client = Client::builder().redirect(Policy::none()).timeout(ANSWER_WITHIN).build();
                let client =
                    client.map_err(|error| Error::service("set up a webhook", error.without_url().to_string()))?;
                Ok(Self::Webhook { client, url, place: destination.place })
            }
            Target::Topic(cluster, topic) => Ok(Self::Topic(TopicWriter::connect(cluster, topic, retries)?.into())),
        }
    }

    /// Returns once the destination has the alert.
    pub fn send(&mut self, alert: &AlertRow, explorer: Option<&PublicUrl>, retries: &RetryPolicy) -> Result<()> {
        let payload = message::encode(alert, explorer);
        match self {
            Self::Webhook { client, url, place } => retries.retry(
                || format!("send the alert {} to the webhook of alert[{place}]", alert.alert_id),
                || post(client, url, &payload),
            ),
            Self::Topic(writer) => {
                let message =
                    Outgoing { key: Some(&alert.alert_id), payload: &payload, content_type: JSON, partition: None };
                let too_large = Error::service(writer.writing(), "an alert is over its message size; raise that");
                writer.deliver_if_it_fits(&message, retries)?.then_some(()).ok_or(too_large)
            }
        }
    }
}

/// The answer's body is not read, because it may repeat the address.
fn post(client: &Client, url: &Url, payload: &[u8]) -> Result<(), Fault> {
    let answer = client.post(url.clone()).header(CONTENT_TYPE, JSON).body(payload.to_vec()).send();
    let status = answer.map_err(|error| Fault::of_connection(&error.without_url()))?.status();
    let (cause, is_busy) =
        (format!("it answers {status}"), matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS));
    match () {
        () if status.is_success() => Ok(()),
        () if status.is_server_error() || is_busy => Err(Fault::Passing(cause)),
        () => Err(Fault::Lasting(cause)),
    }
}
