"""A vision-language model that picks among a question's answers."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...common.pretrained import loading
from .judge import Model, Runtime, short_name

QUESTIONS_AT_ONCE = 32
_GAP = "QUESTION-GOES-HERE"


class Question(NamedTuple):
    """The reply is begun with `opening`, and `answers` are the words that may come next."""

    prompt: str
    answers: tuple[str, ...]
    opening: str = ""


class VisionLanguageModel(Model):
    """Answers questions about an image, by which answer's first token is the likeliest."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        with loading(name):
            self._processor = AutoProcessor.from_pretrained(name)
            network = AutoModelForImageTextToText.from_pretrained(name, dtype=runtime.dtype)
        super().__init__(short_name(name), network, "transformers", runtime, "one tile, likeliest answer")
        images = self._processor.image_processor
        if getattr(images, "do_image_splitting", False):
            images.do_image_splitting, images.size = False, images.max_image_size
        content = [{"type": "image"}, {"type": "text", "text": _GAP}]
        chat = self._processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        self._before, self._after = chat.split(_GAP)

    def predict(self, images: Tensor, questions: Sequence[Question]) -> Tensor:
        """Returns the probabilities of the answers, shaped (images, questions, answers)."""
        distinct = list(dict.fromkeys(questions))
        logits = self.next_word_logits(
            images,
            [question.prompt + self._after + question.opening for question in distinct],
            [self._first_tokens(question) for question in distinct],
        )
        choices = {
            question: some.amax(-1).softmax(-1) for question, some in zip(distinct, logits, strict=True)
        }
        return torch.stack([choices[question] for question in questions], dim=1)

    def _first_tokens(self, question: Question) -> Tensor:
        """Shaped (answers, 2): a reply starts with or without a space, depending on the chat template."""
        encode = self._processor.tokenizer.encode
        return torch.tensor(
            [
                [encode(space + answer, add_special_tokens=False)[0] for space in ("", " ")]
                for answer in question.answers
            ]
        )

    @torch.no_grad()
    def next_word_logits(
        self, images: Tensor, prompts: Sequence[str], tokens: Sequence[Tensor]
    ) -> list[Tensor]:
        """Returns, for each prompt, every image's logits of some tokens. An image is encoded only once."""
        device, count = self.runtime.device, len(images)
        inputs = self._processor(
            text=[self._before] * count, images=[[image] for image in images.cpu()], return_tensors="pt"
        ).to(device, self.runtime.dtype)
        seen = self.network(**inputs, use_cache=True, logits_to_keep=1).cache
        logits: list[Tensor] = []
        for start in range(0, len(prompts), QUESTIONS_AT_ONCE):
            some = slice(start, start + QUESTIONS_AT_ONCE)
            last = self._continue(deepcopy(seen), count, prompts[some])
            logits += [last[:, index][:, wanted] for index, wanted in enumerate(tokens[some])]
        return logits

    def _continue(self, cache: Any, images: int, prompts: Sequence[str]) -> Tensor:
        """Shaped (images, prompts, vocabulary)."""
        # Padding on the right is never attended to, so it needs no mask.
        text = self._processor.tokenizer(
            list(prompts), add_special_tokens=False, padding=True, padding_side="right", return_tensors="pt"
        ).to(self.runtime.device)
        ends, which = (text.attention_mask.sum(1) - 1).unique(return_inverse=True)
        cache.batch_repeat_interleave(len(prompts))
        logits = self.network(
            input_ids=text.input_ids.repeat(images, 1), cache=cache, logits_to_keep=ends
        ).logits
        return logits.unflatten(0, (images, -1))[:, range(len(prompts)), which].float().cpu()
