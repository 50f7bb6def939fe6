"""A broker with a listener for each way of logging in, on which a user may do only what an ACL allows."""

import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from brokers import Kafka, java
from confluent_kafka import admin
from credentials import Authority
from servers import wait_until

PAGE = Path(__file__).parents[2] / "docs/reference/security.md"
PASSWORD = "open+sesame/42"
MODULES = "org.apache.kafka.common.security"
LISTENERS = {
    "PASSWORD": "SASL_SSL",
    "CLEAR": "SASL_PLAINTEXT",
    "TOKEN": "SASL_SSL",
    "MUTUAL": "SSL",
    "RENEWAL": "SSL",
    "EXPIRED": "SSL",
    "MISNAMED": "SSL",
}


def listener(name, settings):
    return {f"listener.name.{name.lower()}.{key}": value for key, value in settings.items()}


class SecuredKafka(Kafka):
    """The tests themselves come in by the plain listener, where everybody is a super user."""

    def __init__(self, folder, plain_users):
        self.authority, self.stranger = Authority(folder / "company"), Authority(folder / "stranger")
        self.identity = self.authority.issue("broker")
        self.renewal_trusts = folder / "renewal.pem"
        self.renewal_trusts.write_text(self.stranger.certificate.read_text())
        users = " ".join(f'user_{user}="{PASSWORD}"' for user in plain_users)
        plain = {"plain.sasl.jaas.config": f"{MODULES}.plain.PlainLoginModule required {users};"}
        scram = {
            f"scram-sha-{bits}.sasl.jaas.config": f"{MODULES}.scram.ScramLoginModule required;" for bits in (256, 512)
        }
        checks = 'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka"'
        token = {"oauthbearer.sasl.jaas.config": f"{MODULES}.oauthbearer.OAuthBearerLoginModule required {checks};"}
        settings = {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            # With this, a connection must log in again before its token expires.
            "connections.max.reauth.ms": 3_600_000,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.identity,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.authority.certificate,
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            **listener("PASSWORD", {"sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512", **plain, **scram}),
            **listener("CLEAR", {"sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER", **plain, **token}),
            **listener("TOKEN", {"sasl.enabled.mechanisms": "OAUTHBEARER", **token}),
            **listener("MUTUAL", {"ssl.client.auth": "required"}),
            **listener("RENEWAL", {"ssl.client.auth": "required", "ssl.truststore.location": self.renewal_trusts}),
            **listener("EXPIRED", {"ssl.keystore.location": self.authority.issue("old", expired=True)}),
            **listener("MISNAMED", {"ssl.keystore.location": self.authority.issue("other", host="DNS:other.invalid")}),
        }
        super().__init__(folder, settings=settings, listeners=LISTENERS)

    def at(self, name):
        return f"127.0.0.1:{self.ports[name]}"

    def restart(self):
        node = self.brokers[0]
        node.child.terminate()
        node.child.wait(120)
        node.start()

    def add_scram_user(self, user, mechanism):
        kind = admin.ScramCredentialInfo(admin.ScramMechanism[mechanism.replace("-", "_")], 4096)
        wanted = admin.UserScramCredentialUpsertion(user, kind, PASSWORD.encode())
        self.admin.alter_user_scram_credentials([wanted])[user].result(60)

    def acls(self):
        anything = admin.AclBindingFilter(
            admin.ResourceType.ANY,
            None,
            admin.ResourcePatternType.ANY,
            None,
            None,
            admin.AclOperation.ANY,
            admin.AclPermissionType.ANY,
        )
        return self.admin.describe_acls(anything).result(60)

    def grant(self, acls):
        for granted in self.admin.create_acls(acls).values():
            granted.result(60)
        wait_until("the ACLs", lambda: set(acls) <= set(self.acls()))

    def grant_as_documented(self):
        """Runs the page's commands with Kafka's own tool, and returns the ACLs that they made."""
        text = PAGE.read_text().replace("\\\n", " ").replace("localhost:9092", self.address)
        commands = [shlex.split(line) for line in re.findall(r"^kafka-acls\.sh (.*)", text, re.MULTILINE)]

        def run(arguments):
            subprocess.run(java("org.apache.kafka.tools.AclCommand", *arguments), check=True, capture_output=True)

        with ThreadPoolExecutor() as pool:
            list(pool.map(run, commands))
        count = sum(arguments.count("--operation") for arguments in commands)
        wait_until("the ACLs", lambda: len(self.acls()) == count)
        return self.acls()


def copied(acl, suffix):
    """The same ACL for a user and a topic whose names end in `suffix`, so that tests do not meet."""
    name = acl.name + suffix if acl.restype == admin.ResourceType.TOPIC else acl.name
    rest = acl.host, acl.operation, acl.permission_type
    return admin.AclBinding(acl.restype, name, acl.resource_pattern_type, acl.principal + suffix, *rest)
