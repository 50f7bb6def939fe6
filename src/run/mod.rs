//! A run over files, standard input or Kafka, either bounded or live.

mod bounded;
mod files;
mod kafka;
mod live;
mod read_ahead;
mod stdin;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use fitstream_core::kinds::Kind;
use fitstream_core::model::StreamId;
use fitstream_core::window::Shape;
use fitstream_io::error::{Error, Result};
use fitstream_io::store::Company;
use fitstream_kafka::Topics;
use fitstream_kafka::sink::ClusterSink;

pub use self::bounded::{BoundedInput, Ending};
use crate::commit::check_compatibility;
use crate::config::KindJob;
use crate::context::Context;
use crate::stream::Stream;
use crate::upkeep::with_upkeep;

/// Returns when a bounded input has ended, or when a live run is stopped.
pub fn run(context: &Context) -> Result<()> {
    let mut context = context.clone();
    match context.open_model().and_then(|()| context.config.with_kind(Run(&context))) {
        Err(Error::Stopped) if context.is_live() => Ok(()),
        ended => ended,
    }
}

struct Run<'a>(&'a Context);

impl KindJob for Run<'_> {
    type Output = Result<()>;

    fn run<K: Kind>(self, kind: K) -> Result<()> {
        run_kind(self.0, Arc::new(kind))
    }
}

pub fn run_kind<K: Kind>(context: &Context, kind: Arc<K>) -> Result<()> {
    let (source, output) = (&context.config.source, &context.config.output);
    let shape = context.config.window.shape(K::WINDOW)?;
    if shape == Shape::All && context.is_live() {
        let problem = "\"all\" needs an input that ends: files, or --until-end --flush";
        return Err(Error::setting("window.size", problem));
    }
    let topics = source.input.is_empty().then(|| Topics::new(source)).transpose()?;
    let destination = output.destination(source)?;
    context.store.probe()?;
    let _present = context.store.attend(Company::Shared);
    // Opening a stream checks this too, but only once the brokers have answered.
    if topics.is_some() || destination.is_some() {
        check_compatibility(context, StreamId::default(), shape)?;
    }
    let connect = |(cluster, topic)| ClusterSink::connect(&cluster, topic, output.format, context.retries.clone());
    let context = Context { sink: destination.map(connect).transpose()?.map(Arc::new), ..context.clone() };
    match topics {
        Some(topics) => kafka::run(&context, &kind, topics),
        None if context.options.follow => one_stream(&context, &kind, stdin::run),
        None => one_stream(&context, &kind, files::run),
    }
}

/// Files and standard input are one stream.
fn one_stream<K: Kind>(context: &Context, kind: &Arc<K>, work: fn(&mut Stream<K>) -> Result<()>) -> Result<()> {
    with_upkeep(context, || {
        let mut stream = Stream::open(context, kind, StreamId::default())?;
        let _owned = context.stats.own(stream.committer.id);
        context.stats.figures().ready = true;
        work(&mut stream).inspect_err(|_| stream.committer.abandon())
    })
}
