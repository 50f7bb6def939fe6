"""Apache Kafka on loopback, started from the jars in the folder that FITSTREAM_KAFKA names."""

import base64
import contextlib
import os
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from servers import Server, free_port, wait_until

CONTROLLER_ID = 0


def java(main, *arguments):
    """The flags trade peak speed for a quick start in little memory."""
    flags = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true"]
    return ["java", *flags, "-cp", f"{os.environ['FITSTREAM_KAFKA']}/*", main, *map(str, arguments)]


class Node(Server):
    def __init__(self, folder, cluster_id, port, properties, formatting):
        self.id, self.port = properties["node.id"], port
        self.data = folder / f"node-{self.id}"
        file = folder / f"node-{self.id}.properties"
        file.write_text("".join(f"{key}={value}\n" for key, value in {**properties, "log.dirs": self.data}.items()))
        storage = java("kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", "-c", file, *formatting)
        formatted = subprocess.run(storage, capture_output=True, text=True)
        assert formatted.returncode == 0, formatted.stdout + formatted.stderr
        super().__init__(java("kafka.Kafka", file), folder, f"node-{self.id}")

    def listens(self):
        """The port opens long before the node serves it."""
        return super().listens() and "Kafka Server started" in self.log()


class Kafka:
    """One node that is broker and controller, or several brokers beside a controller, so that any of them may die.

    `listeners` maps the names of further listeners of a lone broker to their protocols, and `ports` has their ports.
    `settings` are broker properties, and `formatting` goes to Kafka's StorageTool.
    """

    def __init__(self, folder, brokers=1, settings=None, listeners=None, formatting=()):
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.ports = {name: free_port() for name in protocols}
        self.replicas = brokers
        common = {
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"{CONTROLLER_ID}@127.0.0.1:{self.ports['CONTROLLER']}",
            "inter.broker.listener.name": "PLAINTEXT",
            "listener.security.protocol.map": ",".join(f"{name}:{protocol}" for name, protocol in protocols.items()),
            "offsets.topic.replication.factor": brokers,
            "offsets.topic.num.partitions": 3,
            "transaction.state.log.replication.factor": brokers,
            "transaction.state.log.min.isr": min(brokers, 2),
            "transaction.state.log.num.partitions": 3,
            "group.initial.rebalance.delay.ms": 0,
            "broker.heartbeat.interval.ms": 500,
            # Alone, a broker has nobody to hand over to, and a busy machine must not fence it.
            "broker.session.timeout.ms": 4000 if brokers > 1 else 9000,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            **(settings or {}),
        }

        def node(node_id, roles, ports):
            addresses = ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items())
            own = {"node.id": node_id, "process.roles": roles, "listeners": addresses}
            return Node(folder, cluster_id, next(iter(ports.values())), common | own, formatting)

        if brokers == 1:
            plans = [(CONTROLLER_ID, "broker,controller", self.ports)]
        else:
            plans = [(CONTROLLER_ID, "controller", {"CONTROLLER": self.ports["CONTROLLER"]})]
            plans += [(node_id, "broker", {"PLAINTEXT": free_port()}) for node_id in range(1, brokers + 1)]
        with ThreadPoolExecutor(len(plans)) as pool:
            starts = [pool.submit(node, *plan) for plan in plans]
        self.nodes = [start.result() for start in starts if not start.exception()]
        for failure in filter(None, (start.exception() for start in starts)):
            self.__exit__()
            raise failure
        self.brokers = self.nodes[-brokers:]
        self.address = ",".join(f"127.0.0.1:{broker.port}" for broker in self.brokers)
        self.client = {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 500}
        self.admin = AdminClient(self.client)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.__exit__()

    def create(self, topic, partitions, config=None, **placement):
        wanted = NewTopic(
            topic, partitions, config=config or {}, **(placement or {"replication_factor": self.replicas})
        )
        self.admin.create_topics([wanted])[topic].result(60)
        self.wait_for_leaders(topic, partitions)

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result(60)
        wait_until(f"{topic} to be gone", lambda: topic not in self.topics())

    def topics(self):
        """A question that goes to a dying broker is never answered, so it is asked again."""

        def ask():
            with contextlib.suppress(KafkaException):
                return self.admin.list_topics(timeout=3)

        return wait_until("the brokers' metadata", ask).topics

    def partitions(self, topic):
        found = self.topics().get(topic)
        return found.partitions if found else {}

    def is_in_sync(self):
        topics = self.topics().values()
        return all(len(it.isrs) == len(it.replicas) for topic in topics for it in topic.partitions.values())

    def wait_for_leaders(self, topic, count):
        wait_until(
            f"leaders of {topic}", lambda: sum(it.leader >= 0 for it in self.partitions(topic).values()) == count
        )

    def producer(self, **settings):
        named = {key.replace("_", "."): value for key, value in settings.items()}
        return Producer({**self.client, "enable.idempotence": True, "retry.backoff.max.ms": 200, **named})

    def send(self, topic, messages, **fields):
        """Takes pairs of a partition and a value, and returns once the brokers have them all."""
        producer, failures = self.producer(queue_buffering_max_messages=0), []
        for partition, value in messages:
            producer.produce(topic, value, partition=partition, on_delivery=lambda it, _: failures.append(it), **fields)
        assert producer.flush(120) == 0 and not any(failures), set(failures)

    def open_transaction(self, topic, messages):
        producer = self.producer(transactional_id=topic, transaction_timeout_ms=300_000)
        producer.init_transactions(60)
        producer.begin_transaction()
        for partition, value in messages:
            producer.produce(topic, value, partition=partition)
        assert producer.flush(60) == 0
        return producer

    def messages(self, topic, partition=0):
        """The committed messages of one partition."""
        reading = {"group.id": "test", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer({**self.client, **reading, "auto.offset.reset": "earliest", "fetch.wait.max.ms": 50})
        consumer.assign([TopicPartition(topic, partition, -2)])
        messages = []
        while not (message := consumer.poll(120)).error():
            messages.append(message)
        consumer.close()
        if message.error().code() != KafkaError._PARTITION_EOF:
            raise KafkaException(message.error())
        return messages
