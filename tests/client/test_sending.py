"""Uploads in batches, and retries, with the real server behind a link that can fail."""

import os
import socket

import httpx
import pytest

import likethese
from likethese import Client, Upload, _http, _uploads
from tests.app.pictures import noise, picture

XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"/></rdf:RDF></x:xmpmeta>"""


class Link(httpx.HTTPTransport):
    """Each of `faults` befalls one request: a reply in the server's place, or a lost one."""

    def __init__(self):
        super().__init__()
        self.faults, self.requests, self.pauses = [], [], []

    def handle_request(self, request):
        self.requests.append(request)
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, httpx.Response):
            return fault
        response = super().handle_request(request)
        if fault is None:
            return response
        content = response.read()

        def cut_short():
            yield content[:10]
            raise fault("lost")

        return httpx.Response(response.status_code, content=cut_short())


@pytest.fixture
def link(monkeypatch):
    link = Link()
    monkeypatch.setattr(_http, "sleep", link.pauses.append)
    return link


@pytest.fixture
def client(server, link):
    with Client(server.url, server.key, transport=link, retries=3) as client:
        yield client


def test_each_bad_file_fails_alone_and_in_its_place(shop, tmp_path, capsys):
    odd = tmp_path / os.fsdecode(b"caf\xe9.png")
    odd.write_bytes(noise(0))
    given = [
        (odd, "added"),
        (tmp_path / "absent.jpg", "No such file"),
        (b"a note", "not a picture"),
        (Upload(noise(1), metadata={"price": float("nan")}), "not JSON compliant"),
        (Upload(noise(2), external_id="a", tags=["own"], metadata={"n": 1}), "added"),
        (Upload(noise(3), external_id="x" * 300), "longer than the limit"),
        (Upload(noise(4), external_id="a", metadata={"n": 2}), "replaced"),
        (Upload(tmp_path), "not a file"),
        (str(odd), "duplicate"),
    ]
    outcomes = shop.upload([file for file, _ in given], tags="all", progress=True)
    for outcome, (_, phrase) in zip(outcomes, given, strict=True):
        assert phrase in (outcome.error or outcome.status)
    assert outcomes[0].name == "caf\\xe9.png"
    assert (shop.get("a").metadata, shop.count({"tags": ["all"]})) == ({"n": 2}, 2)
    assert "9/9" in (bar := capsys.readouterr().err) and "failed=5" in bar
    with pytest.raises(likethese.UploadError, match="tags"):
        shop.upload(noise(5), tags="x" * 300)


def test_batches_are_bounded_and_a_stop_says_how_far_it_came(shop, link, monkeypatch):
    taken = []
    files = (taken.append(n) or Upload(noise(n), name=f"{n}.png") for n in range(100))
    link.faults = [None, None, httpx.Response(507)]
    with pytest.raises(likethese.UploadError, match="after 8 files") as stopped:
        shop.upload(files, batch_size=4)
    assert [each.id for each in stopped.value.outcomes] == list(range(1, 9))
    assert stopped.value.__cause__.status == 507 and len(taken) < 16

    link.requests.clear()
    monkeypatch.setattr(_uploads, "_BATCH_BYTES", 2.5 * len(noise(0)))
    assert len(shop.upload(map(noise, range(6)))) == 6 and len(link.requests) == 3


def test_a_sidecar_goes_with_its_own_picture(shop, tmp_path):
    files = {"a/1.png": noise(1), "a/2.png": noise(2), "a/2.png.xmp": XMP, "b/2.png": noise(3)}
    for name, content in (files | {"a/.hidden.png": noise(4)}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    outcomes = shop.upload([tmp_path / name for name in files])
    assert [shop.get(each).rating for each in outcomes] == [None, 4, 4, None]
    outcomes = shop.upload(tmp_path, batch_size=2)
    assert [(each.name, each.error) for each in outcomes] == [(name, None) for name in files]


def test_a_change_whose_reply_is_lost_is_made_once(client, shop, link, tmp_path):
    def lost(call, *arguments, **options):
        link.faults = [httpx.ReadError, httpx.RemoteProtocolError]
        return call(*arguments, **options)

    (tmp_path / "a.png").write_bytes(noise(0))
    outcomes = lost(shop.upload, [tmp_path / "a.png", Upload(noise(1), external_id="b"), noise(2)])
    assert [each.id for each in outcomes] == [1, 2, 3] and shop.count() == 3
    session = lost(shop.start_session, like=picture("rocket"))
    assert len(list(shop.sessions())) == 1
    assert [lost(session.mark, each).round for each in (1, picture("coffee"))] == [1, 2]
    assert lost(session.undo).round == 1
    assert lost(shop.download, 1, tmp_path / "b.png").read_bytes() == noise(0)
    lost(session.delete)
    assert (
        shop.session(lost(shop.teach, "cups", like=picture("coffee")).session_id).round.round == 0
    )
    lost(shop.delete, ids=[1])
    lost(client.delete_collection, shop.name)
    assert lost(client.create_collection, shop.name).count() == 0


def test_what_may_not_be_repeated_is_not(shop, link):
    link.requests.clear()
    link.faults = [httpx.Response(429), httpx.ReadError]
    with pytest.raises(likethese.UnreachableError):
        shop.request("POST", "sessions", {"positives": [1]})
    link.faults = [httpx.ReadTimeout]
    with pytest.raises(likethese.UploadError):
        shop.upload(noise(0))
    link.faults = [httpx.Response(500)]
    with pytest.raises(likethese.RefusedError, match="500 Internal Server Error"):
        shop.count()
    assert len(link.requests) == 4


def test_pauses_grow_heed_the_server_and_end(shop, link):
    link.faults = [httpx.Response(429, headers={"Retry-After": "7"}), httpx.Response(503)]
    assert shop.count() == 0
    assert link.pauses[0] == 7 and 0.5 <= link.pauses[1] <= 1
    for far in ("3600", "Fri, 01 Jan 2100 00:00:00 GMT"):
        link.faults = [httpx.Response(503, headers={"Retry-After": far})]
        with pytest.raises(likethese.RefusedError):
            shop.count()

    link.pauses.clear()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = "http://{}:{}".format(*deaf.getsockname())
        with Client(url, retries=3) as nowhere, pytest.raises(likethese.UnreachableError):
            nowhere.request("POST", "sessions", {"text": "a rocket"})
    assert len(link.pauses) == 3 and link.pauses == sorted(link.pauses)


def test_a_key_for_loopback_is_not_sent_to_a_proxy(server, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", "http://{}:{}".format(*deaf.getsockname()))
        monkeypatch.setenv("no_proxy", "")
        with Client(server.url, server.key, retries=0) as client:
            assert client.stats().access == "write"
