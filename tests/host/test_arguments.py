import pytest


def test_values_sent_as_strings_are_understood(server):
    reply = server.call(
        "echo", height="1080", flag="true", pixfmt=444, numbers='[1, "2"]', ratio="1.5"
    )
    wanted = {"height": 1080, "flag": True, "pixfmt": "444", "numbers": [1, 2], "ratio": 1.5}
    assert wanted.items() <= reply.items()


def test_false_null_and_text_keep_their_meaning(server):
    reply = server.call("echo", flag="false", height=None, text="true")
    assert (reply["flag"], reply["height"], reply["text"]) == (False, 1, "true")


@pytest.mark.parametrize(
    "bad",
    [
        {"height": 1.9},
        {"height": True},
        {"height": 0},
        {"height": 10**30},
        {"ratio": "NaN"},
        {"flag": 1},
        {"numbers": "abc"},
        {"text": ["a"]},
        {"text": "a\0b"},
        {"pixfmt": "422"},
    ],
    ids=str,
)
def test_nothing_is_coerced(server, bad):
    error = server.fail("echo", **bad)
    assert error["code"] == "invalid_arguments" and error["error"].startswith(next(iter(bad)))


def test_all_faults_come_together_with_the_nearest_name(server):
    error = server.fail("echo", hieght=5, flag="maybe", layers=[{"fiel": "x"}])["error"]
    for part in (
        "did you mean 'height'",
        "flag: must be",
        "layers[0].fiel",
        "layers[0].file: is required",
    ):
        assert part in error


def test_an_unknown_tool_gets_the_envelope(server):
    error = server.fail("ecko")
    assert error["code"] == "unknown_tool" and "'echo'" in error["error"]


def test_deep_nesting_is_refused(server):
    value = []
    for _ in range(60):
        value = [value]
    assert "nested" in server.fail("echo", numbers=value)["error"]


def test_schemas_are_inline_and_annotations_are_all_set(server):
    echo = server.tools()[0]
    properties = echo.input_schema["properties"]
    assert properties["height"] == {"type": "integer", "minimum": 1, "maximum": 5000, "default": 1}
    assert properties["layers"]["items"]["required"] == ["file"]
    assert echo.output_schema is None
    assert len(echo.annotations.model_dump(exclude_none=True)) == 4
