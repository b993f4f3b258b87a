from datetime import datetime

from likethese import Place, Upload
from tests.app.pictures import picture


def test_an_upload_describes_its_picture(shop):
    said = {"caption": "Ours", "rating": 0, "taken_at": datetime(2020, 1, 2), "place": Place(1, 2)}
    [outcome] = shop.upload([Upload(picture("chelsea"), **said)])
    assert vars(shop.get(outcome)).items() >= said.items()
