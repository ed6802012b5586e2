"""`ingot serve` in a process of its own, on a free port of loopback."""

import http.client
import json
import os
import re
import socket
import subprocess
import time
from pathlib import Path


class Server:
    def __init__(self, *arguments, key=None):
        variables = {"INGOT_API_KEY": key or ""}
        self.process = subprocess.Popen(
            ["ingot", "serve", "--port", "0", *map(str, arguments)],
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.process.stderr.read()
        self.port = int(self.url.rpartition(":")[2])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.log = "".join(self.process.communicate(timeout=60))
        finally:
            self.process.kill()
        assert self.process.returncode == 0, self.log

    def send(self, path, body=None, **headers):
        """Returns the connection, without waiting for the reply."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, data, headers)
        return connection

    def call(self, path, body=None, **headers):
        return receive(self.send(path, body, **headers))

    def ok(self, path, body=None, **headers):
        reply = self.call(path, body, **headers)
        assert reply.status == 200, reply.body
        return reply.body

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def metric(self, name):
        found = re.search(rf"^{re.escape(name)} (\S+)$", self.ok("/metrics"), re.MULTILINE)
        return float(found[1]) if found else 0

    def megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024

    def cpu_seconds(self):
        threads = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((each / "schedstat").read_text().split()[0]) for each in threads) / 1e9


def receive(connection):
    """The response, whose `body` is parsed if it is JSON."""
    reply = connection.getresponse()
    body = reply.read()
    connection.close()
    is_json = reply.headers["content-type"] == "application/json"
    reply.body = json.loads(body) if is_json else body.decode(errors="replace")
    return reply


def wait_until(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.005)
