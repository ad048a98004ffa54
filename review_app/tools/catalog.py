"""A tool is a strict model of its arguments. Its words are in `templates/prompts/tools.toml`."""

import json
import tomllib
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, ClassVar, Self, TypeVar

from django.conf import settings
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from review_app.rules.errors import ToolError

Json = dict[str, Any]
Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]
Remark = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000)]
Seq = Annotated[int, Field(ge=1, lt=2**31)]
Receipts = Annotated[list[Id], Field(max_length=200)]
MOST_COMPLAINTS = 20


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Tool(Arguments):
    name: ClassVar[str]
    read_only: ClassVar[bool] = False  # an agent may run such calls in any order
    ends_turn: ClassVar[bool] = False

    @classmethod
    def listed(cls) -> Json:
        schema, words = cls.model_json_schema(), _words()
        described = words["fields"] | words[cls.name].get("fields", {})
        return {
            "name": cls.name,
            "description": words[cls.name]["description"],
            "inputSchema": _inlined(schema, schema.pop("$defs", {}), described),
            "annotations": {"readOnlyHint": cls.read_only, "destructiveHint": False},
        }

    @classmethod
    def example(cls) -> Json:
        return dict(json.loads(_words()[cls.name]["example"]))

    @classmethod
    def called_with(cls, arguments: object) -> Self:
        try:
            return cls.model_validate(arguments)
        except ValidationError as error:
            faults = [
                {"field": ".".join(map(str, fault["loc"]))[:200], "problem": fault["msg"]}
                for fault in error.errors()[:MOST_COMPLAINTS]
            ]
            raise ToolError(
                "bad_arguments", "Some arguments are wrong.", "Call it again.", faults=faults
            ) from None


T = TypeVar("T", bound=Tool)


def find(tools: Iterable[type[T]], name: str) -> type[T]:
    offered = {tool.name: tool for tool in tools}
    if name not in offered:
        raise ToolError("no_such_tool", "There is no such tool here.", valid=list(offered))
    return offered[name]


@cache
def _words() -> Json:
    return tomllib.loads((settings.PROMPTS_DIR / "tools.toml").read_text(encoding="utf-8"))


def _inlined(schema: Json, definitions: Json, described: Json) -> Json:
    """Without references or titles, which some models' APIs refuse and none needs."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    plain = {key: value for key, value in schema.items() if key not in ("title", "description")}
    if "items" in plain:
        plain["items"] = _inlined(plain["items"], definitions, described)
    if "properties" in plain:
        plain["properties"] = {
            name: _inlined(field, definitions, described) | {"description": described[name]}
            for name, field in plain["properties"].items()
        }
    return plain
