//! Membership of the consumer group, which says who works on a partition.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use fitstream_core::model::TopicSlot;
use fitstream_core::pool::lock;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{Fault, Stop, joined};
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::admin::{GroupDescription, has_joined};
use super::client::CLIENT_ID;
use super::consumer::SHORTEST_SESSION;
use super::watch::judge;
use super::{GroupOffsets, Topics};

const POLL: Duration = Duration::from_millis(50);
const LOOK_AROUND_EVERY: Duration = Duration::from_secs(5);
/// Kafka's own default under either protocol.
const USUAL_SESSION: Duration = Duration::from_secs(45);
/// A broker does not say how short a session it allows, so these are tried in turn.
const SESSIONS: [Duration; 5] =
    [SHORTEST_SESSION, Duration::from_secs(10), USUAL_SESSION, Duration::from_secs(120), Duration::from_secs(300)];
/// Between a member's `client.id` and the id of its output.
const OUTPUT_MARK: &str = "-output-";

/// One decision of the group.
#[derive(Clone)]
pub struct Assignment {
    /// Counts the decisions.
    pub round: u64,
    /// The numbers of this member's partitions.
    pub partitions: Vec<i32>,
    pub offsets: Arc<GroupOffsets>,
}

/// The member reads nothing and has a thread of its own, so a slow window never costs it its place.
pub struct Election {
    member: Arc<Member>,
    thread: Option<JoinHandle<Result<()>>>,
}

struct Member {
    topics: Arc<Topics>,
    group: String,
    /// Present if the user named the group, so that a run on another output could be in it.
    output: Option<String>,
    assignment: Mutex<Option<Assignment>>,
    stop: Stop,
}

impl Election {
    /// With the id of its `output`, the member keeps out of a group that serves another.
    pub fn join(topics: &Arc<Topics>, group: &str, output: Option<String>) -> Self {
        let (topics, group) = (topics.clone(), group.to_owned());
        let member = Arc::new(Member { topics, group, output, assignment: Mutex::default(), stop: Stop::default() });
        Self { member: member.clone(), thread: Some(std::thread::spawn(move || member.run())) }
    }

    /// Fails where [`Election::join`] would, but joins nothing.
    pub fn rehearse(topics: &Topics, group: &str, output: Option<&str>) -> Result<(), Fault> {
        let Some(described) = topics.describe_group(group)? else { return Ok(()) };
        if !described.rights.read {
            return Err(judge(Code::GroupAuthorizationFailed));
        }
        let stranger = output.and_then(|output| described.strangers_to(output).next());
        stranger.map_or(Ok(()), |id| Err(Fault::Lasting(in_use_by(id))))
    }

    /// The latest decision, once there is one.
    pub fn assignment(&mut self) -> Result<Option<Assignment>> {
        self.thread.take_if(|thread| thread.is_finished()).map_or(Ok(()), |thread| joined(thread.join()))?;
        Ok(lock(&self.member.assignment).clone())
    }
}

/// Leaves the group, so that another member takes over at once.
impl Drop for Election {
    fn drop(&mut self) {
        self.member.stop.request();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Member {
    fn run(&self) -> Result<()> {
        self.wait_for_strangers_to_leave()?;
        let cluster = &self.topics.brokers.cluster;
        let may_lengthen = cluster.has_classic_groups() && cluster.get("session.timeout.ms").is_none();
        for session in SESSIONS.into_iter().take(if may_lengthen { SESSIONS.len() } else { 1 }) {
            self.take_part(may_lengthen.then_some(session))?;
            tracing::debug!("the broker wants a longer session than {session:?}");
        }
        Err(self.failure("the broker does not allow the session's length; set source.kafka.session.timeout.ms"))
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::service(format_args!("join the consumer group `{}`", self.group), cause)
    }

    /// Returns well only if the broker refuses the session's length.
    fn take_part(&self, session: Option<Duration>) -> Result<()> {
        let (cluster, names) = (&self.topics.brokers.cluster, &self.topics.names);
        let session = session.map(|it| it.as_millis().to_string());
        let client_id = cluster.get("client.id").unwrap_or(CLIENT_ID);
        let marked_id = self.output.as_ref().map(|output| format!("{client_id}{OUTPUT_MARK}{output}"));
        let mut forced = vec![("auto.offset.reset", "latest")];
        forced.extend(session.as_deref().map(|millis| ("session.timeout.ms", millis)));
        forced.extend(marked_id.as_deref().map(|id| ("client.id", id)));
        let offsets = Arc::new(GroupOffsets::new(&self.topics, &self.group, Some(&forced))?);
        let member = offsets.consumer();
        // A stream reads the same partition numbers of every topic, so the first stands for all.
        member.subscribe(&[names.name_of(TopicSlot::default())]).map_err(|error| self.failure(error))?;

        let (mut round, mut judged, mut was_in) = (0, 0, false);
        let (mut looked, mut refusal) = (Instant::now(), None);
        loop {
            self.stop.check()?;
            match member.poll(POLL).and_then(Result::err).and_then(|error| error.rdkafka_error_code()) {
                Some(Code::InvalidSessionTimeout) => return Ok(()),
                // The topic and the connection are watched by the reader, who knows a passing doubt from a fact.
                None | Some(Code::UnknownTopicOrPartition | Code::UnknownTopic | Code::Authentication | Code::SSL) => {}
                Some(code) => {
                    self.refuse_if_lasting(member.client().fatal_error().map_or(code, |(cause, _)| cause), code)?
                }
            }
            // Under the consumer protocol, a member that gets no partition is told nothing.
            let got_nothing = round == 0 && was_in;
            was_in = round == 0 && !cluster.has_classic_groups() && has_joined(member);
            if let Some(partitions) = lock(&member.context().news.assigned).take().or(got_nothing.then(Vec::new)) {
                round += 1;
                *lock(&self.assignment) = Some(Assignment { round, partitions, offsets: offsets.clone() });
            }
            if looked.elapsed() >= LOOK_AROUND_EVERY {
                // A standby has no reader, and a member that is locked out hears nothing more of the group.
                let before = std::mem::replace(&mut refusal, member.context().login_fault());
                if let (Some(Fault::Lasting(_)), Some(Fault::Lasting(cause))) = (before, &refusal) {
                    return Err(self.failure(cause));
                }
                if std::mem::replace(&mut judged, round) != round {
                    self.give_way()?;
                }
                looked = Instant::now();
            }
        }
    }

    /// `cause` is what lies behind a fatal error, or else `code` itself.
    fn refuse_if_lasting(&self, cause: Code, code: Code) -> Result<()> {
        match (judge(cause), judge(code)) {
            (Fault::Passing(_), Fault::Passing(_)) => Ok(()),
            (fault, _) => Err(self.failure(fault.into_cause())),
        }
    }

    /// If the broker does not say, joining shows what is wrong, and the look is repeated from inside.
    fn strangers(&self) -> Vec<String> {
        let Some(output) = self.output.as_deref() else { return Vec::new() };
        let group = self.topics.describe_group(&self.group).ok().flatten();
        group.iter().flat_map(|group| group.strangers_to(output)).cloned().collect()
    }

    /// Two that start together both find the group empty. The one with the lesser id stays.
    fn give_way(&self) -> Result<()> {
        let stays = self.strangers().into_iter().find(|id| output_of(id) < self.output.as_deref());
        stays.map_or(Ok(()), |id| Err(self.failure(in_use_by(&id))))
    }

    /// To join would take the work from them. One that has crashed is listed until its session ends.
    fn wait_for_strangers_to_leave(&self) -> Result<()> {
        let cluster = &self.topics.brokers.cluster;
        let usual = if cluster.has_classic_groups() { SHORTEST_SESSION } else { USUAL_SESSION };
        let session = cluster.get("session.timeout.ms").and_then(|millis| millis.parse().ok());
        let deadline = Instant::now() + session.map_or(usual, Duration::from_millis) + SHORTEST_SESSION;
        let mut has_told = false;
        while let Some(stranger) = self.strangers().first() {
            if Instant::now() >= deadline {
                return Err(self.failure(in_use_by(stranger)));
            }
            if !std::mem::replace(&mut has_told, true) {
                tracing::info!(
                    "the group `{}` has a member that is not of this output; waiting for it to leave",
                    self.group
                );
            }
            self.stop.sleep(Duration::from_millis(500))?;
        }
        Ok(())
    }
}

impl GroupDescription {
    /// The `client.id` of each member that does not work on this output.
    fn strangers_to(&self, output: &str) -> impl Iterator<Item = &String> {
        self.members.iter().filter(move |id| output_of(id) != Some(output))
    }
}

fn in_use_by(client_id: &str) -> String {
    let user = if output_of(client_id).is_some() { "a run with another output" } else { "another program" };
    format!("{user} uses it (client {client_id:?}); give each output its own source.group")
}

fn output_of(client_id: &str) -> Option<&str> {
    Some(client_id.rsplit_once(OUTPUT_MARK)?.1)
}
