"""A Hugging Face model in this process. It fills the reply's schema field by field, so replies are valid."""

import asyncio
import copy
import json
import re
import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from ...environments.arrays import Floats
from ...environments.errors import InputError, missing_extra
from .calls import NONE, NoReply, Reply, Request, Schema
from .config import LOCAL, ModelConfig, Price

_ONE_AT_A_TIME = threading.Lock()
TEXT_TEMPERATURE = 0.7
REPETITION_PENALTY = 1.0
MAX_ENTRIES = 8


class LocalSender:
    paced = False

    def __init__(self, config: ModelConfig) -> None:
        if unused := [name for name in config.sampling if name != "temperature"]:
            raise InputError(f"Remove a setting that {config.model} does not take: {', '.join(unused)}.")
        self.model = load_model(config.model.removeprefix(LOCAL))
        self.price: Price | None = Price(input=0, output=0)
        self.max_tokens = 1024

    async def send(self, request: Request, endpoint: str | None) -> Reply:
        return await asyncio.to_thread(self.reply, request)

    def reply(self, request: Request) -> Reply:
        # Requests are never batched: a batch would change the last digits, and so the odd choice.
        with _ONE_AT_A_TIME:
            draft = Draft(self.model, request.prompt)
            prompt_tokens = draft.length
            writer = _Writer(draft, request)
            value = writer.value(request.schema)
        text = json.dumps(value, ensure_ascii=False)
        return Reply(text, False, prompt_tokens, draft.length - prompt_tokens, sent={"chances": writer.chances})


class LocalModel:
    def __init__(self, name: str) -> None:
        try:
            import torch
            import transformers
        except ImportError:
            raise missing_extra("local", f"The model {LOCAL}{name}") from None
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
            network: Any = transformers.AutoModelForCausalLM.from_pretrained(
                name, dtype="auto" if self.device == "cuda" else torch.float32
            )
        except (OSError, ValueError) as error:
            raise InputError(f"Could not load the model {LOCAL}{name}: {str(error).splitlines()[0]}") from error
        self.network = network.to(self.device).eval().requires_grad_(False)
        pieces = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
        self.ends_text = np.array([any(mark in piece for mark in '"\n\\') for piece in pieces])
        self.ends_text[self.tokenizer.all_special_ids] = True
        self.is_blank = np.array([not any(letter.isalnum() for letter in piece) for piece in pieces])

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def log_chances(self, rows: Sequence[Sequence[int]], cache: Any, keep: int) -> tuple[Floats, Any]:
        """For the last `keep` positions of each row: the log probability of every next token."""
        import torch

        output = self.network(torch.tensor(rows, device=self.device), cache=cache, logits_to_keep=keep)
        logits = output.logits[..., : len(self.ends_text)].float()
        return logits.log_softmax(-1).cpu().numpy(), output.cache


load_model = lru_cache(maxsize=2)(LocalModel)


class Draft:
    """A prompt, and the reply so far."""

    def __init__(self, model: LocalModel, prompt: str) -> None:
        self.model, self._cache, self._next = model, None, np.zeros(0)
        if model.tokenizer.chat_template:
            turn = [{"role": "user", "content": prompt}]
            prompt = model.tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
        self._unread: list[int] = []
        self.length = 0
        self.write(prompt)

    def write(self, text: str | int) -> None:
        tokens = self.model.encode(text) if isinstance(text, str) else [text]
        self._unread += tokens
        self.length += len(tokens)

    def next_token(self) -> Floats:
        if self._unread:
            limit = getattr(self.model.network.config, "max_position_embeddings", self.length)
            if self.length > limit:
                cause = f"the prompt and reply need more than the model's {limit} tokens."
                raise NoReply(cause, retry=False, billable=False)
            chances, self._cache = self.model.log_chances([self._unread], self._cache, 1)
            self._unread, self._next = [], chances[0, 0]
        return self._next

    def likelihoods(self, endings: Sequence[str]) -> Floats:
        """The log probability of each ending, were it to come next."""
        rows = [self.model.encode(ending) for ending in endings]
        scores = self.next_token()[[row[0] for row in rows]].astype(float)
        width = max(map(len, rows)) - 1
        for start in range(0, len(rows) if width else 0, 10):
            some = rows[start : start + 10]
            cache: Any = copy.deepcopy(self._cache)
            cache.batch_repeat_interleave(len(some))
            chances, _ = self.model.log_chances([(row + [0] * width)[:width] for row in some], cache, width)
            for place, row in enumerate(some):
                scores[start + place] += chances[place, np.arange(len(row) - 1), row[1:]].sum()
        return scores


class _Writer:
    """Writes JSON that follows a schema. Enumerations are drawn by the likelihood of each whole value."""

    def __init__(self, draft: Draft, request: Request) -> None:
        self.draft, self.titles = draft, request.titles
        self.temperature = request.model.temperature
        self.generator = np.random.default_rng(request.sample_seed)
        self.chances: list[dict[str, float]] = []

    def value(self, schema: Schema) -> Any:
        if "enum" in schema:
            return self._label(schema["enum"])
        match schema["type"]:
            case "object":
                return self._object(schema["properties"])
            case "array":
                return self._array(schema)
            case "boolean":
                return self._one_of({True: " true", False: " false"})
            case "integer":
                low = schema.get("minimum", 0)
                return self._one_of({n: f" {n}," for n in range(low, schema.get("maximum", low + 20) + 1)})
            case _:
                # Small models end a required text after one word unless held to a part of its room.
                longest = schema.get("maxLength", 400)
                return self._text(longest, schema.get("minLength", 0) and min(longest // 5, 40))

    def _object(self, properties: Mapping[str, Schema]) -> dict[str, Any]:
        filled: dict[str, Any] = {}
        for name, part in properties.items():
            self.draft.write(f'{", " if filled else "{"}"{name}":')
            filled[name] = self.value(part)
            if (name, filled[name]) == ("choice", NONE):  # nothing is left to rate
                break
        self.draft.write("}")
        return filled

    def _array(self, schema: Schema) -> list[Any]:
        labels = schema["items"].get("enum")
        self.draft.write(" [")
        if labels and set(labels) <= set(self.titles):  # a ranking: by the likelihood of coming first
            self.draft.write('"')
            scores = self.draft.likelihoods(list(self._endings(labels).values()))
            self.draft.write('"]')
            return [labels[place] for place in np.argsort(-scores, kind="stable")]
        entries: list[Any] = []
        while len(entries) < schema.get("maxItems", MAX_ENTRIES):
            more = "," if entries else '{"' if schema["items"]["type"] == "object" else '"'
            if len(entries) >= schema.get("minItems", 0) and self._draw(self.draft.likelihoods([more, "]"]), 1):
                break
            self.draft.write("," if entries else "")
            entries.append(self.value(schema["items"]))
        self.draft.write("]")
        return entries

    def _endings(self, labels: Sequence[str]) -> dict[str, str]:
        return {label: f"{label}. {self.titles[label]}" if label in self.titles else label for label in labels}

    def _label(self, labels: Sequence[str]) -> str:
        self.draft.write(' "')
        endings = self._endings(labels)
        scores = self.draft.likelihoods(list(endings.values()))
        titled = np.isin(labels, list(self.titles))
        if titled.any() and not titled.all():
            # Whether to pick at all is read off the labels alone: `none` has no title to pay for.
            bare = self.draft.likelihoods(labels)
            scores[titled] += logsumexp(bare[titled]) - logsumexp(scores[titled])
        label = self._one_of(endings, scores)
        self.draft.write('"')
        return label

    def _one_of(self, endings: Mapping[Any, str], scores: Floats | None = None) -> Any:
        scores = self.draft.likelihoods(list(endings.values())) if scores is None else scores
        self.chances.append(dict(zip(map(str, endings), softmax(scores).round(6).tolist(), strict=True)))
        value = list(endings)[self._draw(scores, 1)]
        self.draft.write(endings[value].removesuffix(","))
        return value

    def _text(self, longest: int, shortest: int) -> str:
        model = self.draft.model
        self.draft.write(' "')
        tokens: list[int] = []
        text = ""
        while len(text) < longest and len(tokens) < longest:
            scores = self.draft.next_token() - REPETITION_PENALTY * np.bincount(tokens, minlength=len(model.ends_text))
            if len(text.strip()) < shortest:
                scores[model.ends_text if text else model.ends_text | model.is_blank] = -np.inf
            likely = np.argpartition(-scores, 20)[:20]
            token = int(likely[self._draw(scores[likely], TEXT_TEMPERATURE)])
            if model.ends_text[token]:
                piece = model.tokenizer.decode([token], skip_special_tokens=True)
                text += re.split(r'["\n\\]', piece)[0]  # such as the bracket of `)"`
                break
            tokens.append(token)
            self.draft.write(token)
            text = model.tokenizer.decode(tokens)
        self.draft.write('"')
        return text.strip()

    def _draw(self, scores: Floats, usual_temperature: float) -> int:
        temperature = usual_temperature if self.temperature is None else self.temperature
        return int(np.argmax(scores + temperature * self.generator.gumbel(size=len(scores))))
