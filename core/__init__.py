"""Pictures to codes, and examples to classifiers. Knows nothing of HTTP or SQL."""

import os

# Libraries read these as they are imported, and child processes inherit them.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
