"""Ids and offsets against the `tokenizers` library."""

import functools
import json
import random
import shutil

import pytest
import tokenizers
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, decoders, models, processors, trainers
from tokenizers import normalizers as n
from tokenizers import pre_tokenizers as p

import ingot
from benchmarks import data
from benchmarks.tokenizing import MEASURED, MODELS, reference_tokenizer

# The others repeat a pipeline.
SOME = [pytest.param(name, marks=[] if name in MEASURED else pytest.mark.slow) for name in MODELS]
FILES = [
    "entities",
    "passages",
    "passages-multilingual",
    "personal-data",
    "questions",
    "sentiment",
    "similarity",
]
FRAGMENTS = [
    *[" ", " ", " ", "  ", "\n", "\r\n", "\t", "\0", "\x01", "\x85", "\xa0", "\u180e", "\u3000"],
    *["the", "Hello", "unbelievably", "I'LL", "don't", "'s", "2024", "3.14", "½", "_", "...", "$"],
    *[
        "e\u0301",
        "é",
        "\u0323",
        "\u0307",
        "İ",
        "ΟΣ",
        "ß",
        "ﬁ",
        "ſ",
        "㍿",
        "ｶﾞ",
        "한",
        "\u1100\u1161",
    ],
    *["👩‍👩‍👧", "🇫🇷", "\u200d", "\ufe0f", "\ufeff", "\ufffd", "▁", "Ġ", "##", "中文", "क्षि"],
    *["[MASK]", "[SEP]", "<mask>", "<s>", "<unk>", "<|endoftext|>", "[unused1]", "<x>", "Word"],
]
BLOCKS = [(0, 0x80), (0x80, 0x700), (0x300, 0x370), (0x900, 0x3400), (0xE000, 0x20000)]


def random_texts(count, seed=0):
    chance = random.Random(seed)

    def part():
        if chance.random() < 0.6:
            return chance.choice(FRAGMENTS)
        return chr(chance.randrange(*chance.choice(BLOCKS)))

    return ["".join(part() for _ in range(chance.randint(0, 24))) for _ in range(count)]


def natural_texts():
    rows = [row for name in FILES for row in data.records(name)]
    found = [value for row in rows for value in row.values() if isinstance(value, str)]
    return sorted(set(found)) or data.passages() + data.other_languages()


@functools.cache
def both(name):
    return ingot.Tokenizer(name), reference_tokenizer(name)


def assert_same(ours, theirs, texts, has_right_offsets=lambda text: True):
    for text in texts:
        found, expected = ours.split(text), theirs.encode(text, add_special_tokens=False)
        assert found.ids == expected.ids, ascii(text)
        if has_right_offsets(text):
            assert found.offsets == expected.offsets, ascii(text)


def offsets_hold(theirs):
    """The library shifts its offsets when it drops a character in one of two ways."""
    description = json.loads(theirs.to_str())
    if (description["normalizer"] or {}).get("type") == "Precompiled":
        dropped = functools.cache(lambda c: not theirs.normalizer.normalize_str(c))
        return lambda text: not any(map(dropped, text))
    if description["model"]["type"] == "BPE":
        spell = p.ByteLevel(add_prefix_space=False, use_regex=False).pre_tokenize_str
        known = description["model"]["vocab"].keys()
        return lambda text: all(known >= set(word) for word, _ in spell(text))
    return lambda text: True


@pytest.mark.parametrize("name", SOME)
def test_real_and_random_text(name):
    ours, theirs = both(name)
    assert_same(ours, theirs, natural_texts())
    assert_same(ours, theirs, random_texts(2000), offsets_hold(theirs))


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_every_character(name):
    ours, theirs = both(name)
    codes = [*range(0xD800), *range(0xE000, 0x33500), *range(0xE0000, 0xE0200), 0xF0000, 0x10FFFF]
    texts = [f"a{c}b {c}{c} e\u0345{c}\u0334" for c in map(chr, codes)]
    for first in range(0, len(texts), 64):
        text = " ".join(texts[first : first + 64])
        if ours.encode(text).ids != theirs.encode(text).ids:
            assert_same(ours, theirs, [*texts[first : first + 64], text], lambda text: False)


@pytest.mark.parametrize("name", SOME)
def test_templates_truncation_and_single_tokens(name):
    ours, theirs = both(name)
    chance = random.Random(1)
    texts = data.passages()[:30] + random_texts(30) + ["".join(random_texts(40))]
    texts += ["word" + " " * 1000 + "[MASK]<mask> end" * 20]
    try:
        for _ in range(120):
            text, pair = chance.choice(texts), chance.choice([None, chance.choice(texts)])
            theirs.no_truncation()
            whole = len(theirs.encode(text, pair))
            theirs.enable_truncation(limit := chance.choice([14, 15, 64, 65, 200]))
            found, expected = ours.encode(text, pair, max_tokens=limit), theirs.encode(text, pair)
            assert (found.ids, found.type_ids) == (expected.ids, expected.type_ids)
            assert found.truncated == (whole > limit)
    finally:
        theirs.no_truncation()
    size = theirs.get_vocab_size()
    for token in [*range(400), *chance.sample(range(size), 1000), *range(size - 50, size)]:
        assert ours.decode(token) == theirs.decode([token], skip_special_tokens=False)


@pytest.mark.parametrize("name", SOME)
def test_long_words(name):
    chance = random.Random(2)
    alphabets = ["a", "ab", "etaoinsh", "中文字", " ", "!-", "E"]
    assert_same(*both(name), ["".join(chance.choices(letters, k=3000)) for letters in alphabets])


@pytest.mark.parametrize("name", ["FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"])
def test_a_huge_word_is_covered(name):
    text = "".join(random.Random(3).choices("etaoinsh", k=1000)) * 1000
    offsets = both(name)[0].split(text).offsets
    assert "".join(text[start:end] for start, end in offsets[1:]) == text[offsets[1][0] :]


def test_offsets_stay_right_after_a_dropped_character():
    text = "\x01John Smith"
    offsets = both("FacebookAI/xlm-roberta-base")[0].split(text).offsets
    assert [text[start:end] for start, end in offsets] == ["John", "Smith"]


@functools.cache
def small_model(kind):
    model, trainer = {
        "WordPiece": (models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer),
        "BPE": (models.BPE(unk_token="<unk>", fuse_unk=True), trainers.BpeTrainer),
        "Unigram": (
            models.Unigram(),
            functools.partial(trainers.UnigramTrainer, unk_token="<unk>"),
        ),
    }[kind]
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = p.Metaspace()
    specials = ["<unk>", "<s>"]
    training = trainer(vocab_size=900, special_tokens=specials, show_progress=False)
    tokenizer.train_from_iterator([*data.passages()[:20], *FRAGMENTS], training)
    return tokenizer.to_str()


def saved(tokenizer, folder):
    tokenizer.save(str(folder / "tokenizer.json"))
    return ingot.Tokenizer(folder)


@pytest.mark.parametrize("in_order", [True, False])
def test_random_merges(tmp_path, in_order):
    """Few letters make for ties, tokens with several merges, and tokens that none can make."""
    chance = random.Random(4)
    for trial in range(25):
        tokens, merges = ["a", "b", "é"], []
        while len(merges) < 4 + 2 * trial:
            pair = chance.choice(tokens), chance.choice(tokens)
            if len(merged := "".join(pair)) < 7:
                merges.append(pair)
                tokens += [merged] * (merged not in tokens)
        if not in_order:
            chance.shuffle(merges)
        vocabulary = {token: i for i, token in enumerate([*tokens, "<unk>"])}
        theirs = tokenizers.Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>"))
        words = ["".join(chance.choices([*tokens, "?"], k=k % 9)) for k in range(200)]
        (folder := tmp_path / str(trial)).mkdir()
        assert_same(saved(theirs, folder), theirs, words)


BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
COMPONENTS = [
    *[("normalizer", kind()) for kind in (n.NFC, n.NFD, n.NFKC, n.NFKD, n.Lowercase, n.Strip)],
    ("normalizer", n.Sequence([n.NFKD(), n.StripAccents(), n.Strip(left=False)])),
    ("normalizer", n.Sequence([n.Prepend("▁"), n.Replace(" ", "▁")])),
    ("normalizer", n.Replace(Regex(r"\s{2,}|[\n\r\t]"), " ")),
    ("normalizer", n.Replace(Regex(r"\d+$"), "")),
    ("normalizer", n.BertNormalizer(False, False, True, False)),
    *[("pre_tokenizer", kind()) for kind in (p.Whitespace, p.WhitespaceSplit, p.Digits)],
    ("pre_tokenizer", p.Digits(individual_digits=True)),
    *[("pre_tokenizer", p.Punctuation(behavior)) for behavior in BEHAVIORS],
    *[
        ("pre_tokenizer", p.Split(Regex(r"\s|[e-h]+"), behavior, invert))
        for behavior in BEHAVIORS
        for invert in (False, True)
    ],
    ("pre_tokenizer", p.Split(".", "isolated")),
    ("pre_tokenizer", p.Metaspace(prepend_scheme="never", split=False)),
    ("pre_tokenizer", p.Sequence([p.Punctuation(), p.Metaspace(prepend_scheme="first")])),
    ("post_processor", processors.BertProcessing(("<s>", 1), ("<unk>", 0))),
    (
        "post_processor",
        processors.Sequence(
            [
                processors.ByteLevel(trim_offsets=False),
                processors.TemplateProcessing("$A <s>", "$B:1 <s> $A:2", [("<s>", 1)]),
            ]
        ),
    ),
]


@pytest.mark.parametrize(("stage", "component"), COMPONENTS, ids=lambda value: str(value)[:70])
def test_each_component(stage, component, tmp_path):
    theirs = tokenizers.Tokenizer.from_str(small_model("Unigram"))
    setattr(theirs, stage, component)
    ours = saved(theirs, tmp_path)
    assert_same(ours, theirs, random_texts(500))
    found, expected = ours.encode("one", "and two"), theirs.encode("one", "and two")
    assert (found.ids, found.type_ids) == (expected.ids, expected.type_ids)


UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
LEAD, ENDING = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
REST = r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
USUAL_PATTERNS = {
    "GPT-2": r"'s|'t| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "Qwen": rf"{ENDING}|{LEAD}\p{{L}}+|\p{{N}}|{REST}",
    "o200k": rf"{LEAD}{UPPER}*{LOWER}+{ENDING}?|{LEAD}{UPPER}+{LOWER}*{ENDING}?"
    rf"|\p{{N}}{{1,3}}|{REST}",
}
RUNS = [" ", "\n", " \n", "7", "a", "A", "中", "\u0301", "!"]


def split_by(pattern, folder):
    theirs = tokenizers.Tokenizer.from_str(small_model("Unigram"))
    theirs.pre_tokenizer = p.Sequence([p.Split(Regex(pattern), "isolated"), p.Metaspace()])
    return saved(theirs, folder), theirs


@pytest.mark.parametrize(
    "pattern",
    [*USUAL_PATTERNS.values(), r"\s+$", r"\n^", r"\b", r"(?<=a)A*(?!a)", r"a{130}|中\z", r"7*"],
)
def test_a_pattern_matches_across_the_windows_that_it_is_tried_on(pattern, tmp_path):
    chance = random.Random(0)
    lengths = [1, 1, 2, 42, 43, 64, 126, 127, 128, 129, 300]
    texts = [
        "".join(chance.choice(RUNS[:-2]) * chance.choice(lengths) for _ in range(6))
        for _ in range(300)
    ]
    assert_same(*split_by(pattern, tmp_path), texts)


@pytest.mark.parametrize("pattern", USUAL_PATTERNS.values(), ids=USUAL_PATTERNS)
def test_usual_patterns_take_long_runs(pattern, tmp_path):
    ours, _ = split_by(pattern, tmp_path)
    for part in RUNS:
        text = part * 100_000 + "z"
        assert ours.split(text).offsets[-1][1] == len(text)


@pytest.mark.parametrize("kind", ["WordPiece", "BPE", "Unigram"])
@pytest.mark.parametrize("flag", ["lstrip", "rstrip", "single_word", "normalized"])
def test_added_tokens(kind, flag, tmp_path):
    theirs = tokenizers.Tokenizer.from_str(small_model(kind))
    theirs.normalizer = n.Lowercase()
    flags = {"normalized": False, flag: True}
    theirs.add_tokens([AddedToken(content, **flags) for content in ("<x>", "Word", "<x><x>")])
    assert_same(saved(theirs, tmp_path), theirs, random_texts(500))


@pytest.mark.parametrize("kind", ["BPE", "Unigram"])
def test_byte_fallback(kind, tmp_path):
    description = json.loads(small_model(kind))
    model = description["model"]
    model["byte_fallback"] = True
    for token in (f"<0x{byte:02X}>" for byte in range(256)):
        if kind == "BPE":
            model["vocab"][token] = len(model["vocab"])
        else:
            model["vocab"].append([token, 0.0])
    theirs = tokenizers.Tokenizer.from_str(json.dumps(description))
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Strip(" ", left=1)]
    theirs.decoder = decoders.Sequence(steps)
    ours = saved(theirs, tmp_path)
    assert_same(ours, theirs, random_texts(500))
    for token in range(2, theirs.get_vocab_size()):
        assert ours.decode(token) == theirs.decode([token])


@pytest.mark.parametrize(
    ("name", "file", "config"),
    [
        (MODELS[1], "vocab.txt", {"tokenizer_class": "BertTokenizer", "do_lower_case": False}),
        (MODELS[0], "vocab.txt", {"tokenizer_class": "BertTokenizer", "strip_accents": False}),
        (MODELS[1], "tokenizer.json", {"tokenizer_class": "BertTokenizer", "do_lower_case": True}),
        (MODELS[1], "tokenizer.json", {"tokenizer_class": "TokenizersBackend", "do_lower_case": 1}),
        (
            MODELS[0],
            "tokenizer.json",
            {"tokenizer_class": "BertTokenizer", "truncation_side": "left"},
        ),
        (
            MODELS[2],
            "tokenizer.json",
            {"tokenizer_class": "RobertaTokenizer", "add_prefix_space": True},
        ),
    ],
)
def test_the_config_acts_as_in_transformers(name, file, config, tmp_path):
    from transformers import AutoTokenizer

    shutil.copy(hf_hub_download(name, file), tmp_path)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    ours, theirs = ingot.Tokenizer(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
    texts = data.passages()[:20] + data.other_languages()[:20] + ["A [MASK] or <mask>, Émile?"]
    theirs.backend_tokenizer.no_truncation()
    theirs.backend_tokenizer.no_padding()
    assert_same(ours, theirs.backend_tokenizer, texts)
    for text in texts:
        expected = theirs(text, truncation=True, max_length=20).input_ids
        assert ours.encode(text, max_tokens=20).ids == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"normalizer": {"type": "Nmt"}}, 'the normalizer "Nmt" is not supported'),
        ({"pre_tokenizer": {"type": "UnicodeScripts"}}, '"UnicodeScripts" is not supported'),
        ({"post_processor": {"type": "Other"}}, 'the post-processor "Other" is not supported'),
        ({"model": {"type": "WordLevel", "vocab": {"a": 0}}}, '"WordLevel" is not supported'),
        ({"model": {"type": "WordPiece", "vocab": {"a": 0}, "unk_token": "?"}}, "not in the vocab"),
        ({"model": {"type": "Unigram", "vocab": []}}, "the vocabulary is empty"),
        *[
            ({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": regex}}}, "is not supported")
            for regex in [r"(a+)\1", r"a\Kb", "(*NO_JIT)a"]
        ],
        ({"model": 3}, "not a tokenizer's JSON"),
        ({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAA"}}, "cut off"),
        ({"post_processor": {"type": "BertProcessing"}}, "does not describe a tokenizer"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(change, message, tmp_path):
    description = json.loads(small_model("Unigram")) | change
    (tmp_path / "tokenizer.json").write_text(json.dumps(description))
    with pytest.raises(ingot.DataError, match=f"tokenizer.json: .*{message}"):
        ingot.Tokenizer(tmp_path)
