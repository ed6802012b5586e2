"""The hub's protocol and its shared cache, against a local mock."""

import dataclasses
import hashlib
import json
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

import ingot
import tiny_models
from mock_hub import Reply, refusal

NAME = "someone/model"
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "cat", *(f"w{i}" for i in range(3000))]
# Large enough to be served from storage.
VOCABULARY = "\n".join(WORDS).encode()
FILES = {"vocab.txt": VOCABULARY, "tokenizer_config.json": "{}"}


def load(revision=None):
    """A tokenizer is the least that can be loaded. Returns the id of "Cat"."""
    return ingot.Tokenizer(NAME, revision).split("Cat").ids[0]


def command(*arguments):
    return subprocess.run(["ingot", *arguments], capture_output=True, text=True, check=False)


def stored(hub):
    return [r for r in hub.requests if r.at_storage]


def test_the_token_stays_with_the_hub(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", " secret\n")
    hub.publish(NAME, FILES)
    hub.intercept("revision", Reply(307, headers={"Location": f"/api/models/{NAME}/revision/main"}))
    assert load() == 5
    assert [r.headers.get("Authorization") for r in stored(hub)] == [None]
    at_hub = [r.headers.get("Authorization") for r in hub.requests if not r.at_storage]
    assert at_hub == ["Bearer secret"] * 5


@pytest.mark.parametrize(("profile", "sent"), [("a.b", "Bearer theirs"), ("absent", None)])
def test_a_profile_has_its_own_token(hub, monkeypatch, tmp_path, profile, sent):
    (tmp_path / "stored_tokens").write_text("[oauth-a.b]\nhf_token = theirs\nexpires_at = 9\n")
    monkeypatch.setenv("HF_TOKEN", "secret")
    monkeypatch.setenv("HF_PROFILE", profile)
    hub.publish(NAME, FILES)
    assert load() == 5
    assert hub.requests[0].headers.get("Authorization") == sent


def test_variables_in_a_path_are_expanded(hub, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PART", "p")
    monkeypatch.setenv("HF_HUB_CACHE", path := "~/$PART/${PART}x/$NOT_SET")
    hub.publish(NAME, FILES)
    assert load() == 5
    assert Path(os.path.expandvars(path), "models--someone--model").expanduser().is_dir()


def test_a_redirect_loop_ends(hub):
    hub.intercept("", Reply(302, headers={"Location": "/again"}), times=1000)
    with pytest.raises(ingot.DataError, match="redirected more than"):
        load()


def test_a_listing_spans_pages(hub):
    hub.page_size = 2
    hub.publish(NAME, {"a/b.md": "", "c.md": "", "d.md": "", **FILES})
    assert load() == 5
    assert sum("/tree/" in r.path for r in hub.requests) == 3


def test_a_branch_that_moves_during_a_load_does_not_mix_commits(hub):
    first = hub.publish(NAME, FILES, "refs/pr/1")

    def move(reply):
        cased = FILES | {"tokenizer_config.json": '{"do_lower_case": false}'}
        hub.publish(NAME, cased, "refs/pr/1")
        return reply

    hub.intercept("/resolve/", move)
    assert load("refs/pr/1") == 5
    assert hub.requests[0].path.endswith("/revision/refs%2Fpr%2F1")
    assert all(first in r.path for r in hub.requests[1:])
    assert (hub.folder(NAME) / "refs/refs/pr/1").read_text() == first


@pytest.mark.parametrize("honours_range", [True, False])
def test_a_cut_body_goes_on(hub, honours_range):
    hub.publish(NAME, FILES)
    hub.intercept("/stored/", lambda reply: dataclasses.replace(reply, cut_after=5000))
    if not honours_range:
        hub.intercept("/stored/", Reply(200, VOCABULARY))
    assert load() == 5
    assert [r.headers.get("Range") for r in stored(hub)] == [None, "bytes=5000-"]


@pytest.mark.parametrize(
    ("left", "ranges"),
    [(VOCABULARY[:700], ["bytes=700-"]), (b"x" * 700, ["bytes=700-", None])],
    ids=["sound", "damaged"],
)
def test_a_download_goes_on_from_an_earlier_run(hub, left, ranges):
    blobs = hub.folder(NAME) / "blobs"
    blobs.mkdir(parents=True)
    (blobs / f"{hashlib.sha256(VOCABULARY).hexdigest()}.incomplete").write_bytes(left)
    hub.publish(NAME, FILES)
    assert load() == 5
    assert [r.headers.get("Range") for r in stored(hub)] == ranges


@pytest.mark.parametrize(
    ("body", "listed", "message"),
    [
        (VOCABULARY[:-1], {}, "size and hash"),
        (VOCABULARY + b"x", {}, "more than the"),
        (VOCABULARY[::-1], {}, "size and hash"),
        (VOCABULARY, {"lfs": {"oid": "../x"}}, "which is not one"),
        *[(VOCABULARY, {"path": path}, "not a relative") for path in ("../x", "a/../x", "/x")],
    ],
    ids=["short", "long", "wrong", "hash", "up", "down and up", "absolute"],
)
def test_a_bad_file_leaves_nothing(hub, body, listed, message):
    hub.publish(NAME, {"vocab.txt": VOCABULARY})
    hub.listed_as["vocab.txt"] = listed
    hub.intercept("/stored/", Reply(200, body))
    with pytest.raises(ingot.DataError, match=message):
        load()
    assert [*hub.folder(NAME).glob("blobs/*"), *hub.folder(NAME).glob("snapshots/*/*")] == []


@pytest.mark.parametrize(
    ("reply", "pause"),
    [
        (Reply(429, headers={"RateLimit": '"api";r=0;t=1', "Retry-After": 0}), 2),
        (Reply(429, headers={"Retry-After": 1}), 2),
        (Reply(503), 1),
    ],
)
def test_a_busy_hub_is_asked_again(hub, reply, pause):
    hub.publish(NAME, FILES)
    hub.intercept("revision", reply)
    start = time.monotonic()
    assert load() == 5
    assert time.monotonic() - start >= pause


def test_retries_end(hub):
    hub.intercept("", Reply(429, headers={"Retry-After": 0}), times=100)
    with pytest.raises(ingot.DataError, match="cannot be reached: HTTP 429"):
        load()
    assert len(hub.requests) == 6


@pytest.mark.parametrize(
    ("where", "reply", "message"),
    [
        ("revision", refusal(401, "RepoNotFound"), "no such model"),
        ("revision", refusal(404, "RevisionNotFound"), "no such revision"),
        ("vocab", refusal(404, "EntryNotFound"), "vocab.txt: the hub has no such file"),
        ("resolve", refusal(403, "GatedRepo"), "gated"),
        ("revision", Reply(401), "missing or private"),
        ("revision", Reply(403, b'{"error": "Not in your region"}'), "Not in your region"),
        ("revision", Reply(200, b'{"sha": "../x"}'), "which is not one"),
        ("revision", Reply(200, b"<html>Sign in</html>"), "the hub's answer"),
    ],
)
def test_each_refusal_has_its_message(hub, where, reply, message):
    hub.publish(NAME, FILES)
    hub.intercept(where, reply)
    with pytest.raises(ingot.DataError, match=message):
        load()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """An embedding model whose pooling is not the default."""
    folder = tmp_path_factory.mktemp("model")
    tiny_models.save(folder, "bert")
    kinds = {"": "Transformer", "1_Pooling": "Pooling"}
    modules = [{"path": p, "type": f"sentence_transformers.models.{k}"} for p, k in kinds.items()]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "cls"}')
    (folder / ".gitattributes").write_text("")
    return folder


def embed(name=NAME):
    return ingot.load(name).embed("a dog")


def cut_off(hub, monkeypatch, how):
    monkeypatch.setenv("INGOT_CACHE", str(hub.cache.parent / "other compiled"))
    hub.requests.clear()
    if how == "offline":
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    else:
        hub.intercept("", Reply(503), times=100)


def download_with_their_client(hub, has_listing):
    path = huggingface_hub.snapshot_download(NAME, cache_dir=hub.cache, endpoint=hub.endpoint)
    assert list(hub.folder(NAME).glob("trees/*.json"))
    if not has_listing:
        shutil.rmtree(hub.folder(NAME) / "trees")
    return Path(path)


@pytest.mark.parametrize("how", ["offline", "down"])
@pytest.mark.parametrize("has_listing", [True, False])
def test_their_cache_serves_without_the_hub(hub, folder, monkeypatch, how, has_listing):
    hub.publish(NAME, folder)
    download_with_their_client(hub, has_listing)
    cut_off(hub, monkeypatch, how)
    np.testing.assert_array_equal(embed(), embed(folder))
    assert len(hub.requests) == (1 if how == "down" and not has_listing else 0)


@pytest.mark.parametrize("has_listing", [True, False])
@pytest.mark.parametrize(
    "missing",
    ["modules.json", "1_Pooling/config.json", "tokenizer_config.json", "model.safetensors"],
)
def test_a_partial_snapshot_names_what_it_lacks(hub, folder, monkeypatch, has_listing, missing):
    commit = hub.publish(NAME, folder)
    snapshot = download_with_their_client(hub, has_listing)
    (snapshot / missing).resolve().unlink()
    for path in (missing, ".gitattributes"):
        (snapshot / path).unlink()
    marks = hub.folder(NAME) / ".no_exist" / commit
    marks.mkdir(parents=True)
    for kind in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"):
        (marks / f"sentence_{kind}_config.json").touch()
    (marks / "config_sentence_transformers.json").touch()
    cut_off(hub, monkeypatch, "offline")
    with pytest.raises(ingot.DataError, match=missing):
        embed()


def test_our_cache_serves_both_clients_without_the_hub(hub, folder, monkeypatch):
    hub.publish(NAME, folder)
    expected = embed()
    cut_off(hub, monkeypatch, "down")
    np.testing.assert_array_equal(embed(), expected)
    for file in ("model.safetensors", "1_Pooling/config.json"):
        path = huggingface_hub.hf_hub_download(
            NAME, file, cache_dir=hub.cache, local_files_only=True
        )
        assert Path(path).read_bytes() == (folder / file).read_bytes()
    assert hub.requests == []


def test_their_client_completes_our_snapshot(hub, folder):
    hub.publish(NAME, folder)
    embed()
    ours = set(hub.downloaded())
    hub.requests.clear()
    download_with_their_client(hub, has_listing=True)
    assert ".gitattributes" in hub.downloaded()
    assert ours.isdisjoint(hub.downloaded())


def test_a_cache_that_cannot_be_written_serves(hub, folder):
    hub.publish(NAME, folder)
    download_with_their_client(hub, has_listing=False)
    # Unlike permissions, files in the way of folders also stop the superuser.
    shutil.rmtree(hub.cache / ".locks")
    for path in (hub.folder(NAME) / "trees", hub.cache / ".locks", hub.cache.parent / "compiled"):
        path.touch()
    np.testing.assert_array_equal(embed(), embed(folder))


def test_processes_that_fetch_one_file_all_succeed(hub, folder):
    hub.publish(NAME, folder)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: command("run", NAME, "--text", "a dog"), range(3)))
    assert [(run.returncode, run.stdout) for run in runs] == [(0, runs[0].stdout)] * 3
    assert hub.downloaded().count("model.safetensors") == 1


def test_a_branch_moves_only_on_download(hub, folder, tmp_path):
    old = hub.publish(NAME, folder)
    expected = embed()
    new = hub.publish(NAME, folder)
    assert ingot.load(NAME).info["revision"] == old
    report = json.loads(
        command("download", NAME, "-o", tmp_path / "copy", "--format", "json").stdout
    )
    assert report["model"]["revision"] == ingot.load(NAME).info["revision"] == new
    shutil.rmtree(hub.cache)
    np.testing.assert_array_equal(embed(tmp_path / "copy"), expected)


@pytest.mark.parametrize("is_up", [True, False])
def test_the_program_says_why_it_has_no_model(hub, is_up):
    if not is_up:
        hub.stop()
    run = command("run", NAME, "--text", "a")
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (3, "", 1)
    assert ("no such model" if is_up else "cannot be reached") in run.stderr
