"""A local Hugging Face hub. The `hub` fixture gives one, with an empty cache pointed at it."""

import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    at_storage: bool


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    cut_after: int | None = None  # Bytes of the body, after which the connection closes.


def refusal(status, code, **headers):
    return Reply(status, headers={"X-Error-Code": code, **headers})


def git_hash(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        hub = self.server.hub
        request = Request(self.command, self.path, dict(self.headers), self.server is hub.storage)
        reply = hub.answer(request)
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(reply.body[: reply.cut_after])
        self.close_connection = reply.cut_after is not None

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


class MockHub:
    """Large files are served from a second port, as the hub's are from another host."""

    def __init__(self, cache):
        self.cache = Path(cache)
        self.requests = []
        self.page_size = 1000
        self.large_size = 10_000
        self.listed_as = {}  # By path: what to change in its entry of a listing.
        self._commits = {}
        self._branches = {}
        self._rules = []
        self._lock = threading.RLock()
        self.api, self.storage = self._serve(), self._serve()
        self.endpoint = f"http://127.0.0.1:{self.api.server_port}"

    def _serve(self):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.hub = self
        server.handle_error = lambda *args: None  # Clients hang up on purpose.
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        return server

    def stop(self):
        for server in (self.api, self.storage):
            server.shutdown()
            server.server_close()

    def publish(self, name, files, branch="main"):
        """Commits a folder, or a dict of paths to bytes or text. Returns the commit."""
        if isinstance(files, Path):
            found = (path for path in files.rglob("*") if path.is_file())
            files = {path.relative_to(files).as_posix(): path.read_bytes() for path in found}
        files = {path: c.encode() if isinstance(c, str) else c for path, c in files.items()}
        commit = git_hash(f"{name} {len(self._commits)}".encode())
        self._commits[name, commit] = files
        self._branches[name, branch] = commit
        return commit

    def intercept(self, pattern, change, times=1):
        """Answers the next requests whose path matches with a Reply, or with change(usual)."""
        self._rules.append([pattern, change, times])

    def downloaded(self):
        """The paths of the files that were asked for, in order."""
        found = (re.search(r"/resolve/[^/]+/(.*)", r.path) for r in self.requests)
        return [unquote(match[1]) for match in found if match]

    def folder(self, name):
        return self.cache / f"models--{name.replace('/', '--')}"

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            reply = self._usual(request)
            for rule in self._rules:
                pattern, change, times = rule
                if times > 0 and re.search(pattern, request.path):
                    rule[2] -= 1
                    return change(reply) if callable(change) else change
            return reply

    def _usual(self, request):
        url = urlsplit(request.path)
        match = re.fullmatch(
            r"/api/models/(.+?)(?:/(revision|tree)/([^/]+)(.*))?", url.path
        ) or re.fullmatch(r"/(.+?)/(resolve|stored)/([^/]+)/(.+)", url.path)
        if not match or not any(name == match[1] for name, _ in self._commits):
            return refusal(404, "RepoNotFound")
        name, action, revision = match[1], match[2] or "revision", unquote(match[3] or "main")
        commit = self._branches.get((name, revision), revision)
        files = self._commits.get((name, commit))
        if files is None:
            return refusal(404, "RevisionNotFound")
        if action == "revision":
            siblings = [{"rfilename": path} for path in files]
            return Reply(
                body=json.dumps({"id": name, "sha": commit, "siblings": siblings}).encode()
            )
        if action == "tree":
            return self._page(files, url)
        return self._file(request, name, commit, unquote(match[4]))

    def _entry(self, path, content):
        entry = {"type": "file", "path": path, "size": len(content), "oid": git_hash(content)}
        if len(content) >= self.large_size:
            oid = hashlib.sha256(content).hexdigest()
            entry["oid"] = git_hash(oid.encode())
            entry["lfs"] = {"oid": oid, "size": len(content), "pointerSize": 130}
        return entry

    def _page(self, files, url):
        folders = sorted({str(Path(path).parent) for path in files} - {"."})
        entries = [{"type": "directory", "path": path, "oid": "0" * 40} for path in folders]
        entries += [
            self._entry(path, c) | self.listed_as.get(path, {}) for path, c in files.items()
        ]
        first = int(parse_qs(url.query).get("cursor", ["0"])[0])
        end = first + self.page_size
        link = f'<{self.endpoint}{url.path}?recursive=true&cursor={end}>; rel="next"'
        headers = {"Link": link} if end < len(entries) else {}
        return Reply(body=json.dumps(entries[first:end]).encode(), headers=headers)

    def _file(self, request, name, commit, path):
        headers = {"X-Repo-Commit": commit}
        content = self._commits[name, commit].get(path)
        if content is None:
            return refusal(404, "EntryNotFound", **headers)
        entry = self._entry(path, content)
        if "lfs" in entry and not request.at_storage:
            storage = f"http://127.0.0.1:{self.storage.server_port}"
            headers["Location"] = f"{storage}/{name}/stored/{commit}/{path}"
            headers["X-Linked-Etag"] = f'"{entry["lfs"]["oid"]}"'
            return Reply(302, headers=headers | {"X-Linked-Size": len(content)})
        headers["ETag"] = f'"{entry.get("lfs", entry)["oid"]}"'
        if wanted := re.fullmatch(r"bytes=(\d+)-", request.headers.get("Range", "")):
            headers["Content-Range"] = f"bytes {wanted[1]}-{len(content) - 1}/{len(content)}"
            return Reply(206, content[int(wanted[1]) :], headers)
        return Reply(200, content, headers)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    mock = MockHub(tmp_path / "hub-cache")
    for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_ENDPOINT", mock.endpoint)
    monkeypatch.setenv("HF_HUB_CACHE", str(mock.cache))
    monkeypatch.setenv("HF_TOKEN_PATH", str(tmp_path / "token"))
    monkeypatch.setenv("INGOT_CACHE", str(tmp_path / "compiled"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield mock
    mock.stop()
