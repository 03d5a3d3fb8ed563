"""A real `ebbtide serve` and a plain client of it, for tests and benchmarks."""

import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlsplit

THIS_EBBTIDE = (sys.executable, "-m", "ebbtide")


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def failure(self):
        return self.status, self.json["error"]["code"]

    @property
    def message(self):
        return self.json["error"]["message"]


def path_of(bank, call):
    return f"/v1/banks/{quote(bank, safe='')}/{call}"


def headers_for(token):
    return {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}


def exchange(connection, method, path, body=None, headers=None):
    connection.request(method, path, body, headers or {})
    response = connection.getresponse()
    return Reply(response.status, response.headers, response.read())


class Service:
    """Listens on a free port of loopback, and is ready once it is made."""

    def __init__(self, redis_url, *options, namespace="ebbtide", ebbtide=THIS_EBBTIDE):
        self._ebbtide = ebbtide
        self._environment = os.environ | {"EBBTIDE_NAMESPACE": namespace}
        self._environment |= {"EBBTIDE_URL": redis_url} if redis_url else {}
        descriptor, name = tempfile.mkstemp(prefix="ebbtide-service-", suffix=".log")
        self._log = Path(name)
        with open(descriptor, "ab") as log:
            self.process = subprocess.Popen(
                [*ebbtide, "serve", "--port", "0", *map(str, options)],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.url = self.process.stdout.readline().strip()
        if not self.url:
            raise ChildProcessError(f"the service did not start:\n{self.log}")
        self.port = urlsplit(self.url).port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.process.terminate()
        self.process.communicate(timeout=60)
        self._log.unlink()

    @property
    def log(self):
        return self._log.read_text()

    @property
    def workers(self):
        """The process ids of all that have started, oldest first."""
        return [int(pid) for pid in re.findall(r"\[(\d+)\] INFO Application startup", self.log)]

    def new_token(self, *options):
        command = [*self._ebbtide, "token", "create", *options]
        done = subprocess.run(command, env=self._environment, capture_output=True, check=True)
        return done.stdout.decode().strip()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def request(self, method, path, body=None, headers=None):
        with closing(self.connect()) as connection:
            return exchange(connection, method, path, body, headers)

    def post(self, token, bank, call, /, **arguments):
        return self.request("POST", path_of(bank, call), json.dumps(arguments), headers_for(token))
