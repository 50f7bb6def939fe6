//! A run on Kafka. One reader serves all the streams of a process, to the topics' present end or live.

mod dispatch;
mod job;
mod ownership;
mod supervisor;
mod to_end;

use std::sync::Arc;

use fitstream_core::kinds::Kind;
use fitstream_io::error::Result;
use fitstream_kafka::Topics;

use self::job::Job;
use crate::context::Context;
use crate::scheduler::with_reports;

pub fn run<K: Kind>(context: &Context, kind: &Arc<K>, topics: Topics) -> Result<()> {
    let shards = topics.await_layout(&context.retries)?.shards(&context.config.source)?;
    let context = &Context { shards, ..context.clone() };
    let job = Job { context, kind, topics: Arc::new(topics), group: context.consumer_group()? };
    with_reports(context, || if context.is_live() { supervisor::run(&job) } else { to_end::run(&job) })
}
