from pathlib import Path

import numpy as np
import pytest

from serving import running

TABLE = "id,vector,kind\na,ff,x\nb,01,x\nc,fe,y\nd,fc,x\n"


@pytest.fixture(params=["file", "folder", "server"])
def rows(request, bitnear):
    """How a command line names the same four rows."""
    Path("rows.csv").write_text(TABLE)
    if request.param == "server":
        with running(Path("served")) as http:
            http.service.db.import_file("rows", "rows.csv")
            yield f"rows --url {http.url}"
    else:
        bitnear("import rows rows.csv --data kept")
        yield "rows.csv" if request.param == "file" else "rows --data kept"


def test_the_jobs_print_ids(bitnear, rows):
    assert bitnear(f"pairs {rows} --min-similarity 0.87").out == "left,right,distance\na,c,0.125\n"
    assert bitnear(f"""pairs {rows} --max-distance 0.3 --filter '{{"kind": "x"}}'""").out.endswith("e\na,d,0.25\n")
    across = f"""--other {rows.split()[0]} --filter '{{"kind": "y"}}' --other-filter '{{"kind": "x"}}'"""
    assert bitnear(f"pairs {rows} -k 1 {across}").out == "left,right,distance\nc,a,0.125\n"
    clusters = bitnear(f"clusters {rows} --method butina --max-distance 1 --measure hamming").out
    assert clusters == "id,cluster,centre\na,0,c\nb,1,b\nc,0,c\nd,0,c\n"
    assert bitnear(f"diverse {rows} -n 3 --first a").out == "id,distance\na,\nb,0.875\nd,0.25\n"
    assert len(bitnear(f"diverse {rows} -n 3 --seed 5").out.splitlines()) == 4


def test_a_refused_job_prints_only_its_error(bitnear, rows):
    refused = bitnear(f"pairs {rows} --max-distance 1 --max-pairs 2", status=1)
    assert refused.out == ""
    assert "about 6 pairs, but max_pairs is 2" in refused.err
    assert "--method" in bitnear(f"clusters {rows} --max-distance 1", status=2).err


def test_rows_without_ids_go_by_their_numbers(bitnear):
    np.save("rows.npy", np.array([[0xFF], [0x01], [0xFE]], np.uint8))
    assert bitnear("pairs rows.npy --max-distance 0.2").out == "left,right,distance\n0,2,0.125\n"


def test_a_file_is_paired_with_a_collection_in_a_folder_but_not_on_a_server(bitnear, rows):
    Path("new.csv").write_text("id,vector\nq,fc\n")
    command = f"pairs new.csv -k 1 --other {rows}"
    if "--url" in rows:
        assert "new.csv is a file" in bitnear(command, status=1).err
    else:
        assert bitnear(command).out == "left,right,distance\nq,d,0\n"
