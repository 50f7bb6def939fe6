"""The tools that fitstream is compared with. Each takes texts and returns a cluster for each, or -1 for none.

Importing this module imports them all, so that a caller can time the functions alone.
"""

from collections.abc import Sequence
from functools import cache

import evoc
import numpy as np
import onnxruntime
from bertopic import BERTopic
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from tokenizers import Padding, Tokenizer, Truncation

# BERTopic's default model, in the ONNX export that runs without PyTorch.
MODEL = "Xenova/all-MiniLM-L6-v2"
# The values that sentence-transformers uses with this model.
BATCH = 32
MOST_TOKENS = 256


@cache
def download_model() -> tuple[str, str]:
    """The paths of the tokeniser and the weights. Call it before timing, so that the download does not count."""
    return hf_hub_download(MODEL, "tokenizer.json"), hf_hub_download(MODEL, "onnx/model.onnx")


def embed(texts: Sequence[str]) -> NDArray[np.float32]:
    """Mean-pooled unit vectors. Texts of like length share a batch, so that little is padding."""
    tokenizer_path, model_path = download_model()
    tokenizer = Tokenizer.from_file(tokenizer_path).compile()
    model = onnxruntime.InferenceSession(model_path, providers=["CPUExecutionProvider"])
    order = np.argsort([len(text) for text in texts], kind="stable")
    batches = []
    for start in range(0, len(texts), BATCH):
        batch = [texts[at] for at in order[start : start + BATCH]]
        encoded = tokenizer.encode_batch(batch, padding=Padding(), truncation=Truncation(MOST_TOKENS))
        ids = np.array([text.ids for text in encoded], dtype=np.int64)
        mask = np.array([text.attention_mask for text in encoded], dtype=np.int64)
        tokens = model.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})[0]
        sums = (tokens * mask[:, :, None]).sum(axis=1)
        batches.append(sums / np.linalg.norm(sums, axis=1, keepdims=True))
    vectors: NDArray[np.float32] = np.concatenate(batches)[np.argsort(order)].astype(np.float32)
    return vectors


def fit_bertopic(texts: Sequence[str], vectors: NDArray[np.float32]) -> tuple[BERTopic, list[int]]:
    model = BERTopic()
    topics, _ = model.fit_transform(list(texts), vectors)
    return model, [int(topic) for topic in topics]


def bertopic(texts: Sequence[str]) -> list[int]:
    """BERTopic with its defaults, embedding included."""
    return fit_bertopic(texts, embed(texts))[1]


def reassign_outliers(model: BERTopic, texts: Sequence[str], topics: list[int]) -> list[int]:
    """BERTopic's own remedy for the many posts that it leaves out."""
    return [int(topic) for topic in model.reduce_outliers(list(texts), topics)] if -1 in topics else topics


def evoc_layers(vectors: NDArray[np.float32]) -> list[list[int]]:
    """EVoC with its defaults: the layer that it picks itself, and then all its layers."""
    model = evoc.EVoC()
    own = model.fit_predict(vectors)
    return [[int(label) for label in layer] for layer in (own, *model.cluster_layers_)]


def tfidf_kmeans(texts: Sequence[str], count: int) -> list[int]:
    """TF-IDF and one start of k-means, which has to be told the number of clusters."""
    vectors = TfidfVectorizer(stop_words="english").fit_transform(texts)
    return [int(label) for label in KMeans(count, n_init=1, random_state=0).fit_predict(vectors)]
