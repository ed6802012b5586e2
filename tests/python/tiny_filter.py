"""A small seeded privacy filter, whose tokenizer splits text as the published one does."""

import json

import transformers
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

import tiny_models

LABELS = ["O", *[f"{tag}-{name}" for name in ("name", "e-mail", "secret") for tag in "BIES"]]
SAMPLE = (
    "The harbour pilot's number is 0123456789, and he'll write to pilot@example.com.\n\n"
    "  Szöllösy\tpaid $40 in Reykjavík <|endoftext|> 这家书店九点关门。"
    "👩‍👩‍👧\x1c\u3000HTTPServer a/b "
)

_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD, _ENDING = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_WORDS = [f"{_LEAD}{_UPPER}*{_LOWER}+{_ENDING}", f"{_LEAD}{_UPPER}+{_LOWER}*{_ENDING}"]
_OTHERS = [r"\p{N}{1,3}", r" ?[^\s\p{L}\p{N}]+[\r\n/]*", r"\s*[\r\n]+", r"\s+(?!\S)", r"\s+"]


def tokenizer():
    native = Tokenizer(models.BPE())
    native.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex("|".join(_WORDS + _OTHERS)), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    native.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=320,
        special_tokens=["<|endoftext|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    native.train_from_iterator([SAMPLE], trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=native, model_input_names=["input_ids", "attention_mask"]
    )


def save(folder):
    """Returns the model and its tokenizer."""
    words = tokenizer()
    model = tiny_models.build(
        "privacy-filter",
        "token",
        labels=LABELS,
        vocab_size=len(words),
        max_position_embeddings=131072,
    )
    # About half of a text is then outside any span.
    model.score.bias.data[0] += 1.5
    model.save_pretrained(folder)
    words.save_pretrained(folder)
    return model, words


def calibration(biases):
    named = {f"transition_bias_{move}": bias for move, bias in biases.items()}
    return json.dumps({"operating_points": {"default": {"biases": named}}})
