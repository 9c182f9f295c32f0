"""Putting runs of messages together, and cutting them into a question and its answers."""

from itertools import count

from labeller.content.messages import (
    ASSISTANT,
    CALL,
    RESULT,
    SYSTEM,
    Message,
    Messages,
    Part,
    message_text,
    speaker,
)

Thread = list[Message]


def _said(message: Message) -> tuple[str, str]:
    return message["role"], message_text(message)


def joined(asked: Thread, reply: Thread) -> tuple[Thread, Thread]:
    """Both, without what the reply only repeats. A system prompt that it alone has goes first."""
    said = [_said(message) for message in asked if speaker(message) != SYSTEM]
    places = [place for place, message in enumerate(reply) if speaker(message) != SYSTEM][: len(said)]
    if not said or [_said(reply[place]) for place in places] != said:
        return asked, reply
    known, cut = set(map(_said, asked)), places[-1] + 1
    return [message for message in reply[:cut] if _said(message) not in known] + asked, reply[cut:]


def at_last_answer(whole: Thread) -> tuple[Thread, Thread] | None:
    """What comes before the assistant's last turn, and the rest. None if it has no turn."""
    last = max((place for place, message in enumerate(whole) if speaker(message) == ASSISTANT), default=None)
    return None if last is None else (whole[:last], whole[last:])


def fork(first: Thread, second: Thread) -> tuple[Thread, Thread, Thread]:
    """What two conversations share, and how each goes on from there."""
    shared = 0
    while shared < min(len(first), len(second)) - 1 and _said(first[shared]) == _said(second[shared]):
        shared += 1
    # The question ends with what was asked, even where both models began with the same reply.
    while shared and speaker(first[shared - 1]) == ASSISTANT:
        shared -= 1
    return first[:shared], first[shared:], second[shared:]


def numbered(messages: Messages) -> Thread:
    """With calls counted from 1, and each result under its call's number: by id, else by name, else in turn."""
    numbers, waiting = count(1), dict[str, tuple[str, str]]()

    def renumbered(part: Part) -> Part:
        known = part.get("id", ""), part.get("name", "")
        if part["type"] == CALL:
            waiting[number := str(next(numbers))] = known
            return part | {"id": number}
        if part["type"] != RESULT:
            return part
        fits = [
            one for side in (0, 1) for one in list(waiting)[-100:] if known[side] and waiting[one][side] == known[side]
        ]
        found = next(iter(fits or (one for one in waiting if not (known[0] and waiting[one][0]))), "")
        waiting.pop(found, None)
        kept: Part = {"type": RESULT, "content": part["content"]}
        kept |= {"id": found} if found else {"name": known[1]} if known[1] else {}
        return kept | {"error": True} if part.get("error") else kept

    return [one | {"parts": list(map(renumbered, one["parts"]))} if "parts" in one else one for one in messages]
