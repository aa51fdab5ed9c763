import pytest

from vmaf_host import ToolError


def test_gives_the_known_digest(vmaf_host, tmp_path):
    (tmp_path / "abc").write_bytes(b"abc")
    reply = vmaf_host.call("checksum", {"file": tmp_path / "abc", "algorithm": "md5"})
    assert reply.data == {"digest": "900150983cd24fb0d6963f7d28e17f72", "bytes": 3}


def test_cannot_read_outside_the_roots(vmaf_host):
    with pytest.raises(ToolError) as refusal:
        vmaf_host.call("checksum", {"file": __file__})
    assert refusal.value.code == "path_not_allowed"
