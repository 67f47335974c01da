from dev.generate import generated_files
from dev.tools import ROOT


def test_no_generated_file_is_stale():
    stale = [
        str(path.relative_to(ROOT))
        for path, contents in generated_files()
        if not path.exists() or path.read_bytes() != contents
    ]
    assert stale == [], "run `make generate`"
