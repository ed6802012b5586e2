"""Texts for benchmarks and tests: from the folder that INGOT_DATA names, else made up here."""

import json
import os
import random
from pathlib import Path
from typing import Any

_SUBJECTS = ["The harbour pilot", "A retired chemist", "Our neighbour's dog", "The city council"]
_VERBS = ["photographed", "underestimated", "quietly repaired", "argued about", "forgot"]
_OBJECTS = ["the 1911 footbridge", "a crate of quinces", "three thermometers", "its own budget"]
_ENDINGS = [".", " before dawn.", ", and nobody noticed.", " for $40 in Reykjavík!", " (again)."]
_FOREIGN = [
    "Die Fähre legt wegen des Nebels erst um zwölf Uhr ab.",
    "¿Cuántos días tardará en llegar el pedido a Málaga?",
    "Мост закрыли на ремонт до следующей весны.",
    "这家书店每天晚上九点关门。",
    "Το μουσείο ανοίγει ξανά τον Μάρτιο.",
    "تأخر القطار بسبب العاصفة الرملية.",
    "कल सुबह बाज़ार जल्दी खुलेगा।",
    "Chuyến bay đến Huế đã bị hoãn hai giờ.",
    "ร้านนี้เปิดทุกวันยกเว้นวันจันทร์",
]


def records(name: str) -> list[dict[str, Any]]:
    """The rows of one JSON Lines file; none without INGOT_DATA."""
    folder = os.environ.get("INGOT_DATA")
    if not folder:
        return []
    with Path(folder, f"{name}.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def _made_up(count: int, fewest: int, most: int, parts: list[list[str]]) -> list[str]:
    chance = random.Random(count)

    def sentence() -> str:
        return " ".join(chance.choice(part) for part in parts)

    return [" ".join(sentence() for _ in range(chance.randint(fewest, most))) for _ in range(count)]


_ENGLISH = [_SUBJECTS, _VERBS, [thing + ending for thing in _OBJECTS for ending in _ENDINGS]]


def passages() -> list[str]:
    return [row["text"] for row in records("passages")] or _made_up(240, 5, 18, _ENGLISH)


def sentences() -> list[str]:
    found = [row[key] for row in records("similarity") for key in ("sentence1", "sentence2")]
    return found or _made_up(3000, 1, 1, _ENGLISH)


def other_languages() -> list[str]:
    found = [row["text"] for row in records("passages-multilingual")]
    return found or _made_up(60, 1, 12, [_FOREIGN])


def queries() -> list[str]:
    return [row["question"] for row in records("questions")] or _made_up(1000, 1, 1, _ENGLISH)


def two_words() -> list[str]:
    """Four tokens each, with BERT's special ones."""
    words = [word for text in sentences() for word in text.split() if word.isalpha()]
    short = [word for word in words if len(word) <= 4]
    return [f"{first} {second}" for first, second in zip(short[::2], short[1::2], strict=False)]


def numbered_queries(count: int) -> list[str]:
    """No two are the same."""
    texts = queries()
    return [f"{index} {texts[index % len(texts)]}" for index in range(count)]


def masked_sentences() -> list[str]:
    return [text.replace(" ", " <mask> ", 1) for text in sentences()]


def questions_with_passages() -> list[tuple[str, str]]:
    """Without the passages that would need windows, which the peers do not have."""
    texts = passages()
    rows = [(row["question"], texts[row["passage"]]) for row in records("questions")]
    pairs = rows or zip(queries(), texts * 5, strict=False)
    return [pair for pair in pairs if len(pair[1]) < 1200]
