"""`tf.contrib.learn.preprocessing`: text and categories as ids.

The attributes keep their old names, since programs read them and saved vocabularies are pickles.
"""

from __future__ import annotations

import collections
import pickle
import re
from typing import Any, Iterable, Iterator

import numpy as np

from tf1compat.core.backend import tf

# An acronym, a capitalised word that another one follows, or any other word.
TOKENIZER_RE = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z][a-z]+(?=[A-Z])|['\w-]+")


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    return map(TOKENIZER_RE.findall, iterator)


class CategoricalVocabulary:
    """Numbers categories from 1 as they come. 0 is for those that come once it is frozen."""

    def __init__(self, unknown_token: str = "<UNK>", support_reverse: bool = True) -> None:
        self._unknown_token, self._support_reverse = unknown_token, support_reverse
        self._freq: dict[Any, int] = collections.Counter()
        self._freeze = False
        self._number([])

    def _number(self, categories: Iterable[Any]) -> None:
        self._reverse_mapping = [self._unknown_token, *categories]
        self._mapping = {category: n for n, category in enumerate(self._reverse_mapping)}

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        self._freeze = freeze

    def get(self, category: Any) -> int:
        if not self._freeze and category not in self._mapping:
            self._mapping[category] = len(self)
            self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: Any, count: int = 1) -> None:
        if self.get(category):
            self._freq[category] = self._freq.get(category, 0) + count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keep what is strictly between the two counts, and renumber it from the commonest."""
        counts, ceiling = self._freq, max_frequency if max_frequency > 0 else np.inf
        kept = [category for category in counts if min_frequency < counts[category] < ceiling]
        kept.sort(key=lambda category: (-counts[category], isinstance(category, str), category))
        self._number(kept)
        self._freq = {category: counts[category] for category in kept}

    def reverse(self, class_id: int) -> Any:
        if not self._support_reverse:
            raise ValueError("reverse needs a vocabulary made with support_reverse=True.")
        return self._reverse_mapping[class_id]


class VocabularyProcessor:
    """Turns each document into `[max_document_length]` word ids, cut or padded with 0."""

    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: Any = None,
        tokenizer_fn: Any = None,
    ) -> None:
        self.max_document_length, self.min_frequency = max_document_length, min_frequency
        self.vocabulary_ = vocabulary or CategoricalVocabulary()
        self._tokenizer = tokenizer_fn or tokenizer

    def fit(self, raw_documents: Any, unused_y: Any = None) -> VocabularyProcessor:
        for words in self._tokenizer(raw_documents):
            for word in words:
                self.vocabulary_.add(word)
        _close(self.vocabulary_, self.min_frequency)
        return self

    def transform(self, raw_documents: Any) -> Iterator[np.ndarray]:
        length = self.max_document_length
        for words in self._tokenizer(raw_documents):
            yield _padded([*map(self.vocabulary_.get, list(words)[:length])], length, np.int64)

    def fit_transform(self, raw_documents: Any, unused_y: Any = None) -> Iterator[np.ndarray]:
        return self.fit(raw_documents).transform(raw_documents)

    def reverse(self, documents: Any) -> Iterator[str]:
        return (" ".join(map(self.vocabulary_.reverse, ids)) for ids in documents)

    def save(self, filename: str) -> None:
        with tf.gfile.Open(filename, "wb") as file:
            file.write(pickle.dumps(self))

    @classmethod
    def restore(cls, filename: str) -> VocabularyProcessor:
        with tf.gfile.Open(filename, "rb") as file:
            return pickle.loads(file.read())


class ByteProcessor:
    """Turns each document into `[max_document_length]` bytes of UTF-8, cut or padded with 0."""

    def __init__(self, max_document_length: int) -> None:
        self.max_document_length = max_document_length

    def fit(self, x: Any) -> None:
        """There is nothing to learn."""

    def transform(self, x: Any) -> Iterator[np.ndarray]:
        length = self.max_document_length
        return (_padded([*tf.compat.as_bytes(text)[:length]], length, np.uint8) for text in x)

    fit_transform = transform

    def reverse(self, x: Any) -> Iterator[str]:
        for row in x:
            try:
                yield row.astype(np.uint8).tobytes().rstrip(b"\0").decode()
            except UnicodeDecodeError:  # It was cut inside a character.
                yield ""


class CategoricalProcessor:
    """Turns each row of categories into ids, with a vocabulary for each column or one for all."""

    def __init__(
        self, min_frequency: int = 0, share: bool = False, vocabularies: Any = None
    ) -> None:
        self.min_frequency, self.share, self.vocabularies_ = min_frequency, share, vocabularies

    def freeze(self, freeze: bool = True) -> None:
        for vocabulary in self.vocabularies_:
            vocabulary.freeze(freeze)

    def fit(self, x: Any, unused_y: Any = None) -> CategoricalProcessor:
        for row in x:
            if self.vocabularies_ is None:
                shared = CategoricalVocabulary()
                self.vocabularies_ = [
                    shared if self.share else CategoricalVocabulary() for _ in row
                ]
            for vocabulary, value in zip(self.vocabularies_, row):
                if value == value:  # NaN is no category.
                    vocabulary.add(value)
        for vocabulary in self.vocabularies_:
            _close(vocabulary, self.min_frequency)
        return self

    def transform(self, x: Any) -> Iterator[np.ndarray]:
        self.freeze()
        for row in x:
            yield np.array([v.get(value) for v, value in zip(self.vocabularies_, row)], np.int64)

    def fit_transform(self, x: Any, unused_y: Any = None) -> Iterator[np.ndarray]:
        return self.fit(x).transform(x)


def _close(vocabulary: Any, min_frequency: int) -> None:
    if min_frequency > 0:
        vocabulary.trim(min_frequency)
    vocabulary.freeze()


def _padded(ids: list[int], length: int, dtype: Any) -> np.ndarray:
    return np.array(ids + [0] * (length - len(ids)), dtype)
