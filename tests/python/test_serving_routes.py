"""Each route's exact shape, and what it refuses."""

import base64
import json
import shutil
import subprocess

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import tiny_filter
import tiny_image_models
import tiny_models
from comparisons import assert_ranked, by_label
from served import Server, receive, wait_until
from served_models import TEXTS
from span_reference import NO_BIASES

TOLERANCE = 5e-5


def test_ids_and_tokens(server, served_models):
    words = served_models.saved["embed"][1]
    encoded = words(TEXTS[2], return_offsets_mapping=True)
    (tokens,) = server.ok("/models/embed/tokenize", {"inputs": TEXTS[2]})
    assert [token["id"] for token in tokens] == encoded.input_ids
    assert tokens[0] == {"id": 0, "text": "[CLS]", "special": True, "start": None, "stop": None}
    for token, (start, end) in zip(tokens[1:-1], encoded.offset_mapping[1:-1], strict=True):
        assert token["text"] == TEXTS[2][start:end]
        assert token["text"] == TEXTS[2].encode()[token["start"] : token["stop"]].decode()
    for skips in [True, False]:
        body = {"ids": encoded.input_ids, "skip_special_tokens": skips}
        expected = words.decode(encoded.input_ids, skip_special_tokens=skips)
        assert server.ok("/models/embed/decode", body) == [expected]
    vectors = server.ok("/embed", {"inputs": [encoded.input_ids, TEXTS[0]], "truncate": None})
    assert_allclose(vectors, served_models.vectors([TEXTS[2], TEXTS[0]]), atol=TOLERANCE)
    for states, text in zip(server.ok("/embed_all", {"inputs": TEXTS}), TEXTS, strict=True):
        assert_allclose(states, served_models.output("embed", text), atol=TOLERANCE)


def test_cutting_is_visible(server, served_models):
    room = tiny_models.POSITIONS - 2
    for side, kept in [("Right", "dog "), ("left", "city ")]:
        body = {"inputs": "dog " * room + "city " * room, "truncation_direction": side}
        reply = server.call("/embed", body)
        assert_allclose(reply.body, served_models.vectors([kept * room]), atol=TOLERANCE)
        assert reply.headers["x-truncated-inputs"] == "1"
        assert reply.headers["x-compute-tokens"] == str(tiny_models.POSITIONS)


def test_predict_and_rerank(server, served_models):
    reference = served_models.pipeline("text-classification", "mood", top_k=None)
    pair = by_label(reference([{"text": "a", "text_pair": "dog"}])[0])
    assert_ranked(server.ok("/models/mood/predict", {"inputs": ["a", "dog"]}), pair, "label", 1e-4)
    one, two = server.ok("/predict", {"model": "mood", "inputs": [["a"], ["a", "dog"]]})
    assert_ranked(one, by_label(reference("a")[0]), "label", TOLERANCE)
    assert_ranked(two, pair, "label", TOLERANCE)

    ranked = server.ok("/rerank", {"query": "a dog", "texts": TEXTS, "return_text": True})
    assert_ranked(ranked, served_models.relevance("a dog", TEXTS), "index", TOLERANCE)
    assert [each["text"] for each in ranked] == [TEXTS[each["index"]] for each in ranked]
    ties = server.ok("/rerank", {"query": "a", "documents": ["b", "b"]})["results"]
    assert [(each["index"], each["document"]["text"]) for each in ties] == [(0, "b"), (1, "b")]


def tensors(**changes):
    return {
        "inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [1, 2]} | changes]
    }


INFER = "/v2/models/tensors/infer"
WINDOW = tiny_models.POSITIONS
ASKED = {"question": "a", "context": "a dog"}
REFUSALS = [
    ("/embed", b'{"inputs": "a', 400, "not valid JSON"),
    ("/embed", b'{"inputs": "\xff"}', 400, "UTF-8"),
    ("/embed", b'{"inputs": "\\ud800"}', 400, "not valid JSON"),
    ("/embed", b"[" * 2000 + b"]" * 2000, 400, "too deep"),
    ("/embed", [], 422, "a JSON object"),
    ("/embed", {}, 422, "is missing"),
    ("/embed", {"inputs": []}, 400, "Empty"),
    ("/embed", {"inputs": [{}]}, 422, "a string"),
    ("/embed", {"inputs": ["a"] * 2049}, 422, "the limit is 2048"),
    ("/embed", {"inputs": ["a"] * 300 + [[10**6]]}, 422, "input 300: the vocabulary has no id"),
    ("/embed", {"inputs": "a", "dimensions": 33}, 422, "from 1 to 32"),
    ("/embed", {"inputs": "a", "prompt_name": "absent"}, 422, "no prompt"),
    ("/embed", {"inputs": "a " * 200, "truncate": False}, 422, "length limit"),
    ("/embed", None, 405, "takes POST"),
    ("/nowhere", {}, 404, "no such route"),
    ("/models/..%2Fembed/health", None, 404, "no such route"),
    ("/models/mood/embed", {"inputs": "a"}, 424, "text-classification"),
    ("/v1/embeddings", {"input": "a", "model": "someone/else"}, 404, "model_not_found"),
    ("/v1/embeddings", {"input": "a", "encoding_format": "int8"}, 400, "float or base64"),
    ("/predict", {"inputs": "a"}, 400, "rank, mood, nli"),
    ("/models/mood/predict", {"inputs": ["a", "b", "c"]}, 422, "a pair"),
    ("/models/mood/predict", {"text": " \n"}, 400, "blank"),
    ("/models/mood/predict", {"text": "a", "metadata": 1}, 400, "object"),
    ("/models/names", {"inputs": "a", "parameters": {"stride": WINDOW // 2 + 1}}, 422, "at most"),
    ("/models/names", {"inputs": "a", "categories": ["a" * 20_000]}, 422, "over 16384 bytes"),
    ("/models/names", {"inputs": "a", "categories": 1}, 422, "needs a list"),
    ("/models/answer", {"inputs": ASKED, "doc_stride": WINDOW // 2 + 1}, 422, "at most"),
    ("/models/answer", {"inputs": ASKED | {"question": "a " * (WINDOW // 2)}}, 422, "at most"),
    ("/models/nli", {"inputs": "a", "candidate_labels": ["a" * 1001]}, 422, "1000 bytes"),
    ("/models/nli", {"inputs": ["a"] * 200, "candidate_labels": ["a"] * 100}, 422, "times"),
    ("/rerank", {"query": "a" * 200_000, "texts": ["a"]}, 422, "bytes"),
    ("/models/mask", {"inputs": "a"}, 422, "no [MASK]"),
    ("/models/image", {"inputs": "./photo.jpg"}, 422, "image"),
    ("/models/image", b"\x89PNG and no more", 422, "input 0"),
    ("/v2/rerank", {"relevant_spans": {"mode": "enabled"}}, 400, "relevant_spans"),
    ("/models/answer", {"inputs": {"question": "a"}, "parameters": {"top_k": 101}}, 422, "top_k"),
    ("/v1/rerank", {"query": "a", "documents": ["b"], "top_n": 0}, 400, "at least 1"),
    (INFER, tensors(shape=[2**40, 2]), 400, "but"),
    (INFER, tensors(shape=[2**62, 2**62]), 400, "too many elements"),
    (INFER, tensors(shape=[-1, -2]), 400, "negative"),
    (INFER, tensors(datatype="UINT8", data=[1, 256]), 400, "outside its type"),
    (INFER, tensors(parameters={"binary_data_size": 8}), 400, "0 are left"),
    ("/request_status?request_id=0", None, 404, "no result"),
]


@pytest.mark.parametrize(("path", "body", "status", "cause"), REFUSALS, ids=range(len(REFUSALS)))
def test_refusals(server, path, body, status, cause):
    reply = server.call(path, body)
    assert (reply.status, cause in json.dumps(reply.body)) == (status, True), reply.body


def test_a_task_without_an_api_takes_its_own_keywords(tmp_path):
    model, processor = tiny_image_models.save("vit", "Model", tmp_path)
    files = tiny_image_models.photographs()[:2]
    with torch.no_grad():
        expected = model(tiny_image_models.pixel_values(processor, files)).pooler_output.numpy()
    short = expected[:, :4] / np.linalg.norm(expected[:, :4], axis=1, keepdims=True)
    inputs = [base64.b64encode(file).decode() for file in files]
    options = {"dimensions": 4, "normalize": True}
    with Server(tmp_path, "--compute", "fp32") as server:
        assert_allclose(server.ok("/", files[0]), expected[0], atol=TOLERANCE)
        for body in {"parameters": options}, options:
            assert_allclose(server.ok("/", body | {"inputs": inputs}), short, atol=TOLERANCE)
        assert (
            "needs a count" in server.call("/", {"inputs": inputs, "dimensions": -1}).body["error"]
        )


def test_entities_of_chosen_categories(server):
    every = server.ok("/models/names", {"inputs": TEXTS[0]})
    chosen = every[0]["entity_group"]
    for categories in chosen, [chosen]:
        found = server.ok("/models/names", {"inputs": TEXTS[0], "categories": categories})
        assert found == [entity for entity in every if entity["entity_group"] == chosen] != every


def test_a_request_cannot_name_a_file(tmp_path):
    tiny_filter.save(tmp_path)
    valid = tmp_path / "biases.json"
    valid.write_text(tiny_filter.calibration(NO_BIASES))
    with Server(tmp_path) as server:
        for option in {"calibration": str(valid)}, {"calibration": str(tmp_path / "absent")}:
            for body in {"parameters": option}, option:
                reply = server.call("/", body | {"inputs": "a"})
                assert reply.status == 422
                assert reply.body["error"] == "calibration names a file, which is not taken here"


def test_redaction(server):
    text = "  " + TEXTS[2]
    reply = server.ok("/models/names/predict", {"text": text, "metadata": {"id": 2**63}})
    assert (reply["status"], reply["text"], reply["metadata"]) == ("completed", text, {"id": 2**63})
    assert reply["findings_count"] == len(reply["findings"]) > 0
    redacted = censored = text
    for found in reversed(reply["findings"]):
        start, end = found["start"], found["end"]
        assert (found["word"], found["entity"]) == (text[start:end], found["entity_group"])
        redacted = f"{redacted[:start]}[{found['entity']}]{redacted[end:]}"
        censored = f"{censored[:start]}****{censored[end:]}"
    assert (reply["redacted_text"], reply["censored_text"]) == (redacted, censored)
    groups = dict.fromkeys(found["entity"] for found in reply["findings"])
    assert reply["detected_entity_groups"] == list(groups)
    assert (reply["hf_runtime"], reply["runtime"]) == ("pt", "transformers")
    assert not {"model", "model_revision", "model_version"} & set(reply)


def test_the_privacy_filter_redacts_as_the_command_does(tmp_path):
    _, words = tiny_filter.save(tmp_path)
    texts = [tiny_filter.SAMPLE * 100, *(tiny_filter.SAMPLE[:end] for end in range(20, 100, 10))]
    with Server(tmp_path) as server:
        replies = [receive(each) for each in [server.send("/predict", {"text": t}) for t in texts]]
        ids = words(tiny_filter.SAMPLE).input_ids
        assert server.ok("/decode", {"ids": ids}) == [words.decode(ids, skip_special_tokens=True)]
    command = ["ingot", "redact", "-q", "--model", tmp_path, "--placeholder", "mask"]
    for text, reply in zip(texts, replies, strict=True):
        expected = subprocess.check_output(command, input=text.encode()).decode()
        assert reply.body["censored_text"] == expected != text


def test_a_long_document_lets_shorter_ones_by_and_ends_with_its_client(server):
    dropped = server.metric('te_request_failure{err="abandoned"}')
    long = server.send("/models/names/predict", {"text": "some words " * 2_500_000})
    wait_until(lambda: server.metric("te_queue_size") == 1)
    for words in [1, 2000]:
        server.ok("/models/names/predict", {"text": "some words " * words})
    assert server.metric("te_queue_size") == 1
    long.close()
    wait_until(lambda: server.metric('te_request_failure{err="abandoned"}') == dropped + 1)


def test_metadata_of_a_manifest(served_models, tmp_path):
    shutil.copytree(served_models.folder / "mood", tmp_path, dirs_exist_ok=True)
    tiny_models.export(served_models.saved["mood"][0], tmp_path / "model.onnx")
    runtimes = {"onnx_fp32": {"runtime": "onnxruntime", "model": "model.onnx"}}
    manifest = {"model_version": "3.1.0", "runtimes": runtimes}
    (tmp_path / "artifact_manifest.json").write_text(json.dumps(manifest))
    with Server(tmp_path) as server:
        reply = server.ok("/predict", {"text": TEXTS[0], "model": "any name"})
    expected = served_models.pipeline("text-classification", "mood", top_k=None)(TEXTS[0])[0]
    assert_ranked(reply["classification"], by_label(expected), "label", 5e-3)
    assert reply["model"] == {"model_version": "3.1.0", "runtime": "onnx_fp32"}
    assert (reply["model_version"], reply["runtime"]) == ("3.1.0", "onnxruntime")
    timings = reply["serving_timings"]
    assert timings["onnx_items"] == timings["batch_size"] == timings["active_payloads"] == 1
    stages = [
        timings[f"onnx_{s}_s"] for s in ["tokenize", "prepare_inputs", "session_run", "decode"]
    ]
    assert min(stages) > 0
    assert sum(stages) == pytest.approx(timings["onnx_pipeline_total_s"])


def result_of(server, text):
    receipt = server.call("/predict_async", {"model": "mood", "text": text})
    assert receipt.status == 202
    path = f"/request_status?request_id={receipt.body['request_id']}"
    wait_until(lambda: server.ok(path)["status"] != "pending")
    return path, server.ok(path)


def test_results_for_later_are_private_and_bounded(server):
    path, result = result_of(server, TEXTS[0])
    direct = server.ok("/models/mood/predict", {"text": TEXTS[0]})
    assert result["classification"] == direct["classification"]
    assert len(bytes.fromhex(result["request_id"])) == 16
    (listed,) = server.ok("/list_results")["results"]
    assert listed.keys() == {"status", "age_s"}
    for _ in range(8):
        result_of(server, "a " * 4_000_000)
    assert server.call(path).status == 404


def test_descriptions(server):
    info = server.ok("/models/embed/info")
    assert (info["model_type"], info["max_input_length"]) == (
        {"embedding": {"pooling": "mean"}},
        160,
    )
    assert server.ok("/models/rank/info")["model_type"]["reranker"]["id2label"] == {"0": "LABEL_0"}
    paths = server.ok("/openapi.json")["paths"]
    assert {"/v1/embeddings", "/v2/rerank", "/predict_async"} < set(paths)
    for path, methods in paths.items():
        for method in methods:
            scoped = "/models/embed" + path.replace("{model}", "embed")
            status = server.call(scoped, {} if method == "post" else None).status
            assert status in ({400, 422, 424} if method == "post" else {200, 400}), (method, path)
    before = server.metric('te_request_success{method="batch"}')
    assert np.shape(server.ok("/embed", {"inputs": TEXTS})) == (3, 32)
    assert server.metric('te_request_success{method="batch"}') == before + 1
