"""The files that the peers run: each made once, with that peer's own tools."""

import tempfile
from pathlib import Path

from benchmarks import data, exports, peers
from benchmarks.models import Model
from benchmarks.store import made, overlay


def tokenizer(model: Model) -> Path:
    """For the `tokenizers` library: it cuts at the model's limit, and does not pad."""

    def make(path: Path) -> None:
        import transformers

        native = transformers.AutoTokenizer.from_pretrained(model.source()).backend_tokenizer
        native.no_padding()
        native.enable_truncation(model.most_tokens)
        native.save(str(path))

    return made(model.name, "tokenizer.json", make)


def _optimize(model: Model, export: Path, path: Path) -> None:
    """ONNX Runtime's optimiser fuses the attention of an eager export."""
    from onnxruntime.transformers.optimizer import MODEL_TYPES, optimize_model
    from transformers import AutoConfig

    config = AutoConfig.from_pretrained(model.source())
    kind = "vit" if model.task.startswith("image") else "bert"
    kind = config.model_type if config.model_type in MODEL_TYPES else kind
    # Zeros have it find the sizes, which in Swin differ by stage.
    sizes = (0, 0) if kind == "swin" else (config.num_attention_heads, config.hidden_size)
    # A protobuf holds 2 GB. A larger export has its weights in files beside it.
    is_large = len(list(export.parent.iterdir())) > 1
    optimized = optimize_model(str(export), kind, *sizes)
    optimized.save_model_to_file(str(path), use_external_data_format=is_large)


def _attention_for_openvino(model: Model, bulk: bool) -> str:
    """It is faster on an SDPA export in bulk, and on an eager one for a single input."""
    return "sdpa" if bulk and model.has_sdpa else "eager"


def _for_onnxruntime(model: Model, precision: str, bulk: bool) -> Path:
    def optimize(path: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            exports.write_text_model(model, "eager", export := Path(folder, "model.onnx"))
            _optimize(model, export, path)

    def quantize(path: Path) -> None:
        from onnx import TensorProto
        from onnxruntime.quantization import quantize_dynamic

        options = {"DefaultTensorType": TensorProto.FLOAT}
        quantize_dynamic(_for_onnxruntime(model, "fp32", bulk), path, extra_options=options)

    make = quantize if precision == "int8" else optimize
    return made(model.name, f"{model.head}-{precision}.onnx", make)


def _for_openvino(model: Model, precision: str, bulk: bool) -> Path:
    source = exports.text_model(model, _attention_for_openvino(model, bulk))

    def quantize(path: Path) -> None:
        import nncf
        import openvino
        import transformers

        graph = openvino.Core().read_model(source)
        encode = transformers.AutoTokenizer.from_pretrained(model.source())
        texts = data.passages()[-16:] + data.sentences()[-48:]
        encoded = [encode(text, truncation=True, return_tensors="np") for text in texts]
        samples = [{port.any_name: one[port.any_name] for port in graph.inputs} for one in encoded]
        kind = nncf.ModelType.TRANSFORMER
        quantized = nncf.quantize(graph, nncf.Dataset(samples), model_type=kind)
        openvino.save_model(quantized, path, compress_to_fp16=False)

    return made(model.name, f"{source.stem}-int8.xml", quantize) if precision == "int8" else source


def _for_ctranslate2(model: Model, precision: str, bulk: bool) -> Path:
    """It quantises as it loads, so one folder serves every precision."""

    def convert(path: Path) -> None:
        converters = peers.import_ctranslate2().converters
        converters.TransformersConverter(model.source()).convert(str(path))

    overlay("ctranslate2")
    return made(model.name, "ctranslate2", convert)


FOR_TEXT = {
    "ONNX Runtime": _for_onnxruntime,
    "OpenVINO": _for_openvino,
    "CTranslate2": _for_ctranslate2,
    "CTranslate2, 1 thread": _for_ctranslate2,
}


def for_images(model: Model, runtime: str, bulk: bool) -> Path:
    """For one image of a fixed size, which both peers run fastest."""
    from transformers import AutoConfig

    if runtime == "OpenVINO":
        return exports.image_model(model, _attention_for_openvino(model, bulk))
    export = exports.image_model(model, "eager")
    if not hasattr(AutoConfig.from_pretrained(model.source()), "num_attention_heads"):
        return export
    return made(model.name, "optimized.onnx", lambda path: _optimize(model, export, path))
