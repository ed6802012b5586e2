"""`ingot run`, as a user meets it. Python's results, tested elsewhere, are the reference."""

import csv
import errno
import io
import json
import os
import pty
import random
import re
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import ingot
import tiny_filter
import tiny_models
from span_reference import NO_BIASES

TEXTS = ["a dog", 'say "hi", then; go', "two\nlines", "é 中文", "tab\there", "", "[a,b]"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    for head in tiny_models.HEADS:
        tiny_models.save(root / head, "bert", head)
    tiny_models.save(root / "classes", "bert", "sequence", labels=["a", "b", "c"])
    tiny_models.save(root / "score", "bert", "sequence", labels=["relevance"])
    return root


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def embedder(models):
    return models / "none"


def run(*arguments, code=0, stdin=b"", **options):
    done = subprocess.run(
        ["ingot", "run", *arguments], input=stdin, capture_output=True, check=False, **options
    )
    assert done.returncode == code, done.stderr
    return done


def results(*arguments, **options):
    report = json.loads(run(*arguments, "--format", "json", **options).stdout)
    assert report["schema_version"] == 1
    return report["results"]


def failure(*arguments, code, **options):
    done = run(*arguments, "-q", "--format", "json", code=code, **options)
    message = json.loads(done.stdout)["error"]["message"]
    assert done.stderr.decode() == f"ingot: {message}\n"
    return message


def each(option, values):
    return [part for value in values for part in (option, value)]


def write(name, content):
    with open(name, "wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode())
    return name


def as_float32(value):
    if isinstance(value, dict):
        return {key: as_float32(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_float32(item) for item in value]
    return np.float32(value) if isinstance(value, float) else value


def test_every_format_holds_the_same_vectors(embedder):
    expected = ingot.load(embedder).embed(TEXTS)
    arguments = [embedder, *each("--text", TEXTS)]
    found = [
        [result["embedding"] for result in results(*arguments)],
        [
            json.loads(line)["embedding"]
            for line in run(*arguments, "--format", "jsonl").stdout.splitlines()
        ],
        np.loadtxt(io.BytesIO(run(*arguments).stdout)),
    ]
    for name in ("new/v.npy", "new/v.npz"):
        run(*arguments, "-o", name)
    for vectors in [*found, np.load("new/v.npy"), np.load("new/v.npz")["embedding"]]:
        np.testing.assert_array_equal(np.float32(vectors), expected)
    assert sorted(os.listdir("new")) == ["v.npy", "v.npz"]


@pytest.mark.parametrize(
    ("head", "arguments", "key", "call"),
    [
        ("classes", ["--param", "top_k=2"], "labels", lambda m, t: m.classify(t, top_k=2)),
        (
            "sequence",
            ["--param", "labels=the, a dog", "--param", "multi_label=true"],
            "labels",
            lambda m, t: m.classify(t, labels=["the", "a dog"], multi_label=True),
        ),
        ("token", [], "entities", lambda m, t: m.entities(t)),
        ("span", ["--input", "question=who"], "answer", lambda m, t: m.answer("who", t)),
        ("span", ["--input", "context=a dog"], "answer", lambda m, t: m.answer(t, "a dog")),
        ("words", ["--task", "fill-mask"], "masks", lambda m, t: m.fill_mask(t)),
    ],
)
def test_each_task_gives_what_python_gives(models, head, arguments, key, call):
    texts = ["é a [MASK] dog", "the [MASK]"]
    model = ingot.load(models / head, "fill-mask" if head == "words" else None)
    arguments = [models / head, *arguments, *each("--text", texts)]
    assert as_float32([r[key] for r in results(*arguments)]) == as_float32(call(model, texts))
    assert "MASK" in run(*arguments).stdout.decode()


def test_reranking_keeps_order_unless_it_ranks(models):
    documents = [f"a dog {i}" for i in range(1500)]
    expected = as_float32(ingot.load(models / "score", "text-ranking").rerank("the", documents))
    model = [models / "score", "--task", "text-ranking"]
    arguments = [*model, "--input", "query=the", "--threads", "1"]
    arguments += ["--file", write("d.txt", "\n".join(documents))]
    assert as_float32(results(*arguments)) == sorted(expected, key=lambda r: r["index"])
    assert as_float32(results(*arguments, "--param", "top_k=9")) == expected[:9]
    shown = [line.split()[1] for line in run(*arguments).stdout.decode().splitlines()]
    assert shown == [f"#{result['index']}" for result in expected]
    pairs = write("p.csv", "query,document\nthe,a dog 0\nwho,a dog 0\n")
    first, second = as_float32(results(*model, "--file", pairs))
    assert first in expected
    assert second["score"] != first["score"]


def test_a_query_makes_a_classifier_with_one_label_rerank(models):
    arguments = ["--input", "query=the", "--text", "a dog"]
    expected = ingot.load(models / "score").rerank("the", ["a dog"])
    assert as_float32(results(models / "score", *arguments)) == as_float32(expected)
    assert "text-ranking" in failure(models / "classes", *arguments, code=2)


def table(texts, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows([("id", "text"), *enumerate(texts)])
    return file.getvalue()


OBJECTS = [{"n": [{}, "]}\\"], "text": text} for text in TEXTS]
JSON_LINES = "".join(json.dumps(each) + "\n" for each in OBJECTS)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", table(TEXTS), TEXTS),
        (
            "a.CSV",
            "\ufeff" + table(TEXTS, delimiter=";", quoting=csv.QUOTE_ALL) + ";\r\n\r\n",
            TEXTS,
        ),
        ("a.csv", "sep=|\n" + table(TEXTS, delimiter="|"), TEXTS),
        ("a.csv", 'id, Text \r1, "a, b"\r2, c', ["a, b", "c"]),
        ("a.csv", 'text\na 5" nail\n""\n', ['a 5" nail', ""]),
        ("a.tsv", table(TEXTS, delimiter="\t"), TEXTS),
        ("a.tsv", 'id\ttext\n1\t"So" I\n2\t"open\n3\t5"\n', ['"So" I', '"open', '5"']),
        ("a.jsonl", "\ufeff" + JSON_LINES.replace("}\n", "}\r\n\r\n"), TEXTS),
        ("unnamed", JSON_LINES, TEXTS),
        ("a.csv", "A report\n\n# By someone\n" + table(TEXTS, delimiter=";"), TEXTS),
        ("a.tsv", "Values\t\n" + table(TEXTS, delimiter="\t"), TEXTS),
        ("a.tsv", table(TEXTS[:4], delimiter=";"), TEXTS[:4]),
        ("a.tsv", "text\na, b\nc;d\n", ["a, b", "c;d"]),
        ("a.csv", "Text,\nid,text\n1,a\n", ["a"]),
        ("a.csv", "Text\nid;text\n1;a\n", ["a"]),
        ("a.csv", ",text\n0,text\n1,a\n", ["text", "a"]),
        ("a.json", JSON_LINES, TEXTS),
        ("a.json", json.dumps(TEXTS), TEXTS),
        ("a.json", json.dumps(OBJECTS[1], indent=2), TEXTS[1:2]),
        ("a.json", "\ufeff" + json.dumps(OBJECTS, indent=2).replace("\n", "\r\n"), TEXTS),
        ("a.json", json.dumps(OBJECTS * 700), TEXTS * 700),
        ("a.jsonl", json.dumps(OBJECTS), TEXTS),
        ("a.jsonl", "\n".join(json.dumps(each, indent=1) for each in OBJECTS), TEXTS),
        ("a.json", "[]", []),
        ("a.txt", "\ufeffa\r\n\r\nb\rc\nd", ["a", "", "b\rc", "d"]),
        ("a.txt", "a\rb\r", ["a", "b"]),
        ("a.txt", "", []),
        ("a.txt", "\ufeff", []),
        ("a.csv", "text\n", []),
    ],
    ids=lambda value: str(value)[:12].encode("ascii", "replace").decode(),
)
def test_files_as_people_save_them(embedder, name, content, expected):
    found = results(embedder, "--file", write(name, content), "--keep", "text")
    assert [result["text"] for result in found] == expected


def test_a_title_is_left_out_with_a_note(embedder):
    done = run(embedder, "--file", write("a.csv", "A report,\n,\nMarch,\nid,text\n1,a\n"))
    assert b"left out 2 rows above the header" in done.stderr


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "1,a dog\n2,text\n3,a\n", 'the header: there is no field "text"'),
        ("a.csv", "a dog\ntext\na\n", 'the header: there is no field "text"'),
        ("a.csv", "id,text\n1,a\nid,x,text\n2,3,b\n", "line 3: the header has 2 fields"),
        ("a.json", '[\n{"text": "a"},\n', "the JSON array is cut off"),
        ("a.json", '[\n{"text": "a"},\n{"text": "b', "line 3: the value that starts here"),
        ("a.json", '["a"]\n["b"]', "line 2: more follows the end"),
    ],
)
def test_a_doubtful_file_is_refused(embedder, name, content, message):
    assert message in failure(embedder, "--file", write(name, content), code=3)


@pytest.mark.parametrize("delimiter", ",\t")
def test_random_tables_across_buffers(embedder, delimiter):
    chance = random.Random(0)
    letters = ["a", "é", '"', ",", " ", "\n", "\r\n", "long " * 20]
    texts = ["".join(chance.choices(letters, k=chance.randint(0, 12))) for _ in range(2000)]
    content = table(texts, delimiter=delimiter).encode()
    found = results(embedder, "--file", "-", "--keep", "id", "--keep", "text", stdin=content)
    assert [(int(result["id"]), result["text"]) for result in found] == list(enumerate(texts))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"a\ncaf\xe9\nb\n", "line 2: the text is not valid UTF-8"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,a,b\n3,c', "line 4: the header has 2 fields"),
        ("a.csv", 'text\na\n"b\nc\n', "line 3: a quoted field does not end"),
        ("a.jsonl", '{"text":"a"}\n{"text":"b\n{"text":"c"}', "line 2: the line is not one whole"),
        ("a.jsonl", '{"text":"a"}\n{"text":null}\n{"text":"c"}', 'line 2: "text" is not a string'),
        ("a.jsonl", '{"text":"a"}\n{"body":"b"}\n{"text":"c"}', 'no field "text"; it has "body"'),
    ],
)
def test_a_bad_row_stops_the_run_or_is_recorded(embedder, name, content, message):
    arguments = [embedder, "--file", write(name, content)]
    assert message in failure(*arguments, code=3)
    assert len(results(*arguments, code=3)) == 1
    found = results(*arguments, "--on-error", "record")
    assert [next(iter(result)) for result in found] == ["embedding", "error", "embedding"]
    assert message in found[1]["error"]["message"]


def test_a_row_that_the_model_refuses_is_recorded(models):
    texts = ["no mask", "[MASK]", "none", "a [MASK]", "nor here"]
    arguments = [models / "words", "--task", "fill-mask", *each("--text", texts)]
    found = results(*arguments, "--on-error", "record")
    assert ["masks" in result for result in found] == [False, True, False, True, False]
    assert failure(*arguments, code=3).startswith("text 1: ")


def test_kept_fields_keep_their_values(embedder):
    rows = '{"id": 9007199254740993, "text": "é", "x": {"a": [1]}}\n{"id": 2, "text": 3, "x": 1}\n'
    arguments = [embedder, "--file", write("a.jsonl", rows), "--on-error", "record"]
    arguments += each("--keep", ["id", "x", "text"])
    first, second = results(*arguments)
    assert (first["id"], first["x"], second["id"]) == (9007199254740993, {"a": [1]}, 2)
    run(*arguments, "-o", "v.npz")
    saved = np.load("v.npz")
    assert saved["id"].tolist() == [9007199254740993, 2]
    assert saved["text"].tolist() == ["é", "3"]
    assert saved["error"].tolist() == ["", second["error"]["message"]]


def test_a_cut_text_is_marked(embedder):
    found = results(embedder, "--text", "a " * 5000, "--text", "a")
    assert [result.get("truncated") for result in found] == [True, None]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ([], 2, "nothing to run on"),
        (["--text", "a", "--nonsense"], 2, "--nonsense"),
        (["--text", "a", "--compute", "int4"], 2, "int4"),
        (["--text", "a", "--param", "top_k=1"], 2, 'no --param "top_k"'),
        (["--text", "a", "--param", "dimensions=-1"], 2, "whole number"),
        (["--text", "a", "--input", "query=b"], 2, 'no --input "query"'),
        (["--text", "a", "--resume"], 2, "needs -o"),
        (["--file", "a.csv", "--keep", "id", "-o", "v.npy"], 2, "write .npz"),
        (["--file", "a.csv", "-o", "./a.csv"], 2, "would replace the input"),
        (["--file", "absent.txt"], 3, "cannot read absent.txt"),
        (["--file", "a.csv", "--on-error", "record"], 3, 'no field "text"; it has "id", "body"'),
        (["--file", "utf16.txt", "--on-error", "record"], 3, "not UTF-8"),
        (["--text", "a", "-o", "a.csv/out.jsonl"], 5, "a.csv"),
    ],
)
def test_mistakes_get_a_message_and_a_code(embedder, arguments, code, message):
    write("a.csv", "id,body\n1,a\n")
    write("utf16.txt", "a\nb\n".encode("utf-16"))
    assert message in failure(embedder, *arguments, code=code)
    assert sorted(os.listdir()) == ["a.csv", "utf16.txt"]


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json", "config.json"])
@pytest.mark.parametrize(("share", "message"), [(0, "empty"), (0.5, "cut off")])
def test_a_damaged_model_is_named(embedder, file, share, message):
    shutil.copytree(embedder, "model")
    os.truncate(f"model/{file}", int(os.path.getsize(f"model/{file}") * share))
    found = failure("./model", "--text", "a", code=3)
    assert file in found
    assert message in found


def test_a_missing_model_is_named():
    assert failure("./absent", "--text", "a", code=3) == "./absent: there is no such file or folder"


def limited_to(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def read(name):
    with open(name, "rb") as file:
        return file.read()


@pytest.mark.parametrize("extension", ["jsonl", "json", "npy", "npz"])
def test_a_resumed_run_writes_the_same_file(embedder, extension):
    arguments = [embedder, "--file", write("a.txt", "".join(f"{i}\n" for i in range(400)))]
    whole, resumed = f"whole.{extension}", write(f"resumed.{extension}", "earlier")
    run(*arguments, "-o", whole)
    for size in (125, 9001, 20_000):
        run(*arguments, "-o", resumed, "--resume", code=5, **limited_to(size))
        assert (os.path.getsize(f"{resumed}.partial"), read(resumed)) == (size, b"earlier")
    assert b"resuming after" in run(*arguments, "-o", resumed, "--resume").stderr
    assert read(resumed) == read(whole)
    assert sorted(os.listdir()) == ["a.txt", resumed, whole]


@pytest.mark.parametrize("extension", ["jsonl", "npz"])
def test_output_goes_where_a_link_leads(embedder, extension):
    os.mkdir("store")
    os.symlink("store/file", link := f"link.{extension}")
    for output in (link, f"plain.{extension}"):
        run(embedder, "--text", "a", "-o", output)
    assert (os.readlink(link), os.listdir("store")) == ("store/file", ["file"])
    assert read(link) == read(f"plain.{extension}")


def test_a_cache_in_a_removed_folder_is_named(monkeypatch):
    monkeypatch.setenv("HF_HOME", "cache")
    os.rmdir(os.getcwd())
    with pytest.raises(ingot.DataError, match="HF_HOME: cannot read cache"):
        ingot.load("some/model")


def test_resuming_refuses_a_change(embedder):
    shutil.copytree(embedder, "model")
    arguments = ["./model", "--file", write("a.txt", "a\n" * 400), "-o", "v.npy", "--resume"]
    error = json.loads(run(*arguments, "--format", "json", code=5, **limited_to(9000)).stdout)[
        "error"
    ]
    assert (error["errno"], error["disk_full"]) == (errno.EFBIG, False)
    assert "options changed" in failure(*arguments, "--param", "normalize=true", code=2)
    write("a.txt", "a\n" * 399 + "b\n")
    assert "input changed" in failure(*arguments, code=2)
    write("a.txt", "a\n" * 400)
    tiny_models.save(Path("model"), "bert", seed=1)
    assert "model changed" in failure(*arguments, code=2)
    assert os.path.getsize("v.npy.partial") == 9000


def test_resuming_refuses_a_changed_file_that_an_option_names():
    tiny_filter.save(Path("model"))
    arguments = ["./model", "--file", write("a.txt", "a\n" * 900), "-o", "a.jsonl", "--resume"]
    arguments += ["--param", "calibration=" + write("b.json", tiny_filter.calibration(NO_BIASES))]
    run(*arguments, code=5, **limited_to(9000))
    write("b.json", tiny_filter.calibration(NO_BIASES | {"end_to_start": 0.001}))
    assert "options changed" in failure(*arguments, code=2)


def test_a_slow_pipe_gets_each_result_at_once(embedder):
    command = ["timeout", "60", "ingot", "run", embedder, "--file", "-", "--format", "jsonl"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as child:
        for part in (b"one\ntw", b"o\n"):
            child.stdin.write(part)
            assert "embedding" in json.loads(child.stdout.readline())
    assert child.returncode == 0


@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(embedder):
    def peak(lines):
        command = ["ingot", "run", embedder, "--file", "-", "--format", "jsonl", "--threads", "1"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as child:
            child.stdin.write(b"the dog and the other dog sat there\n" * lines)
            child.stdin.flush()
            status = Path(f"/proc/{child.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0])

    peak(1)  # The first load also compiles.
    assert peak(300_000) < peak(10_000) + 2000


@pytest.mark.parametrize("head", ["none", "classes", "token"])
@pytest.mark.parametrize("option", ["--no-color", "-q"])
def test_text_cannot_act_on_a_terminal(models, head, option):
    ours, theirs = pty.openpty()
    command = ["ingot", "run", models / head, option, "--text", "a \x1b[2J \x9b \u202e \r b"]
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm"}
    subprocess.run(command, stdout=theirs, env=environment, check=True)
    shown = os.read(ours, 65536).decode().replace("\r\n", "\n")
    os.close(ours)
    os.close(theirs)
    plain = re.sub("\x1b\\[[0-9;]*m", "", shown)
    assert (plain == shown) == (option == "--no-color")
    assert not set(plain) & set("\x1b\x9b\u202e\r")
    assert "\\x1b" in plain
