"""A row's type must not promise a column that the row lacks."""

from typing import get_type_hints

from app.storage import codes, concepts, files, pictures, records, rows, sessions
from tests.app.api import in_step, ok, running


def test_rows_have_the_fields_of_their_types(embedded, photos):
    with running(embedded, [photos]) as client:
        in_step(client)
        ok(client.patch("/v1/images/1", json={"external_id": "one"}))
        crop = {"id": 2, "box": [0, 0, 0.5, 0.5]}
        ok(client.post("/v1/sessions", json={"positives": [1], "crops": [crop]}))
        ok(client.post("/v1/sessions/1/audit"))
        ok(client.post("/v1/concepts", json={"name": "it", "session_id": 1}))
        with client.collection.store.database.read() as connection:
            found = {
                rows.PictureRow: [pictures.present(connection, 1)],
                rows.TileRow: [pictures.tiles(connection, [1])[1]],
                rows.IdentityRow: [records.with_external_ids(connection, ["one"])["one"]],
                rows.FileRow: files.holding(connection, 1) + files.under(connection, photos),
                rows.EncodingRow: [codes.read_encoding(connection)],
                rows.SessionRow: [sessions.with_id(connection, 1)],
                rows.MarkRow: sessions.marks_in_force(connection, 1)
                + sessions.examples(connection, [2]),
                rows.DrawRow: sessions.draws_of(connection, 1),
                rows.ConceptRow: concepts.heads(connection),
            }
    for kind, own in found.items():
        assert get_type_hints(kind).keys() <= {name for row in own for name in row._fields}, kind
