"""Each way of logging in to Apache Kafka, with the documented ACLs, and each way of getting it wrong.

The posts are synthetic. Most of a case is waiting, so the cases of a test run side by side.
"""

import contextlib
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.admin import AclBinding, AclOperation, ResourceType
from credentials import TokenEndpoint, openssl
from secured import PASSWORD, SecuredKafka, copied
from servers import Process, settings, wait_until

# One worker takes them all, and so starts their broker once.
pytestmark = pytest.mark.xdist_group("secured")

SECRET, WRONG = "s3cret+of/the=client", "not-the-0ne"
PLAIN_USERS = [
    f"{user}-{case}" for user in ("fitstream", "feeder") for case in ("plain", "shared", "writer", "looker", *range(6))
]


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with SecuredKafka(tmp_path_factory.mktemp("secured"), PLAIN_USERS) as cluster:
        cluster.documented = cluster.grant_as_documented()
        yield cluster


@pytest.fixture
def endpoint(broker):
    with TokenEndpoint(broker.identity, SECRET) as server:
        yield server


def side_by_side(check, cases):
    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(check, cases))


def posts(windows):
    """Enough in each ten-minute window to move a partition's clock there, which closes the window before."""
    times = [1709287200 + 600 * window + second for window in windows for second in range(100)]
    return [json.dumps({"id": time, "created_at": time, "text": "ferry storm"}) for time in times]


def tls(broker, listener, **more):
    return {
        "at": broker.at(listener),
        "security_protocol": "SSL",
        "ssl_ca_location": broker.authority.certificate,
    } | more


def password(broker, user, mechanism="PLAIN"):
    login = {"sasl_mechanism": mechanism, "sasl_username": user, "sasl_password": PASSWORD}
    return tls(broker, "PASSWORD", security_protocol="SASL_SSL", **login)


def certificate(broker, file, listener="MUTUAL"):
    return tls(broker, listener, ssl_certificate_location=file, ssl_key_location=file)


def oauth(broker, user, endpoint):
    client = {"method": "oidc", "token_endpoint_url": endpoint.url, "client_id": user, "client_secret": SECRET}
    login = {f"sasl_oauthbearer_{key}": value for key, value in (client | {"scope": "kafka profile"}).items()}
    login |= {"sasl_mechanism": "OAUTHBEARER", "https_ca_location": broker.authority.certificate}
    return tls(broker, "TOKEN", security_protocol="SASL_SSL", **login)


def without(login, *names):
    return {name: value for name, value in login.items() if name not in names}


class Job:
    """The documented job under names of its own: `feeder-NAME` fills `posts-NAME`, and `fitstream-NAME` reads it."""

    def __init__(self, binary, broker, folder, name, lacking=None):
        self.binary, self.broker, self.folder, self.name = binary, broker, folder / name, name
        self.user, self.posts, self.clusters = f"fitstream-{name}", f"posts-{name}", f"clusters-{name}"
        self.folder.mkdir()
        broker.grant([copied(acl, f"-{name}") for acl in broker.documented if acl is not lacking])

    def start(self, name, login, *arguments, before=()):
        environment = {f"FITSTREAM_SOURCE__KAFKA__{key.upper()}": str(it) for key, it in without(login, "at").items()}
        source = settings(source__brokers=login["at"], source__topic=self.posts)
        command = [*before, self.binary, "-v", *arguments, "--kind", "posts", *source]
        return Process(command, self.folder, name, environment)

    def produce(self, login):
        (self.folder / "posts.jsonl").write_text("\n".join(posts([0, 1, 2])))
        return self.start("produce", login, "produce", "posts.jsonl", "--partitions", 1)

    def send(self, windows):
        if not self.broker.partitions(self.posts):
            self.broker.create(self.posts, 1)
        self.broker.send(self.posts, [(0, post) for post in posts(windows)])

    def run(self, login, *more, name="run", writes=True, **options):
        window = settings(window__size="10m", window__slide="10m", window__lateness="0s", window__idle="1h")
        output = settings(output__topic=self.clusters, output__kafka__compression__type="zstd") if writes else []
        return self.start(name, login, "run", *window, *output, *settings(metrics__listen="off"), *more, **options)

    def published(self):
        return [it.key() for it in self.broker.messages(self.clusters)] if self.broker.partitions(self.clusters) else []

    def wait_for_windows(self, run, count):
        run.until(lambda: len(set(self.published())) >= count, pause=0.5)


def ends(process, status, *words, secrets=()):
    with process:
        wait_until(process.log, lambda: process.child.poll() is not None)
    log = process.log()
    assert process.child.returncode == status, log
    assert all(word in log.splitlines()[-1] for word in words), (words, log)
    assert not any(secret in log for secret in (PASSWORD, SECRET, WRONG, *secrets)), log


def test_each_login_does_the_whole_job_with_the_documented_acls(binary, broker, endpoint, tmp_path):
    def scram(user, mechanism):
        broker.add_scram_user(user, mechanism)
        return password(broker, user, mechanism)

    logins = {
        "plain": lambda user: password(broker, user),
        "scram256": lambda user: scram(user, "SCRAM-SHA-256"),
        "scram512": lambda user: scram(user, "SCRAM-SHA-512"),
        "certificate": lambda user: certificate(broker, broker.authority.issue(user)),
        "oauth": lambda user: oauth(broker, user, endpoint),
    }

    def check(name):
        feeder, reader = logins[name](f"feeder-{name}"), logins[name](f"fitstream-{name}")
        job = Job(binary, broker, tmp_path, name)
        ends(job.produce(feeder), 0)
        with job.run(reader) as run:
            job.wait_for_windows(run, 2)
            run.stop()
        ends(run, 0, secrets=endpoint.tokens)
        ends(job.start("check", reader, "check", "--connect", *settings(output__topic=job.clusters)), 0)
        stored = b"".join(file.read_bytes() for file in (job.folder / "out").rglob("*") if file.is_file())
        assert not any(secret.encode() in stored for secret in (PASSWORD, SECRET, *endpoint.tokens))

    side_by_side(check, logins)


def test_each_documented_acl_is_needed(binary, broker, tmp_path):
    def check(number):
        acl = broker.documented[number]
        job = Job(binary, broker, tmp_path, str(number), lacking=acl)
        if acl.principal == "User:feeder":
            process = job.produce(password(broker, f"feeder-{number}"))
        else:
            job.send([0, 1, 2])
            # Write can be judged only on a topic that exists.
            if acl.operation == AclOperation.WRITE:
                broker.create(job.clusters, 1)
            checking = ["check", "--connect", *settings(output__topic=job.clusters)]
            ends(job.start("check", password(broker, job.user), *checking), 1, "no permission", f"`{acl.name}")
            process = job.run(password(broker, job.user))
        ends(process, 1, "no permission", f"`{acl.name}")

    assert len(broker.documented) == 6
    side_by_side(check, range(6))


def test_check_creates_no_topic_and_a_scheduled_run_needs_no_right_to_its_group(binary, broker, tmp_path):
    [of_group] = [acl for acl in broker.documented if acl.restype == ResourceType.GROUP]
    job = Job(binary, broker, tmp_path, "looker", lacking=of_group)
    broker.create(job.posts, 4)
    job.send([0])
    login, checking = password(broker, job.user), ["check", "--connect", *settings(output__topic=job.clusters)]
    ends(job.start("alone", login, *checking, *settings(source__elect="false")), 0)
    assert "a run will create it" in (job.folder / "alone.log").read_text() and not broker.partitions(job.clusters)

    sharded = job.run(login, "--until-end", *settings(source__shard="partition"), writes=False)
    ends(sharded, 0)
    [warning] = [line for line in sharded.log().splitlines() if line.startswith("warning")]
    assert "no permission for the consumer group" in warning

    # To see the group is not enough to join it.
    seen = (of_group.restype, of_group.name, of_group.resource_pattern_type)
    broker.grant([AclBinding(*seen, f"User:{job.user}", "*", AclOperation.DESCRIBE, of_group.permission_type)])
    ends(job.start("check", login, *checking, "--output", "other"), 1, "no permission for the consumer group")


def test_each_wrong_credential_ends_a_live_run_with_its_cause(binary, broker, endpoint, tmp_path):
    job = Job(binary, broker, tmp_path, "shared")
    job.send([0])
    user, own = job.user, broker.authority.issue(job.user)
    broker.add_scram_user(user, "SCRAM-SHA-256")
    broker.add_scram_user(user, "SCRAM-SHA-512")
    openssl(tmp_path, "pkey", "-in", own, "-aes256", "-passout", f"pass:{PASSWORD}", "-out", "locked.key")
    openssl(tmp_path, "pkcs12", "-export", "-in", own, "-passout", f"pass:{PASSWORD}", "-out", "store.p12")
    plain, mutual, token = password(broker, user), certificate(broker, own), oauth(broker, user, endpoint)
    wrong, refused = {"sasl_password": WRONG}, ["authentication failed", "source.kafka.sasl.password"]
    locked = mutual | {"ssl_key_location": tmp_path / "locked.key"}
    store = tls(broker, "MUTUAL", ssl_keystore_location=tmp_path / "store.p12")
    stranger, expired = broker.stranger.issue(user), broker.authority.issue("expired", expired=True)
    cases = [
        (plain | wrong, 1, *refused),
        (password(broker, user, "SCRAM-SHA-256") | wrong, 1, *refused),
        (password(broker, user, "SCRAM-SHA-512") | wrong, 1, *refused),
        (plain | {"at": broker.at("TOKEN")}, 1, "sasl.mechanism", "it takes OAUTHBEARER"),
        (tls(broker, "MUTUAL"), 1, "requires a client certificate", "ssl.certificate.location"),
        (certificate(broker, stranger), 1, "does not trust the issuer", "ssl.certificate.location"),
        (certificate(broker, expired), 1, "client certificate", "has expired", "ssl.certificate.location"),
        (locked | {"ssl_key_password": WRONG}, 2, "ssl.key.password", "wrong"),
        (store | {"ssl_keystore_password": WRONG}, 2, "ssl.keystore.password", "wrong"),
        (mutual | {"ssl_key_location": stranger}, 2, "ssl.key.location", "not the key of"),
        (mutual | {"ssl_certificate_location": "absent.pem"}, 2, "ssl.certificate.location", "No such file"),
        (token | {"sasl_oauthbearer_client_secret": WRONG}, 1, "invalid_client", "sasl.oauthbearer.client.secret"),
        (token | {"sasl_oauthbearer_scope": "mail"}, 1, "authentication failed", "sasl.oauthbearer.scope"),
        (without(token, "https_ca_location"), 1, "token endpoint", "not accepted", "https.ca.location"),
        (without(token, "sasl_oauthbearer_client_secret"), 2, "sasl.oauthbearer.client.secret", "is needed"),
        ({"at": broker.at("PASSWORD")}, 1, "expects TLS", "security.protocol"),
        ({"at": broker.at("CLEAR")}, 1, "expects a SASL login", "security.protocol", "SASL_PLAINTEXT"),
        (tls(broker, "PASSWORD"), 1, "expects a SASL login", "security.protocol", "SASL_SSL"),
        (plain | {"at": broker.at("CLEAR")}, 1, "does not use TLS", "security.protocol", "SASL_PLAINTEXT"),
        (plain | mutual | {"security_protocol": "SASL_SSL"}, 1, "takes no SASL login", "set it to SSL"),
        (tls(broker, "EXPIRED"), 1, "certificate of the broker", "has expired"),
        (tls(broker, "MISNAMED"), 1, "is for another name", "ssl.endpoint.identification.algorithm"),
        (without(plain, "ssl_ca_location"), 1, "is not trusted", "ssl.ca.location"),
    ]

    def check(number):
        login, *expected = cases[number]
        ends(job.run(login, name=f"run-{number}", writes=False), *expected, secrets=endpoint.tokens)

    side_by_side(check, range(len(cases)))
    writer = job.run(plain, *settings(output__kafka__sasl__password=WRONG))
    ends(writer, 1, "cannot write", "source.kafka.sasl.username and output.kafka.sasl.password")
    # Each is a case from above, with what its message advises.
    mended = [
        locked | {"ssl_key_password": PASSWORD},
        store | {"ssl_keystore_password": PASSWORD},
        tls(broker, "MUTUAL", ssl_certificate_location=own, ssl_key_location=own),
        plain | mutual | {"security_protocol": "SSL"},
        plain | {"at": broker.at("CLEAR"), "security_protocol": "SASL_PLAINTEXT"},
        plain | {"at": broker.at("PASSWORD"), "security_protocol": "SASL_SSL"},
        without(plain, "ssl_ca_location") | {"ssl_ca_location": broker.authority.certificate},
        tls(broker, "MISNAMED", ssl_endpoint_identification_algorithm="none"),
    ]

    def check_mended(number):
        ends(
            job.run(mended[number], "--until-end", f"--output=right-{number}", name=f"right-{number}", writes=False), 0
        )

    side_by_side(check_mended, range(len(mended)))


def test_the_systems_authorities_are_trusted_for_broker_and_endpoint(binary, broker, endpoint, tmp_path):
    job = Job(binary, broker, tmp_path, "system")
    job.send([0])
    login = without(oauth(broker, job.user, endpoint), "ssl_ca_location", "https_ca_location")
    (tmp_path / "certs").mkdir()
    (tmp_path / "certs/ca-certificates.crt").write_text(broker.authority.certificate.read_text())
    # The mount is seen by this one process alone.
    mounting = f'mount --bind {tmp_path}/certs /etc/ssl/certs && exec "$@"'
    ends(job.run(login, "--until-end", before=["unshare", "--map-root-user", "--mount", "sh", "-c", mounting, "sh"]), 0)
    ends(job.run(login, "--until-end", before=["env", f"SSL_CERT_FILE={broker.authority.certificate}"]), 0)


def test_a_live_run_outlives_its_tokens_and_an_outage_of_their_endpoint(binary, broker, endpoint, tmp_path):
    job = Job(binary, broker, tmp_path, "renewal")
    job.send([0, 1])
    endpoint.lifetime, endpoint.away = 4, True
    with job.run(oauth(broker, job.user, endpoint)) as run:
        run.until_logged("503 Service Unavailable")
        endpoint.away = False
        job.wait_for_windows(run, 1)

        endpoint.outlive_the_tokens()
        job.send([2])
        job.wait_for_windows(run, 2)

        endpoint.away, before = True, len(run.log())
        wait_until(run.log, lambda: "warning: cannot read" in run.log()[before:])
        job.send([3])
        endpoint.away = False
        job.wait_for_windows(run, 3)

        endpoint.secret = "revoked"
        ends(run, 1, "invalid_client", secrets=endpoint.tokens)
    assert len(job.published()) == 3


def test_extensions_go_to_the_broker_and_unsigned_test_tokens_need_no_endpoint(binary, broker, endpoint, tmp_path):
    job = Job(binary, broker, tmp_path, "extensions")
    job.send([0])
    clear, heard = {"at": broker.at("CLEAR"), "security_protocol": "SASL_PLAINTEXT"}, bytearray()

    def pump(source, target):
        while chunk := source.recv(1 << 16):
            heard.extend(chunk)
            target.sendall(chunk)

    def relay():
        while True:
            ends = listener.accept()[0], socket.create_connection(("127.0.0.1", broker.ports["CLEAR"]))
            for pair in (ends, ends[::-1]):
                in_background(pump, *pair)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        in_background(relay)
        tapped = {"at": f"127.0.0.1:{listener.getsockname()[1]}"}
        extensions = {"sasl_oauthbearer_extensions": "logicalCluster=lkc-1, identityPoolId=pool-1"}
        ends(job.run(oauth(broker, job.user, endpoint) | clear | tapped | extensions, "--until-end"), 0)
    assert b"\x01logicalCluster=lkc-1\x01identityPoolId=pool-1\x01" in heard

    unsigned = {"sasl_mechanism": "OAUTHBEARER", "enable_sasl_oauthbearer_unsecure_jwt": "true"}
    ends(job.run(clear | unsigned | {"sasl_oauthbearer_config": f"principal={job.user} scope=kafka"}, "--until-end"), 0)


def in_background(work, *arguments):
    def until_its_socket_closes():
        with contextlib.suppress(OSError):
            work(*arguments)

    threading.Thread(target=until_its_socket_closes, daemon=True).start()


def test_a_renewed_certificate_is_used_and_an_old_one_ends_the_run(binary, broker, tmp_path):
    """The listener comes back from a restart trusting another authority, which ends the old certificates at once."""
    renewed, stale, writer = jobs = [Job(binary, broker, tmp_path, name) for name in ("renewed", "stale", "writer")]
    files = {job: broker.stranger.issue(job.user) for job in jobs}
    logins = {job: certificate(broker, files[job], "RENEWAL") for job in jobs}
    # This run reads with a password, so its certificate is the output's alone.
    own = settings(**{f"output.kafka.{key.replace('_', '.')}": it for key, it in without(logins[writer], "at").items()})
    own += settings(output__brokers=broker.at("RENEWAL"))
    for job in jobs:
        job.send([0, 1])
    with (
        renewed.run(logins[renewed], name="first") as first,
        renewed.run(logins[renewed], name="second") as second,
        stale.run(logins[stale]) as doomed,
        writer.run(password(broker, writer.user), *own) as writing,
    ):
        for job, run in zip(jobs, (first, doomed, writing), strict=True):
            job.wait_for_windows(run, 1)
        wait_until(second.log, lambda: "standing by" in first.log() + second.log())

        for job in (renewed, writer):
            files[job].write_text(broker.authority.issue(job.user).read_text())
        broker.renewal_trusts.write_text(broker.authority.certificate.read_text())
        broker.restart()
        for job in (renewed, writer):
            job.send([2])
        for run in (first, second):
            run.until_logged("connecting again with the new ones")
        renewed.wait_for_windows(first, 2)
        writer.wait_for_windows(writing, 2)
        ends(doomed, 1, "does not trust the issuer", "ssl.certificate.location")
