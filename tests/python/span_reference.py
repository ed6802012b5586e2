"""From a transformers model's logits to spans, in the plainest way."""

import numpy as np
import torch

NO_BIASES = dict.fromkeys(
    [
        "background_stay",
        "background_to_start",
        "inside_to_continue",
        "inside_to_end",
        "end_to_background",
        "end_to_start",
    ],
    0.0,
)
# The tags that each move leaves and reaches.
_MOVES = dict(zip(NO_BIASES, ["O O", "O BS", "BI I", "BI E", "ES O", "ES BS"], strict=True))


def read(model, words, texts):
    """Each text's logits and its tokens' offsets, from one pass over it."""
    batch = words(texts, return_offsets_mapping=True, split_special_tokens=True)
    lengths = torch.tensor([len(ids) for ids in batch["input_ids"]])
    ids = torch.nn.utils.rnn.pad_sequence([*map(torch.tensor, batch["input_ids"])], True)
    with torch.no_grad():
        logits = model(ids, attention_mask=torch.arange(ids.shape[1]) < lengths[:, None]).logits
    return [
        (rows[: len(offsets)].double().numpy(), offsets)
        for rows, offsets in zip(logits, batch["offset_mapping"], strict=True)
    ]


def viterbi(logits, labels, biases=NO_BIASES):
    moves = np.full((len(labels), len(labels)), -np.inf)
    for move, tags in _MOVES.items():
        sources, targets = tags.split()
        for i, a in enumerate(labels):
            for j, b in enumerate(labels):
                if a[0] in sources and b[0] in targets and (a[0] not in "BI" or a[1:] == b[1:]):
                    moves[i, j] = biases[move]

    def only(tags):
        return np.array([0 if label[0] in tags else -np.inf for label in labels])

    scores, previous = logits[0] + only("OBS"), []
    for row in logits[1:]:
        paths = scores[:, None] + moves
        previous.append(paths.argmax(0))
        scores = paths.max(0) + row
    path = [(scores + only("OES")).argmax()]
    for choices in reversed(previous):
        path.append(choices[path[-1]])
    return path[::-1]


def spans(text, logits, offsets, labels, path, categories=None):
    """Each is a category, a start, an end and a score."""
    groups, is_open = [], False
    for token, label in enumerate(labels[index] for index in path):
        tag, category = label[0], label[2:]
        if is_open and tag in "IE" and groups[-1][0] == category:
            groups[-1][1].append(token)
        elif tag != "O":
            groups.append((category, [token]))
        is_open = tag in "BI"
    chances = torch.tensor(logits).softmax(1).numpy()[np.arange(len(path)), path]
    found, covered = [], 0
    for category, tokens in groups:
        start, end = max(offsets[tokens[0]][0], covered), offsets[tokens[-1]][1]
        if (kept := text[start:end].strip()) and category in (categories or [category]):
            start = text.index(kept, start)
            covered = start + len(kept)
            found.append((category, start, covered, chances[tokens].mean()))
    return found
