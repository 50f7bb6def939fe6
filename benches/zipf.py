"""Synthetic posts with a Zipf vocabulary, in any number."""

from pathlib import Path

import numpy as np

VOCABULARY = 500_000
TOPICS = 2_000
WORDS_OF_A_TOPIC = 30
START = 1_709_251_200_000
CHUNK = 200_000


def spell(number: int) -> str:
    return "".join("bdfgklmnprtvz"[int(digit)] + "aoui"[at % 4] for at, digit in enumerate(f"{number:03d}"))


def zipf_weights(count: int) -> np.ndarray:
    weights = 1 / np.arange(1, count + 1)
    return np.asarray(weights / weights.sum())


def write_posts(path: Path, count: int, per_second: float, shuffled: bool = False) -> None:
    """Each post has four words of its topic and six of the whole vocabulary. Topics' sizes follow Zipf's law too."""
    chance = np.random.default_rng(1)
    words = np.array([spell(number) for number in range(VOCABULARY)], dtype=object)
    topic_words = chance.integers(1_000, VOCABULARY, (TOPICS, WORDS_OF_A_TOPIC))
    order = chance.permutation(count) if shuffled else np.arange(count)
    with path.open("w") as file:
        for first in range(0, count, CHUNK):
            numbers = order[first : first + CHUNK]
            topics = chance.choice(TOPICS, (len(numbers), 1), p=zipf_weights(TOPICS))
            own = topic_words[
                topics, chance.choice(WORDS_OF_A_TOPIC, (len(numbers), 4), p=zipf_weights(WORDS_OF_A_TOPIC))
            ]
            general = chance.choice(VOCABULARY, (len(numbers), 6), p=zipf_weights(VOCABULARY))
            times = START + (numbers * 1000 / per_second).astype(np.int64)
            rows = zip(numbers.tolist(), times.tolist(), words[np.hstack([own, general])].tolist(), strict=True)
            file.writelines(
                f'{{"id":{number},"time":{time},"text":"{" ".join(text)}"}}\n' for number, time, text in rows
            )
