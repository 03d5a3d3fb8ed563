"""A plain HTTP client, and a reader for the pages that it gets."""

import html
import re
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit


class Reply:
    def __init__(self, response):
        self.status, self.headers = response.status, response.headers
        self.html = response.read().decode()

    def part(self, id=None):
        """The whole page, or the section with that id."""
        return re.search(f'id="{id}".*?</section>', self.html, re.S)[0] if id else self.html

    def text(self, id=None):
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", self.part(id))).split())

    def ids(self, id=None):
        """Those of the entries that it lists, in order."""
        return re.findall(r'<a class="text"[^>]*[;?]id=(\w+)', self.part(id))

    def next(self):
        found = re.search('rel="next" href="([^"]*)"', self.html)
        return found and html.unescape(found[1])


class Client:
    """A path with a slash in front is sent as it is. Others go under the token."""

    def __init__(self, url):
        parts = urlsplit(url)
        self.url, self.host, self.root = url, parts.netloc, parts.path

    def send(self, method, path, body=None, headers=(), **query):
        path = path if path.startswith("/") else self.root + path
        with closing(HTTPConnection(self.host, timeout=60)) as connection:
            target = f"{path}?{urlencode(query)}" if query else path
            connection.request(method, target, body, dict(headers))
            return Reply(connection.getresponse())

    def get(self, path, **query):
        return self.send("GET", path, **query)

    def post(self, action, text=None, headers=(), **query):
        """Follows the redirect."""
        headers = {"Content-Type": "application/x-www-form-urlencoded", **dict(headers)}
        body = "" if text is None else urlencode({"text": text})
        reply = self.send("POST", f"entry/{action}", body, headers, **query)
        return self.get(reply.headers["Location"]) if reply.status == 303 else reply
