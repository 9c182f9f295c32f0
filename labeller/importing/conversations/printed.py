"""An SDK's objects as Python prints them, read as the lists and objects that they stand for. Nothing is run."""

import ast
import base64
import json
import re
from typing import Any, TypeGuard

from labeller.files.values import structure

_START = re.compile(r"[\[{]|[A-Z]\w{0,60}+(?:\[\w{1,60}\])?\(\s*+\w+=|(?:content|sdk_http_response|candidates)=")
_NOT_A_LITERAL = re.compile(r"""\w\]?\(\s*+(?:\w+=|\[)|: b['"]|<\w+\.\w+: |\A\w+=""")
# Fields that an SDK prints and that a line of code, which may be an answer, seldom sets.
_HALLMARKS = {"additional_kwargs", "choices", "candidates", "refusal", "stop_reason", "output"}
_SURELY_PRINTED = re.compile(
    r"(?:ChatCompletion|ModelResponse|GenerateContentResponse)\(\s*+(?:id=|candidates=|sdk_http|automatic_)"
    r"|(?:Response|Message)\(id='(?:resp|msg)_|sdk_http_response=HttpResponse\("
    r"|(?:\[?(?:System|Human|AI)Message\()?content=.*? additional_kwargs=\{.*? response_metadata=\{'",
    re.DOTALL,
)
_TOKEN = re.compile(
    r"""(?P<text>'{3}.*?(?:'{3}|\Z)|"{3}.*?(?:"{3}|\Z)|'(?>[^'\\]|\\.)*+'?|"(?>[^"\\]|\\.)*+"?)"""
    r"|<\w++\.\w++: (?P<member>'\w*+'|\d++)>|(?P<headers><dict len=\d++>)|(?<=[\w'\")\]}>]) (?P<field>\w++=)",
    re.DOTALL,
)
HEAD = 2000


def is_prose(value: Any) -> TypeGuard[str]:
    """Whether it is text that begins like no list, object or printed object, so that `unprinted` would leave it."""
    return type(value) is str and not _START.match(value)


def unprinted(value: Any) -> Any:
    """As `structure`, and also for text such as [HumanMessage(content='Hi')] or ChatCompletion(id=…)."""
    value = structure(value)
    if not isinstance(value, str) or not _START.match(value) or not _NOT_A_LITERAL.search(value):
        return value
    source = _TOKEN.sub(_as_python, value)
    # Pydantic's str() leaves out the class. Of LangChain's messages, only a model's has response metadata.
    if value[0].islower():
        source = ("AIMessage" if " response_metadata={'" in value else "Printed") + f"({source})"
    try:
        parsed = _value(ast.parse(source, mode="eval").body)
        if value[0] not in "[{" and not (isinstance(parsed, dict) and parsed.keys() & _HALLMARKS):
            return value
        parsed = structure(json.dumps(parsed))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value
    return value if isinstance(parsed, str) else parsed


def is_printed(value: Any) -> bool:
    """Whether it is a model's reply as an SDK prints it, even if cut short. Shown as text, it would name the model."""
    return isinstance(value, str) and bool(_SURELY_PRINTED.match(value, 0, HEAD))


def _as_python(token: re.Match[str]) -> str:
    return token["text"] or token["member"] or ("None" if token["headers"] else f", {token['field']}")


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.List(entries) | ast.Tuple(entries):
            return list(map(_value, entries))
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.Constant(bytes(data)):
            return base64.b64encode(data).decode()
        case ast.Name("nan"):
            return None
        case ast.Call(ast.Name("array"), [entries]):
            return _value(entries)
        case ast.Call(maker, [], keywords):
            fields = {keyword.arg: _value(keyword.value) for keyword in keywords}
            # LangChain's messages say whose they are by their class alone.
            name = ast.unparse(maker)
            return {"type": name} | fields if name.endswith(("Message", "MessageChunk")) else fields
        case ast.Call() | ast.Attribute():
            return ast.unparse(node)
        case None:
            raise ValueError("A printed object unpacks nothing.")
    return ast.literal_eval(node)
