"""One invented conversation, as each tool would write it."""

import json

SYSTEM, ASKED, THOUGHT = "Be brief, please.", "Is locker 12 free?", "I should look."
ARGUMENTS, RESULT, ANSWER = {"number": 12}, "Error: no such locker", "There is none."
WRITTEN = json.dumps(ARGUMENTS)
OPENAI = [
    {"role": "system", "content": SYSTEM},
    {"role": "user", "content": ASKED},
    {
        "role": "assistant",
        "content": None,
        "reasoning_content": THOUGHT,
        "tool_calls": [{"id": "call_x", "type": "function", "function": {"name": "look", "arguments": WRITTEN}}],
    },
    {"role": "tool", "tool_call_id": "call_x", "name": "look", "content": RESULT},
    {"role": "assistant", "content": ANSWER, "refusal": None},
]
LANGCHAIN = [
    {"type": "system", "content": SYSTEM},
    {"type": "human", "content": ASKED},
    {
        "type": "ai",
        "content": [
            {"type": "thinking", "thinking": THOUGHT},
            {"type": "tool_use", "id": "x", "name": "look", "input": ARGUMENTS},
        ],
        "tool_calls": [{"name": "look", "args": ARGUMENTS, "id": "x", "type": "tool_call"}],
    },
    {"type": "tool", "content": RESULT, "tool_call_id": "x", "name": "look"},
    {"type": "ai", "content": ANSWER, "tool_calls": []},
]
CLASSES = {"system": "SystemMessage", "human": "HumanMessage", "ai": "AIMessage", "tool": "ToolMessage"}


def text(content, kind="text"):
    return {"type": kind, "text": content}


ROWS = {
    "openai": {"messages": OPENAI},
    "by shape": {"task_id": 7, "rollout": OPENAI},
    "request and completion": {
        "request": {"model": "m", "messages": OPENAI[:-1]},
        "response": {"object": "chat.completion", "choices": [{"index": 0, "message": OPENAI[-1]}]},
    },
    "responses": {
        "instructions": SYSTEM,
        "input": [
            {"role": "user", "content": [text(ASKED, "input_text")]},
            {"type": "reasoning", "id": "rs_1", "summary": [text(THOUGHT, "summary_text")]},
            {"type": "function_call", "id": "fc_1", "call_id": "x", "name": "look", "arguments": WRITTEN},
            {"type": "function_call_output", "call_id": "x", "output": RESULT},
        ],
        "output": [
            {"type": "message", "role": "assistant", "content": [text(ANSWER, "output_text") | {"annotations": []}]}
        ],
    },
    "anthropic": {
        "system": [text(SYSTEM)],
        "messages": [
            {"role": "user", "content": ASKED},
            {"role": "assistant", "content": LANGCHAIN[2]["content"]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "x", "content": [text(RESULT)]}]},
            {"role": "assistant", "content": [text(ANSWER)]},
        ],
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": SYSTEM}]},
        "contents": [
            {"role": "user", "parts": [{"text": ASKED, "function_call": None}]},
            {
                "role": "model",
                "parts": [{"text": THOUGHT, "thought": True}, {"functionCall": {"name": "look", "args": ARGUMENTS}}],
            },
            {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": RESULT}}]},
            {"role": "model", "parts": [{"text": ANSWER}]},
        ],
    },
    "opentelemetry": {
        "gen_ai.system_instructions": [{"type": "text", "content": SYSTEM}],
        "gen_ai.input.messages": [
            {"role": "user", "parts": [{"type": "text", "content": ASKED}]},
            {
                "role": "assistant",
                "parts": [
                    {"type": "reasoning", "content": THOUGHT},
                    {"type": "tool_call", "id": "x", "name": "look", "arguments": ARGUMENTS},
                ],
            },
            {"role": "tool", "parts": [{"type": "tool_call_response", "id": "x", "response": RESULT}]},
        ],
        "gen_ai.output.messages": [{"role": "assistant", "parts": [{"type": "text", "content": ANSWER}]}],
    },
    "langchain": {"history": [{"type": one["type"], "data": one} for one in LANGCHAIN]},
    "langsmith": {
        "inputs": {
            "messages": [
                [
                    {"lc": 1, "type": "constructor", "id": ["langchain", CLASSES[one["type"]]], "kwargs": one}
                    for one in LANGCHAIN[:-1]
                ]
            ]
        },
        "outputs": {
            "generations": [[{"text": ANSWER, "message": {"lc": 1, "id": ["AIMessage"], "kwargs": LANGCHAIN[-1]}}]]
        },
    },
    "langgraph": {"inputs": {"messages": [["user", ASKED]]}, "outputs": {"messages": LANGCHAIN}},
    "langfuse": {"input": json.dumps({"messages": OPENAI[:-1]}), "output": json.dumps(OPENAI[-1])},
}
