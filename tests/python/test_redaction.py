"""Spans and redaction, beside transformers and a plain decoder on small seeded models."""

import json
import random
import re
import shutil

import pytest

import ingot
import span_reference
import tiny_filter
import tiny_models
from tiny_filter import LABELS, SAMPLE

BIASES = dict(zip(span_reference.NO_BIASES, [-0.7, 0.4, 1.1, -0.3, 0.6, -1.2], strict=True))
TYPED = {"name": "<NAME>", "e-mail": "<E_MAIL>", "secret": "<SECRET>"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("filter")


@pytest.fixture(scope="module")
def reference(folder):
    return tiny_filter.save(folder)


@pytest.fixture(scope="module")
def model(folder, reference):
    return ingot.load(folder, compute="fp32")


@pytest.fixture
def copy(folder, reference, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


def jumble(length, seed, text=SAMPLE):
    chance = random.Random(seed)
    starts = (chance.randrange(len(text)) for _ in range(length))
    return "".join(text[start : start + 8] for start in starts)[:length]


TEXTS = ["a", " ", SAMPLE, *[jumble(60, seed) for seed in range(30)]]


def assert_spans(results, reference, texts, decode=None, categories=None):
    decode = decode or (lambda logits: span_reference.viterbi(logits, LABELS))
    readings = span_reference.read(*reference, texts)
    assert any(results)
    for entities, text, (logits, offsets) in zip(results, texts, readings, strict=True):
        spans = span_reference.spans(text, logits, offsets, LABELS, decode(logits), categories)
        assert [(e["label"], e["start"], e["end"], e["text"]) for e in entities] == [
            (label, start, end, text[start:end]) for label, start, end, _ in spans
        ]
        assert [e["score"] for e in entities] == pytest.approx([s[3] for s in spans], abs=2e-4)


def replaced(text, entities, placeholder):
    for entity in reversed(entities):
        text = text[: entity["start"]] + placeholder(entity["label"]) + text[entity["end"] :]
    return text


def test_viterbi_is_the_default(model, reference):
    assert_spans(model.entities(TEXTS), reference, TEXTS)


def test_argmax_repairs_broken_spans(model, reference):
    results = model.entities(TEXTS, aggregation="argmax")
    assert_spans(results, reference, TEXTS, lambda logits: logits.argmax(1))
    assert results != model.entities(TEXTS)


def test_categories(model, reference):
    chosen = ["name", "secret"]
    assert_spans(model.entities(TEXTS, categories=chosen), reference, TEXTS, categories=chosen)
    with pytest.raises(ingot.UsageError, match='no category "nome"; it has e-mail, name, secret'):
        model.redact([], categories="nome")
    with pytest.raises(ingot.UsageError, match="categories is empty"):
        model.redact("a", categories=[])


def test_calibration(model, reference, copy, tmp_path):
    (copy / "viterbi_calibration.json").write_text(tiny_filter.calibration(BIASES))
    calibrated = ingot.load(copy, compute="fp32")
    results = calibrated.entities(TEXTS)
    assert_spans(results, reference, TEXTS, lambda x: span_reference.viterbi(x, LABELS, BIASES))
    (tmp_path / "none.json").write_text(tiny_filter.calibration(span_reference.NO_BIASES))
    overruled = calibrated.entities(TEXTS, calibration=tmp_path / "none.json")
    assert overruled == model.entities(TEXTS) != results


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (tiny_filter.calibration({"background_stay": 0}), 'background_to_start" is missing'),
        (tiny_filter.calibration(BIASES | {"other": 0}), 'bias_other" is not known'),
        (tiny_filter.calibration(BIASES | {"end_to_start": True}), "must be a number"),
        ('{"operating_points": {"default": {}, "strict": {}}}', '"strict" is not known'),
        ("[]", '"operating_points" is missing'),
    ],
)
def test_a_bad_calibration_is_refused(model, tmp_path, content, message):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(ingot.DataError, match=message):
        model.entities("a", calibration=tmp_path / "bad.json")


def test_placeholders(model):
    styles = {"typed": TYPED.get, "plain": lambda _: "<REDACTED>", "mask": lambda _: "****"}
    texts = [*TEXTS, ""]
    for style, placeholder in styles.items():
        assert model.redact(texts, placeholder=style) == [
            replaced(text, model.entities(text), placeholder) for text in texts
        ]


@pytest.mark.parametrize(("plain", "other"), [("\n", "\r\n"), (" ", "\xa0"), (" ", "\u202f")])
def test_redaction_sees_through_other_spellings_of_spacing(model, plain, other):
    # Pieces of the long ones end inside such a spelling.
    texts = [*TEXTS, "ab" + plain * 40_000 + "b", "abc" + plain * 40_000]
    respelled = model.redact([text.replace(plain, other) for text in texts])
    assert respelled == [text.replace(plain, other) for text in model.redact(texts)]


def test_windows_give_what_one_pass_does_wherever_their_edges_fall(model, reference):
    document = jumble(1100, 0)
    texts = [document[start:] for start in range(0, 160, 20)]
    # A window is 16 strides, and a stride is twice the reach of two layers of 5.
    assert len(model.tokenize(texts[-1])) > 16 * 20
    assert_spans(model.entities(texts), reference, texts)
    exact, cut = (model.entities(document, aggregation="none", stride=n) for n in (None, 16))
    assert max(abs(a["score"] - b["score"]) for a, b in zip(exact, cut, strict=True)) > 1e-4


@pytest.mark.parametrize("alphabet", [SAMPLE, "aB3+/x9Zq.7", "书店九点", "a"], ids=len)
def test_a_text_of_many_rounds_gives_what_one_round_does(folder, reference, alphabet):
    text = jumble(280_000 * len(alphabet) // len(alphabet.encode()), 1, alphabet)
    # A round is 128 KiB for each thread.
    streamed, whole = (ingot.load(folder, threads=threads) for threads in (1, 3))
    texts = ["before", text, "after"]
    entities = whole.entities(texts)
    assert streamed.entities(texts) == entities
    pieces, end = [], 0
    for entity in entities[1]:
        pieces += [text[end : entity["start"]], TYPED[entity["label"]]]
        end = entity["end"]
    assert streamed.redact(text) == "".join(pieces) + text[end:]


def test_what_cannot_be_read_is_refused_and_not_quoted(model):
    with pytest.raises(ingot.InputError, match=r"^input 1: it holds a NUL[^@]*$"):
        model.redact(["fine", "a\0@\0b\0"])
    with pytest.raises(ingot.InputError, match="4 MiB without a break"):
        model.redact("a" * (5 << 20))


@pytest.mark.parametrize("aggregation", ["auto", "max", "simple"])
def test_any_token_classifier_covers_whole_words_to_the_end(tmp_path, aggregation):
    tiny_models.save(tmp_path, "bert", "token")
    streamed, whole = (ingot.load(tmp_path, threads=threads) for threads in (1, 2))
    text = " ".join(f"{jumble(9, seed, 'harbourpilot')} [SEP]" for seed in range(9000))
    redacted = streamed.redact(text, placeholder="mask", aggregation=aggregation)
    assert redacted == whole.redact(text, placeholder="mask", aggregation=aggregation)
    assert "****" in redacted[-200:]
    assert set(re.findall(r"\w+", redacted)) < set(re.findall(r"\w+", text))
    with pytest.raises(ingot.UsageError, match="viterbi needs"):
        whole.redact("a", aggregation="viterbi")


@pytest.fixture(scope="module")
def export(tmp_path_factory, reference):
    """Any graph that gives the filter's labels will do to show which file is chosen."""
    path = tmp_path_factory.mktemp("export") / "model.onnx"
    model = tiny_models.build("distilbert", "token", labels=LABELS, vocab_size=len(reference[1]))
    tiny_models.export(model, path)
    return path.read_bytes()


def test_the_family_is_known_under_any_name(hub, copy, export):
    (copy / "tokenizer_config.json").write_text(json.dumps({"model_max_length": 160}))
    (copy / "viterbi_calibration.json").write_text(tiny_filter.calibration(BIASES))
    hub.publish("acme/checkpoint", copy)
    assert ingot.load("acme/checkpoint").info["runtime"] == "pt"

    (copy / "onnx").mkdir()
    files = {"quantized": "_quantized", "fp32": "", "fp16": "_fp16", "q4": "_q4", "q4f16": "_q4f16"}
    for ending in files.values():
        (copy / f"onnx/model{ending}.onnx").write_bytes(export)
    hub.publish("acme/renamed", copy)
    for key, ending in files.items():
        hub.requests.clear()
        loaded = ingot.load("acme/renamed", runtime="auto" if key == "quantized" else f"onnx_{key}")
        assert loaded.info["runtime"] == f"onnx_{key}"
        weights = {path for path in hub.downloaded() if not path.endswith(".json")}
        assert weights <= {f"onnx/model{ending}.onnx"}
        assert loaded.entities(TEXTS) == loaded.entities(TEXTS, aggregation="viterbi")
    assert ingot.load(copy).info["runtime"] == "onnx_quantized"

    (copy / "onnx/model_quantized.onnx").write_bytes(export[:1000])
    info = ingot.load(copy).info
    assert (info["runtime"], "model_quantized.onnx" in info["fallback"]) == ("pt", True)
