"""One trial: pick a skill, then answer."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress

from skilltax.core import (
    Arm,
    File,
    InputError,
    Job,
    Outcome,
    Skill,
    Status,
    Step,
    ToolCall,
    Trace,
    Usage,
)
from skilltax.core.built import REPLY_SCHEMA
from skilltax.formats.text import decode
from skilltax.harnesses.local import prompts
from skilltax.harnesses.local.chat import Chat
from skilltax.harnesses.local.model import Model
from skilltax.harnesses.local.replies import has_ended, short_answer
from skilltax.harnesses.local.sampling import Sampler
from skilltax.harnesses.local.shapes import Shape, read_shape
from skilltax.harnesses.local.structured import Filler, Unfilled

TASK_TOKENS = 512
"""The least room that an arm must leave for a task."""
_CHARACTERS_PER_TOKEN = 64
"""Far above any real text: a task with more per token of context is refused unread."""


def check(chat: Chat, arm: Arm, max_tokens: int) -> Iterator[str]:
    """Refuse an arm that leaves no room for a task, and warn of what the model will not see."""
    needs = [len(prompts.answer_prompt(chat, arm, arm.context, ""))]
    if arm.skills and not arm.forced:
        bodies = [(skill.name, *prompts.shown_body(chat, skill)) for skill in arm.skills]
        needs.append(needs[0] + max(len(chat.encode(body)) for _, body, _ in bodies))
        needs.append(len(prompts.choice_prompt(chat, arm, "")))
        if cut := [name for name, _, was_cut in bodies if was_cut]:
            yield (
                f"In arm '{arm.name}' the local model sees only the first "
                f"{prompts.BODY_TOKENS:,} tokens of the body of: {', '.join(cut)}."
            )
    if max(needs) + TASK_TOKENS + max_tokens > chat.context:
        what = "descriptions and forced bodies" if arm.forced else "descriptions and longest body"
        raise InputError(
            f"Arm '{arm.name}' does not fit the local model's {chat.context:,} tokens: the prompt "
            f"with its {what} takes {max(needs):,}, a task needs {TASK_TOKENS} and "
            f"stack.max_tokens is {max_tokens:,}. Test fewer skills at once, or use another stack."
        )
    if arm.search:
        yield f"The local model has no search tool, so search changes nothing in '{arm.name}'."


class _Ended(Exception):
    def __init__(self, status: Status, detail: str) -> None:
        self.status, self.detail = status, detail


class LocalTrial:
    def __init__(self, model: Model, job: Job, temperature: float, max_tokens: int) -> None:
        self._model, self._chat, self._job = model, model.chat, job
        self._sampler = Sampler(job.seed, temperature)
        self._max_tokens = max_tokens
        self._schema = next((file for file in job.files if file.path == REPLY_SCHEMA), None)
        system = prompts.system_text(job.arm, structured=self._schema is not None)
        self._steps = [Step("system", system)]
        self._bodies_read: list[str] = []
        self._transcript: list[str] = []

    def run(self) -> Outcome:
        arm = self._job.arm
        try:
            shape = _shape_of(self._schema) if self._schema else None
            task = self._task_text()
            self._steps.append(Step("user", arm.context + task))
            guidance = self._pick_skill() if arm.skills and not arm.forced else arm.context
            reply = self._fill(shape, guidance, task) if shape else self._answer(guidance, task)
            return self._outcome(reply, "graded", "")
        except _Ended as ended:
            return self._outcome("", ended.status, ended.detail)

    def _task_text(self) -> str:
        job = self._job
        files = [file for file in job.files if file is not self._schema]
        texts = [f"{file.path}:\n{_text_of(file).strip()}" for file in files]
        task = "\n\n".join([*texts, job.prompt.strip()])
        if len(task) > _CHARACTERS_PER_TOKEN * self._chat.context:
            raise self._too_long(f"{len(task):,} characters")
        return task

    def _pick_skill(self) -> str:
        """The chosen skill's body, or nothing."""
        chat, menu = self._chat, prompts.menu(self._job.arm)
        labels = [*menu, prompts.NO_SKILL]
        options = [[*chat.encode(f" {label}"), chat.end] for label in labels]
        prompt = prompts.choice_prompt(chat, self._job.arm, self._job.prompt.strip())
        self._need(len(prompt) + max(map(len, options)))
        index = self._sampler.choose(self._model.decoder(prompt.prefix, prompt.rest), options)
        usage = self._record("choice", prompt, options[index])
        calls = (self._load(menu[labels[index]]),) if labels[index] in menu else ()
        self._steps.append(Step("agent", f"Skill: {labels[index]}", tool_calls=calls, usage=usage))
        return "".join(f"{call.result}\n\n" for call in calls)

    def _load(self, skill: Skill) -> ToolCall:
        self._bodies_read.append(skill.name)
        body, _ = prompts.shown_body(self._chat, skill)
        return ToolCall("load-1", "load_skill", {"name": skill.name}, body)

    def _answer(self, guidance: str, task: str) -> str:
        chat = self._chat
        prompt = prompts.answer_prompt(chat, self._job.arm, guidance, task)
        self._need(len(prompt) + self._max_tokens)

        def ended(tokens: list[int]) -> bool:
            return chat.end in tokens or has_ended(chat.decode(tokens))

        tokens = self._sampler.complete(
            self._model.decoder(prompt.prefix, prompt.rest),
            lambda tokens: len(tokens) >= self._max_tokens or ended(tokens),
        )
        completion = chat.decode(tokens)
        usage = self._record("answer", prompt, tokens)
        self._steps.append(Step("agent", f"The answer is{completion}", usage=usage))
        if not ended(tokens):
            raise _Ended("limit", f"The answer ran past stack.max_tokens ({self._max_tokens}).")
        return short_answer(completion)

    def _fill(self, shape: Shape, guidance: str, task: str) -> str:
        def record(call: str, prompt: prompts.Prompt, tokens: Sequence[int]) -> None:
            usage = self._record(call, prompt, tokens)
            self._steps.append(Step("agent", f"{call}: {self._chat.decode(tokens)}", usage=usage))

        prefix = prompts.structured_prefix(self._chat, self._job.arm, guidance, task)
        try:
            value = Filler(self._model, self._sampler, prefix, record).fill(shape)
        except Unfilled as error:
            raise _Ended("limit", str(error)) from error
        reply = json.dumps(value, ensure_ascii=False)
        self._steps.append(Step("agent", reply))
        return reply

    def _need(self, tokens: int) -> None:
        if tokens > self._chat.context:
            raise self._too_long(f"{tokens:,} tokens")

    def _too_long(self, size: str) -> _Ended:
        context = self._chat.context
        return _Ended("limit", f"The prompt needs {size}; the model holds {context:,} tokens.")

    def _record(self, call: str, prompt: prompts.Prompt, completion: Sequence[int]) -> Usage:
        entry = {
            "call": call,
            "prompt": self._chat.decode(prompt.prefix + prompt.rest, markers=True),
            "completion": self._chat.decode(completion, markers=True),
        }
        self._transcript.append(json.dumps(entry) + "\n")
        return Usage(len(prompt), len(completion), cost_usd=0.0)

    def _outcome(self, reply: str, status: Status, detail: str) -> Outcome:
        used = [step.usage for step in self._steps if step.usage]
        usage = Usage(
            sum(u.input_tokens or 0 for u in used),
            sum(u.output_tokens or 0 for u in used),
            cost_usd=0.0,
        )
        trace = Trace(tuple(self._steps), usage, self._model.name, tuple(self._bodies_read))
        return Outcome(reply, status, detail, trace, "".join(self._transcript).encode())


def _shape_of(file: File) -> Shape:
    try:
        return read_shape(file)
    except InputError as error:
        raise _Ended("error", str(error)) from error


def _text_of(file: File) -> str:
    with suppress(InputError):
        if not file.data.startswith(b"%PDF-"):  # A PDF can decode as text, but is none.
            return decode(file.data, file.path)
    raise _Ended("error", f"{file.path} is not a text file, and the local model reads only text.")
