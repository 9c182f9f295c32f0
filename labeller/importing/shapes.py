"""Other tools' rows, recognised by their shape and rewritten as ours."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from labeller.files.table import Row, quoted
from labeller.importing.columns import HIDDEN_MARK, ITEM_ROLES, folded
from labeller.importing.conversations import fork, spoken, structure, text_of, turns_of
from labeller.importing.problems import BadCell

ONE_HOT = {"winner_model_a": "A", "winner_model_b": "B", "winner_tie": "tie"}
CHAT_COLUMNS = ("messages", "conversation", "conversations")
COLUMNS = ("chosen", "rejected", "conversation_a", "conversation_b", "judge", *ONE_HOT, *CHAT_COLUMNS)
ANSWERS = ("answer", "answer_a", "answer_b")

# One answer in a tool that can ask several questions of an item: the question, who answered, and what they said.
Response = tuple[str, str, Any]


@dataclass(frozen=True)
class Shape:
    name: str = ""
    rewrite: Callable[[Row], Row] | None = None
    note: str = ""
    questions: tuple[str, ...] = ()
    asked: str = ""


def recognise(sample: Sequence[Row], chosen: Mapping[str, str]) -> Shape:
    """`chosen` is the user's own mapping: naming the answers' columns means the rows are to be taken as they are."""
    names = {folded(name): name for row in sample for name in row if not name.startswith(HIDDEN_MARK)}

    def has(*wanted: str) -> bool:
        return all(folded(name) in names for name in wanted)

    def holds(name: str, kind: type) -> bool:
        return any(isinstance(row.get(name), kind) for row in sample)

    answered = any(has(name) for role in ANSWERS for name in (role, *ITEM_ROLES[role]))
    if holds("data", dict) and not answered:
        return _survey("Label Studio", sample, chosen, _studio_fields, _studio_responses)
    if holds("fields", dict) and not answered:
        note = "This export does not say which responses were submitted, so drafts count as labels."
        return _survey("Argilla", sample, chosen, _argilla_fields, _nested_responses, note)
    if any(name.endswith(".responses.users") for name in names.values()):
        return _survey("Argilla", sample, chosen, _flat_fields, _flat_responses)
    if has(*ONE_HOT) or has("conversation_a", "conversation_b") or has("judge", "winner", "model_a", "model_b"):
        return Shape("votes from MT-Bench or Arena", _vote)
    if any(chosen.get(role) and has(chosen[role]) for role in ANSWERS) or has("answer") or has("answer_a"):
        return Shape()
    if has("chosen", "rejected") or has("preferred_output", "non_preferred_output"):
        return Shape("preference rows", _preference)
    for column in (names[name] for name in CHAT_COLUMNS if name in names):
        if any(turns_of(structure(row.get(column))) for row in sample):
            return Shape("chat logs", _Chat(column, answered))
    return Shape()


def _take(row: Row, *names: str) -> Any:
    """Remove and return the first of these columns that the row has, however it is spelt."""
    for name in map(folded, names):
        for column in row:
            if folded(column) == name:
                return row.pop(column)
    return None


def _object(value: Any) -> Row:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[Row]:
    return [part for part in value if isinstance(part, dict)] if isinstance(value, list) else []


def _survey(
    tool: str,
    sample: Sequence[Row],
    chosen: Mapping[str, str],
    fields: Callable[[Row], Row],
    responses: Callable[[Row], Iterator[Response]],
    note: str = "",
) -> Shape:
    said: dict[str, list[Any]] = {}
    for question, _, value in (response for row in sample for response in responses(row)):
        said.setdefault(question, []).append(value)
    prose = {question for question, values in said.items() if _is_prose(question, values)}
    questions = tuple(question for question in said if question not in prose) or tuple(said)
    asked = chosen.get("label") or (questions[0] if len(questions) == 1 else "")
    if said and asked not in said:
        asked = ""

    def rewrite(row: Row) -> Row:
        nonlocal asked
        flat = fields(row)
        for question, who, value in responses(row):
            if not asked and not _is_prose(question, [value]):
                asked = question
            if question == asked:
                flat[f"label:{who}"] = value
            else:
                remark = text_of(value) if question in prose else f"{question}: {text_of(value)}"
                flat[f"note:{who}"] = "\n".join(filter(None, [text_of(flat.get(f"note:{who}")), remark]))
        return flat

    return Shape(tool, rewrite, note if said else "", questions, asked)


def _is_prose(question: str, values: Sequence[Any]) -> bool:
    remarks = ("note", "comment", "reason", "explanation", "feedback", "rationale", "correction")
    return any(word in question.lower() for word in remarks) or any(len(text_of(v).split()) > 4 for v in values)


def _studio_fields(task: Row) -> Row:
    return {"id": task.get("id")} | _object(task.get("meta")) | _object(task.get("data"))


def _studio_responses(task: Row) -> Iterator[Response]:
    for annotation in _objects(task.get("annotations")):
        if annotation.get("was_cancelled"):
            continue
        who = annotation.get("completed_by")
        if isinstance(who, dict):
            who = who.get("email") or who.get("username") or who.get("id")
        name = who if isinstance(who, str) and who.strip() else f"user-{text_of(who) or 'unknown'}"
        for result in _objects(annotation.get("result")):
            value = _object(result.get("value"))
            said = next(
                (value[key] for key in ("choices", "selected", "rating", "number", "text") if key in value), None
            )
            if isinstance(said, list):
                said = ", ".join(map(text_of, said))
            if said not in (None, "", "none"):
                yield text_of(result.get("from_name")), name, said


def _argilla_fields(record: Row) -> Row:
    return {"id": record.get("id")} | _object(record.get("metadata")) | _object(record.get("fields"))


def _nested_responses(record: Row) -> Iterator[Response]:
    for question, responses in _object(record.get("responses")).items():
        for response in _objects(responses):
            if response.get("value") is not None and response.get("status") in (None, "submitted"):
                yield question, text_of(response.get("user_id")) or "user-unknown", response["value"]


def _flat_fields(record: Row) -> Row:
    return {name.removeprefix("fields."): value for name, value in record.items() if ".responses" not in name}


def _flat_responses(record: Row) -> Iterator[Response]:
    for column in record:
        if not column.endswith(".responses") or record[column] in (None, ""):
            continue
        values, users, states = (structure(record.get(column + part)) for part in ("", ".users", ".status"))
        if isinstance(values, list) and not states:
            states = ["submitted"] * len(values)
        if not all(isinstance(part, list) and len(part) == len(values) for part in (values, users, states)):
            raise BadCell(column, "its values, users and statuses are not lists of one length. Export it again.")
        for value, user, state in zip(values, users, states, strict=True):
            if state == "submitted" and value is not None:
                yield column.removesuffix(".responses"), text_of(user) or "user-unknown", value


def _vote(row: Row) -> Row:
    row = dict(row)
    winner, judge = _winner(row), _take(row, "judge")
    if any(folded(name) == "conversationa" for name in row):
        first, second = (_conversation(row, name) for name in ("conversation_a", "conversation_b"))
        row["question"], row["answer_a"], row["answer_b"] = fork(first, second)
    else:
        _arena_lists(row)
    if judge is None:
        return row | {"gold": winner}
    # A vote's own id would keep apart the votes on one pair, which are merged by their text.
    if (vote := _take(row, "id")) is not None:
        row["vote_id"] = vote
    return row | {"annotator": judge[0] if isinstance(judge, list) and judge else judge, "label": winner}


def _winner(row: Row) -> Any:
    marks = {label: text_of(_take(row, column)).strip().lower() for column, label in ONE_HOT.items()}
    hot = [label for label, mark in marks.items() if mark not in ("", "0", "0.0", "false")]
    if len(hot) > 1:
        raise BadCell("winner_model_a", f"{' and '.join(hot)} are all marked as the winner. Mark one.")
    return hot[0] if hot else _take(row, "winner")


def _conversation(row: Row, name: str) -> list[dict[str, str]]:
    value = _take(row, name)
    turns = turns_of(structure(value))
    if not turns:
        raise BadCell(name, f"found {quoted(text_of(value))}, where a list of messages with roles should be.")
    # MT-Bench gives the whole conversation with each vote, but a vote on turn 1 saw only the first reply.
    replies = [place for place, turn in enumerate(turns) if turn["role"] == "assistant"]
    turn = text_of(row.get("turn")).strip().removesuffix(".0")
    voted_on = {str(count): place for count, place in enumerate(replies, 1)}.get(turn)
    return turns if voted_on is None else turns[: voted_on + 1]


def _arena_lists(row: Row) -> None:
    """Arena's CSV holds each side of the conversation as a list, with one entry a turn."""
    asked, first, second = (structure(row.get(name)) for name in ("prompt", "response_a", "response_b"))
    if not all(isinstance(side, list) and side and len(side) == len(asked) for side in (asked, first, second)):
        return
    sides = [
        [
            {"role": role, "content": text_of(text)}
            for exchange in zip(asked, replies, strict=True)
            for role, text in zip(("user", "assistant"), exchange, strict=True)
        ]
        for replies in (first, second)
    ]
    row["prompt"], row["response_a"], row["response_b"] = fork(*sides)


def _preference(row: Row) -> Row:
    row = dict(row)
    sides = [_take(row, "chosen", "preferred_output"), _take(row, "rejected", "non_preferred_output")]
    if None in sides:
        raise BadCell("chosen" if sides[0] is None else "rejected", "it is missing. Each row needs both answers.")
    if isinstance(row.get("input"), dict):
        row["question"] = row.pop("input").get("messages")
    first, second = (turns_of(structure([side] if isinstance(side, dict) else side)) for side in sides)
    if first and second:
        shared, better, worse = fork(first, second)
        if shared:
            _take(row, "question", "prompt")
            row["question"] = shared
    else:
        better, worse = (
            spoken(turns) if turns else text_of(side) for turns, side in zip((first, second), sides, strict=True)
        )
    models = [_take(row, f"{side}_model", f"model_{side}") for side in ("chosen", "rejected")]
    # Left as they come, gold would always be A, and a judge that always says A would look perfect.
    asked = text_of(row.get("question") or row.get("prompt"))
    swap = (
        hashlib.sha256(f"{asked}\0{better}".encode()).digest() > hashlib.sha256(f"{asked}\0{worse}".encode()).digest()
    )
    row["answer_a"], row["answer_b"] = (worse, better) if swap else (better, worse)
    if any(models):
        row["model_a"], row["model_b"] = models[::-1] if swap else models
    return row | {"gold": "B" if swap else "A"}


@dataclass(frozen=True)
class _Chat:
    column: str
    answered: bool

    def __call__(self, row: Row) -> Row:
        row = dict(row)
        value = row.pop(self.column, None)
        turns = turns_of(structure(value))
        if not turns:
            raise BadCell(
                self.column, f"found {quoted(text_of(value))}, where a list of messages with roles should be."
            )
        if self.answered and turns[-1]["role"] != "assistant":
            return row | {"question": turns}
        replies = [place for place, turn in enumerate(turns) if turn["role"] == "assistant"]
        if not replies:
            raise BadCell(self.column, "no turn is the assistant's, so there is no answer to label. Remove the row.")
        return row | {"question": turns[: replies[-1]], "answer": turns[replies[-1]]["content"]}
