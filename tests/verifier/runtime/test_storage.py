import pytest

from tinyv import TinyVError
from tinyv.runtime.storage import append_records, read_document, read_records, replacing, write_document


def test_a_torn_last_line_is_passed_over_and_then_dropped(tmp_path):
    log = tmp_path / "log.jsonl"
    append_records(log, [{"text": "é\ud800\u2028"}])
    log.write_bytes(log.read_bytes() + b'{"text": "to')
    assert list(read_records(log)) == [{"text": "é\ud800\u2028"}]
    append_records(log, [{"text": "next"}])
    assert [record["text"] for record in read_records(log)] == ["é\ud800\u2028", "next"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_document(tmp_path / "file.json", {"old": True})
    with pytest.raises(RuntimeError), replacing(tmp_path / "file.json") as file:
        file.write("half")
        raise RuntimeError
    assert read_document(tmp_path / "file.json") == {"old": True}
    assert len(list(tmp_path.iterdir())) == 1


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "file.json").write_text('{"format_version": 99}')
    with pytest.raises(TinyVError, match="format version 99"):
        read_document(tmp_path / "file.json")
