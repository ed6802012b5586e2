"""Small seeded models of every family and head, with tokenizers, saved as transformers saves them.

Their weights are far larger than a fresh model's, so that every input and every weight shows in
the outputs.
"""

import functools
import string
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

WIDTH = 32
# Enough to reach MPNet's and DeBERTa's farthest buckets, and to pass ModernBERT's window.
POSITIONS = 160

_SIZES = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 4}
_BERT = {**_SIZES, "intermediate_size": 48, "max_position_embeddings": POSITIONS}
_ROBERTA = {**_BERT, "max_position_embeddings": POSITIONS + 2, "layer_norm_eps": 1e-5}
_DEBERTA_V3 = {
    **_BERT,
    "relative_attention": True,
    "position_buckets": 32,
    "pos_att_type": ["p2c", "c2p"],
    "position_biased_input": False,
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
}

# The name of each variant, its model_type and its config.
FAMILIES = {
    "bert": ("bert", _BERT),
    "distilbert": (
        "distilbert",
        {**_SIZES, "hidden_dim": 48, "max_position_embeddings": POSITIONS},
    ),
    "roberta": ("roberta", {**_ROBERTA, "type_vocab_size": 1}),
    "xlm-roberta": ("xlm-roberta", {**_ROBERTA, "type_vocab_size": 1, "hidden_act": "gelu_new"}),
    "camembert": ("camembert", {**_ROBERTA, "type_vocab_size": 1}),
    "mpnet": ("mpnet", _ROBERTA),
    "electra": ("electra", {**_BERT, "embedding_size": 16}),
    "deberta-v3": ("deberta-v2", _DEBERTA_V3),
    "deberta-v2": (
        "deberta-v2",
        {
            **_DEBERTA_V3,
            "position_buckets": -1,
            "max_relative_positions": 20,
            "position_biased_input": True,
            "share_att_key": False,
            "type_vocab_size": 2,
            "conv_kernel_size": 3,
            "conv_act": "gelu",
        },
    ),
    "modernbert": (
        "modernbert",
        {**_BERT, "num_hidden_layers": 4, "local_attention": 16, "classifier_pooling": "mean"},
    ),
    "nomic-bert": ("nomic_bert", _BERT),
    "qwen3": ("qwen3", {**_BERT, "num_key_value_heads": 2, "head_dim": 16}),
    "privacy-filter": (
        "openai_privacy_filter",
        {
            **_BERT,
            "num_key_value_heads": 2,
            "head_dim": 16,
            "sliding_window": 5,
            "num_local_experts": 6,
            "num_experts_per_tok": 2,
            "swiglu_limit": 1.5,
            "eos_token_id": 2,
        },
    ),
}

HEADS = {
    "none": transformers.AutoModel,
    "sequence": transformers.AutoModelForSequenceClassification,
    "token": transformers.AutoModelForTokenClassification,
    "span": transformers.AutoModelForQuestionAnswering,
    "words": transformers.AutoModelForMaskedLM,
}
LABELS = {
    "sequence": ["contradiction", "neutral", "entailment"],
    "token": ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"],
}

# RoBERTa and MPNet count positions from a padding id of 1.
_SPECIAL = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]"]
_WORDS = "the a of and in is was city dog about before council harbour query passage ing ed"


def heads_of(family):
    if family == "qwen3":
        return ["none"]
    if family == "privacy-filter":
        return ["none", "token"]
    return [head for head in HEADS if (family, head) != ("nomic-bert", "span")]


@functools.cache
def vocabulary():
    pieces = [*_WORDS.split(), *string.ascii_letters, *string.digits, *"éí"]
    tokens = [*_SPECIAL, *dict.fromkeys(pieces), *string.punctuation]
    tokens += [f"##{piece}" for piece in dict.fromkeys(pieces)]
    return {token: index for index, token in enumerate(tokens)}


def tokenizer(has_types=True):
    """A cased WordPiece that spells most words letter by letter."""
    native = Tokenizer(models.WordPiece(vocabulary(), unk_token="[UNK]"))
    native.normalizer = normalizers.BertNormalizer(lowercase=False, strip_accents=False)
    native.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    native.decoder = decoders.WordPiece()
    native.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] $B:1 [SEP]:1",
        special_tokens=[(token, vocabulary()[token]) for token in ("[CLS]", "[SEP]")],
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=native,
        model_max_length=POSITIONS,
        model_input_names=["input_ids", *["token_type_ids"] * has_types, "attention_mask"],
        **{f"{token[1:-1].lower()}_token": token for token in _SPECIAL},
    )


def has_types(config):
    return getattr(config, "type_vocab_size", 0) > 1


def _fan_in(name, weights):
    return weights.shape[1] if ".experts." in name else weights[0].numel()


def build(family, head="none", *, labels=None, seed=0, attention="eager", **overrides):
    """A model in evaluation mode. `overrides` go to its config."""
    model_type, settings = FAMILIES[family]
    settings = {**settings, "vocab_size": len(vocabulary()), "pad_token_id": 1, **overrides}
    if model_type == "modernbert":
        settings |= {"bos_token_id": 0, "cls_token_id": 0, "eos_token_id": 2, "sep_token_id": 2}
    if labels := labels or LABELS.get(head):
        settings["id2label"] = dict(enumerate(labels))
        settings["label2id"] = {label: index for index, label in enumerate(labels)}
    config = transformers.AutoConfig.for_model(model_type, **settings)
    model = HEADS[head].from_config(config, attn_implementation=attention).eval()
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for name, weights in model.named_parameters():
            noise = torch.randn(weights.shape, generator=generator)
            if weights.dim() > 1:
                weights.copy_(noise * 1.2 / _fan_in(name, weights) ** 0.5)
            else:
                weights.copy_(noise * 0.2 + name.endswith("weight"))
    return model


def save(folder, family, head="none", **options):
    """Saves a model and its tokenizer, and returns both."""
    model = build(family, head, **options)
    words = tokenizer(has_types(model.config))
    model.save_pretrained(folder)
    words.save_pretrained(folder)
    return model, words


class _Named(torch.nn.Module):
    def __init__(self, model, inputs, outputs):
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *tensors):
        result = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(result[name] for name in self.outputs)


def export(model, path, outputs=("logits",)):
    """Writes an ONNX file with the usual names, by PyTorch's quicker exporter."""
    example = dict(tokenizer(has_types(model.config))(["a dog", "the"], padding=True))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        _Named(model, list(example), outputs).eval(),
        tuple(torch.tensor(values) for values in example.values()),
        path,
        input_names=list(example),
        output_names=list(outputs),
        dynamic_axes={name: {0: "batch", 1: "length"} for name in example},
        opset_version=17,
        dynamo=False,
    )
