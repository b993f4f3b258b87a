"""The service: collection, ingestion, sessions, REST, command line and web page."""
