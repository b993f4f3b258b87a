"""The service's stated limits. Those on a single picture are in core.decoding."""

FILES_PER_REQUEST = 1_000
FORM_FIELDS = 300
FORM_FIELD_BYTES = 256 * 2**10
SILENT_SECONDS = 120  # In the middle of a body, after which the sender is taken to be gone.
UPLOAD_BYTES = 2 * 2**30
JSON_BYTES = 2**20
PAGE_SIZE = 1_000
SELECTION = 100_000
EXAMPLES = 2_000
PICTURE_EXAMPLES = 64  # Each costs a pass through the model.
AUDIT_SIZE = 500
METADATA_BYTES = 64 * 2**10
METADATA_DEPTH = 16
TAGS = 256
FILTER_DEPTH = 8
CONDITIONS = 1_000  # In a filter: its tags, concepts, metadata keys and parts.
COSTLY_CONDITIONS = 32
NAME_LENGTH = 256
CAPTION_LENGTH = 4_000
WORDS_LENGTH = 1_000
PATH_LENGTH = 4_096
UPLOAD_FOLDER_BYTES = 2_048  # What PostgreSQL can index.
UPLOADS_AT_ONCE = 48
REQUESTS_AT_ONCE = 256
CODE_BITS = 2**18
LARGEST_ID = 2**32 - 1
