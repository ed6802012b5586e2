"""The manual's examples run, in a folder of the files that they name, and its links lead on.

A `console` or `pycon` block must also print what it shows. Numbers may differ by 0.01.
"""

import ast
import contextlib
import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pyarrow.parquet
import pytest
from PIL import Image

from served import Server

ROOT = Path(__file__).parents[2]
PAGES = {str(page.relative_to(ROOT)): page.read_text() for page in ROOT.glob("docs/**/*.md")}
PAGES |= {name: (ROOT / name).read_text() for name in ("README.md", "CONTRIBUTING.md")}
BLOCK = re.compile(r"^```(sh|console|python|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# A page that names one of these needs a large download or much time.
SLOW = re.compile(r"ingot redact|privacy-filter|bert-base|roberta|vit-base|nli-|iree-|import ray")
# These install ingot or check it, which is what is running now.
NOT_RUN = re.compile(r"pip install|scripts/(?!ingot)")
NUMBER = re.compile(r"-?\d+\.\d*(?:e-\d+)?")


@pytest.fixture
def folder(tmp_path):
    for name in ("texts.csv", "posts.csv"):
        (tmp_path / name).write_text("id,text\n1,A first sentence.\n2,And a second.\n")
    for name in ("photos", "scripts", "texts", "compiled"):
        (tmp_path / name).mkdir()
    for name in ("photo.jpg", "photos/a.png"):
        Image.radial_gradient("L").save(tmp_path / name)
    pyarrow.parquet.write_table(pyarrow.table({"text": ["One."]}), tmp_path / "texts/0.parquet")
    graph = "g (float[n, 4] x) => (float[n, 4] y) { y = Relu(x) }"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    onnx.save(model, tmp_path / "model.onnx")
    (tmp_path / "scripts/ingot").symlink_to(shutil.which("ingot"))
    return tmp_path


def assert_shows(printed, shown):
    words = [NUMBER.sub("#", text).replace("█", "").split() for text in (printed, shown)]
    assert words[0] == words[1]
    numbers = [[float(x) for x in NUMBER.findall(text)] for text in (printed, shown)]
    assert numbers[0] == pytest.approx(numbers[1], abs=0.01)


def run(folder, *command):
    path = f"{os.environ['PATH']}:{Path(sys.executable).parent}"
    variables = os.environ | {"PATH": path}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, (command, done.stderr)
    return done.stdout


def commands_of(kind, block):
    """Each with what it is shown to print, if anything is."""
    joined = block.replace("\\\n", "")
    if kind == "sh":
        return [(line, None) for line in joined.splitlines()]
    return [part.split("\n", 1) for part in re.split(r"^\$ ", joined, flags=re.MULTILINE)[1:]]


def program_of(block):
    """What a `pycon` block does, and what it shows."""
    examples = doctest.DocTestParser().get_examples(block)
    lines = [ast.unparse(ast.parse(example.source)) for example in examples]
    printing = [f"print(repr({x}))" if e.want else x for x, e in zip(lines, examples, strict=True)]
    return "\n".join(printing), "".join(example.want for example in examples)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] * any(SLOW.search(b) for _, b in blocks))
        for page, text in sorted(PAGES.items())
        if (blocks := BLOCK.findall(text))
    ],
)
def test_the_examples_run(page, folder):
    programs, shown, address = ["import ingot, numpy"], "", "localhost:8080"
    with contextlib.ExitStack() as servers:
        for kind, block in BLOCK.findall(PAGES[page]):
            if kind.startswith("py"):
                program, more = program_of(block) if kind == "pycon" else (block, "")
                programs.append(program.replace("localhost:8080", address))
                shown += more
                continue
            for command, output in commands_of(kind, block):
                if command.startswith("ingot serve"):
                    server = servers.enter_context(Server(*shlex.split(command)[2:]))
                    address = f"localhost:{server.port}"
                elif not NOT_RUN.match(command):
                    local = command.replace("localhost:8080", address)
                    printed = run(folder, "bash", "-o", "pipefail", "-c", local)
                    if output is not None:
                        assert_shows(printed, output)
        printed = run(folder, sys.executable, "-c", "\n".join(programs))
        if shown:
            assert_shows(printed, shown)


def anchors_of(text):
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", PAGES[page], flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target.read_text()), (path, anchor)
