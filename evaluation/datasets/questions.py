"""Questions about images: POPE's, and multiple choice in SEED-Bench's form.

A target lists an image's questions, each as its prompt, its possible answers, and the right one's index.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from random import Random
from typing import Any

from .class_names import class_name
from .dataset import OWN_SIZE, Dataset, Sample

YES_NO, LETTERS = ("Yes", "No"), ("A", "B", "C", "D")
MOST_OF_EACH = 6


def is_there(name: str) -> str:
    """Returns POPE's question about a kind of object."""
    return f"Is there {'an' if name[0] in 'aeiou' else 'a'} {name} in the image?"


def about_objects(dataset: Dataset) -> dict[str, list[tuple[str, tuple[str, ...], int]]]:
    """Makes each image's questions from its labelled objects: those that it has, and as many that it lacks.

    Which are asked depends on the image's id and the set's classes alone.
    """
    questions = {}
    for sample in dataset.samples:
        held, random = {entry["label"] for entry in sample.target["objects"]}, Random(sample.id)
        present = random.sample(sorted(held), min(len(held), MOST_OF_EACH))
        others = [name for name in dataset.classes if name not in held]
        absent = random.sample(others, min(len(others), max(1, len(present))))
        questions[sample.id] = [
            (is_there(class_name(name)), YES_NO, int(name in absent)) for name in present + absent
        ]
    return questions


def _question(text: str) -> str:
    """With plain spaces, since a model reads the others as different words."""
    if not text.strip():
        raise ValueError("a question is empty")
    return text.replace("\N{NO-BREAK SPACE}", " ").strip()


def pope(images: Path, records: Iterable[dict[str, Any]]) -> Dataset:
    """Builds a dataset from POPE's records, each of which has an `image`, a `text` and a `label`."""
    questions = defaultdict(list)
    for record in records:
        right = YES_NO.index(record["label"].strip().capitalize())
        questions[record["image"]].append((_question(record["text"]), YES_NO, right))
    return Dataset(
        "POPE", [Sample(name, images / name, some) for name, some in sorted(questions.items())], "questions"
    )


def multiple_choice(images: Path, records: list[dict[str, Any]], name: str) -> Dataset:
    """Builds a dataset from SEED-Bench's records, without those about videos."""
    about_images = [record for record in records if record.get("data_type", "image") == "image"]
    questions = defaultdict(list)
    for record in about_images:
        choices = "".join(f"\n{letter}. {record[f'choice_{letter.lower()}']}" for letter in LETTERS)
        prompt = f"{_question(record['question'])}{choices}\nAnswer with the option's letter."
        questions[record["data_id"]].append(
            (prompt, LETTERS, LETTERS.index(record["answer"].strip().upper()))
        )
    samples = [Sample(image, images / image, some) for image, some in sorted(questions.items())]
    videos = len(records) - len(about_images)
    protocol = f"{OWN_SIZE}, without {videos} questions on videos" if videos else OWN_SIZE
    return Dataset(name, samples, "questions", protocol)
