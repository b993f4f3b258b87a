"""Adding the files of one request: its stills, then its videos."""

from collections import defaultdict

from app.codes.encoding import Encoding
from app.ingestion.live_photos import are_one_photo, clip_key, still_key
from app.ingestion.pipeline import VIDEO, Pipeline
from app.ingestion.records import Incoming, Outcome
from app.storage.store import Store


def add_uploads(
    pipeline: Pipeline, store: Store, encoding: Encoding, files: list[Incoming]
) -> list[Outcome]:
    """An outcome for each, in the order given."""
    added = list(pipeline.add(store, encoding, files))
    stills = defaultdict(list)
    for file, outcome in added:
        if outcome and outcome.id and (key := still_key(file.name)):
            stills[key].append((file, outcome.id))

    def add_video(video: Incoming) -> Outcome | None:
        for still, image_id in stills.get(clip_key(video.name) or "", ()):
            if are_one_photo(video.open, still.open):
                warning = f"this is the clip of the Live Photo {still.name}, and was not stored"
                return Outcome(name=video.name, status="duplicate", id=image_id, warning=warning)
        # One at a time, so that other requests get their turns.
        return pipeline.start_video(store, encoding, video).done.result()

    outcomes = (add_video(file) if outcome is VIDEO else outcome for file, outcome in added)
    return [outcome for outcome in outcomes if outcome]
