"""The manual's programs, as written. `.ci/client` runs them with only the client installed."""

import csv
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.app.pictures import picture, write_pictures

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def run(program, server, folder):
    settings = {"LIKETHESE_URL": server.url, "LIKETHESE_KEY": server.key}
    if not (python := os.environ.get("TEST_CLIENT_PYTHON")):
        python, settings["PYTHONPATH"] = sys.executable, str(ROOT / "client")
    done = subprocess.run(
        [python, "-c", program], cwd=folder, env=settings, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return [line.split() for line in done.stdout.splitlines()]


def test_more_like_this(server, client, tmp_path):
    load, search, classify, update = blocks("guides/product-search.md", "python")
    program, [products] = load + search, blocks("guides/product-search.md", "csv")
    assert len(program.splitlines()) <= 20
    (tmp_path / "products.csv").write_text(products)
    (tmp_path / "photos").mkdir()
    for n, row in enumerate(csv.DictReader(products.splitlines())):
        subject = "rocket" if row["product"] == "bowl" else "coffee"
        (tmp_path / row["photo"]).write_bytes(picture(subject, n))

    cup, bowl = found = run(program, server, tmp_path)
    assert cup in (["cup-white", "7.0"], ["cup-blue", "7.5"]) and bowl == ["bowl-white", "12.0"]
    assert run(program, server, tmp_path) == found
    assert client.collection("shop").count() == 7

    (tmp_path / "customer.jpg").write_bytes(picture("rocket", 9))
    assert run(load + classify, server, tmp_path) == [["bowl"]]

    run(program + update, server, tmp_path)
    assert client.collection("shop").count() == 6
    assert client.collection("shop").get("teapot-white").metadata["price"] == 39


def test_the_clients_first_example(server, tmp_path):
    write_pictures(tmp_path / "photos")
    (tmp_path / "mine.jpg").write_bytes(picture("rocket", 9))
    found = run(blocks("reference/client.md", "python")[0], server, tmp_path)
    assert len(found) == 5 and found[0][1].startswith("rocket/")
    assert "annotations/instances_train.json" in zipfile.ZipFile(tmp_path / "mine.zip").namelist()
