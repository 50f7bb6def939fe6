//! `fitstream demo`: the real Kafka path, on an embedded broker and a synthetic stream.

use std::path::Path;
use std::time::Instant;

use fitstream_core::model::wording::grouped;
use fitstream_io::checkpoint;
use fitstream_io::error::{Error, Invalid, Result};
use fitstream_io::runtime::RetryPolicy;
use fitstream_kafka::Cluster;
use fitstream_kafka::sink::{Outgoing, TopicWriter};
use rdkafka::mocking::MockCluster;

use super::progress::{summary, watched};
use super::signals::stop_on_signal;
use super::terminal::{inert, print};
use crate::archive::{Archive, Scope};
use crate::config::{Config, Layers};
use crate::context::{Context, Options};
use crate::report;
use crate::synthetic::{self, Message};

const REPORT: &str = "reports/demo.html";
const TOPIC: &str = "demo";
const PARTITIONS: i32 = 3;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Stream {
    Posts,
    Meters,
    Prices,
}

/// Run the main job on a synthetic stream through an embedded Kafka broker
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  fitstream demo\n  fitstream demo meters --output meters-demo\n  fitstream demo --print > posts.jsonl"
)]
pub struct Args {
    /// Which synthetic stream
    #[arg(default_value = "posts")]
    kind: Stream,
    /// Where the results go [default: demo-out, or demo-out-2 and so on if that exists]
    #[arg(long, short, value_name = "DIR")]
    output: Option<String>,
    /// Only print the stream, as JSON Lines
    #[arg(long, conflicts_with = "output")]
    print: bool,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let stream = match self.kind {
            Stream::Posts => synthetic::posts::stream(),
            Stream::Meters => synthetic::meters::stream(),
            Stream::Prices => synthetic::prices::stream(),
        };
        if self.print {
            return print(&stream.messages.iter().flat_map(|message| [&message.value, "\n"]).collect::<String>());
        }
        print(&format!(
            "This stream is synthetic: {} ({} messages)\n\n",
            stream.about,
            grouped(stream.messages.len())
        ))?;
        let unstarted = |error| Error::service("start the embedded broker", error);
        let broker = MockCluster::new(1).map_err(unstarted)?;
        broker.create_topic(TOPIC, PARTITIONS, 1).map_err(unstarted)?;

        let mut layers = Layers::from_toml(stream.settings).map_err(Error::Usage)?;
        layers.insert("source.brokers", broker.bootstrap_servers().into())?;
        layers.insert("source.topic", TOPIC.into())?;
        layers.insert("output.path", self.output.unwrap_or_else(unused_folder).into())?;
        let config = layers.build()?;
        feed(&config, &stream.messages)?;

        let context =
            Context::new(config, Options { until_end: true, flush: true, ..Options::default() }, stop_on_signal()?)?;
        let started = Instant::now();
        let is_used = checkpoint::any(&context.store)?;
        match watched(&context) {
            // The embedded topic is a new one each time, which is a gap to an output of an earlier demo.
            Err(Error::Invalid(Invalid::Input { .. })) if is_used => {
                tracing::info!("{} holds this demo already", context.store)
            }
            ended => ended?,
        }
        let summary = summary(&context, started.elapsed());
        let archive = Archive::open(context.store.clone())?;
        context.store.create(REPORT, report::on_demand(&archive, &Scope::default())?.unwrap_or_default().into())?;
        context.store.sync()?;
        let (clusters, report) = (super::inspect::show::latest(&archive)?, inert(&context.store.place(REPORT)));
        print(&format!("{clusters}\n{summary}Report   {report}\n"))
    }
}

fn unused_folder() -> String {
    let mut names = std::iter::once("demo-out".to_owned()).chain((2..).map(|number: u64| format!("demo-out-{number}")));
    names.find(|name| !Path::new(name).exists()).expect("the names do not run out")
}

fn feed(config: &Config, messages: &[Message]) -> Result<()> {
    let writer = TopicWriter::new(&Cluster::of_origin(&config.source)?.0, TOPIC)?;
    let retries = RetryPolicy::up_to(config.source.timeout());
    for Message { key, value } in messages {
        let message =
            Outgoing { key: Some(key), payload: value.as_bytes(), content_type: "application/json", partition: None };
        writer.send(&message, &retries)?;
    }
    writer.finish(&retries)
}
