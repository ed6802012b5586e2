"""Image classification and embedding match transformers, from checkpoints and from exports."""

import json
import subprocess
import warnings

import numpy as np
import pytest
import torch
import transformers

import ingot
import tiny_image_models
from comparisons import assert_ranked, distances
from tiny_image_models import FAMILIES, photographs, pixel_values

FILES = photographs()
# For scores, and for 1 - cosine.
TOLERANCES = {"fp32": (1e-5, 1e-9), "int16": (0.005, 1e-5), "int8": (0.05, 2e-3)}


@torch.no_grad()
def assert_classifies(source, model, processor, computes=TOLERANCES, **options):
    scores = model(pixel_values(processor, FILES)).logits.softmax(1).tolist()
    for compute in computes:
        results = ingot.load(source, compute=compute, **options).classify(FILES, top_k=5)
        for labels, row in zip(results, scores, strict=True):
            # ImageNet has two cranes, of which the likelier is the one that could be among these.
            ranked = sorted(enumerate(row), key=lambda pair: pair[1])
            expected = {model.config.id2label[index]: score for index, score in ranked}
            assert_ranked(labels, expected, "label", TOLERANCES[compute][0])


@torch.no_grad()
def assert_embeds(source, model, processor, computes=TOLERANCES, **options):
    expected = model(pixel_values(processor, FILES)).pooler_output.flatten(1)
    for compute in computes:
        vectors = ingot.load(source, compute=compute, **options).embed(FILES)
        assert distances(vectors, expected).max() < TOLERANCES[compute][1]
        assert np.linalg.norm(vectors) == pytest.approx(np.linalg.norm(expected), rel=0.02)


@pytest.mark.parametrize("family", FAMILIES)
def test_families_classify(tmp_path, family):
    assert_classifies(tmp_path, *tiny_image_models.save(family, "ForImageClassification", tmp_path))


@pytest.mark.parametrize("family", FAMILIES)
def test_families_embed(tmp_path, family):
    assert_embeds(tmp_path, *tiny_image_models.save(family, "Model", tmp_path))


def export(model, processor, folder, outputs):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            (pixel_values(processor, FILES),),
            folder / "model.onnx",
            input_names=["pixel_values"],
            output_names=outputs,
            dynamic_axes={"pixel_values": {0: "batch", 2: "height", 3: "width"}},
            opset_version=17,
            dynamo=False,
        )


@pytest.mark.parametrize("family", ["resnet", "convnext", "vit", "dinov2", "swin"])
def test_exports_classify(tmp_path, family):
    model, processor = tiny_image_models.save(family, "ForImageClassification", tmp_path)
    export(model, processor, tmp_path, ["logits"])
    assert_classifies(tmp_path, model, processor, ["fp32", "int16"], runtime="onnx")


@pytest.mark.parametrize("family", ["resnet", "dinov2", "swin"])
@pytest.mark.parametrize("pooled", ["pooler_output", "another"])
def test_exports_embed(tmp_path, family, pooled):
    model, processor = tiny_image_models.save(family, "Model", tmp_path)
    export(model, processor, tmp_path, ["last_hidden_state", pooled])
    assert_embeds(tmp_path, model, processor, ["fp32"], runtime="onnx")


@pytest.mark.parametrize("family", ["resnet", "convnext", "dinov2", "swin, padded"])
def test_checkpoints_export_for_any_batch(tmp_path, family):
    import onnxruntime

    model, processor = tiny_image_models.save(family, "ForImageClassification", tmp_path)
    ingot.export(tmp_path, tmp_path / "out" / "exported.onnx")
    pixels = pixel_values(processor, FILES)
    for runtime in [onnxruntime.InferenceSession, ingot.Session]:
        session = runtime(tmp_path / "out" / "exported.onnx")
        [logits] = session.run(None, {"pixel_values": pixels.numpy()})
        np.testing.assert_allclose(logits, model(pixels).logits.detach(), 1e-4, 1e-4)


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    tiny_image_models.save("resnet", "ForImageClassification", folder)
    return folder


@pytest.fixture
def album(tmp_path):
    paths = [tmp_path / "a.JPG", tmp_path / "b" / "c.png", tmp_path / "d.webp"]
    paths[1].parent.mkdir()
    for path, file in zip(paths, FILES, strict=True):
        path.write_bytes(file)
    (tmp_path / "._a.jpg").write_text("what a Mac leaves")
    (tmp_path / "notes.txt").write_text("not an image")
    return paths


def test_an_image_has_the_same_bits_however_it_is_given(resnet, album):
    together = ingot.load(resnet, "image-feature-extraction", threads=2).embed(FILES * 2)
    for threads in [1, 3]:
        model = ingot.load(resnet, "image-feature-extraction", threads=threads)
        alone = [model.embed(FILES[0]), model.embed(album[1]), model.embed(str(album[2]))]
        np.testing.assert_array_equal(alone * 2, together)
    assert model.embed([]).shape == (0, 64)
    assert np.linalg.norm(model.embed(FILES[0], dimensions=9, normalize=True)) == pytest.approx(1)


def test_what_is_for_text_is_refused(resnet):
    model = ingot.load(resnet)
    assert model.info["task"] == "image-classification"
    for call, message in [
        (lambda: model.embed(FILES), "load it with the task image-feature-extraction"),
        (lambda: model.classify(FILES, labels=["a"]), "are for text"),
        (lambda: model.entities("a"), "takes images, not text"),
        (lambda: model.tokenize("a"), "takes images, not text"),
        (lambda: ingot.load(resnet, "feature-extraction"), "the model takes images"),
    ]:
        with pytest.raises(ingot.Error, match=message):
            call()


def run(*arguments, **options):
    return subprocess.run(["ingot", "run", *arguments], capture_output=True, check=False, **options)


def test_the_command_reads_files_folders_and_standard_input(resnet, album):
    files = ["--file", album[0].parent, "--file", "-", "--file", album[0]]
    done = run(resnet, *files, "--keep", "file", "--format", "json", input=FILES[2])
    results = json.loads(done.stdout)["results"]
    assert [result["file"] for result in results] == [*map(str, album), "-", str(album[0])]
    expected = ingot.load(resnet).classify([*FILES, FILES[2], FILES[0]])
    for result, labels in zip(results, expected, strict=True):
        assert result["labels"] == [pytest.approx(label) for label in labels]
    lines = run(resnet, "--file", album[0], text=True).stdout.splitlines()
    assert [line.split()[0] for line in lines[1:]] == [one["label"] for one in expected[0][:5]]


def test_resuming_refuses_a_renamed_image_whose_name_is_kept(resnet, tmp_path):
    (tmp_path / "a.jpg").write_bytes(FILES[0])
    (tmp_path / "z.jpg").write_bytes(b"no image, so the run stops")
    arguments = [resnet, "--file", tmp_path, "--keep", "file", "-o", tmp_path / "o", "--resume"]
    assert run(*arguments).returncode == 3
    (tmp_path / "a.jpg").rename(tmp_path / "b.jpg")
    assert b"input changed" in run(*arguments).stderr


def test_a_link_to_a_folder_is_followed_unless_it_loops(resnet, album, tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    (folder / "album").symlink_to(album[0].parent)
    done = run(resnet, "--file", folder, "--format", "jsonl")
    assert len(done.stdout.splitlines()) == len(album)
    (folder / "again").symlink_to(folder)
    assert b"symbolic links" in run(resnet, "--file", folder).stderr


def test_an_image_of_another_kind_is_not_skipped(resnet, album):
    album[0].with_name("other.GIF").write_bytes(b"GIF89a")
    assert "other.GIF" in run(resnet, "--file", album[0].parent, text=True).stderr


def test_the_command_names_a_bad_image_or_records_it(resnet, album, tmp_path):
    album[1].write_bytes(FILES[1][:99])
    embed = [resnet, "--task", "image-feature-extraction", "--file", tmp_path]
    assert f"{album[1]}: the PNG cannot be read" in run(*embed, text=True).stderr
    assert run(*embed, "--on-error", "record", "-o", tmp_path / "out.npz").returncode == 0
    assert np.load(tmp_path / "out.npz")["embedding"].any(1).tolist() == [True, False, True]
    assert "takes images" in run(resnet, "--text", "a dog", text=True).stderr


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("microsoft/resnet-50", assert_classifies),
        ("facebook/dinov2-small", assert_embeds),
        pytest.param("google/vit-base-patch16-224", assert_classifies, marks=pytest.mark.slow),
        pytest.param(
            "microsoft/swin-tiny-patch4-window7-224", assert_classifies, marks=pytest.mark.slow
        ),
    ],
)
def test_named_models(name, check):
    kind = "AutoModel" if check is assert_embeds else "AutoModelForImageClassification"
    model = getattr(transformers, kind).from_pretrained(name)
    check(name, model, transformers.AutoProcessor.from_pretrained(name))
