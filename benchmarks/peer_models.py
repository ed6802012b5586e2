"""The files that the peers run: each made once, with that peer's own tools."""

import inspect
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from benchmarks import data


def _made(name: str, file: str, make: Callable[[Path], None]) -> Path:
    folder = Path(os.environ["INGOT_BENCH_MODELS"], name.replace("/", "--"), file)
    if not folder.exists():
        partial = folder.with_name(f"{file}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        make(partial / file)
        partial.rename(folder)
    return folder / file


def exported(name: str, head: str) -> Path:
    """`head` is the name of a transformers Auto class."""

    def make(path: Path) -> None:
        import torch
        import transformers

        model = getattr(transformers, head).from_pretrained(name, attn_implementation="eager")
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        example = tokenizer(["One text.", "And a longer one."], padding=True, return_tensors="pt")
        names = [key for key in example if key in inspect.signature(model.forward).parameters]
        lowest = torch.finfo(torch.float32).min

        class Wrapper(torch.nn.Module):  # type: ignore[misc]
            def __init__(self) -> None:
                super().__init__()
                self.model = model

            def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
                inputs = dict(zip(names, tensors, strict=True))
                # This spelling of the mask is the one that both peers fuse attention around.
                mask = inputs["attention_mask"].unsqueeze(1).unsqueeze(2).float()
                output = self.model(**inputs | {"attention_mask": (1.0 - mask) * lowest})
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

    return _made(name, f"{head}.onnx", make)


def for_onnxruntime(name: str, head: str, precision: str) -> Path:
    def optimize(path: Path) -> None:
        from onnxruntime.transformers.optimizer import optimize_model
        from transformers import AutoConfig

        config = AutoConfig.from_pretrained(name)
        sizes = (config.num_attention_heads, config.hidden_size)
        optimize_model(str(exported(name, head)), "bert", *sizes).save_model_to_file(str(path))

    def quantize(path: Path) -> None:
        from onnx import TensorProto
        from onnxruntime.quantization import quantize_dynamic

        options = {"DefaultTensorType": TensorProto.FLOAT}
        quantize_dynamic(for_onnxruntime(name, head, "fp32"), path, extra_options=options)

    return _made(name, f"{head}-{precision}.onnx", quantize if precision == "int8" else optimize)


def for_openvino(name: str, head: str, precision: str) -> Path:
    def quantize(path: Path) -> None:
        import nncf
        import openvino
        import transformers

        model = openvino.Core().read_model(exported(name, head))
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        texts = data.passages()[-16:] + data.sentences()[-48:]
        encoded = [tokenizer(text, truncation=True, return_tensors="np") for text in texts]
        samples = [{port.any_name: one[port.any_name] for port in model.inputs} for one in encoded]
        kind = nncf.ModelType.TRANSFORMER
        quantized = nncf.quantize(model, nncf.Dataset(samples), model_type=kind)
        openvino.save_model(quantized, path, compress_to_fp16=False)

    return (
        _made(name, f"{head}-int8.xml", quantize) if precision == "int8" else exported(name, head)
    )
