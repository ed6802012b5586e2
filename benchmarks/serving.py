"""`ingot serve` beside the library and infinity-emb, on OpenAI's embeddings route."""

import base64
import itertools
import json
import os
import select
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download, snapshot_download
from numpy.typing import NDArray

import ingot
from benchmarks import data

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
EXPORT = "Xenova/all-MiniLM-L6-v2"
CLIENTS = 32
ROUNDS = 3
# Half of the clients, so that it can fill one batch while it runs another.
INFINITY_BATCH = 16
# Its ONNX Runtime engine, with each file. Its PyTorch engine is slower.
INFINITY = {"infinity fp32": "model.onnx", "infinity int8": "model_quantized.onnx"}


def _request(text: str) -> bytes:
    body = json.dumps({"model": "m", "input": text, "encoding_format": "base64"}).encode()
    return (
        b"POST /embeddings HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
    )


def _is_whole(reply: bytes) -> bool:
    start = reply.find(b"content-length: ") + 16
    end = reply.find(b"\r\n\r\n")
    return end > 0 and len(reply) == end + 4 + int(reply[start : reply.find(b"\r", start)])


def load(port: int, texts: Sequence[str], clients: int) -> tuple[float, float, NDArray[np.float32]]:
    """Texts a second, the median seconds of a request, and the vectors.

    Each client sends its next text when it has the last one's reply. They share the server's
    cores, so they are plain sockets, and nothing is parsed until the end.
    """
    requests = enumerate([_request(text) for text in texts])
    replies, times = [b""] * len(texts), [0.0] * len(texts)
    waiting: dict[int, int] = {}
    with ExitStack() as stack:
        poller = stack.enter_context(select.epoll())

        def send(client: int) -> None:
            for index, request in itertools.islice(requests, 1):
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
                index = waiting[client]
                part = os.read(client, 16384)
                if not part:
                    raise ConnectionError("the server closed a connection")
                replies[index] += part
                if _is_whole(replies[index]):
                    times[index] = time.perf_counter() - times[index]
                    del waiting[client]
                    send(client)
        rate = len(texts) / (time.perf_counter() - start)
    found = [json.loads(reply.partition(b"\r\n\r\n")[2])["data"][0] for reply in replies]
    vectors = [np.frombuffer(base64.b64decode(each["embedding"]), np.float32) for each in found]
    return rate, statistics.median(times), np.stack(vectors)


@contextmanager
def _serving(command: Sequence[str | Path], **variables: str) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = [*command, "--host", "127.0.0.1", "--port", str(port)]
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(arguments, env=os.environ | variables, stdout=log, stderr=log)
        try:
            while server.poll() is None:
                try:
                    load(port, ["Ready?"], 1)
                    break
                except ConnectionError:
                    time.sleep(0.1)
            else:
                log.seek(0)
                raise RuntimeError(f"{command[0]} did not start:\n{log.read()}")
            yield port
        finally:
            server.kill()
            server.wait()


def ours(compute: str = "auto") -> AbstractContextManager[int]:
    return _serving(["ingot", "serve", f"m={MODEL}", "--compute", compute])


def _infinity_program() -> Path:
    requirements = Path(__file__).parents[1] / "environments/infinity.txt"
    folder = Path(os.environ["INGOT_BENCH_MODELS"], "infinity")
    installed = folder / requirements.name
    if not installed.exists() or installed.read_text() != requirements.read_text():
        venv = ["venv", "--clear", "--system-site-packages", "--without-pip"]
        subprocess.run([sys.executable, "-m", *venv, folder], check=True)
        install = ["pip", "install", "--quiet", "--no-warn-conflicts"]
        subprocess.run([folder / "bin/python", "-m", *install, "-r", requirements], check=True)
        shutil.copy(requirements, installed)
    return folder / "bin/infinity_emb"


@contextmanager
def infinity(graph: str) -> Iterator[int]:
    with tempfile.TemporaryDirectory() as home:
        # Of several ONNX files it would choose for itself, so its folder gets only one.
        folder = Path(home, "model")
        files = snapshot_download(MODEL, allow_patterns=["*.json"])
        shutil.copytree(files, folder, ignore=shutil.ignore_patterns("onnx", "openvino"))
        shutil.copy(hf_hub_download(EXPORT, f"onnx/{graph}"), folder)
        command: list[str | Path] = [_infinity_program(), "v2", "--model-id", folder]
        command += ["--served-model-name", "m", "--engine", "optimum", "--device", "cpu"]
        command += ["--pooling-method", "mean", "--batch-size", str(INFINITY_BATCH)]
        command += ["--no-bettertransformer", "--no-model-warmup", "--log-level", "error"]
        private = {"HF_HOME": home, "INFINITY_HOME": home, "HF_HUB_OFFLINE": "1"}
        with _serving(command, DO_NOT_TRACK="1", **private) as port:
            yield port


def _library(model: ingot.Model, texts: list[str], queries: list[str]) -> tuple[float, float]:
    times = []
    for inputs in [texts, *([query] for query in queries)]:
        start = time.perf_counter()
        model.embed(inputs)
        times.append(time.perf_counter() - start)
    return len(texts) / times[0], statistics.median(times[1:])


def run() -> None:
    texts, queries = data.sentences(), data.queries()[:200]
    # The rivals get fewer, spread over the same texts.
    step = 6
    exact = ingot.load(MODEL, compute="fp32").embed(texts[::step])
    model = ingot.load(MODEL)
    rows: dict[str, list[tuple[float, float]]] = {"ingot library": []}
    errors = {"ingot library": np.max(1 - (model.embed(texts[::step]) * exact).sum(1))}

    def measure(name: str, port: int, sent: list[str], asked: list[str]) -> None:
        rate, _, vectors = load(port, sent, CLIENTS)
        rows.setdefault(name, []).append((rate, load(port, asked, 1)[1]))
        compared = vectors[::step] if sent is texts else vectors
        errors[name] = np.max(1 - (compared * exact).sum(1))

    with ours() as port:
        for _ in range(ROUNDS):
            rows["ingot library"].append(_library(model, texts, queries))
            measure("ingot serve", port, texts, queries)
    with ours("int8") as port:
        for _ in range(ROUNDS):
            measure("ingot serve int8", port, texts, queries)
    for name, graph in INFINITY.items():
        with infinity(graph) as port:
            for _ in range(ROUNDS):
                measure(name, port, texts[::step], queries[::step])

    best = {name: max(rate for rate, _ in rounds) for name, rounds in rows.items()}
    print(f"\n{MODEL}: {CLIENTS} clients send a sentence each; one client sends a query")
    print(
        f"{'':24}{'texts/s':>10}{'spread':>8}{'1 - cosine':>12}{'query ms':>10}{'serve is x':>12}"
    )
    for name, rounds in rows.items():
        rates, seconds = zip(*rounds, strict=True)
        line = f"{name:24}{best[name]:10.0f}{1 - statistics.median(rates) / best[name]:8.1%}"
        line += f"{errors[name]:12.1e}{min(seconds) * 1e3:10.2f}"
        print(f"{line}{best['ingot serve'] / best[name]:12.2f}")
