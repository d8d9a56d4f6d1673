from skilltax.study.store import Study


def test_a_damaged_journal_line_is_reported_and_kept(project):
    project.sweep()
    journal = project.folder / "out/trials.journal.jsonl"
    journal.write_bytes(b'{"key": "abc", "ti\x00\x00\n{"key": "cut short by a kill')
    for ran in (project.run("report", "./out", "--json"), project.sweep(), project.sweep()):
        (warning,) = [text for text in ran.json["warnings"] if "damaged" in text]
        assert warning.startswith("1 damaged line of trials.journal.jsonl")
    assert Study(project.folder / "out").trials.damaged.read_bytes() == b'{"key": "abc", "ti\0\0\n'
