"""`ingot redact`, as a user meets it. Python's results, tested elsewhere, are the reference."""

import collections
import csv
import gzip
import io
import json
import os
import resource
import subprocess
from pathlib import Path

import pytest

import ingot
import tiny_filter
from tiny_filter import SAMPLE

TITLE = "The pilot's number is 0123456789 at pilot@example.com"
FIELDS = [SAMPLE, 'say "hi", then; go', "two\nlines", "", " é 中文 😀 ", "0123456789", 'a\\b"']


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filter")
    tiny_filter.save(folder)
    return ingot.load(folder)


@pytest.fixture
def command(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ["ingot", "redact", "--model", model.info["name"], "--threads", "1"]


@pytest.fixture
def redact(command):
    def run(*arguments, code=0, stdin=b"", **options):
        done = subprocess.run(
            [*command, *arguments], input=stdin, capture_output=True, check=False, **options
        )
        assert done.returncode == code, done.stderr
        return done

    return run


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def files_under(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes().decode() for path in found}


@pytest.mark.parametrize("text", [SAMPLE * 1500, "", "a", "é"], ids=len)
def test_a_file_or_a_pipe_is_one_document(redact, model, text):
    expected = model.redact(text).encode()
    done = redact(stdin=text.encode())
    assert done.stdout == expected
    counts = collections.Counter(entity["label"] for entity in model.entities(text))
    assert ", ".join(f"{k} {n}" for k, n in sorted(counts.items())) in done.stderr.decode()
    assert redact(write("in.txt", "\ufeff" + text), "-o", "out.txt", "-q").stderr == b""
    assert Path("out.txt").read_bytes() == "\ufeff".encode() + expected


def test_options(redact, model):
    arguments = ["--category", "name,secret", "--placeholder", "mask", "--aggregation", "argmax"]
    assert redact(*arguments, write("in.txt", SAMPLE)).stdout.decode() == model.redact(
        SAMPLE, categories=["name", "secret"], placeholder="mask", aggregation="argmax"
    )


def test_output_comes_before_the_input_ends(command, model):
    with subprocess.Popen(
        [*command, "-q", "--file-format", "lines"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        for line in "The harbour pilot's number", "is 0123456789":
            os.write(process.stdin.fileno(), f"{line}\n".encode())
            assert process.stdout.readline().decode() == model.redact(line) + "\n"
    text = SAMPLE * 900
    with subprocess.Popen(
        [*command, "-q"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        # Just over one round, so that the rest fits in the pipe.
        process.stdin.write(text.encode()[: 150 << 10])
        process.stdin.flush()
        assert process.stdout.read(50_000) == model.redact(text).encode()[:50_000]
        process.kill()


@pytest.mark.parametrize(("delimiter", "newline"), [(",", "\r\n"), (";", "\n"), (",", "\r")])
def test_a_table_changes_only_inside_spans(redact, model, delimiter, newline):
    def table(change, change_name):
        quoted = ['"' + change(field).replace('"', '""') + '"' for field in FIELDS]
        rows = [delimiter.join([change_name(f"pilot {i}"), q]) for i, q in enumerate(quoted)]
        header = delimiter.join(map(change_name, ["harbour", "pilot's"]))
        return "\ufeff" + newline.join([header, "", *rows, delimiter, rows[0]])

    name = write("a.csv", table(str, str))
    assert redact(name).stdout.decode() == table(model.redact, model.redact)
    done = redact(name, "--column", "Pilot's")
    assert done.stdout.decode() == table(model.redact, str) != table(str, str)
    assert 'columns not scanned: "harbour"' in done.stderr.decode()


@pytest.mark.parametrize("start", ["", "sep=,\r"])
def test_rows_that_end_in_a_return_are_not_taken_for_the_header(redact, model, start):
    def table(change):
        first, second = change("pilot 0123456789"), change("harbour\npilot")
        return f'{start}text,id\r{first},1\r"{second}",2\r'

    done = redact(write("a.csv", table(str)), "--column", "text")
    assert done.stdout.decode() == table(model.redact) != table(str)
    assert done.stderr.endswith(b'columns not scanned: "id"\n')


def test_tsv(redact, model):
    rows = [["harbour", "pilot"], ['5" of Reykjavík', "a, b"], ["", "0123456789"]]
    write("a.tsv", "".join("\t".join(row) + "\n" for row in rows))
    output = io.StringIO(redact("a.tsv").stdout.decode())
    assert list(csv.reader(output, delimiter="\t")) == [model.redact(row) for row in rows]
    stray = write("b.tsv", 'id\ttext\n1\t"open\n2\tpilot\n')
    expected = "id\ttext\n1\t{}\n2\t{}\n".format(*model.redact(['"open', "pilot"]))
    assert redact(stray, "--column", "text").stdout.decode() == expected


@pytest.mark.parametrize("escapes", [True, False])
def test_json_lines_change_only_inside_spans(redact, model, escapes):
    def lines(change, change_other):
        def string(text, how=change):
            return json.dumps(how(text), ensure_ascii=escapes)

        def number(text):
            return text if change(text) == text else string(text)

        body, other = string("pilot", change_other), string("Reykjavík", change_other)
        rows = [f"{{ {body} :{string(field)},{other}: {other}}}\r\n" for field in FIELDS]
        nested = f"[{number('-1234567.50e3')}, true, null, {{{string(SAMPLE)}: {string(SAMPLE)}}}]"
        return f"{{{other}: false}}\n\n" + "".join(rows) + f"{{{body}: {nested}}}"

    write("a.jsonl", lines(str, str))
    assert redact("a.jsonl").stdout.decode() == lines(model.redact, model.redact)
    done = redact("--column", "pilot", stdin=lines(str, str).encode())
    assert done.stdout.decode() == lines(model.redact, str)
    assert 'columns not scanned: "Reykjavík"' in done.stderr.decode()


def test_the_report(redact, model):
    write("a.txt", SAMPLE)
    report = json.loads(redact("a.txt", "--format", "json", "--include-text").stdout)
    entities = model.entities(SAMPLE)
    expected = {
        "path": "a.txt",
        "schema_version": 1,
        "summary": {
            "output_mode": "typed",
            "span_count": len(entities),
            "by_label": collections.Counter(entity["label"] for entity in entities),
            "decoded_mismatch": False,
        },
        "text": SAMPLE,
        "detected_spans": [
            {key: e[key] for key in ("label", "start", "end", "text")}
            | {"placeholder": f"<{e['label'].upper().replace('-', '_')}>"}
            for e in entities
        ],
        "redacted_text": model.redact(SAMPLE),
    }
    assert (report["model"]["task"], report["results"]) == ("token-classification", [expected])
    for holder in expected, *expected["detected_spans"]:
        del holder["text"]
    assert json.loads(redact("a.txt", "--format", "json").stdout)["results"] == [expected]

    write("a.jsonl", "\n" + json.dumps({SAMPLE: "a"}))
    result = json.loads(redact("a.jsonl", "--format", "json").stdout)["results"][-1]
    assert (result["line"], result["column"]) == (2, model.redact(SAMPLE))


def test_a_folder_is_mirrored_without_the_files_that_fail(redact, model):
    good = {f"{i % 3}/deep/{i}.md": SAMPLE[i:] for i in range(20)} | {"empty": ""}
    good |= {".hidden": SAMPLE, "n" * 255: SAMPLE}
    for name, text in good.items():
        write(f"in/{name}", text)
    write("in/0/late.txt", SAMPLE * 2000 + "\0")
    write("in/1/packed.gz", gzip.compress(b"pilot"))
    os.mkfifo("in/2/pipe")
    errors = redact("in", "-o", "out", code=3).stderr.decode()
    assert files_under("out") == {name: model.redact(text) for name, text in good.items()}
    for part in "3 of 26 files", "late.txt: it holds a NUL", "gzip", "pipe: it is not a regular":
        assert part in errors


@pytest.mark.parametrize(
    ("name", "content", "arguments", "message"),
    [
        ("a.txt", "Szollosy".encode("utf-16-le"), [], "NUL"),
        ("a.txt", "Szollosy".encode("utf-16"), [], "UTF-16"),
        ("a.txt", "Szollosy é".encode("latin-1"), [], "not valid UTF-8"),
        ("a.txt", "Szollosy é".encode()[:-1], [], "not valid UTF-8"),
        ("a.txt", "%PDF-1.4\nSzollosy", [], "a PDF"),
        ("a.csv", gzip.compress(b"Szollosy"), [], "UTF-8"),
        ("a.csv", "Szollosy,b\n1,2\n", ["--column", "c"], 'no column is named "c"'),
        ("a.jsonl", '{"a": "Szollosy"}\n' * 9, ["--column", "c"], 'no column is named "c"'),
        ("a.jsonl", '{"a": "Szollosy\\u0000"}', [], "line 1: it holds a NUL"),
        ("a.jsonl", '{"a": "Szollosy\\ud83d"}', [], "half of a surrogate pair"),
        ("a.jsonl", '{"a": "Szollosy", "b": NaN}', [], "line 1: it has a NaN or an Infinity"),
        ("a.json", '[{"a": "Szollosy", "b": -Infinity}]', [], "a NaN or an Infinity"),
        ("a.jsonl", '{"a": "Szollosy", "b": 1e999}', [], "a number that is too large"),
        ("a.jsonl", '{"a": Szollosy}', [], "line 1: the line is not one whole"),
        ("a.csv", 'a,b\n"Szollosy"x,2\n', ["--column", "b"], "line 2: a quoted field"),
        ("a.tsv", 'a\tb\n1\t"Hi\nSzollosy\tcall"\n', ["--column", "b"], "line 2: quotes enclose"),
        ("a.csv", "a,b\n1,2,Szollosy\n", ["--column", "b"], "line 2: the header has 2"),
    ],
)
def test_bad_input_is_neither_written_nor_quoted(redact, name, content, arguments, message):
    done = redact(write(name, content), *arguments, code=3)
    assert message in done.stderr.decode()
    assert done.stdout in (b"", b"[", b"a,b\n", b"a\tb\n")
    assert b"Szollosy" not in done.stderr
    report = redact(name, *arguments, "--format", "json", code=3).stdout
    assert message in json.loads(report)["error"]["message"]
    redact(name, *arguments, "-o", write("old", "kept"), code=3)
    assert sorted(os.listdir()) == [name, "old"]
    assert Path("old").read_text() == "kept"


def test_inputs_are_never_replaced(redact, command):
    for name in "in/a.txt", "other/a.txt":
        write(name, SAMPLE)
    os.link("in/a.txt", "hard")
    os.symlink("in", "soft")
    for arguments in [
        ["in/a.txt", "-o", "in/a.txt"],
        ["in/a.txt", "-o", "hard"],
        ["in/a.txt", "-o", "soft"],
        ["in", "-o", "soft/"],
        ["in", "-o", "in/clean"],
        ["in", "-o", "hard", "--format", "json"],
        ["in/a.txt", "other/a.txt", "-o", "out"],
        ["in"],
    ]:
        redact(*arguments, code=2)
    with open("in/a.txt", "ab") as same:
        assert subprocess.run([*command, "in/a.txt"], stdout=same, check=False).returncode == 2
    assert files_under("in") == {"a.txt": SAMPLE}


def test_a_failed_write_leaves_nothing(redact):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    redact(write("a.txt", SAMPLE * 9), "-o", "out.txt", code=5, preexec_fn=limit)
    assert os.listdir() == ["a.txt"]


@pytest.mark.parametrize("indent", [None, 2, "\t"])
@pytest.mark.parametrize("shape", [lambda x: x, lambda x: [x, x["notes"], SAMPLE, None]])
def test_json_of_any_layout_changes_only_inside_spans(redact, model, shape, indent):
    def redacted(value):
        if isinstance(value, dict):
            return {redacted(key): redacted(item) for key, item in value.items()}
        if isinstance(value, list):
            return [redacted(item) for item in value]
        return model.redact(value) if isinstance(value, str) else value

    def saved(value):
        return json.dumps(value, indent=indent, ensure_ascii=False).encode()

    value = shape({"notes": [FIELDS, {SAMPLE: True}]})
    assert redact(write("a.json", saved(value))).stdout == saved(redacted(value)) != saved(value)


def test_a_title_above_the_header_is_scanned(redact, model):
    done = redact(write("a.csv", f"{TITLE}\n\nid;note\n1;{TITLE}\n"), "--column", "note")
    assert done.stdout.decode() == "{0}\n\nid;note\n1;{0}\n".format(model.redact(TITLE))
    assert TITLE.encode() not in done.stdout


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "titles", [[[TITLE]], [[TITLE, "", ""], []], [["Staff"], ["By", TITLE], ["Made", "today"]]]
)
def test_titles_need_no_column(redact, model, delimiter, titles):
    def saved(rows):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows(rows)
        return text.getvalue()

    table = [["id", "note", "more"], *([str(i), text, "x"] for i, text in enumerate(FIELDS[1:]))]
    clean = redact(write("clean.csv", saved(table))).stdout.decode()
    titled = redact(write("a.csv", saved(titles + table))).stdout.decode()
    assert titled.endswith(clean)
    found = csv.reader(io.StringIO(titled.removesuffix(clean)), delimiter=delimiter)
    assert list(found) == [[model.redact(text) for text in row] for row in titles]
    results = json.loads(redact("a.csv", "--format", "json").stdout)["results"]
    assert results[-1]["column"] == model.redact("more")


@pytest.mark.parametrize("delimiter", ",;|")
@pytest.mark.parametrize("title", ["", "Staff\n"])
def test_a_tsv_without_tabs_keeps_its_cells(redact, model, delimiter, title):
    def table(change):
        rows = [["harbour", "pilot"], ["0123456789", "0123456789"], ["pilot@example.com", TITLE]]
        lines = [delimiter.join(map(change, row)) for row in rows]
        return "\n".join([*map(change, title.split()), *lines])

    name = write("a.tsv", table(str))
    assert redact(name).stdout.decode() == table(model.redact)
    whole_lines = "\n".join(model.redact(table(str).split("\n")))
    assert (
        redact(name, "--file-format", "tsv").stdout.decode() == whole_lines != table(model.redact)
    )


@pytest.mark.parametrize(
    ("start", "delimiter", "cells"),
    [
        ("", ";", ["Name, first, last", "city"]),
        ("", ";", ["1,5", "3,50"]),
        ("sep=;\n", ";", ["a,b,c", "d"]),
        ("", ",", ["id", "a;b"]),
        ("", ",", ["1", "2"]),
    ],
)
def test_the_delimiter_is_told_from_text_in_the_first_row(redact, start, delimiter, cells):
    name = write("a.csv", start + "\n".join([delimiter.join(cells)] * 2))
    done = redact(name, "--format", "json", "--include-text")
    assert [result["text"] for result in json.loads(done.stdout)["results"]][-2:] == cells


def test_a_tsv_of_one_column_keeps_its_commas(redact):
    lines = ["name", "Smith, John", "Doe, Jane", "Roe, Ann"]
    done = redact(write("a.tsv", "\n".join(lines)), "--format", "json", "--include-text")
    assert [result["text"] for result in json.loads(done.stdout)["results"]][-3:] == lines[1:]


@pytest.mark.parametrize("title", ["Note", "Note;", "Note;2024;"])
def test_a_title_that_is_a_column_name_does_not_hide_that_column(redact, model, title):
    done = redact(write("a.csv", f"{title}\nid;note;more\n1;{TITLE};x\n"), "--column", "note")
    assert done.stdout.decode().endswith(f"\nid;note;more\n1;{model.redact(TITLE)};x\n")


def test_a_broken_row_under_a_title_does_not_make_each_row_one_text(redact):
    done = redact(write("a.csv", "Staff\nid;note\n1;a\n2;b;c\n3;d\n"), code=3)
    assert b"line 4: the header has 2 fields" in done.stderr


def test_a_bare_title_does_not_make_each_row_one_text(redact):
    done = redact(write("a.csv", "Staff\nid;note\n1;two"), "--format", "json", "--include-text")
    assert [result["text"] for result in json.loads(done.stdout)["results"]][-2:] == ["1", "two"]


def test_a_broken_row_is_not_taken_for_the_header(redact):
    done = redact(write("a.csv", "a,b\n1,2,3\n4,5\n"), code=3)
    assert b"line 2: the header has 2 fields" in done.stderr


def test_a_new_output_is_no_more_readable_than_its_input(redact):
    def modes(*names):
        return [os.stat(name).st_mode & 0o777 for name in names]

    inputs = {"in/a": 0o600, "in/b": 0o640, "in/c": 0o777, "in/d": 0o400, "in/private/e": 0o644}
    for name, mode in inputs.items():
        os.chmod(write(name, SAMPLE), mode)
    os.chmod("in", 0o755)
    os.chmod("in/private", 0o700)
    redact("in", "-o", "out", umask=0o022)
    assert modes(*(f"out{name[2:]}" for name in inputs)) == [0o600, 0o640, 0o644, 0o600, 0o600]
    redact("in/c", "in/b", "--format", "json", "-o", "report", umask=0o022)
    redact("-o", "piped", stdin=b"a", umask=0o022)
    redact("in/a", "-o", "out/c")
    assert modes("report", "piped", "out/c") == [0o640, 0o600, 0o644]
