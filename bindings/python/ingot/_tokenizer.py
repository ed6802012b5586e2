"""A model's tokenizer alone."""

import os

from ingot import _core
from ingot._errors import at_least
from ingot._model import _name_of


class Tokenizer:
    """The tokenizer of a hub model or a folder, loaded without the weights.

    Its methods release the GIL, and threads may share it.
    """

    def __init__(self, name: str | os.PathLike[str], revision: str | None = None) -> None:
        name = _name_of(name)
        self._native = _core.load_tokenizer(name, revision or "")
        self._source = (os.path.abspath(name) if os.path.isdir(name) else name, revision)

    def __reduce__(self) -> tuple[object, ...]:
        return Tokenizer, self._source

    def split(self, text: str) -> _core.TokenizedText:
        """Returns the text's own tokens: their `ids`, and their `offsets` in code points."""
        return self._native.split(text)

    def encode(
        self, text: str, pair: str | None = None, *, max_tokens: int | None = None
    ) -> _core.ModelInput:
        """Returns what the model reads: `ids` with special tokens, `type_ids` and `truncated`."""
        return self._native.encode(text, pair, at_least(1, "max_tokens", max_tokens))

    def decode(self, token_id: int) -> str:
        """Returns the text of one token."""
        return self._native.decode(token_id)
