"""The common calls of sentence-transformers and of LangChain's embeddings, on ingot.

A keyword that would change a result is honoured, or else raises `UsageError`.
"""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ingot._errors import UsageError
from ingot._model import Model, load

if TYPE_CHECKING:
    _Embeddings = object
else:
    try:
        from langchain_core.embeddings import Embeddings as _Embeddings
    except ImportError:
        _Embeddings = object

Floats = NDArray[np.float32]

# The values under which each of these keywords asks for nothing but what ingot does anyway.
_HARMLESS: dict[str, tuple[object, ...]] = {
    "device": ("cpu",),
    "backend": ("torch", "onnx", "openvino"),
    "trust_remote_code": (False,),
    "local_files_only": (False,),
    "show_progress_bar": (False,),
    "output_value": ("sentence_embedding",),
    "precision": ("float32",),
}


def _refuse(keywords: Mapping[str, object]) -> None:
    for name, value in keywords.items():
        is_unset = value is None and name != "output_value"
        # ingot chooses its own batches, on which no result depends.
        if not is_unset and name != "batch_size" and value not in _HARMLESS.get(name, ()):
            raise UsageError(f"ingot.compat does not honour {name}={value!r}")


def _converted(array: Floats, to_numpy: bool, to_tensor: bool, is_single: bool) -> Any:
    if to_numpy and not to_tensor:
        return array[0] if is_single else array
    import torch

    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor[0] if is_single else tensor if to_tensor else list(tensor)


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return unit


class _Loaded:
    def __init__(self, model: Model) -> None:
        self.ingot = model
        self._details = model.details()

    @property
    def max_seq_length(self) -> int:
        return int(self.ingot.info["max_tokens"])


class SentenceTransformer(_Loaded):
    """`compute` and `threads` are those of `ingot.load`."""

    def __init__(
        self,
        model_name_or_path: str | os.PathLike[str],
        *,
        revision: str | None = None,
        truncate_dim: int | None = None,
        similarity_fn_name: str | None = None,
        compute: str = "auto",
        threads: int | None = None,
        **others: object,
    ) -> None:
        _refuse(others)
        super().__init__(
            load(model_name_or_path, "feature-extraction", "auto", revision, compute, threads)
        )
        self.truncate_dim = truncate_dim
        self.similarity_fn_name = similarity_fn_name or self._details["similarity"]

    @property
    def prompts(self) -> dict[str, str]:
        return dict(self._details["prompts"])

    def get_embedding_dimension(self) -> int:
        return int(self.encode([]).shape[1])

    get_sentence_embedding_dimension = get_embedding_dimension

    def encode(
        self,
        inputs: str | Iterable[str] | None = None,
        prompt_name: str | None = None,
        *,
        sentences: str | Iterable[str] | None = None,
        convert_to_numpy: bool = True,
        convert_to_tensor: bool = False,
        normalize_embeddings: bool = False,
        truncate_dim: int | None = None,
        **others: object,
    ) -> Any:
        _refuse(others)
        texts = sentences if inputs is None else inputs
        if texts is None:
            raise UsageError("encode() needs texts")
        # The original normalises, if the model does, before it drops dimensions and not after.
        vectors = self.ingot.embed(
            [texts] if isinstance(texts, str) else texts,
            prompt_name=prompt_name,
            dimensions=self._details["width"],
        )
        vectors = vectors[:, : truncate_dim or self.truncate_dim or self._details["dimensions"]]
        vectors = _unit(vectors) if normalize_embeddings else vectors
        return _converted(vectors, convert_to_numpy, convert_to_tensor, isinstance(texts, str))

    def encode_query(
        self, inputs: str | Iterable[str], prompt_name: str | None = None, **options: Any
    ) -> Any:
        return self.encode(inputs, prompt_name or "query", **options)

    def encode_document(
        self, inputs: str | Iterable[str], prompt_name: str | None = None, **options: Any
    ) -> Any:
        return self.encode(inputs, prompt_name or "document", **options)

    def similarity(self, first: ArrayLike, second: ArrayLike) -> Any:
        """Of each row with each. It is an array, or a tensor if it is given tensors."""
        return self._compare(first, second, pairwise=False)

    def similarity_pairwise(self, first: ArrayLike, second: ArrayLike) -> Any:
        return self._compare(first, second, pairwise=True)

    def _compare(self, first: ArrayLike, second: ArrayLike, pairwise: bool) -> Any:
        a, b = (np.atleast_2d(np.asarray(x, np.float32)) for x in (first, second))
        name = self.similarity_fn_name
        if name in ("cosine", "dot"):
            a, b = (_unit(a), _unit(b)) if name == "cosine" else (a, b)
            scores = (a * b).sum(-1) if pairwise else a @ b.T
        elif order := {"manhattan": 1, "euclidean": 2}.get(name):
            rows = [a] if pairwise else list(a)
            scores = -np.array([np.linalg.norm(row - b, order, -1) for row in rows])
            scores = scores[0] if pairwise else scores
        else:
            raise UsageError(f"there is no similarity function {name!r}")
        return _converted(scores, True, type(first).__module__ == "torch", False)


class CrossEncoder(_Loaded):
    """`compute` and `threads` are those of `ingot.load`."""

    def __init__(
        self,
        model_name_or_path: str | os.PathLike[str],
        *,
        revision: str | None = None,
        activation_fn: Callable[[Any], Any] | None = None,
        compute: str = "auto",
        threads: int | None = None,
        **others: object,
    ) -> None:
        _refuse(others)
        model = load(model_name_or_path, None, "auto", revision, compute, threads)
        if model.info["task"] == "zero-shot-classification":
            model = load(
                model_name_or_path, "text-classification", "auto", revision, compute, threads
            )
        super().__init__(model)
        self.activation_fn = activation_fn
        self.num_labels = len(self._details["labels"])

    def predict(
        self,
        inputs: Sequence[str] | Iterable[Sequence[str]],
        *,
        activation_fn: Callable[[Any], Any] | None = None,
        apply_softmax: bool = False,
        convert_to_numpy: bool = True,
        convert_to_tensor: bool = False,
        **others: object,
    ) -> Any:
        """`activation_fn` takes and gives a tensor of PyTorch, as the original's does."""
        _refuse(others)
        pairs: list[Any] = list(inputs)
        is_single = bool(pairs) and isinstance(pairs[0], str)
        activation_fn = activation_fn or self.activation_fn
        is_declared = self.ingot.info["task"] == "text-ranking" and activation_fn is None
        found = self.ingot.classify_pairs(
            [pairs] if is_single else pairs, raw_scores=not is_declared
        )
        by_label = [{label["label"]: label["score"] for label in labels} for labels in found]
        scores = np.array(
            [[row[name] for name in self._details["labels"]] for row in by_label], np.float32
        ).reshape(-1, self.num_labels)
        if activation_fn is not None:
            scores = np.asarray(activation_fn(_converted(scores, False, True, False)))
        elif self.num_labels == 1 and not is_declared:
            scores = np.exp(-np.logaddexp(0, -scores))
        if apply_softmax and self.num_labels > 1:
            scores = np.exp(scores - np.logaddexp.reduce(scores, 1, keepdims=True))
        scores = scores[:, 0] if self.num_labels == 1 else scores
        return _converted(scores, convert_to_numpy, convert_to_tensor, is_single)

    def rank(
        self,
        query: str,
        documents: Sequence[str],
        top_k: int | None = None,
        return_documents: bool = False,
        **options: Any,
    ) -> list[dict[str, Any]]:
        if self.num_labels != 1:
            raise UsageError(
                "rank() needs a model with one label; this one's scores come from predict()"
            )
        scores = self.predict([(query, document) for document in documents], **options)
        best = sorted(range(len(documents)), key=lambda index: -scores[index])[:top_k]
        return [
            {"corpus_id": i, "score": float(scores[i])}
            | ({"text": documents[i]} if return_documents else {})
            for i in best
        ]


class HuggingFaceEmbeddings(_Embeddings):
    """LangChain's class of that name. It is one of its Embeddings, if LangChain is installed."""

    def __init__(
        self,
        *,
        model_name: str = "sentence-transformers/all-mpnet-base-v2",
        model: str | None = None,
        model_kwargs: Mapping[str, Any] | None = None,
        encode_kwargs: Mapping[str, Any] | None = None,
        query_encode_kwargs: Mapping[str, Any] | None = None,
        **others: object,
    ) -> None:
        _refuse({name: value for name, value in others.items() if value is not False})
        self.model_name = model or model_name
        self.encode_kwargs = dict(encode_kwargs or {})
        self.query_encode_kwargs = dict(query_encode_kwargs or {})
        self._client = SentenceTransformer(self.model_name, **(model_kwargs or {}))

    def _embed(self, texts: list[str], options: Mapping[str, Any]) -> list[list[float]]:
        lines = [text.replace("\n", " ") for text in texts]
        vectors: list[list[float]] = self._client.encode(lines, **options).tolist()
        return vectors

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._embed(texts, self.encode_kwargs)

    def embed_query(self, text: str) -> list[float]:
        return self._embed([text], self.query_encode_kwargs or self.encode_kwargs)[0]

    async def aembed_documents(self, texts: list[str]) -> list[list[float]]:
        return await asyncio.to_thread(self.embed_documents, texts)

    async def aembed_query(self, text: str) -> list[float]:
        return await asyncio.to_thread(self.embed_query, text)
