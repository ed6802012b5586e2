"""The table of benchmarks. It covers each task, family, interface and size, not each mix of them.

Neighbours that have the same contestants share their processes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from benchmarks import data, images, redaction, sessions, startup, texts, tokenizing, toolchain
from benchmarks import models as m
from benchmarks import targets as t
from benchmarks.contest import COMMAND_LINE, HTTP, PYTHON, Contest
from benchmarks.machine import AVX2_ONLY
from benchmarks.raw_graphs import CASES
from benchmarks.serving import INFINITY
from benchmarks.targets import Target


@dataclass(frozen=True)
class Row:
    name: str
    prepare: Callable[[], Contest]
    targets: Sequence[Target] = ()
    rounds: int = 3
    # If not, it is too long to run unless it is named in full.
    is_default: bool = True


# The peers. Errors are against a row's first.
FP32 = [("ONNX Runtime", "fp32"), ("OpenVINO", "fp32")]
OPENVINO = FP32[1:]
BF16 = [*FP32, ("OpenVINO", "bf16")]
ROUNDED = [*BF16, ("ONNX Runtime", "int8"), ("OpenVINO", "int8")]
TORCH = [(texts.SENTENCE_TRANSFORMERS, "fp32")]
EVERY_PEER = [*ROUNDED, ("CTranslate2", "fp32"), ("CTranslate2", "int8"), *TORCH]
EVERY_PEER += [(texts.SENTENCE_TRANSFORMERS, "bf16")]
FOR_QUERIES = [*EVERY_PEER, ("CTranslate2, 1 thread", "int8")]
SERVERS = [(INFINITY, "fp32"), (INFINITY, "int8")]

# ingot's entries.
LIBRARY = [(PYTHON, "int16")]
RESIDENT = [*LIBRARY, (HTTP, "int16")]
EVERYWHERE = [*RESIDENT, (COMMAND_LINE, "int16")]
INT8 = [(PYTHON, "int8")]
ONE_THREAD = [(t.ONE_THREAD, "int16")]
SERVED = [*RESIDENT, *INT8, (HTTP, "int8")]


def _text(*arguments: Any, **options: Any) -> Callable[[], Contest]:
    return partial(texts.contest, *arguments, **options)


def _bulk(
    name: str,
    model: m.Model,
    source: Callable[[], Sequence[Any]],
    rivals: Sequence[texts.Rival] = FP32,
    entries: Sequence[tuple[str, str]] = LIBRARY,
) -> Row:
    aims = [t.BULK, *[t.INT8, t.INT8_TO_BF16] * (INT8[0] in entries)]
    aims += [t.THREADS] * (ONE_THREAD[0] in entries)
    return Row(name, _text(model, source, rivals, entries), aims)


def _long(tokens: int, rivals: Sequence[texts.Rival]) -> Callable[[], Contest]:
    source = partial(texts.documents, m.MODERNBERT, tokens)
    return _text(m.MODERNBERT, source, rivals, LIBRARY, bulk=False)


def _many(model: m.Model) -> Callable[[], Contest]:
    source = partial(data.numbered_queries, 100_000)
    return _text(model, source, FP32, [*LIBRARY, (COMMAND_LINE, "int16")], whole=True)


_single = partial(_text, bulk=False)
_avx2 = partial(_text, rivals=OPENVINO, entries=LIBRARY, variables=AVX2_ONLY)

TEXTS = [
    _bulk("minilm-sentences", m.MINILM, data.sentences, EVERY_PEER, EVERYWHERE + INT8 + ONE_THREAD),
    _bulk("minilm-passages", m.MINILM, data.passages, ROUNDED, EVERYWHERE + INT8),
    _bulk("minilm-4-tokens", m.MINILM, data.two_words, ROUNDED, LIBRARY + INT8),
    Row(
        "minilm-query",
        _single(m.MINILM, data.queries, FOR_QUERIES, RESIDENT + INT8),
        [t.SMALL_QUERY],
    ),
    Row("minilm-query-4-tokens", _single(m.MINILM, data.two_words, FP32, LIBRARY), [t.SMALL_QUERY]),
    Row("minilm-100000", _many(m.MINILM), [t.BULK], rounds=1, is_default=False),
    Row("tiny-100000", _many(m.TINY), [t.BULK], rounds=1),
    _bulk("bert-passages", m.BERT, data.passages, EVERY_PEER, LIBRARY + INT8 + ONE_THREAD),
    _bulk("bert-sentences", m.BERT, data.sentences, ROUNDED, LIBRARY + INT8),
    _bulk("bert-512", m.BERT, partial(texts.documents, m.BERT, 512)),
    Row("bert-query", _single(m.BERT, data.queries, FOR_QUERIES, RESIDENT + INT8), [t.BASE_QUERY]),
    _bulk("xlm-r-languages", m.XLM_R, data.other_languages),
    _bulk("mpnet-passages", m.MPNET, data.passages),
    _bulk("electra-passages", m.ELECTRA, data.passages),
    _bulk("deberta-passages", m.DEBERTA, data.passages),
    _bulk("nomic-sentences", m.NOMIC, data.sentences),
    _bulk("qwen3-sentences", m.QWEN3, data.sentences),
    _bulk("odd-passages", m.ODD, data.passages),
    _bulk("modernbert-sentences", m.MODERNBERT, data.sentences),
    Row("modernbert-2048", _long(2048, FP32 + TORCH), rounds=2),
    Row("modernbert-4096", _long(4096, []), rounds=1),
    # The other two peers fall further behind OpenVINO with length, and would take over a minute.
    Row("modernbert-8192", _long(8192, OPENVINO), [t.LONG], rounds=1),
    _bulk("rerank", m.RERANKER, data.passages, ROUNDED, EVERYWHERE + INT8),
    _bulk("classify", m.CLASSIFIER, data.sentences, ROUNDED, EVERYWHERE + INT8),
    _bulk("zero-shot", m.ZERO_SHOT, data.sentences, FP32, EVERYWHERE),
    _bulk("entities", m.TAGGER, data.sentences, FP32, EVERYWHERE),
    _bulk("answer", m.ANSWERER, data.questions_with_passages, FP32, EVERYWHERE),
    _bulk("fill-mask", m.ROBERTA, data.masked_sentences, FP32, EVERYWHERE),
    Row(
        "serve-sentences",
        _text(m.MINILM, data.sentences, SERVERS, SERVED),
        [t.SERVING, t.SERVING_INT8],
    ),
    Row("serve-query", _single(m.MINILM, data.queries, SERVERS, SERVED), rounds=1),
    Row("avx2-minilm-sentences", _avx2(m.MINILM, data.sentences), [t.AVX2]),
    Row("avx2-bert-passages", _avx2(m.BERT, data.passages), [t.AVX2]),
]


def _image(name: str, *arguments: Any, **options: Any) -> Row:
    return Row(f"images-{name}", partial(images.contest, *arguments, **options), [t.IMAGES])


IMAGES = [
    Row(
        "images-resnet",
        partial(images.contest, m.RESNET, BF16, EVERYWHERE + ONE_THREAD),
        [t.IMAGES, t.THREADS],
    ),
    _image("resnet-one", m.RESNET, BF16, RESIDENT, bulk=False),
    _image("dinov2", m.DINOV2, BF16, EVERYWHERE),
    _image("dinov2-one", m.DINOV2, FP32, LIBRARY, bulk=False),
    _image("vit", m.VIT, BF16, LIBRARY),
    _image("vit-one", m.VIT, FP32, LIBRARY, bulk=False),
    _image("swin", m.SWIN, FP32, LIBRARY),
    _image("swin-one", m.SWIN, FP32, LIBRARY, bulk=False),
    _image("convnext", m.CONVNEXT, FP32, LIBRARY),
    _image("convnext-one", m.CONVNEXT, FP32, LIBRARY, bulk=False),
    Row(
        "avx2-resnet",
        partial(images.contest, m.RESNET, OPENVINO, LIBRARY, variables=AVX2_ONLY),
        [t.AVX2],
    ),
]

GRAPHS = [
    Row(
        f"onnx-{name}-{size}",
        partial(sessions.contest, name, size, with_plugin),
        [t.RAW, *[t.PLUGIN_FP32, t.PLUGIN_INT16] * with_plugin],
    )
    for name, case in CASES.items()
    for with_plugin in [name in ("minilm", "bert", "resnet50")]
    for size in case.feeds
]

_FILTER_BULK = [t.FILTER_BULK, t.FILTER_INT8]
_named_only = partial(Row, rounds=1, is_default=False)

PRIVACY_FILTER = [
    Row("redact-short-texts", partial(redaction.graph, count=400), _FILTER_BULK, rounds=2),
    Row("redact-sentence", partial(redaction.graph, count=20, bulk=False), [t.FILTER_SENTENCE]),
    Row("redact-512", partial(redaction.graph, tokens=512), [t.FILTER_512]),
    Row("redact-2048", partial(redaction.graph, tokens=2048), _FILTER_BULK),
    Row("redact-10000", partial(redaction.graph, tokens=10_000), _FILTER_BULK, rounds=2),
    _named_only("redact-64000", partial(redaction.graph, tokens=64_000), _FILTER_BULK, rounds=2),
    Row("redact-command-10000", partial(redaction.command_line, 10_000), [t.FILTER_BULK], rounds=1),
    _named_only("redact-command-million", partial(redaction.command_line, 10**6, compiling=True)),
    Row("start-redact", partial(redaction.command_line, 20), [t.START], rounds=2),
    _named_only(
        "checkpoint-short-texts", partial(redaction.checkpoint, 128), [t.FILTER_CHECKPOINT]
    ),
    _named_only(
        "checkpoint-2048", partial(redaction.checkpoint, tokens=2048), [t.FILTER_CHECKPOINT]
    ),
    Row("plugin-filter", partial(redaction.plugin, 4096), [t.FILTER_PLUGIN], is_default=False),
]

_FIRST_LOADED = {"minilm": m.MINILM, "bert": m.BERT, "entities": m.TAGGER, "resnet": m.RESNET}

TOOLS = [
    Row("start-minilm", startup.first_vector, [t.START]),
    *(
        Row(f"first-load-{name}", partial(startup.first_load, model), [t.FIRST_LOAD], rounds=2)
        for name, model in _FIRST_LOADED.items()
    ),
    *(
        Row(f"import-{case}", partial(toolchain.importing, case), [t.IMPORTING], rounds=2)
        for case in ("minilm", "resnet50")
    ),
    Row("build", toolchain.building, rounds=2),
    *(
        Row(
            f"tokenize-{name.split('/')[1].lower()}-{kind}",
            partial(tokenizing.contest, name, source),
            [t.TOKENIZING],
        )
        for name in tokenizing.MEASURED
        for kind, source in [("en", data.passages), ("other", data.other_languages)]
    ),
]

ROWS = [*TEXTS, *IMAGES, *GRAPHS, *PRIVACY_FILTER, *TOOLS]
