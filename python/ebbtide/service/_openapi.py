"""The OpenAPI document, made from the table of calls.

The routes read their own arguments, once the token is checked, so FastAPI cannot derive it.
"""

from functools import cache
from typing import Any

from pydantic import TypeAdapter

from ebbtide import _core
from ebbtide.constants import MAX_NAME_BYTES
from ebbtide.service import _shapes as shapes
from ebbtide.service._calls import CALLS, JSON_LINES, Call
from ebbtide.service._problems import CODES
from ebbtide.service._reading import types_of

Schema = dict[str, Any]

_BANK = {
    "name": "bank",
    "in": "path",
    "required": True,
    "description": f"Any text of up to {MAX_NAME_BYTES} bytes, percent-encoded.",
    "schema": {"type": "string", "minLength": 1, "maxLength": MAX_NAME_BYTES},
}
_STATUSES = sorted({status for status, _ in CODES.values()})
_FAILURES = {str(status): {"$ref": f"#/components/responses/{status}"} for status in _STATUSES}


@cache
def document() -> Schema:
    kinds = [shapes.Failure, shapes.Health]
    kinds += [kind for call in CALLS for kind in (call.takes, call.gives) if kind]
    found, definitions = TypeAdapter.json_schemas(
        [(kind, "validation", TypeAdapter(kind)) for kind in dict.fromkeys(kinds)],
        ref_template="#/components/schemas/{model}",
    )
    schemas = {kind: schema for (kind, _), schema in found.items()}
    paths = {
        f"/v1/banks/{{bank}}/{call.name}": {
            method.lower(): _operation(call, method, schemas) for method in call.methods
        }
        for call in CALLS
    }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "ebbtide",
            "version": _core.__version__,
            "description": "Long-term memory for AI agents. The calls are those of `Memory`.",
        },
        "security": [{"token": []}],
        "paths": paths | _other_paths(schemas),
        "components": {
            "schemas": definitions["$defs"],
            "responses": {str(one): _failure(one, schemas[shapes.Failure]) for one in _STATUSES},
            "securitySchemes": {
                "token": {
                    "type": "http",
                    "scheme": "bearer",
                    "description": "From `ebbtide token create`.",
                }
            },
        },
    }


def _json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}


def _operation(call: Call, method: str, schemas: dict[Any, Schema]) -> Schema:
    gives = _json(schemas[call.gives]) if call.gives else {"content": {JSON_LINES: {}}}
    operation = {
        "operationId": call.name if method == "POST" else f"{call.name}_by_query",
        "summary": call.summary,
        "parameters": [_BANK, *(_parameters(call.takes) if method == "GET" else ())],
        "responses": {"200": {"description": call.summary, **gives}, **_FAILURES},
    }
    if method == "GET":
        return operation
    is_required = any(field.is_required() for field in call.takes.model_fields.values())
    return operation | {"requestBody": {"required": is_required, **_json(schemas[call.takes])}}


def _parameters(shape: type[shapes.Arguments]) -> list[Schema]:
    """A query has no null, and holds an object as JSON text."""
    parameters = []
    for name, whole in shape.model_json_schema()["properties"].items():
        schema = next(one for one in whole.get("anyOf", [whole]) if one["type"] != "null")
        parameters.append(
            {"name": name, "in": "query", "required": shape.model_fields[name].is_required()}
            | ({"description": whole["description"]} if "description" in whole else {})
            | (_json(schema) if "object" in types_of(shape)[name] else {"schema": schema})
        )
    return parameters


def _failure(status: int, schema: Schema) -> Schema:
    meanings = [f"`{code}`: {meaning}." for code, (its, meaning) in CODES.items() if its == status]
    failure = {"description": " ".join(meanings), **_json(schema)}
    if status in (429, 503):
        wait = {"description": "Seconds to wait.", "schema": {"type": "integer"}}
        failure["headers"] = {"Retry-After": wait}
    return failure


def _other_paths(schemas: dict[Any, Schema]) -> Schema:
    message = _json({"type": "object"})
    mcp = {
        "operationId": "mcp",
        "summary": "The bank's tools, by MCP's streamable HTTP",
        "parameters": [_BANK],
        "requestBody": {"required": True, **message},
        "responses": {
            "200": {"description": "A JSON-RPC response", **message},
            "202": {"description": "A notification was taken"},
            "default": {"description": "A JSON-RPC error, or a failure as for any other call"},
        },
    }
    health = {
        "operationId": "health",
        "summary": "Whether Redis can be reached",
        "security": [],
        "responses": {
            "200": {"description": "It can", **_json(schemas[shapes.Health])},
            **{status: _FAILURES[status] for status in ("500", "503")},
        },
    }
    metrics = {
        "operationId": "metrics",
        "summary": "Counts and times of requests, over all workers",
        "security": [],
        "responses": {"200": {"description": "For Prometheus", "content": {"text/plain": {}}}},
    }
    return {
        "/v1/banks/{bank}/mcp": {"post": mcp},
        "/health": {"get": health},
        "/metrics": {"get": metrics},
    }
