"""A Schemathesis hook that adds a token and, in three calls of four, existing record IDs."""

import itertools
import json
import os

import schemathesis

KNOWN_VALUES = json.loads(os.environ["KNOWN_VALUES"])
call_counter = itertools.count()


@schemathesis.hook
def before_call(context, case, kwargs):
    kind = case.path.split("/")[2]
    call_index = next(call_counter)
    case.headers["Authorization"] = KNOWN_VALUES["camera" if kind == "frames" else "farmer"]
    if call_index % 4 and "pk" in case.path_parameters:
        case.path_parameters["pk"] = KNOWN_VALUES[kind]
    if call_index % 4 and kind == "reports" and isinstance(case.body, dict):
        fields = {name: value for name, value in case.body.items() if value is not None}
        fields |= {"plot": KNOWN_VALUES["plots"], "key": f"call-{call_index}"}
        case.body = {**fields, "kind": "input"} if "date" in fields else fields
