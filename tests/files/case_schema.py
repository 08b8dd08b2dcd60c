"""Makes the JSON Schema of a case from what conform knows, and checks cases against it. test_schema.c runs it.

case_schema.py make SPELLINGS        prints the schema; the file has the dtypes' and ops' other names
case_schema.py check SCHEMA FILE...  prints a line for each case that does not fit
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

# Any other attribute may hold any value.
ATTRIBUTE_KINDS = {
    "boolean": "transpose_a transpose_b saturate flush unique_indices fuse_scale include_self",
    "integer": "stride offset dimension index_base index axis dim cluster q_tile kv_tile kv_splits",
    "number": "scale softcap",
    "dtype": "to out_dtype scale_dtype score_dtype partial_dtype",
    "integers": "dimension_map window",
    "list": "mapping",
    "recipe": "recipe",
}
SOURCES = ["data", "bits", "fill", "iota", "random", "file"]
DISTRIBUTIONS = ["uniform", "normal", "integers", "binades", "permutation", "bits", "edges"]


def listed(subject: str) -> list[Schema]:
    return list(json.loads(subprocess.check_output(["conform", "list", subject, "--json"])))


def ref(name: str, description: str = "") -> Schema:
    target = {"$ref": f"#/definitions/{name}"}
    return {"description": description, "allOf": [target]} if description else target


def either(*choices: Schema) -> Schema:
    """A sweep's variable can stand for any value."""
    return {"anyOf": [*choices, ref("variable")]}


def any_case(words: list[str]) -> str:
    """JSON Schema's patterns have no flag for it."""
    return "(" + "|".join("".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in w) for w in words) + ")"


def text_like(pattern: str) -> Schema:
    return {"type": "string", "pattern": f"^{pattern}$"}


def choice(names: list[str], aliases: list[str], prefix: str = "") -> Schema:
    """Editors offer the enum, and accept the pattern."""
    return either({"enum": names}, text_like(prefix + any_case(names + aliases)))


def listed_choice(subject: str) -> Schema:
    rows = listed(subject)
    return choice([row["name"] for row in rows], [alias for row in rows for alias in row["aliases"]])


def mapping(properties: Schema, **rest: object) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False, **rest}


def optional(schema: Schema, description: str) -> Schema:
    return {"description": description, **either(schema, {"type": "null"})}


def op_rule(op: Schema, aliases: list[str]) -> Schema:
    kinds = {name: ref(kind) for kind, names in ATTRIBUTE_KINDS.items() for name in names.split()}

    def only(properties: Schema, **rest: object) -> Schema:
        return {"properties": properties, "additionalProperties": False, **rest}

    operands = only(
        {name.rstrip("?"): True for name in op["operands"]},
        required=[name for name in op["operands"] if not name.endswith("?")],
    )
    results = only(dict.fromkeys(op["results"], True))
    attributes = only({name: kinds.get(name, True) for name in op["attributes"]})
    return {
        "if": {"properties": {"op": text_like(any_case([op["name"], *aliases]))}, "required": ["op"]},
        "then": {
            "properties": {
                "op": {"description": op["summary"]},
                "attrs": attributes,
                "inputs": operands,
                "in": operands,
                "expect": results,
                "out": results,
            }
        },
    }


def tensor(extra: Schema, **rest: object) -> Schema:
    parameters = dict.fromkeys(["low", "high", "mean", "std"], ref("number"))
    properties = {
        "dtype": ref("dtype"),
        "shape": either({"type": "array", "maxItems": 12, "items": ref("count")}),
        "data": ref("values", "Numbers: nested lists, or one flat list with a shape."),
        "bits": ref("values", "Raw bit patterns, written as data is."),
        "fill": ref("number", "One number everywhere."),
        "iota": ref("boolean", "0, 1, 2, ... in row-major order."),
        "random": either(mapping({"dist": ref("distribution"), "seed": ref("count"), **parameters}, required=["dist"])),
        "file": {"type": "string", "description": "A .safetensors, .npz, .npy or .bin file, relative to the case."},
        "key": ref("text", "Which tensor of a .safetensors or .npz file."),
    }
    sources = [{"required": [source]} for source in SOURCES]
    return either(mapping(properties | extra, oneOf=sources, **rest))


def value_definitions() -> Schema:
    digits = r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|0[xX][0-9a-fA-F.]+([pP][-+]?[0-9]+)?|0[bB][01]+"
    words = r"\.?" + any_case(["inf", "infinity", "nan"]) + "|" + any_case(["true", "false"])
    whole = "([0-9]+|0[xX][0-9a-fA-F]+)"
    return {
        "variable": {"type": "string", "pattern": r"\$"},
        "text": {"type": ["string", "number", "boolean"]},
        "boolean": either({"enum": [True, False, 0, 1]}, text_like(any_case(["true", "false"]))),
        "integer": either({"type": "integer"}, text_like("[-+]?" + whole)),
        "count": either({"type": "integer", "minimum": 0}, text_like(whole)),
        "number": either({"type": ["number", "boolean"]}, text_like(f"[-+]?({digits}|{words})")),
        "list": either({"type": "array"}),
        "integers": either({"type": "array", "items": ref("integer")}),
        "values": {"anyOf": [ref("number"), {"type": "array", "items": ref("values")}]},
    }


def make_schema(spellings: Schema) -> Schema:
    ops = listed("ops")
    op_aliases = {name: text.split() for name, text in spellings["ops"].items()}
    needs = ["dtype", "shape"]
    names = {"type": "object", "additionalProperties": ref("text")}
    step = {"op": ref("op"), "attrs": ref("attrs")} | {
        "in": optional(names, "The tensor for each operand."),
        "out": optional(names, "A new name for each result."),
    }
    definitions = value_definitions() | {
        "dtype": choice(
            list(spellings["dtypes"]),
            " ".join(spellings["dtypes"].values()).split(),
            r"((torch|np|numpy|jnp|ml_dtypes)\.)?",
        ),
        "target": listed_choice("targets"),
        "recipe": listed_choice("recipes"),
        "op": choice([op["name"] for op in ops], [alias for aliases in op_aliases.values() for alias in aliases]),
        "distribution": choice(DISTRIBUTIONS, []),
        "attrs": optional({"type": "object"}, "The op's attributes."),
        "compare": either(
            choice(["bits", "allowed"], []),
            mapping({"ulp": ref("count")}, required=["ulp"]),
            mapping({"atol": ref("number"), "rtol": ref("number")}, minProperties=1),
        ),
        "input": tensor(
            {},
            dependencies={"key": ["file"], "data": ["dtype"], "bits": ["dtype"]}
            | dict.fromkeys(["fill", "iota", "random"], needs),
        ),
        "expectation": tensor({"compare": ref("compare")}, dependencies={"key": ["file"]}),
        "step": either(mapping(step, required=["op"], allOf=[ref("ops")])),
        "ops": {"allOf": [op_rule(op, op_aliases[op["name"]]) for op in ops]},
    }
    keys = {
        "version": optional({"const": 1}, "The format's version."),
        "name": optional(ref("name"), "Unique in a run. Default: the file's stem."),
        "about": optional(ref("text"), "Free text."),
        "tags": optional({"type": "array", "items": ref("text")}, "Labels for --tag."),
        "target": optional(ref("target"), "The hardware whose bits are wanted."),
        "sweep": optional(
            {"type": "object", "maxProperties": 32, "additionalProperties": {"type": "array", "minItems": 1}},
            "A case for each combination of these values, which replace $NAME.",
        ),
        "op": ref("op"),
        "attrs": ref("attrs"),
        "steps": {
            "description": "Several ops in turn.",
            **either({"type": "array", "minItems": 1, "items": ref("step")}),
        },
        "inputs": either({"type": "object", "additionalProperties": ref("input")}),
        "expect": optional({"type": "object", "additionalProperties": ref("expectation")}, "Results, by name."),
        "compare": optional(ref("compare"), "The rule for a runner's output."),
    }
    definitions["name"] = {"type": ["string", "number"], "pattern": "^[A-Za-z0-9_.=-]{1,200}$"}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$comment": "Made by tests/files/case_schema.py.",
        "title": "A conform case",
        **mapping(keys, required=["inputs"], dependencies={"attrs": ["op"]}),
        "oneOf": [{"required": ["op"]}, {"required": ["steps"]}],
        "allOf": [ref("ops")],
        "definitions": definitions,
    }


def compact(value: object, indent: str = "") -> str:
    """JSON with each part on one line if it fits."""
    line, inner = json.dumps(value), indent + "  "
    if len(indent + line) <= 160 or not isinstance(value, dict | list):
        return line
    if isinstance(value, list):
        if all(isinstance(item, str) for item in value):
            return line
        return "[\n" + ",\n".join(inner + compact(item, inner) for item in value) + f"\n{indent}]"
    rows = (f"{inner}{json.dumps(key)}: {compact(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"


def check(schema: Schema, paths: list[str]) -> None:
    import jsonschema  # type: ignore[import-not-found, import-untyped, unused-ignore]
    import yaml  # type: ignore[import-not-found, import-untyped, unused-ignore]

    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    for path in paths:
        for case in yaml.safe_load_all(Path(path).read_bytes()):
            error = jsonschema.exceptions.best_match(validator.iter_errors(case))
            if error:
                print(f"{path}: {error.json_path}: {error.message[:200]}")


if __name__ == "__main__":
    given = json.loads(Path(sys.argv[2]).read_text())
    if sys.argv[1] == "make":
        print(compact(make_schema(given)))
    else:
        check(given, sys.argv[3:])
