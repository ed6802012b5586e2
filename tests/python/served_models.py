"""One server with a small model of every task, and their references."""

import numpy as np
import onnx
import torch
import transformers

import tiny_image_models
import tiny_models
from served import Server

TEXTS = ["The city council argued about a dog.", "a", "🙂 Reykjavík harbour, before dawn!"]
HEADS = {
    "embed": ("none", {}),
    "rank": ("sequence", {"labels": ("LABEL_0",)}),
    "mood": ("sequence", {"labels": ("good", "bad", "<i>odd</i>")}),
    "nli": ("sequence", {}),
    "names": ("token", {}),
    "answer": ("span", {}),
    "mask": ("words", {}),
}
GRAPH = """<ir_version: 10, opset_import: ["" : 21]>
tensors (float[n, 2] x, int64[m] big, string[k] words, bool[2] flags, float16[1] half)
    => (float[n, 2] inverse, int64[m] negated, string[k] same, bool[2] flipped, float16[1] twice) {
    inverse = Reciprocal(x)
    negated = Neg(big)
    same = Identity(words)
    flipped = Not(flags)
    twice = Add(half, half)
}"""


class Models:
    def __init__(self, folder):
        self.folder = folder
        self.saved = {
            alias: tiny_models.save(folder / alias, "bert", head, **options)
            for alias, (head, options) in HEADS.items()
        }
        self.image = tiny_image_models.save("vit", "ForImageClassification", folder / "image")
        onnx.save(onnx.parser.parse_model(GRAPH), folder / "tensors.onnx")

    def pipeline(self, task, alias, **options):
        model, words = self.saved[alias]
        return transformers.pipeline(task, model, tokenizer=words, **options)

    @torch.no_grad()
    def output(self, alias, *texts):
        model, words = self.saved[alias]
        return model(**words(*texts, truncation=True, return_tensors="pt"))[0][0].numpy()

    def vectors(self, texts, dimensions=None):
        means = np.stack([self.output("embed", text).mean(0)[:dimensions] for text in texts])
        return means / np.linalg.norm(means, axis=1, keepdims=True)

    def relevance(self, query, documents):
        logits = [self.output("rank", query, document)[0] for document in documents]
        return dict(enumerate(1 / (1 + np.exp(-np.float64(logits)))))

    def serve(self):
        paths = [self.folder / name for name in [*HEADS, "image", "tensors.onnx"]]
        return Server(*paths, "--compute", "fp32")
