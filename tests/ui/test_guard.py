"""Who may reach the pages."""

import pytest

from ebbtide.ui.app import MAX_FORM_BYTES
from tests.inspection import dump


def test_every_path_needs_the_token(site, told):
    near = site.root[:-2] + ("x/" if site.root[-2] != "x" else "y/")
    for root in ("/", near, site.root[:-2] + "/", site.root[:-1] + "x/", "/%C3%A9/"):
        for path in ("", "bank?bank=harbour-api", "static/ui.css", "simulator"):
            reply = site.get(root + path)
            assert reply.status == 403 and "ebbtide ui" in reply.html
            assert "harbour" not in reply.html and site.root not in reply.html
    assert site.get("").status == site.get("static/ui.css").status == 200
    assert site.get(site.root[:-1]).headers["Location"] == site.url


def test_only_its_own_host_is_served(site):
    port = site.host.partition(":")[2]
    for host in (f"example.test:{port}", "127.0.0.1", "127.0.0.1:1", f"localhost.test:{port}", ""):
        assert site.get("", headers={"Host": host}).status == 403
    assert site.get("", headers={"Host": f"localhost:{port}"}).status == 200


def test_another_origin_can_neither_read_nor_write(site, told, store):
    memory, ids = told
    target, before = {"bank": memory.bank, "id": ids["staging"]}, dump(store)
    for origin in ("http://example.test", "null", "http://127.0.0.1:1", f"https://{site.host}", ""):
        assert site.post("forget", headers={"Origin": origin}, **target).status == 403
        assert site.get("entry", headers={"Origin": origin}, **target).status == 403
    assert site.get("entry/forget", **target).status == 405
    assert dump(store) == before
    assert site.post("forget", headers={"Origin": f"http://{site.host}"}, **target).status == 200


@pytest.mark.parametrize("path", ["", "static/ui.js", "nowhere", "/refused"])
def test_every_reply_has_the_policy_and_no_cookie(site, path):
    headers = site.get(path).headers
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert not any(loose in policy for loose in ("unsafe", "*", "http", "data:"))
    assert headers.get_all("Cache-Control") == ["no-store"]
    assert headers["Referrer-Policy"] == "strict-origin"
    assert "Set-Cookie" not in headers


def test_a_fault_is_logged_without_the_token(site, store, monkeypatch, caplog):
    monkeypatch.setattr(store, "banks", lambda: 1 / 0)
    reply = site.get("")
    assert reply.status == 500 and "ZeroDivisionError" not in reply.html
    assert "ZeroDivisionError" in caplog.text and site.root.strip("/") not in caplog.text


def test_a_body_past_the_limit_changes_nothing(site, memory):
    target = {"bank": "alice", "id": memory.remember("Lunch is at noon.").ids[0]}
    declared = {"Content-Length": str(MAX_FORM_BYTES + 1)}
    assert site.send("POST", "entry/forget", None, declared, **target).status == 413
    in_chunks = iter([b"x" * (MAX_FORM_BYTES + 1)])
    assert site.send("POST", "entry/forget", in_chunks, **target).status == 413
    assert len(memory) == 1
