import json
import os

import psutil

from support.packs import install
from support.server import Server, run

FAULTY = {
    "broken": ("import no_such_module", "no_such_module"),
    "old": ("VMAF_HOST_API = 0", "VMAF_HOST_API is 0"),
    "typo": ("@hookimpl\ndef vmaf_host_tool(): pass", "did you mean 'vmaf_host_tools'"),
    "unmarked": ("def vmaf_host_tools(): return []", "lacks @hookimpl"),
    "copycat": (
        "@hookimpl\ndef vmaf_host_tools(): return [tool('fine')]",
        "'fine': duplicate tool",
    ),
    "opaque": (
        "@attrs.frozen\nclass A:\n  x: complex\n"
        "@hookimpl\ndef vmaf_host_tools(): return [tool('odd', arguments=A)]",
        "'odd': its schema will not serialise",
    ),
    "unguarded": (
        "import pathlib\n@attrs.frozen\nclass A:\n  x: pathlib.Path\n"
        "@hookimpl\ndef vmaf_host_tools(): return [tool('bare', arguments=A)]",
        "not guarded",
    ),
    "lazy": ("@hookimpl\ndef vmaf_host_tools(): return [tool('late', 'gone:run')]", "no module"),
    "guest": ("@hookimpl\ndef a__nothing(): pass", "unknown hook 'a__nothing'"),
    "second": (
        "@hookimpl\ndef vmaf_host_transports(): return [Transport(name='http', run=print)]",
        "duplicate transport 'http'",
    ),
    "usurper": (
        "@hookimpl\ndef vmaf_host_commands(): return [Command(name='config', help='', run=print)]",
        "duplicate command name 'config'",
    ),
    "trespasser": (
        "@hookimpl\ndef vmaf_host_routes(): return [Route(method='GET', path='/mcp', run=print)]",
        "duplicate route GET /mcp",
    ),
    "squatter": (
        "class H:\n  @hookspec\n  def other__hook(self): pass\n"
        "@hookimpl\ndef vmaf_host_hookspecs(): return H",
        "must be named squatter__",
    ),
}
GOOD = "@hookimpl\ndef vmaf_host_tools(): return [tool('fine')]"


def test_every_fault_is_reported_and_nothing_starts(tmp_path):
    install(tmp_path, "a", GOOD)
    for name, (source, _) in FAULTY.items():
        install(tmp_path, name, source)
    install(tmp_path, "needy", "", requires=["attrs>999", "absent-thing", "other; extra == 'x'"])
    install(tmp_path, "twin", "", distribution="twin_one")
    install(tmp_path, "twin", "", distribution="twin_two")
    done = run(tmp_path, PYTHONPATH=tmp_path)
    assert (done.returncode, done.stdout) == (4, "")
    expected = [(name, text) for name, (_, text) in FAULTY.items()]
    expected += [
        ("needy", "attrs>999"),
        ("needy", "absent-thing"),
        ("twin", "twin_one and twin_two"),
    ]
    _, *lines, advice = done.stderr.splitlines()
    assert "VMAF_HOST_PLUGINS=" in advice
    for name, text in expected:
        assert any(f"pack {name!r}" in line and text in line for line in lines), (name, lines)
    assert len(lines) == len(expected)


def test_the_variable_names_the_exact_packs(tmp_path):
    install(tmp_path, "a", GOOD)
    install(tmp_path, "broken", "raise RuntimeError")
    done = run(tmp_path, "tools", "--json", PYTHONPATH=tmp_path, VMAF_HOST_PLUGINS="a")
    assert [tool["name"] for tool in json.loads(done.stdout)] == ["fine"]
    done = run(tmp_path, PYTHONPATH=tmp_path, VMAF_HOST_PLUGINS="a,gone")
    assert (done.returncode, done.stdout) == (4, "")
    assert "'gone'" in done.stderr


def test_a_hook_can_be_implemented_with_or_without_its_owner(place, tmp_path):
    install(tmp_path, "friend", "@hookimpl\ndef probe__greet(name): return 'hello ' + name")
    path = f"{tmp_path}{os.pathsep}{place.site}"
    alone = run(tmp_path, "plugins", PYTHONPATH=path, VMAF_HOST_PLUGINS="friend")
    assert alone.returncode == 0
    both = run(
        tmp_path, "call", "act", "action=hook", PYTHONPATH=path, VMAF_HOST_PLUGINS="friend,probe"
    )
    assert json.loads(both.stdout) == {"answers": ["hello you"]}


SERVICE = """
def note(text):
    with open(__file__ + '.log', 'a') as log:
        log.write(text + ' ')
@hookimpl
def vmaf_host_start(host): note('start')
@hookimpl
def vmaf_host_stop(host): note('stop')
"""


def test_services_start_and_stop_even_when_another_fails(tmp_path):
    install(tmp_path, "a", SERVICE)
    install(tmp_path, "b", "@hookimpl\ndef vmaf_host_start(): raise OSError('no port')")
    with Server(tmp_path, PYTHONPATH=tmp_path, VMAF_HOST_PLUGINS="a") as server:
        assert server.tools() == []
    done = run(tmp_path, PYTHONPATH=tmp_path, VMAF_HOST_PLUGINS="a,b")
    assert done.returncode == 4 and "no port" in done.stderr
    assert (tmp_path / "pack_a.py.log").read_text() == "start stop start stop "


def test_declaring_tools_imports_nothing_heavy(tmp_path):
    done = run(tmp_path, "tools", PYTHONPROFILEIMPORTTIME=1)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pluggy" in imported
    assert not imported & {"av", "numpy", "PIL", "mcp", "onnx", "pyarrow", "scipy", "grpc", "dask"}
    assert not imported & {"starlette", "uvicorn", "prometheus_client", "opentelemetry"}


def test_the_saved_help_follows_the_packs(tmp_path):
    def helped(**variables):
        paths = {"PYTHONPATH": tmp_path / "packs", "PYTHONPYCACHEPREFIX": tmp_path / "bytecode"}
        watched = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPROFILEIMPORTTIME": 1}
        done = run(tmp_path / "home", "--help", **paths, **watched, **variables)
        assert done.returncode == 0
        return done.stdout, "pluggy" in done.stderr

    (tmp_path / "packs").mkdir()
    page, is_made = helped()
    assert is_made and "score an encode" in page and helped() == (page, False)
    assert "score an encode" not in helped(VMAF_HOST_PLUGINS="media")[0]
    assert helped(COLUMNS=50)[0] != page == helped()[0]
    hook = (
        "@hookimpl\ndef vmaf_host_commands(): return [Command(name='own', help='Old', run=print)]"
    )
    install(tmp_path / "packs", "mine", hook)
    assert "Old" in helped()[0]
    (module,) = (tmp_path / "packs").glob("*.py")
    module.write_text(module.read_text().replace("Old", "Newer"))
    assert "Newer" in helped()[0]


def test_a_command_that_fails_early_leaves_no_worker(tmp_path):
    assert run(tmp_path, "score", "--no-such-flag").returncode == 2
    for each in psutil.process_iter(["environ"]):
        assert (each.info["environ"] or {}).get("VMAF_HOST_HOME") != str(tmp_path)
