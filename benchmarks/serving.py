"""Servers on loopback as contestants, with the clients that load them."""

import itertools
import json
import os
import select
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks import race
from benchmarks.contest import HTTP, Contestant, Player, Turn, Work
from benchmarks.models import MINILM, MINILM_EXPORT
from benchmarks.store import overlay
from benchmarks.tasks import TASKS, Task
from benchmarks.timing import peak_megabytes, total_seconds

# In bulk. Otherwise there is one.
CLIENTS = 32
INFINITY = "infinity-emb"


def _request(route: str, content: Any) -> bytes:
    is_image = isinstance(content, bytes)
    body = content if is_image else json.dumps(content).encode()
    head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    head += f"Content-Type: {'image/jpeg' if is_image else 'application/json'}\r\n\r\n"
    return head.encode() + body


def _is_whole(reply: bytes) -> bool:
    start = reply.find(b"content-length: ") + 16
    end = reply.find(b"\r\n\r\n")
    return end > 0 and len(reply) == end + 4 + int(reply[start : reply.find(b"\r", start)])


def _content(reply: bytes) -> Any:
    if not reply.startswith(b"HTTP/1.1 200"):
        raise RuntimeError(f"the server answered {reply.decode()}")
    return json.loads(reply.partition(b"\r\n\r\n")[2])


def _load(port: int, requests: list[bytes], clients: int) -> tuple[float, list[float], list[bytes]]:
    """The seconds of all requests and of each, and the replies.

    Each client sends its next request when it has the last one's reply. They share the server's
    cores, so they are plain sockets, and nothing is parsed.
    """
    unsent = enumerate(requests)
    replies, times = [b""] * len(requests), [0.0] * len(requests)
    waiting: dict[int, int] = {}
    with ExitStack() as stack:
        poller = stack.enter_context(select.epoll())

        def send(client: int) -> None:
            for index, request in itertools.islice(unsent, 1):
                waiting[client], times[index] = index, time.perf_counter()
                os.write(client, request)

        sockets = [socket.create_connection(("127.0.0.1", port)) for _ in range(clients)]
        for each in sockets:
            poller.register(stack.enter_context(each), select.EPOLLIN)
        start = time.perf_counter()
        for each in sockets:
            send(each.fileno())
        while waiting:
            for client, _ in poller.poll():
                part = os.read(client, 65536)
                if not part:
                    raise ConnectionError("the server closed a connection")
                index = waiting[client]
                replies[index] += part
                if _is_whole(replies[index]):
                    times[index] = time.perf_counter() - times[index]
                    del waiting[client]
                    send(client)
        return time.perf_counter() - start, times, replies


def _is_ready(port: int) -> bool:
    try:
        _, _, [reply] = _load(port, [b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"], 1)
    except ConnectionError:
        return False
    return reply.startswith(b"HTTP/1.1 200")


def start(command: Sequence[str | Path], task: Task) -> Player:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = [*command, "--host", "127.0.0.1", "--port", str(port)]
    with tempfile.TemporaryFile("w+") as log:
        server = race.resources.enter_context(subprocess.Popen(arguments, stdout=log, stderr=log))
        race.resources.callback(server.kill)
        while not _is_ready(port):
            if server.poll() is not None:
                log.seek(0)
                raise RuntimeError(f"{command[0]} did not start:\n{log.read()}")
            time.sleep(0.1)

    def play(work: Work) -> Turn:
        requests = [_request(*task.request(one)) for one in work.inputs]
        seconds, times, replies = _load(port, requests, CLIENTS if work.bulk else 1)
        outputs = [task.ours(task.in_reply(_content(reply))) for reply in replies]
        seconds = seconds if work.bulk else total_seconds(work, times)
        return Turn(seconds, outputs[:: work.step], peak_megabytes(server.pid))

    return play


def _start_infinity(program: Path, graph: str) -> Player:
    """Its ONNX Runtime engine. Its PyTorch engine is slower."""
    from huggingface_hub import hf_hub_download, snapshot_download

    home = race.resources.enter_context(tempfile.TemporaryDirectory())
    # Of several ONNX files it would choose for itself, so its folder gets only one.
    folder = Path(home, "model")
    files = snapshot_download(MINILM.name, allow_patterns=["*.json"])
    shutil.copytree(files, folder, ignore=shutil.ignore_patterns("onnx", "openvino"))
    shutil.copy(hf_hub_download(MINILM_EXPORT, f"onnx/{graph}"), folder)
    os.environ.update(HF_HOME=home, INFINITY_HOME=home, HF_HUB_OFFLINE="1", DO_NOT_TRACK="1")
    command: list[str | Path] = [program, "v2", "--model-id", folder, "--served-model-name", "m"]
    command += ["--engine", "optimum", "--device", "cpu", "--pooling-method", "mean"]
    command += ["--no-bettertransformer", "--no-model-warmup", "--log-level", "error"]
    # With half of the clients in a batch, it can fill one while it runs another.
    return start([*command, "--batch-size", str(CLIENTS // 2)], TASKS[MINILM.task])


def infinity(precision: str) -> Contestant:
    """It serves MiniLM."""
    graph = {"fp32": "model.onnx", "int8": "model_quantized.onnx"}[precision]
    program = overlay("infinity") / "bin/infinity_emb"
    return Contestant(INFINITY, precision, _start_infinity, (program, graph), HTTP)
