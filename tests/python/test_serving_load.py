"""Access, connections, the queue and shutdown."""

import json
import random
import resource
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from benchmarks import data
from served import Server, receive, wait_until

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
# Half a second of work.
LONG = {"inputs": ["the harbour " * 120] * 64}


@pytest.fixture(scope="module")
def server():
    with Server(MINILM, "--max-body", 1, "--allow-host", "models.example") as started:
        yield started


def test_another_address_needs_a_key_or_a_flag(monkeypatch):
    monkeypatch.delenv("INGOT_API_KEY", raising=False)
    command = ["ingot", "serve", MINILM, "--host", "0.0.0.0", "--port", "0"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)
    assert (done.returncode, "INGOT_API_KEY" in done.stderr) == (2, True)


def test_the_key():
    with Server(f"m={MINILM}", "--accept-token-ids", key="secret") as server:
        assert server.url.startswith("http://127.0.0.1:")
        for wrong in ["", "Bearer ", "Bearer secre", "Bearer secreT", "secret"]:
            assert server.call("/embed", {"inputs": "a"}, authorization=wrong).status == 401
        for path in ["/status", "/list_results", "/v1/models", "/models/m/health"]:
            assert server.call(path).status == 401
        for path in ["/health", "/metrics", "/v2/health/ready"]:
            server.ok(path)
        right = {"authorization": "Bearer secret"}
        replies = [server.ok("/embeddings", {"input": x}, **right) for x in ["a", [101, 1037, 102]]]
        assert replies[0] == replies[1]
        assert server.call("/embeddings", {"input": "a", "model": "x"}, **right).status == 404


def test_other_sites_are_refused(server):
    for headers, status in [
        ({"host": "site.example"}, 403),
        ({"host": "localhost.site.example"}, 403),
        ({"origin": "https://site.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": server.url}, 200),
        ({"host": "LOCALHOST:80"}, 200),
        ({"host": "models.example", "origin": "https://models.example"}, 200),
    ]:
        assert server.call("/embed", {"inputs": "a"}, **headers).status == status, headers


def test_http(server):
    body = b'{"inputs": "a"}'
    head = b"POST /embed HTTP/1.1\r\nHost: localhost\r\n"
    sized = head + b"Content-Length: %d\r\n" % len(body)
    chunks = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    last = b"HEAD /status HTTP/1.1\r\nConnection: close\r\n\r\n"
    for piece in [1, 1000]:
        with server.connect() as client:
            stream = sized + b"\r\n" + body + head + chunks + last
            for at in range(0, len(stream), piece):
                client.sendall(stream[at : at + piece])
            replies = client.makefile("rb").read()
            assert (replies.count(b"HTTP/1.1 200"), replies[-4:]) == (3, b"\r\n\r\n")
    for request, status in [
        (sized + b"Expect: 100-continue\r\n\r\n", b"100"),
        (b"not HTTP\r\n\r\n", b"400"),
        (head + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", b"400"),
        (head + b"X: " + b"x" * 20000, b"431"),
    ]:
        with server.connect() as client:
            client.sendall(request)
            assert client.recv(100).split()[1] == status
    assert server.call("/embed", {"inputs": "a" * 2**22}).status == 413


def test_idle_connections_cost_nothing(server):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as stack:
        for i in range(1000):
            stack.enter_context(server.connect()).sendall(b"POST /embed HTTP/1.1\r\n" * (i % 2))
        server.ok("/health")
        server.ok("/embed", {"inputs": "a"})
        time.sleep(0.2)
        before = server.cpu_seconds()
        time.sleep(1)
        assert server.cpu_seconds() - before < 0.005


def test_requests_share_batches_but_not_faults(server):
    texts = data.sentences()[:200]
    expected = server.ok("/embed", {"inputs": texts})
    batches = server.metric("te_batch_next_size_count")
    blocker = server.send("/embed", {"inputs": LONG["inputs"][:32], "normalize": False})
    sent = [server.send("/embed", {"inputs": text}) for text in texts[:100]]
    bad = server.send("/embed", {"inputs": [-1]})
    sent += [server.send("/embed", {"inputs": text}) for text in texts[100:]]
    assert [receive(each).body[0] for each in sent] == expected
    assert (receive(bad).status, receive(blocker).status) == (422, 200)
    assert server.metric("te_batch_next_size_count") - batches < 32 + len(texts) * 0.75


def test_a_long_request_lets_short_ones_by_and_ends_with_its_client(server):
    done = server.metric("te_batch_next_size_sum")
    long = server.send("/embed", {"inputs": ["the harbour " * 40] * 2048})
    wait_until(lambda: server.metric("te_queue_size") == 1)
    server.ok("/embed", {"inputs": "a"})
    assert server.metric("te_queue_size") == 1
    long.close()
    wait_until(lambda: server.metric('te_request_failure{err="abandoned"}') == 1)
    assert server.metric("te_batch_next_size_sum") - done < 2048


def test_a_full_queue_and_shutdown():
    with Server(MINILM, "--max-queue", 2) as server:
        accepted = [server.send("/embed", LONG) for _ in range(2)]
        wait_until(lambda: server.metric("te_queue_size") == 2)
        refused = server.call("/embed", {"inputs": "a"})
        assert (refused.status, refused.headers["retry-after"]) == (429, "1")
        with server.connect() as idle:
            server.ok("/health")
            server.process.terminate()
            assert [len(receive(each).body) for each in accepted] == [64, 64]
            assert idle.recv(1) == b""
        server.process.wait(30)


@pytest.mark.slow
def test_five_minutes_of_overload():
    texts = data.sentences()[:640]
    groups = [texts[i : i + 16] for i in range(0, len(texts), 16)]
    bodies = [json.dumps({"inputs": group, "dimensions": 8}).encode() for group in groups]
    head = b"POST /embed HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"

    def visit(seed):
        chance = random.Random(seed)
        index = chance.randrange(len(bodies))
        body = bodies[index]
        kind = chance.choices(["whole", "cut", "altered", "dropped", "health"], [16, 1, 1, 1, 1])[0]
        if kind == "dropped":
            with server.connect() as client:
                whole = head % len(body) + body
                client.sendall(chance.choice([whole, whole[: chance.randrange(len(whole))]]))
            return kind, 0
        at = chance.randrange(len(body))
        if kind == "cut":
            body = body[:at]
        if kind == "altered":
            body = body[:at] + chance.randbytes(1) + body[at + 1 :]
        reply = server.call("/health") if kind == "health" else server.call("/embed", body)
        if kind == "whole" and reply.status == 200 and reply.body != expected[index]:
            return "wrong", 200
        return kind, reply.status

    with Server(MINILM, "--max-queue", 64) as server, ThreadPoolExecutor(128) as clients:
        expected = [server.ok("/embed", body) for body in bodies]
        start = time.monotonic()
        list(clients.map(lambda body: server.ok("/embed", body), bodies))
        # Four in five requests are whole.
        rate = 2 * len(bodies) / (time.monotonic() - start) * 1.25
        outcomes, memory, visits = Counter(), [], []
        start = time.monotonic()
        for turn in range(int(300 * rate)):
            time.sleep(max(0, start + turn / rate - time.monotonic()))
            visits.append(clients.submit(visit, turn))
            if len(visits) > 10 * rate:
                outcomes.update(each.result() for each in visits[:-256])
                del visits[:-256]
                memory.append(server.megabytes())
        outcomes.update(each.result() for each in visits)
    print(f"{rate:.0f} requests a second: {outcomes}; MiB: {[round(each) for each in memory]}")
    allowed = {("whole", 200), ("whole", 429), ("cut", 400), ("dropped", 0), ("health", 200)}
    assert set(outcomes) <= allowed | {("altered", status) for status in (200, 400, 422, 429)}
    assert min(outcomes["whole", 200], outcomes["whole", 429]) > outcomes.total() / 10
    assert max(memory[len(memory) // 2 :]) < max(memory[: len(memory) // 4]) * 1.05
