"""The snapshot and the reference are what the server really offers. `--update` rewrites both."""

import copy
import json
import re
from importlib import import_module
from pathlib import Path

import pytest

from support import reference
from support.api_reference import DOCUMENTED, definition, public_names
from support.examples import EXAMPLES, filled
from support.library import make_library
from support.server import SHARED, Server, run
from support.surface import MODULES, ROOT, as_text, breaks, surface, variables
from vmaf_host._hooks import HostHooks

SNAPSHOT = Path(__file__).with_name("snapshot.json")
STALE = "is stale: run `python3 run.py test tests/contract --update`"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder, replies, earlier = make_library(tmp_path_factory.mktemp("videos")), {}, {}
    with Server(tmp_path_factory.mktemp("home"), "--allow-write", folder) as server:
        for tool, arguments in EXAMPLES.items():
            replies[tool] = server.call(tool, **filled(arguments, folder, earlier))
            assert not replies[tool].get("errors"), replies[tool]
            earlier |= replies[tool]
        return {t.name: t for t in server.tools() if t.name != "viewer_data"}, replies


def test_the_snapshot_is_current_and_no_caller_breaks(live, pytestconfig):
    tools, replies = live
    now = surface({name: tool.input_schema for name, tool in tools.items()}, replies)
    assert list(breaks(json.loads(SNAPSHOT.read_text()), now)) == []
    if pytestconfig.getoption("update"):
        SNAPSHOT.write_text(as_text(now))
    assert SNAPSHOT.read_text() == as_text(now), STALE


@pytest.mark.parametrize(
    ("section", "place", "change"),
    [
        ("arguments", "list_jobs.limit", {"type": "integer", "default": 100, "maximum": 499}),
        ("arguments", "list_jobs.limit", {"type": "integer", "default": 99}),
        ("arguments", "list_jobs.limit", None),
        ("arguments", "list_jobs.owner", {"type": "string", "required": True}),
        ("arguments", "list_jobs.status_filter", {"type": "string[]", "enum": ["FAILED"]}),
        ("names", "reply list_jobs", ["jobs"]),
        ("names", "api vmaf_host.nearest", ["known!", "name!", "more!"]),
    ],
)
def test_a_break_is_noticed(section, place, change):
    old = json.loads(SNAPSHOT.read_text())
    new = copy.deepcopy(old)
    new[section][place] = change
    new[section] = {key: value for key, value in new[section].items() if value is not None}
    assert {each.split(":")[0].startswith(place) for each in breaks(old, new)} == {True}


@pytest.fixture(scope="module")
def packs(tmp_path_factory):
    listing = run(tmp_path_factory.mktemp("home"), "plugins", "--json").stdout
    return {each["name"]: each["tools"] for each in json.loads(listing)}


def test_every_argument_has_a_meaning_and_every_meaning_an_argument(live, packs):
    lacking, unused = [], []
    for pack in sorted(
        {*packs, *(path.stem for path in reference.MEANINGS.glob("*.toml"))} - {reference.PLAN}
    ):
        meanings = reference.meanings_of(pack)
        keys = {
            f"{tool}.{name}": reference.key_for(tool, name, meanings) or field.get("description")
            for tool in packs.get(pack, ())
            for name, field, _ in reference.arguments(live[0][tool].input_schema)
        }
        lacking += [f"{pack}.toml: {name}" for name, key in keys.items() if key is None]
        unused += [f"{pack}.toml: {'.'.join(key)}" for key in meanings if key not in keys.values()]
    assert (lacking, unused) == ([], []), "add or remove these in docs/reference/tools/meanings"


def test_the_reference_is_current(live, packs, pytestconfig):
    for name, text in reference.pages(live[0], packs, live[1]):
        if pytestconfig.getoption("update"):
            (reference.FOLDER / name).write_text(text)
        assert (reference.FOLDER / name).read_text() == text, STALE


@pytest.mark.skipif(not (SHARED / "compat").exists(), reason="needs the shared contract")
def test_vmafxs_26_tools_are_served_with_their_arguments(live):
    contract = json.loads((SHARED / "compat/tools.json").read_text())["tools"]
    assert len(contract) == 26
    for name, theirs in contract.items():
        ours = live[0][name].input_schema
        assert set(ours.get("required", ())) <= set(theirs["required"]), name
        for argument, schema in theirs["properties"].items():
            mine = {k: v for k, v in ours["properties"][argument].items() if k != "description"}
            # A CRF can be fractional, and a ranking can be of columns alone.
            wider = {"tiny_crf": {"type": "number"}, "models": {"minItems": None}}.get(argument, {})
            if "gpu" in mine.get("enum", ()):
                mine["enum"] = [each for each in mine["enum"] if each != "gpu"]
            if argument == "pixfmt":  # VMAFx has since added formats
                mine["enum"] = [each for each in mine["enum"] if each in schema["enum"]]
            if schema["type"] == "integer" and "enum" in schema:  # which some clients refuse
                wider = {
                    "enum": None,
                    "minimum": min(schema["enum"]),
                    "maximum": max(schema["enum"]),
                }
            wider |= {"minimum": 0} if argument == "threads" else {}
            assert mine == {k: v for k, v in (schema | wider).items() if v is not None}, argument


@pytest.mark.skipif(not (SHARED / "compat").exists(), reason="needs the shared contract")
def test_each_of_vmafxs_variables_is_read_or_listed_as_ignored():
    theirs = re.findall(r"`(VMAFX?_\w*[A-Z])`", (SHARED / "compat/environment.md").read_text())
    assert len(theirs) > 25 and set(theirs) <= set(variables())


def test_the_default_listing_leaves_room_in_a_context(tmp_path):
    with Server(
        tmp_path, VMAF_HOST_PLUGINS="scoring,kernels,metrics,qc,viewer,sidecars,tinyai,controlplane"
    ) as server:
        listing = server.ask("list_tools")
    # A budget: these tools take about 44,000 characters, and the rest is room for a few more.
    assert len(listing.model_dump_json(by_alias=True, exclude_none=True)) <= 50_000


def test_every_variable_hook_and_public_name_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    hooks = [name for name in vars(HostHooks) if name.startswith("vmaf_host_")]
    names = [*variables(), *hooks, *(n for m in MODULES for n in import_module(m).__all__)]
    assert [name for name in names if not re.search(rf"\b{name}\b", text)] == []


def test_every_public_name_has_a_docstring():
    names = ((module, name) for module in DOCUMENTED for name in public_names(module))
    assert [each for each in names if not definition(*each)[1]] == []


def test_the_manual_stays_short_and_has_an_index():
    written = [each for each in PAGES[1:] if reference.FOLDER not in each.parents]
    assert sum(len(each.read_text().split()) for each in written) <= 36_000
    assert len(list((ROOT / "docs").glob("*.md"))) <= 6
    assert len(PAGES[0].read_text().splitlines()) <= 150
    index = (ROOT / "docs/README.md").read_text()
    names = (each.relative_to(ROOT / "docs").as_posix() for each in written)
    assert [name for name in names if f"({name})" not in index] == ["README.md"]


def test_every_link_leads_somewhere():
    broken = []
    for page in (*PAGES, ROOT / "CHANGELOG.md"):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / (target or page.name)
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else ()
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            if not path.exists() or (anchor and anchor not in slugs):
                broken.append((page.name, target, anchor))
    assert broken == []


def test_the_scoring_api_stays_small():
    assert len(import_module("vmaf_host_scoring.api").__all__) <= 45
