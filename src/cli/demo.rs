//! `fitstream demo`: the real Kafka path, on an embedded broker and a synthetic stream.

use std::path::Path;
use std::time::Instant;

use fitstream_core::model::wording::grouped;
use fitstream_io::checkpoint;
use fitstream_io::error::{Error, Invalid, Result};
use fitstream_io::runtime::{RetryPolicy, joined, wall_clock};
use fitstream_kafka::Cluster;
use fitstream_kafka::sink::{Outgoing, TopicWriter};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;

use super::progress::{summary, watched};
use super::serve::{ListenArg, announce, serve_run};
use super::signals::stop_on_signal;
use super::terminal::{inert, print};
use crate::archive::{Archive, Scope};
use crate::config::{Config, Layers};
use crate::context::{Context, Options};
use crate::explorer::ExplorerSettings;
use crate::report;
use crate::synthetic::{self, Message, Ongoing, Synthetic};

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
    mut_arg("listen", |listen| listen.requires("live")),
    after_help = "Examples:\n  fitstream demo\n  fitstream demo --live\n  fitstream demo meters --output meters-demo\n  fitstream demo --print > posts.jsonl"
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
    /// Keep feeding the broker, and serve the explorer for a browser, until Ctrl-C
    #[arg(long, conflicts_with = "print")]
    live: bool,
    #[command(flatten)]
    listen: ListenArg,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        if self.live {
            return self.keep_going();
        }
        let stream = match self.kind {
            Stream::Posts => synthetic::posts::stream(),
            Stream::Meters => synthetic::meters::stream(),
            Stream::Prices => synthetic::prices::stream(),
        };
        if self.print {
            return print(&stream.messages.iter().flat_map(|message| [&message.value, "\n"]).collect::<String>());
        }
        let messages = grouped(stream.messages.len());
        print(&format!("This stream is synthetic: {} ({messages} messages)\n\n", stream.about))?;
        let broker = start_broker()?;
        let config = self.layers(&stream, &broker)?.build()?;
        feed(&config, [stream.messages].into_iter())?;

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

    fn keep_going(&self) -> Result<()> {
        let (listener, token) = self.listen.bind()?;
        let Ongoing { past, steps, pace } = match self.kind {
            Stream::Posts => synthetic::posts::ongoing(wall_clock()),
            Stream::Meters => synthetic::meters::ongoing(),
            Stream::Prices => synthetic::prices::ongoing(),
        };
        let (broker, started, stop) = (start_broker()?, Instant::now(), stop_on_signal()?);
        let mut layers = self.layers(&past, &broker)?;
        layers.insert("source.elect", false.into())?;
        let config = Config { explorer: ExplorerSettings { token, url: None }, ..layers.build()? };
        let context = Context::new(config, Options::default(), stop.clone())?;
        if checkpoint::any(&context.store)? {
            return Err(Error::Usage(format!(
                "--output: {} is in use, and a live demo needs a new one",
                context.store
            )));
        }
        print(&format!("This stream is synthetic: {}\n", past.about))?;
        announce(serve_run(listener, &context)?)?;
        let is_due = |step: u32| stop.sleep((pace * step).saturating_sub(started.elapsed())).is_ok();
        let steps = (1..).zip(steps).take_while(|&(step, _)| is_due(step)).map(|(_, messages)| messages);
        std::thread::scope(|scope| {
            let feeder = scope.spawn(|| {
                feed(&context.config, [past.messages].into_iter().chain(steps)).inspect_err(|_| stop.request())
            });
            let ended = watched(&context);
            stop.request();
            ended.and(joined(feeder.join()))
        })?;
        print(&summary(&context, started.elapsed()))
    }

    fn layers(&self, stream: &Synthetic, broker: &Broker) -> Result<Layers> {
        let mut layers = Layers::from_toml(stream.settings).map_err(Error::Usage)?;
        layers.insert("source.brokers", broker.bootstrap_servers().into())?;
        layers.insert("source.topic", TOPIC.into())?;
        layers.insert("output.path", self.output.clone().unwrap_or_else(unused_folder).into())?;
        Ok(layers)
    }
}

type Broker = MockCluster<'static, DefaultProducerContext>;

fn start_broker() -> Result<Broker> {
    let broker = MockCluster::new(1).and_then(|broker| broker.create_topic(TOPIC, PARTITIONS, 1).map(|()| broker));
    broker.map_err(|error| Error::service("start the embedded broker", error))
}

fn unused_folder() -> String {
    let mut names = std::iter::once("demo-out".to_owned()).chain((2..).map(|number: u64| format!("demo-out-{number}")));
    names.find(|name| !Path::new(name).exists()).expect("the names do not run out")
}

fn feed(config: &Config, steps: impl Iterator<Item = Vec<Message>>) -> Result<()> {
    let writer = TopicWriter::new(&Cluster::of_origin(&config.source)?.0, TOPIC)?;
    let retries = RetryPolicy::up_to(config.source.timeout());
    for messages in steps {
        for Message { key, value } in &messages {
            let (payload, content_type) = (value.as_bytes(), "application/json");
            writer.send(&Outgoing { key: Some(key), payload, content_type, partition: None }, &retries)?;
        }
        writer.finish(&retries)?;
    }
    Ok(())
}
