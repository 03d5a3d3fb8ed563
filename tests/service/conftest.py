import uuid

import pytest

from ebbtide import Memory, Store
from ebbtide.store.tokens import Tokens
from tests.service.running import Service

BODY_LIMIT = 200_000


@pytest.fixture(scope="package")
def served_store(server_url):
    with Store(server_url, namespace=f"test-{uuid.uuid4().hex}") as store:
        yield store


@pytest.fixture(scope="package")
def tokens(served_store):
    return Tokens(served_store)


@pytest.fixture(scope="package")
def service(server_url, served_store):
    options = ("--workers", 2, "--max-body-bytes", BODY_LIMIT)
    with Service(server_url, *options, namespace=served_store.namespace) as running:
        running.body_limit = BODY_LIMIT
        yield running


class Bank:
    """A new bank with its token. Calling it makes a call that must succeed."""

    def __init__(self, service, store):
        self.service, self.name = service, f"bank-{uuid.uuid4().hex}"
        self.token = Tokens(store).create(bank=self.name)[0]
        self.memory = Memory(self.name, store=store)

    def post(self, call, /, **arguments):
        return self.service.post(self.token, self.name, call, **arguments)

    def __call__(self, call, /, **arguments):
        reply = self.post(call, **arguments)
        assert reply.status == 200, reply.body
        return reply.json


@pytest.fixture
def bank(service, served_store):
    return Bank(service, served_store)
