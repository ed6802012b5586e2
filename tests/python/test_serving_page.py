"""The page at /, in Firefox."""

import pytest

import tiny_image_models
from browser import firefox
from served import Server
from served_models import TEXTS

MARKUP = '🙂 <img src=x onerror="document.title=1"> the <b>dog</b> &amp;'


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


def run(page, alias, *texts):
    page.click(f"#model:enabled option[value={alias}]")
    for box, text in zip(["#first", "#second"], texts, strict=False):
        page.type(box, text)
    page.click("#run")
    page.wait_for("#result > *, #error:not(:empty)")
    assert page.texts("#result :is(img, b, i)") == page.evaluate("return window.errors") == []
    return list(zip(page.texts("td:first-child"), page.texts("td:last-child"), strict=True))


def test_every_task(page, server, served_models, tmp_path):
    page.open(server.url)
    others = [TEXTS[1], MARKUP]
    vectors = served_models.vectors([TEXTS[0], *others])
    cosines = sorted(zip(vectors[1:] @ vectors[0], others, strict=True), reverse=True)
    shown = run(page, "embed", TEXTS[0], "\n\n".join(others))
    assert shown == [(text, f"{cosine:.3f}") for cosine, text in cosines]

    labels = served_models.pipeline("text-classification", "mood", top_k=None)(MARKUP)[0]
    assert run(page, "mood", MARKUP) == [(each["label"], f"{each['score']:.3f}") for each in labels]
    assert run(page, "rank", "a", MARKUP)[0][0] == run(page, "nli", "a", MARKUP)[0][0] == MARKUP
    assert len(run(page, "mask", "a [MASK]")) == 5

    run(page, "names", MARKUP)
    assert page.texts("#result") == [MARKUP]
    words = [each["word"] for each in server.ok("/models/names", {"inputs": MARKUP})]
    assert page.texts("mark") == words != []
    run(page, "answer", "a", MARKUP)
    assert (page.texts("#result"), len(page.texts("mark"))) == ([MARKUP], 1)

    page.click("option[value=image]")
    (tmp_path / "a.jpg").write_bytes(tiny_image_models.photographs()[0])
    page.type("#image", str(tmp_path / "a.jpg"))
    assert len(run(page, "image")) == 5

    run(page, "mask", "no mask")
    assert "has no [MASK]" in page.texts("#error")[0]


def test_asks_for_the_key(page, served_models):
    with Server(served_models.folder / "mood", key="secret") as server:
        page.open(server.url)
        page.wait_for("#error:not(:empty)")
        page.type("#key", "secret")
        page.click("#run")
        assert len(run(page, "mood", "a")) == 3
