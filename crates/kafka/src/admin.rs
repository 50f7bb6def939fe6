//! Questions to the brokers that librdkafka can ask, and the rdkafka crate does not wrap.
#![expect(unsafe_code, reason = "these are C functions")]

use std::ffi::{CStr, CString, c_char};
use std::time::Duration;

use fitstream_io::source::kafka::{LeaderEpoch, TopicId};
use rdkafka::bindings::{self as c, rd_kafka_AclOperation_t as Operation, rd_kafka_admin_op_t as Api};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::message::BorrowedMessage;

use super::Watch;

pub const ANSWER_WITHIN: Duration = Duration::from_secs(3);

type Client = BaseConsumer<Watch>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BrokerId(pub i32);

/// What the client may do with a topic or group. A broker that does not say is taken to allow it.
#[derive(Clone, Copy)]
pub struct Rights {
    pub read: bool,
    pub write: bool,
}

pub struct TopicDescription {
    pub id: Option<TopicId>,
    /// Each partition's number, and whether it has a leader.
    pub partitions: Vec<(i32, bool)>,
    pub rights: Rights,
}

pub struct GroupDescription {
    /// The `client.id` of each member.
    pub members: Vec<String>,
    pub rights: Rights,
}

/// An object of librdkafka's, and the function that frees it.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: it is made only of a fresh pointer and its own destructor.
            unsafe { self.1(self.0) }
        }
    }
}

/// One request, whose answer comes on a queue of its own.
///
/// It always names its broker. librdkafka 2.16 aborts if it finds a group's coordinator after the request has timed out.
struct Request<'a> {
    client: &'a Client,
    options: Owned<c::rd_kafka_AdminOptions_t>,
    queue: Owned<c::rd_kafka_queue_t>,
}

impl<'a> Request<'a> {
    fn new(client: &'a Client, api: Api, broker: BrokerId) -> Self {
        let (handle, mut problem) = (client.client().native_ptr(), [0; 128]);
        // SAFETY: the client outlives both objects. A setter that does not apply only writes to `problem`.
        unsafe {
            let options = Owned(c::rd_kafka_AdminOptions_new(handle, api), c::rd_kafka_AdminOptions_destroy);
            let (text, size, millis) = (problem.as_mut_ptr(), problem.len(), ANSWER_WITHIN.as_millis() as i32);
            c::rd_kafka_AdminOptions_set_request_timeout(options.0, millis, text, size);
            c::rd_kafka_AdminOptions_set_broker(options.0, broker.0, text, size);
            let refusal = c::rd_kafka_AdminOptions_set_include_authorized_operations(options.0, 1);
            drop(Owned(refusal, c::rd_kafka_error_destroy));
            Self { client, options, queue: Owned(c::rd_kafka_queue_new(handle), c::rd_kafka_queue_destroy) }
        }
    }

    fn handle(&self) -> *mut c::rd_kafka_t {
        self.client.client().native_ptr()
    }

    /// What is read from the answer is valid as long as the answer is.
    fn answer(&self) -> Result<Owned<c::rd_kafka_event_t>, Code> {
        // SAFETY: the queue is alive, and the event is checked for null.
        unsafe {
            let event = Owned(
                c::rd_kafka_queue_poll(self.queue.0, 2 * ANSWER_WITHIN.as_millis() as i32),
                c::rd_kafka_event_destroy,
            );
            if event.0.is_null() {
                return Err(Code::OperationTimedOut);
            }
            checked(c::rd_kafka_event_error(event.0)).map(|()| event)
        }
    }
}

fn checked(code: c::rd_kafka_resp_err_t) -> Result<(), Code> {
    match code.into() {
        Code::NoError => Ok(()),
        code => Err(code),
    }
}

/// A name with a zero byte is no name that the broker knows.
fn c_text(text: &str) -> Result<CString, Code> {
    CString::new(text).map_err(|_| Code::InvalidArgument)
}

/// The array of one of the getters that also write a count. It must not outlive the answer that it is from.
unsafe fn array<'a, T>(get: impl FnOnce(*mut usize) -> *const T) -> Option<&'a [T]> {
    let mut count = 0;
    let first = get(&raw mut count);
    // SAFETY: the getter has written how many items `first` has.
    (!first.is_null()).then(|| unsafe { std::slice::from_raw_parts(first, count) })
}

fn rights(operations: Option<&[Operation]>) -> Rights {
    let allows = |operation| operations.is_none_or(|allowed| allowed.contains(&operation));
    Rights {
        read: allows(Operation::RD_KAFKA_ACL_OPERATION_READ),
        write: allows(Operation::RD_KAFKA_ACL_OPERATION_WRITE),
    }
}

/// In the order of `names`. It creates no topic.
pub fn describe_topics<'a>(
    client: &Client,
    broker: BrokerId,
    names: impl Iterator<Item = &'a str>,
) -> Result<Vec<Result<TopicDescription, Code>>, Code> {
    let names = names.map(c_text).collect::<Result<Vec<_>, _>>()?;
    let mut pointers: Vec<*const c_char> = names.iter().map(|name| name.as_ptr()).collect();
    let request = Request::new(client, Api::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, broker);
    // SAFETY: librdkafka copies the arguments, and all that is taken from the answer is copied before it is freed.
    unsafe {
        let topics = c::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        let topics = Owned(topics, c::rd_kafka_TopicCollection_destroy);
        c::rd_kafka_DescribeTopics(request.handle(), topics.0, request.options.0, request.queue.0);
        let answer = request.answer()?;
        let described = array(|count| c::rd_kafka_DescribeTopics_result_topics(answer.0, count));
        let described = described.filter(|all| all.len() == names.len() && all.iter().all(|one| !one.is_null()));
        let description = |&topic: &*const c::rd_kafka_TopicDescription_t| {
            checked(c::rd_kafka_error_code(c::rd_kafka_TopicDescription_error(topic)))?;
            let id = c::rd_kafka_TopicDescription_topic_id(topic);
            let id = TopicId(c::rd_kafka_Uuid_most_significant_bits(id), c::rd_kafka_Uuid_least_significant_bits(id));
            let partitions = array(|count| c::rd_kafka_TopicDescription_partitions(topic, count));
            let partitions = partitions.unwrap_or_default().iter().map(|&partition| {
                let leader = c::rd_kafka_TopicPartitionInfo_leader(partition);
                (c::rd_kafka_TopicPartitionInfo_partition(partition), !leader.is_null())
            });
            Ok(TopicDescription {
                id: (id != TopicId(0, 0)).then_some(id),
                partitions: partitions.collect(),
                rights: rights(array(|count| c::rd_kafka_TopicDescription_authorized_operations(topic, count))),
            })
        };
        Ok(described.ok_or(Code::BadMessage)?.iter().map(description).collect())
    }
}

/// Only the group's coordinator answers. A group that has never been used has no members.
pub fn describe_group(client: &Client, broker: BrokerId, group: &str) -> Result<GroupDescription, Code> {
    let (name, request) = (c_text(group)?, Request::new(client, Api::RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS, broker));
    // SAFETY: as in `describe_topics`.
    unsafe {
        let mut names = [name.as_ptr()];
        c::rd_kafka_DescribeConsumerGroups(request.handle(), names.as_mut_ptr(), 1, request.options.0, request.queue.0);
        let answer = request.answer()?;
        let Some(&[group]) = array(|count| c::rd_kafka_DescribeConsumerGroups_result_groups(answer.0, count)) else {
            return Err(Code::BadMessage);
        };
        checked(c::rd_kafka_error_code(c::rd_kafka_ConsumerGroupDescription_error(group)))?;
        let members = (0..c::rd_kafka_ConsumerGroupDescription_member_count(group))
            .map(|at| c::rd_kafka_MemberDescription_client_id(c::rd_kafka_ConsumerGroupDescription_member(group, at)))
            .map(|id| if id.is_null() { String::new() } else { CStr::from_ptr(id).to_string_lossy().into_owned() });
        Ok(GroupDescription {
            members: members.collect(),
            rights: rights(array(|count| c::rd_kafka_ConsumerGroupDescription_authorized_operations(group, count))),
        })
    }
}

/// The term of the leader that wrote the message.
pub fn leader_epoch(message: &BorrowedMessage) -> Option<LeaderEpoch> {
    // SAFETY: the pointer is valid as long as `message` is.
    let epoch = unsafe { c::rd_kafka_message_leader_epoch(message.ptr()) };
    (epoch >= 0).then_some(LeaderEpoch(epoch))
}

/// Whether the group has taken this member in, with or without partitions.
pub fn has_joined(member: &Client) -> bool {
    // SAFETY: the metadata is a copy of our own, and is checked for null.
    unsafe {
        let metadata = c::rd_kafka_consumer_group_metadata(member.client().native_ptr());
        let metadata = Owned(metadata, c::rd_kafka_consumer_group_metadata_destroy);
        !metadata.0.is_null() && c::rd_kafka_consumer_group_metadata_generation_id(metadata.0) > 0
    }
}
