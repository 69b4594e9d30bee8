"""Checks the results that the arguments name, files or folders, and prints each fault once.

It is stricter than the published schema, which must accept the results of later versions: here a
key or a warning code that the schema does not list is a fault. fastjsonschema compiles the schema,
and so takes seconds over a whole suite's results. It knows only the keywords of draft 7.
"""

import json
import pathlib
import sys

import fastjsonschema

from result_schema import SCHEMA


def closed(schema):
    for definition in [schema, *schema["$defs"].values()]:
        if "type" in definition and "properties" in definition:
            definition["additionalProperties"] = False
        if "examples" in definition:
            definition["enum"] = definition["examples"]
    return schema


validate = fastjsonschema.compile(closed(json.loads(SCHEMA.read_text())))
faults = {}
for named in map(pathlib.Path, sys.argv[1:]):
    for path in sorted(named.iterdir()) if named.is_dir() else [named]:
        try:
            validate(json.loads(path.read_text()))
        except fastjsonschema.JsonSchemaValueException as fault:
            faults.setdefault(fault.message, path.name)
for message, name in faults.items():
    print(f"{name}: {message}")
sys.exit(1 if faults else 0)
