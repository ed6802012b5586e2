"""The files that the peers run: each made once, with that peer's own tools."""

import inspect
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from benchmarks import data


def made(name: str, file: str, make: Callable[[Path], None]) -> Path:
    folder = Path(os.environ["INGOT_BENCH_MODELS"], name.replace("/", "--"), file)
    if not folder.exists():
        partial = folder.with_name(f"{file}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        make(partial / file)
        partial.rename(folder)
    return folder / file


def exported(name: str, head: str, attention: str) -> Path:
    """`head` is the name of a transformers Auto class."""

    def make(path: Path) -> None:
        import torch
        import transformers

        model = getattr(transformers, head).from_pretrained(name, attn_implementation=attention)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        example = tokenizer(["One text.", "And a longer one."], padding=True, return_tensors="pt")
        names = [key for key in example if key in inspect.signature(model.forward).parameters]

        class Wrapper(torch.nn.Module):  # type: ignore[misc]
            def __init__(self) -> None:
                super().__init__()
                self.model = model

            def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
                output = self.model(**dict(zip(names, tensors, strict=True)))
                if "start_logits" in output:
                    return torch.stack([output.start_logits, output.end_logits], -1)
                return output[0]

        torch.onnx.export(
            Wrapper().eval(),
            tuple(example[key] for key in names),
            path,
            input_names=names,
            output_names=["output"],
            dynamic_axes={key: {0: "batch", 1: "length"} for key in names},
            opset_version=17,
            dynamo=False,
        )

    return made(name, f"{head}-{attention}.onnx", make)


def for_onnxruntime(name: str, head: str, precision: str, bulk: bool) -> Path:
    """Its optimiser fuses the attention of an eager export."""

    def optimize(path: Path) -> None:
        from onnxruntime.transformers.optimizer import optimize_model
        from transformers import AutoConfig

        config = AutoConfig.from_pretrained(name)
        sizes = (config.num_attention_heads, config.hidden_size)
        model = optimize_model(str(exported(name, head, "eager")), "bert", *sizes)
        model.save_model_to_file(str(path))

    def quantize(path: Path) -> None:
        from onnx import TensorProto
        from onnxruntime.quantization import quantize_dynamic

        options = {"DefaultTensorType": TensorProto.FLOAT}
        quantize_dynamic(for_onnxruntime(name, head, "fp32", bulk), path, extra_options=options)

    return made(name, f"{head}-{precision}.onnx", quantize if precision == "int8" else optimize)


def for_openvino(name: str, head: str, precision: str, bulk: bool) -> Path:
    """It is faster on an SDPA export in bulk, and on an eager one for a single text."""
    source = exported(name, head, "sdpa" if bulk else "eager")

    def quantize(path: Path) -> None:
        import nncf
        import openvino
        import transformers

        model = openvino.Core().read_model(source)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        texts = data.passages()[-16:] + data.sentences()[-48:]
        encoded = [tokenizer(text, truncation=True, return_tensors="np") for text in texts]
        samples = [{port.any_name: one[port.any_name] for port in model.inputs} for one in encoded]
        kind = nncf.ModelType.TRANSFORMER
        quantized = nncf.quantize(model, nncf.Dataset(samples), model_type=kind)
        openvino.save_model(quantized, path, compress_to_fp16=False)

    return made(name, f"{source.stem}-int8.xml", quantize) if precision == "int8" else source


def exported_for_images(name: str) -> Path:
    """An image classifier, from `pixel_values` of any batch size to `logits`."""

    def make(path: Path) -> None:
        import torch
        import transformers

        torch.onnx.export(
            transformers.AutoModelForImageClassification.from_pretrained(name).eval(),
            (torch.zeros(2, 3, 224, 224),),
            path,
            input_names=["pixel_values"],
            output_names=["logits"],
            dynamic_axes={"pixel_values": {0: "batch"}},
            opset_version=17,
            dynamo=False,
        )

    return made(name, "classifier.onnx", make)
