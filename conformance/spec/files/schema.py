"""The JSON Schema of case files, for editors. It knows the canonical spellings only."""

from typing import Any

from conformance.spec.files.heading import File, Heading
from conformance.spec.keys import Keys


def case_file_schema() -> dict[str, Any]:
    keys, heading = Keys.model_json_schema(), Heading.model_json_schema()
    # The loader checks this with a Unicode class, which JSON Schema's patterns lack.
    del heading["properties"]["name"]["pattern"]
    heading["properties"]["matrix"] |= {
        "properties": {
            key: {
                "type": "array",
                "minItems": 1,
                "items": {"$ref": f"#/$defs/keys/properties/{key}"},
            }
            for key in keys["properties"]
        },
        "patternProperties": {"^with": {"type": "array", "items": {"$ref": "#/$defs/keys"}}},
        "additionalProperties": False,
    }
    definitions = heading.pop("$defs") | {"keys": keys}
    heading["properties"] |= {
        key: {"$ref": f"#/$defs/keys/properties/{key}"} for key in keys["properties"]
    }
    schema = File.model_json_schema()
    schema["properties"]["cases"]["items"] = heading | {"title": "Case"}
    listed = schema["properties"]["cases"]
    schema["properties"]["cases"] = {"anyOf": [listed, {"enum": ["known_issues", "fitted"]}]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "conv-conformance case file",
        "$defs": definitions,
    }
