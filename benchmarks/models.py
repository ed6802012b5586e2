"""The models that are timed. A seeded one has a published model's sizes, and random weights."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.store import made

# The Auto class of transformers for each task.
HEADS = {
    "feature-extraction": "AutoModel",
    "text-ranking": "AutoModelForSequenceClassification",
    "text-classification": "AutoModelForSequenceClassification",
    "zero-shot-classification": "AutoModelForSequenceClassification",
    "token-classification": "AutoModelForTokenClassification",
    "question-answering": "AutoModelForQuestionAnswering",
    "fill-mask": "AutoModelForMaskedLM",
    "image-classification": "AutoModelForImageClassification",
    "image-feature-extraction": "AutoModel",
}


@dataclass(frozen=True)
class Model:
    name: str
    task: str = "feature-extraction"
    most_tokens: int = 512
    # Whether transformers can run it with scaled_dot_product_attention.
    has_sdpa: bool = True
    # Whether a token sees only those before it. The last is then the text's embedding.
    is_causal: bool = False
    # For a seeded model: its config, and the model whose tokenizer or image processor it takes.
    config: tuple[tuple[str, Any], ...] = ()
    processor: str = ""

    @property
    def head(self) -> str:
        return HEADS[self.task]

    def source(self) -> str:
        """A hub name or a folder."""
        return str(made(self.name, "model", partial(_seed, self))) if self.config else self.name

    def in_torch(self, attention: str) -> Any:
        import transformers

        kind = getattr(transformers, self.head)
        return kind.from_pretrained(self.source(), attn_implementation=attention, dtype="float32")


def _seed(model: Model, folder: Path) -> None:
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(**dict(model.config))
    getattr(transformers, model.head).from_config(config).save_pretrained(folder)
    limit = {} if model.task.startswith("image") else {"model_max_length": model.most_tokens}
    transformers.AutoProcessor.from_pretrained(model.processor, **limit).save_pretrained(folder)


def _config(model_type: str, *sizes: int, **more: Any) -> tuple[tuple[str, Any], ...]:
    names = ("num_hidden_layers", "hidden_size", "num_attention_heads", "intermediate_size")
    return ("model_type", model_type), *zip(names, sizes, strict=False), *more.items()


MINILM = Model("sentence-transformers/all-MiniLM-L6-v2", most_tokens=256)
MINILM_EXPORT = "Xenova/all-MiniLM-L6-v2"
BERT = Model("google-bert/bert-base-uncased")
XLM_R = Model("FacebookAI/xlm-roberta-base")
MPNET = Model("sentence-transformers/all-mpnet-base-v2", most_tokens=384, has_sdpa=False)
MODERNBERT = Model("answerdotai/ModernBERT-base", most_tokens=8192)

RERANKER = Model("cross-encoder/ms-marco-MiniLM-L6-v2", "text-ranking")
CLASSIFIER = Model(
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "text-classification"
)
ZERO_SHOT = Model("cross-encoder/nli-MiniLM2-L6-H768", "zero-shot-classification")
TAGGER = Model("dslim/bert-base-NER", "token-classification")
ANSWERER = Model("distilbert/distilbert-base-cased-distilled-squad", "question-answering")
ROBERTA = Model("FacebookAI/roberta-base", "fill-mask")

TINY = Model("seeded/bert-tiny", config=_config("bert", 2, 128, 2, 512), processor=BERT.name)
# No size is a multiple of a vector's length, and a head has 55 channels.
ODD = Model("seeded/bert-odd", config=_config("bert", 5, 330, 6, 1234), processor=BERT.name)
ELECTRA = Model(
    "seeded/electra-small",
    config=_config("electra", 12, 256, 4, 1024, embedding_size=128),
    has_sdpa=False,
    processor=BERT.name,
)
_DEBERTA_V3 = {
    "vocab_size": 128100,
    "relative_attention": True,
    "position_buckets": 256,
    "pos_att_type": "p2c|c2p",
    "position_biased_input": False,
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
}
DEBERTA = Model(
    "seeded/deberta-v3-small",
    config=_config("deberta-v2", 6, 768, 12, 3072, **_DEBERTA_V3),
    has_sdpa=False,
    processor=ROBERTA.name,
)
NOMIC = Model(
    "seeded/nomic-embed-text",
    most_tokens=2048,
    config=_config("nomic_bert", 12, 768, 12, 3072),
    processor=BERT.name,
)
_QWEN3 = {"vocab_size": 151669, "num_key_value_heads": 8, "head_dim": 128, "use_cache": False}
QWEN3 = Model(
    "seeded/qwen3-embedding-0.6b",
    is_causal=True,
    config=_config("qwen3", 28, 1024, 16, 3072, **_QWEN3),
    processor=ROBERTA.name,
)

RESNET = Model("microsoft/resnet-50", "image-classification", has_sdpa=False)
VIT = Model("google/vit-base-patch16-224", "image-classification")
DINOV2 = Model("facebook/dinov2-small", "image-feature-extraction")
SWIN = Model("microsoft/swin-tiny-patch4-window7-224", "image-classification", has_sdpa=False)
CONVNEXT = Model(
    "seeded/convnext-tiny",
    "image-feature-extraction",
    has_sdpa=False,
    # With the usual initial scale, the blocks would add nothing to the result.
    config=_config("convnext", layer_scale_init_value=0.5),
    processor=RESNET.name,
)
