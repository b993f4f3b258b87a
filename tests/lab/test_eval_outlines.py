import json

import pytest
from click.testing import CliRunner

from app.cli.main import likethese
from core.outlines import fitted
from tests.core.objects import boxes_of, photo


@pytest.mark.siglip2
def test_a_fresh_fit_outlines_what_it_was_fitted_to(tmp_path, monkeypatch):
    rows = ["file,label,left,top,right,bottom"]
    (folder := tmp_path / "photos").mkdir()
    for seed in range(12):
        things = ["cat", "cup"][:: 1 if seed % 3 else -1]
        (folder / f"{seed}.jpg").write_bytes(photo(seed, things))
        for thing in things:
            rows.append(
                ",".join(map(str, [f"{seed}.jpg", thing, *boxes_of(seed, things, thing)[0]]))
            )
    (tmp_path / "boxes.csv").write_text("\n".join(rows))

    def run(*options):
        given = ["eval", "outlines", folder, tmp_path / "boxes.csv", *options]
        return CliRunner().invoke(likethese, list(map(str, given)), catch_exceptions=False).stdout

    run("--pictures", 8, "--fit", tmp_path / "fitted.npz")
    monkeypatch.setattr(fitted, "shipped", lambda: fitted.Fitted.load(tmp_path / "fitted.npz"))
    found = json.loads(run("--pictures", 2, "--json"))
    assert found["asked_by"]["words"]["first_right"] >= 0.75
    assert found["asked_by"]["words and 10 boxed pictures"]["objects_covered"] >= 0.75
    assert found["cost"]["a pass"]["passes"] == 1
