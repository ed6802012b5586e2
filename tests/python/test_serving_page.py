"""The page at /, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import tiny_image_models
from served import Server
from served_models import TEXTS

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
MARKUP = '🙂 <img src=x onerror="document.title=1"> the <b>dog</b> &amp;'

pytestmark = pytest.mark.skipif(not BROWSER, reason="needs chromium or google-chrome on PATH")


@pytest.fixture(scope="module")
def page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        page.set_default_timeout(10_000)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []


def run(page, alias, *texts):
    page.select_option("#model", alias)
    for box, text in zip(["#first", "#second"], texts, strict=False):
        page.fill(box, text)
    page.click("#run")
    page.wait_for_selector("#result > *, #error:not(:empty)")
    assert page.locator("#result :is(img, b, i)").count() == 0
    return [row.locator("td").all_text_contents()[::2] for row in page.locator("tr").all()]


def test_every_task(page, server, served_models):
    page.goto(server.url)
    others = [TEXTS[1], MARKUP]
    vectors = served_models.vectors([TEXTS[0], *others])
    cosines = sorted(zip(vectors[1:] @ vectors[0], others, strict=True), reverse=True)
    shown = run(page, "embed", TEXTS[0], "\n\n".join(others))
    assert shown == [[text, f"{cosine:.3f}"] for cosine, text in cosines]

    labels = served_models.pipeline("text-classification", "mood", top_k=None)(MARKUP)[0]
    assert run(page, "mood", MARKUP) == [[each["label"], f"{each['score']:.3f}"] for each in labels]
    assert run(page, "rank", "a", MARKUP)[0][0] == run(page, "nli", "a", MARKUP)[0][0] == MARKUP
    assert len(run(page, "mask", "a [MASK]")) == 5

    run(page, "names", MARKUP)
    assert page.text_content("#result") == MARKUP
    words = [each["word"] for each in server.ok("/models/names", {"inputs": MARKUP})]
    assert page.locator("mark").all_text_contents() == words != []
    run(page, "answer", "a", MARKUP)
    assert (page.text_content("#result"), page.locator("mark").count()) == (MARKUP, 1)

    page.select_option("#model", "image")
    file = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": tiny_image_models.photographs()[0]}
    page.set_input_files("#image", file)
    assert len(run(page, "image")) == 5

    run(page, "mask", "no mask")
    expect(page.locator("#error")).to_contain_text("has no [MASK]")


def test_asks_for_the_key(page, served_models):
    with Server(served_models.folder / "mood", key="secret") as server:
        page.goto(server.url)
        page.fill("#key", "secret")
        page.click("#run")
        assert len(run(page, "mood", "a")) == 3
